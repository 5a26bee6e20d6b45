//! The two random streams that scikit-learn's forests consume, reproduced draw for draw.

use rand_mt::Mt;

const SEED_LIMIT: u32 = i32::MAX as u32;

/// numpy's legacy `RandomState`.
#[derive(Clone)]
pub struct NumpyRandom(Mt);

impl NumpyRandom {
    pub fn new(seed: u32) -> Self {
        Self(Mt::new(seed))
    }

    /// 32 random bits.
    #[inline]
    pub fn bits(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// `randint(0, limit, size)` into `draws`: masks to the next power of two and rejects what is too large.
    pub fn fill_below(&mut self, limit: u32, draws: &mut [u32]) {
        if limit <= 1 {
            return draws.fill(0);
        }
        let mask = u32::MAX >> (limit - 1).leading_zeros();
        let mut filled = 0;
        while let Some(slot) = draws.get_mut(filled) {
            *slot = self.bits() & mask;
            filled += usize::from(*slot < limit);
        }
    }

    /// `randint(0, limit)`.
    #[inline]
    pub fn below(&mut self, limit: u32) -> u32 {
        let mut draw = [0];
        self.fill_below(limit, &mut draw);
        draw[0]
    }

    /// A seed for one tree, or the state of its feature draw.
    pub fn seed(&mut self) -> u32 {
        self.below(SEED_LIMIT)
    }

    /// `random_sample()`.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        let (high, low) = (u64::from(self.bits() >> 5), u64::from(self.bits() >> 6));
        (high << 26 | low) as f64 / (1u64 << 53) as f64
    }
}

/// The xorshift generator behind feature draws and random cuts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Xorshift(u32);

impl Xorshift {
    pub fn new(state: u32) -> Self {
        Self(state.max(1))
    }

    #[inline]
    fn next(&mut self) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 17;
        self.0 ^= self.0 << 5;
        self.0 & SEED_LIMIT
    }

    #[inline]
    pub fn below(&mut self, limit: u32) -> u32 {
        self.next() % limit
    }

    #[inline]
    pub fn fraction(&mut self) -> Fraction {
        Fraction(self.next())
    }
}

/// A draw from `0..=1`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fraction(u32);

impl Fraction {
    /// That far from `low` to `high`, for any finite ends.
    #[inline]
    pub fn between(self, low: f64, high: f64) -> f64 {
        let (draw, limit) = (f64::from(self.0), f64::from(SEED_LIMIT));
        let point = (high - low) * draw / limit + low;
        if point.is_finite() { point } else { low * (1.0 - draw / limit) + high * (draw / limit) }
    }
}

//! The two random streams that scikit-learn's forests consume, reproduced draw for draw.

use crate::run::Progress;
use crate::simd::isa;
use crate::simd::wide::*;
use crate::twister::{Twister, WORDS};
use crate::{Result, ensure};

const SEED_LIMIT: u32 = i32::MAX as u32;

/// numpy's legacy `RandomState`.
#[derive(Clone)]
pub struct NumpyRandom {
    twister: Twister,
    /// How many of its numbers are spent.
    used: usize,
}

impl NumpyRandom {
    pub fn new(seed: u32) -> Self {
        Self { twister: Twister::new(seed), used: WORDS }
    }

    /// The key and position that a `RandomState` has `count` words later.
    pub fn state_after(
        key: &[u32],
        position: usize,
        count: usize,
        progress: &Progress,
    ) -> Result<(Vec<u32>, usize)> {
        ensure!(key.len() == WORDS && position <= WORDS, "random_state has a damaged state");
        let (mut twister, mut position) = (Twister::from_key(key), position.saturating_add(count));
        while position > WORDS {
            twister.turn();
            position -= WORDS;
            progress.tick(100)?;
        }
        Ok((twister.key().to_vec(), position))
    }

    /// 32 random bits.
    #[inline]
    pub fn bits(&mut self) -> u32 {
        if self.used >= WORDS {
            self.twister.turn();
            self.used = 0;
        }
        self.used += 1;
        self.twister.numbers[self.used - 1]
    }

    /// `randint(0, limit, size)` into `draws`: masks to the next power of two and rejects what is too large.
    #[inline]
    pub fn fill_below(&mut self, limit: u32, draws: &mut [u32]) {
        if limit <= 1 {
            return draws.fill(0);
        }
        let mask = u32::MAX >> (limit - 1).leading_zeros();
        let mut filled =
            if draws.len() < LANES { 0 } else { vectorized!(isa(), fill_most(self, mask, limit, draws)) };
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

/// Draws as long as a whole vector is left to fill, and returns how many it has filled.
#[simd]
fn fill_most<S: Simd>(simd: S, random: &mut NumpyRandom, mask: u32, limit: u32, draws: &mut [u32]) -> usize {
    let mut filled = 0;
    while filled + LANES <= draws.len() {
        let Some(numbers) = random.twister.numbers.get(random.used..random.used + LANES) else {
            draws[filled] = random.bits() & mask;
            filled += usize::from(draws[filled] < limit);
            continue;
        };
        let masked = ints(simd, bytemuck::cast_slice(numbers)) & mask as i32;
        let kept = masked.cast_unsigned().simd_lt(limit);
        compress_to(masked, kept, bytemuck::cast_slice_mut(&mut draws[filled..]));
        (filled, random.used) = (filled + count(kept), random.used + LANES);
    }
    filled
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_equal_those_of_a_plain_twister_in_batches_of_any_length() {
        for (seed, limit) in [(0, 2), (1, 1000), (5489, 1025), (u32::MAX, u32::MAX), (7, 1 << 31)] {
            let (mut random, mut plain) = (NumpyRandom::new(seed), rand_mt::Mt::new(seed));
            let mask = u32::MAX >> (limit - 1u32).leading_zeros();
            for len in (0..40).chain([623, 624, 625, 3000]) {
                let mut draws = vec![0; len];
                random.fill_below(limit, &mut draws);
                let expected =
                    std::iter::repeat_with(|| plain.next_u32() & mask).filter(|&draw| draw < limit);
                assert!(expected.take(len).eq(draws));
                assert_eq!(random.bits(), plain.next_u32());
            }
        }
    }
}

//! A column's distinct values, which lead from ranks back to thresholds.
//!
//! scikit-learn rounds features to `f32`, which decides real predictions, so we do too. Only where that
//! would merge distinct values, or overflow, is a threshold *fine*: set and compared in full precision.

use std::hint::select_unpredictable;

use crate::random::Fraction;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Threshold {
    pub value: f64,
    pub fine: bool,
}

impl Threshold {
    #[inline(always)]
    fn between((below, above, fine): (f64, f64, bool), fraction: Fraction) -> Self {
        let drawn = if fine {
            fraction.between(below.clamp(f64::MIN, f64::MAX), above.clamp(f64::MIN, f64::MAX))
        } else {
            fraction.between(below, above)
        };
        Self { value: if below <= drawn && drawn < above { drawn } else { below }, fine }
    }

    /// [`Distinct::between`] for values that have no ranks.
    #[inline]
    pub fn between_values(low: f64, high: f64, fraction: Fraction) -> Self {
        let (below, above) = (low as f32, high as f32);
        let is_coarse = (below < above || low == high) && below.is_finite() && above.is_finite();
        Self::between(
            if is_coarse { (below.into(), above.into(), false) } else { (low, high, true) },
            fraction,
        )
    }
}

#[derive(Default)]
pub(crate) struct Distinct {
    /// The value of each rank, rounded.
    pub(super) rounded: Vec<f32>,
    /// Ranks, rising, whose rounded value is shared or out of range, with the full value.
    pub(super) fine: Vec<(i32, f64)>,
    pub has_missing: bool,
    /// A rank that many rows seem to share, such as that of zero. It affects only speed.
    pub common: Option<i32>,
}

impl Distinct {
    /// As many values, each of which is its own rank.
    pub fn as_ranks(&self) -> crate::Result<Self> {
        let rounded = crate::error::collected((0..self.rounded.len()).map(|rank| rank as f32))?;
        Ok(Self { rounded, has_missing: self.has_missing, ..Self::default() })
    }

    pub fn values(&self) -> &[f32] {
        &self.rounded
    }

    #[inline]
    pub fn missing_rank(&self) -> i32 {
        self.rounded.len() as i32
    }

    #[inline]
    pub fn highest_rank(&self) -> i32 {
        self.missing_rank() - i32::from(!self.has_missing)
    }

    #[cold]
    fn full(&self, rank: i32) -> f64 {
        match self.fine.binary_search_by_key(&rank, |&(rank, _)| rank) {
            Ok(index) => self.fine[index].1,
            Err(_) => self.rounded[rank as usize].into(),
        }
    }

    /// The values of two ranks, and whether it takes full precision to tell them apart.
    #[inline(always)]
    fn ends(&self, low: i32, high: i32) -> (f64, f64, bool) {
        let (below, above) = (self.rounded[low as usize], self.rounded[high as usize]);
        if (below < above || low == high) && below.is_finite() && above.is_finite() {
            (below.into(), above.into(), false)
        } else {
            (self.full(low), self.full(high), true)
        }
    }

    /// The values of a cut are seldom in cache, so [`Self::midway`] should come a while after this.
    #[inline(always)]
    pub fn prefetch(&self, ranks: [i32; 2]) {
        ranks.into_iter().for_each(|rank| crate::simd::prefetch(&self.rounded, rank as usize));
    }

    /// The threshold halfway between two ranks; infinite if it parts all values from the missing ones.
    #[inline(always)]
    pub fn midway(&self, low: i32, high: i32) -> Threshold {
        if high == self.missing_rank() {
            return Threshold { value: f64::INFINITY, fine: false };
        }
        let (below, above, fine) = self.ends(low, high);
        let middle = (below / 2.0 + above / 2.0).min(f64::MAX);
        Threshold { value: if below <= middle && middle < above { middle } else { below }, fine }
    }

    /// The threshold that far from one rank to another.
    #[inline(always)]
    pub fn between(&self, low: i32, high: i32, fraction: Fraction) -> Threshold {
        Threshold::between(self.ends(low, high), fraction)
    }

    /// Whether a threshold sends a rank left.
    #[inline(always)]
    pub fn goes_left(&self, rank: i32, threshold: Threshold) -> bool {
        (if threshold.fine { self.full(rank) } else { self.rounded[rank as usize].into() }) <= threshold.value
    }

    /// Halves a range of ranks that holds the highest one that a threshold sends left.
    #[inline(always)]
    pub fn narrow(&self, [low, high]: [i32; 2], threshold: Threshold) -> [i32; 2] {
        let middle = low + ((high - low + 1) >> 1);
        let goes_left = self.goes_left(middle, threshold);
        [select_unpredictable(goes_left, middle, low), select_unpredictable(goes_left, high, middle - 1)]
    }

    /// The highest rank of `low..=high` that a threshold between them sends left.
    #[inline]
    pub fn cut_at(&self, mut ends: [i32; 2], threshold: Threshold) -> i32 {
        while ends[0] < ends[1] {
            ends = self.narrow(ends, threshold);
        }
        ends[0]
    }
}

//! From ranks back to values: where a cut lies on a column's own axis.
//!
//! scikit-learn rounds features to `f32`, which decides real predictions, so we do too. Only where that
//! would merge distinct values, or overflow, is a threshold *fine*: set and compared in full precision.

use crate::random::Fraction;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Threshold {
    pub value: f64,
    pub fine: bool,
}

#[derive(Default)]
pub(crate) struct Scale {
    /// The value of each rank, rounded.
    pub(super) rounded: Vec<f32>,
    /// Ranks, rising, whose rounded value is shared or out of range, with the full value.
    pub(super) fine: Vec<(i32, f64)>,
}

impl Scale {
    /// The scale on which each rank is its own value.
    pub fn identity(len: usize) -> crate::Result<Self> {
        Ok(Self { rounded: crate::error::collected((0..len).map(|rank| rank as f32))?, fine: Vec::new() })
    }

    pub fn values(&self) -> &[f32] {
        &self.rounded
    }

    #[inline]
    pub fn missing_rank(&self) -> i32 {
        self.rounded.len() as i32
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

    /// The threshold halfway between two ranks.
    #[inline]
    pub fn midway(&self, low: i32, high: i32) -> Threshold {
        let (below, above, fine) = self.ends(low, high);
        let middle = (below / 2.0 + above / 2.0).min(f64::MAX);
        Threshold { value: if below <= middle && middle < above { middle } else { below }, fine }
    }

    /// The threshold that far from one rank to another.
    #[inline(always)]
    pub fn between(&self, low: i32, high: i32, fraction: Fraction) -> Threshold {
        let (below, above, fine) = self.ends(low, high);
        let drawn = if fine {
            fraction.between(below.clamp(f64::MIN, f64::MAX), above.clamp(f64::MIN, f64::MAX))
        } else {
            fraction.between(below, above)
        };
        Threshold { value: if below <= drawn && drawn < above { drawn } else { below }, fine }
    }

    /// The highest rank of `low..=high` that a threshold between them sends left.
    #[inline(always)]
    pub fn cut_at(&self, low: i32, high: i32, threshold: Threshold) -> i32 {
        if !threshold.fine {
            let above = &self.rounded[low as usize + 1..=high as usize];
            return low + above.partition_point(|&value| f64::from(value) <= threshold.value) as i32;
        }
        let (mut left, mut right) = (low, high + 1);
        while right - left > 1 {
            let middle = left.midpoint(right);
            *(if self.full(middle) <= threshold.value { &mut left } else { &mut right }) = middle;
        }
        left
    }
}

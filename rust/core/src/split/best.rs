//! Which cuts are allowed, and which is best: the highest score, then the first feature drawn, then missing
//! values on the right, then the lowest rank.

use super::Context;
use super::features::{Extent, Features};
use crate::criterion::Criterion;
use crate::data::Threshold;
use crate::simd::wide::*;
use crate::tree::Branch;

/// Which nodes may split, and how.
pub(crate) struct Limits<'a> {
    /// One random cut for each feature, instead of all.
    pub random_cuts: bool,
    pub max_depth: usize,
    pub min_split_rows: usize,
    /// Of each side. The weight is on the node's own scale.
    pub min_rows: usize,
    pub min_weight: f64,
    /// Empty, or for each feature how the centre may move from left to right: -1, 0 (freely) or 1.
    pub monotonic: &'a [i8],
    /// What the centres of a constrained cut must lie between.
    pub bounds: [f64; 2],
}

impl Limits<'_> {
    #[inline(always)]
    pub fn may_split(&self, rows: usize, weight: f64, depth: usize) -> bool {
        (depth < self.max_depth) & (rows >= self.fewest_rows()) & (weight >= 2.0 * self.min_weight)
    }

    /// Of a node that may split.
    #[inline(always)]
    pub(super) fn fewest_rows(&self) -> usize {
        self.min_split_rows.max(self.min_rows.saturating_mul(2))
    }

    /// The least whole weight of a side.
    #[inline(always)]
    pub(super) fn min_count(&self) -> i32 {
        if self.min_weight > 1.0 { self.min_weight.ceil() as i32 } else { 1 }
    }

    #[inline]
    pub fn direction(&self, feature: u32) -> i8 {
        self.monotonic.get(feature as usize).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn constrains(&self, feature: u32) -> bool {
        self.direction(feature) != 0
    }
}

/// Of two axes, the lesser wins a tie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Axis {
    /// How many features that vary were drawn before this one.
    pub place: u32,
    pub missing_left: bool,
    pub feature: u32,
}

impl Axis {
    #[inline(always)]
    pub fn new(feature: u32, place: usize) -> Self {
        Self { place: place as u32, missing_left: false, feature }
    }

    #[inline(always)]
    pub fn with_missing_left(self) -> Self {
        Self { missing_left: true, ..self }
    }

    /// The test for a cut. A node that saw no missing value sends them to its larger child.
    #[inline(always)]
    pub fn branch(self, threshold: Threshold, has_missing: bool, [left_rows, rows]: [usize; 2]) -> Branch {
        let missing_right = if has_missing { !self.missing_left } else { 2 * left_rows <= rows };
        Branch {
            threshold: threshold.value,
            feature: self.feature,
            children: [0; 2],
            missing_right,
            fine: threshold.fine,
        }
    }
}

/// The cut that a search has chosen: the rows whose entry of `ranks` is at most `rank` go left.
pub(crate) struct Cut<'a> {
    pub ranks: &'a [i32],
    pub rank: i32,
    axis: Axis,
    has_missing: bool,
    /// On the left, and in all.
    rows: [usize; 2],
    /// Unless a threshold was drawn, it lies midway between the node's ranks on either side.
    drawn: Option<Threshold>,
    neighbours: [i32; 2],
}

impl<'a> Cut<'a> {
    #[inline(always)]
    pub(super) fn new(
        context: &Context,
        axis: Axis,
        (ranks, extent): (&'a [i32], Extent),
        rank: i32,
        drawn: Option<Threshold>,
    ) -> Self {
        let (neighbours, left_rows) = vectorized!(context.rows.isa, survey(ranks, context.rows.len, rank));
        context.features.distinct(axis.feature).prefetch(neighbours);
        Self {
            ranks,
            rank,
            axis,
            has_missing: extent.has_missing,
            rows: [left_rows, context.rows.len],
            drawn,
            neighbours,
        }
    }

    pub fn feature(&self) -> u32 {
        self.axis.feature
    }

    /// The test, with its threshold.
    #[inline(always)]
    pub fn branch(&self, features: &Features) -> Branch {
        let [below, above] = self.neighbours;
        let threshold =
            self.drawn.unwrap_or_else(|| features.distinct(self.axis.feature).midway(below, above));
        self.axis.branch(threshold, self.has_missing, self.rows)
    }
}

/// The best of the cuts that have been scored.
pub(super) struct Best<'a, C> {
    pub context: &'a Context<'a>,
    pub criterion: &'a mut C,
    pub winner: Option<(Axis, i32)>,
    score: f64,
}

impl<'a, C: Criterion> Best<'a, C> {
    #[inline]
    pub fn new(context: &'a Context, criterion: &'a mut C) -> Self {
        Self { context, criterion, winner: None, score: f64::NEG_INFINITY }
    }

    /// Whether an axis has lost already, since all part two rows alike.
    #[inline]
    pub fn has_beaten(&self, axis: Axis) -> bool {
        self.context.rows.len == 2 && self.winner.is_some_and(|(winner, _)| winner < axis)
    }

    /// Returns whether the cut is the best so far.
    #[inline]
    pub fn try_cut(&mut self, axis: Axis, ranks: &[i32], cut: i32) -> bool {
        let left_rows = self.take_up_to(ranks, cut);
        self.consider(axis, cut, left_rows)
    }

    /// Sets the criterion to a cut, and returns the rows on its left if that matters.
    #[inline]
    pub fn take_up_to(&mut self, ranks: &[i32], cut: i32) -> usize {
        let rows = self.context.rows;
        self.criterion.take_up_to(rows, ranks, cut);
        if self.context.limits.min_rows == 1 {
            0
        } else {
            vectorized!(rows.isa, survey(ranks, rows.len, cut)).1
        }
    }

    /// Scores the cut that the criterion is set to, and returns whether it is the best so far.
    #[inline(always)]
    pub fn consider(&mut self, axis: Axis, cut: i32, left_rows: usize) -> bool {
        let (limits, left_weight) = (self.context.limits, self.criterion.left_weight());
        let lighter = left_weight.min(self.criterion.weight() - left_weight);
        let too_small = lighter == 0.0
            || lighter < limits.min_weight
            || (limits.min_rows > 1 && left_rows.min(self.context.rows.len - left_rows) < limits.min_rows);
        if too_small || self.criterion.ceiling() < self.score {
            return false;
        }
        let score = self.criterion.score();
        let wins = score > self.score
            || (score == self.score && self.winner.is_some_and(|winner| (axis, cut) < winner));
        let wins = wins && self.is_monotonic(axis.feature);
        if wins {
            (self.winner, self.score) = (Some((axis, cut)), score);
        }
        wins
    }

    #[inline]
    fn is_monotonic(&self, feature: u32) -> bool {
        let limits = self.context.limits;
        !limits.constrains(feature) || {
            let ([left, right], [least, most]) = (self.criterion.centres(), limits.bounds);
            least <= left.min(right)
                && left.max(right) <= most
                && (right - left) * f64::from(limits.direction(feature)) >= 0.0
        }
    }
}

/// The ranks of the node on either side of a cut, and how many rows lie on its left.
#[simd]
fn survey<S: Simd>(simd: S, ranks: &[i32], len: usize, cut: i32) -> ([i32; 2], usize) {
    // Unsigned distances above the cut wrap around, so their least is the next rank up and their greatest
    // the next rank down.
    let (mut least, mut most) = (Ints::splat(simd, -1).cast_unsigned(), Ints::splat(simd, 0).cast_unsigned());
    let mut left = Ints::splat(simd, 0);
    for vector in vectors(ranks, len) {
        let above = ints(simd, vector) - (cut + 1);
        (least, most, left) =
            (least.min(above.cast_unsigned()), most.max(above.cast_unsigned()), left - (above >> 31));
    }
    let repeats = usize::from(ranks[0] <= cut) * (padded(len) - len);
    (
        [most.reduce_max(), least.reduce_min()].map(|above| (cut + 1).wrapping_add(above as i32)),
        left.reduce_sum() as usize - repeats,
    )
}

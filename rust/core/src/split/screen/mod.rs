//! Turns tallies into gains, sixteen cuts at a time, and bounds the gains of the cuts between them.
//!
//! A screen only rules cuts out. [`tolerance`] derives how far rounding can move a gain, so that it never rules
//! out the best.

mod logarithmic;
mod sketch;
mod squared;
mod tolerance;

pub(super) use sketch::{Plane, Sketch, Terms};

use self::sketch::Field;
use crate::criterion::Gain;
use crate::simd::wide::*;

/// The gain of a cut that is not allowed.
pub(super) const BARRED: f32 = -1.0;

/// How the tallied cuts lie on their axis.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spacing {
    /// In any order.
    Scattered,
    /// One for each rank. The first tally only holds what lies before them.
    Fine,
    /// Likewise, but each closes a bucket of several ranks, except for the one at this index.
    Coarse(usize),
}

/// The tallies of some cuts in whole vectors, plane after plane.
#[derive(Clone, Copy)]
pub(super) struct Tallies<'a> {
    /// Starts with one word that is not a tally.
    pub words: &'a [u64],
    pub cuts: usize,
}

pub(super) struct Verdict {
    /// The best gain of an allowed cut.
    pub reached: f32,
    /// The highest gain or bound.
    pub highest: f32,
}

/// Writes the gain of each cut, or a bound on the gains within its bucket.
#[inline(always)]
pub(super) fn screen<S: Simd>(
    simd: S,
    sketch: &Sketch,
    tallies: Tallies,
    spacing: Spacing,
    shown: &mut [f32],
) -> Verdict {
    use {logarithmic::Logarithmic, squared::Squared};
    match (sketch.gain, sketch.is_simple(), matches!(spacing, Spacing::Coarse(_))) {
        (Gain::Squared, true, true) => run::<S, Squared, true, true>(simd, sketch, tallies, spacing, shown),
        (Gain::Squared, true, false) => run::<S, Squared, true, false>(simd, sketch, tallies, spacing, shown),
        (Gain::Squared, false, true) => run::<S, Squared, false, true>(simd, sketch, tallies, spacing, shown),
        (Gain::Squared, false, false) => {
            run::<S, Squared, false, false>(simd, sketch, tallies, spacing, shown)
        }
        (Gain::Logarithmic, _, true) => {
            run::<S, Logarithmic, false, true>(simd, sketch, tallies, spacing, shown)
        }
        (Gain::Logarithmic, _, false) => {
            run::<S, Logarithmic, false, false>(simd, sketch, tallies, spacing, shown)
        }
    }
}

/// One vector of cuts. A `SIMPLE` sketch has one plane and one scored channel, so that no loop is left.
#[derive(Clone, Copy)]
struct Cuts<'a, S: Simd, const SIMPLE: bool> {
    simd: S,
    tallies: Tallies<'a>,
    first: usize,
    /// On the left of each cut, and of the cut before it.
    weights: Ints<S>,
    weights_before: Ints<S>,
}

impl<S: Simd, const SIMPLE: bool> Cuts<'_, S, SIMPLE> {
    /// The tallies of a plane; with `back` of 1, those of the cuts before.
    #[inline(always)]
    fn words(&self, plane: usize, back: usize) -> [Words<S>; 2] {
        let start = 1 + self.first - back + if SIMPLE { 0 } else { plane * self.tallies.cuts };
        let (low, high) = self.tallies.words[start..start + LANES].split_at(LANES / 2);
        [Words::from_slice(self.simd, low), Words::from_slice(self.simd, high)]
    }

    #[inline(always)]
    fn sums(&self, field: &Field, back: usize) -> Ints<S> {
        field.unpack(self.words(field.plane, back))
    }
}

trait Formula {
    /// The gains of the cuts and, if asked for, bounds on their buckets. `carry` lasts between vectors.
    fn gains<S: Simd, const SIMPLE: bool, const BOUND: bool>(
        sketch: &Sketch,
        cuts: &Cuts<S, SIMPLE>,
        carry: &mut [Floats<S>; 3],
    ) -> [Floats<S>; 2];
}

#[simd]
fn run<S: Simd, F: Formula, const SIMPLE: bool, const BOUND: bool>(
    simd: S,
    sketch: &Sketch,
    tallies: Tallies,
    spacing: Spacing,
    shown: &mut [f32],
) -> Verdict {
    let (barred, zeros) = (Floats::splat(simd, BARRED), Ints::splat(simd, 0));
    let (mut reached, mut highest, mut carry) = (barred, barred, [Floats::splat(simd, 0.0); 3]);
    let mut cuts =
        Cuts::<S, SIMPLE> { simd, tallies, first: 0, weights: zeros + i32::MAX, weights_before: zeros };
    let (mut rows_before, is_ordered) = (zeros, zeros - i32::from(spacing != Spacing::Scattered));
    let single = if let Spacing::Coarse(index) = spacing { index as i32 } else { 0 };
    for (index, shown) in vectors_mut(shown, tallies.cuts).iter_mut().enumerate() {
        cuts.first = index * LANES;
        let mut head = cuts.words(0, 0);
        for plane in 1..if SIMPLE { 1 } else { sketch.weighing_planes } {
            let words = cuts.words(plane, 0);
            head = [head[0] + words[0], head[1] + words[1]];
        }
        let weights = sketch.weights.unpack_lowest(head);
        (cuts.weights, cuts.weights_before) = (weights, cuts.weights.slide::<15>(weights));
        let [gains, bounds] = F::gains::<S, SIMPLE, BOUND>(sketch, &cuts, &mut carry);

        // An empty bucket only repeats the cut before it.
        let heaviest = sketch.weight - sketch.min_weight;
        let is_new = weights.simd_gt(cuts.weights_before & is_ordered) & weights.simd_ge(sketch.min_weight);
        let (mut allowed, mut open) =
            (is_new & weights.simd_le(heaviest), is_new & cuts.weights_before.simd_lt(heaviest));
        if let Some(counted) = &sketch.rows {
            let (rows, most) = (counted.field.unpack(head), counted.total - sketch.min_rows);
            allowed &= rows.simd_ge(sketch.min_rows) & rows.simd_le(most);
            open &= rows.simd_ge(sketch.min_rows) & rows_before.slide::<15>(rows).simd_lt(most);
            rows_before = rows;
        }
        let mut gains = allowed.select(gains, barred);
        reached = reached.max(gains);
        if BOUND {
            gains = lane_numbers(simd)
                .simd_eq(single - cuts.first as i32)
                .select(gains, open.select(bounds, barred));
            highest = highest.max(gains);
        }
        gains.store_array(shown);
    }
    let reached = reached.reduce_max();
    Verdict { reached, highest: if BOUND { highest.reduce_max() } else { reached } }
}

/// `sums` and the rest of `total`, each times `unit`. The rest is taken before rounding.
#[inline(always)]
fn sides<S: Simd>(sums: Ints<S>, total: i32, unit: f32) -> [Floats<S>; 2] {
    [to_floats(sums) * unit, to_floats(Ints::splat(sums.simd, total) - sums) * unit]
}

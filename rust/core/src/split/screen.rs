//! Approximate gains of many cuts at once, and bounds on the cuts that lie between them.
//!
//! **Squared gain** (Gini, squared error). Let `u` be the left side's share of the weight, and `d` how far
//! its sums are from that share of the node's totals. The gain is `|d|² / (u (1 - u))`. As the rows of a
//! bucket move left, `d` travels a path of known length between two known ends, so it can get no farther
//! out than half the sum of the three. It takes some weight to get there and back, which keeps `u` off the
//! bucket's edges, and the gain is convex, so the corners of that region bound it.
//!
//! **Logarithmic gain** (entropy, Poisson) is a sum of one convex term for each channel. Each term is
//! largest at an edge, or with all of that channel's mass moved first, or last.

use std::ops::Range;

use super::Limits;
use crate::criterion::{Channel, Gain, Sketch};
use crate::error::{Result, lengthen};
use crate::simd::*;

/// The gain of a cut that is not allowed.
const BARRED: f32 = -1.0;

/// For each channel, a *plane* with its left-hand sum at each cut. A vector of zeros precedes each plane.
#[derive(Default)]
pub(super) struct Tallies {
    pub sums: Vec<i32>,
    pub stride: usize,
}

impl Tallies {
    /// Makes room for planes of up to `cuts` sums.
    #[inline]
    pub fn shape(&mut self, planes: usize, cuts: usize) -> Result<()> {
        self.stride = room(cuts);
        lengthen(&mut self.sums, planes * self.stride)
    }

    #[inline(always)]
    pub fn plane_mut(&mut self, channel: usize) -> &mut [i32] {
        &mut self.sums[channel * self.stride + LANES..(channel + 1) * self.stride]
    }
}

/// What a formula reads. `RUNS` is 1 or 2 in the commonest nodes, which have that many runs, one scored
/// channel and no row counts, so that their loops unroll; else it is 0.
struct Planes<'a, const RUNS: usize> {
    sums: &'a [i32],
    stride: usize,
    channels: &'a [Channel],
    sketch: &'a Sketch,
}

impl<const RUNS: usize> Planes<'_, RUNS> {
    /// The sums of a vector of cuts, or with `back` of 1, of the cuts before them.
    #[inline(always)]
    fn at<S: Simd>(&self, simd: S, channel: usize, first: usize, back: usize) -> Ints<S> {
        let start = channel * self.stride + LANES + first - back;
        Ints::from_slice(simd, &self.sums[start..start + LANES])
    }

    #[inline(always)]
    fn weights<S: Simd>(&self, simd: S, first: usize, back: usize) -> Ints<S> {
        let mut sum = self.at(simd, 0, first, back);
        for run in 1..if RUNS > 0 { RUNS } else { self.sketch.runs } {
            sum += self.at(simd, run, first, back);
        }
        sum
    }

    #[inline(always)]
    fn scored(&self) -> Range<usize> {
        let Range { start, end } = self.sketch.scored;
        start..if RUNS > 0 { start + 1 } else { end }
    }

    #[inline(always)]
    fn stepping(&self) -> Range<usize> {
        let Range { start, end } = self.sketch.stepping;
        start..if RUNS > 0 { start + RUNS } else { end }
    }
}

#[derive(Default)]
pub(super) struct Screen {
    pub tallies: Tallies,
    /// For each tallied cut: its gain, or the bound on the bucket that it closes.
    pub gains: Vec<f32>,
    /// For each tallied cut, the weight on its left.
    pub weights: Vec<i32>,
    min_rows: i32,
    min_weight: i32,
}

/// The best gain of an allowed cut, and the highest of the screen's `gains`.
pub(super) struct Verdict {
    pub reached: f32,
    pub highest: f32,
}

impl Screen {
    #[inline]
    pub fn begin(&mut self, limits: &Limits) {
        self.min_rows = limits.min_rows as i32;
        self.min_weight = if limits.min_weight > 1.0 { limits.min_weight.ceil() as i32 } else { 1 };
    }

    #[inline(always)]
    fn allows<S: Simd>(&self, weights: Ints<S>, sketch: &Sketch) -> Mask<S> {
        weights.simd_ge(self.min_weight) & weights.simd_le(sketch.weight - self.min_weight)
    }

    /// Scores the first `cuts` tallies. With `bound`, they close buckets that hide further cuts.
    #[inline(always)]
    pub fn run(&mut self, level: Level, sketch: &Sketch, cuts: usize, bound: bool) -> Result<Verdict> {
        debug_assert!(sketch.bounds || !bound);
        lengthen(&mut self.gains, padded(cuts))?;
        lengthen(&mut self.weights, padded(cuts))?;
        Ok(if bound {
            self.choose::<true>(level, sketch, cuts)
        } else {
            self.choose::<false>(level, sketch, cuts)
        })
    }

    #[inline(always)]
    fn choose<const BOUND: bool>(&mut self, level: Level, sketch: &Sketch, cuts: usize) -> Verdict {
        match (sketch.gain, sketch.runs, sketch.scored.len(), sketch.row_counts) {
            (Gain::Squared, 1, 1, None) => vectorized!(level, run::<Squared, 1, BOUND>(self, sketch, cuts)),
            (Gain::Squared, 2, 1, None) => vectorized!(level, run::<Squared, 2, BOUND>(self, sketch, cuts)),
            (Gain::Squared, ..) => vectorized!(level, run::<Squared, 0, BOUND>(self, sketch, cuts)),
            (Gain::Logarithmic, ..) => vectorized!(level, run::<Logarithmic, 0, BOUND>(self, sketch, cuts)),
        }
    }

    /// Calls `visit` with the index of each of the first `cuts` gains that reaches the bar.
    #[inline(always)]
    pub fn for_each_reaching<S: Simd>(&self, simd: S, cuts: usize, bar: f32, mut visit: impl FnMut(usize)) {
        for (block, gains) in vectors(&self.gains, cuts).chunks(u64::BITS as usize / LANES).enumerate() {
            let mut reaching = 0;
            for (index, gains) in gains.iter().enumerate() {
                reaching |= Floats::load_array_ref(simd, gains).simd_ge(bar).to_bitmask() << (index * LANES);
            }
            for bit in set_bits(reaching) {
                visit(block * u64::BITS as usize + bit);
            }
        }
    }
}

/// A vector of cuts, starting at `first`, with the weight on their left and on the left of those before.
#[derive(Clone, Copy)]
struct Cuts<S: Simd> {
    first: usize,
    weights: Ints<S>,
    weights_before: Ints<S>,
}

trait Formula {
    /// The gains of the cuts and, if asked for, bounds on their buckets. `carry` lasts between vectors.
    fn gains<S: Simd, const RUNS: usize, const BOUND: bool>(
        simd: S,
        planes: &Planes<RUNS>,
        cuts: Cuts<S>,
        carry: &mut [Floats<S>; 2],
    ) -> (Floats<S>, Floats<S>);
}

#[simd]
fn run<S: Simd, F: Formula, const RUNS: usize, const BOUND: bool>(
    simd: S,
    screen: &mut Screen,
    sketch: &Sketch,
    cuts: usize,
) -> Verdict {
    let Screen { tallies, gains, weights, min_rows, min_weight } = screen;
    let planes =
        &Planes::<RUNS> { sums: &tallies.sums, stride: tallies.stride, channels: &sketch.channels, sketch };
    let (min_rows, min_weight, barred) = (*min_rows, *min_weight, Floats::splat(simd, BARRED));
    let (mut reached, mut highest, mut carry) = (barred, barred, [Floats::splat(simd, 0.0); 2]);
    for (index, (out, weights_out)) in
        vectors_mut(gains, cuts).iter_mut().zip(vectors_mut(weights, cuts)).enumerate()
    {
        let first = index * LANES;
        let weights = planes.weights(simd, first, 0);
        let weights_before = if BOUND { planes.weights(simd, first, 1) } else { weights };
        let (gains, bounds) =
            F::gains::<S, RUNS, BOUND>(simd, planes, Cuts { first, weights, weights_before }, &mut carry);

        let left_allowed = weights.simd_ge(min_weight);
        let mut allowed = left_allowed & weights.simd_le(sketch.weight - min_weight);
        let mut open = left_allowed
            & weights_before.simd_le(sketch.weight - min_weight)
            & weights.simd_gt(weights_before);
        if let (0, Some(channel)) = (RUNS, sketch.row_counts) {
            let (rows, most) =
                (planes.at(simd, channel, first, 0), planes.channels[channel].total - min_rows);
            allowed &= rows.simd_ge(min_rows) & rows.simd_le(most);
            if BOUND {
                open &= rows.simd_ge(min_rows) & planes.at(simd, channel, first, 1).simd_lt(most);
            }
        }
        let gains = allowed.select(gains, barred);
        let shown = if BOUND { open.select(bounds, barred) } else { gains };
        (reached, highest) = (reached.max(gains), highest.max(shown));
        shown.store_array(out);
        weights.store_array(weights_out);
    }
    let reached = reached.reduce_max();
    Verdict { reached, highest: if BOUND { highest.reduce_max() } else { reached } }
}

struct Squared;

impl Formula for Squared {
    #[inline(always)]
    fn gains<S: Simd, const RUNS: usize, const BOUND: bool>(
        simd: S,
        planes: &Planes<RUNS>,
        cuts: Cuts<S>,
        carry: &mut [Floats<S>; 2],
    ) -> (Floats<S>, Floats<S>) {
        let (sketch, unit) = (planes.sketch, (planes.sketch.weight as f32).recip());
        let (left, right) = shares(cuts.weights, sketch.weight, unit);
        let mut squares = Floats::splat(simd, 0.0);
        for channel in planes.scored() {
            let sums = planes.at(simd, channel, cuts.first, 0);
            let deviation = deviation(sums, planes.channels[channel].total, (left, right));
            squares = deviation.mul_add(deviation, squares);
        }
        let least_balance = unit / 2.0;
        let gains = squares / (left * right).max(least_balance);
        if !BOUND {
            return (gains, gains);
        }

        let distance = squares.sqrt();
        let (distance_before, gains_before) = (carry[0].slide::<7>(distance), carry[1].slide::<7>(gains));
        *carry = [distance, gains];
        let mut path = distance_before + distance;
        for channel in planes.stepping() {
            let moved = planes.at(simd, channel, cuts.first, 0) - planes.at(simd, channel, cuts.first, 1);
            path = to_floats(moved).mul_add(planes.channels[channel].step * 1.0001, path);
        }
        let (peak, share_per_step) = (path * 0.5, unit / sketch.slope);
        let (out, back) = ((peak - distance_before) * share_per_step, (peak - distance) * share_per_step);
        let (left_before, right_before) = shares(cuts.weights_before, sketch.weight, unit);
        let balance = ((left_before + out) * (right_before - out)).min((left - back) * (right + back));
        (gains, (peak * peak * 1.0001 / balance.max(least_balance)).max(gains).max(gains_before))
    }
}

/// The squared gains of cuts whose tally is one word of two channels.
#[inline(always)]
pub(super) fn two_channel_gains<S: Simd>(words: Ints<S>, sketch: &Sketch, screen: &Screen) -> Floats<S> {
    let (shift, unit) = (sketch.packing.unwrap_or(0), (sketch.weight as f32).recip());
    let (lows, highs) = (words & ((1 << shift) - 1), words >> shift);
    let weights = lows + (highs & -i32::from(sketch.runs > 1));
    let (left, right) = shares(weights, sketch.weight, unit);
    let deviation = deviation(highs, sketch.channels[1].total, (left, right));
    screen
        .allows(weights, sketch)
        .select(deviation * deviation / (left * right), Floats::splat(words.simd, BARRED))
}

/// How far the sums are from the left side's share of the total, in a form that rounds little near either end.
#[inline(always)]
fn deviation<S: Simd>(sums: Ints<S>, total: i32, (left, right): (Floats<S>, Floats<S>)) -> Floats<S> {
    to_floats(sums) * right - to_floats(Ints::splat(sums.simd, total) - sums) * left
}

/// `sums` and the rest of `total`, each times `unit`. The rest is taken before rounding.
#[inline(always)]
fn shares<S: Simd>(sums: Ints<S>, total: i32, unit: f32) -> (Floats<S>, Floats<S>) {
    (to_floats(sums) * unit, to_floats(Ints::splat(sums.simd, total) - sums) * unit)
}

struct Logarithmic;

impl Formula for Logarithmic {
    #[inline(always)]
    fn gains<S: Simd, const RUNS: usize, const BOUND: bool>(
        simd: S,
        planes: &Planes<RUNS>,
        cuts: Cuts<S>,
        _: &mut [Floats<S>; 2],
    ) -> (Floats<S>, Floats<S>) {
        let sketch = planes.sketch;
        let (weights, weights_before) =
            (shares(cuts.weights, sketch.weight, 1.0), shares(cuts.weights_before, sketch.weight, 1.0));
        let (mut gains, mut bounds) = (Floats::splat(simd, 0.0), Floats::splat(simd, 0.0));
        let mut massless = Mask::splat(simd, false);
        for channel in planes.scored() {
            let total = planes.channels[channel].total;
            let (mean, tallied) =
                (total as f32 / sketch.weight as f32, planes.at(simd, channel, cuts.first, 0));
            let sums = shares(tallied, total, 1.0);
            let term = log_term(sums, weights, mean);
            gains += term;
            massless |= tallied.simd_eq(0) | tallied.simd_eq(total);
            if BOUND {
                let tallied_before = planes.at(simd, channel, cuts.first, 1);
                let (sums_before, moved) = (
                    shares(tallied_before, total, 1.0),
                    to_floats(tallied - tallied_before) * sketch.slope.recip(),
                );
                let first = log_term(
                    sums,
                    (weights_before.0 + moved, (weights_before.1 - moved).max(weights.1)),
                    mean,
                );
                let last = log_term(
                    sums_before,
                    ((weights.0 - moved).max(weights_before.0), weights.1 + moved),
                    mean,
                );
                bounds += term.max(log_term(sums_before, weights_before, mean)).max(first.max(last));
            }
        }
        let gains = (massless & Mask::splat(simd, sketch.needs_mass))
            .select(Floats::splat(simd, BARRED), gains.max(0.0));
        (gains, bounds.max(0.0))
    }
}

/// `sum * ln(sum / (weight * mean))`, added over both sides.
#[inline(always)]
fn log_term<S: Simd>(sums: (Floats<S>, Floats<S>), weights: (Floats<S>, Floats<S>), mean: f32) -> Floats<S> {
    sums.0 * log_ratio(sums.0, weights.0 * mean) + sums.1 * log_ratio(sums.1, weights.1 * mean)
}

/// `ln(a / b)`, finite even for zeros. A power of two brings `b` near `a`; the rest is the series of `atanh`.
#[inline(always)]
fn log_ratio<S: Simd>(a: Floats<S>, b: Floats<S>) -> Floats<S> {
    let (a, b) = (a.max(1e-15), b.max(1e-15).bitcast::<Ints<S>>());
    let exponent = (a.bitcast::<Ints<S>>() - b + (1 << 22)) >> 23;
    let near = (b + (exponent << 23)).bitcast::<Floats<S>>();
    let ratio = (a - near) / (a + near);
    let square = ratio * ratio;
    let series = square
        .mul_add(2.0 / 9.0, 2.0 / 7.0)
        .mul_add(square, 2.0 / 5.0)
        .mul_add(square, 2.0 / 3.0)
        .mul_add(square, 2.0);
    series.mul_add(ratio, to_floats(exponent) * std::f32::consts::LN_2)
}

//! The gain of Gini impurity and squared error, and its bound within a bucket.
//!
//! Let `u` be the left side's share of the weight, and `d` how far its sums are from that share of the node's
//! totals. The gain is `|d|² / (u (1 - u))`.
//!
//! As the rows of a bucket move left, `d` travels a *path* of known length between two known ends, so it gets
//! no farther out than the *peak*: half the sum of the three. No row moves it by more than `slope` times its
//! weight, so getting out there, and back, keeps `u` off the bucket's edges. That confines `(u, |d|)` to a
//! trapezoid. The gain is convex, so it is largest at a corner.

use super::{Cuts, Formula, Sketch, sides};
use crate::simd::wide::*;

/// Covers the relative rounding of the bound's own arithmetic.
const SAFETY: f32 = 1.0001;

pub(super) struct Squared;

impl Formula for Squared {
    #[inline(always)]
    fn gains<S: Simd, const SIMPLE: bool, const BOUND: bool>(
        sketch: &Sketch,
        cuts: &Cuts<S, SIMPLE>,
        carry: &mut [Floats<S>; 3],
    ) -> [Floats<S>; 2] {
        let (unit, steps) = (sketch.weight_unit, &sketch.steps);
        let [left, right] = sides(cuts.weights, sketch.weight, unit);
        let mut travelled = to_floats(cuts.weights) * steps.per_weight;
        let (mut squares, mut deviation) = (Floats::splat(cuts.simd, 0.0), left);
        for channel in if SIMPLE { &sketch.scored[..1] } else { &sketch.scored } {
            // This form of `sums - u * total` rounds little near either end.
            let [sums, rest] = sides(cuts.sums(&channel.field, 0), channel.total, 1.0);
            deviation = sums.mul_sub(right, rest * left);
            (squares, travelled) =
                (deviation.mul_add(deviation, squares), sums.mul_add(channel.step, travelled));
        }
        let least_balance = unit / 2.0;
        let gains = squares / (left * right).max(least_balance);
        if !BOUND {
            return [gains; 2];
        }

        if let Some(lengths) = &steps.lengths {
            travelled = to_floats(cuts.sums(&lengths.field, 0)).mul_add(lengths.step, travelled);
        }
        let distance = if SIMPLE { deviation.abs() } else { squares.sqrt() };
        let (distance_before, gains_before) = (carry[0].slide::<15>(distance), carry[1].slide::<15>(gains));
        let path = travelled - carry[2].slide::<15>(travelled) + steps.margin;
        *carry = [distance, gains, travelled];

        let (peak, share_per_step) = ((distance_before + path + distance) * 0.5, steps.share_per_step);
        let (out, back) = ((peak - distance_before) * share_per_step, (peak - distance) * share_per_step);
        let [left_before, right_before] = sides(cuts.weights_before, sketch.weight, unit);
        let balance = ((left_before + out) * (right_before - out)).min((left - back) * (right + back));
        [gains, (peak * peak * SAFETY / balance.max(least_balance)).max(gains).max(gains_before)]
    }
}

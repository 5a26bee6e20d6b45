//! The gain of entropy and Poisson deviance, and its bound within a bucket.
//!
//! The gain has a term for each channel: `sum * ln(sum / (weight * mean))`, added over both sides. A term is
//! convex in the left side's weight and sum. No row adds more than `slope` times its weight to a sum, so within
//! a bucket those two stay in a parallelogram. Its corners are the bucket's edges, and the points at which all
//! of the channel's mass has moved first, or is yet to move last.

use super::{BARRED, Cuts, Formula, Sketch, sides};
use crate::simd::wide::*;

pub(super) struct Logarithmic;

impl Formula for Logarithmic {
    #[inline(always)]
    fn gains<S: Simd, const SIMPLE: bool, const BOUND: bool>(
        sketch: &Sketch,
        cuts: &Cuts<S, SIMPLE>,
        _: &mut [Floats<S>; 3],
    ) -> [Floats<S>; 2] {
        let (weights, before) =
            (sides(cuts.weights, sketch.weight, 1.0), sides(cuts.weights_before, sketch.weight, 1.0));
        let (mut gains, mut bounds) = (Floats::splat(cuts.simd, 0.0), Floats::splat(cuts.simd, 0.0));
        let mut massless = Mask::splat(cuts.simd, false);
        for channel in &sketch.scored {
            let (mean, tallied) = (channel.total as f32 * sketch.weight_unit, cuts.sums(&channel.field, 0));
            let sums = sides(tallied, channel.total, 1.0);
            let own = term(sums, weights, mean);
            gains += own;
            massless |= tallied.simd_eq(0) | tallied.simd_eq(channel.total);
            if BOUND {
                let tallied_before = cuts.sums(&channel.field, 1);
                let sums_before = sides(tallied_before, channel.total, 1.0);
                let moved = to_floats(tallied - tallied_before) * sketch.steps.slope.recip();
                let first = term(sums, [before[0] + moved, (before[1] - moved).max(weights[1])], mean);
                let last = term(sums_before, [(weights[0] - moved).max(before[0]), weights[1] + moved], mean);
                bounds += own.max(term(sums_before, before, mean)).max(first.max(last));
            }
        }
        let is_refused = massless & Mask::splat(cuts.simd, sketch.needs_mass);
        [is_refused.select(Floats::splat(cuts.simd, BARRED), gains.max(0.0)), bounds.max(0.0)]
    }
}

#[inline(always)]
fn term<S: Simd>(sums: [Floats<S>; 2], weights: [Floats<S>; 2], mean: f32) -> Floats<S> {
    sums[0] * log_ratio(sums[0], weights[0] * mean) + sums[1] * log_ratio(sums[1], weights[1] * mean)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::NumpyRandom;
    use crate::simd::on_every_isa;
    use crate::split::screen::tolerance::ROUNDING;

    #[simd]
    fn first_lane<S: Simd>(simd: S, a: f32, b: f32) -> f32 {
        log_ratio(Floats::splat(simd, a), Floats::splat(simd, b))[0]
    }

    #[test]
    fn the_logarithm_is_within_its_stated_error() {
        let mut random = NumpyRandom::new(0);
        on_every_isa(|isa| {
            for spread in [0.001, 1.0, 21.0].repeat(3000) {
                let a = (21.0 * random.unit()).exp() as f32;
                let b = a * (spread * (2.0 * random.unit() - 1.0)).exp() as f32;
                let (found, exact) = (vectorized!(isa, first_lane(a, b)), (f64::from(a) / f64::from(b)).ln());
                assert!(
                    (f64::from(found) - exact).abs() <= ROUNDING * (0.25 + exact.abs() / 4.0),
                    "ln({a} / {b})"
                );
            }
        });
    }
}

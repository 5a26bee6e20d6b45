//! How far rounding can move a gain. Exactness rests on these bounds.
//!
//! A node has `n` rows and, in its sketch, the weight `W`. A cut's left side has the share `u` of that. Three
//! things come between the gain that a screen shows and the criterion's score.
//!
//! 1. **Rounded weights.** Fractional weights are scaled and rounded up, each by at most 1.
//!    - The squared gain is `W` times the sum of squares between the sides. The derivative of that sum by a
//!      row's weight is `|t - mean|² - |t - side's mean|²`, which is at most `D²` if no two targets `t` are
//!      farther apart than `D`. So the gain moves by at most `n W D²`.
//!    - The logarithmic gain's derivative by a row's weight or mass is the logarithm of a ratio of means, which
//!      is at most [`LOG_RANGE`] for each output, and for Poisson also a difference of means.
//! 2. **Rounded residuals.** Errors of 1/2 a row move the deviation `d` by at most `((1 - u) n_left +
//!    u n_right) / 2`. A row weighs at least 1, so `n_left ≤ √(n_left u W)`, and likewise on the right. By
//!    Cauchy-Schwarz the *root* of the gain, `|d| / √(u (1 - u))`, then moves by at most `√(n W) / 2`.
//! 3. **Arithmetic in `f32`.** `d` is `sums (1 - u) - rest u`, and each product is off by a few roundings. By
//!    Cauchy-Schwarz `|sums| ≤ Q √u` and `|rest| ≤ Q √(1 - u)`, where the *spread* `Q` is `√(W Σ term² / weight)`
//!    over the rows. So the root moves by at most [`ROUNDING`] times `Q`. Adding up the squares of the channels
//!    costs a relative rounding for each. A logarithm is off by a quarter of [`ROUNDING`], plus as much of
//!    itself, and is multiplied by sums whose total is known.
//!
//! Let the root move by at most `noise`, and the gain by `slack` besides. If an allowed cut shows `r`, its true
//! gain is at least `(√r - noise)² - slack`. The best cut's is no less, so that shows at least
//! `r - 4 noise √r - 2 slack`: the floor.

/// Bounds the relative error of a few operations in `f32`.
pub(super) const ROUNDING: f64 = 1e-6;
/// Bounds the logarithm of the ratio of any two means in a sketch.
const LOG_RANGE: f64 = 42.0;
/// Bounds the relative error of a class impurity in `f64`, which settles ties and so is part of the score.
const SCORE_ROUNDING: f64 = 1e-15;

/// The sizes of a sketch that its errors depend on.
pub(super) struct Sizes {
    pub rows: f64,
    pub weight: f64,
    /// How many rows had their weight rounded: none, or all.
    pub rounded_rows: f64,
    pub outputs: f64,
    pub channels: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::split) struct Tolerance {
    noise: f32,
    slack: f32,
    relative: f32,
}

impl Tolerance {
    #[inline(always)]
    fn new(sizes: &Sizes, noise: f64, slack: f64) -> Self {
        Self {
            noise: noise as f32,
            slack: slack as f32,
            relative: (sizes.channels as f32 + 16.0) * f32::EPSILON,
        }
    }

    /// Two classes are √2 apart in each output.
    #[inline(always)]
    pub(super) fn gini(sizes: &Sizes, spread: f64) -> Self {
        let per_weight =
            2.0 * sizes.outputs * sizes.rounded_rows + SCORE_ROUNDING * sizes.channels * sizes.weight;
        Self::new(sizes, ROUNDING * spread, per_weight * sizes.weight)
    }

    /// `residual_error` is that of a row in units of 1/2, and `diameter` is `D`.
    #[inline(always)]
    pub(super) fn squared_error(sizes: &Sizes, spread: f64, residual_error: f64, diameter: f64) -> Self {
        let noise =
            ROUNDING * spread + residual_error * (sizes.rows * sizes.weight * sizes.outputs).sqrt() / 2.0;
        Self::new(sizes, noise, sizes.rounded_rows * sizes.weight * diameter * diameter)
    }

    #[inline(always)]
    pub(super) fn entropy(sizes: &Sizes) -> Self {
        Self::new(
            sizes,
            0.0,
            sizes.outputs * (LOG_RANGE * sizes.rounded_rows + 8.0 * ROUNDING * sizes.weight),
        )
    }

    /// Every mass is rounded. No output has more than `mass` in all, or `slope` for each unit of weight.
    #[inline(always)]
    pub(super) fn poisson(sizes: &Sizes, mass: f64, slope: f64) -> Self {
        Self::new(
            sizes,
            0.0,
            sizes.outputs * (LOG_RANGE * sizes.rows + slope * sizes.rounded_rows + 8.0 * ROUNDING * mass),
        )
    }

    /// Given a gain that some allowed cut shows, the least that the best cut can show.
    #[inline(always)]
    pub fn floor(&self, reached: f32) -> f32 {
        (reached * (1.0 - self.relative) - 4.0 * self.noise * reached.max(0.0).sqrt() - 2.0 * self.slack)
            .max(0.0)
    }
}

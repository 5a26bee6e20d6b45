//! Squared error: a node's impurity is the variance of its targets.

use super::Gain;
use super::sums::{Deviance, GridTargets};
use crate::data::Rows;

#[derive(Default)]
pub(crate) struct SquaredError;

impl Deviance for SquaredError {
    const SHIFTS: bool = true;
    const GAIN: Option<Gain> = Some(Gain::Squared);

    fn divergence(mean: f64, other: f64) -> f64 {
        (mean - other).powi(2)
    }

    /// The drop in squared error times the node's weight. It has a single division, so that equally good
    /// cuts of small whole numbers tie exactly.
    #[inline]
    fn score(sums: [f64; 2], weights: [f64; 2]) -> f64 {
        (sums[0] * weights[1] - sums[1] * weights[0]).powi(2) / (weights[0] * weights[1])
    }

    #[inline]
    fn impurity(node: &GridTargets, _: &Rows, output: usize) -> f64 {
        node.outputs[output].variance
    }
}

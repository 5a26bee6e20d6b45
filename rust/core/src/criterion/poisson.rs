//! Half the Poisson deviance, for counts and rates. No leaf may predict zero.

use super::Gain;
use super::sums::{Deviance, GridTargets};
use crate::data::Rows;

#[derive(Default)]
pub(crate) struct Poisson;

impl Deviance for Poisson {
    const SHIFTS: bool = false;
    const GAIN: Option<Gain> = Some(Gain::Logarithmic);

    #[inline]
    fn divergence(mean: f64, other: f64) -> f64 {
        if mean > 0.0 { mean * (mean / other).ln() - (mean - other) } else { other }
    }

    #[inline]
    fn score(sums: [f64; 2], weights: [f64; 2]) -> f64 {
        if sums[0] == 0.0 || sums[1] == 0.0 {
            return f64::NEG_INFINITY;
        }
        let mean = (sums[0] + sums[1]) / (weights[0] + weights[1]);
        sums[0] * (sums[0] / (weights[0] * mean)).ln() + sums[1] * (sums[1] / (weights[1] * mean)).ln()
    }

    fn impurity(node: &GridTargets, rows: &Rows, output: usize) -> f64 {
        let (targets, mean) = (&rows.numbers(output)[..rows.len], node.outputs[output].mean);
        let losses = targets
            .iter()
            .enumerate()
            .map(|(row, &target)| rows.weight(row) * Self::divergence(target, mean));
        (losses.sum::<f64>() / node.weight).max(0.0)
    }
}

//! Gini impurity: the chance that two rows drawn from a node differ in class.

use super::Gain;
use super::classes::Impurity;

#[derive(Default)]
pub(crate) struct Gini;

impl Impurity for Gini {
    const GAIN: Option<Gain> = Some(Gain::Squared);

    #[inline]
    fn add_output(sum: f64, counts: impl Iterator<Item = f64>, weight: f64) -> f64 {
        sum + of_squares(counts.fold(0.0, |squares, count| squares + count * count), weight)
    }

    #[inline]
    fn of_squares(squares: f64, weight: f64) -> Option<f64> {
        Some(of_squares(squares, weight))
    }
}

/// The impurity of a node, from the sum of its squared class weights.
#[inline(always)]
pub(crate) fn of_squares(squares: f64, weight: f64) -> f64 {
    1.0 - squares / (weight * weight)
}

//! Shannon entropy of the classes, in bits.

use std::f64::consts::LN_2;

use super::Gain;
use super::classes::Impurity;

#[derive(Default)]
pub(crate) struct Entropy;

impl Impurity for Entropy {
    const GAIN: Option<Gain> = Some(Gain::Logarithmic);

    #[inline]
    fn add_output(sum: f64, counts: impl Iterator<Item = f64>, weight: f64) -> f64 {
        let shares = counts.filter(|&count| 0.0 < count && count < weight).map(|count| count / weight);
        // `log2` would round differently, and so settle ties differently from scikit-learn.
        shares.fold(sum, |sum, share| sum - share * (share.ln() / LN_2))
    }
}

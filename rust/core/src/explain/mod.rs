//! What a fitted forest has learned: SHAP values and permutation importance.

mod fingerprint;
mod permutation;
mod shap;
mod shuffled;

pub use fingerprint::{fingerprint, fingerprint_targets};
pub use permutation::{Shuffles, permutation_importance};
pub use shap::{Shap, shap_values};
pub use shuffled::predict_shuffled;

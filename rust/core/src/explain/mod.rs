//! What a fitted forest has learned: SHAP values, permutation importance, partial dependence and similar rows.

mod dependence;
mod fingerprint;
mod permutation;
mod shap;
mod shuffled;
mod similar;

pub use dependence::{Axis, Dependence};
pub use fingerprint::{fingerprint, fingerprint_targets};
pub use permutation::{Shuffles, permutation_importance};
pub use shap::{Shap, shap_values};
pub use shuffled::predict_shuffled;
pub use similar::{SimilarRows, similar_rows};

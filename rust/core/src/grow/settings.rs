//! How one tree grows.

use crate::{CriterionKind, Result, Shape, ensure};

/// The parameters of scikit-learn's trees, with fractions of the rows or features resolved to counts.
#[derive(Clone, Debug)]
pub struct Settings {
    pub criterion: CriterionKind,
    /// One random cut for each drawn feature, instead of the best.
    pub random_cuts: bool,
    pub max_features: usize,
    pub max_depth: Option<usize>,
    /// Grows best first, up to this many leaves.
    pub max_leaf_nodes: Option<usize>,
    pub min_samples_split: usize,
    pub min_samples_leaf: usize,
    pub min_weight_fraction_leaf: f64,
    pub min_impurity_decrease: f64,
    pub ccp_alpha: f64,
    /// -1, 0 or 1 for each feature: how the prediction, or the share of the second class, may move with it.
    pub monotonic: Option<Vec<i8>>,
}

impl Settings {
    /// Fully grown trees that try `max_features` features at each node.
    pub fn new(criterion: CriterionKind, max_features: usize) -> Self {
        Self {
            criterion,
            random_cuts: false,
            max_features,
            max_depth: None,
            max_leaf_nodes: None,
            min_samples_split: 2,
            min_samples_leaf: 1,
            min_weight_fraction_leaf: 0.0,
            min_impurity_decrease: 0.0,
            ccp_alpha: 0.0,
            monotonic: None,
        }
    }

    /// Whether the values of splits do not follow from those of the leaves.
    pub(crate) fn keeps_split_statistics(&self) -> bool {
        self.monotonic.is_some() || !self.criterion.predicts_means()
    }

    /// Whether splits may yet become leaves, or otherwise need their values.
    pub(crate) fn keeps_all_values(&self) -> bool {
        self.ccp_alpha > 0.0 || self.max_leaf_nodes.is_some() || self.keeps_split_statistics()
    }

    pub(crate) fn check(&self, shape: &Shape) -> Result<()> {
        let name = self.criterion.name();
        ensure!(
            self.criterion.classifies() != shape.classes.is_empty(),
            "criterion {name:?} does not suit the targets"
        );
        ensure!(
            self.max_features > 0 && self.min_samples_leaf > 0,
            "max_features and min_samples_leaf must be positive"
        );
        if self.criterion == CriterionKind::LogRank {
            ensure!(shape.outputs == 1, "criterion {name:?} needs one output");
            ensure!(
                self.monotonic.is_none() && self.ccp_alpha == 0.0 && self.min_impurity_decrease == 0.0,
                "criterion {name:?} takes no monotonic_cst, ccp_alpha or min_impurity_decrease"
            );
        }
        if let Some(monotonic) = &self.monotonic {
            ensure!(
                monotonic.len() == shape.features,
                "monotonic_cst has {} entries for {} features",
                monotonic.len(),
                shape.features
            );
            ensure!(
                shape.outputs == 1 && shape.width() <= 2,
                "monotonic_cst needs one output with at most two classes"
            );
        }
        Ok(())
    }
}

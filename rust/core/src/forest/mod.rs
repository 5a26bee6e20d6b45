//! A forest: trees that take and give the same. A decision tree is a forest of one.

mod bagging;
mod boost;
mod fill;
mod pool;
mod sampled;
mod train;

use std::ops::Range;
use std::sync::Arc;

pub use bagging::{Bagging, Bags, Draw, RowSet};
pub use boost::{Boosted, Boosting, boost};
pub(crate) use pool::Lottery;
pub use sampled::SampledSets;
pub use train::{Task, grow};

use crate::error::{Result, collected, filled};
use crate::grow::prune::prune;
use crate::{Runner, Shape, Tree, ensure};

#[derive(Clone, Debug)]
pub struct Forest {
    trees: Vec<Arc<Tree>>,
    most_orders: usize,
    has_fine_splits: bool,
    swing: f64,
}

impl Forest {
    pub fn new(trees: Vec<Arc<Tree>>) -> Result<Self> {
        ensure!(!trees.is_empty(), "a forest needs at least one tree");
        ensure!(
            trees.iter().all(|tree| tree.shape() == trees[0].shape()),
            "the trees differ in their features, outputs or classes"
        );
        let most_orders = trees.iter().map(|tree| tree.parts().orders.len()).fold(0, usize::max);
        let swing = trees.iter().map(|tree| tree.swing()).fold(1.0, f64::max);
        Ok(Self {
            most_orders,
            swing,
            has_fine_splits: trees.iter().any(|tree| tree.has_fine_splits()),
            trees,
        })
    }

    pub fn trees(&self) -> &[Arc<Tree>] {
        &self.trees
    }

    pub fn shape(&self) -> &Arc<Shape> {
        self.trees[0].shape()
    }

    /// The most features that one tree reorders.
    pub(crate) fn most_orders(&self) -> usize {
        self.most_orders
    }

    pub(crate) fn has_fine_splits(&self) -> bool {
        self.has_fine_splits
    }

    /// The most that any one tree can add to a class's lead.
    pub(crate) fn swing(&self) -> f64 {
        self.swing
    }

    pub fn select(&self, trees: Range<usize>) -> Result<Self> {
        Self::new(self.trees.get(trees).unwrap_or_default().to_vec())
    }

    /// Each feature's share of the decrease in impurity, averaged over the trees that have any.
    pub fn importances(&self) -> Result<Vec<f64>> {
        let mut importances = filled(0.0, self.shape().features)?;
        for share in self.trees.iter().flat_map(|tree| &tree.parts().importances) {
            importances[share.index as usize] += share.value;
        }
        let total = importances.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        importances.iter_mut().for_each(|importance| *importance /= total);
        Ok(importances)
    }
}

impl Tree {
    /// The alphas at which pruning changes the tree, and the total impurity of its leaves after each.
    pub fn pruning_path(&self, runner: &Runner) -> Result<(Vec<f64>, Vec<f64>)> {
        runner.once(|progress| {
            let (nodes, mut path) = (self.expand()?, (Vec::new(), Vec::new()));
            let mut splits = collected(nodes.nodes.iter().map(|node| node.branch.is_some()))?;
            prune(&nodes, &mut splits, f64::INFINITY, progress, |alpha, risk| path.extend([(alpha, risk)]))?;
            Ok(path)
        })
    }
}

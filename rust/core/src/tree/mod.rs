//! A fitted tree in the compact form that predicts and is saved.
//!
//! Only splits are nodes here, and only leaves carry statistics. Growth writes it as a `Draft`.
//! [`Nodes`] is the expanded form, with statistics at every node, which pruning and `tree_` read.

mod bytewise;
mod compact;
mod draft;
mod expand;
mod leaves;
mod nodes;
mod split;

use std::hint::select_unpredictable;
use std::sync::{Arc, OnceLock};

pub use bytewise::{Counts, Thresholds};
pub(crate) use draft::Draft;
pub use draft::Form;
pub use expand::NodeIds;
pub use leaves::{Leaves, Values, Votes};
pub use nodes::{Branch, Node, Nodes};
pub(crate) use split::Splits;
pub use split::{Link, Split};

use crate::criterion::CriterionKind;
use crate::error::{Result, filled};
use crate::{MAX_COLUMNS, Shape, Share, ensure};

/// How scikit-learn would number the nodes, which `apply` and `tree_` follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Numbering {
    /// Preorder, left first.
    #[default]
    DepthFirst,
    /// The children of split `s` are nodes `2s + 1` and `2s + 2`.
    BestFirst,
}

/// One tree's order of the levels of a categorical feature. A cut in it is a set of levels.
#[derive(Clone, Debug, PartialEq)]
pub struct LevelOrder {
    pub feature: u32,
    /// The place of each level. The last entry also stands for every later level.
    pub places: Vec<f32>,
}

impl LevelOrder {
    /// The place of a level. Missing stays missing.
    #[inline]
    pub fn place(&self, level: f32) -> f32 {
        let place = self.places.get((level as usize).min(self.places.len().wrapping_sub(1)));
        place.filter(|_| level >= 0.0).copied().unwrap_or(f32::NAN)
    }
}

/// Statistics of the splits, for trees where they do not follow from the leaves' (medians, clipped values).
#[derive(Clone, Debug, PartialEq)]
pub struct SplitStatistics {
    pub impurities: Vec<f64>,
    /// Splits x width.
    pub values: Vec<f64>,
}

/// Everything a tree consists of, not yet checked.
///
/// Splits are listed in preorder, or in the order they were made when numbered best first. Leaves are
/// listed in the order in which that list links to them, left before right.
#[derive(Clone, Debug, PartialEq)]
pub struct TreeParts {
    pub criterion: CriterionKind,
    pub numbering: Numbering,
    pub splits: Vec<Split>,
    pub thresholds: Thresholds,
    pub leaves: Leaves,
    /// Column `features + i` of a split means `orders[i]`.
    pub orders: Vec<LevelOrder>,
    pub split_statistics: Option<SplitStatistics>,
    /// Each feature that decreases impurity, in rising order, with its share of the decrease.
    pub importances: Vec<Share>,
}

/// A tree whose links and columns are known to be in range, so that prediction need not check them.
#[derive(Debug)]
pub struct Tree {
    parts: TreeParts,
    shape: Arc<Shape>,
    width: usize,
    depth: usize,
    has_fine_splits: bool,
    swing: f64,
    node_ids: OnceLock<NodeIds>,
}

impl Tree {
    pub fn new(parts: TreeParts, shape: Arc<Shape>) -> Result<Self> {
        let (count, width) = (parts.splits.len(), shape.width());
        let columns = shape.features + parts.orders.len();
        ensure!(shape.features <= MAX_COLUMNS, "a tree has over {MAX_COLUMNS} features");
        ensure!(parts.thresholds.len() == count, "a tree needs one threshold for each split");
        ensure!(
            parts.splits.iter().all(|split| split.column() < columns),
            "a split names an unknown feature"
        );
        let mut named = parts
            .orders
            .iter()
            .map(|order| order.feature)
            .chain(parts.importances.iter().map(|share| share.index));
        ensure!(named.all(|feature| (feature as usize) < shape.features), "a tree names an unknown feature");
        if let Some(SplitStatistics { impurities, values }) = &parts.split_statistics {
            let complete = impurities.len() == count && Some(values.len()) == count.checked_mul(width);
            ensure!(complete, "a tree needs statistics for each split");
        }
        parts.leaves.check(count + 1, width)?;
        let depth = checked_depth(&parts.splits)?;
        let has_fine_splits = parts.splits.iter().any(|split| split.is_fine());
        let swing = if shape.classes.is_empty() { 0.0 } else { parts.leaves.values.swing() };
        Ok(Self { parts, shape, width, depth, has_fine_splits, swing, node_ids: OnceLock::new() })
    }

    /// The same splits with other values in the leaves, as leaves x width.
    pub fn with_values(&self, values: Vec<f64>) -> Result<Self> {
        let mut parts = self.parts.clone();
        parts.leaves.values = Values::Dense(values);
        Self::new(parts, Arc::clone(&self.shape))
    }

    pub fn parts(&self) -> &TreeParts {
        &self.parts
    }

    pub fn shape(&self) -> &Arc<Shape> {
        &self.shape
    }

    /// The length of a value.
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn leaf_count(&self) -> usize {
        self.parts.splits.len() + 1
    }

    /// How often a training row passes a split, which is what growth costs.
    pub fn visits(&self) -> Result<f64> {
        let mut rows = filled(0.0, self.parts.splits.len())?;
        for (index, split) in self.parts.splits.iter().enumerate().rev() {
            let under = |link: Link| {
                if link.is_leaf() { self.parts.leaves.rows.get(link.index()) } else { rows[link.index()] }
            };
            rows[index] = split.children.map(under).iter().sum();
        }
        Ok(rows.iter().sum())
    }

    pub fn has_fine_splits(&self) -> bool {
        self.has_fine_splits
    }

    /// The most that this tree can add to one class's lead over another: 1, unless it was converted from a tree
    /// with negative weights.
    pub(crate) fn swing(&self) -> f64 {
        self.swing
    }

    pub fn root(&self) -> Link {
        if self.parts.splits.is_empty() { Link::leaf(0) } else { Link::split(0) }
    }

    /// The feature that a split reads.
    #[inline]
    pub fn feature(&self, split: usize) -> usize {
        self.feature_of_column(self.parts.splits[split].column())
    }

    /// The feature behind a column, as a split numbers it.
    #[inline]
    pub(crate) fn feature_of_column(&self, column: usize) -> usize {
        self.order(column).map_or(column, |order| order.feature as usize)
    }

    /// The threshold of a split in full precision.
    #[inline]
    pub fn threshold(&self, split: usize) -> f64 {
        self.parts.thresholds.get(&self.parts.splits, split)
    }

    /// Whether a row with this value of the split's feature goes right.
    #[inline]
    pub fn goes_right(&self, split: usize, value: f64) -> bool {
        self.rounded_goes_right(split, value as f32, || value)
    }

    /// The same for a rounded value; the full one is seldom needed.
    #[inline(always)]
    pub fn rounded_goes_right(&self, index: usize, value: f32, in_full: impl FnOnce() -> f64) -> bool {
        let split = &self.parts.splits[index];
        let value = self.order(split.column()).map_or(value, |order| order.place(value));
        split.goes_right(value, || in_full() > self.threshold(index))
    }

    #[inline]
    fn order(&self, column: usize) -> Option<&LevelOrder> {
        column.checked_sub(self.shape.features).map(|index| &self.parts.orders[index])
    }
}

/// The depth of the tree, provided that every split but the first has one parent, listed before it.
fn checked_depth(splits: &[Split]) -> Result<usize> {
    // Leaves and strays write to a spare depth, so that nothing here depends on a guess about a link.
    let (spare, mut depths) = (splits.len(), filled(0u32, splits.len() + 1)?);
    let (mut leaves, mut deepest, mut sound) = (0, 0, true);
    for (index, split) in splits.iter().enumerate() {
        sound &= index == 0 || depths[index] > 0;
        let below = depths[index] + 1;
        deepest = deepest.max(below);
        for link in split.children {
            let child = select_unpredictable(link.is_leaf(), spare, link.index().min(spare));
            let is_new_split = (child > index) & (child < spare) & (depths[child] == 0);
            sound &= select_unpredictable(link.is_leaf(), link.index() == leaves, is_new_split);
            depths[child] = below;
            leaves += usize::from(link.is_leaf());
        }
    }
    ensure!(sound, "the links of a tree are out of order");
    Ok(deepest as usize)
}

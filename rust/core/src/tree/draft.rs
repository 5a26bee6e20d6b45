//! A tree while it is being written, already in its compact form so that growth needs little memory.

use std::hint::select_unpredictable;
use std::sync::Arc;

use super::leaves::ValueList;
use super::{
    Branch, Counts, Leaves, LevelOrder, Link, Node, Numbering, Split, SplitStatistics, Thresholds, Tree,
    TreeParts,
};
use crate::aligned::Aligned;
use crate::criterion::CriterionKind;
use crate::error::{Result, collected, filled, push, with_room};
use crate::simd::normalizer;
use crate::{Shape, Share};

/// What kind of tree is written.
#[derive(Clone, Copy)]
pub struct Form<'a> {
    pub shape: &'a Arc<Shape>,
    pub criterion: CriterionKind,
    pub numbering: Numbering,
    /// What the targets were multiplied by, to be undone.
    pub target_scale: f64,
}

/// Splits are added in the order that [`TreeParts`] lists them, and leaves in any order.
#[derive(Default)]
pub(crate) struct Draft {
    splits: Vec<Split>,
    thresholds: Thresholds,
    /// For each split, its risk less its children's.
    gains: Vec<f64>,
    rows: Counts,
    weights: Counts,
    /// Left empty unless `keeps_impurities`.
    impurities: Counts,
    keeps_impurities: bool,
    values: ValueList,
    weight_unit: f64,
}

impl Draft {
    /// Class impurities follow from the leaves' values, unless those were clipped or come from elsewhere.
    pub fn begin(&mut self, shape: &Shape, root_weight: f64, keeps_impurities: bool) -> Result<()> {
        // The trees of a forest are about the same size.
        self.splits.clear();
        self.splits.try_reserve(self.gains.len() + self.gains.len() / 8)?;
        self.thresholds = Thresholds::default();
        self.gains.clear();
        [&mut self.rows, &mut self.weights, &mut self.impurities].into_iter().for_each(Counts::clear);
        self.values.begin(shape);
        self.keeps_impurities = keeps_impurities || shape.classes.is_empty();
        self.weight_unit = normalizer(root_weight);
        Ok(())
    }

    /// Sets addresses aside for a first tree of up to that many leaves.
    pub fn expect(&mut self, leaves: usize) -> Result<()> {
        if self.gains.capacity() == 0 {
            self.splits.try_reserve(leaves)?;
            self.gains.try_reserve(leaves)?;
            self.values.expect(leaves)?;
        }
        Ok(())
    }

    /// A node's impurity times its weight, in a unit that cannot overflow.
    #[inline(always)]
    pub fn risk(&self, weight: f64, impurity: f64) -> f64 {
        weight * self.weight_unit * impurity
    }

    /// The index that the next split will have.
    #[inline(always)]
    pub fn next_split(&self) -> usize {
        self.splits.len()
    }

    #[inline(always)]
    pub fn add_split(&mut self, branch: &Branch, children: [Link; 2], gain: f64) -> Result<Link> {
        let Branch { feature, threshold, fine, missing_right, .. } = *branch;
        let split = Split::new(feature as usize, threshold, fine, missing_right, children);
        self.thresholds.push(&split, threshold)?;
        push(&mut self.gains, gain)?;
        push(&mut self.splits, split)?;
        Ok(Link::split(self.splits.len() - 1))
    }

    /// Gives a split a child that came after it: the left one first.
    #[inline]
    pub fn attach(&mut self, split: usize, side: usize, child: Link, risk: f64) {
        self.splits[split].children[side] = child;
        self.gains[split] -= risk;
    }

    #[inline(always)]
    pub fn add_leaf(&mut self, node: &Node, value: &[Share]) -> Result<Link> {
        self.rows.push(node.rows.into())?;
        self.weights.push(node.weight)?;
        if self.keeps_impurities {
            self.impurities.push(node.impurity)?;
        }
        self.values.push(value)?;
        Ok(Link::leaf(self.rows.len() - 1))
    }

    /// `orders` are by rising feature, and `spare` is scratch.
    pub fn finish(
        &mut self,
        form: &Form,
        orders: &[LevelOrder],
        split_statistics: Option<SplitStatistics>,
        spare: &mut Aligned<u64>,
    ) -> Result<Tree> {
        let (importances, unit) = (self.importances(form.shape.features)?, form.target_scale.recip());
        let orders = self.point_to_orders(orders, form.shape.features)?;
        spare.lengthen(self.rows.len() / 2 + 1)?;
        let places = self.number_leaves(bytemuck::cast_slice_mut(spare));

        let mut impurities = Counts::default();
        if self.impurities.iter().any(|impurity| form.criterion.rescale(impurity, unit) != 0.0) {
            impurities = self.impurities.select(places)?;
            if unit != 1.0 {
                impurities =
                    Counts::new(impurities.iter().map(|impurity| form.criterion.rescale(impurity, unit)))?;
            }
        }
        let leaves = Leaves {
            rows: self.rows.select(places)?,
            weights: self.weights.select(places)?,
            impurities,
            values: self.values.select(places, unit)?,
        };
        self.splits.shrink_to_fit();
        self.thresholds.shrink();
        let parts = TreeParts {
            criterion: form.criterion,
            numbering: form.numbering,
            splits: std::mem::take(&mut self.splits),
            thresholds: std::mem::take(&mut self.thresholds),
            leaves,
            orders,
            split_statistics,
            importances,
        };
        Tree::new(parts, Arc::clone(form.shape))
    }

    /// Numbers the leaves as [`TreeParts`] does, and returns where each one is among those added.
    fn number_leaves<'a>(&mut self, places: &'a mut [u32]) -> &'a [u32] {
        let mut count = 0;
        places[0] = 0;
        for link in self.splits.iter_mut().flat_map(|split| &mut split.children) {
            places[count] = link.index() as u32;
            *link = select_unpredictable(link.is_leaf(), Link::leaf(count), *link);
            count += usize::from(link.is_leaf());
        }
        &places[..self.rows.len()]
    }

    /// Has the splits on reordered features read their orders, and returns the orders that any split reads.
    fn point_to_orders(&mut self, orders: &[LevelOrder], features: usize) -> Result<Vec<LevelOrder>> {
        let Some(last) = orders.last() else { return Ok(Vec::new()) };
        let beyond = last.feature as usize + 1;
        let (mut is_read, mut columns) = (filled(false, beyond + 1)?, collected(0..beyond)?);
        self.splits.iter().for_each(|split| is_read[split.column().min(beyond)] = true);
        let mut kept = with_room(orders.len())?;
        for order in orders.iter().filter(|order| is_read[order.feature as usize]) {
            columns[order.feature as usize] = features + kept.len();
            kept.push(LevelOrder {
                feature: order.feature,
                places: collected(order.places.iter().copied())?,
            });
        }
        for split in &mut self.splits {
            split.set_column(columns.get(split.column()).copied().unwrap_or(split.column()));
        }
        Ok(kept)
    }

    /// Sums the gains by feature, at a cost that follows the splits or the features, whichever are fewer.
    fn importances(&self, features: usize) -> Result<Vec<Share>> {
        let gains = self.splits.iter().zip(&self.gains);
        let mut sums;
        if features <= self.splits.len() {
            sums = collected((0..features as u32).map(|index| Share { index, value: 0.0 }))?;
            gains.for_each(|(split, gain)| sums[split.column()].value += gain);
        } else {
            sums = collected(gains.map(|(split, &value)| Share { index: split.column() as u32, value }))?;
            sums.sort_by_key(|share| share.index);
            sums.dedup_by(|next, kept| {
                kept.value += if next.index == kept.index { next.value } else { 0.0 };
                next.index == kept.index
            });
        }
        sums.retain(|share| share.value > 0.0);
        let total: f64 = sums.iter().map(|share| share.value).sum();
        collected(sums.iter().map(|share| Share { value: share.value / total, ..*share }))
    }
}

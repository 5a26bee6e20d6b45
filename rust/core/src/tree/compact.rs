//! From [`Nodes`] to a [`Tree`].

use std::hint::select_unpredictable;
use std::sync::Arc;

use super::{
    Leaves, LevelOrder, Link, Nodes, Numbering, Shape, Share, Split, SplitStatistics, Tree, TreeParts, Values,
};
use crate::criterion::CriterionKind;
use crate::ensure;
use crate::error::{Result, collected, filled, with_room};
use crate::simd::normalizer;

/// How to read a [`Nodes`] as a tree.
pub struct Compaction<'a> {
    pub shape: &'a Arc<Shape>,
    pub criterion: CriterionKind,
    pub numbering: Numbering,
    /// Marks the nodes that count as splits. Their other children are leaves, and nothing below those is marked.
    pub splits: &'a [bool],
    /// Whether the values of splits do not follow from the leaves', and so must be kept.
    pub keeps_split_statistics: bool,
    /// What the targets were multiplied by, to be undone.
    pub target_scale: f64,
}

impl Nodes {
    /// Checks and compacts nodes that were grown elsewhere.
    pub fn import(&mut self, shape: &Arc<Shape>, criterion: CriterionKind) -> Result<Tree> {
        ensure!(!self.nodes.is_empty() && shape.width() > 0, "a tree needs a node and a value");
        let mut has_parent = filled(false, self.nodes.len())?;
        let mut preorder = true;
        for (id, branch) in self.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.branch?))) {
            let mut adopt = |child: u32| {
                child as usize > id
                    && has_parent.get_mut(child as usize).is_some_and(|has| !std::mem::replace(has, true))
            };
            ensure!(
                adopt(branch.children[0]) && adopt(branch.children[1]),
                "node {id} has the wrong children"
            );
            ensure!((branch.feature as usize) < shape.features, "node {id} names an unknown feature");
            preorder &= branch.children[0] as usize == id + 1;
        }
        ensure!(!has_parent[1..].contains(&false), "a node has no parent");
        self.numbering = if preorder { Numbering::DepthFirst } else { Numbering::BestFirst };
        let splits = collected(self.nodes.iter().map(|node| node.branch.is_some()))?;
        self.compact(&Compaction {
            shape,
            criterion,
            numbering: self.numbering,
            splits: &splits,
            keeps_split_statistics: true,
            target_scale: 1.0,
        })
    }

    pub fn compact(&self, how: &Compaction) -> Result<Tree> {
        let (shape, unit) = (how.shape, how.target_scale.recip());
        let order = self.split_order(how)?;
        let mut places = filled(0, self.nodes.len())?;
        order.iter().zip(0..).for_each(|(&id, place)| places[id as usize] = place);

        let (mut splits, mut thresholds, mut leaves) =
            (with_room(order.len())?, with_room(order.len())?, filled(0, order.len() + 2)?);
        let (orders, mut leaf_count) = (self.orders_read_by(&order)?, 0);
        let mut gains = Gains::new(shape.features, order.len())?;
        let weight_unit = normalizer(self.nodes[0].weight);
        let risk = |id: u32| self.nodes[id as usize].weight * weight_unit * self.nodes[id as usize].impurity;
        for (id, branch) in order.iter().filter_map(|&id| Some((id, self.nodes[id as usize].branch?))) {
            let links = branch.children.map(|child| {
                let is_split = how.splits[child as usize];
                let link = select_unpredictable(
                    is_split,
                    Link::split(places[child as usize] as usize),
                    Link::leaf(leaf_count),
                );
                leaves[leaf_count] = child as usize;
                leaf_count += usize::from(!is_split);
                link
            });
            let reordered = orders.binary_search_by_key(&branch.feature, |order| order.feature);
            let column = reordered.map_or(branch.feature as usize, |index| shape.features + index);
            splits.push(Split::new(column, branch.threshold, branch.fine, branch.missing_right, links));
            thresholds.push(branch.threshold);
            gains.add(branch.feature, risk(id) - risk(branch.children[0]) - risk(branch.children[1]));
        }
        leaves.truncate(order.len() + 1);

        let impurity = |id: usize| how.criterion.rescale(self.nodes[id].impurity, unit);
        let follows_from_values = how.criterion.classifies() && !how.keeps_split_statistics;
        let keeps_impurities = !follows_from_values && leaves.iter().any(|&id| impurity(id) != 0.0);
        let mut values =
            Values::new(leaves.iter().map(|&id| self.value(id)), shape.width(), how.criterion.classifies())?;
        if let Values::Dense(values) = &mut values {
            values.iter_mut().for_each(|value| *value *= unit);
        }
        let split_statistics = how.keeps_split_statistics.then(|| -> Result<_> {
            let mut values = filled(0.0, order.len().saturating_mul(shape.width()))?;
            for (value, &id) in values.chunks_exact_mut(shape.width()).zip(&order) {
                self.value(id as usize)
                    .iter()
                    .for_each(|share| value[share.index as usize] = share.value * unit);
            }
            Ok(SplitStatistics {
                impurities: collected(order.iter().map(|&id| impurity(id as usize)))?,
                values,
            })
        });
        let parts = TreeParts {
            criterion: how.criterion,
            numbering: how.numbering,
            splits,
            thresholds,
            leaves: Leaves {
                rows: collected(leaves.iter().map(|&id| self.nodes[id].rows))?,
                weights: collected(leaves.iter().map(|&id| self.nodes[id].weight))?,
                impurities: if keeps_impurities {
                    collected(leaves.iter().map(|&id| impurity(id)))?
                } else {
                    Vec::new()
                },
                values,
            },
            orders,
            split_statistics: split_statistics.transpose()?,
            importances: gains.shares()?,
        };
        Tree::new(parts, Arc::clone(shape))
    }

    /// The level orders that these splits need. The others would only cost memory and time.
    fn orders_read_by(&self, splits: &[u32]) -> Result<Vec<LevelOrder>> {
        let mut is_read = filled(false, self.orders.len())?;
        for branch in splits.iter().filter_map(|&id| self.nodes[id as usize].branch) {
            if let Ok(index) = self.orders.binary_search_by_key(&branch.feature, |order| order.feature) {
                is_read[index] = true;
            }
        }
        Ok(self
            .orders
            .iter()
            .zip(is_read)
            .filter(|&(_, is_read)| is_read)
            .map(|(order, _)| order.clone())
            .collect())
    }

    /// The ids of the splits, in the order that [`TreeParts`] lists them.
    fn split_order(&self, how: &Compaction) -> Result<Vec<u32>> {
        let children = |id: u32| self.nodes[id as usize].branch.map_or([0; 2], |branch| branch.children);
        let mut order = filled(0, self.nodes.len() + 1)?;
        let count = how.splits.iter().zip(0..).fold(0, |count, (&is_split, id)| {
            order[count] = id;
            count + usize::from(is_split)
        });
        order.truncate(count);
        if how.numbering == Numbering::BestFirst {
            order.sort_unstable_by_key(|&id| children(id)[0]);
        }
        if how.numbering == self.numbering {
            return Ok(order);
        }
        order.clear();
        let mut waiting = vec![0];
        while let Some(mut id) = waiting.pop() {
            while how.splits[id as usize] {
                order.push(id);
                waiting.push(children(id)[1]);
                id = children(id)[0];
            }
        }
        Ok(order)
    }
}

/// Sums the gains by feature, at a cost that follows the splits or the features, whichever are fewer.
struct Gains {
    by_feature: bool,
    entries: Vec<Share>,
}

impl Gains {
    fn new(features: usize, splits: usize) -> Result<Self> {
        let by_feature = features <= splits;
        let entries = if by_feature {
            collected((0..features as u32).map(|index| Share { index, value: 0.0 }))?
        } else {
            with_room(splits)?
        };
        Ok(Self { by_feature, entries })
    }

    #[inline]
    fn add(&mut self, feature: u32, gain: f64) {
        if self.by_feature {
            self.entries[feature as usize].value += gain
        } else {
            self.entries.push(Share { index: feature, value: gain })
        }
    }

    fn shares(mut self) -> Result<Vec<Share>> {
        self.entries.sort_by_key(|share| share.index);
        self.entries.dedup_by(|next, kept| {
            kept.value += if next.index == kept.index { next.value } else { 0.0 };
            next.index == kept.index
        });
        self.entries.retain(|share| share.value > 0.0);
        let total: f64 = self.entries.iter().map(|share| share.value).sum();
        collected(self.entries.iter().map(|share| Share { value: share.value / total, ..*share }))
    }
}

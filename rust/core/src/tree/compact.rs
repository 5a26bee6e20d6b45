//! From [`Nodes`] to a [`Tree`].

use std::sync::Arc;

use super::{Draft, Form, Link, Nodes, Numbering, SplitStatistics, Tree};
use crate::criterion::CriterionKind;
use crate::error::{Result, collected, filled};
use crate::{Shape, ensure};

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
        self.compact(&Form { shape, criterion, numbering: self.numbering, target_scale: 1.0 }, &splits, true)
    }

    /// `splits` marks the nodes that count as splits. Their other children are leaves, and nothing below those
    /// is marked. The statistics of splits must be kept if they do not follow from the leaves'.
    pub(crate) fn compact(&self, form: &Form, splits: &[bool], keeps_split_statistics: bool) -> Result<Tree> {
        let order = self.split_order(form.numbering, splits)?;
        let mut places = filled(0, self.nodes.len())?;
        order.iter().zip(0..).for_each(|(&id, place)| places[id as usize] = place);

        let mut draft = Draft::default();
        draft.begin(form.shape, self.nodes[0].weight, keeps_split_statistics)?;
        if order.is_empty() {
            draft.add_leaf(&self.nodes[0], self.value(0))?;
        }
        for node in order.iter().map(|&id| &self.nodes[id as usize]) {
            let Some(branch) = &node.branch else { continue };
            let split =
                draft.add_split(branch, Default::default(), draft.risk(node.weight, node.impurity))?;
            for (side, id) in branch.children.into_iter().map(|id| id as usize).enumerate() {
                let child = &self.nodes[id];
                let link = if splits[id] {
                    Link::split(places[id])
                } else {
                    draft.add_leaf(child, self.value(id))?
                };
                draft.attach(split.index(), side, link, draft.risk(child.weight, child.impurity));
            }
        }
        let statistics = keeps_split_statistics.then(|| self.statistics(form, &order)).transpose()?;
        draft.finish(form, &self.orders, statistics, &mut Default::default())
    }

    fn statistics(&self, form: &Form, ids: &[u32]) -> Result<SplitStatistics> {
        let (width, unit) = (form.shape.width(), form.target_scale.recip());
        let mut values = filled(0.0, ids.len().saturating_mul(width))?;
        for (value, &id) in values.chunks_exact_mut(width).zip(ids) {
            self.value(id as usize).iter().for_each(|share| value[share.index as usize] = share.value * unit);
        }
        let impurities = ids.iter().map(|&id| form.criterion.rescale(self.nodes[id as usize].impurity, unit));
        Ok(SplitStatistics { impurities: collected(impurities)?, values })
    }

    /// The ids of the splits, in the order that [`super::TreeParts`] lists them.
    fn split_order(&self, numbering: Numbering, splits: &[bool]) -> Result<Vec<u32>> {
        let children = |id: u32| self.nodes[id as usize].branch.map_or([0; 2], |branch| branch.children);
        let mut order = filled(0, self.nodes.len() + 1)?;
        let count = splits.iter().zip(0..).fold(0, |count, (&is_split, id)| {
            order[count] = id;
            count + usize::from(is_split)
        });
        order.truncate(count);
        if numbering == Numbering::BestFirst {
            order.sort_unstable_by_key(|&id| children(id)[0]);
        }
        if numbering == self.numbering {
            return Ok(order);
        }
        order.clear();
        let mut waiting = vec![0];
        while let Some(mut id) = waiting.pop() {
            while splits[id as usize] {
                order.push(id);
                waiting.push(children(id)[1]);
                id = children(id)[0];
            }
        }
        Ok(order)
    }
}

//! Minimal cost-complexity pruning: collapse the weakest link, again and again.
//!
//! A split's alpha is the risk that its subtree saves for each extra leaf. Collapsing the split of least
//! alpha can only raise its ancestors', so a heap with stale entries, refreshed as they surface, finds them
//! in order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::error::{Result, collected, filled, with_room};
use crate::run::Progress;
use crate::tree::Nodes;

const NO_PARENT: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Subtree {
    parent: u32,
    leaves: u32,
    /// The weighted impurity of the node as a leaf, and of its leaves.
    own_risk: f64,
    risk: f64,
}

impl Subtree {
    /// Alpha as an integer that sorts the same.
    fn key(&self) -> i64 {
        let bits = self.alpha().to_bits() as i64;
        bits ^ ((bits >> 63) as u64 >> 1) as i64
    }

    fn alpha(&self) -> f64 {
        (self.own_risk - self.risk) / f64::from(self.leaves - 1)
    }
}

/// Collapses links whose alpha is at most `max_alpha` by clearing `splits`, which marks the nodes that
/// count as splits. Reports the alpha and the tree's risk at the start and after each step.
pub(crate) fn prune(
    nodes: &Nodes,
    splits: &mut [bool],
    max_alpha: f64,
    progress: &Progress,
    mut report: impl FnMut(f64, f64),
) -> Result<()> {
    let total = nodes.nodes[0].weight;
    let subtree = |node: &crate::tree::Node| Subtree {
        parent: NO_PARENT,
        leaves: 0,
        own_risk: node.weight * node.impurity / total,
        risk: 0.0,
    };
    let mut subtrees = collected(nodes.nodes.iter().map(subtree))?;
    let children = |id: usize| nodes.nodes[id].branch.iter().flat_map(|branch| branch.children);
    let mut reached = filled(false, subtrees.len())?;
    reached[0] = true;
    for id in 0..subtrees.len() {
        splits[id] &= reached[id];
        if splits[id] {
            children(id).for_each(|child| {
                (subtrees[child as usize].parent, reached[child as usize]) = (id as u32, true)
            });
        } else if reached[id] {
            let risk = subtrees[id].own_risk;
            add_upwards(&mut subtrees, id as u32, risk, 1, progress)?;
        }
    }
    report(0.0, subtrees[0].risk);

    let mut queue = with_room(subtrees.len() / 2)?;
    queue.extend((0..subtrees.len()).filter(|&id| splits[id]).map(|id| Reverse((subtrees[id].key(), id))));
    let (mut queue, mut below) = (BinaryHeap::from(queue), Vec::new());
    while let Some(Reverse((key, id))) = queue.pop() {
        let link = subtrees[id];
        if !splits[id] {
            continue;
        } else if link.key() > key {
            queue.push(Reverse((link.key(), id)));
            continue;
        } else if link.alpha() > max_alpha {
            break;
        }
        below.push(id as u32);
        while let Some(id) = below.pop() {
            if std::mem::take(&mut splits[id as usize]) {
                below.extend(children(id as usize));
            }
        }
        subtrees[id].risk = link.own_risk;
        add_upwards(&mut subtrees, link.parent, link.own_risk - link.risk, 1 - link.leaves as i32, progress)?;
        report(link.alpha(), subtrees[0].risk);
    }
    Ok(())
}

fn add_upwards(
    subtrees: &mut [Subtree],
    mut id: u32,
    risk: f64,
    leaves: i32,
    progress: &Progress,
) -> Result<()> {
    let mut steps = 0;
    while let Some(subtree) = subtrees.get_mut(id as usize) {
        subtree.risk += risk;
        subtree.leaves = subtree.leaves.wrapping_add_signed(leaves);
        (id, steps) = (subtree.parent, steps + 1);
    }
    progress.tick(steps)
}

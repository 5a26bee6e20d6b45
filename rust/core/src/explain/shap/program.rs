//! The part of SHAP that does not depend on the row: a tree, flattened into steps for each channel.
//!
//! A channel is one entry of the leaf values, such as a class. A subtree in which it is zero throughout
//! becomes a leaf, so a pure leaf costs one class however many there are.

use super::Channels;
use crate::error::{Result, collected, filled, with_room};
use crate::tree::{Link, Tree};

/// A split, as the walk needs it.
#[derive(Clone, Copy)]
pub(super) struct Fork {
    pub split: u32,
    /// The feature's place in [`Compiler::features`].
    pub slot: u32,
    /// The shares of the split's weight that go left and right.
    pub shares: [f64; 2],
    /// The nearest split above on the same feature.
    pub earlier: Earlier,
}

#[derive(Clone, Copy)]
pub(super) struct Earlier {
    /// The root is depth 1. Depth 0 stands for no split, and every row goes left there.
    pub depth: u32,
    /// Whether the path went right there.
    pub right: bool,
    /// The product of the shares that the path has taken on this feature.
    pub cover: f64,
}

impl Earlier {
    const NONE: Self = Self { depth: 0, right: false, cover: 1.0 };
}

/// A subtree is `Leaf`, or `Enter`, its left subtree, its right subtree and `Leave`.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Enter(Fork),
    Leaf(f64),
    Leave,
}

#[derive(Default)]
pub(super) struct Program {
    pub steps: Vec<Step>,
    pub depth: usize,
    /// The most distinct features on any path.
    pub distinct: usize,
}

/// One leaf's value in one channel.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub channel: u32,
    leaf: u32,
    value: f64,
}

/// The entries that are not zero, sorted by channel.
pub(super) fn entries(tree: &Tree, channels: &Channels) -> Result<Vec<Entry>> {
    let (mut entries, mut scratch) = (with_room(tree.leaf_count())?, Vec::new());
    for leaf in 0..tree.leaf_count() {
        entries.try_reserve(channels.walked.len())?;
        channels.for_each(tree, leaf, &mut scratch, |channel, value| {
            if value != 0.0 && channels.walked[channel] {
                entries.push(Entry { channel: channel as u32, leaf: leaf as u32, value });
            }
        });
    }
    entries.sort_unstable_by_key(|entry| entry.channel);
    Ok(entries)
}

/// What the channels of one tree share. Its nodes are numbered splits first, then leaves.
pub(super) struct Compiler<'a> {
    tree: &'a Tree,
    /// The features that the tree reads.
    pub features: Vec<usize>,
    slots: Vec<u32>,
    /// For each slot, the first slot of the same player.
    players: Vec<u32>,
    parents: Vec<u32>,
    weights: Vec<f64>,
    /// The latest channel that is not zero somewhere under each node.
    marks: Vec<u32>,
    leaf_values: Vec<f64>,
    /// The latest split of each player along the current path.
    latest: Vec<Earlier>,
}

enum Visit {
    /// A node, and the turn that its parent's feature has taken to get there.
    Node(Link, Option<(u32, Earlier)>),
    Leave(Fork),
}

impl<'a> Compiler<'a> {
    pub fn new(tree: &'a Tree, sources: &[usize]) -> Result<Self> {
        let splits = &tree.parts().splits;
        let nodes = splits.len() + tree.leaf_count();
        let (mut parents, mut weights) = (filled(0, nodes)?, filled(0.0, nodes)?);
        weights[splits.len()..]
            .iter_mut()
            .zip(tree.parts().leaves.weights.iter())
            .for_each(|(slot, weight)| *slot = weight);
        for (index, split) in splits.iter().enumerate().rev() {
            for child in split.children.map(|link| node(tree, link)) {
                parents[child] = index as u32;
                weights[index] += weights[child];
            }
        }
        let (mut features, mut slot_of) =
            (with_room(splits.len())?, filled(u32::MAX, tree.shape().features)?);
        let slots = collected((0..splits.len()).map(|split| {
            let feature = tree.feature(split);
            if slot_of[feature] == u32::MAX {
                slot_of[feature] = features.len() as u32;
                features.push(feature);
            }
            slot_of[feature]
        }))?;
        let (marks, leaf_values) = (filled(u32::MAX, nodes)?, filled(0.0, tree.leaf_count())?);
        let latest = filled(Earlier::NONE, features.len())?;
        slot_of.fill(u32::MAX);
        let players = collected(features.iter().enumerate().map(|(slot, &feature)| {
            let first = &mut slot_of[sources[feature]];
            *first = (slot as u32).min(*first);
            *first
        }))?;
        Ok(Self { tree, features, slots, players, parents, weights, marks, leaf_values, latest })
    }

    /// The mean of one channel's entries over the training rows.
    pub fn mean(&self, entries: &[Entry]) -> f64 {
        let weights = &self.weights[self.tree.parts().splits.len()..];
        entries.iter().map(|entry| weights[entry.leaf as usize] / self.weights[0] * entry.value).sum()
    }

    /// Marks the paths to these leaves, and counts the splits on them.
    fn mark(&mut self, entries: &[Entry]) -> usize {
        let mut marked = 0;
        for &Entry { channel, leaf, value } in entries {
            self.leaf_values[leaf as usize] = value;
            let mut node = node(self.tree, Link::leaf(leaf as usize));
            while std::mem::replace(&mut self.marks[node], channel) != channel {
                node = self.parents[node] as usize;
                marked += 1;
            }
        }
        marked - entries.len()
    }

    /// Writes the steps for the entries of one channel.
    pub fn compile(&mut self, entries: &[Entry], program: &mut Program) -> Result<()> {
        let (tree, channel) = (self.tree, entries[0].channel);
        program.steps.clear();
        program.steps.try_reserve(3 * self.mark(entries) + 1)?;
        (program.depth, program.distinct) = (0, 0);
        let (mut depth, mut distinct) = (0, 0);
        let mut pending = with_room(2 * tree.depth() + 1)?;
        pending.push(Visit::Node(tree.root(), None));
        while let Some(visit) = pending.pop() {
            program.steps.push(match visit {
                Visit::Leave(fork) => {
                    self.latest[self.players[fork.slot as usize] as usize] = fork.earlier;
                    depth -= 1;
                    distinct -= usize::from(fork.earlier.depth == 0);
                    Step::Leave
                }
                Visit::Node(link, _) if self.marks[node(tree, link)] != channel => Step::Leaf(0.0),
                Visit::Node(link, _) if link.is_leaf() => Step::Leaf(self.leaf_values[link.index()]),
                Visit::Node(link, turn) => {
                    if let Some((slot, earlier)) = turn {
                        self.latest[self.players[slot as usize] as usize] = earlier;
                    }
                    let fork = self.fork(link.index());
                    depth += 1;
                    distinct += usize::from(fork.earlier.depth == 0);
                    program.depth = program.depth.max(depth as usize);
                    program.distinct = program.distinct.max(distinct);
                    let child = |side: usize| {
                        let turn = Earlier {
                            depth,
                            right: side == 1,
                            cover: fork.earlier.cover * fork.shares[side],
                        };
                        Visit::Node(tree.parts().splits[link.index()].children[side], Some((fork.slot, turn)))
                    };
                    pending.extend([Visit::Leave(fork), child(1), child(0)]);
                    Step::Enter(fork)
                }
            });
        }
        Ok(())
    }

    fn fork(&self, split: usize) -> Fork {
        // A share must not underflow to zero, since the walk reads a row's side from its sign.
        let share =
            |child| (self.weights[node(self.tree, child)] / self.weights[split]).max(f64::MIN_POSITIVE);
        let (slot, shares) = (self.slots[split], self.tree.parts().splits[split].children.map(share));
        Fork { split: split as u32, slot, shares, earlier: self.latest[self.players[slot as usize] as usize] }
    }
}

fn node(tree: &Tree, link: Link) -> usize {
    link.index() + if link.is_leaf() { tree.parts().splits.len() } else { 0 }
}

//! The splits of a small subtree, and their way into the draft.

use std::hint::select_unpredictable;

use super::SLOTS;
use super::words::{Block, Members, Side, Targets};
use crate::data::Threshold;
use crate::error::{Result, lengthen};
use crate::simd::*;
use crate::split::Context;
use crate::split::best::Axis;
use crate::tree::{Draft, Link};

#[derive(Clone, Copy, Default)]
pub(super) struct Fork {
    pub sides: [Side; 2],
    /// The index of each side's own fork, or 0 for a leaf.
    pub children: [u8; 2],
    pub has_missing: bool,
    pub axis: Axis,
    /// The ranks on either side of the cut.
    pub neighbours: [i32; 2],
    pub impurity: f64,
}

#[derive(Default)]
pub(super) struct Forks {
    /// In preorder.
    pub list: Vec<Fork>,
    /// The thresholds of extra trees.
    pub drawn: Vec<Threshold>,
    /// The slots of the leaves, and each slot's link and risk.
    leaves: Vec<u8>,
    children: Vec<(Link, f64)>,
}

impl Forks {
    #[inline(always)]
    pub fn begin(&mut self) -> Result<()> {
        lengthen(&mut self.list, SLOTS)?;
        lengthen(&mut self.drawn, SLOTS)?;
        lengthen(&mut self.leaves, SLOTS + 1)?;
        lengthen(&mut self.children, 2 * SLOTS)
    }

    /// A *slot* is twice a fork's index, plus a side.
    #[inline(always)]
    pub fn attach(&mut self, slot: usize, fork: usize) {
        self.list[slot / 2].children[slot % 2] = fork as u8;
    }
}

/// Adds the first `count` forks and their leaves to the draft, in loops that never ask which a child is.
#[simd]
pub(super) fn record<S: Simd, T: Targets>(
    simd: S,
    forks: &mut Forks,
    count: usize,
    context: &Context,
    targets: &mut T,
    rows: (&Block, &mut Members),
    draft: &mut Draft,
) -> Result<Link> {
    let (Forks { list, drawn, leaves, children }, (block, members)) = (forks, rows);
    let (forks, layout, first, mut leaf) = (&list[..count], targets.layout(), draft.next_split(), 0);
    let weight = |side: &Side| f64::from(layout.weight(side.total));
    for (index, (fork, children)) in forks.iter().zip(children.as_chunks_mut::<2>().0).enumerate() {
        for (side, slot) in children.iter_mut().enumerate() {
            let child = usize::from(fork.children[side]);
            *slot =
                (Link::split(first + child), draft.risk(weight(&fork.sides[side]), forks[child].impurity));
            leaves[leaf] = (2 * index + side) as u8;
            leaf += select_unpredictable(child == 0, 1, 0);
        }
    }
    for slot in leaves[..=count].iter().map(|&slot| usize::from(slot)) {
        let side = forks[slot / 2].sides[slot % 2];
        children[slot] = if targets.is_pure(block, side) {
            (targets.add_pure_leaf(context.rows, side, draft)?, 0.0)
        } else {
            let (link, impurity) =
                targets.add_mixed_leaf(simd, context.rows, side, (block, members), draft)?;
            (link, draft.risk(weight(&side), impurity))
        };
    }
    for ((fork, [left, right]), drawn) in forks.iter().zip(children.as_chunks().0).zip(&*drawn) {
        let ([below, above], rows) = (fork.neighbours, fork.sides.map(|side| side.len as usize));
        let threshold = match context.limits.random_cuts {
            true => *drawn,
            false => context.features.distinct(fork.axis.feature).midway(below, above),
        };
        let risk = draft.risk(weight(&fork.sides[0]) + weight(&fork.sides[1]), fork.impurity);
        let branch = fork.axis.branch(threshold, fork.has_missing, [rows[0], rows[0] + rows[1]]);
        draft.add_split(&branch, [left.0, right.0], risk - left.1 - right.1)?;
    }
    Ok(Link::split(first))
}

//! Grows a whole subtree of a few rows: most of the nodes of a full tree.
//!
//! A node is just a set of the subtree's rows, as bits, so nothing is partitioned. Each row's weight and target
//! are packed into one 32-bit [word](words) for the whole subtree. A node gathers its features four at a time
//! into [`quads`], tallies every cut by comparing all [`pairs`] of rows or else one [`random`] cut of each
//! feature, and picks the best of those [`candidates`]. Leaves never enter the loop, and in the end the [`forks`]
//! go to the draft in their final form.

mod candidates;
mod classes;
mod forks;
mod numbers;
mod pairs;
mod quads;
mod random;
mod words;

use std::hint::select_unpredictable;

use self::candidates::{Candidates, Key};
use self::classes::Classes;
use self::forks::{Fork, Forks};
use self::numbers::Numbers;
use self::quads::Quads;
use self::random::QuadCuts;
pub(super) use self::words::Layout;
use self::words::{Block, Members, Side, Targets};
use super::Context;
use super::features::FeatureDraw;
use crate::criterion::{Gain, Summary};
use crate::data::{Ranks, SmallRoute};
use crate::error::{Result, lengthen};
use crate::simd::wide::*;
use crate::tree::{Draft, Link};

/// A subtree has fewer rows than this. The last stands in for no row.
const SLOTS: usize = SmallRoute::SLOTS;

/// The layout of a node's words, if it is small, dense and draws not too many features, and has Gini impurity or
/// squared error of one output with small whole weights.
#[inline(always)]
pub(super) fn layout(context: &Context, summary: Summary, features: usize) -> Option<Layout> {
    let rows = context.rows;
    let is_plain = rows.len < SLOTS
        && rows.outputs == 1
        && rows.counts.is_some()
        && features <= Key::MAX_PLACES
        && matches!(context.features.table.ranks, Ranks::Dense(_));
    match summary {
        Summary::Classes(Gain::Squared, classes) if is_plain => Classes::layout(context, classes),
        Summary::Numbers(Gain::Squared, node) if is_plain => Numbers::layout(context, node),
        _ => None,
    }
}

/// A node that may split.
#[derive(Clone, Copy, Default)]
struct Bud {
    node: Side,
    /// How much deeper its descendants may lie.
    room: u32,
    known_constant: u32,
    /// Twice its parent's index, plus its side.
    slot: u32,
}

#[derive(Default)]
pub(super) struct Small {
    numbers: Numbers,
    buffers: Box<Buffers>,
}

#[derive(Default)]
struct Buffers {
    block: Block,
    members: Members,
    buds: Vec<Bud>,
    differences: Vec<u8>,
    quads: Quads,
    random: QuadCuts,
    candidates: Candidates,
    forks: Forks,
}

impl Small {
    /// Returns the subtree's root, unless that has no allowed cut.
    #[inline(always)]
    pub fn grow(
        &mut self,
        context: &Context,
        summary: Summary,
        layout: Layout,
        draw: &mut FeatureDraw,
        draft: &mut Draft,
    ) -> Result<Option<Link>> {
        match summary {
            Summary::Classes(_, classes) => {
                self.buffers.grow(context, &mut Classes::new(classes, layout), draw, draft)
            }
            Summary::Numbers(_, node) => {
                self.numbers.begin(node, layout);
                self.buffers.grow(context, &mut self.numbers, draw, draft)
            }
        }
    }
}

impl Buffers {
    #[inline(always)]
    fn grow<T: Targets>(
        &mut self,
        context: &Context,
        targets: &mut T,
        draw: &mut FeatureDraw,
        draft: &mut Draft,
    ) -> Result<Option<Link>> {
        let isa = context.rows.isa;
        let count = match context.limits.random_cuts {
            true => vectorized!(isa, grow::<T, true>(self, context, targets, draw)),
            false => vectorized!(isa, grow::<T, false>(self, context, targets, draw)),
        }?;
        context.progress.tick(count * (100 + 10 * draw.wanted()))?;
        if count == 0 {
            return Ok(None);
        }
        let Self { forks, block, members, .. } = self;
        vectorized!(isa, forks::record(forks, count, context, targets, (block, members), draft)).map(Some)
    }
}

/// Returns the number of forks.
#[simd]
fn grow<S: Simd, T: Targets, const RANDOM: bool>(
    simd: S,
    buffers: &mut Buffers,
    context: &Context,
    targets: &mut T,
    draw: &mut FeatureDraw,
) -> Result<usize> {
    let (rows, limits, layout) = (context.rows, context.limits, targets.layout());
    let Ranks::Dense(dense) = &context.features.table.ranks else { return Ok(0) };
    let mut route = dense.small_route(simd, rows.ids, rows.len);
    let root = buffers.block.pack(simd, rows, targets);
    lengthen(&mut buffers.buds, SLOTS)?;
    buffers.forks.begin()?;
    buffers.quads.begin(simd, context.features, &route, rows.len, draw, RANDOM)?;
    buffers.candidates.begin(limits, draw.wanted(), rows.len)?;
    if RANDOM {
        buffers.random.begin(draw.wanted())?;
    }

    let (fewest_rows, least_weight) =
        (limits.fewest_rows().min(SLOTS) as u32, (2.0 * limits.min_weight).ceil() as i32);
    let room = (limits.max_depth - context.depth).min(SLOTS) as u32;
    // The root writes its index to a fork that is never used.
    buffers.buds[0] = Bud { node: root, room, known_constant: draw.constant(), slot: 2 * (SLOTS as u32 - 1) };
    let (mut waiting, mut count) = (1, 0);
    while waiting > 0 {
        waiting -= 1;
        let Bud { node, room, known_constant, slot } = buffers.buds[waiting];
        draw.begin_node(known_constant);
        let node = (node, count, &mut route);
        // A known number of rows leaves the smallest nodes without a loop to mispredict.
        let sides = match node.0.len {
            2 if !(RANDOM && context.features.table.has_missing) => {
                split::<S, T, RANDOM, 2>(simd, buffers, context, targets, draw, node)
            }
            ..=4 if const { unrolls::<S>() } => {
                split::<S, T, RANDOM, 4>(simd, buffers, context, targets, draw, node)
            }
            5..=8 if const { unrolls::<S>() } => {
                split::<S, T, RANDOM, 8>(simd, buffers, context, targets, draw, node)
            }
            _ => split::<S, T, RANDOM, 0>(simd, buffers, context, targets, draw, node),
        }?;
        let Some(sides) = sides else { continue };
        buffers.forks.attach(slot as usize, count);
        for side in [1, 0] {
            let (node, slot) = (sides[side], (2 * count + side) as u32);
            buffers.buds[waiting] = Bud { node, room: room - 1, known_constant: draw.constant(), slot };
            let is_allowed =
                (room > 1) & (node.len >= fewest_rows) & (layout.weight(node.total) >= least_weight);
            waiting += usize::from(is_allowed & !targets.is_pure(&buffers.block, node));
        }
        count += 1;
    }
    Ok(count)
}

/// Searches a node of at most `ROWS` rows, or of any number if that is 0. Writes its fork, and returns the sides.
#[inline(always)]
fn split<S: Simd, T: Targets, const RANDOM: bool, const ROWS: usize>(
    simd: S,
    buffers: &mut Buffers,
    context: &Context,
    targets: &mut T,
    draw: &mut FeatureDraw,
    (node, index, route): (Side, usize, &mut SmallRoute),
) -> Result<Option<[Side; 2]>> {
    let Buffers { block, members, differences, quads, random, candidates, forks, .. } = buffers;
    let (features, layout) = (context.features, targets.layout());
    let covered = members.list::<S, ROWS>(simd, node, block);
    route.select(&members.rows[..covered]);
    let variation = route.variation(simd, covered, draw.wanted(), differences)?;
    let varying = match RANDOM {
        true => random.draw(draw, &variation, features, (route, covered)),
        false => draw.all_varying(&variation),
    };
    if varying.is_empty() {
        return Ok(None);
    }
    let impurity = targets.impurity::<S, ROWS>(simd, context.rows, node, members);

    // Every feature parts two rows alike, and the first wins the tie.
    let mut winner = Key::default();
    if ROWS > 2 || ROWS == 0 {
        let mut screen = candidates.screen(simd, targets, node);
        for quad in 0..quads.count(varying) {
            let quad = quads.gather::<S, ROWS>(simd, features, (route, members), varying, quad);
            match RANDOM {
                true => random.tally::<S, T>(simd, features, &quad, members, &mut screen),
                false => pairs::tally::<S, T, ROWS>(simd, &quad, members, &mut screen),
            }
        }
        let Some(best) = screen.winner(targets, context.rows) else { return Ok(None) };
        winner = best;
    }
    let axis = winner.axis(varying);
    let distinct = &features.table.distinct[axis.feature as usize];
    let pair = if ROWS == 2 { quads::pair(features, route, axis.feature) } else { [[0; 4]; 2] };
    let (ranks, lane) = if ROWS == 2 { (&pair[..], 0) } else { quads.of(axis, covered) };
    let cut = match (RANDOM, ROWS) {
        (_, 2) => pair[0][0].min(pair[1][0]),
        (true, _) => random.cut(axis),
        (false, _) => ranks[winner.row()][lane],
    };

    // Distances above the cut wrap around below it, so one comparison also finds missing values on the left.
    let limit = select_unpredictable(axis.missing_left, (distinct.missing_rank() - cut - 1) as u32, 1 << 31);
    let (mut left, mut total, mut nearest) = (0, 0, u32::MAX);
    for ((ranks, &row), &word) in ranks.iter().zip(&members.rows).zip(&members.words) {
        let distance = (ranks[lane] - cut - 1) as u32;
        left |= u64::from(distance >= limit) << (row as usize % SLOTS);
        (total, nearest) = (total + select_unpredictable(distance >= limit, word, 0), nearest.min(distance));
    }
    let sides = [Side::new(node.rows & left, total), Side::new(node.rows & !left, node.total - total)];
    if ROWS == 2
        && layout.weight(sides[0].total).min(layout.weight(sides[1].total)) < candidates.least_weight()
    {
        return Ok(None);
    }
    let has_missing =
        distinct.has_missing && ranks.iter().any(|ranks| ranks[lane] == distinct.missing_rank());
    let neighbours = [cut, cut + 1 + nearest as i32];
    if RANDOM {
        forks.drawn[index] = if ROWS == 2 {
            random.threshold_between(features, axis, neighbours)
        } else {
            random.threshold(axis)
        };
    } else {
        features.distinct(axis.feature).prefetch(neighbours);
    }
    forks.list[index] = Fork { sides, children: [0; 2], has_missing, axis, neighbours, impurity };
    Ok(Some(sides))
}

//! Squared error in a small subtree. A word's one channel is the weight times the target, which is measured from
//! the subtree's least and rounded. Scores and statistics come from the criterion.

use super::words::{Block, Field, Layout, Members, Side, Targets, WORD_BITS};
use crate::Share;
use crate::criterion::{Criterion, GridTargets, SquaredError};
use crate::data::Rows;
use crate::error::Result;
use crate::simd::*;
use crate::split::Context;
use crate::tree::{Draft, Link};

/// A parting fits a lane.
const MOST_ROWS: usize = 32;
/// With fewer steps between the least target and the greatest, too many cuts would need a score.
const FEWEST_STEPS: f64 = 500.0;

#[derive(Default)]
pub(super) struct Numbers {
    layout: Layout,
    channel: Field,
    /// Turns a target into a height on the criterion's grid, and that into steps.
    origin: f64,
    scale: [f64; 2],
    /// The subtree's targets.
    all: [[f64; LANES]; MOST_ROWS / LANES],
    /// The node that the criterion holds.
    criterion: SquaredError,
    counts: [[i32; LANES]; MOST_ROWS / LANES + 1],
    targets: [[f64; LANES]; MOST_ROWS / LANES + 1],
    value: Vec<Share>,
}

#[inline(always)]
fn steps(layout: &Layout) -> f64 {
    f64::from((1 << (WORD_BITS - layout.bits - layout.rows.shift)) - 1)
}

impl Numbers {
    /// Nothing unless the targets fit a word.
    #[inline(always)]
    pub fn layout(context: &Context, node: &GridTargets) -> Option<Layout> {
        // Only targets that differ by next to nothing fail to fill the criterion's grid.
        let fills_grid = (node.outputs[0].high - node.outputs[0].low) * node.scale > 1e11;
        Layout::new(context, node.weight)
            .filter(|layout| context.rows.len <= MOST_ROWS && fills_grid && steps(layout) >= FEWEST_STEPS)
    }

    #[inline(always)]
    pub fn begin(&mut self, node: &GridTargets, layout: Layout) {
        self.layout = layout;
        let output = &node.outputs[0];
        self.channel = Field::new(layout.bits, WORD_BITS - layout.bits);
        (self.origin, self.scale) =
            (output.low, [node.scale, steps(&layout) / ((output.high - output.low) * node.scale)]);
    }
}

impl Targets for Numbers {
    const NEEDS_PARTINGS: bool = true;
    /// Rounding moves each side's mean by up to half a step, and the criterion's own grid is far finer. A gain's
    /// root is the difference of the means times `√(left weight * right weight)`, which is at most half the weight.
    const NOISE: f32 = 0.501;

    #[inline(always)]
    fn layout(&self) -> Layout {
        self.layout
    }

    #[inline(always)]
    fn pack<S: Simd>(&mut self, simd: S, rows: &Rows, block: &mut Block) {
        let (targets, counts) =
            (vectors(rows.numbers(0), rows.len), vectors(rows.counts.unwrap_or_default(), rows.len));
        for (((targets, counts), words), kept) in
            targets.iter().zip(counts).zip(block.words.as_chunks_mut().0).zip(&mut self.all)
        {
            let steps = round_to_ints((doubles(simd, targets) - self.origin) * self.scale[0] * self.scale[1]);
            let counts = ints(simd, counts);
            (counts | (counts * steps) << self.channel.shift | self.layout.one_row()).store_array(words);
            *kept = *targets;
        }
        for (targets, peers) in targets.iter().zip(block.peers.as_chunks_mut().0) {
            let (targets, mut found) = (doubles(simd, targets), wide::Words::splat(simd, 0));
            for (row, &target) in rows.numbers(0)[..rows.len].iter().enumerate() {
                found = targets.simd_eq(target).select(found | 1 << row, found);
            }
            found.store_array(peers);
        }
    }

    #[inline(always)]
    fn scored(&self, _: i32, channels: &mut [Field; WORD_BITS as usize]) -> usize {
        channels[0] = self.channel;
        1
    }

    #[inline(always)]
    fn impurity<S: Simd, const ROWS: usize>(
        &mut self,
        simd: S,
        rows: &Rows,
        node: Side,
        members: &Members,
    ) -> f64 {
        let (all, vectors) = (self.all.as_flattened(), members.covered::<ROWS>().div_ceil(LANES));
        for (vector, (counts, targets)) in
            self.counts.iter_mut().zip(&mut self.targets).take(vectors).enumerate()
        {
            let member = |lane: usize| vector * LANES + if ROWS > 0 { lane % ROWS } else { lane };
            (Ints::from_fn(simd, |lane| members.words[member(lane)]) & self.layout.weight_mask)
                .store_array(counts);
            Doubles::from_fn(simd, |lane| all[members.rows[member(lane)] as usize % MOST_ROWS])
                .store_array(targets);
        }
        let node = Rows::of_numbers(
            rows.isa,
            node.len as usize,
            self.counts.as_flattened(),
            self.targets.as_flattened(),
        );
        if ROWS > 0 {
            self.criterion.load_mixed::<S, true>(simd, &node)
        } else {
            self.criterion.load_mixed::<S, false>(simd, &node)
        }
    }

    fn score(&mut self, rows: &Rows, node: Side, parting: i32) -> f64 {
        let node = Rows::of_numbers(
            rows.isa,
            node.len as usize,
            self.counts.as_flattened(),
            self.targets.as_flattened(),
        );
        self.criterion.reset(false);
        set_bits(u64::from(parting as u32)).for_each(|row| self.criterion.shift(&node, row, 1.0));
        self.criterion.score()
    }

    #[inline(always)]
    fn add_pure_leaf(&self, rows: &Rows, leaf: Side, draft: &mut Draft) -> Result<Link> {
        // As the criterion has it, several rows of -0 predict 0.
        let value = rows.numbers(0)[leaf.first()] + if leaf.len > 1 { 0.0 } else { -0.0 };
        draft.add_leaf(&self.statistics(leaf, 0.0), &[Share { index: 0, value }])
    }

    #[inline(always)]
    fn add_mixed_leaf<S: Simd>(
        &mut self,
        simd: S,
        rows: &Rows,
        leaf: Side,
        (block, members): (&Block, &mut Members),
        draft: &mut Draft,
    ) -> Result<(Link, f64)> {
        members.list::<S, 0>(simd, leaf, block);
        let impurity = self.impurity::<S, 0>(simd, rows, leaf, members);
        self.value.clear();
        self.criterion.value(&mut self.value);
        Ok((draft.add_leaf(&self.statistics(leaf, impurity), &self.value)?, impurity))
    }
}

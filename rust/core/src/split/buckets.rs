//! Large nodes: histogram, bound, refine.
//!
//! The ranks of a line fall into buckets, and the screen scores the cut after each. If a bucket holds one
//! rank, those are all the cuts. Otherwise the screen also bounds the cuts inside each bucket, and only the
//! few buckets that could still hold the best are looked into.

use std::ops::RangeInclusive;

use super::histogram::{Histogram, Layout};
use super::line::Line;
use super::screen::Screen;
use crate::criterion::Sketch;
use crate::data::Rows;
use crate::error::Result;
use crate::simd::*;

/// A pass over the node costs about as much as sorting this fraction of it.
const PASS_COST: i32 = 32;

/// A bucket that may hold the best cut.
#[derive(Clone, Copy)]
struct Hope {
    slot: u32,
    ranks: [i32; 2],
    gain: f32,
    /// Whether the gain is that of an allowed cut, not a bound.
    is_cut: bool,
    /// The weight to the left of the bucket, and up to its end.
    weights: [i32; 2],
}

#[derive(Default)]
pub(super) struct Buckets {
    histogram: Histogram,
    /// The best gain that an allowed cut has shown.
    reached: f32,
    /// Line by line, rising within each.
    hopes: Vec<Hope>,
}

impl Buckets {
    #[inline]
    pub fn begin(&mut self) {
        self.reached = 0.0;
        self.hopes.clear();
        self.histogram.begin();
    }

    /// Screens a line, notes its hopes, and drops earlier ones that it has dashed.
    pub fn add(
        &mut self,
        rows: &Rows,
        line: &Line,
        layout: &Layout,
        ranks: &[i32],
        sketch: &Sketch,
        screen: &mut Screen,
    ) -> Result<()> {
        self.histogram.tally(rows.level, layout, ranks, rows.len, sketch, &mut screen.tallies)?;
        let verdict = screen.run(rows.level, sketch, layout.buckets, layout.shift > 0)?;
        self.reached = self.reached.max(verdict.reached);
        let bar = sketch.bar(self.reached);
        if verdict.highest >= bar {
            self.hopes.retain(|hope| hope.gain >= bar);
            vectorized!(rows.level, list_hopes(screen, line, layout, bar, &mut self.hopes));
        }
        Ok(())
    }

    /// The slots of the first and the last line that have hopes.
    #[inline]
    pub fn hopeful(&self) -> Option<[u32; 2]> {
        Some([self.hopes.first()?.slot, self.hopes.last()?.slot])
    }

    /// Whether one hope is left, and it is a single cut.
    #[inline]
    pub fn only_cut(&self) -> Option<(u32, i32)> {
        match self.hopes[..] {
            [Hope { slot, ranks: [cut, _], is_cut: true, .. }] => Some((slot, cut)),
            _ => None,
        }
    }

    /// The slot and the ranks of each stretch of hopes that lie near each other.
    #[inline(always)]
    pub fn spans(&self, sketch: &Sketch) -> impl Iterator<Item = (u32, RangeInclusive<i32>)> {
        let near = sketch.weight / PASS_COST;
        let spans = self.hopes.chunk_by(move |a, b| a.slot == b.slot && b.weights[0] - a.weights[1] <= near);
        spans.map(|span| (span[0].slot, span[0].ranks[0]..=span[span.len() - 1].ranks[1]))
    }

    pub fn forget(&mut self, slot: u32) {
        self.hopes.retain(|hope| hope.slot != slot);
    }
}

/// Lists the buckets that reach the bar, but for empty ones, whose cut is the one before.
#[simd]
fn list_hopes<S: Simd>(
    simd: S,
    screen: &Screen,
    line: &Line,
    layout: &Layout,
    bar: f32,
    hopes: &mut Vec<Hope>,
) {
    screen.for_each_reaching(
        simd,
        layout.buckets,
        bar,
        #[inline(always)]
        |bucket| {
            let weights =
                [bucket.checked_sub(1).map_or(0, |before| screen.weights[before]), screen.weights[bucket]];
            if weights[0] < weights[1] {
                let low = line.low + ((bucket as i32) << layout.shift);
                let ranks = [low, line.high.min(low + ((1 << layout.shift) - 1))];
                hopes.push(Hope {
                    slot: line.slot,
                    ranks,
                    gain: screen.gains[bucket],
                    is_cut: layout.shift == 0,
                    weights,
                });
            }
        },
    );
}

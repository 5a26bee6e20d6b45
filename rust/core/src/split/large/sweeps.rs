//! The cuts that have been tallied and screened. A *sweep* is those of one axis, or of a span of it.

use super::Contender;
use super::buckets::Buckets;
use super::tally::{self, Histogram};
use crate::aligned::Aligned;
use crate::error::{Result, push};
use crate::simd::wide::*;
use crate::split::best::Axis;
use crate::split::screen::{Sketch, Spacing, Tallies, Terms, screen};

#[derive(Clone, Copy)]
pub(super) struct Sweep {
    pub axis: Axis,
    /// Without buckets, there is a cut after each row.
    pub buckets: Option<Buckets>,
    pub cells: Histogram,
    pub copies: usize,
    /// Where its cuts start in `shown` and `ranks`.
    first: usize,
    /// The highest gain or bound that it shows.
    pub highest: f32,
}

#[derive(Default)]
pub(super) struct Sweeps {
    pub list: Vec<Sweep>,
    /// Histograms, which become tallies in place. The first vector is spare.
    pub cells: Aligned<u64>,
    /// For each cut, its gain or its bucket's bound, and without buckets its rank.
    shown: Aligned<f32>,
    ranks: Aligned<i32>,
    cuts: usize,
    /// The best gain that an allowed cut of this node has shown.
    pub reached: f32,
}

impl Sweeps {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.list.clear();
        self.cuts = 0;
    }

    #[inline(always)]
    fn add(
        &mut self,
        sketch: &Sketch,
        axis: Axis,
        buckets: Option<Buckets>,
        cuts: usize,
        copies: usize,
    ) -> Result<Sweep> {
        let cells = Histogram { start: LANES + self.cuts * sketch.planes.len(), buckets: cuts };
        let sweep = Sweep { axis, buckets, cells, copies, first: self.cuts, highest: 0.0 };
        self.cuts += cuts * copies;
        self.cells.lengthen(LANES + self.cuts * sketch.planes.len())?;
        self.shown.lengthen(self.cuts)?;
        push(&mut self.list, sweep).map(|()| sweep)
    }

    /// Adds a sweep whose histogram is to be [emptied](Self::empty_from), filled and [closed](Self::close).
    #[inline(always)]
    pub fn open(&mut self, sketch: &Sketch, axis: Axis, buckets: Buckets, copies: usize) -> Result<Sweep> {
        self.add(sketch, axis, Some(buckets), buckets.len, copies)
    }

    /// Empties the histograms of the sweeps from this one on.
    #[inline(always)]
    pub fn empty_from(&mut self, sketch: &Sketch, index: usize) {
        self.cells[self.list[index].cells.start..LANES + self.cuts * sketch.planes.len()].fill(0);
    }

    /// Screens a filled histogram, given each plane's tally of the rows before it. If values are missing, a second
    /// sweep has them on the left.
    #[inline(always)]
    pub fn close<S: Simd>(&mut self, simd: S, sketch: &Sketch, index: usize, bases: &[u64]) -> Result<()> {
        let Sweep { axis, buckets, cells: Histogram { start, buckets: len }, copies, .. } = self.list[index];
        if copies > 1 {
            tally::merge(simd, &mut self.cells[start..start + copies * len]);
        }
        let has_missing = (0..sketch.weighing_planes).any(|plane| self.cells[start + plane * len] != 0);
        let twin =
            has_missing.then(|| self.add(sketch, axis.with_missing_left(), buckets, len, 1)).transpose()?;
        for (plane, &base) in bases.iter().enumerate() {
            let own = start + plane * len;
            if let Some(twin) = twin.map(|twin| twin.cells.start + plane * len) {
                self.cells.copy_within(own..own + len, twin);
                tally::accumulate(simd, &mut self.cells[twin..twin + len], base);
                self.cells[own] = 0;
            }
            tally::accumulate(simd, &mut self.cells[own..own + len], base);
        }
        self.screen(simd, sketch, index);
        if has_missing {
            self.screen(simd, sketch, self.list.len() - 1);
        }
        Ok(())
    }

    /// Adds and screens the cuts after each of a few rows.
    #[inline(always)]
    pub fn add_rows<S: Simd>(
        &mut self,
        simd: S,
        sketch: &Sketch,
        axis: Axis,
        (ranks, len): (&[i32], usize),
        terms: Terms,
        bases: &[u64],
    ) -> Result<()> {
        let sweep = self.add(sketch, axis, None, padded(len), 1)?;
        self.ranks.lengthen(self.cuts)?;
        for (kept, ranks) in
            vectors_mut(&mut self.ranks[sweep.first..], len).iter_mut().zip(vectors(ranks, len))
        {
            ints(simd, ranks).store_array(kept);
        }
        tally::all_pairs(simd, ranks, len, terms, bases, &mut self.cells[sweep.cells.start..]);
        self.screen(simd, sketch, self.list.len() - 1);
        Ok(())
    }

    #[inline(always)]
    fn screen<S: Simd>(&mut self, simd: S, sketch: &Sketch, index: usize) {
        let sweep = &mut self.list[index];
        let tallies = Tallies { words: &self.cells[sweep.cells.start - 1..], cuts: sweep.cells.buckets };
        let spacing = sweep.buckets.map_or(Spacing::Scattered, |buckets| buckets.spacing());
        let verdict = screen(simd, sketch, tallies, spacing, &mut self.shown[sweep.first..]);
        (sweep.highest, self.reached) = (verdict.highest, self.reached.max(verdict.reached));
    }

    /// What a sweep shows for each of its cuts.
    #[inline(always)]
    pub fn shown(&self, sweep: &Sweep) -> &[f32] {
        &self.shown[sweep.first..][..sweep.cells.buckets]
    }

    /// Each plane's tally at one cut of a sweep.
    #[inline(always)]
    pub fn tallies(&self, sweep: &Sweep, cut: usize) -> impl Iterator<Item = u64> {
        self.cells[sweep.cells.start + cut..].iter().step_by(sweep.cells.buckets).copied()
    }

    /// The span from the first to the last cut that reaches the floor, for a sweep that hides no others.
    #[inline(always)]
    pub fn contender<S: Simd>(&self, simd: S, sweep: &Sweep, floor: f32) -> Contender {
        let (mut low, mut high) = (Ints::splat(simd, i32::MAX), Ints::splat(simd, -1));
        for (index, shown) in self.shown(sweep).as_chunks().0.iter().enumerate() {
            let ranks = match sweep.buckets {
                Some(buckets) => lane_numbers(simd) + (buckets.low - 1 + (index * LANES) as i32),
                None => ints(simd, &self.ranks[sweep.first + index * LANES..]),
            };
            // Missing values on their own always go right.
            let reaches = Floats::load_array_ref(simd, shown).simd_ge(floor) & ranks.simd_ge(0);
            (low, high) = (reaches.select(low.min(ranks), low), reaches.select(high.max(ranks), high));
        }
        Contender {
            axis: sweep.axis,
            ranks: [low.reduce_min(), high.reduce_max()],
            gain: sweep.highest,
            is_exact: true,
        }
    }
}

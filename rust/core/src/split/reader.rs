//! Reads a feature of a node as a [`Line`], from dense or sparse ranks.

use super::FeatureDraw;
use super::line::{Line, Missing, Slots, Source};
use super::pairs::MAX_ROWS;
use super::sparse::SparseReader;
use crate::Result;
use crate::data::{Ranks, Route, Rows, Scale, Table, Threshold};
use crate::random::Xorshift;
use crate::simd::*;
use crate::sort::Keyed;

/// A sparse feature is read densely once one row in this many is not zero.
const DENSE_ENOUGH: usize = 16;
/// Up to this many rows, a random threshold is compared with each of them instead of searched for.
const FEW_ROWS: usize = 16;

/// One tree's own ranks for the levels of a categorical feature.
pub(crate) struct Reordered {
    pub feature: u32,
    /// The new rank for each rank of the table, missing included.
    pub ranks: Vec<i32>,
    /// Whether levels of the sample become missing, so that rows may differ in the table but not here.
    pub merges: bool,
    pub scale: Scale,
}

/// The table as one tree sees it.
pub(crate) struct Columns<'a> {
    pub table: &'a Table,
    /// By rising feature.
    pub reordered: Vec<Reordered>,
}

impl Columns<'_> {
    #[inline]
    fn reordered(&self, feature: u32) -> Option<&Reordered> {
        if self.reordered.is_empty() {
            return None;
        }
        let index = self.reordered.binary_search_by_key(&feature, |reordered| reordered.feature);
        index.ok().map(|index| &self.reordered[index])
    }

    #[inline]
    pub fn scale(&self, feature: u32) -> &Scale {
        self.reordered(feature).map_or(&self.table.scales[feature as usize], |reordered| &reordered.scale)
    }
}

#[derive(Default)]
pub(super) struct Reader {
    route: Route,
    sparse: SparseReader,
}

impl Reader {
    #[inline]
    pub fn begin(&mut self, columns: &Columns, rows: &Rows, wanted: usize) -> Result<()> {
        match &columns.table.ranks {
            Ranks::Dense(dense) => dense.route(rows, &mut self.route),
            Ranks::Sparse(sparse) => self.sparse.begin(sparse, rows, columns.table.rows(), wanted),
        }
    }

    /// Draws until a feature varies in the node, and reads it into a slot with missing values on the right.
    #[inline]
    pub fn next_line(
        &mut self,
        columns: &Columns,
        rows: &Rows,
        draw: &mut FeatureDraw,
        slot: u32,
        slots: &mut Slots,
    ) -> Option<Line> {
        #[simd]
        fn kernel<S: Simd>(
            simd: S,
            reader: &mut Reader,
            columns: &Columns,
            rows: &Rows,
            draw: &mut FeatureDraw,
            slot: u32,
            slots: &mut Slots,
        ) -> Option<Line> {
            reader.next_line_in(simd, columns, rows, draw, slot, slots)
        }
        vectorized!(rows.level, kernel(self, columns, rows, draw, slot, slots))
    }

    /// The same from within a kernel.
    #[inline(always)]
    pub fn next_line_in<S: Simd>(
        &mut self,
        simd: S,
        columns: &Columns,
        rows: &Rows,
        draw: &mut FeatureDraw,
        slot: u32,
        slots: &mut Slots,
    ) -> Option<Line> {
        let ranks = slots.get_mut(slot);
        loop {
            let feature = draw.next()?;
            // The twin with missing values on the left comes next in order.
            let mut line = Line {
                feature,
                order: 2 * draw.drawn(),
                low: 0,
                high: 0,
                missing: Missing::None,
                slot: Some(slot),
            };
            match &columns.table.ranks {
                Ranks::Dense(dense) if dense.varies(&self.route, feature as usize) == Some(false) => {}
                Ranks::Dense(dense) => {
                    (line.low, line.high) = dense.gather(simd, &self.route, feature as usize, ranks)
                }
                Ranks::Sparse(sparse) if !self.sparse.collect(sparse, rows, feature) => {}
                Ranks::Sparse(_) if rows.len > MAX_ROWS && self.sparse.found * DENSE_ENOUGH < rows.len => {
                    draw.record(true);
                    return Some(self.sparse.line(line, columns.scale(feature).missing_rank()));
                }
                Ranks::Sparse(_) => (line.low, line.high) = self.sparse.spell_out(rows, ranks),
            }
            if line.low < line.high
                && let Some(reordered) = columns.reordered(feature)
            {
                (line.low, line.high) = reorder(simd, ranks, rows.len, &reordered.ranks);
            }
            if line.low == line.high {
                draw.record(false);
                continue;
            }
            draw.record(true);
            if line.high == columns.table.scales[feature as usize].missing_rank() {
                (line.high, line.missing) = (close_gap(simd, ranks, rows.len, line.high), Missing::Right);
            }
            return Some(line);
        }
    }

    /// Finishes the node's draws, which later nodes depend on, without reading more than it must.
    #[inline]
    pub fn skip_lines(
        &mut self,
        columns: &Columns,
        rows: &Rows,
        draw: &mut FeatureDraw,
        slot: u32,
        slots: &mut Slots,
    ) {
        let merges = columns.reordered.iter().any(|reordered| reordered.merges);
        match &columns.table.ranks {
            Ranks::Dense(dense) if !merges && dense.varies(&self.route, 0).is_some() => {
                while let Some(feature) = draw.next() {
                    draw.record(dense.varies(&self.route, feature as usize) == Some(true));
                }
            }
            _ => while self.next_line(columns, rows, draw, slot, slots).is_some() {},
        }
    }

    /// Turns the line just read into the one with missing values on the left.
    #[inline]
    pub fn send_missing_left(&mut self, rows: &Rows, line: Line, slot: u32, slots: &mut Slots) -> Line {
        if let Some(from) = line.slot {
            slots.copy(from, slot);
            vectorized!(rows.level, replace(slots.get_mut(slot), rows.len, line.high, line.low - 1));
        } else {
            let missing = (line.high - line.low) as u32;
            for entry in &mut self.sparse.entries[..self.sparse.found] {
                *entry = Keyed::new(if entry.key() == missing { 0 } else { entry.key() + 1 }, entry.row());
            }
        }
        Line {
            low: line.low - 1,
            high: line.high - 1,
            missing: Missing::Left,
            order: line.order + 1,
            slot: line.slot.map(|_| slot),
            ..line
        }
    }

    /// The ranks of the line just read.
    #[inline]
    pub fn source<'a>(&'a mut self, line: &Line, slots: &'a Slots) -> Source<'a> {
        match line.slot {
            Some(_) => Source::Dense(slots.of(line)),
            None => Source::Sparse(&mut self.sparse.entries[..self.sparse.found], self.sparse.zero),
        }
    }

    /// A random threshold for the line just read, its cut, and whether missing values go left.
    #[inline]
    pub fn draw_cut(
        &self,
        columns: &Columns,
        line: &Line,
        slots: &Slots,
        len: usize,
        random: &mut Xorshift,
    ) -> (Threshold, i32, bool) {
        let has_missing = line.missing == Missing::Right;
        let present =
            (len <= FEW_ROWS && !has_missing && line.slot.is_some()).then(|| &slots.of(line)[..len]);
        let (threshold, cut) =
            columns.scale(line.feature).draw(line.low, line.high - i32::from(has_missing), present, random);
        (threshold, cut, has_missing && random.below(2) == 1)
    }

    /// Writes every rank of an earlier sparse line to a slot.
    pub fn spell_out(
        &mut self,
        columns: &Columns,
        rows: &Rows,
        line: &Line,
        slots: &mut Slots,
    ) -> Result<u32> {
        let slot = slots.vacant([None; 2])?;
        if let Ranks::Sparse(sparse) = &columns.table.ranks {
            self.sparse.collect(sparse, rows, line.feature);
            self.sparse.spell_out(rows, slots.get_mut(slot));
        }
        if line.missing != Missing::None {
            let rank = if line.missing == Missing::Left { line.low } else { line.high };
            vectorized!(
                rows.level,
                replace(slots.get_mut(slot), rows.len, columns.scale(line.feature).missing_rank(), rank)
            );
        }
        Ok(slot)
    }
}

/// Maps the ranks, and returns the lowest and the highest.
#[simd]
fn reorder<S: Simd>(simd: S, ranks: &mut [i32], len: usize, new_ranks: &[i32]) -> (i32, i32) {
    let (mut low, mut high) = (Ints::splat(simd, i32::MAX), Ints::splat(simd, 0));
    for ranks in vectors_mut(ranks, len) {
        let mapped = Ints::from_fn(simd, |lane| new_ranks[ranks[lane] as usize]);
        (low, high) = (low.min(mapped), high.max(mapped));
        mapped.store_array(ranks);
    }
    (low.reduce_min(), high.reduce_max())
}

/// Moves missing values down to just above the node's highest other rank, and returns their new rank.
#[simd]
fn close_gap<S: Simd>(simd: S, ranks: &mut [i32], len: usize, missing: i32) -> i32 {
    let mut high = Ints::splat(simd, 0);
    for ranks in vectors(ranks, len) {
        high = high.max(only(ints(simd, ranks).simd_lt(missing), ints(simd, ranks)));
    }
    let rank = high.reduce_max() + 1;
    if rank < missing {
        replace(simd, ranks, len, missing, rank);
    }
    rank
}

#[simd]
fn replace<S: Simd>(simd: S, ranks: &mut [i32], len: usize, old: i32, new: i32) {
    for ranks in vectors_mut(ranks, len) {
        let vector = ints(simd, ranks);
        vector.simd_eq(old).select(Ints::splat(simd, new), vector).store_array(ranks);
    }
}

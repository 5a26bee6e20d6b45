//! Reads a feature of a node as a [`Line`], from dense or sparse ranks.

use super::line::{Line, Missing, Slots, Source};
use crate::data::{Ranks, Route, Rows, Scale, SparseRanks, Table, Threshold};
use crate::error::{Result, lengthen};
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

    /// The feature's line with missing values on the right, or nothing if it is constant in the node.
    #[inline(always)]
    pub fn read(
        &mut self,
        columns: &Columns,
        rows: &Rows,
        feature: u32,
        slot: u32,
        ranks: &mut [i32],
    ) -> Result<Option<Line>> {
        let missing_rank = || columns.table.scales[feature as usize].missing_rank();
        let (low, high) = match &columns.table.ranks {
            Ranks::Dense(dense) => {
                let (low, high) = dense.gather(rows.level, &self.route, feature as usize, ranks);
                match columns.reordered(feature) {
                    Some(reordered) if low < high => {
                        vectorized!(rows.level, reorder(ranks, rows.len, &reordered.ranks))
                    }
                    _ => (low, high),
                }
            }
            Ranks::Sparse(sparse) => {
                if !self.sparse.collect(sparse, rows, feature) {
                    return Ok(None);
                }
                if self.sparse.found * DENSE_ENOUGH < rows.len {
                    return Ok(Some(self.sparse.line(feature, missing_rank())));
                }
                self.sparse.spell_out(rows, ranks)
            }
        };
        if low == high {
            return Ok(None);
        }
        let mut line = Line { feature, order: 0, low, high, missing: Missing::None, slot: Some(slot) };
        if high == missing_rank() {
            (line.high, line.missing) =
                (vectorized!(rows.level, close_gap(ranks, rows.len, high)), Missing::Right);
        }
        Ok(Some(line))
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
        let slot = slots.vacant(0, [None; 2])?;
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

/// Finds a node's non-zeros in time that follows the column's non-zeros, or the node's if those are fewer.
#[derive(Default)]
struct SparseReader {
    /// For each row of the table, `stamp` plus its position if it is in the node. Stamps only grow, so
    /// nothing has to be cleared.
    positions: Vec<u64>,
    stamp: u64,
    next_stamp: u64,
    /// In a small node, `stamp` for each feature that is not all zero.
    present: Vec<u64>,
    knows_present: bool,
    /// Rank and position of the non-zeros of the feature just read.
    entries: Vec<Keyed>,
    found: usize,
    zero: i32,
}

impl SparseReader {
    fn begin(&mut self, sparse: &SparseRanks, rows: &Rows, table_rows: usize, wanted: usize) -> Result<()> {
        lengthen(&mut self.positions, table_rows)?;
        lengthen(&mut self.present, sparse.columns.len())?;
        lengthen(&mut self.entries, rows.len + 1)?;
        self.stamp = self.next_stamp + 1;
        self.next_stamp = self.stamp + rows.len as u64;
        let ids = &rows.ids[..rows.len];
        ids.iter().zip(self.stamp..).for_each(|(&id, stamp)| self.positions[id as usize] = stamp);
        // Marking reads the node's share of the non-zeros; not marking, the drawn features' share.
        self.knows_present =
            rows.len * sparse.columns.len() <= 2 * wanted * table_rows || rows.len <= FEW_ROWS;
        if self.knows_present {
            let features = ids.iter().flat_map(|&id| sparse.features_of(id as usize));
            features.for_each(|&feature| self.present[feature as usize] = self.stamp);
        }
        Ok(())
    }

    /// Fills `entries`, and returns whether there are any.
    #[inline]
    fn collect(&mut self, sparse: &SparseRanks, rows: &Rows, feature: u32) -> bool {
        if self.knows_present && self.present[feature as usize] != self.stamp {
            return false;
        }
        let (column, mut found) = (&sparse.columns[feature as usize], 0);
        if rows.len * DENSE_ENOUGH < column.entries.len() {
            for (position, &id) in rows.ids[..rows.len].iter().enumerate() {
                if let Ok(index) = column.entries.binary_search_by_key(&(id as usize), |entry| entry.row()) {
                    self.entries[found] = Keyed::new(column.entries[index].key(), position);
                    found += 1;
                }
            }
        } else {
            for entry in &column.entries {
                let position = self.positions[entry.row()].wrapping_sub(self.stamp);
                self.entries[found] = Keyed::new(entry.key(), position as u32 as usize);
                found += usize::from(position < rows.len as u64);
            }
        }
        (self.found, self.zero) = (found, column.zero);
        found > 0
    }

    /// The line of entries that are fewer than the rows.
    fn line(&mut self, feature: u32, missing_rank: i32) -> Line {
        let entries = &mut self.entries[..self.found];
        let (mut low, mut high, mut missing) = (self.zero, self.zero, Missing::None);
        for rank in entries.iter().map(|entry| entry.key() as i32) {
            if rank == missing_rank {
                missing = Missing::Right
            } else {
                (low, high) = (low.min(rank), high.max(rank))
            }
        }
        high += i32::from(missing == Missing::Right);
        entries
            .iter_mut()
            .for_each(|entry| *entry = Keyed::new(entry.key().min(high as u32) - low as u32, entry.row()));
        Line { feature, order: 0, low, high, missing, slot: None }
    }

    /// Writes a rank for every row, and returns the lowest and the highest.
    fn spell_out(&self, rows: &Rows, ranks: &mut [i32]) -> (i32, i32) {
        ranks[..rows.len].fill(self.zero);
        let entries = &self.entries[..self.found];
        entries.iter().for_each(|entry| ranks[entry.row()] = entry.key() as i32);
        let first = ranks[0];
        ranks[rows.len..padded(rows.len)].fill(first);
        let start = if self.found < rows.len { self.zero } else { first };
        entries
            .iter()
            .map(|entry| entry.key() as i32)
            .fold((start, start), |(low, high), rank| (low.min(rank), high.max(rank)))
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

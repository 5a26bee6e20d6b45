//! Finds a node's non-zeros in time that follows the column's non-zeros, or the node's if those are fewer.

use super::Extent;
use crate::data::{Rows, SparseRanks};
use crate::error::{Result, lengthen};
use crate::simd::wide::padded;
use crate::sort::Keyed;

/// Looking a row up in a column costs about as much as passing over this many entries.
const SEARCH_COST: usize = 16;
/// A node this small finds most features constant, and draws on until one is not.
const FEW_ROWS: usize = 16;

#[derive(Default)]
pub(in crate::split) struct NonZeros {
    /// For each row of the table, `stamp` plus its position if it is in the node. Stamps only grow, so
    /// nothing has to be cleared.
    positions: Vec<u64>,
    stamp: u64,
    next_stamp: u64,
    /// In a small node, `stamp` for each feature that is not all zero.
    present: Vec<u64>,
    knows_present: bool,
    /// Rank and position of the non-zeros of the feature just read.
    feature: Option<u32>,
    entries: Vec<Keyed>,
    pub found: usize,
    pub zero: i32,
}

impl NonZeros {
    pub fn begin(
        &mut self,
        sparse: &SparseRanks,
        rows: &Rows,
        table_rows: usize,
        wanted: usize,
    ) -> Result<()> {
        lengthen(&mut self.positions, table_rows)?;
        lengthen(&mut self.present, sparse.columns.len())?;
        lengthen(&mut self.entries, rows.len + 1)?;
        (self.stamp, self.feature) = (self.next_stamp + 1, None);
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
    pub fn collect(&mut self, sparse: &SparseRanks, rows: &Rows, feature: u32) -> bool {
        if self.knows_present && self.present[feature as usize] != self.stamp {
            return false;
        }
        let (column, mut found) = (&sparse.columns[feature as usize], 0);
        if rows.len * SEARCH_COST < column.entries.len() {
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
        (self.feature, self.found, self.zero) = (Some(feature), found, column.zero);
        found > 0
    }

    #[inline]
    pub fn entries(&mut self) -> &mut [Keyed] {
        &mut self.entries[..self.found]
    }

    /// Of entries that are fewer than the rows.
    #[inline]
    pub fn extent(&self, missing_rank: i32) -> Extent {
        let start = Extent { low: self.zero, high: self.zero, has_missing: false };
        self.entries[..self.found].iter().map(|entry| entry.key() as i32).fold(start, |extent, rank| {
            match rank == missing_rank {
                true => Extent { has_missing: true, ..extent },
                false => Extent { low: extent.low.min(rank), high: extent.high.max(rank), ..extent },
            }
        })
    }

    /// Writes a rank for every row of a feature that has non-zeros, and returns the lowest and the highest.
    #[inline(always)]
    pub fn spell_out(
        &mut self,
        sparse: &SparseRanks,
        rows: &Rows,
        feature: u32,
        ranks: &mut [i32],
    ) -> [i32; 2] {
        if self.feature != Some(feature) {
            self.collect(sparse, rows, feature);
        }
        ranks[..rows.len].fill(self.zero);
        let entries = &self.entries[..self.found];
        entries.iter().for_each(|entry| ranks[entry.row()] = entry.key() as i32);
        let first = ranks[0];
        ranks[rows.len..padded(rows.len)].fill(first);
        let start = if self.found < rows.len { self.zero } else { first };
        entries
            .iter()
            .map(|entry| entry.key() as i32)
            .fold([start; 2], |[low, high], rank| [low.min(rank), high.max(rank)])
    }
}

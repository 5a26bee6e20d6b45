//! The ranks of a sparse matrix: only its stored entries, and for each column the rank of zero.

use super::rank::Ranker;
use super::{Compressed, Distinct};
use crate::ensure;
use crate::error::{Result, collected, filled, with_room};
use crate::run::Runner;
use crate::sort::Keyed;

pub(crate) struct SparseColumn {
    /// Rank and row of each non-zero, by rising row.
    pub entries: Vec<Keyed>,
    pub zero: i32,
}

#[derive(Default)]
pub(crate) struct SparseRanks {
    pub columns: Vec<SparseColumn>,
    /// The pattern by row: which features are non-zero in row `r` is `features[starts[r]..starts[r + 1]]`.
    starts: Vec<usize>,
    features: Vec<u32>,
}

impl SparseRanks {
    pub fn new(matrix: &Compressed, runner: &Runner) -> Result<(Self, Vec<Distinct>)> {
        let (rows, count) = matrix.shape;
        let work = matrix.data.len() * 20 + count * 200;
        let ranked = runner.map(count, work, |(ranker, values): &mut (Ranker, Vec<f64>), column, _| {
            let span = matrix.span(column)?;
            values.clear();
            values.try_reserve(span.len() + 1)?;
            values.extend(matrix.data[span.clone()].iter().chain(&[0.0]));
            let (ranks, mut distinct) = ranker.rank(values)?;
            let (mut entries, zero) = (with_room(span.len())?, ranks[span.len()]);
            for (entry, &rank) in span.zip(ranks).filter(|&(_, &rank)| rank != zero) {
                entries.push(Keyed::new(rank, matrix.index(entry, rows)?));
            }
            entries.sort_unstable_by_key(|entry| entry.row());
            ensure!(
                entries.is_sorted_by(|a, b| a.row() < b.row()),
                "column {column} of the sparse matrix X has duplicate entries"
            );
            distinct.common = Some(zero as i32);
            Ok((SparseColumn { entries, zero: zero as i32 }, distinct))
        })?;
        let (mut columns, mut distinct) = (with_room(count)?, with_room(count)?);
        for (column, values) in ranked {
            columns.push(column);
            distinct.push(values);
        }

        let mut starts = filled(0, rows + 1)?;
        columns.iter().flat_map(|column| &column.entries).for_each(|entry| starts[entry.row()] += 1);
        let stored = starts.iter_mut().fold(0, |start, slot| start + std::mem::replace(slot, start));
        let (mut features, mut ends) = (filled(0, stored)?, collected(starts.iter().copied())?);
        for (feature, column) in columns.iter().enumerate() {
            for entry in &column.entries {
                features[ends[entry.row()]] = feature as u32;
                ends[entry.row()] += 1;
            }
        }
        Ok((Self { columns, starts, features }, distinct))
    }

    /// The features that are not zero in a row.
    #[inline]
    pub fn features_of(&self, row: usize) -> &[u32] {
        &self.features[self.starts[row]..self.starts[row + 1]]
    }
}

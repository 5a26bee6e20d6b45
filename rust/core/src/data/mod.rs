//! From a user's matrix to what growth reads: ranked columns, and one tree's sample of rows.
//!
//! A cut depends only on the order of a column's values. So each column is sorted once, and every tree
//! and fold works on *ranks*: 0 for the least value, 1 for the next, and the highest for missing.

mod dense;
mod distinct;
mod matrix;
mod partition;
mod rank;
mod sample;
mod sparse;
mod unranked;

pub(crate) use dense::{DenseRanks, SmallRoute, Variation};
pub(crate) use distinct::{Distinct, Threshold};
pub use matrix::{Compressed, Matrix};
pub(crate) use matrix::{Element, with_dense};
pub use sample::Targets;
pub(crate) use sample::{GRID, Rows, Sample};
pub(crate) use sparse::SparseRanks;
pub(crate) use unranked::{ByColumn, Unranked};

use crate::{MAX_COLUMNS, MAX_LEVELS, MAX_ROWS, Result, Runner, ensure};

pub(crate) enum Ranks {
    Dense(DenseRanks),
    Sparse(SparseRanks),
}

/// The ranked columns of a matrix.
pub struct Table {
    rows: usize,
    pub(crate) ranks: Ranks,
    /// For each column.
    pub(crate) distinct: Vec<Distinct>,
    pub(crate) has_missing: bool,
    pub(crate) categorical: Vec<usize>,
}

impl Table {
    /// `categorical` lists the columns that hold unordered levels 0, 1, 2, … A sparse matrix is by column.
    pub fn new(matrix: &Matrix, categorical: &[usize], runner: &Runner) -> Result<Self> {
        let (rows, columns) = (matrix.rows(), matrix.columns());
        ensure!((1..=MAX_ROWS).contains(&rows), "X has {rows} rows; it needs between 1 and {MAX_ROWS}");
        ensure!(
            (1..=MAX_COLUMNS).contains(&columns),
            "X has {columns} columns; it needs between 1 and {MAX_COLUMNS}"
        );
        let (ranks, distinct) = with_dense!(
            matrix,
            view => DenseRanks::new(view, runner).map(|(ranks, distinct)| (Ranks::Dense(ranks), distinct)),
            sparse => SparseRanks::new(sparse, runner).map(|(ranks, distinct)| (Ranks::Sparse(ranks), distinct))
        )?;
        for &column in categorical {
            ensure!(
                column < columns && matches!(ranks, Ranks::Dense(_)),
                "column {column} cannot be categorical"
            );
            let is_level = |value: &&f32| value.fract() == 0.0 && (0.0..MAX_LEVELS as f32).contains(value);
            let stray = distinct[column].values().iter().find(|value| !is_level(value));
            ensure!(
                stray.is_none(),
                "categorical column {column} holds {stray:?}, not a whole number below {MAX_LEVELS}"
            );
        }
        let mut categorical = categorical.to_vec();
        categorical.sort_unstable();
        categorical.dedup();
        Ok(Self {
            rows,
            ranks,
            has_missing: distinct.iter().any(|distinct| distinct.has_missing),
            distinct,
            categorical,
        })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.distinct.len()
    }
}

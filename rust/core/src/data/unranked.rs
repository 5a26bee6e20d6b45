//! A matrix that is read where it lies, for trees that look at too little of it to pay for ranks.

use super::{Compressed, Distinct, Element, Matrix, Ranks, SparseRanks, Table, with_dense};
use crate::error::{Result, collected};

/// Some columns of a matrix, which are one tree's features. A sparse matrix is by column.
#[derive(Clone, Copy)]
pub(crate) struct Unranked<'a> {
    pub matrix: &'a dyn ByColumn,
    pub columns: &'a [u32],
}

impl Unranked<'_> {
    /// Writes a feature's value for each of the rows, which rise.
    #[inline]
    pub fn read(&self, feature: usize, rows: &[i32], values: &mut [f64]) -> Result<()> {
        self.matrix.read(self.columns[feature] as usize, rows, values)
    }
}

/// Hides the lifetime of a [`Matrix`], which cannot be shortened to that of one tree.
pub(crate) trait ByColumn: Sync {
    fn read(&self, column: usize, rows: &[i32], values: &mut [f64]) -> Result<()>;
}

impl ByColumn for Matrix<'_> {
    fn read(&self, column: usize, rows: &[i32], values: &mut [f64]) -> Result<()> {
        with_dense!(self, view => {
            let column = view.column(column);
            values.iter_mut().zip(rows).for_each(|(value, &row)| *value = column[row as usize].to_f64());
            Ok(())
        }, sparse => read_sparse(sparse, column, rows, values))
    }
}

/// Looks for the rows among the column's entries, or the other way round if those are fewer.
fn read_sparse(sparse: &Compressed, column: usize, rows: &[i32], values: &mut [f64]) -> Result<()> {
    let span = sparse.span(column)?;
    let (indices, data) = (&sparse.indices[span.clone()], &sparse.data[span.clone()]);
    if rows.len() <= indices.len() {
        for (value, &row) in values.iter_mut().zip(rows) {
            *value = indices.binary_search(&row.into()).map_or(0.0, |entry| data[entry]);
        }
        return Ok(());
    }
    values.fill(0.0);
    for entry in span {
        if let Ok(place) = rows.binary_search(&(sparse.index(entry, sparse.shape.0)? as i32)) {
            values[place] = sparse.data[entry];
        }
    }
    Ok(())
}

impl Table {
    /// Columns without rows: all that growth needs to know of a table when its values are [`Unranked`].
    pub(crate) fn empty(columns: usize) -> Result<Self> {
        Ok(Self {
            rows: 0,
            ranks: Ranks::Sparse(SparseRanks::default()),
            distinct: collected((0..columns).map(|_| Distinct::default()))?,
            has_missing: false,
            categorical: Vec::new(),
        })
    }
}

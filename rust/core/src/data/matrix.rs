//! A user's features, borrowed in whatever type and layout they come.
//!
//! Their owner may write to them meanwhile, so nothing read here is ever used as an unchecked index.

use std::ops::Range;

use ndarray::ArrayView2;

use crate::{Error, Result, ensure};

pub enum Matrix<'a> {
    F32(ArrayView2<'a, f32>),
    F64(ArrayView2<'a, f64>),
    U8(ArrayView2<'a, u8>),
    I32(ArrayView2<'a, i32>),
    I64(ArrayView2<'a, i64>),
    /// By column to fit on, by row to predict.
    Sparse(Compressed<'a>),
}

/// CSR or CSC without duplicate entries. Absent means zero.
pub struct Compressed<'a> {
    pub data: &'a [f64],
    pub indices: &'a [i64],
    pub indptr: &'a [i64],
    pub shape: (usize, usize),
}

/// Evaluates the first arm with the typed view of a dense matrix, or the second with a sparse one.
macro_rules! with_dense {
    ($matrix:expr, $view:ident => $dense:expr, $compressed:ident => $sparse:expr) => {
        match $matrix {
            $crate::Matrix::F32($view) => $dense,
            $crate::Matrix::F64($view) => $dense,
            $crate::Matrix::U8($view) => $dense,
            $crate::Matrix::I32($view) => $dense,
            $crate::Matrix::I64($view) => $dense,
            $crate::Matrix::Sparse($compressed) => $sparse,
        }
    };
}
pub(crate) use with_dense;

pub(crate) trait Element: Copy + Default + Send + Sync {
    fn to_f64(self) -> f64;

    #[inline(always)]
    fn to_f32(self) -> f32 {
        self.to_f64() as f32
    }
}

macro_rules! elements {
    ($($type:ty),+) => {$(
        impl Element for $type {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )+};
}
elements!(f32, f64, u8, i32, i64);

impl Matrix<'_> {
    pub fn rows(&self) -> usize {
        with_dense!(self, view => view.nrows(), sparse => sparse.shape.0)
    }

    pub fn columns(&self) -> usize {
        with_dense!(self, view => view.ncols(), sparse => sparse.shape.1)
    }

    /// One value, in full precision. A sparse matrix is read by row.
    pub fn get(&self, row: usize, column: usize) -> f64 {
        with_dense!(self, view => view[(row, column)].to_f64(), sparse => {
            let mut entries = sparse.span(row).unwrap_or_default();
            entries.find(|&entry| sparse.indices[entry] == column as i64).map_or(0.0, |entry| sparse.data[entry])
        })
    }
}

impl Compressed<'_> {
    /// Refuses a matrix by row whose indices are out of range, which [`Matrix::get`] would pass over.
    pub(crate) fn check_rows(&self) -> Result<()> {
        (0..self.shape.0).try_for_each(|row| {
            self.span(row)?.try_for_each(|entry| self.index(entry, self.shape.1).map(drop))
        })
    }

    /// Where the entries of one row (CSR) or column (CSC) are.
    pub(crate) fn span(&self, slice: usize) -> Result<Range<usize>> {
        let stored = self.data.len().min(self.indices.len());
        match self.indptr.get(slice..slice + 2) {
            Some(&[start, end]) if 0 <= start && start <= end && end as usize <= stored => {
                Ok(start as usize..end as usize)
            }
            _ => Err(Error::Invalid(format!("the sparse matrix X has a damaged indptr at {slice}"))),
        }
    }

    /// The column (CSR) or row (CSC) of an entry, which must be below `limit`.
    #[inline]
    pub(crate) fn index(&self, entry: usize, limit: usize) -> Result<usize> {
        let index = self.indices[entry];
        ensure!(
            (0..limit as i64).contains(&index),
            "the sparse matrix X has index {index}, outside its size {limit}"
        );
        Ok(index as usize)
    }
}

//! How a block lays out its values, and the proof that a tree reads only those.

use crate::Tree;

/// A column has room for whole words of a bit set.
pub(super) const WORD_ROWS: usize = u64::BITS as usize;

#[derive(Clone, Copy, Default)]
pub(super) struct Grid {
    pub rows: usize,
    pub columns: usize,
    pub row_step: usize,
    pub column_step: usize,
}

impl Grid {
    pub fn by_row(rows: usize, columns: usize) -> Self {
        Self { rows, columns, row_step: columns, column_step: 1 }
    }

    pub fn by_column(rows: usize, columns: usize) -> Self {
        // An odd number of words spreads the same rows of all columns over the cache.
        Self { rows, columns, row_step: 1, column_step: (rows.div_ceil(WORD_ROWS) | 1) * WORD_ROWS }
    }

    pub fn is_by_column(&self) -> bool {
        self.column_step > 1
    }

    pub fn len(&self) -> usize {
        self.columns * if self.is_by_column() { self.column_step } else { self.rows }
    }

    #[inline(always)]
    pub fn cell(&self, row: usize, column: usize) -> usize {
        row * self.row_step + column * self.column_step
    }
}

/// A block's values, and a tree that reads only their columns.
pub(super) struct Cells<'a> {
    values: &'a [f32],
    pub grid: Grid,
    pub tree: &'a Tree,
    /// Settles a fine split for a row. Without it there must be none, and no missing value.
    pub in_full: Option<&'a dyn Fn(usize, usize) -> bool>,
}

impl<'a> Cells<'a> {
    /// Nothing unless the tree has splits, all of which read within a row.
    pub fn new(
        values: &'a [f32],
        grid: Grid,
        tree: &'a Tree,
        in_full: Option<&'a dyn Fn(usize, usize) -> bool>,
    ) -> Option<Self> {
        let fits = tree.shape().features + tree.parts().orders.len() <= grid.columns
            && grid.rows > 0
            && grid.cell(grid.rows - 1, grid.columns - 1) < values.len().min(1 << 30);
        (fits && !tree.root().is_leaf()).then_some(Self { values, grid, tree, in_full })
    }

    #[inline(always)]
    pub fn values(&self) -> &'a [f32] {
        self.values
    }

    #[inline(always)]
    pub fn is_careful(&self) -> bool {
        self.in_full.is_some()
    }

    /// Some words' worth of rows of a grid that lies by column.
    #[inline(always)]
    pub fn column(&self, column: usize, first: usize, words: usize) -> &'a [[f32; WORD_ROWS]] {
        self.values[self.grid.cell(first, column)..][..words * WORD_ROWS].as_chunks().0
    }

    pub fn column_bits(&self) -> u32 {
        self.grid.columns.next_power_of_two().ilog2()
    }
}

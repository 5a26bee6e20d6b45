//! Walks trees over a block of rows.
//!
//! Many rows descend one tree at a time. A few rows would leave the processor waiting for memory that
//! way, so they walk many trees at once instead.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayView2, s};

use super::descent::{Cells, Descent, TOGETHER};
use crate::data::{Element, with_dense};
use crate::error::{Result, lengthen};
use crate::run::Pulse;
use crate::tree::Link;
use crate::{Error, Forest, Matrix, Tree, ensure};

/// With fewer rows than this, one tree does not give enough independent walks.
const FEW_ROWS: usize = 12;

#[derive(Clone, Copy, Default)]
struct Walk {
    tree: u8,
    row: u8,
    at: Link,
}

/// Some rows of a matrix, rounded to `f32`. One thread reuses one block for one matrix and forest.
#[derive(Default)]
pub struct Block {
    rows: Range<usize>,
    /// Rows x stride: the features, then room for a tree's reordered levels.
    values: Vec<f32>,
    stride: usize,
    /// Of a sparse matrix: the cells that are not zero.
    written: Vec<usize>,
    has_missing: bool,
    descent: Option<Box<Descent>>,
    leaves: Vec<Link>,
}

impl Block {
    pub fn load(&mut self, forest: &Forest, matrix: &Matrix, rows: Range<usize>) -> Result<()> {
        let features = forest.shape().features;
        ensure!(
            matrix.columns() == features,
            "X has {} features, but the model expects {features}",
            matrix.columns()
        );
        if self.stride == 0 {
            self.stride =
                features + forest.trees().iter().map(|tree| tree.parts().orders.len()).max().unwrap_or(0);
        }
        lengthen(&mut self.values, rows.len() * self.stride)?;
        self.rows = rows.clone();
        self.has_missing = with_dense!(matrix, view => self.copy(&view.slice(s![rows, ..])), sparse => {
            self.written.drain(..).for_each(|cell| self.values[cell] = 0.0);
            for (offset, row) in rows.enumerate() {
                let span = sparse.span(row)?;
                self.written.try_reserve(span.len())?;
                for entry in span {
                    let cell = offset * self.stride + sparse.index(entry, features)?;
                    self.values[cell] = sparse.data[entry] as f32;
                    self.written.push(cell);
                }
            }
            self.written.iter().any(|&cell| self.values[cell].is_nan())
        });
        Ok(())
    }

    /// Returns whether any value is missing.
    fn copy<T: Element>(&mut self, view: &ArrayView2<T>) -> bool {
        let mut has_missing = false;
        for (row, values) in view.rows().into_iter().zip(self.values.chunks_exact_mut(self.stride)) {
            let values = &mut values[..row.len()];
            match row.as_slice() {
                Some(row) => values.iter_mut().zip(row).for_each(|(value, given)| *value = given.to_f32()),
                None => values.iter_mut().zip(row).for_each(|(value, given)| *value = given.to_f32()),
            }
            has_missing |= values.iter().fold(false, |any, value| any | value.is_nan());
        }
        has_missing
    }

    /// The rows of the matrix that are loaded.
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// The rounded features of one row of the block.
    #[inline]
    pub fn row(&self, offset: usize) -> &[f32] {
        &self.values[offset * self.stride..][..self.stride]
    }

    /// Calls `visit(tree index, leaf of each row)` for the trees in order.
    pub fn walk_all(
        &mut self,
        trees: &[Arc<Tree>],
        matrix: &Matrix,
        pulse: &Pulse,
        mut visit: impl FnMut(usize, &[Link]),
    ) -> Result<()> {
        let len = self.rows.len();
        let together = if len < FEW_ROWS { TOGETHER / len.max(1) } else { 1 };
        for (group, trees) in trees.chunks(together).enumerate() {
            let leaves = if len < FEW_ROWS {
                self.walk_trees(trees, matrix)?
            } else {
                self.walk(&trees[0], matrix, |_| true)?
            };
            leaves
                .chunks(len.max(1))
                .enumerate()
                .for_each(|(index, leaves)| visit(group * together + index, leaves));
            pulse.tick(leaves.len() * trees[0].depth())?;
        }
        Ok(())
    }

    /// The leaf of each row of the block for whose row in the matrix `wanted` holds. The rest is stale.
    pub fn walk(&mut self, tree: &Tree, matrix: &Matrix, wanted: impl Fn(usize) -> bool) -> Result<&[Link]> {
        let (len, stride, parts) = (self.rows.len(), self.stride, tree.parts());
        lengthen(&mut self.leaves, len)?;
        if tree.root().is_leaf() {
            self.leaves[..len].fill(tree.root());
            return Ok(&self.leaves[..len]);
        }
        let mut careful = self.has_missing || tree.has_fine_splits();
        for (order, column) in parts.orders.iter().zip(tree.shape().features..) {
            for row in self.values.chunks_exact_mut(stride).take(len) {
                row[column] = order.place(row[order.feature as usize]);
                careful |= row[column].is_nan();
            }
        }
        let cells = Cells::new(&self.values, len, stride, tree)
            .ok_or_else(|| Error::Invalid("the block does not suit the tree".into()))?;
        let (descent, start) = (self.descent.get_or_insert_default(), self.rows.start);
        let in_full =
            |row: usize, split: usize| matrix.get(start + row, tree.feature(split)) > parts.thresholds[split];
        for first in (0..len).step_by(TOGETHER) {
            let mut count = 0;
            for row in first..len.min(first + TOGETHER) {
                descent.rows[count] = row as i32;
                count += usize::from(wanted(start + row));
            }
            descent.run(&cells, count, careful.then_some(&in_full), &mut self.leaves);
        }
        Ok(&self.leaves[..len])
    }

    /// Trees x rows: the leaves of a few rows in many trees, which advance a level at a time.
    fn walk_trees(&mut self, trees: &[Arc<Tree>], matrix: &Matrix) -> Result<&[Link]> {
        let (len, mut walks, mut count) = (self.rows.len(), [Walk::default(); TOGETHER + 1], 0);
        lengthen(&mut self.leaves, trees.len() * len)?;
        for (index, tree) in trees.iter().enumerate() {
            for row in 0..len {
                self.leaves[index * len + row] = tree.root();
                walks[count] = Walk { tree: index as u8, row: row as u8, at: tree.root() };
                count += usize::from(!tree.root().is_leaf());
            }
        }
        while count > 0 {
            for index in 0..std::mem::take(&mut count) {
                let (walk, split) = (walks[index], walks[index].at.index());
                let (tree, row) = (&trees[usize::from(walk.tree)], usize::from(walk.row));
                let feature = tree.feature(split);
                let right = tree.rounded_goes_right(split, self.values[row * self.stride + feature], || {
                    matrix.get(self.rows.start + row, feature)
                });
                let at = tree.parts().splits[split].children[usize::from(right)];
                self.leaves[usize::from(walk.tree) * len + row] = at;
                walks[count] = Walk { at, ..walk };
                count += usize::from(!at.is_leaf());
            }
        }
        Ok(&self.leaves[..trees.len() * len])
    }
}

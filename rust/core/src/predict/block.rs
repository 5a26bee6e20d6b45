//! Walks trees over a block of rows.
//!
//! One step of one row waits for two loads that depend on each other. So many walks advance together,
//! a level at a time, and those that have reached a leaf are dropped without a branch. The walks are the
//! rows of the block in one tree or, when the rows are few, in many trees.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayView2, s};

use crate::data::{Element, with_dense};
use crate::error::{Result, lengthen};
use crate::run::Pulse;
use crate::tree::Link;
use crate::{Forest, Matrix, Tree, ensure};

/// With fewer rows than this, one tree does not give enough independent walks.
const FEW_ROWS: usize = 12;
/// How many rows walk together: their values should stay in the first cache.
const TOGETHER: usize = 256;

#[derive(Clone, Copy, Default)]
struct Walk {
    /// Which row or, among many trees, which tree and row.
    id: u32,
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
    walks: Vec<Walk>,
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
        ensure!(
            tree.shape().features + parts.orders.len() <= stride,
            "the block was loaded for another forest"
        );
        lengthen(&mut self.walks, TOGETHER + 1)?;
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
        for first in (0..len).step_by(TOGETHER) {
            let mut count = 0;
            for row in first..len.min(first + TOGETHER) {
                self.walks[count] = Walk { id: row as u32, at: tree.root() };
                count += usize::from(wanted(self.rows.start + row));
            }
            let (values, start) = (&self.values[..len * stride], self.rows.start);
            let fetch = |walk: Walk| {
                debug_assert!(
                    !walk.at.is_leaf() && walk.at.index() < parts.splits.len() && (walk.id as usize) < len
                );
                // SAFETY: `advance` steps only from splits, whose links `Tree::new` has checked.
                let split = unsafe { parts.splits.get_unchecked(walk.at.raw()) };
                // SAFETY: the row is below `len`, and `Tree::new` and the test above keep the column below `stride`.
                (split, unsafe { *values.get_unchecked(walk.id as usize * stride + split.column()) })
            };
            if careful {
                advance(&mut self.walks[..count], &mut self.leaves, |walk| {
                    let (split, value) = fetch(walk);
                    let in_full = || {
                        matrix.get(start + walk.id as usize, tree.feature(walk.at.index()))
                            > parts.thresholds[walk.at.index()]
                    };
                    split.children[usize::from(split.goes_right(value, in_full))]
                });
            } else {
                advance(&mut self.walks[..count], &mut self.leaves, |walk| {
                    let (split, value) = fetch(walk);
                    split.children[usize::from(split.is_exceeded_by(value))]
                });
            }
        }
        Ok(&self.leaves[..len])
    }

    /// Trees x rows: the leaves of a few rows in many trees.
    fn walk_trees(&mut self, trees: &[Arc<Tree>], matrix: &Matrix) -> Result<&[Link]> {
        let (len, mut count) = (self.rows.len(), 0);
        lengthen(&mut self.walks, TOGETHER + 1)?;
        lengthen(&mut self.leaves, TOGETHER)?;
        let mut places = [(0u8, 0u8); TOGETHER];
        for (index, tree) in trees.iter().enumerate() {
            for row in 0..len {
                let id = index * len + row;
                (places[id], self.leaves[id]) = ((index as u8, row as u8), tree.root());
                self.walks[count] = Walk { id: id as u32, at: tree.root() };
                count += usize::from(!tree.root().is_leaf());
            }
        }
        let (values, stride, start) = (&self.values, self.stride, self.rows.start);
        advance(&mut self.walks[..count], &mut self.leaves, |walk| {
            let (tree, row) = places[walk.id as usize];
            let (tree, row, index) = (&trees[usize::from(tree)], usize::from(row), walk.at.index());
            let feature = tree.feature(index);
            tree.parts().splits[index].children[usize::from(tree.rounded_goes_right(
                index,
                values[row * stride + feature],
                || matrix.get(start + row, feature),
            ))]
        });
        Ok(&self.leaves[..trees.len() * len])
    }
}

/// Steps every walk until it reaches a leaf, which ends up in `leaves[id]`.
#[inline(always)]
fn advance(mut walks: &mut [Walk], leaves: &mut [Link], step: impl Fn(Walk) -> Link) {
    while !walks.is_empty() {
        let mut going = 0;
        for index in 0..walks.len() {
            let walk = walks[index];
            let at = step(walk);
            leaves[walk.id as usize] = at;
            walks[going] = Walk { id: walk.id, at };
            going += usize::from(!at.is_leaf());
        }
        walks = &mut walks[..going];
    }
}

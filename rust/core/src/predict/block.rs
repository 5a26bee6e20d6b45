//! Walks trees over a block of rows.
//!
//! Many rows descend one tree at a time. A few rows would leave the processor waiting for memory that
//! way, so they walk many trees at once instead.

use std::ops::Range;
use std::sync::Arc;

use ndarray::ArrayView2;

use super::descent::Descent;
use super::grid::{Cells, Grid, WORD_ROWS};
use super::top::{self, TILE, TileRows, Top};
use crate::aligned::Aligned;
use crate::data::{Element, with_dense};
use crate::error::{Result, lengthen};
use crate::run::Progress;
use crate::simd::{isa, set_bits, vectorized, wide};
use crate::tree::{Link, Split};
use crate::{Error, Forest, MAX_LEVELS, Matrix, Tree, ensure};

/// With fewer rows than this, one tree does not give enough independent walks.
pub(super) const FEW_ROWS: usize = 20;
/// A few rows take this many walks at a time.
const INTERLEAVED: usize = 256;
/// From this many rows on, a block can lie by column.
const MANY_ROWS: usize = 64;
/// Turning dense rows into columns pays up to this many features for each tree.
const FEATURES_PER_TREE: usize = 4;

/// Some rows of a matrix, rounded to `f32`. One thread reuses one block for one matrix and forest.
#[derive(Default)]
pub struct Block {
    /// Which rows: a range of the matrix, or of `picked` if there are any.
    rows: Range<usize>,
    picked: Vec<usize>,
    /// The features, then room for a tree's reordered levels.
    values: Aligned<f32>,
    grid: Grid,
    /// Of a sparse matrix: the cells that are not zero.
    written: Vec<usize>,
    has_missing: bool,
    /// Whether every split of the forest just compares a feature.
    is_plain: bool,
    descent: Option<Box<Descent>>,
    top: Top,
    leaves: Vec<Link>,
}

impl Block {
    pub fn load(&mut self, forest: &Forest, matrix: &Matrix, rows: Range<usize>) -> Result<()> {
        self.picked.clear();
        self.rows = rows;
        self.fill(forest, matrix, None)
    }

    /// Loads any rows. Given the `only` features that will be read, it may leave the others out.
    pub(crate) fn load_picked(
        &mut self,
        forest: &Forest,
        matrix: &Matrix,
        rows: impl Iterator<Item = usize>,
        only: Option<&[usize]>,
    ) -> Result<()> {
        self.picked.splice(.., rows);
        self.rows = 0..self.picked.len();
        self.fill(forest, matrix, only)
    }

    fn fill(&mut self, forest: &Forest, matrix: &Matrix, only: Option<&[usize]>) -> Result<()> {
        let features = forest.shape().features;
        ensure!(
            matrix.columns() == features,
            "X has {} features, but the model expects {features}",
            matrix.columns()
        );
        let lies_by_column =
            with_dense!(matrix, view => view.strides()[0].abs() < view.strides()[1].abs(), _sparse => true);
        let pays = only.is_none() && features <= FEATURES_PER_TREE * forest.trees().len();
        let lay_out =
            if self.len() >= MANY_ROWS && (lies_by_column || pays) { Grid::by_column } else { Grid::by_row };
        self.grid = lay_out(self.len(), features + forest.most_orders());
        self.is_plain = forest.most_orders() == 0 && !forest.has_fine_splits();
        self.values.lengthen(self.grid.len())?;
        self.has_missing = with_dense!(matrix, view => self.copy(view, only), sparse => {
            self.written.drain(..).for_each(|cell| self.values[cell] = 0.0);
            if forest.most_orders() > 0 {
                self.values.fill(0.0);
            }
            for offset in 0..self.len() {
                let span = sparse.span(source(&self.rows, &self.picked, offset))?;
                self.written.try_reserve(span.len())?;
                for entry in span {
                    let cell = self.grid.cell(offset, sparse.index(entry, features)?);
                    self.values[cell] = sparse.data[entry] as f32;
                    self.written.push(cell);
                }
            }
            self.written.iter().any(|&cell| self.values[cell].is_nan())
        });
        Ok(())
    }

    /// Returns whether any value is missing.
    fn copy<T: Element>(&mut self, view: &ArrayView2<T>, only: Option<&[usize]>) -> bool {
        let (grid, values) = (self.grid, &mut self.values[..self.grid.len()]);
        if let Some(features) = only.filter(|only| 4 * only.len() < view.ncols()) {
            let mut has_missing = false;
            for &feature in features {
                for offset in 0..grid.rows {
                    let value = view[(source(&self.rows, &self.picked, offset), feature)].to_f32();
                    (values[grid.cell(offset, feature)], has_missing) = (value, has_missing | value.is_nan());
                }
            }
            return has_missing;
        }
        if grid.is_by_column() {
            // A cache line of each column at a time.
            let (mut has_missing, mut rows) =
                (false, [view.row(source(&self.rows, &self.picked, 0)); wide::LANES]);
            for first in (0..grid.rows).step_by(wide::LANES) {
                for (row, offset) in rows.iter_mut().zip(first..grid.rows) {
                    *row = view.row(source(&self.rows, &self.picked, offset));
                }
                for (feature, column) in
                    values.chunks_exact_mut(grid.column_step).take(view.ncols()).enumerate()
                {
                    let line = &mut column[first..first + wide::LANES];
                    line.iter_mut().zip(&rows).for_each(|(value, row)| *value = row[feature].to_f32());
                    has_missing |= line.iter().fold(false, |any, value| any | value.is_nan());
                }
            }
            return has_missing;
        }
        for (offset, values) in values.chunks_exact_mut(self.grid.columns).enumerate() {
            let row = view.row(source(&self.rows, &self.picked, offset));
            match row.as_slice() {
                Some(row) => values.iter_mut().zip(row).for_each(|(value, given)| *value = given.to_f32()),
                None => values.iter_mut().zip(row).for_each(|(value, given)| *value = given.to_f32()),
            }
        }
        values.iter().fold(false, |any, value| any | value.is_nan())
    }

    /// The range of the matrix that is loaded.
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// A rounded feature of one row of the block.
    #[inline]
    pub fn value(&self, offset: usize, feature: usize) -> f32 {
        self.values[self.grid.cell(offset, feature)]
    }

    /// Calls `visit(tree index, leaf of each row)` for the trees in order.
    pub fn walk_all(
        &mut self,
        trees: &[Arc<Tree>],
        matrix: &Matrix,
        progress: &Progress,
        mut visit: impl FnMut(usize, &[Link]),
    ) -> Result<()> {
        let len = self.len().max(1);
        let together = if len < FEW_ROWS { INTERLEAVED / len } else { 1 };
        for (group, trees) in trees.chunks(together).enumerate() {
            let leaves = if len < FEW_ROWS {
                self.walk_trees(trees, matrix)?
            } else {
                self.walk(&trees[0], matrix, |rows| u64::MAX >> (WORD_ROWS - rows.len()))?
            };
            leaves
                .chunks_exact(len)
                .enumerate()
                .for_each(|(index, leaves)| visit(group * together + index, leaves));
            progress.tick(leaves.len() * trees[0].depth())?;
        }
        Ok(())
    }

    /// The leaf of each row of the block that is `wanted`, which gives the bits of some rows of the matrix.
    pub fn walk(
        &mut self,
        tree: &Tree,
        matrix: &Matrix,
        wanted: impl Fn(Range<usize>) -> u64,
    ) -> Result<&[Link]> {
        let (len, start, mut leaves) = (self.len(), self.rows.start, std::mem::take(&mut self.leaves));
        lengthen(&mut leaves, wide::padded(len))?;
        if tree.root().is_leaf() {
            leaves[..len].fill(tree.root());
        }
        let mut top = std::mem::take(&mut self.top);
        self.descend(tree, matrix, |descent, cells| {
            for first in (0..len).step_by(TILE) {
                let (count, mut set) = (TILE.min(len - first), TileRows::EMPTY);
                for (word, rows) in set.0.iter_mut().zip((first..first + count).step_by(WORD_ROWS)) {
                    *word = wanted(start + rows..start + len.min(rows + WORD_ROWS));
                }
                vectorized!(isa(), top::pass(&mut top, cells, (first, count), &set, &mut leaves[first..]));
                descent.finish(cells, first..first + count, &mut leaves);
            }
            Ok(())
        })?;
        self.top = top;
        self.leaves = leaves;
        Ok(&self.leaves[..len])
    }

    /// Readies the block for a tree and calls `walk`, unless the tree has no split.
    #[inline]
    pub(super) fn descend(
        &mut self,
        tree: &Tree,
        matrix: &Matrix,
        walk: impl FnOnce(&mut Descent, &Cells) -> Result<()>,
    ) -> Result<()> {
        if tree.root().is_leaf() {
            return Ok(());
        }
        let (len, mut careful) = (self.len(), self.has_missing || tree.has_fine_splits());
        for (order, column) in tree.parts().orders.iter().zip(tree.shape().features..self.grid.columns) {
            let (values, grid) = (&mut self.values[..], self.grid);
            if grid.is_by_column() {
                let (features, orders) = values.split_at_mut(grid.cell(0, column));
                let levels = &features[grid.cell(0, order.feature as usize)..][..wide::padded(len)];
                careful |= vectorized!(isa(), place_levels(&order.places, levels, len, orders));
                continue;
            }
            for row in 0..len {
                let place = order.place(values[grid.cell(row, order.feature as usize)]);
                (values[grid.cell(row, column)], careful) = (place, careful | place.is_nan());
            }
        }
        let in_full = |row: usize, split: usize| {
            matrix.get(source(&self.rows, &self.picked, row), tree.feature(split)) > tree.threshold(split)
        };
        let cells = Cells::new(&self.values, self.grid, tree, careful.then_some(&in_full));
        walk(
            self.descent.get_or_insert_default(),
            &cells.ok_or_else(|| Error::Invalid("the block does not suit the tree".into()))?,
        )
    }

    /// Trees x rows: the leaves of a few rows in many trees.
    fn walk_trees(&mut self, trees: &[Arc<Tree>], matrix: &Matrix) -> Result<&[Link]> {
        let (len, grid, values) = (self.len(), self.grid, &self.values[..]);
        lengthen(&mut self.leaves, trees.len() * len)?;
        let leaves = &mut self.leaves[..trees.len() * len];
        if self.is_plain && !self.has_missing {
            interleave(trees, len, leaves, |walk, _, split| {
                split.is_exceeded_by(values[grid.cell(walk.row as usize, split.column())])
            });
        } else {
            interleave(trees, len, leaves, |walk, index, _| {
                let tree = &trees[walk.tree as usize];
                let feature = tree.feature(index);
                let in_full = || matrix.get(source(&self.rows, &self.picked, walk.row as usize), feature);
                tree.rounded_goes_right(index, values[grid.cell(walk.row as usize, feature)], in_full)
            });
        }
        Ok(leaves)
    }
}

/// [`crate::tree::LevelOrder::place`] for a column. Returns whether any of the first `len` is missing.
#[wide::simd]
fn place_levels<S: wide::Simd>(
    simd: S,
    places: &[f32],
    levels: &[f32],
    len: usize,
    placed: &mut [f32],
) -> bool {
    use wide::*;
    let Some(last) = places.len().checked_sub(1) else {
        placed[..len].fill(f32::NAN);
        return true;
    };
    for (levels, placed) in levels.as_chunks::<LANES>().0.iter().zip(placed.as_chunks_mut::<LANES>().0) {
        let levels = Floats::load_array_ref(simd, levels);
        let is_level = levels.simd_ge(0.0);
        let codes =
            is_level.select(levels, Floats::splat(simd, 0.0)).min(MAX_LEVELS as f32).to_int::<Ints<S>>();
        let found = Floats::from_fn(
            simd,
            #[inline(always)]
            |lane| places[(codes[lane] as u32 as usize).min(last)],
        );
        is_level.select(found, Floats::splat(simd, f32::NAN)).store_array(placed);
    }
    placed[..len].iter().fold(false, |any, place| any | place.is_nan())
}

/// The matrix's row for a row of a block.
#[inline]
fn source(rows: &Range<usize>, picked: &[usize], offset: usize) -> usize {
    picked.get(offset).map_or(rows.start + offset, |&row| row)
}

struct Walk<'a> {
    splits: &'a [Split],
    row: u32,
    tree: u32,
}

/// Takes every row down every tree, a step at a time, dropping walks that arrive without a branch.
#[inline(always)]
fn interleave(
    trees: &[Arc<Tree>],
    rows: usize,
    leaves: &mut [Link],
    goes_right: impl Fn(&Walk, usize, &Split) -> bool,
) {
    let (mut walks, mut going) = (Vec::with_capacity(leaves.len()), [0u64; INTERLEAVED / 64]);
    for (index, tree) in trees.iter().enumerate() {
        for row in 0..rows {
            leaves[walks.len()] = tree.root();
            going[walks.len() / 64] |= u64::from(!tree.root().is_leaf()) << (walks.len() % 64);
            walks.push(Walk { splits: &tree.parts().splits, row: row as u32, tree: index as u32 });
        }
    }
    while going != [0; INTERLEAVED / 64] {
        for ((going, walks), links) in going.iter_mut().zip(walks.chunks(64)).zip(leaves.chunks_mut(64)) {
            *going = set_bits(*going).fold(0, |going, bit| {
                let (walk, index) = (&walks[bit], links[bit].index());
                let split = &walk.splits[index];
                links[bit] = split.children[usize::from(goes_right(walk, index, split))];
                going | u64::from(!links[bit].is_leaf()) << bit
            });
        }
    }
}

//! Partial dependence: what a forest predicts for some rows, with a few features set to each point of a grid.
//!
//! A split asks either the rows or the points of one axis, and the others follow both of its branches. So what
//! reaches a node is always some rows times some points of each axis, and one bit set holds it. A *tile* of about
//! a thousand rows and all the points goes down each tree once. A node costs the same however many of them reach
//! it, and is passed over if none do. Nothing needs an axis to be in order, or to set only one feature.

mod ladder;
mod set;
mod tile;
mod walk;

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2};

use self::set::WORD;
use self::tile::{Layout, MOST_POINTS, Tile};
use self::walk::{OCTET, Octet, Tally, Walk};
use crate::error::{Result, collected, filled, lengthen, zeroed};
use crate::predict::Voting;
use crate::run::Progress;
use crate::simd::normalizer;
use crate::{Forest, MAX_ROWS, Matrix, Runner, ensure};

/// A tile has fewer rows where its ladders would have more rungs than this, or its rows more sums.
const MOST_RUNGS: usize = 1 << 19;
const MOST_SUMS: usize = 1 << 19;
/// An average over few tiles shares out the trees too, to make about this many jobs.
const JOBS: usize = 12;
/// Fewer trees than this do not repay building ladders once more, or sorting the rows.
const FEWEST_TREES: usize = 16;

/// The points along one side of a grid.
pub struct Axis<'a> {
    pub features: &'a [usize],
    /// Points x features.
    pub values: ArrayView2<'a, f64>,
}

impl Axis<'_> {
    fn len(&self) -> usize {
        self.values.nrows()
    }

    fn values_of(&self, feature: usize) -> Option<ArrayView1<'_, f64>> {
        self.features.iter().position(|&own| own == feature).map(|column| self.values.column(column))
    }
}

pub struct Dependence<'a, 'm> {
    pub forest: &'a Forest,
    pub voting: Voting,
    pub matrix: &'a Matrix<'m>,
    /// Those of the matrix to predict for.
    pub rows: &'a [u32],
    /// One or two. The grid has every pair of their points, and the last axis runs fastest.
    pub axes: &'a [Axis<'m>],
}

#[derive(Default)]
struct Scratch {
    walk: Walk,
    sums: Vec<Octet>,
}

impl Dependence<'_, '_> {
    /// Rows x width x grid, with the bits of [`Forest::predict`].
    pub fn individual(&self, runner: &Runner) -> Result<Vec<f64>> {
        let (per_row, order) = (self.check()?, self.alike_together(runner)?);
        let (trees, work) = (self.forest.trees(), self.work());
        let mut means = zeroed(order.len().saturating_mul(per_row))?;
        let mut unsorted = collected(means.chunks_mut(per_row))?;
        let mut sorted = collected(order.iter().map(|&place| std::mem::take(&mut unsorted[place as usize])))?;
        let tiles = order.len().div_ceil(self.most_rows().min(MOST_SUMS.div_ceil(per_row)));
        let tile_rows = order.len().div_ceil(tiles.next_multiple_of(runner.threads_for(work)));
        let jobs = order.chunks(tile_rows).zip(sorted.chunks_mut(tile_rows));
        runner.for_each(jobs, work, |scratch, (rows, means), progress| {
            let sums = self.sums(scratch, rows, 0..trees.len(), Tally::Rows, progress)?;
            for (row, means) in means.iter_mut().enumerate() {
                self.unpack(sums[row..].iter().step_by(rows.len()), trees.len() as f64, means);
            }
            Ok(())
        })?;
        Ok(means)
    }

    /// Width x grid: the mean over the rows, which may each have a weight.
    pub fn average(&self, weights: Option<&[f64]>, runner: &Runner) -> Result<Vec<f64>> {
        let (len, order) = (self.check()?, self.alike_together(runner)?);
        ensure!(weights.is_none_or(|weights| weights.len() == order.len()), "each row needs one weight");
        let total = weights.map_or(order.len() as f64, |weights| weights.iter().sum());
        ensure!(total > 0.0, "sample_weight is zero for every row that is used");
        // A power of two keeps the sums in range, and rounds nothing.
        let (unit, trees) = (normalizer(total), self.forest.trees().len());
        let weights = weights.map(|weights| collected(order.iter().map(|&row| weights[row as usize] * unit)));
        let weights = weights.transpose()?;

        // The jobs do not depend on the threads, and are added in order.
        let tile_rows = order.len().div_ceil(order.len().div_ceil(self.most_rows()));
        let tiles = order.len().div_ceil(tile_rows);
        let groups = JOBS.div_ceil(tiles).min(trees.div_ceil(FEWEST_TREES));
        let (jobs, mut means) = (tiles * groups, filled(0.0, len)?);
        let at_once = (MOST_SUMS / len).max(2 * runner.threads_for(usize::MAX));
        for first in (0..jobs).step_by(at_once) {
            let count = at_once.min(jobs - first);
            let parts = runner.map(count, self.work() / jobs * count, |scratch, job, progress| {
                let (tile, group) = ((first + job) / groups, (first + job) % groups);
                let rows = tile * tile_rows..order.len().min((tile + 1) * tile_rows);
                let tally =
                    weights.as_ref().map_or(Tally::Alike(unit), |all| Tally::Weighted(&all[rows.clone()]));
                let own = group * trees / groups..(group + 1) * trees / groups;
                let mut part = zeroed(len)?;
                self.unpack(self.sums(scratch, &order[rows], own, tally, progress)?.iter(), 1.0, &mut part);
                Ok(part)
            })?;
            for part in parts {
                means.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
            }
        }
        means.iter_mut().for_each(|sum| *sum /= total * unit * trees as f64);
        Ok(means)
    }

    /// Returns the length of width x grid.
    fn check(&self) -> Result<usize> {
        let (shape, columns) = (self.forest.shape(), self.matrix.columns());
        ensure!(
            columns == shape.features,
            "X has {columns} features, but the model expects {}",
            shape.features
        );
        let known = self.rows.iter().all(|&row| (row as usize) < self.matrix.rows());
        ensure!(known && (1..=MAX_ROWS).contains(&self.rows.len()), "the rows must be some of those of X");
        let whole = self.axes.iter().all(|axis| axis.len() > 0 && axis.values.ncols() == axis.features.len());
        ensure!(
            whole && (1..=2).contains(&self.axes.len()),
            "a grid needs one or two axes, with their values"
        );
        let mut features: Vec<_> = self.axes.iter().flat_map(|axis| axis.features).collect();
        features.sort_unstable();
        let distinct = features.is_sorted_by(|a, b| a < b) && features.last() < Some(&&columns);
        ensure!(distinct, "the features of a grid must be different ones of X");
        Ok(shape.width().saturating_mul(self.lines()).saturating_mul(self.line_len()))
    }

    /// A *line* of the grid runs along its last axis.
    fn line_len(&self) -> usize {
        self.axes[self.axes.len() - 1].len()
    }

    fn lines(&self) -> usize {
        if let [first, _] = self.axes { first.len() } else { 1 }
    }

    fn octets(&self) -> usize {
        self.line_len().div_ceil(OCTET)
    }

    fn most_rows(&self) -> usize {
        let dense_columns = if matches!(self.matrix, Matrix::Sparse(_)) { 1 } else { self.matrix.columns() };
        (Layout::new(self).rows.len() * WORD).min(MOST_RUNGS.div_ceil(dense_columns))
    }

    fn work(&self) -> usize {
        let trees = self.forest.trees();
        (self.rows.len() * trees.len()).saturating_mul(4 * trees[0].depth() + self.lines() * self.octets())
    }

    /// Places in `rows`, in the order of their paths down the first tree at the middle of the grid. Neighbours
    /// then take like paths in the other trees too, so that a tile reaches fewer nodes.
    fn alike_together(&self, runner: &Runner) -> Result<Vec<u32>> {
        let (trees, mut order) = (self.forest.trees(), collected(0..self.rows.len() as u32)?);
        if trees.len() < FEWEST_TREES || order.len() <= self.most_rows() {
            return Ok(order);
        }
        let path = |row: u32| {
            let (tree, mut link, mut path) = (&trees[0], trees[0].root(), 0u32);
            for bit in (0..u32::BITS).rev() {
                if link.is_leaf() {
                    break;
                }
                let feature = tree.feature(link.index());
                let middle = self.axes.iter().find_map(|axis| Some(axis.values_of(feature)?[axis.len() / 2]));
                let value = middle.unwrap_or_else(|| self.matrix.get(row as usize, feature));
                let right = tree.goes_right(link.index(), value);
                link = tree.parts().splits[link.index()].children[usize::from(right)];
                path |= u32::from(right) << bit;
            }
            path
        };
        let mut paths = zeroed(order.len())?;
        let jobs = paths.chunks_mut(1024).zip(self.rows.chunks(1024));
        runner.for_each(jobs, 100 * order.len(), |(): &mut (), (paths, rows), _| {
            paths.iter_mut().zip(rows).for_each(|(own, &row)| *own = path(row));
            Ok(())
        })?;
        order.sort_unstable_by_key(|&place| (paths[place as usize], place));
        Ok(order)
    }

    /// Width x lines x octets x rows (or one total), summed over some trees.
    fn sums<'s>(
        &self,
        Scratch { walk, sums }: &'s mut Scratch,
        rows: &[u32],
        trees: Range<usize>,
        tally: Tally,
        progress: &Progress,
    ) -> Result<&'s [Octet]> {
        let len = self.forest.shape().width() * self.lines() * self.octets() * tally.kept(rows.len());
        lengthen(sums, len)?;
        let (sums, layout, line_len) = (&mut sums[..len], &Layout::new(self), self.line_len());
        sums.fill(Octet::default());
        let pieces = |len: usize| (0..len).step_by(MOST_POINTS).map(move |at| at..len.min(at + MOST_POINTS));
        for lines in pieces(self.lines()) {
            for points in pieces(line_len) {
                let tile = Tile { question: self, layout, rows, points: [points, lines.clone()] };
                walk.add(&tile, &self.forest.trees()[trees.clone()], tally, sums, progress)?;
            }
        }
        Ok(sums)
    }

    /// Writes width x grid, without the padding that ends each line.
    fn unpack<'s>(&self, mut sums: impl Iterator<Item = &'s Octet>, divisor: f64, values: &mut [f64]) {
        for line in values.chunks_exact_mut(self.line_len()) {
            for (values, sums) in line.chunks_mut(OCTET).zip(&mut sums) {
                let quotients = sums.0.map(|sum| sum / divisor);
                match values.first_chunk_mut() {
                    Some(whole) => *whole = quotients,
                    None => values.copy_from_slice(&quotients[..values.len()]),
                }
            }
        }
    }
}

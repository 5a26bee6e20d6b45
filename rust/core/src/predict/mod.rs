//! Predictions. Threads split the rows and every row adds up its trees in order, so the bits do not
//! depend on the number of threads.

mod block;
mod classes;
mod descent;
mod detours;
mod grid;
mod leaf_rows;
mod paths;
mod stages;
mod top;

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

pub use block::Block;
pub(crate) use detours::Detours;
pub(crate) use leaf_rows::Members;
pub use leaf_rows::{LeafRows, leaf_rows};
pub use paths::Paths;

use crate::error::{Result, collected, filled, with_room, zeroed};
use crate::run::Progress;
use crate::tree::Link;
use crate::{Forest, Matrix, Runner, Tree};

/// A block's values and sums should fit the second cache. But each block reads the trees anew, so large trees get
/// larger blocks, and so do sparse rows, of which little is ever read.
const BLOCK_BYTES: usize = 1 << 20;
const BYTES_PER_LEAF: usize = 64;
const MAX_BLOCK_BYTES: usize = 1 << 23;
const MAX_BLOCK_ROWS: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Voting {
    /// Each tree gives its class fractions, or its value.
    Soft,
    /// Each tree gives one vote to the first of its most frequent classes.
    Hard,
}

impl Forest {
    /// Rows x width: the mean over the trees.
    pub fn predict(&self, matrix: &Matrix, voting: Voting, runner: &Runner) -> Result<Vec<f64>> {
        self.map_blocks(matrix, self.shape().width(), runner, |block, (): &mut (), means, progress| {
            add_all_votes(block, self.trees(), matrix, voting, means, progress)?;
            means.iter_mut().for_each(|sum| *sum /= self.trees().len() as f64);
            Ok(())
        })
    }

    /// Rows x trees x outputs: each tree's value, or the number of its class.
    pub fn predict_trees(&self, matrix: &Matrix, runner: &Runner) -> Result<Vec<f64>> {
        let (shape, trees) = (self.shape(), self.trees());
        let per_row = trees.len() * shape.outputs;
        self.map_blocks(matrix, per_row, runner, |block, value: &mut Vec<f64>, out, progress| {
            block.walk_all(trees, matrix, progress, |index, leaves| {
                for (leaf, out) in leaves.iter().zip(out.chunks_exact_mut(per_row)) {
                    let out = &mut out[index * shape.outputs..];
                    if shape.classes.is_empty() {
                        trees[index].parts().leaves.values.for_each(
                            leaf.index(),
                            shape.outputs,
                            |output, value| out[output] = value,
                        );
                    } else {
                        for_each_winner(&trees[index], *leaf, value, |output, classes, class| {
                            out[output] = (class - classes.start) as f64
                        });
                    }
                }
            })
        })
    }

    /// Rows x trees: the node ids of the leaves.
    pub fn apply(&self, matrix: &Matrix, runner: &Runner) -> Result<Vec<i64>> {
        self.number_nodes(runner)?;
        let ids = self.trees().iter().map(|tree| tree.node_ids()).collect::<Result<Vec<_>>>()?;
        self.name_leaves(matrix, runner, |tree, leaf| ids[tree].leaves[leaf].into())
    }

    /// The node ids of each tree's leaves in turn, rising, and where each leaf is among them.
    pub fn leaves_by_id(&self, runner: &Runner) -> Result<(Vec<i64>, Vec<Vec<i64>>)> {
        self.number_nodes(runner)?;
        let (mut all, mut places) =
            (with_room(self.trees().iter().map(|tree| tree.leaf_count()).sum())?, Vec::new());
        for tree in self.trees() {
            let (ids, mut own) = (&tree.node_ids()?.leaves, filled(0, tree.leaf_count())?);
            let mut order = collected(0..ids.len())?;
            order.sort_by_key(|&leaf| ids[leaf]);
            for leaf in order {
                own[leaf] = all.len() as i64;
                all.push(ids[leaf].into());
            }
            places.push(own);
        }
        Ok((all, places))
    }

    /// Rows x trees: `name(tree, leaf)` for the leaf that each row reaches.
    pub fn name_leaves<Name: bytemuck::Zeroable + Send>(
        &self,
        matrix: &Matrix,
        runner: &Runner,
        name: impl Fn(usize, usize) -> Name + Sync,
    ) -> Result<Vec<Name>> {
        let trees = self.trees();
        self.map_blocks(matrix, trees.len(), runner, |block, (): &mut (), out, progress| {
            block.walk_all(trees, matrix, progress, |index, leaves| {
                leaves
                    .iter()
                    .zip(out.chunks_exact_mut(trees.len()))
                    .for_each(|(leaf, out)| out[index] = name(index, leaf.index()));
            })
        })
    }

    /// Has every tree work out its node ids, which it then keeps.
    fn number_nodes(&self, runner: &Runner) -> Result<()> {
        let unnumbered = self.trees().iter().filter(|tree| !tree.knows_node_ids());
        let work = unnumbered.map(|tree| 10 * tree.leaf_count()).sum();
        runner.for_each(self.trees().iter(), work, |(): &mut (), tree, _| tree.node_ids().map(drop))
    }

    /// Loads the matrix block by block, and has `job` fill in the `per_row` outputs of each row.
    pub fn map_blocks<Output: bytemuck::Zeroable + Send, Scratch: Default>(
        &self,
        matrix: &Matrix,
        per_row: usize,
        runner: &Runner,
        job: impl Fn(&mut Block, &mut Scratch, &mut [Output], &Progress) -> Result<()> + Sync,
    ) -> Result<Vec<Output>> {
        let (rows, shape) = (matrix.rows(), self.shape());
        let mut outputs = zeroed(rows.saturating_mul(per_row))?;
        let work =
            rows.saturating_mul(self.trees().len() * (self.trees()[0].depth() + 4) + shape.features / 8);
        let threads = runner.threads_for(work);
        let bytes = match matrix {
            Matrix::Sparse(_) => MAX_BLOCK_BYTES,
            _ => (BYTES_PER_LEAF * self.trees()[0].leaf_count()).clamp(BLOCK_BYTES, MAX_BLOCK_BYTES),
        };
        let fitting = (bytes / (4 * shape.features + 8 * shape.width())).clamp(1, MAX_BLOCK_ROWS);
        // Equal blocks, as many for each thread.
        let block_rows = rows.div_ceil(rows.div_ceil(fitting).next_multiple_of(threads).max(1)).max(1);
        let blocks = outputs.chunks_mut(block_rows * per_row).enumerate();
        runner.for_each(
            blocks,
            work,
            |(block, scratch): &mut (Block, Scratch), (index, outputs), progress| {
                block.load(self, matrix, index * block_rows..rows.min((index + 1) * block_rows))?;
                job(block, scratch, outputs, progress)
            },
        )?;
        Ok(outputs)
    }
}

/// Adds the votes of some trees to rows x width sums.
fn add_all_votes(
    block: &mut Block,
    trees: &[Arc<Tree>],
    matrix: &Matrix,
    voting: Voting,
    sums: &mut [f64],
    progress: &Progress,
) -> Result<()> {
    let mut value = Vec::new();
    block.walk_all(trees, matrix, progress, |index, leaves| {
        add_votes(&trees[index], leaves.iter().copied().enumerate(), voting, &mut value, sums)
    })
}

/// Adds one tree's votes for `(row, leaf)` pairs to rows x width sums.
#[inline(always)]
pub(crate) fn add_votes(
    tree: &Tree,
    leaves: impl Iterator<Item = (usize, Link)>,
    voting: Voting,
    value: &mut Vec<f64>,
    sums: &mut [f64],
) {
    let (width, values) = (tree.width(), &tree.parts().leaves.values);
    if voting == Voting::Hard && !tree.shape().classes.is_empty() {
        leaves.for_each(|(row, leaf)| {
            for_each_winner(tree, leaf, value, |_, _, class| sums[row * width + class] += 1.0)
        });
        return;
    }
    // A known width unrolls the loop over a value.
    match width {
        1 => leaves.for_each(|(row, leaf)| values.for_each(leaf.index(), 1, |_, value| sums[row] += value)),
        2 => leaves.for_each(|(row, leaf)| {
            values.for_each(leaf.index(), 2, |index, value| sums[row * 2 + index] += value)
        }),
        _ => leaves.for_each(|(row, leaf)| {
            values.for_each(leaf.index(), width, |index, value| sums[row * width + index] += value)
        }),
    }
}

/// Calls `visit(index, number)` with what a leaf adds to a row's sums: its value, or 1 for each winning class.
#[inline(always)]
pub(crate) fn for_each_vote(
    tree: &Tree,
    leaf: usize,
    voting: Voting,
    scratch: &mut Vec<f64>,
    mut visit: impl FnMut(usize, f64),
) {
    if voting == Voting::Hard && !tree.shape().classes.is_empty() {
        for_each_winner(tree, Link::leaf(leaf), scratch, |_, _, class| visit(class, 1.0));
    } else {
        tree.parts().leaves.values.for_each(leaf, tree.width(), visit);
    }
}

/// Calls `visit(output, its classes, the winner)` with the first most frequent class of each output.
#[inline(always)]
pub(crate) fn for_each_winner(
    tree: &Tree,
    leaf: Link,
    value: &mut Vec<f64>,
    mut visit: impl FnMut(usize, Range<usize>, usize),
) {
    let (shape, values, width) = (tree.shape(), &tree.parts().leaves.values, tree.width());
    if shape.outputs == 1 {
        let mut winner = (0, 0.0);
        values.for_each(leaf.index(), width, |class, share| {
            winner = select_unpredictable(share > winner.1, (class, share), winner)
        });
        return visit(0, 0..width, winner.0);
    }
    value.clear();
    value.resize(width, 0.0);
    values.for_each(leaf.index(), width, |class, share| value[class] = share);
    for (output, classes) in shape.output_ranges().enumerate() {
        visit(output, classes.clone(), classes.start + first_highest(&value[classes]).0);
    }
}

/// Also returns its lead over the next.
#[inline]
fn first_highest(values: &[f64]) -> (usize, f64) {
    let (mut best, mut highest, mut next) = (0, values[0], f64::NEG_INFINITY);
    for (index, &value) in values.iter().enumerate().skip(1) {
        let (low, high) = if value > highest { (highest, value) } else { (value, highest) };
        (best, highest, next) =
            (select_unpredictable(value > highest, index, best), high, if low > next { low } else { next });
    }
    (best, highest - next)
}

//! Means over some of the trees: the first few, or those that left a training row out.

use super::grid::WORD_ROWS;
use super::{Voting, add_votes};
use crate::error::{Result, filled, with_room};
use crate::forest::RowSet;
use crate::simd::set_bits;
use crate::tree::Link;
use crate::{Bagging, CriterionKind, Forest, Matrix, Runner, Tree, ensure};

impl Forest {
    /// Rows x stages x width: the mean over the first `stage` trees, for rising stages. With a bagging, the
    /// matrix is the training data and a row counts only the trees that left it out; NaN if none did.
    pub fn predict_stages(
        &self,
        matrix: &Matrix,
        stages: &[usize],
        voting: Voting,
        out_of_bag: Option<&Bagging>,
        runner: &Runner,
    ) -> Result<Vec<f64>> {
        self.mean_by_stage(matrix, stages, out_of_bag, runner, |tree, _, reached, value, sums| {
            add_votes(tree, reached.iter().map(|&(row, leaf)| (row as usize, leaf)), voting, value, sums)
        })
    }

    /// Rows x outputs: how far the training targets in a row's leaves lie from its prediction, which `means`
    /// holds. That is the distance to a leaf's value, or the scatter within it if more. Several outputs share one
    /// impurity, so they go by the distance alone.
    pub fn spreads(
        &self,
        matrix: &Matrix,
        means: &[f64],
        out_of_bag: Option<&Bagging>,
        runner: &Runner,
    ) -> Result<Vec<f64>> {
        let width = self.shape().width();
        ensure!(means.len() == matrix.rows() * width, "each row needs its prediction");
        self.mean_by_stage(
            matrix,
            &[self.trees().len()],
            out_of_bag,
            runner,
            |tree, first, reached, _, sums| {
                let (parts, means) = (tree.parts(), &means[first * width..]);
                for &(row, leaf) in reached {
                    let impurity = if width == 1 { parts.leaves.impurity(leaf.index()) } else { 0.0 };
                    parts.leaves.values.for_each(leaf.index(), width, |output, value| {
                        let scatter = match parts.criterion {
                            CriterionKind::AbsoluteError => impurity,
                            CriterionKind::Poisson => (2.0 * value * impurity).abs().sqrt(),
                            _ => impurity.abs().sqrt(),
                        };
                        let cell = row as usize * width + output;
                        // The variance of targets near the limit overflows.
                        sums[cell] +=
                            (value - means[cell]).abs().max(if scatter.is_finite() { scatter } else { 0.0 });
                    });
                }
            },
        )
    }

    /// The rows that each of the first `count` trees left out.
    pub(crate) fn left_out(
        &self,
        matrix: &Matrix,
        bagging: &Bagging,
        count: usize,
        runner: &Runner,
    ) -> Result<Vec<RowSet>> {
        let (given, rows) = (matrix.rows(), bagging.rows);
        ensure!(given == rows, "X has {given} rows, but the forest was fitted on {rows}");
        ensure!(bagging.seeds.len() >= count, "the bagging has too few seeds");
        let bags = bagging.bags()?;
        runner.map(count, count * (2000 + 4 * rows), |(): &mut (), tree, progress| {
            bags.out_of_bag(tree, progress)
        })
    }

    /// `add(tree, first row of the block, (place in the block, leaf) of each row that counts, scratch, sums)`.
    fn mean_by_stage(
        &self,
        matrix: &Matrix,
        stages: &[usize],
        out_of_bag: Option<&Bagging>,
        runner: &Runner,
        add: impl Fn(&Tree, usize, &[(u32, Link)], &mut Vec<f64>, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let (width, trees) = (self.shape().width(), self.trees());
        let rising = stages.first() > Some(&0) && stages.is_sorted() && stages.last() <= Some(&trees.len());
        ensure!(rising, "the stages must rise from 1 to at most {} trees", trees.len());
        let left_out =
            out_of_bag.map(|bagging| self.left_out(matrix, bagging, stages[stages.len() - 1], runner));
        let (left_out, per_row) = (left_out.transpose()?, stages.len() * width);
        self.map_blocks(matrix, per_row, runner, |block, value: &mut Vec<f64>, means, progress| {
            let (rows, mut done) = (block.rows(), 0);
            let (mut sums, mut voters) = (filled(0.0, rows.len() * width)?, filled(0u32, rows.len())?);
            let mut reached = with_room(rows.len())?;
            for (index, &stage) in stages.iter().enumerate() {
                for (number, tree) in trees.iter().enumerate().take(stage).skip(done) {
                    let wanted = |rows: std::ops::Range<usize>| match &left_out {
                        Some(sets) => sets[number].bits(rows),
                        None => u64::MAX >> (WORD_ROWS - rows.len()),
                    };
                    let leaves = block.walk(tree, matrix, wanted)?;
                    reached.clear();
                    for first in rows.clone().step_by(WORD_ROWS) {
                        for bit in set_bits(wanted(first..rows.end.min(first + WORD_ROWS))) {
                            let row = first - rows.start + bit;
                            reached.push((row as u32, leaves[row]));
                            voters[row] += 1;
                        }
                    }
                    add(tree, rows.start, &reached, value, &mut sums);
                    progress.tick(reached.len() * tree.depth())?;
                }
                done = stage;
                for ((means, sums), &voters) in
                    means.chunks_exact_mut(per_row).zip(sums.chunks_exact(width)).zip(&voters)
                {
                    let means = means[index * width..].iter_mut();
                    means.zip(sums).for_each(|(mean, sum)| *mean = sum / f64::from(voters));
                }
            }
            Ok(())
        })
    }
}

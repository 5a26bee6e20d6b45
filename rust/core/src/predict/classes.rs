//! Predicts classes. A row stops asking once the trees that are left cannot change its winner.

use super::block::{Block, FEW_ROWS};
use super::{Voting, first_highest};
use crate::error::{Result, lengthen};
use crate::{Forest, Matrix, Runner, Shape};

/// After these percentages of the trees, the rows that are decided leave. None can be before half.
const STAGES: [usize; 6] = [53, 59, 67, 77, 88, 100];
/// A stage of fewer trees would save less than it costs.
const FEWEST_TREES: usize = 4;
/// So would loading dense rows again, with more than this many features for each tree that is left.
const RELOADED_PER_TREE: usize = 32;

#[derive(Default)]
struct Scratch {
    /// The matrix's rows that are not decided, and their sums of votes.
    rows: Vec<usize>,
    sums: Vec<f64>,
}

impl Forest {
    /// Rows x outputs: the first class with the highest mean.
    pub fn predict_classes(&self, matrix: &Matrix, voting: Voting, runner: &Runner) -> Result<Vec<i64>> {
        let (shape, width, trees) = (self.shape(), self.shape().width(), self.trees());
        let swing = self.swing();
        // Each addition rounds by at most this share of the largest sum, and so does the division.
        let rounding = 4.0 * f64::EPSILON * swing * (trees.len() as f64).powi(2);
        let reloaded = if matches!(matrix, Matrix::Sparse(_)) { 0 } else { shape.features };
        let fewest_left = FEWEST_TREES.max(reloaded / RELOADED_PER_TREE);
        self.map_blocks(matrix, shape.outputs, runner, |block: &mut Block, scratch, classes, progress| {
            let (Scratch { rows, sums }, first, mut done) = (scratch, block.rows().start, 0);
            rows.splice(.., block.rows());
            lengthen(sums, rows.len() * width)?;
            sums[..rows.len() * width].fill(0.0);
            for stage in STAGES.map(|percent| (percent * trees.len()).div_ceil(100)) {
                let stage = if rows.len() < FEW_ROWS { trees.len() } else { stage };
                if stage < trees.len() && (stage - done < FEWEST_TREES || trees.len() - stage < fewest_left) {
                    continue;
                }
                super::add_all_votes(block, &trees[done..stage], matrix, voting, sums, progress)?;
                if stage == trees.len() {
                    sums[..rows.len() * width].iter_mut().for_each(|sum| *sum /= stage as f64);
                }
                let (needed, mut kept) = ((trees.len() - stage) as f64 * swing + rounding, 0);
                for index in 0..rows.len() {
                    let (row, own) = (rows[index], index * width..(index + 1) * width);
                    let lead = note_winners(
                        shape,
                        &sums[own.clone()],
                        &mut classes[(row - first) * shape.outputs..],
                    );
                    rows[kept] = row;
                    own.zip(kept * width..).for_each(|(from, to)| sums[to] = sums[from]);
                    kept += if lead > needed { 0 } else { 1 };
                }
                if stage == trees.len() || kept == 0 {
                    break;
                }
                if kept < rows.len() {
                    rows.truncate(kept);
                    block.load_picked(self, matrix, rows.iter().copied(), None)?;
                }
                done = stage;
            }
            Ok(())
        })
    }
}

/// Writes each output's winner, and returns the least lead that any has.
#[inline(always)]
fn note_winners(shape: &Shape, sums: &[f64], winners: &mut [i64]) -> f64 {
    if let ([no, yes], 1) = (sums, shape.outputs) {
        winners[0] = (yes > no).into();
        return (yes - no).abs();
    }
    shape.output_ranges().zip(winners).fold(f64::INFINITY, |least, (classes, winner)| {
        let (best, lead) = first_highest(&sums[classes]);
        *winner = best as i64;
        least.min(lead)
    })
}

//! Breiman's permutation importance: what each tree loses on its out-of-bag rows when a feature is shuffled.
//!
//! The rows are put in a random ring, and each takes the shuffled feature from the next. One ring serves
//! all features, no row is handed its own value, and lender and borrower are loaded together.

use crate::error::{Result, collected, filled, lengthen, with_room};
use crate::predict::for_each_winner;
use crate::predict::{Block, Detours};
use crate::random::NumpyRandom;
use crate::run::Progress;
use crate::simd::normalizer;
use crate::tree::Link;
use crate::{Bagging, Forest, Matrix, Runner, Tree, ensure};

/// Blocks have fewer rows where they would have more cells than this.
const BLOCK_CELLS: usize = 1 << 20;

pub struct Shuffles<'a> {
    /// The forest's own.
    pub bagging: &'a Bagging,
    /// One for each tree.
    pub seeds: &'a [u32],
    pub repeats: usize,
}

/// The right answers, and what a wrong one costs.
struct Truth<'a> {
    /// Rows x outputs: class numbers, or targets times their output's scale.
    targets: Vec<f64>,
    /// For each output: a power of two that keeps squares in range, and the cost of a squared error of 1.
    scales: Vec<(f64, f64)>,
    weights: Option<&'a [f64]>,
    classify: bool,
}

impl<'a> Truth<'a> {
    fn new(given: &Matrix, weights: Option<&'a [f64]>, classify: bool) -> Result<Self> {
        let (rows, outputs) = (given.rows(), given.columns());
        let mut targets =
            collected((0..rows * outputs).map(|cell| given.get(cell / outputs, cell % outputs)))?;
        let mut scales = filled((1.0, 1.0 / outputs as f64), outputs)?;
        for (output, (scale, cost)) in scales.iter_mut().enumerate().filter(|_| !classify) {
            let largest = targets[output..]
                .iter()
                .step_by(outputs)
                .fold(f64::MIN_POSITIVE, |most, y| most.max(y.abs()));
            *scale = normalizer(largest);
            targets[output..].iter_mut().step_by(outputs).for_each(|target| *target *= *scale);
            // Measured from the first row, so that a constant target has no variance at all.
            let column = targets[output..].iter().step_by(outputs).map(|target| target - targets[output]);
            let mean = column.clone().sum::<f64>() / rows as f64;
            let variance = column.map(|target| (target - mean).powi(2)).sum::<f64>() / rows as f64;
            *cost = if variance > 0.0 { *cost / variance } else { 0.0 };
        }
        Ok(Self { targets, scales, weights, classify })
    }

    /// Leaves x outputs: what a tree answers, in the terms of `targets`.
    fn answers(&self, tree: &Tree) -> Result<Vec<f64>> {
        let (outputs, mut value) = (self.scales.len(), Vec::new());
        let mut answers = filled(0.0, tree.leaf_count() * outputs)?;
        for (leaf, answer) in answers.chunks_exact_mut(outputs).enumerate() {
            if self.classify {
                for_each_winner(tree, Link::leaf(leaf), &mut value, |output, classes, class| {
                    answer[output] = (class - classes.start) as f64;
                });
            } else {
                let values = &tree.parts().leaves.values;
                values
                    .for_each(leaf, outputs, |output, value| answer[output] = value * self.scales[output].0);
            }
        }
        Ok(answers)
    }

    fn weight(&self, row: u32) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row as usize])
    }

    #[inline(always)]
    fn loss(&self, row: u32, answers: &[f64], leaf: Link) -> f64 {
        let outputs = self.scales.len();
        // Class numbers that differ do so by at least 1, so a cap turns squared error into error rate.
        let cap = if self.classify { 1.0 } else { f64::INFINITY };
        let loss = |output: usize| {
            let error =
                answers[leaf.index() * outputs + output] - self.targets[row as usize * outputs + output];
            (error * error).min(cap) * self.scales[output].1
        };
        self.weight(row) * if outputs == 1 { loss(0) } else { (0..outputs).map(loss).sum() }
    }
}

/// Trees x features: the fall in accuracy, or in R² against the variance of all the targets, averaged over
/// the outputs. Trees with fewer than two out-of-bag rows, or with no weight on them, are left out.
pub fn permutation_importance(
    forest: &Forest,
    matrix: &Matrix,
    targets: &Matrix,
    weights: Option<&[f64]>,
    shuffles: &Shuffles,
    runner: &Runner,
) -> Result<Vec<f64>> {
    let (trees, shape, rows) = (forest.trees(), forest.shape(), shuffles.bagging.rows);
    let same_rows = [matrix.rows(), targets.rows(), weights.map_or(rows, <[f64]>::len)] == [rows; 3];
    let same_columns = (matrix.columns(), targets.columns()) == (shape.features, shape.outputs);
    ensure!(same_rows && same_columns, "the data does not have the shape of the training data");
    ensure!(
        [shuffles.seeds.len(), shuffles.bagging.seeds.len()] == [trees.len(); 2],
        "each tree needs one seed"
    );
    let (bags, truth) = (shuffles.bagging.bags()?, Truth::new(targets, weights, !shape.classes.is_empty())?);

    let work = (trees.len() * rows).saturating_mul(shuffles.repeats.saturating_mul(100));
    let falls = runner.map(trees.len(), work, |scratch: &mut Scratch, index, progress| {
        let (left_out, mut ring, mut len) = (bags.out_of_bag(index, progress)?, filled(0, rows + 1)?, 0);
        for row in 0..rows {
            ring[len] = row as u32;
            len += usize::from(left_out.contains(row));
        }
        let weight: f64 = ring[..len].iter().map(|&row| truth.weight(row)).sum();
        if len < 2 || weight == 0.0 {
            return Ok(Vec::new());
        }
        let (tree, mut random) = (&trees[index], NumpyRandom::new(shuffles.seeds[index]));
        let (answers, orders) = (truth.answers(tree)?, &tree.parts().orders);
        let mut falls = filled(0.0, shape.features + orders.len())?;
        let mut is_read = filled(false, shape.features)?;
        (0..tree.leaf_count() - 1).for_each(|split| is_read[tree.feature(split)] = true);
        orders.iter().for_each(|order| is_read[order.feature as usize] = true);
        scratch.features.splice(.., (0..shape.features).filter(|&feature| is_read[feature]));
        for _ in 0..shuffles.repeats {
            (1..len).rev().for_each(|last| ring.swap(last, random.below(last as u32 + 1) as usize));
            ring[len] = ring[0];
            scratch.add_falls(
                (forest, tree),
                matrix,
                &ring[..=len],
                (&truth, &answers),
                &mut falls,
                progress,
            )?;
        }
        for (order, column) in orders.iter().zip(shape.features..) {
            falls[order.feature as usize] += falls[column];
        }
        falls.truncate(shape.features);
        falls.iter_mut().for_each(|fall| *fall /= weight * shuffles.repeats as f64);
        Ok(falls)
    })?;
    let mut all = with_room(falls.iter().map(Vec::len).sum())?;
    all.extend(falls.into_iter().flatten());
    Ok(all)
}

#[derive(Default)]
struct Scratch {
    block: Block,
    detours: Detours,
    losses: Vec<f64>,
    /// Those that the tree reads.
    features: Vec<usize>,
}

impl Scratch {
    /// Adds to each column what its detours cost. The ring ends with its first row again.
    fn add_falls(
        &mut self,
        (forest, tree): (&Forest, &Tree),
        matrix: &Matrix,
        ring: &[u32],
        (truth, answers): (&Truth, &[f64]),
        falls: &mut [f64],
        progress: &Progress,
    ) -> Result<()> {
        let block_rows = (BLOCK_CELLS / falls.len()).clamp(1, Detours::MAX_ROWS / 3);
        lengthen(&mut self.losses, block_rows)?;
        for first in (0..ring.len() - 1).step_by(block_rows) {
            let rows = &ring[first..ring.len().min(first + block_rows + 1)];
            self.block.load_picked(
                forest,
                matrix,
                rows.iter().map(|&row| row as usize),
                Some(&self.features),
            )?;
            let (leaves, detours) = self.detours.walk(&mut self.block, tree, matrix, 0..rows.len() - 1)?;
            for ((loss, &row), &leaf) in self.losses.iter_mut().zip(rows).zip(leaves) {
                *loss = truth.loss(row, answers, leaf);
            }
            for detour in detours {
                let place = detour.row as usize;
                falls[detour.column as usize] +=
                    truth.loss(rows[place], answers, detour.leaf) - self.losses[place];
            }
            progress.tick(rows.len() * 8 * tree.depth())?;
        }
        Ok(())
    }
}

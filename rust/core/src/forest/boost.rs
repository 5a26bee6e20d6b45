//! Boosting with honest scores: rounds of small trees on the residuals, once for each fold of the rows.
//!
//! A *chain* holds out one fold, and adds trees that fit its own residuals on the other rows. Nothing in it has
//! seen that fold, so the chains' answers for their folds are true held-out predictions. They say when to stop.
//! Residuals from out-of-bag predictions would not do: those of a row's neighbours depend on its target.
//!
//! A tree takes its splits from the residuals of a sample. Its leaves then take a Newton step on all the chain's
//! rows: the sum of the residuals over the sum of the curvatures, which a ridge keeps from being small.
//!
//! A *score* is a number for regression, the log-odds for two classes, or a logit for each of more.

use std::sync::Arc;

use super::train::{Prepared, grow_tree};
use super::{Bagging, Draw, Forest, Task};
use crate::error::{Result, collected, filled, lengthen, push, with_room};
use crate::grow::Grower;
use crate::run::Progress;
use crate::{Matrix, Runner, Settings, Table, Targets, Tree, ensure};

/// Probabilities stay this far from 0 and 1, from which they could not return.
const LEAST_PROBABILITY: f64 = 1e-12;
/// No leaf moves a logit further, before the rate is applied.
const LONGEST_STEP: f64 = 8.0;
/// A round helps if it lowers the held-out loss by this share.
const LEAST_GAIN: f64 = 1e-4;

pub struct Boosting<'a> {
    pub table: &'a Table,
    /// One output. Numbers should be of about unit size.
    pub targets: Targets<'a>,
    /// Of the rounds in turn, again and again.
    pub settings: Vec<Settings>,
    /// By folds, with a seed for each tree of the most rounds. Weights should have a mean of about 1.
    pub bagging: Bagging,
    /// The share of each Newton step that is taken.
    pub rate: f64,
    pub ridge: f64,
    /// It stops after this many rounds that do not help.
    pub patience: usize,
}

pub struct Boosted {
    /// Round by round, up to the best. Its mean is the chains' mean score, less that of a constant model.
    pub forest: Forest,
    /// Rows x scores: the same from the one chain that held the row out.
    pub held_out: Vec<f64>,
}

/// What all chains learn.
struct Lesson<'a> {
    boosting: &'a Boosting<'a>,
    folds: &'a [u32],
    /// The length of a score.
    width: usize,
    classifies: bool,
    /// Rows x width: the targets, or 1 for a row's class.
    truth: Vec<f64>,
    weights: Vec<f64>,
}

#[derive(Default)]
struct Chain {
    grower: Grower,
    /// Rows x width: the truth less the predicted number or probability.
    residuals: Vec<f64>,
    /// The rows of its fold, their scores, and those at the best round.
    held_out: Vec<u32>,
    scores: Vec<f64>,
    best_scores: Vec<f64>,
    loss: f64,
    trees: Vec<Arc<Tree>>,
    /// Leaves x width, for each tree.
    steps: Vec<Vec<f64>>,
    /// Leaves x width: sums of residuals and of curvatures.
    sums: Vec<[f64; 2]>,
}

/// The matrix holds the table's rows. Nothing if no round helps.
pub fn boost(boosting: &Boosting, matrix: &Matrix, runner: &Runner) -> Result<Option<Boosted>> {
    ensure!(
        !boosting.settings.is_empty() && matrix.rows() == boosting.bagging.rows,
        "boosting needs settings and its rows"
    );
    let lesson = Lesson::new(boosting)?;
    let task = Task {
        table: boosting.table,
        targets: Targets::Numbers(&lesson.truth, lesson.width),
        settings: boosting.settings[0].clone(),
        bagging: boosting.bagging.clone(),
        rows: None,
        leaf_budgets: None,
    };
    let mut prepared = Prepared::new(&task)?;
    prepared.target_scale = 1.0;
    boosting.settings.iter().try_for_each(|settings| settings.check(&prepared.shape))?;
    let (count, rows) = (prepared.bags.folds(), task.bagging.rows);
    let mut chains = (0..count).map(|fold| Chain::new(&lesson, fold)).collect::<Result<Vec<_>>>()?;
    let total_loss = |chains: &[Chain]| chains.iter().map(|chain| chain.loss).sum::<f64>();
    let (mut least_loss, mut best_rounds) = (total_loss(&chains), 0);

    let work = count * (4000 + rows * (20 + 4 * task.settings.max_features.min(1000)));
    let (most_rounds, mut leaves) = (task.bagging.seeds.len() / count, Vec::new());
    for round in 0..=most_rounds {
        // One visit to a chain finishes its last tree and grows the next, which halves the waits for threads.
        runner.uncounted(|runner| {
            runner.for_each(
                chains.iter_mut().enumerate(),
                work,
                |own: &mut Vec<u32>, (fold, chain), progress| {
                    if round > 0 {
                        lengthen(own, rows)?;
                        own.iter_mut()
                            .zip(leaves.chunks_exact(count))
                            .for_each(|(own, all): (_, &[u32])| *own = all[fold]);
                        chain.step(&lesson, fold, &own[..rows])?;
                    }
                    if round < most_rounds {
                        let settings = &boosting.settings[round % boosting.settings.len()];
                        chain.grow(&prepared, round * count + fold, lesson.width, settings, progress)?;
                    }
                    Ok(())
                },
            )
        })?;
        if total_loss(&chains) < (1.0 - LEAST_GAIN) * least_loss {
            (least_loss, best_rounds) = (total_loss(&chains), round);
            chains.iter_mut().for_each(|chain| chain.best_scores.copy_from_slice(&chain.scores));
        }
        if round == most_rounds || round >= best_rounds + boosting.patience {
            break;
        }
        let latest = Forest::new(collected(chains.iter().map(|chain| Arc::clone(&chain.trees[round])))?)?;
        leaves = runner.uncounted(|runner| latest.name_leaves(matrix, runner, |_, leaf| leaf as u32))?;
        runner.report(count)?;
    }
    (best_rounds > 0).then(|| gather(&chains, best_rounds, &lesson)).transpose()
}

fn gather(chains: &[Chain], rounds: usize, lesson: &Lesson) -> Result<Boosted> {
    let (mut trees, mut held_out) = (with_room(rounds * chains.len())?, filled(0.0, lesson.truth.len())?);
    for round in 0..rounds {
        for chain in chains {
            // A forest takes the mean of its trees, and a chain their sum.
            let values = collected(chain.steps[round].iter().map(|step| step * rounds as f64))?;
            trees.push(Arc::new(chain.trees[round].with_values(values)?));
        }
    }
    for chain in chains {
        for (&row, score) in chain.held_out.iter().zip(chain.best_scores.chunks_exact(lesson.width)) {
            held_out[row as usize * lesson.width..][..lesson.width].copy_from_slice(score);
        }
    }
    Ok(Boosted { forest: Forest::new(trees)?, held_out })
}

impl<'a> Lesson<'a> {
    fn new(boosting: &'a Boosting<'a>) -> Result<Self> {
        let (bagging, rows) = (&boosting.bagging, boosting.bagging.rows);
        let Draw::Folds { folds, .. } = &bagging.draw else {
            return Err(crate::Error::Invalid("boosting needs a bagging by folds".into()));
        };
        let (truth, width, classifies) = match boosting.targets {
            Targets::Numbers(numbers, _) => (collected(numbers.iter().copied())?, 1, false),
            Targets::Classes(classes, sizes) => {
                // Of two classes, the second speaks for both.
                let size = sizes.first().copied().unwrap_or(0).max(2);
                let (width, first) = if size == 2 { (1, 1) } else { (size, 0) };
                let cells = 0..classes.len().saturating_mul(width);
                let is_own = |cell: usize| classes[cell / width] as usize == first + cell % width;
                (collected(cells.map(|cell| f64::from(is_own(cell))))?, width, true)
            }
        };
        let weights = bagging.weights.clone().map_or_else(|| filled(1.0, rows), Ok)?;
        Ok(Self { boosting, folds, width, classifies, truth, weights })
    }

    /// The constant model, from all rows: every chain starts there, so that their scores are on one scale.
    fn means(&self) -> Result<Vec<f64>> {
        let (mut means, total) = (filled(0.0, self.width)?, self.weights.iter().sum::<f64>());
        for (truth, weight) in self.truth.chunks_exact(self.width).zip(&self.weights) {
            means.iter_mut().zip(truth).for_each(|(mean, truth)| *mean += weight / total * truth);
        }
        Ok(means)
    }

    fn loss(&self, row: usize, residuals: &[f64]) -> f64 {
        let cells = row * self.width..(row + 1) * self.width;
        self.weights[row]
            * match (self.classifies, &residuals[cells.clone()]) {
                (false, own) => own[0] * own[0],
                (true, [own]) => -(1.0 - own.abs()).max(LEAST_PROBABILITY).ln(),
                (true, own) => {
                    let miss: f64 = own.iter().zip(&self.truth[cells]).map(|(own, truth)| own * truth).sum();
                    -(1.0 - miss).max(LEAST_PROBABILITY).ln()
                }
            }
    }
}

impl Chain {
    fn new(lesson: &Lesson, fold: usize) -> Result<Self> {
        let (means, mut held_out) = (lesson.means()?, Vec::new());
        let residuals =
            collected((0..lesson.truth.len()).map(|cell| lesson.truth[cell] - means[cell % lesson.width]))?;
        for (row, _) in (0..).zip(lesson.folds).filter(|&(_, &own)| own as usize == fold) {
            push(&mut held_out, row)?;
        }
        let scores = filled(0.0, held_out.len() * lesson.width)?;
        let loss = held_out.iter().map(|&row| lesson.loss(row as usize, &residuals)).sum();
        Ok(Self { residuals, held_out, best_scores: scores.clone(), scores, loss, ..Self::default() })
    }

    fn grow(
        &mut self,
        prepared: &Prepared,
        tree: usize,
        width: usize,
        settings: &Settings,
        progress: &Progress,
    ) -> Result<()> {
        let targets = Targets::Numbers(&self.residuals, width);
        let grown = grow_tree(&mut self.grower, prepared, (tree, targets), settings, progress)?;
        grown.into_iter().try_for_each(|tree| push(&mut self.trees, tree))
    }

    /// Gives the leaves of the last tree their steps, and takes them.
    fn step(&mut self, lesson: &Lesson, fold: usize, leaves: &[u32]) -> Result<()> {
        let Lesson { width, classifies, boosting, .. } = *lesson;
        self.sums.clear();
        lengthen(&mut self.sums, self.trees[self.steps.len()].leaf_count() * width)?;
        // A known width unrolls the loops over a score.
        if width == 1 {
            self.add_up(lesson, 1, fold, leaves)
        } else {
            self.add_up(lesson, width, fold, leaves)
        }
        let longest = if classifies { LONGEST_STEP } else { f64::INFINITY };
        let step = |[residual, curvature]: [f64; 2]| {
            boosting.rate * (residual / (curvature + boosting.ridge)).clamp(-longest, longest)
        };
        let cells = self.trees[self.steps.len()].leaf_count() * width;
        let steps = collected(self.sums[..cells].iter().copied().map(step))?;

        if classifies {
            self.multiply_odds(lesson, leaves, &collected(steps.iter().map(|step| step.exp()))?);
        } else {
            self.residuals
                .iter_mut()
                .zip(leaves)
                .for_each(|(residual, &leaf)| *residual -= steps[leaf as usize]);
        }
        self.loss = 0.0;
        for (&row, score) in self.held_out.iter().zip(self.scores.chunks_exact_mut(width)) {
            let own = &steps[leaves[row as usize] as usize * width..];
            score.iter_mut().zip(own).for_each(|(score, step)| *score += step);
            self.loss += lesson.loss(row as usize, &self.residuals);
        }
        push(&mut self.steps, steps)
    }

    #[inline(always)]
    fn add_up(&mut self, lesson: &Lesson, width: usize, fold: usize, leaves: &[u32]) {
        let rows =
            self.residuals.chunks_exact(width).zip(leaves).zip(lesson.weights.iter().zip(lesson.folds));
        for ((residuals, &leaf), (weight, &own)) in rows {
            let weight = weight * f64::from(own as usize != fold);
            for (sums, residual) in self.sums[leaf as usize * width..][..width].iter_mut().zip(residuals) {
                // The size of a residual is a probability or its complement.
                let curvature = if lesson.classifies { residual.abs() * (1.0 - residual.abs()) } else { 1.0 };
                *sums = [sums[0] + weight * residual, sums[1] + weight * curvature];
            }
        }
    }

    /// A step in the logits is a factor on the odds, so no row needs an exponential of its own.
    fn multiply_odds(&mut self, lesson: &Lesson, leaves: &[u32], factors: &[f64]) {
        let bounded = |probability: f64| probability.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY);
        if lesson.width == 1 {
            for ((residual, truth), &leaf) in self.residuals.iter_mut().zip(&lesson.truth).zip(leaves) {
                let (yes, factor) = (truth - *residual, factors[leaf as usize]);
                *residual = truth - bounded(yes * factor / (yes * factor + (1.0 - yes)));
            }
            return;
        }
        let rows = self.residuals.chunks_exact_mut(lesson.width).zip(lesson.truth.chunks_exact(lesson.width));
        for ((cells, truth), &leaf) in rows.zip(leaves) {
            let mut total = 0.0;
            for ((cell, truth), factor) in
                cells.iter_mut().zip(truth).zip(&factors[leaf as usize * lesson.width..])
            {
                *cell = (truth - *cell) * factor;
                total += *cell;
            }
            cells.iter_mut().zip(truth).for_each(|(cell, truth)| *cell = truth - bounded(*cell / total));
        }
    }
}

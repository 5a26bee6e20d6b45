//! Grows the trees of any number of forests, shared among the threads.

use std::sync::Arc;

use super::{Bagging, Bags, Forest};
use crate::data::Ranks;
use crate::error::{Result, collected, filled, lengthen, with_room};
use crate::grow::prune::prune;
use crate::grow::{Grower, Plan};
use crate::run::Pulse;
use crate::simd::normalizer;
use crate::sort::Keyed;
use crate::tree::{Compaction, Numbering};
use crate::{CriterionKind, MAX_CLASSES, MAX_TARGET, Runner, Settings, Shape, Table, Targets, Tree, ensure};

/// Targets are brought within this factor of one, so that their squares neither overflow nor vanish.
const TARGET_RANGE: f64 = 1e120;
/// A bag is sorted, not counted row by row, when it is this many times smaller than the table.
const SMALL_BAG: usize = 16;

/// One forest to grow.
pub struct Task<'a> {
    pub table: &'a Table,
    pub targets: Targets<'a>,
    pub settings: Settings,
    pub bagging: Bagging,
    /// The table's row for each row of the targets, if they are not the same. Folds share a table this way.
    pub rows: Option<Vec<u32>>,
    /// Values of `max_leaf_nodes` up to the settings' own. A smaller best-first tree is the beginning of a
    /// larger one, so one growth gives a forest for each.
    pub leaf_budgets: Option<Vec<usize>>,
}

/// For each task, a forest for each of its leaf budgets, or just one.
pub fn grow(tasks: &[Task], runner: &Runner) -> Result<Vec<Vec<Forest>>> {
    let prepared = tasks.iter().map(Prepared::new).collect::<Result<Vec<_>>>()?;
    let mut jobs = with_room(tasks.iter().map(|task| task.bagging.seeds.len()).sum())?;
    jobs.extend(
        prepared.iter().flat_map(|task| (0..task.task.bagging.seeds.len()).map(move |tree| (task, tree))),
    );
    let work = jobs.iter().map(|(task, tree)| {
        4000 + task.bags.size(*tree) * (50 + 10 * task.task.settings.max_features.min(1000))
    });
    let grown = runner.map(
        jobs.len(),
        work.fold(0, usize::saturating_add),
        |workshop: &mut Workshop, job, pulse| workshop.grow(jobs[job].0, jobs[job].1, pulse),
    )?;

    let mut rest = &grown[..];
    let forests_of = |task: &Task| {
        let trees;
        (trees, rest) = rest.split_at(task.bagging.seeds.len());
        let forest = |budget: usize| {
            Forest::new(collected(trees.iter().map(|versions| Arc::clone(&versions[budget])))?)
        };
        (0..task.leaf_budgets.as_ref().map_or(1, Vec::len)).map(forest).collect()
    };
    tasks.iter().map(forests_of).collect()
}

/// A checked task, and what its trees share.
struct Prepared<'a> {
    task: &'a Task<'a>,
    bags: Bags<'a>,
    shape: Arc<Shape>,
    /// All rows in the order that a sample keeps: by class, if there is one output of classes.
    order: Vec<u32>,
    target_scale: f64,
}

impl<'a> Prepared<'a> {
    fn new(task: &'a Task<'a>) -> Result<Self> {
        let (table, rows, bags) = (task.table, task.bagging.rows, task.bagging.bags()?);
        match &task.rows {
            None => {
                ensure!(rows == table.rows(), "X has {} rows, but y has {rows}", table.rows());
            }
            Some(chosen) => {
                ensure!(
                    chosen.len() == rows && chosen.iter().all(|&row| (row as usize) < table.rows()),
                    "the chosen rows are not rows of X"
                );
                if matches!(table.ranks, Ranks::Sparse(_)) {
                    let mut seen = filled(false, table.rows())?;
                    ensure!(
                        !chosen.iter().any(|&row| std::mem::replace(&mut seen[row as usize], true)),
                        "a row of a sparse X is chosen twice"
                    );
                }
            }
        }
        let (cells, outputs, classes) = match task.targets {
            Targets::Classes(classes, sizes) => (classes.len(), sizes.len(), sizes.to_vec()),
            Targets::Numbers(numbers, outputs) => (numbers.len(), outputs, Vec::new()),
        };
        ensure!(
            outputs > 0 && Some(cells) == rows.checked_mul(outputs),
            "y does not have {rows} rows of {outputs} outputs"
        );
        ensure!(classes.iter().all(|&size| size <= MAX_CLASSES), "y has over {MAX_CLASSES} classes");
        let shape = Arc::new(Shape { features: table.columns(), outputs, classes });
        ensure!(shape.width() <= i32::MAX as usize, "y has over {} classes and outputs in all", i32::MAX);
        task.settings.check(&shape)?;
        let most = task.leaf_budgets.iter().flatten().max().copied();
        ensure!(most <= task.settings.max_leaf_nodes, "a leaf budget exceeds max_leaf_nodes");

        let (mut order, mut target_scale) = (collected(0..rows as u32)?, 1.0);
        match task.targets {
            Targets::Classes(classes, sizes) => {
                let known =
                    |row: &[i32]| row.iter().zip(sizes).all(|(&class, &size)| (class as usize) < size);
                ensure!(classes.chunks_exact(outputs).all(known), "y holds an unknown class");
                if outputs == 1 {
                    order_by_class(classes, sizes[0], &mut order)?;
                }
            }
            Targets::Numbers(numbers, _) => {
                let least = if task.settings.criterion == CriterionKind::Poisson { 0.0 } else { -MAX_TARGET };
                let stray = numbers.iter().find(|number| !(least..=MAX_TARGET).contains(number));
                ensure!(
                    stray.is_none(),
                    "y holds {:e}, which is not between {least:e} and {MAX_TARGET:e}",
                    stray.unwrap_or(&0.0)
                );
                let largest = numbers.iter().fold(0.0, |largest, number| number.abs().max(largest));
                if largest > TARGET_RANGE {
                    target_scale = normalizer(largest / TARGET_RANGE);
                } else if largest > 0.0 && largest < TARGET_RANGE.recip() {
                    target_scale = normalizer(largest);
                }
            }
        }
        Ok(Self { task, bags, shape, order, target_scale })
    }

    /// Sorts a row into `order`.
    fn sort_key(&self, row: u32) -> Keyed {
        let class = match self.task.targets {
            Targets::Classes(classes, [_]) => classes[row as usize],
            _ => 0,
        };
        Keyed::new(class as u32, row as usize)
    }
}

fn order_by_class(classes: &[i32], size: usize, order: &mut [u32]) -> Result<()> {
    let mut starts = filled(0, size)?;
    classes.iter().for_each(|&class| starts[class as usize] += 1);
    starts.iter_mut().fold(0, |start, slot| start + std::mem::replace(slot, start));
    for (&class, row) in classes.iter().zip(0..) {
        order[starts[class as usize]] = row;
        starts[class as usize] += 1;
    }
    Ok(())
}

/// What one thread keeps from tree to tree.
#[derive(Default)]
struct Workshop {
    grower: Grower,
    /// All zero between trees.
    counts: Vec<u32>,
    rows: Vec<u32>,
    weights: Vec<f64>,
}

impl Workshop {
    /// The tree, once for each leaf budget.
    fn grow(&mut self, prepared: &Prepared, tree: usize, pulse: &Pulse) -> Result<Vec<Arc<Tree>>> {
        let Prepared { task, shape, target_scale, .. } = prepared;
        let (settings, target_scale) = (&task.settings, *target_scale);
        let len = self.count_bag(prepared, tree, pulse)?;
        let len = self.weigh_bag(prepared, len)?;
        ensure!(len > 0, "tree {tree} has no row of positive weight to grow on");
        self.grower.sample.fill(
            &self.rows[..len],
            &self.weights[..len],
            task.rows.as_deref(),
            task.targets,
            target_scale,
        )?;

        let prunes = settings.ccp_alpha > 0.0;
        let keeps_split_statistics = settings.monotonic.is_some() || !settings.criterion.predicts_means();
        let keeps_all_values = prunes || keeps_split_statistics || settings.max_leaf_nodes.is_some();
        self.grower.grow(
            &Plan {
                table: task.table,
                settings,
                state: prepared.bags.state(tree),
                is_alone: matches!(task.bagging.draw, super::Draw::Single),
                target_scale,
                keeps_all_values,
            },
            pulse,
        )?;

        let nodes = &self.grower.nodes;
        let cut_to = |leaves: usize| {
            // Best first, a tree of `leaves` leaves is the nodes below `2 * leaves - 1`.
            let is_split = |node: &crate::tree::Node| {
                node.branch.is_some_and(|branch| branch.children[1] as usize / 2 < leaves)
            };
            let mut splits = collected(nodes.nodes.iter().map(is_split))?;
            if prunes {
                prune(
                    nodes,
                    &mut splits,
                    settings.criterion.rescale(settings.ccp_alpha, target_scale),
                    pulse,
                    |_, _| (),
                )?;
            }
            pulse.tick(10 * splits.len())?;
            let numbering = if prunes { Numbering::DepthFirst } else { nodes.numbering };
            nodes
                .compact(&Compaction {
                    shape,
                    criterion: settings.criterion,
                    numbering,
                    splits: &splits,
                    keeps_split_statistics,
                    target_scale,
                })
                .map(Arc::new)
        };
        task.leaf_budgets.as_deref().unwrap_or(&[usize::MAX]).iter().copied().map(cut_to).collect()
    }

    /// Lists the distinct rows of a tree's bag in sample order, each weighing its count.
    fn count_bag(&mut self, prepared: &Prepared, tree: usize, pulse: &Pulse) -> Result<usize> {
        let (size, all) = (prepared.bags.size(tree), prepared.order.len());
        lengthen(&mut self.rows, size.min(all) + 1)?;
        lengthen(&mut self.weights, size.min(all) + 1)?;
        let mut len = 0;
        if size < all / SMALL_BAG {
            let mut keys = with_room(size)?;
            prepared
                .bags
                .draw(tree, pulse, |rows| keys.extend(rows.iter().map(|&row| prepared.sort_key(row))))?;
            keys.sort_unstable();
            for repeats in keys.chunk_by(Keyed::eq) {
                (self.rows[len], self.weights[len]) = (repeats[0].row() as u32, repeats.len() as f64);
                len += 1;
            }
        } else {
            lengthen(&mut self.counts, all)?;
            let (counts, rows, weights) = (
                &mut self.counts[..all],
                &mut self.rows[..=size.min(all)],
                &mut self.weights[..=size.min(all)],
            );
            prepared
                .bags
                .draw(tree, pulse, |drawn| drawn.iter().for_each(|&row| counts[row as usize] += 1))?;
            for &row in &prepared.order {
                let count = std::mem::take(&mut counts[row as usize]);
                (rows[len], weights[len]) = (row, count.into());
                len += usize::from(count > 0);
            }
        }
        Ok(len)
    }

    /// Applies class balance and the rows' own weights, and drops the rows that then weigh nothing.
    fn weigh_bag(&mut self, prepared: &Prepared, len: usize) -> Result<usize> {
        let (rows, weights) = (&mut self.rows[..len], &mut self.weights[..len]);
        if let (true, Targets::Classes(classes, sizes)) =
            (prepared.task.bagging.balance_classes, prepared.task.targets)
        {
            let (counts, mut factors) = (collected(weights.iter().copied())?, filled(1.0, len)?);
            for (output, &size) in sizes.iter().enumerate() {
                let class = |row: u32| classes[row as usize * sizes.len() + output] as usize;
                let mut totals = filled(0.0, size)?;
                rows.iter().zip(&counts).for_each(|(&row, count)| totals[class(row)] += count);
                let (total, present) =
                    (totals.iter().sum::<f64>(), totals.iter().filter(|&&total| total > 0.0).count() as f64);
                factors
                    .iter_mut()
                    .zip(&*rows)
                    .for_each(|(factor, &row)| *factor *= total / (present * totals[class(row)]));
            }
            weights.iter_mut().zip(factors).for_each(|(weight, factor)| *weight *= factor);
        }
        let Some(own_weights) = prepared.bags.tree_weights() else { return Ok(len) };
        let mut kept = 0;
        for index in 0..len {
            (rows[kept], weights[kept]) = (rows[index], weights[index] * own_weights[rows[index] as usize]);
            ensure!(
                weights[kept].is_finite(),
                "sample_weight overflows once it is multiplied by the bag's counts"
            );
            kept += usize::from(weights[kept] > 0.0);
        }
        Ok(kept)
    }
}

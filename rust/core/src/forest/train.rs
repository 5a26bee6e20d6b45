//! Grows the trees of any number of forests, shared among the threads.

use std::sync::Arc;

use super::fill::fill;
use super::{Bagging, Bags, Forest};
use crate::data::Ranks;
use crate::error::{Result, collected, filled, with_room};
use crate::grow::prune::prune;
use crate::grow::{Grower, Recipe};
use crate::run::Progress;
use crate::simd::normalizer;
use crate::survival::Outcomes;
use crate::tree::{Form, Node, Numbering};
use crate::{CriterionKind, MAX_CLASSES, MAX_TARGET, Runner, Settings, Shape, Table, Targets, Tree, ensure};

/// Targets are brought within this factor of one, so that their squares neither overflow nor vanish.
const TARGET_RANGE: f64 = 1e120;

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
    let grown = runner.map(jobs.len(), work.fold(0, usize::saturating_add), |grower, job, progress| {
        let (prepared, tree) = jobs[job];
        grow_tree(grower, prepared, (tree, prepared.task.targets), &prepared.task.settings, progress)
    })?;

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
pub(super) struct Prepared<'a> {
    pub task: &'a Task<'a>,
    pub bags: Bags<'a>,
    pub shape: Arc<Shape>,
    /// All rows in the order that a sample keeps: by class, if there is one output of classes, or by outcome.
    pub order: Vec<u32>,
    /// For the log-rank test, what the sample holds in place of the targets.
    pub outcomes: Option<Vec<f64>>,
    pub target_scale: f64,
}

impl<'a> Prepared<'a> {
    pub fn new(task: &'a Task<'a>) -> Result<Self> {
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

        let (mut order, mut outcomes, mut target_scale) = (collected(0..rows as u32)?, None, 1.0);
        match task.targets {
            Targets::Classes(classes, sizes) => {
                let known =
                    |row: &[i32]| row.iter().zip(sizes).all(|(&class, &size)| (class as usize) < size);
                ensure!(classes.chunks_exact(outputs).all(known), "y holds an unknown class");
                if outputs == 1 {
                    order_by_class(classes, sizes[0], &mut order)?;
                }
            }
            Targets::Numbers(times, _) if task.settings.criterion == CriterionKind::LogRank => {
                let ranked = Outcomes::new(times)?;
                (order, outcomes) = (ranked.order, Some(ranked.numbers));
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
        Ok(Self { task, bags, shape, order, outcomes, target_scale })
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

/// One tree of a task, once for each leaf budget. Boosting changes the targets and settings from tree to tree.
pub(super) fn grow_tree(
    grower: &mut Grower,
    prepared: &Prepared,
    (tree, targets): (usize, Targets),
    settings: &Settings,
    progress: &Progress,
) -> Result<Vec<Arc<Tree>>> {
    let Prepared { task, shape, bags, .. } = prepared;
    let target_scale = prepared.target_scale;
    fill(&mut grower.sample, prepared, (tree, targets), &mut grower.spare, progress)?;
    let is_alone = matches!(task.bagging.draw, super::Draw::Single);
    grower.grow(
        &Recipe {
            table: task.table,
            unranked: None,
            shape,
            settings,
            state: bags.state(tree),
            is_alone,
            target_scale,
        },
        progress,
    )?;

    let (nodes, prunes) = (&grower.nodes, settings.ccp_alpha > 0.0);
    let numbering = if prunes { Numbering::DepthFirst } else { nodes.numbering };
    let form = Form { shape, criterion: settings.criterion, numbering, target_scale };
    let finish = |tree: Tree| match settings.criterion {
        CriterionKind::LogRank => tree.with_pooled_impurities(&form).map(Arc::new),
        _ => Ok(Arc::new(tree)),
    };
    if !settings.keeps_all_values() {
        return Ok(vec![finish(grower.draft.finish(&form, &nodes.orders, None, &mut grower.spare)?)?]);
    }
    let cut_to = |leaves: usize| {
        // Best first, a tree of `leaves` leaves is the nodes below `2 * leaves - 1`.
        let is_split =
            |node: &Node| node.branch.is_some_and(|branch| branch.children[1] as usize / 2 < leaves);
        let mut splits = collected(nodes.nodes.iter().map(is_split))?;
        if prunes {
            prune(
                nodes,
                &mut splits,
                settings.criterion.rescale(settings.ccp_alpha, target_scale),
                progress,
                |_, _| (),
            )?;
        }
        progress.tick(10 * splits.len())?;
        nodes.compact(&form, &splits, settings.keeps_split_statistics()).and_then(finish)
    };
    task.leaf_budgets.as_deref().unwrap_or(&[usize::MAX]).iter().copied().map(cut_to).collect()
}

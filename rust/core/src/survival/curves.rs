//! The mean, over the trees, of the Kaplan-Meier or Nelson-Aalen curve of the bag's rows in a leaf.
//!
//! A leaf's curve moves only at its own few events. So a row gathers those steps from its leaves and takes one
//! running sum, which costs the steps plus the times, and not their product.

use super::{Outcome, Outcomes};
use crate::error::{Result, push};
use crate::predict::{LeafRows, Members, leaf_rows};
use crate::sort::{Keyed, Sorter};
use crate::tree::Link;
use crate::{Bagging, Forest, Matrix, Runner, ensure};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Curve {
    Survival,
    CumulativeHazard,
}

/// Notes the outcomes of each tree's own bag, leaf by leaf.
pub fn leaf_outcomes(
    forest: &Forest,
    matrix: &Matrix,
    signed_times: &[f64],
    bagging: &Bagging,
    runner: &Runner,
) -> Result<LeafRows> {
    let (numbers, bags) = (Outcomes::new(signed_times)?.numbers, bagging.bags()?);
    let matching = bagging.rows == matrix.rows() && bagging.seeds.len() == forest.trees().len();
    ensure!(matching, "the bagging is not that of these trees and rows");
    let targets = Matrix::F64(ndarray::aview1(&numbers).insert_axis(ndarray::Axis(1)));
    leaf_rows(forest, matrix, &targets, bags.tree_weights(), Some(&bags), runner)
}

#[derive(Default)]
struct Scratch {
    /// The rows of a block by leaf, so that those of one leaf share its steps.
    by_leaf: Vec<Keyed>,
    sorter: Sorter,
    steps: Vec<Step>,
}

/// From this column on, the hazard is higher by `size`, or the survival lower.
struct Step {
    column: usize,
    size: f64,
}

/// Rows x times. The times rise, and each is given as the number of the training rows' event times after it.
pub fn predict_curves(
    forest: &Forest,
    matrix: &Matrix,
    noted: &LeafRows,
    curve: Curve,
    times: &[u32],
    runner: &Runner,
) -> Result<Vec<f64>> {
    ensure!(!times.is_empty() && times.is_sorted_by(|a, b| a >= b), "the times must rise");
    let (trees, shelves) = (forest.trees(), noted.shelves(forest)?);
    forest.map_blocks(matrix, times.len(), runner, |block, scratch: &mut Scratch, curves, progress| {
        let Scratch { by_leaf, sorter, steps } = scratch;
        let mut add_steps = |tree: usize, leaves: &[Link]| {
            by_leaf.clear();
            by_leaf.try_reserve(leaves.len())?;
            by_leaf.extend(leaves.iter().enumerate().map(|(row, leaf)| Keyed::new(leaf.index() as u32, row)));
            sorter.sort(by_leaf, trees[tree].leaf_count() as u32)?;
            by_leaf.chunk_by(|a, b| a.key() == b.key()).try_for_each(|rows| {
                let members = shelves.members(tree, shelves.span(tree, rows[0].key() as usize), 0)?;
                list_steps(&members, &noted.targets, curve, times, steps)?;
                progress.tick(10 * members.ranks.len())?;
                rows.iter().try_for_each(|row| {
                    let curve = &mut curves[row.row() * times.len()..];
                    steps.iter().for_each(|step| curve[step.column] += step.size);
                    progress.tick(4 * steps.len())
                })
            })
        };
        let mut added = Ok(());
        block.walk_all(trees, matrix, progress, |tree, leaves| {
            if added.is_ok() {
                added = add_steps(tree, leaves);
            }
        })?;
        added?;
        curves.chunks_exact_mut(times.len()).try_for_each(|values| {
            let mut sum = 0.0;
            for value in values {
                sum += *value;
                let mean = sum / trees.len() as f64;
                *value = if curve == Curve::Survival { (1.0 - mean).max(0.0) } else { mean };
            }
            progress.tick(2 * times.len())
        })
    })
}

/// One leaf's curve, with at most one step for each of the times.
fn list_steps(
    members: &Members,
    outcomes: &[f64],
    curve: Curve,
    times: &[u32],
    steps: &mut Vec<Step>,
) -> Result<()> {
    let outcome = |member: usize| {
        let number = outcomes.get(members.ranks[member] as usize).ok_or_else(LeafRows::damaged);
        number.map(|&number| Outcome::from_number(number))
    };
    // The members run from the latest to the earliest, so the weight before one is what outlasts it.
    let weight_before = |end: usize| match members.cumulative {
        [_, ..] if end > 0 => members.cumulative[end - 1],
        _ => end as f64,
    };
    let (mut end, mut survival) = (members.ranks.len(), 1.0);
    steps.clear();
    while end > 0 {
        let (own, at_risk) = (outcome(end - 1)?, weight_before(end));
        while end > 0 && outcome(end - 1)? == own {
            end -= 1;
        }
        if !own.is_event() || at_risk == 0.0 {
            continue;
        }
        let column = times.partition_point(|&later| later > own.later_event_times());
        let rate = (at_risk - weight_before(end)) / at_risk;
        let size = if curve == Curve::Survival { survival * rate } else { rate };
        survival -= survival * rate;
        match steps.last_mut() {
            _ if column == times.len() => break,
            Some(last) if last.column == column => last.size += size,
            _ => push(steps, Step { column, size })?,
        }
    }
    Ok(())
}

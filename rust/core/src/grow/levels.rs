//! Categorical splits: each tree may order a feature's levels by their mean target.
//!
//! A cut in that order is the best set of levels at the root, and the ordinary search finds it. Choosing
//! sets freely overfits, so a tree reorders a feature only if its levels differ clearly more than chance
//! would have them, and otherwise keeps the order of the labels. Only the tree's own sample is looked at,
//! so out-of-bag scores stay honest.

use super::Plan;
use crate::data::{Ranks, Route, Rows, Scale};
use crate::error::{Result, collected, filled};
use crate::simd::room;
use crate::split::Reordered;
use crate::tree::LevelOrder;

/// How many times the variance between levels must exceed what chance gives.
const GATE: f64 = 3.0;

#[derive(Clone, Copy, Default)]
struct LevelSums {
    weight: f64,
    squared_weight: f64,
    sum: f64,
}

/// Returns the ranks that the search uses, and adds to `orders` what prediction needs.
pub(super) fn reorder(plan: &Plan, rows: &Rows, orders: &mut Vec<LevelOrder>) -> Result<Vec<Reordered>> {
    let (table, mut reordered) = (plan.table, Vec::new());
    let Ranks::Dense(dense) = &table.ranks else { return Ok(reordered) };
    if table.categorical.is_empty() {
        return Ok(reordered);
    }
    let responses = centred_responses(rows, plan.state)?;
    let (mut route, mut ranks) = (Route::default(), filled(0, room(rows.len))?);
    dense.route(rows, &mut route)?;
    for &feature in &table.categorical {
        let levels = table.scales[feature].values();
        let is_constrained =
            plan.settings.monotonic.as_ref().is_some_and(|monotonic| monotonic[feature] != 0);
        if levels.len() <= 2 || is_constrained {
            continue;
        }
        dense.gather(rows.level, &route, feature, &mut ranks);
        let Some(means) = shrunken_means(rows, &ranks, &responses, levels.len())? else { continue };
        let mut by_mean = collected(0..levels.len())?;
        by_mean.sort_unstable_by(|&a, &b| means[a].total_cmp(&means[b]).then(a.cmp(&b)));
        let mut new_ranks = filled(levels.len() as i32, levels.len() + 1)?;
        let mut places = filled(f32::NAN, levels[levels.len() - 1] as usize + 1)?;
        for (place, &rank) in by_mean.iter().enumerate() {
            (new_ranks[rank], places[levels[rank] as usize]) = (place as i32, place as f32);
        }
        reordered.push(Reordered {
            feature: feature as u32,
            ranks: new_ranks,
            scale: Scale::identity(levels.len())?,
        });
        orders.push(LevelOrder { feature: feature as u32, places });
    }
    Ok(reordered)
}

/// One number for each row: a target, or whether it is of the class of a row that the tree's seed picks.
fn centred_responses(rows: &Rows, state: u32) -> Result<Vec<f64>> {
    let output = state as usize % rows.outputs();
    let mut responses = if rows.has_classes() {
        let classes = &rows.classes(output)[..rows.len];
        let picked = classes[state as usize / rows.outputs() % rows.len];
        collected(classes.iter().map(|&class| f64::from(class == picked)))?
    } else {
        collected(rows.numbers(output)[..rows.len].iter().copied())?
    };
    let weighted =
        responses.iter().enumerate().map(|(row, response)| (rows.weight(row), rows.weight(row) * response));
    let (weight, sum) = weighted.fold((0.0, 0.0), |sums, row| (sums.0 + row.0, sums.1 + row.1));
    responses.iter_mut().for_each(|response| *response -= sum / weight);
    Ok(responses)
}

/// Each level's mean response, shrunk towards zero by its noise, if the levels pass the gate.
fn shrunken_means(rows: &Rows, ranks: &[i32], responses: &[f64], levels: usize) -> Result<Option<Vec<f64>>> {
    let (mut sums, mut squares) = (filled(LevelSums::default(), levels + 1)?, 0.0);
    for (row, (&rank, response)) in ranks.iter().zip(responses).enumerate() {
        let (level, weight) = (&mut sums[rank as usize], rows.weight(row));
        level.weight += weight;
        level.squared_weight += weight * weight;
        level.sum += weight * response;
        squares += weight * response * response;
    }
    let seen = || sums.iter().filter(|level| level.weight > 0.0);
    let weight: f64 = seen().map(|level| level.weight).sum();
    let between: f64 = seen().map(|level| level.sum * level.sum / level.weight).sum();
    // Repeated rows agree with themselves, so chance counts a level by its effective number of rows.
    let chance: f64 =
        seen().map(|level| level.squared_weight / level.weight * (1.0 - level.weight / weight)).sum();
    let variance = squares / weight;
    if between <= GATE * chance * variance {
        return Ok(None);
    }
    let prior_weight = (squares - between).max(0.0) / (between - chance * variance);
    let mean =
        |level: &LevelSums| if level.weight > 0.0 { level.sum / (level.weight + prior_weight) } else { 0.0 };
    collected(sums[..levels].iter().map(mean)).map(Some)
}

//! Categorical splits: each tree puts a feature's levels in an order, and the ordinary search cuts it.
//!
//! In the order of mean targets, a cut is the best set of levels at the root. But choosing sets freely
//! overfits, and a forest gains from trees that differ. So a tree takes that order only if the levels differ
//! clearly more than chance would have them, and unless they explain much, only every other tree does. The
//! rest mostly shuffle the levels; some keep the order of the labels, which may mean something.
//!
//! A level that the sample lacks has a value, so it is not missing. It takes the place of the level nearest
//! the mean, or else of the median row's level, which puts it on the heavier side of the order's first cut.
//!
//! Only the tree's own sample is looked at, so out-of-bag scores stay honest. `benches/categories.py`
//! measures the effect of the constants.

use super::Recipe;
use crate::criterion::{CriterionKind, LogRank};
use crate::data::{DenseRanks, Ranks, Rows};
use crate::error::{Result, collected, filled, with_room};
use crate::random::NumpyRandom;
use crate::run::Progress;
use crate::simd::wide::*;
use crate::split::Reordered;
use crate::tree::LevelOrder;

/// How many times the variance between levels must exceed what chance gives.
const GATE: f64 = 3.0;
/// Levels of two or three rows cannot reach that. They pass by explaining this share of what chance does not.
const NEARLY_ALL: f64 = 0.9;
/// The share of trees that order by mean, and the share of the variance from which they all do.
const BY_MEAN: f64 = 0.5;
const DECISIVE: f64 = 0.25;
/// The share of the other trees that shuffle.
const SHUFFLED: f64 = 0.75;

/// Rows that follow each other into one level wait for each other, so a few levels get several copies.
const COPIES: usize = 4;

#[derive(Clone, Copy, Default)]
struct LevelSums {
    weight: f64,
    squared_weight: f64,
    /// The weighted responses, and their weighted squares.
    sum: f64,
    squares: f64,
}

impl LevelSums {
    #[inline(always)]
    fn add(&mut self, other: &Self) {
        self.weight += other.weight;
        self.squared_weight += other.squared_weight;
        self.sum += other.sum;
        self.squares += other.squares;
    }
}

/// Returns the ranks that the search uses, and adds to `orders` what prediction needs.
pub(super) fn reorder(
    recipe: &Recipe,
    rows: &Rows,
    orders: &mut Vec<LevelOrder>,
    progress: &Progress,
) -> Result<Vec<Reordered>> {
    let (table, mut reordered) = (recipe.table, Vec::new());
    let Ranks::Dense(dense) = &table.ranks else { return Ok(reordered) };
    if table.categorical.is_empty() {
        return Ok(reordered);
    }
    let (responses, mut random) = (centred_responses(rows, recipe)?, NumpyRandom::new(recipe.state));
    let mut ranks = filled(0, room(rows.len))?;
    for &feature in &table.categorical {
        let levels = table.distinct[feature].values();
        let is_constrained =
            recipe.settings.monotonic.as_ref().is_some_and(|monotonic| monotonic[feature] != 0);
        if levels.len() <= 2 || is_constrained {
            continue;
        }
        progress.tick(4 * (rows.len + levels.len()))?;
        vectorized!(rows.isa, read(dense, rows, feature, &mut ranks));
        let mut sums = sums_by_rank(&ranks, rows, &responses, levels.len())?;
        let Some((order, neutral)) = choose_order(&mut sums[..levels.len()], recipe.is_alone, &mut random)?
        else {
            continue;
        };
        let mut new_ranks = filled(levels.len() as i32, levels.len() + 1)?;
        let mut places = filled(neutral as f32, levels[levels.len() - 1] as usize + 2)?;
        for (place, &rank) in order.iter().enumerate() {
            (new_ranks[rank], places[levels[rank] as usize]) = (place as i32, place as f32);
        }
        reordered.push(Reordered {
            feature: feature as u32,
            ranks: new_ranks,
            distinct: table.distinct[feature].as_ranks()?,
        });
        orders.push(LevelOrder { feature: feature as u32, places });
    }
    Ok(reordered)
}

#[simd]
fn read<S: Simd>(simd: S, dense: &DenseRanks, rows: &Rows, feature: usize, ranks: &mut [i32]) {
    dense.read(simd, (rows.ids, rows.len), feature, &mut [0; 512], ranks);
}

/// The ranks of the sample's levels in order, and the place in it for any other level. Nothing for the order of
/// the labels.
fn choose_order(
    levels: &mut [LevelSums],
    is_alone: bool,
    random: &mut NumpyRandom,
) -> Result<Option<(Vec<usize>, usize)>> {
    let mut order = with_room(levels.len())?;
    order.extend((0..levels.len()).filter(|&rank| levels[rank].weight > 0.0));
    // Missing values are split off by themselves, so they must not pass for a difference between levels.
    let mut total = LevelSums::default();
    levels.iter().for_each(|level| total.add(level));
    let mean = total.sum / total.weight;
    levels.iter_mut().for_each(|level| level.sum -= level.weight * mean);
    let evidence = Evidence::of(levels, total.weight, total.squares - total.sum * mean);

    let (by_mean, shuffled) = (is_alone || random.unit() < BY_MEAN, !is_alone && random.unit() < SHUFFLED);
    let neutral = match evidence.filter(|evidence| by_mean || evidence.explained >= DECISIVE) {
        Some(Evidence { prior_weight, .. }) => {
            let shrunken_mean = |rank: usize| levels[rank].sum / (levels[rank].weight + prior_weight);
            order.sort_unstable_by(|&a, &b| shrunken_mean(a).total_cmp(&shrunken_mean(b)).then(a.cmp(&b)));
            let distance = |&place: &usize| shrunken_mean(order[place]).abs();
            (0..order.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)))
        }
        None if shuffled => {
            (1..order.len()).for_each(|last| order.swap(last, random.below(last as u32 + 1) as usize));
            let mut left = 0.0;
            order.iter().position(|&rank| {
                left += levels[rank].weight;
                2.0 * left >= total.weight
            })
        }
        None => None,
    };
    Ok(neutral.map(|neutral| (order, neutral)))
}

/// One number for each row: a target, a log-rank score, or whether it is of the class of a row that the tree's
/// seed picks.
fn centred_responses(rows: &Rows, recipe: &Recipe) -> Result<Vec<f64>> {
    let state = recipe.state;
    let output = state as usize % rows.outputs;
    let mut responses = if rows.has_classes() {
        let classes = &rows.classes(output)[..rows.len];
        let picked = classes[state as usize / rows.outputs % rows.len];
        collected(classes.iter().map(|&class| f64::from(class == picked)))?
    } else if recipe.settings.criterion == CriterionKind::LogRank {
        collected(LogRank::residuals(rows)?)?
    } else {
        collected(rows.numbers(output)[..rows.len].iter().copied())?
    };
    let weighted =
        responses.iter().enumerate().map(|(row, response)| (rows.weight(row), rows.weight(row) * response));
    let (weight, sum) = weighted.fold((0.0, 0.0), |sums, row| (sums.0 + row.0, sums.1 + row.1));
    responses.iter_mut().for_each(|response| *response -= sum / weight);
    Ok(responses)
}

/// The last entry is that of the missing values.
fn sums_by_rank(ranks: &[i32], rows: &Rows, responses: &[f64], levels: usize) -> Result<Vec<LevelSums>> {
    let (size, copies) = (levels + 1, if levels <= 128 { COPIES } else { 1 });
    let mut sums = filled(LevelSums::default(), size * copies)?;
    for (row, (&rank, response)) in ranks.iter().zip(responses).enumerate() {
        let (weight, sum) = (rows.weight(row), rows.weight(row) * response);
        let term = &LevelSums { weight, squared_weight: weight * weight, sum, squares: sum * response };
        sums[(row & (copies - 1)) * size + rank as usize].add(term);
    }
    let (first, others) = sums.split_at_mut(size);
    others.iter().zip((0..size).cycle()).for_each(|(other, rank)| first[rank].add(other));
    sums.truncate(size);
    Ok(sums)
}

/// That the levels differ in their mean response.
struct Evidence {
    /// The share of the variance that they explain beyond chance.
    explained: f64,
    /// Shrinks each mean towards zero by its noise.
    prior_weight: f64,
}

impl Evidence {
    /// Nothing unless the levels pass the gate. Their sums and `squares` are measured from their mean.
    fn of(sums: &[LevelSums], weight: f64, squares: f64) -> Option<Self> {
        let seen = || sums.iter().filter(|level| level.weight > 0.0);
        let between: f64 = seen().map(|level| level.sum * level.sum / level.weight).sum();
        // Repeated rows agree with themselves, so chance counts a level by its effective number of rows.
        let freedom: f64 =
            seen().map(|level| level.squared_weight / level.weight * (1.0 - level.weight / weight)).sum();
        let by_chance = freedom * squares / weight;
        let needed = (GATE * by_chance).min(by_chance + NEARLY_ALL * (squares - by_chance));
        (squares > 0.0 && between > needed.max(by_chance)).then(|| Self {
            explained: (between - by_chance) / squares,
            prior_weight: (squares - between).max(0.0) / (between - by_chance),
        })
    }
}

//! A whole forest's out-of-bag predictions with one feature shuffled, for measures that a single tree cannot give.
//!
//! Each row takes the feature from the next in a ring of all the rows. Most trees then reach the same leaf, so a
//! feature costs only its detours.

use std::ops::Range;

use crate::error::{Result, collected, filled, zeroed};
use crate::predict::{Block, Detours, Voting, add_votes};
use crate::{Bagging, Forest, Matrix, Runner, ensure};

/// Blocks have fewer rows where they would have more cells than this.
const BLOCK_CELLS: usize = 1 << 18;

#[derive(Default)]
struct Scratch {
    block: Block,
    detours: Detours,
    value: Vec<f64>,
}

/// Places in the ring x `features` x width. NaN for a row that no tree left out.
pub fn predict_shuffled(
    forest: &Forest,
    matrix: &Matrix,
    (bagging, voting): (&Bagging, Voting),
    ring: &[u32],
    features: Range<usize>,
    runner: &Runner,
) -> Result<Vec<f64>> {
    let (trees, shape, width) = (forest.trees(), forest.shape(), forest.shape().width());
    ensure!(ring.iter().all(|&row| (row as usize) < matrix.rows()), "the ring names a row outside X");
    ensure!(!features.is_empty() && features.end <= shape.features, "there are no such features");
    let (left_out, per_row) =
        (forest.left_out(matrix, bagging, trees.len(), runner)?, features.len() * width);
    let mut shuffled = zeroed(ring.len().saturating_mul(per_row))?;
    let block_rows = (BLOCK_CELLS / shape.features.max(per_row)).clamp(64, Detours::MAX_ROWS);
    let work = (trees.len() * ring.len()).saturating_mul(100);
    let blocks = shuffled.chunks_mut(block_rows * per_row).enumerate();
    runner.for_each(blocks, work, |scratch: &mut Scratch, (index, changes), progress| {
        let (Scratch { block, detours, value }, len) = (scratch, changes.len() / per_row);
        let row = |place: usize| ring[(index * block_rows + place) % ring.len()] as usize;
        block.load_picked(forest, matrix, (0..=len).map(row), None)?;
        let (mut sums, mut voters) = (filled(0.0, len * width)?, filled(0u32, len)?);
        let (rows, mut places) = (collected((0..len).map(row))?, filled(0, len + 1)?);
        // The votes of the leaves that detours reach go into `changes`, and those that they replace here.
        let mut replaced = zeroed(changes.len())?;
        for (tree, left_out) in trees.iter().zip(&left_out) {
            let count = rows.iter().enumerate().fold(0, |count, (place, &row)| {
                places[count] = place;
                count + usize::from(left_out.contains(row))
            });
            let places = places[..count].iter().copied();
            places.clone().for_each(|place| voters[place] += 1);
            let (leaves, detours) = detours.walk(block, tree, matrix, places.clone())?;
            add_votes(tree, places.map(|place| (place, leaves[place])), voting, value, &mut sums);
            let wanted = detours.iter().filter_map(|detour| {
                let (place, feature) = (detour.row as usize, tree.feature_of_column(detour.column as usize));
                features
                    .contains(&feature)
                    .then(|| (place * features.len() + feature - features.start, detour.leaf, leaves[place]))
            });
            add_votes(tree, wanted.clone().map(|(cell, new, _)| (cell, new)), voting, value, changes);
            add_votes(tree, wanted.map(|(cell, _, old)| (cell, old)), voting, value, &mut replaced);
            progress.tick(len + count * 8 * tree.depth())?;
        }
        for (cell, (change, replaced)) in changes.iter_mut().zip(replaced).enumerate() {
            let place = cell / per_row;
            *change = (sums[place * width + cell % width] - replaced + *change) / f64::from(voters[place]);
        }
        Ok(())
    })?;
    Ok(shuffled)
}

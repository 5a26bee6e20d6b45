//! Meinshausen's quantile regression forest.
//!
//! After growth every training row is sent down every tree. For a new row, each tree spreads one vote
//! over the members of its leaf, and the quantiles are those of their targets under all the votes.

mod select;

use self::select::Selector;
use crate::error::{Result, filled, lengthen, with_room};
use crate::predict::LeafRows;
use crate::{Forest, Matrix, Runner, ensure};

#[derive(Default)]
struct Scratch {
    /// Trees x rows of a block: where the leaf starts and ends.
    spans: Vec<[u32; 2]>,
    selector: Selector,
}

/// Rows x outputs x quantiles, for rising quantiles.
pub fn predict_quantiles(
    forest: &Forest,
    matrix: &Matrix,
    noted: &LeafRows,
    quantiles: &[f64],
    runner: &Runner,
) -> Result<Vec<f64>> {
    let in_range = quantiles.first() >= Some(&0.0) && quantiles.last() <= Some(&1.0);
    ensure!(in_range && quantiles.is_sorted(), "quantiles must rise from 0 to 1");
    let (trees, outputs, shelves) = (forest.trees(), forest.shape().outputs, noted.shelves(forest)?);
    let len = noted.targets.len() / outputs;

    forest.map_blocks(
        matrix,
        outputs * quantiles.len(),
        runner,
        |block, scratch: &mut Scratch, found, progress| {
            let (rows, Scratch { spans, selector }) = (block.rows().len(), scratch);
            lengthen(spans, trees.len() * rows)?;
            block.walk_all(trees, matrix, progress, |tree, leaves| {
                for (span, leaf) in spans[tree * rows..].iter_mut().zip(leaves) {
                    *span = shelves.span(tree, leaf.index());
                }
            })?;
            let (mut leaves, mut ranks) = (with_room(trees.len())?, filled(0, quantiles.len())?);
            for (cell, found) in found.chunks_exact_mut(quantiles.len()).enumerate() {
                let (row, output) = (cell / outputs, cell % outputs);
                leaves.clear();
                for tree in 0..trees.len() {
                    leaves.push(shelves.members(tree, spans[tree * rows + row], output)?);
                }
                selector.select(&leaves, quantiles, &mut ranks)?;
                for (found, &rank) in found.iter_mut().zip(&ranks) {
                    *found = *noted.targets[output * len..][..len]
                        .get(rank as usize)
                        .ok_or_else(LeafRows::damaged)?;
                }
                progress.tick(50 * trees.len() * quantiles.len())?;
            }
            Ok(())
        },
    )
}

//! Meinshausen's quantile regression forest.
//!
//! After growth every training row is sent down every tree. For a new row, each tree spreads one vote
//! over the members of its leaf, and the quantiles are those of their targets under all the votes.

mod select;

use self::select::{Members, Selector};
use crate::error::{Result, filled, lengthen, with_room};
use crate::predict::LeafRows;
use crate::{Error, Forest, Matrix, Runner, ensure};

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
    // The arrays may come from a file, so whatever is read from them is checked before use.
    let damaged =
        || Error::Invalid("the training targets of this quantile forest do not fit its trees".into());
    let (trees, outputs) = (forest.trees(), forest.shape().outputs);
    let (len, mut rest) = (noted.targets.len() / outputs, &noted.starts[..]);
    let starts = trees.iter().map(|tree| rest.split_off(..tree.leaf_count() + 1).ok_or_else(damaged));
    let starts = starts.collect::<Result<Vec<_>>>()?;
    let cells = trees.len().saturating_mul(noted.targets.len());
    if noted.ranks.len() != cells || ![0, cells].contains(&noted.cumulative.len()) {
        return Err(damaged());
    }

    forest.map_blocks(
        matrix,
        outputs * quantiles.len(),
        runner,
        |block, scratch: &mut Scratch, found, progress| {
            let (rows, Scratch { spans, selector }) = (block.rows().len(), scratch);
            lengthen(spans, trees.len() * rows)?;
            block.walk_all(trees, matrix, progress, |tree, leaves| {
                for (span, leaf) in spans[tree * rows..].iter_mut().zip(leaves) {
                    *span = [starts[tree][leaf.index()], starts[tree][leaf.index() + 1]];
                }
            })?;
            let (mut leaves, mut ranks) = (with_room(trees.len())?, filled(0, quantiles.len())?);
            for (cell, found) in found.chunks_exact_mut(quantiles.len()).enumerate() {
                let (row, output) = (cell / outputs, cell % outputs);
                leaves.clear();
                for tree in 0..trees.len() {
                    let [start, end] = spans[tree * rows + row];
                    let (start, end) = (start as usize, end as usize);
                    if start >= end || end > len {
                        return Err(damaged());
                    }
                    let first = (tree * outputs + output) * len;
                    let members = first + start..first + end;
                    let cumulative = noted.cumulative.get(members.clone()).unwrap_or_default();
                    leaves.push(Members { ranks: &noted.ranks[members], cumulative });
                }
                selector.select(&leaves, quantiles, &mut ranks)?;
                for (found, &rank) in found.iter_mut().zip(&ranks) {
                    *found = *noted.targets[output * len..][..len].get(rank as usize).ok_or_else(damaged)?;
                }
                progress.tick(50 * trees.len() * quantiles.len())?;
            }
            Ok(())
        },
    )
}

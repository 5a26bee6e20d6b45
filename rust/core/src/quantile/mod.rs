//! Meinshausen's quantile regression forest.
//!
//! After growth every training row is sent down every tree. For a new row, each tree spreads one vote
//! over the members of its leaf, and the quantiles are those of their targets under all the votes.
//! Members are kept as *ranks* of their targets, rising within a leaf, so prediction never sorts them.

mod select;

use self::select::{Members, Selector};
use crate::error::{Result, collected, filled, lengthen, with_room};
use crate::{Error, Forest, MAX_ROWS, Matrix, Runner, ensure};

/// The training targets in each leaf, owned or borrowed. Rows of weight zero are left out.
pub struct LeafTargets<Floats, Indices> {
    /// Outputs x rows, sorted.
    pub targets: Floats,
    /// For each tree in turn: where each leaf starts among the rows, and where the last ends.
    pub starts: Indices,
    /// Trees x outputs x rows: places in `targets`, leaf by leaf.
    pub ranks: Indices,
    /// Like `ranks`: the share of the leaf's weight so far. Empty if the rows have no weights.
    pub cumulative: Floats,
}

/// Notes the leaves that the training data reaches. `targets` is rows x outputs.
pub fn leaf_targets(
    forest: &Forest,
    matrix: &Matrix,
    targets: &Matrix,
    weights: Option<&[f64]>,
    runner: &Runner,
) -> Result<LeafTargets<Vec<f64>, Vec<u32>>> {
    let (trees, outputs, rows) = (forest.trees(), forest.shape().outputs, matrix.rows());
    let matching =
        targets.columns() == outputs && [targets.rows(), weights.map_or(rows, <[f64]>::len)] == [rows; 2];
    ensure!(matching && rows <= MAX_ROWS, "X, y and sample_weight do not match in shape");
    let counted = (0..rows).filter(|&row| weights.is_none_or(|weights| weights[row] > 0.0));
    let len = counted.clone().count();
    ensure!(len > 0, "sample_weight is zero for every row");
    let sorted = runner.map(outputs, outputs * len * 30, |(): &mut (), output, _| {
        let mut sorted = with_room(len)?;
        sorted.extend(counted.clone().map(|row| (targets.get(row, output), row as u32)));
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        Ok(sorted)
    })?;

    let per_tree = outputs * len;
    let mut noted = LeafTargets {
        targets: collected((0..per_tree).map(|cell| sorted[cell / len][cell % len].0))?,
        starts: filled(0, trees.iter().map(|tree| tree.leaf_count() + 1).sum())?,
        ranks: filled(0, trees.len().saturating_mul(per_tree))?,
        cumulative: filled(0.0, weights.map_or(0, |_| trees.len().saturating_mul(per_tree)))?,
    };
    let (mut starts, mut cumulative) = (&mut noted.starts[..], noted.cumulative.chunks_mut(per_tree));
    let mut shelves = trees.iter().zip(noted.ranks.chunks_mut(per_tree)).map(|(tree, ranks)| Shelf {
        starts: starts.split_off_mut(..tree.leaf_count() + 1).unwrap_or_default(),
        ranks,
        cumulative: cumulative.next().unwrap_or_default(),
    });
    // A few trees at a time, so that the leaves of all rows take little memory beside the result.
    for group in trees.chunks(8 * runner.threads_for(usize::MAX)) {
        let leaves =
            forest.map_blocks(matrix, group.len(), runner, |block, (): &mut (), leaves, progress| {
                block.walk_all(group, matrix, progress, |tree, reached| {
                    for (leaves, leaf) in leaves.chunks_exact_mut(group.len()).zip(reached) {
                        leaves[tree] = leaf.index() as u32;
                    }
                })
            })?;
        let jobs = shelves.by_ref().take(group.len()).enumerate();
        runner.for_each(jobs, group.len() * per_tree * 8, |own: &mut Vec<u32>, (tree, shelf), _| {
            lengthen(own, rows)?;
            own.iter_mut()
                .zip(leaves.chunks_exact(group.len()))
                .for_each(|(own, leaves)| *own = leaves[tree]);
            shelf.fill(own, &sorted, weights)
        })?;
    }
    drop(shelves);
    Ok(noted)
}

/// One tree's part of [`LeafTargets`].
struct Shelf<'a> {
    starts: &'a mut [u32],
    ranks: &'a mut [u32],
    cumulative: &'a mut [f64],
}

impl Shelf<'_> {
    /// A counting sort by leaf of each output's rows, which are `sorted` by target.
    fn fill(self, leaves: &[u32], sorted: &[Vec<(f64, u32)>], weights: Option<&[f64]>) -> Result<()> {
        let Self { starts, ranks, cumulative } = self;
        sorted[0].iter().for_each(|&(_, row)| starts[leaves[row as usize] as usize + 1] += 1);
        ensure!(!starts[1..].contains(&0), "a leaf has no training row: its tree was grown on other data");
        (1..starts.len()).for_each(|leaf| starts[leaf] += starts[leaf - 1]);
        for (output, (sorted, ranks)) in sorted.iter().zip(ranks.chunks_mut(sorted[0].len())).enumerate() {
            let mut ends = collected(starts.iter().copied())?;
            for (rank, &(_, row)) in sorted.iter().enumerate() {
                let end = &mut ends[leaves[row as usize] as usize];
                ranks[*end as usize] = rank as u32;
                *end += 1;
            }
            let Some(weights) = weights else { continue };
            for members in starts.windows(2).map(|ends| ends[0] as usize..ends[1] as usize) {
                let (shares, mut total) = (&mut cumulative[output * sorted.len()..][members.clone()], 0.0);
                for (share, &rank) in shares.iter_mut().zip(&ranks[members]) {
                    total += weights[sorted[rank as usize].1 as usize];
                    *share = total;
                }
                shares.iter_mut().for_each(|share| *share /= total);
            }
        }
        Ok(())
    }
}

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
    noted: &LeafTargets<&[f64], &[u32]>,
    quantiles: &[f64],
    runner: &Runner,
) -> Result<Vec<f64>> {
    let in_range = quantiles.first() >= Some(&0.0) && quantiles.last() <= Some(&1.0);
    ensure!(in_range && quantiles.is_sorted(), "quantiles must rise from 0 to 1");
    // The arrays may come from a file, so whatever is read from them is checked before use.
    let damaged =
        || Error::Invalid("the training targets of this quantile forest do not fit its trees".into());
    let (trees, outputs) = (forest.trees(), forest.shape().outputs);
    let (len, mut rest) = (noted.targets.len() / outputs, noted.starts);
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

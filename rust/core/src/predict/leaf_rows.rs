//! The training rows in each leaf, for forests that answer with more than a mean.
//!
//! A row is kept as the *rank* of its target, and ranks rise within a leaf, so prediction never sorts them.

use crate::error::{Result, collected, filled, lengthen, with_room};
use crate::{Forest, MAX_ROWS, Matrix, Runner, ensure};

/// Rows of weight zero are left out.
pub struct LeafRows {
    /// Outputs x rows, sorted.
    pub targets: Vec<f64>,
    /// For each tree in turn: where each leaf starts among the rows, and where the last ends.
    pub starts: Vec<u32>,
    /// Trees x outputs x rows: places in `targets`, leaf by leaf.
    pub ranks: Vec<u32>,
    /// Like `ranks`: the share of the leaf's weight so far. Empty if the rows have no weights.
    pub cumulative: Vec<f64>,
}

/// Notes the leaves that the training data reaches. `targets` is rows x outputs.
pub fn leaf_rows(
    forest: &Forest,
    matrix: &Matrix,
    targets: &Matrix,
    weights: Option<&[f64]>,
    runner: &Runner,
) -> Result<LeafRows> {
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
    let mut noted = LeafRows {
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

/// One tree's part of [`LeafRows`].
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

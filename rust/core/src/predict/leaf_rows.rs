//! The training rows in each leaf, for forests that answer with more than a mean.
//!
//! A row is kept as the *rank* of its target, and ranks rise within a leaf, so prediction never sorts them.
//! A tree keeps either every training row, or its own bag, in which a row comes as often as it was drawn.

use crate::error::{Result, collected, filled, lengthen, with_room};
use crate::forest::Bags;
use crate::{Error, Forest, MAX_ROWS, Matrix, Runner, ensure};

/// Rows of weight zero are left out.
pub struct LeafRows {
    /// Outputs x rows, sorted.
    pub targets: Vec<f64>,
    /// For each tree in turn: where each leaf starts among the rows, and where the last ends.
    pub starts: Vec<u32>,
    /// Trees x outputs x the rows of the largest bag: places in `targets`, leaf by leaf.
    pub ranks: Vec<u32>,
    /// Like `ranks`: the share of the leaf's weight so far. Empty if the rows have no weights.
    pub cumulative: Vec<f64>,
}

/// The members of one leaf, which together weigh 1.
#[derive(Clone, Copy)]
pub(crate) struct Members<'a> {
    /// Rising, and not empty.
    pub ranks: &'a [u32],
    /// The weight up to and including each member; empty if all weigh the same.
    pub cumulative: &'a [f64],
}

/// Finds the members of leaves. The arrays may come from a file, so whatever is read from them is checked.
pub(crate) struct Shelves<'a> {
    noted: &'a LeafRows,
    starts: Vec<&'a [u32]>,
    outputs: usize,
    /// The ranks of one tree and output.
    room: usize,
}

impl LeafRows {
    pub(crate) fn damaged() -> Error {
        Error::Invalid("the training targets of this forest do not fit its trees".into())
    }

    pub(crate) fn shelves(&self, forest: &Forest) -> Result<Shelves<'_>> {
        let (trees, outputs, mut rest) = (forest.trees(), forest.shape().outputs, &self.starts[..]);
        let starts = trees.iter().map(|tree| rest.split_off(..tree.leaf_count() + 1));
        let starts = starts.collect::<Option<_>>();
        let starts = starts.filter(|_| [0, self.ranks.len()].contains(&self.cumulative.len()));
        let room = self.ranks.len() / trees.len() / outputs;
        Ok(Shelves { noted: self, starts: starts.ok_or_else(Self::damaged)?, outputs, room })
    }
}

impl<'a> Shelves<'a> {
    /// Where a leaf starts and ends.
    #[inline]
    pub fn span(&self, tree: usize, leaf: usize) -> [u32; 2] {
        [self.starts[tree][leaf], self.starts[tree][leaf + 1]]
    }

    #[inline]
    pub fn members(&self, tree: usize, span: [u32; 2], output: usize) -> Result<Members<'a>> {
        let ([start, end], first) = (span.map(|at| at as usize), (tree * self.outputs + output) * self.room);
        if start >= end || end > self.room {
            return Err(LeafRows::damaged());
        }
        let (LeafRows { ranks, cumulative, .. }, members) = (self.noted, first + start..first + end);
        Ok(Members {
            cumulative: cumulative.get(members.clone()).unwrap_or_default(),
            ranks: &ranks[members],
        })
    }
}

impl Forest {
    /// Rows x trees: the leaf that each row reaches, as the tree itself numbers it.
    pub(crate) fn leaves(&self, matrix: &Matrix, runner: &Runner) -> Result<Vec<u32>> {
        self.name_leaves(matrix, runner, |_, leaf| leaf as u32)
    }
}

/// Notes the leaves that the training data reaches, or with `bags` each tree's own. `targets` is rows x outputs.
pub fn leaf_rows(
    forest: &Forest,
    matrix: &Matrix,
    targets: &Matrix,
    weights: Option<&[f64]>,
    bags: Option<&Bags>,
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

    let room = bags.map_or(len, |bags| (0..trees.len()).map(|tree| bags.size(tree)).fold(1, usize::max));
    let per_tree = outputs * room;
    let mut noted = LeafRows {
        targets: collected((0..outputs * len).map(|cell| sorted[cell / len][cell % len].0))?,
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
    let step = 8 * runner.threads_for(usize::MAX);
    for (group, first) in trees.chunks(step).zip((0..).step_by(step)) {
        let leaves = forest.select(first..first + group.len())?.leaves(matrix, runner)?;
        let jobs = shelves.by_ref().take(group.len()).enumerate();
        let work = group.len() * outputs * room.max(len) * 8;
        runner.for_each(jobs, work, |own: &mut Vec<Seat>, (tree, shelf), progress| {
            lengthen(own, rows)?;
            for (own, leaves) in own.iter_mut().zip(leaves.chunks_exact(group.len())) {
                *own = Seat { leaf: leaves[tree], count: bags.is_none().into() };
            }
            if let Some(bags) = bags {
                bags.draw(first + tree, progress, |drawn| {
                    drawn.iter().for_each(|&row| own[row as usize].count += 1)
                })?;
            }
            shelf.fill(own, &sorted, weights)
        })?;
    }
    drop(shelves);
    Ok(noted)
}

/// A training row's leaf in one tree, and how often it is kept there.
#[derive(Clone, Copy, Default)]
struct Seat {
    leaf: u32,
    count: u32,
}

/// One tree's part of [`LeafRows`].
struct Shelf<'a> {
    starts: &'a mut [u32],
    ranks: &'a mut [u32],
    cumulative: &'a mut [f64],
}

impl Shelf<'_> {
    /// A counting sort by leaf of each output's rows, which are `sorted` by target.
    fn fill(self, seats: &[Seat], sorted: &[Vec<(f64, u32)>], weights: Option<&[f64]>) -> Result<()> {
        let Self { starts, ranks, cumulative } = self;
        for seat in sorted[0].iter().map(|&(_, row)| seats[row as usize]) {
            starts[seat.leaf as usize + 1] += seat.count;
        }
        ensure!(!starts[1..].contains(&0), "a leaf has no training row: its tree was grown on other data");
        (1..starts.len()).for_each(|leaf| starts[leaf] += starts[leaf - 1]);
        let room = ranks.len() / sorted.len();
        for (output, (sorted, ranks)) in sorted.iter().zip(ranks.chunks_mut(room)).enumerate() {
            let mut ends = collected(starts.iter().copied())?;
            for (rank, &(_, row)) in sorted.iter().enumerate() {
                let Seat { leaf, count } = seats[row as usize];
                let end = &mut ends[leaf as usize];
                // The usual case is spared the cost of a loop.
                if count == 1 {
                    ranks[*end as usize] = rank as u32;
                } else {
                    ranks[*end as usize..][..count as usize].fill(rank as u32);
                }
                *end += count;
            }
            let Some(weights) = weights else { continue };
            for members in starts.windows(2).map(|ends| ends[0] as usize..ends[1] as usize) {
                let (shares, mut total) = (&mut cumulative[output * room..][members.clone()], 0.0);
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

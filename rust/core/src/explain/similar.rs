//! The training rows that share most leaves with each new row.
//!
//! The training rows are grouped by leaf once. A new row then counts the members of its own leaves, so its cost
//! follows their size. A large leaf is a bit set, of which one step counts 64 rows.

use std::cmp::Reverse;

use fearless_simd::{mask8x64, u8x64};

use crate::error::{Result, collected, filled, lengthen, with_room, zeroed};
use crate::simd::isa;
use crate::simd::wide::*;
use crate::{Forest, MAX_ROWS, Matrix, Runner, ensure};

const WORD: usize = u64::BITS as usize;
/// A cache line of a bit set.
type Line = [u64; 8];
const LINE_ROWS: usize = 8 * WORD;
/// A leaf is large with more than one row in this many. Its bit set then takes at most twice the room of a list.
const LARGE: usize = 64;
/// New rows in a job.
const TOGETHER: usize = 16;

/// Both are rows x k: most shared leaves first, and the lower row among equals, also of those that share none.
pub struct SimilarRows {
    pub rows: Vec<i64>,
    /// The share of the trees in which the two rows meet.
    pub proximities: Vec<f64>,
}

pub fn similar_rows(
    forest: &Forest,
    training: &Matrix,
    matrix: &Matrix,
    k: usize,
    runner: &Runner,
) -> Result<SimilarRows> {
    let (trees, len) = (forest.trees(), training.rows());
    ensure!(len <= MAX_ROWS, "X_train has over {MAX_ROWS} rows");
    ensure!((1..=len).contains(&k), "k must be from 1 to the {len} rows of X_train; got {k}");
    let (leaves, mut groupings) = (forest.leaves(matrix, runner)?, with_room(trees.len())?);
    // A few trees at a time, so that the leaves of all training rows take little memory.
    let at_once = 8 * runner.threads_for(usize::MAX);
    for first in (0..trees.len()).step_by(at_once) {
        let count = at_once.min(trees.len() - first);
        let reached = forest.select(first..first + count)?.leaves(training, runner)?;
        groupings.extend(runner.map(count, count * len * 4, |own: &mut Vec<u32>, tree, _| {
            lengthen(own, len)?;
            own.iter_mut().zip(reached.chunks_exact(count)).for_each(|(own, leaves)| *own = leaves[tree]);
            let wanted = leaves.chunks_exact(trees.len()).map(|leaves| leaves[first + tree]);
            Grouping::new(&own[..len], trees[first + tree].leaf_count(), wanted)
        })?);
    }

    let cells = matrix.rows().saturating_mul(k);
    let (mut rows, mut proximities) = (zeroed(cells)?, zeroed(cells)?);
    let outputs = rows.chunks_mut(TOGETHER * k).zip(proximities.chunks_mut(TOGETHER * k));
    let work = leaves.len().saturating_mul(20 + len / trees[0].leaf_count().max(LARGE));
    let jobs = leaves.chunks(TOGETHER * trees.len()).zip(outputs);
    runner.for_each(jobs, work, |search: &mut Search, (leaves, (rows, proximities)), progress| {
        let mut outputs = rows.iter_mut().zip(proximities);
        for leaves in leaves.chunks(trees.len()) {
            let work = search.run(&groupings, leaves, len, k)?;
            for (&(Reverse(shared), found), (row, proximity)) in search.best.rows.iter().zip(&mut outputs) {
                (*row, *proximity) = (i64::from(found), f64::from(shared) / trees.len() as f64);
            }
            progress.tick(work)?;
        }
        Ok(())
    })?;
    Ok(SimilarRows { rows, proximities })
}

/// Where the training rows of a leaf are in a [`Grouping`].
#[derive(Clone, Copy)]
enum Members {
    Unwanted,
    Listed { start: u32, end: u32 },
    Set(u32),
}

/// The training rows in those leaves of one tree that new rows reach.
struct Grouping {
    members: Vec<Members>,
    listed: Vec<u32>,
    sets: Vec<Vec<Line>>,
}

impl Grouping {
    fn new(leaves: &[u32], leaf_count: usize, wanted: impl Iterator<Item = u32>) -> Result<Self> {
        let (mut sizes, mut members) = (filled(0u32, leaf_count)?, filled(Members::Unwanted, leaf_count)?);
        leaves.iter().for_each(|&leaf| sizes[leaf as usize] += 1);
        let (mut start, mut sets) = (0, Vec::<Vec<Line>>::new());
        for leaf in wanted.map(|leaf| leaf as usize) {
            members[leaf] = match members[leaf] {
                Members::Unwanted if sizes[leaf] as usize > leaves.len() / LARGE => {
                    sets.push(zeroed(leaves.len().div_ceil(LINE_ROWS))?);
                    Members::Set(sets.len() as u32 - 1)
                }
                Members::Unwanted => {
                    let empty = Members::Listed { start, end: start };
                    start += sizes[leaf];
                    empty
                }
                placed => placed,
            };
        }
        let mut listed = zeroed(start as usize)?;
        for (row, &leaf) in leaves.iter().enumerate() {
            match &mut members[leaf as usize] {
                Members::Unwanted => {}
                Members::Listed { end, .. } => (listed[*end as usize], *end) = (row as u32, *end + 1),
                Members::Set(set) => sets[*set as usize].as_flattened_mut()[row / WORD] |= 1 << (row % WORD),
            }
        }
        Ok(Self { members, listed, sets })
    }
}

/// The best `k` of the rows that are offered, with the number of leaves that each shares.
#[derive(Default)]
struct Best {
    k: usize,
    rows: Vec<(Reverse<u32>, u32)>,
    /// A row that shares fewer leaves cannot be among them.
    fewest: u32,
}

impl Best {
    #[inline(always)]
    fn offer(&mut self, row: u32, shared: u32) {
        if shared >= self.fewest {
            self.rows.push((Reverse(shared), row));
            if self.rows.len() == 2 * self.k {
                self.fewest = self.rows.select_nth_unstable(self.k - 1).1.0.0;
                self.rows.truncate(self.k);
            }
        }
    }

    fn finish(&mut self) -> Result<()> {
        if self.rows.len() < self.k {
            let mut found = collected(self.rows.iter().map(|&(_, row)| row))?;
            found.sort_unstable();
            let others = (0..).filter(|row| found.binary_search(row).is_err());
            self.rows.extend(others.map(|row| (Reverse(0), row)).take(self.k - found.len()));
        }
        self.rows.sort_unstable();
        self.rows.truncate(self.k);
        Ok(())
    }
}

#[derive(Default)]
struct Search<'a> {
    lists: Vec<&'a [u32]>,
    sets: Vec<&'a [Line]>,
    /// By training row, in whole lines. All zero between searches.
    shared: Vec<u32>,
    best: Best,
}

impl<'a> Search<'a> {
    /// Finds the best of `len` training rows for a row with these leaves. Returns the work done.
    fn run(&mut self, groupings: &'a [Grouping], leaves: &[u32], len: usize, k: usize) -> Result<usize> {
        let (Self { lists, sets, shared, best }, padded) = (self, len.next_multiple_of(LINE_ROWS));
        lengthen(shared, padded)?;
        lists.clear();
        sets.clear();
        best.rows.clear();
        best.rows.try_reserve(2 * k)?;
        (best.k, best.fewest) = (k, 1);
        for (grouping, &leaf) in groupings.iter().zip(leaves) {
            match grouping.members[leaf as usize] {
                Members::Listed { start, end } => lists.push(&grouping.listed[start as usize..end as usize]),
                Members::Set(set) => sets.push(&grouping.sets[set as usize]),
                Members::Unwanted => {}
            }
        }
        let listed: usize = lists.iter().map(|list| list.len()).sum();
        let rows = lists.iter().copied().flatten();
        rows.clone().for_each(|&row| shared[row as usize] += 1);
        if sets.is_empty() && listed < len / 8 {
            rows.for_each(|&row| best.offer(row, std::mem::take(&mut shared[row as usize])));
        } else {
            vectorized!(isa(), sweep(sets, &mut shared[..padded], best));
        }
        best.finish()?;
        Ok(listed + sets.len() * len / WORD)
    }
}

/// Adds the bit sets to `shared`, offers every row, and leaves zeros.
#[simd]
fn sweep<S: Simd>(simd: S, sets: &[&[Line]], shared: &mut [u32], best: &mut Best) {
    for (line, shared) in shared.as_chunks_mut::<LINE_ROWS>().0.iter_mut().enumerate() {
        for sets in sets.chunks(u8::MAX.into()) {
            let mut counts = [u8x64::splat(simd, 0); 8];
            for set in sets {
                for (counts, &word) in counts.iter_mut().zip(&set[line]) {
                    *counts = mask8x64::from_bitmask(simd, word).select(*counts + 1, *counts);
                }
            }
            for (shared, counts) in shared.as_chunks_mut::<WORD>().0.iter_mut().zip(counts) {
                shared.iter_mut().zip(*counts).for_each(|(shared, count)| *shared += u32::from(count));
            }
        }
        for (word, shared) in shared.as_chunks_mut::<WORD>().0.iter_mut().enumerate() {
            // Rows come in order, so once there are enough, a later one must share more to count.
            let fewest = best.fewest + u32::from(best.fewest > 1);
            if shared.iter().fold(0, |most, &shared| shared.max(most)) >= fewest {
                let rows = (line * LINE_ROWS + word * WORD) as u32..;
                rows.zip(&*shared).for_each(|(row, &shared)| best.offer(row, shared));
            }
            shared.fill(0);
        }
    }
}

//! The ways to sum words over the left side of many cuts: a histogram and its running sums, or all pairs.

use std::cell::Cell;

use super::buckets::Buckets;
use crate::simd::wide::*;
use crate::split::features::Reader;
use crate::split::screen::Terms;

/// Rows that follow each other into one bucket wait for each other, so this many histograms fill together.
pub(super) const TOGETHER: usize = 4;
/// Where that is not enough, a histogram has this many copies.
pub(super) const COPIES: usize = 4;

/// The bucket of each row of a part, for each of the histograms that fill together.
#[repr(align(64))]
pub(super) struct BucketLists(pub [[i32; Reader::PART + LANES]; TOGETHER]);

/// Where a histogram lies among the cells. Each plane has a cell for each bucket.
#[derive(Clone, Copy, Default)]
pub(super) struct Histogram {
    pub start: usize,
    pub buckets: usize,
}

/// Writes the cell of each rank. The rows take turns among `copies` of the histogram, a power of two.
#[inline(always)]
pub(super) fn list_buckets<S: Simd>(
    simd: S,
    buckets: &Buckets,
    copies: usize,
    ranks: &[i32],
    len: usize,
    list: &mut [i32],
) {
    let (buckets, starts) = (*buckets, (lane_numbers(simd) & (copies as i32 - 1)) * buckets.len as i32);
    for (ranks, list) in vectors(ranks, len).iter().zip(vectors_mut(list, len)) {
        (buckets.of(ints(simd, ranks)) + starts).store_array(list);
    }
}

/// Adds the later copies of a histogram to the first.
#[inline(always)]
pub(super) fn merge<S: Simd>(simd: S, cells: &mut [u64]) {
    let (first, others) = cells.split_at_mut(cells.len() / COPIES);
    for (index, cells) in first.as_chunks_mut().0.iter_mut().enumerate() {
        let mut sums = Words::load_array(simd, *cells);
        for copy in 0..COPIES - 1 {
            sums += Words::from_slice(
                simd,
                &others[copy * (others.len() / (COPIES - 1)) + index * LANES / 2..][..LANES / 2],
            );
        }
        sums.store_array(cells);
    }
}

/// Adds the words of rows `first..first + len` to up to [`TOGETHER`] histograms.
#[inline(always)]
pub(super) fn scatter(
    histograms: &[Histogram],
    lists: &BucketLists,
    terms: Terms,
    [first, len]: [usize; 2],
    cells: &mut [u64],
) {
    #[inline(never)]
    fn scatter<const N: usize>(cells: [&[Cell<u64>]; N], lists: &BucketLists, skipped: usize, words: &[u64]) {
        let lists: [_; N] = std::array::from_fn(|index| &lists.0[index][skipped..][..words.len()]);
        for (row, &word) in words.iter().enumerate() {
            let buckets = lists.map(|list| list[row] as u32 as usize);
            for (cells, bucket) in cells.iter().zip(buckets) {
                cells[bucket].set(cells[bucket].get().wrapping_add(word));
            }
        }
    }
    let cells = Cell::from_mut(cells).as_slice_of_cells();
    for (index, plane) in terms.planes.iter().enumerate() {
        let (start, end) = (plane.rows.start.max(first), plane.rows.end.min(first + len));
        let Some(words) = terms.words.get(plane.start + start..plane.start + end) else { continue };
        let of = |histogram: &Histogram| &cells[histogram.start + index * histogram.buckets..];
        match histograms {
            [a] => scatter([of(a)], lists, start - first, words),
            [a, b] => scatter([of(a), of(b)], lists, start - first, words),
            [a, b, c] => scatter([of(a), of(b), of(c)], lists, start - first, words),
            [a, b, c, d] => scatter([of(a), of(b), of(c), of(d)], lists, start - first, words),
            _ => {}
        }
    }
}

/// The sum of the words of the rows that have a rank. For a few ranks this beats a histogram.
#[inline(always)]
pub(super) fn sum_of_rank<S: Simd>(simd: S, rank: i32, ranks: &[i32], words: &[u64], len: usize) -> u64 {
    let (zeros, mut sums) = (Words::splat(simd, 0), [Words::splat(simd, 0); 2]);
    for (ranks, words) in vectors(ranks, len).iter().zip(vectors(words, len)) {
        let (masks, words) = (ints(simd, ranks).simd_eq(rank).widen(), words.split_at(LANES / 2));
        sums[0] += masks.0.select(Words::from_slice(simd, words.0), zeros);
        sums[1] += masks.1.select(Words::from_slice(simd, words.1), zeros);
    }
    (sums[0] + sums[1]).reduce_sum()
}

/// Turns one plane of a histogram into tallies: `base` plus the cells up to each.
#[inline(always)]
pub(super) fn accumulate<S: Simd>(simd: S, cells: &mut [u64], base: u64) {
    let mut carry = Words::splat(simd, base);
    for cells in cells.as_chunks_mut().0 {
        let mut running = Words::load_array(simd, *cells);
        running += running.shift_elements_right::<1>(0);
        running += running.shift_elements_right::<2>(0);
        running += running.shift_elements_right::<4>(0);
        (running + carry).store_array(cells);
        carry += running[LANES / 2 - 1];
    }
}

/// Tallies the cut after each of a few rows, by comparing it with every row: no sort, scatter or branch.
#[inline(always)]
pub(super) fn all_pairs<S: Simd>(
    simd: S,
    ranks: &[i32],
    len: usize,
    terms: Terms,
    bases: &[u64],
    tallies: &mut [u64],
) {
    let zeros = Words::splat(simd, 0);
    for ((plane, &base), tallies) in terms.planes.iter().zip(bases).zip(tallies.chunks_exact_mut(padded(len)))
    {
        let rows = ranks[plane.rows.clone()].iter().zip(&terms.words[plane.start + plane.rows.start..]);
        for (cuts, tallies) in vectors(ranks, len).iter().zip(tallies.chunks_exact_mut(LANES)) {
            let (cuts, mut sums) = (ints(simd, cuts), [zeros + base, zeros + base]);
            for (&rank, &word) in rows.clone() {
                let (masks, word) = (cuts.simd_ge(rank).widen(), Words::splat(simd, word));
                sums = [sums[0] + masks.0.select(word, zeros), sums[1] + masks.1.select(word, zeros)];
            }
            sums[0].store_slice(&mut tallies[..LANES / 2]);
            sums[1].store_slice(&mut tallies[LANES / 2..]);
        }
    }
}

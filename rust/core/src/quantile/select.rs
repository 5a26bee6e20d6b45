//! Quantiles of a mixture of leaves, as ranks, without merging or sorting the leaves.

use fearless_simd::u8x32;

use crate::error::{Result, lengthen};
use crate::predict::Members;
use crate::simd::*;

/// Sums of shares round, so a quantile that lands exactly on a step must not fall to the next one.
const SLACK: f64 = 1e-11;
/// A bucket's number fits a byte.
const MOST_BUCKETS: usize = 256;
const SCANNED: usize = 32;
/// Bisection costs a leaf and quantile about as much as counting this many members.
const BISECTION_COST: usize = 128;

impl Members<'_> {
    #[inline(always)]
    fn weight(&self, member: usize) -> f64 {
        match (self.cumulative, member) {
            ([], _) => 1.0 / f64::from(self.ranks.len() as u32),
            (shares, 0) => shares[0],
            (shares, _) => shares[member] - shares[member - 1],
        }
    }

    /// The weight of the first few.
    #[inline]
    fn weight_of(&self, count: usize) -> f64 {
        match (self.cumulative, count) {
            ([], _) | (_, 0) => count as f64 / self.ranks.len() as f64,
            (shares, _) => shares[count - 1],
        }
    }
}

#[derive(Default)]
pub(super) struct Selector {
    /// The bucket of every member, leaf after leaf, and where each leaf starts.
    buckets: Vec<u8>,
    starts: Vec<usize>,
    /// The ranks and weights in one bucket.
    shortlist: Vec<(u32, f64)>,
    /// For each leaf, how many members lie below a search's span, up to its end, and up to its guess.
    counts: Vec<[usize; 3]>,
}

impl Selector {
    /// For each of the rising `quantiles`, the lowest rank at which the leaves' mean weight reaches it.
    pub fn select(&mut self, leaves: &[Members], quantiles: &[f64], found: &mut [u32]) -> Result<()> {
        lengthen(&mut self.starts, leaves.len())?;
        let (mut low, mut high, mut members) = (u32::MAX, 0, 0);
        for (Members { ranks, .. }, start) in leaves.iter().zip(&mut self.starts) {
            (low, high) = (low.min(ranks[0]), high.max(ranks[ranks.len() - 1]));
            *start = members;
            members += ranks.len();
        }
        let high = high.max(low);
        let need = |quantile: &f64| quantile * leaves.len() as f64 * (1.0 - SLACK);
        let wanted = found.iter_mut().zip(quantiles.iter().map(need));
        if members > BISECTION_COST * leaves.len() * quantiles.len() {
            lengthen(&mut self.counts, leaves.len())?;
            wanted.for_each(|(found, need)| *found = bisect(leaves, need, [low, high], &mut self.counts));
        } else {
            lengthen(&mut self.buckets, members.next_multiple_of(SCANNED))?;
            lengthen(&mut self.shortlist, members)?;
            vectorized!(isa(), count(self, leaves, members, [low, high], wanted));
        }
        // The slack must not pass over a last member that weighs next to nothing.
        found[quantiles.partition_point(|&quantile| quantile < 1.0)..].fill(high);
        Ok(())
    }
}

/// Weighs buckets of ranks, and sorts only the buckets in which a quantile falls.
#[simd]
fn count<'a, S: Simd, Wanted: Iterator<Item = (&'a mut u32, f64)>>(
    simd: S,
    selector: &mut Selector,
    leaves: &[Members],
    members: usize,
    ends: [u32; 2],
    wanted: Wanted,
) {
    let ([low, high], starts) = (ends, &selector.starts[..leaves.len()]);
    let bits = (members / 2).clamp(2, MOST_BUCKETS).ilog2();
    let shift = (u32::BITS - (high - low).leading_zeros()).saturating_sub(bits);
    let bucket_of = |rank: u32| (rank.wrapping_sub(low) >> shift) as u8;
    let (buckets, mut totals) =
        (&mut selector.buckets[..members.next_multiple_of(SCANNED)], [0.0; MOST_BUCKETS]);
    for (leaf, &start) in leaves.iter().zip(starts) {
        let (own, first) = (&mut buckets[start..][..leaf.ranks.len()], leaf.weight(0));
        for (member, &rank) in leaf.ranks.iter().enumerate() {
            let bucket = bucket_of(rank);
            own[member] = bucket;
            totals[usize::from(bucket)] +=
                if leaf.cumulative.is_empty() { first } else { leaf.weight(member) };
        }
    }

    let (mut bucket, mut before, mut listed) = (0, 0.0, 0);
    for (found, need) in wanted {
        while bucket < bucket_of(high) && before + totals[usize::from(bucket)] < need {
            (bucket, before, listed) = (bucket + 1, before + totals[usize::from(bucket)], 0);
        }
        if listed == 0 {
            for (index, scanned) in buckets.as_chunks::<SCANNED>().0.iter().enumerate() {
                let matches = u8x32::load_array_ref(simd, scanned).simd_eq(bucket).to_bitmask();
                for place in
                    set_bits(matches).map(|bit| index * SCANNED + bit).filter(|&place| place < members)
                {
                    let leaf = starts.partition_point(|&start| start <= place) - 1;
                    let member = place - starts[leaf];
                    selector.shortlist[listed] = (leaves[leaf].ranks[member], leaves[leaf].weight(member));
                    listed += 1;
                }
            }
            selector.shortlist[..listed].sort_unstable_by_key(|member| member.0);
        }
        let mut reached = before;
        for &(rank, weight) in &selector.shortlist[..listed] {
            (*found, reached) = (rank, reached + weight);
            if reached >= need {
                break;
            }
        }
    }
}

/// For large leaves. Each guess also narrows the part of every leaf that the next has to search.
fn bisect(leaves: &[Members], need: f64, [mut low, mut high]: [u32; 2], counts: &mut [[usize; 3]]) -> u32 {
    counts.iter_mut().zip(leaves).for_each(|(counts, leaf)| *counts = [0, leaf.ranks.len(), 0]);
    let (mut weights, mut reach) = ([0.0, leaves.len() as f64], 0.5);
    while low < high {
        // Ranks are spread evenly enough for a straight line to land near the answer. Guessing a little beyond it,
        // towards the middle, then leaves a short span. If it does not, the next guess is the middle.
        let share = ((need - weights[0]) / (weights[1] - weights[0])).clamp(0.0, 1.0);
        let span = high - low;
        let guess =
            low + ((f64::from(span) * (share + (0.5 - share).clamp(-reach, reach))) as u32).min(span - 1);
        let mut weight = 0.0;
        for (leaf, [below, end, count]) in leaves.iter().zip(&mut *counts) {
            *count = *below + leaf.ranks[*below..*end].partition_point(|&rank| rank <= guess);
            weight += leaf.weight_of(*count);
        }
        let side = usize::from(weight >= need);
        counts[..leaves.len()].iter_mut().for_each(|counts| counts[side] = counts[2]);
        (weights[side], [low, high]) = (weight, [[guess + 1, high], [low, guess]][side]);
        reach = if high - low > span / 2 + 1 { 0.5 } else { 0.04 };
    }
    low
}

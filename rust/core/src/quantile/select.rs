//! Quantiles of a mixture of leaves, as ranks, without merging or sorting the leaves.

use crate::error::{Result, lengthen};

/// Sums of shares round, so a quantile that lands exactly on a step must not fall to the next one.
const SLACK: f64 = 1e-11;
const MOST_BUCKETS: usize = 256;
/// Bisection costs a leaf and quantile about as much as counting this many members.
const BISECTION_COST: usize = 64;

/// The members of one leaf, which together weigh 1.
#[derive(Clone, Copy)]
pub(super) struct Members<'a> {
    /// Rising, and not empty.
    pub ranks: &'a [u32],
    /// The weight up to and including each member; empty if all weigh the same.
    pub cumulative: &'a [f64],
}

impl Members<'_> {
    fn weight_up_to(&self, rank: u32) -> f64 {
        match self.ranks.partition_point(|&member| member <= rank) {
            0 => 0.0,
            count => {
                self.cumulative.get(count - 1).copied().unwrap_or(count as f64 / self.ranks.len() as f64)
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Selector {
    ranks: Vec<u32>,
    weights: Vec<f64>,
    /// For each quantile: its bucket, and the weight still missing where that bucket starts.
    targets: Vec<(usize, f64)>,
    shortlist: Vec<(u32, f64)>,
}

impl Selector {
    /// For each of the rising `quantiles`, the lowest rank at which the leaves' mean weight reaches it.
    pub fn select(&mut self, leaves: &[Members], quantiles: &[f64], found: &mut [u32]) -> Result<()> {
        let (mut low, mut high, mut members) = (u32::MAX, 0, 0);
        for Members { ranks, .. } in leaves {
            (low, high) = (low.min(ranks[0]), high.max(ranks[ranks.len() - 1]));
            members += ranks.len();
        }
        let high = high.max(low);
        let needs = quantiles.iter().map(|quantile| quantile * leaves.len() as f64 * (1.0 - SLACK));
        if members > BISECTION_COST * leaves.len() * quantiles.len() {
            found.iter_mut().zip(needs).for_each(|(found, need)| *found = bisect(leaves, need, low, high));
        } else {
            self.gather(leaves, members)?;
            self.count(needs, low, high, found)?;
        }
        // The slack must not pass over a last member that weighs next to nothing.
        found[quantiles.partition_point(|&quantile| quantile < 1.0)..].fill(high);
        Ok(())
    }

    fn gather(&mut self, leaves: &[Members], members: usize) -> Result<()> {
        self.ranks.clear();
        self.weights.clear();
        self.ranks.try_reserve(members)?;
        self.weights.try_reserve(members)?;
        for leaf in leaves {
            if let ([rank], []) = (leaf.ranks, leaf.cumulative) {
                self.ranks.push(*rank);
                self.weights.push(1.0);
                continue;
            }
            self.ranks.extend_from_slice(leaf.ranks);
            match leaf.cumulative.first() {
                None => self.weights.resize(self.ranks.len(), 1.0 / leaf.ranks.len() as f64),
                Some(&first) => {
                    self.weights.push(first);
                    self.weights.extend(leaf.cumulative.windows(2).map(|pair| pair[1] - pair[0]));
                }
            }
        }
        Ok(())
    }

    /// Weighs buckets of ranks, and sorts only the buckets in which a quantile falls.
    fn count(
        &mut self,
        needs: impl Iterator<Item = f64>,
        low: u32,
        high: u32,
        found: &mut [u32],
    ) -> Result<()> {
        let buckets = (self.ranks.len() / 2).clamp(2, MOST_BUCKETS).next_power_of_two();
        let shift = (u32::BITS - (high - low).leading_zeros()).saturating_sub(buckets.ilog2());
        let bucket_of = |rank: u32| (rank.wrapping_sub(low) >> shift) as usize % MOST_BUCKETS;
        let mut totals = [0.0; MOST_BUCKETS];
        self.ranks.iter().zip(&self.weights).for_each(|(&rank, weight)| totals[bucket_of(rank)] += weight);

        let (mut wanted, mut bucket, mut before) = ([false; MOST_BUCKETS], 0, 0.0);
        self.targets.clear();
        self.targets.try_reserve(found.len())?;
        for need in needs {
            while bucket < bucket_of(high) && before + totals[bucket] < need {
                before += totals[bucket];
                bucket += 1;
            }
            wanted[bucket] = true;
            self.targets.push((bucket, need - before));
        }

        lengthen(&mut self.shortlist, self.ranks.len())?;
        let mut listed = 0;
        for (&rank, &weight) in self.ranks.iter().zip(&self.weights) {
            self.shortlist[listed] = (rank, weight);
            listed += usize::from(wanted[bucket_of(rank)]);
        }
        let shortlist = &mut self.shortlist[..listed];
        shortlist.sort_unstable_by_key(|member| member.0);

        for (found, &(bucket, mut missing)) in found.iter_mut().zip(&self.targets) {
            let start = shortlist.partition_point(|member| bucket_of(member.0) < bucket);
            for &(rank, weight) in
                shortlist[start..].iter().take_while(|member| bucket_of(member.0) == bucket)
            {
                (*found, missing) = (rank, missing - weight);
                if missing <= 0.0 {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// For large leaves: the cost grows with the logarithm of their size.
fn bisect(leaves: &[Members], need: f64, mut low: u32, mut high: u32) -> u32 {
    while low < high {
        let middle = low.midpoint(high);
        if leaves.iter().map(|leaf| leaf.weight_up_to(middle)).sum::<f64>() >= need {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    low
}

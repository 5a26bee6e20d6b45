//! Divides a span of ranks into buckets.
//!
//! Bucket 0 is that of the missing values. A rank that many rows share gets a bucket to itself, since nothing
//! could bound the cuts beside so heavy a neighbour.

use crate::simd::bit_length;
use crate::simd::wide::*;
use crate::split::screen::Spacing;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Buckets {
    pub low: i32,
    pub high: i32,
    /// How many there are, in whole vectors.
    pub len: usize,
    /// A rank's distance from `low` is multiplied by `factor / 2^shift`. If `shift` is 0, each rank has a bucket.
    factor: i32,
    shift: u32,
    common: i32,
}

impl Buckets {
    /// About `wanted` buckets, which is a whole number of vectors.
    #[inline(always)]
    pub fn new([low, high]: [i32; 2], common: Option<i32>, wanted: usize) -> Self {
        let ranks = (high - low + 1) as usize;
        // A bucket for each rank needs neither bounds nor refining, which is worth more buckets.
        if ranks < 3 * wanted {
            return Self { low, high, len: padded(ranks + 1), factor: 1, shift: 0, common: i32::MAX };
        }
        let shift = 31 - bit_length(wanted);
        let factor = (((wanted as u32 - 3) << shift) / ranks as u32) as i32;
        let common = common.filter(|rank| (low..=high).contains(rank)).unwrap_or(i32::MAX);
        Self { low, high, len: wanted, factor, shift, common }
    }

    #[inline(always)]
    pub fn is_fine(&self) -> bool {
        self.shift == 0
    }

    /// The rank that has a bucket to itself among coarse ones, and that bucket.
    #[inline(always)]
    pub fn common(&self) -> Option<(i32, usize)> {
        (self.common <= self.high)
            .then(|| (self.common, (((self.common - self.low) * self.factor) >> self.shift) as usize + 2))
    }

    #[inline(always)]
    pub fn spacing(&self) -> Spacing {
        if self.is_fine() {
            Spacing::Fine
        } else {
            Spacing::Coarse(self.common().map_or(0, |(_, bucket)| bucket))
        }
    }

    #[inline(always)]
    pub fn of<S: Simd>(&self, ranks: Ints<S>) -> Ints<S> {
        let mut buckets = ranks - (self.low - 1);
        if !self.is_fine() {
            let beyond = ranks.simd_ge(self.common).to_vector() + ranks.simd_gt(self.common).to_vector();
            buckets = (((ranks - self.low) * self.factor) >> self.shift) + 1 - beyond;
        }
        only(ranks.simd_le(self.high), buckets)
    }

    /// The lowest rank in this bucket or a later one.
    #[inline(always)]
    pub fn first_rank(&self, bucket: usize) -> i32 {
        let plain = |bucket: usize| {
            self.low + (((bucket as u32 - 1) << self.shift).div_ceil(self.factor as u32)) as i32
        };
        match self.common() {
            Some((rank, own)) if bucket == own => rank,
            Some((rank, own)) if bucket > own => plain(bucket - 2).max(rank + 1),
            _ => plain(bucket),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::NumpyRandom;
    use crate::simd::on_every_isa;

    #[simd]
    fn bucket_of<S: Simd>(simd: S, buckets: &Buckets, rank: i32) -> usize {
        buckets.of(Ints::splat(simd, rank))[0] as usize
    }

    #[test]
    fn a_rank_lies_between_the_first_ranks_of_its_bucket_and_the_next() {
        let mut random = NumpyRandom::new(0);
        on_every_isa(|isa| {
            for _ in 0..3000 {
                let (low, width) = (random.below(1000) as i32, 1 + random.below(29));
                let high = low + random.below(1 << width) as i32;
                let within = |random: &mut NumpyRandom| low + random.below((high - low + 1) as u32) as i32;
                let common = within(&mut random);
                let buckets = Buckets::new(
                    [low, high],
                    Some(common + 5 * (width as i32 % 2)),
                    LANES << random.below(7),
                );
                assert_eq!(vectorized!(isa, bucket_of(&buckets, high + 1)), 0);
                for rank in
                    [low, high, common, (common + 1).min(high), (common - 1).max(low), within(&mut random)]
                {
                    let bucket = vectorized!(isa, bucket_of(&buckets, rank));
                    let span = buckets.first_rank(bucket)..buckets.first_rank(bucket + 1);
                    assert!(
                        (1..buckets.len).contains(&bucket) && span.contains(&rank),
                        "{rank} in {buckets:?}"
                    );
                    assert!(
                        span.len() == 1 || !(buckets.is_fine() || buckets.common() == Some((rank, bucket)))
                    );
                }
            }
        });
    }
}

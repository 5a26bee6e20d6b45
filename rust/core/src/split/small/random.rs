//! Extra trees in a small subtree: tallies one random cut of each feature.

use fearless_simd::{f32x4, i32x4};

use super::candidates::{Key, Screen};
use super::quads::Quad;
use super::words::{Members, PARTING_BITS, Targets};
use crate::data::{SmallRoute, Threshold, Variation};
use crate::error::{Result, lengthen};
use crate::random::Fraction;
use crate::simd::wide::*;
use crate::split::best::Axis;
use crate::split::features::{FeatureDraw, Features, Varying};
use crate::split::random::draw_cut;
use crate::tree::Split;

/// Each of these has an entry for each feature that varies, in the order drawn.
#[derive(Default)]
pub(super) struct QuadCuts {
    /// Whether missing values go left, and how far along the feature its cut lies.
    draws: Vec<(bool, Fraction)>,
    thresholds: Vec<Threshold>,
    cuts: Vec<i32>,
    count: usize,
    tallied: usize,
}

impl QuadCuts {
    #[inline(always)]
    pub fn begin(&mut self, features: usize) -> Result<()> {
        lengthen(&mut self.draws, features + 3)?;
        lengthen(&mut self.thresholds, features + 3)?;
        lengthen(&mut self.cuts, features + 3)
    }

    /// Draws the node's features and their cuts.
    #[inline(always)]
    pub fn draw<'a>(
        &mut self,
        draw: &'a mut FeatureDraw,
        variation: &Variation,
        features: &Features,
        (route, rows): (&SmallRoute, usize),
    ) -> Varying<'a> {
        let (mut draws, table) = (self.draws.iter_mut(), features.table);
        let varying = draw.each_varying(variation, |feature, random| {
            let is_missing = |distinct: &crate::data::Distinct| {
                distinct.has_missing
                    && (0..rows)
                        .map(route.ranks(feature as usize))
                        .any(|rank| rank == distinct.missing_rank())
            };
            let drawn = draw_cut(random, table.has_missing && is_missing(&table.distinct[feature as usize]));
            draws.next().into_iter().for_each(|slot| *slot = drawn);
        });
        (self.count, self.tallied) = (varying.len(), 0);
        varying
    }

    /// Hands the screen the cuts of the next quad.
    #[inline(always)]
    pub fn tally<S: Simd, T: Targets>(
        &mut self,
        simd: S,
        features: &Features,
        quad: &Quad<S>,
        members: &Members,
        screen: &mut Screen<S>,
    ) {
        let (zeros, missing) = (Ints::splat(simd, 0), quad.missing.unwrap_or(Ints::splat(simd, i32::MAX)));
        let (mut lows, mut highs) = (missing, zeros);
        for ranks in quad.vectors {
            let ranks = ints(simd, ranks);
            (lows, highs) = (lows.min(ranks), highs.max(only(ranks.simd_lt(missing), ranks)));
        }
        let (lows, highs) = (fold(lows, i32x4::min), fold(highs, i32x4::max));

        let first = self.tallied;
        let (draws, thresholds) = (&self.draws[first..first + 4], &mut self.thresholds[first..first + 4]);
        let distinct = quad.features.map(|feature| features.distinct(feature));
        for lane in 0..4 {
            thresholds[lane] = distinct[lane].between(lows[lane], highs[lane], draws[lane].1);
        }
        // A few rows are compared with the threshold sooner than it is searched for.
        let rounded =
            Floats::block_splat(f32x4::from_fn(simd, |lane| Split::rounded_down(thresholds[lane].value)));
        let (values, mut cuts) = (distinct.map(|distinct| distinct.values()), zeros);
        for ranks in quad.vectors {
            let ranks = ints(simd, ranks).min(Ints::block_splat(highs));
            let found = Floats::from_fn(
                simd,
                #[inline(always)]
                |lane| values[lane % 4][ranks[lane] as u32 as usize],
            );
            cuts = cuts.max(only(found.simd_le(rounded), ranks));
        }
        let mut cuts = fold(cuts, i32x4::max);
        if thresholds.iter().any(|threshold| threshold.fine) {
            cuts = i32x4::from_fn(simd, |lane| {
                distinct[lane].cut_at([lows[lane], highs[lane]], thresholds[lane])
            });
        }
        cuts.store_slice(&mut self.cuts[first..first + 4]);

        let missing_left = Ints::block_splat(i32x4::from_fn(simd, |lane| draws[lane].0.into())).simd_gt(0);
        let (cuts, mut sums) = (Ints::block_splat(cuts), [zeros; 2]);
        for (index, ranks) in quad.vectors.iter().enumerate() {
            let ranks = ints(simd, ranks);
            let goes_left = ranks.simd_le(cuts) | (missing_left & ranks.simd_eq(missing));
            for (sums, numbers) in sums.iter_mut().zip([&members.words[..], &PARTING_BITS]) {
                let numbers = &numbers[4 * index..][..4];
                *sums += only(goes_left, Ints::from_fn(simd, |lane| numbers[lane / 4]));
            }
        }
        let [tallies, partings] = [fold(sums[0], std::ops::Add::add), fold(sums[1], std::ops::Add::add)];
        let tallies = only(first_lanes(simd, (self.count - first).min(4)), Ints::block_splat(tallies));
        screen.add::<T>(
            tallies,
            Ints::block_splat(partings),
            quad.keys + only(missing_left, zeros + Key::MISSING_LEFT),
        );
        self.tallied += 4;
    }

    #[inline(always)]
    pub fn cut(&self, axis: Axis) -> i32 {
        self.cuts[axis.place as usize]
    }

    #[inline(always)]
    pub fn threshold(&self, axis: Axis) -> Threshold {
        self.thresholds[axis.place as usize]
    }

    /// The threshold of a cut that was not tallied, given the node's lowest and highest rank.
    #[inline(always)]
    pub fn threshold_between(&self, features: &Features, axis: Axis, [low, high]: [i32; 2]) -> Threshold {
        features.distinct(axis.feature).between(low, high, self.draws[axis.place as usize].1)
    }
}

/// Joins the four rows of a vector.
#[inline(always)]
fn fold<S: Simd>(vector: Ints<S>, join: impl Fn(i32x4<S>, i32x4<S>) -> i32x4<S>) -> i32x4<S> {
    let (low, high) = (vector.split().0.split(), vector.split().1.split());
    join(join(low.0, low.1), join(high.0, high.1))
}

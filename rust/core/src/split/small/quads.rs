//! A *quad* is the ranks of four features, row by row. A vector holds four rows of it, so few lanes are idle
//! even in the smallest nodes.

use fearless_simd::i32x4;

use super::SLOTS;
use super::candidates::Key;
use super::words::Members;
use crate::aligned::Aligned;
use crate::data::SmallRoute;
use crate::error::{Result, lengthen};
use crate::simd::wide::*;
use crate::split::best::Axis;
use crate::split::features::{FeatureDraw, Features, Varying};

/// The vectors that a quad has room for.
const VECTORS: usize = SLOTS / 4;
/// Above every rank, so that the cut after it is barred.
const NO_RANK: i32 = i32::MAX - 1;

pub(super) struct Quad<'a, S: Simd> {
    /// Spare lanes repeat another feature, which wins the tie.
    pub features: [u32; 4],
    pub vectors: &'a [[i32; LANES]],
    /// The key of each cut of the first vector, but for its weight.
    pub keys: Ints<S>,
    /// The rank of the missing values in each lane, if the table has any.
    pub missing: Option<Ints<S>>,
}

#[derive(Default)]
pub(super) struct Quads {
    /// The node's.
    quads: Aligned<[i32; LANES]>,
    /// If every cut of every feature is tried, the subtree's are gathered once, in the table's order.
    has_all: bool,
    all: Aligned<[i32; LANES]>,
    features: usize,
    /// Then also when the node drew each feature.
    places: Vec<i32>,
}

/// Gathers four features, in the tree's own order of levels.
#[inline(always)]
fn gather<S: Simd>(
    simd: S,
    features: &Features,
    route: &SmallRoute,
    four: [u32; 4],
    quad: &mut [[i32; LANES]],
) {
    route.gather_quads(simd, four, quad);
    if features.reorders_any() {
        reorder(features, four, quad.as_flattened_mut().as_chunks_mut().0);
    }
}

#[inline(never)]
fn reorder(features: &Features, four: [u32; 4], rows: &mut [[i32; 4]]) {
    for (lane, feature) in four.into_iter().enumerate() {
        if let Some(reordered) = features.reordered(feature) {
            rows.iter_mut().for_each(|row| row[lane] = reordered.ranks[row[lane] as usize]);
        }
    }
}

/// A quad of two rows, with one feature in its first lane.
#[inline(always)]
pub(super) fn pair(features: &Features, route: &SmallRoute, feature: u32) -> [[i32; 4]; 2] {
    let ranks = route.ranks(feature as usize);
    let mut pair = [ranks(0), ranks(1)];
    if let Some(reordered) = features.reordered(feature) {
        pair = pair.map(|rank| reordered.ranks[rank as usize]);
    }
    pair.map(|rank| [rank, 0, 0, 0])
}

impl Quads {
    #[inline(always)]
    pub fn begin<S: Simd>(
        &mut self,
        simd: S,
        features: &Features,
        route: &SmallRoute,
        rows: usize,
        draw: &FeatureDraw,
        is_random: bool,
    ) -> Result<()> {
        let count = draw.wanted().div_ceil(4);
        self.quads.lengthen(count * VECTORS)?;
        (self.has_all, self.features) = (draw.wants_every_feature() && rows > 2 && !is_random, draw.wanted());
        if self.has_all {
            self.all.lengthen(count * VECTORS)?;
            lengthen(&mut self.places, 4 * count)?;
            self.places[self.features..4 * count].fill(Key::MAX_PLACES as i32);
            for index in 0..count {
                let (four, quad) = (self.in_order(index), &mut self.all[index * VECTORS..][..VECTORS]);
                gather(simd, features, route, four, &mut quad[..rows.div_ceil(4)]);
                quad[VECTORS - 1][LANES - 4..].fill(NO_RANK);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn in_order(&self, index: usize) -> [u32; 4] {
        [0, 1, 2, 3].map(|lane| (4 * index + lane).min(self.features - 1) as u32)
    }

    /// How many quads the node has.
    #[inline(always)]
    pub fn count(&mut self, varying: Varying) -> usize {
        if !self.has_all {
            return varying.len().div_ceil(4);
        }
        varying.iter().zip(0..).for_each(|(&feature, place)| self.places[feature as usize] = place);
        self.features.div_ceil(4)
    }

    #[inline(always)]
    pub fn gather<S: Simd, const ROWS: usize>(
        &mut self,
        simd: S,
        features: &Features,
        (route, members): (&SmallRoute, &Members),
        varying: Varying,
        index: usize,
    ) -> Quad<'_, S> {
        let four = if self.has_all { self.in_order(index) } else { varying.four(index) };
        let vectors = &mut self.quads[index * VECTORS..][..members.covered::<ROWS>() / 4];
        let mut places = (lane_numbers(simd) & 3) + 4 * index as i32;
        if self.has_all {
            let all = self.all[index * VECTORS..][..VECTORS].as_flattened().as_chunks::<4>().0;
            for (vector, rows) in vectors.iter_mut().zip(members.rows.as_chunks::<4>().0) {
                let row = inlined(
                    #[inline(always)]
                    |index: usize| i32x4::load_array_ref(simd, &all[rows[index] as usize % SLOTS]),
                );
                row(0).combine(row(1)).combine(row(2).combine(row(3))).store_array(vector);
            }
            let own = &self.places[4 * index..][..4];
            places = Ints::block_splat(i32x4::from_slice(simd, own));
        } else {
            gather(simd, features, route, four, vectors);
        }
        let mut missing = None;
        if features.table.has_missing {
            let ranks =
                i32x4::from_fn(simd, |lane| features.table.distinct[four[lane] as usize].missing_rank());
            missing = Some(Ints::block_splat(ranks));
        }
        Quad {
            features: four,
            vectors,
            keys: (places << Key::PLACE_SHIFT) + (lane_numbers(simd) >> 2),
            missing,
        }
    }

    /// That many rows of the quad that has an axis, and its lane there.
    #[inline(always)]
    pub fn of(&self, axis: Axis, rows: usize) -> (&[[i32; 4]], usize) {
        let index = if self.has_all { axis.feature } else { axis.place } as usize;
        (&self.quads[index / 4 * VECTORS..][..VECTORS].as_flattened().as_chunks().0[..rows], index % 4)
    }
}

//! Reads the ranks of a node's rows, from a dense or a sparse table.
//!
//! Ranks come in whole vectors, the last of which is filled up with the first row's.

use super::{Extent, FeatureDraw, Features, NonZeros};
use crate::aligned::Aligned;
use crate::data::{DenseRanks, Ranks, Rows};
use crate::error::{Result, push};
use crate::random::Xorshift;
use crate::simd::wide::*;
use crate::split::Context;
use crate::split::best::Axis;

/// A sparse feature is read whole once one row in this many is not zero, and more than a few are.
const DENSE_ENOUGH: usize = 16;
const FEW_NON_ZEROS: usize = 8;

pub(in crate::split) enum Drawn {
    /// Features to read whole.
    Axes,
    /// A sparse feature, whose entries the reader holds.
    NonZeros(Axis),
}

#[derive(Default)]
pub(in crate::split) struct Reader {
    pub non_zeros: NonZeros,
    steps: Aligned<i32>,
    differences: Vec<u8>,
    /// The features of the last [`Self::read_part`], and their ranks, `stride` apart.
    parts: Vec<(u32, Extent)>,
    part_ranks: Aligned<i32>,
    stride: usize,
    /// The axis of the last [`Self::read`] that the parts could not serve, and its ranks.
    whole: Option<(Axis, Extent)>,
    whole_ranks: Aligned<i32>,
    has_drawn: bool,
}

impl Reader {
    /// The most rows that several features are read for at once.
    pub const PART: usize = 2048;

    #[inline(always)]
    pub fn begin(&mut self, context: &Context, wanted: usize) -> Result<()> {
        let (table, rows) = (context.features.table, context.rows);
        self.parts.clear();
        (self.whole, self.has_drawn) = (None, false);
        match &table.ranks {
            Ranks::Dense(_) => self.steps.lengthen(Self::PART),
            Ranks::Sparse(sparse) => self.non_zeros.begin(sparse, rows, table.rows(), wanted),
        }
    }

    /// Draws the next features that vary: all of a dense table's, or one of a sparse table's.
    #[inline(always)]
    pub fn draw(
        &mut self,
        context: &Context,
        draw: &mut FeatureDraw,
        axes: &mut Vec<Axis>,
    ) -> Result<Option<Drawn>> {
        if let Ranks::Dense(_) = context.features.table.ranks {
            if std::mem::replace(&mut self.has_drawn, true) {
                return Ok(None);
            }
            return self
                .draw_dense(context, draw, axes, None::<fn(u32, &mut Xorshift)>)
                .map(|()| Some(Drawn::Axes));
        }
        Ok(match self.draw_one(context, draw)? {
            Some((axis, _, true)) => Some(Drawn::NonZeros(axis)),
            Some((axis, _, false)) => {
                axes.clear();
                push(axes, axis).map(|()| Some(Drawn::Axes))?
            }
            None => None,
        })
    }

    /// Makes all the draws of a dense table, and lists them by rising feature. `found` may use the random stream after each feature that varies.
    #[inline(always)]
    pub fn draw_dense(
        &mut self,
        context: &Context,
        draw: &mut FeatureDraw,
        axes: &mut Vec<Axis>,
        found: Option<impl FnMut(u32, &mut Xorshift)>,
    ) -> Result<()> {
        let Ranks::Dense(dense) = &context.features.table.ranks else { return Ok(()) };
        vectorized!(context.rows.isa, draw_dense(self, (dense, context.rows), draw, axes, found))
    }

    /// Draws until a feature varies. Also returns whether it is best read as its non-zeros.
    #[inline(always)]
    pub fn draw_one(
        &mut self,
        context: &Context,
        draw: &mut FeatureDraw,
    ) -> Result<Option<(Axis, Extent, bool)>> {
        let (table, rows) = (context.features.table, context.rows);
        loop {
            let feature = match &table.ranks {
                Ranks::Dense(_) => draw.next(),
                Ranks::Sparse(sparse) => {
                    draw.next_where(|feature| self.non_zeros.collect(sparse, rows, feature))
                }
            };
            let Some(feature) = feature else { return Ok(None) };
            let (axis, found) = (Axis::new(feature, draw.varying()), self.non_zeros.found);
            let is_sparse = matches!(table.ranks, Ranks::Sparse(_))
                && found < rows.len
                && (found <= FEW_NON_ZEROS || found * DENSE_ENOUGH < rows.len);
            let extent = if is_sparse {
                self.non_zeros.extent(context.features.distinct(feature).missing_rank())
            } else {
                self.read(context, axis)?.1
            };
            draw.record(extent.varies());
            if extent.varies() {
                return Ok(Some((axis, extent, is_sparse)));
            }
        }
    }

    /// The rank of each of the node's rows.
    #[inline(always)]
    pub fn read(&mut self, context: &Context, axis: Axis) -> Result<(&[i32], Extent)> {
        let is_whole = context.rows.len <= Self::PART && !axis.missing_left;
        if let Some(index) = self.parts.iter().position(|part| is_whole && part.0 == axis.feature) {
            return Ok((self.part(index), self.parts[index].1));
        }
        let extent = match self.whole {
            Some((held, extent)) if held == axis => extent,
            _ => vectorized!(context.rows.isa, read_whole(self, context, axis))?,
        };
        Ok((&self.whole_ranks, extent))
    }

    /// Reads several features for up to [`Self::PART`] rows from `first` on.
    #[inline(always)]
    pub fn read_part(&mut self, context: &Context, axes: &[Axis], first: usize) -> Result<()> {
        let len = (context.rows.len - first).min(Self::PART);
        // An odd number of vectors spreads the features over the cache.
        self.stride = padded(len) | LANES;
        self.parts.clear();
        self.parts.try_reserve(axes.len())?;
        self.part_ranks.lengthen((axes.len() + 3) * self.stride + LANES)?;
        if let Ranks::Dense(dense) = &context.features.table.ranks {
            vectorized!(context.rows.isa, read_part(self, context, dense, axes, first));
            return Ok(());
        }
        for (index, &axis) in axes.iter().enumerate() {
            let (_, extent) = self.read(context, axis)?;
            self.part_ranks[index * self.stride..][..padded(len)]
                .copy_from_slice(&self.whole_ranks[first..][..padded(len)]);
            self.parts.push((axis.feature, extent));
        }
        Ok(())
    }

    /// The ranks of one feature of the last part.
    #[inline(always)]
    pub fn part(&self, index: usize) -> &[i32] {
        &self.part_ranks[index * self.stride..]
    }

    /// An extent that covers all the node's rows, for one feature of the last part.
    #[inline(always)]
    pub fn extent(&self, index: usize) -> Extent {
        self.parts[index].1
    }
}

#[simd]
fn draw_dense<S: Simd, Found: FnMut(u32, &mut Xorshift)>(
    simd: S,
    reader: &mut Reader,
    node: (&DenseRanks, &Rows),
    draw: &mut FeatureDraw,
    axes: &mut Vec<Axis>,
    found: Option<Found>,
) -> Result<()> {
    let (dense, rows) = node;
    let variation = dense.variation(
        simd,
        (rows.ids, rows.len),
        draw.wanted(),
        (&mut reader.steps, &mut reader.differences),
    )?;
    let varying = match found {
        Some(found) => draw.each_varying(&variation, found),
        None => draw.all_varying(&variation),
    };
    axes.clear();
    axes.try_reserve(varying.len())?;
    axes.extend(varying.iter().enumerate().map(|(place, &feature)| Axis::new(feature, place)));
    if varying.len() > 2 * LANES {
        axes.sort_unstable_by_key(|axis| axis.feature);
    } else {
        // Counting those that come before sorts a few without a branch.
        for (place, &feature) in varying.iter().enumerate() {
            axes[varying.iter().fold(0, |count, &other| count + usize::from(other < feature))] =
                Axis::new(feature, place);
        }
    }
    Ok(())
}

#[simd]
fn read_part<S: Simd>(
    simd: S,
    reader: &mut Reader,
    context: &Context,
    dense: &DenseRanks,
    axes: &[Axis],
    first: usize,
) {
    let (rows, len) = (context.rows, (context.rows.len - first).min(Reader::PART));
    let route = dense.route(simd, (&rows.ids[first..], len), &mut reader.steps);
    while let Some(rest) = axes.get(reader.parts.len()..).filter(|rest| !rest.is_empty()) {
        let ranks = &mut reader.part_ranks[reader.parts.len() * reader.stride..];
        let (count, ends) =
            route.gather_some(simd, rest.len(), |index| rest[index].feature, ranks, reader.stride);
        for (index, (axis, ends)) in rest[..count].iter().zip(ends).enumerate() {
            let mut extent =
                finish(simd, context.features, axis.feature, ends, &mut ranks[index * reader.stride..], len);
            if len < rows.len {
                let distinct = context.features.distinct(axis.feature);
                extent =
                    Extent { low: 0, high: distinct.missing_rank() - 1, has_missing: distinct.has_missing };
            }
            reader.parts.push((axis.feature, extent));
        }
    }
}

#[simd]
fn read_whole<S: Simd>(simd: S, reader: &mut Reader, context: &Context, axis: Axis) -> Result<Extent> {
    let (rows, ranks) = (context.rows, &mut reader.whole_ranks);
    ranks.lengthen(room(rows.len))?;
    let ends = match &context.features.table.ranks {
        Ranks::Dense(dense) => {
            dense.read(simd, (rows.ids, rows.len), axis.feature as usize, &mut reader.steps, ranks)
        }
        Ranks::Sparse(sparse) => reader.non_zeros.spell_out(sparse, rows, axis.feature, ranks),
    };
    let extent = finish(simd, context.features, axis.feature, ends, ranks, rows.len);
    if axis.missing_left {
        for ranks in vectors_mut(ranks, rows.len) {
            let vector = ints(simd, ranks);
            (vector | vector.simd_gt(extent.high).to_vector()).store_array(ranks);
        }
    }
    reader.whole = Some((axis, extent));
    Ok(extent)
}

/// Puts gathered ranks in this tree's order of levels, and tells the missing ones apart.
#[inline(always)]
fn finish<S: Simd>(
    simd: S,
    features: &Features,
    feature: u32,
    ends: [i32; 2],
    ranks: &mut [i32],
    len: usize,
) -> Extent {
    let [mut low, mut high] = ends;
    if let Some(reordered) = features.reordered(feature) {
        [low, high] = reorder(simd, vectors_mut(ranks, len), &reordered.ranks);
    }
    let missing = features.table.distinct[feature as usize].missing_rank();
    if high < missing {
        return Extent { low, high, has_missing: false };
    }
    let mut present = Ints::splat(simd, -1);
    for ranks in vectors(ranks, len) {
        present = present.max(ints(simd, ranks) | ints(simd, ranks).simd_eq(missing).to_vector());
    }
    Extent { low, high: present.reduce_max(), has_missing: true }
}

/// Maps the ranks, and returns the lowest and the highest.
#[simd]
fn reorder<S: Simd>(simd: S, ranks: &mut [[i32; LANES]], new_ranks: &[i32]) -> [i32; 2] {
    let (mut low, mut high) = (Ints::splat(simd, i32::MAX), Ints::splat(simd, 0));
    for ranks in ranks {
        let mapped = Ints::from_fn(simd, |lane| new_ranks[ranks[lane] as u32 as usize]);
        (low, high) = (low.min(mapped), high.max(mapped));
        mapped.store_array(ranks);
    }
    [low.reduce_min(), high.reduce_max()]
}

//! A stable partition of several columns at once, by vector compression.

use std::ops::Range;

use crate::simd::*;

pub(super) trait Compress: Copy + Default {
    /// The items for which the mask holds, then anything.
    fn compress<S: Simd>(simd: S, items: &[Self; LANES], mask: Mask<S>, out: &mut [Self; LANES]);
}

impl Compress for i32 {
    #[inline(always)]
    fn compress<S: Simd>(simd: S, items: &[Self; LANES], mask: Mask<S>, out: &mut [Self; LANES]) {
        ints(simd, items).compress(mask).store_array(out);
    }
}

impl Compress for f64 {
    #[inline(always)]
    fn compress<S: Simd>(simd: S, items: &[Self; LANES], mask: Mask<S>, out: &mut [Self; LANES]) {
        const HALF: usize = LANES / 2;
        let (halves, masks) = (doubles(simd, items).split(), mask.widen());
        halves.0.compress(masks.0).store_slice(&mut out[..HALF]);
        let taken = (masks.0.to_bitmask().count_ones() as usize).min(HALF);
        halves.1.compress(masks.1).store_slice(&mut out[taken..taken + HALF]);
    }
}

/// Sends the rows of a node whose rank is at most `cut` to its front.
pub(super) struct Partition<'a, S> {
    pub simd: S,
    pub node: Range<usize>,
    pub ranks: &'a [i32],
    pub cut: i32,
}

impl<S: Simd> Partition<'_, S> {
    /// Packs the left items in place and the right ones into the spares, then copies those back.
    /// Returns how many went left.
    #[inline(always)]
    pub fn apply<T: Compress, const N: usize>(
        &self,
        columns: [&mut Vec<T>; N],
        spares: &mut [Vec<T>],
    ) -> usize {
        let (simd, len) = (self.simd, self.node.len());
        // With equal lengths, one bounds check serves all the columns.
        let mut spares = spares.iter_mut();
        let mut columns = columns.map(
            #[inline(always)]
            |column| {
                let spare = spares.next().map_or(&mut [][..], |spare| &mut spare[..]);
                (
                    &mut column[self.node.start..][..len + LANES],
                    &mut spare[..len + LANES],
                    [T::default(); LANES],
                )
            },
        );
        // Whole vectors are stored, which overwrites the start of the next node.
        for (column, _, beyond) in &mut columns {
            *beyond = *vector_at(column, len);
        }
        if len <= LANES {
            let goes_left = ints(simd, self.ranks).simd_le(self.cut) & first_lanes(simd, len);
            let left = goes_left.to_bitmask().count_ones() as usize;
            for (column, _, beyond) in &mut columns {
                let items = *vector_at(column, 0);
                T::compress(simd, &items, goes_left, vector_at(column, 0));
                T::compress(simd, &items, !goes_left, vector_at(column, left));
                *vector_at(column, len) = *beyond;
            }
            return left;
        }
        let mut left = 0;
        for (index, ranks) in vectors(self.ranks, len).iter().enumerate() {
            let first = index * LANES;
            let goes_left = ints(simd, ranks).simd_le(self.cut) & first_lanes(simd, len - first);
            for (column, spare, _) in &mut columns {
                let items = *vector_at(column, first);
                T::compress(simd, &items, goes_left, vector_at(column, left));
                T::compress(simd, &items, !goes_left, vector_at(spare, first - left));
            }
            left += goes_left.to_bitmask().count_ones() as usize;
        }
        let mut first = 0;
        while left + first < len {
            for (column, spare, _) in &mut columns {
                *vector_at(column, left + first) = *vector_at(spare, first);
            }
            first += LANES;
        }
        for (column, _, beyond) in &mut columns {
            *vector_at(column, len) = *beyond;
        }
        left
    }
}

#[inline(always)]
fn vector_at<T>(items: &mut [T], first: usize) -> &mut [T; LANES] {
    &mut items[first..first + LANES].as_chunks_mut().0[0]
}

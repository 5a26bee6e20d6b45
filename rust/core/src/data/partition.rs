//! A stable partition of several columns at once, by vector compression.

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
    pub start: usize,
    pub len: usize,
    pub ranks: &'a [i32],
    pub cut: i32,
}

/// A node's part of one column, and scratch of the same length.
pub(super) struct View<'a, T> {
    items: &'a mut [T],
    spare: &'a mut [T],
    /// Whole vectors are stored, which overwrites the start of the next node.
    beyond: [T; LANES],
}

impl<S: Simd> Partition<'_, S> {
    /// Views have equal lengths, so that one bounds check serves them all.
    #[inline(always)]
    pub fn view<'a, T: Compress>(&self, column: &'a mut [T], spare: &'a mut [T]) -> View<'a, T> {
        let items = &mut column[self.start..self.start + self.len + LANES];
        View { beyond: *vector_at(items, self.len), spare: &mut spare[..items.len()], items }
    }

    /// Packs the left items in place and the right ones into the spares, then copies those back.
    /// Returns how many went left.
    #[inline(always)]
    pub fn apply<T: Compress, const N: usize>(&self, mut views: [View<T>; N]) -> usize {
        let (simd, len, mut left) = (self.simd, self.len, 0);
        if len <= LANES {
            let goes_left = ints(simd, self.ranks).simd_le(self.cut) & first_lanes(simd, len);
            left = (goes_left.to_bitmask().count_ones() as usize).min(len);
            for view in &mut views {
                let items = *vector_at(view.items, 0);
                T::compress(simd, &items, goes_left, vector_at(view.items, 0));
                T::compress(simd, &items, !goes_left, vector_at(view.items, left));
            }
        } else {
            let mut rows = lane_numbers(simd);
            for (index, ranks) in vectors(self.ranks, len).iter().enumerate() {
                let (first, goes_left) =
                    (index * LANES, ints(simd, ranks).simd_le(self.cut) & rows.simd_lt(len as i32));
                for view in &mut views {
                    let items = *vector_at(view.items, first);
                    T::compress(simd, &items, goes_left, vector_at(view.items, left));
                    T::compress(simd, &items, !goes_left, vector_at(view.spare, first - left));
                }
                (left, rows) = (left + goes_left.to_bitmask().count_ones() as usize, rows + LANES as i32);
            }
            let mut first = 0;
            while left + first < len {
                for view in &mut views {
                    *vector_at(view.items, left + first) = *vector_at(view.spare, first);
                }
                first += LANES;
            }
        }
        for view in &mut views {
            *vector_at(view.items, len) = view.beyond;
        }
        left
    }
}

#[inline(always)]
fn vector_at<T>(items: &mut [T], first: usize) -> &mut [T; LANES] {
    &mut items[first..first + LANES].as_chunks_mut().0[0]
}

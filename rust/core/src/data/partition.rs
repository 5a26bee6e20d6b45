//! A stable partition of several columns at once, by vector compression.

use crate::simd::wide::*;

pub(super) trait Compress: bytemuck::Pod {
    /// Writes the items for which the mask holds, then anything.
    fn compress<S: Simd>(simd: S, items: &[Self; LANES], mask: Mask<S>, out: &mut [Self; LANES]);
}

impl Compress for i32 {
    #[inline(always)]
    fn compress<S: Simd>(simd: S, items: &[Self; LANES], mask: Mask<S>, out: &mut [Self; LANES]) {
        compress_to(ints(simd, items), mask, out);
    }
}

impl Compress for f64 {
    #[inline(always)]
    fn compress<S: Simd>(simd: S, items: &[Self; LANES], mask: Mask<S>, out: &mut [Self; LANES]) {
        let (width, bits, mut taken) = (S::f64s::LEN, mask.to_bitmask(), 0);
        for (index, items) in items.chunks_exact(width).enumerate() {
            let bits = bits >> (index * width) & ((1 << width) - 1);
            let packed = S::f64s::from_slice(simd, items).compress(S::mask64s::from_bitmask(simd, bits));
            packed.store_slice(&mut out[taken..taken + width]);
            taken += bits.count_ones() as usize;
        }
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

impl<S: Simd> Partition<'_, S> {
    /// Packs the left items in place and the right ones into `spare`, then copies those back. Returns how many
    /// went left.
    #[inline(always)]
    pub fn apply<T: Compress, const N: usize>(&self, columns: [&mut [T]; N], spare: &mut [u64]) -> usize {
        let (simd, len, mut left) = (self.simd, self.len, 0);
        // Equal lengths let one bounds check serve all the columns.
        let mut columns = columns.map(|column| &mut column[self.start..self.start + len + LANES]);
        let mut spare = bytemuck::cast_slice_mut::<u64, T>(spare);
        let mut spares =
            [(); N].map(|()| spare.split_off_mut(..len + LANES).expect("there is a spare for each column"));
        // Whole vectors are stored, which overwrites the start of the next node.
        let beyond = columns.each_mut().map(|column| *vector_at(column, len));

        let mut rows = lane_numbers(simd);
        for (index, ranks) in vectors(self.ranks, len).iter().enumerate() {
            let (first, goes_left) =
                (index * LANES, ints(simd, ranks).simd_le(self.cut) & rows.simd_lt(len as i32));
            for (column, spare) in columns.iter_mut().zip(&mut spares) {
                let items = *vector_at(column, first);
                T::compress(simd, &items, goes_left, vector_at(column, left));
                T::compress(simd, &items, !goes_left, vector_at(spare, first - left));
            }
            (left, rows) = (left + count(goes_left), rows + LANES as i32);
        }
        for first in (0..len - left).step_by(LANES) {
            for (column, spare) in columns.iter_mut().zip(&mut spares) {
                *vector_at(column, left + first) = *vector_at(spare, first);
            }
        }
        columns.iter_mut().zip(beyond).for_each(|(column, beyond)| *vector_at(column, len) = beyond);
        left
    }
}

#[inline(always)]
fn vector_at<T>(items: &mut [T], first: usize) -> &mut [T; LANES] {
    &mut items[first..first + LANES].as_chunks_mut().0[0]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::NumpyRandom;
    use crate::simd::on_every_isa;

    #[simd]
    fn partition<S: Simd>(simd: S, len: usize, ranks: &[i32], ids: &mut [i32], numbers: &mut [f64]) -> usize {
        let (partition, spare) = (Partition { simd, start: 3, len, ranks, cut: 4 }, &mut [0; 200]);
        partition.apply([numbers], spare);
        partition.apply([ids], spare)
    }

    #[test]
    fn equals_a_stable_sort_and_leaves_other_nodes_alone() {
        let mut random = NumpyRandom::new(0);
        on_every_isa(|isa| {
            for len in 1..100 {
                let ranks: Vec<_> = (0..room(len)).map(|_| random.below(10) as i32).collect();
                let mut ids: Vec<_> = (0..200).collect();
                let (mut numbers, mut expected): (Vec<_>, _) =
                    (ids.iter().map(|&id| f64::from(id)).collect(), ids.clone());
                expected[3..3 + len].sort_by_key(|&id| ranks[id as usize - 3] > 4);
                let left = vectorized!(isa, partition(len, &ranks, &mut ids, &mut numbers));
                assert_eq!(left, ranks[..len].iter().filter(|&&rank| rank <= 4).count());
                assert_eq!(ids, expected);
                assert!(numbers.iter().map(|&number| number as i32).eq(expected));
            }
        });
    }
}

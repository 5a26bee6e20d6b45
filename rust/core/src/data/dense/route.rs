//! Reads the ranks of a node's rows.
//!
//! A *route* lists where some rows lie in one table. Only that table can lay it, it clamps every row as it
//! does, and the route borrows it. So a route cannot lead outside its table, and reads along it go unchecked.

use super::variation::Variation;
use super::window::{APART, Window, with_width};
use super::{DenseRanks, Slot};
use crate::error::Result;
use crate::simd::wide::*;

/// The rank that starts `step` bytes into `bytes`, and whatever follows it.
///
/// # Safety
/// `step` is from a route, and `bytes` starts at a column of that route's table.
#[inline(always)]
pub(super) unsafe fn read(bytes: &[u8], step: i32) -> i32 {
    let offset = step as u32 as usize;
    debug_assert!(offset + 4 <= bytes.len());
    // SAFETY: the step is that of a row of the table, and a line's length follows the last rank.
    i32::from_le(unsafe { bytes.as_ptr().add(offset).cast::<i32>().read_unaligned() })
}

/// Some rows in whole vectors: the last is filled up with the first row.
pub(crate) struct Route<'a> {
    table: &'a DenseRanks,
    steps: &'a [[i32; LANES]],
    len: usize,
}

impl DenseRanks {
    /// The route of the first `len` of `ids`.
    #[inline(always)]
    pub fn route<'a, S: Simd>(
        &'a self,
        simd: S,
        (ids, len): (&[i32], usize),
        buffer: &'a mut [i32],
    ) -> Route<'a> {
        self.lay(simd, ids, len, buffer);
        Route { table: self, steps: vectors(buffer, len), len }
    }

    /// Writes a feature's ranks for the first `len` of `ids`, and returns the lowest and the highest. `buffer` holds
    /// some whole vectors.
    #[inline(always)]
    pub fn read<S: Simd>(
        &self,
        simd: S,
        (ids, len): (&[i32], usize),
        feature: usize,
        buffer: &mut [i32],
        ranks: &mut [i32],
    ) -> [i32; 2] {
        let (mut ends, part) = ([i32::MAX, 0], buffer.len());
        for first in (0..len).step_by(part) {
            let route = self.route(simd, (&ids[first..], part.min(len - first)), buffer);
            let [low, high] = route.gather(simd, feature, &mut ranks[first..]);
            ends = [ends[0].min(low), ends[1].max(high)];
        }
        // The last part was filled up with its own first row.
        let first = ranks[0];
        first_lanes(simd, len - (len - 1) / LANES * LANES)
            .select(ints(simd, &ranks[(len - 1) / LANES * LANES..]), Ints::splat(simd, first))
            .store_slice(&mut ranks[(len - 1) / LANES * LANES..][..LANES]);
        ends
    }

    /// Prepares to tell which of that many drawn features vary among the first `len` of `ids`.
    #[inline(always)]
    pub fn variation<'a, S: Simd>(
        &'a self,
        simd: S,
        (ids, len): (&'a [i32], usize),
        draws: usize,
        (steps, differences): (&'a mut [i32], &'a mut Vec<u8>),
    ) -> Result<Variation<'a>> {
        if len > steps.len() {
            return Ok(Variation::of_large_node(self, &ids[..len]));
        }
        self.lay(simd, ids, len, steps);
        // SAFETY: the steps were just laid for this table.
        unsafe { Variation::new(simd, self, &steps[..len], draws, differences) }
    }

    /// The route of a small subtree.
    #[inline(always)]
    pub fn small_route<S: Simd>(&self, simd: S, ids: &[i32], len: usize) -> SmallRoute<'_> {
        let mut all = [0; SmallRoute::SLOTS];
        self.lay(simd, ids, len, &mut all);
        SmallRoute { table: self, all, steps: all }
    }

    #[inline(always)]
    fn lay<S: Simd>(&self, simd: S, ids: &[i32], len: usize, steps: &mut [i32]) {
        let first = Ints::splat(simd, ids[0]);
        for (index, (ids, steps)) in vectors(ids, len).iter().zip(vectors_mut(steps, len)).enumerate() {
            let ids = first_lanes(simd, len - index * LANES).select(ints(simd, ids), first).cast_unsigned();
            (ids.min(self.rows as u32 - 1) * self.stride as u32).cast_signed().store_array(steps);
        }
    }
}

impl Route<'_> {
    /// Writes the ranks of the first few of `len` features, which should rise, `stride` apart. There is room for
    /// four. Returns how many they are, and the lowest and the highest rank of each.
    #[inline(always)]
    pub fn gather_some<S: Simd>(
        &self,
        simd: S,
        len: usize,
        feature: impl Fn(usize) -> u32,
        ranks: &mut [i32],
        stride: usize,
    ) -> (usize, [[i32; 2]; 4]) {
        if len > 1 {
            let feature = |lane: usize| feature(lane.min(len - 1));
            let window =
                Window::of_rising(simd, self.table, [feature(0), feature(1), feature(2), feature(3)]);
            return (len.min(4), with_width!(self.gather_window(window, ranks, stride)));
        }
        (1, [self.gather(simd, feature(0) as usize, ranks); 4])
    }

    #[inline(always)]
    fn gather_window<S: Simd, const WIDTH: usize>(
        &self,
        window: &Window<S>,
        mut ranks: &mut [i32],
        stride: usize,
    ) -> [[i32; 2]; 4] {
        use crate::simd::{Ints, transpose_halves};

        let (simd, masks, steps) = (
            window.masks.simd,
            Ints::block_splat(window.masks),
            self.steps.as_flattened().as_chunks::<8>().0,
        );
        let mut outs = [(); 4].map(|()| {
            &mut ranks.split_off_mut(..stride).unwrap_or_default().as_chunks_mut().0[..steps.len()]
        });
        let (mut low, mut high) = (Ints::splat(simd, i32::MAX), Ints::splat(simd, 0));
        for (index, steps) in steps.iter().enumerate() {
            let mut pairs = [masks; 4];
            for (row, pair) in pairs.iter_mut().enumerate() {
                // SAFETY: `gather_some` passes a window of the table that the steps were laid for.
                *pair &=
                    unsafe { window.read::<WIDTH>(steps[row]).combine(window.read::<WIDTH>(steps[row + 4])) };
            }
            low = low.min(pairs[0].min(pairs[1]).min(pairs[2].min(pairs[3])));
            high = high.max(pairs[0].max(pairs[1]).max(pairs[2].max(pairs[3])));
            for (out, vector) in outs.iter_mut().zip(transpose_halves(pairs)) {
                vector.store_array(&mut out[index]);
            }
        }
        let (low, high) = (low.split().0.min(low.split().1), high.split().0.max(high.split().1));
        std::array::from_fn(|lane| [low[lane], high[lane]])
    }

    /// Writes a feature's ranks, and returns the lowest and the highest.
    #[inline(always)]
    fn gather<S: Simd>(&self, simd: S, feature: usize, ranks: &mut [i32]) -> [i32; 2] {
        let Slot { offset, mask, .. } = self.table.slots[feature];
        let (bytes, ranks) = (&self.table.bytes[offset..], vectors_mut(ranks, self.len));
        let (mut low, mut high) = (Ints::splat(simd, i32::MAX), Ints::splat(simd, 0));
        for (steps, ranks) in self.steps.iter().zip(ranks) {
            // SAFETY: `bytes` starts at a column of the table that the steps were laid for.
            let gathered = Ints::from_fn(simd, |lane| unsafe { read(bytes, steps[lane]) }) & mask;
            (low, high) = (low.min(gathered), high.max(gathered));
            gathered.store_array(ranks);
        }
        [low.reduce_min(), high.reduce_max()]
    }
}

/// The rows of a small subtree, and those of them that make one of its nodes.
pub(crate) struct SmallRoute<'a> {
    table: &'a DenseRanks,
    all: [i32; SmallRoute::SLOTS],
    steps: [i32; SmallRoute::SLOTS],
}

impl SmallRoute<'_> {
    pub const SLOTS: usize = 64;

    /// Makes these rows of the subtree the node, which at first is all of them. The last slot stands for the
    /// node's first row.
    #[inline(always)]
    pub fn select(&mut self, rows: &[i32]) {
        self.all[Self::SLOTS - 1] = self.all[rows[0] as usize % Self::SLOTS];
        self.steps.iter_mut().zip(rows).for_each(|(step, &row)| *step = self.all[row as usize % Self::SLOTS]);
    }

    /// A feature's rank for each row of the node.
    #[inline(always)]
    pub fn ranks(&self, feature: usize) -> impl Fn(usize) -> i32 {
        let slot = self.table.slots[feature];
        let bytes = &self.table.bytes[slot.offset..];
        // SAFETY: every entry of `steps` is zero or was laid for this table.
        move |row| unsafe { read(bytes, self.steps[row % Self::SLOTS]) } & slot.mask
    }

    /// Writes the ranks of four features, row by row and four rows to a vector.
    #[inline(always)]
    pub fn gather_quads<S: Simd>(&self, simd: S, features: [u32; 4], quads: &mut [[i32; LANES]]) {
        let window = Window::of(simd, self.table, features);
        with_width!(self.gather_window(window, quads));
    }

    #[inline(always)]
    fn gather_window<S: Simd, const WIDTH: usize>(&self, window: &Window<S>, quads: &mut [[i32; LANES]]) {
        for (&[a, b, c, d], quads) in self.steps.as_chunks().0.iter().zip(quads) {
            // SAFETY: `gather_quads` passes a window of this table, and every step is zero or was laid for it.
            let rows = unsafe {
                [
                    window.read::<WIDTH>(a),
                    window.read::<WIDTH>(b),
                    window.read::<WIDTH>(c),
                    window.read::<WIDTH>(d),
                ]
            };
            (rows[0].combine(rows[1]).combine(rows[2].combine(rows[3])) & Ints::block_splat(window.masks))
                .store_array(quads);
        }
    }

    /// Prepares to tell which of that many drawn features vary among the node's first `len` rows.
    #[inline(always)]
    pub fn variation<'a, S: Simd>(
        &'a self,
        simd: S,
        len: usize,
        draws: usize,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Variation<'a>> {
        // SAFETY: every entry of `steps` is zero or was laid for this table.
        unsafe { Variation::new(simd, self.table, &self.steps[..len], draws, buffer) }
    }
}

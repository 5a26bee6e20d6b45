//! Reads the ranks of a node's rows.
//!
//! A *route* lists where some rows lie in one table. Only that table can lay it, it clamps every row as it
//! does, and the route borrows it. So a route cannot lead outside its table, and reads along it go unchecked.

use fearless_simd::i32x4;

use super::DenseRanks;
use super::by_row::ByRow;
use super::variation::Variation;
use super::window::Window;
use crate::error::Result;
use crate::simd::wide::*;

/// A node reads by row once its rows take up no more than this.
const CACHED_BYTES: usize = 1 << 19;
/// So does a node with less than one row in this many, which would use one rank of each cache line of a column.
const SCATTERED: usize = 24;

/// The rank that starts `step * SCALE` bytes into `bytes`, and whatever follows it.
///
/// # Safety
/// `step` is from a route, and `bytes` and `SCALE` are those of a column of that route's table.
#[inline(always)]
pub(super) unsafe fn read<const SCALE: usize>(bytes: &[u8], step: i32) -> i32 {
    let offset = step as u32 as usize * SCALE;
    debug_assert!(offset + 4 <= bytes.len());
    // SAFETY: the step is that of a row of the table, and three more bytes follow the last rank.
    i32::from_le(unsafe { bytes.as_ptr().add(offset).cast::<i32>().read_unaligned() })
}

/// Some rows in whole vectors: the last is filled up with the first row.
pub(crate) struct Route<'a> {
    table: &'a DenseRanks,
    /// If the steps are through this copy, and not row numbers.
    by_row: Option<&'a ByRow>,
    steps: &'a [[i32; LANES]],
    len: usize,
}

impl DenseRanks {
    /// The route of the first `len` of `ids`, which are part of a node of `node_rows` rows.
    #[inline(always)]
    pub fn route<'a, S: Simd>(
        &'a self,
        simd: S,
        (ids, len): (&[i32], usize),
        node_rows: usize,
        buffer: &'a mut [i32],
    ) -> Route<'a> {
        let by_row = self.copy_for(node_rows);
        self.lay(simd, ids, len, by_row.map_or(1, |by_row| by_row.stride), buffer);
        Route { table: self, by_row, steps: vectors(buffer, len), len }
    }

    /// The row-major copy, if a node of that many rows should read it.
    #[inline(always)]
    pub(super) fn copy_for(&self, node_rows: usize) -> Option<&ByRow> {
        self.by_row.as_ref().filter(|by_row| {
            let is_cached = node_rows * by_row.row_bytes.max(64) <= CACHED_BYTES;
            is_cached || node_rows * SCATTERED <= self.rows || self.columns.is_empty()
        })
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
            let route = self.route(simd, (&ids[first..], part.min(len - first)), len, buffer);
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
        match self.copy_for(len) {
            Some(by_row) if len <= steps.len() => {
                self.lay(simd, ids, len, by_row.stride, steps);
                // SAFETY: the steps were just laid for this copy.
                unsafe { Variation::new(simd, self, by_row, &steps[..len], draws, differences) }
            }
            _ => Ok(Variation::of_large_node(self, &ids[..len])),
        }
    }

    /// The route of a small subtree, if the table has a row-major copy.
    #[inline(always)]
    pub fn small_route<S: Simd>(&self, simd: S, ids: &[i32], len: usize) -> Option<SmallRoute<'_>> {
        let (by_row, mut all) = (self.by_row.as_ref()?, [0; SmallRoute::SLOTS]);
        self.lay(simd, ids, len, by_row.stride, &mut all);
        Some(SmallRoute { table: self, by_row, all, steps: all })
    }

    pub fn has_small_routes(&self) -> bool {
        self.by_row.is_some()
    }

    #[inline(always)]
    fn lay<S: Simd>(&self, simd: S, ids: &[i32], len: usize, stride: usize, steps: &mut [i32]) {
        let first = Ints::splat(simd, ids[0]);
        for (index, (ids, steps)) in vectors(ids, len).iter().zip(vectors_mut(steps, len)).enumerate() {
            let ids = first_lanes(simd, len - index * LANES).select(ints(simd, ids), first).cast_unsigned();
            (ids.min(self.rows as u32 - 1) * stride as u32).cast_signed().store_array(steps);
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
        if let Some(by_row) = self.by_row.filter(|_| len > 1) {
            let (window, len) = Window::of_first(simd, by_row, len, &feature);
            if len > 1 {
                let ends = if window.is_narrow {
                    self.gather_window::<S, true>(&window, ranks, stride)
                } else {
                    self.gather_window::<S, false>(&window, ranks, stride)
                };
                return (len, ends);
            }
        }
        (1, [self.gather(simd, feature(0) as usize, ranks); 4])
    }

    #[inline(always)]
    fn gather_window<S: Simd, const IS_NARROW: bool>(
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
                // SAFETY: `gather_some` passes a window of the copy that the steps were laid for.
                *pair &= unsafe {
                    window.read::<IS_NARROW>(steps[row]).combine(window.read::<IS_NARROW>(steps[row + 4]))
                };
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
        let ranks = vectors_mut(ranks, self.len);
        if let Some(by_row) = self.by_row {
            let slot = by_row.slots[feature];
            return self.gather_from::<S, 1>(simd, &by_row.bytes[slot.offset..], slot.mask, ranks);
        }
        let column = &self.table.columns[feature];
        match column.width {
            1 => self.gather_from::<S, 1>(simd, &column.bytes, column.mask(), ranks),
            2 => self.gather_from::<S, 2>(simd, &column.bytes, column.mask(), ranks),
            3 => self.gather_from::<S, 3>(simd, &column.bytes, column.mask(), ranks),
            _ => self.gather_from::<S, 4>(simd, &column.bytes, column.mask(), ranks),
        }
    }

    #[inline(always)]
    fn gather_from<S: Simd, const SCALE: usize>(
        &self,
        simd: S,
        bytes: &[u8],
        mask: i32,
        ranks: &mut [[i32; LANES]],
    ) -> [i32; 2] {
        let (mut low, mut high) = (Ints::splat(simd, i32::MAX), Ints::splat(simd, 0));
        for (steps, ranks) in self.steps.iter().zip(ranks) {
            // SAFETY: `gather` passes a column of the copy that the steps were laid for.
            let gathered = Ints::from_fn(simd, |lane| unsafe { read::<SCALE>(bytes, steps[lane]) }) & mask;
            (low, high) = (low.min(gathered), high.max(gathered));
            gathered.store_array(ranks);
        }
        [low.reduce_min(), high.reduce_max()]
    }
}

/// The rows of a small subtree, and those of them that make one of its nodes.
pub(crate) struct SmallRoute<'a> {
    table: &'a DenseRanks,
    by_row: &'a ByRow,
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
        let slot = self.by_row.slots[feature];
        let bytes = &self.by_row.bytes[slot.offset..];
        // SAFETY: every entry of `steps` is zero or was laid for this copy.
        move |row| unsafe { read::<1>(bytes, self.steps[row % Self::SLOTS]) } & slot.mask
    }

    /// Writes the ranks of four features, row by row and four rows to a vector.
    #[inline(always)]
    pub fn gather_quads<S: Simd>(&self, simd: S, features: [u32; 4], quads: &mut [[i32; LANES]]) {
        let slot = |lane: usize| &self.by_row.slots[features[lane] as usize];
        let slots = [slot(0), slot(1), slot(2), slot(3)];
        if Window::<S>::spans(self.by_row) {
            let window = Window::at(simd, self.by_row, 0, slots, self.by_row.row_bytes);
            return if window.is_narrow {
                self.gather_window::<S, true>(&window, quads)
            } else {
                self.gather_window::<S, false>(&window, quads)
            };
        }
        let masks = Ints::block_splat(i32x4::from_fn(simd, |lane| slots[lane].mask));
        let column = |lane: usize| &self.by_row.bytes[slots[lane].offset..];
        let columns = [column(0), column(1), column(2), column(3)];
        for (steps, quads) in self.steps.as_chunks::<4>().0.iter().zip(quads) {
            // SAFETY: every entry of `steps` is zero or was laid for this copy.
            let ranks = Ints::from_fn(simd, |lane| unsafe { read::<1>(columns[lane % 4], steps[lane / 4]) });
            (ranks & masks).store_array(quads);
        }
    }

    #[inline(always)]
    fn gather_window<S: Simd, const IS_NARROW: bool>(&self, window: &Window<S>, quads: &mut [[i32; LANES]]) {
        for (&[a, b, c, d], quads) in self.steps.as_chunks().0.iter().zip(quads) {
            // SAFETY: `gather_quads` passes a window of this copy, and every step is zero or was laid for it.
            let rows = unsafe {
                [
                    window.read::<IS_NARROW>(a),
                    window.read::<IS_NARROW>(b),
                    window.read::<IS_NARROW>(c),
                    window.read::<IS_NARROW>(d),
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
        // SAFETY: every entry of `steps` is zero or was laid for this copy.
        unsafe { Variation::new(simd, self.table, self.by_row, &self.steps[..len], draws, buffer) }
    }
}

//! Reads up to four features of a row with one load and one shuffle, if they lie near each other.

use fearless_simd::{i32x4, u8x16, u8x64};

use super::by_row::{BAND, ByRow, Slot};
use crate::simd::*;

/// What any instruction set can shuffle at once. AVX-512 can shuffle a whole band.
const NARROW: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Window<'a, S: Simd> {
    /// From the window of the first row on.
    bytes: &'a [u8],
    /// For each of four lanes, where its bytes are in the window.
    shuffle: u8x16<S>,
    pub masks: i32x4<S>,
    pub is_narrow: bool,
}

impl<'a, S: Simd> Window<'a, S> {
    const WIDEST: usize = if S::u8s::LEN == BAND { BAND } else { NARROW };

    /// Whether any features of this table fit one window.
    #[inline(always)]
    pub fn spans(by_row: &ByRow) -> bool {
        by_row.row_bytes <= Self::WIDEST
    }

    /// A window that starts at an offset in the first row, and needs `len` bytes for these slots.
    #[inline(always)]
    pub fn at(simd: S, by_row: &'a ByRow, start: usize, slots: [&Slot; 4], len: usize) -> Self {
        let places =
            (i32x4::from_fn(simd, |lane| slots[lane].offset as i32) - start as i32) & (BAND as i32 - 1);
        Self {
            bytes: &by_row.bytes[start..],
            // The bytes after a narrow rank are masked, so they may come from anywhere.
            shuffle: (places * 0x0101_0101 + 0x0302_0100).bitcast(),
            masks: i32x4::from_fn(simd, |lane| slots[lane].mask),
            is_narrow: Self::WIDEST == NARROW || len <= NARROW,
        }
    }

    /// The window of the first few of `len` features, and how many fit it. Unless it [spans](Self::spans) the
    /// table, they should rise. Spare lanes read anything.
    #[inline(always)]
    pub fn of_first(simd: S, by_row: &'a ByRow, len: usize, feature: impl Fn(usize) -> u32) -> (Self, usize) {
        let slot = |lane: usize| &by_row.slots[feature(lane.min(len - 1)) as usize];
        let slots = [slot(0), slot(1), slot(2), slot(3)];
        if Self::spans(by_row) {
            return (Self::at(simd, by_row, 0, slots, by_row.row_bytes), len.min(4));
        }
        let (mut fits, mut count, mut needed) = (true, 0, 0);
        for (lane, slot) in slots.into_iter().enumerate() {
            let end =
                slot.offset.wrapping_sub(slots[0].offset).saturating_add(slot.mask.count_ones() as usize / 8);
            fits &= (lane < len) & (end <= Self::WIDEST);
            (count, needed) = (count + usize::from(fits), needed.max(end * usize::from(fits)));
        }
        (Self::at(simd, by_row, slots[0].offset, slots, needed), count)
    }

    /// The ranks of a row, each with whatever follows it. `IS_NARROW` is `self.is_narrow`.
    ///
    /// # Safety
    /// `step` is from a route through the window's table.
    #[inline(always)]
    pub unsafe fn read<const IS_NARROW: bool>(&self, step: i32) -> i32x4<S> {
        let (simd, start) = (self.masks.simd, step as u32 as usize);
        debug_assert!(start + BAND <= self.bytes.len());
        // SAFETY: the step is that of a row, the window starts within it, and a band's length follows the last.
        let bytes = unsafe { self.bytes.get_unchecked(start..start + BAND) };
        if IS_NARROW {
            return u8x16::from_slice(simd, &bytes[..NARROW]).swizzle_dyn(self.shuffle).bitcast();
        }
        u8x64::from_slice(simd, bytes)
            .swizzle_dyn(u8x64::block_splat(self.shuffle))
            .split()
            .0
            .split()
            .0
            .bitcast()
    }
}

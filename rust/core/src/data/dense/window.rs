//! Reads four features of a row at once: with one load and one shuffle, if they lie near each other.

use fearless_simd::{i32x4, u8x16, u8x32, u8x64};

use super::route::read;
use super::{DenseRanks, LINE, Slot};
use crate::simd::*;

/// The width of a window whose features are too far apart for one load.
pub(super) const APART: usize = usize::MAX;

/// Calls `kernel::<S, WIDTH>(window, arguments…)` with the window's width. A load that is wider than it need be
/// touches more cache lines.
macro_rules! with_width {
    ($route:ident.$kernel:ident($window:ident, $($argument:expr),*)) => {
        match $window.len {
            ..=16 => $route.$kernel::<S, 16>(&$window, $($argument),*),
            17..=32 => $route.$kernel::<S, 32>(&$window, $($argument),*),
            len if len <= Window::<S>::WIDEST => $route.$kernel::<S, 64>(&$window, $($argument),*),
            _ => $route.$kernel::<S, APART>(&$window, $($argument),*),
        }
    };
}
pub(super) use with_width;

#[derive(Clone, Copy)]
pub(super) struct Window<'a, S: Simd> {
    /// From the window of the first row on, and from each of the four features on.
    bytes: &'a [u8],
    columns: [&'a [u8]; 4],
    /// For each of four lanes, where its bytes are in the window.
    shuffle: u8x16<S>,
    pub masks: i32x4<S>,
    /// The bytes that it needs.
    pub len: usize,
}

impl<'a, S: Simd> Window<'a, S> {
    /// Only AVX-512 can shuffle a whole line at once.
    pub const WIDEST: usize = if S::u8s::LEN == LINE { LINE } else { LINE / 2 };

    /// A window that starts at an offset in the first row, and needs `len` bytes for these slots.
    #[inline(always)]
    fn at(simd: S, table: &'a DenseRanks, start: usize, slots: [&Slot; 4], len: usize) -> Self {
        let places =
            (i32x4::from_fn(simd, |lane| slots[lane].offset as i32) - start as i32) & (LINE as i32 - 1);
        let column = |lane: usize| if len > Self::WIDEST { &table.bytes[slots[lane].offset..] } else { &[] };
        Self {
            bytes: &table.bytes[start..],
            columns: [column(0), column(1), column(2), column(3)],
            // The bytes after a narrow rank are masked, so they may come from anywhere.
            shuffle: (places * 0x0101_0101 + 0x0302_0100).bitcast(),
            masks: i32x4::from_fn(simd, |lane| slots[lane].mask),
            len,
        }
    }

    /// The window of any four features.
    #[inline(always)]
    pub fn of(simd: S, table: &'a DenseRanks, features: [u32; 4]) -> Self {
        let slot = |lane: usize| &table.slots[features[lane] as usize];
        Self::at(simd, table, 0, [slot(0), slot(1), slot(2), slot(3)], table.span)
    }

    /// The same for rising features, which may lie near each other in a long row.
    #[inline(always)]
    pub fn of_rising(simd: S, table: &'a DenseRanks, features: [u32; 4]) -> Self {
        if table.span <= Self::WIDEST {
            return Self::of(simd, table, features);
        }
        let slot = |lane: usize| &table.slots[features[lane] as usize];
        let slots = [slot(0), slot(1), slot(2), slot(3)];
        // Rows that start on a cache line are read within it.
        let is_aligned = table.stride.is_multiple_of(LINE) && Self::WIDEST == LINE;
        let start = slots[0].offset & !(usize::from(is_aligned) * (LINE - 1));
        let end =
            |slot: &Slot| slot.offset.wrapping_sub(start).saturating_add(slot.mask.count_ones() as usize / 8);
        Self::at(simd, table, start, slots, slots.into_iter().map(end).fold(0, usize::max))
    }

    /// The ranks of a row, each with whatever follows it.
    ///
    /// # Safety
    /// `step` is from a route through the window's table, and `WIDTH` is as [`with_width`] chooses it.
    #[inline(always)]
    pub unsafe fn read<const WIDTH: usize>(&self, step: i32) -> i32x4<S> {
        let (simd, start) = (self.masks.simd, step as u32 as usize);
        if WIDTH == APART {
            // SAFETY: the step is that of a row, and so wide a window has its columns.
            return i32x4::from_fn(simd, |lane| unsafe { read(self.columns[lane], step) });
        }
        debug_assert!(start + LINE <= self.bytes.len());
        // SAFETY: the step is that of a row, the window starts within it, and a line's length follows the last.
        let bytes = unsafe { self.bytes.get_unchecked(start..start + LINE) };
        match WIDTH {
            16 => u8x16::from_slice(simd, &bytes[..16]).swizzle_dyn(self.shuffle),
            32 => {
                u8x32::from_slice(simd, &bytes[..32]).swizzle_dyn(u8x32::block_splat(self.shuffle)).split().0
            }
            _ => {
                u8x64::from_slice(simd, bytes)
                    .swizzle_dyn(u8x64::block_splat(self.shuffle))
                    .split()
                    .0
                    .split()
                    .0
            }
        }
        .bitcast()
    }
}

//! Tells which features have more than one rank among a node's rows, which the draw must know before it reads.

use fearless_simd::{u8x32, u8x64};

use super::route::read;
use super::{DenseRanks, LINE};
use crate::error::{Result, lengthen};
use crate::simd::*;

pub(crate) struct Variation<'a>(Evidence<'a>);

enum Evidence<'a> {
    /// Of rows that fit one band: the positions of the features that vary.
    Positions(&'a DenseRanks, u64),
    /// Of longer rows: by position, the bits that are not the same in all of them.
    Differences(&'a DenseRanks, &'a [u8]),
    /// Or else each feature is read until it differs: along a route, or for the rows of a large node.
    Steps(&'a DenseRanks, &'a [i32]),
    Ids(&'a DenseRanks, &'a [i32]),
}

impl<'a> Variation<'a> {
    /// Compares whole rows, if that finds the constant features sooner than so many draws would.
    ///
    /// # Safety
    /// The steps are those of a route through `table`.
    #[inline(always)]
    pub(super) unsafe fn new<S: Simd>(
        simd: S,
        table: &'a DenseRanks,
        steps: &'a [i32],
        draws: usize,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Self> {
        let bands = table.row_bytes.div_ceil(LINE);
        if table.band < LINE || steps.len() * bands > draws * if table.often_constant { 64 } else { 2 } {
            return Ok(Self(Evidence::Steps(table, steps)));
        }
        let row = |band: usize, step: i32| {
            let start = table.offset(band * LINE) + step as u32 as usize;
            debug_assert!(start + LINE <= table.bytes.len());
            // SAFETY: the band starts within a row of this table, and a line's length follows the last row.
            unsafe { table.bytes.get_unchecked(start..start + LINE) }
        };
        let compare = inlined(
            #[inline(always)]
            |band: usize| {
                let (first, mut bits) = (u8x64::from_slice(simd, row(band, steps[0])), u8x64::splat(simd, 0));
                for &step in &steps[1..] {
                    bits |= u8x64::from_slice(simd, row(band, step)) ^ first;
                }
                bits
            },
        );
        let same = if table.row_bytes <= LINE / 2 {
            let half = inlined(
                #[inline(always)]
                |step: i32| u8x32::from_slice(simd, &row(0, step)[..LINE / 2]),
            );
            let (first, mut bits) = (half(steps[0]), u8x32::splat(simd, 0));
            for &step in &steps[1..] {
                bits |= half(step) ^ first;
            }
            bits.simd_eq(0).to_bitmask()
        } else if bands == 1 {
            compare(0).simd_eq(0).to_bitmask()
        } else {
            lengthen(buffer, (bands + 1) * LINE)?;
            for (band, out) in buffer.as_chunks_mut().0[..bands].iter_mut().enumerate() {
                compare(band).store_array(out);
            }
            return Ok(Self(Evidence::Differences(table, buffer)));
        };
        // Each rank's later bytes are folded into its first.
        let pairs = !same | (!same >> 1 & table.continued);
        Ok(Self(Evidence::Positions(table, pairs | (pairs >> 2 & table.continued & table.continued >> 1))))
    }

    pub(super) fn of_large_node(table: &'a DenseRanks, ids: &'a [i32]) -> Self {
        Self(Evidence::Ids(table, ids))
    }

    /// If known, a bit at the [position](DenseRanks::position) of each feature that varies.
    #[inline(always)]
    pub fn positions(&self) -> Option<u64> {
        if let Evidence::Positions(_, positions) = self.0 { Some(positions) } else { None }
    }

    #[inline(always)]
    pub fn varies(&self, feature: u32) -> bool {
        let feature = feature as usize;
        match self.0 {
            Evidence::Positions(table, positions) => {
                positions.wrapping_shr(table.slots[feature].position) & 1 == 1
            }
            Evidence::Differences(table, differences) => {
                word(differences, table.slots[feature].position as usize) & table.slots[feature].mask != 0
            }
            Evidence::Steps(table, steps) => {
                let bytes = &table.bytes[table.slots[feature].offset..];
                // SAFETY: the steps are those of a route through this table.
                any_differs(steps, table.slots[feature].mask, |step| unsafe { read(bytes, step) })
            }
            Evidence::Ids(table, ids) => {
                let slot = table.slots[feature];
                any_differs(ids, slot.mask, |id| {
                    word(&table.bytes[slot.offset..], id as u32 as usize * table.stride)
                })
            }
        }
    }
}

#[inline(always)]
fn word(bytes: &[u8], start: usize) -> i32 {
    i32::from_le_bytes(bytes[start..start + 4].as_chunks().0[0])
}

#[inline(always)]
fn any_differs(rows: &[i32], mask: i32, rank: impl Fn(i32) -> i32) -> bool {
    #[inline(never)]
    fn look_through(rows: &[i32], differences: impl Fn(i32) -> i32) -> bool {
        let differ = |rows: &[i32]| rows.iter().fold(0, |bits, &row| bits | differences(row)) != 0;
        let (blocks, rest) = rows.as_chunks::<4>();
        blocks.iter().any(|block| differ(block)) || differ(rest)
    }
    let first = rank(rows[0]);
    let differences = |row: i32| (rank(row) ^ first) & mask;
    differences(rows[rows.len() / 2]) != 0 || look_through(rows, differences)
}

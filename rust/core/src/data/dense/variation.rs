//! Tells which features have more than one rank among a node's rows, which the draw must know before it reads.

use fearless_simd::{u8x32, u8x64};

use super::DenseRanks;
use super::by_row::{BAND, ByRow};
use super::route::read;
use crate::error::{Result, lengthen};
use crate::simd::*;

pub(crate) struct Variation<'a>(Evidence<'a>);

enum Evidence<'a> {
    /// Of rows that fit one band: the positions of the features that vary.
    Positions(&'a ByRow, u64),
    /// Of longer rows: by position, the bits that are not the same in all of them.
    Differences(&'a ByRow, &'a [u8]),
    /// Or else each feature is read until it differs: along a route, or for the rows of a large node.
    Steps(&'a ByRow, &'a [i32]),
    Ids(&'a DenseRanks, &'a [i32]),
}

impl<'a> Variation<'a> {
    /// Compares whole rows, if that finds the constant features sooner than so many draws would.
    ///
    /// # Safety
    /// The steps are those of a route through `by_row`.
    #[inline(always)]
    pub(super) unsafe fn new<S: Simd>(
        simd: S,
        table: &DenseRanks,
        by_row: &'a ByRow,
        steps: &'a [i32],
        draws: usize,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Self> {
        let bands = by_row.row_bytes.div_ceil(BAND);
        if steps.len() * bands > draws * if table.often_constant { 64 } else { 2 } {
            return Ok(Self(Evidence::Steps(by_row, steps)));
        }
        let row = |band: usize, step: i32| {
            let start = by_row.offset(band * BAND) + step as u32 as usize;
            debug_assert!(start + BAND <= by_row.bytes.len());
            // SAFETY: the band starts within a row of this copy, and a band's length follows the last row.
            unsafe { by_row.bytes.get_unchecked(start..start + BAND) }
        };
        let compare = inlined(
            #[inline(always)]
            |band: usize| {
                let first = u8x64::from_slice(simd, row(band, steps[0]));
                steps[1..].iter().fold(
                    first ^ first,
                    #[inline(always)]
                    |bits, &step| bits | (u8x64::from_slice(simd, row(band, step)) ^ first),
                )
            },
        );
        let same = if by_row.row_bytes <= BAND / 2 {
            let half = inlined(
                #[inline(always)]
                |step: i32| u8x32::from_slice(simd, &row(0, step)[..BAND / 2]),
            );
            let (first, mut bits) = (half(steps[0]), u8x32::splat(simd, 0));
            for &step in &steps[1..] {
                bits |= half(step) ^ first;
            }
            bits.simd_eq(0).to_bitmask()
        } else if bands == 1 {
            compare(0).simd_eq(0).to_bitmask()
        } else {
            lengthen(buffer, (bands + 1) * BAND)?;
            for (band, out) in buffer.as_chunks_mut().0[..bands].iter_mut().enumerate() {
                compare(band).store_array(out);
            }
            return Ok(Self(Evidence::Differences(by_row, buffer)));
        };
        // Each rank's later bytes are folded into its first.
        let pairs = !same | (!same >> 1 & by_row.continued);
        Ok(Self(Evidence::Positions(by_row, pairs | (pairs >> 2 & by_row.continued & by_row.continued >> 1))))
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
            Evidence::Positions(by_row, positions) => {
                positions.wrapping_shr(by_row.slots[feature].position) & 1 == 1
            }
            Evidence::Differences(by_row, differences) => {
                word(differences, by_row.slots[feature].position as usize) & by_row.slots[feature].mask != 0
            }
            Evidence::Steps(by_row, steps) => {
                let bytes = &by_row.bytes[by_row.slots[feature].offset..];
                // SAFETY: the steps are those of a route through this copy.
                any_differs(steps, by_row.slots[feature].mask, |step| unsafe { read::<1>(bytes, step) })
            }
            Evidence::Ids(table, ids) => {
                let (bytes, stride, mask) = match table.copy_for(ids.len()) {
                    Some(by_row) => (
                        &by_row.bytes[by_row.slots[feature].offset..],
                        by_row.stride,
                        by_row.slots[feature].mask,
                    ),
                    None => (
                        &table.columns[feature].bytes[..],
                        table.columns[feature].width,
                        table.columns[feature].mask(),
                    ),
                };
                any_differs(ids, mask, |id| word(bytes, id as u32 as usize * stride))
            }
        }
    }
}

impl DenseRanks {
    /// Where a feature starts within a row.
    pub fn position(&self, feature: usize) -> u32 {
        self.by_row.as_ref().map_or(0, |by_row| by_row.slots[feature].position)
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

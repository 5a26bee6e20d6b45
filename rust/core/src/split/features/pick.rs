//! Picks the rows whose ranks lie within a span.

use crate::data::Rows;
use crate::error::{Result, lengthen};
use crate::simd::wide::*;

/// Rows are looked through this many at a time, which bounds the buffers.
const PART: usize = super::Reader::PART;

#[derive(Default)]
pub(in crate::split) struct Picked {
    ranks: Vec<i32>,
    rows: Vec<i32>,
}

impl Picked {
    /// Calls `visit(ranks, rows)` with the rows whose rank is within `span`, in order and some at a time. The ranks
    /// are filled up to whole vectors with the first.
    #[inline(always)]
    pub fn for_each_between(
        &mut self,
        rows: &Rows,
        ranks: &[i32],
        span: [i32; 2],
        mut visit: impl FnMut(&[i32], &[i32]) -> Result<()>,
    ) -> Result<()> {
        lengthen(&mut self.ranks, room(rows.len.min(PART)))?;
        lengthen(&mut self.rows, room(rows.len.min(PART)))?;
        for first in (0..rows.len).step_by(PART) {
            let found = vectorized!(rows.isa, pick(self, ranks, first, rows.len.min(first + PART), span));
            visit(&self.ranks[..padded(found)], &self.rows[..found])?;
        }
        Ok(())
    }
}

#[simd]
fn pick<S: Simd>(
    simd: S,
    picked: &mut Picked,
    ranks: &[i32],
    first: usize,
    end: usize,
    span: [i32; 2],
) -> usize {
    let ([low, high], mut rows, mut found) = (span, lane_numbers(simd) + first as i32, 0);
    let (out_ranks, out_rows) = (&mut picked.ranks[..], &mut picked.rows[..]);
    for ranks in vectors(&ranks[first..], end - first) {
        let ranks = ints(simd, ranks);
        let inside = (ranks - low).cast_unsigned().simd_le((high - low) as u32) & rows.simd_lt(end as i32);
        compress_to(ranks, inside, &mut out_ranks[found..]);
        compress_to(rows, inside, &mut out_rows[found..]);
        (rows, found) = (rows + LANES as i32, found + count(inside));
    }
    let first = out_ranks[0];
    out_ranks[found..found + LANES].fill(first);
    found
}

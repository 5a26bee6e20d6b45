//! One drawn feature within one node, and the buffers that hold its ranks.

use crate::error::{Result, lengthen};
use crate::simd::room;
use crate::sort::Keyed;

/// Where a line has put the rows whose value is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Missing {
    #[default]
    None,
    /// At rank `high`.
    Right,
    /// At rank `low`.
    Left,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Line {
    pub feature: u32,
    /// Earlier lines win ties.
    pub order: u32,
    /// The lowest and the highest rank in the node.
    pub low: i32,
    pub high: i32,
    pub missing: Missing,
    /// Which of the [`Slots`] holds the ranks. A sparse line has none.
    pub slot: Option<u32>,
}

pub(super) enum Source<'a> {
    /// A rank for each row, then copies of the first to the end of the vector.
    Dense(&'a [i32]),
    /// The rows whose rank is not that of zero, keyed by their rank less `low`; and the rank of zero.
    Sparse(&'a mut [Keyed], i32),
}

#[derive(Default)]
pub(super) struct Slots {
    ranks: Vec<i32>,
    stride: usize,
}

impl Slots {
    #[inline]
    pub fn begin(&mut self, len: usize) {
        self.stride = room(len);
    }

    /// The first slot from `first` on that is not held.
    #[inline]
    pub fn vacant(&mut self, first: u32, held: [Option<u32>; 2]) -> Result<u32> {
        let mut slot = first;
        while held.contains(&Some(slot)) {
            slot += 1;
        }
        lengthen(&mut self.ranks, (slot as usize + 1) * self.stride)?;
        Ok(slot)
    }

    /// The ranks of a dense line.
    #[inline(always)]
    pub fn of(&self, line: &Line) -> &[i32] {
        &self.ranks[line.slot.unwrap_or(0) as usize * self.stride..][..self.stride]
    }

    #[inline]
    pub fn get_mut(&mut self, slot: u32) -> &mut [i32] {
        &mut self.ranks[slot as usize * self.stride..][..self.stride]
    }

    #[inline]
    pub fn copy(&mut self, from: u32, to: u32) {
        let start = from as usize * self.stride;
        self.ranks.copy_within(start..start + self.stride, to as usize * self.stride);
    }
}

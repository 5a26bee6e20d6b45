//! One drawn feature within one node, and the buffers that hold its ranks.

use crate::error::{Result, lengthen};
use crate::simd::{LANES, padded};
use crate::sort::Keyed;

/// Where a line has put the rows whose value is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Missing {
    #[default]
    None,
    /// At rank `high`.
    Right,
    /// At rank `low`.
    Left,
}

/// Has no padding, so that it is moved in registers: copying it through memory stalls.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Line {
    pub feature: u32,
    /// Earlier lines win ties.
    pub order: u32,
    /// The lowest and the highest rank in the node; in a node of one vector, maybe in the whole column.
    pub low: i32,
    pub high: i32,
    pub missing: Missing,
    /// Which of the [`Slots`] holds the ranks, or `SPARSE`.
    pub slot: u32,
}

impl Line {
    pub const SPARSE: u32 = u32::MAX;

    /// The line of the feature that is the node's `place`th to vary, before it is read.
    #[inline(always)]
    pub fn new(feature: u32, place: u32, slot: u32) -> Self {
        Self { feature, order: 2 * place, low: 0, high: 0, missing: Missing::None, slot }
    }

    /// This line with its missing values moved to the left.
    #[inline]
    pub fn twin(&self, slot: u32) -> Self {
        Self {
            order: self.order + 1,
            low: self.low - 1,
            high: self.high - 1,
            missing: Missing::Left,
            slot,
            ..*self
        }
    }

    #[inline]
    pub fn is_dense(&self) -> bool {
        self.slot != Self::SPARSE
    }

    /// The line that holds a slot.
    #[inline]
    pub fn in_slot(lines: &[Self], slot: u32) -> &Self {
        let likely = lines.get(slot as usize).filter(|line| line.slot == slot);
        likely.or_else(|| lines.iter().find(|line| line.slot == slot)).expect("every slot in use has a line")
    }

    /// Whether sending missing values left gives cuts that this line lacks.
    #[inline]
    pub fn has_twin(&self) -> bool {
        self.missing == Missing::Right && self.low + 1 < self.high
    }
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
        self.stride = padded(len);
    }

    /// Makes room for that many slots.
    #[inline]
    pub fn provide(&mut self, count: usize) -> Result<()> {
        lengthen(&mut self.ranks, count * self.stride + LANES)
    }

    /// The first slot that is not held.
    #[inline]
    pub fn vacant(&mut self, held: [Option<u32>; 2]) -> Result<u32> {
        let slot = (0..2).find(|&slot| !held.contains(&Some(slot))).unwrap_or(2);
        self.provide(slot as usize + 1).map(|()| slot)
    }

    /// The ranks in a slot, and whatever follows.
    #[inline(always)]
    pub fn get(&self, slot: u32) -> &[i32] {
        &self.ranks[slot as usize * self.stride..]
    }

    /// The ranks of a dense line.
    #[inline(always)]
    pub fn of(&self, line: &Line) -> &[i32] {
        self.get(line.slot)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, slot: u32) -> &mut [i32] {
        &mut self.ranks[slot as usize * self.stride..]
    }

    #[inline]
    pub fn copy(&mut self, from: u32, to: u32) {
        let start = from as usize * self.stride;
        self.ranks.copy_within(start..start + self.stride, to as usize * self.stride);
    }
}

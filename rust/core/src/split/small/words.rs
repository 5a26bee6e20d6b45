//! The 32-bit word of a row: its weight, then a 1 if rows are counted, then the channels of its target.

use super::SLOTS;
use crate::data::Rows;
use crate::error::Result;
use crate::simd::bit_length;
use crate::simd::wide::*;
use crate::split::Context;
use crate::tree::{Draft, Link, Node};

/// The sign bit stays clear.
pub(super) const WORD_BITS: u32 = 31;
/// A subtree's weight has at most this many bits.
pub(super) const WEIGHT_BITS: u32 = 10;

/// Some bits of a word.
#[derive(Clone, Copy, Default)]
pub(super) struct Field {
    pub shift: u32,
    pub mask: i32,
}

impl Field {
    #[inline(always)]
    pub fn new(shift: u32, bits: u32) -> Self {
        Self { shift, mask: (1 << bits) - 1 }
    }

    #[inline(always)]
    pub fn get(self, word: i32) -> i32 {
        word >> self.shift & self.mask
    }

    #[inline(always)]
    pub fn unpack<S: Simd>(self, words: Ints<S>) -> Ints<S> {
        words >> self.shift & self.mask
    }
}

/// The fields that every word begins with.
#[derive(Clone, Copy, Default)]
pub(in crate::split) struct Layout {
    pub weight_mask: i32,
    /// Has no bits unless a limit needs them.
    pub(super) rows: Field,
    pub bits: u32,
}

impl Layout {
    /// Nothing if the weight is too large.
    #[inline(always)]
    pub fn new(context: &Context, weight: f64) -> Option<Self> {
        let weight_bits = bit_length(weight as u32 as usize);
        let row_bits = if context.limits.min_rows > 1 { bit_length(context.rows.len) } else { 0 };
        (weight_bits <= WEIGHT_BITS).then(|| Self {
            weight_mask: (1 << weight_bits) - 1,
            rows: Field::new(weight_bits, row_bits),
            bits: weight_bits + row_bits,
        })
    }

    #[inline(always)]
    pub fn weight(&self, word: i32) -> i32 {
        word & self.weight_mask
    }

    /// What each row adds to the count.
    #[inline(always)]
    pub fn one_row(&self) -> i32 {
        (self.rows.mask & 1) << self.rows.shift
    }
}

/// Some of the subtree's rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Side {
    pub rows: u64,
    pub len: u32,
    /// The sum of their words.
    pub total: i32,
}

impl Side {
    #[inline(always)]
    pub fn new(rows: u64, total: i32) -> Self {
        Self { rows, len: rows.count_ones(), total }
    }

    #[inline(always)]
    pub fn first(&self) -> usize {
        self.rows.trailing_zeros() as usize % SLOTS
    }
}

/// The rows of the subtree.
#[repr(align(64))]
pub(super) struct Block {
    /// Zero past the last.
    pub words: [i32; SLOTS],
    /// For each, the rows that have the same target.
    pub peers: [u64; SLOTS + LANES / 2],
    len: usize,
}

impl Default for Block {
    fn default() -> Self {
        Self { words: [0; SLOTS], peers: [0; _], len: 0 }
    }
}

impl Block {
    /// Returns the subtree's root.
    #[inline(always)]
    pub fn pack<S: Simd>(&mut self, simd: S, rows: &Rows, targets: &mut impl Targets) -> Side {
        targets.pack(simd, rows, self);
        let mut total = Ints::splat(simd, 0);
        for (index, words) in self.words.as_chunks_mut().0.iter_mut().enumerate() {
            let live = (lane_numbers(simd) + (index * LANES) as i32).simd_lt(rows.len as i32);
            let kept = only(live, Ints::load_array_ref(simd, words));
            kept.store_array(words);
            total += kept;
        }
        self.len = rows.len;
        Side::new((1 << rows.len) - 1, total.reduce_sum())
    }
}

/// A row's bit in a *parting*, which is the set of a node's rows that go left.
pub(super) const PARTING_BITS: [i32; SLOTS] = {
    let (mut bits, mut row) = ([0; SLOTS], 0);
    while row < i32::BITS as usize {
        (bits[row], row) = (1 << row, row + 1);
    }
    bits
};

/// The rows of one node, then some that stand for no row.
#[repr(align(64))]
pub(super) struct Members {
    /// Which row of the subtree each is, and its word.
    pub rows: [i32; SLOTS + LANES],
    pub words: [i32; SLOTS + LANES],
    pub len: usize,
}

impl Default for Members {
    fn default() -> Self {
        Self { rows: [0; _], words: [0; _], len: 0 }
    }
}

impl Members {
    /// Returns how many are listed: `ROWS`, or else a multiple of eight.
    #[inline(always)]
    pub fn list<S: Simd, const ROWS: usize>(&mut self, simd: S, node: Side, block: &Block) -> usize {
        const NO_ROW: usize = SLOTS - 1;
        self.len = node.len as usize;
        let (mut set, mut found) = (node.rows, 0);
        for index in 0..ROWS {
            let row = (set | 1 << NO_ROW).trailing_zeros() as usize;
            (self.rows[index], self.words[index], set) =
                (row as i32, block.words[row], set & set.wrapping_sub(1));
        }
        if ROWS == 0 {
            for (index, words) in vectors(&block.words, block.len).iter().enumerate() {
                let is_member = Mask::from_bitmask(simd, set >> (index * LANES) & 0xFFFF);
                compress_to(lane_numbers(simd) + (index * LANES) as i32, is_member, &mut self.rows[found..]);
                compress_to(ints(simd, words), is_member, &mut self.words[found..]);
                found += count(is_member);
            }
            self.rows[found..found + 8].fill(NO_ROW as i32);
            self.words[found..found + 8].fill(0);
        }
        self.covered::<ROWS>()
    }

    #[inline(always)]
    pub fn covered<const ROWS: usize>(&self) -> usize {
        if ROWS > 0 { ROWS } else { self.len.next_multiple_of(8).min(SLOTS) }
    }
}

/// What differs between classes and numbers.
pub(super) trait Targets {
    /// Whether only cuts that part the rows alike are sure to score alike. Otherwise equal tallies are.
    const NEEDS_PARTINGS: bool;
    /// How far rounding can move the root of a gain, for each unit of the node's weight.
    const NOISE: f32;

    fn layout(&self) -> Layout;
    /// Writes the words and the peers of the rows.
    fn pack<S: Simd>(&mut self, simd: S, rows: &Rows, block: &mut Block);
    /// Lists the channels that the gain of a node needs, and returns how many they are.
    fn scored(&self, total: i32, channels: &mut [Field; WORD_BITS as usize]) -> usize;

    #[inline(always)]
    fn is_pure(&self, block: &Block, side: Side) -> bool {
        side.rows & !block.peers[side.first()] == 0
    }

    /// Of a node that is not pure.
    fn impurity<S: Simd, const ROWS: usize>(
        &mut self,
        simd: S,
        rows: &Rows,
        node: Side,
        members: &Members,
    ) -> f64;
    /// The criterion's score of a cut of that node: by its parting if it needs one, or else by its tally.
    fn score(&mut self, rows: &Rows, node: Side, mark: i32) -> f64;

    fn add_pure_leaf(&self, rows: &Rows, leaf: Side, draft: &mut Draft) -> Result<Link>;
    /// Also returns its impurity.
    fn add_mixed_leaf<S: Simd>(
        &mut self,
        simd: S,
        rows: &Rows,
        leaf: Side,
        scratch: (&Block, &mut Members),
        draft: &mut Draft,
    ) -> Result<(Link, f64)>;

    #[inline(always)]
    fn statistics(&self, side: Side, impurity: f64) -> Node {
        Node { branch: None, rows: side.len, weight: self.layout().weight(side.total).into(), impurity }
    }
}

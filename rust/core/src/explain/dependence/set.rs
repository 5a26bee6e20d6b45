//! The rows and the points that reach a node, in one bit set.

use std::ops::Range;

use fearless_simd::u8x64;

use crate::simd::wide::*;

pub(super) const WORD: usize = u64::BITS as usize;
pub(super) const WORDS: usize = 16;
const VECTOR_WORDS: usize = LANES / 2;
const VECTORS: usize = WORDS / VECTOR_WORDS;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Set([u64; WORDS]);

impl Set {
    pub fn of(members: Range<usize>) -> Self {
        let mut set = Self::default();
        for (word, first) in set.0.iter_mut().zip((0..).step_by(WORD)) {
            let below = |end: usize| ((1u128 << end.saturating_sub(first).min(WORD)) - 1) as u64;
            *word = below(members.end) & !below(members.start);
        }
        set
    }

    #[inline(always)]
    pub fn insert(&mut self, member: usize) {
        self.0[member / WORD] |= 1 << (member % WORD);
    }

    /// Adds the members of `some` that are not among `others`.
    #[inline(always)]
    pub fn insert_difference(&mut self, some: &Self, others: &Self) {
        (0..WORDS).for_each(|word| self.0[word] |= some.0[word] & !others.0[word]);
    }

    #[inline(always)]
    fn vector<S: Simd>(&self, simd: S, index: usize) -> Words<S> {
        Words::load_array_ref(simd, &self.0.as_chunks().0[index])
    }

    /// Parts the members that are `asked`: those in either of `rights` go right. The others go both ways.
    /// Returns each side, and whether it got any that were asked.
    #[inline(always)]
    pub fn part<S: Simd>(&self, simd: S, asked: &Self, rights: [&Self; 2]) -> [(Self, bool); 2] {
        let (mut left, mut right) = (Self::default(), Self::default());
        let (mut any_left, mut any_right) = (Words::splat(simd, 0), Words::splat(simd, 0));
        for index in 0..VECTORS {
            let all = self.vector(simd, index);
            let only_right = all & (rights[0].vector(simd, index) | rights[1].vector(simd, index));
            let only_left = (all & asked.vector(simd, index)) ^ only_right;
            (all ^ only_right).store_array(&mut left.0.as_chunks_mut().0[index]);
            (all ^ only_left).store_array(&mut right.0.as_chunks_mut().0[index]);
            (any_left, any_right) = (any_left | only_left, any_right | only_right);
        }
        [(left, any_left.simd_eq(0).any_false()), (right, any_right.simd_eq(0).any_false())]
    }

    /// How many members are also in `other`.
    #[inline(always)]
    pub fn count_among(&self, other: &Self) -> u64 {
        (0..WORDS).map(|word| u64::from((self.0[word] & other.0[word]).count_ones())).sum()
    }

    /// Lists the members in some words, counted from the first of those.
    #[inline(always)]
    pub fn list<'a, S: Simd>(&self, simd: S, words: &Range<usize>, list: &'a mut [usize]) -> &'a [usize] {
        let (mut empty, mut len) = (0, 0);
        for index in 0..VECTORS {
            empty |= self.vector(simd, index).simd_eq(0).to_bitmask() << (index * VECTOR_WORDS);
        }
        for word in set_bits(!empty >> words.start & ((1 << words.len()) - 1)) {
            for bit in set_bits(self.0[words.start + word]) {
                list[len] = word * WORD + bit;
                len += 1;
            }
        }
        &list[..len]
    }

    /// A bit for each byte of the first few `words` that has a member.
    #[inline(always)]
    pub fn occupied_bytes<S: Simd>(&self, simd: S, words: usize) -> u64 {
        !self.vector(simd, 0).bitcast::<u8x64<S>>().simd_eq(0).to_bitmask() & ((1 << (8 * words)) - 1)
    }

    #[inline(always)]
    pub fn byte(&self, index: usize) -> u64 {
        self.0[index / 8] >> (index % 8 * 8) & 0xFF
    }
}

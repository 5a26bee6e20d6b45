//! Takes many rows through the top of a tree by comparing whole columns.
//!
//! A node is a bit set of rows. Comparing all of a column costs a row far less than a step of its own walk, so it
//! pays as long as a few rows in a hundred reach the node. Below that, the rows *exit* to the descent.

use super::grid::{Cells, WORD_ROWS};
use crate::simd::wide::*;
use crate::tree::Link;

/// The most rows that go through together.
pub(super) const TILE: usize = 4096;
const WORDS: usize = TILE / WORD_ROWS;
/// One step of one row costs about as much as comparing this many vectors, and a node as much as this many steps.
const VECTORS_PER_STEP: usize = 2;
const NODE_STEPS: usize = 8;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct TileRows(pub [u64; WORDS]);

impl TileRows {
    pub const EMPTY: Self = Self([0; WORDS]);
}

#[derive(Default)]
pub(super) struct Top {
    /// The splits that wait, each with the number of its rows, and their sets.
    waiting: Vec<(Link, usize)>,
    sets: Vec<TileRows>,
    /// Where rows have left, and for each bit of an index there, the rows that have it set.
    exits: Vec<Link>,
    planes: Vec<TileRows>,
}

/// Writes where each of `len` rows from `first` on leaves the top. Those that are not `wanted` are at a leaf.
/// `links` has whole vectors.
#[simd]
pub(super) fn pass<S: Simd>(
    simd: S,
    top: &mut Top,
    cells: &Cells,
    (first, len): (usize, usize),
    wanted: &TileRows,
    links: &mut [Link],
) {
    let (splits, words) = (&cells.tree.parts().splits[..], len.div_ceil(WORD_ROWS));
    let fewest = if cells.grid.is_by_column() {
        len / (VECTORS_PER_STEP * S::f32s::LEN) + NODE_STEPS
    } else {
        usize::MAX
    };
    // Each set that waits has its own rows, and at least the fewest.
    top.sets.resize(top.sets.len().max(len / fewest + 2), TileRows::EMPTY);
    top.exits.splice(.., [Link::leaf(0)]);
    top.planes.clear();
    top.sets[0] = *wanted;
    let count = wanted.0[..words].iter().map(|word| word.count_ones() as usize).sum();
    let mut next = Some((cells.tree.root(), count));
    while let Some((link, count)) = next.take().or_else(|| top.waiting.pop()) {
        let place = top.waiting.len();
        let split =
            splits.get(link.index()).filter(|split| !link.is_leaf() && count >= fewest && !split.is_fine());
        let Some(split) = split else {
            top.exit(simd, link, place, words);
            continue;
        };
        let column = cells.column(split.column(), first, words);
        let [left, right] = &mut top.sets[place..place + 2] else { unreachable!() };
        let mut rights = 0;
        for ((values, left), right) in column.iter().zip(&mut left.0).zip(&mut right.0) {
            let mut bits = 0;
            for (index, values) in values.as_chunks().0.iter().enumerate() {
                let values = Floats::load_array_ref(simd, values);
                bits |= split.sends_right(values, cells.is_careful()).to_bitmask() << (index * LANES);
            }
            (*left, *right) = (*left & !bits, *left & bits);
            rights += right.count_ones() as usize;
        }
        let [left, right] = split.children;
        match count - rights {
            0 => top.sets[place] = top.sets[place + 1],
            lefts if left.is_leaf() || lefts < fewest => {
                top.exit(simd, left, place, words);
                top.sets[place] = top.sets[place + 1];
            }
            lefts => top.waiting.push((left, lefts)),
        }
        next = (rights > 0).then_some((right, rights));
    }

    let planes = &top.planes[..];
    for (index, links) in vectors_mut(links, len).iter_mut().enumerate() {
        let (word, shift) = (index * LANES / WORD_ROWS % WORDS, index * LANES % WORD_ROWS);
        let mut exits = Ints::splat(simd, 0);
        for (bit, plane) in planes.iter().enumerate() {
            exits |=
                only(Mask::from_bitmask(simd, plane.0[word] >> shift & 0xFFFF), Ints::splat(simd, 1 << bit));
        }
        for (link, exit) in links.iter_mut().zip(*exits) {
            *link = top.exits[exit as u32 as usize];
        }
    }
}

impl Top {
    /// Notes that the rows of one of the sets leave at `link`.
    #[inline(always)]
    fn exit<S: Simd>(&mut self, simd: S, link: Link, place: usize, words: usize) {
        let number = self.exits.len();
        self.exits.push(link);
        if number.is_power_of_two() {
            self.planes.push(TileRows::EMPTY);
        }
        let set = &self.sets[place].0.as_chunks().0[..words.div_ceil(LANES / 2)];
        for bit in set_bits(number as u64) {
            for (plane, set) in self.planes[bit].0.as_chunks_mut().0.iter_mut().zip(set) {
                (Words::load_array(simd, *plane) | Words::load_array_ref(simd, set)).store_array(plane);
            }
        }
    }
}

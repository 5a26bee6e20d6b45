//! Takes many rows down one tree, sixteen to a vector.
//!
//! One step of one row waits for two loads that depend on each other: its split, then its value. So all
//! rows take a step together, in passes that each have only independent loads. Rows that reach a leaf
//! are packed away without a branch, so a few deep paths do not hold up the rest.

use std::ops::Range;

use super::grid::Cells;
use crate::simd::isa;
use crate::simd::wide::*;
use crate::tree::{Link, Splits};

/// How many walks descend together: their splits should stay in the first cache.
pub(super) const TOGETHER: usize = 768;
const VECTORS: usize = TOGETHER / LANES;

/// A walk's *key* is its row.
pub(super) const PLAIN: u8 = 0;
/// Keys are rows above [`Cells::column_bits`]. Notes each split that the next row leaves by the other side.
pub(super) const FORKING: u8 = 1;
/// Keys are a row above a column, which is read from the next row.
pub(super) const LENDING: u8 = 2;

/// Keys, each with a link.
#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Walks<Buffer> {
    pub keys: Buffer,
    pub links: Buffer,
    pub len: usize,
}

impl<Buffer: AsRef<[i32]> + AsMut<[i32]>> Walks<Buffer> {
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, Link)> {
        self.keys.as_ref()[..self.len]
            .iter()
            .zip(self.links.as_ref())
            .map(|(&key, &link)| (key as usize, Link::from_lane(link)))
    }

    /// Appends the lanes for which the mask holds at `len`, and returns the new length.
    #[inline(always)]
    fn append<S: Simd>(&mut self, len: usize, keys: Ints<S>, links: Ints<S>, mask: Mask<S>) -> usize {
        compress_to(keys, mask, &mut self.keys.as_mut()[len..]);
        compress_to(links, mask, &mut self.links.as_mut()[len..]);
        len + count(mask)
    }
}

#[repr(C)]
pub(super) struct Descent {
    /// The walks to start, each at a split.
    pub going: Walks<[i32; room(TOGETHER)]>,
    /// The same walks at their leaves, in any order.
    pub arrived: Walks<[i32; room(TOGETHER)]>,
    /// The splits of the walks under way, and the cells that those read.
    fetched: [[[i32; LANES]; 5]; VECTORS],
    /// What a forking descent notes, from the root down. It needs room for every step.
    pub forks: Walks<Vec<i32>>,
}

impl Default for Descent {
    fn default() -> Self {
        let walks = || Walks { keys: [0; room(TOGETHER)], links: [0; room(TOGETHER)], len: 0 };
        Self {
            going: walks(),
            arrived: walks(),
            forks: Walks::default(),
            fetched: [[[0; LANES]; 5]; VECTORS],
        }
    }
}

impl Descent {
    /// Takes some rows from where they are to their leaves. `links` has whole vectors.
    pub fn finish(&mut self, cells: &Cells, mut rows: Range<usize>, links: &mut [Link]) {
        while !rows.is_empty() || self.going.len > 0 {
            rows.start = vectorized!(isa(), board(self, rows.clone(), bytemuck::cast_slice(links)));
            // New rows take the place of those that have arrived, so that the passes stay long.
            self.run_until::<PLAIN>(cells, if rows.is_empty() { 0 } else { TOGETHER * 5 / 8 });
            self.arrived.iter().for_each(|(row, leaf)| links[row] = leaf);
        }
    }

    pub fn run<const MODE: u8>(&mut self, cells: &Cells) {
        self.run_until::<MODE>(cells, 0);
    }

    fn run_until<const MODE: u8>(&mut self, cells: &Cells, left: usize) {
        match cells.in_full {
            Some(_) => vectorized!(isa(), descend::<MODE, true>(self, cells, left)),
            None => vectorized!(isa(), descend::<MODE, false>(self, cells, left)),
        }
    }
}

/// Starts the walks of the first rows that are at a split, and returns the row to go on from.
#[simd]
fn board<S: Simd>(simd: S, descent: &mut Descent, rows: Range<usize>, links: &[i32]) -> usize {
    let (mut first, mut len) = (rows.start, descent.going.len);
    while first < rows.end && len + LANES <= TOGETHER {
        let links = ints(simd, &links[first..]);
        let is_going = links.simd_ge(0) & first_lanes(simd, rows.end - first);
        len = descent.going.append(len, lane_numbers(simd) + first as i32, links, is_going);
        first += LANES;
    }
    descent.going.len = len;
    first
}

#[simd]
fn descend<S: Simd, const MODE: u8, const CAREFUL: bool>(
    simd: S,
    descent: &mut Descent,
    cells: &Cells,
    left: usize,
) {
    let Descent { going, arrived, forks, fetched } = descent;
    let (splits, grid, bits) =
        (&cells.tree.parts().splits[..], cells.grid, if MODE == PLAIN { 0 } else { cells.column_bits() });
    let Some(last_key) = ((grid.rows - usize::from(MODE != PLAIN)) << bits).checked_sub(1) else { return };
    let (values, mut count, mut arrivals) = (cells.values(), going.len, 0);
    for (keys, links) in
        vectors_mut(&mut going.keys, count).iter_mut().zip(vectors_mut(&mut going.links, count))
    {
        ints(simd, keys).cast_unsigned().min(last_key as u32).cast_signed().store_array(keys);
        ints(simd, links).cast_unsigned().min(splits.len() as u32 - 1).cast_signed().store_array(links);
    }
    let rows_of = |keys: Ints<S>, columns: Ints<S>| match MODE {
        PLAIN => keys,
        FORKING => keys >> bits,
        _ => (keys >> bits) - (keys & ((1 << bits) - 1)).simd_eq(columns).to_vector(),
    };

    while count > left {
        for ((keys, links), fetched) in
            vectors(&going.keys, count).iter().zip(vectors(&going.links, count)).zip(&mut *fetched)
        {
            let vector = Splits::gather(
                simd,
                #[inline(always)]
                |lane| {
                    debug_assert!((links[lane] as usize) < splits.len());
                    // SAFETY: a link was clamped above, or set to zero below, or is a link to a split, which
                    // `Tree::new` has checked.
                    unsafe { splits.get_unchecked(links[lane] as u32 as usize) }
                },
            );
            let [left, right, rounded, packed, cell] = fetched;
            vector.store([left, right, rounded, packed]);
            let (rows, columns) = (rows_of(ints(simd, keys), vector.columns()), vector.columns());
            (rows * grid.row_step as i32 + columns * grid.column_step as i32).store_array(cell);
        }

        let mut goes_on = 0;
        for (index, [left, right, rounded, packed, cell]) in
            fetched[..count.div_ceil(LANES)].iter().enumerate()
        {
            let (first, vector) = (index * LANES, Splits::load(simd, [left, right, rounded, packed]));
            let (keys, live) =
                (ints(simd, &going.keys[first..first + LANES]), first_lanes(simd, count - first));
            let mut next = [keys; 2];
            for (ahead, next) in next.iter_mut().enumerate().take(1 + usize::from(MODE == FORKING)) {
                let found = Floats::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| {
                        let cell = cell[lane] as u32 as usize + ahead * grid.row_step;
                        debug_assert!(cell < values.len());
                        // SAFETY: the keys were clamped to leave room for any next row that is read, and
                        // `Cells::new` has checked that every row has every column of the tree.
                        unsafe { *values.get_unchecked(cell) }
                    },
                );
                *next = vector.follow::<CAREFUL>(
                    found,
                    #[inline(always)]
                    |lane| {
                        let (row, split) = (
                            rows_of(keys, vector.columns())[lane] as usize + ahead,
                            going.links[first + lane] as usize,
                        );
                        cells.in_full.is_some_and(|in_full| in_full(row, split))
                    },
                );
            }
            if MODE == FORKING {
                forks.len = forks.append(
                    forks.len,
                    keys | vector.columns(),
                    next[1],
                    live & !next[0].simd_eq(next[1]),
                );
            }
            let (links, is_leaf) = (next[0], next[0].simd_lt(0));
            goes_on = going.append(goes_on, keys, links, live & !is_leaf);
            arrivals = arrived.append(arrivals, keys, links, live & is_leaf);
        }
        // The rest of the last vector is walked too, so it must not be at a leaf.
        going.links[goes_on..goes_on + LANES].fill(0);
        count = goes_on;
    }
    (going.len, arrived.len) = (count, arrivals);
}

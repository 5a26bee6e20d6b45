//! Takes many rows down one tree, eight to a vector.
//!
//! One step of one row waits for two loads that depend on each other: its split, then its value. So all
//! rows take a step together, in two passes that each have only independent loads. Rows that reach a leaf
//! are packed away without a branch, so a few deep paths do not hold up the rest.

use crate::Tree;
use crate::simd::*;
use crate::tree::{Link, Splits};

/// How many rows descend together: their values should stay in the first cache.
pub(super) const TOGETHER: usize = 256;
const VECTORS: usize = TOGETHER / LANES;

/// Rows x stride values, of which a tree reads no column past `stride`.
pub(super) struct Cells<'a> {
    values: &'a [f32],
    stride: usize,
    rows: usize,
    tree: &'a Tree,
}

impl<'a> Cells<'a> {
    /// Nothing unless the tree has splits, all of which read within a row.
    pub fn new(values: &'a [f32], rows: usize, stride: usize, tree: &'a Tree) -> Option<Self> {
        let fits = tree.shape().features + tree.parts().orders.len() <= stride
            && (1..=values.len().min(i32::MAX as usize)).contains(&(rows * stride));
        (fits && !tree.root().is_leaf()).then_some(Self { values, stride, rows, tree })
    }
}

pub(super) struct Descent {
    /// The rows under way, and the split that each is at.
    pub rows: [i32; room(TOGETHER)],
    at: [i32; room(TOGETHER)],
    /// Their splits, and the cells that those read.
    fetched: [[[i32; LANES]; 5]; VECTORS],
    arrived_rows: [i32; room(TOGETHER)],
    arrived_at: [i32; room(TOGETHER)],
}

impl Default for Descent {
    fn default() -> Self {
        let zeros = [0; room(TOGETHER)];
        Self {
            rows: zeros,
            at: zeros,
            fetched: [[[0; LANES]; 5]; VECTORS],
            arrived_rows: zeros,
            arrived_at: zeros,
        }
    }
}

impl Descent {
    /// Takes the first `count` of `rows` to their leaves. `in_full(row, split)` settles a fine split; without
    /// it, there must be none, and no missing value.
    pub fn run(
        &mut self,
        cells: &Cells,
        count: usize,
        in_full: Option<&dyn Fn(usize, usize) -> bool>,
        leaves: &mut [Link],
    ) {
        match in_full {
            Some(in_full) => vectorized!(level(), descend::<true>(self, cells, count, in_full)),
            None => vectorized!(level(), descend::<false>(self, cells, count, &|_, _| false)),
        }
        for (&row, &leaf) in self.arrived_rows[..count].iter().zip(&self.arrived_at) {
            leaves[row as usize] = Link::from_lane(leaf);
        }
    }
}

#[simd]
fn descend<S: Simd, const CAREFUL: bool>(
    simd: S,
    descent: &mut Descent,
    cells: &Cells,
    mut count: usize,
    in_full: &dyn Fn(usize, usize) -> bool,
) {
    let Descent { rows, at, fetched, arrived_rows, arrived_at } = descent;
    let (splits, mut arrived) = (&cells.tree.parts().splits[..], 0);
    for (rows, at) in vectors_mut(rows, count).iter_mut().zip(vectors_mut(at, count)) {
        ints(simd, rows).cast_unsigned().min(cells.rows as u32 - 1).cast_signed().store_array(rows);
        *at = [0; LANES];
    }
    while count > 0 {
        for ((rows, at), fetched) in vectors(rows, count).iter().zip(vectors(at, count)).zip(&mut *fetched) {
            let vector = Splits::gather(
                simd,
                #[inline(always)]
                |lane| {
                    debug_assert!((at[lane] as usize) < splits.len());
                    // SAFETY: `at` only ever holds zero, or a link to a split, which `Tree::new` has checked.
                    unsafe { splits.get_unchecked(at[lane] as u32 as usize) }
                },
            );
            let [left, right, rounded, packed, cell] = fetched;
            vector.store([left, right, rounded, packed]);
            (ints(simd, rows) * cells.stride as i32 + vector.columns()).store_array(cell);
        }

        let mut going = 0;
        for (index, [left, right, rounded, packed, cell]) in
            fetched[..count.div_ceil(LANES)].iter().enumerate()
        {
            let values = Floats::from_fn(
                simd,
                #[inline(always)]
                |lane| {
                    debug_assert!((cell[lane] as usize) < cells.values.len());
                    // SAFETY: the rows were clamped above, and `Cells::new` has checked that every row has every
                    // column of the tree.
                    unsafe { *cells.values.get_unchecked(cell[lane] as u32 as usize) }
                },
            );
            let (first, vector) = (index * LANES, Splits::load(simd, [left, right, rounded, packed]));
            let own_rows = ints(simd, &rows[first..first + LANES]);
            let next = vector.follow::<CAREFUL>(
                values,
                #[inline(always)]
                |lane| in_full(own_rows[lane] as usize, at[first + lane] as usize),
            );

            let (live, is_leaf) = (first_lanes(simd, count - first), next.simd_lt(0));
            let (goes_on, arrives) = (live & !is_leaf, live & is_leaf);
            own_rows.compress(goes_on).store_slice(&mut rows[going..going + LANES]);
            next.compress(goes_on).store_slice(&mut at[going..going + LANES]);
            own_rows.compress(arrives).store_slice(&mut arrived_rows[arrived..arrived + LANES]);
            next.compress(arrives).store_slice(&mut arrived_at[arrived..arrived + LANES]);
            going += goes_on.to_bitmask().count_ones() as usize;
            arrived += arrives.to_bitmask().count_ones() as usize;
        }
        count = going;
    }
}

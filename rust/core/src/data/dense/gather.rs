//! Reads the ranks of a node's rows.

use fearless_simd::{i32x4, u8x16, u8x32};

use super::{COMPARED, Column, DenseRanks};
use crate::data::Rows;
use crate::error::{Result, lengthen};
use crate::simd::*;

/// A node reads by row once its rows take up no more than this.
const CACHED_BYTES: usize = 1 << 19;
/// So does a node with less than one row in this many, which would use one rank of each cache line of a column.
const SCATTERED: usize = 24;

/// Where a column's rank lies within a row of the row-major copy.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub offset: u32,
    pub mask: i32,
    /// The column's highest rank.
    pub highest: i32,
}

/// Four neighbouring fields, which one shuffle spreads from 16 bytes of a row over four lanes.
pub(super) struct Quartet {
    offset: usize,
    shuffle: [u8; 16],
    masks: [i32; 4],
}

impl Quartet {
    pub fn new(fields: &[Field]) -> Self {
        let field = |lane: usize| fields[lane.min(fields.len() - 1)];
        let shuffle =
            std::array::from_fn(|byte| (field(byte / 4).offset - fields[0].offset) as u8 + byte as u8 % 4);
        Self {
            offset: fields[0].offset as usize,
            shuffle,
            masks: std::array::from_fn(|lane| field(lane).mask),
        }
    }
}

/// Where the rows of one node lie, in whole vectors: the last is filled up with the first row.
#[derive(Default)]
pub(crate) struct Route {
    steps: Vec<i32>,
    len: usize,
    by_row: bool,
    /// If known, the bits of a row that are not the same in all of the node's rows.
    differences: Vec<u8>,
    knows_differences: bool,
}

impl DenseRanks {
    /// Prepares to gather the ranks of a node's rows.
    #[inline(always)]
    pub fn route(&self, rows: &Rows, route: &mut Route) -> Result<()> {
        let (is_cached, is_scattered) =
            (rows.len * self.row_bytes.max(64) <= CACHED_BYTES, rows.len * SCATTERED <= self.rows);
        route.by_row = self.by_row.is_some() && (is_cached || is_scattered);
        (route.len, route.knows_differences) = (rows.len, false);
        lengthen(&mut route.steps, room(rows.len))?;
        vectorized!(rows.level, lay_route(self, rows.ids, route));
        Ok(())
    }

    /// Finds all constant features at once by comparing whole rows, if that pays for so many draws.
    #[inline(always)]
    pub fn compare_rows(&self, level: Level, draws: usize, route: &mut Route) -> Result<()> {
        let budget = draws * if self.often_constant { 32 } else { 4 };
        if let Some(bytes) = self
            .by_row
            .as_ref()
            .filter(|_| route.by_row && route.len * self.row_bytes.div_ceil(COMPARED) <= budget)
        {
            lengthen(&mut route.differences, self.row_bytes + COMPARED)?;
            vectorized!(
                level,
                compare_rows(
                    bytes,
                    &route.steps[..route.len],
                    &mut route.differences[..self.row_bytes + COMPARED - 1]
                )
            );
            route.knows_differences = true;
        }
        Ok(())
    }

    /// The rows of a small node, if its route through this table is by row.
    #[inline(always)]
    pub fn rows_along<'a>(&'a self, route: &'a Route) -> Option<RankRows<'a>> {
        let (bytes, steps) = (self.by_row.as_deref()?, vectors(&route.steps, route.len));
        let differences = route.knows_differences.then_some(&route.differences[..]);
        route.by_row.then_some(RankRows {
            bytes,
            fields: &self.fields,
            quartets: &self.quartets,
            steps,
            len: route.len,
            differences,
            has_missing: self.has_missing,
        })
    }

    /// Writes the ranks along a route of this table, and returns the lowest and the highest.
    #[inline(always)]
    pub fn gather<S: Simd>(&self, simd: S, route: &Route, feature: usize, ranks: &mut [i32]) -> (i32, i32) {
        if let Some(rows) = self.rows_along(route) {
            return rows.gather(simd, feature, ranks);
        }
        let (steps, ranks) = (vectors(&route.steps, route.len), vectors_mut(ranks, route.len));
        let (Column { bytes, width, .. }, mask) = (&self.columns[feature], self.fields[feature].mask);
        match width {
            1 => gather::<S, 1>(simd, bytes, steps, mask, ranks),
            2 => gather::<S, 2>(simd, bytes, steps, mask, ranks),
            3 => gather::<S, 3>(simd, bytes, steps, mask, ranks),
            _ => gather::<S, 4>(simd, bytes, steps, mask, ranks),
        }
    }

    /// The same from outside a kernel.
    pub fn read(&self, level: Level, route: &Route, feature: usize, ranks: &mut [i32]) {
        #[simd]
        fn read<S: Simd>(simd: S, table: &DenseRanks, route: &Route, feature: usize, ranks: &mut [i32]) {
            table.gather(simd, route, feature, ranks);
        }
        vectorized!(level, read(self, route, feature, ranks));
    }
}

/// A node's rows in the row-major copy.
#[derive(Clone, Copy)]
pub(crate) struct RankRows<'a> {
    bytes: &'a [u8],
    fields: &'a [Field],
    quartets: &'a [Quartet],
    steps: &'a [[i32; LANES]],
    len: usize,
    differences: Option<&'a [u8]>,
    has_missing: bool,
}

impl Field {
    #[inline(always)]
    fn read(&self, bytes: &[u8], step: i32) -> i32 {
        let start = step as u32 as usize + self.offset as usize;
        i32::from_le_bytes(bytes[start..start + 4].as_chunks().0[0]) & self.mask
    }
}

impl RankRows<'_> {
    #[inline(always)]
    pub fn knows_differences(&self) -> bool {
        self.differences.is_some()
    }

    #[inline(always)]
    pub fn varies(&self, feature: usize) -> bool {
        if let Some(differences) = self.differences {
            return self.fields[feature].read(differences, 0) != 0;
        }
        let (field, steps) = (self.fields[feature], self.steps.as_flattened());
        let (first, mut row) = (field.read(self.bytes, steps[0]), self.len - 1);
        while row > 0 && field.read(self.bytes, steps[row]) == first {
            row -= 1;
        }
        row > 0
    }

    #[inline(always)]
    pub fn table_has_missing(&self) -> bool {
        self.has_missing
    }

    /// The highest rank of a column in the whole table.
    #[inline(always)]
    pub fn highest(&self, feature: usize) -> i32 {
        self.fields[feature].highest
    }

    /// Writes the ranks, and returns the lowest and the highest.
    #[inline(always)]
    pub fn gather<S: Simd>(&self, simd: S, feature: usize, ranks: &mut [i32]) -> (i32, i32) {
        let Field { offset, mask, .. } = self.fields[feature];
        gather::<S, 1>(simd, &self.bytes[offset as usize..], self.steps, mask, ranks.as_chunks_mut().0)
    }

    /// How many features [`Self::gather_all`] writes: those of the table, and up to three more.
    #[inline(always)]
    pub fn padded_features(&self) -> usize {
        4 * self.quartets.len()
    }

    /// Writes the ranks of every feature, one after the other in whole vectors, and each one's lowest and
    /// highest. A row is loaded once for four features.
    #[inline(always)]
    pub fn gather_all(&self, level: Level, ranks: &mut [i32], ends: &mut [[i32; 2]]) {
        vectorized!(level, gather_all(self, ranks.as_chunks_mut().0, ends));
    }

    /// The ranks of the first vector of rows.
    #[inline(always)]
    pub fn first_vector<S: Simd>(&self, simd: S, feature: usize) -> Ints<S> {
        let Field { offset, mask, .. } = self.fields[feature];
        gather_vector::<S, 1>(simd, &self.bytes[offset as usize..], &self.steps[0]) & mask
    }
}

/// Clamps every row to the table, which is what lets `gather` go unchecked.
#[simd]
fn lay_route<S: Simd>(simd: S, table: &DenseRanks, ids: &[i32], route: &mut Route) {
    let (len, first) = (route.len, Ints::splat(simd, ids[0]));
    let stride = if route.by_row { table.row_bytes as i32 } else { 1 };
    for (index, (ids, steps)) in vectors(ids, len).iter().zip(vectors_mut(&mut route.steps, len)).enumerate()
    {
        let ids = first_lanes(simd, len - index * LANES).select(ints(simd, ids), first);
        (ids.cast_unsigned().min(table.rows as u32 - 1).cast_signed() * stride).store_array(steps);
    }
}

#[simd]
fn compare_rows<S: Simd>(simd: S, bytes: &[u8], steps: &[i32], differences: &mut [u8]) {
    for (part, out) in differences.chunks_exact_mut(COMPARED).enumerate() {
        let row = |step: i32| {
            let start = part * COMPARED + step as u32 as usize;
            u8x32::from_slice(simd, &bytes[start..start + COMPARED])
        };
        let (first, mut differences) = (row(steps[0]), u8x32::splat(simd, 0));
        for &step in &steps[1..] {
            differences |= row(step) ^ first;
        }
        differences.store_slice(out);
    }
}

#[inline(always)]
fn gather<S: Simd, const SCALE: usize>(
    simd: S,
    bytes: &[u8],
    steps: &[[i32; LANES]],
    mask: i32,
    ranks: &mut [[i32; LANES]],
) -> (i32, i32) {
    let (mut low, mut high) = (Ints::splat(simd, i32::MAX), Ints::splat(simd, 0));
    for (steps, ranks) in steps.iter().zip(ranks) {
        let gathered = gather_vector::<S, SCALE>(simd, bytes, steps) & mask;
        (low, high) = (low.min(gathered), high.max(gathered));
        gathered.store_array(ranks);
    }
    (low.reduce_min(), high.reduce_max())
}

#[inline(always)]
fn gather_vector<S: Simd, const SCALE: usize>(simd: S, bytes: &[u8], steps: &[i32; LANES]) -> Ints<S> {
    Ints::from_fn(simd, |lane| {
        let offset = steps[lane] as u32 as usize * SCALE;
        debug_assert!(offset + 4 <= bytes.len());
        // SAFETY: `lay_route` keeps every step within this table's rows, and `OVERREAD` bytes follow the
        // last rank.
        i32::from_le(unsafe { bytes.as_ptr().add(offset).cast::<i32>().read_unaligned() })
    })
}

#[simd]
fn gather_all<S: Simd>(simd: S, rows: &RankRows, ranks: &mut [[i32; LANES]], ends: &mut [[i32; 2]]) {
    let count = rows.steps.len();
    for ((quartet, ranks), ends) in
        rows.quartets.iter().zip(ranks.chunks_exact_mut(4 * count)).zip(ends.as_chunks_mut::<4>().0)
    {
        let (bytes, shuffle) =
            (&rows.bytes[quartet.offset..], u8x32::block_splat(u8x16::load_array(simd, quartet.shuffle)));
        let masks = Ints::block_splat(i32x4::load_array(simd, quartet.masks));
        let row =
            |step: i32| u8x16::from_slice(simd, &bytes[step as u32 as usize..step as u32 as usize + 16]);
        let (mut low, mut high) = (Ints::splat(simd, i32::MAX), Ints::splat(simd, 0));
        for (index, steps) in rows.steps.iter().enumerate() {
            let mut pairs = [masks; 4];
            for (lane, pair) in pairs.iter_mut().enumerate() {
                *pair &= row(steps[lane])
                    .combine(row(steps[lane + 4]))
                    .swizzle_dyn_within_blocks(shuffle)
                    .bitcast::<Ints<S>>();
                (low, high) = (low.min(*pair), high.max(*pair));
            }
            for (feature, vector) in transpose_halves(pairs).into_iter().enumerate() {
                vector.store_array(&mut ranks[feature * count + index]);
            }
        }
        let (low, high) = (low.split(), high.split());
        let (first, second) = low.0.min(low.1).interleave(high.0.max(high.1));
        first.combine(second).store_slice(ends.as_flattened_mut());
    }
}

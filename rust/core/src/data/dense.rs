//! The ranks of a dense matrix, in one to four bytes each, and the gather that reads them.
//!
//! Gathering is the largest cost of growth, so the ranks are kept twice. A large node reads a column from
//! end to end. A small node would fetch a cache line for every rank that way; it reads the row-major
//! copy, where its rows stay in cache for all features and all its descendants.

use fearless_simd::u8x32;
use ndarray::{ArrayView2, Axis, s};

use super::rank::Ranker;
use super::{Element, Rows, Scale};
use crate::error::{Result, filled, lengthen, with_room};
use crate::run::Runner;
use crate::simd::*;

/// Every rank is read as four bytes and masked, so that one loop serves all widths.
const OVERREAD: usize = 3;
/// Rows are compared this many bytes at a time.
const COMPARED: usize = 4 * LANES;
/// Columns are copied out of the user's matrix this many at a time, within this many bytes.
const GROUP: usize = 16;
const GROUP_BYTES: usize = 1 << 23;
const TRANSPOSE_ROWS: usize = 256;
/// A node reads by row once its rows take up no more than this.
const CACHED_BYTES: usize = 1 << 19;
const FEW_VALUES: usize = 8;

struct Column {
    bytes: Vec<u8>,
    width: usize,
    highest: i32,
}

/// Where a column's rank lies within a row of the row-major copy.
#[derive(Clone, Copy)]
struct Field {
    offset: u32,
    mask: i32,
    /// The column's highest rank.
    highest: i32,
}

pub(crate) struct DenseRanks {
    rows: usize,
    columns: Vec<Column>,
    fields: Vec<Field>,
    /// Empty if its offsets would not fit 32 bits.
    by_row: Vec<u8>,
    row_bytes: usize,
    /// Whether so many columns have few values that small nodes often find them constant.
    often_constant: bool,
    has_missing: bool,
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
    pub fn new<T: Element>(view: &ArrayView2<T>, runner: &Runner) -> Result<(Self, Vec<Scale>)> {
        let (rows, count) = view.dim();
        let work = rows.saturating_mul(count).saturating_mul(8);
        let share = count.div_ceil(2 * runner.threads_for(work));
        let group = (GROUP_BYTES / (rows * size_of::<T>())).clamp(1, GROUP.min(share));
        let groups = runner.map(
            count.div_ceil(group),
            work,
            |(ranker, values): &mut (Ranker, Vec<T>), index, pulse| {
                let view = view.slice(s![.., index * group..count.min((index + 1) * group)]);
                copy_by_column(&view, values)?;
                let ranked = values.chunks(rows).take(view.ncols()).map(|values| {
                    pulse.tick(rows * 8)?;
                    let (ranks, scale) = ranker.rank(values)?;
                    Ok((Column::new(ranks)?, scale))
                });
                ranked.collect::<Result<Vec<_>>>()
            },
        )?;
        let (mut columns, mut fields, mut scales) = (with_room(count)?, with_room(count)?, with_room(count)?);
        let mut row_bytes = 0;
        for (column, scale) in groups.into_iter().flatten() {
            fields.push(Field {
                highest: column.highest,
                offset: row_bytes as u32,
                mask: (u32::MAX >> (32 - 8 * column.width)) as i32,
            });
            row_bytes += column.width;
            columns.push(column);
            scales.push(scale);
        }
        let often_constant =
            3 * scales.iter().filter(|scale: &&Scale| scale.values().len() <= FEW_VALUES).count() >= count;
        let has_missing = fields
            .iter()
            .zip(&scales)
            .any(|(field, scale): (&Field, &Scale)| field.highest == scale.missing_rank());
        let mut ranks =
            Self { has_missing, rows, columns, fields, by_row: Vec::new(), row_bytes, often_constant };
        if rows * row_bytes <= i32::MAX as usize {
            ranks.by_row = ranks.transposed(runner)?;
        }
        Ok((ranks, scales))
    }

    fn transposed(&self, runner: &Runner) -> Result<Vec<u8>> {
        let mut bytes = filled(0, self.rows * self.row_bytes + COMPARED)?;
        let blocks = bytes[..self.rows * self.row_bytes].chunks_mut(TRANSPOSE_ROWS * self.row_bytes);
        runner.for_each(
            blocks.enumerate(),
            self.rows * self.columns.len(),
            |(): &mut (), (index, block), _| {
                for (column, field) in self.columns.iter().zip(&self.fields) {
                    let spread = match column.width {
                        1 => Column::spread::<1>,
                        2 => Column::spread::<2>,
                        3 => Column::spread::<3>,
                        _ => Column::spread::<4>,
                    };
                    spread(column, index * TRANSPOSE_ROWS, block, self.row_bytes, field.offset as usize);
                }
                Ok(())
            },
        )?;
        Ok(bytes)
    }

    /// Prepares to gather that many features of a node's rows.
    #[inline(always)]
    pub fn route(&self, rows: &Rows, features: usize, route: &mut Route) -> Result<()> {
        route.by_row = !self.by_row.is_empty() && rows.len * self.row_bytes.max(64) <= CACHED_BYTES;
        route.len = rows.len;
        lengthen(&mut route.steps, room(rows.len))?;
        // Comparing whole rows finds all constant features at once, which pays if the rows are few or short.
        let budget = features * if self.often_constant { 32 } else { 4 };
        route.knows_differences = route.by_row && rows.len * self.row_bytes.div_ceil(COMPARED) <= budget;
        if route.knows_differences {
            lengthen(&mut route.differences, self.row_bytes + COMPARED)?;
        }
        vectorized!(rows.level, lay_route(self, rows.ids, route));
        Ok(())
    }

    /// The rows of a small node, if its route through this table is by row.
    #[inline(always)]
    pub fn rows_along<'a>(&'a self, route: &'a Route) -> Option<RankRows<'a>> {
        let (bytes, steps) = (&self.by_row[..], vectors(&route.steps, route.len));
        let differences = route.knows_differences.then_some(&route.differences[..]);
        route.by_row.then_some(RankRows {
            bytes,
            fields: &self.fields,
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
    steps: &'a [[i32; LANES]],
    len: usize,
    differences: Option<&'a [u8]>,
    has_missing: bool,
}

/// The bits of a row that are not the same in all of a node's rows.
#[derive(Clone, Copy)]
pub(crate) struct Differences<'a> {
    bytes: &'a [u8],
    fields: &'a [Field],
}

impl Differences<'_> {
    #[inline(always)]
    pub fn varies(&self, feature: usize) -> bool {
        self.fields[feature].read(self.bytes, 0) != 0
    }
}

impl Field {
    #[inline(always)]
    fn read(&self, bytes: &[u8], step: i32) -> i32 {
        let start = step as u32 as usize + self.offset as usize;
        i32::from_le_bytes(bytes[start..start + 4].as_chunks().0[0]) & self.mask
    }
}

impl<'a> RankRows<'a> {
    #[inline(always)]
    pub fn differences(&self) -> Option<Differences<'a>> {
        self.differences.map(|bytes| Differences { bytes, fields: self.fields })
    }

    #[inline(always)]
    pub fn varies(&self, feature: usize) -> bool {
        if let Some(differences) = self.differences() {
            return differences.varies(feature);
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

    /// The ranks of the first vector of rows.
    #[inline(always)]
    pub fn first_vector<S: Simd>(&self, simd: S, feature: usize) -> Ints<S> {
        let Field { offset, mask, .. } = self.fields[feature];
        gather_vector::<S, 1>(simd, &self.bytes[offset as usize..], &self.steps[0]) & mask
    }
}

impl Column {
    fn new(ranks: &[u32]) -> Result<Self> {
        fn narrow<const WIDTH: usize>(ranks: &[u32], highest: i32) -> Result<Column> {
            let mut bytes = filled(0, ranks.len() * WIDTH + OVERREAD)?;
            for (bytes, rank) in bytes.as_chunks_mut::<WIDTH>().0.iter_mut().zip(ranks) {
                bytes.copy_from_slice(&rank.to_le_bytes()[..WIDTH]);
            }
            Ok(Column { bytes, width: WIDTH, highest })
        }
        match ranks.iter().fold(0, |highest, &rank| highest.max(rank as i32)) {
            highest @ ..=0xFF => narrow::<1>(ranks, highest),
            highest @ 0x100..=0xFFFF => narrow::<2>(ranks, highest),
            highest @ 0x1_0000..=0xFF_FFFF => narrow::<3>(ranks, highest),
            highest => narrow::<4>(ranks, highest),
        }
    }

    /// Copies the ranks from row `first` on into a block of the row-major copy.
    fn spread<const WIDTH: usize>(&self, first: usize, block: &mut [u8], row_bytes: usize, offset: usize) {
        for (row, rank) in block.chunks_exact_mut(row_bytes).zip(&self.bytes.as_chunks::<WIDTH>().0[first..])
        {
            row[offset..][..WIDTH].copy_from_slice(rank);
        }
    }
}

/// Copies a few columns one after the other, in blocks of rows that stay in cache.
fn copy_by_column<T: Element>(view: &ArrayView2<T>, values: &mut Vec<T>) -> Result<()> {
    lengthen(values, view.len())?;
    for (index, block) in view.axis_chunks_iter(Axis(0), TRANSPOSE_ROWS).enumerate() {
        for (column, values) in block.columns().into_iter().zip(values.chunks_mut(view.nrows())) {
            column.assign_to(&mut values[index * TRANSPOSE_ROWS..][..column.len()]);
        }
    }
    Ok(())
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
    if route.knows_differences {
        for (part, out) in route.differences[..table.row_bytes.next_multiple_of(COMPARED)]
            .chunks_exact_mut(COMPARED)
            .enumerate()
        {
            let bytes = &table.by_row[part * COMPARED..];
            let first = u8x32::from_slice(simd, &bytes[route.steps[0] as usize..][..COMPARED]);
            let mut differences = u8x32::splat(simd, 0);
            for &step in &route.steps[1..len] {
                differences |= u8x32::from_slice(simd, &bytes[step as usize..][..COMPARED]) ^ first;
            }
            differences.store_slice(out);
        }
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

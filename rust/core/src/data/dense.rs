//! The ranks of a dense matrix, in one, two or four bytes each, and the gather that reads them.
//!
//! Gathering is the largest cost of growth, so the ranks are kept twice. A large node reads a column from
//! end to end. A small node would fetch a cache line for every rank that way; it reads the row-major
//! copy, where its rows stay in cache for all features and all its descendants.

use ndarray::{ArrayView2, Axis, s};

use super::rank::Ranker;
use super::{Element, Rows, Scale};
use crate::error::{Result, filled, lengthen, with_room};
use crate::run::Runner;
use crate::simd::*;

/// Every rank is read as four bytes and masked, so that one loop serves all widths.
const OVERREAD: usize = 3;
/// Columns are copied out of the user's matrix this many at a time, within this many bytes.
const GROUP: usize = 16;
const GROUP_BYTES: usize = 1 << 23;
const TRANSPOSE_ROWS: usize = 256;
/// A node reads by row once its rows take up no more than this.
const CACHED_BYTES: usize = 1 << 19;

struct Column {
    bytes: Vec<u8>,
    width: usize,
    /// Where the rank lies within a row of the row-major copy.
    offset: usize,
}

pub(crate) struct DenseRanks {
    rows: usize,
    columns: Vec<Column>,
    /// Empty if its offsets would not fit 32 bits.
    by_row: Vec<u8>,
    row_bytes: usize,
}

/// Where the rows of one node lie, in whole vectors: the last is filled up with the first row.
#[derive(Default)]
pub(crate) struct Route {
    steps: Vec<i32>,
    len: usize,
    by_row: bool,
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
                    Ok((Column::new(ranks, scale.missing_rank())?, scale))
                });
                ranked.collect::<Result<Vec<_>>>()
            },
        )?;
        let (mut columns, mut scales, mut row_bytes) = (with_room(count)?, with_room(count)?, 0);
        for (column, scale) in groups.into_iter().flatten() {
            let offset = row_bytes;
            row_bytes += column.width;
            columns.push(Column { offset, ..column });
            scales.push(scale);
        }
        let mut ranks = Self { rows, columns, by_row: Vec::new(), row_bytes };
        if rows * row_bytes <= i32::MAX as usize {
            ranks.by_row = ranks.transposed(runner)?;
        }
        Ok((ranks, scales))
    }

    fn transposed(&self, runner: &Runner) -> Result<Vec<u8>> {
        let mut bytes = filled(0, self.rows * self.row_bytes + OVERREAD)?;
        let blocks = bytes[..self.rows * self.row_bytes].chunks_mut(TRANSPOSE_ROWS * self.row_bytes);
        runner.for_each(
            blocks.enumerate(),
            self.rows * self.columns.len(),
            |(): &mut (), (index, block), _| {
                for column in &self.columns {
                    let spread = match column.width {
                        1 => Column::spread::<1>,
                        2 => Column::spread::<2>,
                        _ => Column::spread::<4>,
                    };
                    spread(column, index * TRANSPOSE_ROWS, block, self.row_bytes);
                }
                Ok(())
            },
        )?;
        Ok(bytes)
    }

    /// Prepares to gather the ranks of a node's rows.
    #[inline]
    pub fn route(&self, rows: &Rows, route: &mut Route) -> Result<()> {
        route.by_row = !self.by_row.is_empty() && rows.len * self.row_bytes.max(64) <= CACHED_BYTES;
        route.len = rows.len;
        lengthen(&mut route.steps, room(rows.len))?;
        let stride = if route.by_row { self.row_bytes } else { 1 };
        vectorized!(rows.level, lay_route(rows.ids, rows.len, self.rows, stride, &mut route.steps));
        Ok(())
    }

    /// Writes the ranks along a route of this table, and returns the lowest and the highest.
    #[inline]
    pub fn gather(&self, level: Level, route: &Route, feature: usize, ranks: &mut [i32]) -> (i32, i32) {
        let column = &self.columns[feature];
        let (steps, ranks) = (vectors(&route.steps, route.len), vectors_mut(ranks, route.len));
        let mask = (u32::MAX >> (32 - 8 * column.width)) as i32;
        match column.width {
            _ if route.by_row => {
                vectorized!(level, gather::<1>(&self.by_row[column.offset..], steps, mask, ranks))
            }
            1 => vectorized!(level, gather::<1>(&column.bytes, steps, mask, ranks)),
            2 => vectorized!(level, gather::<2>(&column.bytes, steps, mask, ranks)),
            _ => vectorized!(level, gather::<4>(&column.bytes, steps, mask, ranks)),
        }
    }
}

impl Column {
    fn new(ranks: &[u32], highest: i32) -> Result<Self> {
        fn narrow<const WIDTH: usize>(ranks: &[u32]) -> Result<Column> {
            let mut bytes = filled(0, ranks.len() * WIDTH + OVERREAD)?;
            for (bytes, rank) in bytes.as_chunks_mut::<WIDTH>().0.iter_mut().zip(ranks) {
                bytes.copy_from_slice(&rank.to_le_bytes()[..WIDTH]);
            }
            Ok(Column { bytes, width: WIDTH, offset: 0 })
        }
        // 256 values fit a byte as long as none is missing.
        match highest - i32::from(!ranks.contains(&(highest as u32))) {
            ..=0xFF => narrow::<1>(ranks),
            0x100..=0xFFFF => narrow::<2>(ranks),
            _ => narrow::<4>(ranks),
        }
    }

    /// Copies the ranks from row `first` on into a block of the row-major copy.
    fn spread<const WIDTH: usize>(&self, first: usize, block: &mut [u8], row_bytes: usize) {
        for (row, rank) in block.chunks_exact_mut(row_bytes).zip(&self.bytes.as_chunks::<WIDTH>().0[first..])
        {
            row[self.offset..][..WIDTH].copy_from_slice(rank);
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
fn lay_route<S: Simd>(simd: S, ids: &[i32], len: usize, table_rows: usize, stride: usize, steps: &mut [i32]) {
    let first = Ints::splat(simd, ids[0]);
    for (index, (ids, steps)) in vectors(ids, len).iter().zip(vectors_mut(steps, len)).enumerate() {
        let ids = first_lanes(simd, len - index * LANES).select(ints(simd, ids), first);
        (ids.cast_unsigned().min(table_rows as u32 - 1).cast_signed() * stride as i32).store_array(steps);
    }
}

#[simd]
fn gather<S: Simd, const SCALE: usize>(
    simd: S,
    bytes: &[u8],
    steps: &[[i32; LANES]],
    mask: i32,
    ranks: &mut [[i32; LANES]],
) -> (i32, i32) {
    let (mut low, mut high) = (Ints::splat(simd, i32::MAX), Ints::splat(simd, 0));
    for (steps, ranks) in steps.iter().zip(ranks) {
        let read = |lane: usize| {
            let offset = steps[lane] as u32 as usize * SCALE;
            debug_assert!(offset + 4 <= bytes.len());
            // SAFETY: `lay_route` keeps every step within this table's rows, and `OVERREAD` bytes follow
            // the last rank.
            i32::from_le(unsafe { bytes.as_ptr().add(offset).cast::<i32>().read_unaligned() })
        };
        let gathered = Ints::from_fn(simd, read) & mask;
        (low, high) = (low.min(gathered), high.max(gathered));
        gathered.store_array(ranks);
    }
    (low.reduce_min(), high.reduce_max())
}

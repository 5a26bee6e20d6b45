//! The ranks of a dense matrix, in one to four bytes each.
//!
//! Gathering is the largest cost of growth, so the ranks are kept twice. A large node reads a column from
//! end to end. A small node would fetch a cache line for every rank that way; it reads the row-major
//! copy, where its rows stay in cache for all features and all its descendants. A wide table would outweigh
//! its forest, so it keeps only the rows.

mod by_row;
mod route;
mod variation;
mod window;

use ndarray::{ArrayView2, Axis, s};

pub(crate) use route::SmallRoute;
pub(crate) use variation::Variation;

use self::by_row::ByRow;
use super::rank::Ranker;
use super::{Distinct, Element};
use crate::error::{Result, filled, lengthen, with_room};
use crate::run::Runner;

/// Every rank is read as four bytes and masked, so that one loop serves all widths.
const OVERREAD: usize = 3;
/// Columns are copied out of the user's matrix this many at a time, within this many bytes.
const GROUP: usize = 16;
const GROUP_BYTES: usize = 1 << 21;
const TRANSPOSE_ROWS: usize = 256;
const FEW_VALUES: usize = 8;
/// A table with more columns than this is wide.
const NARROW: usize = 128;

struct Column {
    bytes: Vec<u8>,
    width: usize,
}

pub(crate) struct DenseRanks {
    rows: usize,
    /// Empty if the table is wide and has `by_row`.
    columns: Vec<Column>,
    /// Absent if its offsets would not fit 32 bits.
    by_row: Option<ByRow>,
    /// Whether so many columns have few values that small nodes often find them constant.
    often_constant: bool,
}

impl DenseRanks {
    pub fn new<T: Element>(view: &ArrayView2<T>, runner: &Runner) -> Result<(Self, Vec<Distinct>)> {
        let (rows, count) = view.dim();
        let mut by_row = if count > NARROW { ByRow::in_bands(rows, count)? } else { None };
        let (mut columns, mut distinct) = (Vec::new(), with_room(count)?);
        if let Some(by_row) = &mut by_row {
            // A few columns at a time, so that the table is never held twice.
            let round = (2 * GROUP * runner.threads_for(usize::MAX)).max(GROUP_BYTES / rows);
            for part in view.axis_chunks_iter(Axis(1), round) {
                by_row.append(&rank_columns(&part, &mut distinct, runner)?, runner)?;
            }
        } else {
            columns = rank_columns(view, &mut distinct, runner)?;
            by_row = ByRow::tight(rows, &columns)?;
            by_row.iter_mut().try_for_each(|by_row| by_row.append(&columns, runner))?;
        }
        let few_valued = distinct.iter().filter(|distinct| distinct.values().len() <= FEW_VALUES).count();
        Ok((Self { rows, columns, by_row, often_constant: 3 * few_valued >= count }, distinct))
    }
}

/// Returns the ranks, and appends the way back to `distinct`.
fn rank_columns<T: Element>(
    view: &ArrayView2<T>,
    distinct: &mut Vec<Distinct>,
    runner: &Runner,
) -> Result<Vec<Column>> {
    let (rows, count) = view.dim();
    let work = rows.saturating_mul(count).saturating_mul(8);
    let share = count.div_ceil(2 * runner.threads_for(work));
    let group = (GROUP_BYTES / (rows * size_of::<T>())).clamp(1, GROUP.min(share));
    let groups = runner.map(
        count.div_ceil(group),
        work,
        |(ranker, values): &mut (Ranker, Vec<T>), index, progress| {
            let view = view.slice(s![.., index * group..count.min((index + 1) * group)]);
            copy_by_column(&view, values)?;
            let ranked = values.chunks(rows).take(view.ncols()).map(|values| {
                progress.tick(rows * 8)?;
                let (ranks, distinct) = ranker.rank(values)?;
                Ok((Column::new(ranks, distinct.highest_rank())?, distinct))
            });
            ranked.collect::<Result<Vec<_>>>()
        },
    )?;
    let mut columns = with_room(count)?;
    for (column, values) in groups.into_iter().flatten() {
        columns.push(column);
        distinct.push(values);
    }
    Ok(columns)
}

impl Column {
    fn new(ranks: &[u32], highest: i32) -> Result<Self> {
        fn narrow<const WIDTH: usize>(ranks: &[u32]) -> Result<Column> {
            let mut bytes = filled(0, ranks.len() * WIDTH + OVERREAD)?;
            for (bytes, rank) in bytes.as_chunks_mut::<WIDTH>().0.iter_mut().zip(ranks) {
                bytes.copy_from_slice(&rank.to_le_bytes()[..WIDTH]);
            }
            Ok(Column { bytes, width: WIDTH })
        }
        [narrow::<1>, narrow::<2>, narrow::<3>, narrow::<4>][width_of(highest as usize) - 1](ranks)
    }

    /// Keeps a rank's own bytes of the four that are read.
    #[inline(always)]
    fn mask(&self) -> i32 {
        (u32::MAX >> (32 - 8 * self.width)) as i32
    }
}

/// The bytes that ranks up to this one need.
fn width_of(highest: usize) -> usize {
    highest.max(1).ilog2() as usize / 8 + 1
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

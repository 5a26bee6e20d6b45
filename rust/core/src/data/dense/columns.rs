//! Ranks the columns of the user's matrix, each into as few bytes as it needs.

use ndarray::{ArrayView2, Axis, s};

use crate::data::rank::Ranker;
use crate::data::{Distinct, Element};
use crate::error::{Result, filled, lengthen, with_room};
use crate::run::Runner;

/// Columns are copied out of the user's matrix this many at a time, within this many bytes.
pub(super) const GROUP: usize = 16;
pub(super) const GROUP_BYTES: usize = 1 << 21;
pub(super) const TRANSPOSE_ROWS: usize = 256;

pub(super) struct Column {
    bytes: Vec<u8>,
    pub width: usize,
}

/// Returns the ranks, and appends the way back to `distinct`.
pub(super) fn rank_columns<T: Element>(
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
    /// Copies the ranks from row `first` on into a block of rows.
    pub fn spread(&self, first: usize, block: &mut [u8], stride: usize, offset: usize) {
        fn spread<const WIDTH: usize>(ranks: &[u8], block: &mut [u8], stride: usize, offset: usize) {
            for (row, rank) in block.chunks_exact_mut(stride).zip(ranks.as_chunks::<WIDTH>().0) {
                row[offset..][..WIDTH].copy_from_slice(rank);
            }
        }
        let spread = [spread::<1>, spread::<2>, spread::<3>, spread::<4>][self.width - 1];
        spread(&self.bytes[first * self.width..], block, stride, offset);
    }

    fn new(ranks: &[u32], highest: i32) -> Result<Self> {
        fn narrow<const WIDTH: usize>(ranks: &[u32]) -> Result<Column> {
            let mut bytes = filled(0, ranks.len() * WIDTH)?;
            for (bytes, rank) in bytes.as_chunks_mut::<WIDTH>().0.iter_mut().zip(ranks) {
                bytes.copy_from_slice(&rank.to_le_bytes()[..WIDTH]);
            }
            Ok(Column { bytes, width: WIDTH })
        }
        [narrow::<1>, narrow::<2>, narrow::<3>, narrow::<4>][width_of(highest as usize) - 1](ranks)
    }

    /// Keeps a rank's own bytes of the four that are read.
    #[inline(always)]
    pub fn mask(&self) -> i32 {
        (u32::MAX >> (32 - 8 * self.width)) as i32
    }
}

/// The bytes that ranks up to this one need.
pub(super) fn width_of(highest: usize) -> usize {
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

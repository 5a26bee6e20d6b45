//! The ranks of a dense matrix, in one to four bytes each.
//!
//! Gathering is the largest cost of growth, so the ranks are kept twice. A large node reads a column from
//! end to end. A small node would fetch a cache line for every rank that way; it reads the row-major
//! copy, where its rows stay in cache for all features and all its descendants.

mod gather;

use memmap2::MmapMut;
use ndarray::{ArrayView2, Axis, s};

pub(crate) use gather::{RankRows, Route};

use self::gather::{Field, Quartet};
use super::rank::Ranker;
use super::{Element, Scale};
use crate::error::{Error, Result, collected, filled, lengthen, with_room};
use crate::run::Runner;
use crate::simd::LANES;

/// Every rank is read as four bytes and masked, so that one loop serves all widths.
const OVERREAD: usize = 3;
/// Rows are compared this many bytes at a time, so that many follow the last.
const COMPARED: usize = 4 * LANES;
/// Columns are copied out of the user's matrix this many at a time, within this many bytes.
const GROUP: usize = 16;
const GROUP_BYTES: usize = 1 << 22;
const TRANSPOSE_ROWS: usize = 256;
const FEW_VALUES: usize = 8;

struct Column {
    bytes: Vec<u8>,
    width: usize,
    highest: i32,
}

pub(crate) struct DenseRanks {
    rows: usize,
    columns: Vec<Column>,
    fields: Vec<Field>,
    /// Absent if its offsets would not fit 32 bits.
    by_row: Option<MmapMut>,
    /// The fields four at a time.
    quartets: Vec<Quartet>,
    row_bytes: usize,
    /// Whether so many columns have few values that small nodes often find them constant.
    often_constant: bool,
    has_missing: bool,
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
        let quartets = collected(fields.chunks(4).map(Quartet::new))?;
        let mut ranks =
            Self { rows, columns, fields, quartets, by_row: None, row_bytes, often_constant, has_missing };
        if rows * row_bytes <= i32::MAX as usize {
            ranks.by_row = Some(ranks.transposed(runner)?);
        }
        Ok((ranks, scales))
    }

    fn transposed(&self, runner: &Runner) -> Result<MmapMut> {
        let mut bytes =
            MmapMut::map_anon(self.rows * self.row_bytes + COMPARED).map_err(|_| Error::OutOfMemory)?;
        // A subtree's rows lie on as many small pages as it has rows. This is only advice, so it may fail.
        #[cfg(target_os = "linux")]
        let _ = bytes.advise(memmap2::Advice::HugePage);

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

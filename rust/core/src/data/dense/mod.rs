//! The ranks of a dense matrix, row by row, in one to four bytes each.
//!
//! Gathering is the largest cost of growth. By row, a node's ranks stay in cache for all its features and all its
//! descendants. A narrow table's rows lie one after the other. A wide table is cut into *bands* of one cache line
//! a row, so that it can be written before the widths of its later columns are known.

mod columns;
mod route;
#[cfg(test)]
mod tests;
mod variation;
mod window;

use memmap2::MmapMut;
use ndarray::{ArrayView2, Axis};

pub(crate) use route::SmallRoute;
pub(crate) use variation::Variation;

use self::columns::{Column, GROUP, GROUP_BYTES, TRANSPOSE_ROWS, rank_columns, width_of};
use super::{Distinct, Element};
use crate::error::{Error, Result, with_room};
use crate::run::Runner;

/// A cache line. As many bytes follow the last rank, so that whole vectors can be read.
const LINE: usize = 64;
/// A table with more columns than this is wide.
const NARROW: usize = 128;
const FEW_VALUES: usize = 8;

/// Where a column's ranks lie. Every rank is read as four bytes and masked, so that one loop serves all widths.
#[derive(Clone, Copy)]
struct Slot {
    /// Of the first row's rank.
    offset: usize,
    /// Within a row, were its bands side by side.
    position: u32,
    mask: i32,
}

pub(crate) struct DenseRanks {
    bytes: MmapMut,
    slots: Vec<Slot>,
    rows: usize,
    /// From one row to the next.
    stride: usize,
    /// The bytes of a band's row, and from one band to the next. A narrow table's follow each other within a row.
    band: usize,
    band_stride: usize,
    /// The positions in use, and where the first row's last rank ends.
    row_bytes: usize,
    span: usize,
    /// Of the first 64 positions, those that have another byte of the same rank after them.
    continued: u64,
    /// Whether so many columns have few values, or a common one, that small nodes often find them constant.
    often_constant: bool,
}

impl DenseRanks {
    pub fn new<T: Element>(view: &ArrayView2<T>, runner: &Runner) -> Result<(Self, Vec<Distinct>)> {
        // The start of a row must fit 32 bits.
        Self::with_stride_up_to(u32::MAX as usize / (view.nrows() - 1).max(1), view, runner)
    }

    fn with_stride_up_to<T: Element>(
        longest: usize,
        view: &ArrayView2<T>,
        runner: &Runner,
    ) -> Result<(Self, Vec<Distinct>)> {
        let ((rows, count), mut distinct) = (view.dim(), with_room(view.ncols())?);
        let mut table;
        if count <= NARROW && (count * width_of(rows)).next_multiple_of(LINE) <= longest {
            let columns = rank_columns(view, &mut distinct, runner)?;
            let bytes: usize = columns.iter().map(|column| column.width).sum();
            // A little padding keeps each row within as few cache lines as can be.
            let padded = bytes.next_multiple_of(bytes.next_power_of_two().min(LINE));
            let stride = if 4 * padded <= 5 * bytes { padded } else { bytes };
            table = Self::empty(view.dim(), stride, [LINE; 2], rows * stride)?;
            table.append(&columns, runner)?;
        } else {
            // An odd number of rows spreads a row's bands over the cache.
            let band = 1 << longest.min(LINE).ilog2();
            let (band_stride, bands) = (((rows + 1) | 1) * band, count.div_ceil(band / width_of(rows)));
            // That is room for the widest ranks, but the system provides only the pages that are written.
            table = Self::empty(view.dim(), band, [band, band_stride], bands * band_stride)?;
            // A few columns at a time, so that the table is never held twice.
            let round = (2 * GROUP * runner.threads_for(usize::MAX)).max(GROUP_BYTES / rows);
            for part in view.axis_chunks_iter(Axis(1), round) {
                table.append(&rank_columns(&part, &mut distinct, runner)?, runner)?;
            }
        }
        let repeats =
            |distinct: &&Distinct| distinct.values().len() <= FEW_VALUES || distinct.common.is_some();
        table.often_constant = 4 * distinct.iter().filter(repeats).count() >= count;
        Ok((table, distinct))
    }

    fn empty(
        (rows, count): (usize, usize),
        stride: usize,
        [band, band_stride]: [usize; 2],
        len: usize,
    ) -> Result<Self> {
        let bytes = MmapMut::map_anon(len + LINE).map_err(|_| Error::OutOfMemory)?;
        // A subtree's rows lie on as many small pages as it has rows. This is only advice, so it may fail.
        #[cfg(target_os = "linux")]
        let _ = bytes.advise(memmap2::Advice::HugePage);
        let slots = with_room(count)?;
        Ok(Self {
            bytes,
            slots,
            rows,
            stride,
            band,
            band_stride,
            row_bytes: 0,
            span: 0,
            continued: 0,
            often_constant: false,
        })
    }

    /// Where a feature starts within a row.
    pub fn position(&self, feature: usize) -> u32 {
        self.slots[feature].position
    }

    /// Where a position of the first row lies.
    #[inline(always)]
    fn offset(&self, position: usize) -> usize {
        (position >> self.band.trailing_zeros()) * self.band_stride + (position & (self.band - 1))
    }

    fn append(&mut self, columns: &[Column], runner: &Runner) -> Result<()> {
        let (first, has_bands) = (self.slots.len(), self.band_stride > self.band);
        for column in columns {
            if has_bands && self.row_bytes % self.band + column.width > self.band {
                self.row_bytes = self.row_bytes.next_multiple_of(self.band);
            }
            let (offset, position) = (self.offset(self.row_bytes), self.row_bytes as u32);
            self.slots.push(Slot { offset, position, mask: column.mask() });
            self.continued |= ((1u64 << (column.width - 1)) - 1).unbounded_shl(position);
            (self.row_bytes, self.span) = (self.row_bytes + column.width, offset + column.width);
        }

        let (slots, stride, filled) = (&self.slots[first..], self.stride, self.rows * self.stride);
        let band_len = if has_bands { self.band_stride } else { filled };
        let bands = slots[0].offset / band_len..slots[slots.len() - 1].offset / band_len + 1;
        let mut blocks = with_room(bands.len() * self.rows.div_ceil(TRANSPOSE_ROWS))?;
        for (band, bytes) in bands.clone().zip(self.bytes.chunks_mut(band_len).skip(bands.start)) {
            let rows = bytes[..filled].chunks_mut(TRANSPOSE_ROWS * stride).enumerate();
            blocks.extend(rows.map(|(index, block)| (band * band_len, index * TRANSPOSE_ROWS, block)));
        }
        runner.for_each(
            blocks.into_iter(),
            self.rows * columns.len(),
            |(): &mut (), (start, row, block), _| {
                let before = slots.partition_point(|slot| slot.offset < start);
                let within = slots
                    .iter()
                    .zip(columns)
                    .skip(before)
                    .take_while(|(slot, _)| slot.offset < start + stride);
                for (slot, column) in within {
                    column.spread(row, block, stride, slot.offset - start);
                }
                Ok(())
            },
        )
    }
}

//! The row-major copy of the ranks.
//!
//! A narrow table's rows lie one after the other. A wide table is cut into *bands* of one cache line a row,
//! so that it can be written before the widths of its later columns are known.

use memmap2::MmapMut;

use super::{Column, TRANSPOSE_ROWS, width_of};
use crate::error::{Error, Result, with_room};
use crate::run::Runner;

/// The bytes of a band's row. As many follow the last rank, so that whole vectors can be read.
pub(super) const BAND: usize = 64;

/// Where a column's ranks lie.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// Of the first row's rank.
    pub offset: usize,
    /// Within a row, were its bands side by side.
    pub position: u32,
    pub mask: i32,
}

pub(super) struct ByRow {
    pub bytes: MmapMut,
    pub slots: Vec<Slot>,
    /// From one row to the next.
    pub stride: usize,
    /// From one band to the next. In a narrow table they simply follow each other within a row.
    band_stride: usize,
    /// The positions in use.
    pub row_bytes: usize,
    /// In the first band, a bit for each byte that has another of the same rank after it.
    pub continued: u64,
    rows: usize,
}

impl ByRow {
    pub fn tight(rows: usize, columns: &[Column]) -> Result<Option<Self>> {
        let stride = columns.iter().map(|column| column.width).sum();
        Self::new(rows, columns.len(), [stride, BAND], rows.saturating_mul(stride))
    }

    /// Reserves room for the widest ranks. The system provides only the pages that are written.
    pub fn in_bands(rows: usize, columns: usize) -> Result<Option<Self>> {
        // An odd number of cache lines spreads a row's bands over the cache.
        let band_stride = (rows | 1) * BAND;
        Self::new(rows, columns, [BAND, band_stride], columns.div_ceil(BAND / width_of(rows)) * band_stride)
    }

    fn new(rows: usize, columns: usize, strides: [usize; 2], len: usize) -> Result<Option<Self>> {
        let [stride, band_stride] = strides;
        if rows.saturating_mul(stride) > u32::MAX as usize {
            return Ok(None);
        }
        let bytes = MmapMut::map_anon(len + BAND).map_err(|_| Error::OutOfMemory)?;
        // A subtree's rows lie on as many small pages as it has rows. This is only advice, so it may fail.
        #[cfg(target_os = "linux")]
        let _ = bytes.advise(memmap2::Advice::HugePage);
        Ok(Some(Self {
            bytes,
            slots: with_room(columns)?,
            stride,
            band_stride,
            row_bytes: 0,
            continued: 0,
            rows,
        }))
    }

    /// Where a position of the first row lies.
    #[inline(always)]
    pub fn offset(&self, position: usize) -> usize {
        position / BAND * self.band_stride + position % BAND
    }

    pub fn append(&mut self, columns: &[Column], runner: &Runner) -> Result<()> {
        let (first, has_bands) = (self.slots.len(), self.band_stride > BAND);
        for column in columns {
            if has_bands && self.row_bytes % BAND + column.width > BAND {
                self.row_bytes = self.row_bytes.next_multiple_of(BAND);
            }
            let (offset, position) = (self.offset(self.row_bytes), self.row_bytes as u32);
            self.slots.push(Slot { offset, position, mask: column.mask() });
            self.continued |= ((1u64 << (column.width - 1)) - 1).unbounded_shl(position);
            self.row_bytes += column.width;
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
                    let spread = [spread::<1>, spread::<2>, spread::<3>, spread::<4>][column.width - 1];
                    spread(column, row, block, stride, slot.offset - start);
                }
                Ok(())
            },
        )
    }
}

/// Copies a column's ranks from row `first` on into a block of rows.
fn spread<const WIDTH: usize>(column: &Column, first: usize, block: &mut [u8], stride: usize, offset: usize) {
    for (row, rank) in block.chunks_exact_mut(stride).zip(&column.bytes.as_chunks::<WIDTH>().0[first..]) {
        row[offset..][..WIDTH].copy_from_slice(rank);
    }
}

//! Plain CART: sort the rows by rank, move them to the left one by one, and score the cut after each rank.

use super::best::{Axis, Best};
use super::features::{NonZeros, Picked, Reader};
use crate::criterion::Criterion;
use crate::error::Result;
use crate::sort::{Keyed, Sorter};

#[derive(Default)]
pub(super) struct Sort {
    picked: Picked,
    entries: Vec<Keyed>,
    sorter: Sorter,
}

impl Sort {
    /// Tries every cut of a feature, with its missing values on either side.
    pub fn scan_feature<C: Criterion>(
        &mut self,
        axis: Axis,
        reader: &mut Reader,
        best: &mut Best<C>,
    ) -> Result<()> {
        let (_, extent) = reader.read(best.context, axis)?;
        if extent.has_missing {
            self.scan(axis, [extent.low, extent.high], reader, best)?;
            self.scan(axis.with_missing_left(), [extent.low, extent.high - 1], reader, best)?;
        } else {
            self.scan(axis, [extent.low, extent.high - 1], reader, best)?;
        }
        best.context.progress.tick(best.context.rows.len)
    }

    /// Tries the cuts of an axis from one rank to another.
    pub fn scan<C: Criterion>(
        &mut self,
        axis: Axis,
        [low, high]: [i32; 2],
        reader: &mut Reader,
        best: &mut Best<C>,
    ) -> Result<()> {
        if low > high {
            return Ok(());
        }
        let (ranks, extent) = reader.read(best.context, axis)?;
        if low == high {
            best.try_cut(axis, ranks, low);
            return Ok(());
        }
        self.entries.clear();
        self.picked.for_each_between(best.context.rows, ranks, [low, high], |ranks, rows| {
            self.entries.try_reserve(rows.len())?;
            let keyed = |(&rank, &row)| Keyed::new((rank - low) as u32, row as usize);
            self.entries.extend(ranks.iter().zip(rows).map(|pair: (&i32, &i32)| keyed(pair)));
            Ok(())
        })?;
        self.sorter.sort(&mut self.entries, (high - low) as u32)?;
        let left_rows = if low > extent.low || axis.missing_left {
            best.take_up_to(ranks, low - 1)
        } else {
            best.criterion.reset(false);
            0
        };
        walk(axis, &self.entries, low, left_rows, best)
    }

    /// Tries every cut of a sparse feature without visiting its zeros.
    pub fn scan_non_zeros<C: Criterion>(
        &mut self,
        axis: Axis,
        non_zeros: &mut NonZeros,
        best: &mut Best<C>,
    ) -> Result<()> {
        let (rows, distinct, zero) =
            (best.context.rows, best.context.features.distinct(axis.feature), non_zeros.zero);
        let entries = non_zeros.entries();
        self.sorter.sort(entries, distinct.highest_rank() as u32)?;
        let below = |rank: i32| entries.partition_point(|entry| (entry.key() as i32) < rank);
        let (negatives, present) = (below(zero), below(distinct.missing_rank()));

        for axis in
            [axis, axis.with_missing_left()].into_iter().take(1 + usize::from(present < entries.len()))
        {
            let (others, on_left) = entries.split_at(if axis.missing_left { present } else { entries.len() });
            if negatives > 0 {
                best.criterion.reset(false);
                on_left.iter().for_each(|entry| best.criterion.shift(rows, entry.row(), 1.0));
                walk(axis, &entries[..negatives], 0, on_left.len(), best)?;
            }
            let (on_right, left_rows) = (&others[negatives..], rows.len - (others.len() - negatives));
            if let Some(last) = on_right.last() {
                best.criterion.take_all_but(rows, on_right);
                best.consider(axis, zero, left_rows);
                // The cut after the last rank would leave nothing on the right.
                walk(axis, &entries[negatives..below(last.key() as i32)], 0, left_rows, best)?;
            }
        }
        Ok(())
    }
}

/// Moves sorted rows, keyed by their rank less `base`, to a left side that already has `left_rows`.
#[inline]
fn walk<C: Criterion>(
    axis: Axis,
    entries: &[Keyed],
    base: i32,
    left_rows: usize,
    best: &mut Best<C>,
) -> Result<()> {
    let cost = 4 * best.criterion.width();
    for (index, entry) in entries.iter().enumerate() {
        best.criterion.shift(best.context.rows, entry.row(), 1.0);
        if entries.get(index + 1).is_none_or(|next| next.key() != entry.key()) {
            best.consider(axis, base + entry.key() as i32, left_rows + index + 1);
            best.context.progress.tick(cost)?;
        }
    }
    Ok(())
}

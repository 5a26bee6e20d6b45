//! Up to four rows can be parted in only seven ways, however many features are drawn. Cuts that part them alike
//! score alike, so only the first of each kind is scored.

use super::best::{Axis, Best};
use super::features::Reader;
use crate::criterion::Criterion;
use crate::error::Result;
use crate::simd::set_bits;

pub(super) const MOST_ROWS: usize = 4;
/// Features are read this many at a time.
const BATCH: usize = 64;

/// Tries the cuts of all the axes but those with missing values or a constraint, which it leaves in the list.
pub(super) fn scan<C: Criterion>(
    axes: &mut Vec<Axis>,
    reader: &mut Reader,
    best: &mut Best<C>,
) -> Result<()> {
    let (context, len) = (best.context, best.context.rows.len);
    // By the set of rows that are not on the first row's side: the place of the first cut, its rank and its feature.
    let (mut firsts, mut found, mut left_over) = ([u128::MAX; 1 << MOST_ROWS], 0u64, 0);
    for start in (0..axes.len()).step_by(BATCH) {
        let batch = start..axes.len().min(start + BATCH);
        reader.read_part(context, &axes[batch.clone()], 0)?;
        for (part, index) in batch.enumerate() {
            let axis = axes[index];
            if reader.extent(part).has_missing || context.limits.constrains(axis.feature) {
                (axes[left_over], left_over) = (axis, left_over + 1);
                continue;
            }
            // The spare rows repeat the first, so they are never in the set.
            let ranks = &reader.part(part)[..MOST_ROWS];
            for &cut in &ranks[..len] {
                let is_apart = |row: usize| usize::from((ranks[row] <= cut) != (ranks[0] <= cut)) << row;
                let parting = (1..MOST_ROWS).map(is_apart).sum::<usize>();
                let key = u128::from(axis.place) << 64 | (cut as u128) << 32 | u128::from(axis.feature);
                (firsts[parting], found) = (firsts[parting].min(key), found | 1 << parting);
            }
        }
    }
    axes.truncate(left_over);
    for key in set_bits(found & !1).map(|parting| firsts[parting]) {
        let axis = Axis::new(key as u32, (key >> 64) as usize);
        best.try_cut(axis, reader.read(context, axis)?.0, (key >> 32) as i32);
    }
    Ok(())
}

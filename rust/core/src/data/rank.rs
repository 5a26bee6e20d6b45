//! Ranks one column: by hashing when it has few distinct values, else by a radix sort.

use super::{Distinct, Element};
use crate::error::{Result, collected, lengthen};
use crate::sort::{Keyed, Sorter};

/// Hashing gives up once the table is this many times larger than its contents.
const SPARSENESS: usize = 8;
const MAX_SLOTS: usize = 1 << 16;
const VACANT: u16 = u16::MAX;

#[derive(Default)]
pub(super) struct Ranker {
    slots: Vec<u16>,
    distinct: Vec<f64>,
    distinct_ranks: Vec<u32>,
    ranks: Vec<u32>,
    by_sort: SortRanker,
}

impl Ranker {
    /// The rank of each value, and the way back.
    pub fn rank<T: Element>(&mut self, values: &[T]) -> Result<(&[u32], Distinct)> {
        lengthen(&mut self.ranks, values.len())?;
        let mut distinct = if self.number_distinct(values) {
            self.distinct_ranks.resize(self.distinct.len(), 0);
            let distinct = self.by_sort.rank(&self.distinct, &mut self.distinct_ranks)?;
            self.ranks[..values.len()]
                .iter_mut()
                .for_each(|rank| *rank = self.distinct_ranks[*rank as usize]);
            distinct
        } else {
            self.by_sort.rank(values, &mut self.ranks)?
        };
        let ranks = &self.ranks[..values.len()];
        distinct.common = common_rank(ranks, distinct.missing_rank() as u32);
        Ok((ranks, distinct))
    }

    /// Numbers the values by first appearance, unless there are too many different ones.
    fn number_distinct<T: Element>(&mut self, values: &[T]) -> bool {
        let size = values.len().next_power_of_two().clamp(SPARSENESS, MAX_SLOTS);
        let shift = u64::BITS - size.ilog2();
        self.slots.clear();
        self.slots.resize(size, VACANT);
        self.distinct.clear();
        let (slots, distinct) = (&mut self.slots[..size], &mut self.distinct);
        for (value, number) in values.iter().zip(&mut self.ranks) {
            let bits = value.to_f64().to_bits();
            let mut slot = ((bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> shift) as usize;
            loop {
                match distinct.get(usize::from(slots[slot])) {
                    Some(known) if known.to_bits() == bits => break,
                    Some(_) => slot = (slot + 1) & (size - 1),
                    None if distinct.len() * SPARSENESS == size => return false,
                    None => {
                        slots[slot] = distinct.len() as u16;
                        distinct.push(value.to_f64());
                    }
                }
            }
            *number = slots[slot].into();
        }
        true
    }
}

#[derive(Default)]
struct SortRanker {
    entries: Vec<Keyed>,
    rounded: Vec<f32>,
    sorter: Sorter,
}

impl SortRanker {
    /// Sorts by the value rounded to `f32`, then orders in full precision the few that rounding merged.
    fn rank<T: Element>(&mut self, values: &[T], ranks: &mut [u32]) -> Result<Distinct> {
        lengthen(&mut self.entries, values.len())?;
        lengthen(&mut self.rounded, values.len())?;
        let entries = &mut self.entries[..values.len()];
        let mut lossless = true;
        for (row, (entry, value)) in entries.iter_mut().zip(values).enumerate() {
            *entry = Keyed::new(sort_key(value.to_f32()), row);
            lossless &= f64::from(value.to_f32()) == value.to_f64() || value.to_f32().is_nan();
        }
        self.sorter.sort(entries, u32::MAX)?;
        let (present, missing) =
            entries.split_at_mut(entries.partition_point(|entry| entry.key() < u32::MAX));

        let full = |entry: &Keyed| values[entry.row()].to_f64() + 0.0;
        let (mut fine, mut count) = (Vec::new(), 0);
        for group in present.chunk_by_mut(|a, b| a.key() == b.key()) {
            let rounded = sort_value(group[0].key());
            let merged = !lossless && group[1..].iter().any(|entry| full(entry) != full(&group[0]));
            if merged || rounded.abs() >= f32::MAX {
                group.sort_unstable_by(|a, b| full(a).total_cmp(&full(b)));
                for equal in group.chunk_by(|a, b| full(a) == full(b)) {
                    fine.try_reserve(1)?;
                    fine.push((count as i32, full(&equal[0])));
                    equal.iter().for_each(|entry| ranks[entry.row()] = count as u32);
                    self.rounded[count] = rounded;
                    count += 1;
                }
            } else {
                group.iter().for_each(|entry| ranks[entry.row()] = count as u32);
                self.rounded[count] = rounded;
                count += 1;
            }
        }
        missing.iter().for_each(|entry| ranks[entry.row()] = count as u32);
        let rounded = collected(self.rounded[..count].iter().copied())?;
        Ok(Distinct { rounded, fine, has_missing: !missing.is_empty(), common: None })
    }
}

/// The commonest rank of a few evenly spaced rows, if it is common at all.
fn common_rank(ranks: &[u32], missing: u32) -> Option<i32> {
    const SEEN: usize = 32;
    let seen: [u32; SEEN] = std::array::from_fn(|index| ranks[index * ranks.len() / SEEN]);
    let counted = seen
        .iter()
        .filter(|&&rank| rank != missing)
        .map(|rank| (seen.iter().fold(0, |count, other| count + u32::from(other == rank)), *rank as i32));
    counted.max().filter(|&(count, _)| count > 2).map(|(_, rank)| rank)
}

/// Bits that sort as the numbers do, with both zeros equal and NaN last.
#[inline]
fn sort_key(value: f32) -> u32 {
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { u32::MAX } else { bits ^ ((bits as i32 >> 31) as u32 | 1 << 31) }
}

#[inline]
fn sort_value(key: u32) -> f32 {
    f32::from_bits(key ^ ((!key as i32 >> 31) as u32 | 1 << 31))
}

//! Answers a split for a thousand rows with one look-up.
//!
//! A *ladder* holds a column's distinct values in rising order, each with the set of those who have it or a
//! higher one. Who goes right at a split is then the set just above the threshold.

use super::set::{Set, WORD, WORDS};
use crate::Tree;
use crate::error::Result;
use crate::simd::wide::*;
use crate::tree::{LevelOrder, Split};

/// Two searches among this many values find a rung.
const FAN: usize = 2 * LANES;
const _: () = assert!((WORDS - 1) * WORD < FAN * FAN);

#[derive(Default)]
pub(super) struct Ladder {
    /// Those who have a cell in this column: the rows, or the points of one axis.
    pub asked: Set,
    /// Nobody, then those whose value is missing.
    missing: [Set; 2],
    /// The last of each group of `rounded`. NaN pads both, and the last group is never full.
    fences: [f32; FAN],
    rounded: Vec<[f32; FAN]>,
    values: Vec<f64>,
    /// One for each value, then nobody.
    rungs: Vec<Set>,
}

impl Ladder {
    /// `cells` has values, each with a number by which `insert` adds those who have it to a set.
    pub fn build(
        &mut self,
        asked: Set,
        cells: &mut Vec<(f64, usize)>,
        insert: impl Fn(&mut Set, usize),
    ) -> Result<()> {
        (self.asked, self.missing) = (asked, Default::default());
        for (_, who) in cells.extract_if(.., |cell| cell.0.is_nan()) {
            insert(&mut self.missing[1], who);
        }
        cells.sort_unstable_by_key(|&(value, _)| {
            let bits = value.to_bits() as i64;
            bits ^ (bits >> 63 & i64::MAX)
        });
        let runs = cells.chunk_by(|a, b| a.0 == b.0);
        self.values.splice(.., runs.clone().map(|run| run[0].0));
        self.rungs.clear();
        self.rungs.try_reserve(self.values.len() + 1)?;
        self.rungs.resize(self.values.len() + 1, Set::default());
        let mut above = Set::default();
        for (rung, run) in self.rungs[..self.values.len()].iter_mut().rev().zip(runs.rev()) {
            run.iter().for_each(|&(_, who)| insert(&mut above, who));
            *rung = above;
        }
        self.rounded.splice(.., std::iter::repeat_n([f32::NAN; FAN], self.values.len() / FAN + 1));
        for (rounded, &value) in self.rounded.as_flattened_mut().iter_mut().zip(&self.values) {
            *rounded = value as f32;
        }
        self.fences =
            std::array::from_fn(|group| self.rounded.get(group).map_or(f32::NAN, |group| group[FAN - 1]));
        Ok(())
    }

    /// The ladder of a feature's `levels` in one tree's order.
    pub fn reorder(
        &mut self,
        levels: &Self,
        order: &LevelOrder,
        cells: &mut Vec<(f64, usize)>,
    ) -> Result<()> {
        cells.splice(.., levels.values.iter().map(|&level| f64::from(order.place(level as f32))).zip(0..));
        self.build(levels.asked, cells, |set, level| {
            set.insert_difference(&levels.rungs[level], &levels.rungs[level + 1])
        })?;
        self.missing[1].insert_difference(&levels.missing[1], &levels.missing[0]);
        Ok(())
    }

    /// How many of the values go left at a split, which has this `index` in its tree.
    #[inline(always)]
    pub fn rung<S: Simd>(&self, simd: S, tree: &Tree, index: usize, split: &Split) -> usize {
        if split.is_fine() {
            let threshold = tree.threshold(index);
            return self
                .values
                .partition_point(|&value| !split.goes_right(value as f32, || value > threshold));
        }
        let group = count_up_to(simd, &self.fences, split.rounded());
        group * FAN + count_up_to(simd, &self.rounded[group], split.rounded())
    }

    /// Those who go right for their value, and those who do for having none.
    #[inline(always)]
    pub fn rights(&self, rung: usize, split: &Split) -> [&Set; 2] {
        [&self.rungs[rung], &self.missing[usize::from(split.missing_goes_right())]]
    }
}

#[inline(always)]
fn count_up_to<S: Simd>(simd: S, values: &[f32; FAN], limit: f32) -> usize {
    count(Floats::from_slice(simd, &values[..LANES]).simd_le(limit))
        + count(Floats::from_slice(simd, &values[LANES..]).simd_le(limit))
}

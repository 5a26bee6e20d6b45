//! One tree's rows, with their weights and targets alongside, arranged so that a node is a range.
//!
//! Partitioning is stable. Rows start out ordered by class, so in every node each class is one run.

use std::ops::Range;

use super::partition::Partition;
use crate::error::{Result, lengthen};
use crate::simd::*;

/// Whole weights below these limits are counted in `i32`, and convert to floats exactly.
const MAX_COUNT: f64 = (1 << 24) as f64;
const MAX_TOTAL_COUNT: f64 = (1 << 30) as f64;
/// Sums of whole numbers up to this are exact in `f64`, with a bit to spare for rounding up.
pub(crate) const GRID: f64 = (1u64 << 51) as f64;

/// Rows x outputs.
#[derive(Clone, Copy)]
pub enum Targets<'a> {
    /// Class numbers, and how many classes each output has.
    Classes(&'a [i32], &'a [usize]),
    /// Numbers, and how many outputs there are.
    Numbers(&'a [f64], usize),
}

#[derive(Default)]
pub(crate) struct Sample {
    pub len: usize,
    /// Rows of the table.
    ids: Vec<i32>,
    /// The weights if all are whole, else `fractions` holds them.
    counts: Vec<i32>,
    fractions: Vec<f64>,
    whole: bool,
    /// For each output, the index of each row's class within a value.
    classes: Vec<Vec<i32>>,
    numbers: Vec<Vec<f64>>,
    grid: Vec<f64>,
    spare_ints: [Vec<i32>; 3],
    spare_doubles: Vec<f64>,
}

/// The rows of one node. Its slices run on past `len` by at least a vector, into other rows.
///
/// Weights are whole numbers here, so that their sums are exact in any order: fractional ones are scaled
/// to fill 51 bits and rounded.
pub(crate) struct Rows<'a> {
    pub level: Level,
    pub len: usize,
    pub ids: &'a [i32],
    /// The weights as drawn, if they were whole.
    pub counts: Option<&'a [i32]>,
    grid: &'a [f64],
    /// What the weights were multiplied by, in two steps since the product may overflow.
    scale: [f64; 2],
    sample: &'a Sample,
    start: usize,
}

impl Sample {
    /// Takes the given rows of the targets, with their positive weights. `table_rows` maps them to the
    /// table, and numbers are multiplied by `target_scale`.
    pub fn fill(
        &mut self,
        rows: &[u32],
        weights: &[f64],
        table_rows: Option<&[u32]>,
        targets: Targets,
        target_scale: f64,
    ) -> Result<()> {
        fn fill<T: Clone + Default>(
            column: &mut Vec<T>,
            values: impl ExactSizeIterator<Item = T>,
        ) -> Result<()> {
            lengthen(column, room(values.len()))?;
            column.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
            Ok(())
        }
        self.len = rows.len();
        let rows = rows.iter().map(|&row| row as usize);
        fill(
            &mut self.ids,
            rows.clone().map(|row| table_rows.map_or(row as u32, |table| table[row]) as i32),
        )?;
        self.spare_ints.iter_mut().try_for_each(|spare| lengthen(spare, room(self.len)))?;
        lengthen(&mut self.counts, room(self.len))?;
        self.whole = vectorized!(level(), count_whole(weights, &mut self.counts));
        if !self.whole {
            fill(&mut self.fractions, weights.iter().copied())?;
            lengthen(&mut self.grid, room(self.len))?;
        }
        match targets {
            Targets::Classes(classes, sizes) => {
                self.numbers.clear();
                self.classes.resize(sizes.len(), Vec::new());
                let mut first = 0;
                for (output, column) in self.classes.iter_mut().enumerate() {
                    fill(column, rows.clone().map(|row| first + classes[row * sizes.len() + output]))?;
                    first += sizes[output] as i32;
                }
            }
            Targets::Numbers(numbers, outputs) => {
                self.classes.clear();
                self.numbers.resize(outputs, Vec::new());
                for (output, column) in self.numbers.iter_mut().enumerate() {
                    fill(column, rows.clone().map(|row| numbers[row * outputs + output] * target_scale))?;
                }
            }
        }
        if !self.whole || !self.numbers.is_empty() {
            lengthen(&mut self.spare_doubles, room(self.len))?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn rows(&mut self, level: Level, node: Range<usize>) -> Rows<'_> {
        let (start, len) = (node.start, node.len());
        let scale = if self.whole {
            [1.0; 2]
        } else {
            vectorized!(level, put_on_grid(&self.fractions[start..], len, &mut self.grid))
        };
        let counts = self.whole.then(|| &self.counts[start..]);
        Rows { level, len, ids: &self.ids[start..], counts, grid: &self.grid, scale, sample: self, start }
    }

    /// Moves the rows whose rank is at most `cut` to the front of the node, and returns how many they are.
    #[inline]
    pub fn partition(&mut self, level: Level, node: Range<usize>, ranks: &[i32], cut: i32) -> usize {
        vectorized!(level, partition(self, node, ranks, cut))
    }
}

impl<'a> Rows<'a> {
    pub fn outputs(&self) -> usize {
        self.sample.classes.len() + self.sample.numbers.len()
    }

    #[inline]
    pub fn classes(&self, output: usize) -> &'a [i32] {
        &self.sample.classes[output][self.start..]
    }

    #[inline]
    pub fn numbers(&self, output: usize) -> &'a [f64] {
        &self.sample.numbers[output][self.start..]
    }

    pub fn has_classes(&self) -> bool {
        !self.sample.classes.is_empty()
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f64 {
        self.counts.map_or_else(|| self.grid[row], |counts| counts[row].into())
    }

    /// The weights of a vector of rows, zero where the mask does not hold.
    #[inline(always)]
    pub fn weights<S: Simd>(&self, simd: S, first: usize, mask: Mask<S>) -> Doubles<S> {
        match self.counts {
            Some(counts) => to_doubles(only(mask, ints(simd, &counts[first..]))),
            None => select_doubles(mask, doubles(simd, &self.grid[first..]), 0.0),
        }
    }

    /// The weight of the rows of a range for which `mask(first row of a vector)` holds.
    #[inline(always)]
    pub fn weigh<S: Simd>(&self, simd: S, range: Range<usize>, mask: impl Fn(usize) -> Mask<S>) -> f64 {
        let masks = range.clone().step_by(LANES).map(
            #[inline(always)]
            |first| (first, mask(first) & first_lanes(simd, range.end - first)),
        );
        if let Some(counts) = self.counts {
            let mut sum = Ints::splat(simd, 0);
            for (first, mask) in masks {
                sum += only(mask, ints(simd, &counts[first..]));
            }
            return sum.reduce_sum().into();
        }
        let mut sum = Doubles::splat(simd, 0.0);
        for (first, mask) in masks {
            sum += self.weights(simd, first, mask);
        }
        ordered_sum(sum)
    }

    /// A weight in the user's units, on this node's scale.
    #[inline]
    pub fn scaled(&self, weight: f64) -> f64 {
        weight * self.scale[0] * self.scale[1]
    }

    /// A weight of this node in the user's units.
    #[inline]
    pub fn unscaled(&self, weight: f64) -> f64 {
        if self.counts.is_some() { weight } else { weight / self.scale[1] / self.scale[0] }
    }
}

/// Writes the weights as counts, and returns whether they are.
#[simd]
fn count_whole<S: Simd>(simd: S, weights: &[f64], counts: &mut [i32]) -> bool {
    let (full, rest) = weights.as_chunks::<LANES>();
    let last = [std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0))];
    let (mut total, mut stray) = (Doubles::splat(simd, 0.0), Doubles::splat(simd, 0.0));
    for (weights, counts) in full.iter().chain(&last).zip(counts.as_chunks_mut().0) {
        let weights = doubles(simd, weights);
        total += weights;
        stray = stray.max((round(weights.min(MAX_COUNT)) - weights).abs());
        round_to_ints(weights).store_array(counts);
    }
    stray.reduce_max() == 0.0 && ordered_sum(total) < MAX_TOTAL_COUNT
}

/// Scales by powers of two and rounds. No weight becomes zero.
#[simd]
fn put_on_grid<S: Simd>(simd: S, weights: &[f64], len: usize, grid: &mut [f64]) -> [f64; 2] {
    let mut total = Doubles::splat(simd, 0.0);
    for (index, weights) in vectors(weights, len).iter().enumerate() {
        total += select_doubles(first_lanes(simd, len - index * LANES), doubles(simd, weights), 0.0);
    }
    let scale = [normalizer(ordered_sum(total)), GRID];
    for (weights, grid) in vectors(weights, len).iter().zip(vectors_mut(grid, len)) {
        round(doubles(simd, weights) * scale[0] * scale[1]).max(1.0).store_array(grid);
    }
    scale
}

#[simd]
fn partition<S: Simd>(simd: S, sample: &mut Sample, node: Range<usize>, ranks: &[i32], cut: i32) -> usize {
    let Sample { ids, counts, fractions, whole, classes, numbers, spare_ints, spare_doubles, .. } = sample;
    // The casts tell the compiler that no sum of these overflows.
    let partition =
        Partition { simd, start: node.start as u32 as usize, len: node.len() as u32 as usize, ranks, cut };
    let [spare_ids, spare_counts, spare_classes] = spare_ints;
    for column in numbers {
        partition.apply([partition.view(column, spare_doubles)]);
    }
    if !*whole {
        partition.apply([partition.view(fractions, spare_doubles)]);
    }
    let (ids, counts) = (partition.view(ids, spare_ids), partition.view(counts, spare_counts));
    if let [classes] = &mut classes[..] {
        return partition.apply([ids, counts, partition.view(classes, spare_classes)]);
    }
    for column in classes {
        partition.apply([partition.view(column, spare_classes)]);
    }
    partition.apply([ids, counts])
}

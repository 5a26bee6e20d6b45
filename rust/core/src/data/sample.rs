//! One tree's rows, with their weights and targets alongside, arranged so that a node is a range.
//!
//! Partitioning is stable. Rows start out ordered by class, so in every node each class is one run.

use std::ops::Range;

use super::partition::Partition;
use crate::aligned::Aligned;
use crate::error::{Result, lengthen};
use crate::simd::*;

/// Whole weights up to these limits are counted in `i32`, and convert to floats exactly.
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

/// It is filled by [`Self::list`], then maybe [`Self::weigh`], then [`Self::add_targets`].
#[derive(Default)]
pub(crate) struct Sample {
    pub len: usize,
    /// Rows of the table.
    ids: Vec<i32>,
    /// The weights if all are whole, else `fractions` holds them.
    counts: Vec<i32>,
    fractions: Vec<f64>,
    whole: bool,
    /// Output after output, `stride` apart: the index of each row's class within a value, or its number.
    classes: Vec<i32>,
    numbers: Vec<f64>,
    outputs: usize,
    stride: usize,
    has_classes: bool,
    grid: Vec<f64>,
}

/// The rows of one node. Its slices run on past `len` by at least a wide vector, into other rows.
///
/// Weights are whole numbers here, so that their sums are exact in any order: fractional ones are scaled
/// to fill 51 bits and rounded.
pub(crate) struct Rows<'a> {
    pub isa: Isa,
    pub len: usize,
    pub ids: &'a [i32],
    /// The weights as drawn, if they were whole.
    pub counts: Option<&'a [i32]>,
    grid: &'a [f64],
    /// What the weights were multiplied by, in two steps since the product may overflow.
    scale: [f64; 2],
    classes: &'a [i32],
    numbers: &'a [f64],
    pub outputs: usize,
    stride: usize,
}

impl Sample {
    /// Has `write` list up to `most` rows of the targets and their counts, and say how many they are.
    pub fn list(
        &mut self,
        most: usize,
        write: impl FnOnce(&mut [i32], &mut [i32]) -> Result<usize>,
    ) -> Result<()> {
        lengthen(&mut self.ids, wide::room(most))?;
        lengthen(&mut self.counts, wide::room(most))?;
        (self.len, self.whole) = (write(&mut self.ids, &mut self.counts)?, true);
        Ok(())
    }

    /// Each listed row, and its count.
    pub fn listed(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.ids[..self.len]
            .iter()
            .zip(&self.counts)
            .map(|(&id, &count)| (id as usize, f64::from(count as u32)))
    }

    /// Whether counts that add up to this need no [`Self::weigh`].
    pub fn can_count(total: usize) -> bool {
        total as f64 <= MAX_COUNT
    }

    /// Replaces each count by `weight(row, count)`, and drops the rows that then weigh nothing.
    pub fn weigh(&mut self, weight: impl Fn(usize, f64) -> Result<f64>) -> Result<()> {
        lengthen(&mut self.fractions, wide::room(self.len))?;
        let mut kept = 0;
        for index in 0..self.len {
            let (id, count) = (self.ids[index], self.counts[index] as u32);
            (self.ids[kept], self.fractions[kept]) = (id, weight(id as usize, count.into())?);
            kept += usize::from(self.fractions[kept] > 0.0);
        }
        self.len = kept;
        self.whole = vectorized!(isa(), count_whole(&self.fractions[..kept], &mut self.counts));
        lengthen(&mut self.grid, if self.whole { 0 } else { wide::room(kept) })
    }

    /// Numbers are multiplied by `target_scale`. `table_rows` maps the rows of the targets to the table's.
    pub fn add_targets(
        &mut self,
        targets: Targets,
        target_scale: f64,
        table_rows: Option<&[u32]>,
    ) -> Result<()> {
        // An odd number of vectors apart, so that many outputs do not crowd one part of the cache.
        self.stride = wide::room(self.len) | wide::LANES;
        let ids = &mut self.ids[..self.len];
        match targets {
            Targets::Classes(classes, sizes) => {
                (self.outputs, self.has_classes) = (sizes.len(), true);
                lengthen(&mut self.classes, sizes.len() * self.stride)?;
                let mut first = 0;
                for (output, column) in self.classes.chunks_mut(self.stride).take(sizes.len()).enumerate() {
                    let class = |id: i32| first + classes[id as usize * sizes.len() + output];
                    column.iter_mut().zip(&*ids).for_each(|(slot, &id)| *slot = class(id));
                    first += sizes[output] as i32;
                }
            }
            Targets::Numbers(numbers, outputs) => {
                (self.outputs, self.has_classes) = (outputs, false);
                lengthen(&mut self.numbers, outputs * self.stride)?;
                for (output, column) in self.numbers.chunks_mut(self.stride).take(outputs).enumerate() {
                    let number = |id: i32| numbers[id as usize * outputs + output] * target_scale;
                    column.iter_mut().zip(&*ids).for_each(|(slot, &id)| *slot = number(id));
                }
            }
        }
        if let Some(table_rows) = table_rows {
            ids.iter_mut().for_each(|id| *id = table_rows[*id as usize] as i32);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn rows(&mut self, isa: Isa, node: Range<usize>) -> Rows<'_> {
        let (start, len) = (node.start, node.len());
        let scale = if self.whole {
            [1.0; 2]
        } else {
            vectorized!(isa, put_on_grid(&self.fractions[start..], len, &mut self.grid))
        };
        let (classes, numbers) = if self.has_classes {
            (&self.classes[start..], &[][..])
        } else {
            (&[][..], &self.numbers[start..])
        };
        let (ids, counts) = (&self.ids[start..], self.whole.then(|| &self.counts[start..]));
        Rows {
            isa,
            len,
            ids,
            counts,
            grid: &self.grid,
            scale,
            classes,
            numbers,
            outputs: self.outputs,
            stride: self.stride,
        }
    }

    /// Moves the rows whose rank is at most `cut` to the front of the node, and returns how many they are.
    #[inline]
    pub fn partition(
        &mut self,
        isa: Isa,
        node: Range<usize>,
        (ranks, cut): (&[i32], i32),
        spare: &mut Aligned<u64>,
    ) -> Result<usize> {
        spare.lengthen(((node.len() + wide::LANES) * (2 + usize::from(self.has_classes))).div_ceil(2))?;
        Ok(vectorized!(isa, partition(self, node, ranks, cut, spare)))
    }
}

impl<'a> Rows<'a> {
    /// Rows of one output of numbers that are not in a sample. The slices have room for whole vectors.
    #[inline(always)]
    pub fn of_numbers(isa: Isa, len: usize, counts: &'a [i32], numbers: &'a [f64]) -> Self {
        let counts = Some(counts);
        Self {
            isa,
            len,
            ids: &[],
            counts,
            grid: &[],
            scale: [1.0; 2],
            classes: &[],
            numbers,
            outputs: 1,
            stride: 0,
        }
    }

    #[inline(always)]
    pub fn classes(&self, output: usize) -> &'a [i32] {
        &self.classes[output * self.stride..]
    }

    #[inline(always)]
    pub fn numbers(&self, output: usize) -> &'a [f64] {
        &self.numbers[output * self.stride..]
    }

    pub fn has_classes(&self) -> bool {
        !self.classes.is_empty()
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
fn partition<S: Simd>(
    simd: S,
    sample: &mut Sample,
    node: Range<usize>,
    ranks: &[i32],
    cut: i32,
    spare: &mut [u64],
) -> usize {
    let Sample { ids, counts, fractions, classes, numbers, outputs, stride, .. } = sample;
    // The casts tell the compiler that no sum of these overflows.
    let partition =
        Partition { simd, start: node.start as u32 as usize, len: node.len() as u32 as usize, ranks, cut };
    if !sample.whole {
        partition.apply([fractions], spare);
    }
    if !sample.has_classes {
        for output in 0..*outputs {
            partition.apply([&mut numbers[output * *stride..]], spare);
        }
        return partition.apply([ids, counts], spare);
    }
    for output in 1..*outputs {
        partition.apply([&mut classes[output * *stride..]], spare);
    }
    partition.apply([ids, counts, classes], spare)
}

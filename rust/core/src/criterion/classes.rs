//! Class counts on each side of a cut, for any impurity that is a function of them.
//!
//! Work follows the classes present in the node, not all classes. The order of the arithmetic in `score`
//! and `decrease` is scikit-learn's, since its rounding decides between equally good cuts.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Criterion, Gain, Summary};
use crate::Share;
use crate::data::Rows;
use crate::error::{Result, lengthen};
use crate::simd::*;

/// Sums of squared counts are exact, and so may be updated row by row, below this weight.
const EXACT_SQUARES: f64 = (1 << 26) as f64;

pub(crate) trait Impurity: Default {
    const GAIN: Option<Gain> = None;

    /// Adds the impurity of one output, given the weight of each of its classes.
    fn add_output(sum: f64, counts: impl Iterator<Item = f64>, weight: f64) -> f64;

    /// The impurity, if the sum of the squared counts settles it.
    fn of_squares(_squares: f64, _weight: f64) -> Option<f64> {
        None
    }

    #[inline]
    fn of(outputs: impl Iterator<Item: Iterator<Item = f64>>, weight: f64) -> f64 {
        let (sum, count) =
            outputs.fold((0.0, 0), |(sum, count), counts| (Self::add_output(sum, counts, weight), count + 1));
        if count == 1 { sum } else { sum / f64::from(count) }
    }
}

pub(crate) struct Class {
    /// Within a value.
    pub index: usize,
    pub output: usize,
    pub total: f64,
    left: f64,
    /// With one output, the rows of this class.
    pub run: Range<usize>,
}

/// The score of a cut, from the weight and the impurity of its left side and of its right.
#[inline(always)]
pub(crate) fn score_of_sides([left, right]: [(f64, f64); 2]) -> f64 {
    -right.0 * right.1 - left.0 * left.1
}

#[derive(Default)]
pub(crate) struct ClassCounts<I> {
    /// The classes present, by rising index.
    classes: Vec<Class>,
    /// Which of them belong to each output.
    outputs: Vec<Range<usize>>,
    /// For each index that is present, where it is in `classes`.
    places: Vec<u32>,
    weight: f64,
    left_weight: f64,
    /// Sums of the squared counts, left and right, when they are exact.
    squares: Option<[f64; 2]>,
    impurity: PhantomData<I>,
}

impl<I: Impurity> ClassCounts<I> {
    fn load_outputs(&mut self, rows: &Rows) -> Result<()> {
        for output in 0..rows.outputs {
            let first = self.classes.len();
            for (row, &index) in rows.classes(output)[..rows.len].iter().enumerate() {
                lengthen(&mut self.places, index as usize + 1)?;
                let place = &mut self.places[index as usize];
                if self.classes.get(*place as usize).is_none_or(|class| class.index != index as usize) {
                    *place = self.classes.len() as u32;
                    self.classes.push(Class {
                        index: index as usize,
                        output,
                        total: 0.0,
                        left: 0.0,
                        run: 0..0,
                    });
                }
                self.classes[*place as usize].total += rows.weight(row);
            }
            self.classes[first..].sort_unstable_by_key(|class| class.index);
            self.outputs.push(first..self.classes.len());
        }
        Ok(())
    }

    #[inline]
    fn impurity_of(&self, count: impl Fn(&Class) -> f64 + Copy, weight: f64) -> f64 {
        I::of(self.outputs.iter().map(|output| self.classes[output.clone()].iter().map(count)), weight)
    }

    /// The weight and the impurity of the left side, then of the right.
    #[inline]
    fn sides(&self) -> [(f64, f64); 2] {
        let (left, right) = (self.left_weight, self.weight - self.left_weight);
        let quick =
            |side: usize, weight| self.squares.and_then(|squares| I::of_squares(squares[side], weight));
        [
            (left, quick(0, left).unwrap_or_else(|| self.impurity_of(|class| class.left, left))),
            (
                right,
                quick(1, right).unwrap_or_else(|| self.impurity_of(|class| class.total - class.left, right)),
            ),
        ]
    }

    /// Derives the rest of the state from each class's `left`.
    #[inline]
    fn sum_up(&mut self) {
        let (mut weight, mut squares) = (0.0, [0.0; 2]);
        for class in &self.classes[self.outputs[0].clone()] {
            weight += class.left;
            squares = [squares[0] + class.left.powi(2), squares[1] + (class.total - class.left).powi(2)];
        }
        self.left_weight = weight;
        self.squares = (self.outputs.len() == 1 && self.weight < EXACT_SQUARES).then_some(squares);
    }
}

impl<I: Impurity> Criterion for ClassCounts<I> {
    #[inline(always)]
    fn load(&mut self, rows: &Rows) -> Result<()> {
        self.classes.clear();
        self.outputs.clear();
        if rows.outputs == 1 {
            self.weight = vectorized!(rows.isa, find_runs(rows, &mut self.classes));
            self.outputs.push(0..self.classes.len());
        } else {
            self.load_outputs(rows)?;
            self.weight = self.classes[self.outputs[0].clone()].iter().map(|class| class.total).sum();
        }
        if !self.is_pure() {
            lengthen(&mut self.places, self.classes[self.classes.len() - 1].index + 1)?;
            self.classes
                .iter()
                .enumerate()
                .for_each(|(place, class)| self.places[class.index] = place as u32);
        }
        Ok(())
    }

    fn weight(&self) -> f64 {
        self.weight
    }

    fn width(&self) -> usize {
        self.classes.len()
    }

    fn is_pure(&self) -> bool {
        self.classes.len() == self.outputs.len()
    }

    #[inline]
    fn impurity(&self) -> f64 {
        if self.is_pure() { 0.0 } else { self.impurity_of(|class| class.total, self.weight) }
    }

    #[inline]
    fn value(&self, shares: &mut Vec<Share>) {
        shares.extend(
            self.classes
                .iter()
                .map(|class| Share { index: class.index as u32, value: class.total / self.weight }),
        );
    }

    #[inline(always)]
    fn summary(&self) -> Option<Summary<'_>> {
        Some(Summary::Classes(I::GAIN?, &self.classes))
    }

    #[inline]
    fn reset(&mut self, take_all: bool) {
        self.classes.iter_mut().for_each(|class| class.left = if take_all { class.total } else { 0.0 });
        self.sum_up();
    }

    #[inline]
    fn take_up_to(&mut self, rows: &Rows, ranks: &[i32], cut: i32) {
        if self.outputs.len() == 1 {
            vectorized!(rows.isa, weigh_runs(rows, ranks, cut, &mut self.classes));
        } else {
            self.classes.iter_mut().for_each(|class| class.left = 0.0);
            for output in 0..self.outputs.len() {
                for (row, (&rank, &index)) in ranks[..rows.len].iter().zip(rows.classes(output)).enumerate() {
                    self.classes[self.places[index as usize] as usize].left +=
                        rows.weight(row) * f64::from(rank <= cut);
                }
            }
        }
        self.sum_up();
    }

    #[inline]
    fn shift(&mut self, rows: &Rows, row: usize, sign: f64) {
        let weight = sign * rows.weight(row);
        self.left_weight += weight;
        for output in 0..self.outputs.len() {
            let class = &mut self.classes[self.places[rows.classes(output)[row] as usize] as usize];
            if let Some([left, right]) = &mut self.squares {
                *left += weight * (2.0 * class.left + weight);
                *right += weight * (weight - 2.0 * (class.total - class.left));
            }
            class.left += weight;
        }
    }

    fn left_weight(&self) -> f64 {
        self.left_weight
    }

    #[inline]
    fn score(&self) -> f64 {
        score_of_sides(self.sides())
    }

    fn decrease(&self) -> f64 {
        let [left, right] = self.sides();
        self.impurity() - right.0 / self.weight * right.1 - left.0 / self.weight * left.1
    }

    fn centres(&self) -> [f64; 2] {
        let first = self.classes.first().filter(|class| class.index == 0);
        let (left, total) = first.map_or((0.0, 0.0), |class| (class.left, class.total));
        [left / self.left_weight, (total - left) / (self.weight - self.left_weight)]
    }
}

/// Lists the classes, and returns their weight.
#[simd]
fn find_runs<S: Simd>(simd: S, rows: &Rows, classes: &mut Vec<Class>) -> f64 {
    use crate::simd::wide::{Ints, LANES, first_lanes, ints, lane_numbers, only, vectors};

    let indices = rows.classes(0);
    let mut push = |run: Range<usize>, total| {
        classes.push(Class { index: indices[run.start] as usize, output: 0, total, left: 0.0, run })
    };
    let (mut start, mut weight) = (0, 0.0);
    let (first, last, zeros) = (indices[0], indices[rows.len - 1], Ints::splat(simd, 0));
    if let Some(counts) = rows.counts.filter(|_| last - first <= 1) {
        // One class, or two neighbours, need no search for where a run ends.
        let (mut row, mut totals, mut firsts, mut first_rows) = (lane_numbers(simd), zeros, zeros, zeros);
        for (indices, counts) in vectors(indices, rows.len).iter().zip(vectors(counts, rows.len)) {
            let (indices, live) = (ints(simd, indices), row.simd_lt(rows.len as i32).to_vector());
            let (is_first, counts) = (indices.simd_eq(first).to_vector() & live, ints(simd, counts) & live);
            (totals, firsts, first_rows) =
                (totals + counts, firsts + (counts & is_first), first_rows - is_first);

            row += LANES as i32;
        }
        (start, weight) = (first_rows.reduce_sum() as usize, firsts.reduce_sum().into());
        push(0..start, weight);
        if start < rows.len {
            let total = f64::from(totals.reduce_sum());
            push(start..rows.len, total - weight);
            return total;
        }
    }
    while start < rows.len {
        let (index, mut end, mut counted) = (indices[start], start, Ints::splat(simd, 0));
        loop {
            let same = ints(simd, &indices[end..]).simd_eq(index) & first_lanes(simd, rows.len - end);
            counted += only(same, ints(simd, &rows.counts.unwrap_or(indices)[end..]));
            let matching = same.to_bitmask();
            if matching != (1 << LANES) - 1 {
                end += matching.count_ones() as usize;
                break;
            }
            end += LANES;
        }
        let total = match rows.counts {
            Some(_) => counted.reduce_sum().into(),
            None => rows.weigh(
                simd,
                start..end,
                #[inline(always)]
                |_| Mask::splat(simd, true),
            ),
        };
        push(start..end, total);
        (start, weight) = (end, weight + total);
    }
    weight
}

#[simd]
fn weigh_runs<S: Simd>(simd: S, rows: &Rows, ranks: &[i32], cut: i32, classes: &mut [Class]) {
    for class in classes {
        class.left = rows.weigh(
            simd,
            class.run.clone(),
            #[inline(always)]
            |first| ints(simd, &ranks[first..]).simd_le(cut),
        );
    }
}

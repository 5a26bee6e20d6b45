//! Sums of targets on each side of a cut, for any criterion whose leaves predict the mean.
//!
//! Each node measures its targets from their own minimum and scales them to fill 51 bits. A large offset
//! or a tiny unit then costs no precision, and the sums are exact. A target so measured is a *height*, and
//! a row's height times its weight, as a whole number, is its *mass*.

use std::marker::PhantomData;

use super::{Criterion, Gain, Summary};
use crate::Share;
use crate::data::{GRID, Rows};
use crate::error::Result;
use crate::simd::*;

pub(crate) trait Deviance: Default {
    /// Whether adding a constant to the targets changes nothing. If not, they are measured from zero.
    const SHIFTS: bool;
    const GAIN: Option<Gain> = None;

    /// The loss for each unit of weight that rows with this mean suffer from predicting `other`.
    fn divergence(mean: f64, other: f64) -> f64;
    /// One output's part of the score, from the sums and the weights of the left and the right side.
    fn score(sums: [f64; 2], weights: [f64; 2]) -> f64;
    fn impurity(node: &GridTargets, rows: &Rows, output: usize) -> f64;
}

#[derive(Default)]
pub(crate) struct Output {
    pub low: f64,
    pub high: f64,
    pub origin: f64,
    /// The sum of the masses, and of each mass times its height.
    pub total: f64,
    pub squares: f64,
    pub mean: f64,
    pub variance: f64,
}

/// The targets of one node as whole numbers.
#[derive(Default)]
pub(crate) struct GridTargets {
    pub outputs: Vec<Output>,
    pub weight: f64,
    /// A power of two, the same for all outputs.
    pub scale: f64,
    pub is_pure: bool,
    /// Whether heights are measured from the least target, or else from zero.
    from_minimum: bool,
}

impl GridTargets {
    #[inline(always)]
    fn prepare(&mut self, rows: &Rows, from_minimum: bool) {
        if self.outputs.len() != rows.outputs {
            self.outputs.resize_with(rows.outputs, Output::default);
        }
        self.from_minimum = from_minimum;
    }

    #[inline(always)]
    pub fn load(&mut self, rows: &Rows, from_minimum: bool) -> Result<()> {
        self.prepare(rows, from_minimum);
        if rows.len == 1 {
            (self.weight, self.is_pure) = (rows.weight(0), true);
            self.outputs
                .iter_mut()
                .enumerate()
                .for_each(|(index, output)| output.mean = rows.numbers(index)[0]);
            return Ok(());
        }
        match rows.len {
            ..=LANES => vectorized!(rows.isa, load::<true>(self, rows)),
            _ => vectorized!(rows.isa, load::<false>(self, rows)),
        }
        Ok(())
    }

    /// The heights and the masses of the vector of rows from `first` on; zero where `live` does not hold.
    #[inline(always)]
    pub fn masses<S: Simd>(
        &self,
        simd: S,
        rows: &Rows,
        output: usize,
        first: usize,
        live: Mask<S>,
    ) -> [Doubles<S>; 2] {
        let (targets, weights) =
            (doubles(simd, &rows.numbers(output)[first..]), rows.weights(simd, first, live));
        let heights = select_doubles(live, targets - self.outputs[output].origin, 0.0) * self.scale;
        // Rounding before the product keeps equal targets equal under different counts.
        let masses = if rows.counts.is_some() { round(heights) * weights } else { round(heights * weights) };
        // Measured from zero, it matters whether a side has any mass, so no positive target may round to none.
        [
            heights,
            if self.from_minimum { masses } else { heights.simd_gt(0.0).select(masses.max(1.0), masses) },
        ]
    }

    /// [`Self::masses`] for one row.
    #[inline(always)]
    pub fn mass(&self, rows: &Rows, output: usize, row: usize) -> f64 {
        let (height, weight) =
            ((rows.numbers(output)[row] - self.outputs[output].origin) * self.scale, rows.weight(row));
        let mass =
            if rows.counts.is_some() { round_one(height) * weight } else { round_one(height * weight) };
        if !self.from_minimum && height > 0.0 { mass.max(1.0) } else { mass }
    }
}

#[simd]
fn load<S: Simd, const TINY: bool>(simd: S, node: &mut GridTargets, rows: &Rows) {
    measure::<S, TINY>(simd, node, rows);
}

/// `TINY` nodes are one vector, which the compiler then knows.
#[inline(always)]
fn measure<S: Simd, const TINY: bool>(simd: S, node: &mut GridTargets, rows: &Rows) {
    let covered = if TINY { LANES } else { rows.len };
    node.weight = rows.weigh(
        simd,
        0..covered,
        #[inline(always)]
        |first| first_lanes(simd, rows.len - first),
    );
    node.is_pure = true;
    let mut reach = 0.0_f64;
    for (index, output) in node.outputs[..rows.outputs].iter_mut().enumerate() {
        let targets = rows.numbers(index);
        let (mut low, mut high) = (Doubles::splat(simd, targets[0]), Doubles::splat(simd, targets[0]));
        for (vector, values) in vectors(targets, covered).iter().enumerate() {
            let values = select_doubles(
                first_lanes(simd, rows.len - vector * LANES),
                doubles(simd, values),
                targets[0],
            );
            (low, high) = (low.min(values), high.max(values));
        }
        // Adding zero turns -0 into 0, which instruction sets order differently.
        (output.low, output.high) = (low.reduce_min() + 0.0, high.reduce_max() + 0.0);
        (output.origin, output.mean) = (if node.from_minimum { output.low } else { 0.0 }, output.low);
        node.is_pure &= output.low == output.high;
        reach = reach.max(output.high - output.origin);
    }
    if node.is_pure {
        return;
    }
    node.scale = normalizer(reach.max(1e-250)) * (normalizer(node.weight) * GRID);
    let rounding_matters = rows.outputs > 1 || rows.counts.is_none();
    let unit = (node.weight * node.scale).recip();
    for index in 0..rows.outputs {
        let (mut total, mut squares) = (Doubles::splat(simd, 0.0), Doubles::splat(simd, 0.0));
        for first in (0..covered).step_by(LANES) {
            let [heights, masses] =
                node.masses(simd, rows, index, first, first_lanes(simd, rows.len - first));
            (total, squares) = (total + masses, squares + masses * heights);
        }
        let output = &mut node.outputs[index];
        (output.total, output.squares) = (ordered_sum(total), ordered_sum(squares));
        let (total, squares) = if rounding_matters {
            moments(simd, rows, index, output.origin, node.scale)
        } else {
            (output.total, output.squares)
        };
        output.variance = (squares * node.weight - total * total).max(0.0) * unit * unit;
        if output.low < output.high {
            output.mean = output.origin + total / (node.weight * node.scale);
        }
    }
}

/// The total and the squares without rounding. The grid suits the widest output and the heaviest rows, and
/// may be too coarse to give the others' mean.
#[simd]
fn moments<S: Simd>(simd: S, rows: &Rows, output: usize, origin: f64, scale: f64) -> (f64, f64) {
    let (mut total, mut squares) = (Doubles::splat(simd, 0.0), Doubles::splat(simd, 0.0));
    for (vector, targets) in vectors(rows.numbers(output), rows.len).iter().enumerate() {
        let live = first_lanes(simd, rows.len - vector * LANES);
        let heights = select_doubles(live, doubles(simd, targets) - origin, 0.0) * scale;
        let masses = heights * rows.weights(simd, vector * LANES, live);
        (total, squares) = (total + masses, squares + masses * heights);
    }
    (ordered_sum(total), ordered_sum(squares))
}

#[derive(Default)]
pub(crate) struct TargetSums<D> {
    node: GridTargets,
    impurity: f64,
    left: Vec<f64>,
    left_weight: f64,
    deviance: PhantomData<D>,
}

impl<D: Deviance> TargetSums<D> {
    /// [`Criterion::load`] within a kernel, for one output that is not pure. Returns the impurity.
    #[inline(always)]
    pub fn load_mixed<S: Simd, const TINY: bool>(&mut self, simd: S, rows: &Rows) -> f64 {
        self.node.prepare(rows, D::SHIFTS);
        measure::<S, TINY>(simd, &mut self.node, rows);
        D::impurity(&self.node, rows, 0)
    }

    #[inline]
    fn weights(&self) -> [f64; 2] {
        [self.left_weight, self.node.weight - self.left_weight]
    }

    fn means(&self, index: usize) -> [f64; 2] {
        let (output, left, weights) = (&self.node.outputs[index], self.left[index], self.weights());
        [left / weights[0], (output.total - left) / weights[1]]
            .map(|mean| output.origin + mean / self.node.scale)
    }
}

impl<D: Deviance> Criterion for TargetSums<D> {
    #[inline(always)]
    fn load(&mut self, rows: &Rows) -> Result<()> {
        self.node.load(rows, D::SHIFTS)?;
        self.impurity = 0.0;
        if !self.node.is_pure {
            let outputs = rows.outputs;
            self.left.resize(outputs, 0.0);
            self.impurity = (0..outputs).map(|output| D::impurity(&self.node, rows, output)).sum();
            if outputs > 1 {
                self.impurity /= outputs as f64;
            }
        }
        Ok(())
    }

    fn weight(&self) -> f64 {
        self.node.weight
    }

    fn width(&self) -> usize {
        self.node.outputs.len()
    }

    fn is_pure(&self) -> bool {
        self.node.is_pure
    }

    fn impurity(&self) -> f64 {
        self.impurity
    }

    #[inline]
    fn value(&self, shares: &mut Vec<Share>) {
        shares.extend(
            self.node.outputs.iter().zip(0..).map(|(output, index)| Share { index, value: output.mean }),
        );
    }

    #[inline(always)]
    fn summary(&self) -> Option<Summary<'_>> {
        Some(Summary::Numbers(D::GAIN?, &self.node))
    }

    #[inline]
    fn reset(&mut self, take_all: bool) {
        self.left_weight = self.node.weight * f64::from(take_all);
        self.left.clear();
        self.left.extend(self.node.outputs.iter().map(|output| output.total * f64::from(take_all)));
    }

    #[inline]
    fn take_up_to(&mut self, rows: &Rows, ranks: &[i32], cut: i32) {
        self.left_weight = vectorized!(rows.isa, sum_up_to(&self.node, rows, ranks, cut, &mut self.left));
    }

    #[inline(always)]
    fn shift(&mut self, rows: &Rows, row: usize, sign: f64) {
        self.left_weight += sign * rows.weight(row);
        self.left
            .iter_mut()
            .enumerate()
            .for_each(|(output, left)| *left += sign * self.node.mass(rows, output, row));
    }

    fn left_weight(&self) -> f64 {
        self.left_weight
    }

    #[inline]
    fn score(&self) -> f64 {
        let outputs = self.left.iter().zip(&self.node.outputs);
        outputs.map(|(&left, output)| D::score([left, output.total - left], self.weights())).sum()
    }

    fn decrease(&self) -> f64 {
        let (weights, outputs) = (self.weights(), self.node.outputs.len());
        let gain = |index: usize| {
            let (means, mean) = (self.means(index), self.node.outputs[index].mean);
            (0..2)
                .map(|side| weights[side] / self.node.weight * D::divergence(means[side], mean))
                .sum::<f64>()
        };
        (0..outputs).map(gain).sum::<f64>() / outputs as f64
    }

    fn centres(&self) -> [f64; 2] {
        self.means(0)
    }
}

/// Writes each output's sum over the rows of rank at most `cut`, and returns their weight.
#[simd]
fn sum_up_to<S: Simd>(
    simd: S,
    node: &GridTargets,
    rows: &Rows,
    ranks: &[i32],
    cut: i32,
    sums: &mut [f64],
) -> f64 {
    for (output, sum) in sums.iter_mut().enumerate() {
        let mut total = Doubles::splat(simd, 0.0);
        for (ranks, first) in vectors(ranks, rows.len).iter().zip((0..).step_by(LANES)) {
            let is_left = ints(simd, ranks).simd_le(cut) & first_lanes(simd, rows.len - first);
            total += node.masses(simd, rows, output, first, is_left)[1];
        }
        *sum = ordered_sum(total);
    }
    rows.weigh(
        simd,
        0..rows.len,
        #[inline(always)]
        |first| ints(simd, &ranks[first..]).simd_le(cut),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::criterion::{Poisson, SquaredError};
    use crate::random::NumpyRandom;

    fn check<C: Criterion>() {
        let random = &mut NumpyRandom::new(0);
        on_every_isa(|isa| {
            for len in 2..70 {
                let counts: Vec<_> = (0..wide::room(len)).map(|_| 1 + random.below(5) as i32).collect();
                let numbers: Vec<_> = counts.iter().map(|_| 1e12f64.powf(random.unit() - 0.5)).collect();
                let ranks: Vec<_> = (0..counts.len()).map(|row| (row % 2 * (row % 7)) as i32).collect();
                let (rows, mut criterion) = (Rows::of_numbers(isa, len, &counts, &numbers), C::default());
                criterion.load(&rows).unwrap();
                criterion.take_up_to(&rows, &ranks, 0);
                let by_vectors = (criterion.left_weight(), criterion.score());
                criterion.reset(false);
                (0..len)
                    .rev()
                    .filter(|&row| ranks[row] == 0)
                    .for_each(|row| criterion.shift(&rows, row, 1.0));
                assert_eq!((criterion.left_weight(), criterion.score()), by_vectors);
            }
        });
    }

    #[test]
    fn vectors_of_rows_sum_to_the_same_bits_as_single_rows() {
        check::<SquaredError>();
        check::<Poisson>();
    }
}

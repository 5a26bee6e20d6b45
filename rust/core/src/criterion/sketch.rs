//! A node in 32-bit integers, which is all that the vector screens see of it.
//!
//! A *channel* is a number per row that is summed over the left side of a cut. The first channels are the
//! weights of the *runs*: one run for each class, or else one for all rows. Further *columns* cover all
//! rows. A sketch also states how far its rounding can move a gain, so that no screen drops the best cut.

use std::ops::Range;

use super::sums::GridTargets;
use crate::data::{GRID, Rows};
use crate::error::{Result, lengthen};
use crate::simd::*;

const BUDGET: f64 = (1 << 30) as f64;
/// Below this weight, a weight and a residual share one 32-bit word with precision to spare.
const LIGHT: i32 = 1024;
/// Bounds the relative error of a few operations in `f32`.
const ROUNDING: f64 = 1e-6;
/// Bounds the logarithm of the ratio of any two means.
const LOG_RANGE: f64 = 42.0;

/// How the sums of the scored channels make a gain.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Gain {
    #[default]
    Squared,
    Logarithmic,
}

#[derive(Clone)]
pub(crate) struct Channel {
    pub rows: Range<usize>,
    /// Where its numbers start in the sketch's columns.
    column: usize,
    pub total: i32,
    /// How far one unit of this channel can move the sums from what a useless cut would have.
    pub step: f32,
}

#[derive(Default)]
pub(crate) struct Sketch {
    pub gain: Gain,
    pub channels: Vec<Channel>,
    pub runs: usize,
    pub scored: Range<usize>,
    /// Whether buckets will be bounded, which needs `stepping` and `slope`.
    pub bounds: bool,
    /// The channels with a `step`. Any that are not scored come last.
    pub stepping: Range<usize>,
    /// Whether to count the rows, and in which channel.
    pub counts_rows: bool,
    pub row_counts: Option<usize>,
    pub weight: i32,
    /// Whether the weights are the node's own, not rounded.
    pub exact_weights: bool,
    /// The most that a row adds for each unit of its weight: to the path (squared) or to a channel.
    pub slope: f32,
    /// A side whose sum is zero in a scored channel is not allowed.
    pub needs_mass: bool,
    /// Whether the first two channels fit one word, and then how many bits the first takes.
    pub packing: Option<u32>,
    /// Bounds on the error of the square root of a gain, and of a difference of gains.
    noise: f32,
    slack: f32,
    columns: Vec<i32>,
    len: usize,
    used: usize,
}

impl Sketch {
    /// The numbers of a channel for all rows of the node, then zeros to the end of the vector.
    #[inline(always)]
    pub fn column(&self, channel: &Channel) -> &[i32] {
        &self.columns[channel.column..]
    }

    /// A vector of rows of two channels that `packing` lets share a word.
    #[inline(always)]
    pub fn words<S: Simd>(&self, simd: S, channel: usize, first: usize) -> Ints<S> {
        let (low, high, rows) =
            (&self.channels[channel], &self.channels[channel + 1], lane_numbers(simd) + first as i32);
        let lows = only(rows.simd_lt(low.rows.end as i32), ints(simd, &self.columns[low.column + first..]));
        let highs =
            only(rows.simd_ge(high.rows.start as i32), ints(simd, &self.columns[high.column + first..]));
        lows + (highs << self.packing.unwrap_or(0))
    }

    /// The channels that scoring a cut needs.
    #[inline(always)]
    pub fn scoring_channels(&self) -> usize {
        self.row_counts.map_or(self.scored.end.max(self.runs), |channel| channel + 1)
    }

    /// Given a gain that some allowed cut reaches, the least gain that the best cut can show.
    #[inline(always)]
    pub fn bar(&self, reached: f32) -> f32 {
        (reached - 4.0 * self.noise * reached.max(0.0).sqrt() - self.slack).max(0.0)
    }

    /// One output whose classes lie in runs.
    #[inline(always)]
    pub(super) fn of_class_runs(
        &mut self,
        rows: &Rows,
        gain: Gain,
        weight: f64,
        runs: impl Iterator<Item = (Range<usize>, f64)>,
    ) -> Result<()> {
        self.begin(rows, gain, weight, 0)?;
        self.channels.clear();
        for (run, total) in runs {
            let total =
                if self.exact_weights { total as i32 } else { self.columns[run.clone()].iter().sum() };
            self.channels.push(Channel { rows: run, column: 0, total, step: 0.0 });
        }
        self.runs = self.channels.len();
        (self.scored, self.stepping) = (0..self.runs, 0..self.runs);
        self.packing = (self.weight < 1 << 15).then_some(16);
        if let ([first, second], Gain::Squared) = (&self.channels[..], gain) {
            // Two classes mirror each other: score the rarer, whose sums round less.
            let rarer = usize::from(second.total < first.total);
            self.scored = rarer..rarer + 1;
        }
        let steepest = if self.bounds { self.set_class_steps() } else { 0.0 };
        self.finish_classes(rows, steepest, 1.0);
        Ok(())
    }

    /// A class's step is its distance from the mean, within the scored channels. Returns the longest.
    fn set_class_steps(&mut self) -> f32 {
        let unit = f64::from(self.weight).recip();
        let squares: f64 = self.channels.iter().map(|class| (f64::from(class.total) * unit).powi(2)).sum();
        for class in &mut self.channels {
            let share = f64::from(class.total) * unit;
            class.step = if self.scored.len() == 1 {
                1.0 - share
            } else {
                (1.0 - 2.0 * share + squares + ROUNDING).sqrt()
            } as f32;
        }
        self.channels.iter().fold(0.0, |slope, class| class.step.max(slope))
    }

    /// Several outputs: a column for each `(output, class)`.
    pub(super) fn of_class_columns(
        &mut self,
        rows: &Rows,
        gain: Gain,
        weight: f64,
        classes: impl Iterator<Item = (usize, u32)> + Clone,
    ) -> Result<()> {
        self.begin(rows, gain, weight, classes.clone().count())?;
        for (output, class) in classes {
            let (weights, column) = self.next_column();
            let total = vectorized!(
                rows.level,
                keep_class(weights, rows.classes(output), class as i32, rows.len, column)
            );
            self.push_column(total);
        }
        self.scored = 1..self.channels.len();
        let outputs = rows.outputs() as f64;
        // Within one output, a row is at most √2 from the mean.
        self.channels[0].step = (2.0 * outputs).sqrt() as f32;
        self.stepping = 0..1;
        self.finish_classes(rows, self.channels[0].step, outputs);
        Ok(())
    }

    #[inline(always)]
    fn finish_classes(&mut self, rows: &Rows, steepest: f32, outputs: f64) {
        self.add_row_counts(rows);
        let (weight, rounded) = (f64::from(self.weight), self.rounded_weight());
        (self.slope, self.noise, self.slack) = match self.gain {
            Gain::Squared => {
                (steepest, (ROUNDING * outputs * weight) as f32, (4.0 * outputs * rounded * weight) as f32)
            }
            Gain::Logarithmic => {
                (1.0, 0.0, (2.0 * outputs * (LOG_RANGE * rounded + 8.0 * ROUNDING * weight)) as f32)
            }
        };
    }

    /// Squared error: a column of weighted residuals for each output, and one for their length.
    #[inline(always)]
    pub(super) fn of_residuals(&mut self, rows: &Rows, node: &GridTargets) -> Result<()> {
        let outputs = node.outputs.len();
        self.begin(rows, Gain::Squared, node.weight, outputs + 1)?;
        let weight_bits = (self.weight < LIGHT).then(|| self.weight.ilog2() + 1);
        let budget = f64::from((1 << 30) >> weight_bits.unwrap_or(0));
        (self.packing, self.scored) = (weight_bits, 1..outputs + 1);
        if !self.bounds && self.exact_weights {
            // Gains alone need no centring, and a small node can spare the bits.
            self.add_residuals(rows, node, 0.0, budget / GRID);
            (self.noise, self.slack) = (((ROUNDING * budget + node.weight) * outputs as f64) as f32, 0.0);
            return Ok(());
        }
        // The standard deviation bounds the mean absolute residual; its own rounding error is added.
        let variance = |output: &super::sums::Output| {
            output.squares * node.weight * (1.0 + ROUNDING) - output.total.powi(2)
        };
        let spread = node.outputs.iter().map(variance).sum::<f64>().max(0.0).sqrt() + rows.len as f64;
        let factor = budget / spread;
        self.add_residuals(rows, node, node.weight.recip(), factor);

        let (weight, len) = (f64::from(self.weight), rows.len as f64);
        let per_target = node.scale * factor * node.weight / weight;
        let (mut farthest, mut widest) = (0.0, 0.0);
        for output in &node.outputs {
            farthest +=
                ((output.high - output.mean).max(output.mean - output.low) * per_target + 1.0).powi(2);
            widest += ((output.high - output.low) * per_target + 1.0).powi(2);
        }
        // Rounded weights also shift the mean, by at most this for each unit of weight.
        let drift = if self.exact_weights { 0.0 } else { widest.sqrt() };
        self.slope = (farthest.sqrt() + drift + (factor + 2.0) * outputs as f64) as f32 * 1.001;
        self.noise =
            (ROUNDING * f64::from(self.slope) * weight + (weight * len * outputs as f64).sqrt()) as f32;
        self.slack = (4.0 * widest * self.rounded_weight() * weight) as f32;

        let (residuals, column) = self.next_column();
        let total =
            vectorized!(rows.level, write_lengths(&residuals[room(rows.len)..], outputs, rows.len, column));
        self.push_column(total);
        self.stepping = self.channels.len() - 1..self.channels.len();
        self.channels[self.stepping.start].step = 1.0;
        Ok(())
    }

    /// Adds the masses less `centring * total` for each unit of weight, times `factor`; then the row counts.
    #[inline(always)]
    fn add_residuals(&mut self, rows: &Rows, node: &GridTargets, centring: f64, factor: f64) {
        for output in &node.outputs {
            let (_, column) = self.next_column();
            let total = vectorized!(
                rows.level,
                write_masses(rows, &output.masses, output.total * centring, factor, column)
            );
            self.push_column(total);
        }
        self.add_row_counts(rows);
    }

    /// Poisson: a column of weighted targets for each output.
    pub(super) fn of_masses(&mut self, rows: &Rows, node: &GridTargets) -> Result<()> {
        self.begin(rows, Gain::Logarithmic, node.weight, node.outputs.len())?;
        let (len, outputs) = (rows.len as f64, node.outputs.len() as f64);
        let factor = (BUDGET - len) / node.outputs.iter().fold(1.0, |most, output| output.total.max(most));
        for output in &node.outputs {
            let (_, column) = self.next_column();
            column[..padded(rows.len)]
                .iter_mut()
                .zip(&output.masses)
                .for_each(|(unit, &mass)| *unit = (mass * factor) as i32 + i32::from(mass > 0.0));
            let total = column[..rows.len].iter().sum();
            self.push_column(total);
        }
        (self.scored, self.stepping) = (1..self.channels.len(), 0..1);
        self.add_row_counts(rows);
        let highest = node.outputs.iter().fold(0.0, |most, output| output.high.max(most));
        let slope = highest * node.scale * factor * node.weight
            / (f64::from(self.weight) - self.rounded_weight())
            + factor;
        (self.slope, self.needs_mass, self.noise) = ((slope + 2.0) as f32 * 1.001, true, 0.0);
        self.slack =
            (2.0 * outputs * (LOG_RANGE * len + slope * self.rounded_weight() + 8.0 * ROUNDING * BUDGET))
                as f32;
        Ok(())
    }

    /// Writes the weights as one run, and makes room for that many further columns.
    #[inline(always)]
    fn begin(&mut self, rows: &Rows, gain: Gain, weight: f64, columns: usize) -> Result<()> {
        (self.gain, self.len, self.used, self.runs) = (gain, rows.len, 1, 1);
        (self.exact_weights, self.needs_mass, self.packing) = (rows.counts.is_some(), false, None);
        lengthen(&mut self.columns, (1 + columns + usize::from(self.counts_rows)) * room(rows.len))?;
        self.weight = vectorized!(rows.level, write_weights(rows, weight, &mut self.columns));
        self.channels.clear();
        self.channels.push(Channel { rows: 0..rows.len, column: 0, total: self.weight, step: 0.0 });
        Ok(())
    }

    /// How many units rounding may have added to the weights.
    #[inline]
    fn rounded_weight(&self) -> f64 {
        if self.exact_weights { 0.0 } else { self.len as f64 }
    }

    /// The weights, and the first unused column.
    #[inline]
    fn next_column(&mut self) -> (&[i32], &mut [i32]) {
        let (used, unused) = self.columns.split_at_mut(self.used * room(self.len));
        (used, unused)
    }

    #[inline(always)]
    fn push_column(&mut self, total: i32) {
        self.channels.push(Channel {
            rows: 0..self.len,
            column: self.used * room(self.len),
            total,
            step: 0.0,
        });
        self.used += 1;
    }

    #[inline(always)]
    fn add_row_counts(&mut self, rows: &Rows) {
        self.row_counts = self.counts_rows.then_some(self.channels.len());
        if self.counts_rows {
            let (_, column) = self.next_column();
            column[..rows.len].fill(1);
            column[rows.len..padded(rows.len)].fill(0);
            self.push_column(rows.len as i32);
        }
    }
}

/// Writes the weights, which rounding never makes zero, and returns their sum.
#[simd]
fn write_weights<S: Simd>(simd: S, rows: &Rows, weight: f64, column: &mut [i32]) -> i32 {
    let column = vectors_mut(column, rows.len).iter_mut().enumerate();
    if let Some(counts) = rows.counts {
        for ((index, units), counts) in column.zip(vectors(counts, rows.len)) {
            only(first_lanes(simd, rows.len - index * LANES), ints(simd, counts)).store_array(units);
        }
        return weight as i32;
    }
    let (factor, mut total) = ((BUDGET - rows.len as f64) / weight, Ints::splat(simd, 0));
    for (index, units) in column {
        let live = first_lanes(simd, rows.len - index * LANES);
        let rounded =
            only(live, round_to_ints(rows.weights(simd, index * LANES, live) * factor + 0.5).max(1));
        total += rounded;
        rounded.store_array(units);
    }
    total.reduce_sum()
}

/// Writes `(mass - weight * mean) * factor`, and returns the sum.
#[simd]
fn write_masses<S: Simd>(
    simd: S,
    rows: &Rows,
    masses: &[f64],
    mean: f64,
    factor: f64,
    column: &mut [i32],
) -> i32 {
    let mut total = Ints::splat(simd, 0);
    for (index, (masses, units)) in
        vectors(masses, rows.len).iter().zip(vectors_mut(column, rows.len)).enumerate()
    {
        let weights = rows.weights(simd, index * LANES, first_lanes(simd, rows.len - index * LANES));
        let residuals = round_to_ints((doubles(simd, masses) - weights * mean) * factor);
        total += residuals;
        residuals.store_array(units);
    }
    total.reduce_sum()
}

/// Writes each row's Euclidean length over the columns of residuals, rounded up, and returns the sum.
#[simd]
fn write_lengths<S: Simd>(simd: S, residuals: &[i32], outputs: usize, len: usize, column: &mut [i32]) -> i32 {
    let mut total = Ints::splat(simd, 0);
    for (index, units) in vectors_mut(column, len).iter_mut().enumerate() {
        let mut lengths = ints(simd, &residuals[index * LANES..]).abs();
        if outputs > 1 {
            let mut squares = Floats::splat(simd, 0.0);
            for output in 0..outputs {
                let residual = to_floats(ints(simd, &residuals[output * room(len) + index * LANES..]));
                squares += residual * residual;
            }
            lengths = (squares.sqrt() * 1.0001).ceil().to_int();
        }
        total += lengths;
        lengths.store_array(units);
    }
    total.reduce_sum()
}

/// Writes the weights of the rows of one class, and returns their sum.
#[simd]
fn keep_class<S: Simd>(
    simd: S,
    weights: &[i32],
    classes: &[i32],
    class: i32,
    len: usize,
    column: &mut [i32],
) -> i32 {
    let mut total = Ints::splat(simd, 0);
    for ((weights, classes), units) in
        vectors(weights, len).iter().zip(vectors(classes, len)).zip(vectors_mut(column, len))
    {
        let kept = only(ints(simd, classes).simd_eq(class), ints(simd, weights));
        total += kept;
        kept.store_array(units);
    }
    total.reduce_sum()
}

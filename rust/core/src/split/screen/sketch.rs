//! A node in small whole numbers, which is all that the screens see of it.
//!
//! A *channel* is a number for each row: its weight, its weight if it is of one class, or its residual. Each
//! channel gets a *field* of a 64-bit word, just wide enough for its sum over the node, so one addition tallies
//! them all. Channels that do not fit one word go into further *planes*. Classes lie in runs of rows, so a
//! row of a single output has a word in only one plane, however many classes there are.

use std::ops::Range;

use super::tolerance::{ROUNDING, Sizes, Tolerance};
use crate::aligned::Aligned;
use crate::criterion::{Class, Gain, GridTargets, Summary};
use crate::data::Rows;
use crate::error::{Result, push};
use crate::simd::wide::Words;
use crate::simd::*;
use crate::split::Context;

/// What rounded weights and masses add up to, at most.
const BUDGET: f64 = (1 << 30) as f64;
/// Sums are unpacked to `i32`.
const MAX_BITS: u32 = 31;

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::split) struct Field {
    pub plane: usize,
    shift: u32,
    mask: i32,
    /// What a tally starts from, so that a negative sum borrows nothing from the next field.
    bias: i32,
}

impl Field {
    #[inline(always)]
    pub fn get(&self, word: u64) -> i32 {
        ((word >> self.shift) as i32 & self.mask) - self.bias
    }

    #[inline(always)]
    pub(super) fn unpack<S: Simd>(&self, [low, high]: [Words<S>; 2]) -> wide::Ints<S> {
        self.unpack_lowest([low >> self.shift, high >> self.shift]) - self.bias
    }

    /// For a field with no shift or bias.
    #[inline(always)]
    pub(super) fn unpack_lowest<S: Simd>(&self, [low, high]: [Words<S>; 2]) -> wide::Ints<S> {
        low.bitcast::<wide::Ints<S>>().unzip_low(high.bitcast::<wide::Ints<S>>()) & self.mask
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Channel {
    pub field: Field,
    pub total: i32,
    /// What one unit of this channel adds to the path of the squared gain.
    pub step: f32,
}

#[derive(Clone, Debug, Default)]
pub(in crate::split) struct Plane {
    /// The rows that have a word in this plane.
    pub rows: Range<usize>,
    /// Where the word of row 0 would be.
    pub start: usize,
}

/// The words of some rows. A single plane has zeros to the end of its last wide vector.
#[derive(Clone, Copy)]
pub(in crate::split) struct Terms<'a> {
    pub words: &'a [u64],
    pub planes: &'a [Plane],
}

/// What the bounds on a bucket need.
#[derive(Default)]
pub(super) struct Steps {
    /// The most that a row adds for each unit of its weight: to the path (squared), or to a channel.
    pub slope: f32,
    /// The least share of the node's weight that lengthens the path by 1.
    pub share_per_step: f32,
    pub per_weight: f32,
    /// A channel that is not scored, with the length of each row's residuals.
    pub lengths: Option<Channel>,
    /// Covers the rounding of a path, and of the distances at its ends.
    pub margin: f32,
}

#[derive(Default)]
pub(in crate::split) struct Sketch {
    pub(super) gain: Gain,
    pub planes: Vec<Plane>,
    /// For each plane, the tally of no rows.
    pub biases: Vec<u64>,
    /// The first planes share the rows among them, and each begins with `weights` and `rows`.
    pub weighing_planes: usize,
    pub weights: Field,
    pub weight: i32,
    pub(super) weight_unit: f32,
    /// Counts the rows, if a limit needs that.
    pub(super) rows: Option<Channel>,
    pub(super) scored: Vec<Channel>,
    pub(super) steps: Steps,
    /// Of each side of a cut.
    pub(super) min_weight: i32,
    pub(super) min_rows: i32,
    /// A side whose sum is zero in a scored channel is not allowed.
    pub(super) needs_mass: bool,
    pub tolerance: Tolerance,
    /// The sketch's weight for each unit of the node's.
    weight_factor: f64,
    /// The bits taken in the last plane.
    used: u32,
}

impl Sketch {
    /// Writes the words of a node. Coarse buckets need `bounds`.
    #[inline(always)]
    pub fn write(
        &mut self,
        context: &Context,
        summary: Summary,
        bounds: bool,
        words: &mut Aligned<u64>,
    ) -> Result<()> {
        let (rows, limits) = (context.rows, context.limits);
        (self.min_weight, self.min_rows, self.needs_mass) =
            (limits.min_count(), limits.min_rows as i32, false);
        self.steps.lengths = None;
        match summary {
            Summary::Classes(gain, classes) => {
                vectorized!(rows.isa, of_classes(self, rows, gain, classes, words))
            }
            Summary::Numbers(Gain::Squared, node) => {
                vectorized!(rows.isa, of_residuals(self, rows, node, bounds, words))
            }
            Summary::Numbers(Gain::Logarithmic, node) => {
                vectorized!(rows.isa, of_masses(self, rows, node, words))
            }
        }?;
        self.weight_unit = (self.weight as f32).recip();
        self.steps.share_per_step = self.weight_unit / self.steps.slope;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn is_simple(&self) -> bool {
        self.planes.len() == 1 && self.scored.len() == 1
    }

    /// Starts one plane, with the fields of the weights and the rows.
    #[inline(always)]
    fn begin(&mut self, rows: &Rows, gain: Gain, weight: f64, words: &mut Aligned<u64>) -> Result<()> {
        self.planes.clear();
        self.biases.clear();
        self.scored.clear();
        (self.gain, self.weighing_planes) = (gain, 1);
        self.weight_factor =
            if rows.counts.is_some() { 1.0 } else { (BUDGET - 2.0 * rows.len as f64).max(1.0) / weight };
        self.add_plane(0..rows.len, 0, words)?;
        self.weights = self.add_field(self.bits_for(rows, weight, rows.len), false);
        self.rows = (self.min_rows > 1).then(|| Channel {
            field: self.add_field(bit_length(rows.len), false),
            total: rows.len as i32,
            step: 0.0,
        });
        Ok(())
    }

    #[inline(always)]
    fn add_plane(&mut self, rows: Range<usize>, start: usize, words: &mut Aligned<u64>) -> Result<()> {
        self.used = 0;
        words.lengthen(start + wide::room(rows.end))?;
        push(&mut self.planes, Plane { rows, start })?;
        push(&mut self.biases, 0)
    }

    #[inline(always)]
    fn add_field(&mut self, bits: u32, is_signed: bool) -> Field {
        let (plane, shift, bias) = (self.planes.len() - 1, self.used, i32::from(is_signed) << (bits - 1));
        self.biases[plane] += (bias as u64) << shift;
        self.used += bits;
        Field { plane, shift, mask: ((1u32 << bits) - 1) as i32, bias }
    }

    /// The bits for the sum of that many rows, which weigh that much in the node.
    #[inline(always)]
    fn bits_for(&self, rows: &Rows, weight: f64, len: usize) -> u32 {
        bit_length(
            (weight * self.weight_factor) as u32 as usize + if rows.counts.is_some() { 0 } else { len + 1 },
        )
    }

    /// The weights of a vector of rows, which rounding never makes zero; zero from row `end` on.
    #[inline(always)]
    fn weights_of<S: Simd>(&self, simd: S, rows: &Rows, first: usize, end: usize) -> Doubles<S> {
        let live = first_lanes(simd, end - first);
        let weights = rows.weights(simd, first, live);
        if rows.counts.is_some() {
            weights
        } else {
            select_doubles(live, round(weights * self.weight_factor + 0.5).max(1.0), 0.0)
        }
    }

    /// Writes the first fields of some rows, and their weights again in `class`. Returns their weight.
    #[inline(always)]
    fn write_run<S: Simd>(
        &self,
        simd: S,
        rows: &Rows,
        run: Range<usize>,
        class: Option<Field>,
        words: &mut [u64],
    ) -> i32 {
        let (mut total, counted) = (Words::splat(simd, 0), self.rows.map_or(0, |rows| 1 << rows.field.shift));
        let (shift, kept) = class.map_or((0, 0), |field| (field.shift, u64::MAX));
        for first in run.clone().step_by(LANES) {
            let weights = match rows.counts {
                Some(counts) => {
                    let (low, high) = only(first_lanes(simd, run.end - first), ints(simd, &counts[first..]))
                        .cast_unsigned()
                        .widen();
                    low.combine(high)
                }
                None => round_to_words(self.weights_of(simd, rows, first, run.end)),
            };
            total += weights;
            (weights | weights << shift & kept | counted).store_slice(&mut words[first..first + LANES]);
        }
        words[run.end..run.end + wide::LANES].fill(0);
        total.reduce_sum() as i32
    }

    /// Adds a channel over all the rows, given its whole numbers for the vector that starts at a row.
    #[inline(always)]
    fn add_channel<S: Simd>(
        &mut self,
        simd: S,
        len: usize,
        (bits, is_signed): (u32, bool),
        words: &mut Aligned<u64>,
        numbers: impl Fn(&Self, usize) -> Doubles<S>,
    ) -> Result<Channel> {
        if self.used + bits > u64::BITS {
            self.add_plane(0..len, self.planes.len() * wide::room(len), words)?;
        }
        let (field, mut total) = (self.add_field(bits, is_signed), Words::splat(simd, 0));
        let kept = if field.shift == 0 { 0 } else { u64::MAX };
        for (index, words) in
            vectors_mut(&mut words[self.planes[field.plane].start..], len).iter_mut().enumerate()
        {
            let numbers = round_to_words(numbers(self, index * LANES));
            total += numbers;
            ((Words::load_array(simd, *words) & kept) + (numbers << field.shift)).store_array(words);
        }
        Ok(Channel { field, total: total.reduce_sum() as i32, step: 0.0 })
    }

    #[inline(always)]
    fn sizes(&self, rows: &Rows) -> Sizes {
        let (len, channels) = (rows.len as f64, self.scored.len() as f64);
        let rounded_rows = if rows.counts.is_some() { 0.0 } else { len };
        Sizes { rows: len, weight: self.weight.into(), rounded_rows, outputs: rows.outputs as f64, channels }
    }
}

/// A channel for each class. Two classes of an output mirror each other, so the squared gain of a single
/// output scores only the rarer, whose sums round less.
#[simd]
fn of_classes<S: Simd>(
    simd: S,
    sketch: &mut Sketch,
    rows: &Rows,
    gain: Gain,
    classes: &[Class],
    words: &mut Aligned<u64>,
) -> Result<()> {
    let weight = classes.iter().take_while(|class| class.output == 0).map(|class| class.total).sum();
    sketch.begin(rows, gain, weight, words)?;
    sketch.scored.try_reserve(classes.len())?;
    let mirrored = match classes {
        [first, second] if gain == Gain::Squared => Some(usize::from(first.total < second.total)),
        _ => None,
    };
    let is_run = rows.outputs == 1 && sketch.used + sketch.bits_for(rows, weight, rows.len) <= u64::BITS;
    if is_run {
        let head = sketch.used;
        sketch.weight = 0;
        for (index, class) in classes.iter().enumerate() {
            let bits = (mirrored != Some(index)).then(|| sketch.bits_for(rows, class.total, class.run.len()));
            if bits.is_some_and(|bits| sketch.used + bits > u64::BITS) {
                sketch.planes[sketch.weighing_planes - 1].rows.end = class.run.start;
                sketch.add_plane(class.run.start..rows.len, 0, words)?;
                (sketch.weighing_planes, sketch.used) = (sketch.planes.len(), head);
            }
            let field = bits.map(|bits| sketch.add_field(bits, false));
            let total = sketch.write_run(simd, rows, class.run.clone(), field, words);
            sketch.weight += total;
            sketch.scored.extend(field.map(|field| Channel { field, total, step: 0.0 }));
        }
    } else {
        sketch.weight = sketch.write_run(simd, rows, 0..rows.len, None, words);
        for (_, class) in classes
            .iter()
            .enumerate()
            .filter(|&(index, class)| mirrored != Some(index) && class.total < weight)
        {
            let bits = sketch.bits_for(rows, class.total, rows.len);
            let channel = sketch.add_channel(
                simd,
                rows.len,
                (bits, false),
                words,
                #[inline(always)]
                |sketch, first| {
                    let is_member =
                        ints(simd, &rows.classes(class.output)[first..]).simd_eq(class.index as i32);
                    select_doubles(is_member, sketch.weights_of(simd, rows, first, rows.len), 0.0)
                },
            )?;
            sketch.scored.push(channel);
        }
    }

    let sizes = sketch.sizes(rows);
    if gain == Gain::Logarithmic {
        (sketch.tolerance, sketch.steps.slope) = (Tolerance::entropy(&sizes), 1.0);
        return Ok(());
    }
    let spread =
        (sizes.weight * sketch.scored.iter().map(|class| f64::from(class.total)).sum::<f64>()).sqrt();
    sketch.tolerance = Tolerance::gini(&sizes, spread);
    sketch.steps = class_steps(&mut sketch.scored, &sizes);
    Ok(())
}

/// A row's step is its distance from the node's mean, within the scored channels.
#[inline(always)]
fn class_steps(scored: &mut [Channel], sizes: &Sizes) -> Steps {
    let (unit, mut steps) = (sizes.weight.recip(), Steps::default());
    if sizes.outputs > 1.0 {
        // Within one output, a row is at most √2 from the mean.
        steps.per_weight = (2.0 * sizes.outputs).sqrt() as f32;
        steps.slope = steps.per_weight;
    } else if let [class] = scored {
        let share = (f64::from(class.total) * unit) as f32;
        (steps.per_weight, class.step, steps.slope) = (share, 1.0 - 2.0 * share, share.max(1.0 - share));
    } else {
        let squares: f64 = scored.iter().map(|class| (f64::from(class.total) * unit).powi(2)).sum();
        for class in scored.iter_mut() {
            class.step = ((1.0 - 2.0 * f64::from(class.total) * unit + squares + ROUNDING) as f32).sqrt();
            steps.slope = steps.slope.max(class.step);
        }
    }
    let sums = if let [class] = scored { class.total.into() } else { sizes.outputs * sizes.weight };
    Steps { margin: (ROUNDING * (4.0 + sizes.channels) * sums) as f32, slope: steps.slope * 1.0001, ..steps }
}

/// Squared error: a channel of weighted residuals for each output, and one for their length.
#[simd]
fn of_residuals<S: Simd>(
    simd: S,
    sketch: &mut Sketch,
    rows: &Rows,
    node: &GridTargets,
    bounds: bool,
    words: &mut Aligned<u64>,
) -> Result<()> {
    sketch.begin(rows, Gain::Squared, node.weight, words)?;
    sketch.scored.try_reserve(rows.outputs)?;
    sketch.weight = sketch.write_run(simd, rows, 0..rows.len, None, words);
    let (sizes, is_whole, unit) = (sketch.sizes(rows), rows.counts.is_some(), node.weight.recip());

    // In heights: the spread with its own rounding, and how far a target can be from another and from the mean.
    let (mut squares, mut diameter, mut radius) = (0.0, 0.0, 0.0);
    for output in &node.outputs {
        let (range, centre) =
            ((output.high - output.low) * node.scale + f64::from(is_whole), output.total * unit);
        squares += (output.squares * node.weight * (1.0 + ROUNDING) - output.total.powi(2)).max(0.0);
        (diameter, radius) = (diameter + range * range, radius + centre.max(range - centre).powi(2));
    }
    let (diameter, radius) = (diameter.sqrt(), radius.sqrt());
    let rounding = if is_whole { node.weight } else { 2.0 * diameter * (sizes.weight * sizes.rows).sqrt() };
    let spread = sketch.weight_factor * squares.sqrt() + rounding * sizes.outputs;

    // Residuals share the first word if that leaves their rounding well below the noise of the targets.
    let length_bits = (bit_length(rows.len) + 3).min(MAX_BITS);
    let free = (u64::BITS - sketch.used).saturating_sub(length_bits * u32::from(bounds));
    let bits = if rows.outputs == 1
        && is_whole
        && free >= bit_length(rows.len) + bit_length(sketch.weight as usize) / 2 + 4
    {
        free.min(MAX_BITS)
    } else {
        MAX_BITS
    };
    let budget = f64::from(1 << (bits - 2));
    let factor = budget / spread;
    let residuals = inlined(
        #[inline(always)]
        |sketch: &Sketch, output: usize, first: usize| {
            let [heights, _] = node.masses(simd, rows, output, first, first_lanes(simd, rows.len - first));
            let heights = if is_whole { round(heights) } else { heights };
            (heights - node.outputs[output].total * unit)
                * factor
                * sketch.weights_of(simd, rows, first, rows.len)
        },
    );
    for output in 0..rows.outputs {
        let channel = sketch.add_channel(
            simd,
            rows.len,
            (bits, true),
            words,
            #[inline(always)]
            |sketch, first| residuals(sketch, output, first),
        )?;
        sketch.scored.push(channel);
    }
    // With fractional weights the criterion rounds its masses too, on its own far finer grid.
    let residual_error = if is_whole { 1.0 } else { 1.0 + sketch.weight_factor.sqrt() * factor };
    sketch.tolerance =
        Tolerance::squared_error(&sketch.sizes(rows), budget, residual_error, diameter * factor);

    // Rounding leaves the residuals a mean of their own, which every unit of weight travels too.
    let drift =
        sketch.scored.iter().map(|channel| f64::from(channel.total).abs()).sum::<f64>() / sizes.weight;
    let half = sizes.outputs.sqrt() / 2.0;
    (sketch.steps.per_weight, sketch.steps.slope) =
        (drift as f32, (radius * factor + half + drift) as f32 * 1.0001);
    if bounds {
        let spare = u64::BITS - sketch.used;
        let bits = if spare >= length_bits { spare.min(MAX_BITS) } else { MAX_BITS };
        let step = (budget + half * sizes.rows) / (f64::from((1u32 << bits) - 2) - sizes.rows);
        let per_step = step.recip();
        let lengths = sketch.add_channel(
            simd,
            rows.len,
            (bits, false),
            words,
            #[inline(always)]
            |sketch, first| {
                let mut lengths = residuals(sketch, 0, first).abs();
                if rows.outputs > 1 {
                    lengths *= lengths;
                    for output in 1..rows.outputs {
                        let residuals = residuals(sketch, output, first);
                        lengths += residuals * residuals;
                    }
                    lengths = lengths.sqrt();
                }
                select_doubles(first_lanes(simd, rows.len - first), (lengths + half) * per_step + 0.5, 0.0)
            },
        )?;
        sketch.steps.lengths = Some(Channel { step: step as f32, ..lengths });
        sketch.steps.margin = (ROUNDING * (8.0 + sizes.outputs) * budget) as f32;
    }
    Ok(())
}

/// Poisson: a channel of masses for each output, rounded up so that only zero is zero.
#[simd]
fn of_masses<S: Simd>(
    simd: S,
    sketch: &mut Sketch,
    rows: &Rows,
    node: &GridTargets,
    words: &mut Aligned<u64>,
) -> Result<()> {
    sketch.begin(rows, Gain::Logarithmic, node.weight, words)?;
    sketch.scored.try_reserve(rows.outputs)?;
    sketch.weight = sketch.write_run(simd, rows, 0..rows.len, None, words);
    let factor =
        (BUDGET - rows.len as f64) / node.outputs.iter().fold(1.0, |most, output| output.total.max(most));
    for output in 0..rows.outputs {
        let channel = sketch.add_channel(
            simd,
            rows.len,
            (MAX_BITS, false),
            words,
            #[inline(always)]
            |_, first| {
                let [_, masses] = node.masses(simd, rows, output, first, first_lanes(simd, rows.len - first));
                (masses * factor).ceil()
            },
        )?;
        sketch.scored.push(channel);
    }
    // The grid rounds a mass up by less than 1 for each row, or for each unit of a whole weight.
    let highest = node.outputs.iter().fold(0.0, |most, output| output.high.max(most)) * node.scale;
    let slope = (highest / sketch.weight_factor + 1.0) * factor + 1.0;
    (sketch.steps.slope, sketch.needs_mass) = (slope as f32 * 1.0001, true);
    sketch.tolerance = Tolerance::poisson(&sketch.sizes(rows), BUDGET, slope);
    Ok(())
}

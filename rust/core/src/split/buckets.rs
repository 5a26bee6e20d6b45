//! Large nodes: histogram, bound, refine.
//!
//! The ranks of a line fall into buckets of `2^shift`, and running sums over the histogram tally the cut
//! after each bucket. With a shift of zero those are all the cuts. Otherwise the screen bounds the cuts
//! inside each bucket, and the judge sorts only the few buckets that could still hold the best.

use super::judge::Judge;
use super::line::{Line, Slots};
use super::screen::{Screen, Tallies};
use crate::criterion::{Criterion, Gain, Sketch};
use crate::error::{Result, lengthen};
use crate::simd::*;

const ROWS_PER_BUCKET: usize = 4;
const MIN_BUCKETS: usize = 16;
const MAX_BUCKETS: usize = 1024;
/// Rows that follow each other into one bucket wait for each other, so large nodes fill several copies.
const COPIES: usize = 4;
/// Up to this many cuts, one masked pass for each beats a histogram.
const FEW_CUTS: usize = LANES - 1;
/// A pass over the node costs about as much as sorting this fraction of it.
const PASS_COST: i32 = 32;

/// A bucket that may hold the best cut.
#[derive(Clone, Copy)]
struct Hope {
    bucket: i32,
    gain: f32,
    /// The weight to the left of the bucket, and up to its end.
    weights: [i32; 2],
}

#[derive(Default)]
pub(super) struct Buckets {
    /// The best gain that an allowed cut has shown.
    reached: f32,
    /// The last line that had hopes, and its shift. A better line usually spares us refining them.
    waiting: Option<(Line, u32)>,
    hopes: Vec<Hope>,
    /// For each row, which run it is in; filled when the node first needs it.
    runs: Vec<i32>,
    knows_runs: bool,
}

impl Buckets {
    #[inline]
    pub fn begin(&mut self) {
        (self.reached, self.waiting, self.knows_runs) = (0.0, None, false);
    }

    #[inline]
    pub fn slot_held(&self) -> Option<u32> {
        self.waiting.and_then(|(line, _)| line.slot)
    }

    /// With very many classes, a histogram for each costs more than sorting.
    #[inline]
    pub fn suits(&self, sketch: &Sketch, line: &Line, len: usize) -> bool {
        let cells = sketch.channels.len() * layout(line, len).1;
        cells <= if sketch.gain == Gain::Squared { (32 * len).min(1 << 18) } else { 1 << 20 }
    }

    pub fn add<C: Criterion>(
        &mut self,
        line: Line,
        slots: &Slots,
        sketch: &mut Sketch,
        screen: &mut Screen,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        let (level, len, ranks) = (judge.rows.level, judge.rows.len, slots.of(&line));
        let (shift, buckets) = layout(&line, len);
        if shift > 0 {
            sketch.add_path(level);
        }
        let channels = if shift > 0 { sketch.channels.len() } else { sketch.scoring_channels() };
        if shift == 0 && buckets - 1 <= FEW_CUTS.min(len / (LANES * sketch.runs)) {
            screen.tallies.shape(channels, LANES)?;
            vectorized!(level, tally_few(&line, ranks, sketch, &mut screen.tallies));
        } else {
            if sketch.runs > 1 && !std::mem::replace(&mut self.knows_runs, true) {
                lengthen(&mut self.runs, room(len))?;
                sketch.channels[..sketch.runs]
                    .iter()
                    .zip(0..)
                    .for_each(|(channel, run)| self.runs[channel.rows.clone()].fill(run));
                self.runs[len..padded(len)].fill(0);
            }
            let copies = if len >= 2 * COPIES * sketch.runs * padded(buckets) { COPIES } else { 1 };
            screen.tallies.shape(channels * copies, buckets)?;
            let histogram = Histogram { low: line.low, shift, channels, copies };
            vectorized!(level, tally(&histogram, ranks, len, &self.runs, sketch, &mut screen.tallies));
        }

        let verdict = screen.run(level, sketch, buckets, shift > 0)?;
        self.reached = self.reached.max(verdict.reached);
        let bar = sketch.bar(self.reached);
        if verdict.highest >= bar {
            self.refine(slots, sketch, judge, false)?;
            vectorized!(level, list_hopes(screen, buckets, bar, &mut self.hopes));
            self.waiting = Some((line, shift));
        }
        Ok(())
    }

    #[inline]
    pub fn decide<C: Criterion>(
        &mut self,
        slots: &Slots,
        sketch: &Sketch,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        self.refine(slots, sketch, judge, true)
    }

    /// Hands the judge those hopes of the waiting line that still reach the bar, near ones together.
    fn refine<C: Criterion>(
        &mut self,
        slots: &Slots,
        sketch: &Sketch,
        judge: &mut Judge<C>,
        is_last: bool,
    ) -> Result<()> {
        let Some((line, shift)) = self.waiting.take() else { return Ok(()) };
        let (ranks, bar) = (slots.of(&line), sketch.bar(self.reached));
        self.hopes.retain(|hope| hope.gain >= bar);
        for span in self.hopes.chunk_by(|a, b| b.weights[0] - a.weights[1] <= sketch.weight / PASS_COST) {
            let low = line.low + (span[0].bucket << shift);
            let high =
                line.low + (((span[span.len() - 1].bucket + 1) << shift) - 1).min(line.high - line.low);
            match (shift, span.len()) {
                (0, 1) if is_last && self.hopes.len() == 1 => judge.take_last(&line, ranks, low),
                (0, 1) => judge.try_cut(&line, ranks, low),
                _ => judge.try_all(&line, ranks, low..=high)?,
            }
        }
        Ok(())
    }
}

/// The shift and the number of buckets for a line.
#[inline]
fn layout(line: &Line, len: usize) -> (u32, usize) {
    let (range, wanted) =
        ((line.high - line.low) as usize, (len / ROWS_PER_BUCKET).clamp(MIN_BUCKETS, MAX_BUCKETS));
    // A bucket for each rank needs neither bounds nor refining, which is worth more buckets.
    let shift = if range < 4 * wanted { 0 } else { range.ilog2() - wanted.ilog2() };
    (shift, (range >> shift) + 1)
}

struct Histogram {
    low: i32,
    shift: u32,
    channels: usize,
    copies: usize,
}

#[simd]
fn tally<S: Simd>(
    simd: S,
    histogram: &Histogram,
    ranks: &[i32],
    len: usize,
    runs: &[i32],
    sketch: &Sketch,
    tallies: &mut Tallies,
) {
    const BATCH: usize = 32;
    let (stride, copy_stride) = (tallies.stride, tallies.stride * histogram.channels);
    let sums = &mut tallies.sums[..copy_stride * histogram.copies];
    sums.fill(0);

    let copies = (lane_numbers(simd) & (histogram.copies as i32 - 1)) * copy_stride as i32 + LANES as i32;
    let (mut cells, mut weight_cells) = ([[0; LANES]; BATCH], [[0; LANES]; BATCH]);
    for (batch, ranks) in vectors(ranks, len).chunks(BATCH).enumerate() {
        let first = batch * BATCH * LANES;
        for (ranks, cells) in ranks.iter().zip(&mut cells) {
            (((ints(simd, ranks) - histogram.low) >> histogram.shift) + copies).store_array(cells);
        }
        let cells = &cells[..ranks.len()];
        if sketch.runs > 1 {
            for ((cells, runs), out) in
                cells.iter().zip(runs[first..].as_chunks::<LANES>().0).zip(&mut weight_cells)
            {
                (ints(simd, cells) + ints(simd, runs) * stride as i32).store_array(out);
            }
        }
        scatter(
            if sketch.runs > 1 { &weight_cells[..cells.len()] } else { cells },
            &sketch.column(&sketch.channels[0])[first..],
            sums,
        );
        for channel in sketch.runs..histogram.channels {
            scatter(cells, &sketch.column(&sketch.channels[channel])[first..], &mut sums[channel * stride..]);
        }
    }

    let (sums, others) = sums.split_at_mut(copy_stride);
    for other in others.chunks_exact(copy_stride) {
        for (sums, other) in sums.as_chunks_mut::<LANES>().0.iter_mut().zip(other.as_chunks::<LANES>().0) {
            (ints(simd, sums) + ints(simd, other)).store_array(sums);
        }
    }
    for plane in sums.chunks_exact_mut(stride) {
        let mut carry = Ints::splat(simd, 0);
        for sums in plane[LANES..].as_chunks_mut::<LANES>().0 {
            let mut running = ints(simd, sums);
            running += running.shift_elements_right::<1>(0);
            running += running.shift_elements_right::<2>(0);
            running += running.shift_elements_right::<4>(0);
            (running + carry).store_array(sums);
            carry += running[LANES - 1];
        }
    }
}

#[inline(always)]
fn scatter(cells: &[[i32; LANES]], numbers: &[i32], sums: &mut [i32]) {
    for (cells, numbers) in cells.iter().zip(numbers.as_chunks::<LANES>().0) {
        for (&cell, &number) in cells.iter().zip(numbers) {
            sums[cell as u32 as usize] += number;
        }
    }
}

#[simd]
fn tally_few<S: Simd>(simd: S, line: &Line, ranks: &[i32], sketch: &Sketch, tallies: &mut Tallies) {
    for (index, channel) in sketch.channels[..sketch.scoring_channels()].iter().enumerate() {
        let (ranks, numbers) = (&ranks[channel.rows.start..], &sketch.column(channel)[channel.rows.start..]);
        let whole = channel.rows.len() / LANES * LANES;
        let last_numbers = only(first_lanes(simd, channel.rows.len() - whole), ints(simd, &numbers[whole..]));
        let mut sums = Ints::splat(simd, channel.total);
        for cut in line.low..line.high {
            let mut sum = only(ints(simd, &ranks[whole..]).simd_le(cut), last_numbers);
            for (ranks, numbers) in vectors(ranks, whole).iter().zip(vectors(numbers, whole)) {
                sum += only(ints(simd, ranks).simd_le(cut), ints(simd, numbers));
            }
            sums =
                lane_numbers(simd).simd_eq(cut - line.low).select(Ints::splat(simd, sum.reduce_sum()), sums);
        }
        sums.store_slice(&mut tallies.plane_mut(index)[..LANES]);
    }
}

/// Lists the buckets that reach the bar, but for empty ones, whose cut is the one before.
#[simd]
fn list_hopes<S: Simd>(simd: S, screen: &Screen, buckets: usize, bar: f32, hopes: &mut Vec<Hope>) {
    hopes.clear();
    screen.for_each_reaching(
        simd,
        buckets,
        bar,
        #[inline(always)]
        |bucket| {
            let weights =
                [bucket.checked_sub(1).map_or(0, |before| screen.weights[before]), screen.weights[bucket]];
            if weights[0] < weights[1] {
                hopes.push(Hope { bucket: bucket as i32, gain: screen.gains[bucket], weights });
            }
        },
    );
}

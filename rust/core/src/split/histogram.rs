//! Tallies the cut after each bucket of `2^shift` ranks, by running sums over a histogram.

use fearless_simd::i32x4;

use super::line::Line;
use super::screen::Tallies;
use crate::criterion::{Gain, Sketch};
use crate::error::{Result, lengthen};
use crate::simd::*;

const ROWS_PER_BUCKET: usize = 3;
const MIN_BUCKETS: usize = 16;
const MAX_BUCKETS: usize = 1024;
/// Rows that follow each other into one bucket wait for each other, so large nodes fill several copies.
const COPIES: usize = 4;
/// How many vectors of rows have their cells worked out at a time.
const BATCH: usize = 8;
const QUAD: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub shift: u32,
    pub buckets: usize,
    low: i32,
}

impl Layout {
    #[inline]
    pub fn new(line: &Line, len: usize) -> Self {
        let (range, wanted) =
            ((line.high - line.low) as usize, (len / ROWS_PER_BUCKET).clamp(MIN_BUCKETS, MAX_BUCKETS));
        // A bucket for each rank needs neither bounds nor refining, which is worth more buckets.
        let shift = if range < 3 * wanted { 0 } else { (range / wanted).ilog2() };
        Self { shift, buckets: (range >> shift) + 1, low: line.low }
    }

    /// With very many classes, a histogram for each costs more than sorting.
    #[inline]
    pub fn suits(&self, sketch: &Sketch, len: usize) -> bool {
        sketch.channels.len() * self.buckets
            <= if sketch.gain == Gain::Squared { (32 * len).min(1 << 18) } else { 1 << 20 }
    }

    #[inline(always)]
    fn buckets_of<S: Simd>(&self, simd: S, ranks: &[i32]) -> Ints<S> {
        (ints(simd, ranks) - self.low) >> self.shift
    }

    #[inline(always)]
    fn copies(&self, len: usize, runs: usize) -> usize {
        if len >= 2 * COPIES * runs * padded(self.buckets) { COPIES } else { 1 }
    }
}

/// The node's numbers in the form that a histogram adds, made when the node first needs them.
#[derive(Default)]
pub(super) struct Histogram {
    is_ready: bool,
    /// With several runs, which one each row is in.
    runs: Vec<i32>,
    /// With one run, the channels four to a vector, so that one addition serves all four.
    quads: Vec<[i32; QUAD]>,
    bins: Vec<[i32; QUAD]>,
}

impl Histogram {
    #[inline]
    pub fn begin(&mut self) {
        self.is_ready = false;
    }

    #[inline]
    pub fn tally(
        &mut self,
        level: Level,
        layout: &Layout,
        ranks: &[i32],
        len: usize,
        sketch: &Sketch,
        tallies: &mut Tallies,
    ) -> Result<()> {
        // For a few cuts, one masked pass each beats a histogram.
        if layout.shift == 0 && layout.buckets <= LANES.min(len / (LANES * sketch.runs)) {
            tallies.shape(sketch.channels.len(), LANES)?;
            vectorized!(level, tally_few(layout, ranks, sketch, tallies));
        } else if sketch.runs > 1 {
            if !std::mem::replace(&mut self.is_ready, true) {
                lengthen(&mut self.runs, room(len))?;
                sketch.channels[..sketch.runs]
                    .iter()
                    .zip(0..)
                    .for_each(|(channel, run)| self.runs[channel.rows.clone()].fill(run));
                self.runs[len..padded(len)].fill(0);
            }
            tallies.shape(sketch.channels.len() * layout.copies(len, sketch.runs), layout.buckets)?;
            vectorized!(level, tally_runs(layout, ranks, len, &self.runs, sketch, tallies));
        } else {
            let groups = sketch.channels.len().div_ceil(QUAD);
            if !std::mem::replace(&mut self.is_ready, true) {
                lengthen(&mut self.quads, groups * padded(len))?;
                vectorized!(level, make_quads(sketch, len, &mut self.quads));
            }
            tallies.shape(groups * QUAD, layout.buckets)?;
            lengthen(&mut self.bins, layout.copies(len, 1) * padded(layout.buckets))?;
            for (quads, planes) in self
                .quads
                .chunks_exact(padded(len))
                .zip(tallies.sums.chunks_mut(QUAD * tallies.stride))
                .take(groups)
            {
                vectorized!(level, tally_quads(layout, ranks, len, quads, &mut self.bins, planes));
            }
        }
        Ok(())
    }
}

/// Each row adds its weight to the plane of its run.
#[simd]
fn tally_runs<S: Simd>(
    simd: S,
    layout: &Layout,
    ranks: &[i32],
    len: usize,
    runs: &[i32],
    sketch: &Sketch,
    tallies: &mut Tallies,
) {
    let (stride, copy_stride, copies) =
        (tallies.stride, tallies.stride * sketch.channels.len(), layout.copies(len, sketch.runs));
    let sums = &mut tallies.sums[..copy_stride * copies];
    sums.fill(0);

    let origins = (lane_numbers(simd) & (copies as i32 - 1)) * copy_stride as i32 + LANES as i32;
    for channel in [0].into_iter().chain(sketch.runs..sketch.channels.len()) {
        let (origins, run_stride) =
            (origins + (channel * stride) as i32, if channel == 0 { stride as i32 } else { 0 });
        let numbers = vectors(sketch.column(&sketch.channels[channel]), len);
        let cells = vectors(ranks, len).iter().zip(vectors(runs, len));
        let cells = cells.map(
            #[inline(always)]
            |(ranks, runs)| layout.buckets_of(simd, ranks) + origins + ints(simd, runs) * run_stride,
        );
        scatter(
            cells,
            numbers,
            sums,
            #[inline(always)]
            |sum, number| *sum += number,
        );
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

#[simd]
fn make_quads<S: Simd>(simd: S, sketch: &Sketch, len: usize, quads: &mut [[i32; QUAD]]) {
    for (channels, quads) in sketch.channels.chunks(QUAD).zip(quads.chunks_exact_mut(padded(len))) {
        // A short group repeats a channel.
        let column =
            |index: usize| sketch.column(&channels[index.min(channels.len() - 1)]).as_chunks::<QUAD>().0;
        let columns = column(0).iter().zip(column(1)).zip(column(2).iter().zip(column(3)));
        for (((a, b), (c, d)), quads) in columns.zip(quads.as_chunks_mut::<QUAD>().0) {
            let columns = [
                i32x4::load_array(simd, *a),
                i32x4::load_array(simd, *b),
                i32x4::load_array(simd, *c),
                i32x4::load_array(simd, *d),
            ];
            i32x4::store_four_interleaved(columns, quads.as_flattened_mut());
        }
    }
}

#[simd]
fn tally_quads<S: Simd>(
    simd: S,
    layout: &Layout,
    ranks: &[i32],
    len: usize,
    quads: &[[i32; QUAD]],
    bins: &mut [[i32; QUAD]],
    planes: &mut [i32],
) {
    let (size, copies) = (padded(layout.buckets), layout.copies(len, 1));
    let bins = &mut bins[..size * copies];
    bins.fill([0; QUAD]);
    let add = |bin: &mut [i32; QUAD], quad: &[i32; QUAD]| {
        (i32x4::load_array(simd, *bin) + i32x4::load_array(simd, *quad)).store_array(bin)
    };

    let origins = (lane_numbers(simd) & (copies as i32 - 1)) * size as i32;
    let cells = vectors(ranks, len).iter().map(
        #[inline(always)]
        |ranks| layout.buckets_of(simd, ranks) + origins,
    );
    scatter(cells, vectors(quads, len), bins, add);

    let (bins, others) = bins.split_at_mut(size);
    for other in others.chunks_exact(size) {
        for (bin, other) in bins.iter_mut().zip(other) {
            add(bin, other);
        }
    }
    let (mut planes, mut running) = (planes.chunks_exact_mut(size + LANES), i32x4::splat(simd, 0));
    let mut plane = || {
        let (before, sums) = planes.next().unwrap_or_default().split_at_mut(LANES);
        before.fill(0);
        &mut sums.as_chunks_mut::<QUAD>().0[..size / QUAD]
    };
    let mut planes = [plane(), plane(), plane(), plane()];
    for (index, bins) in bins.as_chunks_mut::<QUAD>().0.iter_mut().enumerate() {
        for bin in bins.iter_mut() {
            running += i32x4::load_array(simd, *bin);
            running.store_array(bin);
        }
        for (plane, sums) in planes.iter_mut().zip(i32x4::load_four_interleaved(simd, bins.as_flattened())) {
            sums.store_array(&mut plane[index]);
        }
    }
}

/// Adds each number to the bin that its cell names. Cells are worked out a batch ahead, since reading lanes
/// from memory is cheaper than taking them out of a vector.
#[inline(always)]
fn scatter<S: Simd, T>(
    mut cells: impl Iterator<Item = Ints<S>>,
    numbers: &[[T; LANES]],
    bins: &mut [T],
    add: impl Fn(&mut T, &T),
) {
    let mut batch = [[0; LANES]; BATCH];
    for numbers in numbers.chunks(BATCH) {
        for (out, cells) in batch[..numbers.len()].iter_mut().zip(&mut cells) {
            cells.store_array(out);
        }
        for (cells, numbers) in batch.iter().zip(numbers) {
            for (&cell, number) in cells.iter().zip(numbers) {
                add(&mut bins[cell as u32 as usize], number);
            }
        }
    }
}

#[simd]
fn tally_few<S: Simd>(simd: S, layout: &Layout, ranks: &[i32], sketch: &Sketch, tallies: &mut Tallies) {
    for (index, channel) in sketch.channels[..sketch.scoring_channels()].iter().enumerate() {
        let (ranks, numbers) = (&ranks[channel.rows.start..], &sketch.column(channel)[channel.rows.start..]);
        let whole = channel.rows.len() / LANES * LANES;
        let last_numbers = only(first_lanes(simd, channel.rows.len() - whole), ints(simd, &numbers[whole..]));
        let mut sums = Ints::splat(simd, channel.total);
        for bucket in 0..layout.buckets as i32 - 1 {
            let limit = Ints::splat(simd, layout.low + bucket + 1);
            let mut sum = only(limit.simd_gt(ints(simd, &ranks[whole..])), last_numbers);
            for (ranks, numbers) in vectors(ranks, whole).iter().zip(vectors(numbers, whole)) {
                sum += only(limit.simd_gt(ints(simd, ranks)), ints(simd, numbers));
            }
            sums = lane_numbers(simd).simd_eq(bucket).select(Ints::splat(simd, sum.reduce_sum()), sums);
        }
        sums.store_slice(&mut tallies.plane_mut(index)[..LANES]);
    }
}

//! Small nodes: compare every row with every cut.
//!
//! Each lane holds a cut. Each row is broadcast, compared, and its number added under the mask. That is
//! quadratic, but it has no sort, no scatter and no branch, and most nodes are this small. Two channels
//! share a 32-bit word when they fit, and the cuts of all the lines are screened together.

use std::ops::Range;

use super::judge::Judge;
use super::line::{Line, Slots};
use super::screen::{Screen, Tallies};
use crate::criterion::{Criterion, Sketch};
use crate::error::{Result, lengthen};
use crate::simd::*;

/// A set of rows must fit a `u64`.
pub(super) const MAX_ROWS: usize = 64;

#[derive(Default)]
pub(super) struct Pairs {
    lines: Vec<Line>,
    /// The cuts of all the lines in whole vectors, where each line's end, and whose each vector is.
    cuts: Vec<[i32; LANES]>,
    ends: Vec<usize>,
    owners: Vec<u32>,
    /// The line, the cut and the rows on the left of each different cut that reaches the bar.
    shortlist: Vec<(u32, i32, u64)>,
}

impl Pairs {
    #[inline]
    pub fn begin(&mut self) {
        self.lines.clear();
    }

    /// Every line keeps its slot until the decision.
    #[inline]
    pub fn slots_held(&self) -> u32 {
        self.lines.last().and_then(|line| line.slot).map_or(0, |slot| slot + 1)
    }

    #[inline]
    pub fn add(&mut self, line: Line) {
        self.lines.push(line);
    }

    #[inline]
    pub fn decide<C: Criterion>(
        &mut self,
        slots: &Slots,
        sketch: &Sketch,
        screen: &mut Screen,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        let (level, len) = (judge.rows.level, judge.rows.len);
        let most = self.lines.len() * len.div_ceil(LANES);
        lengthen(&mut self.cuts, most + MAX_ROWS / LANES)?;
        lengthen(&mut self.owners, most + MAX_ROWS / LANES)?;
        lengthen(&mut self.ends, self.lines.len())?;
        screen.tallies.shape(sketch.scoring_channels() + 1, most * LANES)?;
        let cuts = vectorized!(level, tally(self, slots, len, sketch, &mut screen.tallies));
        let bar = sketch.bar(screen.run(level, sketch, cuts, false)?.reached);
        vectorized!(level, shortlist(self, slots, len, screen, cuts, bar));
        for &(line, cut, _) in &self.shortlist {
            let line = &self.lines[line as usize];
            if self.shortlist.len() == 1 {
                judge.take_last(line, slots.of(line), cut)
            } else {
                judge.try_cut(line, slots.of(line), cut)
            }
        }
        Ok(())
    }
}

/// Lists and tallies the cuts of every line, and returns how many there are.
#[simd]
fn tally<S: Simd>(
    simd: S,
    pairs: &mut Pairs,
    slots: &Slots,
    len: usize,
    sketch: &Sketch,
    tallies: &mut Tallies,
) -> usize {
    let mut count = 0;
    for (owner, (line, end)) in pairs.lines.iter().zip(&mut pairs.ends).enumerate() {
        // The cuts are the rows' own ranks, or every rank of the range if those are fewer.
        let (ranks, range) = (vectors(slots.of(line), len), (line.high - line.low) as usize);
        let whole_range = Mask::splat(simd, range <= padded(len));
        for (index, ranks) in ranks.iter().enumerate() {
            let steps = lane_numbers(simd) + (line.low + (index * LANES) as i32);
            whole_range.select(steps, ints(simd, ranks)).store_array(&mut pairs.cuts[count + index]);
            pairs.owners[count + index] = owner as u32;
        }
        count += range.min(len).div_ceil(LANES);
        *end = count;
    }

    let packed = sketch.packing.map_or(0, |_| sketch.runs.max(2));
    let (mut words, mut channel) = ([0; room(MAX_ROWS)], 0);
    while channel < sketch.scoring_channels() {
        let (low, mut rows) = (&sketch.channels[channel], sketch.channels[channel].rows.clone());
        let shift = sketch.packing.filter(|_| channel + 1 < packed);
        let mut numbers = sketch.column(low);
        if let Some(shift) = shift {
            let high = &sketch.channels[channel + 1];
            for first in (0..len).step_by(LANES) {
                let in_low = (lane_numbers(simd) + first as i32).simd_lt(low.rows.end as i32);
                let in_high = (lane_numbers(simd) + first as i32).simd_ge(high.rows.start as i32);
                let word = only(in_low, ints(simd, &numbers[first..]))
                    + only(in_high, ints(simd, &sketch.column(high)[first..]) << shift);
                word.store_slice(&mut words[first..first + LANES]);
            }
            (numbers, rows.end) = (&words, high.rows.end);
        }
        let sums = vectors_mut(tallies.plane_mut(channel), count * LANES);
        sum_lines(simd, pairs, slots, rows, numbers, sums);
        if let Some(shift) = shift {
            let (lows, highs) = tallies.sums[channel * tallies.stride + LANES..].split_at_mut(tallies.stride);
            for (low, high) in
                vectors_mut(lows, count * LANES).iter_mut().zip(vectors_mut(highs, count * LANES))
            {
                let word = ints(simd, low);
                (word >> shift).store_array(high);
                (word & ((1 << shift) - 1)).store_array(low);
            }
        }
        channel += 1 + usize::from(shift.is_some());
    }
    count * LANES
}

#[inline(always)]
fn sum_lines<S: Simd>(
    simd: S,
    pairs: &Pairs,
    slots: &Slots,
    rows: Range<usize>,
    numbers: &[i32],
    sums: &mut [[i32; LANES]],
) {
    let (numbers, mut done) = (&numbers[rows.clone()], 0);
    for (line, &end) in pairs.lines.iter().zip(&pairs.ends) {
        let ranks = &slots.of(line)[rows.clone()];
        while done < end {
            let (cuts, sums) = (&pairs.cuts[done..], &mut sums[done..]);
            done += match end - done {
                1 => sum_left::<S, 1>(simd, ranks, numbers, cuts, sums),
                2 => sum_left::<S, 2>(simd, ranks, numbers, cuts, sums),
                3 | 5 | 6 => sum_left::<S, 3>(simd, ranks, numbers, cuts, sums),
                _ => sum_left::<S, 4>(simd, ranks, numbers, cuts, sums),
            };
        }
    }
}

/// Sums the numbers on the left of the first `N` vectors of cuts, and returns `N`.
#[inline(always)]
fn sum_left<S: Simd, const N: usize>(
    simd: S,
    ranks: &[i32],
    numbers: &[i32],
    cuts: &[[i32; LANES]],
    sums: &mut [[i32; LANES]],
) -> usize {
    let mut limits = [Ints::splat(simd, 0); N];
    for (limit, cuts) in limits.iter_mut().zip(&cuts[..N]) {
        *limit = ints(simd, cuts) + 1;
    }
    let mut totals = [Ints::splat(simd, 0); N];
    for (&rank, &number) in ranks.iter().zip(numbers) {
        for (total, limit) in totals.iter_mut().zip(limits) {
            *total += only(limit.simd_gt(rank), Ints::splat(simd, number));
        }
    }
    for (total, sums) in totals.iter().zip(&mut sums[..N]) {
        total.store_array(sums);
    }
    N
}

/// Cuts that part the rows alike score alike and the first wins, so most nodes are left with one.
#[simd]
fn shortlist<S: Simd>(
    simd: S,
    pairs: &mut Pairs,
    slots: &Slots,
    len: usize,
    screen: &Screen,
    cuts: usize,
    bar: f32,
) {
    const REMEMBERED: usize = 8;
    let everyone = u64::MAX >> (u64::BITS as usize - len);
    pairs.shortlist.clear();
    screen.for_each_reaching(
        simd,
        cuts,
        bar,
        #[inline(always)]
        |index| {
            let (owner, cut) = (pairs.owners[index / LANES], pairs.cuts[index / LANES][index % LANES]);
            let mut left = 0;
            for (vector, ranks) in vectors(slots.of(&pairs.lines[owner as usize]), len).iter().enumerate() {
                left |= ints(simd, ranks).simd_le(cut).to_bitmask() << (vector * LANES);
            }
            // Name a parting by the side that lacks the first row.
            let parting = (left ^ (left & 1).wrapping_neg()) & everyone;
            if !pairs.shortlist.iter().take(REMEMBERED).any(|&(_, _, known)| known == parting) {
                pairs.shortlist.push((owner, cut, parting));
            }
        },
    );
}

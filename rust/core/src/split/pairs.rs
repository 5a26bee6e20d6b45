//! Small nodes: compare every row with every cut.
//!
//! Each lane holds a cut. Each row is broadcast, compared, and its number added under the mask. That is
//! quadratic, but it has no sort, no scatter and no branch, and most nodes are this small. Two channels
//! share a 32-bit word when they fit, and the cuts of all the lines are screened together.

use std::ops::Range;

use super::buckets::Buckets;
use super::judge::Judge;
use super::line::{Line, Slots};
use super::screen::{Screen, Tallies};
use crate::criterion::{Criterion, Sketch};
use crate::error::{Result, lengthen};
use crate::simd::*;

/// Up to this many rows, all cuts of a line are tallied; a set of them fits a `u64`.
pub(super) const FEW_ROWS: usize = 64;
/// Up to this many, the cuts that a histogram leaves, or that a line with few values has.
pub(super) const MAX_ROWS: usize = 512;
pub(super) const FEW_CUTS: i32 = 2 * LANES as i32;
/// How many vectors of cuts pass over the rows together.
const TOGETHER: usize = 4;

#[derive(Default)]
pub(super) struct Pairs {
    /// The cuts in `count` whole vectors, and the slot of each vector's line.
    cuts: Vec<[i32; LANES]>,
    owners: Vec<u32>,
    count: usize,
    /// Two channels in one number for each row.
    words: Vec<i32>,
    /// The slot, the cut and a name for the parting, of each different cut that reaches the bar.
    shortlist: Vec<(u32, i32, u64)>,
}

impl Pairs {
    #[inline]
    pub fn begin(&mut self, most_lines: usize, len: usize) -> Result<()> {
        self.count = 0;
        lengthen(&mut self.cuts, most_lines * len.div_ceil(LANES) + TOGETHER)?;
        lengthen(&mut self.owners, self.cuts.len())?;
        lengthen(&mut self.words, padded(len))
    }

    /// Lists all cuts of a line: the rows' own ranks, or every rank of its range if those are fewer.
    #[inline(always)]
    pub fn add_line<S: Simd>(&mut self, simd: S, line: &Line, slots: &Slots, len: usize) {
        let (ranks, count) = (slots.of(line), self.count);
        if len <= LANES {
            (self.cuts[count], self.owners[count], self.count) = (*ints(simd, ranks), line.slot, count + 1);
            return;
        }
        let range = (line.high - line.low) as usize;
        let (whole_range, mut steps) =
            (Mask::splat(simd, range <= padded(len)), lane_numbers(simd) + line.low);
        // A length that does not depend on the line is easier to predict.
        let written = vectors(ranks, if len <= FEW_ROWS { len } else { len.min(range) });
        for ((ranks, cuts), owner) in
            written.iter().zip(&mut self.cuts[count..]).zip(&mut self.owners[count..])
        {
            whole_range.select(steps, ints(simd, ranks)).store_array(cuts);
            (*owner, steps) = (line.slot, steps + LANES as i32);
        }
        self.count += range.min(len).div_ceil(LANES);
    }

    /// Lists the cuts after the rows that lie in hopeful buckets.
    #[inline]
    pub fn add_hopes(&mut self, level: Level, buckets: &Buckets, sketch: &Sketch, slots: &Slots, len: usize) {
        vectorized!(level, add_hopes(self, buckets, sketch, slots, len));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Screens the listed cuts, and hands the judge what is left.
    #[inline(always)]
    pub fn decide<C: Criterion>(
        &mut self,
        lines: &[Line],
        slots: &Slots,
        sketch: &Sketch,
        screen: &mut Screen,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        let (level, len, cuts) = (judge.rows.level, judge.rows.len, self.count * LANES);
        screen.tallies.shape(sketch.scoring_channels() + 1, cuts + TOGETHER * LANES)?;
        vectorized!(level, tally(self, slots, len, sketch, &mut screen.tallies));
        let bar = sketch.bar(screen.run(level, sketch, cuts, false)?.reached);
        vectorized!(level, shortlist(self, slots, len, screen, cuts, bar));
        if let [(slot, cut, _)] = self.shortlist[..] {
            judge.take_last(Line::in_slot(lines, slot), slots.get(slot), cut);
        } else {
            self.shortlist
                .iter()
                .for_each(|&(slot, cut, _)| judge.try_cut(Line::in_slot(lines, slot), slots.get(slot), cut));
        }
        Ok(())
    }
}

#[simd]
fn add_hopes<S: Simd>(
    simd: S,
    pairs: &mut Pairs,
    buckets: &Buckets,
    sketch: &Sketch,
    slots: &Slots,
    len: usize,
) {
    let (cuts, mut spans) = (pairs.cuts.as_flattened_mut(), buckets.spans(sketch).peekable());
    let mut found = pairs.count * LANES;
    while let Some((slot, span)) = spans.next() {
        let (low, high) = span.into_inner();
        if low == high {
            (cuts[found], found) = (low, found + 1);
        } else {
            for (index, ranks) in vectors(slots.get(slot), len).iter().enumerate() {
                let ranks = ints(simd, ranks);
                let inside = (ranks - low).cast_unsigned().simd_le((high - low) as u32)
                    & first_lanes(simd, len - index * LANES);
                ranks.compress(inside).store_slice(&mut cuts[found..found + LANES]);
                found += inside.to_bitmask().count_ones() as usize;
            }
        }
        if spans.peek().is_none_or(|next| next.0 != slot) {
            // A cut below every rank fills the vector up; the screen bars it.
            cuts[found..found + LANES].fill(-2);
            found = padded(found);
            pairs.owners[pairs.count..found / LANES].fill(slot);
            pairs.count = found / LANES;
        }
    }
}

#[simd]
fn tally<S: Simd>(
    simd: S,
    pairs: &mut Pairs,
    slots: &Slots,
    len: usize,
    sketch: &Sketch,
    tallies: &mut Tallies,
) {
    let Pairs { cuts, owners, count, words, .. } = pairs;
    owners[*count..*count + TOGETHER].fill(0);
    let (packed, mut channel) = (sketch.packing.map_or(0, |_| sketch.runs.max(2)), 0);
    while channel < sketch.scoring_channels() {
        let low = &sketch.channels[channel];
        let (mut numbers, mut rows) = (sketch.column(low), low.rows.clone());
        let shift = sketch.packing.filter(|_| channel + 1 < packed);
        if shift.is_some() {
            for (index, words) in vectors_mut(words, len).iter_mut().enumerate() {
                sketch.words(simd, channel, index * LANES).store_array(words);
            }
            (numbers, rows.end) = (&words[..], sketch.channels[channel + 1].rows.end);
        }

        // An unpacked channel also writes to the next plane, which is filled after it.
        let (shift, mask) = shift.map_or((31, -1), |shift| (shift, (1 << shift) - 1));
        let (lows, highs) = tallies.sums[channel * tallies.stride + LANES..].split_at_mut(tallies.stride);
        let mut pass = Pass {
            cuts,
            owners,
            slots,
            numbers: &numbers[rows.clone()],
            rows,
            shift,
            mask,
            planes: [lows.as_chunks_mut().0, highs.as_chunks_mut().0],
        };
        let mut done = 0;
        while done + TOGETHER / 2 < *count {
            done = pass.sum_left::<S, TOGETHER>(simd, done);
        }
        if done < *count {
            pass.sum_left::<S, { TOGETHER / 2 }>(simd, done);
        }
        channel += if mask == -1 { 1 } else { 2 };
    }
}

/// One channel, or two in one word, on its way into the tallies.
struct Pass<'a> {
    cuts: &'a [[i32; LANES]],
    owners: &'a [u32],
    slots: &'a Slots,
    rows: Range<usize>,
    numbers: &'a [i32],
    shift: u32,
    mask: i32,
    planes: [&'a mut [[i32; LANES]]; 2],
}

impl Pass<'_> {
    /// Sums the numbers on the left of `N` vectors of cuts from `first` on, and returns where they end.
    #[inline(always)]
    fn sum_left<S: Simd, const N: usize>(&mut self, simd: S, first: usize) -> usize {
        let (mut sums, mut limits, mut ranks) =
            ([Ints::splat(simd, 0); N], [Ints::splat(simd, 0); N], [&[][..]; N]);
        let (cuts, owners) = (&self.cuts[first..first + N], &self.owners[first..first + N]);
        for vector in 0..N {
            limits[vector] = ints(simd, &cuts[vector]) + 1;
            ranks[vector] = &self.slots.get(owners[vector])[self.rows.start..][..self.numbers.len()];
        }
        for (row, &number) in self.numbers.iter().enumerate() {
            for vector in 0..N {
                sums[vector] += only(limits[vector].simd_gt(ranks[vector][row]), Ints::splat(simd, number));
            }
        }
        let [lows, highs] = &mut self.planes;
        for ((sums, lows), highs) in
            sums.into_iter().zip(&mut lows[first..first + N]).zip(&mut highs[first..first + N])
        {
            (sums & self.mask).store_array(lows);
            (sums >> self.shift).store_array(highs);
        }
        first + N
    }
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
    let everyone = u64::MAX >> (FEW_ROWS - len.min(FEW_ROWS));
    pairs.shortlist.clear();
    screen.for_each_reaching(
        simd,
        cuts,
        bar,
        #[inline(always)]
        |index| {
            let (owner, cut) = (pairs.owners[index / LANES], pairs.cuts[index / LANES][index % LANES]);
            let parting = if len <= FEW_ROWS {
                let mut left = 0;
                for (vector, ranks) in vectors(slots.get(owner), len).iter().enumerate() {
                    left |= ints(simd, ranks).simd_le(cut).to_bitmask() << (vector * LANES);
                }
                // The side that lacks the first row.
                (left ^ (left & 1).wrapping_neg()) & everyone
            } else {
                u64::from(owner) << 32 | screen.weights[index] as u64
            };
            if !pairs.shortlist.iter().take(REMEMBERED).any(|&(_, _, known)| known == parting) {
                pairs.shortlist.push((owner, cut, parting));
            }
        },
    );
}

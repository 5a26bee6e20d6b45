//! Small nodes: compare every row with every cut.
//!
//! Each lane holds a cut. Each row is broadcast, compared, and its number added under the mask. That is
//! quadratic, but it has no sort, no scatter and no branch, and most nodes are this small. Two channels
//! share a 32-bit word when they fit, and the cuts of all the lines are screened together.

use super::judge::Judge;
use super::line::{Line, Slots};
use super::reader::Reader;
use super::screen::{Screen, Tallies};
use super::{Columns, FeatureDraw, Limits};
use crate::criterion::{Criterion, Sketch};
use crate::data::Rows;
use crate::error::{Result, lengthen};
use crate::simd::*;

/// A set of rows must fit a `u64`.
pub(super) const MAX_ROWS: usize = 64;
/// How many vectors of cuts pass over the rows together.
const TOGETHER: usize = 4;

#[derive(Default)]
pub(super) struct Pairs {
    /// Line `i` is in slot `i`.
    lines: Vec<Line>,
    constrained: Vec<Line>,
    /// The cuts of all the other lines in `count` whole vectors, and the line of each vector.
    cuts: Vec<[i32; LANES]>,
    owners: Vec<u32>,
    count: usize,
    /// The line, the cut and the rows on the left of each different cut that reaches the bar.
    shortlist: Vec<(u32, i32, u64)>,
}

impl Pairs {
    /// Reads all the lines of a node, and lists their cuts.
    #[inline]
    pub fn read(
        &mut self,
        reader: &mut Reader,
        columns: &Columns,
        rows: &Rows,
        limits: &Limits,
        draw: &mut FeatureDraw,
        slots: &mut Slots,
    ) -> Result<()> {
        let most_lines = 2 * draw.wanted() + 1;
        slots.provide(most_lines)?;
        lengthen(&mut self.cuts, most_lines * rows.len.div_ceil(LANES) + TOGETHER)?;
        lengthen(&mut self.owners, self.cuts.len())?;
        vectorized!(rows.level, read(self, reader, (columns, rows, limits), draw, slots));
        Ok(())
    }

    /// The lines that the screen cannot judge.
    #[inline]
    pub fn constrained(&self) -> &[Line] {
        &self.constrained
    }

    #[inline]
    pub fn decide<C: Criterion>(
        &mut self,
        slots: &Slots,
        sketch: &Sketch,
        screen: &mut Screen,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        let (level, len, cuts) = (judge.rows.level, judge.rows.len, self.count * LANES);
        screen.tallies.shape(sketch.scoring_channels() + 1, self.count.next_multiple_of(TOGETHER) * LANES)?;
        vectorized!(level, tally(self, slots, len, sketch, &mut screen.tallies));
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

#[simd]
fn read<S: Simd>(
    simd: S,
    pairs: &mut Pairs,
    reader: &mut Reader,
    node: (&Columns, &Rows, &Limits),
    draw: &mut FeatureDraw,
    slots: &mut Slots,
) {
    let ((columns, rows, limits), mut count) = (node, 0);
    pairs.lines.clear();
    pairs.constrained.clear();
    while let Some(mut line) = reader.next_line_in(simd, columns, rows, draw, pairs.lines.len() as u32, slots)
    {
        loop {
            let (owner, range) = (pairs.lines.len() as u32, (line.high - line.low) as usize);
            pairs.lines.push(line);
            if limits.constrains(line.feature) {
                pairs.constrained.push(line);
            } else {
                // The cuts are the rows' own ranks, or every rank of the range if those are fewer.
                let whole_range = Mask::splat(simd, range <= padded(rows.len));
                let mut steps = lane_numbers(simd) + line.low;
                for (ranks, vector) in vectors(slots.get(owner), rows.len).iter().zip(count..) {
                    whole_range.select(steps, ints(simd, ranks)).store_array(&mut pairs.cuts[vector]);
                    pairs.owners[vector] = owner;
                    steps += LANES as i32;
                }
                count += if rows.len <= LANES { 1 } else { range.min(rows.len).div_ceil(LANES) };
            }
            if !line.has_twin() {
                break;
            }
            line = reader.send_missing_left(rows, line, owner + 1, slots);
        }
    }
    pairs.count = count;
    pairs.owners[count..count + TOGETHER].fill(0);
}

#[simd]
fn tally<S: Simd>(simd: S, pairs: &Pairs, slots: &Slots, len: usize, sketch: &Sketch, tallies: &mut Tallies) {
    let count = pairs.count.next_multiple_of(TOGETHER);
    let (cuts, owners) =
        (pairs.cuts[..count].as_chunks::<TOGETHER>().0, pairs.owners[..count].as_chunks::<TOGETHER>().0);
    let packed = sketch.packing.map_or(0, |_| sketch.runs.max(2));
    let (mut words, mut channel) = ([0; MAX_ROWS], 0);
    while channel < sketch.scoring_channels() {
        let low = &sketch.channels[channel];
        let (mut numbers, mut rows) = (sketch.column(low), low.rows.clone());
        let shift = sketch.packing.filter(|_| channel + 1 < packed);
        if let Some(shift) = shift {
            let (high, mut row) = (&sketch.channels[channel + 1], lane_numbers(simd));
            for ((lows, highs), words) in vectors(numbers, len)
                .iter()
                .zip(vectors(sketch.column(high), len))
                .zip(vectors_mut(&mut words, len))
            {
                let lows = only(row.simd_lt(low.rows.end as i32), ints(simd, lows));
                (lows + only(row.simd_ge(high.rows.start as i32), ints(simd, highs) << shift))
                    .store_array(words);
                row += LANES as i32;
            }
            (numbers, rows.end) = (&words, high.rows.end);
        }

        // An unpacked channel also writes to the next plane, which is filled after it.
        let (shift, mask) = shift.map_or((31, -1), |shift| (shift, (1 << shift) - 1));
        let (lows, highs) = tallies.sums[channel * tallies.stride + LANES..].split_at_mut(tallies.stride);
        let planes = vectors_mut(lows, count * LANES)
            .chunks_exact_mut(TOGETHER)
            .zip(vectors_mut(highs, count * LANES).chunks_exact_mut(TOGETHER));
        for ((cuts, owners), (lows, highs)) in cuts.iter().zip(owners).zip(planes) {
            let ranks = owners.map(
                #[inline(always)]
                |owner| &slots.get(owner)[rows.clone()],
            );
            for ((sums, lows), highs) in
                sum_left(simd, cuts, ranks, &numbers[rows.clone()]).into_iter().zip(lows).zip(highs)
            {
                (sums & mask).store_array(lows);
                (sums >> shift).store_array(highs);
            }
        }
        channel += if mask == -1 { 1 } else { 2 };
    }
}

/// For a few vectors of cuts, each with its line's ranks, the sums of the numbers on their left.
#[inline(always)]
fn sum_left<S: Simd>(
    simd: S,
    cuts: &[[i32; LANES]; TOGETHER],
    ranks: [&[i32]; TOGETHER],
    numbers: &[i32],
) -> [Ints<S>; TOGETHER] {
    let mut sums = [Ints::splat(simd, 0); TOGETHER];
    let mut limits = sums;
    for (limit, cuts) in limits.iter_mut().zip(cuts) {
        *limit = ints(simd, cuts) + 1;
    }
    for (row, &number) in numbers.iter().enumerate() {
        for vector in 0..TOGETHER {
            sums[vector] += only(limits[vector].simd_gt(ranks[vector][row]), Ints::splat(simd, number));
        }
    }
    sums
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
            for (vector, ranks) in vectors(slots.get(owner), len).iter().enumerate() {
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

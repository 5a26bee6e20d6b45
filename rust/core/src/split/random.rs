//! Extra trees: one random cut of each line.

use super::judge::Judge;
use super::line::{Line, Missing, Slots};
use super::reader::Reader;
use super::screen::Screen;
use super::{Columns, FeatureDraw};
use crate::criterion::{Criterion, Sketch};
use crate::data::{Rows, Scale, Threshold};
use crate::error::{Result, lengthen};
use crate::random::{Fraction, Xorshift};

use crate::simd::*;
use crate::tree::Split;

#[derive(Clone, Copy, Default)]
struct Drawn {
    fraction: Fraction,
    threshold: Threshold,
    /// Where the cut is being sought; in the end it is the first.
    ends: [i32; 2],
}

#[derive(Default)]
pub(super) struct RandomCuts {
    /// Of the best cut.
    pub threshold: Threshold,
    /// One for each line.
    drawn: Vec<Drawn>,
    shortlist: Vec<usize>,
}

impl RandomCuts {
    /// Draws, reads and scores the lines in turn, which serves any node.
    pub fn one_by_one<C: Criterion>(
        &mut self,
        reader: &mut Reader,
        slots: &mut Slots,
        columns: &Columns,
        draw: &mut FeatureDraw,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        let rows = judge.rows;
        loop {
            let slot = slots.vacant([judge.slot_held(), None])?;
            let Some(mut line) = reader.next_line(columns, rows, draw, slot, slots) else { return Ok(()) };
            let (scale, has_missing) = (columns.scale(line.feature), line.missing == Missing::Right);
            let high = line.high - i32::from(has_missing);
            let missing_left = has_missing && draw.random().below(2) == 1;
            let threshold = scale.between(line.low, high, draw.random().fraction());
            let cut = scale.cut_at([line.low, high], threshold);
            if missing_left {
                line = reader.send_missing_left(rows, line, slot, slots);
            }
            if judge.try_drawn(&line, reader.source(&line, slots), cut) {
                self.threshold = threshold;
            }
            judge.pulse.tick(rows.len)?;
        }
    }

    /// With no value missing, the stream does not depend on the ranks. So a small node draws first, and lets the
    /// cache misses of all its lines overlap.
    #[inline(always)]
    pub fn read(
        &mut self,
        reader: &mut Reader,
        (columns, rows): (&Columns, &Rows),
        draw: &mut FeatureDraw,
        slots: &mut Slots,
        lines: &mut Vec<Line>,
    ) -> Result<()> {
        lengthen(&mut self.drawn, draw.wanted())?;
        let mut drawn = self.drawn.iter_mut();
        let note = |random: &mut Xorshift| {
            drawn.next().into_iter().for_each(|drawn| drawn.fraction = random.fraction())
        };
        // Every line parts two rows alike, and the first wins the tie.
        let most = if rows.len == 2 { 1 } else { draw.wanted() };
        reader.read_lines((columns, rows), draw, most, (slots, lines), Some(note))?;
        vectorized!(
            rows.level,
            place_cuts(&columns.table.scales, lines, slots, rows.len, &mut self.drawn[..lines.len()])
        );
        Ok(())
    }

    /// Screens the cuts of all the lines together, one to a lane.
    #[inline(always)]
    pub fn decide<C: Criterion>(
        &mut self,
        lines: &[Line],
        slots: &Slots,
        sketch: Option<&Sketch>,
        screen: &mut Screen,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        let (rows, drawn) = (judge.rows, &self.drawn[..lines.len()]);
        self.shortlist.clear();
        match sketch {
            Some(sketch) => {
                screen.tallies.shape(sketch.scoring_channels() + 1, lines.len())?;
                vectorized!(rows.level, tally(lines, drawn, slots, rows.len, sketch, screen));
                let bar = sketch.bar(screen.run(rows.level, sketch, lines.len(), false)?.reached);
                vectorized!(
                    rows.level,
                    shortlist(screen, (lines, drawn), slots, rows.len, bar, &mut self.shortlist)
                );
            }
            None => self.shortlist.extend(0..lines.len()),
        }
        let is_settled = sketch.is_some() && self.shortlist.len() == 1;
        for (line, drawn) in self.shortlist.iter().map(|&index| (&lines[index], drawn[index])) {
            if is_settled {
                judge.take_last(line, slots.of(line), drawn.ends[0])
            } else {
                judge.try_cut(line, slots.of(line), drawn.ends[0])
            }
            if judge.slot_held() == Some(line.slot) {
                self.threshold = drawn.threshold;
            }
        }
        Ok(())
    }
}

#[simd]
fn place_cuts<S: Simd>(
    simd: S,
    scales: &[Scale],
    lines: &[Line],
    slots: &Slots,
    len: usize,
    drawn: &mut [Drawn],
) {
    let (mut widest, mut is_fine) = (0, false);
    for (line, drawn) in lines.iter().zip(&mut *drawn) {
        (drawn.ends, drawn.threshold) = (
            [line.low, line.high],
            scales[line.feature as usize].between(line.low, line.high, drawn.fraction),
        );
        (widest, is_fine) = (widest.max(line.high - line.low), is_fine | drawn.threshold.fine);
    }
    if len > 3 * LANES || is_fine {
        for _ in 0..i32::BITS - widest.leading_zeros() {
            for (line, drawn) in lines.iter().zip(&mut *drawn) {
                drawn.ends = scales[line.feature as usize].narrow(drawn.ends, drawn.threshold);
            }
        }
        return;
    }
    // A few rows are compared with the threshold sooner than it is searched for.
    for (line, drawn) in lines.iter().zip(drawn) {
        let (values, rounded, mut cut) = (
            scales[line.feature as usize].values(),
            Split::rounded_down(drawn.threshold.value),
            Ints::splat(simd, 0),
        );
        for ranks in vectors(slots.of(line), len) {
            cut = cut.max(only(
                Floats::from_fn(simd, |lane| values[ranks[lane] as u32 as usize]).simd_le(rounded),
                ints(simd, ranks),
            ));
        }
        drawn.ends[0] = cut.reduce_max();
    }
}

#[simd]
fn tally<S: Simd>(
    simd: S,
    lines: &[Line],
    drawn: &[Drawn],
    slots: &Slots,
    len: usize,
    sketch: &Sketch,
    screen: &mut Screen,
) {
    for (index, channel) in sketch.channels[..sketch.scoring_channels()].iter().enumerate() {
        let plane = &mut screen.tallies.plane_mut(index)[..padded(lines.len())];
        let (first, end) = (channel.rows.start / LANES * LANES, channel.rows.end.min(len));
        let numbers = vectors(&sketch.column(channel)[first..], end - first);
        // Four lines at a time share the masking of the numbers, and the sums across their lanes.
        for (group, plane) in plane.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let Some(last) = lines.len().checked_sub(4 * group + 1) else {
                *plane = [0; 4];
                continue;
            };
            let (mut totals, mut limits, mut ranks) =
                ([Ints::splat(simd, 0); 4], [Ints::splat(simd, 0); 4], [&[][..]; 4]);
            for lane in 0..4 {
                let line = 4 * group + lane.min(last);
                // A lane without a line has nothing on its left, which the screen bars.
                limits[lane] = Ints::splat(simd, if lane <= last { drawn[line].ends[0] + 1 } else { 0 });
                ranks[lane] = &slots.of(&lines[line])[first..].as_chunks::<LANES>().0[..numbers.len()];
            }
            let mut rows = lane_numbers(simd) + first as i32;
            for (vector, numbers) in numbers.iter().enumerate() {
                let numbers = only(
                    rows.simd_ge(channel.rows.start as i32) & rows.simd_lt(end as i32),
                    ints(simd, numbers),
                );
                for lane in 0..4 {
                    totals[lane] += only(limits[lane].simd_gt(ints(simd, &ranks[lane][vector])), numbers);
                }
                rows += LANES as i32;
            }
            let [a, b, c, d] = transpose_halves(totals);
            let (low, high) = (a + b + c + d).split();
            (low + high).store_array(plane);
        }
    }
}

/// The lines whose cut reaches the bar, less those of a tiny node that part the rows as the first one does.
#[simd]
fn shortlist<S: Simd>(
    simd: S,
    screen: &Screen,
    cuts: (&[Line], &[Drawn]),
    slots: &Slots,
    len: usize,
    bar: f32,
    shortlist: &mut Vec<usize>,
) {
    let ((lines, drawn), mut first) = (cuts, None);
    screen.for_each_reaching(
        simd,
        lines.len(),
        bar,
        #[inline(always)]
        |index| {
            let left = ints(simd, slots.of(&lines[index])).simd_le(drawn[index].ends[0]).to_bitmask();
            let parting = (left ^ (left & 1).wrapping_neg()) as u8;
            if len > LANES || first != Some(parting) {
                shortlist.push(index);
            }
            first.get_or_insert(parting);
        },
    );
}

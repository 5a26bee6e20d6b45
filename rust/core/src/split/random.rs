//! Extra trees: one random cut of each line.

use super::judge::Judge;
use super::line::{Line, Missing, Slots};
use super::reader::Reader;
use super::screen::Screen;
use super::{Columns, FeatureDraw};
use crate::criterion::{Criterion, Sketch};
use crate::data::{RankRows, Rows, Threshold};
use crate::error::{Result, lengthen};
use crate::random::Fraction;
use crate::run::Pulse;
use crate::simd::*;
use crate::tree::Split;

#[derive(Clone, Copy, Default)]
struct Drawn {
    fraction: Fraction,
    feature: u32,
    ends: [i32; 2],
    cut: i32,
    threshold: Threshold,
}

#[derive(Default)]
pub(super) struct RandomCuts {
    /// Of the best cut.
    pub threshold: Threshold,
    /// Line `i` is in slot `i`.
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
        pulse: &Pulse,
    ) -> Result<()> {
        let rows = judge.rows;
        loop {
            let slot = slots.vacant([judge.slot_held(), None])?;
            let Some(mut line) = reader.next_line(columns, rows, draw, slot, slots) else { return Ok(()) };
            let (scale, has_missing) = (columns.scale(line.feature), line.missing == Missing::Right);
            let high = line.high - i32::from(has_missing);
            let threshold = scale.between(line.low, high, draw.random().fraction());
            let cut = scale.cut_at(line.low, high, threshold);
            if has_missing && draw.random().below(2) == 1 {
                line = reader.send_missing_left(rows, line, slot, slots);
            }
            if judge.try_drawn(&line, reader.source(&line, slots), cut) {
                self.threshold = threshold;
            }
            pulse.tick(rows.len)?;
        }
    }

    /// With no value missing, the stream does not depend on the ranks. So a small node draws first, lets the
    /// cache misses of all its lines overlap, and screens them together, one to a lane.
    #[inline(always)]
    pub fn all_at_once<C: Criterion>(
        &mut self,
        (table, columns): (RankRows, &Columns),
        slots: &mut Slots,
        draw: &mut FeatureDraw,
        sketch: Option<&Sketch>,
        screen: &mut Screen,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        let (rows, mut count) = (judge.rows, 0);
        lengthen(&mut self.drawn, draw.wanted())?;
        draw.all(
            #[inline(always)]
            |feature, random| {
                let varies = table.varies(feature as usize);
                if varies {
                    (self.drawn[count].feature, self.drawn[count].fraction) = (feature, random.fraction());
                    count += 1;
                }
                varies
            },
        );
        // Every line parts two rows alike, and the first wins the tie.
        let drawn = &mut self.drawn[..if rows.len == 2 { count.min(1) } else { count }];
        slots.provide(drawn.len())?;
        vectorized!(rows.level, place_cuts(&table, columns, rows, slots, drawn));

        self.shortlist.clear();
        match sketch {
            Some(sketch) => {
                screen.tallies.shape(sketch.scoring_channels() + 1, drawn.len())?;
                vectorized!(rows.level, tally(drawn, slots, rows.len, sketch, screen));
                let bar = sketch.bar(screen.run(rows.level, sketch, drawn.len(), false)?.reached);
                vectorized!(rows.level, shortlist(screen, drawn, slots, rows.len, bar, &mut self.shortlist));
            }
            None => self.shortlist.extend(0..drawn.len()),
        }
        for &index in &self.shortlist {
            let (Drawn { feature, ends: [low, high], cut, threshold, .. }, slot) =
                (drawn[index], index as u32);
            let line = Line { low, high, ..Line::new(feature, slot, slot) };
            if sketch.is_some() && self.shortlist.len() == 1 {
                judge.take_last(&line, slots.get(slot), cut);
            } else {
                judge.try_cut(&line, slots.get(slot), cut);
            }
            if judge.slot_held() == Some(slot) {
                self.threshold = threshold;
            }
        }
        Ok(())
    }
}

#[simd]
fn place_cuts<S: Simd>(
    simd: S,
    table: &RankRows,
    columns: &Columns,
    rows: &Rows,
    slots: &mut Slots,
    drawn: &mut [Drawn],
) {
    for (drawn, slot) in drawn.iter_mut().zip(0..) {
        drawn.ends = table.gather(simd, drawn.feature as usize, slots.get_mut(slot)).into();
    }
    for drawn in &mut *drawn {
        drawn.threshold = columns.table.scales[drawn.feature as usize].between(
            drawn.ends[0],
            drawn.ends[1],
            drawn.fraction,
        );
    }
    for (drawn, slot) in drawn.iter_mut().zip(0..) {
        let scale = &columns.table.scales[drawn.feature as usize];
        if rows.len > 3 * LANES || drawn.threshold.fine {
            drawn.cut = scale.cut_at(drawn.ends[0], drawn.ends[1], drawn.threshold);
            continue;
        }
        // A few rows are compared with the threshold sooner than it is searched for.
        let (values, rounded, mut cut) =
            (scale.values(), Split::rounded_down(drawn.threshold.value), Ints::splat(simd, 0));
        for ranks in vectors(slots.get(slot), rows.len) {
            cut = cut.max(only(
                Floats::from_fn(simd, |lane| values[ranks[lane] as u32 as usize]).simd_le(rounded),
                ints(simd, ranks),
            ));
        }
        drawn.cut = cut.reduce_max();
    }
}

#[simd]
fn tally<S: Simd>(simd: S, drawn: &[Drawn], slots: &Slots, len: usize, sketch: &Sketch, screen: &mut Screen) {
    for (index, channel) in sketch.channels[..sketch.scoring_channels()].iter().enumerate() {
        let plane = &mut screen.tallies.plane_mut(index)[..padded(drawn.len())];
        plane[padded(drawn.len()).saturating_sub(LANES)..].fill(0);
        let (first, count) = (channel.rows.start / LANES * LANES, channel.rows.end.min(len));
        let numbers = vectors(&sketch.column(channel)[first..], count - first);
        for ((drawn, slot), sum) in drawn.iter().zip(0..).zip(plane) {
            let (mut rows, mut total) = (lane_numbers(simd) + first as i32, Ints::splat(simd, 0));
            for (ranks, numbers) in slots.get(slot)[first..].as_chunks::<LANES>().0.iter().zip(numbers) {
                let own = rows.simd_ge(channel.rows.start as i32) & rows.simd_lt(count as i32);
                total += only(ints(simd, ranks).simd_le(drawn.cut) & own, ints(simd, numbers));
                rows += LANES as i32;
            }
            *sum = total.reduce_sum();
        }
    }
}

/// The lines whose cut reaches the bar, less those of a tiny node that part the rows as the first one does.
#[simd]
fn shortlist<S: Simd>(
    simd: S,
    screen: &Screen,
    drawn: &[Drawn],
    slots: &Slots,
    len: usize,
    bar: f32,
    shortlist: &mut Vec<usize>,
) {
    let mut first = None;
    screen.for_each_reaching(
        simd,
        drawn.len(),
        bar,
        #[inline(always)]
        |index| {
            let left = ints(simd, slots.get(index as u32)).simd_le(drawn[index].cut).to_bitmask();
            let parting = (left ^ (left & 1).wrapping_neg()) as u8;
            if len > LANES || first != Some(parting) {
                shortlist.push(index);
            }
            first.get_or_insert(parting);
        },
    );
}

//! Nodes of one vector of rows, whose sketch is one word a row: most nodes of a full tree.
//!
//! This is [`super::pairs`] with nothing left to loop over: a line's ranks are its cuts, and its tally and
//! gains stay in registers. Each lane also notes which rows it parts, so seeing that all the best cuts are
//! the same parting takes no branch.

use super::judge::Judge;
use super::line::{Line, Slots};
use super::screen::{Screen, two_channel_gains};
use crate::criterion::{Criterion, Gain, Sketch};
use crate::error::{Result, lengthen};
use crate::simd::*;

#[derive(Clone, Copy, Default)]
struct Screened {
    gains: [f32; LANES],
    /// The rows on the side that lacks the first row, as bits.
    partings: [i32; LANES],
}

enum Outcome {
    /// The line and the lane of the first of the best cuts, which all part the rows alike.
    Alike(usize, usize),
    /// The bar that the best cuts reach.
    Rivals(f32),
}

#[derive(Default)]
pub(super) struct Tiny(Vec<Screened>);

impl Tiny {
    #[inline(always)]
    pub fn suits(sketch: &Sketch, len: usize) -> bool {
        len <= LANES && sketch.gain == Gain::Squared && sketch.packing.is_some() && sketch.channels.len() == 2
    }

    #[inline(always)]
    pub fn decide<C: Criterion>(
        &mut self,
        lines: &[Line],
        slots: &Slots,
        sketch: &Sketch,
        screen: &Screen,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        lengthen(&mut self.0, lines.len())?;
        let (ranks, screened) = (slots.get(0).as_chunks().0, &mut self.0[..lines.len()]);
        let outcome = match judge.rows.len {
            ..=4 => vectorized!(judge.rows.level, screen_lines::<4>(lines, ranks, sketch, screen, screened)),
            _ => vectorized!(judge.rows.level, screen_lines::<LANES>(lines, ranks, sketch, screen, screened)),
        };
        match outcome {
            Outcome::Alike(line, lane) => {
                judge.take_last(&lines[line], slots.of(&lines[line]), slots.of(&lines[line])[lane])
            }
            Outcome::Rivals(bar) => {
                let mut tried = 0u128;
                for (line, screened) in lines.iter().zip(screened) {
                    let reaching = (0..LANES)
                        .fold(0, |lanes, lane| lanes | u64::from(screened.gains[lane] >= bar) << lane);
                    for lane in set_bits(reaching) {
                        let parting = 1 << (screened.partings[lane] >> 1);
                        if tried & parting == 0 {
                            judge.try_cut(line, slots.of(line), slots.of(line)[lane]);
                        }
                        tried |= parting;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Rows past the last weigh nothing, and have the first row's rank.
#[simd]
fn screen_lines<S: Simd, const ROWS: usize>(
    simd: S,
    lines: &[Line],
    slots: &[[i32; LANES]],
    sketch: &Sketch,
    screen: &Screen,
    screened: &mut [Screened],
) -> Outcome {
    let (words, zeros) = (sketch.words(simd, 0, 0), Ints::splat(simd, 0));
    let mut reached = Floats::splat(simd, -1.0);
    for (line, screened) in lines.iter().zip(&mut *screened) {
        let ranks = &slots[line.slot as usize];
        let (cuts, mut sums, mut right) = (ints(simd, ranks), zeros, zeros);
        for row in (0..ROWS).rev() {
            let goes_right = cuts.simd_lt(ranks[row]).to_vector();
            (sums, right) = (sums + (!goes_right & words[row]), right + right - goes_right);
        }
        let gains = two_channel_gains(sums, sketch, screen);
        reached = reached.max(gains);
        *screened = Screened {
            gains: *gains,
            partings: *((right ^ cuts.simd_lt(ranks[0]).to_vector()) & ((1 << ROWS) - 1)),
        };
    }

    let (bar, none) = (sketch.bar(reached.reduce_max()), Ints::splat(simd, i32::MAX));
    let (mut places, mut first, mut least, mut most) = (lane_numbers(simd), none, none, zeros);
    for screened in screened {
        let (reaches, partings) =
            (Floats::load_array(simd, screened.gains).simd_ge(bar), ints(simd, &screened.partings));
        first = first.min(reaches.select(places, none));
        (least, most) = (least.min(reaches.select(partings, none)), most.max(only(reaches, partings)));
        places += LANES as i32;
    }
    let first = first.reduce_min() as usize;
    if least.reduce_min() == most.reduce_max() {
        Outcome::Alike(first / LANES, first % LANES)
    } else {
        Outcome::Rivals(bar)
    }
}

//! Scores cuts exactly, applies the limits and breaks ties: first line drawn, then lowest cut.

use std::ops::RangeInclusive;

use super::line::{Line, Missing, Source};
use crate::criterion::Criterion;
use crate::data::Rows;
use crate::error::{Result, lengthen};
use crate::run::Pulse;
use crate::simd::*;
use crate::sort::{Keyed, Sorter};

/// Which cuts of a node are allowed.
pub(crate) struct Limits<'a> {
    /// One random cut for each feature, instead of all.
    pub random_cuts: bool,
    /// Of each side.
    pub min_rows: usize,
    pub min_weight: f64,
    /// Empty, or for each feature how the centre may move from left to right: -1, 0 (freely) or 1.
    pub monotonic: &'a [i8],
    /// What the centres of a constrained cut must lie between.
    pub bounds: [f64; 2],
}

impl Limits<'_> {
    #[inline]
    pub fn direction(&self, feature: u32) -> i8 {
        self.monotonic.get(feature as usize).copied().unwrap_or(0)
    }

    #[inline]
    pub fn constrains(&self, feature: u32) -> bool {
        self.direction(feature) != 0
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Cut {
    pub line: Line,
    pub rank: i32,
}

#[derive(Default)]
pub(super) struct Sweep {
    entries: Vec<Keyed>,
    sorter: Sorter,
}

pub(super) struct Judge<'a, C> {
    pub best: Option<Cut>,
    score: f64,
    pub rows: &'a Rows<'a>,
    pub pulse: &'a Pulse<'a>,
    criterion: &'a mut C,
    pub limits: &'a Limits<'a>,
    sweep: &'a mut Sweep,
}

impl<'a, C: Criterion> Judge<'a, C> {
    #[inline]
    pub fn new(
        criterion: &'a mut C,
        rows: &'a Rows,
        limits: &'a Limits,
        sweep: &'a mut Sweep,
        pulse: &'a Pulse,
    ) -> Self {
        Self { best: None, score: f64::NEG_INFINITY, rows, criterion, limits, sweep, pulse }
    }

    #[inline]
    pub fn slot_held(&self) -> Option<u32> {
        self.best.as_ref().map(|best| best.line.slot)
    }

    /// Takes the last cut to be tried, known to be allowed. It needs no score unless it has a rival here.
    #[inline]
    pub fn take_last(&mut self, line: &Line, ranks: &[i32], cut: i32) {
        match self.best {
            None => self.best = Some(Cut { line: *line, rank: cut }),
            Some(_) => self.try_cut(line, ranks, cut),
        }
    }

    pub fn try_cut(&mut self, line: &Line, ranks: &[i32], cut: i32) {
        let left_rows = self.take_up_to(ranks, cut);
        self.consider(line, cut, left_rows);
    }

    /// Returns whether the cut is the best so far.
    pub fn try_drawn(&mut self, line: &Line, source: Source, cut: i32) -> bool {
        let left_rows = match source {
            _ if cut >= line.high => return false,
            // Every line parts two rows alike, and the first wins the tie.
            _ if self.rows.len == 2 && self.best.is_some() => return false,
            Source::Dense(ranks) => self.take_up_to(ranks, cut),
            Source::Sparse(entries, zero) => {
                // Start with every row on the side of the zeros, and move the others across.
                let (zeros_left, mut moved) = (zero <= cut, 0);
                self.criterion.reset(zeros_left);
                for entry in
                    entries.iter().filter(|entry| (line.low + entry.key() as i32 <= cut) != zeros_left)
                {
                    self.criterion.shift(self.rows, entry.row(), if zeros_left { -1.0 } else { 1.0 });
                    moved += 1;
                }
                if zeros_left { self.rows.len - moved } else { moved }
            }
        };
        self.consider(line, cut, left_rows)
    }

    /// Tries every cut of a line.
    #[inline]
    pub fn try_line(&mut self, line: &Line, source: Source) -> Result<()> {
        match source {
            Source::Dense(ranks) if line.low + 1 == line.high => self.try_cut(line, ranks, line.low),
            Source::Dense(ranks) => self.try_span(line, ranks, line.low..=line.high)?,
            Source::Sparse(entries, zero) => self.try_all_sparse(line, entries, zero)?,
        }
        Ok(())
    }

    /// Tries the cut after each rank of `span`.
    pub fn try_span(&mut self, line: &Line, ranks: &[i32], span: RangeInclusive<i32>) -> Result<()> {
        let (low, high) = span.into_inner();
        if low == high {
            self.try_cut(line, ranks, low);
            return Ok(());
        }
        let mut entries = std::mem::take(&mut self.sweep.entries);

        let found = vectorized!(self.rows.level, pick(ranks, self.rows.len, low, high, &mut entries))?;
        self.sweep.sorter.sort(&mut entries[..found], (high - low) as u32)?;
        let left_rows = if low > line.low {
            self.take_up_to(ranks, low - 1)
        } else {
            self.criterion.reset(false);
            0
        };
        self.walk(line, &entries[..found], low, left_rows)?;
        self.sweep.entries = entries;
        Ok(())
    }

    /// Tries every cut of a sparse line without visiting its zeros.
    fn try_all_sparse(&mut self, line: &Line, entries: &mut [Keyed], zero: i32) -> Result<()> {
        self.sweep.sorter.sort(entries, (line.high - line.low) as u32)?;
        let (negative, positive) =
            entries.split_at(entries.partition_point(|entry| line.low + (entry.key() as i32) < zero));
        if !negative.is_empty() {
            self.criterion.reset(false);
            self.walk(line, negative, line.low, 0)?;
        }
        if !positive.is_empty() {
            self.criterion.take_all_but(self.rows, positive);
            self.consider(line, zero, self.rows.len - positive.len());
            self.walk(line, positive, line.low, self.rows.len - positive.len())?;
        }
        Ok(())
    }

    /// Moves sorted rows, keyed by rank less `base`, to the left one by one.
    #[inline]
    fn walk(&mut self, line: &Line, entries: &[Keyed], base: i32, left_rows: usize) -> Result<()> {
        let cost = 4 * self.criterion.width();
        for (index, entry) in entries.iter().enumerate() {
            self.criterion.shift(self.rows, entry.row(), 1.0);
            if entries.get(index + 1).is_none_or(|next| next.key() != entry.key()) {
                self.consider(line, base + entry.key() as i32, left_rows + index + 1);
                self.pulse.tick(cost)?;
            }
        }
        Ok(())
    }

    /// Sets the criterion to a cut, and returns the rows on its left if that matters.
    #[inline]
    fn take_up_to(&mut self, ranks: &[i32], cut: i32) -> usize {
        self.criterion.take_up_to(self.rows, ranks, cut);
        if self.limits.min_rows == 1 {
            return 0;
        }
        vectorized!(self.rows.level, count_up_to(ranks, self.rows.len, cut))
    }

    /// Weighs the cut that the criterion is set to, and returns whether it is the best so far.
    #[inline(always)]
    fn consider(&mut self, line: &Line, cut: i32, left_rows: usize) -> bool {
        let (limits, left_weight) = (self.limits, self.criterion.left_weight());
        let lighter = left_weight.min(self.criterion.weight() - left_weight);
        let too_small = lighter == 0.0
            || lighter < limits.min_weight
            || (limits.min_rows > 1 && left_rows.min(self.rows.len - left_rows) < limits.min_rows);
        if too_small || self.criterion.ceiling() < self.score {
            return false;
        }
        let score = self.criterion.score();
        let is_earlier = |best: &Cut| (line.order, cut) < (best.line.order, best.rank);
        let wins = score > self.score || (score == self.score && self.best.as_ref().is_some_and(is_earlier));
        // Missing values on their own always go right.
        let wins =
            wins && (line.missing != Missing::Left || cut > line.low) && self.is_monotonic(line.feature);
        if wins {
            (self.best, self.score) = (Some(Cut { line: *line, rank: cut }), score);
        }
        wins
    }

    #[inline]
    fn is_monotonic(&self, feature: u32) -> bool {
        !self.limits.constrains(feature) || {
            let ([left, right], [least, most]) = (self.criterion.centres(), self.limits.bounds);
            least <= left.min(right)
                && left.max(right) <= most
                && (right - left) * f64::from(self.limits.direction(feature)) >= 0.0
        }
    }
}

/// Lists the rows whose rank is within `low..=high`, keyed by their rank less `low`.
#[simd]
fn pick<S: Simd>(
    simd: S,
    ranks: &[i32],
    len: usize,
    low: i32,
    high: i32,
    entries: &mut Vec<Keyed>,
) -> Result<usize> {
    let mut found = 0;
    for (index, ranks) in vectors(ranks, len).iter().enumerate() {
        let keys = ints(simd, ranks) - low;
        let inside =
            keys.cast_unsigned().simd_le((high - low) as u32) & first_lanes(simd, len - index * LANES);
        if len > 4096 && !inside.any_true() {
            continue;
        }
        if entries.len() < found + LANES {
            lengthen(entries, room(len).min(2 * found + 1024))?;
        }
        let (keys, rows) =
            (keys.compress(inside), (lane_numbers(simd) + (index * LANES) as i32).compress(inside));
        for (lane, entry) in entries[found..found + LANES].iter_mut().enumerate() {
            *entry = Keyed::new(keys[lane] as u32, rows[lane] as u32 as usize);
        }
        found += inside.to_bitmask().count_ones() as usize;
    }
    Ok(found)
}

#[simd]
fn count_up_to<S: Simd>(simd: S, ranks: &[i32], len: usize, cut: i32) -> usize {
    let mut count = Ints::splat(simd, 0);
    for vector in vectors(ranks, len) {
        count -= ints(simd, vector).simd_le(cut).to_vector();
    }
    count.reduce_sum() as usize - usize::from(ranks[0] <= cut) * (padded(len) - len)
}

impl Cut {
    /// The ranks of the node on either side of the cut.
    #[inline(always)]
    pub fn neighbours(&self, level: Level, ranks: &[i32], len: usize) -> [i32; 2] {
        if self.line.low + 1 == self.line.high {
            return [self.line.low, self.line.high];
        }
        vectorized!(level, neighbours(ranks, len, self.rank))
    }
}

#[simd]
fn neighbours<S: Simd>(simd: S, ranks: &[i32], len: usize, cut: i32) -> [i32; 2] {
    // Unsigned distances above the cut wrap around, so their least is the next rank up and their greatest
    // the next rank down.
    let (mut least, mut most) = (Ints::splat(simd, -1).cast_unsigned(), Ints::splat(simd, 0).cast_unsigned());
    for vector in vectors(ranks, len) {
        let above = (ints(simd, vector) - (cut + 1)).cast_unsigned();
        (least, most) = (least.min(above), most.max(above));
    }
    [most.reduce_max(), least.reduce_min()].map(|above| cut + 1 + above as i32)
}

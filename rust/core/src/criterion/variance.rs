//! The variance of the log-rank statistic, `Σ c L R`, in O(log times) for each row that changes sides.
//!
//! Times run from the latest to the earliest, so `L` and `R` are running sums of the weight that enters each side.
//! A segment tree holds the sum for each span of times as if nothing had entered before it. With `a` and `b`
//! entering before, that becomes `Σ c (L + a) (R + b) = Σ c L R + a Σ c R + b Σ c L + a b Σ c`.
//!
//! No term is negative, so nothing cancels, and a variance of zero is exactly zero. A span is always worked out
//! afresh from its halves, so its bits depend on the cut alone, and not on the moves that led there.

use crate::error::{Result, lengthen};

/// The times in a leaf of the segment tree.
const RUN: usize = 8;

#[derive(Clone, Copy, Default)]
struct Run {
    factors: [f64; RUN],
    /// The weight that enters at each time: in the node, and on its left side.
    whole: [f64; RUN],
    left: [f64; RUN],
}

#[derive(Clone, Copy, Default)]
struct Span {
    /// For each side: the weight that enters, and `Σ c L` or `Σ c R`.
    weights: [f64; 2],
    sums: [f64; 2],
    factors: f64,
    variance: f64,
}

impl Span {
    #[inline(always)]
    fn of(run: &Run) -> Self {
        let mut span = Self::default();
        for ((&factor, &whole), &left) in run.factors.iter().zip(&run.whole).zip(&run.left) {
            span.weights = [span.weights[0] + left, span.weights[1] + (whole - left)];
            span.sums = [0, 1].map(|side| span.sums[side] + factor * span.weights[side]);
            span.factors += factor;
            span.variance += factor * (span.weights[0] * span.weights[1]);
        }
        span
    }

    #[inline(always)]
    fn then(&self, next: &Self) -> Self {
        let [a, b] = self.weights;
        Self {
            weights: [0, 1].map(|side| self.weights[side] + next.weights[side]),
            sums: [0, 1].map(|side| self.sums[side] + next.sums[side] + self.weights[side] * next.factors),
            factors: self.factors + next.factors,
            variance: (self.variance + next.variance)
                + (a * next.sums[1] + b * next.sums[0] + a * b * next.factors),
        }
    }
}

#[derive(Default)]
pub(super) struct Variance {
    runs: Vec<Run>,
    /// Span `s` is `2s` and then `2s + 1`. Those of the runs start at `size`, a power of two.
    spans: Vec<Span>,
    size: usize,
    /// The run of each move since the last total. From `many_moves` on, it is quicker to redo every span.
    moved: Vec<u32>,
    moves: usize,
    many_moves: usize,
}

impl Variance {
    /// Starts a node with this many times, which have no factor or weight yet.
    pub fn begin(&mut self, times: usize) -> Result<()> {
        let runs = times.div_ceil(RUN);
        self.size = runs.next_power_of_two();
        self.many_moves = 2 * runs / (2 + self.size.ilog2() as usize);
        self.runs.clear();
        self.runs.try_reserve(runs)?;
        self.runs.resize(runs, Run::default());
        lengthen(&mut self.moved, self.many_moves + 1)?;
        lengthen(&mut self.spans, 2 * self.size)?;
        self.spans[self.size + runs..2 * self.size].fill(Span::default());
        Ok(())
    }

    #[inline(always)]
    pub fn set_factor(&mut self, time: usize, factor: f64) {
        self.runs[time / RUN].factors[time % RUN] = factor;
    }

    /// Adds a row to the node.
    #[inline(always)]
    pub fn enrol(&mut self, time: usize, weight: f64) {
        self.runs[time / RUN].whole[time % RUN] += weight;
    }

    /// Starts over with an empty left side, or with every row on it.
    pub fn reset(&mut self, take_all: bool) {
        self.runs.iter_mut().for_each(|run| run.left = if take_all { run.whole } else { [0.0; RUN] });
        self.moves = self.many_moves;
    }

    /// Adds weight to the left side.
    #[inline(always)]
    pub fn shift(&mut self, time: usize, weight: f64) {
        self.runs[time / RUN].left[time % RUN] += weight;
        self.moved[self.moves.min(self.many_moves)] = (time / RUN) as u32;
        self.moves += 1;
    }

    #[inline]
    pub fn total(&mut self) -> f64 {
        let (moves, spans) = (std::mem::take(&mut self.moves), &mut self.spans[..2 * self.size]);
        if moves >= self.many_moves {
            spans[self.size..].iter_mut().zip(&self.runs).for_each(|(span, run)| *span = Span::of(run));
            (1..self.size).rev().for_each(|at| spans[at] = spans[2 * at].then(&spans[2 * at + 1]));
            return spans[1].variance;
        }
        for run in self.moved[..moves].iter().map(|&run| run as usize) {
            let mut at = self.size + run;
            spans[at] = Span::of(&self.runs[run]);
            while at > 1 {
                at /= 2;
                spans[at] = spans[2 * at].then(&spans[2 * at + 1]);
            }
        }
        spans[1].variance
    }
}

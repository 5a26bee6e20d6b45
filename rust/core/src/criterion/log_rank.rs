//! The log-rank test of whether the two sides of a cut differ in their hazard. A cut scores `U² / V`.
//!
//! At each event time of the node, `Y` is the weight at risk, `d` that of the events, and `L` and `R` are the
//! sides' parts of `Y`. Summing over those times,
//!
//! - `U`, the left side's events less those expected of it, `Σ d L / Y`, is a sum over its rows: each adds its
//!   event less the node's cumulative hazard at its time.
//! - `V = Σ c L R`, with `c = d (Y - d) / (Y² (Y - 1))`, is kept by [`Variance`].
//!
//! Weights count as repeated rows. Where some are below 1, the node's lightest stands for the 1 in `c`, which
//! keeps the correction for ties between 0 and 1.
//!
//! The targets are [`Outcome`]s in rising order, so loading a node needs no sort.

use std::cell::{Cell, RefCell};
use std::hint::select_unpredictable;

use super::Criterion;
use super::variance::Variance;
use crate::Share;
use crate::data::{GRID, Rows};
use crate::error::{Result, lengthen};
use crate::simd::normalizer;
use crate::survival::Outcome;

/// The share of a bound that is given up to rounding: more than a sum over all rows can lose.
const SLACK: f64 = 1e-6;

/// An event time of the node. They are listed from the latest to the earliest.
#[derive(Clone, Copy, Default)]
struct Time {
    at_risk: f64,
    events: f64,
    outcome: Outcome,
    /// Sums from the earliest time up to this one: of `d / Y`, of `c` and of `c Y`.
    hazard: f64,
    factors: f64,
    exposure: f64,
}

#[derive(Clone, Copy, Default)]
struct Member {
    /// The latest time at which the row is at risk, or one past the list if there is none.
    time: u32,
    weight: f64,
    /// Its term of `U`, times the node's `scale`.
    excess: i64,
}

#[derive(Default)]
pub(crate) struct LogRank {
    times: Vec<Time>,
    members: Vec<Member>,
    weight: f64,
    risk: f64,
    is_pure: bool,
    scale: f64,
    /// That of all the members, which is zero but for rounding.
    excess: i64,
    left_weight: f64,
    left_excess: i64,
    /// Brought up to date only for a score.
    variance: RefCell<Variance>,
    /// The last variance, less the most that the rows moved since then can have taken from it.
    least_variance: Cell<f64>,
}

impl LogRank {
    /// Each row's event less the cumulative hazard at its time: high for a row that failed early.
    pub fn residuals<'a>(rows: &'a Rows) -> Result<impl ExactSizeIterator<Item = f64> + 'a> {
        let mut node = Self::default();
        node.load(rows)?;
        Ok((0..rows.len).map(move |row| node.residual(rows, row)))
    }

    #[inline(always)]
    fn residual(&self, rows: &Rows, row: usize) -> f64 {
        f64::from(outcome(rows, row).is_event()) - self.times[self.members[row].time as usize].hazard
    }

    /// Lists the event times and the members. Returns the number of times and the lightest weight.
    fn list(&mut self, rows: &Rows) -> Result<(usize, f64)> {
        lengthen(&mut self.times, rows.len + 1)?;
        lengthen(&mut self.members, rows.len)?;
        let (mut count, mut at_risk, mut before, mut lightest) = (0, 0.0, 0.0, f64::INFINITY);
        for (row, member) in self.members[..rows.len].iter_mut().enumerate() {
            let (weight, own) = (rows.weight(row), outcome(rows, row));
            let is_last_alike = (row + 1 == rows.len) | (outcome(rows, row + 1) != own);
            (member.time, member.weight) = (count as u32, weight);
            at_risk += weight;
            let time = &mut self.times[count];
            (time.at_risk, time.events, time.outcome) = (at_risk, at_risk - before, own);
            count += usize::from(is_last_alike & own.is_event());
            before = select_unpredictable(is_last_alike, at_risk, before);
            lightest = if weight < lightest { weight } else { lightest };
        }
        (self.weight, self.times[count]) = (at_risk, Time::default());
        Ok((count, lightest))
    }

    /// Each side gives `U`, but for its sign and rounding. Taking the lesser makes mirrored cuts tie exactly, and
    /// keeps the rounding of a heavy side from passing for the signal of a very light one.
    #[inline(always)]
    fn statistic(&self, variance: f64) -> f64 {
        let excess = self.left_excess.abs().min((self.excess - self.left_excess).abs());
        (excess as f64).powi(2) / variance
    }
}

#[inline(always)]
fn outcome(rows: &Rows, row: usize) -> Outcome {
    Outcome::from_number(rows.numbers(0)[row])
}

impl Criterion for LogRank {
    /// As in scikit-survival, so that a seed gives its trees.
    const DRAWS_WHEN_PURE: bool = true;

    fn load(&mut self, rows: &Rows) -> Result<()> {
        let (count, lightest) = self.list(rows)?;
        let (one, variance) = (rows.scaled(1.0).min(lightest), self.variance.get_mut());
        variance.begin(count + 1)?;
        let (mut hazard, mut factors, mut exposure, mut risk) = (0.0, 0.0, 0.0, 0.0);
        for index in (0..count).rev() {
            let Time { at_risk, events, outcome, .. } = self.times[index];
            let rate = events / at_risk;
            let factor = rate * (at_risk - events) / (at_risk * (at_risk - one).max(one));
            variance.set_factor(index, factor);
            (hazard, factors, exposure) = (hazard + rate, factors + factor, exposure + factor * at_risk);
            risk += rate * f64::from(outcome.later_event_times() + 1);
            self.times[index] = Time { at_risk, events, outcome, hazard, factors, exposure };
        }
        (self.risk, self.is_pure, self.scale) = (risk, factors == 0.0, normalizer(self.weight) * GRID);
        if self.is_pure {
            return Ok(());
        }
        self.excess = 0;
        for row in 0..rows.len {
            let (Member { time, weight, .. }, residual) =
                (self.members[row], self.residual(rows, row) * self.scale);
            // Rounding before a whole weight is applied gives the bits of so many rows.
            let excess = rows.counts.map_or_else(
                || (weight * residual) as i64,
                |counts| i64::from(counts[row]) * residual as i64,
            );
            self.members[row].excess = excess;
            self.excess += excess;
            self.variance.get_mut().enrol(time as usize, weight);
        }
        Ok(())
    }

    fn weight(&self) -> f64 {
        self.weight
    }

    fn width(&self) -> usize {
        4
    }

    /// No event leaves a survivor, so no cut has a variance.
    fn is_pure(&self) -> bool {
        self.is_pure
    }

    /// A test has none. The finished tree gets one from `Tree::with_pooled_impurities`.
    fn impurity(&self) -> f64 {
        0.0
    }

    /// The risk score: the node's cumulative hazard, summed over the event times of all the training rows.
    fn value(&self, shares: &mut Vec<Share>) {
        shares.push(Share { index: 0, value: self.risk });
    }

    fn reset(&mut self, take_all: bool) {
        (self.left_weight, self.left_excess) = if take_all { (self.weight, self.excess) } else { (0.0, 0) };
        self.variance.get_mut().reset(take_all);
        self.least_variance.set(0.0);
    }

    fn take_up_to(&mut self, rows: &Rows, ranks: &[i32], cut: i32) {
        self.reset(false);
        for (member, &rank) in self.members[..rows.len].iter().zip(ranks) {
            let weight = member.weight * f64::from(rank <= cut);
            self.left_weight += weight;
            self.left_excess += member.excess * i64::from(rank <= cut);
            self.variance.get_mut().shift(member.time as usize, weight);
        }
    }

    #[inline(always)]
    fn shift(&mut self, _: &Rows, row: usize, sign: f64) {
        let Member { time, weight, excess } = self.members[row];
        self.left_weight += sign * weight;
        self.left_excess += sign as i64 * excess;
        self.variance.get_mut().shift(time as usize, sign * weight);
        // `V` changes by `weight Σ c (Y - 2 J - weight)` over the row's times, where `J` is at risk on the side
        // that it joins. `J + weight` is at most `Y`, and at most that side's whole weight.
        let Time { factors, exposure, .. } = self.times[time as usize];
        let joined = if sign > 0.0 { self.left_weight } else { self.weight - self.left_weight };
        let crowding = if joined * factors < exposure { joined * factors } else { exposure };
        *self.least_variance.get_mut() += weight * (exposure * (1.0 - SLACK) - 2.0 * crowding);
    }

    fn left_weight(&self) -> f64 {
        self.left_weight
    }

    #[inline]
    fn score(&self) -> f64 {
        let variance = self.variance.borrow_mut().total();
        self.least_variance.set(variance * (1.0 - SLACK));
        if variance > 0.0 { self.statistic(variance) } else { f64::NEG_INFINITY }
    }

    #[inline(always)]
    fn ceiling(&self) -> f64 {
        let least = self.least_variance.get();
        if least > 0.0 { self.statistic(least) } else { f64::INFINITY }
    }

    /// Best-first growth multiplies by the weight, and so orders its splits by their statistics.
    fn decrease(&self) -> f64 {
        self.score() / self.scale.powi(2) / self.weight
    }

    /// Constraints are refused.
    fn centres(&self) -> [f64; 2] {
        [self.risk; 2]
    }
}

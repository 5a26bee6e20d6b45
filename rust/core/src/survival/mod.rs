//! Ishwaran's random survival forest, on the ordinary growth loop.
//!
//! A target is a *signed time*: the time of an event, or minus the time at which the row was censored. The sign of
//! a zero counts too. Only the order of the times matters, so the core turns them into [`Outcome`]s. A leaf's value
//! is its risk score, and its curves are worked out on demand from the rows that it keeps.

mod concordance;
mod curves;

pub use concordance::concordance;
pub use curves::{Curve, leaf_outcomes, predict_curves};

use std::cmp::Ordering;

use crate::error::{Result, collected, filled};
use crate::run::Progress;
use crate::tree::Form;
use crate::{MAX_ROWS, Runner, Tree, ensure};

/// A sort of this many takes a few milliseconds.
const SORTED_AT_ONCE: usize = 1 << 18;

/// Twice the number of distinct event times after a row's time, plus one if it is an event.
///
/// In rising order, the rows at risk at an event are those up to the last of its equals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outcome(u32);

impl Outcome {
    /// Samples and leaves hold it as a number.
    #[inline(always)]
    pub fn from_number(number: f64) -> Self {
        Self(number as u32)
    }

    #[inline(always)]
    pub fn is_event(self) -> bool {
        self.0 & 1 == 1
    }

    #[inline(always)]
    pub fn later_event_times(self) -> u32 {
        self.0 >> 1
    }
}

pub(crate) struct Outcomes {
    /// Each row's [`Outcome`].
    pub numbers: Vec<f64>,
    /// The rows by rising outcome.
    pub order: Vec<u32>,
}

impl Outcomes {
    pub fn new(signed_times: &[f64]) -> Result<Self> {
        Runner::new(1).once(|progress| Self::polling(signed_times, progress))
    }

    fn polling(signed_times: &[f64], progress: &Progress) -> Result<Self> {
        ensure!(signed_times.len() <= MAX_ROWS, "y has over {MAX_ROWS} rows");
        ensure!(signed_times.iter().all(|time| time.is_finite()), "y holds a time that is not finite");
        // The bits of a magnitude rise with it. Inverted, with the sign last, they put the latest time first, and
        // the censored before the events.
        let keys = signed_times.iter().enumerate();
        let mut keys = collected(keys.map(|(row, time)| (!time.to_bits().rotate_left(1), row as u32)))?;
        sort_polling(&mut keys, Ord::cmp, progress)?;
        let (mut numbers, mut later) = (filled(0.0, keys.len())?, 0);
        for alike in keys.chunk_by(|a, b| a.0 == b.0) {
            let event = alike[0].0 & 1;
            alike.iter().for_each(|&(_, row)| numbers[row as usize] = (2 * later + event) as f64);
            later += event;
            progress.tick(10 * alike.len())?;
        }
        Ok(Self { numbers, order: collected(keys.iter().map(|key| key.1))? })
    }
}

/// An unstable sort that can be stopped. It parts the items at their median until the parts are quick to sort.
fn sort_polling<T>(
    items: &mut [T],
    compare: impl Fn(&T, &T) -> Ordering + Copy,
    progress: &Progress,
) -> Result<()> {
    progress.tick(10 * items.len())?;
    if items.len() <= SORTED_AT_ONCE {
        items.sort_unstable_by(compare);
        return Ok(());
    }
    let (lower, _, higher) = items.select_nth_unstable_by(items.len() / 2, compare);
    sort_polling(lower, compare, progress)?;
    sort_polling(higher, compare, progress)
}

impl Tree {
    /// A test has no impurity to lower. So a grown survival tree is taken as a regression on its own risk scores:
    /// a node's impurity is their variance, and a feature's importance the share of it that its splits explain.
    pub(crate) fn with_pooled_impurities(&self, form: &Form) -> Result<Self> {
        let nodes = self.expand()?;
        nodes.compact(form, &collected(nodes.nodes.iter().map(|node| node.branch.is_some()))?, false)
    }
}

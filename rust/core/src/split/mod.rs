//! The search for the best cut of one node: screen fast, decide exactly.
//!
//! - A **line** is one drawn feature, read as the ranks of the node's rows. A feature with missing values
//!   gives two lines, one with them ranked highest and one lowest, and nothing else has to know of them.
//! - A **cut** of a line sends the rows of rank at most `cut` to the left.
//! - A **tally** sums each channel of the node's sketch over the left side of many cuts at once:
//!   [`tiny`] and [`pairs`] in small nodes, a [`histogram`] of [`buckets`] in large ones. Extra trees tally
//!   one [`random`] cut of each line.
//! - The [`screen`] turns tallies into approximate gains, and bounds on what lies between them.
//! - The [`scout`] runs those steps for a node, in the way that its [`strategy`] suits.
//! - The [`judge`] scores exactly whatever comes within rounding error of the best, and breaks ties.
//!
//! Since only the judge decides, the tree does not depend on the strategy or the instruction set. Left to
//! itself, the judge sorts a line and tries every cut: that serves whatever has no sketch, and is the
//! strategy that the tests hold the others to.

mod buckets;
mod draw;
mod histogram;
mod judge;
mod line;
mod pairs;
mod random;
mod reader;
mod scout;
mod screen;
mod sparse;
mod strategy;
mod tiny;

pub(crate) use draw::FeatureDraw;
pub(crate) use judge::{Cut, Limits};
pub(crate) use line::Missing;
pub(crate) use reader::{Columns, Reordered};
pub use strategy::force;

use self::judge::{Judge, Sweep};
use self::scout::Scout;
use self::strategy::Strategy;
use crate::Result;
use crate::criterion::Criterion;
use crate::data::{Rows, Threshold};
use crate::run::Pulse;

/// The buffers of the search, which one thread keeps from node to node.
#[derive(Default)]
pub(crate) struct Search {
    scout: Scout,
    sweep: Sweep,
}

impl Search {
    /// The best allowed cut among the drawn features. The criterion has loaded the rows.
    #[inline(always)]
    pub fn best_cut<C: Criterion>(
        &mut self,
        columns: &Columns,
        rows: &Rows,
        criterion: &mut C,
        limits: &Limits,
        draw: &mut FeatureDraw,
        pulse: &Pulse,
    ) -> Result<Option<Cut>> {
        let (scout, cost) = (&mut self.scout, rows.len * criterion.width());
        pulse.tick((cost + 1) * draw.wanted().min(64) + draw.wanted())?;
        let strategy = Strategy::choose(rows.len, cost.saturating_mul(draw.wanted()), columns.is_dense());
        scout.begin(columns, rows, draw, limits)?;
        let has_one_parting = strategy == Strategy::Pairs && rows.len == 2 && limits.monotonic.is_empty();
        let screens = !has_one_parting && scout.sketch(strategy, rows, criterion, limits)?;

        let judge = &mut Judge::new(criterion, rows, limits, &mut self.sweep, pulse);
        match strategy {
            _ if limits.random_cuts => scout.random_cuts(strategy, columns, draw, judge, screens)?,
            _ if has_one_parting => scout.first_line(columns, draw, judge)?,
            Strategy::Pairs if screens => scout.all_at_once(columns, draw, judge)?,
            _ => scout.one_by_one(columns, draw, judge, screens)?,
        }

        let Some(mut cut) = judge.best else { return Ok(None) };
        if !cut.line.is_dense() {
            cut.line.slot = 0;
            scout.reader.spell_out(columns, rows, &cut.line, &mut scout.slots);
        }
        Ok(Some(cut))
    }

    /// The threshold of the random cut that [`Self::best_cut`] just returned.
    pub fn drawn_threshold(&self) -> Threshold {
        self.scout.random.threshold
    }

    /// The ranks of the cut that [`Self::best_cut`] just returned.
    #[inline]
    pub fn ranks(&self, cut: &Cut) -> &[i32] {
        self.scout.slots.of(&cut.line)
    }
}

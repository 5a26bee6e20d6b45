//! The search for the best cut of one node: screen fast, decide exactly.
//!
//! - A **line** is one drawn feature, read as the ranks of the node's rows. A feature with missing values
//!   gives two lines, one with them ranked highest and one lowest, and nothing else has to know of them.
//! - A **cut** of a line sends the rows of rank at most `cut` to the left.
//! - A **tally** sums each channel of the node's [`Sketch`] over the left side of many cuts at once:
//!   [`pairs`] in small nodes, [`buckets`] in large ones.
//! - The [`screen`] turns tallies into approximate gains, and bounds on what lies between them.
//! - The [`judge`] scores exactly whatever comes within rounding error of the best, and breaks ties.
//!
//! Since only the judge decides, the tree does not depend on the strategy or the instruction set. Left to
//! itself, the judge sorts a line and tries every cut: that serves whatever has no sketch, and is the
//! strategy that the tests hold the others to.

mod buckets;
mod draw;
mod judge;
mod line;
mod pairs;
mod reader;
mod screen;
mod sparse;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub(crate) use draw::FeatureDraw;
pub(crate) use judge::{Cut, Limits};
pub(crate) use line::Missing;
pub(crate) use reader::{Columns, Reordered};

use self::buckets::Buckets;
use self::judge::{Judge, Sweep};
use self::line::Slots;
use self::pairs::Pairs;
use self::reader::Reader;
use self::screen::Screen;
use crate::criterion::{Criterion, Sketch};
use crate::data::Rows;
use crate::run::Pulse;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Pairs = 1,
    Buckets,
    Sort,
}

static FORCED: AtomicU8 = AtomicU8::new(0);

/// Makes the whole process use one strategy wherever it applies, for tests and benchmarks.
pub fn force(strategy: Option<&str>) -> Result<()> {
    let code = match strategy {
        None => 0,
        Some("pairs") => Strategy::Pairs as u8,
        Some("buckets") => Strategy::Buckets as u8,
        Some("sort") => Strategy::Sort as u8,
        Some(name) => return Err(Error::Invalid(format!("there is no strategy {name:?}"))),
    };
    FORCED.store(code, Relaxed);
    Ok(())
}

impl Strategy {
    #[inline]
    fn for_node(len: usize) -> Self {
        match FORCED.load(Relaxed) {
            0 | 1 if len <= pairs::MAX_ROWS => Self::Pairs,
            0 | 2 => Self::Buckets,
            _ => Self::Sort,
        }
    }
}

/// The buffers of the search, which one thread keeps from node to node.
#[derive(Default)]
pub(crate) struct Search {
    lines: LineSearch,
    sweep: Sweep,
}

/// The part that puts cuts before the judge.
#[derive(Default)]
struct LineSearch {
    reader: Reader,
    slots: Slots,
    sketch: Sketch,
    screen: Screen,
    pairs: Pairs,
    buckets: Buckets,
}

impl Search {
    /// The best allowed cut among the drawn features. The criterion has loaded the rows.
    pub fn best_cut<C: Criterion>(
        &mut self,
        columns: &Columns,
        rows: &Rows,
        criterion: &mut C,
        limits: &Limits,
        draw: &mut FeatureDraw,
        pulse: &Pulse,
    ) -> Result<Option<Cut>> {
        let lines = &mut self.lines;
        pulse.tick(rows.len * draw.wanted().min(64))?;
        lines.reader.begin(columns, rows, draw.wanted())?;
        lines.slots.begin(rows.len);
        lines.sketch.counts_rows = limits.min_rows > 1;
        let strategy = Strategy::for_node(rows.len);
        let has_one_parting = rows.len == 2 && limits.monotonic.is_empty() && strategy == Strategy::Pairs;
        // Rounded weights cannot tell which cuts meet a limit on the weight.
        let screens = strategy != Strategy::Sort
            && !(limits.random_cuts || has_one_parting)
            && (limits.min_weight == 0.0 || rows.counts.is_some())
            && criterion.sketch(rows, &mut lines.sketch)?;
        lines.screen.begin(limits);

        let judge = &mut Judge::new(criterion, rows, limits, &mut self.sweep);
        if limits.random_cuts {
            lines.random_cuts(columns, draw, judge, pulse)?;
        } else if has_one_parting {
            lines.first_line(columns, draw, judge)?;
        } else if screens && strategy == Strategy::Pairs {
            lines.all_at_once(columns, draw, judge)?;
        } else {
            lines.one_by_one(columns, draw, judge, screens, pulse)?;
        }

        let Some(mut cut) = judge.best else { return Ok(None) };
        if cut.line.slot.is_none() {
            cut.line.slot = Some(lines.reader.spell_out(columns, rows, &cut.line, &mut lines.slots)?);
        }
        Ok(Some(cut))
    }

    /// The ranks of the cut that [`Self::best_cut`] just returned.
    #[inline]
    pub fn ranks(&self, cut: &Cut) -> &[i32] {
        self.lines.slots.of(&cut.line)
    }
}

impl LineSearch {
    /// Two rows: every line parts them alike, and the first wins the tie.
    fn first_line<C: Criterion>(
        &mut self,
        columns: &Columns,
        draw: &mut FeatureDraw,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        let Self { reader, slots, .. } = self;
        slots.provide(2)?;
        let Some(line) = reader.next_line(columns, judge.rows, draw, 0, slots) else { return Ok(()) };
        if C::REFUSES_CUTS || judge.limits.min_weight > 0.0 {
            judge.try_cut(&line, slots.of(&line), line.low);
        } else {
            judge.take_last(&line, slots.of(&line), line.low);
        }
        reader.skip_lines(columns, judge.rows, draw, 1, slots);
        Ok(())
    }

    /// A small node keeps all its lines, and screens them together.
    fn all_at_once<C: Criterion>(
        &mut self,
        columns: &Columns,
        draw: &mut FeatureDraw,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        let Self { reader, slots, sketch, screen, pairs, .. } = self;
        pairs.read(reader, columns, judge.rows, judge.limits, draw, slots)?;
        for line in pairs.constrained() {
            judge.try_line(line, reader.source(line, slots))?;
        }
        pairs.decide(slots, sketch, screen, judge)
    }

    /// A large node keeps only the lines that may still win.
    fn one_by_one<C: Criterion>(
        &mut self,
        columns: &Columns,
        draw: &mut FeatureDraw,
        judge: &mut Judge<C>,
        screens: bool,
        pulse: &Pulse,
    ) -> Result<()> {
        let Self { reader, slots, sketch, screen, buckets, .. } = self;
        let (rows, mut twin) = (judge.rows, None);
        buckets.begin();
        loop {
            let slot = slots.vacant([judge.slot_held(), buckets.slot_held()])?;
            let twin_line = twin.map(|line| reader.send_missing_left(rows, line, slot, slots));
            let Some(line) = twin_line.or_else(|| reader.next_line(columns, rows, draw, slot, slots)) else {
                break;
            };
            twin = line.has_twin().then_some(line);
            if screens
                && line.slot.is_some()
                && !judge.limits.constrains(line.feature)
                && buckets.suits(sketch, &line, rows.len)
            {
                buckets.add(line, slots, sketch, screen, judge)?;
            } else {
                judge.try_line(&line, reader.source(&line, slots))?;
            }
            pulse.tick(rows.len)?;
        }
        buckets.decide(slots, sketch, judge)
    }

    /// Extra trees: one random cut of each line.
    fn random_cuts<C: Criterion>(
        &mut self,
        columns: &Columns,
        draw: &mut FeatureDraw,
        judge: &mut Judge<C>,
        pulse: &Pulse,
    ) -> Result<()> {
        let (Self { reader, slots, .. }, rows) = (self, judge.rows);
        loop {
            let slot = slots.vacant([judge.slot_held(), None])?;
            let Some(line) = reader.next_line(columns, rows, draw, slot, slots) else { return Ok(()) };
            let (threshold, cut, missing_left) =
                reader.draw_cut(columns, &line, slots, rows.len, &mut draw.random);
            let line = if missing_left { reader.send_missing_left(rows, line, slot, slots) } else { line };
            judge.try_drawn(&line, reader.source(&line, slots), cut, threshold);
            pulse.tick(rows.len)?;
        }
    }
}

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

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub(crate) use draw::FeatureDraw;
pub(crate) use judge::{Cut, Limits};
pub(crate) use line::Missing;
pub(crate) use reader::{Columns, Reordered};

use self::buckets::Buckets;
use self::judge::{Judge, Sweep};
use self::line::{Line, Slots, Source};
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
            0 if len <= 2 => Self::Sort,
            0 | 1 if len <= pairs::MAX_ROWS => Self::Pairs,
            0 | 2 => Self::Buckets,
            _ => Self::Sort,
        }
    }
}

/// The buffers of the search, which one thread keeps from node to node.
#[derive(Default)]
pub(crate) struct Search {
    reader: Reader,
    slots: Slots,
    sketch: Sketch,
    screen: Screen,
    pairs: Pairs,
    buckets: Buckets,
    sweep: Sweep,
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
        let Self { reader, slots, sketch, screen, pairs, buckets, sweep } = self;
        let mut strategy = Strategy::for_node(rows.len);
        sketch.counts_rows = limits.min_rows > 1;
        // Rounded weights cannot tell which cuts meet a limit on the weight.
        let screens = strategy != Strategy::Sort
            && !limits.random_cuts
            && (limits.min_weight == 0.0 || rows.counts.is_some());
        if screens && criterion.sketch(rows, sketch)? {
            screen.begin(limits);
        } else {
            strategy = Strategy::Sort;
        }
        reader.begin(columns, rows, draw.wanted())?;
        slots.begin(rows.len);
        pairs.begin();
        buckets.begin();
        let mut judge = Judge::new(criterion, rows, limits, sweep);

        let mut order = 0;
        while let Some(feature) = draw.next() {
            pulse.tick(rows.len)?;
            let free_slot = |judge: &Judge<C>, pairs: &Pairs, buckets: &Buckets, slots: &mut Slots| {
                slots.vacant(pairs.slots_held(), [judge.slot_held(), buckets.slot_held()])
            };
            let slot = free_slot(&judge, pairs, buckets, slots)?;
            let read = reader.read(columns, rows, feature, slot, slots.get_mut(slot))?;
            draw.record(read.is_some());
            let Some(mut line) = read else { continue };
            if limits.random_cuts {
                let (threshold, cut, missing_left) =
                    reader.draw_cut(columns, &line, slots, rows.len, &mut draw.random);
                let cut = if missing_left {
                    line = reader.send_missing_left(rows, line, slot, slots);
                    cut
                } else {
                    cut
                };
                order += 1;
                judge.try_drawn(&Line { order, ..line }, reader.source(&line, slots), cut, threshold);
                continue;
            }
            loop {
                order += 1;
                line.order = order;
                let screened = line.slot.is_some() && !limits.constrains(feature);
                match (strategy, reader.source(&line, slots)) {
                    (Strategy::Pairs, _) if screened => pairs.add(line),
                    (Strategy::Buckets, _) if screened && buckets.suits(sketch, &line, rows.len) => {
                        buckets.add(line, slots, sketch, screen, &mut judge)?
                    }
                    // Every line parts two rows alike, and the first wins the tie.
                    _ if rows.len == 2 && judge.best.is_some() => {}
                    (_, Source::Dense(ranks)) if line.low + 1 == line.high => {
                        judge.try_cut(&line, ranks, line.low)
                    }
                    (_, Source::Dense(ranks)) => judge.try_all(&line, ranks, line.low..=line.high)?,
                    (_, Source::Sparse(entries, zero)) => judge.try_all_sparse(&line, entries, zero)?,
                }
                if line.missing != Missing::Right || line.low + 1 == line.high {
                    break;
                }
                let slot = free_slot(&judge, pairs, buckets, slots)?;
                line = reader.send_missing_left(rows, line, slot, slots);
            }
        }
        match strategy {
            Strategy::Pairs => pairs.decide(slots, sketch, screen, &mut judge)?,
            Strategy::Buckets => buckets.decide(slots, sketch, &mut judge)?,
            Strategy::Sort => {}
        }

        let Some(mut cut) = judge.best else { return Ok(None) };
        if cut.line.slot.is_none() {
            cut.line.slot = Some(reader.spell_out(columns, rows, &cut.line, slots)?);
        }
        Ok(Some(cut))
    }

    /// The ranks of the cut that [`Self::best_cut`] just returned.
    #[inline]
    pub fn ranks(&self, cut: &Cut) -> &[i32] {
        self.slots.of(&cut.line)
    }
}

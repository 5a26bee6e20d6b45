//! The search for the best cut of one node: screen fast, decide exactly.
//!
//! - A **line** is one drawn feature, read as the ranks of the node's rows. A feature with missing values
//!   gives two lines, one with them ranked highest and one lowest, and nothing else has to know of them.
//! - A **cut** of a line sends the rows of rank at most `cut` to the left.
//! - A **tally** sums each channel of the node's [`Sketch`] over the left side of many cuts at once:
//!   [`tiny`] and [`pairs`] in small nodes, a [`histogram`] of [`buckets`] in large ones. Extra trees tally
//!   one [`random`] cut of each line.
//! - The [`screen`] turns tallies into approximate gains, and bounds on what lies between them.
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
mod screen;
mod sparse;
mod tiny;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub(crate) use draw::FeatureDraw;
pub(crate) use judge::{Cut, Limits};
pub(crate) use line::Missing;
pub(crate) use reader::{Columns, Reordered};

use self::buckets::Buckets;
use self::histogram::Layout;
use self::judge::{Judge, Sweep};
use self::line::{Line, Slots};
use self::pairs::Pairs;
use self::random::RandomCuts;
use self::reader::Reader;
use self::screen::Screen;
use self::tiny::Tiny;
use crate::criterion::{Criterion, Sketch};
use crate::data::{Rows, Threshold};
use crate::run::Pulse;
use crate::simd::*;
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

/// A node reads all its lines at once only if lines x rows x classes or outputs is at most this.
const MAX_CELLS: usize = 1 << 19;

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
    lines: Vec<Line>,
    random: RandomCuts,
    reader: Reader,
    slots: Slots,
    sketch: Sketch,
    screen: Screen,
    tiny: Tiny,
    pairs: Pairs,
    buckets: Buckets,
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
        let lines = &mut self.lines;
        let cost = rows.len * criterion.width();
        pulse.tick((cost + 1) * draw.wanted().min(64) + draw.wanted())?;
        lines.reader.begin(columns, rows, draw.wanted())?;
        lines.slots.begin(rows.len);
        let strategy = match Strategy::for_node(rows.len) {
            Strategy::Pairs if cost.saturating_mul(draw.wanted()) > MAX_CELLS => Strategy::Buckets,
            Strategy::Pairs if rows.len > pairs::FEW_ROWS && !columns.is_dense() => Strategy::Buckets,
            strategy => strategy,
        };
        let is_small = strategy == Strategy::Pairs;
        let has_one_parting = is_small && rows.len == 2 && limits.monotonic.is_empty();
        lines.sketch.counts_rows = limits.min_rows > 1;
        lines.sketch.bounds = !is_small || (rows.len > pairs::FEW_ROWS && !limits.random_cuts);
        // Rounded weights cannot tell which cuts meet a limit on the weight.
        let screens =
            if is_small { !has_one_parting } else { strategy == Strategy::Buckets && !limits.random_cuts }
                && (limits.min_weight == 0.0 || rows.counts.is_some())
                && criterion.sketch(rows, &mut lines.sketch)?;
        lines.screen.begin(limits);

        let judge = &mut Judge::new(criterion, rows, limits, &mut self.sweep, pulse);
        if limits.random_cuts {
            let LineSearch { random, reader, slots, lines, sketch, screen, .. } = lines;
            if is_small && limits.monotonic.is_empty() && reader.is_plain(columns) {
                random.read(reader, (columns, rows), draw, slots, lines)?;
                random.decide(lines, slots, screens.then_some(sketch), screen, judge)?;
            } else {
                random.one_by_one(reader, slots, columns, draw, judge)?;
            }
        } else if has_one_parting {
            lines.first_line(columns, draw, judge)?;
        } else if is_small && screens {
            lines.all_at_once(columns, draw, judge)?;
        } else {
            lines.one_by_one(columns, draw, judge, screens)?;
        }

        let Some(mut cut) = judge.best else { return Ok(None) };
        if !cut.line.is_dense() {
            cut.line.slot = 0;
            lines.reader.spell_out(columns, rows, &cut.line, &mut lines.slots);
        }
        Ok(Some(cut))
    }

    /// The threshold of the random cut that [`Self::best_cut`] just returned.
    pub fn drawn_threshold(&self) -> Threshold {
        self.lines.random.threshold
    }

    /// The ranks of the cut that [`Self::best_cut`] just returned.
    #[inline]
    pub fn ranks(&self, cut: &Cut) -> &[i32] {
        self.lines.slots.of(&cut.line)
    }
}

impl LineSearch {
    /// Reads up to `most` features.
    #[inline(always)]
    fn read_lines(
        &mut self,
        columns: &Columns,
        rows: &Rows,
        draw: &mut FeatureDraw,
        most: usize,
    ) -> Result<()> {
        self.reader.read_lines(
            (columns, rows),
            draw,
            most,
            (&mut self.slots, &mut self.lines),
            None::<fn(&mut _)>,
        )
    }

    /// Two rows: every line parts them alike, and the first wins the tie.
    #[inline(always)]
    fn first_line<C: Criterion>(
        &mut self,
        columns: &Columns,
        draw: &mut FeatureDraw,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        self.read_lines(columns, judge.rows, draw, 1)?;
        if let Some(line) = self.lines.first() {
            let ranks = self.slots.of(line);
            let try_cut = if C::REFUSES_CUTS || judge.limits.min_weight > 0.0 {
                Judge::try_cut
            } else {
                Judge::take_last
            };
            try_cut(judge, line, ranks, ranks[0].min(ranks[1]));
        }
        Ok(())
    }

    /// A small node keeps all its lines, and tallies their cuts together, or those that a histogram leaves.
    #[inline(always)]
    fn all_at_once<C: Criterion>(
        &mut self,
        columns: &Columns,
        draw: &mut FeatureDraw,
        judge: &mut Judge<C>,
    ) -> Result<()> {
        #[inline(always)]
        fn is_listed_whole(line: &Line, rows: &Rows, limits: &Limits) -> bool {
            (rows.len <= pairs::FEW_ROWS || line.high - line.low <= pairs::FEW_CUTS)
                && !limits.constrains(line.feature)
        }
        #[simd]
        fn list_whole<S: Simd>(
            simd: S,
            pairs: &mut Pairs,
            lines: &[Line],
            slots: &Slots,
            rows: &Rows,
            limits: &Limits,
        ) {
            for line in lines.iter().filter(|line| is_listed_whole(line, rows, limits)) {
                pairs.add_line(simd, line, slots, rows.len);
            }
        }
        let (rows, limits) = (judge.rows, judge.limits);
        self.read_lines(columns, rows, draw, draw.wanted())?;
        let Self { lines, reader, slots, sketch, screen, tiny, pairs, buckets, .. } = self;
        if Tiny::suits(sketch, rows.len) && limits.monotonic.is_empty() {
            return tiny.decide(lines, slots, sketch, screen, judge);
        }
        pairs.begin(lines.len() + 1, rows.len)?;
        vectorized!(rows.level, list_whole(pairs, lines, slots, rows, limits));
        if rows.len > pairs::FEW_ROWS || !limits.monotonic.is_empty() {
            buckets.begin();
            for line in lines.iter().filter(|line| !is_listed_whole(line, rows, limits)) {
                match layout_for(line, sketch, judge) {
                    Some(layout) => buckets.add(rows, line, &layout, slots.of(line), sketch, screen)?,
                    None => judge.try_line(line, reader.source(line, slots))?,
                }
            }
            if let Some((slot, cut)) = buckets.only_cut().filter(|_| pairs.is_empty()) {
                judge.take_last(Line::in_slot(lines, slot), slots.get(slot), cut);
                return Ok(());
            }
            pairs.add_hopes(rows.level, buckets, sketch, slots, rows.len);
        }
        pairs.decide(lines, slots, sketch, screen, judge)
    }

    /// A large node keeps only the lines that may still win: the judge's best, and one with hopes.
    fn one_by_one<C: Criterion>(
        &mut self,
        columns: &Columns,
        draw: &mut FeatureDraw,
        judge: &mut Judge<C>,
        screens: bool,
    ) -> Result<()> {
        let Self { lines, reader, slots, sketch, screen, buckets, .. } = self;
        let (rows, mut twin) = (judge.rows, None);
        let refine =
            |buckets: &mut Buckets, line: &Line, slots: &Slots, judge: &mut Judge<C>| -> Result<()> {
                for (_, span) in buckets.spans(sketch).take_while(|&(slot, _)| slot == line.slot) {
                    judge.try_span(line, slots.of(line), span)?;
                }
                buckets.forget(line.slot);
                Ok(())
            };
        buckets.begin();
        lines.resize(3, Line::default());
        loop {
            let slot = slots.vacant([judge.slot_held(), buckets.hopeful().map(|[first, _]| first)])?;
            let twin_line = twin.map(|line| reader.send_missing_left(rows, line, slot, slots));
            let Some(line) = twin_line.or_else(|| reader.next_line(columns, rows, draw, slot, slots)) else {
                break;
            };
            (twin, lines[slot as usize]) = (line.has_twin().then_some(line), line);
            match screens.then(|| layout_for(&line, sketch, judge)).flatten() {
                Some(layout) => buckets.add(rows, &line, &layout, slots.of(&line), sketch, screen)?,
                None => judge.try_line(&line, reader.source(&line, slots))?,
            }
            if let Some([first, _]) = buckets.hopeful().filter(|[first, last]| first != last) {
                refine(buckets, &lines[first as usize], slots, judge)?;
            }
            judge.pulse.tick(rows.len)?;
        }
        match (buckets.only_cut(), buckets.hopeful()) {
            (Some((slot, cut)), _) => judge.take_last(&lines[slot as usize], slots.get(slot), cut),
            (None, Some([slot, _])) => refine(buckets, &lines[slot as usize], slots, judge)?,
            (None, None) => {}
        }
        Ok(())
    }
}

/// The buckets of a line, unless it is left to the judge.
#[inline]
fn layout_for<C: Criterion>(line: &Line, sketch: &Sketch, judge: &Judge<C>) -> Option<Layout> {
    let layout = (line.is_dense() && !judge.limits.constrains(line.feature))
        .then(|| Layout::new(line, judge.rows.len));
    layout.filter(|layout| layout.suits(sketch, judge.rows.len))
}

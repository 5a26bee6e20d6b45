//! Reads a node's lines, screens their cuts, and puts those that may be best before the judge.

use super::buckets::Buckets;
use super::histogram::Layout;
use super::judge::Judge;
use super::line::{Line, Slots};
use super::pairs::{self, Pairs};
use super::random::RandomCuts;
use super::reader::Reader;
use super::screen::Screen;
use super::strategy::Strategy;
use super::tiny::Tiny;
use super::{Columns, FeatureDraw, Limits};
use crate::Result;
use crate::criterion::{Criterion, Sketch};
use crate::data::Rows;
use crate::simd::*;

#[derive(Default)]
pub(super) struct Scout {
    lines: Vec<Line>,
    pub random: RandomCuts,
    pub reader: Reader,
    pub slots: Slots,
    sketch: Sketch,
    screen: Screen,
    tiny: Tiny,
    pairs: Pairs,
    buckets: Buckets,
}

impl Scout {
    #[inline(always)]
    pub fn begin(
        &mut self,
        columns: &Columns,
        rows: &Rows,
        draw: &FeatureDraw,
        limits: &Limits,
    ) -> Result<()> {
        self.slots.begin(rows.len);
        self.screen.begin(limits);
        self.reader.begin(columns, rows, draw.wanted())
    }

    /// Sketches the node, and returns whether the screens can be used.
    #[inline(always)]
    pub fn sketch<C: Criterion>(
        &mut self,
        strategy: Strategy,
        rows: &Rows,
        criterion: &C,
        limits: &Limits,
    ) -> Result<bool> {
        self.sketch.counts_rows = limits.min_rows > 1;
        self.sketch.bounds = match strategy {
            // Rounded weights cannot tell which cuts meet a limit on the weight.
            _ if limits.min_weight > 0.0 && rows.counts.is_none() => return Ok(false),
            Strategy::Pairs => rows.len > pairs::FEW_ROWS && !limits.random_cuts,
            Strategy::Buckets if !limits.random_cuts => true,
            Strategy::Buckets | Strategy::Sort => return Ok(false),
        };
        criterion.sketch(rows, &mut self.sketch)
    }

    #[inline(always)]
    pub fn random_cuts<C: Criterion>(
        &mut self,
        strategy: Strategy,
        columns: &Columns,
        draw: &mut FeatureDraw,
        judge: &mut Judge<C>,
        screens: bool,
    ) -> Result<()> {
        let Self { random, reader, slots, lines, sketch, screen, .. } = self;
        if strategy != Strategy::Pairs || !judge.limits.monotonic.is_empty() || !reader.is_plain(columns) {
            return random.one_by_one(reader, slots, columns, draw, judge);
        }
        random.read(reader, (columns, judge.rows), draw, slots, lines)?;
        random.decide(lines, slots, screens.then_some(sketch), screen, judge)
    }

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
    pub fn first_line<C: Criterion>(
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
    pub fn all_at_once<C: Criterion>(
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
    pub fn one_by_one<C: Criterion>(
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

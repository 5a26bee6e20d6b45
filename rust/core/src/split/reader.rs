//! Reads a feature of a node as a [`Line`], from dense or sparse ranks.

use super::FeatureDraw;
use super::line::{Line, Missing, Slots, Source};

use super::sparse::SparseReader;
use crate::data::{RankRows, Ranks, Route, Rows, Scale, Table};
use crate::error::{Result, lengthen};
use crate::random::Xorshift;

use crate::simd::*;
use crate::sort::Keyed;

/// A sparse feature is read densely once one row in this many is not zero.
const DENSE_ENOUGH: usize = 16;

/// One tree's own ranks for the levels of a categorical feature.
pub(crate) struct Reordered {
    pub feature: u32,
    /// The new rank for each rank of the table, missing included.
    pub ranks: Vec<i32>,
    pub scale: Scale,
}

/// The table as one tree sees it.
pub(crate) struct Columns<'a> {
    pub table: &'a Table,
    /// By rising feature.
    reordered: Vec<Reordered>,
    /// For each feature up to the last reordered one: its place in `reordered` plus one, or zero.
    places: Vec<u32>,
}

impl<'a> Columns<'a> {
    pub fn new(table: &'a Table, reordered: Vec<Reordered>) -> Self {
        let mut places = vec![0; reordered.last().map_or(0, |last| last.feature as usize + 1)];
        reordered.iter().zip(1..).for_each(|(reordered, place)| places[reordered.feature as usize] = place);
        Self { table, places, reordered }
    }

    #[inline]
    pub fn is_dense(&self) -> bool {
        matches!(self.table.ranks, Ranks::Dense(_))
    }

    /// Whether gathered ranks are final as they are: none is missing or reordered.
    #[inline(always)]
    fn are_plain(&self, rows: &RankRows) -> bool {
        self.reordered.is_empty() && !rows.table_has_missing()
    }

    #[inline(always)]
    fn reordered(&self, feature: u32) -> Option<&Reordered> {
        self.reordered.get((*self.places.get(feature as usize)? as usize).wrapping_sub(1))
    }

    #[inline]
    pub fn scale(&self, feature: u32) -> &Scale {
        self.reordered(feature).map_or(&self.table.scales[feature as usize], |reordered| &reordered.scale)
    }
}

#[derive(Default)]
pub(super) struct Reader {
    route: Route,
    sparse: SparseReader,
    /// The lowest and the highest rank of each feature, after all were gathered.
    ends: Vec<[i32; 2]>,
}

impl Reader {
    #[inline(always)]
    pub fn begin(&mut self, columns: &Columns, rows: &Rows, wanted: usize) -> Result<()> {
        match &columns.table.ranks {
            Ranks::Dense(dense) => dense.route(rows, &mut self.route),
            Ranks::Sparse(sparse) => self.sparse.begin(sparse, rows, columns.table.rows(), wanted),
        }
    }

    /// Draws until a feature varies in the node, and reads it into a slot with missing values on the right.
    #[inline]
    pub fn next_line(
        &mut self,
        columns: &Columns,
        rows: &Rows,
        draw: &mut FeatureDraw,
        slot: u32,
        slots: &mut Slots,
    ) -> Option<Line> {
        vectorized!(rows.level, next_line(self, columns, rows, draw, slot, slots))
    }

    /// Whether the node can be read at once, from [plain](Columns::are_plain) columns.
    #[inline(always)]
    pub fn is_plain(&self, columns: &Columns) -> bool {
        rank_rows(&self.route, columns).is_some_and(|rows| columns.are_plain(&rows))
    }

    /// Reads the first `most` lines and their twins into a slot each, and finishes the draws. `found` is called
    /// for each feature that varies as it is drawn, provided that the node [is plain](Self::is_plain).
    #[inline(always)]
    pub fn read_lines(
        &mut self,
        (columns, rows): (&Columns, &Rows),
        draw: &mut FeatureDraw,
        most: usize,
        (slots, lines): (&mut Slots, &mut Vec<Line>),
        mut found: Option<impl FnMut(&mut Xorshift)>,
    ) -> Result<()> {
        lines.clear();
        slots.provide(2 * most + 3)?;
        let reads_all = draw.wants_every_feature() && most > 1 && self.is_plain(columns);
        if let (Ranks::Dense(dense), false) = (&columns.table.ranks, reads_all) {
            dense.compare_rows(rows.level, draw.wanted(), &mut self.route)?;
        }
        let Self { route, ends, .. } = self;
        if let Some(table) = rank_rows(route, columns) {
            if reads_all {
                lengthen(ends, table.padded_features())?;
                table.gather_all(rows.level, slots.get_mut(0), ends);
                let features = draw.finish(
                    true,
                    #[inline(always)]
                    |feature| ends[feature as usize][0] < ends[feature as usize][1],
                    found.as_mut(),
                );
                lines.extend(features.iter().rev().enumerate().map(|(place, &feature)| {
                    let [low, high] = ends[feature as usize];
                    Line { low, high, ..Line::new(feature, place as u32, feature) }
                }));
            } else {
                let wants_ends = found.is_some();
                let features = draw.finish(
                    table.knows_differences(),
                    #[inline(always)]
                    |feature| table.varies(feature as usize),
                    found.as_mut(),
                );
                let features = &features[features.len().saturating_sub(most)..];
                vectorized!(
                    rows.level,
                    read_features(&table, (columns, rows, wants_ends), features, slots, lines)
                );
            }
            return Ok(());
        }
        while let Some(mut line) = self.next_line(columns, rows, draw, lines.len() as u32, slots) {
            if !line.is_dense() {
                line.slot = lines.len() as u32;
                self.spell_out(columns, rows, &line, slots);
            }
            if line.order < 2 * most as u32 {
                keep(rows, line, slots, lines);
            }
        }
        Ok(())
    }

    /// Turns the line just read into the one with missing values on the left.
    #[inline]
    pub fn send_missing_left(&mut self, rows: &Rows, line: Line, slot: u32, slots: &mut Slots) -> Line {
        if line.is_dense() {
            return dense_twin(rows, line, slot, slots);
        }
        let missing = (line.high - line.low) as u32;
        for entry in &mut self.sparse.entries[..self.sparse.found] {
            *entry = Keyed::new(if entry.key() == missing { 0 } else { entry.key() + 1 }, entry.row());
        }
        line.twin(Line::SPARSE)
    }

    /// The ranks of the line just read.
    #[inline]
    pub fn source<'a>(&'a mut self, line: &Line, slots: &'a Slots) -> Source<'a> {
        if line.is_dense() {
            Source::Dense(slots.of(line))
        } else {
            Source::Sparse(&mut self.sparse.entries[..self.sparse.found], self.sparse.zero)
        }
    }

    /// Writes every rank of a line that was read as sparse to the slot that it has since been given.
    pub fn spell_out(&mut self, columns: &Columns, rows: &Rows, line: &Line, slots: &mut Slots) {
        let slot = line.slot;
        if let Ranks::Sparse(sparse) = &columns.table.ranks {
            self.sparse.collect(sparse, rows, line.feature);
            self.sparse.spell_out(rows, slots.get_mut(slot));
        }
        if line.missing != Missing::None {
            let rank = if line.missing == Missing::Left { line.low } else { line.high };
            vectorized!(
                rows.level,
                replace(slots.get_mut(slot), rows.len, columns.scale(line.feature).missing_rank(), rank)
            );
        }
    }
}

#[simd]
fn next_line<S: Simd>(
    simd: S,
    reader: &mut Reader,
    columns: &Columns,
    rows: &Rows,
    draw: &mut FeatureDraw,
    slot: u32,
    slots: &mut Slots,
) -> Option<Line> {
    let ranks = slots.get_mut(slot);
    loop {
        let feature = draw.next()?;
        let line = Line::new(feature, draw.varying(), slot);
        let (low, high) = match &columns.table.ranks {
            Ranks::Dense(dense) => dense.gather(simd, &reader.route, feature as usize, ranks),
            Ranks::Sparse(sparse) if !reader.sparse.collect(sparse, rows, feature) => (0, 0),
            Ranks::Sparse(_) if reader.sparse.found * DENSE_ENOUGH < rows.len => {
                draw.record(true);
                return Some(reader.sparse.line(line, columns.scale(feature).missing_rank()));
            }
            Ranks::Sparse(_) => reader.sparse.spell_out(rows, ranks),
        };
        let line = finish(simd, columns, Line { low, high, ..line }, ranks, rows.len);
        draw.record(line.low < line.high);
        if line.low < line.high {
            return Some(line);
        }
    }
}

/// The node's rows, if it can tell from them which features vary. It can then draw before it reads.
#[inline(always)]
fn rank_rows<'a>(route: &'a Route, columns: &'a Columns) -> Option<RankRows<'a>> {
    match &columns.table.ranks {
        Ranks::Dense(dense) => dense.rows_along(route),
        Ranks::Sparse(_) => None,
    }
}

/// Reads features that vary, last to first.
#[simd]
fn read_features<S: Simd>(
    simd: S,
    table: &RankRows,
    node: (&Columns, &Rows, bool),
    features: &[u32],
    slots: &mut Slots,
    lines: &mut Vec<Line>,
) {
    let ((columns, rows, wants_ends), table) = (node, *table);
    let features = features.iter().rev().enumerate().map(|(place, &feature)| (feature, place as u32));
    let is_plain = columns.are_plain(&table);
    if is_plain && rows.len <= LANES && !wants_ends {
        // All of a vector's cuts are tallied anyway, so its range is not worth finding.
        for ((feature, _), ranks) in features.clone().zip(slots.get_mut(0).as_chunks_mut().0) {
            table.first_vector(simd, feature as usize).store_array(ranks);
        }
        return lines.extend(features.map(|(feature, place)| Line {
            high: table.highest(feature as usize),
            ..Line::new(feature, place, place)
        }));
    }
    for (feature, place) in features {
        let line = Line::new(feature, place, lines.len() as u32);
        let ranks = slots.get_mut(line.slot);
        let (low, high) = table.gather(simd, feature as usize, ranks);
        if is_plain {
            lines.push(Line { low, high, ..line });
        } else {
            keep(rows, finish(simd, columns, Line { low, high, ..line }, ranks, rows.len), slots, lines);
        }
    }
}

#[inline(always)]
fn keep(rows: &Rows, line: Line, slots: &mut Slots, lines: &mut Vec<Line>) {
    lines.push(line);
    if line.has_twin() {
        lines.push(dense_twin(rows, line, line.slot + 1, slots));
    }
}

/// Gives a line that was just gathered this tree's order of levels, and a place for missing values.
#[inline(always)]
fn finish<S: Simd>(simd: S, columns: &Columns, mut line: Line, ranks: &mut [i32], len: usize) -> Line {
    if let Some(reordered) = columns.reordered(line.feature).filter(|_| line.low < line.high) {
        (line.low, line.high) = reorder(simd, ranks, len, &reordered.ranks);
    }
    if line.low < line.high && line.high == columns.table.scales[line.feature as usize].missing_rank() {
        (line.high, line.missing) = (close_gap(simd, ranks, len, line.high), Missing::Right);
    }
    line
}

#[inline]
fn dense_twin(rows: &Rows, line: Line, slot: u32, slots: &mut Slots) -> Line {
    slots.copy(line.slot, slot);
    vectorized!(rows.level, replace(slots.get_mut(slot), rows.len, line.high, line.low - 1));
    line.twin(slot)
}

/// Maps the ranks, and returns the lowest and the highest.
#[simd]
fn reorder<S: Simd>(simd: S, ranks: &mut [i32], len: usize, new_ranks: &[i32]) -> (i32, i32) {
    let (mut low, mut high) = (Ints::splat(simd, i32::MAX), Ints::splat(simd, 0));
    for ranks in vectors_mut(ranks, len) {
        let mapped = Ints::from_fn(simd, |lane| new_ranks[ranks[lane] as usize]);
        (low, high) = (low.min(mapped), high.max(mapped));
        mapped.store_array(ranks);
    }
    (low.reduce_min(), high.reduce_max())
}

/// Moves missing values down to just above the node's highest other rank, and returns their new rank.
#[simd]
fn close_gap<S: Simd>(simd: S, ranks: &mut [i32], len: usize, missing: i32) -> i32 {
    let mut high = Ints::splat(simd, 0);
    for ranks in vectors(ranks, len) {
        high = high.max(only(ints(simd, ranks).simd_lt(missing), ints(simd, ranks)));
    }
    let rank = high.reduce_max() + 1;
    if rank < missing {
        replace(simd, ranks, len, missing, rank);
    }
    rank
}

#[simd]
fn replace<S: Simd>(simd: S, ranks: &mut [i32], len: usize, old: i32, new: i32) {
    for ranks in vectors_mut(ranks, len) {
        let vector = ints(simd, ranks);
        vector.simd_eq(old).select(Ints::splat(simd, new), vector).store_array(ranks);
    }
}

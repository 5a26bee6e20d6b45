//! As many rows and points as one set holds, and the ladders of their columns.

use std::ops::Range;

use super::Dependence;
use super::ladder::Ladder;
use super::set::{Set, WORD, WORDS};
use crate::error::{Result, lengthen, push};
use crate::{Matrix, Tree};

/// A longer axis is taken in pieces.
pub(super) const MOST_POINTS: usize = 4 * WORD;
const UNBUILT: u32 = u32::MAX;

/// The words of a set that hold the points of the last axis, those of any axis before it, and the rows.
pub(super) struct Layout {
    pub axes: [Range<usize>; 2],
    pub rows: Range<usize>,
}

impl Layout {
    pub fn new(question: &Dependence) -> Self {
        let mut words = question.axes.iter().rev().map(|axis| axis.len().min(MOST_POINTS).div_ceil(WORD));
        let (last, other) = (words.next().unwrap_or(0), words.next().unwrap_or(0));
        Self { axes: [0..last, last..last + other], rows: last + other..WORDS }
    }
}

pub(super) struct Tile<'a, 'm> {
    pub question: &'a Dependence<'a, 'm>,
    pub layout: &'a Layout,
    /// Places in the question's rows.
    pub rows: &'a [u32],
    /// Of the last axis, then of the one before it.
    pub points: [Range<usize>; 2],
}

impl Tile<'_, '_> {
    pub fn row_set(&self) -> Set {
        set_from(self.layout.rows.start, self.rows.len())
    }

    pub fn everyone(&self) -> Set {
        let mut set = self.row_set();
        for axis in 0..self.question.axes.len() {
            set.insert_difference(&self.point_set(axis), &Set::default());
        }
        set
    }

    fn point_set(&self, axis: usize) -> Set {
        set_from(self.layout.axes[axis].start, self.points[axis].len())
    }

    /// The matrix's rows, each with its number in a set.
    fn members(&self) -> impl Iterator<Item = (usize, usize)> {
        let rows = self.rows.iter().map(|&place| self.question.rows[place as usize] as usize);
        rows.zip(self.layout.rows.start * WORD..)
    }
}

fn set_from(word: usize, len: usize) -> Set {
    Set::of(word * WORD..word * WORD + len)
}

/// A feature gets its ladder when a split first asks for it.
#[derive(Default)]
pub(super) struct Ladders {
    /// The first row and the points of the tile, which the next job often has too.
    loaded: Option<(u32, [Range<usize>; 2])>,
    /// By column, as a split numbers it: a place in `built`.
    places: Vec<u32>,
    /// Those of one tree's level orders, then those of features, then spare ones from `used` on.
    pub built: Vec<Ladder>,
    used: usize,
    cells: Vec<(f64, usize)>,
    /// Of a sparse matrix: the feature, member and value of each entry, by feature.
    entries: Vec<(usize, usize, f64)>,
}

impl Ladders {
    pub fn load(&mut self, tile: &Tile) -> Result<()> {
        let loaded = (tile.rows[0], tile.points.clone());
        if self.loaded.replace(loaded.clone()) == Some(loaded) {
            return Ok(());
        }
        let (features, orders) = (tile.question.matrix.columns(), tile.question.forest.most_orders());
        lengthen(&mut self.places, features + orders)?;
        self.places[..features].fill(UNBUILT);
        self.places[features..].iter_mut().zip(0..).for_each(|(place, order)| *place = order);
        self.built.resize_with(self.built.len().max(orders), Ladder::default);
        self.used = orders;
        if let Matrix::Sparse(sparse) = tile.question.matrix {
            self.entries.clear();
            for (row, member) in tile.members() {
                for entry in sparse.span(row)? {
                    push(&mut self.entries, (sparse.index(entry, features)?, member, sparse.data[entry]))?;
                }
            }
            self.entries.sort_unstable_by_key(|entry| entry.0);
        }
        Ok(())
    }

    pub fn reorder(&mut self, tile: &Tile, tree: &Tree) -> Result<()> {
        for (index, order) in tree.parts().orders.iter().enumerate() {
            let levels = self.place(tile, order.feature as usize)?;
            let (ordered, features) = self.built.split_at_mut(levels);
            ordered[index].reorder(&features[0], order, &mut self.cells)?;
        }
        Ok(())
    }

    /// Where the ladder of a column is in `built`.
    #[inline(always)]
    pub fn place(&mut self, tile: &Tile, column: usize) -> Result<usize> {
        if self.places[column] == UNBUILT {
            self.build(tile, column)?;
        }
        Ok(self.places[column] as usize)
    }

    #[cold]
    fn build(&mut self, tile: &Tile, feature: usize) -> Result<()> {
        if self.used == self.built.len() {
            push(&mut self.built, Ladder::default())?;
        }
        let (ladder, cells) = (&mut self.built[self.used], &mut self.cells);
        (self.places[feature], self.used) = (self.used as u32, self.used + 1);
        for (index, axis) in tile.question.axes.iter().rev().enumerate() {
            if let Some(values) = axis.values_of(feature) {
                let values = tile.points[index].clone().map(|point| values[point]);
                cells.splice(.., values.zip(tile.layout.axes[index].start * WORD..));
                return ladder.build(tile.point_set(index), cells, Set::insert);
            }
        }
        let (matrix, rows) = (tile.question.matrix, tile.row_set());
        if !matches!(matrix, Matrix::Sparse(_)) {
            cells.splice(.., tile.members().map(|(row, member)| (matrix.get(row, feature), member)));
            return ladder.build(rows, cells, Set::insert);
        }
        // One cell stands for all the rows without an entry.
        const ABSENT: usize = usize::MAX;
        let entries = &self.entries[self.entries.partition_point(|entry| entry.0 < feature)..];
        let mut present = Set::default();
        cells.splice(.., [(0.0, ABSENT)]);
        for &(_, member, value) in entries.iter().take_while(|entry| entry.0 == feature).take(tile.rows.len())
        {
            present.insert(member);
            cells.push((value, member));
        }
        ladder.build(rows, cells, |set, who| match who {
            ABSENT => set.insert_difference(&rows, &present),
            member => set.insert(member),
        })
    }
}

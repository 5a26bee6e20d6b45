//! Drawing a node's features, and reading their ranks.

mod draw;
mod non_zeros;
mod pick;
mod reader;

pub(crate) use draw::FeatureDraw;
pub(super) use draw::Varying;
pub(super) use non_zeros::NonZeros;
pub(super) use pick::Picked;
pub(super) use reader::{Drawn, Reader};

use crate::data::{Distinct, Table};

/// One tree's own ranks for the levels of a categorical feature.
pub(crate) struct Reordered {
    pub feature: u32,
    /// The new rank for each rank of the table. Missing stays the highest.
    pub ranks: Vec<i32>,
    pub distinct: Distinct,
}

/// The table as one tree sees it.
pub(crate) struct Features<'a> {
    pub table: &'a Table,
    /// By rising feature.
    reordered: Vec<Reordered>,
    /// For each feature up to the last reordered one: its place in `reordered` plus one, or zero.
    places: Vec<u32>,
}

impl<'a> Features<'a> {
    pub fn new(table: &'a Table, reordered: Vec<Reordered>) -> Self {
        let mut places = vec![0; reordered.last().map_or(0, |last| last.feature as usize + 1)];
        reordered.iter().zip(1..).for_each(|(reordered, place)| places[reordered.feature as usize] = place);
        Self { table, places, reordered }
    }

    #[inline(always)]
    pub(super) fn reorders_any(&self) -> bool {
        !self.reordered.is_empty()
    }

    #[inline(always)]
    pub(super) fn reordered(&self, feature: u32) -> Option<&Reordered> {
        self.reordered.get((*self.places.get(feature as usize)? as usize).wrapping_sub(1))
    }

    #[inline(always)]
    pub(super) fn distinct(&self, feature: u32) -> &Distinct {
        self.reordered(feature)
            .map_or(&self.table.distinct[feature as usize], |reordered| &reordered.distinct)
    }
}

/// The lowest and the highest rank of the values that some rows have.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Extent {
    pub low: i32,
    pub high: i32,
    pub has_missing: bool,
}

impl Extent {
    #[inline(always)]
    pub fn varies(&self) -> bool {
        self.low < self.high + i32::from(self.has_missing)
    }
}

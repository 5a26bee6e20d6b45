//! Where rows end up in a tree, and where they would if one feature came from the next row.
//!
//! Changing a feature changes nothing until the path meets a split on it that the next row's value
//! leaves by the other side. So each row is walked once, and a *detour* starts only at such a split.
//! All rows of a block step down together without a branch, and then so do all their detours.

use crate::data::{Element, with_dense};
use crate::error::{Result, lengthen};
use crate::run::Pulse;
use crate::tree::{Link, Split};
use crate::{Matrix, Tree};

/// Up to this many columns, copying a row costs less than fetching only the values that its paths read.
const COPIED_COLUMNS: usize = 512;

#[derive(Clone, Copy, Default)]
pub(super) struct Detour {
    /// A place in the block.
    pub row: u32,
    /// The column that comes from the next row, as a split numbers it.
    pub column: u32,
    /// Where the detour has got to; in the end, a leaf.
    pub link: Link,
}

#[derive(Default)]
pub(super) struct Walker {
    values: Vec<f32>,
    paths: Paths,
}

#[derive(Default)]
struct Paths {
    links: Vec<Link>,
    detours: Vec<Detour>,
    /// The rows or detours that have not reached a leaf.
    moving: Vec<u32>,
    /// By row and column: whether a detour has started.
    started: Vec<bool>,
}

impl Walker {
    /// The leaf of each of `rows` but the last, which only lends its values, and all their detours.
    pub fn walk(
        &mut self,
        tree: &Tree,
        matrix: &Matrix,
        rows: &[u32],
        pulse: &Pulse,
    ) -> Result<(&[Link], &[Detour])> {
        let (features, orders) = (tree.shape().features, &tree.parts().orders);
        let columns = features + orders.len();
        let in_full =
            |index, row: usize| tree.goes_right(index, matrix.get(rows[row] as usize, tree.feature(index)));
        if columns > COPIED_COLUMNS {
            return self.paths.follow(tree, rows.len() - 1, |index, _, row| in_full(index, row), pulse);
        }
        lengthen(&mut self.values, rows.len() * columns)?;
        for (values, &row) in self.values.chunks_exact_mut(columns).zip(rows) {
            let (values, places) = values.split_at_mut(features);
            with_dense!(
                matrix,
                view => values.iter_mut().zip(view.row(row as usize)).for_each(|(value, cell)| *value = cell.to_f32()),
                sparse => {
                    values.fill(0.0);
                    for entry in sparse.span(row as usize)? {
                        values[sparse.index(entry, features)?] = sparse.data[entry] as f32;
                    }
                }
            );
            places
                .iter_mut()
                .zip(orders)
                .for_each(|(place, order)| *place = order.place(values[order.feature as usize]));
        }
        let (values, rows) = (&self.values[..rows.len() * columns], rows.len() - 1);
        let value = move |split: &Split, row| values[row * columns + split.column()];
        if tree.has_fine_splits() || values.iter().fold(false, |any, value| any | value.is_nan()) {
            let goes_right =
                |index, split: &Split, row| split.goes_right(value(split, row), || in_full(index, row));
            self.paths.follow(tree, rows, goes_right, pulse)
        } else {
            self.paths.follow(tree, rows, move |_, split, row| split.is_exceeded_by(value(split, row)), pulse)
        }
    }
}

impl Paths {
    /// Not inlined, so that its loops have the registers to themselves.
    #[inline(never)]
    fn follow(
        &mut self,
        tree: &Tree,
        rows: usize,
        goes_right: impl Fn(usize, &Split, usize) -> bool,
        pulse: &Pulse,
    ) -> Result<(&[Link], &[Detour])> {
        let (splits, columns) = (&tree.parts().splits[..], tree.shape().features + tree.parts().orders.len());
        let most_detours = rows * columns.min(tree.depth()) + 1;
        lengthen(&mut self.links, rows)?;
        lengthen(&mut self.detours, most_detours)?;
        lengthen(&mut self.moving, most_detours.max(rows))?;
        lengthen(&mut self.started, rows * columns)?;
        let (links, detours) = (&mut self.links[..rows], &mut self.detours[..]);
        let (moving, started) = (&mut self.moving[..], &mut self.started[..]);

        links.fill(tree.root());
        let mut count = 0;
        let unfinished = list_moving(moving, links.iter().copied());
        descend(&mut moving[..unfinished], pulse, |row| {
            let index = links[row].index();
            let split = &splits[index];
            let (own, lent) = (goes_right(index, split, row), goes_right(index, split, row + 1));
            let started = &mut started[row * columns + split.column()];
            let starts = (own != lent) & !*started;
            *started |= starts;
            let link = split.children[usize::from(lent)];
            detours[count] = Detour { row: row as u32, column: split.column() as u32, link };
            count += usize::from(starts);
            links[row] = split.children[usize::from(own)];
            links[row]
        })?;

        let detours = &mut detours[..count];
        detours
            .iter()
            .for_each(|detour| started[detour.row as usize * columns + detour.column as usize] = false);
        let unfinished = list_moving(moving, detours.iter().map(|detour| detour.link));
        descend(&mut moving[..unfinished], pulse, |detour| {
            let Detour { row, column, link } = &mut detours[detour];
            let split = &splits[link.index()];
            let row = *row as usize + usize::from(split.column() == *column as usize);
            *link = split.children[usize::from(goes_right(link.index(), split, row))];
            *link
        })?;
        Ok((links, detours))
    }
}

/// Lists the links that are not leaves, and returns their number.
fn list_moving(moving: &mut [u32], links: impl Iterator<Item = Link>) -> usize {
    links.enumerate().fold(0, |count, (index, link)| {
        moving[count] = index as u32;
        count + usize::from(!link.is_leaf())
    })
}

/// Steps every item in turn, until each has reached a leaf.
#[inline(always)]
fn descend(mut moving: &mut [u32], pulse: &Pulse, mut step: impl FnMut(usize) -> Link) -> Result<()> {
    while !moving.is_empty() {
        pulse.tick(moving.len() * 4)?;
        let mut kept = 0;
        for index in 0..moving.len() {
            let item = moving[index];
            moving[kept] = item;
            kept += usize::from(!step(item as usize).is_leaf());
        }
        moving = &mut moving[..kept];
    }
    Ok(())
}

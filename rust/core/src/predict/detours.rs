//! Where rows end up in a tree, and where they would if one feature came from the next row.
//!
//! Changing a feature changes nothing until the path meets a split on it that the next row's value
//! leaves by the other side. So each row is walked once, and a *detour* starts only at such a split.

use super::block::Block;
use super::descent::{FORKING, LENDING, TOGETHER};
use crate::error::{Result, lengthen};
use crate::tree::Link;
use crate::{Matrix, Tree};

#[derive(Clone, Copy, Default)]
pub(crate) struct Detour {
    /// A place in the block.
    pub row: u32,
    /// The column that comes from the next row, as a split numbers it.
    pub column: u32,
    pub leaf: Link,
}

#[derive(Default)]
pub(crate) struct Detours {
    leaves: Vec<Link>,
    detours: Vec<Detour>,
    /// By key: whether a detour has started. All false between walks.
    started: Vec<bool>,
}

impl Detours {
    /// The most rows that a block may hold, besides the last. It is quickest if about a third of them walk.
    pub const MAX_ROWS: usize = TOGETHER;

    /// The leaves and the detours of the rows at some `places` of the block. The last row only lends its values.
    pub fn walk(
        &mut self,
        block: &mut Block,
        tree: &Tree,
        matrix: &Matrix,
        places: impl ExactSizeIterator<Item = usize>,
    ) -> Result<(&[Link], &[Detour])> {
        let (rows, mut count) = (block.len() - 1, 0);
        lengthen(&mut self.leaves, rows)?;
        self.leaves.fill(tree.root());
        block.descend(tree, matrix, |descent, cells| {
            let (bits, steps) = (cells.column_bits(), (places.len() + 1) * tree.depth() + TOGETHER);
            let detour = |(key, leaf): (usize, Link)| Detour {
                row: (key >> bits) as u32,
                column: (key & ((1 << bits) - 1)) as u32,
                leaf,
            };
            lengthen(&mut descent.forks.keys, steps)?;
            lengthen(&mut descent.forks.links, steps)?;
            lengthen(&mut self.started, rows << bits)?;
            (descent.going.len, descent.forks.len) = (places.len(), 0);
            descent.going.keys.iter_mut().zip(places).for_each(|(key, row)| *key = (row << bits) as i32);
            descent.going.links.fill(0);
            descent.run::<FORKING>(cells);
            descent.arrived.iter().for_each(|(key, leaf)| self.leaves[key >> bits] = leaf);

            // Only the first fork on a column counts: after it, the detour has left the path.
            lengthen(&mut self.detours, descent.forks.len + 1)?;
            for first in (0..descent.forks.len).step_by(TOGETHER) {
                let (forks, mut going) = (first..descent.forks.len.min(first + TOGETHER), 0);
                for (&key, &link) in descent.forks.keys[forks.clone()].iter().zip(&descent.forks.links[forks])
                {
                    let is_first = !std::mem::replace(&mut self.started[key as usize], true);
                    (descent.going.keys[going], descent.going.links[going]) = (key, link);
                    self.detours[count] = detour((key as usize, Link::from_lane(link)));
                    going += usize::from(is_first & (link >= 0));
                    count += usize::from(is_first & (link < 0));
                }
                descent.going.len = going;
                descent.run::<LENDING>(cells);
                self.detours[count..]
                    .iter_mut()
                    .zip(descent.arrived.iter())
                    .for_each(|(slot, arrival)| *slot = detour(arrival));
                count += going;
            }
            descent.forks.iter().for_each(|(key, _)| self.started[key] = false);
            Ok(())
        })?;
        Ok((&self.leaves[..rows], &self.detours[..count]))
    }
}

//! Takes a tile down the trees, and adds each leaf's value for the rows and points that reach it.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::mask64x8;

use super::set::{Set, WORD, WORDS};
use super::tile::{Ladders, MOST_POINTS, Tile};
use crate::Tree;
use crate::error::{Result, lengthen};
use crate::predict::for_each_vote;
use crate::run::Progress;
use crate::simd::wide::*;
use crate::simd::{Doubles, isa, prefetch};
use crate::tree::Link;

/// This many nodes take a step together, so that none waits for another's loads.
const TOGETHER: usize = 48;
/// The nodes' buffer starts with room for the leaves that one step reaches.
const ARRIVALS: usize = 2 * TOGETHER + 1;
/// The points of the last axis that one addition serves.
pub(super) const OCTET: usize = 8;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Octet(pub [f64; OCTET]);

/// Whose sums are kept.
#[derive(Clone, Copy)]
pub(super) enum Tally<'a> {
    /// Each row's.
    Rows,
    /// Their total, with each row weighing this much.
    Alike(f64),
    /// Their total, with a weight for each row of the tile.
    Weighted(&'a [f64]),
}

impl Tally<'_> {
    /// How many sums this many rows have at each point.
    pub fn kept(&self, rows: usize) -> usize {
        if matches!(self, Self::Rows) { rows } else { 1 }
    }
}

#[derive(Default)]
pub(super) struct Walk {
    ladders: Ladders,
    /// The nodes that someone reaches.
    links: Vec<Link>,
    sets: Vec<Set>,
    /// Runs of splits that wait among those, the deepest last.
    waiting: Vec<Range<usize>>,
    rows: Vec<usize>,
    lines: Vec<usize>,
    value: Vec<f64>,
    entries: Vec<(usize, f64)>,
}

impl Walk {
    /// `sums` is width x lines x octets x rows (or one total), for the whole grid.
    pub fn add(
        &mut self,
        tile: &Tile,
        trees: &[Arc<Tree>],
        tally: Tally,
        sums: &mut [Octet],
        progress: &Progress,
    ) -> Result<()> {
        self.ladders.load(tile)?;
        lengthen(&mut self.rows, WORDS * WORD)?;
        lengthen(&mut self.lines, MOST_POINTS)?;
        lengthen(&mut self.links, ARRIVALS + 1)?;
        lengthen(&mut self.sets, ARRIVALS + 1)?;
        let (everyone, rows) = (tile.everyone(), tile.row_set());
        for tree in trees {
            self.ladders.reorder(tile, tree)?;
            let start = if tree.root().is_leaf() { 0 } else { ARRIVALS };
            (self.links[start], self.sets[start]) = (tree.root(), everyone);
            self.waiting.splice(.., Some(ARRIVALS..start + 1).filter(|run| !run.is_empty()));
            let mut arrivals = usize::from(tree.root().is_leaf());
            loop {
                let work = vectorized!(isa(), add_leaves(self, tile, tree, arrivals, (tally, &rows), sums));
                progress.tick(work + 10 * TOGETHER)?;
                let Some(run) = self.waiting.pop() else { break };
                arrivals = vectorized!(isa(), step(self, tile, tree, run))?;
            }
        }
        Ok(())
    }
}

/// Takes the last few splits of a run to those of their children that anyone reaches. Returns how many are leaves.
#[simd]
fn step<S: Simd>(simd: S, walk: &mut Walk, tile: &Tile, tree: &Tree, run: Range<usize>) -> Result<usize> {
    let (splits, first) = (&tree.parts().splits[..], run.end - run.len().min(TOGETHER));
    lengthen(&mut walk.links, run.end + ARRIVALS)?;
    lengthen(&mut walk.sets, run.end + ARRIVALS)?;
    let (links, sets, mut found) = (&mut walk.links[..], &mut walk.sets[..], [(0u32, 0u32); TOGETHER]);
    for ((place, _), link) in found.iter_mut().zip(&links[first..run.end]) {
        *place = walk.ladders.place(tile, splits[link.index()].column())? as u32;
    }
    let (ladders, mut arrivals, mut end) = (&walk.ladders.built[..], 0, run.end);
    for ((place, rung), link) in found.iter_mut().zip(&links[first..run.end]) {
        *rung = ladders[*place as usize].rung(simd, tree, link.index(), &splits[link.index()]) as u32;
    }
    for (node, &(place, rung)) in (first..run.end).zip(&found) {
        let (split, ladder) = (&splits[links[node].index()], &ladders[place as usize]);
        let sides = sets[node].part(simd, &ladder.asked, ladder.rights(rung as usize, split));
        for (side, &(set, is_reached)) in sides.iter().enumerate() {
            let link = split.children[side];
            let slot = select_unpredictable(link.is_leaf(), arrivals, end);
            (links[slot], sets[slot]) = (link, set);
            arrivals += usize::from(is_reached & link.is_leaf());
            end += usize::from(is_reached & !link.is_leaf());
        }
    }
    links[run.end..end].iter().for_each(|link| prefetch(splits, link.index()));
    walk.waiting.extend([run.start..first, run.end..end].into_iter().filter(|run| !run.is_empty()));
    Ok(arrivals)
}

/// Returns the work done.
#[simd]
fn add_leaves<S: Simd>(
    simd: S,
    walk: &mut Walk,
    tile: &Tile,
    tree: &Tree,
    arrivals: usize,
    (tally, all_rows): (Tally, &Set),
    sums: &mut [Octet],
) -> usize {
    let (question, layout, mut work) = (tile.question, tile.layout, 0);
    let per_octet = tally.kept(tile.rows.len());
    let per_line = question.octets() * per_octet;
    let per_entry = question.lines() * per_line;
    let sums = &mut sums[tile.points[1].start * per_line + tile.points[0].start / OCTET * per_octet..];

    // The values are seldom in the cache, so all are fetched before any is used.
    let (entries, mut ends) = (&mut walk.entries, [0u32; ARRIVALS]);
    entries.clear();
    for (&leaf, end) in walk.links[..arrivals].iter().zip(&mut ends) {
        for_each_vote(tree, leaf.index(), question.voting, &mut walk.value, |index, value| {
            entries.push((index, value))
        });
        *end = entries.len() as u32;
    }

    let mut start = 0;
    for (set, end) in walk.sets[..arrivals].iter().zip(ends) {
        let entries = &entries[std::mem::replace(&mut start, end as usize)..end as usize];
        let (rows, weight): (&[usize], f64) = match tally {
            Tally::Rows => (set.list(simd, &layout.rows, &mut walk.rows), 1.0),
            Tally::Alike(weight) => (&[0], weight * set.count_among(all_rows) as f64),
            Tally::Weighted(weights) => {
                (&[0], set.list(simd, &layout.rows, &mut walk.rows).iter().map(|&row| weights[row]).sum())
            }
        };
        let lines =
            if layout.axes[1].is_empty() { &[0] } else { set.list(simd, &layout.axes[1], &mut walk.lines) };
        for octet in set_bits(set.occupied_bytes(simd, layout.axes[0].end)) {
            let points = mask64x8::from_bitmask(simd, set.byte(octet));
            for &(index, value) in entries {
                // Adding zero at the other points leaves their bits as they are.
                let values = points.select(Doubles::splat(simd, weight * value), Doubles::splat(simd, 0.0));
                for line in lines {
                    let sums = &mut sums[index * per_entry + line * per_line + octet * per_octet..];
                    for &row in rows {
                        (Doubles::load_array_ref(simd, &sums[row].0) + values).store_array(&mut sums[row].0);
                    }
                }
            }
            work += entries.len() * lines.len() * rows.len();
        }
    }
    work
}

//! A forest as ONNX's `TreeEnsemble` lists it: every split asks whether a double is at most a threshold, and
//! every leaf adds one weight to one target.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use crate::error::{Result, collected, filled, push};
use crate::predict::{Voting, for_each_vote};
use crate::run::Progress;
use crate::tree::Link;
use crate::{Forest, Tree, ensure};

/// What holds for a whole forest, whose trees are then flattened a run at a time.
pub struct Flattener {
    forest: Forest,
    voting: Voting,
    /// The most entries of a leaf's value that are not zero.
    pub most_entries: usize,
    /// Whether those are all 1, so that sums of them are exact in any order.
    pub whole_votes: bool,
    /// The features that some split reads through a level order, rising, each with its longest order.
    pub reordered: Vec<(u32, usize)>,
}

/// A run of trees. After the features come the places of [`Flattener::places`], by feature and then by tree.
#[derive(Default)]
pub struct Flat {
    pub roots: Vec<u32>,
    pub columns: Vec<u32>,
    pub thresholds: Vec<f64>,
    pub missing_left: Vec<u8>,
    /// Left, then right: the index of a split or of a leaf, and which of the two it is.
    pub children: [Vec<u32>; 2],
    pub to_leaves: [Vec<u8>; 2],
    /// If [`Flattener::adds_in_any_order`], a leaf's one entry. Otherwise each tree has its own target, and
    /// the weight is the leaf's value if that is one number, or else its row in the table.
    pub targets: Vec<u32>,
    pub weights: Vec<f64>,
    /// The table of distinct values: how many entries each row has, and their indices and numbers.
    pub lengths: Vec<u32>,
    pub indices: Vec<u32>,
    pub numbers: Vec<f64>,
}

/// The entries of a leaf's value that are not zero: indices, and the bits of numbers.
type Entries = Vec<(u32, u64)>;

impl Flattener {
    pub fn new(forest: Forest, voting: Voting, progress: &Progress) -> Result<Self> {
        let (mut most_entries, mut whole_votes, mut longest) = (0, true, BTreeMap::new());
        for tree in forest.trees() {
            for_each_value(tree, voting, progress, |entries| {
                most_entries = most_entries.max(entries.len());
                whole_votes &= entries.iter().all(|&(_, bits)| f64::from_bits(bits) == 1.0);
                Ok(())
            })?;
            let mut read = filled(false, tree.parts().orders.len())?;
            for split in &tree.parts().splits {
                if let Some(order) = split.column().checked_sub(tree.shape().features) {
                    read[order] = true;
                }
            }
            for (order, _) in tree.parts().orders.iter().zip(read).filter(|(_, read)| *read) {
                let length = longest.entry(order.feature).or_insert(1);
                *length = order.places.len().max(*length);
            }
        }
        Ok(Self { forest, voting, most_entries, whole_votes, reordered: collected(longest.into_iter())? })
    }

    /// Whether `TreeEnsemble` can be left to add up the leaves.
    pub fn adds_in_any_order(&self) -> bool {
        self.most_entries <= 1 && (self.whole_votes || self.forest.trees().len() == 1)
    }

    pub fn flatten(&self, run: Range<usize>, progress: &Progress) -> Result<Flat> {
        let (forest, mut flat, mut rows) = (self.forest.select(run)?, Flat::default(), HashMap::new());
        let (features, count) = (forest.shape().features, forest.trees().len());
        let columns = features + self.reordered.len() * count;
        let leaves: usize = forest.trees().iter().map(|tree| tree.leaf_count() + 1).sum();
        ensure!(columns.max(leaves) <= i32::MAX as usize, "the trees are too large for ONNX");
        // onnxruntime 1.21 takes a root for a leaf if its children have the same index, though one is a split.
        // Two spare leaves keep a tree's first leaf ahead of its second split.
        (flat.targets, flat.weights) = (vec![0; 2], vec![0.0; 2]);
        for (number, tree) in forest.trees().iter().enumerate() {
            let (first_split, first_leaf) = (flat.columns.len(), flat.targets.len());
            let id = |link: Link| link.index() + if link.is_leaf() { first_leaf } else { first_split };
            push(&mut flat.roots, first_split as u32)?;
            for (index, split) in tree.parts().splits.iter().enumerate() {
                let column = match self.slot(tree.feature(index) as u32) {
                    Some(slot) if split.column() >= features => features + slot * count + number,
                    _ => split.column(),
                };
                let threshold =
                    if split.is_fine() { tree.threshold(index) } else { last_rounding_to(split.rounded()) };
                let children = split.children.map(|link| (id(link), link.is_leaf()));
                flat.add_split(column, threshold, !split.missing_goes_right(), children)?;
            }
            let mut add_leaf = |entries: &Entries| {
                let (index, bits) = entries.first().copied().unwrap_or_default();
                let (target, weight) = if self.adds_in_any_order() {
                    (index, f64::from_bits(bits))
                } else if tree.width() == 1 {
                    (number as u32, f64::from_bits(bits))
                } else {
                    (number as u32, flat.row_of(entries, &mut rows)?.into())
                };
                push(&mut flat.targets, target)?;
                push(&mut flat.weights, weight)
            };
            for_each_value(tree, self.voting, progress, &mut add_leaf)?;
            // A root must be a split, and onnxruntime misreads one that links to the same leaf twice.
            if tree.leaf_count() == 1 {
                for_each_value(tree, self.voting, progress, &mut add_leaf)?;
                flat.add_split(0, 0.0, false, [(first_leaf, true), (first_leaf + 1, true)])?;
            }
        }
        Ok(flat)
    }

    /// Levels x trees: each tree's place for each level of the reordered features in turn. One more level after
    /// those of each feature stands for a missing value.
    pub fn places(&self, run: Range<usize>, progress: &Progress) -> Result<Vec<f32>> {
        let (forest, mut starts, mut levels) = (self.forest.select(run)?, Vec::new(), 0);
        for (_, length) in &self.reordered {
            push(&mut starts, levels)?;
            levels += length + 1;
        }
        let count = forest.trees().len();
        let mut places = filled(f32::NAN, levels.saturating_mul(count))?;
        for (number, tree) in forest.trees().iter().enumerate() {
            progress.tick(levels)?;
            for order in &tree.parts().orders {
                let Some(slot) = self.slot(order.feature) else { continue };
                for level in 0..self.reordered[slot].1 {
                    places[(starts[slot] + level) * count + number] = order.place(level as f32);
                }
            }
        }
        Ok(places)
    }

    fn slot(&self, feature: u32) -> Option<usize> {
        self.reordered.binary_search_by_key(&feature, |&(feature, _)| feature).ok()
    }
}

impl Flat {
    fn add_split(
        &mut self,
        column: usize,
        threshold: f64,
        missing_left: bool,
        children: [(usize, bool); 2],
    ) -> Result<()> {
        for (side, (id, is_leaf)) in children.into_iter().enumerate() {
            push(&mut self.children[side], id as u32)?;
            push(&mut self.to_leaves[side], is_leaf.into())?;
        }
        push(&mut self.columns, column as u32)?;
        push(&mut self.thresholds, threshold)?;
        push(&mut self.missing_left, missing_left.into())
    }

    /// The table's row with this value, which is added if it is new.
    fn row_of(&mut self, entries: &Entries, rows: &mut HashMap<Entries, u32>) -> Result<u32> {
        if let Some(&row) = rows.get(entries) {
            return Ok(row);
        }
        let row = rows.len() as u32;
        rows.try_reserve(1)?;
        rows.insert(collected(entries.iter().copied())?, row);
        for &(index, bits) in entries {
            push(&mut self.indices, index)?;
            push(&mut self.numbers, f64::from_bits(bits))?;
        }
        push(&mut self.lengths, entries.len() as u32)?;
        Ok(row)
    }
}

/// Visits what each leaf adds to a row's sums.
fn for_each_value(
    tree: &Tree,
    voting: Voting,
    progress: &Progress,
    mut visit: impl FnMut(&Entries) -> Result<()>,
) -> Result<()> {
    let (mut entries, mut scratch) = (Entries::new(), Vec::new());
    entries.try_reserve(tree.width())?;
    for leaf in 0..tree.leaf_count() {
        entries.clear();
        for_each_vote(tree, leaf, voting, &mut scratch, |index, number| {
            if number != 0.0 {
                entries.push((index as u32, number.to_bits()));
            }
        });
        progress.tick(10 + entries.len())?;
        visit(&entries)?;
    }
    Ok(())
}

/// The highest double that rounds to this `f32`. Comparing with it is the same as rounding first.
fn last_rounding_to(rounded: f32) -> f64 {
    if rounded == f32::INFINITY {
        return f64::INFINITY;
    }
    // Rounding treats infinity as the next power of two.
    let widen = |value: f32| f64::from(value).clamp(-2f64.powi(128), 2f64.powi(128));
    let middle = (widen(rounded) + widen(rounded.next_up())) / 2.0;
    if middle as f32 == rounded { middle } else { middle.next_down() }
}

#[cfg(test)]
mod tests {
    use super::last_rounding_to;

    #[test]
    fn the_next_double_rounds_higher() {
        let edges = [0.0, -0.0, f32::MAX, f32::MIN, f32::NEG_INFINITY, f32::from_bits(1), -f32::from_bits(1)];
        let spread = (0..u32::MAX).step_by(65_521).map(f32::from_bits).filter(|value| value.is_finite());
        for rounded in spread.chain(edges) {
            let last = last_rounding_to(rounded);
            assert!(last as f32 == rounded && last.next_up() as f32 > rounded, "{rounded}");
        }
    }
}

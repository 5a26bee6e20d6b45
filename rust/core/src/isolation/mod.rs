//! Isolation forests: an odd row is alone after few random cuts.
//!
//! Each tree grows in the ordinary way on a small sample, by blind cuts. It then becomes a regression tree on all
//! the matrix's columns, whose leaves hold *path lengths*: their depth, plus the cuts that their rows would still
//! need on average. So prediction, SHAP and saved files know nothing of isolation.
//!
//! **Labels** come coded from the commonest to the rarest, with any unseen one last. Cuts fall between the codes
//! of the sample, so they cannot tell a rarer label from the sample's rarest. A tree therefore puts *guards* above
//! its root: each sends the codes beyond the sample's to a leaf with the shortest path that there is. The rarer a
//! label, the more samples it lies beyond.

mod draws;

use std::sync::Arc;

pub use draws::{Drawn, Draws};

use crate::data::{ByColumn, Sample, Unranked};
use crate::error::{Result, collected, filled};
use crate::grow::{Grower, Recipe};
use crate::random::NumpyRandom;
use crate::run::Progress;
use crate::tree::{Branch, Form, Link, Node, Numbering};
use crate::{CriterionKind, Forest, Matrix, Runner, Settings, Shape, Share, Table, Targets, Tree, ensure};

const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;
/// A tree draws this many of its columns, and guards those that hold labels. So a column of labels counts for
/// less among many columns, as one of numbers does.
const GUARD_DRAWS: usize = 4;

/// How many random cuts it takes on average to leave one of so many rows alone.
pub fn average_path_length(rows: f64) -> f64 {
    if rows <= 2.0 {
        return (rows - 1.0).max(0.0);
    }
    2.0 * ((rows - 1.0).ln() + EULER_GAMMA) - 2.0 * (rows - 1.0) / rows
}

/// `labels` lists the columns that hold labels, rising, each with its code for an unseen one. A sparse matrix is
/// by column.
pub fn grow(matrix: &Matrix, draws: &Draws, labels: &[(u32, f64)], runner: &Runner) -> Result<Forest> {
    let (rows, trees) = (draws.bagging.rows, draws.bagging.seeds.len());
    ensure!((matrix.rows(), matrix.columns()) == (rows, draws.columns), "X is not the table to draw from");
    let depth = draws.size.max(2).next_power_of_two().ilog2() as usize;
    let shape = |features| Arc::new(Shape { features, outputs: 1, classes: Vec::new() });
    let isolation = Isolation {
        matrix,
        labels,
        table: Table::empty(draws.features)?,
        settings: Settings {
            random_cuts: true,
            max_depth: Some(depth),
            ..Settings::new(CriterionKind::SquaredError, 1)
        },
        shapes: [shape(draws.features), shape(draws.columns)],
        targets: collected((0..draws.size).map(|place| place as f64))?,
    };
    let work = trees.saturating_mul(4000 + 16 * depth * draws.size + draws.features);
    Forest::new(runner.map(trees, work, |grower, tree, progress| {
        let state = NumpyRandom::new(NumpyRandom::new(draws.bagging.seeds[tree]).seed()).seed();
        isolation.tree(grower, draws.of_tree(tree, progress)?, state, progress).map(Arc::new)
    })?)
}

/// What the trees share.
struct Isolation<'a> {
    matrix: &'a dyn ByColumn,
    labels: &'a [(u32, f64)],
    table: Table,
    settings: Settings,
    /// Of a tree as it grows, and as it is kept.
    shapes: [Arc<Shape>; 2],
    /// They all differ, so that no node of two rows is pure.
    targets: Vec<f64>,
}

impl Isolation<'_> {
    fn tree(&self, grower: &mut Grower, drawn: Drawn, state: u32, progress: &Progress) -> Result<Tree> {
        let Drawn { columns, mut rows, mut random } = drawn;
        let unranked = Unranked { matrix: self.matrix, columns: &columns };
        self.fill(&mut grower.sample, &mut rows)?;
        let guards = self.guards(unranked, bytemuck::cast_slice(&rows), &mut random)?;
        let recipe = Recipe {
            table: &self.table,
            unranked: Some(unranked),
            shape: &self.shapes[0],
            settings: &self.settings,
            state,
            is_alone: false,
            target_scale: 1.0,
        };
        grower.grow(&recipe, progress)?;
        let grown = grower.draft.finish(&form(&self.shapes[0]), &[], None, &mut grower.spare)?;
        self.redraft(grower, &grown, &columns, &guards)?;
        grower.draft.finish(&form(&self.shapes[1]), &[], None, &mut grower.spare)
    }

    /// Also leaves each of the `rows` once, rising.
    fn fill(&self, sample: &mut Sample, rows: &mut Vec<u32>) -> Result<()> {
        rows.sort_unstable();
        sample.list(rows.len(), |ids, counts| {
            Ok(rows.chunk_by(u32::eq).fold(0, |len, repeats| {
                (ids[len], counts[len]) = (len as i32, repeats.len() as i32);
                len + 1
            }))
        })?;
        if !Sample::can_count(rows.len()) {
            sample.weigh(|_, count| Ok(count))?;
        }
        rows.dedup();
        sample.add_targets(Targets::Numbers(&self.targets, 1), 1.0, Some(rows))
    }

    fn guards(&self, unranked: Unranked, rows: &[i32], random: &mut NumpyRandom) -> Result<Vec<Branch>> {
        let mut guards = Vec::<Branch>::new();
        for _ in 0..GUARD_DRAWS {
            let feature = random.below(unranked.columns.len() as u32) as usize;
            let column = unranked.columns[feature];
            let Ok(found) = self.labels.binary_search_by_key(&column, |&(column, _)| column) else {
                continue;
            };
            let mut codes = filled(0.0, rows.len())?;
            unranked.read(feature, rows, &mut codes)?;
            let threshold = codes.into_iter().fold(-1.0, f64::max) + 0.5;
            if threshold < self.labels[found].1 && guards.iter().all(|guard| guard.feature != column) {
                guards.push(Branch { feature: column, threshold, ..Branch::default() });
            }
        }
        Ok(guards)
    }

    /// Writes the tree to the draft again: below its guards, on the matrix's columns, and with path lengths.
    fn redraft(&self, grower: &mut Grower, grown: &Tree, columns: &[u32], guards: &[Branch]) -> Result<()> {
        let (draft, parts) = (&mut grower.draft, grown.parts());
        // A guard's leaf has no row of this sample, but about one of the next.
        let beyond = Node { weight: 1.0, ..Node::default() };
        let shifted =
            |link: Link| if link.is_leaf() { link } else { Link::split(link.index() + guards.len()) };
        draft.begin(&self.shapes[1], 1.0, false)?;
        for (index, guard) in guards.iter().enumerate() {
            let next = if index + 1 < guards.len() { Link::split(index + 1) } else { shifted(grown.root()) };
            draft.add_split(guard, [next, Link::leaf(grown.leaf_count() + index)], 0.0)?;
        }

        let mut depths = [filled(0u8, parts.splits.len())?, filled(0, grown.leaf_count())?];
        for (index, split) in parts.splits.iter().enumerate() {
            let branch = Branch {
                feature: columns[split.column()],
                threshold: grown.threshold(index),
                missing_right: split.missing_goes_right(),
                fine: split.is_fine(),
                ..Branch::default()
            };
            draft.add_split(&branch, split.children.map(shifted), 0.0)?;
            for child in split.children {
                depths[usize::from(child.is_leaf())][child.index()] = depths[0][index] + 1;
            }
        }

        let leaves = parts.leaves.rows.iter().zip(parts.leaves.weights.iter());
        for ((rows, weight), &depth) in leaves.zip(&depths[1]) {
            let value = f64::from(depth) + average_path_length(rows);
            let node = Node { rows: rows as u32, weight, ..Node::default() };
            draft.add_leaf(&node, &[Share { index: 0, value }])?;
        }
        guards.iter().try_for_each(|_| draft.add_leaf(&beyond, &[Share { index: 0, value: 1.0 }]).map(drop))
    }
}

fn form(shape: &Arc<Shape>) -> Form<'_> {
    Form {
        shape,
        criterion: CriterionKind::SquaredError,
        numbering: Numbering::DepthFirst,
        target_scale: 1.0,
    }
}

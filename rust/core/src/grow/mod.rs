//! Grows one tree on one sample, depth first or best first.

mod frontier;
mod levels;
pub(crate) mod prune;
mod settings;

use std::ops::Range;

pub use settings::Settings;

use self::frontier::Frontier;
use crate::Result;
use crate::criterion::{self, Criterion, CriterionKind};
use crate::data::{Sample, Table, Threshold};
use crate::run::Pulse;
use crate::simd::{self, Level};
use crate::split::{Columns, FeatureDraw, Limits, Missing, Search};
use crate::tree::{Branch, Node, Nodes, Numbering, Share};

/// The buffers of growth, which one thread keeps from tree to tree.
#[derive(Default)]
pub(crate) struct Grower {
    pub sample: Sample,
    /// The tree grown last.
    pub nodes: Nodes,
    search: Search,
    draw: FeatureDraw,
    /// Nodes whose threshold lies midway between two ranks. Looking those up misses the cache, so it is
    /// done for all together at the end, when the misses overlap.
    midpoints: Vec<(u32, [i32; 2])>,
}

/// What one tree is grown from, besides its sample.
pub(crate) struct Plan<'a> {
    pub table: &'a Table,
    pub settings: &'a Settings,
    /// The state of the feature draw.
    pub state: u32,
    /// Whether this is a tree on its own, rather than one of a forest.
    pub is_alone: bool,
    /// What the sample's targets were multiplied by.
    pub target_scale: f64,
    /// Whether splits may yet become leaves, or otherwise need their values.
    pub keeps_all_values: bool,
}

impl Grower {
    pub fn grow(&mut self, plan: &Plan, pulse: &Pulse) -> Result<()> {
        match plan.settings.criterion {
            CriterionKind::Gini => Growth::<criterion::Gini>::run(self, plan, pulse),
            CriterionKind::Entropy => Growth::<criterion::Entropy>::run(self, plan, pulse),
            CriterionKind::SquaredError => Growth::<criterion::SquaredError>::run(self, plan, pulse),
            CriterionKind::AbsoluteError => Growth::<criterion::AbsoluteError>::run(self, plan, pulse),
            CriterionKind::Poisson => Growth::<criterion::Poisson>::run(self, plan, pulse),
        }
    }
}

/// A node that has yet to be looked at.
struct Bud {
    rows: Range<usize>,
    depth: usize,
    known_constant: usize,
    /// What monotonic constraints keep its prediction between.
    bounds: [f64; 2],
}

/// The children of a node that has been given its branch, and whose rows are partitioned.
struct Fork {
    children: [Bud; 2],
    /// The decrease in impurity, weighted by the node's share of the sample; zero if nothing asks for it.
    improvement: f64,
}

struct Growth<'a, C> {
    grower: &'a mut Grower,
    plan: &'a Plan<'a>,
    pulse: &'a Pulse<'a>,
    level: Level,
    columns: Columns<'a>,
    criterion: C,
    /// The constraints on the first number of a value, which for classes is the first class.
    monotonic: Vec<i8>,
    total_weight: f64,
    value: Vec<Share>,
}

impl<'a, C: Criterion> Growth<'a, C> {
    fn run(grower: &'a mut Grower, plan: &'a Plan, pulse: &'a Pulse) -> Result<()> {
        let (settings, level) = (plan.settings, simd::level());
        let root = Bud {
            rows: 0..grower.sample.len,
            depth: 0,
            known_constant: 0,
            bounds: [f64::NEG_INFINITY, f64::INFINITY],
        };
        grower.nodes.clear();
        grower.midpoints.clear();
        grower.draw.begin_tree(plan.state, plan.table.columns(), settings.max_features)?;
        let reordered = levels::reorder(
            plan,
            &grower.sample.rows(level, root.rows.clone()),
            &mut grower.nodes.orders,
            pulse,
        )?;
        let sign = if settings.criterion.classifies() { -1 } else { 1 };
        let mut growth = Self {
            grower,
            plan,
            pulse,
            level,
            columns: Columns::new(plan.table, reordered),
            criterion: C::default(),
            monotonic: settings
                .monotonic
                .iter()
                .flatten()
                .map(|direction| direction.signum() * sign)
                .collect(),
            total_weight: 0.0,
            value: Vec::new(),
        };
        match settings.max_leaf_nodes {
            None => growth.depth_first(root),
            Some(leaves) => growth.best_first(root, leaves),
        }?;
        for &(id, [below, above]) in &growth.grower.midpoints {
            if let Some(branch) = &mut growth.grower.nodes.nodes[id as usize].branch {
                Threshold { value: branch.threshold, fine: branch.fine } =
                    growth.columns.scale(branch.feature).midway(below, above);
            }
        }
        Ok(())
    }

    fn depth_first(&mut self, root: Bud) -> Result<()> {
        self.grower.nodes.numbering = Numbering::DepthFirst;
        // A left child follows its parent at once, so only right children wait here.
        let (mut waiting, mut bud) = (Vec::new(), root);
        loop {
            let (id, fork) = self.add_node(&bud)?;
            if let Some(Fork { children: [left, right], .. }) = fork {
                waiting.try_reserve(1)?;
                waiting.push((id as usize, right));
                bud = left;
            } else {
                let Some((parent, right)) = waiting.pop() else { return Ok(()) };
                self.link(parent, [parent as u32 + 1, id + 1]);
                bud = right;
            }
        }
    }

    #[inline]
    fn link(&mut self, parent: usize, children: [u32; 2]) {
        self.grower.nodes.nodes[parent].branch.iter_mut().for_each(|branch| branch.children = children);
    }

    fn best_first(&mut self, root: Bud, max_leaves: usize) -> Result<()> {
        self.grower.nodes.numbering = Numbering::BestFirst;
        let mut frontier = Frontier::new();
        // Leaves queue too: they change the order in which equals leave the heap.
        let add = |growth: &mut Self, frontier: &mut Frontier<_>, bud: Bud| {
            let (id, fork) = growth.add_node(&Bud { known_constant: 0, ..bud })?;
            frontier.push(fork.as_ref().map_or(0.0, |fork| fork.improvement), (id, fork)).map(|()| id)
        };
        add(self, &mut frontier, root)?;
        let mut leaves = 1;
        while let Some((id, fork)) = frontier.pop().filter(|_| leaves < max_leaves) {
            if let Some(Fork { children: [left, right], .. }) = fork {
                let children = [add(self, &mut frontier, left)?, add(self, &mut frontier, right)?];
                self.link(id as usize, children);
                leaves += 1;
            }
        }
        // The splits that were never made.
        self.grower
            .nodes
            .nodes
            .iter_mut()
            .for_each(|node| _ = node.branch.take_if(|branch| branch.children == [0; 2]));
        Ok(())
    }

    /// Adds the node, with its best split if it may have one.
    #[inline(always)]
    fn add_node(&mut self, bud: &Bud) -> Result<(u32, Option<Fork>)> {
        let (settings, len) = (self.plan.settings, bud.rows.len());
        let Grower { sample, nodes, search, draw, midpoints } = &mut *self.grower;
        let (rows, criterion) = (sample.rows(self.level, bud.rows.clone()), &mut self.criterion);
        criterion.load(&rows)?;
        let (weight, impurity) = (rows.unscaled(criterion.weight()), criterion.impurity());
        if bud.depth == 0 {
            self.total_weight = weight;
        }
        let min_weight = settings.min_weight_fraction_leaf * self.total_weight;
        let may_split = !criterion.is_pure()
            && settings.max_depth.is_none_or(|deepest| bud.depth < deepest)
            && len >= settings.min_samples_split
            && len / 2 >= settings.min_samples_leaf
            && weight >= 2.0 * min_weight;

        let mut found = None;
        if may_split {
            let limits = Limits {
                random_cuts: settings.random_cuts,
                min_rows: settings.min_samples_leaf,
                min_weight: rows.scaled(min_weight),
                monotonic: &self.monotonic,
                bounds: bud.bounds,
            };
            draw.begin_node(bud.known_constant as u32);
            if let Some(cut) = search.best_cut(&self.columns, &rows, criterion, &limits, draw, self.pulse)? {
                let (mut improvement, mut bounds) = (0.0, [bud.bounds; 2]);
                let direction = limits.direction(cut.line.feature);
                if direction != 0 || settings.max_leaf_nodes.is_some() || settings.min_impurity_decrease > 0.0
                {
                    criterion.take_up_to(&rows, search.ranks(&cut), cut.rank);
                    improvement = weight / self.total_weight * criterion.decrease();
                }
                if direction != 0 {
                    let [left, right] = criterion.centres();
                    let (middle, lower) = (left / 2.0 + right / 2.0, usize::from(direction < 0));
                    (bounds[lower][1], bounds[1 - lower][0]) = (middle, middle);
                }
                let rounding = f64::EPSILON * if settings.criterion.classifies() { 1.0 } else { impurity };
                let needed =
                    settings.criterion.rescale(settings.min_impurity_decrease, self.plan.target_scale);
                found =
                    (needed == 0.0 || improvement + rounding >= needed).then_some((cut, improvement, bounds));
            }
        }

        self.value.clear();
        if found.is_none() || self.plan.keeps_all_values {
            criterion.value(&mut self.value);
            if !self.monotonic.is_empty() {
                clip(&mut self.value, bud.bounds, settings.criterion.classifies());
            }
        }
        let id = nodes.push(Node { branch: None, rows: len as u32, weight, impurity }, &self.value)?;
        let Some((cut, improvement, bounds)) = found else { return Ok((id, None)) };

        let (line, ranks) = (cut.line, search.ranks(&cut));
        let neighbours = cut.neighbours(self.level, ranks, len);
        let left_rows = sample.partition(self.level, bud.rows.clone(), ranks, cut.rank);
        let Threshold { value: threshold, fine } = if settings.random_cuts {
            search.drawn_threshold()
        } else {
            Threshold { value: f64::INFINITY, fine: false }
        };
        let parts_missing = line.missing == Missing::Right && neighbours[1] == line.high;
        if !settings.random_cuts && !parts_missing {
            midpoints.try_reserve(1)?;
            midpoints.push((id, neighbours));
        }
        // A node that saw no missing value sends them to its larger child.
        let missing_right =
            line.missing == Missing::Right || (line.missing == Missing::None && 2 * left_rows <= len);
        nodes.nodes[id as usize].branch =
            Some(Branch { threshold, feature: line.feature, children: [0; 2], missing_right, fine });
        let middle = bud.rows.start + left_rows;
        let child = |rows, bounds| Bud {
            rows,
            depth: bud.depth + 1,
            known_constant: draw.constant() as usize,
            bounds,
        };
        let children = [child(bud.rows.start..middle, bounds[0]), child(middle..bud.rows.end, bounds[1])];
        Ok((id, Some(Fork { children, improvement })))
    }
}

/// Keeps the first number of a value within bounds. The second of two classes takes the rest.
fn clip(value: &mut Vec<Share>, [least, most]: [f64; 2], classifies: bool) {
    let first =
        value.first().filter(|share| share.index == 0).map_or(0.0, |share| share.value).max(least).min(most);
    value.clear();
    value.push(Share { index: 0, value: first });
    if classifies {
        value.push(Share { index: 1, value: 1.0 - first });
        value.retain(|share| share.value != 0.0);
    }
}

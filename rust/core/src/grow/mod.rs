//! Grows one tree on one sample, depth first or best first.

mod frontier;
mod levels;
pub(crate) mod prune;
mod record;
mod settings;

use std::ops::Range;

pub use settings::Settings;

use self::frontier::Frontier;
use self::record::{Added, Record};
use crate::aligned::Aligned;
use crate::criterion::{self, Criterion, CriterionKind};
use crate::data::{Sample, Table, Unranked};
use crate::error::push;
use crate::run::Progress;
use crate::simd::{self, Isa};
use crate::split::{Context, Features, Found, Limits, Search};
use crate::tree::{Draft, Node, Nodes, Numbering};
use crate::{Result, Shape, Share};

/// With more rows, buffers are reserved at once. Growing in steps would leave large holes in the heap.
const MANY_ROWS: usize = 150_000;

/// The buffers of growth, which one thread keeps from tree to tree.
#[derive(Default)]
pub(crate) struct Grower {
    pub sample: Sample,
    /// The tree grown last: in `nodes` if its recipe keeps all values, else in `draft`. The level orders are in
    /// `nodes` either way.
    pub nodes: Nodes,
    pub draft: Draft,
    /// Scratch of a few bytes a row, which one stage after another borrows.
    pub spare: Aligned<u64>,
    search: Search,
}

/// What one tree is grown from, besides its sample.
pub(crate) struct Recipe<'a> {
    pub table: &'a Table,
    /// For an isolation tree: the values to cut, in place of the table's.
    pub unranked: Option<Unranked<'a>>,
    pub shape: &'a Shape,
    pub settings: &'a Settings,
    /// The state of the feature draw.
    pub state: u32,
    /// Whether this is a tree on its own, rather than one of a forest.
    pub is_alone: bool,
    /// What the sample's targets were multiplied by.
    pub target_scale: f64,
}

impl Grower {
    pub fn grow(&mut self, recipe: &Recipe, progress: &Progress) -> Result<()> {
        match recipe.settings.criterion {
            CriterionKind::Gini => Growth::<criterion::Gini>::run(self, recipe, progress),
            CriterionKind::Entropy => Growth::<criterion::Entropy>::run(self, recipe, progress),
            CriterionKind::SquaredError => Growth::<criterion::SquaredError>::run(self, recipe, progress),
            CriterionKind::AbsoluteError => Growth::<criterion::AbsoluteError>::run(self, recipe, progress),
            CriterionKind::Poisson => Growth::<criterion::Poisson>::run(self, recipe, progress),
            CriterionKind::LogRank => Growth::<criterion::LogRank>::run(self, recipe, progress),
        }
    }
}

/// A node that has yet to be looked at.
struct Bud {
    rows: Range<usize>,
    depth: usize,
    known_constant: u32,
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
    sample: &'a mut Sample,
    search: &'a mut Search,
    spare: &'a mut Aligned<u64>,
    record: Record<'a>,
    recipe: &'a Recipe<'a>,
    progress: &'a Progress<'a>,
    isa: Isa,
    features: Features<'a>,
    criterion: C,
    /// The constraints on the first number of a value, which for classes is the first class.
    monotonic: Vec<i8>,
    total_weight: f64,
    value: Vec<Share>,
}

impl<'a, C: Criterion> Growth<'a, C> {
    fn run(grower: &'a mut Grower, recipe: &'a Recipe, progress: &'a Progress) -> Result<()> {
        let (Grower { sample, nodes, draft, spare, search }, settings, isa) =
            (grower, recipe.settings, simd::isa());
        let root = Bud {
            rows: 0..sample.len,
            depth: 0,
            known_constant: 0,
            bounds: [f64::NEG_INFINITY, f64::INFINITY],
        };
        nodes.clear();
        nodes.numbering =
            if settings.max_leaf_nodes.is_some() { Numbering::BestFirst } else { Numbering::DepthFirst };
        search.draw.begin_tree(recipe.state, recipe.table, settings.max_features)?;
        let reordered =
            levels::reorder(recipe, &sample.rows(isa, root.rows.clone()), &mut nodes.orders, progress)?;
        let sign = if settings.criterion.classifies() { -1 } else { 1 };
        let mut growth = Self {
            sample,
            search,
            spare,
            record: if settings.keeps_all_values() { Record::Nodes(nodes) } else { Record::Draft(draft) },
            recipe,
            progress,
            isa,
            features: Features::new(recipe.table, reordered),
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
        }
    }

    fn depth_first(&mut self, root: Bud) -> Result<()> {
        // A left child follows its parent at once, so only right children wait here.
        let (mut waiting, mut next) = (Vec::new(), Some((None, root)));
        while let Some((slot, bud)) = next.take().or_else(|| waiting.pop()) {
            let (added, fork) = self.add_node(&bud)?;
            if let Some((parent, side)) = slot {
                self.record.attach(parent, side, added);
            }
            if let Some(Fork { children: [left, right], .. }) = fork {
                push(&mut waiting, (Some((added, 1)), right))?;
                next = Some((Some((added, 0)), left));
            }
        }
        Ok(())
    }

    fn best_first(&mut self, root: Bud, max_leaves: usize) -> Result<()> {
        let mut frontier = Frontier::new();
        // Leaves queue too: they change the order in which equals leave the heap.
        let add = |growth: &mut Self, frontier: &mut Frontier<_>, bud: Bud| {
            let (added, fork) = growth.add_node(&Bud { known_constant: 0, ..bud })?;
            frontier.push(fork.as_ref().map_or(0.0, |fork| fork.improvement), (added, fork)).map(|()| added)
        };
        add(self, &mut frontier, root)?;
        let mut leaves = 1;
        while let Some((parent, fork)) = frontier.pop().filter(|_| leaves < max_leaves) {
            for (side, bud) in fork.into_iter().flat_map(|fork| fork.children).enumerate() {
                let child = add(self, &mut frontier, bud)?;
                self.record.attach(parent, side, child);
                leaves += side;
            }
        }
        self.record.drop_unmade_splits();
        Ok(())
    }

    /// Adds the node, with its best split if it may have one.
    #[inline(always)]
    fn add_node(&mut self, bud: &Bud) -> Result<(Added, Option<Fork>)> {
        let (settings, criterion) = (self.recipe.settings, &mut self.criterion);
        let rows = self.sample.rows(self.isa, bud.rows.clone());
        criterion.load(&rows)?;
        let mut node = Node {
            branch: None,
            rows: rows.len as u32,
            weight: rows.unscaled(criterion.weight()),
            impurity: criterion.impurity(),
        };
        if bud.depth == 0 {
            self.total_weight = node.weight;
            self.record.begin(self.recipe.shape, node.weight)?;
            if rows.len > MANY_ROWS {
                self.spare.reserve(2 * simd::wide::room(rows.len))?;
                self.record.draft().map(|draft| draft.expect(rows.len)).transpose()?;
            }
        }
        let limits = Limits {
            random_cuts: settings.random_cuts,
            max_depth: settings.max_depth.unwrap_or(usize::MAX),
            min_split_rows: settings.min_samples_split,
            min_rows: settings.min_samples_leaf,
            min_weight: rows.scaled(settings.min_weight_fraction_leaf * self.total_weight),
            monotonic: &self.monotonic,
            bounds: bud.bounds,
        };

        let mut found = Found::Nothing;
        if (C::DRAWS_WHEN_PURE || !criterion.is_pure())
            && limits.may_split(rows.len, criterion.weight(), bud.depth)
        {
            let context = Context {
                features: &self.features,
                rows: &rows,
                depth: bud.depth,
                limits: &limits,
                progress: self.progress,
            };
            // A subtree that is finished at once does not look at the improvement of its splits.
            let draft = self.record.draft().filter(|_| settings.min_impurity_decrease == 0.0);
            found = match self.recipe.unranked {
                None => self.search.split(&context, bud.known_constant, criterion, draft, self.spare)?,
                Some(matrix) => self.search.split_blindly(&context, bud.known_constant, matrix)?,
            };
        }
        let (mut improvement, mut bounds) = (0.0, [bud.bounds; 2]);
        let cut = match found {
            Found::Subtree(root) => return Ok((self.record.subtree(root, &node), None)),
            Found::Nothing => None,
            Found::Cut(cut) => {
                let direction = limits.direction(cut.feature());
                if direction != 0 || settings.max_leaf_nodes.is_some() || settings.min_impurity_decrease > 0.0
                {
                    criterion.take_up_to(&rows, cut.ranks, cut.rank);
                    improvement = node.weight / self.total_weight * criterion.decrease();
                }
                if direction != 0 {
                    let [left, right] = criterion.centres();
                    let (middle, lower) = (left / 2.0 + right / 2.0, usize::from(direction < 0));
                    (bounds[lower][1], bounds[1 - lower][0]) = (middle, middle);
                }
                let rounding =
                    f64::EPSILON * if settings.criterion.classifies() { 1.0 } else { node.impurity };
                let needed =
                    settings.criterion.rescale(settings.min_impurity_decrease, self.recipe.target_scale);
                (needed == 0.0 || improvement + rounding >= needed).then_some(cut)
            }
        };

        self.value.clear();
        if cut.is_none() || self.record.draft().is_none() {
            criterion.value(&mut self.value);
            if !self.monotonic.is_empty() {
                clip(&mut self.value, bud.bounds, settings.criterion.classifies());
            }
        }
        let Some(cut) = cut else { return Ok((self.record.add(&node, &self.value)?, None)) };

        let middle = bud.rows.start
            + self.sample.partition(self.isa, bud.rows.clone(), (cut.ranks, cut.rank), self.spare)?;
        node.branch = Some(cut.branch(&self.features));
        let added = self.record.add(&node, &self.value)?;
        let known_constant = self.search.draw.constant();
        let child = |rows, bounds| Bud { rows, depth: bud.depth + 1, known_constant, bounds };
        let children = [child(bud.rows.start..middle, bounds[0]), child(middle..bud.rows.end, bounds[1])];
        Ok((added, Some(Fork { children, improvement })))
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

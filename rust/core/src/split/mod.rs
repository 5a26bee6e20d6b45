//! The search for the best cut of a node. Read [`sort`] first: it is plain CART, and every other strategy
//! finds the same cut sooner, by screening fast and deciding exactly.
//!
//! | Word | Meaning |
//! |---|---|
//! | rank | A value's place among the distinct values of its column. Missing is the highest |
//! | axis | A drawn feature, with a side for its missing values. On the left, they take rank -1 |
//! | cut | A rank on an axis. The rows up to it go left |
//! | score | What the criterion makes of a cut, in `f64`. Only [`best`] compares scores and breaks ties |
//! | sketch | A node's weights and targets as small whole numbers, packed into a word for each row |
//! | tally | The sum of those words over the left side of a cut |
//! | gain | What the [`screen`] makes of a tally, in `f32`. It orders cuts as their scores do, but for rounding |
//! | floor | The least gain that the best cut can show, given the highest that any has shown |
//! | contender | A cut that reaches the floor. A lone one wins without a score |
//!
//! | Strategy | For | How |
//! |---|---|---|
//! | [`small`] | Whole subtrees of a few rows | Tallies every cut by comparing all pairs of rows |
//! | [`tiny`] | Other nodes of up to four rows | Scores each way to part them once |
//! | [`large`] | Other nodes that have a sketch | Tallies buckets of ranks, and looks into those that may hold the best |
//! | [`random`] | Extra trees | Scores one random cut of each feature |
//! | [`blind`] | Isolation trees | Takes one random cut, and needs no ranks |
//! | [`sort`] | All the rest | Sorts the rows, and scores every cut |
//!
//! Since only scores decide, a tree depends neither on the strategy nor on the instruction set.

mod best;
mod blind;
mod features;
mod large;
mod random;
mod screen;
mod small;
mod sort;
mod tiny;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub(crate) use best::{Cut, Limits};
pub(crate) use features::{FeatureDraw, Features, Reordered};

use self::best::{Axis, Best};
use self::features::{Drawn, Reader};
use self::large::Large;
use self::random::RandomCuts;
use self::small::Small;
use self::sort::Sort;
use crate::aligned::Aligned;
use crate::criterion::{Criterion, Summary};
use crate::data::Rows;
use crate::run::Progress;
use crate::tree::{Draft, Link};
use crate::{Error, Result};

/// The node to search.
pub(crate) struct Context<'a> {
    pub features: &'a Features<'a>,
    pub rows: &'a Rows<'a>,
    pub depth: usize,
    pub limits: &'a Limits<'a>,
    pub progress: &'a Progress<'a>,
}

pub(crate) enum Found<'a> {
    Nothing,
    Cut(Cut<'a>),
    /// The node's whole subtree has been added to the draft.
    Subtree(Link),
}

#[derive(Clone, Copy)]
enum Strategy {
    Small(small::Layout),
    Tiny,
    /// Up to this many rows, all pairs take the place of buckets.
    Large(usize),
    Random,
    Sort,
}

const FORCEABLE: [&str; 3] = ["pairs", "buckets", "sort"];
static FORCED: AtomicU8 = AtomicU8::new(u8::MAX);

/// For tests: makes the whole process search node by node, and wherever it can by "pairs" of rows, by "buckets"
/// or by "sort".
pub fn force(strategy: Option<&str>) -> Result<()> {
    let place = strategy.map_or(Ok(u8::MAX), |name| {
        let place = FORCEABLE.iter().position(|&known| known == name);
        place.map(|place| place as u8).ok_or_else(|| Error::Invalid(format!("there is no strategy {name:?}")))
    })?;
    FORCED.store(place, Relaxed);
    Ok(())
}

impl Strategy {
    #[inline(always)]
    fn choose(context: &Context, summary: Option<Summary>, features: usize, has_draft: bool) -> Self {
        let forced = FORCEABLE.get(usize::from(FORCED.load(Relaxed))).copied();
        if let (Some(summary), None, true) = (summary, forced, has_draft)
            && let Some(layout) = small::layout(context, summary, features)
        {
            return Self::Small(layout);
        }
        match (summary, forced) {
            _ if context.limits.random_cuts => Self::Random,
            (_, None) if context.rows.len <= tiny::MOST_ROWS => Self::Tiny,
            (Some(summary), _) if !large::suits(context, summary) => Self::Sort,
            (Some(_), None) => Self::Large(large::FEW_ROWS),
            (Some(_), Some("pairs")) => Self::Large(512),
            (Some(_), Some("buckets")) => Self::Large(0),
            _ => Self::Sort,
        }
    }
}

/// The buffers of the search, which one thread keeps from node to node.
#[derive(Default)]
pub(crate) struct Search {
    pub draw: FeatureDraw,
    reader: Reader,
    axes: Vec<Axis>,
    constrained: Vec<Axis>,
    sort: Sort,
    small: Small,
    large: Large,
    random: RandomCuts,
    blind: blind::BlindCut,
}

impl Search {
    /// The best allowed cut among the features that the node draws. The criterion has loaded the rows. Given a
    /// draft, a small node is finished there. `spare` is scratch.
    #[inline(always)]
    pub fn split<C: Criterion>(
        &mut self,
        context: &Context,
        known_constant: u32,
        criterion: &mut C,
        draft: Option<&mut Draft>,
        spare: &mut Aligned<u64>,
    ) -> Result<Found<'_>> {
        self.draw.begin_node(known_constant);
        let wanted = self.draw.wanted();
        context.progress.tick((context.rows.len * criterion.width() + 1) * wanted.min(64) + wanted)?;
        let strategy = Strategy::choose(context, criterion.summary(), wanted, draft.is_some());
        let (winner, threshold) = match (strategy, criterion.summary(), draft) {
            (Strategy::Small(layout), Some(summary), Some(draft)) => {
                let root = self.small.grow(context, summary, layout, &mut self.draw, draft)?;
                return Ok(root.map_or(Found::Nothing, Found::Subtree));
            }
            (Strategy::Random, ..) => {
                let best = &mut Best::new(context, criterion);
                let threshold = self.random.search(&mut self.draw, &mut self.reader, best)?;
                (best.winner, Some(threshold))
            }
            _ => (self.search(context, criterion, strategy, spare)?, None),
        };
        let Some((axis, rank)) = winner else { return Ok(Found::Nothing) };
        let (ranks, extent) = self.reader.read(context, axis)?;
        Ok(Found::Cut(Cut::new(context, axis, (ranks, extent), rank, threshold)))
    }

    /// Hands the drawn features to the strategy, and sorts those that it cannot take.
    fn search<C: Criterion>(
        &mut self,
        context: &Context,
        criterion: &mut C,
        strategy: Strategy,
        spare: &mut Aligned<u64>,
    ) -> Result<Option<(Axis, i32)>> {
        let Self { draw, reader, axes, constrained, sort, large, .. } = self;
        let best = &mut Best::new(context, criterion);
        reader.begin(context, draw.wanted())?;
        large.begin();
        while let Some(drawn) = reader.draw(context, draw, axes)? {
            if C::DRAWS_WHEN_PURE && best.criterion.is_pure() {
                continue;
            }
            if let Drawn::NonZeros(axis) = drawn {
                sort.scan_non_zeros(axis, &mut reader.non_zeros, best)?;
                continue;
            }
            match (strategy, best.criterion.summary()) {
                (Strategy::Tiny, _) => tiny::scan(axes, reader, best)?,
                (Strategy::Large(few_rows), Some(summary)) => {
                    // A screen knows no constraints.
                    constrained.clear();
                    if !context.limits.monotonic.is_empty() {
                        constrained
                            .extend(axes.extract_if(.., |axis| context.limits.constrains(axis.feature)));
                    }
                    large.screen(context, summary, few_rows, axes, reader, spare)?;
                    std::mem::swap(axes, constrained);
                }
                _ => {}
            }
            axes.iter().try_for_each(|&axis| sort.scan_feature(axis, reader, best))?;
        }
        match large.contenders(context, reader)? {
            [lone] if lone.is_one_cut() && best.winner.is_none() => {
                return Ok(Some((lone.axis, lone.ranks[0])));
            }
            contenders => {
                contenders.iter().try_for_each(|rival| sort.scan(rival.axis, rival.ranks, reader, best))?
            }
        }
        Ok(best.winner)
    }
}

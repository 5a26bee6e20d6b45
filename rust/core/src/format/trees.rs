//! One tree to streams and back. The two halves visit the fields in the same order.

use super::streams::{Cursors, Field, Streams};
use super::{counts, links};
use crate::criterion::CriterionKind::{self, AbsoluteError, Entropy, Gini, LogRank, Poisson, SquaredError};
use crate::error::{Error, Result, collected, with_room};
use crate::tree::{
    Counts, Leaves, LevelOrder, Link, Numbering, Split, SplitStatistics, Thresholds, Tree, TreeParts, Values,
    Votes,
};
use crate::{MAX_COLUMNS, MAX_ROWS, Shape, Share, ensure};

/// A criterion is stored as its place here, so a new one goes last.
const CRITERIA: [CriterionKind; 6] = [Gini, Entropy, SquaredError, AbsoluteError, Poisson, LogRank];

/// A tree's kind is its criterion, above these flags.
const BEST_FIRST: usize = 1;
const LISTS_CHILDREN: usize = 2;
const SPARSE: usize = 4;
const COUNTS: usize = 8;
const IMPURITIES: usize = 16;
const SPLIT_STATISTICS: usize = 32;
const KNOWN_FLAGS: usize = BEST_FIRST | LISTS_CHILDREN | SPARSE | COUNTS | IMPURITIES | SPLIT_STATISTICS;
const CRITERION_SHIFT: usize = 8;
const UNKNOWN_FLAG: &str = "a tree has an unknown flag. A newer rforest may have written it";

pub(super) fn take_apart(tree: &Tree, streams: &mut Streams) -> Result<()> {
    let (parts, shape) = (tree.parts(), tree.shape());
    let criterion = CRITERIA.iter().position(|&known| known == parts.criterion);
    let mut kind = criterion
        .ok_or_else(|| Error::Invalid("the format has no number for this criterion".into()))?
        << CRITERION_SHIFT;
    kind |= BEST_FIRST * usize::from(parts.numbering == Numbering::BestFirst);
    kind |= write_splits(parts, streams)?;
    kind |= write_leaves(&parts.leaves, shape, streams)?;
    if let Some(statistics) = &parts.split_statistics {
        kind |= SPLIT_STATISTICS;
        streams.push_floats(Field::Impurities, statistics.impurities.iter().copied())?;
        streams.push_floats(Field::Values, statistics.values.iter().copied())?;
    }
    streams.push_one(Field::Sizes, parts.orders.len())?;
    for order in &parts.orders {
        streams.push_one(Field::Features, order.feature as usize)?;
        streams.push_one(Field::Sizes, order.places.len())?;
        streams.push(Field::Places, order.places.iter().map(|place| place.to_bits()))?;
    }
    streams.push_one(Field::Sizes, parts.importances.len())?;
    let mut before = 0;
    streams.push(
        Field::Features,
        parts
            .importances
            .iter()
            .map(|share| share.index.wrapping_sub(std::mem::replace(&mut before, share.index))),
    )?;
    streams.push(Field::Importances, parts.importances.iter().map(|share| share.value.to_bits()))?;
    streams.push_one(Field::Kinds, kind)
}

pub(super) fn put_together(cursors: &mut Cursors, shape: &Shape, version: u32) -> Result<TreeParts> {
    let kind = cursors.take_one(Field::Kinds)?;
    ensure!((kind % (1 << CRITERION_SHIFT)) & !KNOWN_FLAGS == 0, "{UNKNOWN_FLAG}");
    let criterion = CRITERIA.get(kind >> CRITERION_SHIFT).copied();
    let criterion = criterion.filter(|criterion| criterion.classifies() != shape.classes.is_empty());
    let criterion = criterion.ok_or_else(|| Error::Invalid("a tree has an unknown criterion".into()))?;
    let numbering = if kind & BEST_FIRST != 0 { Numbering::BestFirst } else { Numbering::DepthFirst };
    let (splits, thresholds) = read_splits(kind, cursors)?;
    let leaves = read_leaves(kind, splits.len() + 1, shape, cursors)?;
    let mut split_statistics = None;
    if kind & SPLIT_STATISTICS != 0 {
        let impurities = cursors.take_floats(Field::Impurities, splits.len())?;
        let values = cursors.take_floats(Field::Values, splits.len().saturating_mul(shape.width()))?;
        split_statistics =
            Some(SplitStatistics { impurities: collected(impurities)?, values: collected(values)? });
    }
    let mut orders = Vec::new();
    for _ in 0..cursors.take_one(Field::Sizes)? {
        let (feature, levels) = (cursors.take_one(Field::Features)? as u32, cursors.take_one(Field::Sizes)?);
        let mut places =
            collected(cursors.take_small(Field::Places, levels)?.into_iter().map(f32::from_bits))?;
        if version == 1 {
            // Its trees took the levels past their list for missing.
            places.try_reserve_exact(1)?;
            places.push(f32::NAN);
        }
        orders.try_reserve(1)?;
        orders.push(LevelOrder { feature, places });
    }
    let count = cursors.take_one(Field::Sizes)?;
    let mut importances = read_shares(cursors, Field::Features, Field::Importances, count)?;
    for at in 1..count {
        importances[at].index = importances[at].index.wrapping_add(importances[at - 1].index);
    }
    Ok(TreeParts { criterion, numbering, splits, thresholds, leaves, orders, split_statistics, importances })
}

/// Returns the flags of the tree's kind that say how.
fn write_splits(parts: &TreeParts, streams: &mut Streams) -> Result<usize> {
    let splits = &parts.splits;
    let flags = collected(splits.iter().map(links::flags))?;
    streams.push_one(Field::Sizes, splits.len())?;
    streams.push(Field::SplitFlags, flags.iter().copied())?;
    streams.push(Field::SplitColumns, splits.iter().map(|split| split.column() as u64))?;
    streams.push_floats(Field::Thresholds, parts.thresholds.iter(splits))?;
    let mut in_preorder = collected(splits.iter().copied())?;
    links::link(&mut in_preorder, &flags, None)?;
    if in_preorder.iter().zip(splits).all(|(guess, split)| guess.children == split.children) {
        return Ok(0);
    }
    let mut children = splits.iter().flat_map(|split| split.children).filter(|link| !link.is_leaf());
    children.try_for_each(|link| streams.push_one(Field::Children, link.index()))?;
    Ok(LISTS_CHILDREN)
}

fn read_splits(kind: usize, cursors: &mut Cursors) -> Result<(Vec<Split>, Thresholds)> {
    let count = cursors.take_one(Field::Sizes)?;
    ensure!(count < MAX_ROWS, "a tree has over {MAX_ROWS} leaves");
    let (flags, columns) =
        (cursors.take(Field::SplitFlags, count)?, cursors.take(Field::SplitColumns, count)?);
    ensure!(flags.iter().all(|flags| flags & !links::KNOWN_FLAGS == 0), "{UNKNOWN_FLAG}");
    ensure!(
        columns.iter().all(|&column| column < 2 * MAX_COLUMNS as u64),
        "a split names an unknown feature"
    );
    let thresholds = cursors.take_floats(Field::Thresholds, count)?;
    let mut splits =
        collected(flags.iter().zip(columns).zip(thresholds.clone()).map(|((flags, &column), threshold)| {
            Split::new(
                column as usize,
                threshold,
                flags & links::FINE != 0,
                flags & links::MISSING_GOES_RIGHT != 0,
                [Link::default(); 2],
            )
        }))?;
    let children = (kind & LISTS_CHILDREN != 0)
        .then(|| cursors.take_small(Field::Children, count.saturating_sub(1)))
        .transpose()?;
    links::link(&mut splits, flags, children.as_deref())?;
    let thresholds = Thresholds::new(&splits, thresholds)?;
    Ok((splits, thresholds))
}

/// Returns the flags of the tree's kind that say how.
fn write_leaves(leaves: &Leaves, shape: &Shape, streams: &mut Streams) -> Result<usize> {
    let (width, mut kind) = (shape.width(), 0);
    streams.push(Field::Rows, leaves.rows.iter().map(|rows| rows as u32))?;
    streams.push_floats(Field::Weights, leaves.weights.iter())?;
    if let Values::Sparse { votes, starts, shares } = &leaves.values {
        kind |= SPARSE;
        // Mixed leaves are numbered in order, so one word stands for them all.
        let mixed = votes.iter().filter_map(|vote| vote.checked_sub(width));
        ensure!(
            mixed.eq(0..starts.len() - 1) && starts[0] == 0,
            "the mixed leaves of a tree are out of order"
        );
        streams.push(Field::Votes, votes.iter().map(|vote| vote.min(width) as u32))?;
        streams.push(Field::Sizes, starts.windows(2).map(|ends| ends[1] - ends[0]))?;
        streams.push(Field::Classes, shares.iter().map(|share| share.index))?;
    }
    let counts = if shape.classes.is_empty() { None } else { counts::of(leaves, width)? };
    match (&counts, &leaves.values) {
        (Some(values), _) | (None, Values::Dense(values)) => {
            streams.push_floats(Field::Values, values.iter().copied())?
        }
        (None, Values::Sparse { shares, .. }) => {
            streams.push(Field::Values, shares.iter().map(|share| share.value.to_bits()))?
        }
    }
    streams.push_floats(Field::Impurities, leaves.impurities.iter())?;
    Ok(kind
        | (COUNTS * usize::from(counts.is_some()))
        | (IMPURITIES * usize::from(!leaves.impurities.is_empty())))
}

fn read_leaves(kind: usize, count: usize, shape: &Shape, cursors: &mut Cursors) -> Result<Leaves> {
    let width = shape.width();
    ensure!(kind & SPARSE == 0 || !shape.classes.is_empty(), "a regression tree has votes");
    let (rows, weights) =
        (cursors.take_small(Field::Rows, count)?, cursors.take_floats(Field::Weights, count)?);
    let values = match kind & SPARSE {
        0 => Values::Dense(collected(cursors.take_floats(Field::Values, count.saturating_mul(width))?)?),
        _ => read_votes(count, width, cursors)?,
    };
    let impurities =
        cursors.take_floats(Field::Impurities, if kind & IMPURITIES != 0 { count } else { 0 })?;
    let mut leaves = Leaves {
        rows: Counts::new(rows.into_iter().map(f64::from))?,
        weights: Counts::new(weights)?,
        impurities: Counts::new(impurities)?,
        values,
    };
    leaves.check(count, width)?;
    if kind & COUNTS != 0 {
        counts::divide(&mut leaves, width);
    }
    Ok(leaves)
}

fn read_votes(count: usize, width: usize, cursors: &mut Cursors) -> Result<Values> {
    let mut votes = cursors.take_small(Field::Votes, count)?;
    let mut mixed = 0;
    for vote in &mut votes {
        ensure!(*vote as usize <= width, "a leaf votes for an unknown class");
        let is_mixed = u32::from(*vote as usize == width);
        *vote += mixed * is_mixed;
        mixed += is_mixed;
    }
    let lengths = cursors.take_small(Field::Sizes, mixed as usize)?;
    let mut starts = with_room(lengths.len() + 1)?;
    starts.push(0u32);
    for (leaf, length) in lengths.into_iter().enumerate() {
        starts.push(
            starts[leaf]
                .checked_add(length)
                .ok_or_else(|| Error::Invalid("a tree holds too many class fractions".into()))?,
        );
    }
    let shares = read_shares(cursors, Field::Classes, Field::Values, starts[mixed as usize] as usize)?;
    Ok(Values::Sparse { votes: Votes::new(votes)?, starts, shares })
}

fn read_shares(cursors: &mut Cursors, indices: Field, values: Field, count: usize) -> Result<Vec<Share>> {
    let pairs = cursors.take_small(indices, count)?.into_iter().zip(cursors.take(values, count)?);
    collected(pairs.map(|(index, &bits)| Share { index, value: f64::from_bits(bits) }))
}

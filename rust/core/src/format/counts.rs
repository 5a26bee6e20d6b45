//! A class fraction fills all 64 bits, but is usually a small count over the weight of its leaf.

use crate::error::{Result, collected};
use crate::tree::{Leaves, Values};

/// Each class fraction times the weight of its leaf, if whole numbers give back the very same fractions.
pub(super) fn of(leaves: &Leaves, width: usize) -> Result<Option<Vec<f64>>> {
    let mut counts = match &leaves.values {
        Values::Dense(values) => collected(values.iter().copied())?,
        Values::Sparse { shares, .. } => collected(shares.iter().map(|share| share.value))?,
    };
    let mut exact = true;
    for (range, weight) in stored_values(leaves, width) {
        for value in &mut counts[range] {
            let count = (*value * weight).round();
            exact &= (count / weight).to_bits() == value.to_bits();
            *value = count;
        }
    }
    Ok(exact.then_some(counts))
}

/// The inverse of [`of`], for checked leaves.
pub(super) fn divide(leaves: &mut Leaves, width: usize) {
    match &mut leaves.values {
        Values::Dense(values) => {
            for (value, weight) in values.chunks_exact_mut(width).zip(leaves.weights.iter()) {
                value.iter_mut().for_each(|count| *count /= weight);
            }
        }
        Values::Sparse { votes, starts, shares } => {
            let mixed = votes.iter().zip(leaves.weights.iter()).filter(|&(vote, _)| vote >= width);
            for (ends, (_, weight)) in starts.windows(2).zip(mixed) {
                shares[ends[0] as usize..ends[1] as usize].iter_mut().for_each(|share| share.value /= weight);
            }
        }
    }
}

/// Where the stored values of each leaf that has any are, with its weight.
fn stored_values(leaves: &Leaves, width: usize) -> impl Iterator<Item = (std::ops::Range<usize>, f64)> {
    leaves.weights.iter().enumerate().filter_map(move |(leaf, weight)| match &leaves.values {
        Values::Dense(_) => Some((leaf * width..(leaf + 1) * width, weight)),
        Values::Sparse { votes, starts, .. } => {
            let mixed = votes.get(leaf).checked_sub(width)?;
            Some((starts[mixed] as usize..starts[mixed + 1] as usize, weight))
        }
    })
}

//! What the leaves of a tree hold.

use crate::ensure;
use crate::error::{Result, filled, with_room};

/// One entry of a sparse vector.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    pub index: u32,
    pub value: f64,
}

impl Share {
    /// Replaces `shares` with the entries of a dense vector that are not zero.
    pub fn collect_non_zero(values: impl Iterator<Item = f64>, shares: &mut Vec<Self>) {
        shares.clear();
        shares.extend(
            values.zip(0..).filter(|&(value, _)| value != 0.0).map(|(value, index)| Self { index, value }),
        );
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Leaves {
    /// Distinct training rows.
    pub rows: Vec<u32>,
    pub weights: Vec<f64>,
    /// Empty when every leaf is pure, and when they follow from the class fractions.
    pub impurities: Vec<f64>,
    pub values: Values,
}

/// Class fractions or target values.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Leaves x width.
    Dense(Vec<f64>),
    /// A vote below the width is the class of a pure leaf. Vote `width + m` is the mixed leaf
    /// `shares[starts[m]..starts[m + 1]]`.
    Sparse { votes: Vec<u32>, starts: Vec<u32>, shares: Vec<Share> },
}

impl Leaves {
    pub fn impurity(&self, leaf: usize) -> f64 {
        self.impurities.get(leaf).copied().unwrap_or(0.0)
    }

    pub(crate) fn check(&self, count: usize, width: usize) -> Result<()> {
        let impurities = self.impurities.is_empty() || self.impurities.len() == count;
        ensure!(
            self.rows.len() == count && self.weights.len() == count && impurities,
            "a tree needs statistics for each leaf"
        );
        ensure!(self.weights.iter().all(|&weight| weight > 0.0), "a leaf has no weight");
        let sound = match &self.values {
            Values::Dense(values) => Some(values.len()) == count.checked_mul(width),
            Values::Sparse { votes, starts, shares } => {
                votes.len() == count
                    && starts.is_sorted()
                    && starts.last().is_some_and(|&end| end as usize == shares.len())
                    && votes.iter().all(|&vote| (vote as usize) < width + starts.len() - 1)
                    && shares.iter().all(|share| (share.index as usize) < width)
            }
        };
        ensure!(sound, "the values of a tree do not fit its leaves");
        Ok(())
    }
}

impl Values {
    /// Stores the leaves densely when that takes little more room, since it then predicts without a branch.
    pub(super) fn new<'a>(
        leaves: impl ExactSizeIterator<Item = &'a [Share]> + Clone,
        width: usize,
        classify: bool,
    ) -> Result<Self> {
        let is_pure = |leaf: &[Share]| leaf.len() == 1 && leaf[0].value == 1.0;
        let mixed = leaves.clone().filter(|leaf| !is_pure(leaf));
        let (mixed, entries) = mixed.fold((0, 0), |(count, entries), leaf| (count + 1, entries + leaf.len()));
        let cells = leaves.len().saturating_mul(width);
        if !classify || entries * 4 > cells {
            let mut values = filled(0.0, cells)?;
            for (value, leaf) in values.chunks_exact_mut(width).zip(leaves) {
                leaf.iter().for_each(|share| value[share.index as usize] = share.value);
            }
            return Ok(Self::Dense(values));
        }
        ensure!(entries <= u32::MAX as usize, "a tree holds over {} class fractions", u32::MAX);
        let (mut votes, mut starts, mut shares) =
            (with_room(leaves.len())?, with_room(mixed + 1)?, with_room(entries)?);
        starts.push(0);
        for leaf in leaves {
            if is_pure(leaf) {
                votes.push(leaf[0].index);
            } else {
                votes.push((width + starts.len() - 1) as u32);
                shares.extend_from_slice(leaf);
                starts.push(shares.len() as u32);
            }
        }
        Ok(Self::Sparse { votes, starts, shares })
    }

    /// Calls `visit(index, value)` for the entries of a leaf's value; those left out are zero.
    #[inline(always)]
    pub fn for_each(&self, leaf: usize, width: usize, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Dense(values) => values[leaf * width..][..width]
                .iter()
                .enumerate()
                .for_each(|(index, &value)| visit(index, value)),
            Self::Sparse { votes, starts, shares } => match (votes[leaf] as usize).checked_sub(width) {
                None => visit(votes[leaf] as usize, 1.0),
                Some(mixed) => {
                    let shares = &shares[starts[mixed] as usize..starts[mixed + 1] as usize];
                    shares.iter().for_each(|share| visit(share.index as usize, share.value));
                }
            },
        }
    }
}

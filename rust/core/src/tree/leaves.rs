//! What the leaves of a tree hold.

use super::Counts;
use crate::error::{Result, collected, filled, push, with_room};
use crate::{Shape, Share, ensure};

#[derive(Clone, Debug, PartialEq)]
pub struct Leaves {
    /// Distinct training rows.
    pub rows: Counts,
    pub weights: Counts,
    /// Empty when every leaf is pure, and when they follow from the class fractions.
    pub impurities: Counts,
    pub values: Values,
}

/// Class fractions or target values.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Leaves x width.
    Dense(Vec<f64>),
    /// A vote below the width is the class of a pure leaf. Vote `width + m` is the mixed leaf
    /// `shares[starts[m]..starts[m + 1]]`.
    Sparse { votes: Votes, starts: Vec<u32>, shares: Vec<Share> },
}

/// In as few bytes as the highest needs.
#[derive(Clone, Debug, PartialEq)]
pub enum Votes {
    Bytes(Vec<u8>),
    Pairs(Vec<u16>),
    Words(Vec<u32>),
}

impl Votes {
    pub fn new(votes: Vec<u32>) -> Result<Self> {
        Ok(match votes.iter().fold(0, |bits, vote| bits | vote) {
            ..=0xFF => Self::Bytes(collected(votes.iter().map(|&vote| vote as u8))?),
            0x100..=0xFFFF => Self::Pairs(collected(votes.iter().map(|&vote| vote as u16))?),
            _ => Self::Words(votes),
        })
    }

    #[inline(always)]
    pub fn get(&self, leaf: usize) -> usize {
        match self {
            Self::Bytes(votes) => votes[leaf].into(),
            Self::Pairs(votes) => votes[leaf].into(),
            Self::Words(votes) => votes[leaf] as usize,
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        let len = match self {
            Self::Bytes(votes) => votes.len(),
            Self::Pairs(votes) => votes.len(),
            Self::Words(votes) => votes.len(),
        };
        (0..len).map(|leaf| self.get(leaf))
    }
}

impl Leaves {
    pub fn impurity(&self, leaf: usize) -> f64 {
        if self.impurities.is_empty() { 0.0 } else { self.impurities.get(leaf) }
    }

    pub(crate) fn check(&self, count: usize, width: usize) -> Result<()> {
        let impurities = self.impurities.is_empty() || self.impurities.len() == count;
        ensure!(
            self.rows.len() == count && self.weights.len() == count && impurities,
            "a tree needs statistics for each leaf"
        );
        ensure!(self.weights.are_positive(), "a leaf has no weight");
        let sound = match &self.values {
            Values::Dense(values) => Some(values.len()) == count.checked_mul(width),
            Values::Sparse { votes, starts, shares } => {
                votes.iter().len() == count
                    && starts.is_sorted()
                    && starts.last().is_some_and(|&end| end as usize == shares.len())
                    && votes.iter().all(|vote| vote < width + starts.len() - 1)
                    && shares.iter().all(|share| (share.index as usize) < width)
            }
        };
        ensure!(sound, "the values of a tree do not fit its leaves");
        Ok(())
    }
}

impl Values {
    /// The width of the range that covers 0, 1 and all the values.
    pub(super) fn swing(&self) -> f64 {
        let widen = |[low, high]: [f64; 2], value: f64| {
            if (low..=high).contains(&value) { [low, high] } else { [low.min(value), high.max(value)] }
        };
        let [low, high] = match self {
            Self::Dense(values) => values.iter().copied().fold([0.0, 1.0], widen),
            Self::Sparse { shares, .. } => shares.iter().map(|share| share.value).fold([0.0, 1.0], widen),
        };
        high - low
    }

    /// Calls `visit(index, value)` for the entries of a leaf's value; those left out are zero.
    #[inline(always)]
    pub fn for_each(&self, leaf: usize, width: usize, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Dense(values) => values[leaf * width..][..width]
                .iter()
                .enumerate()
                .for_each(|(index, &value)| visit(index, value)),
            Self::Sparse { votes, starts, shares } => match votes.get(leaf).checked_sub(width) {
                None => visit(votes.get(leaf), 1.0),
                Some(mixed) => {
                    let shares = &shares[starts[mixed] as usize..starts[mixed + 1] as usize];
                    shares.iter().for_each(|share| visit(share.index as usize, share.value));
                }
            },
        }
    }
}

/// The values of leaves as they are added, in the layout of [`Values`]: sparse for classes, else dense.
#[derive(Default)]
pub(super) struct ValueList {
    width: usize,
    classifies: bool,
    numbers: Vec<f64>,
    votes: Vec<u32>,
    starts: Vec<u32>,
    shares: Vec<Share>,
}

impl ValueList {
    pub fn begin(&mut self, shape: &Shape) {
        (self.width, self.classifies) = (shape.width(), !shape.classes.is_empty());
        self.numbers.clear();
        self.votes.clear();
        self.starts.splice(.., [0]);
        self.shares.clear();
    }

    pub fn expect(&mut self, leaves: usize) -> Result<()> {
        Ok(if self.classifies { self.votes.try_reserve(leaves) } else { self.numbers.try_reserve(leaves) }?)
    }

    #[inline(always)]
    pub fn push(&mut self, value: &[Share]) -> Result<()> {
        match *value {
            [Share { value, .. }] if !self.classifies && self.width == 1 => push(&mut self.numbers, value),
            [Share { index, value: 1.0 }] if self.classifies => push(&mut self.votes, index),
            _ => self.push_several(value),
        }
    }

    fn push_several(&mut self, value: &[Share]) -> Result<()> {
        if !self.classifies {
            let start = self.numbers.len();
            self.numbers.try_reserve(self.width)?;
            self.numbers.resize(start + self.width, 0.0);
            value.iter().for_each(|share| self.numbers[start + share.index as usize] = share.value);
            return Ok(());
        }
        self.shares.try_reserve(value.len())?;
        self.shares.extend_from_slice(value);
        ensure!(self.shares.len() <= u32::MAX as usize, "a tree holds over {} class fractions", u32::MAX);
        push(&mut self.votes, (self.width + self.starts.len() - 1) as u32)?;
        push(&mut self.starts, self.shares.len() as u32)
    }

    /// The values at these places, with numbers multiplied by `unit`. Classes are stored densely when that
    /// takes little more room, since they then predict without a branch.
    pub fn select(&self, places: &[u32], unit: f64) -> Result<Values> {
        let (width, cells) = (self.width, places.len().saturating_mul(self.width));
        if !self.classifies {
            let mut numbers = with_room(cells)?;
            for &place in places {
                numbers.extend(
                    self.numbers[place as usize * width..][..width].iter().map(|number| number * unit),
                );
            }
            return Ok(Values::Dense(numbers));
        }
        let mut votes = collected(places.iter().map(|&place| self.votes[place as usize]))?;
        let (mut starts, mut shares) = (with_room(self.starts.len())?, with_room(self.shares.len())?);
        starts.push(0);
        for vote in votes.iter_mut().filter(|vote| **vote as usize >= width) {
            let ends = &self.starts[*vote as usize - width..];
            *vote = (width + starts.len() - 1) as u32;
            shares.extend_from_slice(&self.shares[ends[0] as usize..ends[1] as usize]);
            starts.push(shares.len() as u32);
        }
        let sparse = Values::Sparse { votes: Votes::new(votes)?, starts, shares };
        if self.shares.len() * 4 <= cells {
            return Ok(sparse);
        }
        let mut dense = filled(0.0, cells)?;
        for (leaf, value) in dense.chunks_exact_mut(width).enumerate() {
            sparse.for_each(leaf, width, |index, share| value[index] = share);
        }
        Ok(Values::Dense(dense))
    }
}

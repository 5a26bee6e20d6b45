//! Draws a fixed number of rows from all the rows, or from those of one class.

use std::collections::HashSet;

use crate::error::{Result, collected, filled};
use crate::random::NumpyRandom;

pub(super) struct Pool {
    /// The rows to draw from, unless those are simply the first `len`.
    members: Option<Vec<u32>>,
    len: u32,
    /// The number of draws.
    pub size: usize,
    replaces: bool,
    pub lottery: Option<Lottery>,
}

impl Pool {
    /// With replacement, rows are drawn in proportion to their weights. Without, all that have any are alike.
    pub fn new(
        mut members: Option<Vec<u32>>,
        rows: usize,
        size: usize,
        replaces: bool,
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        if let Some(weights) =
            weights.filter(|weights| members.is_some() || (!replaces && weights.contains(&0.0)))
        {
            let mut kept = members.map_or_else(|| collected(0..rows as u32), Ok)?;
            kept.retain(|&row| weights[row as usize] > 0.0);
            members = Some(kept);
        }
        let len = members.as_ref().map_or(rows, Vec::len);
        let lottery = weights.filter(|_| replaces && len > 0).map(|weights| match &members {
            None => Lottery::new(weights),
            Some(members) => Lottery::new(&collected(members.iter().map(|&row| weights[row as usize]))?),
        });
        let size = if replaces && len > 0 { size } else { size.min(len) };
        Ok(Self { lottery: lottery.transpose()?, members, len: len as u32, size, replaces })
    }

    /// Fills `batch` again and again, and hands it to `take`.
    pub fn draw(
        &self,
        random: &mut NumpyRandom,
        batch: &mut [u32],
        mut take: impl FnMut(&[u32]) -> Result<()>,
    ) -> Result<()> {
        let mut drawn = (!self.replaces).then(|| Drawn::new(self.len as usize, self.size)).transpose()?;
        for first in (0..self.size).step_by(batch.len()) {
            let count = batch.len().min(self.size - first);
            let batch = &mut batch[..count];
            match (&mut drawn, &self.lottery) {
                // Floyd's method: a repeat is replaced by the one row that earlier draws could not reach.
                (Some(drawn), _) => {
                    for (slot, newest) in batch.iter_mut().zip(self.len - (self.size - first) as u32..) {
                        *slot = random.below(newest + 1);
                        if !drawn.insert(*slot) {
                            drawn.insert(newest);
                            *slot = newest;
                        }
                    }
                }
                (None, Some(lottery)) => batch.fill_with(|| lottery.pick(random.unit())),
                (None, None) => random.fill_below(self.len, batch),
            }
            if let Some(members) = &self.members {
                batch.iter_mut().for_each(|row| *row = members[*row as usize]);
            }
            take(batch)?;
        }
        Ok(())
    }
}

/// The rows drawn so far, in memory that follows the sample.
enum Drawn {
    Few(HashSet<u32>),
    Many(Vec<bool>),
}

impl Drawn {
    fn new(rows: usize, size: usize) -> Result<Self> {
        if size >= rows / 256 {
            return filled(false, rows).map(Self::Many);
        }
        let mut set = HashSet::new();
        set.try_reserve(size)?;
        Ok(Self::Few(set))
    }

    fn insert(&mut self, row: u32) -> bool {
        match self {
            Self::Few(set) => set.insert(row),
            Self::Many(marks) => !std::mem::replace(&mut marks[row as usize], true),
        }
    }
}

/// numpy's `choice` with probabilities, with a guide table in place of a search through all rows.
pub(crate) struct Lottery {
    /// The share of the weight up to and including each row.
    pub cumulative: Vec<f64>,
    /// For each of a power of two of equal parts of `0..1`, the first row that reaches into it.
    guide: Vec<u32>,
}

impl Lottery {
    pub fn new(weights: &[f64]) -> Result<Self> {
        let (total, mut sum) = (weights.iter().sum::<f64>(), 0.0);
        let mut cumulative = collected(weights.iter().map(|weight| {
            sum += weight / total;
            sum
        }))?;
        cumulative.iter_mut().for_each(|share| *share /= sum);
        let (parts, mut row) = (weights.len().next_power_of_two(), 0);
        let guide = collected((0..parts + 1).map(|part| {
            row += cumulative[row..weights.len() - 1]
                .iter()
                .take_while(|&&share| share <= part as f64 / parts as f64)
                .count();
            row as u32
        }))?;
        Ok(Self { cumulative, guide })
    }

    #[inline]
    pub fn pick(&self, unit: f64) -> u32 {
        let part = (unit * (self.guide.len() - 1) as f64) as usize;
        let (first, last) = (self.guide[part], self.guide[part + 1]);
        first + self.cumulative[first as usize..last as usize].partition_point(|&share| share <= unit) as u32
    }
}

//! From a sampler's splits to each tree's training rows and out-of-bag rows.

use crate::ensure;
use crate::error::{Result, filled, push, with_room};

pub type Sets = Vec<Vec<u32>>;

/// Takes the splits one at a time, and keeps a test set only if it is not simply all the other rows.
pub struct SampledSets {
    rows: usize,
    train: Sets,
    test: Vec<Option<Vec<u32>>>,
}

impl SampledSets {
    pub fn new(rows: usize) -> Self {
        Self { rows, train: Vec::new(), test: Vec::new() }
    }

    pub fn push(&mut self, train: Vec<u32>, test: Option<&[u32]>) -> Result<()> {
        ensure!(!train.is_empty(), "sampler gives tree {} no training rows.", self.train.len());
        let mut named = train.iter().chain(test.unwrap_or_default());
        ensure!(named.all(|&row| (row as usize) < self.rows), "sampler names a row outside X");
        let mut kept = None;
        if let Some(test) = test {
            let mut is_named = filled(false, self.rows)?;
            train.iter().chain(test).for_each(|&row| is_named[row as usize] = true);
            kept = is_named.contains(&false).then(|| without(is_named, &train)).transpose()?;
        }
        push(&mut self.test, kept)?;
        push(&mut self.train, train)
    }

    /// The test sets are those of every tree, or of none.
    pub fn finish(self) -> Result<(Sets, Option<Sets>)> {
        ensure!(!self.train.is_empty(), "sampler gives no training sets, so there are no trees to grow.");
        if self.test.iter().all(Option::is_none) {
            return Ok((self.train, None));
        }
        let spell_out = |(test, train): (Option<_>, &Vec<u32>)| {
            test.map_or_else(|| without(filled(true, self.rows)?, train), Ok)
        };
        let test = self.test.into_iter().zip(&self.train).map(spell_out).collect::<Result<_>>()?;
        Ok((self.train, Some(test)))
    }
}

/// The marked rows that are not among `train`.
fn without(mut marks: Vec<bool>, train: &[u32]) -> Result<Vec<u32>> {
    train.iter().for_each(|&row| marks[row as usize] = false);
    let mut rows = with_room(marks.iter().filter(|&&mark| mark).count())?;
    rows.extend((0..).zip(marks).filter_map(|(row, mark)| mark.then_some(row)));
    Ok(rows)
}

//! Floats that recur throughout a forest are stored once, and named by their place.
//!
//! Most do recur: a pure leaf holds a training target, and a threshold lies between two training values.

use foldhash::HashMap;

use crate::ensure;
use crate::error::{Result, collected, with_room};

pub(super) struct Palette {
    words: Vec<u64>,
    /// Counted from 1.
    places: HashMap<u64, u64>,
}

impl Palette {
    /// The words that occur more than once.
    pub fn of(sample: &[u64]) -> Result<Self> {
        let mut sorted = collected(sample.iter().copied())?;
        sorted.sort_unstable();
        let repeated = || sorted.chunk_by(u64::eq).filter(|run| run.len() > 1).map(|run| run[0]);
        let (mut words, mut places) = (with_room(repeated().count())?, HashMap::default());
        words.extend(repeated());
        places.try_reserve(words.len())?;
        places.extend(words.iter().copied().zip(1..));
        Ok(Self { words, places })
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// Replaces each word by its place, or by 0, and then it goes to `others`.
    pub fn apply(&self, stream: &mut [u64], others: &mut Vec<u64>) -> Result<()> {
        others.clear();
        others.try_reserve(stream.len())?;
        for word in stream {
            *word = self.places.get(word).copied().unwrap_or_else(|| {
                others.push(*word);
                0
            });
        }
        Ok(())
    }

    /// The inverse of [`Self::apply`].
    pub fn undo(words: &[u64], stream: &mut [u64], others: &[u64]) -> Result<()> {
        let mut taken = 0;
        for word in stream {
            // A choice between lists compiles without a branch, which would often be mispredicted.
            let (list, index) = if *word == 0 { (others, taken) } else { (words, (*word - 1) as usize) };
            ensure!(index < list.len(), "a stream names a number that is not stored");
            taken += usize::from(*word == 0);
            *word = list[index];
        }
        ensure!(taken == others.len(), "a stream leaves numbers unused");
        Ok(())
    }
}

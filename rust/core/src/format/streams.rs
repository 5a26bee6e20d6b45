//! The trees of one chunk, as a stream of words for each field.

use super::palette::Palette;
use super::wire::{Reader, Writer, append};
use crate::ensure;
use crate::error::{Error, Result, collected};
use crate::run::Progress;

/// In the order in which they are stored.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Thresholds,
    Weights,
    Impurities,
    Values,
    Kinds,
    Sizes,
    SplitFlags,
    SplitColumns,
    Children,
    Rows,
    Votes,
    Classes,
    Features,
    Places,
    Importances,
}

/// Nanoseconds, roughly.
const WORK_PER_WORD: usize = 10;
const FIELDS: usize = Field::Importances as usize + 1;

impl Field {
    /// The fields that have a palette. They come first.
    pub const POOLED: [Self; 4] = [Self::Thresholds, Self::Weights, Self::Impurities, Self::Values];
}

#[derive(Default)]
pub(super) struct Streams {
    streams: [Vec<u64>; FIELDS],
    /// The words of one stream that are not in its palette.
    others: Vec<u64>,
}

impl Streams {
    pub fn clear(&mut self) {
        self.streams.iter_mut().for_each(Vec::clear);
    }

    pub fn get(&self, field: Field) -> &[u64] {
        &self.streams[field as usize]
    }

    pub fn push(&mut self, field: Field, words: impl ExactSizeIterator<Item = impl Into<u64>>) -> Result<()> {
        append(&mut self.streams[field as usize], words.map(Into::into))
    }

    pub fn push_floats(&mut self, field: Field, floats: impl ExactSizeIterator<Item = f64>) -> Result<()> {
        self.push(field, floats.map(f64::to_bits))
    }

    pub fn push_one(&mut self, field: Field, number: usize) -> Result<()> {
        self.push(field, std::iter::once(number as u64))
    }

    /// Leaves the streams fit only to be cleared.
    pub fn write(&mut self, palettes: &[Palette], writer: &mut Writer, progress: &Progress) -> Result<()> {
        for (field, stream) in self.streams.iter_mut().enumerate() {
            if let Some(palette) = palettes.get(field) {
                palette.apply(stream, &mut self.others)?;
                writer.words(&self.others)?;
            }
            writer.words(stream)?;
            progress.tick(stream.len() * WORK_PER_WORD)?;
        }
        Ok(())
    }

    pub fn read(&mut self, palettes: &[Vec<u64>], reader: &mut Reader, progress: &Progress) -> Result<()> {
        let (pooled, plain) = self.streams.split_at_mut(palettes.len());
        for (stream, palette) in pooled.iter_mut().zip(palettes) {
            reader.words(&mut self.others)?;
            reader.words(stream)?;
            Palette::undo(palette, stream, &self.others)?;
            progress.tick(stream.len() * WORK_PER_WORD)?;
        }
        plain.iter_mut().try_for_each(|stream| reader.words(stream))
    }

    pub fn cursors(&self) -> Cursors<'_> {
        Cursors(self.streams.each_ref().map(Vec::as_slice))
    }
}

/// The words that no tree has taken yet. A tree allocates only for words that are there.
pub(super) struct Cursors<'a>([&'a [u64]; FIELDS]);

impl<'a> Cursors<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|stream| stream.is_empty())
    }

    pub fn take(&mut self, field: Field, count: usize) -> Result<&'a [u64]> {
        self.0[field as usize]
            .split_off(..count)
            .ok_or_else(|| Error::Invalid("a stream is too short for its trees".into()))
    }

    /// Words below 2^32.
    pub fn take_small(&mut self, field: Field, count: usize) -> Result<Vec<u32>> {
        let words = self.take(field, count)?;
        ensure!(
            words.iter().fold(0, |all, word| all | word) >> 32 == 0,
            "a count or an index is out of range"
        );
        collected(words.iter().map(|&word| word as u32))
    }

    pub fn take_floats(
        &mut self,
        field: Field,
        count: usize,
    ) -> Result<impl ExactSizeIterator<Item = f64> + Clone + use<'a>> {
        Ok(self.take(field, count)?.iter().map(|&word| f64::from_bits(word)))
    }

    pub fn take_one(&mut self, field: Field) -> Result<usize> {
        Ok(self.take_small(field, 1)?[0] as usize)
    }
}

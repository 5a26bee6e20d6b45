//! Lists of doubles in a byte each, without loss.
//!
//! Most of a leaf's statistics are small whole numbers, and most thresholds lie midway between two `f32`s,
//! a few bits from their own rounded form. The byte [`OTHER`] stands for any other number, kept in full.

use super::Split;
use crate::error::{Result, collected, push};

const OTHER: u8 = u8::MAX;
/// Finding one of the others counts the bytes since the last multiple of this.
const STRETCH: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
struct Bytewise {
    bytes: Vec<u8>,
    others: Vec<f64>,
    /// How many others precede each stretch, up to the last stretch that has one.
    starts: Vec<u32>,
}

impl Bytewise {
    /// `byte` is kept only if it decodes to the very same number.
    #[inline(always)]
    fn push(&mut self, number: f64, byte: u8, decoded: f64) -> Result<()> {
        if byte != OTHER && decoded.to_bits() == number.to_bits() {
            return push(&mut self.bytes, byte);
        }
        self.note_other(self.bytes.len(), number)?;
        push(&mut self.bytes, OTHER)
    }

    #[inline]
    fn note_other(&mut self, index: usize, number: f64) -> Result<()> {
        while self.starts.len() <= index / STRETCH {
            push(&mut self.starts, self.others.len() as u32)?;
        }
        push(&mut self.others, number)
    }

    #[inline]
    fn get(&self, index: usize, decode: impl FnOnce(u8) -> f64) -> f64 {
        if self.bytes[index] != OTHER {
            return decode(self.bytes[index]);
        }
        let before = &self.bytes[index / STRETCH * STRETCH..index];
        let skipped = before.iter().fold(0u8, |count, &byte| count + u8::from(byte == OTHER));
        self.others[self.starts[index / STRETCH] as usize + usize::from(skipped)]
    }

    fn iter(&self, decode: impl Fn(usize, u8) -> f64) -> impl ExactSizeIterator<Item = f64> {
        let mut others = self.others.iter();
        self.bytes.iter().enumerate().map(move |(index, &byte)| match byte {
            OTHER => others.next().copied().unwrap_or_default(),
            _ => decode(index, byte),
        })
    }

    fn shrink(&mut self) {
        self.bytes.shrink_to_fit();
        self.others.shrink_to_fit();
        self.starts.shrink_to_fit();
    }
}

/// Numbers that are mostly small and whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts(Bytewise);

impl Counts {
    pub fn new(numbers: impl ExactSizeIterator<Item = f64>) -> Result<Self> {
        let mut counts = Self::default();
        counts.0.bytes.try_reserve_exact(numbers.len())?;
        numbers.into_iter().try_for_each(|number| counts.push(number))?;
        counts.0.shrink();
        Ok(counts)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, number: f64) -> Result<()> {
        self.0.push(number, number as u8, f64::from(number as u8))
    }

    pub(super) fn clear(&mut self) {
        self.0.bytes.clear();
        self.0.others.clear();
        self.0.starts.clear();
    }

    pub fn len(&self) -> usize {
        self.0.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.bytes.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        self.0.get(index, f64::from)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = f64> {
        self.0.iter(|_, byte| byte.into())
    }

    pub(super) fn are_positive(&self) -> bool {
        !self.0.bytes.contains(&0) && self.0.others.iter().all(|&other| other > 0.0)
    }

    /// The numbers at these places.
    pub(super) fn select(&self, places: &[u32]) -> Result<Self> {
        let bytes = collected(places.iter().map(|&place| self.0.bytes[place as usize]))?;
        let mut selected = Bytewise { bytes, ..Bytewise::default() };
        if !self.0.others.is_empty() {
            for (index, &place) in places.iter().enumerate() {
                if selected.bytes[index] == OTHER {
                    selected.note_other(index, self.get(place as usize))?;
                }
            }
            selected.shrink();
        }
        Ok(Self(selected))
    }
}

/// The threshold of each split in full precision: the bits that follow those of its rounded form.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thresholds(Bytewise);

impl Thresholds {
    /// Of the 29 bits that a double has beyond an `f32`, a byte holds the first eight.
    const SHIFT: u32 = 21;

    pub fn new(splits: &[Split], full: impl Iterator<Item = f64>) -> Result<Self> {
        let mut thresholds = Self::default();
        thresholds.0.bytes.try_reserve_exact(splits.len())?;
        splits.iter().zip(full).try_for_each(|(split, full)| thresholds.push(split, full))?;
        thresholds.shrink();
        Ok(thresholds)
    }

    #[inline(always)]
    fn decode(split: &Split, byte: u8) -> f64 {
        let (rounded, rest) = (f64::from(split.rounded()), i64::from(byte) << Self::SHIFT);
        // Rounding down moved a negative number away from zero.
        f64::from_bits(rounded.to_bits().wrapping_add_signed(if rounded < 0.0 { -rest } else { rest }))
    }

    #[inline(always)]
    pub(super) fn push(&mut self, split: &Split, full: f64) -> Result<()> {
        let byte = (full.to_bits().abs_diff(f64::from(split.rounded()).to_bits()) >> Self::SHIFT) as u8;
        self.0.push(full, byte, Self::decode(split, byte))
    }

    pub(super) fn shrink(&mut self) {
        self.0.shrink();
    }

    pub(super) fn len(&self) -> usize {
        self.0.bytes.len()
    }

    #[inline]
    pub fn get(&self, splits: &[Split], index: usize) -> f64 {
        self.0.get(index, |byte| Self::decode(&splits[index], byte))
    }

    pub fn iter(&self, splits: &[Split]) -> impl ExactSizeIterator<Item = f64> {
        self.0.iter(|index, byte| Self::decode(&splits[index], byte))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::NumpyRandom;

    const ODD: [f64; 9] = [0.0, -0.0, 254.0, 255.0, 256.0, -1.0, 1e-300, 1e300, f64::INFINITY];

    fn bits(numbers: impl Iterator<Item = f64>) -> Vec<u64> {
        numbers.map(f64::to_bits).collect()
    }

    #[test]
    fn counts_come_back_the_same() {
        let mut random = NumpyRandom::new(0);
        for rarity in [1, 2, 300] {
            let number = |_| match random.below(rarity) {
                0 => ODD[random.below(9) as usize] + f64::from(random.below(2)) * random.unit(),
                _ => random.below(9).into(),
            };
            let numbers: Vec<_> = (0..2000).map(number).chain(ODD).collect();
            let (counts, expected) =
                (Counts::new(numbers.iter().copied()).unwrap(), bits(numbers.iter().copied()));
            assert_eq!(bits(counts.iter()), expected);
            let backwards = counts.select(&(0..numbers.len() as u32).rev().collect::<Vec<_>>()).unwrap();
            assert_eq!(bits((0..numbers.len()).rev().map(|index| backwards.get(index))), expected);
        }
    }

    #[test]
    fn thresholds_come_back_the_same_and_midpoints_take_a_byte() {
        let mut random = NumpyRandom::new(0);
        let mut value = || f64::from(random.unit() as f32 * 8.0 - 4.0);
        let full: Vec<_> = (0..2000).map(|_| value() / 2.0 + value() / 2.0).chain(ODD).collect();
        for fine in [false, true] {
            let splits: Vec<_> =
                full.iter().map(|&full| Split::new(0, full, fine, false, Default::default())).collect();
            let thresholds = Thresholds::new(&splits, full.iter().copied()).unwrap();
            assert_eq!(bits(thresholds.iter(&splits)), bits(full.iter().copied()));
            assert_eq!(
                bits((0..full.len()).map(|index| thresholds.get(&splits, index))),
                bits(full.iter().copied())
            );
            assert!(fine || thresholds.0.others.len() < 20);
        }
    }
}

//! Sorts rows by a 32-bit key: the plain way to find cuts, and the way columns are ranked.

use crate::error::{Result, lengthen};

/// A key above a row, so that comparing entries compares keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Keyed(u64);

impl Keyed {
    #[inline(always)]
    pub fn new(key: u32, row: usize) -> Self {
        Self(u64::from(key) << 32 | row as u64)
    }

    #[inline(always)]
    pub fn key(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn row(self) -> usize {
        self.0 as u32 as usize
    }
}

const MAX_DIGIT_BITS: u32 = 11;

#[derive(Default)]
pub(crate) struct Sorter {
    spare: Vec<Keyed>,
    starts: Vec<u32>,
}

impl Sorter {
    /// Sorts entries by their keys, which are at most `highest`.
    pub fn sort(&mut self, entries: &mut [Keyed], highest: u32) -> Result<()> {
        let len = entries.len();
        let bits = (u32::BITS - highest.leading_zeros()).max(1);
        let passes = bits.div_ceil((len.max(2).ilog2() + 1).min(MAX_DIGIT_BITS));
        if len < 24 * passes as usize {
            entries.sort_unstable();
            return Ok(());
        }
        lengthen(&mut self.spare, len)?;
        let (mut from, mut to) = (entries, &mut self.spare[..len]);
        let digit_bits = bits.div_ceil(passes);
        let digit = |entry: &Keyed, pass: u32| {
            (entry.key() >> (pass * digit_bits)) as usize & ((1 << digit_bits) - 1)
        };
        for pass in 0..passes {
            self.starts.clear();
            self.starts.resize(1 << digit_bits, 0);
            let starts = &mut self.starts[..];
            from.iter().for_each(|entry| starts[digit(entry, pass)] += 1);
            starts.iter_mut().fold(0, |start, slot| start + std::mem::replace(slot, start));
            for entry in from.iter() {
                let slot = &mut starts[digit(entry, pass)];
                let place = *slot;
                (to[place as usize], *slot) = (*entry, place + 1);
            }
            (from, to) = (to, from);
        }
        if passes % 2 == 1 {
            to.copy_from_slice(from);
        }
        Ok(())
    }
}

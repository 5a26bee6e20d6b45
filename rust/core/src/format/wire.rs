//! Numbers, and lists of 64-bit words as compressed byte planes.

use zstd::zstd_safe::{self, CCtx, DCtx};

use crate::ensure;
use crate::error::{Error, Result, with_room};

const LEVEL: i32 = 1;
/// Zstandard cannot do better: 128 KiB of one byte take four.
const BEST_RATIO: usize = 1 << 15;

#[derive(Default)]
pub(super) struct Writer {
    bytes: Vec<u8>,
    context: Option<CCtx<'static>>,
    plane: Vec<u8>,
    frame: Vec<u8>,
}

impl Writer {
    pub fn raw(&mut self, bytes: &[u8]) -> Result<()> {
        append(&mut self.bytes, bytes.iter().copied())
    }

    /// LEB128: seven bits a byte, the lowest first.
    pub fn number(&mut self, mut number: usize) -> Result<()> {
        while number >= 0x80 {
            self.raw(&[number as u8 | 0x80])?;
            number >>= 7;
        }
        self.raw(&[number as u8])
    }

    pub fn words(&mut self, words: &[u64]) -> Result<()> {
        self.number(words.len())?;
        if words.is_empty() {
            return Ok(());
        }
        // Planes of zeros are left out, but never all of them: the reader trusts a count that bytes back.
        let used = words.iter().fold(0, |used, word| used | word).max(1).to_le_bytes();
        let mask = (0..8).fold(0, |mask, byte| mask | u8::from(used[byte] != 0) << byte);
        self.raw(&[mask])?;
        for shift in shifts(mask) {
            self.plane.clear();
            append(&mut self.plane, words.iter().map(|word| (word >> shift) as u8))?;
            self.frame.clear();
            self.frame.try_reserve(zstd_safe::compress_bound(words.len()))?;
            if self.context.is_none() {
                self.context = CCtx::try_create();
            }
            // With room for the worst case, only zstd's own allocations can fail.
            let packed = self
                .context
                .as_mut()
                .and_then(|context| context.compress(&mut self.frame, &self.plane, LEVEL).ok());
            let length = packed.ok_or(Error::OutOfMemory)?.min(words.len());
            self.number(length)?;
            append(
                &mut self.bytes,
                if length < words.len() { &self.frame } else { &self.plane }.iter().copied(),
            )?;
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }
}

pub(super) struct Reader<'a> {
    rest: &'a [u8],
    context: Option<DCtx<'static>>,
    plane: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, context: None, plane: Vec::new() }
    }

    fn plane(&mut self, count: usize) -> Result<&[u8]> {
        let length = self.number()?;
        let stored = self.raw(length)?;
        if stored.len() == count {
            return Ok(stored);
        }
        let declared = zstd_safe::get_frame_content_size(stored).ok().flatten();
        ensure!(
            declared == Some(count as u64) && count / BEST_RATIO <= stored.len(),
            "a stream has the wrong length"
        );
        if self.context.is_none() {
            self.context = DCtx::try_create();
        }
        self.plane.clear();
        self.plane.try_reserve(count)?;
        let inflated = self.context.as_mut().ok_or(Error::OutOfMemory)?.decompress(&mut self.plane, stored);
        ensure!(inflated == Ok(count), "a stream does not decompress");
        Ok(&self.plane)
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn raw(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(|| Error::Invalid("the trees end too early".into()))
    }

    pub fn number(&mut self) -> Result<usize> {
        let mut number = 0u64;
        for shift in (0..63).step_by(7) {
            let byte = self.raw(1)?[0];
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return usize::try_from(number).map_err(|_| Error::OutOfMemory);
            }
        }
        Err(Error::Invalid("a number is too long".into()))
    }

    /// A count, and that many numbers.
    pub fn numbers(&mut self) -> Result<Vec<usize>> {
        let count = self.number()?;
        ensure!(count <= self.rest.len(), "the trees end too early");
        let mut numbers = with_room(count)?;
        for _ in 0..count {
            numbers.push(self.number()?);
        }
        Ok(numbers)
    }

    pub fn words(&mut self, words: &mut Vec<u64>) -> Result<()> {
        words.clear();
        let count = self.number()?;
        if count == 0 {
            return Ok(());
        }
        for shift in shifts(self.raw(1)?[0]) {
            let bytes = self.plane(count)?.iter().map(|&byte| u64::from(byte) << shift);
            if words.is_empty() {
                append(words, bytes)?;
            } else {
                words.iter_mut().zip(bytes).for_each(|(word, byte)| *word |= byte);
            }
        }
        ensure!(!words.is_empty(), "a stream has no bytes");
        Ok(())
    }
}

fn shifts(mask: u8) -> impl Iterator<Item = u32> {
    (0..8).filter(move |byte| mask >> byte & 1 == 1).map(|byte| byte * 8)
}

/// `list.extend(items)`.
pub(super) fn append<T>(list: &mut Vec<T>, items: impl ExactSizeIterator<Item = T>) -> Result<()> {
    list.try_reserve(items.len())?;
    list.extend(items);
    Ok(())
}

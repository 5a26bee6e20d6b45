//! Scratch that starts on a cache line. In a plain `Vec`, every wide vector would straddle two.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

use crate::error::{Result, lengthen};

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u64; 8]);

/// The size of `T` divides 64.
#[derive(Default)]
pub(crate) struct Aligned<T>(Vec<CacheLine>, PhantomData<T>);

impl<T: Pod> Aligned<T> {
    /// Makes it hold at least `len` items.
    #[inline(always)]
    pub fn lengthen(&mut self, len: usize) -> Result<()> {
        lengthen(&mut self.0, len.div_ceil(size_of::<CacheLine>() / size_of::<T>()))
    }

    /// Sets addresses aside for `len` items. They cost memory only once they are used.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        let lines = len.div_ceil(size_of::<CacheLine>() / size_of::<T>());
        Ok(self.0.try_reserve(lines.saturating_sub(self.0.len()))?)
    }
}

impl<T: Pod> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T: Pod> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

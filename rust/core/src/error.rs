//! What can go wrong, and allocation that reports failure where `Vec` would abort.

use std::collections::TryReserveError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("not enough memory")]
    OutOfMemory,
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}

/// An empty vector with room for exactly `capacity` items.
pub fn with_room<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity)?;
    Ok(items)
}

/// `vec![value; len]`.
pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut items = with_room(len)?;
    items.resize(len, value);
    Ok(items)
}

/// Zeros that the system provides page by page, to whichever thread first writes there.
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory)
}

/// `items.collect()`.
pub fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = with_room(items.len())?;
    all.extend(items);
    Ok(all)
}

/// `items.push(item)`.
#[inline(always)]
pub(crate) fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    #[cold]
    #[inline(never)]
    fn grow<T>(items: &mut Vec<T>) -> bool {
        items.try_reserve(1).is_ok()
    }
    if items.len() == items.capacity() && !grow(items) {
        return Err(Error::OutOfMemory);
    }
    items.push(item);
    Ok(())
}

/// Lengthens a scratch buffer to at least `len` items.
#[inline(always)]
pub(crate) fn lengthen<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> Result<()> {
    #[cold]
    #[inline(never)]
    fn grow<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> bool {
        // The next tree's sample may be a little larger.
        buffer.try_reserve(len + len / 16 - buffer.len()).map(|()| buffer.resize(len, T::default())).is_ok()
    }
    if buffer.len() >= len || grow(buffer, len) { Ok(()) } else { Err(Error::OutOfMemory) }
}

//! Which way a node is searched. Every way gives the same cut.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::pairs::{FEW_ROWS, MAX_ROWS};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strategy {
    Pairs = 1,
    Buckets,
    Sort,
}

static FORCED: AtomicU8 = AtomicU8::new(0);

/// Makes the whole process use one strategy wherever it applies, for tests and benchmarks.
pub fn force(strategy: Option<&str>) -> Result<()> {
    let code = match strategy {
        None => 0,
        Some("pairs") => Strategy::Pairs as u8,
        Some("buckets") => Strategy::Buckets as u8,
        Some("sort") => Strategy::Sort as u8,
        Some(name) => return Err(Error::Invalid(format!("there is no strategy {name:?}"))),
    };
    FORCED.store(code, Relaxed);
    Ok(())
}

/// A node reads all its lines at once only if lines x rows x classes or outputs is at most this.
const MAX_CELLS: usize = 1 << 19;

impl Strategy {
    /// `cells` is lines x rows x classes or outputs. Sparse lines are worth spelling out only for a few rows.
    #[inline]
    pub fn choose(rows: usize, cells: usize, is_dense: bool) -> Self {
        let is_small = rows <= if is_dense { MAX_ROWS } else { FEW_ROWS } && cells <= MAX_CELLS;
        match FORCED.load(Relaxed) {
            code if code == Self::Sort as u8 => Self::Sort,
            code if is_small && code != Self::Buckets as u8 => Self::Pairs,
            _ => Self::Buckets,
        }
    }
}

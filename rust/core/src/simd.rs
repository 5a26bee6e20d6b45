//! Vectors of eight lanes, and the choice of instruction set at run time.
//!
//! Kernels are written once over `fearless_simd` and compiled for every instruction set. Eight lanes
//! everywhere means the same arithmetic everywhere. Buffers that kernels touch have [`room`] past their
//! last item, so loops need no scalar tail.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) use fearless_simd::Level;
pub(crate) use fearless_simd::prelude::*;
pub(crate) use fearless_simd_macros::simd;

use crate::{Error, Result};

pub(crate) const LANES: usize = 8;
pub(crate) type Ints<S> = fearless_simd::i32x8<S>;
pub(crate) type Floats<S> = fearless_simd::f32x8<S>;
pub(crate) type Doubles<S> = fearless_simd::f64x8<S>;
pub(crate) type Mask<S> = fearless_simd::mask32x8<S>;

/// Calls `kernel(simd, arguments…)` with the instruction set of `level`.
macro_rules! vectorized {
    ($level:expr, $($kernel:ident)::+ $(::<$($generic:tt),+>)? ($($argument:expr),* $(,)?)) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512(simd) => $($kernel)::+ $(::<_, $($generic),+>)? (simd, $($argument),*),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2(simd) => $($kernel)::+ $(::<_, $($generic),+>)? (simd, $($argument),*),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Level::Neon(simd) => $($kernel)::+ $(::<_, $($generic),+>)? (simd, $($argument),*),
            _ => $($kernel)::+ $(::<_, $($generic),+>)? (fearless_simd::Fallback::new(), $($argument),*),
        }
    };
}
pub(crate) use vectorized;

static CHOSEN: AtomicUsize = AtomicUsize::new(0);

fn available() -> &'static [(&'static str, Level)] {
    static LEVELS: OnceLock<Vec<(&str, Level)>> = OnceLock::new();
    LEVELS.get_or_init(|| {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            ("avx512", Level::new().as_avx512().map(Level::Avx512)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", Level::new().as_avx2().map(Level::Avx2)),
            #[cfg(target_arch = "aarch64")]
            ("neon", Level::new().as_neon().map(Level::Neon)),
            ("plain", Some(Level::fallback())),
        ];
        levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
    })
}

/// The instruction sets that this CPU can run, best first.
pub fn instruction_sets() -> Vec<&'static str> {
    available().iter().map(|&(name, _)| name).collect()
}

/// Pins the instruction set for the whole process, for tests and benchmarks. `None` is the best one.
pub fn force(name: Option<&str>) -> Result<()> {
    let index = name.map_or(Ok(0), |name| {
        let index = available().iter().position(|&(known, _)| known == name);
        index.ok_or_else(|| Error::Invalid(format!("this CPU has no instruction set {name:?}")))
    })?;
    CHOSEN.store(index, Relaxed);
    Ok(())
}

pub(crate) fn level() -> Level {
    available()[CHOSEN.load(Relaxed)].1
}

/// `len` rounded up to whole vectors.
#[inline(always)]
pub(crate) const fn padded(len: usize) -> usize {
    (len + LANES - 1) & !(LANES - 1)
}

/// The length of a buffer in which a vector may start at any of `len` items, or just after them.
#[inline(always)]
pub(crate) const fn room(len: usize) -> usize {
    padded(len) + LANES
}

/// The vectors that cover the first `len` items.
#[inline(always)]
pub(crate) fn vectors<T>(items: &[T], len: usize) -> &[[T; LANES]] {
    items[..padded(len)].as_chunks().0
}

#[inline(always)]
pub(crate) fn vectors_mut<T>(items: &mut [T], len: usize) -> &mut [[T; LANES]] {
    items[..padded(len)].as_chunks_mut().0
}

#[inline(always)]
pub(crate) fn ints<S: Simd>(simd: S, items: &[i32]) -> Ints<S> {
    Ints::from_slice(simd, &items[..LANES])
}

#[inline(always)]
pub(crate) fn doubles<S: Simd>(simd: S, items: &[f64]) -> Doubles<S> {
    Doubles::from_slice(simd, &items[..LANES])
}

#[inline(always)]
pub(crate) fn lane_numbers<S: Simd>(simd: S) -> Ints<S> {
    Ints::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7])
}

/// True in the first `count` lanes.
#[inline(always)]
pub(crate) fn first_lanes<S: Simd>(simd: S, count: usize) -> Mask<S> {
    lane_numbers(simd).simd_lt(count as i32)
}

/// `values` where the mask holds, else zero.
#[inline(always)]
pub(crate) fn only<S: Simd>(mask: Mask<S>, values: Ints<S>) -> Ints<S> {
    mask.to_vector() & values
}

#[inline(always)]
pub(crate) fn select_doubles<S: Simd>(mask: Mask<S>, values: Doubles<S>, otherwise: f64) -> Doubles<S> {
    let (masks, halves, otherwise) =
        (mask.widen(), values.split(), fearless_simd::f64x4::splat(values.simd, otherwise));
    masks.0.select(halves.0, otherwise).combine(masks.1.select(halves.1, otherwise))
}

#[inline(always)]
pub(crate) fn to_floats<S: Simd>(values: Ints<S>) -> Floats<S> {
    values.to_float()
}

/// Exact up to 2²⁴.
#[inline(always)]
pub(crate) fn to_doubles<S: Simd>(values: Ints<S>) -> Doubles<S> {
    let (low, high) = to_floats(values).widen();
    low.combine(high)
}

/// Adding this to a double below 2⁵¹ leaves the nearest whole number in the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The nearest whole numbers, for values below 2⁵¹.
#[inline(always)]
pub(crate) fn round<S: Simd>(values: Doubles<S>) -> Doubles<S> {
    values + ROUNDER - ROUNDER
}

/// The nearest whole numbers, for values below 2³¹.
#[inline(always)]
pub(crate) fn round_to_ints<S: Simd>(values: Doubles<S>) -> Ints<S> {
    let (low, high) = (values + ROUNDER).split();
    low.bitcast::<Ints<S>>().unzip_low(high.bitcast::<Ints<S>>())
}

/// The sum of the lanes, added in one fixed order.
#[inline(always)]
pub(crate) fn ordered_sum<S: Simd>(values: Doubles<S>) -> f64 {
    let (low, high) = values.split();
    let (low, high) = (low + high).split();
    let pair = low + high;
    pair[0] + pair[1]
}

/// Transposes the first halves of four vectors as a 4 x 4 matrix, and the second halves as another.
#[inline(always)]
pub(crate) fn transpose_halves<S: Simd>([a, b, c, d]: [Ints<S>; 4]) -> [Ints<S>; 4] {
    #[inline(always)]
    fn zip<S: Simd>(a: Ints<S>, b: Ints<S>) -> (Ints<S>, Ints<S>) {
        let (a, b) = (a.split(), b.split());
        (a.0.zip_low(b.0).combine(a.1.zip_low(b.1)), a.0.zip_high(b.0).combine(a.1.zip_high(b.1)))
    }
    let ((a, b), (c, d)) = (zip(a, c), zip(b, d));
    let ((a, b), (c, d)) = (zip(a, c), zip(b, d));
    [a, b, c, d]
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

/// The power of two that brings a positive number into `0.5..1`, as far as doubles reach.
#[inline(always)]
pub(crate) fn normalizer(value: f64) -> f64 {
    let exponent = (value.to_bits() >> 52).min(2044);
    f64::from_bits((2045 - exponent) << 52)
}

//! Vectors, and the choice of instruction set at run time.
//!
//! Kernels are written once over `fearless_simd` and compiled for every instruction set. A vector has the same
//! lanes on all of them, and so the same arithmetic: eight here, and sixteen in [`wide`]. Buffers that kernels
//! touch have [`wide::room`] past their last item, so loops need no scalar tail.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// An instruction set that this CPU is known to have.
pub(crate) use fearless_simd::Level as Isa;
pub(crate) use fearless_simd::prelude::*;
pub(crate) use fearless_simd_macros::simd;

use crate::{Error, Result};

pub(crate) type Doubles<S> = fearless_simd::f64x8<S>;

/// Calls `kernel(simd, arguments…)` with the instruction set `isa`.
macro_rules! vectorized {
    ($isa:expr, $($kernel:ident)::+ $(::<$($generic:tt),+>)? ($($argument:expr),* $(,)?)) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Isa::Avx512(simd) => $($kernel)::+ $(::<_, $($generic),+>)? (simd, $($argument),*),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Isa::Avx2(simd) => $($kernel)::+ $(::<_, $($generic),+>)? (simd, $($argument),*),
            _ => $($kernel)::+ $(::<_, $($generic),+>)? ($crate::simd::baseline(), $($argument),*),
        }
    };
}
pub(crate) use vectorized;

/// The instruction set that every CPU of this architecture has.
#[inline(always)]
pub(crate) fn baseline() -> impl Simd {
    #[cfg(target_arch = "x86_64")]
    return Isa::baseline().as_sse2().expect("x86-64 has SSE2");
    #[cfg(target_arch = "aarch64")]
    return Isa::baseline().as_neon().expect("AArch64 has NEON");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    return fearless_simd::Fallback::new();
}

const BASELINE: &str = if cfg!(target_arch = "x86_64") {
    "sse2"
} else if cfg!(target_arch = "aarch64") {
    "neon"
} else {
    "plain"
};

static CHOSEN: AtomicUsize = AtomicUsize::new(0);

fn available() -> &'static [(&'static str, Isa)] {
    static SETS: OnceLock<Vec<(&str, Isa)>> = OnceLock::new();
    SETS.get_or_init(|| {
        let sets = [
            #[cfg(target_arch = "x86_64")]
            ("avx512", Isa::new().as_avx512().map(Isa::Avx512)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", Isa::new().as_avx2().map(Isa::Avx2)),
            (BASELINE, Some(Isa::fallback())),
        ];
        sets.into_iter().filter_map(|(name, isa)| Some((name, isa?))).collect()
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

pub(crate) fn isa() -> Isa {
    available()[CHOSEN.load(Relaxed)].1
}

/// False for the instruction sets of old CPUs, where unrolled code only slows the build.
pub(crate) const fn unrolls<S: Simd>() -> bool {
    cfg!(target_arch = "aarch64") || S::i32s::LEN > 4
}

/// The types and helpers for vectors of 32-bit lanes.
macro_rules! lanes {
    ($lanes:literal, $ints:ident, $floats:ident, $mask:ident) => {
        pub(crate) const LANES: usize = $lanes;
        pub(crate) type Ints<S> = fearless_simd::$ints<S>;
        pub(crate) type Floats<S> = fearless_simd::$floats<S>;
        pub(crate) type Mask<S> = fearless_simd::$mask<S>;

        /// `len` rounded up to whole vectors.
        #[inline(always)]
        pub(crate) const fn padded(len: usize) -> usize {
            (len + LANES - 1) & !(LANES - 1)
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
        pub(crate) fn lane_numbers<S: Simd>(simd: S) -> Ints<S> {
            Ints::from_fn(simd, |lane| lane as i32)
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
        pub(crate) fn to_floats<S: Simd>(values: Ints<S>) -> Floats<S> {
            values.to_float()
        }
    };
}

lanes!(8, i32x8, f32x8, mask32x8);

/// Sixteen lanes: one register of AVX-512, or several of the others.
pub(crate) mod wide {
    pub(crate) use fearless_simd::prelude::*;

    pub(crate) use super::{inlined, set_bits, simd, unrolls, vectorized};

    lanes!(16, i32x16, f32x16, mask32x16);

    /// The length of a buffer in which a vector may start at any of `len` items, or just after them.
    #[inline(always)]
    pub(crate) const fn room(len: usize) -> usize {
        padded(len) + LANES
    }

    /// Half a vector's worth of 64-bit words.
    pub(crate) type Words<S> = fearless_simd::u64x8<S>;

    /// Writes the lanes for which the mask holds to the front of `out`, and anything to the rest of a vector.
    #[inline(always)]
    pub(crate) fn compress_to<S: Simd>(values: Ints<S>, mask: Mask<S>, out: &mut [i32]) {
        let out = &mut out[..LANES];
        if S::i32s::LEN == LANES {
            return values.compress(mask).store_slice(out);
        }
        // Joining two halves is cheaper in memory than in registers.
        let (halves, masks) = (values.split(), values.simd.split_mask32x16(mask));
        let taken = (masks.0.to_bitmask() as u8).count_ones() as usize;
        halves.0.compress(masks.0).store_slice(&mut out[..LANES / 2]);
        halves.1.compress(masks.1).store_slice(&mut out[taken..taken + LANES / 2]);
    }

    /// How many lanes hold.
    #[inline(always)]
    pub(crate) fn count<S: Simd>(mask: Mask<S>) -> usize {
        (mask.to_bitmask() as u16).count_ones() as usize
    }
}

#[inline(always)]
pub(crate) fn doubles<S: Simd>(simd: S, items: &[f64]) -> Doubles<S> {
    Doubles::from_slice(simd, &items[..LANES])
}

#[inline(always)]
pub(crate) fn select_doubles<S: Simd>(mask: Mask<S>, values: Doubles<S>, otherwise: f64) -> Doubles<S> {
    let (masks, halves, otherwise) =
        (mask.widen(), values.split(), fearless_simd::f64x4::splat(values.simd, otherwise));
    masks.0.select(halves.0, otherwise).combine(masks.1.select(halves.1, otherwise))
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

/// [`round`] for one value.
#[inline(always)]
pub(crate) fn round_one(value: f64) -> f64 {
    value + ROUNDER - ROUNDER
}

/// The nearest whole numbers, for values below 2³¹.
#[inline(always)]
pub(crate) fn round_to_ints<S: Simd>(values: Doubles<S>) -> Ints<S> {
    let (low, high) = (values + ROUNDER).split();
    low.bitcast::<Ints<S>>().unzip_low(high.bitcast::<Ints<S>>())
}

/// The nearest whole numbers in two's complement, for values below 2⁵¹.
#[inline(always)]
pub(crate) fn round_to_words<S: Simd>(values: Doubles<S>) -> wide::Words<S> {
    (values + ROUNDER).bitcast::<wide::Words<S>>() - ROUNDER.to_bits()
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

/// The same for each quarter of four wide vectors.
#[inline(always)]
pub(crate) fn transpose_quarters<S: Simd>([a, b, c, d]: [wide::Ints<S>; 4]) -> [wide::Ints<S>; 4] {
    let (a, b, c, d) = (a.split(), b.split(), c.split(), d.split());
    let (low, high) = (transpose_halves([a.0, b.0, c.0, d.0]), transpose_halves([a.1, b.1, c.1, d.1]));
    [low[0].combine(high[0]), low[1].combine(high[1]), low[2].combine(high[2]), low[3].combine(high[3])]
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

/// Asks for an item's cache line without waiting for it.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    let _address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it accepts any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

/// Lets a closure that is given a name carry `#[inline(always)]`, without which it has no vector instructions.
#[inline(always)]
pub(crate) fn inlined<Closure>(closure: Closure) -> Closure {
    closure
}

/// How many bits a number needs.
#[inline(always)]
pub(crate) fn bit_length(number: usize) -> u32 {
    usize::BITS - number.leading_zeros()
}

/// Calls `test` on every instruction set that this CPU has.
#[cfg(test)]
pub(crate) fn on_every_isa(mut test: impl FnMut(Isa)) {
    available().iter().for_each(|&(_, isa)| test(isa));
}

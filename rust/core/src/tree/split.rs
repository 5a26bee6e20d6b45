//! One test of a tree in 16 bytes, and the rule that every traversal follows.

use fearless_simd::i32x4;

use crate::simd::transpose_quarters;
use crate::simd::wide::*;

/// A child: the index of a split or of a leaf.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::NoUninit)]
#[repr(transparent)]
pub struct Link(u32);

impl Link {
    const LEAF: u32 = 1 << 31;

    #[inline]
    pub fn split(index: usize) -> Self {
        Self(index as u32)
    }

    #[inline]
    pub fn leaf(index: usize) -> Self {
        Self(index as u32 | Self::LEAF)
    }

    #[inline]
    pub fn is_leaf(self) -> bool {
        self.0 & Self::LEAF != 0
    }

    /// In a vector, a link is its own bits, so a leaf is negative.
    #[inline]
    pub(crate) fn from_lane(bits: i32) -> Self {
        Self(bits as u32)
    }

    #[inline]
    pub fn index(self) -> usize {
        (self.0 & !Self::LEAF) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(16))]
pub struct Split {
    /// Left, then right.
    pub children: [Link; 2],
    /// The threshold for values rounded to `f32`.
    rounded: f32,
    /// The column, above two flags.
    packed: u32,
}

impl Split {
    const MISSING_RIGHT: u32 = 1;
    const FINE: u32 = 2;

    /// Values round to `f32` before they meet the threshold, as in scikit-learn, unless the split is
    /// `fine`: one between neighbours that `f32` cannot separate.
    #[inline]
    pub fn new(column: usize, threshold: f64, fine: bool, missing_right: bool, children: [Link; 2]) -> Self {
        let rounded = if fine { threshold as f32 } else { Self::rounded_down(threshold) };
        let flags = u32::from(fine) * Self::FINE + u32::from(missing_right) * Self::MISSING_RIGHT;
        Self { children, rounded, packed: (column as u32) << 2 | flags }
    }

    /// The highest `f32` that does not exceed a threshold.
    #[inline(always)]
    pub(crate) fn rounded_down(threshold: f64) -> f32 {
        let nearest = threshold as f32;
        // One step down is one less in the bits of a positive number, and one more in a negative one's.
        let step = if nearest.is_sign_negative() { 1 } else { -1 };
        f32::from_bits(
            nearest.to_bits().wrapping_add_signed(step * i32::from(f64::from(nearest) > threshold)),
        )
    }

    #[inline]
    pub fn column(&self) -> usize {
        (self.packed >> 2) as usize
    }

    #[inline]
    pub(super) fn set_column(&mut self, column: usize) {
        self.packed = (column as u32) << 2 | self.packed & 3;
    }

    #[inline]
    pub(crate) fn rounded(&self) -> f32 {
        self.rounded
    }

    #[inline]
    pub fn is_fine(&self) -> bool {
        self.packed & Self::FINE != 0
    }

    #[inline]
    pub fn missing_goes_right(&self) -> bool {
        self.packed & Self::MISSING_RIGHT != 0
    }

    /// The whole rule. Rounding keeps order, so a fine split asks for the comparison in full precision
    /// only when value and threshold round to the same number.
    #[inline(always)]
    pub fn goes_right(&self, value: f32, above_in_full: impl FnOnce() -> bool) -> bool {
        if self.is_fine() && value == self.rounded {
            return above_in_full();
        }
        self.is_exceeded_by(value) | (value.is_nan() & self.missing_goes_right())
    }

    /// The rule for a value that is not missing, at a split that is not fine.
    #[inline(always)]
    pub fn is_exceeded_by(&self, value: f32) -> bool {
        value > self.rounded
    }

    /// The rule for a vector of values, at a split that is not fine. Unless `careful`, none is missing.
    #[inline(always)]
    pub(crate) fn sends_right<S: Simd>(&self, values: Floats<S>, careful: bool) -> Mask<S> {
        if careful && self.missing_goes_right() {
            !values.simd_le(self.rounded)
        } else {
            values.simd_gt(self.rounded)
        }
    }
}

/// A split in each lane.
pub(crate) struct Splits<S: Simd> {
    left: Ints<S>,
    right: Ints<S>,
    rounded: Ints<S>,
    packed: Ints<S>,
}

impl<S: Simd> Splits<S> {
    /// Loads each split whole, and transposes.
    #[inline(always)]
    pub fn gather<'a>(simd: S, split: impl Fn(usize) -> &'a Split) -> Self {
        let mut fours = [Ints::splat(simd, 0); 4];
        for (lane, four) in fours.iter_mut().enumerate() {
            let pair = inlined(
                #[inline(always)]
                |lane: usize| split(lane).words(simd).combine(split(lane + 4).words(simd)),
            );
            *four = pair(lane).combine(pair(lane + 8));
        }
        let [left, right, rounded, packed] = transpose_quarters(fours);
        Self { left, right, rounded, packed }
    }

    #[inline(always)]
    pub fn store(&self, [left, right, rounded, packed]: [&mut [i32; LANES]; 4]) {
        (*left, *right, *rounded, *packed) = (*self.left, *self.right, *self.rounded, *self.packed);
    }

    #[inline(always)]
    pub fn load(simd: S, [left, right, rounded, packed]: [&[i32; LANES]; 4]) -> Self {
        Self {
            left: ints(simd, left),
            right: ints(simd, right),
            rounded: ints(simd, rounded),
            packed: ints(simd, packed),
        }
    }

    #[inline(always)]
    pub fn columns(&self) -> Ints<S> {
        self.packed >> 2
    }

    /// The children that [`Split::goes_right`] leads to. Unless `CAREFUL`, nothing is missing or fine.
    #[inline(always)]
    pub fn follow<const CAREFUL: bool>(
        &self,
        values: Floats<S>,
        above_in_full: impl Fn(usize) -> bool,
    ) -> Ints<S> {
        let rounded = self.rounded.bitcast::<Floats<S>>();
        let mut goes_right = values.simd_gt(rounded);
        if CAREFUL {
            goes_right |= values.is_nan() & (self.packed & Split::MISSING_RIGHT as i32).simd_gt(0);
            for lane in set_bits(
                (values.simd_eq(rounded) & (self.packed & Split::FINE as i32).simd_gt(0)).to_bitmask(),
            ) {
                goes_right.set(lane, above_in_full(lane));
            }
        }
        goes_right.select(self.right, self.left)
    }
}

impl Split {
    #[inline(always)]
    fn words<S: Simd>(&self, simd: S) -> i32x4<S> {
        fearless_simd::u32x4::load_array(
            simd,
            [self.children[0].0, self.children[1].0, self.rounded.to_bits(), self.packed],
        )
        .cast_signed()
    }
}

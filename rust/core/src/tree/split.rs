//! One test of a tree in 16 bytes, and the rule that every traversal follows.

/// A child: the index of a split or of a leaf.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

    /// The index, if this is known not to be a leaf.
    #[inline]
    pub(crate) fn raw(self) -> usize {
        self.0 as usize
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
        let nearest = threshold as f32;
        let rounded = if !fine && f64::from(nearest) > threshold { nearest.next_down() } else { nearest };
        let flags = u32::from(fine) * Self::FINE + u32::from(missing_right) * Self::MISSING_RIGHT;
        Self { children, rounded, packed: (column as u32) << 2 | flags }
    }

    #[inline]
    pub fn column(&self) -> usize {
        (self.packed >> 2) as usize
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
}

//! What a tree predicts. A *value* has a number for each class of each output, or for each output.

use std::ops::Range;

/// What the trees of one forest take and give.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub features: usize,
    pub outputs: usize,
    /// The number of classes of each output; empty for regression.
    pub classes: Vec<usize>,
}

impl Shape {
    /// The length of a value.
    pub fn width(&self) -> usize {
        if self.classes.is_empty() { self.outputs } else { self.classes.iter().sum() }
    }

    /// The part of a value that belongs to each output.
    pub fn output_ranges(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        (0..self.outputs).scan(0, |end, output| {
            let start = *end;
            *end += self.classes.get(output).unwrap_or(&1);
            Some(start..*end)
        })
    }
}

/// One entry of a sparse vector.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    pub index: u32,
    pub value: f64,
}

impl Share {
    /// Replaces `shares` with the entries of a dense vector that are not zero.
    pub fn collect_non_zero(values: impl Iterator<Item = f64>, shares: &mut Vec<Self>) {
        shares.clear();
        shares.extend(
            values.zip(0..).filter(|&(value, _)| value != 0.0).map(|(value, index)| Self { index, value }),
        );
    }
}

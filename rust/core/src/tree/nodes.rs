//! A tree with statistics at every node, numbered as scikit-learn numbers them.

use super::{LevelOrder, Numbering};
use crate::Share;
use crate::error::Result;

/// The test at a node that is not a leaf.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Branch {
    pub threshold: f64,
    pub feature: u32,
    /// Node ids: left, then right.
    pub children: [u32; 2],
    pub missing_right: bool,
    /// Compares in full precision; see [`super::Split::new`].
    pub fine: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Node {
    pub branch: Option<Branch>,
    /// Distinct training rows.
    pub rows: u32,
    pub weight: f64,
    pub impurity: f64,
}

/// A parent's id is below its children's.
#[derive(Clone, Debug, Default)]
pub struct Nodes {
    pub numbering: Numbering,
    pub nodes: Vec<Node>,
    pub orders: Vec<LevelOrder>,
    /// Where each node's value ends in `shares`.
    value_ends: Vec<usize>,
    shares: Vec<Share>,
}

impl Nodes {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.orders.clear();
        self.value_ends.clear();
        self.shares.clear();
    }

    /// Adds a node and returns its id.
    #[inline(always)]
    pub fn push(&mut self, node: Node, value: &[Share]) -> Result<u32> {
        self.nodes.try_reserve(1)?;
        self.value_ends.try_reserve(1)?;
        self.shares.try_reserve(value.len())?;
        self.nodes.push(node);
        self.shares.extend_from_slice(value);
        self.value_ends.push(self.shares.len());
        Ok(self.nodes.len() as u32 - 1)
    }

    /// The entries of a node's value; those left out are zero.
    #[inline]
    pub fn value(&self, id: usize) -> &[Share] {
        let start = id.checked_sub(1).map_or(0, |before| self.value_ends[before]);
        &self.shares[start..self.value_ends[id]]
    }
}

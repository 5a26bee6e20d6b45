//! Where growth writes its nodes.

use crate::tree::{Draft, Link, Node, Nodes};
use crate::{Result, Shape, Share};

pub(super) enum Record<'a> {
    /// The compact form, which takes little memory.
    Draft(&'a mut Draft),
    /// With a value at every node, for trees whose splits need one or may yet become leaves.
    Nodes(&'a mut Nodes),
}

/// A node that has been written.
#[derive(Clone, Copy)]
pub(super) struct Added {
    /// Among [`Nodes`], every id is a link to a split.
    link: Link,
    risk: f64,
}

impl Record<'_> {
    #[inline]
    pub fn draft(&mut self) -> Option<&mut Draft> {
        match self {
            Self::Draft(draft) => Some(draft),
            Self::Nodes(_) => None,
        }
    }

    pub fn begin(&mut self, shape: &Shape, root_weight: f64) -> Result<()> {
        self.draft().map_or(Ok(()), |draft| draft.begin(shape, root_weight, false))
    }

    #[inline(always)]
    pub fn add(&mut self, node: &Node, value: &[Share]) -> Result<Added> {
        let link = match (&mut *self, &node.branch) {
            (Self::Nodes(nodes), _) => Link::split(nodes.push(*node, value)? as usize),
            (Self::Draft(draft), None) => draft.add_leaf(node, value)?,
            (Self::Draft(draft), Some(branch)) => {
                draft.add_split(branch, Default::default(), draft.risk(node.weight, node.impurity))?
            }
        };
        Ok(self.subtree(link, node))
    }

    /// A node that is already written.
    #[inline(always)]
    pub fn subtree(&mut self, link: Link, node: &Node) -> Added {
        Added { link, risk: self.draft().map_or(0.0, |draft| draft.risk(node.weight, node.impurity)) }
    }

    /// The left child comes first.
    #[inline(always)]
    pub fn attach(&mut self, parent: Added, side: usize, child: Added) {
        match self {
            Self::Draft(draft) => draft.attach(parent.link.index(), side, child.link, child.risk),
            Self::Nodes(nodes) => nodes.nodes[parent.link.index()]
                .branch
                .iter_mut()
                .for_each(|branch| branch.children[side] = child.link.index() as u32),
        }
    }

    /// Makes leaves of the nodes that have a branch but were never given children.
    pub fn drop_unmade_splits(&mut self) {
        if let Self::Nodes(nodes) = self {
            nodes
                .nodes
                .iter_mut()
                .for_each(|node| _ = node.branch.take_if(|branch| branch.children == [0; 2]));
        }
    }
}

//! The shape of a tree. In preorder it follows from two bits a split: which children are leaves.

use crate::ensure;
use crate::error::{Result, with_room};
use crate::tree::{Link, Split};

const LEFT_IS_LEAF: u64 = 1;
const RIGHT_IS_LEAF: u64 = 2;
pub(super) const MISSING_GOES_RIGHT: u64 = 4;
pub(super) const FINE: u64 = 8;
pub(super) const KNOWN_FLAGS: u64 = LEFT_IS_LEAF | RIGHT_IS_LEAF | MISSING_GOES_RIGHT | FINE;

pub(super) fn flags(split: &Split) -> u64 {
    let [left, right] = split.children.map(|link| u64::from(link.is_leaf()));
    left * LEFT_IS_LEAF
        + right * RIGHT_IS_LEAF
        + u64::from(split.missing_goes_right()) * MISSING_GOES_RIGHT
        + u64::from(split.is_fine()) * FINE
}

/// Links the splits, given the child of each link to a split, or else in preorder.
/// `Tree::new` finds out whether the result is a tree.
pub(super) fn link(splits: &mut [Split], flags: &[u64], children: Option<&[u32]>) -> Result<()> {
    let mut leaves = 0;
    for (index, (split, flags)) in splits.iter_mut().zip(flags).enumerate() {
        split.children = [LEFT_IS_LEAF, RIGHT_IS_LEAF].map(|side| {
            let is_leaf = flags & side != 0;
            leaves += usize::from(is_leaf);
            if is_leaf { Link::leaf(leaves - 1) } else { Link::split(index + 1) }
        });
    }
    if let Some(children) = children {
        let links = splits.iter_mut().flat_map(|split| &mut split.children).filter(|link| !link.is_leaf());
        for (link, &child) in links.zip(children) {
            ensure!((child as usize) < flags.len(), "a split links to the wrong child");
            *link = Link::split(child as usize);
        }
        return Ok(());
    }
    // The next split is right for every link but the right one of a split with two inner children. That
    // one waits for its left subtree to end, at a split with two leaves.
    let mut waiting: Vec<u32> = with_room(splits.len())?;
    for (index, flags) in flags.iter().enumerate() {
        let sides = flags & (LEFT_IS_LEAF | RIGHT_IS_LEAF);
        if sides == 0 {
            waiting.push(index as u32);
        } else if let Some(parent) = waiting.pop_if(|_| sides == LEFT_IS_LEAF | RIGHT_IS_LEAF) {
            splits[parent as usize].children[1] = Link::split(index + 1);
        }
    }
    Ok(())
}

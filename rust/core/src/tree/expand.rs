//! From a [`Tree`] back to [`Nodes`]: scikit-learn's numbering, and statistics pooled from the leaves.

use super::{Branch, Link, Node, Nodes, Numbering, Tree};
use crate::Share;
use crate::error::{Result, filled};

/// The id that scikit-learn gives each split and each leaf.
#[derive(Debug)]
pub struct NodeIds {
    pub splits: Vec<u32>,
    pub leaves: Vec<u32>,
}

impl NodeIds {
    #[inline]
    pub fn of(&self, link: Link) -> u32 {
        if link.is_leaf() { self.leaves[link.index()] } else { self.splits[link.index()] }
    }
}

impl Tree {
    pub fn knows_node_ids(&self) -> bool {
        self.node_ids.get().is_some()
    }

    /// Worked out on first use, and kept.
    pub fn node_ids(&self) -> Result<&NodeIds> {
        if let Some(ids) = self.node_ids.get() {
            return Ok(ids);
        }
        let splits = &self.parts.splits;
        let mut ids = NodeIds { splits: filled(0, splits.len())?, leaves: filled(0, self.leaf_count())? };
        let mut sizes = filled(0, splits.len())?;
        let size = |sizes: &[u32], link: Link| if link.is_leaf() { 1 } else { sizes[link.index()] };
        for (index, split) in splits.iter().enumerate().rev() {
            sizes[index] = 1 + size(&sizes, split.children[0]) + size(&sizes, split.children[1]);
        }
        for (index, split) in splits.iter().enumerate() {
            let (left, gap) = match self.parts.numbering {
                Numbering::DepthFirst => (ids.splits[index] + 1, size(&sizes, split.children[0])),
                Numbering::BestFirst => (2 * index as u32 + 1, 1),
            };
            for (link, id) in split.children.into_iter().zip([left, left + gap]) {
                (if link.is_leaf() { &mut ids.leaves } else { &mut ids.splits })[link.index()] = id;
            }
        }
        Ok(self.node_ids.get_or_init(|| ids))
    }

    pub fn expand(&self) -> Result<Nodes> {
        let (parts, ids, width) = (&self.parts, self.node_ids()?, self.shape.width());
        let count = 2 * parts.splits.len() + 1;
        let (mut nodes, mut values) =
            (filled(Node::default(), count)?, filled(0.0, count.saturating_mul(width))?);
        let mut counts = filled(0.0, width)?;
        for (leaf, &id) in ids.leaves.iter().enumerate() {
            let (value, weight) =
                (&mut values[id as usize * width..][..width], parts.leaves.weights.get(leaf));
            parts.leaves.values.for_each(leaf, width, |index, share| value[index] = share);
            let mut impurity = parts.leaves.impurity(leaf);
            if parts.criterion.classifies() && parts.split_statistics.is_none() {
                counts
                    .iter_mut()
                    .zip(value)
                    .for_each(|(count, &mut share)| *count = class_weight(share, weight));
                impurity = self.class_impurity(&mut counts, weight);
            }
            nodes[id as usize] =
                Node { branch: None, rows: parts.leaves.rows.get(leaf) as u32, weight, impurity };
        }
        for (index, split) in parts.splits.iter().enumerate().rev() {
            let (id, children) = (ids.splits[index] as usize, split.children.map(|link| ids.of(link)));
            let (value, below) = values[id * width..].split_at_mut(width);
            let sides = children
                .map(|child| (nodes[child as usize], &below[(child as usize - id - 1) * width..][..width]));
            let weight = sides[0].0.weight + sides[1].0.weight;
            let impurity = if let Some(statistics) = &parts.split_statistics {
                value.copy_from_slice(&statistics.values[index * width..][..width]);
                statistics.impurities[index]
            } else if parts.criterion.classifies() {
                for (class, (count, share)) in counts.iter_mut().zip(value).enumerate() {
                    *count = sides.iter().map(|(node, value)| class_weight(value[class], node.weight)).sum();
                    *share = *count / weight;
                }
                self.class_impurity(&mut counts, weight)
            } else {
                self.pool_means(sides, weight, value)
            };
            let (feature, missing_right) = (self.feature(index) as u32, split.missing_goes_right());
            let branch = Branch {
                threshold: self.threshold(index),
                feature,
                children,
                missing_right,
                fine: split.is_fine(),
            };
            nodes[id] = Node {
                branch: Some(branch),
                rows: sides[0].0.rows.saturating_add(sides[1].0.rows),
                weight,
                impurity,
            };
        }

        let (mut expanded, mut shares) = (Nodes::default(), Vec::new());
        (expanded.numbering, expanded.orders) = (parts.numbering, parts.orders.clone());
        for (node, value) in nodes.into_iter().zip(values.chunks_exact(width)) {
            Share::collect_non_zero(value.iter().copied(), &mut shares);
            expanded.push(node, &shares)?;
        }
        Ok(expanded)
    }

    /// Scales the counts by a power of two first, so that their squares stay in range.
    fn class_impurity(&self, counts: &mut [f64], weight: f64) -> f64 {
        let scale = crate::simd::normalizer(weight);
        counts.iter_mut().for_each(|count| *count *= scale);
        self.parts.criterion.class_impurity(&self.shape, counts, weight * scale)
    }

    /// Writes the parent's means and returns its impurity: the children's, plus the cost of their distance.
    fn pool_means(&self, sides: [(Node, &[f64]); 2], weight: f64, means: &mut [f64]) -> f64 {
        let [(_, left), (right_node, right)] = sides;
        for (output, mean) in means.iter_mut().enumerate() {
            *mean = left[output] + (right[output] - left[output]) * (right_node.weight / weight);
        }
        let impurity = |(node, value): &(Node, &[f64])| {
            let distances =
                value.iter().zip(&*means).map(|(&own, &mean)| self.parts.criterion.divergence(own, mean));
            node.weight / weight * (node.impurity + distances.sum::<f64>() / means.len() as f64)
        };
        sides.iter().map(impurity).sum()
    }
}

/// The weight behind a class fraction: exactly the whole number, if it was one.
fn class_weight(fraction: f64, weight: f64) -> f64 {
    let whole = (fraction * weight).round();
    if whole / weight == fraction { whole } else { fraction * weight }
}

//! The nodes that each row passes through.

use crate::error::{Result, with_room};
use crate::predict::Block;
use crate::{Forest, Matrix, Runner};

const BLOCK_CELLS: usize = 1 << 16;

/// A CSR pattern of rows by the nodes of all trees.
pub struct Paths {
    pub indptr: Vec<i64>,
    pub indices: Vec<i64>,
    /// Where each tree's nodes start, and the last one's end.
    pub tree_starts: Vec<i64>,
}

impl Forest {
    pub fn decision_paths(&self, matrix: &Matrix, runner: &Runner) -> Result<Paths> {
        let (trees, rows) = (self.trees(), matrix.rows());
        self.number_nodes(runner)?;
        let mut tree_starts = vec![0];
        trees.iter().for_each(|tree| {
            tree_starts.push(tree_starts[tree_starts.len() - 1] + 2 * tree.leaf_count() as i64 - 1)
        });

        let block_rows = (BLOCK_CELLS / self.shape().features.max(trees.len())).max(1);
        let work = rows.saturating_mul(trees.len() * 10 * trees[0].depth());
        let blocks = runner.map(rows.div_ceil(block_rows), work, |block: &mut Block, index, progress| {
            block.load(self, matrix, index * block_rows..rows.min((index + 1) * block_rows))?;
            let (mut ends, mut nodes) = (Vec::new(), Vec::new());
            for (offset, row) in block.rows().enumerate() {
                for (tree, start) in trees.iter().zip(&tree_starts) {
                    let (ids, mut at) = (tree.node_ids()?, tree.root());
                    nodes.try_reserve(tree.depth() + 1)?;
                    progress.tick(tree.depth())?;
                    nodes.push(*start);
                    while !at.is_leaf() {
                        let feature = tree.feature(at.index());
                        let right = tree.rounded_goes_right(at.index(), block.value(offset, feature), || {
                            matrix.get(row, feature)
                        });
                        at = tree.parts().splits[at.index()].children[usize::from(right)];
                        nodes.push(start + i64::from(ids.of(at)));
                    }
                }
                ends.push(nodes.len());
            }
            Ok((ends, nodes))
        })?;

        let (mut indptr, mut indices) =
            (with_room(rows + 1)?, with_room(blocks.iter().map(|(_, nodes)| nodes.len()).sum())?);
        indptr.push(0);
        for (ends, nodes) in blocks {
            indptr.extend(ends.iter().map(|end| (indices.len() + end) as i64));
            indices.extend(nodes);
        }
        Ok(Paths { indptr, indices, tree_starts })
    }
}

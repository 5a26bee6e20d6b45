use rand_mt::Mt;

use super::*;
use crate::Share;
use crate::criterion::CriterionKind;
use crate::tree::{
    Counts, Leaves, LevelOrder, Link, Numbering, Split, SplitStatistics, Thresholds, TreeParts, Values,
};

/// A tree of any shape and layout. Half of its floats recur.
fn random_tree(random: &mut Mt, shape: &Arc<Shape>, most_splits: usize) -> Arc<Tree> {
    let mut below = |end: usize| random.next_u32() as usize % end;
    let (count, in_preorder, sparse) = (below(most_splits), below(2) == 0, below(2) == 0);
    let (mut children, mut open) = (vec![[None; 2]; count], vec![(0, 1), (0, 0)]);
    for child in 1..count {
        let at = if in_preorder { open.len() - 1 - below(2) } else { below(open.len()) };
        let (parent, side) = open.remove(at);
        open.truncate(if in_preorder { at } else { open.len() });
        children[parent][side] = Some(Link::split(child));
        open.extend([(child, 1), (child, 0)]);
    }
    let mut floats = |count: usize| -> Vec<f64> {
        (0..count).map(|_| (1 + below(9)) as f64 / [1, 1 + below(9999)][below(2)] as f64).collect()
    };
    let width = shape.width();
    let (thresholds, weights, impurities, dense) =
        (floats(count), floats(count + 1), floats(count + 1), floats((count + 1) * width));
    let split_statistics =
        (!in_preorder).then(|| SplitStatistics { impurities: floats(count), values: floats(count * width) });
    let mut leaves = (0..).map(Link::leaf);
    let splits = children.iter().zip(&thresholds).map(|(links, &threshold)| {
        let links = links.map(|link| link.or_else(|| leaves.next()).unwrap());
        Split::new(below(shape.features + 1), threshold, below(9) == 0, below(2) == 0, links)
    });
    let splits: Vec<_> = splits.collect();
    let values = if sparse && !shape.classes.is_empty() {
        let (mut votes, mut starts, mut shares) = (vec![], vec![0], vec![]);
        for weight in &weights {
            let class = below(width + 2);
            votes.push(if class < width { class } else { width + starts.len() - 1 } as u32);
            if class >= width {
                shares.extend([0, 2].map(|index| Share { index, value: below(5) as f64 / weight }));
                starts.push(shares.len() as u32);
            }
        }
        Values::Sparse { votes: crate::tree::Votes::new(votes).unwrap(), starts, shares }
    } else {
        Values::Dense(dense)
    };
    let parts = TreeParts {
        criterion: if shape.classes.is_empty() { CriterionKind::Poisson } else { CriterionKind::Gini },
        numbering: if in_preorder { Numbering::DepthFirst } else { Numbering::BestFirst },
        thresholds: Thresholds::new(&splits, thresholds.into_iter()).unwrap(),
        splits,
        leaves: Leaves {
            rows: Counts::new((0..count + 1).map(|_| below(70_000) as f64)).unwrap(),
            weights: Counts::new(weights.into_iter()).unwrap(),
            impurities: Counts::new(impurities.into_iter()).unwrap(),
            values,
        },
        orders: vec![LevelOrder { feature: 1, places: vec![2.0, f32::NEG_INFINITY, 0.0] }],
        split_statistics,
        importances: vec![Share { index: 1, value: 0.3 }, Share { index: 299, value: 0.7 }],
    };
    Arc::new(Tree::new(parts, Arc::clone(shape)).unwrap())
}

fn random_forest(seed: u32, trees: usize, most_splits: usize) -> Vec<Arc<Tree>> {
    let classes = if seed.is_multiple_of(2) { vec![3, 2] } else { vec![] };
    let (mut random, shape) = (Mt::new(seed), Arc::new(Shape { features: 300, outputs: 2, classes }));
    (0..trees).map(|_| random_tree(&mut random, &shape, most_splits)).collect()
}

#[test]
fn trees_come_back_the_same() {
    for (seed, most_splits) in (0..).zip([1, 1, 3, 3, 40, 40, 6000, 6000]) {
        let trees = random_forest(seed, 30, most_splits);
        let bytes = write(&trees, &Runner::new(2)).unwrap();
        let again = read(&bytes, &Runner::new(2)).unwrap();
        assert!(
            trees
                .iter()
                .map(|tree| (tree.parts(), tree.shape()))
                .eq(again.iter().map(|tree| (tree.parts(), tree.shape()))),
            "seed {seed}"
        );
    }
}

#[test]
fn unknown_flags_are_refused() {
    let tree = &random_forest(1, 1, 40)[0];
    let fields = [Field::Kinds, Field::Kinds, Field::SplitFlags, Field::SplitFlags];
    for (field, flag) in fields.into_iter().zip([64, 128, 16, 1 << 40]) {
        let (mut sound, mut changed) = (Streams::default(), Streams::default());
        trees::take_apart(tree, &mut sound).unwrap();
        // The flagged words go in front, where the reader takes them in place of the tree's own.
        changed.push(field, sound.get(field).iter().map(|word| word | flag)).unwrap();
        trees::take_apart(tree, &mut changed).unwrap();
        let error = trees::put_together(&mut changed.cursors(), tree.shape(), VERSION).unwrap_err();
        assert!(error.to_string().contains("unknown flag"), "{error}");
    }
}

/// The quick, seeded version of `fuzz/read_trees.rs`.
#[test]
fn changed_bytes_never_panic() {
    let (mut random, mut accepted, mut refused) = (Mt::new(0), 0, 0);
    for seed in 0..20 {
        let bytes = write(&random_forest(seed, 3, 3 + seed as usize), &Runner::new(1)).unwrap();
        for _ in 0..1000 {
            let mut changed = bytes[..bytes.len() - 4].to_vec();
            for _ in 0..1 + random.next_u32() % 3 {
                let (at, byte) =
                    (8 + random.next_u32() as usize % (changed.len() - 8), random.next_u32() as u8);
                match random.next_u32() % 8 {
                    0 => changed.insert(at, byte),
                    1 => drop(changed.remove(at)),
                    2..5 => changed[at] ^= 1 << (byte % 8),
                    _ => changed[at] = byte,
                }
            }
            changed.extend(crc32fast::hash(&changed).to_le_bytes());
            match read(&changed, &Runner::new(1)) {
                Ok(_) => accepted += 1,
                Err(Error::Invalid(_)) => refused += 1,
                Err(error) => panic!("{error}"),
            }
        }
    }
    assert!(accepted > 1000 && refused > 1000, "{accepted} accepted, {refused} refused");
}

//! Every way through a forest ends where a plain walk does, on every instruction set. Debug assertions check each
//! read that a release build leaves unchecked.

use ndarray::{Array2, ArrayView1, ShapeBuilder, s};
use rforest_core::explain::{Shuffles, permutation_importance};
use rforest_core::predict::Voting;
use rforest_core::random::NumpyRandom;
use rforest_core::{
    Bagging, Compressed, CriterionKind, Draw, Forest, Matrix, Runner, Settings, Table, Targets, Task, Tree,
    forest, simd,
};

const TRAINING_ROWS: usize = 600;
const TREES: u32 = 40;

/// Column 0 has levels, 1 has values that `f32` cannot tell apart, and 2 is mostly zero.
fn features(random: &mut NumpyRandom, rows: usize, columns: usize, is_awkward: bool) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(_, column)| match (column, random.unit()) {
        (0, value) => (value * 9.0).floor(),
        (1, value) if is_awkward => 1.0 + value * 1e-7,
        (2, value) => (value - 0.9).max(0.0),
        _ if is_awkward && random.below(10) == 0 => f64::NAN,
        (_, value) => value,
    })
}

fn bagging() -> Bagging {
    Bagging {
        draw: Draw::Bootstrap(TRAINING_ROWS),
        rows: TRAINING_ROWS,
        seeds: (0..TREES).collect(),
        weights: None,
        balance_classes: false,
    }
}

fn grow(features: &Array2<f64>, classes: &[i32], count: usize, is_awkward: bool) -> Forest {
    let runner = Runner::new(1);
    let task = Task {
        table: &Table::new(&Matrix::F64(features.view()), &[0][..usize::from(is_awkward)], &runner).unwrap(),
        targets: Targets::Classes(classes, &[count]),
        settings: Settings { min_samples_leaf: count - 1, ..Settings::new(CriterionKind::Gini, 3) },
        bagging: bagging(),
        rows: None,
        leaf_budgets: None,
    };
    forest::grow(&[task], &runner).unwrap().remove(0).remove(0)
}

fn value(tree: &Tree, row: ArrayView1<f64>) -> Vec<f64> {
    let (mut link, mut value) = (tree.root(), vec![0.0; tree.width()]);
    while !link.is_leaf() {
        let goes_right = tree.goes_right(link.index(), row[tree.feature(link.index())]);
        link = tree.parts().splits[link.index()].children[usize::from(goes_right)];
    }
    tree.parts().leaves.values.for_each(link.index(), value.len(), |class, share| value[class] = share);
    value
}

fn mean(forest: &Forest, row: ArrayView1<f64>) -> Vec<f64> {
    let add =
        |sums: Vec<f64>, value: Vec<f64>| sums.iter().zip(value).map(|(sum, share)| sum + share).collect();
    let sums = forest.trees().iter().map(|tree| value(tree, row)).reduce(add).unwrap();
    sums.iter().map(|sum| sum / f64::from(TREES)).collect()
}

fn first_highest(values: &[f64]) -> i64 {
    (0..values.len()).fold(0, |best, class| if values[class] > values[best] { class } else { best }) as i64
}

fn check(forest: &Forest, rows: &Array2<f64>) {
    let means: Vec<_> = rows.rows().into_iter().map(|row| mean(forest, row)).collect();
    let mut by_column = Array2::zeros(rows.dim().f());
    by_column.assign(rows);
    let (mut data, mut indices, mut indptr) = (Vec::new(), Vec::new(), vec![0]);
    for row in rows.rows() {
        for (&value, column) in row.iter().zip(0..).filter(|&(&value, _)| value != 0.0) {
            data.push(value);
            indices.push(column);
        }
        indptr.push(data.len() as i64);
    }
    for len in [1, 19, 20, 63, 64, 257, rows.nrows()] {
        let sparse = Compressed {
            data: &data,
            indices: &indices,
            indptr: &indptr[..=len],
            shape: (len, rows.ncols()),
        };
        for matrix in [
            Matrix::F64(rows.slice(s![..len, ..])),
            Matrix::F64(by_column.slice(s![..len, ..])),
            Matrix::Sparse(sparse),
        ] {
            let runner = Runner::new(1);
            assert!(forest.predict(&matrix, Voting::Soft, &runner).unwrap() == means[..len].concat());
            let classes = forest.predict_classes(&matrix, Voting::Soft, &runner).unwrap();
            assert!(classes.into_iter().eq(means[..len].iter().map(|mean| first_highest(mean))));
        }
    }
}

/// Shuffling walks each row beside the next. Only its own feature can change a row's leaf.
fn falls(forest: &Forest, features: &Array2<f64>, classes: &[i32]) -> Vec<f64> {
    let targets = Array2::from_shape_fn((classes.len(), 1), |(row, _)| f64::from(classes[row]));
    let shuffles = Shuffles { bagging: &bagging(), seeds: &Vec::from_iter(0..TREES), repeats: 1 };
    let (matrix, targets) = (Matrix::F64(features.view()), Matrix::F64(targets.view()));
    let falls = permutation_importance(forest, &matrix, &targets, None, &shuffles, &Runner::new(1)).unwrap();
    for (tree, falls) in forest.trees().iter().zip(falls.chunks(features.ncols())) {
        let is_read = |feature| (0..tree.leaf_count() - 1).any(|split| tree.feature(split) == feature);
        assert!(falls.iter().enumerate().all(|(feature, &fall)| fall == 0.0 || is_read(feature)));
    }
    assert!(falls.iter().any(|&fall| fall > 0.0));
    falls
}

// One test, because forcing is global to the process.
#[test]
#[cfg_attr(not(debug_assertions), ignore = "needs debug assertions")]
fn every_descent_equals_a_plain_walk() {
    let random = &mut NumpyRandom::new(0);
    for (columns, count, is_awkward, rows) in [(5, 2, false, 4200), (6, 3, true, 4200), (700, 4, true, 300)] {
        let training = features(random, TRAINING_ROWS, columns, is_awkward);
        let class = |row: ArrayView1<f64>| {
            ((row[0] % 2.0 + row[2] * 9.0 + random.unit() * 1.3) as usize % count) as i32
        };
        let classes: Vec<_> = training.rows().into_iter().map(class).collect();
        let (forest, rows) =
            (grow(&training, &classes, count, is_awkward), features(random, rows, columns, is_awkward));
        let first = falls(&forest, &training, &classes);
        for name in simd::instruction_sets() {
            simd::force(Some(name)).unwrap();
            check(&forest, &rows);
            assert!(falls(&forest, &training, &classes) == first);
        }
    }
}

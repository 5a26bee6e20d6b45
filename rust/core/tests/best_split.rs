//! Every strategy, on every instruction set, grows the same tree, and each of its splits is a best one by
//! a brute-force search that shares no code with the engine.

use ndarray::Array2;
use rforest_core::CriterionKind::*;
use rforest_core::random::NumpyRandom;
use rforest_core::tree::{Nodes, TreeParts};
use rforest_core::{
    Bagging, Compressed, Draw, Matrix, Runner, Settings, Table, Targets, Task, Tree, forest, simd, split,
};

/// Set `RFOREST_CASES` for a longer hunt.
const CASES: u32 = 500;
/// Of the trees of the first [`CASES`] cases, as saved. It ties the machines together: all must grow the same bits.
const CHECKSUM: u32 = 911_555_775;
/// One case in this many is run again with survival times.
const SURVIVAL_STEP: usize = 2;

struct Case {
    features: Array2<f64>,
    /// Rows x outputs; class numbers if `classes` is not empty.
    targets: Array2<f64>,
    classes: Vec<usize>,
    categorical: Vec<usize>,
    weights: Vec<f64>,
    /// Whether the weights span so much that a double cannot add them up.
    wild: bool,
    settings: Settings,
}

fn pick<T: Copy>(random: &mut NumpyRandom, options: &[T]) -> T {
    options[random.below(options.len() as u32) as usize]
}

fn column(random: &mut NumpyRandom, rows: usize, gaps: f64) -> Vec<f64> {
    let (levels, zeros, missing) = (
        pick(random, &[1.0, 2.0, 5.0, 40.0, 1e6]),
        pick(random, &[0.0, 0.0, 0.97]),
        pick(random, &[0.0, 0.0, 0.02, 0.4]),
    );
    let value =
        |_| match ((random.unit() * levels).floor() - (levels / 3.0).floor(), random.unit(), random.unit()) {
            (_, zero, _) if zero < zeros => 0.0,
            (_, _, gap) if gap < gaps * missing => f64::NAN,
            (value, ..) => value,
        };
    (0..rows).map(value).collect()
}

impl Case {
    fn new(seed: u32) -> Self {
        let random = &mut NumpyRandom::new(seed);
        let rows = pick(random, &[3, 9, 30, 63, 64, 150, 700, 5000]);
        // Wide rows are laid out and read in other ways.
        let width =
            pick(random, &[1, 3, 6, 6, if rows <= 700 { 30 } else { 2 }, if rows <= 30 { 140 } else { 4 }]);
        let gaps = f64::from(random.below(2));
        let columns: Vec<_> = (0..width).map(|_| column(random, rows, gaps)).collect();
        let mut features = Array2::from_shape_fn((rows, width), |(row, feature)| columns[feature][row]);
        let categorical = if random.below(4) == 0 { vec![width / 2] } else { Vec::new() };
        categorical
            .iter()
            .for_each(|&column| features.column_mut(column).mapv_inplace(|value| value.abs() % 12.0));
        let (criterion, outputs) = (
            pick(random, &[Gini, Entropy, SquaredError, AbsoluteError, Poisson]),
            pick(random, &[1, 1, 1, 2]),
        );
        let (size, signal, tail) =
            (pick(random, &[2, 2, 3, 7, 60]), pick(random, &[0.0, 0.3, 0.95]), pick(random, &[1, 1, 12]));
        let (offset, unit, steps) =
            (pick(random, &[0.0, 0.0, 1e6]), pick(random, &[1.0, 1e-9, 1e30]), pick(random, &[3.0, 1e6]));
        let targets = Array2::from_shape_fn((rows, outputs), |(row, _)| {
            let level =
                (signal * f64::from(features[(row, 0)] > 0.0) + (1.0 - signal) * random.unit()).powi(tail);
            if criterion.classifies() {
                (level * size as f64).floor()
            } else {
                ((level * steps).floor() + offset * f64::from(criterion != Poisson)) * unit
            }
        });
        let style = random.below(6);
        let weight = |_| match style {
            0 | 1 => 1.0,
            2 => f64::from(1 + random.below(4)),
            3 => f64::from(1 + random.below(3000)),
            4 => random.unit() + 1e-3,
            _ => 10f64.powf(40.0 * random.unit() - 20.0),
        };
        let weights = (0..rows).map(weight).collect();
        let mut settings = Settings::new(criterion, width);
        settings.random_cuts = random.below(5) == 0;
        settings.max_features = pick(random, &[width, width, width.div_ceil(2)]);
        settings.min_samples_leaf = pick(random, &[1, 1, 1, 2, 11]);
        settings.min_weight_fraction_leaf = pick(random, &[0.0, 0.0, 0.0, 0.0313]);
        settings.min_samples_split = pick(random, &[2, 2, 2, 2, 7]);
        settings.max_depth = pick(random, &[None, None, None, None, Some(5)]);
        if outputs == 1
            && (size == 2 || !criterion.classifies())
            && categorical.is_empty()
            && random.below(8) == 0
        {
            settings.monotonic = Some((0..width).map(|_| pick(random, &[-1, 0, 0, 1])).collect());
        }
        let classes = if criterion.classifies() { vec![size; outputs] } else { Vec::new() };
        Self { features, targets, classes, categorical, weights, wild: style == 5, settings }
    }

    /// The same table and limits, with signed times that tie seldom or often, and are censored seldom or often.
    fn into_survival(mut self, seed: u32) -> Self {
        let random = &mut NumpyRandom::new(seed + 1);
        let (steps, censored) = (pick(random, &[3.0, 30.0, 1e6]), pick(random, &[0.0, 0.3, 0.9]));
        self.targets = Array2::from_shape_fn((self.weights.len(), 1), |(row, _)| {
            let time = (random.unit() * steps / (1.0 + f64::from(self.features[(row, 0)] > 0.0))).floor();
            if random.unit() < censored { -time } else { time }
        });
        self.classes.clear();
        (self.settings.criterion, self.settings.monotonic) = (LogRank, None);
        self
    }

    fn grow(&self, matrix: &Matrix) -> Tree {
        let (runner, numbers) = (Runner::new(1), self.targets.as_slice().unwrap());
        let classes: Vec<_> = numbers.iter().map(|&class| class as i32).collect();
        let task = Task {
            table: &Table::new(matrix, &self.categorical, &runner).unwrap(),
            targets: if self.classes.is_empty() {
                Targets::Numbers(numbers, self.targets.ncols())
            } else {
                Targets::Classes(&classes, &self.classes)
            },
            settings: self.settings.clone(),
            bagging: Bagging {
                draw: Draw::Single,
                rows: self.weights.len(),
                seeds: vec![7],
                weights: Some(self.weights.clone()),
                balance_classes: false,
            },
            rows: None,
            leaf_budgets: None,
        };
        let forests = forest::grow(&[task], &runner).unwrap();
        let tree = &forests[0][0].trees()[0];
        Tree::new(tree.parts().clone(), tree.shape().clone()).unwrap()
    }

    fn grow_sparse(&self) -> TreeParts {
        let (mut data, mut indices, mut indptr) = (Vec::new(), Vec::new(), vec![0]);
        for column in self.features.columns() {
            for (&value, row) in column.iter().zip(0..).filter(|&(&value, _)| value != 0.0) {
                data.push(value);
                indices.push(row);
            }
            indptr.push(data.len() as i64);
        }
        self.grow(&Matrix::Sparse(Compressed {
            data: &data,
            indices: &indices,
            indptr: &indptr,
            shape: self.features.dim(),
        }))
        .parts()
        .clone()
    }

    fn tries_every_cut(&self) -> bool {
        let settings = &self.settings;
        settings.monotonic.is_none()
            && !self.wild
            && self.categorical.is_empty()
            && !settings.random_cuts
            && settings.max_features == self.features.ncols()
    }

    fn weight(&self, rows: &[usize]) -> f64 {
        rows.iter().map(|&row| self.weights[row]).sum()
    }

    /// The total loss of predicting these rows by one value, straight from the definitions.
    fn loss(&self, rows: &[usize]) -> f64 {
        let (weight, criterion) = (self.weight(rows), self.settings.criterion);
        let of_output = |targets: ndarray::ArrayView1<f64>| {
            let total = |term: &dyn Fn(f64) -> f64| {
                rows.iter().map(|&row| self.weights[row] * term(targets[row])).sum::<f64>()
            };
            let first = targets[rows[0]];
            let shift = total(&|target| target - first) / weight;
            let mut shares = vec![0.0; 64];
            rows.iter()
                .filter(|_| criterion.classifies())
                .for_each(|&row| shares[targets[row] as usize] += self.weights[row] / weight);
            match criterion {
                Gini => total(&|class| 1.0 - shares[class as usize]),
                Entropy => total(&|class| -shares[class as usize].ln()),
                SquaredError => total(&|target| (target - first - shift).powi(2)),
                AbsoluteError => rows
                    .iter()
                    .map(|&row| total(&|target| (target - targets[row]).abs()))
                    .fold(f64::INFINITY, f64::min),
                // A test has no loss. This sets the scale of its rounding.
                LogRank => weight,
                Poisson if total(&|target| target) == 0.0 => f64::INFINITY,
                Poisson => {
                    total(&|target| if target > 0.0 { target * (target / (first + shift)).ln() } else { 0.0 })
                }
            }
        };
        self.targets.columns().into_iter().map(of_output).sum()
    }

    /// The log-rank statistic, from the textbook's table at each event time. Minus infinity without a variance.
    fn log_rank(&self, left: &[usize], right: &[usize]) -> f64 {
        let (time, rows) = (|row: usize| self.targets[(row, 0)], [left, right].concat());
        let one = rows.iter().map(|&row| self.weights[row]).fold(1.0, f64::min);
        let mut times: Vec<_> =
            rows.iter().map(|&row| time(row)).filter(|time| time.is_sign_positive()).collect();
        times.sort_by(f64::total_cmp);
        times.dedup();
        let (mut excess, mut variance) = (0.0, 0.0);
        for now in times {
            let weigh = |holds: &dyn Fn(f64) -> bool| {
                [left, right].map(|side| {
                    side.iter().filter(|&&row| holds(time(row))).map(|&row| self.weights[row]).sum::<f64>()
                })
            };
            let (at_risk, events) =
                (weigh(&|time| time.abs() >= now), weigh(&|time| time.to_bits() == now.to_bits()));
            let (all, failed) = (at_risk[0] + at_risk[1], events[0] + events[1]);
            excess += events[0] - failed * at_risk[0] / all;
            if all > failed {
                variance += at_risk[0] * at_risk[1] / all.powi(2) * failed * (all - failed) / (all - one);
            }
        }
        if variance > 0.0 { excess * excess / variance } else { f64::NEG_INFINITY }
    }

    fn part(
        &self,
        rows: &[usize],
        feature: usize,
        threshold: f64,
        missing_right: bool,
    ) -> (Vec<usize>, Vec<usize>) {
        rows.iter().partition(|&&row| {
            self.features[(row, feature)] <= threshold
                || (self.features[(row, feature)].is_nan() && !missing_right)
        })
    }

    /// Infinite if the limits forbid the parting.
    fn loss_of_parting(&self, (left, right): &(Vec<usize>, Vec<usize>)) -> f64 {
        let least_weight = self.settings.min_weight_fraction_leaf * self.weights.iter().sum::<f64>();
        let allowed = |side: &[usize]| {
            side.len() >= self.settings.min_samples_leaf && self.weight(side) >= least_weight
        };
        match self.settings.criterion {
            _ if !(allowed(left) && allowed(right)) => f64::INFINITY,
            LogRank => -self.log_rank(left, right),
            _ => self.loss(left) + self.loss(right),
        }
    }

    /// Checks the nodes that are small enough for a search that is quadratic or worse, and counts them.
    fn check_splits(&self, nodes: &Nodes, seed: u32) -> usize {
        let (mut waiting, mut checked) = (vec![(0, 0, (0..self.weights.len()).collect::<Vec<_>>())], 0);
        while let Some((id, depth, rows)) = waiting.pop().filter(|_| checked < 40) {
            let node = nodes.nodes[id];
            assert_eq!(node.rows as usize, rows.len(), "case {seed}, node {id}");
            let parting = node.branch.map(|branch| {
                self.part(&rows, branch.feature as usize, branch.threshold, branch.missing_right)
            });
            let is_pure = self.settings.criterion != LogRank
                && rows.iter().all(|&row| self.targets.row(row) == self.targets.row(rows[0]));
            let may_split =
                rows.len() >= self.settings.min_samples_split && Some(depth) != self.settings.max_depth;
            assert!(may_split || parting.is_none(), "case {seed}, node {id} must not split");
            if may_split
                && !is_pure
                && rows.len() <= if self.settings.criterion == AbsoluteError { 65 } else { 150 }
            {
                let cuts = (0..self.features.ncols()).flat_map(|feature| {
                    rows.iter().flat_map(move |&row| [(feature, row, true), (feature, row, false)])
                });
                let losses = cuts.map(|(feature, row, right)| {
                    self.loss_of_parting(&self.part(&rows, feature, self.features[(row, feature)], right))
                });
                let (best, found) = (
                    losses.fold(f64::INFINITY, f64::min),
                    parting.as_ref().map_or(f64::INFINITY, |parting| self.loss_of_parting(parting)),
                );
                assert!(
                    found == best || found - best <= 1e-8 * self.loss(&rows),
                    "case {seed}, node {id}: loss {found}, but {best} is possible"
                );
                checked += 1;
            }
            if let (Some(branch), Some((left, right))) = (node.branch, parting) {
                waiting.extend([
                    (branch.children[0] as usize, depth + 1, left),
                    (branch.children[1] as usize, depth + 1, right),
                ]);
            }
        }
        checked
    }
}

// One test, because forcing is global to the process.
#[test]
fn every_strategy_finds_the_best_split() {
    let cases = std::env::var("RFOREST_CASES").map_or(CASES, |cases| cases.parse().unwrap());
    let (instruction_sets, mut checked) = (simd::instruction_sets(), 0);
    let mut checksum = crc32fast::Hasher::new();
    let (mut checked_survival, survival) = (0, (0..cases).step_by(SURVIVAL_STEP));
    let survival = survival.map(|seed| (seed, Case::new(seed).into_survival(seed)));
    for (seed, case) in (0..cases).map(|seed| (seed, Case::new(seed))).chain(survival) {
        let dense = Matrix::F64(case.features.view());
        simd::force(None).and(split::force(Some("sort"))).unwrap();
        let sorted = case.grow(&dense);
        if seed < CASES && matches!(case.settings.criterion, Gini | SquaredError | AbsoluteError) {
            checksum.update(format!("{:?}", sorted.parts()).as_bytes());
        }
        if case.tries_every_cut() {
            let count = if case.settings.criterion == LogRank { &mut checked_survival } else { &mut checked };
            *count += case.check_splits(&sorted.expand().unwrap(), seed);
        }
        for (strategy, turn) in [None, Some("pairs"), Some("buckets")].into_iter().zip(seed as usize..) {
            let instruction_set = instruction_sets[turn % instruction_sets.len()];
            simd::force(Some(instruction_set)).and(split::force(strategy)).unwrap();
            assert!(
                case.grow(&dense).parts() == sorted.parts(),
                "case {seed}: {strategy:?} on {instruction_set} differs from sorting"
            );
        }
        simd::force(None).and(split::force(None)).unwrap();
        assert!(
            !case.categorical.is_empty() || &case.grow_sparse() == sorted.parts(),
            "case {seed}: sparse differs from dense"
        );
    }
    let checksum = checksum.finalize();
    assert!(checked > 3 * cases as usize, "only {checked} nodes were checked");
    assert!(checked_survival > cases as usize, "only {checked_survival} log-rank nodes were checked");
    assert!(cases < CASES || checksum == CHECKSUM, "the trees have changed: {checksum}");
}

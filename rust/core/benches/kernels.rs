//! The core's stages on generated data, on one thread: `cargo bench -p rforest-core`.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use ndarray::Array2;
use rforest_core::predict::Voting;
use rforest_core::random::NumpyRandom;
use rforest_core::{
    Bagging, CriterionKind, Draw, Forest, Matrix, Runner, Settings, Table, Targets, Task, forest, simd, split,
};

const ROWS: usize = 100_000;
const FEATURES: usize = 25;
const DRAWN: usize = 5;

struct Data {
    features: Array2<f32>,
    numbers: Vec<f64>,
    classes: Vec<i32>,
}

impl Data {
    /// Uniform features with that many distinct values, and a noisy target that depends on four of them.
    fn new(rows: usize, values: f64) -> Self {
        let mut random = NumpyRandom::new(0);
        let features = Array2::from_shape_simple_fn((rows, FEATURES), || {
            ((random.unit() * values).floor() / values) as f32
        });
        let target = |row: ndarray::ArrayView1<f32>| {
            f64::from(row[0] + row[1] * row[2] + row[3] * row[3]) + random.unit()
        };
        let numbers: Vec<_> = features.rows().into_iter().map(target).collect();
        let classes = numbers.iter().map(|&number| i32::from(number > 1.5)).collect();
        Self { features, numbers, classes }
    }

    fn table(&self) -> Table {
        Table::new(&Matrix::F32(self.features.view()), &[], &Runner::new(1)).unwrap()
    }

    fn grow(&self, table: &Table, settings: &Settings, trees: u32) -> Forest {
        let rows = self.numbers.len();
        let task = Task {
            table,
            targets: if settings.criterion.classifies() {
                Targets::Classes(&self.classes, &[2])
            } else {
                Targets::Numbers(&self.numbers, 1)
            },
            settings: settings.clone(),
            bagging: Bagging {
                draw: Draw::Bootstrap(rows),
                rows,
                seeds: (0..trees).collect(),
                weights: None,
                balance_classes: false,
            },
            rows: None,
            leaf_budgets: None,
        };
        forest::grow(&[task], &Runner::new(1)).unwrap().remove(0).remove(0)
    }
}

fn ranking(bench: &mut Criterion) {
    let mut group = bench.benchmark_group("rank");
    group.throughput(Throughput::Elements((ROWS * FEATURES) as u64));
    for values in [16.0, 1e7] {
        let data = Data::new(ROWS, values);
        group.bench_function(BenchmarkId::new("values", values), |bencher| bencher.iter(|| data.table()));
    }
}

/// Stumps of one size, which is the search of a single node, with each strategy that can take it.
fn strategies(bench: &mut Criterion) {
    let mut group = bench.benchmark_group("search");
    let settings = Settings { max_depth: Some(1), ..Settings::new(CriterionKind::Gini, FEATURES) };
    for rows in [64, 1024, 65_536] {
        let data = Data::new(rows, 1e7);
        let table = data.table();
        for strategy in ["pairs", "buckets", "sort"].into_iter().skip(usize::from(rows > 64)) {
            split::force(Some(strategy)).unwrap();
            group.bench_function(BenchmarkId::new(strategy, rows), |bencher| {
                bencher.iter(|| data.grow(&table, &settings, 10))
            });
        }
    }
    split::force(None).unwrap();
}

fn growth(bench: &mut Criterion) {
    let mut group = bench.benchmark_group("grow");
    let data = Data::new(ROWS, 1e7);
    let table = data.table();
    for criterion in CriterionKind::ALL {
        group.bench_function(criterion.name(), |bencher| {
            bencher.iter(|| data.grow(&table, &Settings::new(criterion, DRAWN), 1))
        });
    }
    for name in simd::instruction_sets() {
        simd::force(Some(name)).unwrap();
        group.bench_function(name, |bencher| {
            bencher.iter(|| data.grow(&table, &Settings::new(CriterionKind::Gini, DRAWN), 1))
        });
    }
    simd::force(None).unwrap();
}

/// Growth beside the least that any exact search must do: read the rank of each row of each split node
/// for as many features as are drawn. Throughput counts those reads.
fn floor(bench: &mut Criterion) {
    let data = Data::new(ROWS, 1e7);
    let (table, settings) = (data.table(), Settings::new(CriterionKind::Gini, DRAWN));
    let nodes = data.grow(&table, &settings, 1).trees()[0].expand().unwrap().nodes;
    let sizes: Vec<_> =
        nodes.iter().filter(|node| node.branch.is_some()).map(|node| node.rows as usize).collect();

    // The rows of each split node, as many as the tree saw there.
    let (mut waiting, mut visits) = (vec![(0, (0..ROWS as u32).collect::<Vec<_>>())], Vec::new());
    while let Some((id, rows)) = waiting.pop() {
        let Some(branch) = nodes[id as usize].branch else { continue };
        let goes_left = |&&row: &&u32| {
            f64::from(data.features[(row as usize, branch.feature as usize)]) <= branch.threshold
        };
        let (left, right) = rows.iter().partition(goes_left);
        waiting.extend([(branch.children[1], right), (branch.children[0], left)]);
        let size = nodes[id as usize].rows as usize;
        visits.push((0..size).map(|index| rows[index * rows.len() / size]).collect::<Vec<_>>());
    }
    let (by_row, by_column) =
        (data.features.as_slice().unwrap(), data.features.t().iter().copied().collect::<Vec<_>>());
    let (mut gathered, mut random) = (vec![0.0; ROWS], NumpyRandom::new(0));

    let mut group = bench.benchmark_group("floor");
    group.throughput(Throughput::Elements((sizes.iter().sum::<usize>() * DRAWN) as u64));
    group.bench_function("grow", |bencher| bencher.iter(|| data.grow(&table, &settings, 1)));
    group.bench_function("gather only", |bencher| {
        bencher.iter(|| {
            for rows in &visits {
                for feature in [(); DRAWN].map(|()| random.bits() as usize % FEATURES) {
                    let (values, stride) = if rows.len() > 4096 {
                        (&by_column[feature * ROWS..], 1)
                    } else {
                        (&by_row[feature..], FEATURES)
                    };
                    gathered
                        .iter_mut()
                        .zip(rows)
                        .for_each(|(out, &row)| *out = values[row as usize * stride]);
                    black_box(&mut gathered);
                }
            }
        })
    });
}

fn prediction(bench: &mut Criterion) {
    let data = Data::new(ROWS, 1e7);
    let forest = data.grow(&data.table(), &Settings::new(CriterionKind::Gini, DRAWN), 30);
    let mut group = bench.benchmark_group("predict");
    for rows in [1, 100, 20_000] {
        let matrix = Matrix::F32(data.features.slice(ndarray::s![..rows, ..]));
        group.throughput(Throughput::Elements(rows as u64));
        group.bench_function(BenchmarkId::new("rows", rows), |bencher| {
            bencher.iter(|| forest.predict(&matrix, Voting::Soft, &Runner::new(1)))
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(std::time::Duration::from_millis(300)).measurement_time(std::time::Duration::from_secs(1));
    targets = ranking, strategies, growth, floor, prediction
}
criterion_main!(benches);

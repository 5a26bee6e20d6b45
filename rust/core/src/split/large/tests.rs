//! Tallies against plain sums, gains against the criterion's scores, and bounds against the gains within them.

use ndarray::Array2;

use super::*;
use crate::criterion::{Criterion, Entropy, Gini, Poisson, SquaredError};
use crate::data::Sample;
use crate::random::NumpyRandom;
use crate::simd::on_every_isa;
use crate::split::screen::BARRED;
use crate::split::{Features, Limits};
use crate::{Matrix, Runner, Table, Targets};

fn pick<T: Copy>(random: &mut NumpyRandom, options: &[T]) -> T {
    options[random.below(options.len() as u32) as usize]
}

/// A node with one feature. With `classes` of 0, its targets are numbers.
fn node(random: &mut NumpyRandom, classes: usize) -> (Table, Sample) {
    let (rows, outputs) = (pick(random, &[12, 40, 150, 600]), pick(random, &[1, 1, 3]));
    let (signal, tail, common) =
        (pick(random, &[0.0, 0.2, 0.9]), pick(random, &[1, 1, 9]), pick(random, &[0.0, 0.5]));
    let offset = pick(random, &[0.0, 1e3]);
    let mut drawn: Vec<_> = (0..rows)
        .map(|_| {
            let value = if random.unit() < common { 0.4 } else { random.unit() };
            let level = |_| (signal * (value * 3.0).fract() + (1.0 - signal) * random.unit()).powi(tail);
            (value, (0..outputs).map(level).collect::<Vec<_>>())
        })
        .collect();
    // A sample lies by class.
    drawn.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
    // The table's other rows spread the node's ranks out, so that buckets are coarse.
    let others = pick(random, &[0, 9 * rows, 9 * rows]);
    let values = Array2::from_shape_fn((rows + others, 1), |(row, _)| {
        drawn.get(row).map_or_else(|| random.unit(), |row| row.0)
    });
    let levels = drawn.iter().flat_map(|row| &row.1);
    let numbers: Vec<_> = levels.clone().map(|level| offset + level).collect();
    let (labels, sizes): (Vec<_>, _) =
        (levels.map(|level| (level * classes as f64) as i32).collect(), vec![classes; outputs]);

    let style = random.below(4) as usize;
    let weights: Vec<_> = (0..rows)
        .map(|_| {
            [1.0, f64::from(1 + random.below(900)), 0.01 + random.unit(), 1e9f64.powf(random.unit())][style]
        })
        .collect();
    let mut sample = Sample::default();
    let list = |ids: &mut [i32], _: &mut [i32]| {
        ids.iter_mut().zip(0..).for_each(|(id, row)| *id = row);
        Ok(rows)
    };
    sample.list(rows, list).and(sample.weigh(|row, _| Ok(weights[row]))).unwrap();
    let targets =
        if classes > 0 { Targets::Classes(&labels, &sizes) } else { Targets::Numbers(&numbers, outputs) };
    sample.add_targets(targets, 1.0, None).unwrap();
    (Table::new(&Matrix::F64(values.view()), &[], &Runner::new(1)).unwrap(), sample)
}

/// Returns how many cuts lay within a bucket that has a bound.
fn check_node<C: Criterion>(context: &Context, criterion: &mut C) -> Result<usize> {
    let (isa, len, axes) = (context.rows.isa, context.rows.len, [Axis::new(0, 0)]);
    let (large, reader, words) = (&mut Large::default(), &mut Reader::default(), &mut Aligned::default());
    reader.begin(context, 1)?;
    large.sketch.write(context, criterion.summary().unwrap(), true, words)?;
    vectorized!(isa, sweep_buckets(large, context, &axes, reader, words))?;
    vectorized!(isa, sweep_rows(large, context, &axes, reader, words))?;
    let (Large { sketch, sweeps, .. }, ranks) = (&*large, reader.part(0));
    let [by_buckets, by_rows] = sweeps.list[..] else { panic!("one axis has one sweep of each kind") };

    let plain = |cut: i32| {
        sketch
            .planes
            .iter()
            .zip(&sketch.biases)
            .map(|(plane, &bias)| {
                let left = plane.rows.clone().filter(|&row| ranks[row] <= cut);
                left.fold(bias, |sum, row| sum.wrapping_add(words[plane.start + row]))
            })
            .collect::<Vec<_>>()
    };
    let (buckets, gains) = (by_buckets.buckets.unwrap(), &sweeps.shown(&by_rows)[..len]);
    let mut bounded = 0;
    // The cut after the highest rank is none.
    for bucket in (1..buckets.len).take_while(|&bucket| buckets.first_rank(bucket) < buckets.high) {
        let span = buckets.first_rank(bucket)..buckets.first_rank(bucket + 1);
        assert!(sweeps.tallies(&by_buckets, bucket).take(sketch.planes.len()).eq(plain(span.end - 1)));
        for row in (0..len).filter(|&row| span.contains(&ranks[row])) {
            let shown = sweeps.shown(&by_buckets)[bucket];
            assert!(
                gains[row] == BARRED || shown >= sketch.tolerance.floor(gains[row]),
                "{shown} < {}",
                gains[row]
            );
            bounded += usize::from(span.len() > 1);
        }
    }

    let mut cuts = Vec::new();
    for row in 0..len {
        assert!(sweeps.tallies(&by_rows, row).take(sketch.planes.len()).eq(plain(ranks[row])));
        criterion.take_up_to(context.rows, ranks, ranks[row]);
        if ranks[row] < buckets.high && criterion.score().is_finite() {
            cuts.push((criterion.score(), gains[row]));
        }
    }
    // No cut may fall below the floor that a cut with no higher score sets.
    cuts.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1)));
    cuts.iter().fold(0.0, |reached: f32, &(_, gain)| {
        assert!(gain >= sketch.tolerance.floor(reached), "{gain} is below the floor of {reached}");
        reached.max(gain)
    });
    Ok(bounded)
}

fn check<C: Criterion>(classes: &[usize]) {
    let (random, mut bounded) = (&mut NumpyRandom::new(0), 0);
    on_every_isa(|isa| {
        for &classes in classes.iter().cycle().take(90) {
            let (table, mut sample) = node(random, classes);
            let (rows, mut criterion) = (sample.rows(isa, 0..sample.len), C::default());
            criterion.load(&rows).unwrap();
            let limits = Limits {
                random_cuts: false,
                max_depth: usize::MAX,
                min_split_rows: 2,
                min_rows: 1,
                min_weight: 0.0,
                monotonic: &[],
                bounds: [f64::NEG_INFINITY, f64::INFINITY],
            };
            let features = &Features::new(&table, Vec::new());
            if !criterion.is_pure() {
                let checked = Runner::new(1).once(|progress| {
                    check_node(
                        &Context { features, rows: &rows, depth: 0, limits: &limits, progress },
                        &mut criterion,
                    )
                });
                bounded += checked.unwrap();
            }
        }
    });
    assert!(bounded > 1000, "only {bounded} cuts had a bound");
}

#[test]
fn gini_is_screened_soundly() {
    check::<Gini>(&[2, 3, 40]);
}

#[test]
fn entropy_is_screened_soundly() {
    check::<Entropy>(&[2, 3, 40]);
}

#[test]
fn squared_error_is_screened_soundly() {
    check::<SquaredError>(&[0]);
}

#[test]
fn poisson_is_screened_soundly() {
    check::<Poisson>(&[0]);
}

//! Every way to read the ranks, in every layout, against counting the smaller values of a column.

use ndarray::Array2;

use super::*;
use crate::random::NumpyRandom;
use crate::simd::on_every_isa;
use crate::simd::wide::*;

/// Columns whose ranks need one, two or three bytes.
fn table(random: &mut NumpyRandom, rows: usize, columns: usize, longest: usize) -> (DenseRanks, Array2<i32>) {
    let mut ranks = Array2::zeros((rows, columns));
    for mut column in ranks.columns_mut() {
        let (values, start) = ([1, 2, 9, 300, rows][random.below(5) as usize], random.below(99) as usize);
        column.iter_mut().zip(start..).for_each(|(rank, row)| *rank = (row % rows % values) as i32);
    }
    let values = ranks.mapv(|rank| rank as f32 / 2.0 - 7.0);
    (DenseRanks::with_stride_up_to(longest, &values.view(), &Runner::new(1)).unwrap().0, ranks)
}

#[simd]
fn check<S: Simd>(
    simd: S,
    table: &DenseRanks,
    ranks: &Array2<i32>,
    (ids, len): (&[i32], usize),
    four: [u32; 4],
) {
    let plain = |feature: u32| ids[..len].iter().map(move |&id| ranks[(id as usize, feature as usize)]);
    let ends = |feature| [plain(feature).min().unwrap(), plain(feature).max().unwrap()];
    let (mut steps, mut out, mut differences) = (vec![0; padded(len)], vec![0; 4 * room(len)], Vec::new());

    assert_eq!(table.read(simd, (ids, len), four[0] as usize, &mut [0; 32], &mut out), ends(four[0]));
    assert!(plain(four[0]).eq(out[..len].iter().copied()));
    let mut rising = four;
    rising.sort_unstable();
    for wanted in 1..=4 {
        let route = table.route(simd, (ids, len), &mut steps);
        let (count, found) = route.gather_some(simd, wanted, |index| rising[index], &mut out, room(len));
        assert_eq!(count, wanted);
        for (index, &feature) in rising[..count].iter().enumerate() {
            assert!(plain(feature).eq(out[index * room(len)..][..len].iter().copied()));
            assert_eq!(found[index], ends(feature));
        }
    }
    for (draws, room) in [(0, steps.len()), (1000, steps.len()), (1000, 0)] {
        let variation =
            table.variation(simd, (ids, len), draws, (&mut steps[..room], &mut differences)).unwrap();
        for feature in four {
            assert_eq!(variation.varies(feature), ends(feature)[0] < ends(feature)[1]);
        }
    }
    if len < SmallRoute::SLOTS {
        let mut quads = vec![[0; LANES]; len.div_ceil(4)];
        table.small_route(simd, ids, len).gather_quads(simd, four, &mut quads);
        for (lane, feature) in four.into_iter().enumerate() {
            assert!(plain(feature).eq(quads.as_flattened()[lane..].iter().step_by(4).take(len).copied()));
        }
    }
}

#[test]
fn every_read_gives_the_ranks_of_its_rows() {
    let random = &mut NumpyRandom::new(0);
    let shapes = [(1, 1), (700, 5), (700, 11), (700, 21), (700, 44), (700, 90), (700, 300), (70_000, 14)];
    for ((rows, columns), longest) in shapes.into_iter().flat_map(|shape| [(shape, usize::MAX), (shape, 9)]) {
        let (table, ranks) = table(random, rows, columns, longest);
        on_every_isa(|isa| {
            for len in [1, 2, 3, 16, 17, 63, 200].repeat(8) {
                // Rows that are 1,800 apart have the same rank in most columns.
                let (first, gap) = (random.below(rows as u32), [1, 18, 1800][random.below(3) as usize]);
                let mut ids: Vec<_> =
                    (0..room(len)).map(|_| ((first + gap * random.below(39)) % rows as u32) as i32).collect();
                ids[len..].fill(i32::MAX);
                ids[0] = if len == 17 { rows as i32 - 1 } else { ids[0] };
                let (start, reach) = (random.below(columns as u32), [8, 30, 300][random.below(3) as usize]);
                let four = [(); 4].map(|()| (start + random.below(reach)) % columns as u32);
                vectorized!(isa, check(&table, &ranks, (&ids, len), four));
            }
        });
    }
}

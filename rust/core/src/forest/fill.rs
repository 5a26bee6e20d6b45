//! From a tree's bag to its sample: the distinct rows in sample order, their weights and their targets.

use super::train::Prepared;
use crate::aligned::Aligned;
use crate::data::Sample;
use crate::error::{Result, filled, with_room};
use crate::run::Progress;
use crate::simd::isa;
use crate::simd::wide::*;
use crate::sort::Keyed;
use crate::{Targets, ensure};

/// A bag is sorted, not counted row by row, when it is this many times smaller than the table.
const SMALL_BAG: usize = 16;

/// `spare` is scratch.
pub(super) fn fill(
    sample: &mut Sample,
    prepared: &Prepared,
    (tree, targets): (usize, Targets),
    spare: &mut Aligned<u64>,
    progress: &Progress,
) -> Result<()> {
    let (task, size, all) = (prepared.task, prepared.bags.size(tree), prepared.order.len());
    sample.list(size.min(all), |ids, counts| {
        if size < all / SMALL_BAG {
            list_by_sorting(prepared, tree, ids, counts, progress)
        } else {
            spare.lengthen(all.div_ceil(2))?;
            list_by_counting(
                prepared,
                tree,
                &mut bytemuck::cast_slice_mut(spare)[..all],
                ids,
                counts,
                progress,
            )
        }
    })?;

    let (balance, own_weights) = (Balance::of(sample, prepared)?, prepared.bags.tree_weights());
    if balance.is_some() || own_weights.is_some() || !Sample::can_count(size) {
        sample.weigh(|row, count| {
            let balanced = balance.as_ref().map_or(count, |balance| count * balance.factor(row));
            let weight = own_weights.map_or(balanced, |weights| balanced * weights[row]);
            ensure!(weight.is_finite(), "sample_weight overflows once it is multiplied by the bag's counts");
            Ok(weight)
        })?;
    }
    ensure!(sample.len > 0, "tree {tree} has no row of positive weight to grow on");
    let targets = prepared.outcomes.as_ref().map_or(targets, |outcomes| Targets::Numbers(outcomes, 1));
    sample.add_targets(targets, prepared.target_scale, task.rows.as_deref())
}

fn list_by_sorting(
    prepared: &Prepared,
    tree: usize,
    ids: &mut [i32],
    counts: &mut [i32],
    progress: &Progress,
) -> Result<usize> {
    let class = |row: u32| match prepared.task.targets {
        Targets::Classes(classes, [_]) => classes[row as usize] as u32,
        _ => prepared.outcomes.as_ref().map_or(0, |outcomes| outcomes[row as usize] as u32),
    };
    let (mut keys, mut len) = (with_room(prepared.bags.size(tree))?, 0);
    prepared.bags.draw(tree, progress, |rows| {
        keys.extend(rows.iter().map(|&row| Keyed::new(class(row), row as usize)))
    })?;
    keys.sort_unstable();
    for repeats in keys.chunk_by(Keyed::eq) {
        (ids[len], counts[len], len) = (repeats[0].row() as i32, repeats.len() as i32, len + 1);
    }
    Ok(len)
}

fn list_by_counting(
    prepared: &Prepared,
    tree: usize,
    by_row: &mut [i32],
    ids: &mut [i32],
    counts: &mut [i32],
    progress: &Progress,
) -> Result<usize> {
    by_row.fill(0);
    prepared.bags.draw(tree, progress, |drawn| drawn.iter().for_each(|&row| by_row[row as usize] += 1))?;
    Ok(vectorized!(isa(), list_counted(&prepared.order, by_row, ids, counts)))
}

#[simd]
fn list_counted<S: Simd>(
    simd: S,
    order: &[u32],
    by_row: &[i32],
    ids: &mut [i32],
    counts: &mut [i32],
) -> usize {
    let ((whole, rest), mut len) = (order.as_chunks::<LANES>(), 0);
    for rows in whole {
        let found = Ints::from_fn(
            simd,
            #[inline(always)]
            |lane| by_row[rows[lane] as usize],
        );
        compress_to(ints(simd, bytemuck::cast_slice(rows)), found.simd_gt(0), &mut ids[len..]);
        compress_to(found, found.simd_gt(0), &mut counts[len..]);
        len += count(found.simd_gt(0));
    }
    for &row in rest {
        (ids[len], counts[len]) = (row as i32, by_row[row as usize]);
        len += usize::from(counts[len] > 0);
    }
    len
}

/// What makes the classes of one bag weigh the same.
struct Balance<'a> {
    /// Rows x outputs.
    classes: &'a [i32],
    /// For each output, the factor of each class.
    factors: Vec<Vec<f64>>,
}

impl<'a> Balance<'a> {
    fn of(sample: &Sample, prepared: &Prepared<'a>) -> Result<Option<Self>> {
        let (true, Targets::Classes(classes, sizes)) =
            (prepared.task.bagging.balance_classes, prepared.task.targets)
        else {
            return Ok(None);
        };
        let of_output = |(output, &size): (usize, &usize)| {
            let mut totals = filled(0.0, size)?;
            sample
                .listed()
                .for_each(|(row, count)| totals[classes[row * sizes.len() + output] as usize] += count);
            let (total, present) =
                (totals.iter().sum::<f64>(), totals.iter().filter(|&&total| total > 0.0).count() as f64);
            totals.iter_mut().for_each(|class| *class = total / (present * *class));
            Ok(totals)
        };
        Ok(Some(Self { classes, factors: sizes.iter().enumerate().map(of_output).collect::<Result<_>>()? }))
    }

    fn factor(&self, row: usize) -> f64 {
        let classes = &self.classes[row * self.factors.len()..];
        self.factors.iter().zip(classes).map(|(factors, &class)| factors[class as usize]).product()
    }
}

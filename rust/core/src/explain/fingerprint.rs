//! A number that tells the training data from other data, whatever its layout.
//!
//! It is the sum of a hash of each cell that is not zero. A sum has no order, so dense and sparse, by row
//! and by column, all agree. Saved models hold it, so it must never change. It guards against mistakes,
//! not against forgery.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ndarray::{ArrayView2, Axis};

use crate::data::{Compressed, Element, with_dense};
use crate::{Matrix, Result, Runner};

const JOB_CELLS: usize = 1 << 16;
/// What a row and a column add to the place of a cell. Any odd numbers with well-mixed bits would do.
const STEPS: [u64; 2] = [0x9E37_79B9_7F4A_7C15, 0xD1B5_4A32_D192_ED03];

#[inline(always)]
fn hash(place: u64, bits: u64) -> u64 {
    let key = place ^ bits;
    let product = u128::from(key ^ STEPS[0]) * u128::from(key.rotate_left(32) ^ STEPS[1]);
    // Shifting out the sign makes both zeros count as absent.
    if bits << 1 == 0 { 0 } else { (product >> 64) as u64 ^ product as u64 }
}

/// Features count in single precision, so a table is itself again after a cast or a trip through text.
#[inline(always)]
fn feature_bits(value: f32) -> u64 {
    if value.is_nan() { u64::MAX } else { u64::from(value.to_bits()) << 32 }
}

/// `by_column` tells how a sparse matrix is stored.
pub fn fingerprint(matrix: &Matrix, by_column: bool, runner: &Runner) -> Result<u64> {
    with_dense!(
        matrix,
        view => sum_dense(view.view(), |value| feature_bits(value.to_f32()), runner),
        sparse => sum_sparse(sparse, by_column, runner)
    )
}

/// Targets or class numbers, in full precision.
pub fn fingerprint_targets(targets: &Matrix, runner: &Runner) -> Result<u64> {
    with_dense!(
        targets,
        view => sum_dense(view.view(), |value| value.to_f64().to_bits(), runner),
        sparse => sum_sparse(sparse, false, runner)
    )
}

fn sum_dense<T: Element>(
    mut view: ArrayView2<T>,
    bits: impl Fn(T) -> u64 + Sync,
    runner: &Runner,
) -> Result<u64> {
    let mut steps = STEPS;
    if view.ncols() == 1 || view.strides()[0].abs() < view.strides()[1].abs() {
        view.swap_axes(0, 1);
        steps.reverse();
    }
    let slices = (JOB_CELLS / view.ncols().max(1)).max(1);
    let total = AtomicU64::new(0);
    runner.for_each(
        view.axis_chunks_iter(Axis(0), slices).enumerate(),
        view.len(),
        |(): &mut (), (job, block), _| {
            let mut sum = 0u64;
            for (slice, values) in (job * slices..).zip(block.rows()) {
                let start = steps[0].wrapping_mul(slice as u64);
                (sum, _) = values.iter().fold((sum, start), |(sum, place), &value| {
                    (sum.wrapping_add(hash(place, bits(value))), place.wrapping_add(steps[1]))
                });
            }
            total.fetch_add(sum, Relaxed);
            Ok(())
        },
    )?;
    Ok(total.into_inner())
}

fn sum_sparse(matrix: &Compressed, by_column: bool, runner: &Runner) -> Result<u64> {
    const JOB_SLICES: usize = 1024;
    let (slices, [along, across]) =
        if by_column { (matrix.shape.1, [STEPS[1], STEPS[0]]) } else { (matrix.shape.0, STEPS) };
    let sums =
        runner.map(slices.div_ceil(JOB_SLICES), slices + matrix.data.len(), |(): &mut (), job, _| {
            let mut sum = 0u64;
            for slice in job * JOB_SLICES..slices.min((job + 1) * JOB_SLICES) {
                for entry in matrix.span(slice)? {
                    let place = along
                        .wrapping_mul(slice as u64)
                        .wrapping_add(across.wrapping_mul(matrix.indices[entry] as u64));
                    sum = sum.wrapping_add(hash(place, feature_bits(matrix.data[entry] as f32)));
                }
            }
            Ok(sum)
        })?;
    Ok(sums.into_iter().fold(0, u64::wrapping_add))
}

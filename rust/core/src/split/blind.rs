//! Isolation trees: a random cut of the first drawn feature that varies, whatever it scores.
//!
//! That is what [`super::random`] finds when a node draws one feature. But with nothing to compare, it needs only
//! the least and the greatest value, so it reads the matrix itself and the cost follows the node's rows alone.

use super::best::{Axis, Cut};
use super::features::Extent;
use super::random::draw_cut;
use super::{Context, Found, Search};
use crate::data::{Threshold, Unranked};
use crate::error::{Result, lengthen};
use crate::simd::*;

#[derive(Default)]
pub(super) struct BlindCut {
    values: Vec<f64>,
    /// In place of ranks: 0 for a row that goes left, and 1 for one that goes right.
    sides: Vec<i32>,
}

impl Search {
    /// Like [`Self::split`], for settings that draw one feature and put no limit on a leaf.
    #[inline(never)]
    pub fn split_blindly(
        &mut self,
        context: &Context,
        known_constant: u32,
        matrix: Unranked,
    ) -> Result<Found<'_>> {
        let (BlindCut { values, sides }, draw, len) = (&mut self.blind, &mut self.draw, context.rows.len);
        lengthen(values, wide::padded(len))?;
        lengthen(sides, wide::room(len))?;
        let (values, isa) = (&mut values[..wide::padded(len)], context.rows.isa);
        draw.begin_node(known_constant);
        while let Some(feature) = draw.next() {
            context.progress.tick(4 * len)?;
            matrix.read(feature as usize, &context.rows.ids[..len], &mut values[..len])?;
            // As with ranks, the first row fills the last vector.
            let first = values[0];
            values[len..].fill(first);
            let (low, high, has_missing) = vectorized!(isa, range_of(values, len));
            let varies = low < high || (low == high && has_missing);
            draw.record(varies);
            if !varies {
                continue;
            }
            let (missing_left, fraction) = draw_cut(draw.random(), has_missing);
            if missing_left && low == high {
                break; // every row would go left
            }
            let threshold = Threshold::between_values(low, high, fraction);
            vectorized!(isa, choose_sides(values, threshold, missing_left, sides));
            let (axis, extent) =
                (Axis { feature, missing_left, place: 0 }, Extent { low: 0, high: 1, has_missing });
            return Ok(Found::Cut(Cut::new(context, axis, (sides, extent), 0, Some(threshold))));
        }
        Ok(Found::Nothing)
    }
}

/// The least and the greatest value that is there, and whether any is missing.
#[simd]
fn range_of<S: Simd>(simd: S, values: &[f64], len: usize) -> (f64, f64, bool) {
    let (mut low, mut high) = (Doubles::splat(simd, f64::INFINITY), Doubles::splat(simd, f64::NEG_INFINITY));
    let mut has_missing = false;
    for values in vectors(values, len) {
        let values = doubles(simd, values);
        (low, high) = (values.simd_lt(low).select(values, low), values.simd_gt(high).select(values, high));
        has_missing |= !values.simd_eq(values).all_true();
    }
    // Adding zero turns -0 into 0, which instruction sets order differently.
    (low.reduce_min() + 0.0, high.reduce_max() + 0.0, has_missing)
}

#[simd]
fn choose_sides<S: Simd>(_: S, values: &[f64], threshold: Threshold, missing_left: bool, sides: &mut [i32]) {
    for (sides, values) in sides.as_chunks_mut::<LANES>().0.iter_mut().zip(values.as_chunks::<LANES>().0) {
        for (side, &value) in sides.iter_mut().zip(values) {
            let seen = if threshold.fine { value } else { f64::from(value as f32) };
            *side = i32::from((seen > threshold.value) | (seen.is_nan() & !missing_left));
        }
    }
}

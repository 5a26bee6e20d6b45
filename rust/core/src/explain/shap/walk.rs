//! One pass over a tree for a block of rows, which sit in vector lanes, and a few quadrature points.

use std::ops::Range;

use super::program::{Fork, Program, Step};
use super::quadrature::Point;
use crate::data::Matrix;
use crate::error::{Result, filled, with_room};
use crate::run::Progress;
use crate::simd::*;
use crate::tree::Tree;

/// With this many rows and points a pass, the depths near a leaf stay in the first cache.
const BLOCK_ROWS: usize = 64;
const POINTS: usize = LANES;

/// The values that a tree reads from some rows, a column at a time and padded to whole vectors.
pub(super) struct RowValues<'a, 'm> {
    tree: &'a Tree,
    matrix: &'a Matrix<'m>,
    rows: Range<usize>,
    pub stride: usize,
    /// A column for each of the tree's level orders, then one for each feature that it reads.
    values: Vec<f32>,
}

impl<'a, 'm> RowValues<'a, 'm> {
    pub fn new(
        tree: &'a Tree,
        features: &[usize],
        matrix: &'a Matrix<'m>,
        rows: Range<usize>,
    ) -> Result<Self> {
        let (orders, stride) = (&tree.parts().orders, padded(rows.len()));
        let mut values = with_room((orders.len() + features.len()) * stride)?;
        let column = |feature| {
            let values = rows.clone().map(move |row| matrix.get(row, feature) as f32);
            values.chain(std::iter::repeat_n(0.0, stride - rows.len()))
        };
        orders
            .iter()
            .for_each(|order| values.extend(column(order.feature as usize).map(|level| order.place(level))));
        features.iter().for_each(|&feature| values.extend(column(feature)));
        Ok(Self { tree, matrix, rows, stride, values })
    }

    /// Sets `sides[i]` to one of two numbers, by the side that row `first + i` takes.
    #[inline(always)]
    fn choose(&self, fork: &Fork, first: usize, [left, right]: [f64; 2], sides: &mut [f64]) {
        let (parts, index) = (self.tree.parts(), fork.split as usize);
        let split = parts.splits[index];
        let order = split.column().checked_sub(self.tree.shape().features);
        let column = order.unwrap_or(parts.orders.len() + fork.slot as usize);
        let lanes = sides.iter_mut().zip(&self.values[column * self.stride + first..]);
        if split.is_fine() {
            for ((side, _), row) in lanes.zip(self.rows.start + first..self.rows.end) {
                let value = self.matrix.get(row, self.tree.feature(index));
                *side = if self.tree.goes_right(index, value) { right } else { left };
            }
        } else {
            lanes.for_each(|(side, &value)| {
                *side = if split.goes_right(value, || false) { right } else { left }
            });
        }
    }
}

/// A split on the current path.
#[derive(Clone, Copy, Default)]
struct Frame {
    slot: usize,
    shares: [f64; 2],
    /// The child that the walk is in.
    side: usize,
    /// At each point, `t / F`.
    slopes: [f64; POINTS],
    /// At each point, `z / F²`.
    gains: [f64; POINTS],
}

/// Adds a channel's Shapley values to `totals`, which has a column like those of `row_values` for each slot.
#[simd]
pub(super) fn walk<S: Simd>(
    simd: S,
    program: &Program,
    rule: &[Point],
    row_values: &RowValues,
    totals: &mut [f64],
    progress: &Progress,
) -> Result<()> {
    let (depths, zero) = (program.depth + 1, Doubles::splat(simd, 0.0));
    let most_vectors = row_values.stride.min(BLOCK_ROWS) / LANES;
    let most_cells = most_vectors * rule.len().min(POINTS);
    let mut frames = filled(Frame { shares: [1.0; 2], ..Frame::default() }, depths)?;
    // By depth and vector: `pull`. By depth, vector and point: `reach`, and `mean` of both children.
    let mut pulls = filled(zero, depths * most_vectors)?;
    let mut reaches = filled(zero, depths * most_cells)?;
    let mut means = filled(zero, depths * most_cells * 2)?;
    let mut sides = [0.0; BLOCK_ROWS];

    for first in (0..row_values.stride).step_by(BLOCK_ROWS) {
        let vectors = (row_values.stride - first).min(BLOCK_ROWS) / LANES;
        for batch in rule.chunks(POINTS) {
            let (points, cells) = (batch.len(), batch.len() * vectors);
            let places: [f64; POINTS] = std::array::from_fn(|index| batch[index % points].place);
            pulls[..vectors].fill(Doubles::splat(simd, 1.0));
            for (reach, point) in reaches[..cells].iter_mut().zip(batch.iter().cycle()) {
                *reach = Doubles::splat(simd, point.weight);
            }
            frames[0].side = 0;
            let mut depth = 0;

            for step in &program.steps {
                match step {
                    Step::Enter(fork) => {
                        let parent = &frames[depth];
                        let (share, sign) = (parent.shares[parent.side], [1.0, -1.0][parent.side]);
                        let (above, here) = reaches[depth * cells..].split_at_mut(cells);
                        for (vector, &pull) in pulls[depth * vectors..][..vectors].iter().enumerate() {
                            let (pull, start) = (pull * sign, vector * points);
                            let pairs = here[start..][..points].iter_mut().zip(&above[start..][..points]);
                            for ((here, &above), &slope) in pairs.zip(&parent.slopes) {
                                *here = above * (pull * slope + share);
                            }
                        }
                        depth += 1;

                        let ([left, right], earlier) = (fork.shares, fork.earlier);
                        row_values.choose(fork, first, [right, -left], &mut sides[..vectors * LANES]);
                        let (above, here) = pulls.split_at_mut(depth * vectors);
                        let before = &above[earlier.depth as usize * vectors..][..vectors];
                        let sign = if earlier.right { -1.0 } else { 1.0 };
                        for ((pull, &before), sides) in
                            here.iter_mut().zip(before).zip(sides.chunks_exact(LANES))
                        {
                            *pull =
                                (before * sign).simd_gt(zero).select(Doubles::from_slice(simd, sides), zero);
                        }

                        let places = Doubles::load_array(simd, places);
                        let inverses =
                            Doubles::splat(simd, 1.0) / (places * (1.0 - earlier.cover) + earlier.cover);
                        frames[depth] = Frame {
                            slot: fork.slot as usize,
                            shares: fork.shares,
                            side: 0,
                            slopes: (places * inverses).to_array(),
                            gains: (inverses * inverses * earlier.cover).to_array(),
                        };
                        continue;
                    }
                    &Step::Leaf(value) => {
                        means[(2 * depth + frames[depth].side) * cells..][..cells]
                            .fill(Doubles::splat(simd, value));
                    }
                    Step::Leave => {
                        let frame = &frames[depth];
                        let (above, below) = means.split_at_mut(2 * depth * cells);
                        let here = &mut above[(2 * (depth - 1) + frames[depth - 1].side) * cells..][..cells];
                        let (left, right) = below[..2 * cells].split_at(cells);
                        let reaches = &reaches[depth * cells..][..cells];
                        let totals = totals[frame.slot * row_values.stride + first..].chunks_exact_mut(LANES);
                        let pulls = &pulls[depth * vectors..][..vectors];
                        let (slopes, gains) = (&frame.slopes[..points], &frame.gains[..points]);
                        for (vector, (&pull, total)) in pulls.iter().zip(totals).enumerate() {
                            let cells = vector * points..(vector + 1) * points;
                            let (left, right) = (&left[cells.clone()], &right[cells.clone()]);
                            let (reaches, here) = (&reaches[cells.clone()], &mut here[cells]);
                            let mut integral = zero;
                            for point in 0..points {
                                let gap = left[point] - right[point];
                                here[point] = right[point] + gap * (pull * slopes[point] + frame.shares[0]);
                                integral += gap * (reaches[point] * gains[point]);
                            }
                            (Doubles::from_slice(simd, total) + pull * integral).store_slice(total);
                        }
                        depth -= 1;
                        progress.tick(cells * 4)?;
                    }
                }
                frames[depth].side = 1;
            }
        }
    }
    Ok(())
}

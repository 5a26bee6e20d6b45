//! Extra trees: one random cut of each drawn feature.

use super::best::{Axis, Best};
use super::features::{FeatureDraw, Reader};
use crate::criterion::Criterion;
use crate::data::{Ranks, Threshold};
use crate::error::Result;
use crate::random::{Fraction, Xorshift};

/// How many features look for their threshold's rank together, so that their cache misses overlap.
const TOGETHER: usize = 16;

/// Draws whether missing values go left, if there are any, then how far along the feature its cut lies.
#[inline(always)]
pub(super) fn draw_cut(random: &mut Xorshift, has_missing: bool) -> (bool, Fraction) {
    (has_missing && random.below(2) == 1, random.fraction())
}

#[derive(Default)]
pub(super) struct RandomCuts {
    axes: Vec<Axis>,
    fractions: Vec<Fraction>,
    /// Of the best cut so far.
    threshold: Threshold,
}

impl RandomCuts {
    /// Returns the threshold of the winner.
    pub fn search<C: Criterion>(
        &mut self,
        draw: &mut FeatureDraw,
        reader: &mut Reader,
        best: &mut Best<C>,
    ) -> Result<Threshold> {
        let table = best.context.features.table;
        reader.begin(best.context, draw.wanted())?;
        if matches!(table.ranks, Ranks::Dense(_)) && !table.has_missing {
            self.draw_first(draw, reader, best)?;
        } else {
            self.one_by_one(draw, reader, best)?;
        }
        Ok(self.threshold)
    }

    /// With no value missing, the random stream does not wait for the ranks.
    fn draw_first<C: Criterion>(
        &mut self,
        draw: &mut FeatureDraw,
        reader: &mut Reader,
        best: &mut Best<C>,
    ) -> Result<()> {
        let context = best.context;
        self.fractions.clear();
        self.fractions.try_reserve(draw.wanted())?;
        reader.draw_dense(
            context,
            draw,
            &mut self.axes,
            Some(|_, random: &mut Xorshift| self.fractions.push(random.fraction())),
        )?;
        let together = if context.rows.len <= Reader::PART { TOGETHER } else { 1 };
        for axes in self.axes.chunks(together) {
            if together > 1 {
                reader.read_part(context, axes, 0)?;
            }
            let (mut cuts, mut widest) = ([(Threshold::default(), [0; 2]); TOGETHER], 0);
            for (&axis, cut) in axes.iter().zip(&mut cuts) {
                let (_, extent) = reader.read(context, axis)?;
                let threshold = context.features.distinct(axis.feature).between(
                    extent.low,
                    extent.high,
                    self.fractions[axis.place as usize],
                );
                (*cut, widest) =
                    ((threshold, [extent.low, extent.high]), widest.max(extent.high - extent.low));
            }
            for _ in 0..i32::BITS - widest.leading_zeros() {
                for (axis, (threshold, ends)) in axes.iter().zip(&mut cuts) {
                    *ends = context.features.distinct(axis.feature).narrow(*ends, *threshold);
                }
            }
            for (&axis, (threshold, [cut, _])) in axes.iter().zip(cuts) {
                if !best.has_beaten(axis) && best.try_cut(axis, reader.read(context, axis)?.0, cut) {
                    self.threshold = threshold;
                }
            }
            context.progress.tick(context.rows.len * axes.len())?;
        }
        Ok(())
    }

    fn one_by_one<C: Criterion>(
        &mut self,
        draw: &mut FeatureDraw,
        reader: &mut Reader,
        best: &mut Best<C>,
    ) -> Result<()> {
        let (context, rows) = (best.context, best.context.rows);
        while let Some((axis, extent, is_sparse)) = reader.draw_one(context, draw)? {
            let distinct = context.features.distinct(axis.feature);
            let (missing_left, fraction) = draw_cut(draw.random(), extent.has_missing);
            let axis = Axis { missing_left, ..axis };
            let threshold = distinct.between(extent.low, extent.high, fraction);
            let cut = distinct.cut_at([extent.low, extent.high], threshold);
            let wins = if is_sparse {
                // Start with every row on the side of the zeros, and move the others across.
                let (zeros_left, mut moved) = (reader.non_zeros.zero <= cut, 0);
                let goes_left = |rank: i32| rank <= cut || (axis.missing_left && rank > extent.high);
                best.criterion.reset(zeros_left);
                for entry in reader
                    .non_zeros
                    .entries()
                    .iter()
                    .filter(|entry| goes_left(entry.key() as i32) != zeros_left)
                {
                    best.criterion.shift(rows, entry.row(), if zeros_left { -1.0 } else { 1.0 });
                    moved += 1;
                }
                best.consider(axis, cut, if zeros_left { rows.len - moved } else { moved })
            } else {
                context.progress.tick(rows.len)?;
                best.try_cut(axis, reader.read(context, axis)?.0, cut)
            };
            if wins {
                self.threshold = threshold;
            }
        }
        Ok(())
    }
}

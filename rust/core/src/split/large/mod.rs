//! One node at a time: histogram, bound, refine.
//!
//! The ranks of each drawn feature fall into [`buckets`], and a histogram [tallies](tally) the cut after each.
//! If a bucket holds one rank, those are all the cuts. Otherwise the screen also bounds the cuts inside each
//! bucket, and only the few buckets that could still hold the best are [refined](refine).

mod buckets;
mod refine;
mod sweeps;
mod tally;
#[cfg(test)]
mod tests;

use self::buckets::Buckets;
use self::refine::Refiner;
use self::sweeps::Sweeps;
use self::tally::{BucketLists, COPIES, Histogram, TOGETHER};
use super::Context;
use super::best::Axis;
use super::features::Reader;
use super::screen::{Sketch, Terms};
use crate::aligned::Aligned;
use crate::criterion::{Gain, Summary};
use crate::error::{Result, push};
use crate::simd::wide::*;

/// Up to this many rows, all pairs are quicker than buckets.
pub(super) const FEW_ROWS: usize = 32;
const ROWS_PER_BUCKET: usize = 3;
const MIN_BUCKETS: usize = 2 * LANES;
const MAX_BUCKETS: usize = 1024;
/// Features are screened this many at a time, or fewer if their histograms would have more cells than this.
const BATCH: usize = 16;
const MAX_CELLS: usize = 1 << 16;
/// Beyond this many classes of one output, sorting costs less than a histogram for each.
const MAX_CLASSES: usize = 200;

#[inline(always)]
pub(super) fn suits(context: &Context, summary: Summary) -> bool {
    // Rounded weights cannot tell which cuts meet a limit on the weight.
    let knows_limits = context.limits.min_weight == 0.0 || context.rows.counts.is_some();
    let is_crowded = match summary {
        Summary::Classes(gain, classes) if context.rows.outputs == 1 => {
            gain == Gain::Squared && classes.len() > MAX_CLASSES
        }
        Summary::Classes(_, classes) => classes.len() > MAX_CLASSES / 4 * context.rows.outputs,
        Summary::Numbers(..) => false,
    };
    knows_limits && !is_crowded
}

#[inline(always)]
fn buckets_for(sketch: &Sketch, rows: usize) -> usize {
    padded((rows / ROWS_PER_BUCKET).min(MAX_CELLS / sketch.planes.len()).clamp(MIN_BUCKETS, MAX_BUCKETS))
}

/// The cuts of an axis from one rank to another, among which the best may be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Contender {
    pub axis: Axis,
    pub ranks: [i32; 2],
    gain: f32,
    /// Whether the gain is that of an allowed cut at its first rank or its last, and not a bound.
    is_exact: bool,
}

impl Contender {
    #[inline(always)]
    pub fn is_one_cut(&self) -> bool {
        self.is_exact && self.ranks[0] == self.ranks[1]
    }
}

#[derive(Default)]
pub(super) struct Large {
    sketch: Sketch,
    is_sketched: bool,
    sweeps: Sweeps,
    lists: Option<Box<BucketLists>>,
    stretches: Vec<[usize; 2]>,
    refiner: Refiner,
    contenders: Vec<Contender>,
}

impl Large {
    #[inline(always)]
    pub fn begin(&mut self) {
        (self.is_sketched, self.sweeps.reached) = (false, 0.0);
        self.contenders.clear();
    }

    /// Adds the contenders of some features. `words` must be left alone until the node is done.
    #[inline(always)]
    pub fn screen(
        &mut self,
        context: &Context,
        summary: Summary,
        few_rows: usize,
        axes: &[Axis],
        reader: &mut Reader,
        words: &mut Aligned<u64>,
    ) -> Result<()> {
        let has_buckets = context.rows.len > few_rows;
        if !axes.is_empty() && !std::mem::replace(&mut self.is_sketched, true) {
            self.sketch.write(context, summary, has_buckets, words)?;
        }
        if axes.is_empty() {
            return Ok(());
        }
        let cells = self.sketch.planes.len() * buckets_for(&self.sketch, context.rows.len);
        for batch in axes.chunks((MAX_CELLS / cells).clamp(1, BATCH)) {
            self.sweeps.clear();
            if has_buckets {
                vectorized!(context.rows.isa, sweep_buckets(self, context, batch, reader, words))?;
            } else {
                vectorized!(context.rows.isa, sweep_rows(self, context, batch, reader, words))?;
            }
            vectorized!(context.rows.isa, list_contenders(self, context, reader, words))?;
            context.progress.tick(context.rows.len * batch.len() * self.sketch.planes.len())?;
        }
        Ok(())
    }

    /// Those that are left, in the order in which they win ties.
    #[inline(always)]
    pub fn contenders(&mut self, context: &Context, reader: &mut Reader) -> Result<&[Contender]> {
        if self.contenders.len() > 1 {
            let floor = self.sketch.tolerance.floor(self.sweeps.reached);
            self.contenders.retain(|contender| contender.gain >= floor);
            self.contenders.sort_unstable_by_key(|contender| (contender.axis, contender.ranks));
        }
        if self.contenders.len() > 1 && context.rows.len <= u64::BITS as usize {
            vectorized!(context.rows.isa, drop_repeats(context, reader, &mut self.contenders))?;
        }
        Ok(&self.contenders)
    }
}

#[simd]
fn sweep_rows<S: Simd>(
    simd: S,
    large: &mut Large,
    context: &Context,
    axes: &[Axis],
    reader: &mut Reader,
    words: &[u64],
) -> Result<()> {
    let (sketch, len) = (&large.sketch, context.rows.len);
    let terms = Terms { words, planes: &sketch.planes };
    reader.read_part(context, axes, 0)?;
    for (index, &axis) in axes.iter().enumerate() {
        large.sweeps.add_rows(simd, sketch, axis, (reader.part(index), len), terms, &sketch.biases)?;
        if reader.extent(index).has_missing {
            let axis = axis.with_missing_left();
            large.sweeps.add_rows(
                simd,
                sketch,
                axis,
                (reader.read(context, axis)?.0, len),
                terms,
                &sketch.biases,
            )?;
        }
    }
    Ok(())
}

#[simd]
fn sweep_buckets<S: Simd>(
    simd: S,
    large: &mut Large,
    context: &Context,
    axes: &[Axis],
    reader: &mut Reader,
    words: &[u64],
) -> Result<()> {
    let Large { sketch, sweeps, lists, .. } = large;
    let (terms, wanted) = (Terms { words, planes: &sketch.planes }, buckets_for(sketch, context.rows.len));
    let lists = lists.get_or_insert_with(|| Box::new(BucketLists([[0; _]; _])));
    // Up to this many ranks, a pass for each is quicker than a histogram.
    let few_ranks = if terms.planes.len() == 1 { S::i32s::LEN as i32 / 3 } else { 0 };
    for first in (0..context.rows.len).step_by(Reader::PART) {
        let len = (context.rows.len - first).min(Reader::PART);
        reader.read_part(context, axes, first)?;
        if first == 0 {
            for (index, &axis) in axes.iter().enumerate() {
                let (extent, common) = (reader.extent(index), context.features.distinct(axis.feature).common);
                let buckets = Buckets::new([extent.low, extent.high], common, wanted);
                let is_crowded = (axes.len() < TOGETHER + 2)
                    & (terms.planes.len() == 1)
                    & (context.rows.len >= 2 * buckets.len)
                    & common.is_some()
                    & (extent.high - extent.low > few_ranks);
                sweeps.open(sketch, axis, buckets, if is_crowded { COPIES } else { 1 })?;
            }
            sweeps.empty_from(sketch, 0);
        }
        let (mut waiting, mut count) = ([Histogram::default(); TOGETHER], 0);
        for (index, sweep) in sweeps.list.iter().enumerate() {
            let (Some(buckets), ranks) = (&sweep.buckets, reader.part(index)) else { continue };
            if buckets.high - buckets.low <= few_ranks && !reader.extent(index).has_missing {
                // The cut after the highest rank would leave nothing on the right.
                for (rank, cell) in
                    (buckets.low..buckets.high).zip(&mut sweeps.cells[sweep.cells.start + 1..])
                {
                    *cell = cell.wrapping_add(tally::sum_of_rank(simd, rank, ranks, &words[first..], len));
                }
                continue;
            }
            tally::list_buckets(simd, buckets, sweep.copies, ranks, len, &mut lists.0[count]);
            (waiting[count], count) = (sweep.cells, (count + 1) % TOGETHER);
            if count == 0 {
                tally::scatter(&waiting, lists, terms, [first, len], &mut sweeps.cells);
            }
        }
        tally::scatter(&waiting[..count], lists, terms, [first, len], &mut sweeps.cells);
    }
    for index in 0..axes.len() {
        sweeps.close(simd, sketch, index, &sketch.biases)?;
    }
    Ok(())
}

/// Goes through the sweeps that reach the floor, and through those that refining them adds.
#[simd]
fn list_contenders<S: Simd>(
    simd: S,
    large: &mut Large,
    context: &Context,
    reader: &mut Reader,
    words: &[u64],
) -> Result<()> {
    let Large { sketch, sweeps, lists, stretches, refiner, contenders, .. } = large;
    let (terms, whole_axes) = (Terms { words, planes: &sketch.planes }, sweeps.list.len());
    let (mut index, mut floor) = (0, sketch.tolerance.floor(sweeps.reached));
    while let Some(skipped) = sweeps.list[index..].iter().position(|sweep| sweep.highest >= floor) {
        index += skipped + 1;
        let sweep = sweeps.list[index - 1];
        let (Some(buckets), Some(lists)) = (sweep.buckets.filter(|buckets| !buckets.is_fine()), &mut *lists)
        else {
            push(contenders, sweeps.contender(simd, &sweep, floor))?;
            continue;
        };
        if let Some((rank, bucket)) =
            buckets.common().filter(|&(_, bucket)| sweeps.shown(&sweep)[bucket] >= floor)
        {
            push(
                contenders,
                Contender {
                    axis: sweep.axis,
                    ranks: [rank; 2],
                    gain: sweeps.shown(&sweep)[bucket],
                    is_exact: true,
                },
            )?;
        }
        refine::list_stretches(simd, (sweeps, &sweep), sketch, context.rows.len, floor, stretches)?;
        for &[first, last] in &*stretches {
            let ranks = [buckets.first_rank(first), buckets.high.min(buckets.first_rank(last + 1) - 1)];
            if index > whole_axes {
                // Where the gain is flat, refining again and again would not end soon. Sorting does.
                push(
                    contenders,
                    Contender { axis: sweep.axis, ranks, gain: sweep.highest, is_exact: false },
                )?;
                continue;
            }
            refiner.bases.clear();
            refiner.bases.extend(sweeps.tallies(&sweep, first - 1).take(sketch.planes.len()));
            let (node_ranks, _) = reader.read(context, Axis { missing_left: false, ..sweep.axis })?;
            refiner.refine(simd, (context, sketch, terms), (&sweep, ranks), node_ranks, sweeps, lists)?;
        }
        floor = sketch.tolerance.floor(sweeps.reached);
    }
    Ok(())
}

/// Cuts that part a few rows alike score alike and the first wins, so most such nodes are left with one.
#[simd]
fn drop_repeats<S: Simd>(
    simd: S,
    context: &Context,
    reader: &mut Reader,
    contenders: &mut Vec<Contender>,
) -> Result<()> {
    let (len, mut first, mut kept) = (context.rows.len, None, 0);
    for index in 0..contenders.len() {
        let (contender, mut left) = (contenders[index], 0);
        for (vector, ranks) in vectors(reader.read(context, contender.axis)?.0, len).iter().enumerate() {
            left |= ints(simd, ranks).simd_le(contender.ranks[0]).to_bitmask() << (vector * LANES);
        }
        // The side that lacks the first row.
        let parting = contender
            .is_one_cut()
            .then_some((left ^ (left & 1).wrapping_neg()) << (u64::BITS as usize - len));
        contenders[kept] = contender;
        kept += usize::from(parting.is_none() || parting != first);
        first = first.or(parting);
    }
    contenders.truncate(kept);
    Ok(())
}

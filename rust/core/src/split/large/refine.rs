//! Looks into the buckets whose bound reaches the floor: their rows become a sweep of their own.

use super::buckets::Buckets;
use super::sweeps::{Sweep, Sweeps};
use super::tally::{self, BucketLists};
use super::{FEW_ROWS, buckets_for};
use crate::error::{Result, lengthen, push};
use crate::simd::wide::*;
use crate::split::Context;
use crate::split::features::{Picked, Reader};
use crate::split::screen::{Plane, Sketch, Terms};

/// Another pass over the node costs about as much as refining this fraction of it, or this many rows.
const PASS_SHARE: i32 = 32;
const PASS_ROWS: i32 = 6;

/// Lists the first and the last bucket of each stretch that reaches the floor. Those near each other are joined.
#[inline(always)]
pub(super) fn list_stretches<S: Simd>(
    simd: S,
    (sweeps, sweep): (&Sweeps, &Sweep),
    sketch: &Sketch,
    rows: usize,
    floor: f32,
    stretches: &mut Vec<[usize; 2]>,
) -> Result<()> {
    let near = (sketch.weight / PASS_SHARE).max(sketch.weight / rows as i32 * PASS_ROWS.min(rows as i32));
    let common = sweep.buckets.and_then(|buckets| buckets.common()).map(|(_, bucket)| bucket);
    let weight = |bucket| {
        sketch
            .weights
            .get(sweeps.tallies(sweep, bucket).take(sketch.weighing_planes).fold(0, u64::wrapping_add))
    };
    stretches.clear();
    for (block, shown) in sweeps.shown(sweep).as_chunks().0.chunks(u64::BITS as usize / LANES).enumerate() {
        let mut reaching = 0;
        for (index, shown) in shown.iter().enumerate() {
            reaching |= Floats::load_array_ref(simd, shown).simd_ge(floor).to_bitmask() << (index * LANES);
        }
        for bucket in set_bits(reaching)
            .map(|bit| block * u64::BITS as usize + bit)
            .filter(|&bucket| Some(bucket) != common)
        {
            match stretches.last_mut() {
                Some([_, last]) if weight(bucket - 1) - weight(*last) <= near => *last = bucket,
                _ => push(stretches, [bucket; 2])?,
            }
        }
    }
    Ok(())
}

/// The rows of one stretch.
#[derive(Default)]
pub(super) struct Refiner {
    picked: Picked,
    /// Each plane's tally of the rows before the stretch.
    pub bases: Vec<u64>,
    words: Vec<u64>,
    planes: Vec<Plane>,
}

impl Refiner {
    /// Adds the sweep of the rows whose rank lies in `span`.
    #[inline(always)]
    pub fn refine<S: Simd>(
        &mut self,
        simd: S,
        (context, sketch, terms): (&Context, &Sketch, Terms),
        (sweep, span): (&Sweep, [i32; 2]),
        node_ranks: &[i32],
        sweeps: &mut Sweeps,
        lists: &mut BucketLists,
    ) -> Result<()> {
        let Self { picked, bases, words, planes } = self;
        let (is_one_part, mut opened) = (context.rows.len <= Reader::PART, None);
        picked.for_each_between(
            context.rows,
            node_ranks,
            span,
            #[inline(always)]
            |ranks, rows| {
                let (len, own) = (rows.len(), gather_terms(terms, rows, words, planes)?);
                if is_one_part && len <= FEW_ROWS {
                    return sweeps.add_rows(simd, sketch, sweep.axis, (ranks, len), own, bases);
                }
                let (_, cells, buckets) = match opened {
                    Some(opened) => opened,
                    None => {
                        let wanted =
                            buckets_for(sketch, if is_one_part { 3 * len } else { context.rows.len });
                        let (index, buckets) = (
                            sweeps.list.len(),
                            Buckets::new(span, context.features.distinct(sweep.axis.feature).common, wanted),
                        );
                        let cells = sweeps.open(sketch, sweep.axis, buckets, 1)?.cells;
                        sweeps.empty_from(sketch, index);
                        *opened.insert((index, cells, buckets))
                    }
                };
                tally::list_buckets(simd, &buckets, 1, ranks, len, &mut lists.0[0]);
                tally::scatter(&[cells], lists, own, [0, len], &mut sweeps.cells);
                Ok(())
            },
        )?;
        if let Some((index, ..)) = opened {
            sweeps.close(simd, sketch, index, bases)?;
        }
        Ok(())
    }
}

/// The words of some of the rows, which rise.
#[inline(always)]
fn gather_terms<'a>(
    all: Terms,
    rows: &[i32],
    words: &'a mut Vec<u64>,
    planes: &'a mut Vec<Plane>,
) -> Result<Terms<'a>> {
    planes.clear();
    lengthen(words, all.planes.len() * rows.len())?;
    for (index, plane) in all.planes.iter().enumerate() {
        let below = |end: usize| rows.partition_point(|&row| (row as usize) < end);
        let own = if all.planes.len() == 1 {
            0..rows.len()
        } else {
            below(plane.rows.start)..below(plane.rows.end)
        };
        let (start, source) = (index * rows.len(), &all.words[plane.start..]);
        for (word, &row) in words[start + own.start..].iter_mut().zip(&rows[own.clone()]) {
            *word = source[row as u32 as usize];
        }
        push(planes, Plane { rows: own, start })?;
    }
    Ok(Terms { words, planes })
}

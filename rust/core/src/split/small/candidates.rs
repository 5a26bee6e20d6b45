//! Screens the tallied cuts of a small node, and picks the winner.
//!
//! The gain is `Σ d² / (left weight * right weight)` over the channels, where `d` is `sum * weight - total *
//! left weight`. In a small subtree that is exact in 32 bits, so only the last few steps round. Usually all the
//! cuts that reach the floor are sure to score alike, and then the first wins without a score.

use super::SLOTS;
use super::words::{Field, Layout, Side, Targets, WEIGHT_BITS, WORD_BITS};
use crate::data::Rows;
use crate::error::{Result, lengthen};
use crate::simd::wide::*;
use crate::split::Limits;
use crate::split::best::Axis;
use crate::split::features::Varying;

/// Covers the rounding of a gain in `f32`, and of a score in `f64`.
const ROUNDING: f32 = 1e-5;

/// Orders cuts as they win ties: by place, side of the missing values and left weight. Last comes the row whose
/// rank is the cut.
#[derive(Clone, Copy, Default)]
pub(super) struct Key(i32);

impl Key {
    const WEIGHT_SHIFT: u32 = SLOTS.ilog2();
    pub const MISSING_LEFT: i32 = 1 << (Self::WEIGHT_SHIFT + WEIGHT_BITS);
    pub const PLACE_SHIFT: u32 = Self::WEIGHT_SHIFT + WEIGHT_BITS + 1;
    pub const MAX_PLACES: usize = 1 << 10;

    #[inline(always)]
    pub fn axis(self, varying: Varying) -> Axis {
        let place = (self.0 >> Self::PLACE_SHIFT) as usize;
        Axis { missing_left: self.0 & Self::MISSING_LEFT != 0, ..Axis::new(varying[place], place) }
    }

    #[inline(always)]
    pub fn row(self) -> usize {
        self.0 as usize % SLOTS
    }
}

/// Sixteen cuts.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Cuts {
    gains: [f32; LANES],
    keys: [i32; LANES],
    /// Their partings or their tallies, whichever settles a score.
    marks: [i32; LANES],
}

#[derive(Default)]
pub(super) struct Candidates {
    cuts: Vec<Cuts>,
    channels: [Field; WORD_BITS as usize],
    /// The weight and the rows that each side needs.
    least: [i32; 2],
}

impl Candidates {
    #[inline(always)]
    pub fn begin(&mut self, limits: &Limits, features: usize, rows: usize) -> Result<()> {
        self.least = [limits.min_count(), limits.min_rows as i32];
        lengthen(&mut self.cuts, 2 * features.div_ceil(4) * rows.next_multiple_of(8) / 4)
    }

    #[inline(always)]
    pub fn least_weight(&self) -> i32 {
        self.least[0]
    }

    #[inline(always)]
    pub fn screen<S: Simd, T: Targets>(&mut self, simd: S, targets: &T, node: Side) -> Screen<'_, S> {
        let (count, layout) = (targets.scored(node.total, &mut self.channels), targets.layout());
        Screen {
            cuts: &mut self.cuts,
            len: 0,
            first: self.channels[0],
            others: &self.channels[1..count],
            layout,
            node,
            everyone: ((1u64 << node.len) - 1) as i32,
            least: self.least,
            reached: Floats::splat(simd, -1.0),
        }
    }
}

/// The screening of one node.
pub(super) struct Screen<'a, S: Simd> {
    cuts: &'a mut [Cuts],
    len: usize,
    /// The scored channels.
    first: Field,
    others: &'a [Field],
    layout: Layout,
    node: Side,
    /// The parting that has all the rows.
    everyone: i32,
    /// The weight and the rows that each side needs.
    least: [i32; 2],
    reached: Floats<S>,
}

impl<S: Simd> Screen<'_, S> {
    #[inline(always)]
    pub fn add<T: Targets>(&mut self, tallies: Ints<S>, partings: Ints<S>, keys: Ints<S>) {
        let (simd, layout, total) = (tallies.simd, self.layout, self.node.total);
        let (weight, left) = (layout.weight(total), tallies & layout.weight_mask);
        let right = Ints::splat(simd, weight) - left;
        let square = inlined(
            #[inline(always)]
            |channel: &Field| {
                let deviation = to_floats(channel.unpack(tallies) * weight - left * channel.get(total));
                deviation * deviation
            },
        );
        let mut squares = square(&self.first);
        for channel in self.others {
            squares += square(channel);
        }
        let mut allowed = left.min(right).simd_ge(self.least[0]);
        if layout.rows.mask != 0 {
            let rows = layout.rows.unpack(tallies);
            allowed &= rows.min(Ints::splat(simd, layout.rows.get(total)) - rows).simd_ge(self.least[1]);
        }
        let gains = allowed.select(squares / (to_floats(left) * to_floats(right)), Floats::splat(simd, -1.0));
        self.reached = self.reached.max(gains);
        let (keys, marks) = (
            keys + (left << Key::WEIGHT_SHIFT),
            if T::NEEDS_PARTINGS { partings & self.everyone } else { tallies },
        );
        let cuts = &mut self.cuts[self.len];
        gains.store_array(&mut cuts.gains);
        keys.store_array(&mut cuts.keys);
        marks.store_array(&mut cuts.marks);
        self.len += 1;
    }

    /// The best allowed cut.
    #[inline(always)]
    pub fn winner<T: Targets>(&mut self, targets: &mut T, rows: &Rows) -> Option<Key> {
        let (simd, reached) = (self.reached.simd, self.reached.reduce_max());
        if reached < 0.0 {
            return None;
        }
        let mut floor = reached * (1.0 - ROUNDING);
        if T::NOISE > 0.0 {
            floor = (floor - 4.0 * T::NOISE * self.layout.weight(self.node.total) as f32 * reached.sqrt())
                .max(0.0);
        }
        // A cut scores the same with its sides swapped.
        let whole = Ints::splat(simd, if T::NEEDS_PARTINGS { self.everyone } else { self.node.total });
        let (none, cuts) = (Ints::splat(simd, i32::MAX), &self.cuts[..self.len]);
        let (mut first, mut least, mut most) = (none, none, Ints::splat(simd, i32::MIN));
        for cuts in cuts {
            let (reaches, marks) =
                (Floats::load_array_ref(simd, &cuts.gains).simd_ge(floor), ints(simd, &cuts.marks));
            let marks = marks.min(whole - marks);
            first = reaches.select(first.min(ints(simd, &cuts.keys)), first);
            (least, most) = (reaches.select(least.min(marks), least), reaches.select(most.max(marks), most));
        }
        if least.reduce_min() == most.reduce_max() {
            return Some(Key(first.reduce_min()));
        }

        let node = self.node;
        Some(Self::settle(
            &mut self.cuts[..self.len],
            floor,
            first.reduce_min(),
            whole,
            #[inline(always)]
            |mark| targets.score(rows, node, mark),
        ))
    }

    /// Each round scores the first cut that is left, and drops all that are sure to score the same.
    #[inline(always)]
    fn settle(
        cuts: &mut [Cuts],
        floor: f32,
        mut key: i32,
        whole: Ints<S>,
        mut score: impl FnMut(i32) -> f64,
    ) -> Key {
        let (simd, mut best) = (whole.simd, (f64::NEG_INFINITY, key));
        while key < i32::MAX {
            let mut mark = Ints::splat(simd, 0);
            for cuts in &*cuts {
                let is_first = ints(simd, &cuts.keys).simd_eq(key)
                    & Floats::load_array_ref(simd, &cuts.gains).simd_ge(floor);
                mark |= only(is_first, ints(simd, &cuts.marks));
            }
            let (mark, mut next) = (mark.reduce_sum(), Ints::splat(simd, i32::MAX));
            let score = score(mark);
            best = if score > best.0 { (score, key) } else { best };
            for cuts in &mut *cuts {
                let (marks, gains) = (ints(simd, &cuts.marks), Floats::load_array_ref(simd, &cuts.gains));
                let gains = (marks.simd_eq(mark) | marks.simd_eq(whole - mark))
                    .select(Floats::splat(simd, -1.0), gains);
                next = gains.simd_ge(floor).select(next.min(ints(simd, &cuts.keys)), next);
                gains.store_array(&mut cuts.gains);
            }
            key = next.reduce_min();
        }
        Key(best.1)
    }
}

//! Which features a node tries: scikit-learn's partial shuffle, draw for draw.
//!
//! One permutation lasts for the whole tree. It starts with the features known to be constant from the
//! node's ancestors, which cost a draw but no work; features found constant join them, and those that
//! vary move to the far end. Constant ones count towards `max_features`, yet at least one must vary.

use std::hint::select_unpredictable;
use std::ops::Deref;

use crate::data::{Ranks, Table, Variation};
use crate::error::{Result, lengthen};
use crate::random::Xorshift;

#[derive(Default)]
pub(crate) struct FeatureDraw {
    features: Vec<Entry>,
    found: Vec<u32>,
    state: State,
}

/// A feature, and where it lies in a row of the table. One load fetches both.
#[derive(Clone, Copy)]
struct Entry(u64);

impl Entry {
    #[inline(always)]
    fn feature(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    fn is_among(self, positions: u64) -> bool {
        positions.wrapping_shr(self.0 as u32) & 1 == 1
    }
}

/// The features that vary in a node, in the order drawn.
#[derive(Clone, Copy)]
pub(in crate::split) struct Varying<'a> {
    /// The first is repeated three times after the last.
    padded: &'a [u32],
}

impl Varying<'_> {
    #[inline(always)]
    pub fn four(&self, index: usize) -> [u32; 4] {
        let four = &self.padded[4 * index..][..4];
        [four[0], four[1], four[2], four[3]]
    }
}

impl Deref for Varying<'_> {
    type Target = [u32];

    #[inline(always)]
    fn deref(&self) -> &[u32] {
        &self.padded[..self.padded.len() - 3]
    }
}

#[derive(Clone, Copy, Default)]
struct State {
    random: Xorshift,
    wanted: u32,
    undrawn: u32,
    /// Known constants that have not been drawn.
    known: u32,
    /// The other features not yet drawn are `constant..varying`.
    constant: u32,
    varying: u32,
    last: u32,
}

impl State {
    #[inline(always)]
    fn goes_on(&self, features: usize) -> bool {
        self.constant < self.varying
            && (features as u32 - self.undrawn < self.wanted || self.varying as usize == features)
    }

    /// Returns where the drawn feature is, and whether it is a known constant instead.
    #[inline(always)]
    fn pick(&mut self) -> (u32, bool) {
        let pick = self.random.below(self.undrawn);
        let (place, is_known) =
            (self.constant.wrapping_add(pick.wrapping_sub(self.known)), pick < self.known);
        (self.undrawn, self.known) = (self.undrawn - 1, self.known - u32::from(is_known));
        (place, is_known)
    }

    #[inline(always)]
    fn next(&mut self, features: &[Entry]) -> Option<u32> {
        while self.goes_on(features.len()) {
            if let (place, false) = self.pick() {
                self.last = place;
                return Some(features[place as usize].feature());
            }
        }
        None
    }

    #[inline(always)]
    fn record(&mut self, features: &mut [Entry], varies: bool) {
        self.varying -= u32::from(varies);
        features.swap(self.last as usize, select_unpredictable(varies, self.varying, self.constant) as usize);
        self.constant += u32::from(!varies);
    }

    /// Draws without a branch on what comes up. A known constant stands in for itself by swapping the first
    /// feature, which is one too, with itself. Returns the feature, whether it varies, and whether it was known.
    #[inline(always)]
    fn draw_blindly(&mut self, features: &mut [Entry], positions: u64) -> (u32, bool, bool) {
        let (place, is_known) = self.pick();
        let place = select_unpredictable(is_known, 0, place) as usize;
        let (entry, constant) = (features[place], select_unpredictable(is_known, 0, self.constant));
        let varies = entry.is_among(positions);
        self.varying -= u32::from(varies);
        features.swap(place, select_unpredictable(varies, self.varying, constant) as usize);
        self.constant += u32::from(!varies & !is_known);
        (entry.feature(), varies, is_known)
    }
}

impl FeatureDraw {
    pub fn begin_tree(&mut self, state: u32, table: &Table, wanted: usize) -> Result<()> {
        let features = table.columns();
        let position =
            |feature| if let Ranks::Dense(dense) = &table.ranks { dense.position(feature) } else { 0 };
        self.features.clear();
        self.features.try_reserve(features)?;
        self.features.extend(
            (0..features).map(|feature| Entry((feature as u64) << 32 | u64::from(position(feature)))),
        );
        (self.state.random, self.state.wanted) = (Xorshift::new(state), wanted.min(features) as u32);
        lengthen(&mut self.found, wanted.min(features) + 4)
    }

    #[inline]
    pub fn begin_node(&mut self, known: u32) {
        let all = self.features.len() as u32;
        self.state = State { undrawn: all, known, constant: known, varying: all, ..self.state };
    }

    pub fn wanted(&self) -> usize {
        self.state.wanted as usize
    }

    pub(in crate::split) fn wants_every_feature(&self) -> bool {
        self.wanted() == self.features.len()
    }

    /// How many features the node's children can know to be constant.
    pub fn constant(&self) -> u32 {
        self.state.constant
    }

    /// How many features have been found to vary in this node.
    #[inline(always)]
    pub(in crate::split) fn varying(&self) -> usize {
        self.features.len() - self.state.varying as usize
    }

    /// Random cuts come from the same stream.
    pub(in crate::split) fn random(&mut self) -> &mut Xorshift {
        &mut self.state.random
    }

    /// The next feature to read. Follow it with [`Self::record`].
    #[inline(always)]
    pub(in crate::split) fn next(&mut self) -> Option<u32> {
        self.state.next(&self.features)
    }

    #[inline(always)]
    pub(in crate::split) fn record(&mut self, varies: bool) {
        self.state.record(&mut self.features, varies);
    }

    /// The next feature that may vary. Those that cannot are recorded on the way.
    #[inline(always)]
    pub(in crate::split) fn next_where(&mut self, mut may_vary: impl FnMut(u32) -> bool) -> Option<u32> {
        let (features, mut state) = (&mut self.features[..], self.state);
        let found = loop {
            match state.next(features) {
                Some(feature) if !may_vary(feature) => state.record(features, false),
                found => break found,
            }
        };
        self.state = state;
        found
    }

    /// Makes all of the node's draws.
    #[inline(always)]
    pub(in crate::split) fn all_varying(&mut self, variation: &Variation) -> Varying<'_> {
        match variation.positions() {
            Some(positions) if self.wants_every_feature() => self.draw_every(positions),
            Some(positions) => self.draw_some(positions),
            None => self.each_varying(variation, |_, _| ()),
        }
    }

    /// The same, where `found` may draw from the stream after each feature that varies.
    #[inline(never)]
    pub(in crate::split) fn each_varying(
        &mut self,
        variation: &Variation,
        mut found: impl FnMut(u32, &mut Xorshift),
    ) -> Varying<'_> {
        let (features, listed, mut state, mut count) =
            (&mut self.features[..], &mut self.found[..], self.state, 0);
        while let Some(feature) = state.next(features) {
            if variation.varies(feature) {
                state.record(features, true);
                (listed[count], count) = (feature, count + 1);
                found(feature, &mut state.random);
            } else {
                state.record(features, false);
            }
        }
        self.finish(state, count)
    }

    #[inline(never)]
    fn draw_some(&mut self, positions: u64) -> Varying<'_> {
        let (features, listed, mut state, mut count) =
            (&mut self.features[..], &mut self.found[..], self.state, 0);
        while state.goes_on(features.len()) {
            let (feature, varies, _) = state.draw_blindly(features, positions);
            (listed[count], count) = (feature, count + usize::from(varies));
        }
        self.finish(state, count)
    }

    /// The draws after the last that counts are all known constants, so only the stream must be put back.
    #[inline(never)]
    fn draw_every(&mut self, positions: u64) -> Varying<'_> {
        let (features, mut state, mut random) = (&mut self.features[..], self.state, self.state.random);
        while state.undrawn > 0 {
            let (_, _, is_known) = state.draw_blindly(features, positions);
            random = select_unpredictable(is_known, random, state.random);
        }
        let count = features.len() - state.varying as usize;
        self.found.iter_mut().zip(features.iter().rev()).for_each(|(slot, entry)| *slot = entry.feature());
        self.finish(State { random, ..state }, count)
    }

    #[inline(always)]
    fn finish(&mut self, state: State, count: usize) -> Varying<'_> {
        let (padded, first) =
            (&mut self.found[..count + 3], self.features[self.features.len() - 1].feature());
        self.state = state;
        padded[count..].fill(first);
        Varying { padded }
    }
}

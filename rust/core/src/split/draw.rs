//! Which features a node tries: scikit-learn's partial shuffle, draw for draw.
//!
//! One permutation lasts for the whole tree. It starts with the features known to be constant from the
//! node's ancestors, which cost a draw but no work; features found constant join them, and those that
//! vary move to the far end. Constant ones count towards `max_features`, yet at least one must vary.

use std::hint::select_unpredictable;

use crate::error::Result;
use crate::random::Xorshift;

#[derive(Default)]
pub(crate) struct FeatureDraw {
    features: Vec<u32>,
    state: State,
}

#[derive(Clone, Copy, Default)]
struct State {
    random: Xorshift,
    wanted: u32,
    drawn: u32,
    /// Known constants that have not been drawn.
    known: u32,
    /// The other features not yet drawn are `constant..varying`.
    constant: u32,
    varying: u32,
    last: u32,
}

impl State {
    #[inline(always)]
    fn next(&mut self, features: &[u32]) -> Option<u32> {
        while self.constant < self.varying
            && (self.drawn < self.wanted || self.varying as usize == features.len())
        {
            self.drawn += 1;
            let pick = self.random.below(self.known + self.varying - self.constant);
            if pick >= self.known {
                self.last = self.constant + pick - self.known;
                return Some(features[self.last as usize]);
            }
            self.known -= 1;
        }
        None
    }

    #[inline(always)]
    fn record(&mut self, features: &mut [u32], varies: bool) {
        self.varying -= u32::from(varies);
        features.swap(self.last as usize, if varies { self.varying } else { self.constant } as usize);
        self.constant += u32::from(!varies);
    }
}

impl FeatureDraw {
    pub fn begin_tree(&mut self, state: u32, features: usize, wanted: usize) -> Result<()> {
        self.features.clear();
        self.features.try_reserve(features)?;
        self.features.extend(0..features as u32);
        (self.state.random, self.state.wanted) = (Xorshift::new(state), wanted.min(features) as u32);
        Ok(())
    }

    #[inline]
    pub fn begin_node(&mut self, known: u32) {
        self.state =
            State { drawn: 0, known, constant: known, varying: self.features.len() as u32, ..self.state };
    }

    pub fn wanted(&self) -> usize {
        self.state.wanted as usize
    }

    pub(super) fn wants_every_feature(&self) -> bool {
        self.wanted() == self.features.len()
    }

    /// How many features the node's children can know to be constant.
    pub fn constant(&self) -> u32 {
        self.state.constant
    }

    /// How many features have been found to vary in this node.
    #[inline(always)]
    pub(super) fn varying(&self) -> u32 {
        self.features.len() as u32 - self.state.varying
    }

    /// Random cuts come from the same stream.
    pub(super) fn random(&mut self) -> &mut Xorshift {
        &mut self.state.random
    }

    /// The next feature to read. Follow it with [`Self::record`].
    #[inline(always)]
    pub(super) fn next(&mut self) -> Option<u32> {
        self.state.next(&self.features)
    }

    #[inline(always)]
    pub(super) fn record(&mut self, varies: bool) {
        self.state.record(&mut self.features, varies);
    }

    /// Makes all of the node's draws, and returns the features that vary, last drawn first. `found` may draw
    /// from the stream after each of them.
    #[inline(always)]
    pub(super) fn finish(
        &mut self,
        is_cheap: bool,
        varies: impl Fn(u32) -> bool,
        mut found: Option<impl FnMut(&mut Xorshift)>,
    ) -> &[u32] {
        if is_cheap && found.is_none() && self.wants_every_feature() {
            return self.draw_every(varies);
        }
        let (features, mut state) = (&mut self.features[..], self.state);
        while let Some(feature) = state.next(features) {
            let varies = varies(feature);
            state.record(features, varies);
            if let (true, Some(found)) = (varies, &mut found) {
                found(&mut state.random);
            }
        }
        self.state = state;
        &features[state.varying as usize..]
    }

    /// Draws all features without a branch on what each turns out to be, so it asks about known constants too.
    #[inline(always)]
    fn draw_every(&mut self, varies: impl Fn(u32) -> bool) -> &[u32] {
        let (features, mut state) = (&mut self.features[..], self.state);
        let mut undrawn = features.len() as u32;
        while state.constant < state.varying {
            let pick = state.random.below(undrawn);
            undrawn -= 1;
            let is_known = pick < state.known;
            // A known constant stands in for itself by swapping the first feature with itself.
            let place = select_unpredictable(is_known, 0, (state.constant + pick).wrapping_sub(state.known));
            let varies = varies(features[place as usize]);
            state.varying -= u32::from(varies);
            let target = select_unpredictable(
                varies,
                state.varying,
                select_unpredictable(is_known, 0, state.constant),
            );
            features.swap(place as usize, target as usize);
            state.constant += u32::from(!varies & !is_known);
            state.known -= u32::from(is_known);
        }
        self.state = state;
        &features[state.varying as usize..]
    }
}

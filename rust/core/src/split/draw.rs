//! Which features a node tries: scikit-learn's partial shuffle, draw for draw.
//!
//! One permutation lasts for the whole tree. It starts with the features known to be constant from the
//! node's ancestors, which cost a draw but no work; features found constant join them, and those that
//! vary move to the far end. Constant ones count towards `max_features`, yet at least one must vary.

use crate::error::Result;
use crate::random::Xorshift;

#[derive(Default)]
pub(crate) struct FeatureDraw {
    pub random: Xorshift,
    features: Vec<u32>,
    wanted: u32,
    known_constant: u32,
    known_drawn: u32,
    /// The features not yet drawn are `constant..varying`.
    constant: u32,
    varying: u32,
    drawn: u32,
    last: usize,
}

impl FeatureDraw {
    pub fn begin_tree(&mut self, state: u32, features: usize, wanted: usize) -> Result<()> {
        self.features.clear();
        self.features.try_reserve(features)?;
        self.features.extend(0..features as u32);
        (self.random, self.wanted) = (Xorshift::new(state), wanted.min(features) as u32);
        Ok(())
    }

    #[inline]
    pub fn begin_node(&mut self, known_constant: u32) {
        (self.known_constant, self.constant, self.varying) =
            (known_constant, known_constant, self.features.len() as u32);
        (self.known_drawn, self.drawn) = (0, 0);
    }

    pub fn wanted(&self) -> usize {
        self.wanted as usize
    }

    /// How many features the node's children can know to be constant.
    pub fn constant(&self) -> u32 {
        self.constant
    }

    /// How many features have been drawn for this node.
    #[inline(always)]
    pub(super) fn drawn(&self) -> u32 {
        self.drawn
    }

    /// The next feature to read. Follow it with [`Self::record`].
    #[inline(always)]
    pub(super) fn next(&mut self) -> Option<u32> {
        while self.constant < self.varying
            && (self.drawn < self.wanted || self.varying as usize == self.features.len())
        {
            self.drawn += 1;
            let known_left = self.known_constant - self.known_drawn;
            let pick = self.random.below(known_left + self.varying - self.constant);
            if pick >= known_left {
                self.last = (self.constant + pick - known_left) as usize;
                return Some(self.features[self.last]);
            }
            self.known_drawn += 1;
        }
        None
    }

    #[inline(always)]
    pub(super) fn record(&mut self, varies: bool) {
        self.varying -= u32::from(varies);
        self.features.swap(self.last, if varies { self.varying } else { self.constant } as usize);
        self.constant += u32::from(!varies);
    }
}

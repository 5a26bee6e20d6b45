//! Gini impurity in a small subtree. Each class has a field, so a tally holds all its class weights exactly.

use super::words::{Block, Field, Layout, Members, Side, Targets, WORD_BITS};
use crate::Share;
use crate::criterion::{Class, gini_of_squares, score_of_sides};
use crate::data::Rows;
use crate::error::Result;
use crate::simd::bit_length;
use crate::simd::wide::*;
use crate::split::Context;
use crate::tree::{Draft, Link};

pub(super) struct Classes<'a> {
    classes: &'a [Class],
    layout: Layout,
    fields: [Field; WORD_BITS as usize],
}

#[inline(always)]
fn bits(class: &Class) -> u32 {
    bit_length(class.total as u32 as usize)
}

impl<'a> Classes<'a> {
    /// Nothing unless the classes fit a word.
    #[inline(always)]
    pub fn layout(context: &Context, classes: &[Class]) -> Option<Layout> {
        let layout = Layout::new(context, classes.iter().map(|class| class.total).sum())?;
        (layout.bits + classes.iter().map(bits).sum::<u32>() <= WORD_BITS).then_some(layout)
    }

    #[inline(always)]
    pub fn new(classes: &'a [Class], layout: Layout) -> Self {
        let (mut fields, mut shift) = ([Field::default(); WORD_BITS as usize], layout.bits);
        for (field, class) in fields.iter_mut().zip(classes) {
            (*field, shift) = (Field::new(shift, bits(class)), shift + bits(class));
        }
        Self { classes, layout, fields }
    }

    #[inline(always)]
    fn fields(&self) -> &[Field] {
        &self.fields[..self.classes.len()]
    }

    /// The weight and the impurity of a tally.
    #[inline(always)]
    fn side(&self, tally: i32) -> (f64, f64) {
        let squares = self.fields().iter().fold(0, |squares, field| squares + field.get(tally).pow(2));
        let weight = self.layout.weight(tally).into();
        (weight, gini_of_squares(squares.into(), weight))
    }
}

impl Targets for Classes<'_> {
    const NEEDS_PARTINGS: bool = false;
    const NOISE: f32 = 0.0;

    #[inline(always)]
    fn layout(&self) -> Layout {
        self.layout
    }

    #[inline(always)]
    fn pack<S: Simd>(&mut self, simd: S, rows: &Rows, block: &mut Block) {
        let counts = vectors(rows.counts.unwrap_or_default(), rows.len);
        for (index, (counts, words)) in counts.iter().zip(vectors_mut(&mut block.words, rows.len)).enumerate()
        {
            let (row, mut shifts) = (lane_numbers(simd) + (index * LANES) as i32, Ints::splat(simd, 0));
            for (class, field) in self.classes.iter().zip(self.fields()) {
                shifts =
                    row.simd_ge(class.run.start as i32).select(Ints::splat(simd, field.shift as i32), shifts);
            }
            (ints(simd, counts) | ints(simd, counts) << shifts | self.layout.one_row()).store_array(words);
        }
        // Rows that follow a run are overwritten by the next.
        for Class { run, .. } in self.classes {
            let peers = Words::splat(simd, ((1 << run.len()) - 1) << run.start);
            for first in run.clone().step_by(LANES / 2) {
                peers.store_slice(&mut block.peers[first..first + LANES / 2]);
            }
        }
    }

    #[inline(always)]
    fn scored(&self, total: i32, channels: &mut [Field; WORD_BITS as usize]) -> usize {
        if self.classes.len() == 2 {
            channels[0] = self.fields[0];
            return 1;
        }
        let present = self.fields().iter().fold(0, |present, &field| {
            channels[present] = field;
            present + usize::from(field.get(total) > 0)
        });
        // Two classes mirror each other.
        present - usize::from(present == 2)
    }

    #[inline(always)]
    fn impurity<S: Simd, const ROWS: usize>(&mut self, _: S, _: &Rows, node: Side, _: &Members) -> f64 {
        self.side(node.total).1
    }

    #[inline(always)]
    fn score(&mut self, _: &Rows, node: Side, tally: i32) -> f64 {
        score_of_sides([self.side(tally), self.side(node.total - tally)])
    }

    #[inline(always)]
    fn add_pure_leaf(&self, rows: &Rows, leaf: Side, draft: &mut Draft) -> Result<Link> {
        draft.add_leaf(
            &self.statistics(leaf, 0.0),
            &[Share { index: rows.classes(0)[leaf.first()] as u32, value: 1.0 }],
        )
    }

    #[inline(always)]
    fn add_mixed_leaf<S: Simd>(
        &mut self,
        _: S,
        _: &Rows,
        leaf: Side,
        _: (&Block, &mut Members),
        draft: &mut Draft,
    ) -> Result<(Link, f64)> {
        let ((weight, impurity), mut value, mut present) =
            (self.side(leaf.total), [Share::default(); WORD_BITS as usize], 0);
        for (class, field) in self.classes.iter().zip(self.fields()) {
            value[present] =
                Share { index: class.index as u32, value: f64::from(field.get(leaf.total)) / weight };
            present += usize::from(field.get(leaf.total) > 0);
        }
        Ok((draft.add_leaf(&self.statistics(leaf, impurity), &value[..present])?, impurity))
    }
}

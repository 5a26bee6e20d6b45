//! Absolute error: a node predicts the weighted median of its targets.
//!
//! A Fenwick tree over the targets in order holds the weights and masses of the left side, and another
//! those of the whole node; their difference is the right side. Moving a row and finding a median both
//! take O(log n).

use std::hint::select_unpredictable;

use super::Criterion;
use super::sums::GridTargets;
use crate::Share;
use crate::data::{GRID, Rows};
use crate::error::{Result, lengthen};

#[derive(Clone, Copy, Default)]
struct Cell {
    weight: f64,
    mass: f64,
}

impl Cell {
    #[inline(always)]
    fn plus(self, other: Self, sign: f64) -> Self {
        Self { weight: self.weight + sign * other.weight, mass: self.mass + sign * other.mass }
    }
}

/// One output. Places count from 1 in the order of the targets, up to a power of two.
#[derive(Default)]
struct Medians {
    size: usize,
    /// Target and row at each place, less one.
    sorted: Vec<(f64, u32)>,
    /// The place and the mass of each row.
    places: Vec<u32>,
    masses: Vec<f64>,
    whole: Vec<Cell>,
    left: Vec<Cell>,
}

impl Medians {
    /// Turns the cells of single places into Fenwick sums.
    fn accumulate(cells: &mut [Cell]) {
        for place in 1..cells.len() - 1 {
            let parent = place + (1 << place.trailing_zeros());
            cells[parent] = cells[parent].plus(cells[place], 1.0);
        }
    }

    /// For each side, the longest prefix of places that `fits` half its weight: the length and the sums.
    #[inline(always)]
    fn halves<const N: usize>(
        &self,
        cells: impl Fn(usize) -> [Cell; N],
        fits: impl Fn(f64, f64) -> bool,
    ) -> [(usize, Cell); N] {
        let (totals, mut found) = (cells(self.size), [(0, Cell::default()); N]);
        for shift in (0..self.size.ilog2()).rev() {
            for (side, (len, sums)) in found.iter_mut().enumerate() {
                let cell = cells(*len + (1 << shift))[side];
                let fits = fits(sums.weight + cell.weight, totals[side].weight / 2.0);
                *sums = sums.plus(cell, select_unpredictable(fits, 1.0, 0.0));
                *len += usize::from(fits) << shift;
            }
        }
        found
    }

    #[inline(always)]
    fn sides(&self, place: usize) -> [Cell; 2] {
        [self.left[place], self.whole[place].plus(self.left[place], -1.0)]
    }

    /// The absolute error of each side about its median, on the grid that `height` maps targets to.
    #[inline(always)]
    fn losses<const N: usize>(
        &self,
        cells: impl Fn(usize) -> [Cell; N],
        height: impl Fn(f64) -> f64,
    ) -> [f64; N] {
        let (totals, halves) = (cells(self.size), self.halves(&cells, |weight, half| weight < half));
        std::array::from_fn(|side| {
            let (len, below) = halves[side];
            let excess = totals[side].plus(below, -2.0);
            excess.mass - height(self.sorted[len].0) * excess.weight
        })
    }

    fn of_node(&self) -> f64 {
        self.medians(|place| [self.whole[place]])[0]
    }

    /// Where the weight splits evenly between two targets, the median is their mean.
    fn medians<const N: usize>(&self, cells: impl Fn(usize) -> [Cell; N]) -> [f64; N] {
        let (low, high) = (
            self.halves(&cells, |weight, half| weight < half),
            self.halves(&cells, |weight, half| weight <= half),
        );
        std::array::from_fn(|side| self.sorted[low[side].0].0.midpoint(self.sorted[high[side].0].0))
    }
}

#[derive(Default)]
pub(crate) struct AbsoluteError {
    node: GridTargets,
    outputs: Vec<Medians>,
    whole_weights: bool,
    /// On the grid, as scores are.
    loss: f64,
    impurity: f64,
    /// The last score, plus the most that the rows moved since then can have added to it.
    ceiling: std::cell::Cell<f64>,
}

impl AbsoluteError {
    /// The height of a target as the masses have it.
    #[inline(always)]
    fn height(&self, output: usize) -> impl Fn(f64) -> f64 {
        const WHOLE: f64 = (1u64 << 52) as f64;
        let (origin, scale) = (self.node.outputs[output].origin, self.node.scale);
        let rounder = if self.whole_weights { WHOLE } else { 0.0 };
        move |target| (target - origin) * scale + rounder - rounder
    }
}

impl Criterion for AbsoluteError {
    fn load(&mut self, rows: &Rows) -> Result<()> {
        self.node.load(rows, true)?;
        if self.node.is_pure {
            return Ok(());
        }
        self.whole_weights = rows.counts.is_some();
        self.outputs.resize_with(rows.outputs, Medians::default);
        for (index, medians) in self.outputs.iter_mut().enumerate() {
            medians.size = rows.len.next_power_of_two();
            lengthen(&mut medians.places, rows.len)?;
            lengthen(&mut medians.masses, rows.len)?;
            lengthen(&mut medians.whole, medians.size + 1)?;
            lengthen(&mut medians.left, medians.size + 1)?;
            medians.sorted.clear();
            medians.sorted.try_reserve(rows.len)?;
            medians.sorted.extend(rows.numbers(index)[..rows.len].iter().copied().zip(0..));
            medians.sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            medians.whole[rows.len + 1..=medians.size].fill(Cell::default());
            for (place, row) in (1..).zip(medians.sorted.iter().map(|&(_, row)| row as usize)) {
                (medians.places[row], medians.masses[row]) = (place, self.node.mass(rows, index, row));
                medians.whole[place as usize] = Cell { weight: rows.weight(row), mass: medians.masses[row] };
            }
            Medians::accumulate(&mut medians.whole[..=medians.size]);
        }
        let loss = |(index, medians): (usize, &Medians)| {
            medians.losses(|place| [medians.whole[place]], self.height(index))[0]
        };
        self.loss = self.outputs.iter().enumerate().map(loss).sum();
        // From the targets themselves: on the grid, very light rows round to no loss at all.
        let errors = self.outputs.iter().flat_map(|medians| {
            let median = medians.of_node();
            medians
                .sorted
                .iter()
                .map(move |&(target, row)| rows.weight(row as usize) * (target - median).abs())
        });
        self.impurity = errors.sum::<f64>() / (self.node.weight * self.outputs.len() as f64);
        Ok(())
    }

    fn weight(&self) -> f64 {
        self.node.weight
    }

    fn width(&self) -> usize {
        self.node.outputs.len()
    }

    fn is_pure(&self) -> bool {
        self.node.is_pure
    }

    fn impurity(&self) -> f64 {
        if self.node.is_pure { 0.0 } else { self.impurity }
    }

    fn value(&self, shares: &mut Vec<Share>) {
        shares.extend(self.node.outputs.iter().enumerate().map(|(index, output)| Share {
            index: index as u32,
            value: if self.node.is_pure { output.mean } else { self.outputs[index].of_node() },
        }));
    }

    fn reset(&mut self, take_all: bool) {
        self.ceiling.set(f64::INFINITY);
        for Medians { size, whole, left, .. } in &mut self.outputs {
            if take_all {
                left[..=*size].copy_from_slice(&whole[..=*size])
            } else {
                left[..=*size].fill(Cell::default())
            }
        }
    }

    fn take_up_to(&mut self, rows: &Rows, ranks: &[i32], cut: i32) {
        self.reset(false);
        for medians in &mut self.outputs {
            for (row, &rank) in ranks[..rows.len].iter().enumerate() {
                let cell = Cell { weight: rows.weight(row), mass: medians.masses[row] };
                medians.left[medians.places[row] as usize] =
                    Cell::default().plus(cell, f64::from(rank <= cut));
            }
            Medians::accumulate(&mut medians.left[..=medians.size]);
        }
    }

    #[inline]
    fn shift(&mut self, rows: &Rows, row: usize, sign: f64) {
        for (medians, output) in self.outputs.iter_mut().zip(&self.node.outputs) {
            let cell = Cell { weight: rows.weight(row), mass: medians.masses[row] };
            // The side that a row leaves saves at most its distance to the farthest target, and the other
            // saves nothing. The rest allows for rounding.
            let span = cell.weight * (output.high - output.origin) * self.node.scale;
            *self.ceiling.get_mut() +=
                cell.mass.max(span - cell.mass) + 1e-9 * GRID + cell.weight * f64::from(self.whole_weights);
            let (cells, mut place) = (&mut medians.left[..=medians.size], medians.places[row] as usize);
            while let Some(sums) = cells.get_mut(place) {
                *sums = sums.plus(cell, sign);
                place += place & place.wrapping_neg();
            }
        }
    }

    fn left_weight(&self) -> f64 {
        self.outputs[0].left[self.outputs[0].size].weight
    }

    #[inline]
    fn score(&self) -> f64 {
        let losses = self
            .outputs
            .iter()
            .enumerate()
            .map(|(index, medians)| medians.losses(|place| medians.sides(place), self.height(index)));
        self.ceiling.set(-losses.map(|[left, right]| left + right).sum::<f64>());
        self.ceiling.get()
    }

    fn ceiling(&self) -> f64 {
        self.ceiling.get()
    }

    fn decrease(&self) -> f64 {
        (self.loss + self.score()) / self.node.scale / (self.node.weight * self.outputs.len() as f64)
    }

    fn centres(&self) -> [f64; 2] {
        self.outputs[0].medians(|place| self.outputs[0].sides(place))
    }
}

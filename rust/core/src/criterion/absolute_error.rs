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

/// Weights and masses are whole numbers, and as integers they shorten each step of the search for a median.
#[derive(Clone, Copy, Default)]
struct Cell {
    weight: i64,
    mass: i64,
}

impl Cell {
    #[inline(always)]
    fn plus(self, other: Self, times: i64) -> Self {
        Self { weight: self.weight + times * other.weight, mass: self.mass + times * other.mass }
    }
}

/// One output. Places count from 1 in the order of the targets, up to a power of two.
#[derive(Default)]
struct Medians {
    size: usize,
    /// The target and the row of place `p` are at `p - 1`.
    sorted: Vec<(f64, u32)>,
    /// The place and the cell of each row.
    places: Vec<u32>,
    cells: Vec<Cell>,
    whole: Vec<Cell>,
    left: Vec<Cell>,
}

impl Medians {
    /// Turns the cells of single places into Fenwick sums.
    fn accumulate(cells: &mut [Cell]) {
        for place in 1..cells.len() - 1 {
            let parent = place + (1 << place.trailing_zeros());
            cells[parent] = cells[parent].plus(cells[place], 1);
        }
    }

    /// For each side, the longest prefix of places that has less than half its weight, or with `or_half` no more
    /// than half: the length and the sums.
    #[inline(always)]
    fn halves<const N: usize>(
        &self,
        cells: impl Fn(usize) -> [Cell; N],
        or_half: bool,
    ) -> [(usize, Cell); N] {
        let limits = cells(self.size).map(|total| (total.weight - i64::from(!or_half)) >> 1);
        let (mut found, mut step) = ([(0, Cell::default()); N], self.size / 2);
        while step > 0 {
            for (side, (len, sums)) in found.iter_mut().enumerate() {
                let more = sums.plus(cells(*len + step)[side], 1);
                let fits = more.weight <= limits[side];
                *len = select_unpredictable(fits, *len + step, *len);
                sums.weight = select_unpredictable(fits, more.weight, sums.weight);
                sums.mass = select_unpredictable(fits, more.mass, sums.mass);
            }
            step /= 2;
        }
        found
    }

    #[inline(always)]
    fn sides(&self, place: usize) -> [Cell; 2] {
        [self.left[place], self.whole[place].plus(self.left[place], -1)]
    }

    /// The absolute error of each side about its median, on the grid that `height` maps targets to.
    #[inline(always)]
    fn losses<const N: usize>(
        &self,
        cells: impl Fn(usize) -> [Cell; N],
        height: impl Fn(f64) -> f64,
    ) -> [f64; N] {
        let (totals, halves) = (cells(self.size), self.halves(&cells, false));
        std::array::from_fn(|side| {
            let (len, below) = halves[side];
            let excess = totals[side].plus(below, -2);
            excess.mass as f64 - height(self.sorted[len].0) * excess.weight as f64
        })
    }

    fn of_node(&self) -> f64 {
        self.medians(|place| [self.whole[place]])[0]
    }

    /// Where the weight splits evenly between two targets, the median is their mean.
    fn medians<const N: usize>(&self, cells: impl Fn(usize) -> [Cell; N]) -> [f64; N] {
        let (low, high) = (self.halves(&cells, false), self.halves(&cells, true));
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
            lengthen(&mut medians.cells, rows.len)?;
            lengthen(&mut medians.whole, medians.size + 1)?;
            lengthen(&mut medians.left, medians.size + 1)?;
            medians.sorted.clear();
            medians.sorted.try_reserve(rows.len)?;
            medians.sorted.extend(rows.numbers(index)[..rows.len].iter().copied().zip(0..));
            medians.sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            medians.whole[rows.len + 1..=medians.size].fill(Cell::default());
            for (place, row) in (1..).zip(medians.sorted.iter().map(|&(_, row)| row as usize)) {
                let cell =
                    Cell { weight: rows.weight(row) as i64, mass: self.node.mass(rows, index, row) as i64 };
                (medians.places[row], medians.cells[row], medians.whole[place as usize]) =
                    (place, cell, cell);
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
                let cell = medians.cells[row];
                medians.left[medians.places[row] as usize] = Cell::default().plus(cell, (rank <= cut).into());
            }
            Medians::accumulate(&mut medians.left[..=medians.size]);
        }
    }

    #[inline]
    fn shift(&mut self, _: &Rows, row: usize, sign: f64) {
        for (medians, output) in self.outputs.iter_mut().zip(&self.node.outputs) {
            let cell = medians.cells[row];
            // The side that a row leaves saves at most its distance to the farthest target, and the other
            // saves nothing. The rest allows for rounding.
            let (weight, mass) = (cell.weight as f64, cell.mass as f64);
            let span = weight * (output.high - output.origin) * self.node.scale;
            *self.ceiling.get_mut() +=
                mass.max(span - mass) + 1e-9 * GRID + weight * f64::from(self.whole_weights);
            let (cells, mut place) = (&mut medians.left[..=medians.size], medians.places[row] as usize);
            let change = Cell::default().plus(cell, sign as i64);
            while let Some(sums) = cells.get_mut(place) {
                *sums = sums.plus(change, 1);
                place += place & place.wrapping_neg();
            }
        }
    }

    fn left_weight(&self) -> f64 {
        self.outputs[0].left[self.outputs[0].size].weight as f64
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

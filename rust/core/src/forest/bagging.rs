//! Which rows each tree sees. A bag is never stored: its seed draws it again when it is needed.

use std::ops::Range;

use super::pool::{Lottery, Pool};
use crate::error::{Result, filled, push, with_room};
use crate::random::NumpyRandom;
use crate::run::Progress;
use crate::simd::set_bits;
use crate::{MAX_ROWS, ensure};

const BATCH: usize = 1024;

#[derive(Clone, Debug)]
pub enum Draw {
    /// A tree on its own, on all rows. Its seed is the state of its feature draw.
    Single,
    All,
    /// That many draws with replacement, in proportion to the weights.
    Bootstrap(usize),
    /// That many draws without replacement from the rows that have weight, or all of those if fewer.
    Subsample(usize),
    /// As one of the two above within each class: `sizes[c]` draws from the rows of class `c`.
    ByClass {
        classes: Vec<u32>,
        sizes: Vec<usize>,
        replaces: bool,
    },
    /// Each row, or each group with all its rows, by the toss of a coin that has this chance.
    Coin {
        chance: f64,
        groups: Option<Vec<u32>>,
    },
    /// The trees hold out the folds in turn, and toss a coin for each other row. Only the fold is out of bag.
    Folds {
        chance: f64,
        folds: Vec<u32>,
    },
    /// Each tree's rows, and its out-of-bag rows if they are not all the others.
    Given {
        train: Vec<Vec<u32>>,
        test: Option<Vec<Vec<u32>>>,
    },
}

#[derive(Clone, Debug)]
pub struct Bagging {
    pub draw: Draw,
    pub rows: usize,
    /// One for each tree.
    pub seeds: Vec<u32>,
    /// A bootstrap draws by them; any other draw hands them to the tree.
    pub weights: Option<Vec<f64>>,
    /// Reweighs each bag so that its classes weigh the same.
    pub balance_classes: bool,
}

/// A checked [`Bagging`], ready to draw.
pub struct Bags<'a> {
    bagging: &'a Bagging,
    /// Of draws of a fixed size: one for all the rows, or one for each class.
    pools: Vec<Pool>,
    /// Of draws by coin: the number of groups or folds.
    parts: usize,
}

/// One bit for each row.
pub struct RowSet(Vec<u64>);

impl RowSet {
    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    /// The bits of up to 64 rows.
    #[inline]
    pub(crate) fn bits(&self, rows: Range<usize>) -> u64 {
        let [low, high] = [rows.start, rows.end - 1].map(|row| u128::from(self.0[row / 64]));
        ((high << 64 | low) >> (rows.start % 64)) as u64 & u64::MAX >> (64 - rows.len())
    }

    /// Those of the first `rows` that it holds, rising.
    pub fn list(&self, rows: usize) -> Result<Vec<u32>> {
        let mut listed = with_room(self.0.iter().map(|word| word.count_ones() as usize).sum())?;
        for (&word, first) in self.0.iter().zip((0..).step_by(64)) {
            listed.extend(
                set_bits(word).map(|bit| first + bit).filter(|&row| row < rows).map(|row| row as u32),
            );
        }
        Ok(listed)
    }
}

impl Bagging {
    pub fn bags(&self) -> Result<Bags<'_>> {
        let rows = self.rows;
        ensure!(
            (1..=MAX_ROWS).contains(&rows),
            "there are {rows} rows; a fit needs between 1 and {MAX_ROWS}"
        );
        if let Some(weights) = &self.weights {
            let total: f64 = weights.iter().sum();
            ensure!(weights.len() == rows, "sample_weight has {} entries for {rows} rows", weights.len());
            let usable = weights.iter().all(|&weight| weight >= 0.0) && total > 0.0 && total.is_finite();
            ensure!(usable, "sample_weight must not be negative, and must have a positive, finite sum");
        }
        let (weights, mut pools, mut parts) = (self.weights.as_deref(), Vec::new(), rows);
        match &self.draw {
            Draw::Single | Draw::All => {}
            Draw::Bootstrap(size) => {
                ensure!(
                    (1..=MAX_ROWS).contains(size),
                    "max_samples is {size}; it must be between 1 and {MAX_ROWS}"
                );
                pools.push(Pool::new(None, rows, *size, true, weights)?);
            }
            Draw::Subsample(size) => {
                ensure!((1..=rows).contains(size), "max_samples is {size}, but there are {rows} rows");
                pools.push(Pool::new(None, rows, *size, false, weights)?);
            }
            Draw::ByClass { classes, sizes, replaces } => {
                ensure!(self.count_parts(classes)? <= sizes.len(), "a class has no number of draws");
                let total = sizes.iter().fold(0, |total, &size| size.saturating_add(total));
                ensure!(total <= MAX_ROWS, "max_samples asks for {total} rows; the limit is {MAX_ROWS}");
                let mut members = filled(Vec::new(), sizes.len())?;
                classes
                    .iter()
                    .zip(0..)
                    .try_for_each(|(&class, row)| push(&mut members[class as usize], row))?;
                for (members, &size) in members.into_iter().zip(sizes) {
                    push(&mut pools, Pool::new(Some(members), rows, size, *replaces, weights)?)?;
                }
            }
            Draw::Coin { groups: None, .. } => {}
            Draw::Coin { groups: Some(of_row), .. } | Draw::Folds { folds: of_row, .. } => {
                parts = self.count_parts(of_row)?;
            }
            Draw::Given { train, test } => {
                for sets in [train].into_iter().chain(test) {
                    ensure!(
                        sets.len() == self.seeds.len(),
                        "the sampler gave {} sets for {} trees",
                        sets.len(),
                        self.seeds.len()
                    );
                    let stray = sets.iter().flatten().find(|&&row| row as usize >= rows);
                    ensure!(stray.is_none(), "the sampler gave a row outside the {rows} rows of X");
                }
            }
        }
        Ok(Bags { bagging: self, pools, parts })
    }

    /// Checks the class, group or fold of each row, and returns how many there are.
    fn count_parts(&self, of_row: &[u32]) -> Result<usize> {
        let count = of_row.iter().max().map_or(0, |&last| last as usize + 1);
        ensure!(of_row.len() == self.rows && count <= self.rows, "the bagging's parts do not match its rows");
        Ok(count)
    }
}

impl Bags<'_> {
    /// The number of draws for a tree; for draws by coin, the most that there can be.
    pub fn size(&self, tree: usize) -> usize {
        match &self.bagging.draw {
            Draw::Single | Draw::All | Draw::Coin { .. } | Draw::Folds { .. } => self.bagging.rows,
            Draw::Given { train, .. } => train[tree].len(),
            _ => self.pools.iter().map(|pool| pool.size).sum(),
        }
    }

    /// That of a bootstrap with weights.
    pub(crate) fn into_lottery(mut self) -> Option<Lottery> {
        self.pools.pop()?.lottery
    }

    /// The number of folds, of a draw that has them.
    pub(crate) fn folds(&self) -> usize {
        self.parts
    }

    /// The weights by which a tree multiplies its counts.
    pub fn tree_weights(&self) -> Option<&[f64]> {
        let draws_by_them =
            matches!(self.bagging.draw, Draw::Bootstrap(_) | Draw::ByClass { replaces: true, .. });
        self.bagging.weights.as_deref().filter(|_| !draws_by_them)
    }

    /// The state of a tree's feature draw.
    pub(crate) fn state(&self, tree: usize) -> u32 {
        let seed = self.bagging.seeds[tree];
        if matches!(self.bagging.draw, Draw::Single) { seed } else { NumpyRandom::new(seed).seed() }
    }

    /// Hands a tree's rows to `take`, batch by batch, in the order drawn.
    pub fn draw(&self, tree: usize, progress: &Progress, mut take: impl FnMut(&[u32])) -> Result<()> {
        let (mut batch, rows) = ([0; BATCH], self.bagging.rows);
        let random = || NumpyRandom::new(self.bagging.seeds[tree]);
        let mut take = |rows: &[u32]| {
            take(rows);
            progress.tick(4 * rows.len())
        };
        match &self.bagging.draw {
            Draw::Single | Draw::All => (0..rows).step_by(BATCH).try_for_each(|first| {
                batch.iter_mut().zip(first as u32..).for_each(|(slot, row)| *slot = row);
                take(&batch[..BATCH.min(rows - first)])
            }),
            Draw::Given { train, .. } => train[tree].chunks(BATCH).try_for_each(take),
            Draw::Coin { chance, groups: None } => {
                let heads = toss(random(), *chance, rows)?;
                self.take_where(tree, |row| heads[row], |_| true, take)
            }
            Draw::Coin { chance, groups: Some(groups) } => {
                let mut heads = toss(random(), *chance, self.parts)?;
                if let Some(row) = self.sure_row(tree, |_| true) {
                    heads[groups[row] as usize] = true;
                }
                self.take_where(tree, |row| heads[groups[row] as usize], |_| true, take)
            }
            Draw::Folds { chance, folds } => {
                let (heads, own) = (toss(random(), *chance, rows)?, (tree % self.parts) as u32);
                self.take_where(tree, |row| heads[row], |row| folds[row] != own, take)
            }
            _ => {
                let mut random = random();
                self.pools.iter().try_for_each(|pool| pool.draw(&mut random, &mut batch, &mut take))
            }
        }
    }

    /// A row with weight that the tree takes whatever the coins say, so that its bag is never empty.
    fn sure_row(&self, tree: usize, is_allowed: impl Fn(usize) -> bool) -> Option<usize> {
        let Bagging { rows, seeds, weights, .. } = self.bagging;
        let start = seeds[tree] as usize % rows;
        (start..*rows)
            .chain(0..start)
            .find(|&row| is_allowed(row) && weights.as_ref().is_none_or(|all| all[row] > 0.0))
    }

    #[inline(always)]
    fn take_where(
        &self,
        tree: usize,
        is_heads: impl Fn(usize) -> bool,
        is_allowed: impl Fn(usize) -> bool,
        mut take: impl FnMut(&[u32]) -> Result<()>,
    ) -> Result<()> {
        let (mut batch, rows) = ([0; BATCH], self.bagging.rows);
        let sure = self.sure_row(tree, &is_allowed).unwrap_or(rows);
        (0..rows).step_by(BATCH).try_for_each(|first| {
            let count = (first..rows.min(first + BATCH)).fold(0, |count, row| {
                batch[count % BATCH] = row as u32;
                count + usize::from(is_heads(row) & is_allowed(row) | (row == sure))
            });
            take(&batch[..count])
        })
    }

    /// A tree's rows in the order drawn.
    pub fn rows(&self, tree: usize, progress: &Progress) -> Result<Vec<u32>> {
        let mut rows = with_room(self.size(tree))?;
        self.draw(tree, progress, |batch| rows.extend_from_slice(batch))?;
        Ok(rows)
    }

    pub fn out_of_bag(&self, tree: usize, progress: &Progress) -> Result<RowSet> {
        let mut words = filled(0u64, self.bagging.rows.div_ceil(64))?;
        let mut mark =
            |rows: &[u32]| rows.iter().for_each(|&row| words[row as usize / 64] |= 1 << (row % 64));
        match &self.bagging.draw {
            Draw::Given { test: Some(test), .. } => mark(&test[tree]),
            Draw::Folds { folds, .. } => {
                let own = (tree % self.parts) as u32;
                for (word, folds) in words.iter_mut().zip(folds.chunks(64)) {
                    *word = folds.iter().rev().fold(0, |bits, &fold| bits << 1 | u64::from(fold == own));
                }
            }
            _ => {
                self.draw(tree, progress, mark)?;
                words.iter_mut().for_each(|word| *word = !*word);
            }
        }
        Ok(RowSet(words))
    }
}

/// At least `count` coins, each from one random byte.
fn toss(mut random: NumpyRandom, chance: f64, count: usize) -> Result<Vec<bool>> {
    let (mut heads, limit) = (filled(false, count.next_multiple_of(4))?, (chance * 256.0) as u32);
    for four in heads.as_chunks_mut::<4>().0 {
        *four = random.bits().to_le_bytes().map(|byte| u32::from(byte) < limit);
    }
    Ok(heads)
}

//! Which rows each tree sees. A bag is never stored: its seed draws it again when it is needed.

use std::collections::HashSet;

use crate::error::{Result, collected, filled, with_room};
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
    pub(crate) lottery: Option<Lottery>,
    /// The rows that a subsample draws from, if some have no weight.
    eligible: Option<Vec<u32>>,
}

/// One bit for each row.
pub struct RowSet(Vec<u64>);

impl RowSet {
    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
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
        match &self.draw {
            Draw::Single | Draw::All => {}
            Draw::Bootstrap(size) => {
                ensure!(
                    (1..=MAX_ROWS).contains(size),
                    "max_samples is {size}; it must be between 1 and {MAX_ROWS}"
                );
            }
            Draw::Subsample(size) => {
                ensure!((1..=rows).contains(size), "max_samples is {size}, but there are {rows} rows");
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
        let weights = self.weights.as_deref().filter(|_| matches!(self.draw, Draw::Bootstrap(_)));
        let lottery = weights.map(Lottery::new).transpose()?;
        Ok(Bags { bagging: self, lottery, eligible: self.eligible_rows()? })
    }

    fn eligible_rows(&self) -> Result<Option<Vec<u32>>> {
        match (&self.draw, &self.weights) {
            (Draw::Subsample(_), Some(weights)) if weights.contains(&0.0) => {
                let mut rows = with_room(self.rows)?;
                rows.extend((0..self.rows as u32).filter(|&row| weights[row as usize] > 0.0));
                Ok(Some(rows))
            }
            _ => Ok(None),
        }
    }
}

impl Bags<'_> {
    /// The number of draws for a tree.
    pub fn size(&self, tree: usize) -> usize {
        match &self.bagging.draw {
            Draw::Single | Draw::All => self.bagging.rows,
            Draw::Bootstrap(size) => *size,
            Draw::Subsample(size) => self.eligible.as_ref().map_or(*size, |rows| rows.len().min(*size)),
            Draw::Given { train, .. } => train[tree].len(),
        }
    }

    /// The weights by which a tree multiplies its counts.
    pub fn tree_weights(&self) -> Option<&[f64]> {
        self.bagging.weights.as_deref().filter(|_| self.lottery.is_none())
    }

    /// The state of a tree's feature draw.
    pub(crate) fn state(&self, tree: usize) -> u32 {
        let seed = self.bagging.seeds[tree];
        if matches!(self.bagging.draw, Draw::Single) { seed } else { NumpyRandom::new(seed).seed() }
    }

    /// Hands a tree's rows to `take`, batch by batch, in the order drawn.
    pub fn draw(&self, tree: usize, progress: &Progress, mut take: impl FnMut(&[u32])) -> Result<()> {
        let (rows, size) = (self.bagging.rows as u32, self.size(tree));
        let random = || NumpyRandom::new(self.bagging.seeds[tree]);
        let mut in_batches = |fill: &mut dyn FnMut(usize, &mut [u32])| {
            let mut batch = [0; BATCH];
            (0..size).step_by(BATCH).try_for_each(|first| {
                let batch = &mut batch[..BATCH.min(size - first)];
                fill(first, batch);
                take(batch);
                progress.tick(4 * batch.len())
            })
        };
        match &self.bagging.draw {
            Draw::Single | Draw::All => in_batches(&mut |first, batch| {
                batch.iter_mut().zip(first as u32..).for_each(|(slot, row)| *slot = row)
            }),
            Draw::Given { train, .. } => {
                in_batches(&mut |first, batch| batch.copy_from_slice(&train[tree][first..][..batch.len()]))
            }
            Draw::Bootstrap(_) => {
                let mut random = random();
                in_batches(&mut |_, batch| match &self.lottery {
                    Some(lottery) => batch.fill_with(|| lottery.pick(random.unit())),
                    None => random.fill_below(rows, batch),
                })
            }
            Draw::Subsample(_) => {
                let rows = self.eligible.as_ref().map_or(rows, |eligible| eligible.len() as u32);
                // Floyd's method: a repeat is replaced by the one row that earlier draws could not reach.
                let (mut random, mut drawn, mut newest) =
                    (random(), Drawn::new(rows as usize, size)?, rows - size as u32);
                in_batches(&mut |_, batch| {
                    batch.fill_with(|| {
                        let row = random.below(newest + 1);
                        newest += 1;
                        if drawn.insert(row) {
                            row
                        } else {
                            drawn.insert(newest - 1);
                            newest - 1
                        }
                    });
                    if let Some(eligible) = &self.eligible {
                        batch.iter_mut().for_each(|row| *row = eligible[*row as usize]);
                    }
                })
            }
        }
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
        if let Draw::Given { test: Some(test), .. } = &self.bagging.draw {
            mark(&test[tree]);
        } else {
            self.draw(tree, progress, mark)?;
            words.iter_mut().for_each(|word| *word = !*word);
        }
        Ok(RowSet(words))
    }
}

/// The rows drawn so far, in memory that follows the sample.
enum Drawn {
    Few(HashSet<u32>),
    Many(Vec<bool>),
}

impl Drawn {
    fn new(rows: usize, size: usize) -> Result<Self> {
        if size >= rows / 256 {
            return filled(false, rows).map(Self::Many);
        }
        let mut set = HashSet::new();
        set.try_reserve(size)?;
        Ok(Self::Few(set))
    }

    fn insert(&mut self, row: u32) -> bool {
        match self {
            Self::Few(set) => set.insert(row),
            Self::Many(marks) => !std::mem::replace(&mut marks[row as usize], true),
        }
    }
}

/// numpy's `choice` with probabilities, with a guide table in place of a search through all rows.
pub(crate) struct Lottery {
    /// The share of the weight up to and including each row.
    pub cumulative: Vec<f64>,
    /// For each of a power of two of equal parts of `0..1`, the first row that reaches into it.
    guide: Vec<u32>,
}

impl Lottery {
    pub fn new(weights: &[f64]) -> Result<Self> {
        let (total, mut sum) = (weights.iter().sum::<f64>(), 0.0);
        let mut cumulative = collected(weights.iter().map(|weight| {
            sum += weight / total;
            sum
        }))?;
        cumulative.iter_mut().for_each(|share| *share /= sum);
        let (parts, mut row) = (weights.len().next_power_of_two(), 0);
        let guide = collected((0..parts + 1).map(|part| {
            row += cumulative[row..weights.len() - 1]
                .iter()
                .take_while(|&&share| share <= part as f64 / parts as f64)
                .count();
            row as u32
        }))?;
        Ok(Self { cumulative, guide })
    }

    #[inline]
    pub fn pick(&self, unit: f64) -> u32 {
        let part = (unit * (self.guide.len() - 1) as f64) as usize;
        let (first, last) = (self.guide[part], self.guide[part + 1]);
        first + self.cumulative[first as usize..last as usize].partition_point(|&share| share <= unit) as u32
    }
}

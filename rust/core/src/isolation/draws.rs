//! The columns and rows of each isolation tree, as scikit-learn's bagging draws them from one stream a tree.

use foldhash::HashSet;

use crate::error::{Result, collected, filled, with_room};
use crate::forest::Lottery;
use crate::random::NumpyRandom;
use crate::run::Progress;
use crate::shuffle::permutation;
use crate::{Bagging, Draw, Error, MAX_COLUMNS, ensure};

/// A checked bagging, ready to draw. Its weights are the chances of the rows, with or without replacement.
pub struct Draws<'a> {
    pub(super) bagging: &'a Bagging,
    /// The rows of each tree.
    pub size: usize,
    pub(super) columns: usize,
    /// How many of the columns each tree has.
    pub(super) features: usize,
    lottery: Option<Lottery>,
}

/// What one tree has drawn, in that order, and the rest of its stream.
pub struct Drawn {
    pub columns: Vec<u32>,
    pub rows: Vec<u32>,
    pub(super) random: NumpyRandom,
}

impl<'a> Draws<'a> {
    pub fn new(bagging: &'a Bagging, columns: usize, features: usize) -> Result<Self> {
        let (Draw::Bootstrap(size) | Draw::Subsample(size)) = bagging.draw else {
            return Err(Error::Invalid("an isolation tree needs a bootstrap or a subsample".into()));
        };
        let bags = bagging.bags()?;
        ensure!(bags.size(0) == size, "max_samples is {size}, but fewer rows have any weight");
        ensure!(columns <= MAX_COLUMNS, "X has {columns} columns, and the limit is {MAX_COLUMNS}");
        ensure!(
            (1..=columns).contains(&features),
            "max_features is {features}, but X has {columns} features"
        );
        let lottery = bags
            .into_lottery()
            .map(Ok)
            .or_else(|| bagging.weights.as_deref().map(Lottery::new))
            .transpose()?;
        Ok(Self { bagging, size, columns, features, lottery })
    }

    pub fn of_tree(&self, tree: usize, progress: &Progress) -> Result<Drawn> {
        let (bagging, mut random) = (self.bagging, NumpyRandom::new(self.bagging.seeds[tree]));
        let columns = distinct(self.columns, self.features, &mut random, progress)?;
        let rows = match (&bagging.draw, self.lottery.as_ref().zip(bagging.weights.as_deref())) {
            (Draw::Bootstrap(_), None) => {
                let mut rows = filled(0, self.size)?;
                random.fill_below(bagging.rows as u32, &mut rows);
                rows
            }
            (Draw::Bootstrap(_), Some((lottery, _))) => {
                collected((0..self.size).map(|_| lottery.pick(random.unit())))?
            }
            (_, None) => distinct(bagging.rows, self.size, &mut random, progress)?,
            (_, Some(chances)) => distinct_by_weight(chances, self.size, &mut random, progress)?,
        };
        Ok(Drawn { columns, rows, random })
    }
}

/// `size` different numbers below `len`. Their share decides the method, and so the numbers.
fn distinct(len: usize, size: usize, random: &mut NumpyRandom, progress: &Progress) -> Result<Vec<u32>> {
    let share = size as f64 / len as f64;
    if share <= 0.01 {
        return until_distinct(size, progress, |_, draws| {
            random.fill_below(len as u32, draws);
            Ok(())
        });
    }
    if share < 0.99 {
        return collected(permutation(random, len as u32, progress)?[..size].iter().copied());
    }
    // A reservoir: each later number may take the place of one that is kept.
    let mut kept = collected(0..size as u32)?;
    for number in size as u32..len as u32 {
        kept.get_mut(random.below(number + 1) as usize).into_iter().for_each(|slot| *slot = number);
    }
    Ok(kept)
}

/// Has `draw(kept, lacking)` fill in as many as are lacking, and drops the repeats, until there are none.
fn until_distinct(
    size: usize,
    progress: &Progress,
    mut draw: impl FnMut(&[u32], &mut [u32]) -> Result<()>,
) -> Result<Vec<u32>> {
    let (mut rows, mut seen) = (filled(0, size)?, HashSet::default());
    seen.try_reserve(size)?;
    while seen.len() < size {
        let (kept, lacking) = rows.split_at_mut(seen.len());
        draw(kept, lacking)?;
        for place in seen.len()..size {
            rows[seen.len()] = rows[place];
            seen.insert(rows[place]);
            progress.tick(20)?;
        }
    }
    Ok(rows)
}

/// numpy's `choice` without replacement: each round draws among the rows that are not yet kept.
///
/// numpy adds up all the weights again for that. Here a draw steps over the kept rows' shares instead, until
/// those are so large that the rest would lose precision.
fn distinct_by_weight(
    (all, weights): (&Lottery, &[f64]),
    size: usize,
    random: &mut NumpyRandom,
    progress: &Progress,
) -> Result<Vec<u32>> {
    let mut rest = None;
    until_distinct(size, progress, |kept, lacking| {
        progress.tick(40 * size)?;
        let mut holes = Holes::new(rest.as_ref().unwrap_or(all), kept)?;
        if holes.share() > 0.5 {
            progress.tick(8 * weights.len())?;
            let mut weights = collected(weights.iter().copied())?;
            kept.iter().for_each(|&row| weights[row as usize] = 0.0);
            (rest, holes) = (Some(Lottery::new(&weights)?), Holes::default());
        }
        let lottery = rest.as_ref().unwrap_or(all);
        lacking.fill_with(|| lottery.pick(holes.step_over(random.unit())));
        Ok(())
    })
}

/// The parts of a lottery's `0..1` that belong to some rows. For each in turn: how much that is free lies before
/// it, and the length of the holes up to its end.
#[derive(Default)]
struct Holes(Vec<(f64, f64)>);

impl Holes {
    fn new(lottery: &Lottery, rows: &[u32]) -> Result<Self> {
        let (mut rows, mut holes, mut taken) =
            (collected(rows.iter().copied())?, with_room(rows.len())?, 0.0);
        rows.sort_unstable();
        for row in rows {
            let start = row.checked_sub(1).map_or(0.0, |before| lottery.cumulative[before as usize]);
            let free = start - taken;
            taken += lottery.cumulative[row as usize] - start;
            holes.push((free, taken));
        }
        Ok(Self(holes))
    }

    fn share(&self) -> f64 {
        self.0.last().map_or(0.0, |&(_, taken)| taken)
    }

    /// The point that far along what is free.
    fn step_over(&self, unit: f64) -> f64 {
        let point = unit * (1.0 - self.share());
        let passed = &self.0[..self.0.partition_point(|&(free, _)| free <= point)];
        (point + passed.last().map_or(0.0, |&(_, taken)| taken)).min(1.0_f64.next_down())
    }
}

//! Fits `softmax(slopes · terms + intercepts)` to classes, by weighted log loss.
//!
//! A *term* is a number for each row and class, such as a forest's probability. Slopes are shared by the classes
//! and never negative, so more votes never mean less. The loss is convex, and Newton's method minimises it. The
//! intercepts' part of its Hessian is a graph Laplacian, which twice its diagonal bounds. Taking that bound makes
//! a step linear in the classes; it is exact for two of them.
//!
//! Most classes get no vote in a row, so that all their terms are zero. Those share one exponential.

use crate::error::{Result, collected, filled, push};
use crate::{Runner, ensure};

/// A fit has up to this many terms. Those that it lacks are zero.
pub const TERMS: usize = 3;
type Terms = [f64; TERMS];

/// What a squared distance from the prior costs, in rows' worth of log loss. It keeps separable classes finite.
const SLOPE_RIDGE: f64 = 1.0;
const INTERCEPT_RIDGE: f64 = 0.5;
/// It stops when a step promises less than this share of the loss.
const TOLERANCE: f64 = 2e-5;
const MOST_PASSES: usize = 100;
const CHUNK_ROWS: usize = 2048;

#[derive(Clone)]
pub struct Softmax {
    pub slopes: Terms,
    pub intercepts: Vec<f64>,
}

pub struct Votes<'a> {
    /// Each is rows x classes.
    pub terms: &'a [&'a [f64]],
    pub classes: &'a [i32],
    /// With a mean of about 1.
    pub weights: &'a [f64],
}

/// Some rows, each with the classes whose terms are not all zero.
#[derive(Default)]
struct Chunk {
    /// A row's class, its weight, and the end of its entries.
    rows: Vec<(usize, f64, usize)>,
    entries: Vec<(usize, Terms)>,
}

/// The loss and its derivatives.
#[derive(Clone, Default)]
struct Derivatives {
    loss: f64,
    gradient: Terms,
    hessian: [Terms; TERMS],
    classes: Vec<OfClass>,
}

/// Those by one intercept: the first, the second, and the mixed ones with each slope.
#[derive(Clone, Copy, Default)]
struct OfClass {
    gradient: f64,
    curvature: f64,
    mixed: Terms,
}

/// The search starts at `prior`, and is drawn to it.
pub fn fit(votes: &Votes, prior: &Softmax, runner: &Runner) -> Result<Softmax> {
    let (rows, width) = (votes.classes.len(), prior.intercepts.len());
    let matching = votes.terms.len() <= TERMS
        && votes.terms.iter().all(|term| term.len() == rows * width)
        && votes.weights.len() == rows
        && votes.classes.iter().all(|&class| (class as usize) < width);
    ensure!(matching, "the terms, classes and weights do not match");
    let chunks = runner.map(rows.div_ceil(CHUNK_ROWS), 4 * rows * width, |(): &mut (), chunk, _| {
        Chunk::new(votes, width, chunk * CHUNK_ROWS..rows.min((chunk + 1) * CHUNK_ROWS))
    })?;
    let work = chunks.iter().map(|chunk| 20 * chunk.entries.len()).sum();
    let measure = |model: &Softmax| -> Result<Derivatives> {
        let parts = runner.map(chunks.len(), work, |(): &mut (), chunk, _| chunks[chunk].measure(model))?;
        Ok(parts.iter().fold(Derivatives::of_ridge(model, prior)?, Derivatives::plus))
    };

    let (mut model, mut found, mut reach) = (prior.clone(), measure(prior)?, 1.0);
    for _ in 0..MOST_PASSES {
        let (step, promise) = found.newton_step(&model)?;
        if reach * promise <= TOLERANCE * found.loss {
            break;
        }
        let tried = Softmax {
            slopes: std::array::from_fn(|term| (model.slopes[term] - reach * step.slopes[term]).max(0.0)),
            intercepts: collected(
                model.intercepts.iter().zip(&step.intercepts).map(|(at, by)| at - reach * by),
            )?,
        };
        match measure(&tried)? {
            there if there.loss < found.loss => (model, found, reach) = (tried, there, 1.0),
            _ => reach /= 3.0,
        }
    }
    Ok(model)
}

fn dot(a: &Terms, b: &Terms) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(sums: &mut Terms, factor: f64, terms: &Terms) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

impl Chunk {
    fn new(votes: &Votes, width: usize, rows: std::ops::Range<usize>) -> Result<Self> {
        let (mut chunk, mut start) = (Self::default(), 0);
        for row in rows.filter(|&row| votes.weights[row] > 0.0) {
            for class in 0..width {
                if votes.terms.iter().any(|term| term[row * width + class] != 0.0) {
                    let own =
                        |term: usize| votes.terms.get(term).map_or(0.0, |term| term[row * width + class]);
                    push(&mut chunk.entries, (class, std::array::from_fn(own)))?;
                }
            }
            let (own, weight, end) = (votes.classes[row] as usize, votes.weights[row], chunk.entries.len());
            // Where a class is rare, most rows are like the one before.
            match chunk.rows.last_mut() {
                Some(last) if last.0 == own && chunk.entries[start..last.2] == chunk.entries[last.2..] => {
                    last.1 += weight;
                    chunk.entries.truncate(last.2);
                }
                last => {
                    start = last.map_or(0, |last| last.2);
                    push(&mut chunk.rows, (own, weight, end))?;
                }
            }
        }
        Ok(chunk)
    }

    fn measure(&self, model: &Softmax) -> Result<Derivatives> {
        let odds = collected(model.intercepts.iter().map(|intercept| intercept.exp()))?;
        let (all_odds, mut shares, mut start) = (odds.iter().sum::<f64>(), filled(0.0, odds.len())?, 0);
        let mut found =
            Derivatives { classes: filled(OfClass::default(), odds.len())?, ..Derivatives::default() };
        // A class without an entry has the probability `unit` times its odds. These sums credit every class with
        // that, and each entry takes its own back.
        let mut units = OfClass::default();
        for &(own, weight, end) in &self.rows {
            let entries = &self.entries[std::mem::replace(&mut start, end)..end];
            let has_rest = entries.len() < odds.len();
            let mut highest = if has_rest { 0.0 } else { f64::NEG_INFINITY };
            for (share, (_, terms)) in shares.iter_mut().zip(entries) {
                *share = dot(&model.slopes, terms);
                highest = highest.max(*share);
            }
            let (mut rest, mut total, mut own_terms) = (all_odds, 0.0, [0.0; TERMS]);
            for (share, &(class, terms)) in shares.iter_mut().zip(entries) {
                *share = odds[class] * (*share - highest).exp();
                (rest, total) = (rest - odds[class], total + *share);
                own_terms = if class == own { terms } else { own_terms };
            }
            let scale = if has_rest { (-highest).exp() } else { 0.0 };
            total += scale * rest.max(0.0);
            let (unit, mut mean) = (scale / total, [0.0; TERMS]);
            for (share, (_, terms)) in shares.iter_mut().zip(entries) {
                *share /= total;
                add_scaled(&mut mean, *share, terms);
            }
            found.loss +=
                weight * (total.ln() + highest - dot(&model.slopes, &own_terms) - model.intercepts[own]);
            add_scaled(
                &mut found.gradient,
                weight,
                &std::array::from_fn(|term| mean[term] - own_terms[term]),
            );
            found.classes[own].gradient -= weight;
            for (&share, (class, terms)) in shares.iter().zip(entries) {
                let (credited, of_class) = (unit * odds[*class], &mut found.classes[*class]);
                of_class.gradient += weight * (share - credited);
                of_class.curvature += weight * (share * (1.0 - share) - credited * (1.0 - credited));
                add_scaled(&mut of_class.mixed, weight * share, terms);
                add_scaled(&mut of_class.mixed, weight * (credited - share), &mean);
                (0..TERMS).for_each(|term| {
                    add_scaled(&mut found.hessian[term], weight * share * terms[term], terms)
                });
            }
            (0..TERMS).for_each(|term| add_scaled(&mut found.hessian[term], -weight * mean[term], &mean));
            units.gradient += weight * unit;
            units.curvature += weight * unit * unit;
            add_scaled(&mut units.mixed, -weight * unit, &mean);
        }
        for (of_class, odds) in found.classes.iter_mut().zip(odds) {
            of_class.gradient += odds * units.gradient;
            of_class.curvature += odds * (units.gradient - odds * units.curvature);
            add_scaled(&mut of_class.mixed, odds, &units.mixed);
        }
        Ok(found)
    }
}

impl Derivatives {
    fn of_ridge(model: &Softmax, prior: &Softmax) -> Result<Self> {
        let mut found =
            Self { classes: filled(OfClass::default(), prior.intercepts.len())?, ..Self::default() };
        for (term, (at, due)) in model.slopes.iter().zip(prior.slopes).enumerate() {
            found.loss += SLOPE_RIDGE / 2.0 * (at - due).powi(2);
            (found.gradient[term], found.hessian[term][term]) = (SLOPE_RIDGE * (at - due), SLOPE_RIDGE);
        }
        for (of_class, (at, due)) in
            found.classes.iter_mut().zip(model.intercepts.iter().zip(&prior.intercepts))
        {
            found.loss += INTERCEPT_RIDGE / 2.0 * (at - due).powi(2);
            // Half, since a step doubles it.
            (of_class.gradient, of_class.curvature) = (INTERCEPT_RIDGE * (at - due), INTERCEPT_RIDGE / 2.0);
        }
        Ok(found)
    }

    fn plus(mut self, other: &Self) -> Self {
        self.loss += other.loss;
        add_scaled(&mut self.gradient, 1.0, &other.gradient);
        self.hessian.iter_mut().zip(&other.hessian).for_each(|(sums, terms)| add_scaled(sums, 1.0, terms));
        for (sums, other) in self.classes.iter_mut().zip(&other.classes) {
            sums.gradient += other.gradient;
            sums.curvature += other.curvature;
            add_scaled(&mut sums.mixed, 1.0, &other.mixed);
        }
        self
    }

    /// What to subtract from the model, and the fall in loss that this promises.
    fn newton_step(&self, model: &Softmax) -> Result<(Softmax, f64)> {
        // The intercepts are eliminated first, which leaves one equation for each slope.
        let (mut matrix, mut wanted) = (self.hessian, self.gradient);
        for class in &self.classes {
            let bound = 2.0 * class.curvature;
            add_scaled(&mut wanted, -class.gradient / bound, &class.mixed);
            (0..TERMS)
                .for_each(|term| add_scaled(&mut matrix[term], -class.mixed[term] / bound, &class.mixed));
        }
        // A slope at zero that the step would lower is held there.
        let mut held = [false; TERMS];
        let slopes = loop {
            let step = solve(matrix, wanted, held);
            match (0..TERMS).find(|&term| model.slopes[term] == 0.0 && step[term] > 0.0) {
                Some(term) => held[term] = true,
                None => break step,
            }
        };
        let of_class =
            |class: &OfClass| (class.gradient - dot(&class.mixed, &slopes)) / (2.0 * class.curvature);
        let intercepts = collected(self.classes.iter().map(of_class))?;
        let along =
            self.classes.iter().zip(&intercepts).map(|(class, step)| class.gradient * step).sum::<f64>();
        Ok((Softmax { slopes, intercepts }, (dot(&self.gradient, &slopes) + along) / 2.0))
    }
}

/// Gauss-Jordan elimination of a positive definite system, in which the `held` unknowns are zero.
fn solve(mut matrix: [Terms; TERMS], mut wanted: Terms, held: [bool; TERMS]) -> Terms {
    for pivot in (0..TERMS).filter(|&term| !held[term]) {
        let line = matrix[pivot];
        for other in (0..TERMS).filter(|&other| other != pivot) {
            let factor = -matrix[other][pivot] / line[pivot];
            add_scaled(&mut matrix[other], factor, &line);
            wanted[other] += factor * wanted[pivot];
        }
    }
    std::array::from_fn(|term| if held[term] { 0.0 } else { wanted[term] / matrix[term][term] })
}

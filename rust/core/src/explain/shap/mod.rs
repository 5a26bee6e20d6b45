//! Exact path-dependent TreeSHAP, by quadrature.
//!
//! Let each feature of a row be known with chance `t`. A split on a known feature sends the row to its
//! own side, and any other split shares it out as it shared the training weight. A feature's Shapley
//! value is the integral over `t` in [0, 1] of what knowing it adds to the tree's mean. With at most `d`
//! distinct features on a path the integrand is a polynomial of degree `d - 1`, which `⌈d/2⌉`
//! Gauss-Legendre points integrate exactly. At one split, let
//!
//! - `r` be the share of its weight that goes left, and `z` the product of the shares that the path has
//!   taken at earlier splits on the same feature;
//! - `F = z + t (1 - z)`;
//! - `pull` be `1 - r` if the row goes left, `-r` if it goes right, and 0 if one of those earlier splits
//!   has sent it off the path.
//!
//! Then the chance of going left is `r + pull t / F`. Products of those chances give the `reach` of a node
//! on the way down, and mixtures give the `mean` under it on the way up. The split adds
//! `pull ∫ reach (mean_left - mean_right) z / F² dt` to its feature. Only `pull` depends on the row, so the
//! divisions are shared by a block of rows. Every factor is a chance, so depth costs no precision.

mod program;
mod quadrature;
mod walk;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use self::program::{Compiler, Program};
use self::quadrature::Point;
use self::walk::RowValues;
use crate::error::{Result, collected, filled, lengthen};
use crate::predict::{Voting, for_each_vote};
use crate::run::Progress;
use crate::simd::{LANES, isa, vectorized};
use crate::{Forest, Matrix, Runner, Shape, Tree, ensure};

/// A job's rows share the flattening of its tree. They are fewer when a row has many values.
const JOB_ROWS: usize = 256;
const JOB_VALUES: usize = 1 << 18;

pub struct Shap {
    /// Rows x features x value.
    pub values: Vec<f64>,
    /// The mean value over the training rows.
    pub base: Vec<f64>,
}

/// Which entries of a leaf's value need a walk.
struct Channels {
    /// False for the first of two classes, which mirrors the second.
    walked: Vec<bool>,
    voting: Voting,
}

impl Channels {
    fn new(shape: &Shape, voting: Voting) -> Result<Self> {
        let mut walked = filled(true, shape.width())?;
        shape
            .output_ranges()
            .filter(|classes| classes.len() == 2)
            .for_each(|classes| walked[classes.start] = false);
        Ok(Self { walked, voting })
    }

    fn for_each(&self, tree: &Tree, leaf: usize, scratch: &mut Vec<f64>, visit: impl FnMut(usize, f64)) {
        for_each_vote(tree, leaf, self.voting, scratch, visit);
    }
}

/// What one tree adds to some rows.
struct Part {
    features: Vec<usize>,
    /// Each channel that the tree holds, its mean, and its Shapley values as features x padded rows.
    channels: Vec<(usize, f64, Vec<f64>)>,
}

/// Adds the parts for some rows in the order of the trees, so that threads do not change the sums.
struct Total<'a> {
    values: &'a mut [f64],
    base: Vec<f64>,
    added: usize,
    early: BTreeMap<usize, Part>,
}

impl Total<'_> {
    fn add(&mut self, tree: usize, part: Part, features: usize) {
        let width = self.base.len();
        self.early.insert(tree, part);
        while let Some(part) = self.early.remove(&self.added) {
            self.added += 1;
            for (channel, mean, values) in &part.channels {
                self.base[*channel] += mean;
                let stride = values.len() / part.features.len().max(1);
                for (row, total) in self.values.chunks_exact_mut(features * width).enumerate() {
                    for (slot, feature) in part.features.iter().enumerate() {
                        total[feature * width + channel] += values[slot * stride + row];
                    }
                }
            }
        }
    }

    fn average(&mut self, channels: &Channels) {
        for (values, sum) in [(&mut *self.values, 0.0), (&mut self.base[..], 1.0)] {
            for value in values.chunks_exact_mut(channels.walked.len()) {
                for (channel, &walked) in channels.walked.iter().enumerate().rev() {
                    value[channel] =
                        if walked { value[channel] / self.added as f64 } else { sum - value[channel + 1] };
                }
            }
        }
    }
}

/// Shapley values of what [`Forest::predict`] gives.
///
/// The last features may be derived from others, which `derived_from` names. Such a family is one *player*: known
/// or unknown together, and credited to its source.
pub fn shap_values(
    forest: &Forest,
    matrix: &Matrix,
    derived_from: &[usize],
    voting: Voting,
    runner: &Runner,
) -> Result<Shap> {
    let (trees, features, width) = (forest.trees(), forest.shape().features, forest.shape().width());
    ensure!(matrix.rows() > 0 && matrix.columns() == features, "X needs {features} features and a row");
    if let Matrix::Sparse(sparse) = matrix {
        sparse.check_rows()?;
    }
    let features = features.saturating_sub(derived_from.len());
    ensure!(derived_from.iter().all(|&source| source < features), "a derived feature has no source");
    let mut sources = collected(0..matrix.columns())?;
    sources[features..].copy_from_slice(derived_from);
    let channels = Channels::new(forest.shape(), voting)?;
    let row_values = features.saturating_mul(width).max(1);
    let mut values = filled(0.0, matrix.rows().saturating_mul(row_values))?;
    let job_rows = (JOB_VALUES / row_values).clamp(LANES, JOB_ROWS).next_multiple_of(LANES);
    let totals = collected(
        values
            .chunks_mut(job_rows * row_values)
            .map(|values| Mutex::new(Total { values, base: Vec::new(), added: 0, early: BTreeMap::new() })),
    )?;

    let leaves: usize = trees.iter().map(|tree| tree.leaf_count()).sum();
    let work = leaves.saturating_mul(100 + 3 * matrix.rows());
    runner.for_each(0..totals.len() * trees.len(), work, |rules, job, progress| {
        let (chunk, tree) = (job / trees.len(), job % trees.len());
        let rows = chunk * job_rows..matrix.rows().min((chunk + 1) * job_rows);
        let part = explain_tree(&trees[tree], (&channels, &sources), matrix, rows, rules, progress)?;
        let mut total = totals[chunk].lock().unwrap_or_else(PoisonError::into_inner);
        lengthen(&mut total.base, width)?;
        total.add(tree, part, features);
        if total.added == trees.len() {
            total.average(&channels);
        }
        Ok(())
    })?;
    let base = std::mem::take(&mut totals[0].lock().unwrap_or_else(PoisonError::into_inner).base);
    drop(totals);
    Ok(Shap { values, base })
}

fn explain_tree(
    tree: &Tree,
    (channels, sources): (&Channels, &[usize]),
    matrix: &Matrix,
    rows: Range<usize>,
    rules: &mut HashMap<usize, Vec<Point>>,
    progress: &Progress,
) -> Result<Part> {
    let (mut compiler, mut program) = (Compiler::new(tree, sources)?, Program::default());
    let row_values = RowValues::new(tree, &compiler.features, matrix, rows)?;
    let mut explained = Vec::new();
    for entries in program::entries(tree, channels)?.chunk_by(|a, b| a.channel == b.channel) {
        compiler.compile(entries, &mut program)?;
        let rule = match rules.entry(program.distinct.div_ceil(2)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let rule = quadrature::rule(*new.key(), progress)?;
                new.insert(rule)
            }
        };
        let mut values = filled(0.0, compiler.features.len() * row_values.stride)?;
        vectorized!(isa(), walk::walk(&program, rule, &row_values, &mut values, progress))?;
        explained.try_reserve(1)?;
        explained.push((entries[0].channel as usize, compiler.mean(entries), values));
    }
    Ok(Part {
        features: collected(compiler.features.iter().map(|&feature| sources[feature]))?,
        channels: explained,
    })
}

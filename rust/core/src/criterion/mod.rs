//! What a side of a cut accumulates, and its exact score.
//!
//! Every sum here is a sum of whole numbers below 2⁵³, so it does not depend on the order of the rows.
//! Two cuts that part the rows alike therefore score the same bits, whichever strategy found them. The log-rank
//! test's variance is no such sum, and gets there another way.
//!
//! A criterion over class counts implements [`classes::Impurity`], one over sums of targets implements
//! [`sums::Deviance`], and any other implements [`Criterion`] itself.

mod absolute_error;
mod classes;
mod entropy;
mod gini;
mod log_rank;
mod poisson;
mod squared_error;
mod sums;
mod variance;

use std::str::FromStr;

pub(crate) use absolute_error::AbsoluteError;
pub(crate) use classes::{Class, score_of_sides};
pub(crate) use gini::of_squares as gini_of_squares;
pub(crate) use log_rank::LogRank;
pub(crate) use sums::GridTargets;

use self::classes::Impurity;
use self::sums::Deviance;
use crate::data::Rows;
use crate::sort::Keyed;
use crate::{Error, Result, Shape, Share};

pub(crate) type Gini = classes::ClassCounts<gini::Gini>;
pub(crate) type Entropy = classes::ClassCounts<entropy::Entropy>;
pub(crate) type SquaredError = sums::TargetSums<squared_error::SquaredError>;
pub(crate) type Poisson = sums::TargetSums<poisson::Poisson>;

/// A formula that orders the cuts of a node as a criterion's score does, and that vectors can approximate.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Gain {
    /// Gini impurity and squared error.
    #[default]
    Squared,
    /// Entropy and Poisson deviance.
    Logarithmic,
}

/// What a criterion with a [`Gain`] knows of its node.
#[derive(Clone, Copy)]
pub(crate) enum Summary<'a> {
    /// The classes present, output by output.
    Classes(Gain, &'a [Class]),
    Numbers(Gain, &'a GridTargets),
}

/// Holds one node, and one cut through it: the rows *taken* are its left side.
pub(crate) trait Criterion: Default {
    /// Whether a pure node still draws its features, which moves the random stream on.
    const DRAWS_WHEN_PURE: bool = false;

    fn load(&mut self, rows: &Rows) -> Result<()>;
    fn weight(&self) -> f64;
    /// How many classes or outputs the node has, which is what scoring a cut costs.
    fn width(&self) -> usize;
    fn is_pure(&self) -> bool;
    fn impurity(&self) -> f64;
    /// Appends the node's prediction.
    fn value(&self, shares: &mut Vec<Share>);

    /// Without one, cuts are found by sorting.
    fn summary(&self) -> Option<Summary<'_>> {
        None
    }

    /// Starts over with an empty left side, or with every row on it.
    fn reset(&mut self, take_all: bool);
    /// Starts over with the rows whose rank is at most `cut`.
    fn take_up_to(&mut self, rows: &Rows, ranks: &[i32], cut: i32);
    /// Moves a row to the left side, or with a `sign` of -1 back to the right.
    fn shift(&mut self, rows: &Rows, row: usize, sign: f64);

    /// Starts over with every row but these.
    fn take_all_but(&mut self, rows: &Rows, entries: &[Keyed]) {
        self.reset(true);
        entries.iter().for_each(|entry| self.shift(rows, entry.row(), -1.0));
    }

    fn left_weight(&self) -> f64;
    /// Orders the cuts of this node: higher is better, and minus infinity is not allowed.
    fn score(&self) -> f64;
    /// A bound on `score` that is much cheaper than it, if there is one.
    fn ceiling(&self) -> f64 {
        f64::INFINITY
    }

    /// The node's impurity less the weighted mean of its sides'.
    fn decrease(&self) -> f64;
    /// The first number of each side's prediction, which monotonic constraints look at.
    fn centres(&self) -> [f64; 2];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CriterionKind {
    Gini,
    Entropy,
    SquaredError,
    AbsoluteError,
    Poisson,
    /// For the signed times of [`crate::survival`].
    LogRank,
}

impl CriterionKind {
    pub const ALL: [Self; 6] =
        [Self::Gini, Self::Entropy, Self::SquaredError, Self::AbsoluteError, Self::Poisson, Self::LogRank];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gini => "gini",
            Self::Entropy => "entropy",
            Self::SquaredError => "squared_error",
            Self::AbsoluteError => "absolute_error",
            Self::Poisson => "poisson",
            Self::LogRank => "log_rank",
        }
    }

    pub fn classifies(self) -> bool {
        match self {
            Self::Gini | Self::Entropy => true,
            Self::SquaredError | Self::AbsoluteError | Self::Poisson | Self::LogRank => false,
        }
    }

    /// Whether a node predicts the weighted mean of its children's predictions.
    pub(crate) fn predicts_means(self) -> bool {
        match self {
            Self::Gini | Self::Entropy | Self::SquaredError | Self::Poisson | Self::LogRank => true,
            Self::AbsoluteError => false,
        }
    }

    /// An impurity after the targets are multiplied by `factor`.
    pub(crate) fn rescale(self, impurity: f64, factor: f64) -> f64 {
        match self {
            Self::Gini | Self::Entropy => impurity,
            Self::AbsoluteError | Self::Poisson => impurity * factor,
            Self::SquaredError | Self::LogRank => impurity * factor * factor,
        }
    }

    /// The impurity of a node with these class weights, for a criterion that classifies.
    pub(crate) fn class_impurity(self, shape: &Shape, counts: &[f64], weight: f64) -> f64 {
        let outputs = shape.output_ranges().map(|range| counts[range].iter().copied());
        match self {
            Self::Gini => gini::Gini::of(outputs, weight),
            Self::Entropy => entropy::Entropy::of(outputs, weight),
            Self::SquaredError | Self::AbsoluteError | Self::Poisson | Self::LogRank => f64::NAN,
        }
    }

    /// The loss for each unit of weight that rows with this mean suffer from predicting `other`, for a
    /// regression that predicts means. A survival tree counts as a regression on its own risk scores.
    pub(crate) fn divergence(self, mean: f64, other: f64) -> f64 {
        match self {
            Self::SquaredError | Self::LogRank => squared_error::SquaredError::divergence(mean, other),
            Self::Poisson => poisson::Poisson::divergence(mean, other),
            Self::Gini | Self::Entropy | Self::AbsoluteError => f64::NAN,
        }
    }
}

impl FromStr for CriterionKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let kind = Self::ALL.into_iter().find(|kind| kind.name() == name);
        kind.ok_or_else(|| Error::Invalid(format!("there is no criterion {name:?}")))
    }
}

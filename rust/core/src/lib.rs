//! Decision trees and random forests with exact splits.
//!
//! Data flows one way: a [`Matrix`] is ranked once into a [`Table`]; [`Bagging`] draws each tree's rows;
//! `grow` asks `split` for the best cut of each node under a `criterion`; the [`Tree`]s form a [`Forest`],
//! which `predict` walks. `docs/architecture.md` tells how and why.

mod aligned;
pub mod calibration;
pub mod criterion;
pub mod data;
pub mod error;
pub mod explain;
pub mod flat;
pub mod forest;
pub mod format;
pub mod grow;
pub mod isolation;
pub mod predict;
pub mod quantile;
pub mod random;
pub mod run;
pub mod shuffle;
pub mod simd;
mod sort;
pub mod split;
pub mod survival;
pub mod tree;
mod twister;
mod value;

pub use criterion::CriterionKind;
pub use data::{Compressed, Matrix, Table, Targets};
pub use error::{Error, Result};
pub use forest::{Bagging, Draw, Forest, Task};
pub use grow::Settings;
pub use run::Runner;
pub use tree::Tree;
pub use value::{Shape, Share};

pub const MAX_ROWS: usize = 1 << 29;
pub const MAX_COLUMNS: usize = 1 << 28;
pub const MAX_CLASSES: usize = 1 << 20;
pub const MAX_LEVELS: usize = 1 << 24;
/// Leaves room to add up the values of any number of trees.
pub const MAX_TARGET: f64 = 1e300;

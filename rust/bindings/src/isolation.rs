//! Isolation forests.
#![allow(non_snake_case)]

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rforest_core::error::collected;
use rforest_core::isolation::{self, Draws};
use rforest_core::random::NumpyRandom;

use crate::call::{run, run_counting};
use crate::forest::{Forest, Vector};
use crate::input::{Bagging, Matrix, copied};

#[pyfunction]
#[pyo3(signature = (X, bagging, max_features, labels, threads, progress=None))]
fn isolate(
    py: Python,
    X: Matrix,
    bagging: Bagging,
    max_features: usize,
    labels: Vec<(u32, f64)>,
    threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Forest> {
    let (matrix, bagging) = (X.view()?, bagging.to_core()?);
    let forest = run_counting(py, threads, bagging.seeds.len(), progress.as_ref(), |runner| {
        isolation::grow(&matrix, &Draws::new(&bagging, matrix.columns(), max_features)?, &labels, runner)
    })?;
    Ok(Forest(forest))
}

#[pyfunction]
fn isolation_draws<'py>(
    py: Python<'py>,
    bagging: Bagging,
    n_features: usize,
    max_features: usize,
    threads: usize,
) -> PyResult<Vec<[Vector<'py, i64>; 2]>> {
    let bagging = bagging.to_core()?;
    let drawn = run(py, threads, |runner| {
        let (draws, trees) = (Draws::new(&bagging, n_features, max_features)?, bagging.seeds.len());
        runner.map(trees, trees.saturating_mul(4000 + 20 * draws.size), |(): &mut (), tree, progress| {
            let (drawn, widen) = (draws.of_tree(tree, progress)?, |narrow: Vec<u32>| {
                collected(narrow.into_iter().map(i64::from))
            });
            Ok([widen(drawn.columns)?, widen(drawn.rows)?])
        })
    })?;
    Ok(drawn.into_iter().map(|lists| lists.map(|list| list.into_pyarray(py))).collect())
}

#[pyfunction]
fn average_path_length(rows: f64) -> f64 {
    isolation::average_path_length(rows)
}

#[pyfunction]
fn skip_words<'py>(
    py: Python<'py>,
    key: PyReadonlyArray1<u32>,
    position: usize,
    count: usize,
) -> PyResult<(Vector<'py, u32>, usize)> {
    let key = copied(&key)?;
    let (key, position) = run(py, 1, |runner| {
        runner.once(|progress| NumpyRandom::state_after(&key, position, count, progress))
    })?;
    Ok((PyArray1::from_slice(py, &key), position))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(average_path_length, module)?)?;
    module.add_function(wrap_pyfunction!(isolate, module)?)?;
    module.add_function(wrap_pyfunction!(isolation_draws, module)?)?;
    module.add_function(wrap_pyfunction!(skip_words, module)?)
}

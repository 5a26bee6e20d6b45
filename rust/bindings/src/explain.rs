//! SHAP values and permutation importance.
#![allow(non_snake_case)]

use numpy::{IntoPyArray, PyArray2, PyArray3, PyReadonlyArray1};
use pyo3::prelude::*;
use rforest_core::explain::{self, Shuffles};

use crate::call::run;
use crate::forest::{Forest, Vector, shaped, voting};
use crate::input::{Bagging, Matrix, copied, rows};

pub type Table<'py, T> = Bound<'py, PyArray2<T>>;
pub type Cube<'py, T> = Bound<'py, PyArray3<T>>;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fingerprint, module)?)?;
    module.add_function(wrap_pyfunction!(permutation_importance, module)?)?;
    module.add_function(wrap_pyfunction!(predict_shuffled, module)?)?;
    module.add_function(wrap_pyfunction!(shap_values, module)?)
}

#[pyfunction]
#[pyo3(signature = (X, targets, threads, by_column=false))]
fn fingerprint(
    py: Python,
    X: Matrix,
    targets: Matrix,
    threads: usize,
    by_column: bool,
) -> PyResult<(u64, u64)> {
    let (matrix, targets) = (X.view()?, targets.view()?);
    run(py, threads, |runner| {
        Ok((
            explain::fingerprint(&matrix, by_column, runner)?,
            explain::fingerprint_targets(&targets, runner)?,
        ))
    })
}

#[pyfunction]
#[pyo3(signature = (forest, X, threads, hard, derived_from=Vec::new()))]
fn shap_values<'py>(
    py: Python<'py>,
    forest: &Forest,
    X: Matrix,
    threads: usize,
    hard: bool,
    derived_from: Vec<usize>,
) -> PyResult<(Cube<'py, f64>, Vector<'py, f64>)> {
    let matrix = X.view()?;
    let shap = run(py, threads, |runner| {
        explain::shap_values(&forest.0, &matrix, &derived_from, voting(hard), runner)
    })?;
    let values =
        shaped(shap.values, (matrix.rows(), matrix.columns() - derived_from.len(), shap.base.len()))?;
    Ok((values.into_pyarray(py), shap.base.into_pyarray(py)))
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
fn permutation_importance<'py>(
    py: Python<'py>,
    forest: &Forest,
    X: Matrix,
    targets: Matrix,
    weights: Option<PyReadonlyArray1<f64>>,
    bagging: Bagging,
    seeds: PyReadonlyArray1<u32>,
    repeats: usize,
    threads: usize,
) -> PyResult<Table<'py, f64>> {
    let (matrix, targets, weights) = (X.view()?, targets.view()?, weights.as_ref().map(copied).transpose()?);
    let shuffles = Shuffles { bagging: &bagging.to_core()?, seeds: &copied(&seeds)?, repeats };
    let falls = run(py, threads, |runner| {
        explain::permutation_importance(&forest.0, &matrix, &targets, weights.as_deref(), &shuffles, runner)
    })?;
    let shape = (falls.len() / matrix.columns().max(1), matrix.columns());
    Ok(shaped(falls, shape)?.into_pyarray(py))
}

#[pyfunction]
fn predict_shuffled<'py>(
    forest: Bound<'py, Forest>,
    X: Matrix,
    threads: usize,
    hard: bool,
    bagging: Bagging,
    ring: PyReadonlyArray1<i64>,
    features: (usize, usize),
) -> PyResult<Cube<'py, f64>> {
    let (py, forest, features) = (forest.py(), &forest.get().0, features.0..features.1);
    let (matrix, bagging, ring) = (X.view()?, bagging.to_core()?, rows(&ring)?);
    let shape = (ring.len(), features.len(), forest.shape().width());
    let values = run(py, threads, |runner| {
        explain::predict_shuffled(forest, &matrix, (&bagging, voting(hard)), &ring, features, runner)
    })?;
    Ok(shaped(values, shape)?.into_pyarray(py))
}

//! SHAP values, permutation importance and quantiles.
#![allow(non_snake_case)]

use numpy::{IntoPyArray, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use rforest_core::explain::{self, Shuffles};
use rforest_core::quantile;

use crate::call::run;
use crate::forest::{Forest, Vector, shaped, voting};
use crate::input::{Bagging, Matrix, copied};

type Table<'py, T> = Bound<'py, PyArray2<T>>;
type Cube<'py, T> = Bound<'py, PyArray3<T>>;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fingerprint, module)?)?;
    module.add_function(wrap_pyfunction!(leaf_targets, module)?)?;
    module.add_function(wrap_pyfunction!(permutation_importance, module)?)?;
    module.add_function(wrap_pyfunction!(predict_quantiles, module)?)?;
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
fn shap_values<'py>(
    py: Python<'py>,
    forest: &Forest,
    X: Matrix,
    threads: usize,
    hard: bool,
) -> PyResult<(Cube<'py, f64>, Vector<'py, f64>)> {
    let matrix = X.view()?;
    let shap = run(py, threads, |runner| explain::shap_values(&forest.0, &matrix, voting(hard), runner))?;
    let values = shaped(shap.values, (matrix.rows(), matrix.columns(), shap.base.len()))?;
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

type LeafTargetFields<'py> = (Table<'py, f64>, Vector<'py, u32>, Cube<'py, u32>, Vector<'py, f64>);

#[derive(FromPyObject)]
struct LeafTargets<'py> {
    targets: PyReadonlyArray2<'py, f64>,
    starts: PyReadonlyArray1<'py, u32>,
    ranks: PyReadonlyArray3<'py, u32>,
    cumulative: PyReadonlyArray1<'py, f64>,
}

#[pyfunction]
fn leaf_targets<'py>(
    py: Python<'py>,
    forest: &Forest,
    X: Matrix,
    targets: Matrix,
    weights: Option<PyReadonlyArray1<f64>>,
    threads: usize,
) -> PyResult<LeafTargetFields<'py>> {
    let (matrix, targets, weights) = (X.view()?, targets.view()?, weights.as_ref().map(copied).transpose()?);
    let noted = run(py, threads, |runner| {
        quantile::leaf_targets(&forest.0, &matrix, &targets, weights.as_deref(), runner)
    })?;
    let (outputs, rows) = (targets.columns(), noted.targets.len() / targets.columns());
    Ok((
        shaped(noted.targets, (outputs, rows))?.into_pyarray(py),
        noted.starts.into_pyarray(py),
        shaped(noted.ranks, (forest.0.trees().len(), outputs, rows))?.into_pyarray(py),
        noted.cumulative.into_pyarray(py),
    ))
}

#[pyfunction]
fn predict_quantiles<'py>(
    forest: &Forest,
    X: Matrix,
    threads: usize,
    leaf_targets: LeafTargets<'py>,
    quantiles: Vec<f64>,
) -> PyResult<Cube<'py, f64>> {
    let (py, matrix) = (leaf_targets.targets.py(), X.view()?);
    let noted = quantile::LeafTargets {
        targets: leaf_targets.targets.as_slice()?,
        starts: leaf_targets.starts.as_slice()?,
        ranks: leaf_targets.ranks.as_slice()?,
        cumulative: leaf_targets.cumulative.as_slice()?,
    };
    let found = run(py, threads, |runner| {
        quantile::predict_quantiles(&forest.0, &matrix, &noted, &quantiles, runner)
    })?;
    Ok(shaped(found, (matrix.rows(), forest.0.shape().outputs, quantiles.len()))?.into_pyarray(py))
}

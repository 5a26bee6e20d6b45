//! The training rows that share most leaves with new ones.
#![allow(non_snake_case)]

use numpy::IntoPyArray;
use pyo3::prelude::*;
use rforest_core::explain;

use crate::call::run;
use crate::explain::Table;
use crate::forest::{Forest, shaped};
use crate::input::Matrix;

#[pyfunction]
pub fn similar_rows<'py>(
    py: Python<'py>,
    forest: &Forest,
    X_train: Matrix,
    X: Matrix,
    k: usize,
    threads: usize,
) -> PyResult<(Table<'py, i64>, Table<'py, f64>)> {
    let (training, matrix) = (X_train.view()?, X.view()?);
    let found = run(py, threads, |runner| explain::similar_rows(&forest.0, &training, &matrix, k, runner))?;
    let shape = (matrix.rows(), k);
    Ok((shaped(found.rows, shape)?.into_pyarray(py), shaped(found.proximities, shape)?.into_pyarray(py)))
}

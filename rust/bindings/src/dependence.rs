//! Partial dependence.
#![allow(non_snake_case)]

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rforest_core::explain::{Axis, Dependence};

use crate::call::run;
use crate::forest::{Forest, Vector, voting};
use crate::input::{self, Matrix, copied};

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn partial_dependence<'py>(
    py: Python<'py>,
    forest: &Forest,
    X: Matrix,
    rows: PyReadonlyArray1<i64>,
    axes: Vec<(Vec<usize>, PyReadonlyArray2<f64>)>,
    individual: bool,
    weights: Option<PyReadonlyArray1<f64>>,
    threads: usize,
    hard: bool,
) -> PyResult<Vector<'py, f64>> {
    let (matrix, rows, weights) = (X.view()?, input::rows(&rows)?, weights.as_ref().map(copied).transpose()?);
    let axes: Vec<_> =
        axes.iter().map(|(features, values)| Axis { features, values: values.as_array() }).collect();
    let question =
        Dependence { forest: &forest.0, voting: voting(hard), matrix: &matrix, rows: &rows, axes: &axes };
    let means = run(py, threads, |runner| {
        if individual { question.individual(runner) } else { question.average(weights.as_deref(), runner) }
    })?;
    Ok(means.into_pyarray(py))
}

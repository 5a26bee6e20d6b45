//! The training rows in each leaf, and the quantiles that follow from them.
#![allow(non_snake_case)]

use numpy::{Element, IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use rforest_core::error::collected;
use rforest_core::{self as core, predict, quantile};

use crate::call::{run, to_python};
use crate::explain::{Cube, Table};
use crate::forest::{Forest, Vector, shaped};
use crate::input::{Matrix, copied};

type Arrays<'py> = (Table<'py, f64>, Vector<'py, u32>, Cube<'py, u32>, Vector<'py, f64>);

#[pyclass(frozen, module = "rforest._core")]
pub struct LeafRows {
    forest: core::Forest,
    rows: predict::LeafRows,
}

fn copy<T: Element + Copy>(py: Python, items: &[T]) -> PyResult<Vec<T>> {
    py.check_signals()?;
    collected(items.iter().copied()).map_err(to_python)
}

#[pymethods]
impl LeafRows {
    #[new]
    fn new(
        py: Python,
        forest: &Forest,
        X: Matrix,
        targets: Matrix,
        weights: Option<PyReadonlyArray1<f64>>,
        threads: usize,
    ) -> PyResult<Self> {
        let (matrix, targets, weights) =
            (X.view()?, targets.view()?, weights.as_ref().map(copied).transpose()?);
        let rows = run(py, threads, |runner| {
            predict::leaf_rows(&forest.0, &matrix, &targets, weights.as_deref(), runner)
        })?;
        Ok(Self { forest: forest.0.clone(), rows })
    }

    #[staticmethod]
    fn from_arrays(
        forest: &Forest,
        targets: PyReadonlyArray2<f64>,
        starts: PyReadonlyArray1<u32>,
        ranks: PyReadonlyArray3<u32>,
        cumulative: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let rows = predict::LeafRows {
            targets: copied(&targets)?,
            starts: copied(&starts)?,
            ranks: copied(&ranks)?,
            cumulative: copied(&cumulative)?,
        };
        Ok(Self { forest: forest.0.clone(), rows })
    }

    fn arrays<'py>(&self, py: Python<'py>) -> PyResult<Arrays<'py>> {
        let (rows, outputs) = (&self.rows, self.forest.shape().outputs);
        let len = rows.targets.len() / outputs;
        Ok((
            shaped(copy(py, &rows.targets)?, (outputs, len))?.into_pyarray(py),
            copy(py, &rows.starts)?.into_pyarray(py),
            shaped(copy(py, &rows.ranks)?, (self.forest.trees().len(), outputs, len))?.into_pyarray(py),
            copy(py, &rows.cumulative)?.into_pyarray(py),
        ))
    }

    fn quantiles<'py>(
        &self,
        py: Python<'py>,
        X: Matrix,
        threads: usize,
        quantiles: Vec<f64>,
    ) -> PyResult<Cube<'py, f64>> {
        let matrix = X.view()?;
        let found = run(py, threads, |runner| {
            quantile::predict_quantiles(&self.forest, &matrix, &self.rows, &quantiles, runner)
        })?;
        Ok(shaped(found, (matrix.rows(), self.forest.shape().outputs, quantiles.len()))?.into_pyarray(py))
    }
}

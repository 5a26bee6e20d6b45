//! The training rows in each leaf, and the quantiles and survival curves that follow from them.
#![allow(non_snake_case)]

use numpy::{Element, IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use rforest_core::error::collected;
use rforest_core::{self as core, predict, quantile, survival};

use crate::call::{run, to_python};
use crate::explain::{Cube, Table};
use crate::forest::{Forest, Vector, shaped};
use crate::input::{Bagging, Matrix, copied};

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
            predict::leaf_rows(&forest.0, &matrix, &targets, weights.as_deref(), None, runner)
        })?;
        Ok(Self { forest: forest.0.clone(), rows })
    }

    #[staticmethod]
    fn of_bags(
        py: Python,
        forest: &Forest,
        X: Matrix,
        signed_times: PyReadonlyArray2<f64>,
        bagging: Bagging,
        threads: usize,
    ) -> PyResult<Self> {
        let (matrix, times, bagging) = (X.view()?, copied(&signed_times)?, bagging.to_core()?);
        let rows =
            run(py, threads, |runner| survival::leaf_outcomes(&forest.0, &matrix, &times, &bagging, runner))?;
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
        let (len, trees) = (rows.targets.len() / outputs, self.forest.trees().len());
        Ok((
            shaped(copy(py, &rows.targets)?, (outputs, len))?.into_pyarray(py),
            copy(py, &rows.starts)?.into_pyarray(py),
            shaped(copy(py, &rows.ranks)?, (trees, outputs, rows.ranks.len() / trees / outputs))?
                .into_pyarray(py),
            copy(py, &rows.cumulative)?.into_pyarray(py),
        ))
    }

    fn curves<'py>(
        &self,
        py: Python<'py>,
        X: Matrix,
        threads: usize,
        times: PyReadonlyArray1<u32>,
        hazard: bool,
    ) -> PyResult<Table<'py, f64>> {
        let (matrix, times) = (X.view()?, copied(&times)?);
        let curve = if hazard { survival::Curve::CumulativeHazard } else { survival::Curve::Survival };
        let found = run(py, threads, |runner| {
            survival::predict_curves(&self.forest, &matrix, &self.rows, curve, &times, runner)
        })?;
        Ok(shaped(found, (matrix.rows(), times.len()))?.into_pyarray(py))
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

//! Fitted trees, and their predictions.
#![allow(non_snake_case)]

use std::collections::HashMap;

use numpy::ndarray::{Array, Dimension, IntoDimension, Ix2, Ix3};
use numpy::{Element, IntoPyArray, PyArray, PyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use rforest_core::predict::Voting;
use rforest_core::{self as core, Tree};

use crate::arrays;
use crate::call::{run, to_python};
use crate::input::{Bagging, Matrix, copied};

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;
type Output<'py, T, D> = PyResult<Bound<'py, PyArray<T, D>>>;

#[pyclass(frozen, module = "rforest._core")]
pub struct Forest(pub core::Forest);

pub fn shaped<T: Element, D: Dimension>(
    items: Vec<T>,
    shape: impl IntoDimension<Dim = D>,
) -> PyResult<Array<T, D>> {
    Array::from_shape_vec(shape.into_dimension(), items)
        .map_err(|error| PyValueError::new_err(error.to_string()))
}

pub fn voting(hard: bool) -> Voting {
    if hard { Voting::Hard } else { Voting::Soft }
}

impl Forest {
    fn tree(&self, index: usize) -> PyResult<&Tree> {
        self.0
            .trees()
            .get(index)
            .map(AsRef::as_ref)
            .ok_or_else(|| PyIndexError::new_err(format!("there is no tree {index}")))
    }

    fn per_tree<'py>(&self, py: Python<'py>, number: impl Fn(&Tree) -> usize) -> Vector<'py, i64> {
        PyArray1::from_iter(py, self.0.trees().iter().map(|tree| number(tree) as i64))
    }
}

#[pymethods]
impl Forest {
    fn __len__(&self) -> usize {
        self.0.trees().len()
    }

    fn select(&self, start: usize, stop: usize) -> PyResult<Self> {
        self.0.select(start..stop).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn join(forests: Vec<Bound<Self>>) -> PyResult<Self> {
        let trees = forests.iter().flat_map(|forest| forest.get().0.trees()).cloned().collect();
        core::Forest::new(trees).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn from_arrays(
        trees: Vec<arrays::TreeArrays>,
        n_features: usize,
        n_classes: Option<Vec<usize>>,
        criterion: &str,
    ) -> PyResult<Self> {
        arrays::to_forest(&trees, n_features, n_classes, criterion).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn from_bytes(py: Python, data: &[u8], threads: usize) -> PyResult<Self> {
        run(py, threads, |runner| core::Forest::new(core::format::read(data, runner)?)).map(Self)
    }

    fn to_bytes<'py>(&self, py: Python<'py>, threads: usize) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = run(py, threads, |runner| core::format::write(self.0.trees(), runner))?;
        // Unlike `PyBytes::new`, this reports a lack of memory.
        PyBytes::new_with(py, bytes.len(), |copy| {
            copy.copy_from_slice(&bytes);
            Ok(())
        })
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
        Ok((this.getattr("from_bytes")?, (this.get().to_bytes(this.py(), 1)?, 1)))
    }

    fn shape(&self) -> (usize, usize, Vec<usize>) {
        let shape = self.0.shape();
        (shape.features, shape.outputs, shape.classes.clone())
    }

    #[pyo3(signature = (X, threads, hard=false))]
    fn predict<'py>(&self, py: Python<'py>, X: Matrix, threads: usize, hard: bool) -> Output<'py, f64, Ix2> {
        let matrix = X.view()?;
        let means = run(py, threads, |runner| self.0.predict(&matrix, voting(hard), runner))?;
        Ok(shaped(means, (matrix.rows(), self.0.shape().width()))?.into_pyarray(py))
    }

    #[pyo3(signature = (X, threads, hard=false))]
    fn predict_classes<'py>(
        &self,
        py: Python<'py>,
        X: Matrix,
        threads: usize,
        hard: bool,
    ) -> Output<'py, i64, Ix2> {
        let matrix = X.view()?;
        let classes = run(py, threads, |runner| self.0.predict_classes(&matrix, voting(hard), runner))?;
        Ok(shaped(classes, (matrix.rows(), self.0.shape().outputs))?.into_pyarray(py))
    }

    #[pyo3(signature = (X, stages, threads, hard=false, out_of_bag=None))]
    fn predict_stages<'py>(
        &self,
        py: Python<'py>,
        X: Matrix,
        stages: Vec<usize>,
        threads: usize,
        hard: bool,
        out_of_bag: Option<Bagging>,
    ) -> Output<'py, f64, Ix3> {
        let (matrix, bagging) = (X.view()?, out_of_bag.as_ref().map(Bagging::to_core).transpose()?);
        let means = run(py, threads, |runner| {
            self.0.predict_stages(&matrix, &stages, voting(hard), bagging.as_ref(), runner)
        })?;
        Ok(shaped(means, (matrix.rows(), stages.len(), self.0.shape().width()))?
            .permuted_axes([1, 0, 2])
            .into_pyarray(py))
    }

    #[pyo3(signature = (X, threads, means, out_of_bag=None))]
    fn spreads<'py>(
        &self,
        py: Python<'py>,
        X: Matrix,
        threads: usize,
        means: PyReadonlyArray2<f64>,
        out_of_bag: Option<Bagging>,
    ) -> Output<'py, f64, Ix2> {
        let (matrix, means) = (X.view()?, copied(&means)?);
        let bagging = out_of_bag.as_ref().map(Bagging::to_core).transpose()?;
        let spreads = run(py, threads, |runner| self.0.spreads(&matrix, &means, bagging.as_ref(), runner))?;
        Ok(shaped(spreads, (matrix.rows(), self.0.shape().width()))?.into_pyarray(py))
    }

    fn predict_trees<'py>(&self, py: Python<'py>, X: Matrix, threads: usize) -> Output<'py, f64, Ix3> {
        let matrix = X.view()?;
        let values = run(py, threads, |runner| self.0.predict_trees(&matrix, runner))?;
        Ok(shaped(values, (matrix.rows(), self.__len__(), self.0.shape().outputs))?
            .permuted_axes([1, 0, 2])
            .into_pyarray(py))
    }

    fn apply<'py>(&self, py: Python<'py>, X: Matrix, threads: usize) -> Output<'py, i64, Ix2> {
        let matrix = X.view()?;
        let leaves = run(py, threads, |runner| self.0.apply(&matrix, runner))?;
        Ok(shaped(leaves, (matrix.rows(), self.__len__()))?.into_pyarray(py))
    }

    fn leaf_columns<'py>(&self, py: Python<'py>, X: Matrix, threads: usize) -> Output<'py, i64, Ix2> {
        let matrix = X.view()?;
        let columns = run(py, threads, |runner| {
            let (_, places) = self.0.leaves_by_id(runner)?;
            self.0.name_leaves(&matrix, runner, |tree, leaf| places[tree][leaf])
        })?;
        Ok(shaped(columns, (matrix.rows(), self.__len__()))?.into_pyarray(py))
    }

    fn leaf_ids<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, i64>> {
        Ok(run(py, 1, |runner| self.0.leaves_by_id(runner))?.0.into_pyarray(py))
    }

    fn decision_path<'py>(
        &self,
        py: Python<'py>,
        X: Matrix,
        threads: usize,
    ) -> PyResult<(Vector<'py, i64>, Vector<'py, i64>, Vector<'py, i64>)> {
        let matrix = X.view()?;
        let paths = run(py, threads, |runner| self.0.decision_paths(&matrix, runner))?;
        Ok((
            paths.indptr.into_pyarray(py),
            paths.indices.into_pyarray(py),
            paths.tree_starts.into_pyarray(py),
        ))
    }

    fn importances<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, f64>> {
        Ok(self.0.importances().map_err(to_python)?.into_pyarray(py))
    }

    fn depths<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        self.per_tree(py, Tree::depth)
    }

    fn visits(&self) -> PyResult<f64> {
        self.0.trees().iter().map(|tree| tree.visits()).sum::<core::Result<_>>().map_err(to_python)
    }

    fn leaf_counts<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        self.per_tree(py, Tree::leaf_count)
    }

    fn tree_arrays<'py>(&self, py: Python<'py>, tree: usize) -> PyResult<Bound<'py, PyDict>> {
        let tree = self.tree(tree)?;
        arrays::to_dict(py, &run(py, 1, |_| tree.expand())?, tree.width())
    }

    fn level_orders<'py>(&self, py: Python<'py>, tree: usize) -> PyResult<HashMap<u32, Vector<'py, f64>>> {
        let orders = self.tree(tree)?.parts().orders.iter();
        Ok(orders
            .map(|order| {
                (order.feature, PyArray1::from_iter(py, order.places.iter().copied().map(f64::from)))
            })
            .collect())
    }

    fn pruning_path<'py>(
        &self,
        py: Python<'py>,
        tree: usize,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
        let tree = self.tree(tree)?;
        let (alphas, impurities) = run(py, 1, |runner| tree.pruning_path(runner))?;
        Ok((alphas.into_pyarray(py), impurities.into_pyarray(py)))
    }
}

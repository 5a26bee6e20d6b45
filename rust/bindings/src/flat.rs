//! A forest as the lists that ONNX takes.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rforest_core::flat;

use crate::call::run;
use crate::forest::{Forest, Vector, voting};

#[pyclass(frozen, module = "rforest._core")]
pub struct Flattener(flat::Flattener);

#[pymethods]
impl Flattener {
    #[new]
    fn new(py: Python, forest: &Forest, hard: bool) -> PyResult<Self> {
        let forest = forest.0.clone();
        run(py, 1, |runner| runner.once(|progress| flat::Flattener::new(forest, voting(hard), progress)))
            .map(Self)
    }

    #[getter]
    fn most_entries(&self) -> usize {
        self.0.most_entries
    }

    #[getter]
    fn whole_votes(&self) -> bool {
        self.0.whole_votes
    }

    #[getter]
    fn adds_in_any_order(&self) -> bool {
        self.0.adds_in_any_order()
    }

    #[getter]
    fn reordered(&self) -> Vec<(u32, usize)> {
        self.0.reordered.clone()
    }

    fn flatten<'py>(&self, py: Python<'py>, start: usize, stop: usize) -> PyResult<[Bound<'py, PyDict>; 2]> {
        let flat = run(py, 1, |runner| runner.once(|progress| self.0.flatten(start..stop, progress)))?;
        let ([left, right], [left_leaves, right_leaves]) = (flat.children, flat.to_leaves);
        let (trees, table) = (PyDict::new(py), PyDict::new(py));
        trees.set_item("tree_roots", flat.roots.into_pyarray(py))?;
        trees.set_item("nodes_featureids", flat.columns.into_pyarray(py))?;
        trees.set_item("nodes_splits", flat.thresholds.into_pyarray(py))?;
        trees.set_item("nodes_missing_value_tracks_true", flat.missing_left.into_pyarray(py))?;
        trees.set_item("nodes_truenodeids", left.into_pyarray(py))?;
        trees.set_item("nodes_trueleafs", left_leaves.into_pyarray(py))?;
        trees.set_item("nodes_falsenodeids", right.into_pyarray(py))?;
        trees.set_item("nodes_falseleafs", right_leaves.into_pyarray(py))?;
        trees.set_item("leaf_targetids", flat.targets.into_pyarray(py))?;
        trees.set_item("leaf_weights", flat.weights.into_pyarray(py))?;
        table.set_item("lengths", flat.lengths.into_pyarray(py))?;
        table.set_item("indices", flat.indices.into_pyarray(py))?;
        table.set_item("numbers", flat.numbers.into_pyarray(py))?;
        Ok([trees, table])
    }

    fn places<'py>(&self, py: Python<'py>, start: usize, stop: usize) -> PyResult<Vector<'py, f32>> {
        Ok(run(py, 1, |runner| runner.once(|progress| self.0.places(start..stop, progress)))?
            .into_pyarray(py))
    }
}

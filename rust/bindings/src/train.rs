//! Ranking and growth.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use rforest_core::error::collected;
use rforest_core::forest::{Boosted, Boosting};
use rforest_core::random::NumpyRandom;
use rforest_core::{self as core, Targets};

use crate::call::{run, run_counting, run_reporting, tell, to_python};
use crate::forest::{Forest, shaped};
use crate::input::{Bagging, Matrix, copied, rows, settings};

#[pyclass(frozen, module = "rforest._core")]
pub struct Table(pub core::Table);

#[pymethods]
impl Table {
    #[new]
    #[allow(non_snake_case)]
    fn new(py: Python, X: Matrix, categorical: Vec<usize>, threads: usize) -> PyResult<Self> {
        let matrix = X.view()?;
        run(py, threads, |runner| core::Table::new(&matrix, &categorical, runner)).map(Self)
    }
}

#[derive(FromPyObject)]
pub struct Task<'py> {
    table: Bound<'py, Table>,
    targets: Bound<'py, PyAny>,
    n_classes: Option<Vec<usize>>,
    #[pyo3(from_py_with = settings)]
    settings: core::Settings,
    bagging: Bagging<'py>,
    rows: Option<PyReadonlyArray1<'py, i64>>,
    leaf_budgets: Option<Vec<usize>>,
}

enum OwnedTargets<'a> {
    Classes(Vec<i32>, &'a [usize]),
    Numbers(Vec<f64>, usize),
}

impl Task<'_> {
    fn targets(&self) -> PyResult<OwnedTargets<'_>> {
        if let Some(sizes) = &self.n_classes {
            return Ok(OwnedTargets::Classes(
                copied(&self.targets.extract::<PyReadonlyArray2<i32>>()?)?,
                sizes,
            ));
        }
        let numbers = self.targets.extract::<PyReadonlyArray2<f64>>()?;
        Ok(OwnedTargets::Numbers(copied(&numbers)?, numbers.shape()[1]))
    }

    fn to_core<'a>(&'a self, targets: &'a OwnedTargets) -> PyResult<core::Task<'a>> {
        Ok(core::Task {
            table: &self.table.get().0,
            targets: match targets {
                OwnedTargets::Classes(classes, sizes) => Targets::Classes(classes, sizes),
                OwnedTargets::Numbers(numbers, outputs) => Targets::Numbers(numbers, *outputs),
            },
            settings: self.settings.clone(),
            bagging: self.bagging.to_core()?,
            rows: self.rows.as_ref().map(rows).transpose()?,
            leaf_budgets: self.leaf_budgets.clone(),
        })
    }
}

#[pyfunction]
#[pyo3(signature = (tasks, threads, progress=None))]
pub fn grow(
    py: Python,
    tasks: Vec<Task>,
    threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<Vec<Forest>>> {
    let targets = tasks.iter().map(Task::targets).collect::<PyResult<Vec<_>>>()?;
    let tasks = tasks
        .iter()
        .zip(&targets)
        .map(|(task, targets)| task.to_core(targets))
        .collect::<PyResult<Vec<_>>>()?;
    let trees = tasks.iter().map(|task| task.bagging.seeds.len()).sum();
    let forests =
        run_counting(py, threads, trees, progress.as_ref(), |runner| core::forest::grow(&tasks, runner))?;
    Ok(forests.into_iter().map(|forests| forests.into_iter().map(Forest).collect()).collect())
}

/// The task's own settings are those of the first round, and `later` those of the next ones.
#[pyfunction]
#[pyo3(signature = (task, X, later, pace, threads, progress=None))]
#[allow(non_snake_case)]
pub fn boost<'py>(
    task: Task<'py>,
    X: Matrix,
    later: Vec<Bound<PyAny>>,
    pace: (f64, f64, usize),
    threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Option<(Forest, Bound<'py, PyArray2<f64>>)>> {
    let (py, targets, matrix, (rate, ridge, patience)) = (task.table.py(), task.targets()?, X.view()?, pace);
    let core::Task { table, targets, settings: first, bagging, .. } = task.to_core(&targets)?;
    let settings = [Ok(first)].into_iter().chain(later.iter().map(settings)).collect::<PyResult<_>>()?;
    let boosting = Boosting { table, targets, settings, bagging, rate, ridge, patience };
    let report = |py: Python, trees: usize| tell(py, progress.as_ref(), trees);
    let boosted =
        run_reporting(py, threads, report, |runner| core::forest::boost(&boosting, &matrix, runner))?;
    let Some(Boosted { forest, held_out }) = boosted else { return Ok(None) };
    let held_out = shaped(held_out, (matrix.rows(), forest.shape().width()))?;
    Ok(Some((Forest(forest), held_out.into_pyarray(py))))
}

#[pyfunction]
pub fn draw_seeds(py: Python<'_>, seed: u32, count: usize) -> PyResult<Bound<'_, PyArray1<u32>>> {
    let mut random = NumpyRandom::new(seed);
    Ok(collected((0..count).map(|_| random.seed())).map_err(to_python)?.into_pyarray(py))
}

//! The rows that each tree sees, and those that it does not.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use rforest_core::error::{Result, collected};
use rforest_core::forest::{Bags, SampledSets};
use rforest_core::run::Progress;

use crate::call::{run, to_python};
use crate::forest::Vector;
use crate::input::{Bagging, rows};

type Sets<'py> = Vec<Vector<'py, i64>>;

fn widen(rows: Vec<u32>) -> Result<Vec<i64>> {
    collected(rows.into_iter().map(i64::from))
}

fn per_tree<'py>(
    py: Python<'py>,
    bagging: Bagging,
    threads: usize,
    list: impl Fn(&Bags, usize, &Progress) -> Result<Vec<u32>> + Send + Sync,
) -> PyResult<Sets<'py>> {
    let bagging = bagging.to_core()?;
    let sets = run(py, threads, |runner| {
        let (bags, trees) = (bagging.bags()?, bagging.seeds.len());
        let work = (0..trees).map(|tree| 4000 + 4 * bags.size(tree)).fold(0, usize::saturating_add);
        runner.map(trees, work, |(): &mut (), tree, progress| widen(list(&bags, tree, progress)?))
    })?;
    Ok(sets.into_iter().map(|rows| rows.into_pyarray(py)).collect())
}

#[pyfunction]
pub fn bag_rows<'py>(py: Python<'py>, bagging: Bagging, threads: usize) -> PyResult<Sets<'py>> {
    per_tree(py, bagging, threads, |bags, tree, progress| bags.rows(tree, progress))
}

#[pyfunction]
pub fn out_of_bag_rows<'py>(py: Python<'py>, bagging: Bagging, threads: usize) -> PyResult<Sets<'py>> {
    let rows = bagging.n_rows;
    per_tree(py, bagging, threads, |bags, tree, progress| bags.out_of_bag(tree, progress)?.list(rows))
}

#[pyfunction]
pub fn list_splits<'py>(
    splits: Bound<'py, PyAny>,
    n_rows: usize,
) -> PyResult<(Sets<'py>, Option<Sets<'py>>)> {
    let mut listed = SampledSets::new(n_rows);
    for split in splits.try_iter()? {
        splits.py().check_signals()?;
        let (train, test): (PyReadonlyArray1<i64>, Option<PyReadonlyArray1<i64>>) = split?.extract()?;
        listed.push(rows(&train)?, test.as_ref().map(rows).transpose()?.as_deref()).map_err(to_python)?;
    }
    let (train, test) = listed.finish().map_err(to_python)?;
    let arrays = |sets: Vec<_>| {
        sets.into_iter()
            .map(|rows| Ok(widen(rows).map_err(to_python)?.into_pyarray(splits.py())))
            .collect::<PyResult<_>>()
    };
    Ok((arrays(train)?, test.map(arrays).transpose()?))
}

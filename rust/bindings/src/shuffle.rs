//! numpy's shuffle, for the splitters.

use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use rforest_core::random::NumpyRandom;
use rforest_core::shuffle;

use crate::call::run;
use crate::forest::shaped;

#[pyclass(module = "rforest._core")]
pub struct Shuffler(NumpyRandom);

#[pymethods]
impl Shuffler {
    #[new]
    fn new(seed: u32) -> Self {
        Self(NumpyRandom::new(seed))
    }

    fn tails<'py>(
        &mut self,
        py: Python<'py>,
        n_rows: usize,
        keep: usize,
        count: usize,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let tails = run(py, 1, |runner| shuffle::tails(&mut self.0, n_rows, keep, count, runner))?;
        Ok(shaped(tails, (count, keep))?.into_pyarray(py))
    }
}

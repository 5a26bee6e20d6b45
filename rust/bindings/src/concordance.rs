//! The concordance index.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use rforest_core::survival;

use crate::call::run;
use crate::input::copied;

#[pyfunction]
pub fn concordance(
    py: Python,
    signed_times: PyReadonlyArray1<f64>,
    risks: PyReadonlyArray1<f64>,
    weights: PyReadonlyArray1<f64>,
    tolerance: f64,
) -> PyResult<f64> {
    let (times, risks, weights) = (copied(&signed_times)?, copied(&risks)?, copied(&weights)?);
    run(py, 1, |runner| survival::concordance(&times, &risks, &weights, tolerance, runner))
}

//! The fit of a calibration.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rforest_core::calibration::{self, Softmax, TERMS, Votes};

use crate::call::run;
use crate::input::copied;

#[pyfunction]
pub fn fit_softmax(
    py: Python,
    terms: Vec<PyReadonlyArray2<f64>>,
    classes: PyReadonlyArray1<i32>,
    weights: PyReadonlyArray1<f64>,
    prior: (Vec<f64>, Vec<f64>),
    threads: usize,
) -> PyResult<(Vec<f64>, Vec<f64>)> {
    let terms = terms.iter().map(|term| term.as_slice()).collect::<Result<Vec<_>, _>>()?;
    let votes = Votes { terms: &terms, classes: &copied(&classes)?, weights: &copied(&weights)? };
    let slopes = std::array::from_fn::<_, TERMS, _>(|term| prior.0.get(term).copied().unwrap_or(0.0));
    let prior = Softmax { slopes, intercepts: prior.1 };
    let found = run(py, threads, |runner| calibration::fit(&votes, &prior, runner))?;
    Ok((found.slopes[..terms.len()].to_vec(), found.intercepts))
}

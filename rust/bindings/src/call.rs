//! The one way into the core: without the GIL, with Ctrl-C, and with errors as Python exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rforest_core::{Error, Result, Runner};

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::OutOfMemory => PyMemoryError::new_err("rforest could not allocate the memory that it needs"),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

pub fn run<T: Send>(
    py: Python,
    threads: usize,
    job: impl FnOnce(&Runner) -> Result<T> + Send,
) -> PyResult<T> {
    run_reporting(py, threads, |_, _| Ok(()), job)
}

/// Tells `progress` of finished trees, until all `trees` are told.
pub fn run_counting<T: Send>(
    py: Python,
    threads: usize,
    trees: usize,
    progress: Option<&Py<PyAny>>,
    job: impl FnOnce(&Runner) -> Result<T> + Send,
) -> PyResult<T> {
    let unreported = AtomicUsize::new(trees);
    let report = |py: Python, finished: usize| {
        unreported.fetch_sub(finished, Relaxed);
        tell(py, progress, finished)
    };
    let grown = run_reporting(py, threads, report, job)?;
    report(py, unreported.load(Relaxed))?;
    Ok(grown)
}

pub fn tell(py: Python, progress: Option<&Py<PyAny>>, trees: usize) -> PyResult<()> {
    progress.map_or(Ok(()), |progress| progress.call1(py, (trees,)).map(drop))
}

/// Also calls `report` now and then, with the number of jobs finished since the last time.
pub fn run_reporting<T: Send>(
    py: Python,
    threads: usize,
    report: impl Fn(Python, usize) -> PyResult<()> + Sync,
    job: impl FnOnce(&Runner) -> Result<T> + Send,
) -> PyResult<T> {
    let raised = OnceLock::new();
    let poll = |finished| {
        Python::attach(|py| py.check_signals().and_then(|()| report(py, finished)))
            .map_err(|error| raised.set(error))
            .is_ok()
    };
    // PyO3 would raise a panic as a `BaseException`, which `except Exception` lets through.
    let outcome = py.detach(|| catch_unwind(AssertUnwindSafe(|| job(&Runner::polling(threads, &poll)))));
    match (raised.into_inner(), outcome) {
        (Some(error), _) => Err(error),
        (None, Ok(result)) => result.map_err(to_python),
        (None, Err(_)) => Err(PyRuntimeError::new_err(
            "rforest hit an internal error; was the input changed during the call?",
        )),
    }
}

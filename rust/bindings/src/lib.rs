//! The `rforest._core` module: borrows buffers, releases the GIL, maps errors and polls for Ctrl-C.

mod arrays;
mod bags;
mod calibration;
mod call;
mod concordance;
mod dependence;
mod explain;
mod flat;
mod forest;
mod input;
mod isolation;
mod leaf_rows;
mod shuffle;
mod similar;
mod train;

use pyo3::prelude::*;

/// Cores within the CPU affinity and the cgroup quota, which is rounded up.
#[pyfunction]
fn usable_cores() -> usize {
    num_cpus::get()
}

#[pyfunction]
fn instruction_sets() -> Vec<&'static str> {
    rforest_core::simd::instruction_sets()
}

#[pyfunction]
#[pyo3(signature = (instruction_set=None, strategy=None))]
fn force(instruction_set: Option<&str>, strategy: Option<&str>) -> PyResult<()> {
    rforest_core::simd::force(instruction_set)
        .and(rforest_core::split::force(strategy))
        .map_err(call::to_python)
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("MAX_ROWS", rforest_core::MAX_ROWS)?;
    module.add("MAX_COLUMNS", rforest_core::MAX_COLUMNS)?;
    module.add("MAX_LEVELS", rforest_core::MAX_LEVELS)?;
    module.add("MAX_TARGET", rforest_core::MAX_TARGET)?;
    module.add_class::<flat::Flattener>()?;
    module.add_class::<forest::Forest>()?;
    module.add_class::<leaf_rows::LeafRows>()?;
    module.add_class::<shuffle::Shuffler>()?;
    module.add_class::<train::Table>()?;
    module.add_function(wrap_pyfunction!(force, module)?)?;
    module.add_function(wrap_pyfunction!(instruction_sets, module)?)?;
    module.add_function(wrap_pyfunction!(usable_cores, module)?)?;
    module.add_function(wrap_pyfunction!(bags::bag_rows, module)?)?;
    module.add_function(wrap_pyfunction!(bags::list_splits, module)?)?;
    module.add_function(wrap_pyfunction!(bags::out_of_bag_rows, module)?)?;
    module.add_function(wrap_pyfunction!(calibration::fit_softmax, module)?)?;
    module.add_function(wrap_pyfunction!(train::boost, module)?)?;
    module.add_function(wrap_pyfunction!(concordance::concordance, module)?)?;
    module.add_function(wrap_pyfunction!(dependence::partial_dependence, module)?)?;
    module.add_function(wrap_pyfunction!(similar::similar_rows, module)?)?;
    module.add_function(wrap_pyfunction!(train::draw_seeds, module)?)?;
    module.add_function(wrap_pyfunction!(train::grow, module)?)?;
    isolation::register(module)?;
    explain::register(module)
}

//! Borrows Python's arrays, and reads the records of `rforest._spec`.

use numpy::{Element, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use rforest_core::error::collected;
use rforest_core::{self as core, Draw};

use crate::call::to_python;

pub enum Matrix<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
    U8(PyReadonlyArray2<'py, u8>),
    I32(PyReadonlyArray2<'py, i32>),
    I64(PyReadonlyArray2<'py, i64>),
    Sparse(Compressed<'py>),
}

#[derive(FromPyObject)]
pub struct Compressed<'py> {
    data: PyReadonlyArray1<'py, f64>,
    indices: PyReadonlyArray1<'py, i64>,
    indptr: PyReadonlyArray1<'py, i64>,
    shape: (usize, usize),
}

impl<'py> FromPyObject<'_, 'py> for Matrix<'py> {
    type Error = PyErr;

    // Not derived: that would build an exception for every type that does not match.
    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        fn dense<'py, T: Element>(object: &Bound<'py, PyAny>) -> Option<PyReadonlyArray2<'py, T>> {
            object.cast::<PyArray2<T>>().ok()?.try_readonly().ok()
        }
        let found = (dense(&object).map(Self::F64))
            .or_else(|| dense(&object).map(Self::F32))
            .or_else(|| dense(&object).map(Self::I64))
            .or_else(|| dense(&object).map(Self::I32))
            .or_else(|| dense(&object).map(Self::U8));
        found.map_or_else(|| object.extract().map(Self::Sparse), Ok)
    }
}

impl Matrix<'_> {
    pub fn view(&self) -> PyResult<core::Matrix<'_>> {
        Ok(match self {
            Self::F32(array) => core::Matrix::F32(array.as_array()),
            Self::F64(array) => core::Matrix::F64(array.as_array()),
            Self::U8(array) => core::Matrix::U8(array.as_array()),
            Self::I32(array) => core::Matrix::I32(array.as_array()),
            Self::I64(array) => core::Matrix::I64(array.as_array()),
            Self::Sparse(Compressed { data, indices, indptr, shape }) => {
                core::Matrix::Sparse(core::Compressed {
                    data: data.as_slice()?,
                    indices: indices.as_slice()?,
                    indptr: indptr.as_slice()?,
                    shape: *shape,
                })
            }
        })
    }
}

/// A copy, so that Python cannot change what has been checked.
pub fn copied<T: Element + Copy, D: numpy::ndarray::Dimension>(
    array: &numpy::PyReadonlyArray<T, D>,
) -> PyResult<Vec<T>> {
    let view = array.as_array();
    match view.as_slice() {
        Some(items) => collected(items.iter().copied()),
        None => collected(view.iter().copied()),
    }
    .map_err(to_python)
}

/// Row numbers. One out of range stays so, for the core to refuse.
pub fn rows(array: &PyReadonlyArray1<i64>) -> PyResult<Vec<u32>> {
    collected(array.as_array().iter().map(|&row| u32::try_from(row).unwrap_or(u32::MAX))).map_err(to_python)
}

/// Reads the core's settings from the attributes of the same names.
pub fn settings(object: &Bound<PyAny>) -> PyResult<core::Settings> {
    let criterion = object.getattr("criterion")?.extract::<String>()?.parse().map_err(to_python)?;
    macro_rules! read {
        ($($field:ident),*) => {
            core::Settings { criterion, $($field: object.getattr(intern!(object.py(), stringify!($field)))?.extract()?),* }
        };
    }
    Ok(read!(
        random_cuts,
        max_features,
        max_depth,
        max_leaf_nodes,
        min_samples_split,
        min_samples_leaf,
        min_weight_fraction_leaf,
        min_impurity_decrease,
        ccp_alpha,
        monotonic
    ))
}

#[derive(FromPyObject)]
pub struct Bagging<'py> {
    kind: String,
    pub n_rows: usize,
    seeds: PyReadonlyArray1<'py, u32>,
    size: usize,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    balance_classes: bool,
    train: Option<Vec<PyReadonlyArray1<'py, i64>>>,
    test: Option<Vec<PyReadonlyArray1<'py, i64>>>,
    parts: Option<PyReadonlyArray1<'py, u32>>,
    sizes: Vec<usize>,
}

impl Bagging<'_> {
    pub fn to_core(&self) -> PyResult<core::Bagging> {
        let sets = |sets: &Option<Vec<_>>| {
            sets.as_ref().map(|sets| sets.iter().map(rows).collect::<PyResult<Vec<_>>>()).transpose()
        };
        let parts = self.parts.as_ref().map(copied).transpose()?;
        let chance = self.size as f64 / self.n_rows as f64;
        let draw = match self.kind.as_str() {
            "single" => Draw::Single,
            "all" => Draw::All,
            kind @ ("bootstrap" | "subsample") if parts.is_some() => Draw::ByClass {
                classes: parts.unwrap_or_default(),
                sizes: self.sizes.clone(),
                replaces: kind == "bootstrap",
            },
            "coin" => Draw::Coin { chance, groups: parts },
            "folds" => Draw::Folds { chance, folds: parts.unwrap_or_default() },
            "bootstrap" => Draw::Bootstrap(self.size),
            "subsample" => Draw::Subsample(self.size),
            "given" => Draw::Given { train: sets(&self.train)?.unwrap_or_default(), test: sets(&self.test)? },
            kind => return Err(PyValueError::new_err(format!("there is no kind of bagging {kind:?}"))),
        };
        let weights = self.weights.as_ref().map(copied).transpose()?;
        Ok(core::Bagging {
            draw,
            rows: self.n_rows,
            seeds: copied(&self.seeds)?,
            weights,
            balance_classes: self.balance_classes,
        })
    }
}

//! Trees to and from the arrays of scikit-learn's `tree_`.

use std::sync::Arc;

use numpy::{Element, IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rforest_core::error::{collected, filled};
use rforest_core::tree::{Branch, Node, Nodes};
use rforest_core::{Forest, Result, Shape, Share, ensure};

use crate::call::to_python;
use crate::forest::shaped;

const NO_CHILD: i64 = -1;
const UNDEFINED: i8 = -2;

pub fn to_dict<'py>(py: Python<'py>, nodes: &Nodes, width: usize) -> PyResult<Bound<'py, PyDict>> {
    fn put<T: Element>(
        dict: &Bound<PyDict>,
        nodes: &Nodes,
        name: &str,
        field: impl Fn(&Node) -> T,
    ) -> PyResult<()> {
        dict.set_item(
            name,
            collected(nodes.nodes.iter().map(field)).map_err(to_python)?.into_pyarray(dict.py()),
        )
    }
    let dict = PyDict::new(py);
    put(&dict, nodes, "children_left", |node| {
        node.branch.map_or(NO_CHILD, |branch| branch.children[0].into())
    })?;
    put(&dict, nodes, "children_right", |node| {
        node.branch.map_or(NO_CHILD, |branch| branch.children[1].into())
    })?;
    put(&dict, nodes, "feature", |node| {
        node.branch.map_or(i64::from(UNDEFINED), |branch| branch.feature.into())
    })?;
    put(&dict, nodes, "threshold", |node| node.branch.map_or(UNDEFINED.into(), |branch| branch.threshold))?;
    put(&dict, nodes, "missing_go_to_left", |node| {
        u8::from(node.branch.is_some_and(|branch| !branch.missing_right))
    })?;
    put(&dict, nodes, "fine", |node| u8::from(node.branch.is_some_and(|branch| branch.fine)))?;
    put(&dict, nodes, "impurity", |node| node.impurity)?;
    put(&dict, nodes, "n_node_samples", |node| i64::from(node.rows))?;
    put(&dict, nodes, "weighted_n_node_samples", |node| node.weight)?;
    let mut values = filled(0.0, nodes.nodes.len() * width).map_err(to_python)?;
    for (id, value) in values.chunks_exact_mut(width).enumerate() {
        nodes.value(id).iter().for_each(|share| value[share.index as usize] = share.value);
    }
    dict.set_item("value", shaped(values, (nodes.nodes.len(), width))?.into_pyarray(py))?;
    Ok(dict)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct TreeArrays<'py> {
    children_left: PyReadonlyArray1<'py, i64>,
    children_right: PyReadonlyArray1<'py, i64>,
    feature: PyReadonlyArray1<'py, i64>,
    threshold: PyReadonlyArray1<'py, f64>,
    missing_go_to_left: PyReadonlyArray1<'py, u8>,
    impurity: PyReadonlyArray1<'py, f64>,
    n_node_samples: PyReadonlyArray1<'py, i64>,
    weighted_n_node_samples: PyReadonlyArray1<'py, f64>,
    value: PyReadonlyArray2<'py, f64>,
}

impl TreeArrays<'_> {
    fn to_nodes(&self, width: usize) -> Result<Nodes> {
        let [left, right, feature, rows] =
            [&self.children_left, &self.children_right, &self.feature, &self.n_node_samples]
                .map(|array| array.as_array());
        let [threshold, impurity, weight] =
            [&self.threshold, &self.impurity, &self.weighted_n_node_samples].map(|array| array.as_array());
        let (missing_left, values) = (self.missing_go_to_left.as_array(), self.value.as_array());
        let lengths = [
            right.len(),
            feature.len(),
            rows.len(),
            threshold.len(),
            impurity.len(),
            weight.len(),
            missing_left.len(),
            values.nrows(),
        ];
        ensure!(
            lengths.iter().all(|&len| len == left.len()) && values.ncols() == width,
            "the arrays of a tree differ in shape"
        );
        let narrow = |number: i64| u32::try_from(number).unwrap_or(u32::MAX);
        let (mut nodes, mut shares) = (Nodes::default(), Vec::new());
        for (id, value) in values.rows().into_iter().enumerate() {
            let branch = (left[id] != NO_CHILD).then(|| Branch {
                threshold: threshold[id],
                feature: narrow(feature[id]),
                children: [left[id], right[id]].map(narrow),
                missing_right: missing_left[id] == 0,
                fine: false,
            });
            Share::collect_non_zero(value.iter().copied(), &mut shares);
            nodes.push(
                Node { branch, rows: narrow(rows[id]), weight: weight[id], impurity: impurity[id] },
                &shares,
            )?;
        }
        Ok(nodes)
    }
}

pub fn to_forest(
    trees: &[TreeArrays],
    features: usize,
    classes: Option<Vec<usize>>,
    criterion: &str,
) -> Result<Forest> {
    let outputs =
        classes.as_ref().map_or_else(|| trees.first().map_or(0, |tree| tree.value.shape()[1]), Vec::len);
    let shape = Arc::new(Shape { features, outputs, classes: classes.unwrap_or_default() });
    let import = |arrays: &TreeArrays| {
        arrays.to_nodes(shape.width())?.import(&shape, criterion.parse()?).map(Arc::new)
    };
    Forest::new(trees.iter().map(import).collect::<Result<_>>()?)
}

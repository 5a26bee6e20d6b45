"""`tree_`: a fitted tree as scikit-learn's parallel arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from rforest import _core
from rforest._data.targets import stack_outputs
from rforest._model.fitted import Fitted
from rforest._model.threads import thread_count
from rforest._spec import Floats, Indices, Matrix

LEAF = -1


class Tree:
    """A read-only view of one fitted tree, with one array entry for each node. Node 0 is the root.

    Attributes
    ----------
    children_left, children_right : the ids of a node's children, or -1 at a leaf.
    feature, threshold : a row goes left if `row[feature] <= threshold`. Both are -2 at a leaf.
    missing_go_to_left : where a row goes if that feature is missing.
    fine : whether the split compares in float64. The others round the row to float32 first.
    level_orders : for each categorical feature that this tree reorders, the place of each label's code.
        That place, not the code, is compared with the threshold. The last stands for all later codes.
    value : nodes x outputs x classes: class fractions, or the predicted number.
    impurity, n_node_samples, weighted_n_node_samples : of the training rows that reach the node.
    """

    def __init__(self, fitted: Fitted) -> None:
        forest = fitted.forest
        self._forest, self._schema = forest, fitted.schema
        arrays = forest.tree_arrays(0)
        arrays["value"] = stack_outputs(arrays["value"], fitted.classes)
        # Predictions do not read these copies, so an edit must fail rather than seem to work.
        for array in arrays.values():
            array.flags.writeable = False
        self.children_left = arrays["children_left"]
        self.children_right = arrays["children_right"]
        self.feature = arrays["feature"]
        self.threshold = arrays["threshold"]
        self.missing_go_to_left = arrays["missing_go_to_left"]
        self.fine = arrays["fine"]
        self.value = arrays["value"]
        self.impurity = arrays["impurity"]
        self.n_node_samples = arrays["n_node_samples"]
        self.weighted_n_node_samples = arrays["weighted_n_node_samples"]
        self.level_orders = forest.level_orders(0)

        self.node_count = self.capacity = len(self.feature)
        self.n_leaves = (self.node_count + 1) // 2
        self.max_depth = int(forest.depths()[0])
        self.n_features = fitted.schema.n_features
        self.n_outputs = fitted.n_outputs
        counts = (
            [1] * self.n_outputs if fitted.classes is None else [len(labels) for labels in fitted.classes]
        )
        self.n_classes = np.array(counts, dtype=np.intp)
        self.max_n_classes = max(counts)

    def apply(self, X: Any) -> Indices:
        """The id of the leaf that each row reaches."""
        return self._forest.apply(self._schema.encode(X), thread_count(None))[:, 0]

    def decision_path(self, X: Any) -> Any:
        """Rows x nodes, as a scipy CSR matrix: 1 where the row passes through the node."""
        return node_indicator(self._forest, self._schema.encode(X), thread_count(None))[0]

    def predict(self, X: Any) -> Floats:
        """The `value` of each row's leaf, without the axis of outputs if there is only one."""
        values: Floats = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """The decrease in impurity that is due to each feature, or with `normalize` its share."""
        shares, weights = self._forest.importances(), self.weighted_n_node_samples
        left = np.average(self.impurity, weights=weights * (self.children_left == LEAF))
        return shares if normalize else shares * float(self.impurity[0] - left)


def node_indicator(forest: _core.Forest, X: Matrix, threads: int) -> tuple[Any, Indices]:
    """The nodes that each row passes, as a scipy CSR matrix, and where each tree's nodes start and end."""
    from scipy.sparse import csr_matrix

    indptr, nodes, starts = forest.decision_path(X, threads)
    ones = np.ones(len(nodes), dtype=np.intp)
    return csr_matrix((ones, nodes, indptr), shape=(len(indptr) - 1, starts[-1])), starts

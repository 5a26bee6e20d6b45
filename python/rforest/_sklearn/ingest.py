"""`from_sklearn`: a fitted scikit-learn tree or forest as the rforest estimator of the same name."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core, _params, ensemble, tree
from rforest._input import Schema
from rforest._model import TreeModel
from rforest._records import Fitted
from rforest.base import clone

_NODE_ARRAYS = (
    "children_left",
    "children_right",
    "feature",
    "threshold",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "missing_go_to_left",
)


def from_sklearn(model: Any) -> Any:
    """A fitted scikit-learn tree or forest as an rforest estimator that makes the same predictions.

    The result has the model's parameters, trees, classes and column names. What describes the training rows
    (`estimators_samples_` and out-of-bag results) stays behind.

    Raises TypeError for any other estimator, including a subclass, which may predict in its own way.
    """
    import sklearn.ensemble
    import sklearn.tree
    from sklearn.utils.validation import check_is_fitted

    name = type(model).__name__
    ours = getattr(tree, name, None) or getattr(ensemble, name, None)
    theirs = getattr(sklearn.tree, name, None) or getattr(sklearn.ensemble, name, None)
    if ours is None or type(model) is not theirs:
        raise TypeError(
            "from_sklearn takes scikit-learn's own decision trees, random forests, extra trees and random "
            f"trees embedding, not {type(model).__module__}.{name}."
        )
    check_is_fitted(model)
    converted: TreeModel = ours(**clone(model.get_params(deep=False), safe=False))
    converted._check_params()

    trees = getattr(model, "estimators_", [model])
    classes = None
    if hasattr(model, "classes_"):
        classes = tuple(map(np.array, [model.classes_] if model.n_outputs_ == 1 else model.classes_))
    n_classes = None if classes is None else [len(labels) for labels in classes]
    arrays = [_node_arrays(member.tree_, n_classes or [1] * model.n_outputs_) for member in trees]
    criterion = _params.CRITERIA[trees[0].criterion]
    forest = _core.Forest.from_arrays(arrays, model.n_features_in_, n_classes, criterion)
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None
    schema = Schema(model.n_features_in_, names)
    converted._fitted = Fitted(forest, schema, classes, model.n_outputs_, int(trees[0].max_features_))
    return converted


def _node_arrays(nodes: Any, widths: list[int]) -> dict[str, NDArray[Any]]:
    if nodes.n_classes.tolist() != widths:
        raise ValueError(
            f"A tree of this forest has {nodes.n_classes.tolist()} classes, but the forest has {widths}."
        )
    arrays = {name: np.ascontiguousarray(getattr(nodes, name)) for name in _NODE_ARRAYS}
    arrays["value"] = np.hstack([nodes.value[:, output, :width] for output, width in enumerate(widths)])
    arrays["fine"] = np.zeros(nodes.node_count, dtype=np.uint8)
    return arrays

"""`from_sklearn`: a fitted scikit-learn tree or forest as the rforest estimator of the same name."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core, _params, ensemble, tree
from rforest._model import TreeModel
from rforest._records import Fitted
from rforest._sklearn.categories import convert_sets, schema_of, with_levels
from rforest._sklearn.probes import check_agreement, probe_rows
from rforest.base import clone, parameter_defaults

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
    Raises ValueError, with the reason, if rforest could not make the same predictions.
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
    converted: TreeModel = ours(**_shared_params(model, ours))
    converted._check_params()

    trees = getattr(model, "estimators_", [model])
    classes = None
    if hasattr(model, "classes_"):
        classes = tuple(map(np.array, [model.classes_] if model.n_outputs_ == 1 else model.classes_))
    n_classes = None if classes is None else [len(labels) for labels in classes]
    arrays = [_node_arrays(member.tree_, n_classes) for member in trees]
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None
    levels = convert_sets(model, [member.tree_ for member in trees], arrays, names)
    schema = schema_of(model.n_features_in_, names, levels)
    criterion = _params.CRITERIA[trees[0].criterion]
    forest = _core.Forest.from_arrays(arrays, model.n_features_in_, n_classes, criterion)
    converted._fitted = Fitted(forest, schema, classes, model.n_outputs_, int(trees[0].max_features_))
    check_agreement(converted, model, with_levels(probe_rows(forest), levels))
    return converted


def _shared_params(model: Any, ours: type[TreeModel]) -> dict[str, Any]:
    """A parameter that only this version of scikit-learn has can be left out while it has its default."""
    known, defaults = parameter_defaults(ours), parameter_defaults(type(model))
    params = model.get_params(deep=False)
    for name, value in params.items():
        if name not in known and not np.array_equal(value, defaults[name]):
            raise ValueError(f"rforest's {ours.__name__} has no parameter like {name}={value!r}.")
    return {name: clone(value, safe=False) for name, value in params.items() if name in known}


def _node_arrays(nodes: Any, n_classes: list[int] | None) -> dict[str, NDArray[Any]]:
    widths = n_classes or [1] * nodes.n_outputs
    if nodes.n_classes.tolist() != widths:
        raise ValueError(
            f"A tree of this forest has {nodes.n_classes.tolist()} classes, but the forest has {widths}."
        )
    arrays = {name: np.array(getattr(nodes, name), order="C") for name in _NODE_ARRAYS}
    values, totals = nodes.value, nodes.value.sum(axis=2, keepdims=True)
    if n_classes and not np.allclose(totals, 1, rtol=1e-9, atol=0):  # counts, up to scikit-learn 1.3
        values = values / np.where(totals > 0, totals, 1)
    arrays["value"] = np.hstack([values[:, output, :width] for output, width in enumerate(widths)])
    return arrays

"""A fitted scikit-learn tree or forest as a fitted record."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._convert.categories import convert_sets, schema_of, with_levels
from rforest._convert.isolation import read_isolation
from rforest._convert.probes import probe_rows
from rforest._model import params
from rforest._model.fitted import Fitted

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


def read_sklearn(model: Any) -> tuple[Fitted, NDArray[Any]]:
    """The model's record, and rows on which to check that both answer alike."""
    trees = getattr(model, "estimators_", [model])
    classes = None
    if hasattr(model, "classes_"):
        classes = tuple(map(np.array, [model.classes_] if model.n_outputs_ == 1 else model.classes_))
    n_classes = None if classes is None else [len(labels) for labels in classes]
    arrays = [_node_arrays(member.tree_, n_classes) for member in trees]
    isolation = read_isolation(model, arrays) if hasattr(model, "offset_") else None
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None
    levels = convert_sets(model, [member.tree_ for member in trees], arrays, names)
    schema = schema_of(model.n_features_in_, names, levels)
    criterion = params.CRITERIA[trees[0].criterion]
    forest = _core.Forest.from_arrays(arrays, model.n_features_in_, n_classes, criterion)
    fitted = Fitted(
        forest=forest,
        schema=schema,
        classes=classes,
        max_features=int(trees[0].max_features_),
        isolation=isolation,
    )
    return fitted, with_levels(probe_rows(forest), levels)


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

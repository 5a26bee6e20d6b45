"""Isolation forests: scikit-learn keeps path lengths beside its trees, which number their own columns."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._model.isolation import Draws, Isolation
from rforest._spec import Bagging, Floats


def read_isolation(model: Any, arrays: list[dict[str, NDArray[Any]]]) -> Isolation:
    """Also rewrites each tree's node arrays, to read the table's columns and predict path lengths."""
    for nodes, tree, columns in zip(arrays, model.estimators_, model.estimators_features_, strict=True):
        splits = nodes["children_left"] >= 0
        nodes["feature"][splits] = columns[nodes["feature"][splits]]
        nodes["value"] = (tree.tree_.compute_node_depths() - 1 + _rest_of_paths(tree))[:, None]
        nodes["impurity"][:] = 0
    size, draws = int(model._max_samples), None
    # After a warm start it has the seeds of the last trees only.
    if len(seeds := getattr(model, "_seeds", ())) == len(arrays):
        weights = getattr(model, "_sample_weight", None)
        bagging = Bagging(
            "bootstrap" if model.bootstrap else "subsample",
            int(model._n_samples),
            np.array(seeds, np.uint32),
            size,
            None if weights is None else np.array(weights, np.float64),
        )
        draws = Draws(bagging, int(model._max_features))
    return Isolation(size, _core.average_path_length(size), float(model.offset_), draws)


def add_isolation(forest: Any, isolation: Isolation) -> None:
    """Completes a scikit-learn forest that has its trees. As ours do, each takes all the columns."""
    trees, n_features, draws = forest.estimators_, forest.n_features_in_, isolation.draws
    forest.max_samples_ = forest._max_samples = isolation.max_samples
    forest.offset_, forest._max_features = isolation.offset, n_features
    forest.estimators_features_ = [np.arange(n_features)] * len(trees)
    forest._decision_path_lengths = tuple(tree.tree_.compute_node_depths() for tree in trees)
    forest._average_path_length_per_tree = tuple(map(_rest_of_paths, trees))
    # What its `estimators_samples_` reads. A tree that draws its columns first gets other rows.
    if draws is not None and draws.max_features == n_features:
        bagging = draws.bagging
        forest._seeds, forest._n_samples, forest._sample_weight = (
            bagging.seeds,
            bagging.n_rows,
            bagging.weights,
        )


def _rest_of_paths(tree: Any) -> Floats:
    return np.array(list(map(_core.average_path_length, tree.tree_.n_node_samples.tolist())))

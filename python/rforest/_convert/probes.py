"""The check that a conversion changed nothing, whatever the version of scikit-learn.

Random rows seldom come near a threshold, so probes are built from the trees: each one takes the path to a
split, and there holds the last value that goes left, the first that goes right, or a missing one.
"""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core

# Splits to probe. Every tree is asked about every probe, so a few hundred test a great many more.
_MOST_SPLITS, _MOST_TREES, _MOST_CELLS = 400, 20, 1 << 22


def probe_rows(forest: _core.Forest) -> NDArray[np.float32]:
    """Rows as the trees see them. They are float32, which both libraries compare alike."""
    n_features, random = forest.shape()[0], np.random.default_rng(0)
    budget = min(max(_MOST_CELLS // (3 * n_features), 1), _MOST_SPLITS)
    trees = random.permutation(len(forest))[: min(_MOST_TREES, budget)].tolist()
    rows = [np.zeros((1, n_features), np.float32)]
    for nodes in map(forest.tree_arrays, trees):
        splits = random.permutation(np.flatnonzero(nodes["children_left"] >= 0))[: budget // len(trees)]
        rows.append(_around(nodes, splits, n_features))
    return np.concatenate(rows)


def _around(nodes: Mapping[str, NDArray[Any]], splits: NDArray[Any], n_features: int) -> NDArray[np.float32]:
    """Three rows for each of the splits."""
    left, right, features = nodes["children_left"], nodes["children_right"], nodes["feature"]
    with np.errstate(over="ignore"):
        nearest = nodes["threshold"].astype(np.float32)
        below = np.where(nearest > nodes["threshold"], np.nextafter(nearest, np.float32(-np.inf)), nearest)
        above = np.nextafter(below, np.float32(np.inf))
    above[above == np.inf] = np.nan  # only missing values pass such a threshold
    parents, inner = np.full(len(left), -1), np.flatnonzero(left >= 0)
    parents[left[inner]] = parents[right[inner]] = inner

    # Infinity marks a cell that is still free. Going up, the first value for a feature suits all above it.
    rows, reached = np.full((3 * len(splits), n_features), np.inf, np.float32), np.tile(splits, 3)
    probes = np.arange(len(rows))
    rows[probes, features[reached]] = np.concatenate([below[splits], above[splits], np.nan * below[splits]])
    while len(probes := probes[parents[reached[probes]] >= 0]):
        parent = parents[reached[probes]]
        cells = probes, features[parent]
        wanted = np.where(left[parent] == reached[probes], below[parent], above[parent])
        rows[cells] = np.where(np.isinf(rows[cells]), wanted, rows[cells])
        reached[probes] = parent
    rows[np.isinf(rows)] = 0
    return rows


def check_agreement(ours: Any, theirs: Any, rows: NDArray[Any]) -> None:
    """Raises ValueError unless both models answer alike."""
    import sklearn

    quiet = copy.copy(theirs)
    quiet.verbose, quiet.n_jobs = 0, 1
    if hasattr(ours, "transform"):
        questions = {"apply": rows, "transform": rows[:10]}  # a dense embedding is very wide
    elif hasattr(ours, "score_samples"):
        questions = {"score_samples": rows}
    else:
        questions = {"predict_proba" if hasattr(ours, "predict_proba") else "predict": rows}
    with warnings.catch_warnings(), sklearn.config_context(transform_output="default"):
        warnings.simplefilter("ignore")  # the rows have no names, and are odd on purpose
        for method, X in questions.items():
            if not _agree(getattr(ours, method), getattr(quiet, method), X):
                raise ValueError(
                    f"The converted model's {method} differs from the original's on test rows, so rforest "
                    f"{_core.__version__} cannot convert this model with scikit-learn {sklearn.__version__}. "
                    "Use a version that rforest's docs list, or fit the model again in the other library."
                )


def _agree(ours: Callable[[Any], Any], theirs: Callable[[Any], Any], rows: NDArray[Any]) -> bool:
    try:
        answer = theirs(rows)
    except ValueError:
        # Some versions refuse missing values, which is not a different answer.
        rows = rows[(rows == rows).all(axis=1)]
        answer = theirs(rows)
    return _same(ours(rows), answer)


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, list):
        return len(first) == len(second) and all(map(_same, first, second))
    if first.shape != second.shape:
        return False
    if hasattr(first, "nnz"):
        return not (first != second).nnz
    first, second = np.asarray(first), np.asarray(second)
    # Sums over trees may round differently.
    return bool((np.abs(first - second) <= 1e-12 * np.abs(first).max(axis=0)).all())

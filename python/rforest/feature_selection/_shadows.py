"""One round of Boruta: a forest on some columns and their shadows, and the importance of each.

A shadow is a column with its rows shuffled, so it has that column's values and tells nothing about y.
Importance is measured out of bag. By impurity, a row number would outscore a useful yes-or-no column.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rforest import _core
from rforest._data.outcomes import Outcomes
from rforest._data.table import Schema, arrays
from rforest._data.targets import Targets
from rforest._model.bagging import IN_BAG, select_trees
from rforest._model.params import feature_count
from rforest._model.training import Plan, Training
from rforest._spec import Bagging, Compressed, Floats, Indices, Matrix
from rforest.base import clone
from rforest.ensemble._base import BaseForest

# With n_estimators="auto", each column is a candidate at the root of about this many trees.
_ROOT_DRAWS = 10
# Importances are held for this many trees x columns at a time.
_MOST_FALLS = 1 << 19


class Contest:
    """Sets columns of the training data against shadows."""

    def __init__(self, forest: BaseForest, data: Training, n_estimators: int | str, seed: int, threads: int):
        self._forest, self._data, self._threads = clone(forest), data, threads
        self._random = np.random.default_rng(seed)
        self._is_auto = n_estimators == "auto"
        self._fewest_trees = int(forest.n_estimators if self._is_auto else n_estimators)

    def play(self, features: Indices, n_shadows: int) -> tuple[Floats, float]:
        """The importance of each feature, and of the best shadow. The features cast shadows in turn."""
        sources = np.concatenate([features, np.resize(self._random.permutation(features), n_shadows)])
        by_column, by_row = _with_shadows(self._data.matrix, sources, len(features), self._random)
        special = self._data.schema.special
        shadowed = Schema(
            len(sources),
            None,
            {place: special[f] for place, f in enumerate(sources.tolist()) if f in special},
        )
        plan = self._plan(sources)
        forest = plan.grow(Training(by_column, shadowed, plan.targets), self._threads)
        importances = _z_scores(forest, by_row, plan, self._threads)
        return importances[: len(features)], float(importances[len(features) :].max())

    def _plan(self, sources: Indices) -> Plan:
        forest, width = self._forest, len(sources)
        drawn = min(feature_count(forest.max_features, width, self._data.targets.classes is not None), width)
        forest.n_estimators = max(self._fewest_trees, _ROOT_DRAWS * width // drawn if self._is_auto else 0)
        forest.random_state = int(self._random.integers(2**32))
        targets, settings, bagging = forest._plan(self._data)
        if isinstance(targets, Outcomes):
            # A tree's error needs a number for each row, which a censored time is not.
            targets = Targets(targets.log_rank_scores()[:, None])
            settings = settings._replace(criterion="squared_error")
        monotonic = None if settings.monotonic is None else np.take(settings.monotonic, sources).tolist()
        return Plan(targets, settings._replace(max_features=drawn, monotonic=monotonic), _fair(bagging))


def _fair(bagging: Bagging) -> Bagging:
    """Every row must be left out at times. A bootstrap by weight would keep a rare class in all bags."""
    if bagging.kind == "all" or (bagging.kind == "bootstrap" and bagging.weights is not None):
        n_rows = bagging.n_rows if bagging.weights is None else int(np.count_nonzero(bagging.weights))
        size = min(math.ceil(IN_BAG * n_rows), bagging.size)
        return bagging._replace(kind="subsample", size=size)
    return bagging


def _with_shadows(
    matrix: Any, sources: Indices, n_real: int, random: np.random.Generator
) -> tuple[Matrix, Matrix]:
    """These columns, shuffled from `n_real` on: the matrix to grow on, and the one to predict on."""
    if not isinstance(matrix, Compressed):
        columns = matrix.T[sources]
        random.permuted(columns[n_real:], axis=1, out=columns[n_real:])
        return columns.T, columns.T
    from scipy.sparse import csc_matrix

    picked, n_rows = csc_matrix(matrix[:3], matrix.shape)[:, sources], matrix.shape[0]
    # One permutation, entered at another place by each column, spares a shuffle of all the zeros.
    turns = random.integers(n_rows, size=len(sources) - n_real).repeat(np.diff(picked.indptr[n_real:]))
    rows = picked.indices[picked.indptr[n_real] :]
    rows[:] = random.permutation(n_rows)[(rows + turns) % n_rows]
    return arrays.compress(picked, "csc"), arrays.compress(picked, "csr")


def _z_scores(forest: _core.Forest, matrix: Matrix, plan: Plan, threads: int) -> Floats:
    """The mean fall in the trees' out-of-bag scores when a column is shuffled, in standard errors."""
    width = matrix.shape[1]
    sums, squares, count = np.zeros(width), np.zeros(width), 0
    step = max(16, _MOST_FALLS // width)
    for start in range(0, len(forest), step):
        stop = min(start + step, len(forest))
        trees, bags = forest.select(start, stop), select_trees(plan.bagging, start, stop)
        falls = _core.permutation_importance(
            trees, matrix, plan.targets.values, bags.weights, bags, ~bags.seeds, 1, threads
        )
        sums += falls.sum(axis=0)
        squares += np.einsum("ij,ij->j", falls, falls)
        count += len(falls)
    # The floor keeps a score finite where all the trees agree.
    spread = np.sqrt(np.maximum(squares - sums**2 / max(count, 1), squares / max(count, 1)))
    return np.divide(sums, spread, out=np.zeros(width), where=spread > 0)

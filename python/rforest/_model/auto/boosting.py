"""Plans rounds of small forests on the residuals. The core's `forest/boost.rs` grows them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._model.auto import cost
from rforest._model.auto.problem import Problem
from rforest._model.calibration import Calibration
from rforest._model.fitted import Boosted, Ingredient
from rforest._model.intervals import shrinkage
from rforest._spec import Bagging, Floats, Task

_FOLDS = 6
_FEWEST_ROUNDS, _MOST_ROUNDS = 30, 600
# The rate is this over the rounds that the budget pays for, within the bounds.
_PACE, _RATES = 18.0, (0.08, 0.35)
# It stops once the rates of the rounds that did not help add up to this.
_PATIENCE = 2.0
# Added to a leaf's curvature, which is its rows for numbers, and at most a quarter of them for classes.
_RIDGE = 3.0
_ENOUGH_ROWS = 2000


class Boosting(NamedTuple):
    boosted: Boosted
    scores: Floats  # of each row, by the trees that did not see it
    ingredient: Ingredient
    spent: float


def boost(problem: Problem, budget: float) -> Boosting | None:
    """None if no round helps, or the budget pays for too few."""
    folds, n_rows = _deal_folds(problem), problem.n_rows
    n_folds = int(folds.max()) + 1
    # More rows bear deeper trees, and need less chance in their samples to keep them from overfitting.
    depth, leaf = (5, 5) if n_rows < 2000 else (min(round(math.log(n_rows, 4.5)), 9), 10)
    chance = min(max(math.sqrt(n_rows / 5000), 0.7), 1.0)
    # Random cuts in every other round smooth the steps that the best cuts leave.
    best, random = (problem.settings(cuts, 0.5, leaf, max(depth, 5), boosted=True) for cuts in (False, True))
    each = cost.boosted_tree(problem, best, chance * n_rows * (1 - 1 / n_folds))
    rounds = min(int(budget / each / n_folds), int(_MOST_ROUNDS * problem.effort))
    # A small table is quick whatever is done.
    rounds = max(rounds, _FEWEST_ROUNDS) if problem.truth.size < 2000 else rounds
    if rounds < _FEWEST_ROUNDS or not problem.loss(1):
        return None
    rate = min(max(_PACE / rounds, _RATES[0] / max(problem.effort, 1)), _RATES[1])
    seeds, size = problem.seeds(0, rounds * n_folds), math.ceil(chance * n_rows)
    bagging = Bagging("folds", n_rows, seeds, size, problem.tree_weights, parts=folds)
    targets = problem.targets.values if problem.classifies else problem.truth
    task = Task(problem.table, targets, problem.targets.n_classes, best, bagging)
    pace = rate, _RIDGE, math.ceil(_PATIENCE / rate)
    found = _core.boost(
        task, problem.matrix, [random], pace, problem.threads, problem.progress(0.7, len(seeds))
    )
    if found is None:
        return None
    forest, scores = found
    boosted = Boosted(forest, bagging._replace(seeds=seeds[: len(forest)], weights=None))
    loss = _loss(problem, scores)
    return Boosting(
        boosted,
        scores,
        Ingredient("boosted", best.max_features, leaf, best.max_depth, len(forest), 1.0, loss),
        each * len(forest),
    )


def error_shrinkage(
    problem: Problem, boosted: Boosted, slope: float, errors: Floats, weights: Floats
) -> Floats:
    """A held-out score is one chain's, where a new row gets their mean. Two others show one's noise."""
    rows = np.flatnonzero(weights)[:: 1 + np.count_nonzero(weights) // _ENOUGH_ROWS]
    matrix, errors = problem.rows(rows), errors[rows]
    (forest, bagging), folds = boosted, boosted.bagging.parts
    assert folds is not None
    n_folds = int(folds.max()) + 1
    turns = [(folds[rows] + turn) % n_folds for turn in (1, 2)]
    if n_folds < 3 or min(turn.max() for turn in turns) + 1 < n_folds or len(rows) < n_folds:
        return np.ones(1)
    first, second = (
        forest.predict_stages(
            matrix, [len(forest)], problem.threads, False, bagging._replace(n_rows=len(rows), parts=turn)
        )[0]
        for turn in turns
    )
    return shrinkage(
        np.abs(errors), np.abs(errors + slope * (first - second) / math.sqrt(2)), 1 - 1 / n_folds
    )


def _loss(problem: Problem, scores: Floats) -> float:
    """The scores are measured from a constant model's."""
    if not problem.classifies:
        return problem.loss(problem.mean_square(problem.mean + scores - problem.truth))
    alone = Calibration(np.array([0.0, 0.0, 1.0]), np.log(problem.mean + 1e-300), 1.0)
    return problem.loss(problem.mean_square(alone.apply(problem.truth, scores) - problem.truth))


def _deal_folds(problem: Problem) -> NDArray[np.uint32]:
    """Like cards: whole groups from the largest down, or else rows, class by class."""
    shuffler = _core.Shuffler(int(problem.seeds(0, 1)[0]))
    if problem.groups is not None:
        keys = -np.bincount(problem.groups)
    else:
        keys = problem.targets.values[:, 0] if problem.classifies else np.zeros(problem.n_rows, np.uint8)
    order = shuffler.tails(len(keys), len(keys), 1)[0]
    folds = np.empty(len(keys), np.uint32)
    folds[order[np.argsort(keys[order], kind="stable")]] = np.arange(len(keys)) % _FOLDS
    return folds if problem.groups is None else folds[problem.groups]

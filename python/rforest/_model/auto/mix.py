"""Tries a few settings on small forests, and grows the mix of them that does best out of bag."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rforest import _core
from rforest._model.auto import cost
from rforest._model.auto.problem import Problem
from rforest._model.bagging import IN_BAG
from rforest._model.fitted import Ingredient
from rforest._spec import Bagging, Floats, Seeds, Settings, Task

# Random cuts, the share of the features that a split draws (at least their root), and the rows in a leaf.
_SETTINGS = (
    (False, 0.0, 1),
    (False, 0.5, 1),
    (False, 0.0, 5),
    (False, 0.7, 5),
    (False, 0.3, 20),
    (True, 0.4, 1),
    (True, 1.0, 1),
    (True, 1.0, 5),
)
_TRIAL_TREES = 16
# The mix has this many equal parts, each of one setting.
_PARTS = 10
_MOST_TREES = 500
# Predicting the out-of-bag rows adds this much to the cost of a tree.
_WITH_JUDGING = 1.15
_ENOUGH_CELLS = 1 << 17


class Mix(NamedTuple):
    forest: _core.Forest
    bagging: Bagging
    values: Floats  # out of bag
    ingredients: list[Ingredient]


class Trials:
    """A small forest for each setting."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._settings = list(dict.fromkeys(problem.settings(*choice) for choice in _SETTINGS))
        self._size = max(8, round(_TRIAL_TREES * math.sqrt(problem.effort)))
        self._forests = self._grow([(place, 0, self._size) for place in range(len(self._settings))], 0.2)
        self._costs = [
            _WITH_JUDGING * cost.full_tree(problem, forest, settings.max_features)
            for forest, settings in zip(self._forests, self._settings, strict=True)
        ]
        self.cost = self._size * sum(self._costs)
        # The first trial has about the shape of a default forest's trees.
        self.default_forest_cost = 100 * cost.full_tree(problem, self._forests[0], problem.usual_features)
        # With many classes, some of the rows tell enough, and take no more memory than the table.
        self._rows = slice(None, None, 1 + problem.truth.size // max(4 * problem.n_rows, _ENOUGH_CELLS))
        self._weights = problem.weights[self._rows] / (problem.weights[self._rows].sum() or 1)
        misses, noises = zip(*map(self._judge, range(len(self._settings))), strict=True)
        errors = np.stack(misses).reshape(len(misses), -1)
        weights = self._weights.repeat(problem.truth.shape[1])
        # The mean square of any mix follows from these products. More trees will average a forest's own noise
        # away.
        self._products = np.einsum("ac,bc->ab", errors * weights, errors) - np.diag(noises)
        self._parts = np.zeros(len(misses), int)
        for _ in range(_PARTS):
            self._parts[np.argmin(2 * self._products @ self._parts + self._products.diagonal())] += 1

    def _seeds(self, place: int, start: int, stop: int) -> Seeds:
        return self._problem.seeds(1 + place, stop)[start:]

    def _bagging(self, seeds: Seeds) -> Bagging:
        problem = self._problem
        size = math.ceil(IN_BAG * problem.n_rows - 0.5)
        return Bagging("coin", problem.n_rows, seeds, size, problem.tree_weights, parts=problem.groups)

    def _grow(self, spans: list[tuple[int, int, int]], up_to: float) -> list[_core.Forest]:
        """For each setting's place, the trees from one number to another."""
        problem, (targets, _) = self._problem, self._problem.targets
        tasks = [
            Task(
                problem.table,
                targets,
                problem.targets.n_classes,
                self._settings[span[0]],
                self._bagging(self._seeds(*span)),
            )
            for span in spans
        ]
        progress = problem.progress(up_to, sum(stop - start for _, start, stop in spans))
        grown = _core.grow(tasks, problem.threads, progress)
        return [forests[0] for forests in grown]

    def _judge(self, place: int) -> tuple[Floats, float]:
        """A trial's out-of-bag errors, and the part of their mean square that more trees would remove."""
        problem, bagging = self._problem, self._bagging(self._seeds(place, 0, self._size))
        stages = [self._size // 2, self._size]
        half, whole = problem.standard(
            self._forests[place].predict_stages(problem.matrix, stages, problem.threads, False, bagging)[
                :, self._rows
            ]
        )
        # Half the trees differ from all by as much as all do from infinitely many.
        gaps = np.where(np.isnan(half), 0, half - whole)
        noise = np.einsum("rc,rc->r", gaps, gaps) * self._weights
        return np.where(np.isnan(whole), problem.mean, whole) - problem.truth[self._rows], noise.sum()

    def finish(self, budget: float) -> Mix:
        """Grows the chosen settings, in their shares, to as many trees as `budget` pays for."""
        problem, chosen = self._problem, np.flatnonzero(self._parts).tolist()
        each = self._parts * np.array(self._costs)
        spent = sum(self._size * self._costs[place] for place in chosen)
        size = min(round((budget + spent) / each.sum()), round(_MOST_TREES * problem.effort / _PARTS))
        counts = (self._parts * max(size, 4)).tolist()
        short = [place for place in chosen if counts[place] > self._size]
        added = dict(
            zip(short, self._grow([(place, self._size, counts[place]) for place in short], 1.0), strict=True)
        )
        forests = []
        for place in chosen:
            forests.append(self._forests[place].select(0, min(self._size, counts[place])))
            forests += [added[place]] if place in added else []
        forest = _core.Forest.join(forests)
        bagging = self._bagging(np.concatenate([self._seeds(place, 0, counts[place]) for place in chosen]))
        values = forest.predict_stages(problem.matrix, [len(forest)], problem.threads, False, bagging)[0]
        ingredients = [
            _describe(settings, trees, trees / len(forest), problem.loss(square))
            for settings, trees, square in zip(self._settings, counts, self._products.diagonal(), strict=True)
        ]
        return Mix(forest, bagging, values, ingredients)


def _describe(settings: Settings, trees: int, share: float, loss: float) -> Ingredient:
    kind = "extra trees" if settings.random_cuts else "random forest"
    return Ingredient(kind, settings.max_features, settings.min_samples_leaf, None, trees, share, loss)

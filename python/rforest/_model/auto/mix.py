"""Tries a few settings on small forests, and grows the mix of them that does best out of bag."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rforest import _core
from rforest._model.auto import cost
from rforest._model.auto.problem import Problem
from rforest._model.bagging import IN_BAG
from rforest._model.fitted import Ingredient
from rforest._spec import Bagging, Floats, Seeds, Settings, Task

# Beside the default forest's: random cuts, the share of the features that a split draws (at least their
# root), and the rows in a leaf.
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
_TRIAL_TREES, _FIRST_TREES = 16, 2
# A setting is dropped if its trees cost this many times the default ones. Theirs are then far deeper.
_DEAREST = 6
# The mix has this many equal parts, each of one setting.
_PARTS = 10
_MOST_TREES = 500
# Predicting the out-of-bag rows adds this much to the cost of a tree.
_WITH_JUDGING = 1.15
_ENOUGH_CELLS = 1 << 17
# Default trees that are exact on all rows but this share, with no more than this loss, have found a rule
# without noise. Their few misses, at its edges, are too few to judge a change by.
_STRAYS, _STRAYS_LOSS = 0.02, 0.05


class Mix(NamedTuple):
    forest: _core.Forest
    bagging: Bagging
    values: Floats  # out of bag
    ingredients: list[Ingredient]
    is_solved: bool


@dataclass
class _Trial:
    settings: Settings
    stream: int  # of its seeds
    forest: _core.Forest | None = None

    def __len__(self) -> int:
        return 0 if self.forest is None else len(self.forest)

    def first(self, count: int) -> _core.Forest:
        assert self.forest is not None
        return self.forest.select(0, count)


class Trials:
    """A small forest for each setting. `cost` is what they took, and `is_solved` that the first sufficed."""

    def __init__(self, problem: Problem) -> None:
        self._problem, size = problem, max(8, round(_TRIAL_TREES * math.sqrt(problem.effort)))
        # With many classes, some of the rows tell enough, and take no more memory than the table.
        self._rows = slice(None, None, 1 + problem.truth.size // max(4 * problem.n_rows, _ENOUGH_CELLS))
        self._weights = problem.judged[self._rows] / (problem.judged[self._rows].sum() or 1)
        # If every row is a class of its own, all cuts tie, and the best would only peel off one row at a
        # time.
        usual = problem.settings(not problem.judged.any(), 0, 1)
        usual = usual._replace(
            max_features=problem.usual_features if problem.classifies else problem.n_features
        )
        choices = dict.fromkeys([usual, *(problem.settings(*choice) for choice in _SETTINGS)])
        default, *others = (_Trial(settings, stream) for stream, settings in enumerate(choices, 1))

        self._grow([(default, size)], 0.03)
        self.default_forest_cost = 100 * cost.full_tree(problem, default.first(size), problem.usual_features)
        judged = [self._judge(default)]
        self.is_solved = self._solves(judged[0][0])
        others = [] if self.is_solved else others
        self._grow([(trial, _FIRST_TREES) for trial in others], 0.05)
        kept = [trial for trial in others if self._cost(trial) <= _DEAREST * self._cost(default)]
        self._grow([(trial, size) for trial in kept], 0.2)
        self._trials, self.cost = (
            [default, *kept],
            sum(len(own) * self._cost(own) for own in (default, *others)),
        )

        misses, noises = zip(*judged, *map(self._judge, kept), strict=True)
        errors, weights = (
            np.stack(misses).reshape(len(misses), -1),
            self._weights.repeat(problem.truth.shape[1]),
        )
        # The mean square of any mix follows from these products. More trees will average a forest's noise
        # away.
        self._products = np.einsum("ac,bc->ab", errors * weights, errors) - np.diag(noises)
        self._parts = np.zeros(len(misses), int)
        for _ in range(_PARTS):
            self._parts[np.argmin(2 * self._products @ self._parts + self._products.diagonal())] += 1

    def finish(self, budget: float) -> Mix:
        """Grows the chosen settings, in their shares, to as many trees as `budget` pays for."""
        problem, trials = self._problem, self._trials
        costs = np.array([self._cost(trial) for trial in trials])
        budget += (len(trials[0]) * costs[self._parts > 0]).sum()  # their trees are kept
        most = 100 if self.is_solved else _MOST_TREES * problem.effort
        size = max(4, round(min(budget / (self._parts * costs).sum(), most / _PARTS)))
        counts = (self._parts * size).tolist()
        chosen = [(trial, count) for trial, count in zip(trials, counts, strict=True) if count]
        self._grow(chosen, 1.0)
        forest = _core.Forest.join([trial.first(count) for trial, count in chosen])
        bagging = self._bagging(
            np.concatenate([problem.seeds(trial.stream, count) for trial, count in chosen])
        )
        values = forest.predict_stages(problem.matrix, [len(forest)], problem.threads, False, bagging)[0]
        ingredients = [
            _describe(trial.settings, trees, trees / len(forest), problem.loss(max(square, 0)))
            for trial, trees, square in zip(trials, counts, self._products.diagonal(), strict=True)
        ]
        return Mix(forest, bagging, values, ingredients, self.is_solved)

    def _solves(self, misses: Floats) -> bool:
        """Of classes, the few misses may be all of a rare one, so none is allowed."""
        squares, problem = np.einsum("rc,rc->r", misses, misses), self._problem
        strays, loss = self._weights[squares > 1e-20].sum(), problem.loss((squares * self._weights).sum())
        return bool(strays <= (0 if problem.classifies else _STRAYS) and loss <= _STRAYS_LOSS)

    def _cost(self, trial: _Trial) -> float:
        """Of one tree."""
        return _WITH_JUDGING * cost.full_tree(
            self._problem, trial.first(_FIRST_TREES), trial.settings.max_features
        )

    def _bagging(self, seeds: Seeds) -> Bagging:
        problem = self._problem
        size = math.ceil(IN_BAG * problem.n_rows - 0.5)
        return Bagging("coin", problem.n_rows, seeds, size, problem.tree_weights, parts=problem.groups)

    def _grow(self, wanted: list[tuple[_Trial, int]], up_to: float) -> None:
        """Brings each trial up to its number of trees, and the progress up to a share."""
        problem, targets, tasks = self._problem, self._problem.targets, []
        short = [(trial, count) for trial, count in wanted if count > len(trial)]
        for trial, count in short:
            bagging = self._bagging(problem.seeds(trial.stream, count)[len(trial) :])
            tasks.append(Task(problem.table, targets.values, targets.n_classes, trial.settings, bagging))
        progress = problem.progress(up_to, sum(len(task.bagging.seeds) for task in tasks))
        for (trial, _), added in zip(short, _core.grow(tasks, problem.threads, progress), strict=True):
            trial.forest = _core.Forest.join(added if trial.forest is None else [trial.forest, *added])

    def _judge(self, trial: _Trial) -> tuple[Floats, float]:
        """A trial's out-of-bag errors, and the part of their mean square that more trees would remove."""
        problem, size = self._problem, len(trial)
        bagging = self._bagging(problem.seeds(trial.stream, size))
        stages = trial.first(size).predict_stages(
            problem.matrix, [size // 2, size], problem.threads, False, bagging
        )
        (half, whole), truth = problem.standard(stages[:, self._rows]), problem.truth[self._rows]
        # Half the trees differ from all by as much as all do from infinitely many.
        gaps = np.where(np.isnan(half), 0, half - whole)
        noise = np.einsum("rc,rc,r->", gaps, gaps, self._weights)
        # A row that no tree left out counts against no setting.
        return np.where(np.isnan(whole), 0, whole - truth), noise


def _describe(settings: Settings, trees: int, share: float, loss: float) -> Ingredient:
    kind = "extra trees" if settings.random_cuts else "random forest"
    return Ingredient(kind, settings.max_features, settings.min_samples_leaf, None, trees, share, loss)

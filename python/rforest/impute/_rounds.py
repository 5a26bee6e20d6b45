"""missForest's rounds.

A round takes the columns in turn. It grows a forest on the rows that have the column, and predicts the gaps.
The first guesses come from small forests that take gaps as they are. The median would do for the training
rows, but the last round's forests never saw it in a gap, and it would mislead them in new rows.

A forest's own out-of-bag error would flatter it: a row's other gaps were filled with the help of the very
cell that it predicts. So a *probe* hides that cell, fills its row afresh as `transform` would, and asks only
the trees that did not see the row.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rforest import _core
from rforest._data.table import Schema
from rforest._data.targets import Targets
from rforest._model.bagging import select_trees
from rforest._model.seeds import draw_seeds
from rforest._model.training import Training
from rforest._spec import Bagging, Floats, Indices
from rforest.ensemble import RandomForestClassifier, RandomForestRegressor
from rforest.impute._filler import Filler, fill, is_known
from rforest.impute._imputation import Imputation

# A round must lower the mean error by this share, or it is the last.
_LEAST_FALL = 0.01
# A tenth of a column's cells are probed, within these bounds.
_FEWEST_PROBES, _MOST_PROBES = 1000, 5000
# The share of the trees in a small forest: an opener, or a spare for a column that has no gaps yet.
_SMALL = 0.25
_MOST_SPARE_DRAWS = 5000


class Rounds:
    """Fits the fillers of one table. `options` are the parameters of the forests."""

    def __init__(
        self, matrix: Floats, schema: Schema, options: dict[str, Any], seed: int, threads: int
    ) -> None:
        self._matrix, self._schema, self._options, self._threads = matrix, schema, options, threads
        # The same in every round, so that the errors of two rounds differ by more than chance.
        self._shuffled = np.random.default_rng(seed).permutation(len(matrix))
        self._seeds = draw_seeds(seed, matrix.shape[1])

    def run(self, fillers: list[Filler], max_iter: int, skip_complete: bool) -> Imputation:
        filled, gaps, threads = self._matrix.copy(), np.isnan(self._matrix), self._threads
        counts, errors = gaps.sum(axis=0), np.full(self._schema.n_features, np.nan)
        fillers = sorted(fillers, key=lambda filler: counts[filler.feature])
        complete = [filler for filler in fillers if not counts[filler.feature]]
        incomplete = best = fillers[len(complete) :]
        # A lone column's predictors are never guesses, so one round is all there is to do.
        is_tangled = len(incomplete) > 1
        if is_tangled:
            incomplete = [
                replace(filler, opener=self._grow(filler, filled, _SMALL)[0]) for filler in incomplete
            ]
        fill(filled, incomplete, threads, sweeps=0)

        curve: list[float] = []
        while incomplete and len(curve) < max_iter:
            grown, baggings = [], []
            for filler in incomplete:
                forest, bagging = self._grow(filler, filled)
                rows = gaps[:, filler.feature]
                filled[rows, filler.feature] = filler.predict(forest, filled[rows], threads)
                grown.append(replace(filler, forest=forest))
                baggings.append(bagging)
            found = [
                self._probe(filler, bagging, grown) for filler, bagging in zip(grown, baggings, strict=True)
            ]
            earlier = curve[-1] if curve else math.inf
            curve.append(float(np.mean(found)))
            if curve[-1] <= earlier:
                best, errors[[filler.feature for filler in grown]] = grown, found
            if not (is_tangled and curve[-1] < (1 - _LEAST_FALL) * earlier):
                break

        # If no column has gaps, the fit can only be meant for later rows, and nothing is spared.
        size = (_SMALL, _MOST_SPARE_DRAWS) if incomplete else ()
        for place, filler in enumerate(complete):
            forest, bagging = (None, None) if skip_complete else self._grow(filler, filled, *size)
            complete[place] = filler = replace(filler, forest=forest)
            errors[filler.feature] = self._probe(filler, bagging, [filler, *best])
        return Imputation(self._schema, (*complete, *best), errors, np.array(curve or [np.nan]))

    def _known_rows(self, feature: int) -> tuple[Indices, int]:
        """The rows that have a feature, shuffled, and how many of the first are probed."""
        rows = self._shuffled[is_known(self._matrix[:, feature])[self._shuffled]]
        return rows, min(max(len(rows) // 10, _FEWEST_PROBES), _MOST_PROBES, len(rows))

    def _grow(
        self, filler: Filler, table: Floats, share: float = 1, most_draws: int = _core.MAX_ROWS
    ) -> tuple[_core.Forest | None, Bagging | None]:
        """A forest on `table`, and which probes each tree saw. None if the column has only one value."""
        feature, (known, n_probes) = filler.feature, self._known_rows(filler.feature)
        values, places = self._matrix[known, feature], np.arange(len(known))
        if filler.classifies:
            assert filler.points is not None
            classes = filler.nearest(values)
            places = places[filler.points[classes] == values]  # not ids, nor the rarest of many labels
            targets = Targets(classes[places, None].astype(np.int32), (filler.points,))
        else:
            targets = Targets(values[:, None])
        if (targets.values == targets.values[0]).all():
            return None, None

        model = (RandomForestClassifier if filler.classifies else RandomForestRegressor)(**self._options)
        model.set_params(
            n_estimators=math.ceil(share * model.n_estimators), random_state=self._seeds[feature]
        )
        predictors = table[known[places]]
        predictors[:, feature] = 0
        plan = model._plan(data := Training(predictors, self._schema, targets))
        # More draws than a column has cells would leave none of them out of bag.
        bagging = plan.bagging._replace(size=min(plan.bagging.size, most_draws, len(places)))
        forest = plan._replace(bagging=bagging).grow(data, self._threads)

        n_trained = places.searchsorted(n_probes)
        bags = (_core.bag_rows(select_trees(bagging, tree, tree + 1), 1)[0] for tree in range(len(forest)))
        seen = [places[bag[bag < n_trained]] for bag in bags]
        return forest, Bagging("given", n_probes, bagging.seeds, train=seen)

    def _probe(self, filler: Filler, bagging: Bagging | None, fillers: list[Filler]) -> float:
        """The share of wrong labels, or the root mean squared error over the standard deviation."""
        feature, (known, n_probes) = filler.feature, self._known_rows(filler.feature)
        values, rows = self._matrix[known, feature], self._matrix[known[:n_probes]]
        if bagging is None:
            rows[:, feature] = filler.start
        else:
            rows[:, feature] = np.nan
            fill(rows, fillers, self._threads, (feature, bagging))
        misses = rows[:, feature] - values[:n_probes]
        if bagging is not None and len(left_out := np.concatenate(_core.out_of_bag_rows(bagging, 1))):
            misses = misses[
                np.bincount(left_out, minlength=n_probes) > 0
            ]  # few trees may all have seen a row
        if filler.classifies or not (span := np.ptp(values)):
            return float(np.mean(misses != 0))
        # Dividing by the span keeps the squares in range.
        return float(np.sqrt(np.mean((misses / span) ** 2)) / np.std(values / span))

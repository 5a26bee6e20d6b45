"""The whole model's out-of-bag predictions, with each column in turn shuffled."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rforest import _core
from rforest._estimator import Predictor
from rforest._model.calendar import with_calendar
from rforest._spec import Bagging, Floats, Indices, Matrix

# Predictions are held for this many rows x features x classes at a time.
_MOST_VALUES = 1 << 24


class OutOfBagPredictor:
    def __init__(self, predictor: Predictor, matrix: Matrix, bagging: Bagging) -> None:
        self._record, self._threads, self._hard = predictor
        self._matrix, self._features = matrix, with_calendar(matrix, self._record.calendar)
        self._parts = [(self._record.forest, bagging), *filter(None, [self._record.boosted])]
        self.values = self._predict(self._features)

    def _predict(self, features: Matrix) -> Floats:
        return self._record.answer(
            *(
                forest.predict_stages(features, [len(forest)], self._threads, self._hard, bagging)[0]
                for forest, bagging in self._parts
            )
        )

    def shuffled(self, ring: Indices) -> Iterator[Floats]:
        """For each column, the predictions when each row takes its value from the next row of the ring."""
        fitted, places = self._record, np.argsort(ring)
        step, dates = max(1, _MOST_VALUES // self.values.size), dict(fitted.calendar)
        for start in range(0, fitted.schema.n_features, step):
            span = start, min(start + step, fitted.schema.n_features)
            means = [
                _core.predict_shuffled(forest, self._features, self._threads, self._hard, bagging, ring, span)
                for forest, bagging in self._parts
            ]
            for feature in range(*span):
                if feature in dates:
                    yield self._with_other_dates(feature, np.roll(ring, -1)[places])
                    continue
                values = fitted.answer(*(own[:, feature - start].take(places, axis=0) for own in means))
                # Taking votes back can leave a rounding error beyond the bounds.
                yield values if fitted.classes is None else values.clip(0, 1)

    def _with_other_dates(self, feature: int, lenders: Indices) -> Floats:
        """A date takes its derived features with it, which the core's detours cannot follow."""
        matrix = np.array(self._matrix)
        matrix[:, feature] = matrix[lenders, feature]
        return self._predict(with_calendar(matrix, self._record.calendar))

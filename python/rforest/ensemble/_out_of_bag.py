"""What a model can say from its out-of-bag rows: scores, predictions, a threshold and intervals."""

from __future__ import annotations

from typing import Any

import numpy as np

from rforest._data.targets import Targets, stack_outputs
from rforest._estimator import Classifier, Regressor, TreeModel
from rforest._model.decision import Deciding
from rforest._model.fitted import OutOfBag
from rforest._model.intervals import ErrorQuantiles, local_units
from rforest._model.threads import thread_count
from rforest._spec import Floats


class Bagged(TreeModel):
    @property
    def _out_of_bag(self) -> OutOfBag:
        out_of_bag = self._fitted.out_of_bag
        if out_of_bag is None:
            raise AttributeError("Out-of-bag results need a forest that was fitted with oob_score=True.")
        return out_of_bag

    @property
    def oob_score_(self) -> float:
        """Accuracy, R² or the measure that `oob_score` names, over the rows that some tree did not see.

        Where weights keep some rows in every bag, the others are weighed so that each class keeps its share.
        It is NaN, and `fit` warns, if they are too few for that.
        """
        return self._out_of_bag.score


class BaggedClassifier(Bagged, Classifier):
    @property
    def oob_decision_function_(self) -> Floats:
        """`predict_proba` of each training row by the trees that did not see it; NaN if all did.

        Rows x classes, or rows x classes x outputs.
        """
        values, classes = self._out_of_bag.values, self._classes
        return values if len(classes) == 1 else stack_outputs(values, classes).transpose(0, 2, 1)

    @property
    def threshold_(self) -> float | None:
        """The probability of the second class from which `predict` gives it; None without `threshold`."""
        return self._threshold

    @property
    def _threshold(self) -> float | None:
        # A number can be set after `fit`, so it is checked where it is used.
        fitted = self._fitted
        if self.threshold is None:
            return None
        if isinstance(self.threshold, str) or callable(self.threshold):
            if fitted.threshold is None:
                raise ValueError(
                    f"threshold={self.threshold!r} was set after fit, which tunes it: fit again."
                )
            return fitted.threshold
        self._check_param("threshold", self.threshold)
        Deciding(threshold=self.threshold).check(Targets(np.empty(0), fitted.classes))
        return float(self.threshold)


class BaggedRegressor(Bagged, Regressor):
    @property
    def oob_prediction_(self) -> Floats:
        """The prediction for each training row by the trees that did not see it; NaN if all did."""
        return Targets(self._out_of_bag.values).decode()

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Rows x 2: a lower and an upper bound that hold a new row's target with the chance `coverage`.

        They lie either side of the mean prediction, as far as that share of the out-of-bag errors reach. The
        chance is over all rows like the training rows, not for each. The width is the same for all, but in a
        quantile forest, where it follows the spread of the targets near the row. Several outputs give rows x
        outputs x 2.
        """
        fitted, threads = self._fitted, thread_count(self.n_jobs)
        if (errors := fitted.out_of_bag and fitted.out_of_bag.errors) is None:
            raise ValueError(
                "predict_interval needs out-of-bag errors, and this model has none: fit it with "
                "oob_score=True, and enough trees to leave each row out."
            )
        reach = self._view("errors", lambda _: ErrorQuantiles(errors)).at(coverage)
        means = fitted.predict(matrix := fitted.encode(X), threads)
        if errors.growth is not None:
            reach = reach * local_units(fitted.forest.spreads(matrix, threads, means), errors.growth)
        bounds = np.stack([means - reach, means + reach], axis=2)
        return bounds[:, 0] if fitted.n_outputs == 1 else bounds

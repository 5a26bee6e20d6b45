"""What it is to predict classes, or numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core, metrics
from rforest._data.pairing import check_row_order
from rforest._data.targets import Classes, Targets, encode_labels, encode_numbers, split_outputs
from rforest._estimator.model import TreeModel
from rforest._model import params
from rforest._model.out_of_bag import decide
from rforest._spec import Floats
from rforest.metrics._classes import warn_if_none_is_a_class


class Classifier(TreeModel):
    _estimator_type = "classifier"
    _answers_as_its_trees = True
    _rules = params.CLASSIFIER_RULES

    def _encode_targets(self, y: Any, n_rows: int) -> Targets:
        return encode_labels(y, n_rows)

    @property
    def _classes(self) -> Classes:
        classes = self._fitted.classes
        assert classes is not None
        return classes

    @property
    def _threshold(self) -> float | None:
        return None

    @property
    def classes_(self) -> Any:
        """The sorted labels, which name the columns of `predict_proba`; a list for several outputs."""
        classes = self._classes
        return classes[0] if len(classes) == 1 else list(classes)

    @property
    def n_classes_(self) -> Any:
        """The number of classes; a list for several outputs."""
        counts = [len(labels) for labels in self._classes]
        return counts[0] if len(counts) == 1 else counts

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label of each row; a tie goes to the first in `classes_`.

        With a `threshold`, the second of two labels where its probability is at least that.
        """
        threshold = self._threshold
        if threshold is None and self._fitted.calibration is None:
            codes = self._ask(_core.Forest.predict_classes, X, self._votes_hard)
        else:
            codes = decide(self._answer(X), self._classes, threshold)
        return Targets(codes, self._classes).decode()

    def predict_proba(self, X: Any) -> Any:
        """Rows x classes: the probability of each label in `classes_`; a list for several outputs."""
        values = self._answer(X)
        return values if self._fitted.n_outputs == 1 else split_outputs(values, self._classes)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`: -inf where a probability is zero."""
        proba = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(output) for output in proba] if isinstance(proba, list) else np.log(proba)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the share of rows whose labels are all predicted right."""
        check_row_order(X, y=y, sample_weight=sample_weight)
        accuracy = metrics.accuracy_score(y, self.predict(X), sample_weight=sample_weight)
        if accuracy == 0:
            warn_if_none_is_a_class(y, self.classes_)
        return accuracy


class Regressor(TreeModel):
    _estimator_type = "regressor"
    _answers_as_its_trees = True
    _rules = params.REGRESSOR_RULES

    def _encode_targets(self, y: Any, n_rows: int) -> Targets:
        return encode_numbers(y, n_rows)

    def predict(self, X: Any) -> Floats:
        """The predicted number for each row; rows x outputs for several outputs."""
        values = self._answer(X)
        return values[:, 0] if values.shape[1] == 1 else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: 1 for perfect predictions, 0 for always predicting the mean of `y`."""
        check_row_order(X, y=y, sample_weight=sample_weight)
        return float(metrics.r2_score(y, self.predict(X), sample_weight=sample_weight))

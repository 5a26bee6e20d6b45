"""Scores each training row with the trees that did not see it, for forests, searches and curves alike.

`values` are the core's out-of-bag predictions, NaN for a row that no tree left out.
"""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rforest import metrics
from rforest._model import split_outputs
from rforest._rows import take_rows
from rforest._sklearn import hooks
from rforest._spec import Floats, Indices
from rforest._targets import Classes, Targets
from rforest.ensemble._shares import Shares, TooFewOutOfBag

Metric: TypeAlias = Callable[..., float]


def is_scored(values: Floats) -> NDArray[np.bool_]:
    return ~np.isnan(values[:, 0])


def score_forest(values: Floats, shares: Shares, metric: Metric | None) -> float:
    """`oob_score_`, with a warning of what it lacks."""
    try:
        score = score_by_metric(values, shares, metric)
    except TooFewOutOfBag as error:
        warnings.warn(f"oob_score_ is NaN. {error}", stacklevel=5)
        return np.nan
    if unscored := np.count_nonzero(~is_scored(values)):
        warnings.warn(
            f"{unscored} of {len(values)} rows were never out of bag, so they have NaN for an out-of-bag "
            "prediction and are left out of oob_score_. More trees would leave fewer such rows.",
            stacklevel=5,
        )
    return score


def score_by_metric(values: Floats, shares: Shares, metric: Metric | None) -> float:
    """`metric(y_true, y_pred)`, by default accuracy or R². Classes are compared by number."""
    truth, classes = shares.targets
    metric = metric or (metrics.r2_score if classes is None else metrics.accuracy_score)
    rows, options = _sample(values, shares, None, _has_sample_weight(metric))
    if not len(rows):
        return np.nan
    pair = truth[rows], _decide(values[rows], classes)
    return metric(*(Targets(part).decode() for part in pair), **options)


def score_by_scorer(
    values: Floats,
    shares: Shares,
    n_trees: int,
    scorer: Any,
    weighable: bool,
    X: Any,
    y: Any,
    weights: Floats | None = None,
) -> Any:
    """`scorer(forest, X, y)` for a forest of `n_trees`. It also gets `weights` if it is `weighable`."""
    rows, options = _sample(values, shares, weights if weighable else None, weighable)
    if not len(rows):
        return np.nan
    if not is_scored(values).all():
        X, y, values = (take_rows(part, rows) for part in (X, y, values))
    return scorer(_Predictions(X, values, shares, n_trees), X, y, **options)


def _sample(
    values: Floats, shares: Shares, weights: Floats | None, weighable: bool
) -> tuple[Indices, dict[str, Any]]:
    """The rows to score and their `sample_weight`. A measure that takes none gets repeated rows instead."""
    scored = is_scored(values)
    rows, factors = np.flatnonzero(scored), shares.restore(scored, weights)
    if factors is None:
        return rows, {} if weights is None else {"sample_weight": weights[rows]}
    if weighable:
        return rows, {"sample_weight": (factors if weights is None else factors * weights)[rows]}
    # Rounding the running sum, in order of factor, keeps each group's total to within one row.
    rows = rows[np.argsort(factors[rows], kind="stable")]
    repeats = np.diff(np.rint(factors[rows].cumsum()), prepend=0).astype(np.intp)
    return np.sort(rows.repeat(repeats)), {}


def _has_sample_weight(metric: Metric) -> bool:
    try:
        return "sample_weight" in inspect.signature(metric).parameters
    except ValueError:  # compiled functions may have no signature
        return False


def _decide(values: Floats, classes: Classes | None) -> Any:
    """Rows x outputs: numbers as they are, or the number of the most probable class."""
    if classes is None:
        return values
    return np.stack([part.argmax(axis=1) for part in split_outputs(values, classes)], axis=1)


class _Predictions:
    """Stands in for the forest before a scorer, and answers with the out-of-bag values of `X`."""

    def __init__(self, X: Any, values: Floats, shares: Shares, n_trees: int) -> None:
        self._X, self._values, self._shares, self._n_trees = X, values, shares, n_trees
        self._classes = classes = shares.targets.classes
        self._estimator_type = "regressor" if classes is None else "classifier"
        if classes is not None:
            self.classes_ = classes[0] if len(classes) == 1 else list(classes)

    def _answer(self, X: Any) -> Floats:
        if X is not self._X:
            raise ValueError("With cv='oob', a scorer can only predict the X that it is given.")
        return self._values

    def predict(self, X: Any) -> Any:
        return Targets(_decide(self._answer(X), self._classes), self._classes).decode()

    def predict_proba(self, X: Any) -> Any:
        if self._classes is None:
            raise AttributeError("A regressor has no predict_proba.")
        self._shares.check_probabilities(self._n_trees)
        outputs = split_outputs(self._answer(X), self._classes)
        return outputs[0] if len(outputs) == 1 else outputs

    def __sklearn_tags__(self) -> Any:
        return hooks.tags(self._estimator_type)

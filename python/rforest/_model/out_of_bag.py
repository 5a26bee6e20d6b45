"""Scores each training row with the trees that did not see it, for forests, searches and curves alike.

`values` are the core's out-of-bag predictions, NaN for a row that no tree left out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._data.ambiguity import warn_caller
from rforest._data.outcomes import Outcomes
from rforest._data.rows import take_rows
from rforest._data.targets import Classes, Targets, split_outputs
from rforest._model.fitted import OutOfBag
from rforest._model.shares import Shares, TooFewOutOfBag
from rforest._spec import Bagging, Floats, Indices, Matrix
from rforest.base import _hooks
from rforest.metrics._scorers import (
    Scorer,
    as_ours,
    get_scorer,
    scorer_of_metric,
    takes_weights,
    with_positive,
)

Metric: TypeAlias = Callable[..., float]


# Predictions are held for this many rows x classes x stages at a time.
_MOST_VALUES = 1 << 23


def usual_scoring(targets: Targets) -> str:
    """The name of the scorer that a model's `score` stands for."""
    if isinstance(targets, Outcomes):
        return "concordance_index"
    return "r2" if targets.classes is None else "accuracy"


def check_scoring(name: str, scoring: Any, targets: Targets) -> Callable[..., Any]:
    """The scorer for the parameter `name`, unless it is known not to suit the targets."""
    scorer = get_scorer(scoring)
    if isinstance(targets, Outcomes) and isinstance(scoring, str) and scoring != "concordance_index":
        raise ValueError(f"{name}={scoring!r} cannot score censored times. Use 'concordance_index'.")
    if (
        isinstance(scorer, Scorer)
        and targets.classes is None
        and ("predict" not in scorer.methods or scorer.label_kernel)
    ):
        raise ValueError(
            f"{name}={scoring!r} needs probabilities or labels, which a regressor does not have."
        )
    return scorer


def is_scored(values: Floats) -> NDArray[np.bool_]:
    return ~np.isnan(values[:, 0])


def predict_stages(
    forest: _core.Forest,
    matrix: Matrix,
    stages: Sequence[int],
    threads: int,
    hard: bool,
    bagging: Bagging | None,
) -> Iterator[Floats]:
    """Stages x rows x value, as many stages at a time as memory allows. Out of bag, given a bagging."""
    _, n_outputs, n_classes = forest.shape()
    step = max(1, _MOST_VALUES // (matrix.shape[0] * (sum(n_classes) or n_outputs)))
    for start in range(0, len(stages), step):
        counts = stages[start : start + step]
        if len(counts) == 1 and bagging is None:
            yield forest.select(0, counts[0]).predict(matrix, threads, hard)[None]
        else:
            yield forest.predict_stages(matrix, counts, threads, hard, bagging)


class OutOfBagScorer:
    """Scores `values` against the training targets. Raises TooFewOutOfBag where no score would be fair."""

    def __init__(self, targets: Targets, bagging: Bagging, threshold: float | None = None) -> None:
        self._shares, self._threshold = Shares(targets, bagging), threshold

    def weigh(self, values: Floats, weights: Floats | None, n_trees: int) -> Floats:
        """Weights under which the scored rows stand for all. The others have none."""
        scored = is_scored(values)
        self._shares.check_probabilities(n_trees)
        factors = self._shares.restore(scored, weights)
        fair: Floats = scored * (1.0 if weights is None else weights) * (1.0 if factors is None else factors)
        if not fair.any():
            raise TooFewOutOfBag(
                f"None of the {len(values)} rows was out of bag for any of the {n_trees} trees."
            )
        return fair

    def of_forest(self, values: Floats, n_trees: int, oob_score: Any) -> OutOfBag:
        """What a fit keeps, with a warning of what it lacks."""
        try:
            score = self.by_parameter(values, n_trees, oob_score)
        except TooFewOutOfBag as error:
            warn_caller(f"oob_score_ is NaN. {error}")
            return OutOfBag(values, np.nan)
        if unscored := np.count_nonzero(~is_scored(values)):
            warn_caller(
                f"{unscored} of {len(values)} rows were never out of bag, so they have NaN for an out-of-bag "
                "prediction and are left out of oob_score_. More trees would leave fewer such rows."
            )
        return OutOfBag(values, score)

    def by_parameter(self, values: Floats, n_trees: int, oob_score: Any) -> Any:
        """By the measure that a forest's `oob_score` stands for."""
        if isinstance(oob_score, str) or isinstance(as_ours(oob_score), Scorer):
            scorer: Any = get_scorer(oob_score)
        elif self._shares.targets.classes is None or (scorer := scorer_of_metric(oob_score)) is None:
            return self._by_metric(values, oob_score if callable(oob_score) else None)
        return self.by_scorer(values, n_trees, scorer, None, self._shares.targets.decode())

    def _by_metric(self, values: Floats, metric: Metric | None) -> float:
        """`metric(y_true, y_pred)`, by default that of `score`. Classes are compared by number."""
        targets = self._shares.targets
        metric = metric or as_ours(get_scorer(usual_scoring(targets))).metric
        rows, options = self._sample(values, None, takes_weights(metric))
        if not len(rows):
            return np.nan
        truth = targets._replace(values=targets.values[rows], classes=None)
        return metric(
            truth.decode(),
            Targets(decide(values[rows], targets.classes, self._threshold)).decode(),
            **options,
        )

    def by_scorer(
        self, values: Floats, n_trees: int, scorer: Any, X: Any, y: Any, weights: Floats | None = None
    ) -> Any:
        """`scorer(forest, X, y)` for a forest of `n_trees`. It also gets `weights` if it takes them."""
        weighable = takes_weights(scorer)
        rows, options = self._sample(values, weights if weighable else None, weighable)
        if not len(rows):
            return np.nan
        if not is_scored(values).all():
            X, y, values = (take_rows(part, rows) for part in (X, y, values))
        if self._shares.targets.n_classes == [2] and isinstance(ours := as_ours(scorer), Scorer):
            scorer = with_positive(ours, (self._shares.targets.classes or ())[0])
        return scorer(_Predictions(X, values, self._shares, n_trees, self._threshold), X, y, **options)

    def _sample(
        self, values: Floats, weights: Floats | None, weighable: bool
    ) -> tuple[Indices, dict[str, Any]]:
        """The rows to score and their `sample_weight`. A measure that takes none gets repeated rows."""
        scored = is_scored(values)
        rows, factors = np.flatnonzero(scored), self._shares.restore(scored, weights)
        if factors is None:
            return rows, {} if weights is None else {"sample_weight": weights[rows]}
        if weighable:
            return rows, {"sample_weight": (factors if weights is None else factors * weights)[rows]}
        # Rounding the running sum, in order of factor, keeps each group's total to within one row.
        rows = rows[np.argsort(factors[rows], kind="stable")]
        repeats = np.diff(np.rint(factors[rows].cumsum()), prepend=0).astype(np.intp)
        return np.sort(rows.repeat(repeats)), {}


def decide(values: Floats, classes: Classes | None, threshold: float | None) -> Any:
    """Rows x outputs: numbers as they are, or the number of the class that is chosen."""
    if classes is None:
        return values
    if threshold is not None:
        return (values[:, 1:] >= threshold).astype(np.intp)
    return np.stack([part.argmax(axis=1) for part in split_outputs(values, classes)], axis=1)


class _Predictions:
    """Stands in for the forest before a scorer, and answers with the out-of-bag values of `X`."""

    def __init__(self, X: Any, values: Floats, shares: Shares, n_trees: int, threshold: float | None) -> None:
        self._threshold = threshold
        self._X, self._values, self._shares, self._n_trees = X, values, shares, n_trees
        self._classes = classes = shares.targets.classes
        self._estimator_type = "regressor" if classes is None else "classifier"
        if classes is not None:
            self.classes_ = classes[0] if len(classes) == 1 else list(classes)

    def _answer(self, X: Any) -> Floats:
        if X is not self._X:
            raise ValueError("Out of bag, a scorer can only predict the X that it is given.")
        return self._values

    def predict(self, X: Any) -> Any:
        return Targets(decide(self._answer(X), self._classes, self._threshold), self._classes).decode()

    def predict_proba(self, X: Any) -> Any:
        if self._classes is None:
            raise AttributeError("A regressor has no predict_proba.")
        self._shares.check_probabilities(self._n_trees)
        outputs = split_outputs(self._answer(X), self._classes)
        return outputs[0] if len(outputs) == 1 else outputs

    def __sklearn_tags__(self) -> Any:
        return _hooks.tags(self._estimator_type)

"""The out-of-bag score as trees are added."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rforest._plotting import BLUE, axes_for, literal_style
from rforest._spec import Floats, Indices
from rforest._text import printable
from rforest._threads import thread_count
from rforest.ensemble._out_of_bag import is_scored, score_by_metric, score_by_scorer
from rforest.ensemble._shares import Shares, TooFewOutOfBag
from rforest.inspection._inputs import training_data
from rforest.metrics import get_scorer
from rforest.metrics._scorers import Scorer
from rforest.model_selection._study import takes_weights

_MOST_POINTS = 100
# Predictions are held for this many rows x classes x points at a time.
_MOST_VALUES = 1 << 25


@dataclass(frozen=True, eq=False)
class OutOfBagCurve:
    """The first `n_estimators[i]` trees score `scores[i]` on the `n_rows[i]` rows that any left out."""

    n_estimators: Indices
    scores: Floats
    n_rows: Indices
    metric: str

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve, and return the axes."""
        ax = axes_for(ax, (6.4, 3.6))
        ax.plot(self.n_estimators, self.scores, color=BLUE, marker=".", markersize=4)
        title = f"Out-of-bag {printable(self.metric)}"
        ax.set_ylabel(title, **literal_style([title]))
        ax.set_xlabel("Trees")
        ax.locator_params(axis="x", integer=True)
        ax.grid(alpha=0.3)
        ax.spines[["right", "top"]].set_visible(False)
        return ax


def oob_curve(model: Any, X: Any, y: Any, *, scoring: Any = None, n_estimators: Any = None) -> OutOfBagCurve:
    """The out-of-bag score against the number of trees. Where it has flattened, more trees only cost time.

    Nothing is refitted: a smaller forest with the same seed is the first trees of this one. Rows are weighed
    as for `oob_score_`. A point is NaN if its trees left out too few rows of a class, and it is an error if
    the last did.

    Parameters
    ----------
    model : a fitted forest whose trees left rows out. `oob_score` need not be set.
    X, y : the training data, in the same order. Anything else is refused.
    scoring : str, scorer or None
        A name or a `make_scorer` of `rforest.metrics`. By default the measure of `oob_score_`.
    n_estimators : list of int or None
        The numbers of trees to score. By default all, or 100 of them for a larger forest.
    """
    matrix, targets, bagging = training_data(model, X, y)
    scorer = None if scoring is None else get_scorer(scoring)
    if scorer is not None and not isinstance(scorer, Scorer):
        raise ValueError(f"scoring must be a name or a make_scorer of rforest.metrics; got {scoring!r}.")
    if scorer is not None and targets.classes is None and "predict" not in scorer.methods:
        raise ValueError(f"scoring={scoring!r} needs probabilities, which a regressor does not have.")
    forest, metric = model._fitted.forest, model.oob_score if callable(model.oob_score) else None
    stages = _read_stages(n_estimators, len(forest))
    at_once = max(1, _MOST_VALUES // (bagging.n_rows * sum(targets.n_classes or targets.values.shape[1:])))
    threads, hard = thread_count(model.n_jobs), targets.classes is not None and model._votes_hard
    shares, truth = Shares(targets, bagging), targets.decode()

    def score(values: Floats, n_trees: int) -> Any:
        if scorer is None:
            return score_by_metric(values, shares, metric)
        return score_by_scorer(values, shares, n_trees, scorer, takes_weights(scorer, model), None, truth)

    scores: list[Any] = []
    n_rows = []
    for start in range(0, len(stages), at_once):
        for values in forest.predict_stages(
            matrix, stages[start:][:at_once].tolist(), threads, hard, bagging
        ):
            n_rows.append(np.count_nonzero(is_scored(values)))
            try:
                scores.append(score(values, stages[len(scores)]))
            except TooFewOutOfBag as error:
                if len(n_rows) == len(stages):
                    raise ValueError(f"There is no out-of-bag curve. {error}") from None
                scores.append(np.nan)
    default = "R²" if targets.classes is None else "accuracy"
    name = scoring if isinstance(scoring, str) else "score" if scorer or metric else default
    return OutOfBagCurve(stages, np.array(scores, np.float64), np.array(n_rows), name)


def _read_stages(n_estimators: Any, n_trees: int) -> Indices:
    if n_estimators is None:
        # The curve bends early, so the steps start at one tree and widen.
        steps = np.arange(min(n_trees, _MOST_POINTS))
        return 1 + steps + (n_trees - len(steps)) * steps**2 // max(1, steps[-1] ** 2)
    stages = np.unique(n_estimators)
    if stages.dtype.kind not in "iu" or not len(stages) or stages[0] < 1 or stages[-1] > n_trees:
        raise ValueError(f"n_estimators must list whole numbers from 1 to {n_trees}; got {n_estimators!r}.")
    return stages.astype(np.int64)

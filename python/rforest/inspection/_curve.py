"""The out-of-bag score as trees are added."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from rforest._display.plotting import BLUE, axes_for, literal_style
from rforest._display.text import printable
from rforest._model.out_of_bag import OutOfBagScorer, is_scored, predict_stages, usual_scoring
from rforest._model.shares import TooFewOutOfBag
from rforest._spec import Floats, Indices
from rforest.inspection._inputs import check_model, training_data
from rforest.metrics import get_scorer
from rforest.metrics._scorers import Scorer

_MOST_POINTS = 100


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
    fitted, threads, hard = predictor = check_model(model)
    matrix, targets, bagging = training_data(predictor, X, y)
    scorer = None if scoring is None else get_scorer(scoring)
    if scorer is not None and not isinstance(scorer, Scorer):
        raise ValueError(f"scoring must be a name or a make_scorer of rforest.metrics; got {scoring!r}.")
    if scorer is not None and targets.classes is None and "predict" not in scorer.methods:
        raise ValueError(f"scoring={scoring!r} needs probabilities, which a regressor does not have.")
    metric = model.oob_score if callable(model.oob_score) else None
    stages, scores, n_rows = _read_stages(n_estimators, len(fitted.forest)), [], []
    out_of_bag, truth = OutOfBagScorer(targets, bagging), targets.decode()
    batches = predict_stages(fitted.forest, matrix, stages.tolist(), threads, hard, bagging)
    for n_trees, values in zip(stages, chain.from_iterable(batches), strict=True):
        n_rows.append(np.count_nonzero(is_scored(values)))
        try:
            scores.append(
                out_of_bag.by_scorer(values, n_trees, scorer, None, truth)
                if scorer
                else out_of_bag.by_metric(values, metric)
            )
        except TooFewOutOfBag as error:
            if n_trees == stages[-1]:
                raise ValueError(f"There is no out-of-bag curve. {error}") from None
            scores.append(np.nan)
    default = usual_scoring(targets).replace("r2", "R²").replace("_", " ")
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

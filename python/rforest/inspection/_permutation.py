"""Breiman's permutation importance, on the rows that each tree did not see."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rforest import _core
from rforest._params import check_count
from rforest._random import draw_seeds
from rforest._spec import Floats
from rforest._text import feature_names
from rforest._threads import thread_count
from rforest._weights import check_sample_weight
from rforest.inspection._bars import plot_bars
from rforest.inspection._inputs import training_data

if TYPE_CHECKING:
    from rforest._random import RandomState


@dataclass(frozen=True, eq=False, repr=False)
class PermutationImportance:
    """How much a tree's out-of-bag score falls when a column is shuffled.

    Attributes
    ----------
    importances_mean, importances_std : for each column, the mean and standard deviation over the trees.
    importances : columns x trees, without the trees that have fewer than two out-of-bag rows.
    feature_names : the name of each column.
    metric : "accuracy" or "R²".
    """

    importances_mean: Floats
    importances_std: Floats
    importances: Floats
    feature_names: list[str]
    metric: str

    def plot(self, top: int | None = 20, ax: Any = None) -> Any:
        """Draw the `top` columns as bars, with the standard error over the trees. Returns the axes."""
        errors = self.importances_std / np.sqrt(self.importances.shape[1])
        title = f"Fall in out-of-bag {self.metric} when shuffled"
        return plot_bars(self.feature_names, self.importances_mean, errors, title, top, ax)

    def __repr__(self) -> str:
        order = np.argsort(-self.importances_mean, kind="stable")
        shown = [
            f"{self.feature_names[column]!r}: {self.importances_mean[column]:.4f}" for column in order[:10]
        ]
        return f"PermutationImportance({', '.join(shown + ['...'] * (len(order) > 10))})"


def oob_permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    n_repeats: int = 1,
    random_state: RandomState = 0,
    sample_weight: Any = None,
) -> PermutationImportance:
    """How much each column matters to a forest, without the bias of `feature_importances_`.

    Each tree is scored on its out-of-bag rows, then again with one column shuffled among them. A column that
    only helped the tree to memorise its own rows, such as an id, scores about zero. The score is accuracy, or
    R² against the variance of all of `y`, averaged over outputs.

    Parameters
    ----------
    model : a fitted forest whose trees left rows out. `oob_score` need not be set.
    X, y : the training data, in the same order. Anything else is refused.
    n_repeats : int
        Shuffles for each tree. Every tree has its own, so one is enough for most forests.
    random_state : int, RandomState or None
    sample_weight : array-like or None
        How much each row counts in the score.
    """
    check_count("n_repeats", n_repeats, 1)
    matrix, targets, bagging = training_data(model, X, y)
    fitted, weights = model._fitted, check_sample_weight(sample_weight, bagging.n_rows)
    seeds = draw_seeds(random_state, len(fitted.forest))
    falls = _core.permutation_importance(
        fitted.forest, matrix, targets.values, weights, bagging, seeds, n_repeats, thread_count(model.n_jobs)
    ).T
    if falls.shape[1] == 0:
        raise ValueError("No tree has two out-of-bag rows to shuffle: fit with a smaller max_samples.")
    metric = "R²" if fitted.classes is None else "accuracy"
    names = feature_names(fitted.schema)
    return PermutationImportance(falls.mean(axis=1), falls.std(axis=1), falls, names, metric)

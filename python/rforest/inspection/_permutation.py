"""Breiman's permutation importance, on the rows that each tree did not see."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rforest import _core
from rforest._data.weights import check_sample_weight
from rforest._display.bars import plot_bars
from rforest._display.text import feature_names
from rforest._model.params import check_count
from rforest._model.seeds import draw_seeds
from rforest._model.shares import Shares, TooFewOutOfBag
from rforest._spec import Bagging, Floats, Seeds
from rforest.inspection._inputs import check_model, training_data

if TYPE_CHECKING:
    from rforest._model.seeds import RandomState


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
    R² against the variance of all of `y`, averaged over outputs. Where weights keep some rows in most bags,
    the others are thinned so that each class keeps its share; it is an error if they are too few for that.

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
    fitted, threads, _ = predictor = check_model(model)
    if fitted.timeline is not None:
        raise ValueError(
            "A survival forest has no accuracy or R²: use scikit-learn's permutation_importance."
        )
    matrix, targets, bagging = training_data(predictor, X, y)
    weights = check_sample_weight(sample_weight, bagging.n_rows)
    seeds = draw_seeds(random_state, len(fitted.forest))
    shares = Shares(targets, bagging)
    if shares.may_be_uneven:
        bagging, weights = _even_out(shares, bagging, weights, seeds, threads)
    falls = _core.permutation_importance(
        fitted.forest, matrix, targets.values, weights, bagging, seeds, n_repeats, threads
    ).T
    if falls.shape[1] == 0:
        raise ValueError("No tree has two out-of-bag rows to shuffle: fit with a smaller max_samples.")
    metric = "R²" if fitted.classes is None else "accuracy"
    names = feature_names(fitted.schema)
    return PermutationImportance(falls.mean(axis=1), falls.std(axis=1), falls, names, metric)


def _even_out(
    shares: Shares, bagging: Bagging, weights: Floats | None, seeds: Seeds, threads: int
) -> tuple[Bagging, Floats | None]:
    """Thins each tree's out-of-bag rows to a fair sample of all the rows.

    To weigh them would not do, since rows also lend their values, and a rare class would lend too few.
    """
    tests = _core.out_of_bag_rows(bagging, threads)
    times = np.bincount(np.concatenate(tests), minlength=bagging.n_rows).astype(np.float64)
    try:
        factors = shares.restore(times, weights)
    except TooFewOutOfBag as error:
        raise ValueError(f"There are no out-of-bag importances. {error}") from None
    if factors is None:
        return bagging, weights
    weights = np.ones(bagging.n_rows) if weights is None else weights
    chances = factors / shares.highest_common(factors, times * weights)
    random = np.random.default_rng(seeds)
    tests = [rows[(random.random(len(chances)) < chances)[rows]] for rows in tests]
    # The core reads only the test sets.
    thinned = Bagging("given", bagging.n_rows, bagging.seeds, train=[test[:0] for test in tests], test=tests)
    return thinned, weights * np.maximum(chances, 1)

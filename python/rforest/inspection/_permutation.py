"""Breiman's permutation importance, on the rows that each tree did not see."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rforest import _core
from rforest._data.targets import Targets
from rforest._data.weights import check_sample_weight
from rforest._display.bars import plot_bars
from rforest._display.text import feature_names, printable
from rforest._estimator import Predictor
from rforest._model.out_of_bag import OutOfBagScorer, check_scoring, usual_scoring
from rforest._model.params import check_count
from rforest._model.seeds import draw_seeds
from rforest._model.shares import Shares, TooFewOutOfBag
from rforest._spec import Bagging, Floats, Matrix, Seeds
from rforest.inspection._inputs import check_model, measure_name, training_data
from rforest.inspection._shuffled import OutOfBagPredictor

if TYPE_CHECKING:
    from rforest._model.seeds import RandomState


@dataclass(frozen=True, eq=False, repr=False)
class PermutationImportance:
    """How much the out-of-bag score falls when a column is shuffled.

    Attributes
    ----------
    importances_mean, importances_std : for each column, the mean and standard deviation of `importances`.
    importances : columns x trees, without the trees that have fewer than two out-of-bag rows; or columns x
        repeats, if the whole forest was scored.
    feature_names : the name of each column.
    metric : the name of the score.
    """

    importances_mean: Floats
    importances_std: Floats
    importances: Floats
    feature_names: list[str]
    metric: str

    def plot(self, top: int | None = 20, ax: Any = None) -> Any:
        """Draw the `top` columns as bars, with their standard errors. Returns the axes."""
        errors = self.importances_std / np.sqrt(self.importances.shape[1])
        title = f"Fall in out-of-bag {printable(self.metric)} when shuffled"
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
    scoring: Any = None,
    n_repeats: int | None = None,
    random_state: RandomState = 0,
    sample_weight: Any = None,
) -> PermutationImportance:
    """How much each column matters to a forest, without the bias of `feature_importances_`.

    Each tree is scored on its out-of-bag rows, then again with one column shuffled among them. A column that
    only helped the tree to memorise its own rows, such as an id, scores about zero. The score is accuracy, or
    R² against the variance of all of `y`, averaged over outputs. Where weights keep some rows in most bags,
    the others are thinned so that each class keeps its share; it is an error if they are too few for that.

    With `scoring`, the whole forest's out-of-bag predictions are scored instead, since one tree has no
    probabilities to speak of. Use it when a class is rare. Auto and survival forests are always scored so.

    Parameters
    ----------
    model : a fitted forest whose trees left rows out. `oob_score` need not be set.
    X, y : the training data, in the same order. Anything else is refused.
    scoring : str, scorer or None
        Such as "average_precision" or "neg_log_loss". It sees the model's calibration and threshold.
    n_repeats : int or None
        Shuffles of each column: by default one for each tree, or five for the whole forest.
    random_state : int, RandomState or None
    sample_weight : array-like or None
        How much each row counts in the score.
    """
    if n_repeats is not None:
        check_count("n_repeats", n_repeats, 1)
    fitted = (predictor := check_model(model)).fitted
    matrix, targets, bagging = data = training_data(predictor, X, y)
    weights = check_sample_weight(sample_weight, bagging.n_rows)
    if scoring is None and not fitted.recipe and fitted.timeline is None:
        falls = _by_tree(
            predictor, data, weights, draw_seeds(random_state, len(fitted.forest)), n_repeats or 1
        )
    else:
        scorer = check_scoring("scoring", usual_scoring(targets) if scoring is None else scoring, targets)
        out_of_bag, truth = (
            OutOfBagScorer(targets, bagging, getattr(model, "threshold_", None)),
            targets.decode(),
        )

        def rate(values: Floats) -> float:
            return float(out_of_bag.by_scorer(values, len(fitted.forest), scorer, X, truth, weights))

        falls = _by_forest(
            OutOfBagPredictor(predictor, matrix, bagging), rate, draw_seeds(random_state, n_repeats or 5)
        )
    names, metric = feature_names(fitted.schema), measure_name(scoring, targets)
    return PermutationImportance(falls.mean(axis=1), falls.std(axis=1), falls, names, metric)


def _by_forest(predictor: OutOfBagPredictor, rate: Callable[[Floats], float], seeds: Seeds) -> Floats:
    usual, n_rows = predictor.values, len(predictor.values)
    try:
        score = rate(usual)
    except TooFewOutOfBag as error:
        raise ValueError(f"There are no out-of-bag importances. {error}") from None
    falls = []
    for seed in seeds.tolist():
        shuffled = predictor.shuffled(_core.Shuffler(seed).tails(n_rows, n_rows, 1)[0])
        # Most columns of a wide table change nothing, and need no scoring.
        falls.append([0.0 if np.array_equal(values, usual) else score - rate(values) for values in shuffled])
    return np.array(falls).T


def _by_tree(
    predictor: Predictor,
    data: tuple[Matrix, Targets, Bagging],
    weights: Floats | None,
    seeds: Seeds,
    n_repeats: int,
) -> Floats:
    (fitted, threads, _), (matrix, targets, bagging) = predictor, data
    shares = Shares(targets, bagging)
    if shares.may_be_uneven:
        bagging, weights = _even_out(shares, bagging, weights, seeds, threads)
    falls = _core.permutation_importance(
        fitted.forest, matrix, targets.values, weights, bagging, seeds, n_repeats, threads
    ).T
    if falls.shape[1] == 0:
        raise ValueError("No tree has two out-of-bag rows to shuffle: fit with a smaller max_samples.")
    return falls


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

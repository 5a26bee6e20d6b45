"""Meinshausen's quantile regression forest."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from rforest._estimator import builtin
from rforest._model.params import are_quantiles
from rforest._model.threads import thread_count
from rforest._spec import Floats
from rforest.ensemble._estimators import RandomForestRegressor

if TYPE_CHECKING:
    from rforest._model.seeds import RandomState


@builtin
class RandomForestQuantileRegressor(RandomForestRegressor):
    """A random forest that also predicts quantiles, and so prediction intervals.

    It grows the trees of `RandomForestRegressor`, then notes which training rows reach each leaf. For a new
    row, each tree spreads one vote over the training rows in that row's leaf, in proportion to their
    `sample_weight`. The quantiles are those of the training targets under these votes. Leaves of about ten
    rows (`min_samples_leaf=10`) give steadier intervals than the default of one.

    {parameters}

    Examples
    --------
    >>> X, y = [[0]] * 100 + [[1]] * 100, [*range(1, 101), *range(1001, 1101)]
    >>> RandomForestQuantileRegressor(random_state=0).fit(X, y).predict([[1]], quantiles=[0.05, 0.5, 0.95])
    array([[1005., 1050., 1095.]])
    """

    _keeps_leaf_rows = True
    _intervals = "local"
    _answers_as_its_trees = True
    default_quantiles: Any = "mean"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: int | float | str | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        sampler: Any = None,
        default_quantiles: Any = "mean",
    ) -> None:
        self._store(locals())

    def _check_params(self) -> None:
        super()._check_params()
        if self.oob_score == "neg_mean_pinball_loss":
            raise ValueError(
                f"oob_score={self.oob_score!r} would score the mean, since there are no out-of-bag "
                "quantiles. Score them with cross_val_score or a search."
            )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of `predict`, or of the mean if `default_quantiles` is a list."""
        if not np.ndim(self.default_quantiles):
            return super().score(X, y, sample_weight)
        return RandomForestRegressor(n_jobs=self.n_jobs)._adopt(self._fitted).score(X, y, sample_weight)

    def predict(self, X: Any, quantiles: Any = None) -> Floats:
        """Quantiles of the target for each row, or its mean, as any forest predicts it.

        Parameters
        ----------
        X : array, list, sparse matrix or data frame, rows x features
        quantiles : number, list of numbers, "mean" or None
            Each from 0 to 1; by default `default_quantiles`. A list adds a last axis to the result, in the
            same order. Quantile `q` is the least training target at or below which lies a share `q` of the
            votes.
        """
        if quantiles is None:
            self._check_param("default_quantiles", quantiles := self.default_quantiles)
        if isinstance(quantiles, str) and quantiles == "mean":
            return super().predict(X)
        fitted, wanted = self._fitted, _read_quantiles(quantiles)
        if fitted.leaf_rows is None:
            raise ValueError(
                "Quantiles need the training targets in each leaf, which are lost when estimators_ is "
                "assigned. Call fit again."
            )
        rising, places = np.unique(wanted, return_inverse=True)
        found = fitted.leaf_rows.quantiles(fitted.encode(X), thread_count(self.n_jobs), rising.tolist())
        found = found[:, :, places.reshape(wanted.shape)]
        return found[:, 0] if fitted.n_outputs == 1 else found


def _read_quantiles(quantiles: Any) -> Floats:
    if not are_quantiles(quantiles):
        raise ValueError(f"quantiles must be a number from 0 to 1, or a list of them; got {quantiles!r}.")
    return np.asarray(quantiles, np.float64)

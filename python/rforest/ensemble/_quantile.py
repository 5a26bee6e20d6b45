"""Meinshausen's quantile regression forest."""

from __future__ import annotations

from typing import Any

import numpy as np

from rforest._estimator import builtin
from rforest._model.threads import thread_count
from rforest._spec import Floats
from rforest.ensemble._estimators import RandomForestRegressor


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
    _answers_as_its_trees = True

    def predict(self, X: Any, quantiles: Any = None) -> Floats:
        """Quantiles of the target for each row, or without `quantiles` its mean, as any forest predicts it.

        Parameters
        ----------
        X : array, list, sparse matrix or data frame, rows x features
        quantiles : number, list of numbers or None
            Each from 0 to 1. A list adds a last axis to the result, in the same order. Quantile `q` is the
            least training target at or below which lies a share `q` of the votes.
        """
        if quantiles is None:
            return super().predict(X)
        fitted, wanted = self._fitted, _read_quantiles(quantiles)
        if fitted.leaf_rows is None:
            raise ValueError(
                "Quantiles need the training targets in each leaf, which are lost when estimators_ is "
                "assigned. Call fit again."
            )
        rising, places = np.unique(wanted, return_inverse=True)
        found = fitted.leaf_rows.quantiles(
            fitted.schema.encode(X), thread_count(self.n_jobs), rising.tolist()
        )
        found = found[:, :, places.reshape(wanted.shape)]
        return found[:, 0] if fitted.n_outputs == 1 else found


def _read_quantiles(quantiles: Any) -> Floats:
    wanted = np.asarray(quantiles)
    is_numbers = wanted.dtype.kind in "iuf" and wanted.ndim <= 1 and wanted.size
    if not (is_numbers and 0 <= wanted.min() <= wanted.max() <= 1):
        raise ValueError(f"quantiles must be a number from 0 to 1, or a list of them; got {quantiles!r}.")
    return wanted.astype(np.float64)

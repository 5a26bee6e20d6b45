"""How well risk scores order survival times."""

from __future__ import annotations

import warnings
from numbers import Real
from typing import Any

import numpy as np

from rforest import _core
from rforest._data.outcomes import encode_outcomes
from rforest.exceptions import UndefinedMetricWarning
from rforest.metrics._inputs import read_numbers, read_weights, relative_weights


def concordance_index(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, tied_tol: float = 1e-8
) -> float:
    """Harrell's C: how often, of two rows, the one that failed first has the higher risk. Chance gives 0.5.

    A pair counts if one row has its event and the other is known to outlast it, as a row censored at that
    very time does. Without any such pair it warns and gives NaN. The value is that of scikit-survival's
    `concordance_index_censored`, in O(n log n).

    Parameters
    ----------
    y_true : an event and a time for each row, as `RandomSurvivalForest.fit` takes them
    y_pred : array-like
        A risk score for each row: the higher, the sooner.
    sample_weight : array-like or None
        A pair weighs the product of its rows' weights.
    tied_tol : float
        A pair whose risks are no further apart counts half.

    Examples
    --------
    >>> concordance_index([(True, 2), (True, 5), (False, 5), (False, 1)], [0.9, 0.4, 0.4, 0.0])
    0.8333333333333334
    """
    if not (isinstance(tied_tol, Real) and tied_tol >= 0):
        raise ValueError(f"tied_tol must be a number that is not negative; got {tied_tol!r}.")
    times, risks = encode_outcomes(y_true, name="y_true").values[:, 0], read_numbers(y_pred, "y_pred")
    if risks.shape != times.shape:
        raise ValueError(f"y_true has {len(times)} rows, but y_pred has shape {risks.shape}.")
    weights = relative_weights(read_weights(sample_weight, len(times)), len(times))
    index = _core.concordance(times, np.require(risks, requirements="A"), weights, float(tied_tol))
    if np.isnan(index):
        message = "Concordance is not defined when y_true has no event that another row outlasts."
        warnings.warn(UndefinedMetricWarning(message), stacklevel=2)
    return index

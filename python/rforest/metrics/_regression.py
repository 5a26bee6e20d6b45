"""Errors of predicted numbers.

A kernel takes outputs x rows of true values and any batch of predictions of that shape, and gives a
score for each output, so that a search scores many candidates in one call.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from rforest._spec import Floats
from rforest.exceptions import UndefinedMetricWarning
from rforest.metrics._inputs import (
    binary_scale,
    check_choice,
    check_same_shape,
    mean_over_rows,
    read_numbers,
    read_weights,
)

Kernel = Callable[[Floats, Floats, Floats | None], Floats]


def squared_error(truth: Floats, predicted: Floats, weights: Floats | None) -> Floats:
    return mean_over_rows(np.square(truth - predicted), weights)


def root_squared_error(truth: Floats, predicted: Floats, weights: Floats | None) -> Floats:
    errors = truth - predicted
    scale = binary_scale(errors, axis=-1)
    return np.sqrt(mean_over_rows(np.square(errors / scale), weights)) * scale[..., 0]


def absolute_error(truth: Floats, predicted: Floats, weights: Floats | None) -> Floats:
    return mean_over_rows(np.abs(truth - predicted), weights)


def _pinball(truth: Floats, predicted: Floats, weights: Floats | None, alpha: float) -> Floats:
    shortfall = truth - predicted
    return mean_over_rows(np.maximum(alpha * shortfall, (alpha - 1) * shortfall), weights)


def _variance(truth: Floats, weights: Floats | None) -> Floats:
    # Measured from a row that counts, so that a constant target has a variance of exactly zero.
    shifted = truth - truth[:, 0 if weights is None else int(weights.argmax()), None]
    return squared_error(shifted, mean_over_rows(shifted, weights)[:, None], weights)


def r2(truth: Floats, predicted: Floats, weights: Floats | None, force_finite: bool = True) -> Floats:
    if truth.shape[-1] < 2:
        warnings.warn(UndefinedMetricWarning("R² needs two or more rows, so it is NaN."), stacklevel=4)
        return np.full(predicted.shape[:-1], np.nan)
    scale = binary_scale(truth, axis=-1)
    with np.errstate(all="ignore"):
        unexplained = squared_error(truth / scale, predicted / scale, weights)
        variance = _variance(truth / scale, weights)
        score = 1 - unexplained / variance
    return np.where(variance == 0, unexplained == 0, score) if force_finite else score


def _measure(kernel: Kernel, y_true: Any, y_pred: Any, sample_weight: Any, multioutput: Any) -> Any:
    truth, predicted = read_numbers(y_true, "y_true"), read_numbers(y_pred, "y_pred")
    check_same_shape(truth, predicted)
    weights = read_weights(sample_weight, len(truth))
    truth, predicted = np.atleast_2d(truth.T), np.atleast_2d(predicted.T)
    scores = kernel(truth, predicted, weights)
    if not isinstance(multioutput, str):
        if np.shape(multioutput) != scores.shape:
            raise ValueError(
                f"multioutput needs a weight for each of {len(scores)} outputs; got {multioutput}."
            )
        return float(np.average(scores, weights=multioutput))
    check_choice("multioutput", multioutput, "uniform_average", "raw_values", "variance_weighted")
    if (
        multioutput == "variance_weighted"
        and (variance := _variance(truth / binary_scale(truth), weights)).any()
    ):
        return float(np.average(scores, weights=variance))
    return scores if multioutput == "raw_values" else float(scores.mean())


def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of the squared errors.

    With several outputs, `multioutput` is "uniform_average", "raw_values" (an array with a score for each
    output), "variance_weighted", or a weight for each output.
    """
    return _measure(squared_error, y_true, y_pred, sample_weight, multioutput)


def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The square root of each output's `mean_squared_error`, in the target's own unit."""
    return _measure(root_squared_error, y_true, y_pred, sample_weight, multioutput)


def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean distance between prediction and truth. Arguments are as in `mean_squared_error`."""
    return _measure(absolute_error, y_true, y_pred, sample_weight, multioutput)


def mean_pinball_loss(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    alpha: float = 0.5,
    multioutput: Any = "uniform_average",
) -> Any:
    """The loss that the true `alpha` quantile makes least.

    A prediction costs `alpha` for each unit that it is too low, and `1 - alpha` for each that it is too high.
    The other arguments are as in `mean_squared_error`.
    """
    if not (isinstance(alpha, Real) and 0 <= alpha <= 1):
        raise ValueError(f"alpha must be a number in [0, 1]; got {alpha!r}.")
    return _measure(partial(_pinball, alpha=float(alpha)), y_true, y_pred, sample_weight, multioutput)


def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """The share of the target's variance that the predictions explain.

    1 is perfect, always predicting the mean gives 0, and worse is negative. A constant target scores 1 if
    it is predicted exactly and otherwise 0; without `force_finite`, NaN and -inf.
    """
    return _measure(partial(r2, force_finite=force_finite), y_true, y_pred, sample_weight, multioutput)

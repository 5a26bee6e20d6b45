"""Scoring each training row with the trees that did not see it."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rforest import metrics
from rforest._model import split_outputs
from rforest._spec import Floats
from rforest._targets import Targets


def score_out_of_bag(values: Floats, targets: Targets, metric: Callable[[Any, Any], float] | None) -> float:
    """Score the core's out-of-bag `values` over the rows that have one. Classes are compared by number."""
    scored = ~np.isnan(values[:, 0])
    if unscored := len(values) - np.count_nonzero(scored):
        warnings.warn(
            f"{unscored} of {len(values)} rows were never out of bag, so they have NaN for an out-of-bag "
            "prediction and are left out of oob_score_. More trees would leave fewer such rows.",
            stacklevel=5,
        )
        if not scored.any():
            return float("nan")
    truth, predicted = targets.values[scored], values[scored]
    if targets.classes is not None:
        predicted = np.stack(
            [part.argmax(axis=1) for part in split_outputs(predicted, targets.classes)], axis=1
        )
    if truth.shape[1] == 1:
        truth, predicted = truth[:, 0], predicted[:, 0]
    if metric is not None:
        return metric(truth, predicted)
    if targets.classes is None:
        return float(metrics.r2_score(truth, predicted))
    return float(metrics.accuracy_score(truth, predicted))

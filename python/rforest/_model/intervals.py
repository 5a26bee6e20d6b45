"""Prediction intervals from out-of-bag errors: conformal prediction with no calibration split.

A new row's error is distributed nearly as a training row's out-of-bag error, so a quantile of those bounds
it.
"""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rforest._spec import Floats

# The least spread is this share of the mean one: where the trees all agree, they can still be wrong.
_FLOOR = 0.1


class Errors(NamedTuple):
    """The sizes of the out-of-bag errors of the rows that have one, and weight."""

    sizes: Floats  # rows x outputs
    weights: Floats | None
    # If set, a size is in units of the row's own spread plus this. One for each output.
    floors: Floats | None = None


def measure_errors(truth: Floats, values: Floats, weights: Floats, spreads: Floats | None = None) -> Errors:
    rows = np.flatnonzero(weights)
    sizes, kept = np.abs(truth[rows] - values[rows]), weights[rows] if np.ptp(weights[rows]) else None
    if spreads is None:
        return Errors(sizes, kept)
    floors = _FLOOR * (spreads[rows] / len(rows)).sum(axis=0)
    floors[floors == 0] = 1
    return Errors(sizes / (spreads[rows] + floors), kept, floors)


class ErrorQuantiles:
    """Sorted once, so that a call for one row stays quick."""

    def __init__(self, errors: Errors) -> None:
        order = np.argsort(errors.sizes.T, axis=1)
        weights = (
            np.ones(len(errors.sizes)) if errors.weights is None else errors.weights / errors.weights.max()
        )
        self._sizes, self._running = (
            np.take_along_axis(errors.sizes.T, order, 1),
            weights[order].cumsum(axis=1),
        )
        # The new row takes a place among the others, with a typical row's weight.
        self._total, self._new = weights.sum(), (weights**2).sum() / weights.sum()

    def at(self, coverage: Any) -> Floats:
        """For each output, the size that a new row's error is within with this chance."""
        if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
            raise ValueError(f"coverage must be a number between 0 and 1, such as 0.9; got {coverage!r}.")
        needed = float(coverage) * (self._total + self._new) * (1 - 1e-12)
        if needed > self._running[:, -1].min():
            most = math.floor(1e4 * self._total / (self._total + self._new)) / 1e4
            raise ValueError(
                f"coverage={coverage} needs more training rows: the {self._sizes.shape[1]} out-of-bag errors "
                f"can vouch for {most} at most."
            )
        pairs = zip(self._sizes, self._running, strict=True)
        return np.array([sizes[running.searchsorted(needed)] for sizes, running in pairs])

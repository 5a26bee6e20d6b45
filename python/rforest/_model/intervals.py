"""Prediction intervals from out-of-bag errors: conformal prediction with no calibration split.

A new row's error is distributed nearly as a training row's out-of-bag error, so a quantile of those bounds
it.
"""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._model.bagging import in_bag_share
from rforest._model.fitted import Errors
from rforest._model.out_of_bag import OutOfBagScorer, is_scored
from rforest._model.shares import TooFewOutOfBag
from rforest._model.training import Training
from rforest._spec import Bagging, Floats

# The least spread is this share of the mean one: where the trees all agree, they can still be wrong.
_FLOOR = 0.1
_POWERS = 0.5, 2.0
_MOST_SHRUNK = 0.7


def keep_errors(sizes: Floats, weights: Floats, groups: NDArray[Any] | None = None) -> Errors:
    rows = np.flatnonzero(weights)
    share = None if groups is None else _typical_share(np.bincount(groups, weights))
    return Errors(sizes[rows], weights[rows] if np.ptp(weights[rows]) else None, group_share=share)


def _typical_share(weights: NDArray[Any]) -> float:
    return float(((weights / weights.sum()) ** 2).sum())


def forest_errors(
    forest: _core.Forest, bagging: Bagging, data: Training, stages: Floats, follow_spread: bool, threads: int
) -> Errors | None:
    """`stages` are the out-of-bag values of the `first_half`, and of all. None if too few rows have any."""
    truth, (half, whole) = data.targets.values, stages
    try:
        weights = OutOfBagScorer(data.targets, bagging).weigh(whole, data.weights, len(forest))
    except TooFewOutOfBag:
        return None
    units: Any = [1.0, 1.0]
    growth = None
    if follow_spread:
        matrix, forests = data.by_row(), (forest.select(0, first_half(forest)), forest)
        units = [
            own.spreads(matrix, threads, values, bagging) for own, values in zip(forests, stages, strict=True)
        ]
        growth = _fit_growth(np.abs(truth - whole)[weights > 0], units[1][weights > 0])
        units = [local_units(spreads, growth) for spreads in units]
    rough, sizes = (np.abs(truth - values) / unit for values, unit in zip(stages, units, strict=True))
    both = (weights > 0) & is_scored(half)
    sizes *= shrinkage(sizes[both], rough[both], in_bag_share(bagging))
    return keep_errors(sizes, weights)._replace(growth=growth)


def shrinkage(sizes: Floats, rough: Floats, silent: float) -> Floats:
    """From out-of-bag errors, for which a share of the trees was `silent`, to those of all the trees.

    The trees' noise goes as one over their number. `rough` errors have it twice, and so show how much it
    adds.
    """
    # Roots keep the few largest from ruling.
    once, twice = (np.sqrt(own).sum(axis=0) for own in (sizes, rough))
    excess: Floats = np.divide(twice, once, out=np.ones_like(once), where=once > 0) ** 2 - 1
    return (1 - silent * excess).clip(_MOST_SHRUNK, 1)


def local_units(spreads: Floats, growth: Floats) -> Floats:
    typical, powers = growth
    units: Floats = (spreads / typical + _FLOOR) ** powers
    return units


def _fit_growth(sizes: Floats, spreads: Floats) -> Floats:
    """A line in logarithms. Leaves mix calm rows with wild ones, so errors may outgrow the spread."""
    typical, usual = ((own / len(own)).sum(axis=0) for own in (spreads, sizes))
    typical[typical == 0], usual[usual == 0] = 1, 1
    across, up = np.log(spreads / typical + _FLOOR), np.log(sizes / usual + _FLOOR / 10)
    across -= across.mean(axis=0)
    # As if a few rows had said that the power is 1.
    powers = ((across * up).sum(axis=0) + 5) / ((across**2).sum(axis=0) + 5)
    return np.array([typical, powers.clip(*_POWERS)])


def first_half(forest: _core.Forest) -> int:
    return (len(forest) + 1) // 2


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
        # The new row, or its group, takes a place among the others, with a typical one's weight.
        self._total, self._unit = weights.sum(), "rows" if errors.group_share is None else "groups"
        self._new = self._total * (errors.group_share or _typical_share(weights))

    def at(self, coverage: Any) -> Floats:
        """For each output, the size that a new row's error is within with this chance."""
        if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
            raise ValueError(f"coverage must be a number between 0 and 1, such as 0.9; got {coverage!r}.")
        needed = float(coverage) * (self._total + self._new) * (1 - 1e-12)
        if needed > self._running[:, -1].min():
            most = math.floor(1e4 * self._total / (self._total + self._new)) / 1e4
            raise ValueError(
                f"coverage={coverage} needs more training {self._unit}: the {self._sizes.shape[1]} "
                f"out-of-bag errors can vouch for {most} at most."
            )
        pairs = zip(self._sizes, self._running, strict=True)
        return np.array([sizes[running.searchsorted(needed)] for sizes, running in pairs])

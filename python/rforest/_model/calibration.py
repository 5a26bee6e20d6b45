"""From what the trees say to what the model answers, and how that is learned from out-of-bag rows.

For classes it is `softmax(a·log(1 + p/floor) + b·p + c·boosted + intercepts)`, with `p` the forest's
probabilities. The logarithm sharpens or flattens them, `p` gives Platt's sigmoid, and the intercepts restore
the base rates. For numbers it is `a·mean + c·boosted + intercept`, within the range of the targets. Only the
auto forests have `boosted` scores.
"""

from __future__ import annotations

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._spec import Floats

# What a squared distance from the prior slopes costs for numbers, in rows' worth of the unexplained variance.
_RIDGE = 20.0
_GUESSED_VOTE = 0.2


class Calibration(NamedTuple):
    slopes: Floats  # one for each term, none negative
    intercepts: Floats  # one for each class, or just one
    floor: float | None  # None for numbers
    bounds: tuple[float, float] | None = None  # of numbers: the least and the greatest training target

    def apply(self, values: Floats, boosted: Floats | None = None) -> Floats:
        """The last axis lists the classes."""
        scores = self._scores(values, boosted)
        return scores.clip(*self.bounds or (-np.inf, np.inf)) if self.floor is None else _softmax(scores)

    def _scores(self, values: Floats, boosted: Floats | None = None) -> Floats:
        scores = self.intercepts
        for slope, term in zip(self.slopes, _terms(values, boosted, self.floor), strict=True):
            scores = scores + slope * term
        return scores

    def boosted_share(self, values: Floats, boosted: Floats) -> float:
        """How much of the scores' variation between these rows is the boosted forest's, from 0 to 1."""
        *others, last = map(np.multiply, self.slopes, _terms(values, boosted, self.floor))
        sizes = []
        for part in sum(others, np.zeros(1)), last:
            if self.floor is not None:
                part = part - part.mean(axis=1, keepdims=True)  # a softmax ignores what all classes share
            sizes.append(np.abs(part - (part / len(part)).sum(axis=0)).mean())
        return float(sizes[1] / sum(sizes)) if sizes[1] else 0.0

    def carry(self, parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """From each forest's SHAP values and base value to those of the answer.

        Each step scales them by its slope between the base and the row's own value, so they still add up.
        """
        shares, bases = zip(*parts, strict=True)
        values = [base + own.sum(axis=1) for own, base in parts]
        if self.floor is None:
            scores, base = sum(map(np.multiply, self.slopes, shares), np.zeros(1)), self.apply(*bases)
            total, bounded = scores.sum(axis=1), self.apply(*values)
            is_clipped = (bounded != self._scores(*values)) & (total != 0)
            return scores * np.divide(bounded - base, total, out=np.ones_like(total), where=is_clipped)[
                :, None
            ], base
        slope = self.slopes[0] / _log_mean(values[0] + self.floor, bases[0] + self.floor) + self.slopes[1]
        scores = slope[:, None] * shares[0]
        if len(shares) > 1:
            scores += self.slopes[2] * _logits(shares[1])
        # A change in a probability is the change in its logarithm, times the logarithmic mean of its two
        # ends.
        base = self.apply(*bases)
        means = _log_mean(self.apply(*values), base)[:, None]
        common = (means * scores).sum(axis=2, keepdims=True) / means.sum(axis=2, keepdims=True)
        return means * (scores - common), base


def _terms(values: Floats, boosted: Floats | None, floor: float | None) -> list[Floats]:
    if floor is None:
        return [values] if boosted is None else [values, boosted]
    return [np.log(values / floor + 1), values] + ([] if boosted is None else [_logits(boosted)])


def _logits(boosted: Floats) -> Floats:
    """Two classes have one score: the log-odds of the second."""
    return boosted * np.array([0.0, 1.0]) if boosted.shape[-1] == 1 else boosted


def _softmax(scores: Floats) -> Floats:
    """In place. numpy is slow to reduce a short last axis, so two classes are taken apart."""
    two = scores.shape[-1] == 2
    scores -= np.maximum(scores[..., :1], scores[..., 1:]) if two else scores.max(axis=-1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores[..., :1] + scores[..., 1:] if two else scores.sum(axis=-1, keepdims=True)
    return scores


def _log_mean(first: Floats, second: Floats) -> Floats:
    """`(first - second) / (log(first) - log(second))`, and its limit where they are equal."""
    high = np.maximum(np.maximum(first, second), np.finfo(float).tiny)
    gap = np.log(high) - np.log(np.maximum(np.minimum(first, second), np.finfo(float).tiny))
    return high * np.divide(-np.expm1(-gap), gap, out=np.ones_like(gap), where=gap > 0)  # type: ignore[no-any-return]


def floor_for(n_trees: int) -> float:
    """No vote does not mean no chance: it means less than about one vote in `n_trees`."""
    return min(max(1 / n_trees, 0.01), 0.05)


def has_kin(codes: NDArray[Any], weights: Floats, groups: NDArray[Any] | None = None) -> NDArray[np.bool_]:
    """Whether a row's class has weight in another row, or group.

    If not, the trees that did not see the row have never seen its class. That they miss it says nothing of
    them.
    """
    held = codes[weights > 0]
    if groups is not None:
        held = np.unique(groups[weights > 0].astype(np.int64) << 32 | held) & 0xFFFFFFFF
    kin: NDArray[np.bool_] = (np.bincount(held, minlength=codes.max() + 1) > 1)[codes]
    return kin


def calibrate_classes(
    values: Floats,
    boosted: Floats | None,
    codes: NDArray[Any],
    weights: Floats,
    kin: NDArray[np.bool_],
    floor: float,
    threads: int,
) -> Calibration:
    """The rows without out-of-bag values have no weight. `kin` is that of `has_kin`."""
    weights = mean_one(weights)
    if not weights.all():
        values = np.nan_to_num(values)
    if (lonely := np.flatnonzero(~kin & (weights > 0))).size:
        # They must count for their classes' base rates. So they get the vote that other rows get for their
        # class.
        others = np.flatnonzero(kin & (weights > 0))
        vote = (values[others, codes[others]].sum() + _GUESSED_VOTE) / (len(others) + 1)
        values = values * np.where(kin, 1, 1 - vote)[:, None]
        values[lonely, codes[lonely]] += vote
        boosted = None if boosted is None else boosted * kin[:, None]
    voted = np.einsum("r,rc->c", weights, values)
    intercepts = np.log((np.bincount(codes, weights, len(voted)) + 0.5) / (voted + 0.5))
    slopes = [1.0, 0.0]
    if boosted is not None:
        # The boosted scores are measured from the base rates.
        slopes, intercepts = [0.5, 0.0, 0.5], intercepts + np.log(voted + 0.5) / 2
    terms = [np.ascontiguousarray(term) for term in _terms(values, boosted, floor)]
    prior = slopes, (intercepts - intercepts.mean()).tolist()
    found = _core.fit_softmax(terms, np.ascontiguousarray(codes), weights, prior, threads)
    return Calibration(np.array(found[0]), np.array(found[1]), floor)


def calibrate_numbers(values: Floats, boosted: Floats | None, truth: Floats, weights: Floats) -> Calibration:
    """Least squares with no negative slope, drawn towards the terms' mean. All are of about unit size."""
    weights = mean_one(weights)
    columns = np.nan_to_num(np.hstack([*_terms(values, boosted, None), truth[:, None]]).T)
    means = (columns * weights).sum(axis=1) / (total := weights.sum() or 1)
    centred, count = columns - means[:, None], len(means) - 1
    moments = np.einsum("ar,br->ab", centred * weights, centred)
    prior = np.full(count, 1 / count)
    # If one term leaves nothing unexplained, nothing draws the slopes away from it.
    misses = [np.append(slopes, -1) for slopes in (prior, *np.eye(count))]
    ridge = _RIDGE * max(min(miss @ moments @ miss for miss in misses), 1e-18) / total
    matrix, wanted = moments[:-1, :-1] + ridge * np.eye(count), moments[:-1, -1] + ridge * prior
    # With two slopes at most, every choice of those that are zero can be tried.
    choices = []
    for free in map(np.array, product([True, False], repeat=count)):
        choices.append(slopes := np.zeros(count))
        slopes[free] = np.linalg.lstsq(matrix[free][:, free], wanted[free], rcond=None)[0]
    slopes = min(
        (own for own in choices if own.min() >= 0), key=lambda own: own @ (matrix @ own - 2 * wanted)
    )
    return Calibration(slopes, np.array([means[-1] - slopes @ means[:-1]]), None)


def mean_one(weights: Floats) -> Floats:
    relative: Floats = weights / (weights.max() or 1)
    return relative * float(np.count_nonzero(weights) / (relative.sum() or 1))

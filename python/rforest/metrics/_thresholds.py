"""Finds the threshold on the second class's probability at which a scorer of labels is greatest.

A cut parts the sorted distinct probabilities, and the rows above it are predicted positive. Our named
scorers are formulas of the confusion counts, so running sums rate every cut at once. Any other scorer has to
be called for each cut that is tried. Most (F-beta, Jaccard, Matthews, a cost for each kind of error) peak at
a corner of the ROC curve's convex hull, which has few corners however rare a class is, so those come first.
"""

from __future__ import annotations

import heapq
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from rforest._data.ambiguity import warn_caller
from rforest._spec import Floats
from rforest.base import _hooks
from rforest.metrics import _labels
from rforest.metrics._inputs import read_weights, relative_weights
from rforest.metrics._probabilities import read_probabilities
from rforest.metrics._ranking import weigh_ties
from rforest.metrics._scorers import Scorer, as_ours, get_scorer, positive_place, takes_weights, with_positive

# A search tries this many corners, and this many even steps through each class, at first and in each of the
# finer rounds: under 200 calls in all. If there are fewer cuts than `_FEW_CUTS`, it tries each.
_COARSE, _FINE, _FINE_ROUNDS, _FEW_CUTS = (64, 12), (6, 4), 6, 128
# Scores that differ by less than this share are tied: running sums round differently from cut to cut.
_ROUNDING = 1e-12


class _Cuts(NamedTuple):
    """Rising thresholds, and the weight of each class on either side of them, as cuts x classes."""

    thresholds: Floats
    below: Floats
    above: Floats


def check_threshold_scorer(scoring: Any) -> Callable[..., Any]:
    """The scorer for a name or a scorer, unless it is known to read probabilities. Needs no data."""
    scorer: Callable[..., Any] = as_ours(get_scorer(scoring))
    if isinstance(scorer, Scorer):
        method = next((name for name in scorer.methods if name != "decision_function"), None)
        if method != "predict":
            _refuse(repr(scoring) if isinstance(scoring, str) else getattr(scorer.metric, "__name__", "it"))
    return scorer


def _refuse(name: str) -> NoReturn:
    raise ValueError(
        f"A scorer of probabilities cannot tune a threshold: {name} gives the same score at every threshold. "
        "Choose a scorer of labels, such as 'balanced_accuracy' or 'f1'."
    )


def best_threshold(
    scorer: Any, truth: Any, probabilities: Any, weights: Any, classes: Any, X: Any = None
) -> float:
    """The `t` in [0, 1] for which `probabilities >= t` scores best; of several, the nearest to 0.5.

    `truth` holds places in the two `classes`, and `probabilities` are those of the second. `X` is only handed
    to the scorer, for one that reads the rows.
    """
    scorer, classes = check_threshold_scorer(scorer), np.asarray(classes)
    if len(classes) != 2:
        raise ValueError(f"A threshold needs two classes; there are {len(classes)}.")
    positive, probabilities = np.ravel(truth) == 1, read_probabilities(probabilities, "probabilities")
    weights = read_weights(weights, len(positive))
    if weights is not None and not takes_weights(scorer):
        warn_caller(
            "The scorer takes no sample_weight, so the threshold is tuned with all rows weighing alike."
        )
        weights = None
    cuts = _list_cuts(positive, probabilities, relative_weights(weights, len(positive)))
    if isinstance(scorer, Scorer) and scorer.label_kernel is not None:
        scores = _rate_all(scorer.label_kernel, cuts, positive_place(classes))
        return float(cuts.thresholds[_best(cuts.thresholds, scores)])

    if isinstance(scorer, Scorer):
        scorer = with_positive(scorer, classes).score_fold
    X, y = probabilities[:, None] if X is None else X, classes.take(positive)
    options = {} if weights is None else {"sample_weight": weights}

    def rate(threshold: float) -> float:
        return float(
            scorer(_Decisions(X, classes.take(probabilities >= threshold), classes), X, y, **options)
        )

    # The outermost cuts predict a single class, at which many metrics warn of 0/0.
    with warnings.catch_warnings(), np.errstate(divide="ignore", invalid="ignore"):
        warnings.simplefilter("ignore", UserWarning)
        return _search(rate, cuts)


def _list_cuts(positive: NDArray[np.bool_], probabilities: Floats, weights: Floats) -> _Cuts:
    counted = weights > 0
    distinct, positives, negatives = weigh_ties(positive[counted], probabilities[counted], weights[counted])
    ties, nothing = np.column_stack([negatives, positives]), np.zeros((1, 2))
    # Summed from either end, since a difference of sums would lose the light rows.
    below = np.vstack([nothing, ties.cumsum(axis=0)])
    above = np.vstack([ties[::-1].cumsum(axis=0)[::-1], nothing])
    lower, upper = np.append(0, distinct), np.append(distinct, 1)
    middle = (lower + upper) / 2
    # The middle of adjacent floats may round down. And no threshold lies above a probability of 1.
    thresholds = np.where(middle > lower, middle, upper)
    end = len(distinct) + int(distinct[-1] < 1)
    return _Cuts(thresholds[:end], below[:end], above[:end])


def _best(thresholds: Floats, scores: Floats) -> int:
    if np.isnan(scores).all():
        raise ValueError("The scorer gives NaN at every threshold that was tried.")
    tied = np.flatnonzero(np.isclose(scores, np.nanmax(scores), rtol=_ROUNDING, atol=0))
    return int(tied[np.abs(thresholds[tied] - 0.5).argmin()])


def _rate_all(kernel: Callable[..., Any], cuts: _Cuts, positive: int) -> Floats:
    """What a kernel of `_labels` gives at each cut."""
    tally = _labels.Tally(
        hits=np.column_stack([cuts.below[:, 0], cuts.above[:, 1]]),
        actual=np.broadcast_to(cuts.above[0], cuts.above.shape),
        predicted=np.column_stack([cuts.below.sum(axis=1), cuts.above.sum(axis=1)]),
    )
    if kernel is _labels.balanced_accuracy:
        return _labels.mean_recall(tally)
    # Accuracy is the recall of both classes pooled.
    options = kernel.keywords if isinstance(kernel, partial) else {"ratio": "recall", "average": "micro"}
    counted = (
        np.arange(2) == positive if options["average"] == "binary" else tally.actual + tally.predicted > 0
    )
    return _labels.mean_ratio(tally, counted, zero_division=0.0, **options)


def _search(rate: Callable[[float], float], cuts: _Cuts) -> float:
    """Tries cuts from the whole range, then again and again from between the best one's tried neighbours."""
    thresholds, scores = cuts.thresholds, dict[int, float]()
    last, central = len(thresholds) - 1, int(np.abs(thresholds - 0.5).argmin())
    chosen = set(range(last + 1)) if last < _FEW_CUTS else {central} | _spread(cuts, 0, last, *_COARSE)
    for _ in range(1 + _FINE_ROUNDS):
        scores |= {cut: rate(thresholds[cut]) for cut in sorted(chosen - scores.keys())}
        tried = sorted(scores)
        best = _best(thresholds[tried], np.array([scores[cut] for cut in tried]))
        chosen = _spread(cuts, tried[max(best - 1, 0)], tried[min(best + 1, len(tried) - 1)], *_FINE)
    return float(thresholds[tried[best]])


def _spread(cuts: _Cuts, first: int, last: int, n_corners: int, n_steps: int) -> set[int]:
    """Cuts from `first` to `last`: the hull's corners, and even steps for scorers that peak elsewhere."""
    curve = cuts.below[first : last + 1]
    places = {0, last - first, *_corners(curve, n_corners)}
    for weight in curve.T:
        places.update(weight.searchsorted(np.linspace(weight[0], weight[-1], n_steps + 2)[1:-1]).tolist())
    return {first + min(place, last - first) for place in places}


def _corners(curve: Floats, most: int) -> list[int]:
    """Corners of the lower convex hull of a rising curve, first those that add most to its area."""
    corners: list[int] = []
    chords: list[tuple[float, int, int, int]] = []

    def add_chord(start: int, end: int) -> None:
        runs, rises = (curve[start : end + 1] - curve[start]).T
        heights = rises * runs[-1] - runs * rises[-1]
        if heights[lowest := int(heights.argmin())] < 0:
            heapq.heappush(chords, (heights[lowest], start, start + lowest, end))

    add_chord(0, len(curve) - 1)
    while chords and len(corners) < most:
        _, start, corner, end = heapq.heappop(chords)
        corners.append(corner)
        add_chord(start, corner)
        add_chord(corner, end)
    return corners


class _Decisions:
    """Stands in for a classifier before a scorer, and answers with the labels at one threshold."""

    _estimator_type = "classifier"

    def __init__(self, X: Any, labels: NDArray[Any], classes: NDArray[Any]) -> None:
        self._X, self._labels, self.classes_ = X, labels, classes

    def predict(self, X: Any) -> NDArray[Any]:
        if X is not self._X:
            raise ValueError("To tune a threshold, a scorer can only predict the X that it is given.")
        return self._labels

    def predict_proba(self, X: Any) -> NoReturn:
        _refuse("one that calls predict_proba")

    def __sklearn_tags__(self) -> Any:
        return _hooks.tags(self._estimator_type)

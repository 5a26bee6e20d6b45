"""Scores of how well predictions rank the rows: areas under the ROC and precision-recall curves."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._spec import Floats
from rforest.exceptions import UndefinedMetricWarning
from rforest.metrics._inputs import (
    check_choice,
    mean_over_rows,
    read_numbers,
    relative_weights,
)
from rforest.metrics._probabilities import (
    check_columns,
    disorder,
    mark_positives,
    read_indicators,
    read_truth,
)


def _undefined_area() -> float:
    message = "ROC AUC is not defined when y_true has only one class."
    warnings.warn(UndefinedMetricWarning(message), stacklevel=4)
    return np.nan


def weigh_ties(positive: NDArray[np.bool_], scores: Floats, weights: Floats) -> tuple[Floats, Any, Any]:
    """The distinct scores in rising order, and the weight of the positive and the negative rows at each."""
    distinct, tie = np.unique(scores, return_inverse=True)
    return distinct, np.bincount(tie, weights * positive), np.bincount(tie, weights * ~positive)


def _area(positive: NDArray[np.bool_], scores: Floats, weights: Floats, max_fpr: float = 1) -> float:
    """The chance that a positive row scores above a negative one, a tie counting half."""
    _, positives, negatives = weigh_ties(positive, scores, weights)
    if not (positives.any() and negatives.any()):
        return _undefined_area()
    if max_fpr < 1:
        return _partial_area(positives[::-1] / positives.sum(), negatives[::-1] / negatives.sum(), max_fpr)
    beaten = negatives.cumsum() - negatives / 2
    return float((positives * beaten).sum() / (positives.sum() * negatives.sum()))


def _partial_area(rises: Floats, runs: Floats, max_fpr: float) -> float:
    """The area left of `max_fpr` under a curve of straight pieces, scaled so that guessing scores 0.5."""
    widths = (max_fpr - (runs.cumsum() - runs)).clip(0, runs)
    covered = widths / np.where(runs > 0, runs, 1)
    area = widths @ (rises.cumsum() - rises + rises * covered / 2)
    guessing = max_fpr**2 / 2
    return float(0.5 + 0.5 * (area - guessing) / (max_fpr - guessing))


def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> Any:
    """The area under the ROC curve: the chance that a positive row scores above a negative one.

    For two classes, `y_score` is the score of the greater label. For more, it has a column for each class in
    sorted order, and `multi_class` is "ovr" (each class against the rest) or "ovo" (each pair of classes).
    `labels` lists those classes when `y_true` lacks some.
    The areas are combined by `average`: "macro", "weighted" (by class size), "micro" (pooled) or None.
    A two-dimensional `y_true` holds a 0/1 column for each class, and also takes "samples" (an area a row).
    `max_fpr` counts only the curve up to that rate of false positives; guessing still scores 0.5.
    """
    check_choice("average", average, "macro", "weighted", "micro", "samples", None)
    check_choice("multi_class", multi_class, "raise", "ovr", "ovo")
    if max_fpr is not None and not (isinstance(max_fpr, Real) and 0 < max_fpr <= 1):
        raise ValueError(f"max_fpr must be None or a number in (0, 1]; got {max_fpr!r}.")
    reach = float(max_fpr or 1)
    scores = read_numbers(y_score, "y_score")
    truth = read_truth(y_true, labels, sample_weight, len(scores))
    weights = relative_weights(truth.weights, len(scores))
    if len(truth.classes) <= 2 and scores.shape == truth.codes.shape:
        members = truth.codes == 1
        if scores.ndim == 1:
            return _area(members, scores, weights, reach)
    elif truth.codes.ndim == 2 or (len(truth.classes) <= 2 and scores.shape[1] == 2):
        raise ValueError(
            f"y_true must be binary, with one score for each entry; y_score has shape {scores.shape}."
        )
    else:
        _check_multiclass_options(multi_class, average, reach)
        check_columns(truth, scores)
        if complaint := disorder(labels, truth):
            raise ValueError(complaint)
        members = truth.codes[:, None] == np.arange(len(truth.classes))

    if multi_class != "ovo" or truth.codes.ndim == 2:
        return _average_areas(partial(_area, max_fpr=reach), members, scores, weights, average)
    sizes = weights @ members
    pairs = [list(pair) for pair in combinations(np.flatnonzero(sizes), 2)]
    if not pairs:
        return _undefined_area()
    areas = [_pair_area(members[:, pair], scores[:, pair], weights) for pair in pairs]
    return _combine(areas, np.array([sizes[pair].sum() for pair in pairs]), average)


def _average_areas(
    area: Callable[..., float],
    members: NDArray[np.bool_],
    scores: Floats,
    weights: Floats,
    average: str | None,
) -> Any:
    """Extends an area for two classes to a column for each class."""
    if average == "micro":
        return area(members.ravel(), scores.ravel(), weights.repeat(members.shape[1]))
    if average == "samples":
        members, scores, sizes, weights = members.T, scores.T, weights, np.ones(members.shape[1])
    else:
        sizes = weights @ members
    areas = [area(marks, column, weights) for marks, column in zip(members.T, scores.T, strict=True)]
    return _combine(areas, sizes, average)


def _combine(areas: list[float], sizes: Floats, average: str | None) -> Any:
    if average is None:
        return np.array(areas)
    if average == "macro" or not sizes.any():
        return float(np.mean(areas))
    return float(np.average(np.where(sizes > 0, areas, 0), weights=sizes))


def _check_multiclass_options(multi_class: str, average: str | None, max_fpr: float) -> None:
    if multi_class == "raise":
        raise ValueError("With more than two classes, multi_class must be 'ovr' or 'ovo'.")
    if max_fpr < 1:
        raise ValueError(f"max_fpr={max_fpr} needs two classes, or a 0/1 column for each class.")
    others = ("micro", None) if multi_class == "ovr" else ()
    check_choice(f"With multi_class={multi_class!r}, average", average, "macro", "weighted", *others)


def _pair_area(members: NDArray[np.bool_], scores: Floats, weights: Floats) -> float:
    rows = members.any(axis=1)
    return sum(_area(members[rows, side], scores[rows, side], weights[rows]) for side in (0, 1)) / 2


def _precision_area(positive: NDArray[np.bool_], scores: Floats, weights: Floats) -> float:
    """The mean, over the positive rows, of the precision among the rows that score at least as high."""
    positives, negatives = (part[::-1] for part in weigh_ties(positive, scores, weights)[1:])
    if not positives.any():
        message = "Average precision counts as 0 when y_true has no positive row."
        warnings.warn(UndefinedMetricWarning(message), stacklevel=3)
        return 0.0
    steps = positives > 0
    precisions = positives.cumsum()[steps] / (positives + negatives).cumsum()[steps]
    return float(mean_over_rows(precisions, positives[steps]))


def average_precision_score(
    y_true: Any, y_score: Any, *, average: str | None = "macro", pos_label: Any = 1, sample_weight: Any = None
) -> Any:
    """The area under the steps of the precision-recall curve. Guessing scores the share of positive rows.

    For two classes, `y_score` is the score of `pos_label`. For more, it has a column for each class in sorted
    order, and each is scored against the rest. `average` and a two-dimensional `y_true` are as in
    `roc_auc_score`.
    """
    check_choice("average", average, "macro", "weighted", "micro", "samples", None)
    scores = read_numbers(y_score, "y_score")
    truth = read_truth(y_true, None, sample_weight, len(scores))
    weights = relative_weights(truth.weights, len(scores))
    if truth.codes.ndim == 2:
        members = read_indicators(truth, scores, "y_score")
    elif scores.shape[1:] != (truth.classes.shape if len(truth.classes) > 2 else ()):
        raise ValueError(
            f"y_true has {len(truth.classes)} classes, but y_score has shape {scores.shape}. "
            "It needs one score a row for two classes, and a column for each class for more."
        )
    elif scores.ndim == 1:
        return _precision_area(mark_positives(truth, pos_label), scores, weights)
    else:
        members = truth.codes[:, None] == np.arange(len(truth.classes))
    if pos_label != 1:
        raise ValueError(f"pos_label={pos_label!r} needs two classes and one score a row; leave it at 1.")
    return _average_areas(_precision_area, members, scores, weights, average)

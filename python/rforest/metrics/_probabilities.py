"""Scores of predicted probabilities."""

from __future__ import annotations

import warnings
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
    number_labels,
    read_column,
    read_labels,
    read_numbers,
    read_weights,
    relative_weights,
)
from rforest.metrics._labels import Truth


def _read_truth(y_true: Any, labels: Any, sample_weight: Any, n_rows: int) -> Truth:
    actual = read_labels(y_true, "y_true")
    if len(actual) != n_rows:
        raise ValueError(f"y_true has {len(actual)} rows, but the predictions have {n_rows}.")
    classes, codes = number_labels(actual, "y_true")
    if labels is not None:
        given, _ = number_labels(read_labels(labels, "labels"), "labels")
        place = {label: index for index, label in enumerate(given.tolist())}
        if unknown := [label for label in classes.tolist() if label not in place]:
            raise ValueError(f"y_true contains {unknown[0]!r}, which is not among the labels {list(place)}.")
        classes, codes = given, np.array([place[label] for label in classes.tolist()])[codes]
    return Truth(codes, classes, read_weights(sample_weight, n_rows))


def _check_columns(truth: Truth, probabilities: Floats) -> None:
    if probabilities.shape[1:] != truth.classes.shape:
        raise ValueError(
            f"There are {len(truth.classes)} classes, but probabilities of shape {probabilities.shape}. "
            "Pass the class of every column as `labels`."
        )


def _disorder(labels: Any, truth: Truth) -> str | None:
    """The complaint if `labels` is not the sorted classes, which the columns of scores stand for."""
    if labels is None or (given := read_labels(labels, "labels").tolist()) == truth.classes.tolist():
        return None
    return (
        f"labels is {given}, but columns are read in the sorted order {truth.classes.tolist()}. "
        "Put both labels and the columns in that order."
    )


def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = None,
) -> float:
    """The mean of -log(probability given to the true class); without `normalize`, the sum.

    `y_proba`, also named `y_pred`, has a column for each class in sorted order, or is the probability of
    the greater of two. `labels` names the classes when `y_true` lacks some. A two-dimensional `y_true` holds
    a 0/1 column for each class. A probability of 0 counts as the machine epsilon.
    """
    if (y_proba is None) == (y_pred is None):
        raise ValueError("log_loss needs the probabilities once: as y_proba, or as y_pred.")
    y_proba = y_pred if y_proba is None else y_proba
    given = read_column(y_proba, "y_proba")
    epsilon = float(np.finfo(given.dtype if given.dtype.kind == "f" else np.float64).eps)
    probabilities = read_numbers(given, "y_proba")
    if probabilities.min() < 0 or probabilities.max() > 1:
        raise ValueError(
            f"y_proba must lie in [0, 1]; it spans {probabilities.min()} to {probabilities.max()}."
        )
    truth = _read_truth(y_true, labels, sample_weight, len(probabilities))
    if probabilities.ndim == 1:
        is_only_class = labels is not None and len(truth.classes) == 1 and np.ndim(y_proba) == 2
        probabilities = np.column_stack(([] if is_only_class else [1 - probabilities]) + [probabilities])
    elif complaint := _disorder(labels, truth):
        warnings.warn(complaint, stacklevel=2)

    def surprise(probability: Floats) -> Floats:
        return np.asarray(-np.log(probability.clip(epsilon, 1 - epsilon)))

    if truth.codes.ndim == 1:
        _check_columns(truth, probabilities)
        losses = surprise(probabilities[np.arange(len(probabilities)), truth.codes])
    else:
        marks = truth.classes[truth.codes]
        if marks.shape != probabilities.shape or not np.isin(marks, (0, 1)).all():
            raise ValueError("A two-dimensional y_true must hold 0 and 1, with the shape of y_proba.")
        losses = (surprise(probabilities) * marks.astype(bool)).sum(axis=1)
    if (errors := np.abs(probabilities.sum(axis=1) - 1)).max() > epsilon**0.5:
        row = errors.argmax()
        warnings.warn(f"Row {row} of y_proba sums to {probabilities[row].sum()}, not to 1.", stacklevel=2)
    mean = float(mean_over_rows(losses, truth.weights))
    return mean if normalize else mean * float(len(losses) if truth.weights is None else truth.weights.sum())


def _undefined_area() -> float:
    message = "ROC AUC is not defined when y_true has only one class."
    warnings.warn(UndefinedMetricWarning(message), stacklevel=4)
    return np.nan


def _area(positive: NDArray[np.bool_], scores: Floats, weights: Floats, max_fpr: float = 1) -> float:
    """The chance that a positive row scores above a negative one, a tie counting half."""
    _, tie = np.unique(scores, return_inverse=True)
    positives, negatives = np.bincount(tie, weights * positive), np.bincount(tie, weights * ~positive)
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
    truth = _read_truth(y_true, labels, sample_weight, len(scores))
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
        _check_columns(truth, scores)
        if complaint := _disorder(labels, truth):
            raise ValueError(complaint)
        members = truth.codes[:, None] == np.arange(len(truth.classes))

    sizes = weights @ members
    if multi_class == "ovo" and truth.codes.ndim == 1:
        pairs = [list(pair) for pair in combinations(np.flatnonzero(sizes), 2)]
        if not pairs:
            return _undefined_area()
        areas = [_pair_area(members[:, pair], scores[:, pair], weights) for pair in pairs]
        sizes = np.array([sizes[pair].sum() for pair in pairs])
    elif average == "micro":
        return _area(members.ravel(), scores.ravel(), weights.repeat(members.shape[1]), reach)
    elif average == "samples":
        alike, sizes = np.ones(members.shape[1]), weights
        areas = [_area(marks, row, alike, reach) for marks, row in zip(members, scores, strict=True)]
    else:
        areas = [
            _area(marks, column, weights, reach) for marks, column in zip(members.T, scores.T, strict=True)
        ]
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

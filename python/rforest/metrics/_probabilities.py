"""Scores of predicted probabilities."""

from __future__ import annotations

import warnings
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._spec import Floats
from rforest.metrics._inputs import (
    binary_scale,
    check_choice,
    mean_over_rows,
    number_labels,
    read_column,
    read_labels,
    read_numbers,
    read_weights,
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


def log_loss(
    y_true: Any, y_proba: Any, *, normalize: bool = True, sample_weight: Any = None, labels: Any = None
) -> float:
    """The mean of -log(probability given to the true class); without `normalize`, the sum.

    `y_proba` has a column for each class in sorted order, or is the probability of the greater of two.
    `labels` names the classes when `y_true` lacks some. A probability of 0 counts as the machine epsilon.
    """
    given = read_column(y_proba, "y_proba")
    epsilon = float(np.finfo(given.dtype if given.dtype.kind == "f" else np.float64).eps)
    probabilities = read_numbers(given, "y_proba")
    if probabilities.min() < 0 or probabilities.max() > 1:
        raise ValueError(
            f"y_proba must lie in [0, 1]; it spans {probabilities.min()} to {probabilities.max()}."
        )
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    truth = _read_truth(y_true, labels, sample_weight, len(probabilities))
    if truth.codes.ndim == 2:
        if truth.codes.shape != probabilities.shape or (truth.codes.sum(axis=1) != 1).any():
            raise ValueError("A two-dimensional y_true must be one-hot, with the shape of y_proba.")
        truth = Truth(truth.codes.argmax(axis=1), np.arange(truth.codes.shape[1]), truth.weights)
    _check_columns(truth, probabilities)
    of_truth = probabilities[np.arange(len(probabilities)), truth.codes]
    mean = float(mean_over_rows(-np.log(of_truth.clip(epsilon, 1 - epsilon)), truth.weights))
    return (
        mean if normalize else mean * float(len(of_truth) if truth.weights is None else truth.weights.sum())
    )


def _area(positive: NDArray[np.bool_], scores: Floats, weights: Floats) -> float:
    """The chance that a positive row scores above a negative one, a tie counting half."""
    _, tie = np.unique(scores, return_inverse=True)
    positives, negatives = np.bincount(tie, weights * positive), np.bincount(tie, weights * ~positive)
    if not (positives.any() and negatives.any()):
        warnings.warn("ROC AUC is not defined when y_true has only one class.", stacklevel=4)
        return np.nan
    beaten = negatives.cumsum() - negatives / 2
    return float((positives * beaten).sum() / (positives.sum() * negatives.sum()))


def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> Any:
    """The area under the ROC curve: the chance that a positive row scores above a negative one.

    For two classes, `y_score` is the score of the greater label. For more, it has a column for each class in
    sorted order, and `multi_class` is "ovr" (each class against the rest) or "ovo" (each pair of classes).
    The areas are combined by `average`: "macro", "weighted" (by class size), "micro" (pooled) or None.
    A two-dimensional `y_true` holds a 0/1 column for each class.
    """
    check_choice("average", average, "macro", "weighted", "micro", None)
    check_choice("multi_class", multi_class, "raise", "ovr", "ovo")
    scores = read_numbers(y_score, "y_score")
    truth = _read_truth(y_true, labels, sample_weight, len(scores))
    weights = np.ones(len(scores)) if truth.weights is None else truth.weights / binary_scale(truth.weights)
    if len(truth.classes) <= 2 and scores.shape == truth.codes.shape:
        members = truth.codes == 1
        if scores.ndim == 1:
            return _area(members, scores, weights)
    elif truth.codes.ndim == 2 or (len(truth.classes) <= 2 and scores.shape[1] == 2):
        raise ValueError(
            f"y_true must be binary, with one score for each entry; y_score has shape {scores.shape}."
        )
    elif multi_class == "raise":
        raise ValueError("With more than two classes, multi_class must be 'ovr' or 'ovo'.")
    else:
        _check_columns(truth, scores)
        members = truth.codes[:, None] == np.arange(len(truth.classes))

    sizes = weights @ members
    if multi_class == "ovo" and truth.codes.ndim == 1:
        check_choice("With multi_class='ovo', average", average, "macro", "weighted")
        pairs = [list(pair) for pair in combinations(np.flatnonzero(sizes), 2)]
        areas = [_pair_area(members[:, pair], scores[:, pair], weights) for pair in pairs]
        sizes = np.array([sizes[pair].sum() for pair in pairs])
    elif average == "micro":
        return _area(members.ravel(), scores.ravel(), weights.repeat(members.shape[1]))
    else:
        areas = [_area(*column, weights) for column in zip(members.T, scores.T, strict=True)]
    if average is None:
        return np.array(areas)
    return float(
        np.mean(areas) if average == "macro" else np.average(np.where(sizes > 0, areas, 0), weights=sizes)
    )


def _pair_area(members: NDArray[np.bool_], scores: Floats, weights: Floats) -> float:
    rows = members.any(axis=1)
    return sum(_area(members[rows, side], scores[rows, side], weights[rows]) for side in (0, 1)) / 2

"""Scores of predicted probabilities."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._spec import Floats
from rforest.metrics._inputs import (
    mean_over_rows,
    number_labels,
    read_column,
    read_labels,
    read_numbers,
    read_weights,
)
from rforest.metrics._labels import Truth


def read_truth(y_true: Any, labels: Any, sample_weight: Any, n_rows: int) -> Truth:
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


def check_columns(truth: Truth, probabilities: Floats) -> None:
    if probabilities.shape[1:] != truth.classes.shape:
        raise ValueError(
            f"There are {len(truth.classes)} classes, but probabilities of shape {probabilities.shape}. "
            "Pass the class of every column as `labels`."
        )


def disorder(labels: Any, truth: Truth) -> str | None:
    """The complaint if `labels` is not the sorted classes, which the columns of scores stand for."""
    if labels is None or (given := read_labels(labels, "labels").tolist()) == truth.classes.tolist():
        return None
    return (
        f"labels is {given}, but columns are read in the sorted order {truth.classes.tolist()}. "
        "Put both labels and the columns in that order."
    )


def _epsilon(given: NDArray[Any]) -> float:
    return float(np.finfo(given.dtype if given.dtype.kind == "f" else np.float64).eps)


def read_probabilities(values: Any, name: str) -> Floats:
    numbers = read_numbers(values, name)
    if numbers.min() < 0 or numbers.max() > 1:
        raise ValueError(f"{name} must lie in [0, 1]; it spans {numbers.min()} to {numbers.max()}.")
    return numbers


def mark_columns(truth: Truth, probabilities: Floats, given: NDArray[Any], labels: Any) -> NDArray[np.bool_]:
    """Which of the probabilities are of a true class. `given` is `y_proba` in its own shape and precision."""
    if given.ndim == 2 and (complaint := disorder(labels, truth)):
        warnings.warn(complaint, stacklevel=3)
    if truth.codes.ndim == 1:
        check_columns(truth, probabilities)
        marks = truth.codes[:, None] == np.arange(len(truth.classes))
    else:
        marks = read_indicators(truth, probabilities, "y_proba")
    if (errors := np.abs(probabilities.sum(axis=1) - 1)).max() > _epsilon(given) ** 0.5:
        row = errors.argmax()
        warnings.warn(f"Row {row} of y_proba sums to {probabilities[row].sum()}, not to 1.", stacklevel=3)
    return np.asarray(marks)


def read_indicators(truth: Truth, scores: Floats, name: str) -> NDArray[np.bool_]:
    if truth.codes.shape != scores.shape or not np.isin(truth.classes, (0, 1)).all():
        raise ValueError(f"A two-dimensional y_true must hold 0 and 1, with the shape of {name}.")
    return np.asarray(truth.classes.astype(bool)[truth.codes])


def mark_positives(truth: Truth, pos_label: Any) -> NDArray[np.bool_]:
    """Which rows are of the class `pos_label`, for a truth of at most two classes."""
    classes = truth.classes.tolist()
    is_positive = np.array([label == pos_label for label in classes])
    if len(classes) == 2 and not is_positive.any():
        raise ValueError(f"pos_label={pos_label!r} is not a valid label; choose from {classes}.")
    return np.asarray(is_positive[truth.codes])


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
    probabilities, epsilon = read_probabilities(given, "y_proba"), _epsilon(given)
    truth = read_truth(y_true, labels, sample_weight, len(probabilities))
    if probabilities.ndim == 1:
        is_only_class = labels is not None and len(truth.classes) == 1 and np.ndim(y_proba) == 2
        probabilities = np.column_stack(([] if is_only_class else [1 - probabilities]) + [probabilities])
    marks = mark_columns(truth, probabilities, given, labels)
    surprises = -np.log(probabilities[marks].clip(epsilon, 1 - epsilon))
    losses = np.bincount(marks.nonzero()[0], surprises, len(marks))
    mean = float(mean_over_rows(losses, truth.weights))
    return mean if normalize else mean * float(len(losses) if truth.weights is None else truth.weights.sum())

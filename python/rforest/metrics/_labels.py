"""Scores of predicted labels.

A kernel takes the true class numbers and any batch of predicted ones, with rows along the last axis, so
that a search scores many candidates in one call.
"""

from __future__ import annotations

import warnings
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest._spec import Floats, Indices
from rforest.exceptions import UndefinedMetricWarning
from rforest.metrics._inputs import (
    binary_scale,
    check_choice,
    check_same_shape,
    mean_over_rows,
    number_labels,
    read_column,
    read_labels,
    read_weights,
    relative_weights,
)

Ratio = Literal["precision", "recall", "f1"]


class Truth(NamedTuple):
    """The true labels as places in `classes`, which also holds every label that may be predicted."""

    codes: NDArray[Any]
    classes: NDArray[Any]
    weights: Floats | None


class Tally(NamedTuple):
    """Weights by class, along the last axis."""

    hits: Floats
    actual: Floats
    predicted: Floats


def _count(codes: NDArray[Any], n_classes: int, weights: NDArray[Any] | None) -> Floats:
    """`np.bincount` along the last axis."""
    lines = np.atleast_2d(codes).astype(np.int64, copy=False)
    cells = (lines + n_classes * np.arange(len(lines))[:, None]).ravel()
    spread = None if weights is None else np.broadcast_to(weights, lines.shape).ravel()
    counts = np.bincount(cells, spread, len(lines) * n_classes).astype(np.float64)
    return counts.reshape(*codes.shape[:-1], n_classes)


def _tally(truth: Truth, predicted: NDArray[Any]) -> Tally:
    n_classes, right = len(truth.classes), predicted == truth.codes
    weights = None if truth.weights is None else truth.weights / binary_scale(truth.weights)
    hits = _count(predicted, n_classes, right if weights is None else right * weights)
    actual = np.broadcast_to(_count(truth.codes, n_classes, weights), hits.shape)
    return Tally(hits, actual, _count(predicted, n_classes, weights))


def _mean_of(scores: Floats, counted: NDArray[Any]) -> Floats:
    """Adds in order, so that classes that do not count leave the bits alone."""
    with np.errstate(invalid="ignore"):
        terms = np.where(counted > 0, scores * counted, 0)
        mean: Floats = terms.cumsum(axis=-1)[..., -1] / counted.cumsum(axis=-1)[..., -1]
    return mean


def accuracy(truth: Truth, predicted: NDArray[Any]) -> Floats:
    return mean_over_rows(predicted == truth.codes.astype(predicted.dtype), truth.weights)


def balanced_accuracy(truth: Truth, predicted: NDArray[Any]) -> Floats:
    return mean_recall(_tally(truth, predicted))


def mean_recall(tally: Tally) -> Floats:
    return _mean_of(_divide(tally, "recall", 0.0), tally.actual > 0)


def _divide(tally: Tally, ratio: Ratio, zero_division: Any, counted: Any = True) -> Floats:
    whole = {"precision": tally.predicted, "recall": tally.actual}.get(ratio)
    if whole is None:
        whole = (tally.actual + tally.predicted) / 2
    if zero_division == "warn":
        if (counted & (whole == 0)).any():
            message = (
                f"{ratio} is 0/0 for a label or row, and counts as 0. Set zero_division to choose its value."
            )
            warnings.warn(UndefinedMetricWarning(message), stacklevel=5)
        zero_division = 0.0
    ratios = np.full(whole.shape, float(zero_division))
    np.divide(tally.hits, whole, out=ratios, where=whole > 0)
    return ratios


def mean_ratio(tally: Tally, counted: Any, ratio: Ratio, average: str | None, zero_division: Any) -> Floats:
    if average in ("micro", "binary"):
        totals = Tally(*((part * counted).cumsum(axis=-1)[..., -1:] for part in tally))
        return _divide(totals, ratio, zero_division)[..., 0]
    scores = _divide(tally, ratio, zero_division, counted)
    if average is None:
        return scores
    counted = counted & ~np.isnan(scores)
    plain = _mean_of(scores, counted)
    if average == "macro":
        return plain
    weighted = _mean_of(scores, counted * tally.actual)
    return np.where(np.isnan(weighted), plain, weighted)


def hit_ratio(
    truth: Truth,
    predicted: NDArray[Any],
    ratio: Ratio,
    average: str | None = "binary",
    pos_label: Any = 1,
    zero_division: Any = "warn",
    chosen: Indices | None = None,
) -> Floats:
    """Precision, recall or F1, over the `chosen` classes, or else over those that are true or predicted."""
    tally, n_classes = _tally(truth, predicted), len(truth.classes)
    counted = _count(truth.codes, n_classes, None) + _count(predicted, n_classes, None) > 0
    if average == "binary":
        positive = np.array([label == pos_label for label in truth.classes.tolist()])
        if (counted.sum(axis=-1) > 2).any():
            raise ValueError(
                "Target is multiclass but average='binary'. Choose 'micro', 'macro' or 'weighted'."
            )
        if ((counted & ~positive).sum(axis=-1) > 1).any():
            raise ValueError(
                f"pos_label={pos_label!r} is not a valid label; choose from {truth.classes.tolist()}."
            )
        counted = positive
    elif chosen is not None:
        tally, counted = Tally(*(part[..., chosen] for part in tally)), np.ones(len(chosen), bool)
    return mean_ratio(tally, counted, ratio, average, zero_division)


def _read_pair(y_true: Any, y_pred: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    truth, predicted = read_labels(y_true, "y_true"), read_labels(y_pred, "y_pred")
    check_same_shape(truth, predicted)
    for name, labels in ("y_true", truth), ("y_pred", predicted):
        if labels.dtype == object:
            for output in labels.reshape(len(labels), -1).T:
                number_labels(output, name)
    _check_comparable(truth, predicted, "y_pred")
    return truth, predicted


def _check_comparable(truth: NDArray[Any], others: NDArray[Any], name: str) -> None:
    one, other = truth.item(0), others.item(0)
    if isinstance(one, str) != isinstance(other, str):
        raise ValueError(f"Labels mix text and numbers: y_true has {one!r} and {name} has {other!r}.")


def _number_pair(
    truth: NDArray[Any], predicted: NDArray[Any], sample_weight: Any, labels: Any = None
) -> tuple[Truth, Indices, Indices | None]:
    """The truth, the predictions and the chosen labels, in one numbering."""
    if truth.ndim > 1:
        raise ValueError(f"This score needs one label a row; y_true has shape {truth.shape}.")
    parts, n_rows = [truth, predicted], len(truth)
    if labels is not None:
        parts.append(read_labels(labels, "labels"))
        _check_comparable(truth, parts[-1], "labels")
    classes, codes = number_labels(np.concatenate(parts), "y_true and y_pred")
    chosen = None if labels is None else codes[2 * n_rows :]
    return (
        Truth(codes[:n_rows], classes, read_weights(sample_weight, n_rows)),
        codes[n_rows : 2 * n_rows],
        chosen,
    )


def accuracy_score(y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None) -> float:
    """The share of rows that are predicted correctly, in every output; without `normalize`, their number."""
    truth, predicted = _read_pair(y_true, y_pred)
    right = (truth == predicted) if truth.ndim == 1 else (truth == predicted).all(axis=1)
    weights = read_weights(sample_weight, len(right))
    if normalize:
        return float(mean_over_rows(right, weights))
    return float(right.sum() if weights is None else right @ weights)


def balanced_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in `y_true`, so that rare ones count as much as common ones.

    With `adjusted`, guessing scores 0.
    """
    truth, predicted, _ = _number_pair(*_read_pair(y_true, y_pred), sample_weight)
    if len(strays := np.setdiff1d(np.arange(len(truth.classes)), truth.codes)):
        message = f"y_pred holds {truth.classes.item(strays[0])!r}, which y_true lacks: it has no recall."
        warnings.warn(message, stacklevel=2)
    score = balanced_accuracy(truth, predicted)
    chance = 1 / np.count_nonzero(np.bincount(truth.codes, truth.weights)) if adjusted else 0
    return float((score - chance) / (1 - chance))


def confusion_matrix(
    y_true: Any, y_pred: Any, *, labels: Any = None, sample_weight: Any = None, normalize: str | None = None
) -> NDArray[Any]:
    """How many rows of each true class (down) get each prediction (across).

    Classes are sorted, unless `labels` picks and orders them. `normalize` gives shares of each "true"
    class, of each "pred"icted class, or of "all" rows.
    """
    check_choice("normalize", normalize, None, "true", "pred", "all")
    truth, predicted, chosen = _number_pair(*_read_pair(y_true, y_pred), sample_weight, labels)
    side = len(truth.classes)
    cells = truth.codes * side + predicted
    counts: NDArray[Any]
    if (
        sample_weight is not None
        and (given := read_column(sample_weight, "sample_weight")).dtype.kind in "biu"
    ):
        counts = np.zeros(side * side, np.int64)
        np.add.at(counts, cells, given.astype(np.int64))  # `bincount` would round them to floats
    else:
        counts = np.bincount(cells, truth.weights, side * side)
    counts = counts.reshape(side, side)
    if chosen is not None:
        if not np.isin(chosen, truth.codes).any():
            raise ValueError(f"None of labels={truth.classes[chosen].tolist()} is in y_true.")
        counts = counts[np.ix_(chosen, chosen)]
    elif side == 1:
        message = f"The only label is {truth.classes.item()!r}, so the matrix is 1 x 1. Pass all as `labels`."
        warnings.warn(message, stacklevel=2)
    if normalize is None:
        return counts
    totals = counts.sum(axis={"true": 1, "pred": 0}.get(normalize), keepdims=True)
    shares: Floats = counts / np.where(totals > 0, totals, 1)
    return shares


def _tally_indicators(
    actual: NDArray[Any], predicted: NDArray[Any], labels: Any, weights: Floats | None, by_row: bool
) -> Tally:
    """For tables with a 0/1 column for each class: the tally of each column, or of each row."""
    if not np.isin([actual, predicted], (0, 1)).all():
        raise ValueError("With several outputs, y_true and y_pred must hold only 0 and 1.")
    parts = [part.astype(bool) for part in (actual * predicted, actual, predicted)]
    if labels is not None:
        columns = read_labels(labels, "labels")
        if not np.isin(columns, np.arange(actual.shape[1])).all():
            raise ValueError(
                f"labels must be columns from 0 to {actual.shape[1] - 1}; got {columns.tolist()}."
            )
        parts = [part[:, columns.astype(np.intp)] for part in parts]
    return Tally(*(part.sum(axis=1) if by_row else mean_over_rows(part.T, weights) for part in parts))


def _ratio_score(ratio: Ratio, name: str, summary: str) -> Any:
    def score(
        y_true: Any,
        y_pred: Any,
        *,
        labels: Any = None,
        pos_label: Any = 1,
        average: str | None = "binary",
        sample_weight: Any = None,
        zero_division: Any = "warn",
    ) -> Any:
        """
        `average` is "binary" (the score of `pos_label` alone), "macro" (the mean over the classes),
        "weighted" (by their sizes), "micro" (all classes pooled) or None (an array, by class). `labels` picks
        and orders the classes. `zero_division` is the value of 0/0: 0, 1, NaN (left out of means), or "warn"
        for 0 with a warning. Two-dimensional input holds a 0/1 column for each class, and also takes
        "samples": the mean of each row's own score.
        """
        check_choice("average", average, "binary", "micro", "macro", "weighted", "samples", None)
        if zero_division == zero_division:
            check_choice("zero_division", zero_division, "warn", 0, 1, np.nan)
        actual, predicted = _read_pair(y_true, y_pred)
        if average == ("samples" if actual.ndim == 1 else "binary"):
            raise ValueError(
                f"average={average!r} does not suit y_true of shape {actual.shape}. "
                "Choose 'micro', 'macro' or 'weighted'."
            )
        if actual.ndim == 1:
            truth, codes, chosen = _number_pair(actual, predicted, sample_weight, labels)
            scores = hit_ratio(truth, codes, ratio, average, pos_label, zero_division, chosen)
        else:
            weights = read_weights(sample_weight, len(actual))
            tally = _tally_indicators(actual, predicted, labels, weights, average == "samples")
            scores = mean_ratio(tally, True, ratio, None if average == "samples" else average, zero_division)
            if average == "samples":
                scores = _mean_of(scores, ~np.isnan(scores) * relative_weights(weights, len(scores)))
        return scores if average is None else float(scores)

    score.__name__ = score.__qualname__ = name
    score.__doc__ = f"{summary}\n{score.__doc__}"
    return score


precision_score = _ratio_score(
    "precision", "precision_score", "The share of a class's predictions that are right."
)
recall_score = _ratio_score("recall", "recall_score", "The share of a class's rows that are found.")
f1_score = _ratio_score("f1", "f1_score", "The harmonic mean of precision and recall.")

"""Checks the arguments that all metrics share."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._data import targets
from rforest._spec import Floats, Indices


def read_column(values: Any, name: str) -> NDArray[Any]:
    """One value a row, or rows x outputs if there are several."""
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"{name} must be a non-empty array of 1 or 2 dimensions; got shape {array.shape}.")
    return array[:, 0] if array.shape[1:] == (1,) else array


def read_numbers(values: Any, name: str) -> Floats:
    array = read_column(values, name)
    if len(array.dtype.names or ()) > 1:
        raise ValueError(f"{name} must hold numbers, not records. Score survival with concordance_index.")
    try:
        numbers = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return numbers


def read_keys(values: Any, name: str) -> NDArray[Any]:
    """Values that are only told apart, such as groups. Each keeps its identity, and none is missing."""
    keys = read_column(targets.array_from_list(values) if isinstance(values, (list, tuple)) else values, name)
    if keys.dtype.kind in "fmM" and np.isnan(keys).any():
        raise ValueError(f"{name} contains NaN: every row needs a label, with none missing.")
    return keys


def read_labels(values: Any, name: str) -> NDArray[Any]:
    labels = read_keys(values, name)
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError(f"{name} contains infinity, which is not a label.")
    if labels.dtype.kind == "f" and (fractions := labels[labels != np.floor(labels)]).size:
        raise ValueError(f"{name} holds continuous values, such as {fractions[0]}, where labels are needed.")
    return labels


def number_labels(labels: NDArray[Any], name: str) -> tuple[NDArray[Any], Indices]:
    """The sorted distinct labels, and the place of each given label among them."""
    try:
        classes, codes = targets.number_labels(labels.ravel())
        missing = labels.dtype == object and any(label is None or label != label for label in classes)
    except TypeError:
        kinds = ", ".join(sorted({type(label).__name__ for label in labels.ravel()}))
        raise ValueError(f"{name} must hold labels of one type, with none missing; got {kinds}.") from None
    if missing:
        raise ValueError(f"{name} contains a missing value: every row needs a label.")
    if labels.dtype == object and not {np.inf, -np.inf}.isdisjoint(classes):
        raise ValueError(f"{name} contains infinity, which is not a label.")
    return classes, codes.astype(np.int64).reshape(labels.shape)


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = read_numbers(sample_weight, "sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {weights.shape}.")
    if weights.min() < 0 or not weights.any():
        raise ValueError(f"sample_weight must not be negative or all zero; its least is {weights.min()}.")
    return weights


def check_same_shape(y_true: NDArray[Any], y_pred: NDArray[Any]) -> None:
    if y_true.shape != y_pred.shape:
        raise ValueError(f"y_true has shape {y_true.shape}, but y_pred has shape {y_pred.shape}.")


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def binary_scale(values: NDArray[Any], axis: int | None = None) -> Floats:
    """A power of two near the largest magnitude. Dividing by it loses no bits and keeps sums in range."""
    scale: Floats = np.ldexp(0.5, np.frexp(np.abs(values).max(axis=axis, keepdims=True))[1])
    return scale


def relative_weights(weights: Floats | None, n_rows: int) -> Floats:
    """A weight for each row, of a size whose sums and products stay in range."""
    return np.ones(n_rows) if weights is None else weights / binary_scale(weights)


def mean_over_rows(values: NDArray[Any], weights: Floats | None) -> Floats:
    """The weighted mean along the last axis. Each line of a batch gets the bits that it would get alone."""
    if weights is None and values.dtype == bool:
        # Counting a whole line is several times quicker than numpy's sum along an axis.
        counts = [np.count_nonzero(line) for line in np.atleast_2d(values)]
        return np.asarray(np.reshape(counts, values.shape[:-1]) / values.shape[-1])
    if weights is None:
        return np.asarray(np.ascontiguousarray(values).sum(axis=-1) / values.shape[-1])
    weights = weights / binary_scale(weights)
    return np.asarray(np.ascontiguousarray(values * weights).sum(axis=-1) / weights.sum())

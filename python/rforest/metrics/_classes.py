"""Scored labels that are not among a model's classes."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._data.ambiguity import warn_ambiguous
from rforest.metrics._inputs import number_labels, read_labels

# Fewer rows than this can all be of a rare class that the training rows happened to lack.
_MORE_THAN_A_TINY_FOLD = 10


def _as_labels(y_true: Any) -> NDArray[Any] | None:
    """None if these are not labels, which a metric of the user's may well take."""
    try:
        return read_labels(y_true, "y_true")
    except ValueError:
        return None


def cover_labels(y_true: Any, probabilities: Any, classes: NDArray[Any], listed: Any) -> tuple[Any, Any]:
    """Probabilities and their sorted classes, with a column of zeros for each label that the model lacks.

    The labels are those of `y_true`, and any that the metric has `listed`.
    """
    labels = _as_labels(y_true)
    if labels is None or labels.ndim > 1 or np.shape(probabilities)[1:] != classes.shape:
        return probabilities, classes
    parts = [classes, number_labels(labels, "y_true")[0]]
    if listed is not None:
        parts.append(read_labels(listed, "labels"))
    if len({part.dtype.kind for part in parts}) > 1:
        parts = [part.astype(object) for part in parts]  # numpy would turn numbers into text
    try:
        every_class, places = number_labels(np.concatenate(parts), "y_true")
    except ValueError:  # labels of another type, for the metric to take or refuse
        return probabilities, classes
    places = places[: len(classes)]
    if np.array_equal(places, np.arange(len(every_class))):
        return probabilities, classes
    covered = np.zeros((len(probabilities), len(every_class)), probabilities.dtype)
    covered[:, places] = probabilities
    return covered, every_class


def warn_if_none_is_a_class(y_true: Any, classes: Any) -> None:
    """`classes` is a model's `classes_`: an array, or a list of them for several outputs."""
    outputs = classes if isinstance(classes, list) and np.ndim(classes[0]) else [classes]
    labels = _as_labels(y_true)
    if labels is None or labels.size != len(labels) * len(outputs):
        return
    for output, column in enumerate(labels.reshape(len(labels), -1).T):
        known = np.asarray(outputs[output]).tolist()
        if column.item(0) in known:
            continue
        found = set(column.tolist())
        if found.isdisjoint(known) and _beyond_chance(found, known, len(column)):
            where = f" in output {output}" if len(outputs) > 1 else ""
            warn_ambiguous(
                ("scored labels", output),
                f"None of the labels of y{where}, such as {column.item(0)!r}, is among the model's classes "
                f"{reprlib.repr(known)}, so every row counts as wrong. Spell the labels as at fit, or if the "
                "rows are sorted by class, shuffle them before splitting.",
            )


def _beyond_chance(found: set[Any], known: list[Any], n_rows: int) -> bool:
    """Whether the rows are many, or their labels look like the classes respelled or all renamed."""

    def letters(labels: Any) -> set[str]:
        return {"".join(filter(str.isalnum, label)).casefold() for label in labels if isinstance(label, str)}

    return (
        n_rows >= _MORE_THAN_A_TINY_FOLD
        or n_rows > len(found) >= max(len(known), 2)
        or bool(letters(found) & letters(known) - {""})
    )

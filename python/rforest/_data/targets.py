"""From the user's `y` to what the core fits: finite floats, or class numbers."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rforest._core import MAX_TARGET
from rforest._data.ambiguity import warn_ambiguous, warn_caller
from rforest._spec import Floats
from rforest.exceptions import DataConversionWarning

Classes: TypeAlias = tuple[NDArray[Any], ...]  # the sorted labels of each output
Codes: TypeAlias = NDArray[np.int32]

# Whole-number labels in a range up to this long are numbered through a table, without sorting.
_TABLE_SIZE = 1 << 16
# Other labels are looked up among those of about this many rows.
_SAMPLE_SIZE = 1 << 10
# A space between digits keeps numbers apart: "1 23" is not "12 3".
_IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)")


class Targets(NamedTuple):
    """`y` as rows x outputs: int32 class numbers if there are `classes`, else float64."""

    values: NDArray[Any]
    classes: Classes | None = None

    @property
    def n_classes(self) -> list[int] | None:
        return None if self.classes is None else [len(labels) for labels in self.classes]

    def decode(self) -> NDArray[Any]:
        """The user's labels or numbers: one for each row, or rows x outputs if there are several."""
        if self.classes is None:
            return self.values[:, 0] if self.values.shape[1] == 1 else self.values
        if len(self.classes) == 1:
            return self.classes[0].take(self.values[:, 0])
        same_kind = len({labels.dtype.kind for labels in self.classes}) == 1
        columns = [labels.take(codes) for labels, codes in zip(self.classes, self.values.T, strict=True)]
        return np.stack(columns if same_kind else [column.astype(object) for column in columns], axis=1)

    def fingerprinted(self) -> NDArray[Any]:
        """The numbers that tell this `y` from another."""
        return self.values

    def renumber(self, classes: Classes) -> Targets:
        """The same labels, numbered as in `classes`, which must hold them all."""
        assert self.classes is not None
        values = np.empty_like(self.values)
        for output, (own, known) in enumerate(zip(self.classes, classes, strict=True)):
            numbers = {label: number for number, label in enumerate(known)}
            if unknown := [label for label in own if label not in numbers]:
                raise ValueError(
                    f"y holds the label {unknown[0]}, which is not among the model's classes {known}."
                )
            values[:, output] = np.take([numbers[label] for label in own], self.values[:, output])
        return Targets(values, classes)


def split_outputs(values: Floats, classes: Classes) -> list[Floats]:
    """The core lists the classes of all outputs side by side; this is one array for each output."""
    return np.split(values, np.cumsum([len(labels) for labels in classes[:-1]], dtype=np.intp), axis=1)


def stack_outputs(values: Floats, classes: Classes | None) -> Floats:
    """The core's values as rows x outputs x classes, padded with zeros, as scikit-learn stores them."""
    if classes is None:
        return values[:, :, None]
    if len(classes) == 1:
        return values[:, None, :]
    stacked = np.zeros((len(values), len(classes), max(map(len, classes))))
    for output, part in enumerate(split_outputs(values, classes)):
        stacked[:, output, : part.shape[1]] = part
    return stacked


def warn_of_column_vector(y: Any) -> None:
    if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. Predictions will be 1d."
        warn_caller(DataConversionWarning(message))


def encode_numbers(y: Any, n_rows: int) -> Targets:
    table = _as_table(y, n_rows)
    try:
        if table.dtype.kind in "mM":
            raise TypeError(f"it holds {table.dtype}; convert it to a number of days or seconds")
        values = np.require(table, np.float64, ["C", "A"])
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"y must hold a number in every row for regression: {error}") from None
    if not -MAX_TARGET <= values.min() <= values.max() <= MAX_TARGET:
        row, output = np.argwhere(~(np.abs(values) <= MAX_TARGET))[0]
        value = values[row, output]
        found = (
            "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value}, beyond ±{MAX_TARGET},"
        )
        raise ValueError(f"Input y contains {found} in row {row}.")
    return Targets(values)


def encode_labels(y: Any, n_rows: int) -> Targets:
    """`number_classes`, with a warning if two labels look like spellings of one."""
    targets = number_classes(y, n_rows)
    for output, labels in enumerate(targets.classes or ()):
        if labels.dtype.kind in "OSTU":
            _check_spellings(labels.tolist(), y, output, targets.values.shape[1])
    return targets


def number_classes(y: Any, n_rows: int) -> Targets:
    classes, columns = zip(*map(_number_output, _as_table(y, n_rows).T), strict=True)
    return Targets(columns[0][:, None] if len(columns) == 1 else np.stack(columns, axis=1), classes)


def _check_spellings(labels: list[Any], y: Any, output: int, n_outputs: int) -> None:
    first_spellings: dict[str, Any] = {}
    for label in labels:
        text = label.decode(errors="surrogateescape") if isinstance(label, bytes) else label
        if not isinstance(text, str):
            continue
        key = _IDLE_SPACE.sub("", " ".join(unicodedata.normalize("NFD", text).casefold().split()))
        if (first := first_spellings.setdefault(key, label)) is not label:
            names = getattr(y, "column_names", getattr(y, "columns", [getattr(y, "name", None)] * n_outputs))
            name = names[output] if names[output] not in (None, "") or n_outputs == 1 else output
            column = "y" if name in (None, "") else f"Column {name!r} of y"
            # Two Unicode forms look the same unless they are escaped.
            alike = (
                isinstance(label, str) and len({unicodedata.normalize("NFD", s) for s in (first, label)}) == 1
            )
            shown = " and ".join(map(ascii if alike else repr, (first, label)))
            warn_ambiguous(
                ("spellings of y", output),
                f"{column} has the labels {shown}, which differ only in case, spaces or Unicode form, and "
                "are separate classes. If they mean the same, spell them alike, as with "
                "y.str.strip().str.lower().",
            )
            return


def _sort_labels(labels: set[Any]) -> list[Any]:
    """Labels of one type that has no order, such as an enum, sort by repr. Mixed types raise TypeError."""
    try:
        return sorted(labels)
    except TypeError:
        if len(set(map(type, labels))) > 1:
            raise
        return sorted(labels, key=repr)


def _as_table(y: Any, n_rows: int) -> NDArray[Any]:
    if type(y) is np.ndarray:
        array = y
    elif y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    elif hasattr(y, "tocsr"):
        raise ValueError("A sparse y is not supported; pass y.toarray().")
    elif isinstance(y, np.ma.MaskedArray) and np.ma.is_masked(y):
        raise ValueError(f"Input y contains a missing (masked) value in row {np.argwhere(y.mask)[0, 0]}.")
    else:
        array = array_from_list(y) if isinstance(y, (list, tuple)) else np.asarray(y)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(
            f"y must hold one value, or one row of values, for each row; its shape is {array.shape}."
        )
    if len(array) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {n_rows} rows and y has {len(array)}."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    return array[:, None] if array.ndim == 1 else array


def array_from_list(y: Sequence[Any]) -> NDArray[Any]:
    """Objects where numpy would turn NaN or a number into a string, or round a long whole number."""
    try:
        array = np.asarray(y)
    except ValueError:
        raise ValueError("y must hold the same number of values for each row.") from None
    if array.dtype.kind == "U":
        items = np.array(y, dtype=object)
        kinds = set(map(type, items.flat))
        if kinds <= {str, np.str_}:
            return array
        if not all(issubclass(kind, str) for kind in kinds):
            return items
        # numpy takes `str(label)`, which for an enum is its name and not its value.
        return np.array(list(map(str.__str__, items.flat))).reshape(items.shape)
    if array.dtype.kind == "f" and (array >= 2.0**63).any():
        return np.array(y, dtype=object)
    return array


def _number_output(column: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    try:
        labels, codes = number_labels(column)
    except TypeError:
        try:
            distinct = set(column.tolist())
        except TypeError as error:
            raise ValueError(
                f"Unknown label type in y: each row needs one hashable label ({error})."
            ) from None
        _check_labels(distinct, column)
        examples = " and ".join(sorted({type(label): repr(label) for label in distinct}.values()))
        raise ValueError(f"Unknown label type: y mixes types, such as {examples}.") from None
    if column.dtype.kind in "fmMOT":
        _check_labels(labels, column)
    return labels, codes


def number_labels(column: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    """The sorted distinct labels, and each row's place among them. TypeError if they cannot be sorted."""
    kind = column.dtype.kind
    if kind in "biuf" and len(column):
        least, most = column.min().item(), column.max().item()
        if -(2**53) < least <= most < 2**53 and most - least < _TABLE_SIZE:
            numbers = column.astype(np.intp, copy=False)
            if kind != "f" or (numbers == column).all():
                return _number_by_table(numbers, int(least), column.dtype)
    return _number_by_hash(column) if kind in "OT" else _number_by_search(column)


def _number_by_table(
    numbers: NDArray[np.intp], least: int, dtype: np.dtype[Any]
) -> tuple[NDArray[Any], Codes]:
    offsets = numbers - least if least else numbers
    counts = np.bincount(offsets)
    present = counts.nonzero()[0]
    labels = (present + least).astype(dtype)
    if len(present) == len(counts):
        return labels, offsets.astype(np.int32)
    return labels, ((counts > 0).cumsum(dtype=np.int32) - 1).take(offsets)


def _number_by_search(column: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    labels = np.unique(column[:: 1 + len(column) // _SAMPLE_SIZE])
    codes = labels.searchsorted(column)
    unsampled = labels.take(codes, mode="clip") != column
    if unsampled.any():
        labels = np.union1d(labels, column[unsampled])
        codes = labels.searchsorted(column)
    return labels, codes.astype(np.int32)


def _number_by_hash(column: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    items = column.tolist()
    ordered = _sort_labels(set(items))
    numbers = {label: number for number, label in enumerate(ordered)}
    codes = np.fromiter(map(numbers.__getitem__, items), np.int32, len(items))
    return np.fromiter(ordered, object, len(ordered)).astype(column.dtype, copy=False), codes


def _check_labels(labels: Any, column: NDArray[Any]) -> None:
    for label in labels:
        if _is_missing(label):
            row = next(row for row, value in enumerate(column) if _is_missing(value))
            raise ValueError(f"Input y contains NaN or another missing label: row {row} is {label}.")
        if isinstance(label, Real) and not isinstance(label, (int, np.integer)):
            if abs(label) == np.inf:
                raise ValueError("Input y contains infinity.")
            if label % 1:
                raise ValueError(
                    f"Unknown label type: continuous. y holds {label}, but a classifier needs discrete "
                    "classes; use a regressor to predict numbers."
                )


def _is_missing(label: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA compares to NA.
    same = label == label
    return label is None or not (isinstance(same, (bool, np.bool_)) and same)

"""Warns where X and y probably do not belong together as given: rows out of step, or y left in X."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rforest._data.ambiguity import warn_ambiguous

# On fewer rows, a column of another name may equal y by chance.
_LEAST_ROWS = 20
_PROBES = 8


def check_pairing(X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> None:
    check_row_order(X, y=y, sample_weight=sample_weight, groups=groups)
    # Input that cannot be read here gets its proper error from the code that reads it.
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        _check_for_target(X, y)


def check_row_order(X: Any, **others: Any) -> None:
    """Rows are paired by position, which pandas users may not expect of the same index in another order."""
    if not _is_pandas(X):
        return
    for name, other in others.items():
        if not _is_pandas(other) or len(other) != len(X) or X.index.equals(other.index):
            continue
        codes, _ = X.index.append(other.index).factorize(use_na_sentinel=False)
        ours, theirs = codes.reshape(2, -1)
        if np.array_equal(np.bincount(ours), np.bincount(theirs)) and (ours != theirs).any():
            row = int((ours != theirs).argmax())
            first, second = (data.index[row : row + 1].tolist()[0] for data in (X, other))
            warn_ambiguous(
                ("row order", name),
                f"{name} has the index of X in another order: row {row} is {first!r} in X and {second!r} in "
                f"{name}. Rows are paired by position. To pair them by index, pass {name}.loc[X.index]; if "
                f"the positions are right, pass {name}.to_numpy().",
            )


def _is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, (pandas.Series, pandas.DataFrame))


class _Grid(NamedTuple):
    """Reads single rows and columns, without converting the rest."""

    names: Sequence[Any]  # None for a column that has none
    row: Callable[[int], Sequence[Any]]
    column: Callable[[int], Any]


def _open(data: Any) -> _Grid | None:
    library = type(data).__module__.partition(".")[0]
    if _is_pandas(data):
        if data.ndim == 1:
            return _Grid([data.name], lambda row: [data.iloc[row]], lambda _: data)
        return _Grid(data.columns.tolist(), lambda row: data.iloc[row].tolist(), lambda at: data.iloc[:, at])
    if library == "polars" and hasattr(data, "to_series"):
        return _Grid(data.columns, data.row, data.to_series)
    if library == "pyarrow" and hasattr(data, "column_names"):
        return _Grid(data.column_names, lambda row: [part[row].as_py() for part in data.columns], data.column)
    if library == "pyarrow" and hasattr(data, "to_pylist"):
        return _Grid([None], lambda row: [data[row].as_py()], lambda _: data)
    if isinstance(data, np.ndarray) and data.ndim == 1 and (fields := data.dtype.names):
        return _Grid(fields, lambda row: data[row].tolist(), lambda at: data[fields[at]])
    if isinstance(data, np.ndarray) and data.ndim == 2:
        array = np.asarray(data)
        return _Grid([None] * array.shape[1], lambda row: array[row].tolist(), lambda at: array[:, at])
    is_series = library == "polars" and hasattr(data, "to_frame")
    if is_series or isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and data.ndim == 1):
        return _Grid([getattr(data, "name", None)], lambda row: [data[row]], lambda _: data)
    return None


def _check_for_target(X: Any, y: Any) -> None:
    features, targets = _open(X), _open(y)
    if features is None or targets is None or not len(X) == len(y) > 0:
        return
    for output, name in enumerate(targets.names):
        # A table of one column has nothing else to learn from, so it is no accident there.
        suspects: Sequence[int] = range(len(features.names))
        if len(X) < _LEAST_ROWS or len(suspects) == 1:
            suspects = [at for at in suspects if name is not None and _same(features.names[at], name)]
        if (at := _find_copy(features, suspects, targets, output, len(X))) is not None:
            column = at if features.names[at] is None else features.names[at]
            warn_ambiguous(
                ("y in X", str(column)),
                f"Column {column!r} of X equals y in every row ({features.row(0)[at]} in the first). The "
                "model will copy it, and its scores will mean nothing. Drop the column from X.",
            )


def _find_copy(features: _Grid, suspects: Sequence[int], targets: _Grid, output: int, n_rows: int) -> Any:
    """The first of the `suspects` that equals this output. A row or two usually clear them all."""

    def clear(rows: Any) -> None:
        nonlocal suspects
        for row in rows:
            if not suspects:
                return
            cells, target = features.row(row), targets.row(row)[output]
            suspects = [at for at in suspects if _same(cells[at], target)]

    clear(range(0, n_rows, 1 + n_rows // _PROBES))
    if not suspects:
        return None
    truth = np.asarray(targets.column(output))
    # Rows that differ from the first tell a rare class from a column of zeros. A constant y has no copy.
    if not len(others := np.flatnonzero(truth != truth[0])):
        return None
    clear(others[:_PROBES].tolist())
    for at in suspects:
        with contextlib.suppress(TypeError):  # pandas' NA is neither equal nor unequal
            if np.array_equal(np.asarray(features.column(at)), truth):
                return at
    return None


def _same(first: Any, second: Any) -> bool:
    same = first == second
    return same is True or same is np.True_

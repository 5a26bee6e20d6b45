"""Counts and picks the rows of whatever holds them: arrays, lists, sparse matrices, frames and series."""

from __future__ import annotations

from typing import Any

import numpy as np

from rforest._data.arrow import pandas_without_views, without_views
from rforest._spec import Indices


def count_rows(data: Any, name: str = "X") -> int:
    shape = getattr(data, "shape", None)
    if shape:
        return int(shape[0])
    if shape is None and hasattr(data, "__len__") and not isinstance(data, str | bytes | dict | set):
        return len(data)
    if shape is None and hasattr(data, "__array__"):
        return count_rows(np.asarray(data), name)
    raise TypeError(f"{name} must hold rows, like an array, a list or a frame; got {type(data).__name__}.")


def common_length(**named: Any) -> int:
    """The number of rows of every argument that is not None."""
    counts = {name: count_rows(data, name) for name, data in named.items() if data is not None}
    if not counts:
        raise TypeError(f"{next(iter(named))} must hold rows; got None.")
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise ValueError(f"Found input variables with inconsistent numbers of samples: {listed}.")
    return next(iter(counts.values()))


def take_rows(data: Any, rows: Indices) -> Any:
    """The rows at these positions, in the same kind of container. None stays None."""
    if data is None:
        return None
    if isinstance(data, np.ndarray):
        # `take` is much the faster, but first copies an array that is not in row order.
        return data.take(rows, axis=0) if data.flags.c_contiguous else data[rows]
    if hasattr(data, "tocsr"):
        return data.tocsr()[rows]
    if hasattr(data, "iloc") or hasattr(data, "to_pylist"):  # pandas, pyarrow
        try:
            return data.take(rows)
        except NotImplementedError:
            return (pandas_without_views if hasattr(data, "iloc") else without_views)(data).take(rows)
    if hasattr(data, "__getitem__"):
        return data[rows] if hasattr(data, "shape") else [data[row] for row in rows.tolist()]
    return np.asarray(data)[rows]


def as_indices(rows: Any, n_rows: int, name: str) -> Indices:
    """Row numbers from 0 up, given as positions or as a boolean mask."""
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise ValueError(
            f"{name} must give a flat array of row numbers, or a mask of {n_rows} booleans; "
            f"got {rows.dtype} values of shape {rows.shape}."
        )
    low, high = (int(rows.min()), int(rows.max())) if rows.size else (0, 0)
    if low < -n_rows or high >= n_rows:
        raise ValueError(f"{name} names row {high if high >= n_rows else low}, but there are {n_rows} rows.")
    positions: Indices = np.ascontiguousarray(rows, dtype=np.int64)
    return positions % n_rows if low < 0 else positions

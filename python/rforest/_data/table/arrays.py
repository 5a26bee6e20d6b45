"""Arrays, nested lists, lists of dicts and sparse matrices."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._data.table.cells import Cells, Coded, Typed, code_objects
from rforest._data.table.names import refuse_duplicates
from rforest._data.table.values import parse_number
from rforest._spec import Compressed, Matrix

CORE_DTYPES = frozenset(map(np.dtype, (np.float32, np.float64, np.uint8, np.int32, np.int64)))
EXACT_IN_FLOAT64 = 2**53


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def is_records(X: Any) -> bool:
    """Whether X is a list of rows that name their values: dicts, pandas Series or named tuples."""
    if not isinstance(X, list | tuple) or not X:
        return False
    return isinstance(X[0], Mapping) or hasattr(X[0], "iloc") or hasattr(X[0], "_asdict")


def _as_record(row: Any) -> Mapping[Hashable, Any]:
    """A row's values by name: none, if it has no names."""
    if isinstance(row, Mapping):
        return row
    if hasattr(row, "iloc") and row.ndim == 1:
        names = row.index.tolist()
        refuse_duplicates(names, names)
        return dict(zip(names, row.tolist(), strict=True))
    return row._asdict() if hasattr(row, "_asdict") else {}


def may_be_rounded(values: NDArray[Any]) -> bool:
    """Whether any value is so large that float64 may have merged it with the next whole number."""
    return bool(((np.abs(values) >= EXACT_IN_FLOAT64) & np.isfinite(values)).any())


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        message = f"X must be a 2D table of rows and columns, but has shape {shape}."
        if len(shape) < 2:
            message += " Reshape your data: X.reshape(-1, 1) is one feature, and X.reshape(1, -1) one row."
        raise ValueError(message)
    for count, what in zip(shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")


def _refuse_complex(dtype: np.dtype[Any]) -> None:
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported, and X has dtype {dtype}.")


def for_core(array: NDArray[Any]) -> NDArray[Any]:
    """A numeric array in a type that the core reads, copied only if it must be."""
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind == "b":
        return array.view(np.uint8)
    if dtype not in CORE_DTYPES:
        dtype = np.dtype(np.float32 if dtype.itemsize <= 2 else np.float64)
    return array.astype(dtype, copy=not array.flags.aligned)


def compress(X: Any, layout: str) -> Compressed:
    """A scipy matrix as "csr" or "csc"."""
    _refuse_complex(X.dtype)
    matrix = X.asformat(layout)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return Compressed(
        np.require(matrix.data, np.float64, ["C", "A"]),
        np.require(matrix.indices, np.int64, ["C", "A"]),
        np.require(matrix.indptr, np.int64, ["C", "A"]),
        matrix.shape,
    )


def _read_array(values: NDArray[Any]) -> Cells:
    missing = np.ma.getmaskarray(values) if hasattr(values, "mask") else None
    values = np.asarray(values)
    if values.dtype.kind in "biufmM":
        return Typed(values, missing)
    cells = code_objects(values.tolist())
    return cells if missing is None else Coded(cells.distinct, np.where(missing, -1, cells.codes), "category")


def parse_numerals(cells: Cells) -> Cells:
    """Text such as "1.5" as numbers: an array that has strings in one column has them in all."""
    if isinstance(cells, Typed):
        return cells
    return cells._replace(
        distinct=[parse_number(cell) if isinstance(cell, str | bytes) else cell for cell in cells.distinct]
    )


class ArraySource:
    """Anything that numpy can make a matrix of. The fields of a structured array are named columns."""

    def __init__(self, X: Any) -> None:
        listed = isinstance(X, list | tuple)
        masked = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, X if listed else [X])))
        try:
            array = np.ma.asarray(X) if masked else np.asarray(X)
        except ValueError as error:
            raise ValueError(f"X must be a 2D table whose rows have the same length: {error}") from None
        if array.ndim == 0 and array.dtype == object:
            raise ValueError(
                f"X must be a 2D table, such as an array, a frame or a list of rows; got {type(X).__name__}."
            )
        spelled = array.dtype.kind in "US" and not isinstance(X, np.ndarray)
        if not masked and (spelled or (listed and array.dtype.kind == "f" and may_be_rounded(array))):
            array = np.asarray(X, dtype=object)  # numpy's one type for all columns has changed some values
        _refuse_complex(array.dtype)
        fields = array.dtype.names
        self.names: list[Hashable] | None = list(fields) if fields else None
        self.shape: Any = (*array.shape, len(fields)) if fields else array.shape
        self._array = array

    def cells(self, position: int) -> Cells:
        return _read_array(self._array[self.names[position]] if self.names else self._array[:, position])  # type: ignore[call-overload]

    def block(self, positions: Sequence[int]) -> Any:
        numeric = self._array.dtype.kind in "biuf" and type(self._array) is np.ndarray
        return self._array if numeric else None


class SparseSource:
    names: list[Hashable] | None = None

    def __init__(self, X: Any) -> None:
        self.shape = X.shape
        self._matrix = X

    def cells(self, position: int) -> Cells:
        raise ValueError("A sparse X cannot hold categories, dates or 64-bit ids: pass an array or a frame.")

    def block(self, positions: Sequence[int]) -> Any:
        return self._matrix


class RecordSource:
    """A list of rows that name their values."""

    def __init__(self, rows: Sequence[Any]) -> None:
        records = list(map(_as_record, rows))
        self._keys = list(dict.fromkeys(chain.from_iterable(records)))
        self.names: list[Hashable] | None = self._keys
        self.shape = len(records), len(self._keys)
        self._records = records

    def cells(self, position: int) -> Cells:
        key = self._keys[position]
        try:
            return code_objects([record[key] for record in self._records])
        except KeyError:
            row = next(i for i, record in enumerate(self._records) if key not in record)
            raise ValueError(
                f"Row {row} of X lacks the column {key!r}. Use None for a missing value."
            ) from None

    def block(self, positions: Sequence[int]) -> Any:
        return None


def to_dense(matrix: Matrix) -> NDArray[Any]:
    """Of a matrix to predict on."""
    if not isinstance(matrix, Compressed):
        return matrix
    dense = np.zeros(matrix.shape)
    dense[np.arange(len(dense)).repeat(np.diff(matrix.indptr)), matrix.indices] = matrix.data
    return dense

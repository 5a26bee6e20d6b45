"""Picks the columns of whatever holds them, as `rows` does the rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rforest._data.table import arrays
from rforest._data.table.cells import Source
from rforest._data.table.schema import open_source


def is_row(X: Any) -> bool:
    """Whether X is one row that names its values: a dict or a pandas Series."""
    return not arrays.is_sparse(X) if isinstance(X, Mapping) else hasattr(X, "iloc") and X.ndim == 1


def open_rows(X: Any) -> Source:
    return open_source([X] if is_row(X) else X)


def take_columns(X: Any, positions: list[int]) -> Any:
    """The columns at these positions, as a new table of the same kind.

    A list of lists gives an array, and a list of rows that name their values gives a list of dicts.
    """
    if hasattr(X, "iloc"):
        return X.take(positions, axis=X.ndim - 1)
    if arrays.is_frame(X):
        if hasattr(X, "column_names"):  # pyarrow
            return X.select(positions)
        return type(X)([X.to_series(position) for position in positions])
    if arrays.is_sparse(X):
        return (X if X.format == "csc" else X.tocsr())[:, positions]
    source: Any = open_rows(X)
    if source.names is None:
        return source._array.take(positions, axis=1)
    names = [source.names[position] for position in positions]
    if isinstance(source, arrays.ArraySource):
        return source._array[names].copy()
    for position in positions:
        source.cells(position)  # names a row that lacks the column
    rows = [{name: record[name] for name in names} for record in source._records]
    return rows[0] if is_row(X) else rows

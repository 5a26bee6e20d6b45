"""Lets a fit on some rows of a table read each column as the whole table would be read.

A fold may lack the one word that makes a column labels, or every day above 12. It borrows only that reading:
its labels are its own, and no target is looked at. The table is found through the context, and a column by
its name and values, so this also works in a pipeline, for the columns that reach the forest unchanged.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from rforest._data.table.cells import Cells, Coded, Source, as_coded
from rforest._data.table.census import Census, Counts, varies
from rforest._data.table.doubts import doubt_labels
from rforest._data.table.names import plain_name
from rforest._data.table.reading import Reading, read_column
from rforest._data.table.schema import open_source, unwatched
from rforest._data.table.values import Misread
from rforest._data.weights import check_sample_weight

_tables: ContextVar[tuple[WholeTable, ...]] = ContextVar("tables", default=())


class WholeTable:
    """Reads a column only when a fit asks about it, since X may be meant for another kind of estimator."""

    def __init__(self, X: Any, sample_weight: Any) -> None:
        self._X, self._sample_weight = X, sample_weight
        self._read: dict[Hashable, tuple[set[Any], Reading] | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return WholeTable, (self._X, self._sample_weight)

    @contextmanager
    def in_parts(self) -> Iterator[None]:
        """Within, the data of a fit or a prediction is taken to come from this table."""
        token = _tables.set((*_tables.get(), self))
        try:
            with unwatched():
                yield
        finally:
            _tables.reset(token)

    @cached_property
    def _opened(self) -> tuple[Source, dict[Hashable, int], Counts | None] | None:
        try:
            source = open_source(self._X)
            weights = check_sample_weight(self._sample_weight, source.shape[0])
        except (TypeError, ValueError):
            return None
        names = map(plain_name, source.names or range(source.shape[1]))
        return source, {name: position for position, name in enumerate(names)}, Counts.of(weights)

    def _column(self, name: Hashable) -> tuple[Cells, Counts | None] | None:
        if self._opened:
            source, positions, counts = self._opened
            with suppress(KeyError, ValueError, Misread):
                return source.cells(positions[name]), counts
        return None

    def reading(self, name: Hashable, part: Coded, marked: bool) -> Reading | None:
        key = name, part.declared, marked
        if key not in self._read:
            self._read[key] = None
            if column := self._column(name):
                with suppress(Misread):  # a step of a pipeline may have mended it
                    census = Census(as_coded(column[0])._replace(declared=part.declared), column[1])
                    values = set(census.cells.distinct)
                    if not census.is_empty() and _are_among(part, values):
                        self._read[key] = values, (reading := read_column(census))
                        if not marked:
                            doubt_labels(name, census, reading)
        found = self._read[key]
        return found[1] if found and _are_among(part, found[0]) else None

    def varies(self, name: Hashable) -> bool:
        column = self._column(name)
        return column is not None and varies(*column)


def _are_among(part: Coded, values: set[Any]) -> bool:
    # NaN is not equal to itself.
    return all(isinstance(value, float) and value != value for value in set(part.distinct) - values)


def borrow_reading(name: Hashable, part: Coded, marked: bool) -> Reading | None:
    """That of the outermost table whose column of this name has these values."""
    for table in _tables.get():
        if reading := table.reading(name, part, marked):
            return reading
    return None


def varies_in_whole(name: Hashable) -> bool:
    return any(table.varies(name) for table in _tables.get())

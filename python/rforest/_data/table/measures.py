"""Learns a column of numbers, instants or durations."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._data.table.arrays import EXACT_IN_FLOAT64
from rforest._data.table.cells import Cells, Typed, absent, as_typed
from rforest._data.table.census import Census
from rforest._data.table.column import BOOLEAN, EMPTY, NUMBER, Column, beside, family_of, seconds_of
from rforest._data.table.levels import median_place
from rforest._data.table.reading import MOST_CODES, Reading
from rforest._data.table.values import Family, read_ticks, read_value


def has_long_integers(values: NDArray[Any]) -> bool:
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return False
    return max(int(values.max()), -int(values.min())) > EXACT_IN_FLOAT64


def _measured(family: Family, edges: tuple[int, ...] = ()) -> Column:
    return Column(
        "number" if family == "number" else "duration" if family == "duration" else "instant",
        (family,),
        edges=edges,
    )


def _edges(distinct: list[int]) -> tuple[int, ...]:
    return tuple((low + high) // 2 for low, high in pairwise(distinct))


def learn_typed(cells: Typed) -> Column:
    values, family = cells.values, family_of(cells)
    starts_missing = values[0] != values[0] or (cells.missing is not None and cells.missing[0])
    if starts_missing and absent(cells).all():
        return EMPTY
    if values.dtype.kind == "b":
        return BOOLEAN
    if family == "number" and not has_long_integers(values):
        return NUMBER
    whole, nanos = (values, 1) if family == "number" else read_ticks(values)
    whole = whole[~absent(cells)]
    # Seconds in float64 tell microseconds apart for 272 years either side of 1970.
    if (
        family != "number"
        and not (whole % max(1000 // nanos, 1)).any()
        and np.abs(whole).max() < 2**33 * 10**9 // nanos
    ):
        return _measured(family)
    whole = np.sort(whole)
    rounded = whole.astype(np.float64) if family == "number" else seconds_of(whole, nanos)
    rises = whole[1:] != whole[:-1]
    if not (rises & (rounded[1:] == rounded[:-1])).any():
        return _measured(family)
    return _measured(family, _edges([tick * nanos for tick in whole[np.append(True, rises)].tolist()]))


def learn_objects(census: Census, reading: Reading) -> tuple[Column, Cells]:
    """Also the cells with their text parsed, so that it need not be again."""
    family, cells = reading.holds[0], census.cells
    if "text" not in reading.holds:
        return _learn_values(family, census.values), cells
    cells = replace(_measured(family), order=reading.order).parse(cells)
    if family != "number" and isinstance(typed := as_typed(cells), Typed):
        return replace(learn_typed(typed), order=reading.order), typed
    values = [plain for found, plain in map(read_value, cells.distinct) if found]
    if not values:
        return EMPTY, cells
    column = replace(_learn_values(family, values), order=reading.order)
    if column == NUMBER and len(values) <= MOST_CODES and all(value % 1 == 0 for value in values):
        # These may be codes, of which only a later batch has the word: 0, 1, 2 and 3+.
        codes = Census(cells, None)
        if codes.counts.rows.max() > 1 or census.counts.rows.max() > 1:
            order = np.argsort(codes.values)
            column = beside(column, codes.values[order[median_place(codes.counts.rows[order])]], None)
    return column, cells


def _learn_values(family: Family, values: list[Any]) -> Column:
    if all(type(value) is bool for value in values):
        return BOOLEAN
    if all(isinstance(value, int) for value in values):
        distinct = sorted(set(values))
        to_float = NUMBER.encode_value if family == "number" else lambda nanos: seconds_of(nanos, 1)
        if len(set(map(to_float, distinct))) < len(distinct):
            return _measured(family, _edges(distinct))
    return _measured(family)

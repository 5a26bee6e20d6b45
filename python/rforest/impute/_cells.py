"""From values of the matrix back to cells that suit the column which they go into.

That column need not have the type that it had at fit: text may have become a categorical, and a column with
no value at all may have any type.
"""

from __future__ import annotations

import contextlib
import datetime as dt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest._data.table import Column
from rforest._data.table.cells import Cells, Coded, Typed, absent
from rforest._data.table.column import family_of
from rforest._data.table.numerals import plain_number
from rforest._data.table.values import NANOS, Misread, label_of, read_value, spell
from rforest._spec import Floats
from rforest.impute._filler import Filler


class NewCells(NamedTuple):
    values: NDArray[Any]  # of the column's numpy type, with instants in UTC; or else objects
    fit: bool  # whether the column's type can hold them


def as_cells(values: Floats, filler: Filler, column: Column, target: Cells) -> NewCells:
    if filler.examples is None:
        distinct, places = _measures(values, filler, column, target), np.arange(len(values))
    else:
        used, places = np.unique(filler.nearest(values), return_inverse=True)
        distinct = filler.examples[used]
    if isinstance(target, Typed) and (typed := _typed_like(target, distinct, column)) is not None:
        return NewCells(typed[places], True)
    objects = _objects(distinct, column)
    if isinstance(target, Coded):
        objects = _spelled_like(target, objects, column)
    return NewCells(np.fromiter(objects, object, len(objects))[places], isinstance(target, Coded))


def _measures(values: Floats, filler: Filler, column: Column, target: Cells) -> NDArray[Any]:
    if column.kind == "number":
        return values.astype(np.int64) if filler.step and np.abs(values).max() < 2**63 else values
    kind = "m" if column.kind == "duration" else "M"
    is_fine = isinstance(target, Typed) and target.values.dtype == f"{kind}8[ns]"
    unit, per_second = ("ns", NANOS) if is_fine else ("us", 10**6)
    seconds, rest = np.divmod(values, 1)
    ticks = seconds.astype(np.int64) * per_second + np.rint(rest * per_second).astype(np.int64)
    return np.asarray(ticks.view(f"{kind}8[{unit}]"))


def _typed_like(target: Typed, cells: NDArray[Any], column: Column) -> NDArray[Any] | None:
    """None if the target's type cannot hold the cells."""
    dtype, family = target.values.dtype, family_of(target)
    is_untyped = dtype.kind == "f" and absent(target).all()  # as a file reader makes of an empty column
    if family not in column.holds or (
        is_untyped and (column.kind == "boolean" or column.edges or "text" in column.holds)
    ):
        return None
    if cells.dtype.kind in "OSUT":
        read = map(read_value, column.parse(Coded(cells.tolist(), np.zeros(0))).distinct)
        plain = [value if own == family else plain_number(str(value)) for own, value in read]
        if None in plain:
            return None
        cells = np.array(plain, None if family == "number" else f"{dtype.kind}8[ns]")
    if dtype.kind in "biu" and cells.dtype.kind == "f" and not column.has_labels:
        cells = np.rint(cells)
    with np.errstate(all="ignore"):
        typed = cells.astype(dtype)
    holds = np.isfinite(typed) if dtype.kind in "fmM" else typed == cells
    return typed if holds.all() else None


def _objects(cells: NDArray[Any], column: Column) -> list[Any]:
    """Times become those of the standard library."""
    if cells.dtype.kind not in "mM":
        return list(cells.tolist())
    times = cells.astype(f"{cells.dtype.kind}8[us]").tolist()
    return (
        [time.replace(tzinfo=dt.timezone.utc) for time in times] if "zoned instant" in column.holds else times
    )


def _spelled_like(target: Coded, cells: list[Any], column: Column) -> list[Any]:
    """A label as the target spells it, and anything as text if the target holds text."""
    own, spellings = set(target.distinct), dict[float, Any]()
    if column.has_labels and not own.issuperset(cells):
        for cell in target.distinct:
            with contextlib.suppress(Misread):  # an unused category may be anything
                spellings.setdefault(column.encode_value(cell), cell)
        cells = [cell if cell in own else spellings.get(column.encode_value(cell), cell) for cell in cells]
    if set(map(type, own)) - {type(None)} == {str} and any(cell and cell.strip() for cell in own):
        return [cell if isinstance(cell, str) else _text(cell) for cell in cells]
    return cells


def _text(cell: Any) -> str:
    if isinstance(cell, dt.date | dt.time):
        return cell.isoformat()
    family, plain = read_value(cell)
    return spell(label_of(family or "text", plain))

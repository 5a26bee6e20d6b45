"""One column of input, and a table of them, in forms that do not depend on the library that held them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rforest._data.table.values import Moment, Unreadable, Zoned

_NOT_A_TIME = -(2**63)


class Coded(NamedTuple):
    """Python objects, each listed once, and for each row its place in that list, or -1 if missing."""

    distinct: list[Any]
    codes: NDArray[Any]
    declared: Literal["category", "ordered"] | None = None


class Typed(NamedTuple):
    """Booleans, numbers, datetime64 or timedelta64. Missing rows are NaN, NaT or marked in `missing`."""

    values: NDArray[Any]
    missing: NDArray[np.bool_] | None = None
    zoned: bool = False  # instants, given in UTC


Cells: TypeAlias = Coded | Typed


class Source(Protocol):
    """A table whose columns can be read one by one."""

    names: list[Hashable] | None
    shape: tuple[int, int]

    def cells(self, position: int) -> Cells: ...

    def block(self, positions: Sequence[int]) -> Any:
        """These columns as one array or sparse matrix, if they are numbers of one type; else None."""


def code_objects(objects: Sequence[Any]) -> Coded:
    try:
        distinct = list(dict.fromkeys(objects))
    except TypeError:
        raise Unreadable(
            next((cell for cell in objects if not isinstance(cell, Hashable)), objects)
        ) from None
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    return Coded(distinct, np.fromiter(map(places.__getitem__, objects), np.intp, len(objects)))


def drop_unused(cells: Coded) -> Coded:
    """Without the declared categories that no row has."""
    used = np.zeros(len(cells.distinct) + 1, bool)
    used[cells.codes] = True
    kept = np.flatnonzero(used[:-1])
    if len(kept) == len(cells.distinct):
        return cells
    places = np.full(len(used), -1)
    places[kept] = np.arange(len(kept))
    return Coded([cells.distinct[place] for place in kept.tolist()], places[cells.codes], cells.declared)


def as_coded(cells: Cells) -> Coded:
    if isinstance(cells, Coded):
        return cells
    distinct, codes = np.unique(cells.values, return_inverse=True)
    if cells.missing is not None:
        codes[cells.missing] = -1
    objects = list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()
    return drop_unused(Coded(list(map(Zoned, objects)) if cells.zoned else objects, codes))


def as_typed(cells: Cells) -> Cells:
    """Objects that are all floats, integers or parsed dates as an array, which spares a loop over them."""
    if isinstance(cells, Typed) or cells.declared:
        return cells
    types = set(map(type, cells.distinct))
    if types in ({float}, {int}):
        values = np.array(cells.distinct)
        if (values.dtype.kind == "f") == (types == {float}) and values.dtype != object:
            return Typed(values[cells.codes], cells.codes < 0)
    elif types - {type(None)} == {Moment}:
        families = {moment.family for moment in cells.distinct if moment}
        nanos = np.array([moment.nanos if moment else _NOT_A_TIME for moment in cells.distinct])
        if len(families) == 1 and nanos.dtype == np.int64:
            return Typed(nanos.view("M8[ns]")[cells.codes], cells.codes < 0, "zoned instant" in families)
    return cells


def absent(cells: Typed) -> NDArray[np.bool_]:
    """Which rows are missing."""
    marked: NDArray[np.bool_] = cells.values != cells.values
    return marked if cells.missing is None else marked | cells.missing

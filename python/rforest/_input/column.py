"""How one column's values become the numbers that trees compare."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rforest._input.cells import Cells, Coded, Typed, absent, as_coded, as_typed, drop_unused
from rforest._input.dates import parse_date
from rforest._input.values import (
    NANOS,
    Family,
    Label,
    Misread,
    fold,
    label_of,
    parse_number,
    read_ticks,
    read_value,
    show_time,
    spell,
)

Kind: TypeAlias = Literal["number", "boolean", "instant", "duration", "category", "ordered", "empty"]

_PLURALS = {
    "number": "numbers",
    "text": "text",
    "instant": "dates or times without a time zone",
    "zoned instant": "times with a time zone",
    "duration": "durations",
}


def describe(families: tuple[Family, ...]) -> str:
    return " and ".join(_PLURALS[family] for family in families)


def family_of(cells: Typed) -> Family:
    if cells.values.dtype.kind == "M":
        return "zoned instant" if cells.zoned else "instant"
    return "duration" if cells.values.dtype.kind == "m" else "number"


def seconds_of(ticks: Any, nanos_per_tick: int) -> Any:
    """Whole seconds and the rest round apart, so the result is the same for ticks of any unit."""
    whole, rest = divmod(ticks, NANOS // nanos_per_tick)
    return whole + rest * nanos_per_tick / NANOS


@dataclass(frozen=True)
class Column:
    """What a column held at fit.

    Numbers and booleans reach the trees as they are, instants as seconds since 1970 in UTC, durations as
    seconds, and a label as its place in `labels`. An "empty" column had no value, so no tree reads it.
    An "instant" column that also holds text parses it.
    """

    kind: Kind = "number"
    holds: tuple[Family, ...] = ("number",)
    labels: tuple[Label, ...] = ()
    # Only for whole numbers or nanoseconds that float64 would merge: the midpoints between the distinct
    # training values. The trees then see how many of these lie below a value.
    edges: tuple[int, ...] = ()

    @property
    def is_plain(self) -> bool:
        """Whether numbers pass unchanged."""
        return self.kind in ("number", "boolean", "empty") and not self.edges

    def show(self, value: float) -> str:
        """A value or threshold as the trees see it, in the user's terms."""
        if not math.isfinite(value):
            return str(value)
        if self.labels:
            return spell(self.labels[min(max(int(value), 0), len(self.labels) - 1)])
        if self.edges:
            edge = self.edges[min(max(int(value), 0), len(self.edges) - 1)]
            return str(edge) if self.kind == "number" else show_time(self.holds[0], edge)
        if self.kind in ("instant", "duration"):
            return show_time(self.holds[0], round(value * 10**6) * 1000)
        return str(value > 0.5) if self.kind == "boolean" else spell(value)

    def encode_value(self, value: Any) -> float:
        # The commonest cases of a one-row call come first.
        if type(value) is str:
            if value in self._places and "text" in self.holds:
                return self._places[value]
        elif type(value) is float and self.is_plain:
            return value
        family, plain = read_value(value)
        if family is None or self.kind == "empty":
            return math.nan
        if family == "text" and self.kind == "instant" and "text" in self.holds:
            if (date := parse_date(plain)) is None:
                raise Misread(f"held dates written as 2024-12-31 at fit, but now holds {plain!r:.60}.")
            family, plain = date
        self._require(family, plain)
        if self.labels:
            label = label_of(family, plain)
            place = self._places.get(label)
            return self._folded_places.get(fold(label), math.nan) if place is None else place
        if self.edges:
            return bisect_left(self.edges, plain)
        try:
            return float(plain if family == "number" else seconds_of(plain, 1))
        except OverflowError:
            return math.inf if plain > 0 else -math.inf

    def encode(self, cells: Cells) -> NDArray[Any]:
        """A number for each row, of any numeric type."""
        cells = cells if self.labels else as_typed(cells)
        if isinstance(cells, Typed) and not self.labels and self.holds[:1] == (family_of(cells),):
            values = self._encode_typed(cells)
            if values is not None:
                missing = absent(cells) if cells.values.dtype.kind in "mM" else cells.missing
                return values if missing is None or not missing.any() else _with_nan(values, missing)
        coded = as_coded(cells)
        return self._encode_coded(drop_unused(coded) if coded.declared else coded)

    def _encode_typed(self, cells: Typed) -> NDArray[Any] | None:
        """None if only Python's integers can compare the values with the edges exactly."""
        values, nanos = read_ticks(cells.values) if self.holds != ("number",) else (cells.values, 1)
        if not self.edges:
            return values if self.holds == ("number",) else seconds_of(values, nanos)
        if nanos == 1 and values.dtype.kind in "iu":
            limits = np.iinfo(values.dtype)
            if limits.min <= self.edges[0] and self.edges[-1] <= limits.max:
                return np.searchsorted(np.array(self.edges, values.dtype), values)
        return None

    def _encode_coded(self, cells: Coded) -> NDArray[Any]:
        try:
            numbers = [*map(self.encode_value, cells.distinct), math.nan]
        except Misread:
            # One "?" turns a whole column into text, and it is the value to show.
            for value in cells.distinct:
                if isinstance(value, str) and parse_number(value) is value:
                    self.encode_value(value)
            raise
        return np.array(numbers, np.float32 if self.labels else np.float64).take(cells.codes)

    def _require(self, family: Family, plain: Any) -> None:
        if family not in self.holds:
            held = self.holds if self.labels else self.holds[:1]
            raise Misread(
                f"held {describe(held)} at fit, but now holds {describe((family,))}, such as "
                f"{label_of(family, plain)!r:.60}. Give it the type that it had at fit."
            )

    @cached_property
    def _places(self) -> dict[Label, int]:
        return dict(zip(self.labels, range(len(self.labels)), strict=True))

    @cached_property
    def _folded_places(self) -> dict[str, float]:
        """NaN where several labels fold to the same text."""
        places: dict[str, float] = {}
        for place, folded in enumerate(map(fold, self.labels)):
            places[folded] = math.nan if folded in places else place
        return places


def _with_nan(values: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    floats = values.astype(np.result_type(values.dtype, np.float32))
    floats[missing] = np.nan
    return floats


NUMBER = Column()
BOOLEAN = Column("boolean")
EMPTY = Column("empty", ())

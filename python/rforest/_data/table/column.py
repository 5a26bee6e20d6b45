"""How one column's values become the numbers that trees compare."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rforest._data.table.cells import Cells, Coded, Typed, absent, as_coded, as_typed, drop_unused
from rforest._data.table.dates import ORDERS, Order, column_reader, parse_date
from rforest._data.table.labels import Matcher
from rforest._data.table.numerals import plain_number
from rforest._data.table.values import (
    NANOS,
    Family,
    Label,
    Misread,
    label_of,
    read_ticks,
    read_value,
    show_time,
    spell,
)

Kind: TypeAlias = Literal["number", "boolean", "instant", "duration", "category", "ordered", "empty"]

# At most so many codes, spread evenly among a column's labels, are left for the labels that it does not list.
# All but one stay unused, so that a label's code does not depend on how often each label occurs.
FREE_CODES = 64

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
    seconds, and a label as its code, which rises with its place in `labels`. An "empty" column had no value,
    so no tree reads it. Columns are equal if the same trees suit them.
    """

    kind: Kind = "number"
    holds: tuple[Family, ...] = ("number",)
    labels: tuple[Label, ...] = ()
    # Only for whole numbers or nanoseconds that float64 would merge: the midpoints between the distinct
    # training values. The trees then see how many of these lie below a value.
    edges: tuple[int, ...] = ()
    order: Order | None = None  # of dates that were text
    # What the trees see of any label that is not listed: a value next to the median row's. None for missing.
    other: float | None = field(default=None, compare=False)
    # How many training rows had a label of their own, and how many had any.
    one_offs: tuple[int, int] | None = field(default=None, compare=False)
    verbatim: bool = False  # the labels are as format 1 kept and matched them

    @property
    def is_default(self) -> bool:
        """Whether a schema need not list it."""
        return self is NUMBER or (self.other is None and self == NUMBER)

    @property
    def has_labels(self) -> bool:
        return self.kind in ("category", "ordered")

    @cached_property
    def codes(self) -> list[int]:
        """That of each label."""
        if self.kind == "ordered" or self.other is None:
            return list(range(len(self.labels)))
        run = _run_length(len(self.labels))
        return [place + place // run for place in range(len(self.labels))]

    @property
    def is_plain(self) -> bool:
        """Whether numbers pass unchanged."""
        return self.kind in ("number", "boolean", "empty") and not self.edges

    def show(self, value: float) -> str:
        """A value or threshold as the trees see it, in the user's terms."""
        if not math.isfinite(value):
            return str(value)
        if value == self.other:
            return "<other>"
        if self.labels:
            return spell(self.labels[max(bisect_right(self.codes, value) - 1, 0)])
        if self.edges:
            edge = self.edges[min(max(int(value), 0), len(self.edges) - 1)]
            return str(edge) if self.kind == "number" else show_time(self.holds[0], edge)
        if self.kind in ("instant", "duration") and math.isfinite(value * 10**6):
            return show_time(self.holds[0], round(value * 10**6) * 1000)
        return str(value > 0.5) if self.kind == "boolean" else spell(value)

    def encode_value(self, value: Any) -> float:
        # The commonest cases of a one-row call come first.
        if type(value) is str:
            if value in self._codes_of_texts:
                return self._codes_of_texts[value]
            if self._holds_only_ids and value.strip():
                return self.other  # type: ignore[return-value]
        elif type(value) is float and self.is_plain:
            return value
        family, plain = read_value(value)
        if family is None or self.kind == "empty":
            return math.nan
        if family == "text" and not (self.has_labels and ("text" in self.holds or self.verbatim)):
            family, plain = read_value(self._parse_text(plain))
            if family is None:
                return math.nan
        if self.has_labels:
            return self._encode_label(family, plain)
        if family != self.holds[0]:
            if family == "text" and self.other is not None:
                return self.other
            raise self._mismatch(family, plain)
        if self.edges:
            return bisect_left(self.edges, plain)
        try:
            return float(plain if family == "number" else seconds_of(plain, 1))
        except OverflowError:
            return math.inf if plain > 0 else -math.inf

    def encode(self, cells: Cells) -> NDArray[Any]:
        """A number for each row, of any numeric type."""
        if isinstance(cells, Coded) and not self.has_labels:
            cells = as_typed(self.parse(drop_unused(cells) if cells.declared else cells))
        if isinstance(cells, Typed) and not self.has_labels and self.holds[:1] == (family_of(cells),):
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
        numbers = [*map(self.encode_value, cells.distinct), math.nan]
        return np.array(numbers, np.float32 if self.kind == "category" else np.float64).take(cells.codes)

    def parse(self, cells: Coded) -> Coded:
        """With the text that spells one of this column's numbers or dates replaced by that."""
        if self.kind == "empty" or str not in set(map(type, cells.distinct)):
            return cells
        read = column_reader()
        return cells._replace(
            distinct=[self._parse_text(cell, read) if type(cell) is str else cell for cell in cells.distinct]
        )

    def _parse_text(self, text: str, *read: Any) -> Any:
        """None if it is blank, and the text itself if it is anything else."""
        value: Any = None
        if self.holds[0] == "number":
            value = plain_number(text)
        elif self.holds[0] != "duration":
            value = parse_date(text, self.order, *read)
        return (text if text.strip() else None) if value is None else value

    def _encode_label(self, family: Family, plain: Any) -> float:
        label = label_of(family, plain)
        code = self._matcher.find(label)
        if family not in self.holds and (code is None or self.verbatim):
            raise self._mismatch(family, plain)
        if code is not None:
            return code
        return math.nan if self.other is None or (family == "text" and not plain.strip()) else self.other

    def _mismatch(self, family: Family, plain: Any) -> Misread:
        shown = f"{label_of(family, plain)!r:.60}"
        if family == "text" and self.kind == "instant":
            written = f" written {ORDERS[self.order]}" if self.order else ""
            return Misread(f"held dates{written} at fit, but now holds {shown}. Write them as 2024-12-31.")
        held = ("text",) if self.has_labels and "text" in self.holds else self.holds[:1]
        return Misread(
            f"held {describe(held)} at fit, but now holds {describe((family,))}, such as {shown}. "
            "Give it the type that it had at fit."
        )

    @cached_property
    def _holds_only_ids(self) -> bool:
        return self.has_labels and not self.labels and "text" in self.holds and self.other is not None

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.labels, self.codes, self.verbatim)

    @cached_property
    def _codes_of_texts(self) -> dict[Label, int]:
        return self._matcher.exact if "text" in self.holds else {}


def _run_length(n_labels: int) -> int:
    """How many labels lie between two free codes."""
    return max(-(-n_labels // FREE_CODES), 1)


def beside(column: Column, median: int, one_offs: tuple[int, int] | None) -> Column:
    """The column with its `other` value just after that place among its labels, or that whole number."""
    run = _run_length(len(column.labels))
    other = median // run * (run + 1) + run if column.kind == "category" else median + 0.25
    return replace(column, other=float(other), one_offs=one_offs)


def _with_nan(values: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    floats = values.astype(np.result_type(values.dtype, np.float32))
    floats[missing] = np.nan
    return floats


NUMBER = Column()
BOOLEAN = Column("boolean")
EMPTY = Column("empty", ())

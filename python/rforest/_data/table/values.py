"""What one cell holds, whichever library made it."""

from __future__ import annotations

import contextlib
import datetime as dt
import numbers
import unicodedata
from collections.abc import Collection
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

Family: TypeAlias = Literal["number", "text", "instant", "zoned instant", "duration"]
Label: TypeAlias = str | int | float

NANOS = 10**9
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_NANOS_PER_TICK = {"s": NANOS, "ms": 10**6, "us": 1000, "ns": 1}


class Misread(Exception):
    """A column cannot be read. The text continues a sentence that starts with the column's name."""

    public: type[Exception] = ValueError


class Unreadable(Misread):
    """A cell holds something that no column can, such as a list."""

    public = TypeError

    def __init__(self, value: object) -> None:
        super().__init__(
            f"holds a {type(value).__name__}, {value!r:.60}. "
            "Each cell of the argument must be a string, a number, a date, a duration or missing."
        )


class Zoned(NamedTuple):
    """A datetime64 that is known to be in UTC."""

    utc: np.datetime64


class Moment(NamedTuple):
    """A date that was parsed from text."""

    family: Family
    nanos: int


def read_value(value: Any) -> tuple[Family | None, Any]:
    """The family of a value and its plain form: a number, a string, or nanoseconds. None if missing."""
    if isinstance(value, str):
        return "text", str.__str__(value)
    if type(value) is Moment:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        if np.isnat(value):
            return None, None
        ticks, nanos = read_ticks(np.asarray(value))
        return "instant" if isinstance(value, np.datetime64) else "duration", int(ticks) * nanos
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int):
        return "number", value if isinstance(value, bool) else int(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None, None
    if isinstance(value, complex):
        raise Misread(f"holds {value!r}. Complex data not supported.")
    if isinstance(value, numbers.Number):
        return _read_number(value)
    if isinstance(value, dt.date | dt.time | dt.timedelta):
        return _read_time(value)
    if isinstance(value, bytes):
        return "text", value.decode(errors="backslashreplace")
    if isinstance(value, Zoned):
        family, nanos = read_value(value.utc)
        return family and "zoned instant", nanos
    if isinstance(value, Collection):
        raise Unreadable(value)
    if hasattr(value, "start_time"):  # a pandas Period
        return _read_time(value.start_time)
    if hasattr(value, "closed_left"):  # a pandas Interval, whose ends turn into floats next to a NaN
        ends = f"{spell(value.left)}, {spell(value.right)}"
        return "text", "(["[value.closed_left] + ends + ")]"[value.closed_right]
    return "text", str(value)


def _read_number(value: Any) -> tuple[Family | None, Any]:
    rounded = float(value)
    if rounded != rounded:
        return None, None
    # A Decimal may be a whole number that float would round.
    return "number", int(value) if rounded != value and rounded.is_integer() else rounded


def _read_time(value: dt.date | dt.time | dt.timedelta) -> tuple[Family, int]:
    if isinstance(value, dt.timedelta):
        micros = (value.days * 86400 + value.seconds) * 10**6 + value.microseconds
        return "duration", micros * 1000 + getattr(value, "nanoseconds", 0)
    days = value.toordinal() - _EPOCH.toordinal() if isinstance(value, dt.date) else 0
    if not isinstance(value, dt.datetime | dt.time):
        return "instant", days * 86400 * NANOS
    seconds = days * 86400 + value.hour * 3600 + value.minute * 60 + value.second
    nanos = seconds * NANOS + value.microsecond * 1000 + getattr(value, "nanosecond", 0)
    if isinstance(value, dt.time):
        return "duration", nanos
    offset = value.utcoffset()
    return ("instant", nanos) if offset is None else ("zoned instant", nanos - offset // _MICROSECOND * 1000)


def read_ticks(times: Any) -> tuple[Any, int]:
    """An array of datetime64 or timedelta64 as whole ticks, and the nanoseconds in a tick."""
    unit, count = np.datetime_data(times.dtype)
    if unit not in _NANOS_PER_TICK or count != 1:
        unit = "ns" if unit.endswith("s") else "s"
    return times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64), _NANOS_PER_TICK[unit]


def show_time(family: str, nanos: int) -> str:
    """An instant or a duration, as short as is exact."""
    seconds, rest = divmod(abs(nanos) if family == "duration" else nanos, NANOS)
    fraction = f".{rest:09}".rstrip("0") if rest else ""
    if family == "duration":
        days, seconds = divmod(seconds, 86400)
        clock = f"{dt.timedelta(seconds=seconds)}{fraction}"
        return "-" * (nanos < 0) + (f"{days} days {clock}".removesuffix(" 0:00:00") if days else clock)
    text = str(np.datetime64(seconds, "s")).replace("T", " ") + fraction
    return f"{text} UTC" if family == "zoned instant" else text.removesuffix(" 00:00:00")


def label_of(family: Family, plain: Any) -> Label:
    """The label that a value is as a category."""
    label: Label = plain if family in ("number", "text") else show_time(family, plain)
    return label


def parse_number(text: str | bytes) -> object:
    """The number that Python reads in the text, or else the text."""
    for number in int, float:
        with contextlib.suppress(ValueError):
            return number(text)
    return text


def spell(label: object) -> str:
    """A label as text, with 3.0 spelled as 3."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def fold(label: object) -> str:
    """What is left of a label without letter case, surrounding spaces and Unicode form."""
    text = label if type(label) is str else spell(label)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return text.strip().lower()

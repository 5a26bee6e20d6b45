"""Dates that a file reader left as text. The standard library reads ISO 8601, and dateutil the rest.

dateutil is slow, so it sees each day once: the time of day is taken out of the text and added afterwards.
It is also lenient. It fills in what is absent and swaps day and month where it must, so an answer counts only
if the text has all its numbers, in the order that was asked for.
"""

from __future__ import annotations

import contextlib
import datetime as dt
import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

from rforest._data.table.values import NANOS, Family, Misread, Moment, read_value

Order: TypeAlias = Literal["dmy", "mdy", "ymd"]
ORDERS: dict[Order, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
CONVERT = "Convert it, for example with pandas.to_datetime(..., format=...)."

_CLOCK = re.compile(
    r"(?<![\d+])(?:([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?|(?<=\dT)([01]\d|2[0-3])([0-5]\d)([0-5]\d))"
    r"(?:[.,](\d{1,9})\d*)?(?![\d:])"
)
_ISO_DAY = re.compile(r"\d{4}(?:-\d\d-\d\d|\d{4}|-W\d\d-\d)(?:[T ]|$)")
_LONGEST = 80
# Two digits are a year from 1969 to 2039, whenever they are read. The others could be of either century.
_FIRST_YEAR, _LAST_YEAR = 1969, 2039
_PLAUSIBLE_YEARS = range(1600, 2300)
# So many different first numbers, and twice as many as last ones, are days and not years.
_FEWEST_DAYS = 20


class Day(NamedTuple):
    """One reading of a text."""

    family: Family
    nanos: int
    # A "month" has no day. A "vague" date has an unknown century, or a time zone that is only a name.
    grade: Literal["full", "month", "vague"] = "full"


Readings: TypeAlias = dict[Order, Day]


def _split(text: str) -> tuple[str, int]:
    """The text with a round hour that AM and PM treat as they would its own, and the nanoseconds since."""
    text = text.strip()
    if not (clock := _CLOCK.search(text)):
        return text, 0
    hours, minutes, seconds = clock.group(1, 2, 3) if clock[1] else clock.group(4, 5, 6)
    hour = int(hours)
    since = hour % 12 and hour % 12 - 1
    nanos = (since * 3600 + int(minutes) * 60 + int(seconds or 0)) * NANOS
    if clock[7]:
        nanos += int(clock[7].ljust(9, "0"))
    return f"{text[: clock.start()]}{hour - since:02}:00{text[clock.end() :]}", nanos


@cache
def _parser() -> Any:
    from dateutil.parser import parser, parserinfo  # type: ignore[import-untyped]

    class FixedCentury(parserinfo):  # type: ignore[misc]
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            return year if century_specified or year > 99 else _FIRST_YEAR + (year - _FIRST_YEAR) % 100

    return parser(FixedCentury())


def _read(text: str) -> Readings:
    """What the text means in each order that it can have."""
    if not 6 <= len(text) <= _LONGEST or (text.isdigit() and len(text) != 8):
        return {}
    # The standard library would take any character for the "T", and a week for its Monday.
    if _ISO_DAY.match(iso := text.replace("/", "-")):
        with contextlib.suppress(ValueError):
            return dict.fromkeys(ORDERS, Day(*read_value(dt.datetime.fromisoformat(iso))))  # type: ignore[arg-type]
    # dateutil takes GMT+1 for an hour west, as POSIX does and no one else.
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)", "", text)
    numbers = re.findall(r"\d+", re.sub(r"\d\d:00(?: ?[-+][\d:]+)?", " ", text))
    if not numbers:
        return {}
    named = [word for word in re.finditer(r"[^\W\d_]+", text) if _parser().info.month(word[0])]
    has_year = any(len(number) >= 4 for number in numbers)
    if len(numbers[0]) >= 4 or (has_year and (named or len(numbers) == 2)):
        day = _parse(text, numbers, bool(named), None)
        return dict.fromkeys(ORDERS, day) if day else {}
    # 1.2.10 is a version.
    if not (has_year or named or "/" in text or ":" in text or set(map(len, numbers)) == {2}):
        return {}
    orders = list(ORDERS)
    if named:
        orders.remove("mdy" if text.index(numbers[0]) < named[0].start() else "dmy")
    return {order: day for order in orders if (day := _parse(text, numbers, bool(named), order))}


def _parse(text: str, numbers: list[str], named: bool, order: Order | None) -> Day | None:
    """`numbers` are those outside the time of day. Without `order`, the text allows only one."""
    zones = []

    def offset_of(name: str | None, offset: int | None) -> int | None:
        zones.append(name if offset is None else None)
        return offset

    first = {"dayfirst": order == "dmy", "yearfirst": order == "ymd"}
    try:
        date = _parser().parse(text, dt.datetime.min, tzinfos=offset_of, **first)
        family, nanos = read_value(date)
    except (ValueError, ArithmeticError):
        return None
    assert family
    if len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:], *numbers[1:]]
    fields = {"y": date.year, "m": date.month, "d": date.day}
    if short := f"{date.year:04}" not in numbers:
        fields["y"] %= 100
        if order is None or date.year < _FIRST_YEAR or f"{fields['y']:02}" not in numbers:
            return None
    if len(numbers) + named < 3:
        is_month = len(numbers) + named == 2 and not short and date.year in _PLAUSIBLE_YEARS
        written = named or date.month in map(int, numbers)
        return Day(family, nanos, "month") if is_month and written and ":" not in text else None
    wanted = [fields[field] for field in order or "ymd" if not (named and field == "m")]
    found = list(map(int, numbers[: len(wanted)]))
    if (sorted(found) != sorted(wanted)) if named and order is None else (found != wanted):
        return None
    return Day(family, nanos, "vague" if any(zones) or (short and date.year > _LAST_YEAR) else "full")


_read_recent = lru_cache(4096)(_read)


def column_reader() -> Callable[[str], Readings]:
    """Remembers every day of one column, however many."""
    return cache(_read_recent)


def parse_date(
    text: str, order: Order | None, read: Callable[[str], Readings] = _read_recent
) -> Moment | None:
    """Without `order`, the text must mean the same in all that it can have."""
    text, since = _split(text)
    readings = read(text)
    if order is None:
        day = days.pop() if len(days := set(readings.values())) == 1 else None
    else:
        day = readings.get(order)
    return Moment(day.family, day.nanos + since) if day and day.grade != "vague" else None


class DateColumn:
    """The different texts of a column, which may be dates."""

    def __init__(self) -> None:
        self._read = column_reader()
        self._days: dict[str, tuple[str, Readings]] = {}  # with a text that has that day

    def add(self, text: str) -> bool:
        """Whether it is a date."""
        day = _split(text)[0]
        if day in self._days:
            return True
        if readings := self._read(day):
            self._days[day] = text, readings
        return bool(readings)

    def has_days(self) -> bool:
        """Whether any is more than a month, which could as well be a season or a code: 2010-11."""
        return any(day.grade != "month" for _, days in self._days.values() for day in days.values())

    def settle(self) -> tuple[Family, Order | None]:
        """The one way to read them all. The order is None if it makes no difference."""
        days = list(self._days.values())
        misfits = {order: next((text for text, can in days if order not in can), None) for order in ORDERS}
        orders = [order for order, misfit in misfits.items() if misfit is None]
        if not orders:
            examples = " and ".join(f"{text!r:.60}" for text in dict.fromkeys(misfits.values()))
            raise Misread(f"holds dates with day and month in different orders: {examples}. {CONVERT}")
        if orders == ["dmy", "ymd"] and _starts_with_days([can["dmy"] for _, can in days]):
            orders = ["dmy"]
        by_family: dict[Family, str] = {}
        for text, can in days:
            if len({can[order] for order in orders}) > 1:
                ways = " or ".join(ORDERS[order] for order in orders)
                raise Misread(f"holds dates that can be read {ways}, such as {text!r:.60}. {CONVERT}")
            if can[orders[0]].grade == "vague":
                raise Misread(f"holds dates whose century or time zone is unclear, as in {text!r}. {CONVERT}")
            by_family.setdefault(can[orders[0]].family, text)
        if len(by_family) > 1:
            examples = " and ".join(map(repr, by_family.values()))
            raise Misread(f"mixes times with and without a time zone: {examples}. {CONVERT}")
        return next(iter(by_family)), orders[0] if len(orders) == 1 else None


def _starts_with_days(days: Sequence[Day]) -> bool:
    dates = [dt.date(1970, 1, 1) + dt.timedelta(seconds=day.nanos // NANOS) for day in days]
    return len({date.day for date in dates}) >= max(_FEWEST_DAYS, 2 * len({date.year for date in dates}))

"""Dates that a file reader left as text."""

from __future__ import annotations

import datetime as dt
import re

from rforest._input.values import NANOS, Family, read_value

_ZONE = r"(?:\.(\d{1,9}))?(?: ?(Z|UTC)|([-+])(\d\d)(?::?(\d\d))?)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/](\d\d?)[-/](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d))?{_ZONE})?")
_COMPACT = re.compile(rf"(\d{{4}})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d){_ZONE}")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-3]?\d"
_YEAR = r"(?:1[6-9]|2[0-2])\d\d"
# A whole date in any common spelling, in lower case, with or without a time.
ANY_DATE = re.compile(
    rf"(?:{_YEAR}[-/.]{_DAY}[-/.]{_DAY}|{_YEAR}\d{{4}}(?=t)|{_DAY}[-/.]{_DAY}[-/.]{_YEAR}|{_DAY}/{_DAY}/\d\d"
    rf"|(?:{_DAY}[- ]{_MONTH}|{_MONTH} {_DAY}),?[- ](?:{_YEAR}|\d\d))(?:,?[t ](?:\d\d?:\d\d|\d{{6}}).*)?"
)


def parse_date(text: str) -> tuple[Family, int] | None:
    """The family and nanoseconds of a date that starts with its year: no other order is unambiguous."""
    match = _YEAR_FIRST.fullmatch(text.strip()) or _COMPACT.fullmatch(text.strip())
    if not match:
        return None
    *fields, fraction, utc, sign, hours, minutes = match.groups("")
    year, month, day, hour, minute, second = (int(field or 0) for field in fields)
    try:
        _, nanos = read_value(dt.datetime(year, month, day, hour, minute, second))
    except ValueError:
        return None
    offset = (int(hours or 0) * 60 + int(minutes or 0)) * (-60 if sign == "-" else 60)
    return "zoned instant" if utc or sign else "instant", nanos + int(fraction.ljust(9, "0")) - offset * NANOS

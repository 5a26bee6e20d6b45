"""pandas' scalars, which `pandas.cut` and date columns give as labels, as lists of plain values."""

from __future__ import annotations

import contextlib
import datetime as dt
import sys
from typing import Any

import numpy as np

TAGS = ("interval", "period", "timestamp", "timedelta")


def take_apart(value: Any) -> list[Any] | None:
    """A tag and the parts of the value, if it is one of these."""
    if (pandas := sys.modules.get("pandas")) is None:
        return None
    match value:
        case pandas.Interval():
            return ["interval", value.left, value.right, value.closed]
        case pandas.Period():
            return ["period", value.ordinal, value.freqstr]
        case pandas.Timestamp():
            zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
            return ["timestamp", value.to_datetime64(), value.utcoffset(), zone]
        case pandas.Timedelta():
            return ["timedelta", value.to_timedelta64()]
    return None


def put_together(tag: str, parts: list[Any]) -> Any:
    try:
        import pandas
    except ImportError:
        raise ImportError(f"This model holds a pandas {tag}, so loading it needs pandas.") from None
    match tag, *parts:
        case "interval", left, right, closed:
            return pandas.Interval(left, right, closed)
        case "period", int(ordinal), str(frequency):
            return pandas.Period(ordinal=ordinal, freq=frequency)
        case "timestamp", np.datetime64() as instant, offset, zone:
            stamp = pandas.Timestamp(instant)
            if offset is not None:
                try:
                    stamp = stamp.tz_localize("UTC").tz_convert(_zone(zone, offset))
                    stamp.utcoffset()  # as saving did
                except NotImplementedError:
                    raise ValueError(f"{instant} is out of range for a time zone") from None
            return stamp
        case "timedelta", np.timedelta64() as length:
            return pandas.Timedelta(length)
    raise ValueError(f"unknown {tag} {parts!r:.80}")


def _zone(name: str | None, offset: Any) -> dt.tzinfo:
    """The offset gives the same instant and clock time on a machine that lacks the zone."""
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    if name is not None:
        with contextlib.suppress(ZoneInfoNotFoundError):
            return ZoneInfo(name)
    return dt.timezone(offset)

"""Features that the auto forests derive from a date, since no cut in time can find what recurs."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from rforest._data.table import Schema
from rforest._data.table.schema import unwatched
from rforest._model.training import Training
from rforest._spec import Floats, Matrix

Part: TypeAlias = Literal["time of day", "day of week", "day of year"]
# Each derived feature's column and part. They follow the columns' own features, in this order.
Calendar: TypeAlias = tuple[tuple[int, Part], ...]

DAY = 86_400.0
# In days. A part can only be learned from more than one of its cycles.
_CYCLES: dict[Part, int] = {"time of day": 1, "day of week": 7, "day of year": 366}
# Seconds from 1970 beyond which a date has no parts.
FARTHEST = 1e15


def in_seconds(data: Training) -> Training:
    """With every date as seconds. Some that differ by nanoseconds are ranks, which have no parts."""
    special = data.schema.special
    ranked = {
        at: replace(own, edges=()) for at, own in special.items() if own.kind == "instant" and own.edges
    }
    if not ranked:
        return data
    schema = replace(data.schema, special=special | ranked)
    with unwatched():
        return data._replace(matrix=schema.encode(data.X), schema=schema)


def choose_calendar(schema: Schema, matrix: Matrix) -> Calendar:
    chosen = []
    for feature, column in sorted(schema.special.items()):
        if column.kind == "instant" and isinstance(matrix, np.ndarray):
            seconds = matrix[:, feature].astype(np.float64)
            seconds = seconds[np.abs(seconds) < FARTHEST]
            for part, cycle in _CYCLES.items():
                if len(seconds) and np.ptp(seconds) > cycle * DAY and np.ptp(derive(seconds, part)):
                    chosen.append((feature, part))
    return tuple(chosen)


def derive(seconds: Floats, part: Part) -> Floats:
    """Seconds since midnight; 0 for Monday; or 31 x the months before, plus the days before in this month."""
    known = np.abs(seconds) < FARTHEST
    seconds = np.where(known, seconds, 0)
    days = np.floor(seconds / DAY)
    if part == "time of day":
        found = seconds - days * DAY
    elif part == "day of week":
        found = (days + 3) % 7
    else:
        # Counted so, a holiday has the same number in leap years.
        dates = days.astype(np.int64).view("M8[D]")
        months = dates.astype("M8[M]")
        found = months.view(np.int64) % 12 * 31 + (dates - months).view(np.int64)
    return np.where(known, found, np.nan)


def with_calendar(matrix: Matrix, calendar: Calendar) -> Matrix:
    if not calendar:
        return matrix
    assert isinstance(matrix, np.ndarray)  # a schema with dates gives no sparse matrix
    n_rows, n_columns = matrix.shape
    wider = np.empty((n_rows, n_columns + len(calendar)), order="F")
    wider[:, :n_columns] = matrix
    for place, (feature, part) in enumerate(calendar, n_columns):
        wider[:, place] = derive(wider[:, feature], part)
    return wider

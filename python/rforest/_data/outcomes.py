"""From a survival `y`, an event and a time for each row, to the signed times that the core fits."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from numbers import Number
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest._data.table.cells import Cells, Typed, code_objects
from rforest._data.table.values import Misread
from rforest._data.targets import Targets
from rforest._spec import Floats

_DAY = np.timedelta64(1, "D")
_WANTED = (
    "y must hold an event (0 or 1) and a time for each row, as a structured array of two fields or a frame "
    "of two columns"
)


class Outcomes(Targets):
    """One column of signed times: the time of an event, or minus the time of censoring, even if that is 0."""

    __slots__ = ()
    in_days: ClassVar[bool] = False

    @property
    def events(self) -> NDArray[np.bool_]:
        events: NDArray[np.bool_] = ~np.signbit(self.values[:, 0])
        return events

    def decode(self) -> NDArray[Any]:
        """scikit-survival's structured array."""
        y = np.empty(len(self.values), [("event", bool), ("time", np.float64)])
        y["event"], y["time"] = self.events, np.abs(self.values[:, 0])
        return y

    def fingerprinted(self) -> Floats:
        """The fingerprint takes no notice of the sign of a zero, so the events get a column."""
        return np.column_stack([self.values, self.events])

    def log_rank_scores(self) -> Floats:
        """Each row's event, less the pooled Nelson-Aalen hazard at its time: high if it came early.

        Their sum over a group of rows is the numerator of its log-rank statistic.
        """
        _, places, counts = np.unique(np.abs(self.values[:, 0]), return_inverse=True, return_counts=True)
        at_risk = counts[::-1].cumsum()[::-1]
        return np.asarray(self.events - (np.bincount(places, self.events) / at_risk).cumsum()[places])

    def timeline(self) -> Timeline:
        times, places = np.unique(np.abs(self.values[:, 0]), return_inverse=True)
        return Timeline(times, np.bincount(places, self.events) > 0, self.in_days)


class _OutcomesInDays(Outcomes):
    __slots__ = ()
    in_days = True


class Timeline(NamedTuple):
    """The distinct times of the training rows, rising."""

    times: Floats
    is_event: NDArray[np.bool_]
    in_days: bool  # whether they were given as durations

    def read(self, times: Any, name: str) -> Floats:
        """Times at which to read a curve, as numbers in the same shape."""
        given = np.asarray(times)
        if given.ndim > 1 or not given.size:
            raise ValueError(f"{name} must be a time or a flat list of them; its shape is {given.shape}.")
        column = _read_column(name, _cells(given.ravel()))
        if column.kind == "duration" and not self.in_days:
            raise ValueError(f"{name} holds durations, but fit saw numbers of an unknown unit. Pass numbers.")
        _check_times(column)
        if (latest := column.values.max()) > self.times[-1]:
            raise ValueError(
                f"{name} holds {latest:g}, but the curves end at the last training time, {self.times[-1]:g}."
            )
        return column.values.reshape(given.shape)


class _Column(NamedTuple):
    name: str  # as errors give it
    values: Floats  # days, for durations
    kind: str  # "bool", "number" or "duration"

    def strays(self) -> Floats:
        """The values that an event cannot have."""
        return self.values.compress((self.values != 0) & (self.values != 1))


def encode_outcomes(y: Any, n_rows: int | None = None, name: str = "y") -> Outcomes:
    """The two columns may come in either order, and are told apart by what they hold."""
    try:
        columns = _split(y, name)
    except Misread as error:
        raise ValueError(f"A column of {name} {error}") from None
    event, time = _tell_apart([_read_column(*column) for column in columns])
    if n_rows not in (None, len(time.values)):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {n_rows} rows and y has {len(time.values)}."
        )
    _check_times(time)
    kind = _OutcomesInDays if time.kind == "duration" else Outcomes
    return kind(np.copysign(time.values, event.values - 0.5)[:, None])


def _split(y: Any, name: str) -> list[tuple[str, Cells]]:
    names: Sequence[Any]
    if hasattr(y, "columns"):
        from rforest._data.table.frames import open_frame

        frame = open_frame(y)
        shape, names, cells = frame.shape, frame.names or (), frame.cells
    elif isinstance(y, np.ndarray) and y.dtype.names:
        shape, names, cells = (
            (*y.shape, len(y.dtype)),
            y.dtype.names,
            lambda position: _cells(y[names[position]]),
        )
    else:
        table = y if isinstance(y, np.ndarray) else np.array(y, dtype=object)
        shape, names, cells = table.shape, (0, 1), lambda position: _cells(table[:, position])
    if shape[1:] != (2,) or not shape[0]:
        found = "it is None" if y is None else f"its shape is {shape}"
        raise ValueError(f"{_WANTED.replace('y', name, 1)}, but {found}.")
    return [(f"Column {names[position]!r} of {name}", cells(position)) for position in (0, 1)]


def _cells(array: NDArray[Any]) -> Cells:
    if array.ndim == 1 and array.dtype.kind in "biufmM":
        return Typed(np.asarray(array), np.ma.getmaskarray(array))
    return code_objects([tuple(cell) if isinstance(cell, list) else cell for cell in array.tolist()])


def _read_column(name: str, cells: Cells) -> _Column:
    if isinstance(cells, Typed):
        values, missing = cells.values, cells.missing
    else:
        values, missing = _read_objects(name, cells.distinct)[cells.codes], cells.codes < 0
    if values.dtype.kind == "M":
        raise ValueError(f"{name} holds dates. Subtract each row's start date, to get the time since then.")
    kind = {"b": "bool", "m": "duration"}.get(values.dtype.kind, "number")
    if kind == "duration" and np.datetime_data(values.dtype)[0] in ("Y", "M", "generic"):
        raise ValueError(f"{name} holds {values.dtype}, which is no fixed number of days. Pass numbers.")
    numbers = values / _DAY if kind == "duration" else values.astype(np.float64)
    if len(gaps := np.flatnonzero(np.isnan(numbers) | (False if missing is None else missing))):
        raise ValueError(f"{name} has NaN or another missing value in row {gaps[0]}.")
    return _Column(name, numbers, kind)


def _read_objects(name: str, objects: list[Any]) -> NDArray[Any]:
    """With a missing value at the end, for code -1."""
    if objects and all(isinstance(item, dt.timedelta | np.timedelta64 | None) for item in objects):
        return np.array([*objects, None], "m8[us]")
    for item in objects:
        if isinstance(item, complex | np.timedelta64) or not isinstance(item, Number | np.bool_ | None):
            raise ValueError(
                f"{name} holds {item!r}, but an event is 0 or 1, and a time a number or duration."
            )
    return np.array([*objects, None], np.float64)


def _tell_apart(columns: list[_Column]) -> tuple[_Column, _Column]:
    """The event, and the time."""
    flags = [column.kind == "bool" for column in columns]
    if not any(flags):
        flags = [column.kind == "number" and not len(column.strays()) for column in columns]
    if all(flags):
        raise ValueError(
            f"{columns[0].name} holds only 0 and 1, and so does the other, so either may be the event. Give "
            "the event the type bool, and the time another."
        )
    if any(flags):
        return columns[flags[1]], columns[flags[0]]
    likely = min(columns, key=lambda column: (column.kind == "duration", len(np.unique(column.values))))
    found = "durations" if likely.kind == "duration" else f"{likely.strays()[0]:g}"
    raise ValueError(
        f"{likely.name} holds {found}, but an event must be 0 (censored) or 1, and the other column is no "
        "event either. Compare the status with its code for an event, as in status == 2."
    )


def _check_times(column: _Column) -> None:
    if len(wrong := np.flatnonzero((column.values < 0) | np.isinf(column.values))):
        unit = " days" * (column.kind == "duration")
        raise ValueError(
            f"{column.name} holds {column.values[wrong[0]]:g}{unit} in row {wrong[0]}, but a time must be "
            "finite and not negative."
        )

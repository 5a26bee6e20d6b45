"""The values that partial dependence gives a column, in the user's terms and in the trees'."""

from __future__ import annotations

import datetime as dt
import reprlib
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest._data.table import Column, Schema
from rforest._data.table.names import listing, plain_name
from rforest._data.table.schema import naming
from rforest._display.text import feature_name
from rforest._model.calendar import derive
from rforest._model.fitted import Fitted
from rforest._model.params import check_count, is_whole
from rforest._spec import Compressed, Floats, Indices, Matrix

# Dates and durations step by the coarsest of these units, in seconds, that the column keeps to.
_UNITS = {"D": 86400.0, "s": 1.0, "ms": 1e-3, "us": 1e-6}


class Axis(NamedTuple):
    """One side of a grid."""

    name: str
    column: Column
    values: NDArray[Any]
    features: list[int]  # those of the forest that it sets
    encoded: Floats  # values x features
    counts: Indices | None  # of labels: how many rows have each


def read_axes(
    fitted: Fitted, matrix: Matrix, features: Any, resolution: int, percentiles: Any, custom_values: Any
) -> list[Axis]:
    """The arguments are those of `partial_dependence`."""
    schema = fitted.schema
    check_count("grid_resolution", resolution, 2)
    ends = list(percentiles) if np.iterable(percentiles) else []
    if not (len(ends) == 2 and all(isinstance(end, Real) for end in ends) and 0 <= ends[0] < ends[1] <= 1):
        raise ValueError(f"percentiles must be two rising numbers from 0 to 1; got {percentiles!r}.")
    if custom_values is not None and not isinstance(custom_values, Mapping):
        raise TypeError(
            f"custom_values must map features to their values; got {reprlib.repr(custom_values)}."
        )
    chosen = [_locate(schema, key, "features") for key in _listed(schema, features)]
    if len(chosen) not in (1, 2) or len(set(chosen)) < len(chosen):
        raise ValueError(f"features must be one column, or two different ones; got {reprlib.repr(features)}.")
    custom = {_locate(schema, key, "custom_values"): given for key, given in (custom_values or {}).items()}
    axes = []
    for feature in chosen:
        name, column, counts = feature_name(schema, feature), schema.columns[feature], None
        if feature in custom:
            values = _read_custom(name, custom[feature])
        elif column.has_labels:
            values, counts = _labels(column, _cells(matrix, feature))
        else:
            values = _measures(column, _cells(matrix, feature), resolution, ends)
        if not len(values):
            found = "no label that the model knows" if column.has_labels else "no value"
            raise ValueError(f"Column {name!r} has {found} to make a grid of. List some in custom_values.")
        with naming(schema.names, feature):
            encoded = np.array([[column.encode_value(value)] for value in values], np.float64)
        # A date takes the features that are derived from it along.
        derived = {
            at: part
            for at, (source, part) in enumerate(fitted.calendar, schema.n_features)
            if source == feature
        }
        encoded = np.hstack([encoded, *(derive(encoded, part) for part in derived.values())])
        axes.append(Axis(name, column, values, [feature, *derived], encoded, counts))
    return axes


def _listed(schema: Schema, features: Any) -> list[Any]:
    """A tuple may be a name. As in scikit-learn, a pair may come inside a list."""
    is_name = isinstance(features, tuple) and plain_name(features) in (schema.names or ())
    if is_name or isinstance(features, str) or not np.iterable(features):
        return [features]
    keys = list(features)
    return _listed(schema, keys[0]) if len(keys) == 1 and isinstance(keys[0], tuple | list) else keys


def _locate(schema: Schema, key: Any, parameter: str) -> int:
    if is_whole(key) and 0 <= key < schema.n_features:
        return int(key)
    if schema.names and not isinstance(key, bool | np.bool_) and plain_name(key) in schema.names:
        return schema.names.index(plain_name(key))
    named = f", or one of {listing(schema.names)}" if schema.names else ", since fit saw no names"
    raise ValueError(
        f"{parameter} has {key!r:.80}, which is no column. Give a position from 0 to "
        f"{schema.n_features - 1}{named}."
    )


def _read_custom(name: str, given: Any) -> NDArray[Any]:
    objects = np.array(given, object)
    if objects.ndim != 1 or not len(objects) or any(map(np.ndim, objects)):
        raise ValueError(f"custom_values must list values for {name!r}; got {reprlib.repr(given)}.")
    # numpy turns the numbers and NaN among labels into text.
    return objects if (values := np.array(given)).dtype.kind in "SU" else values


def _cells(matrix: Matrix, feature: int) -> Floats:
    """A column's finite values, sorted."""
    if isinstance(matrix, Compressed):
        stored = matrix.data[matrix.indices == feature]
        cells = np.append(stored, np.zeros(matrix.shape[0] - len(stored)))
    else:
        cells = matrix[:, feature].astype(np.float64)
    return np.sort(cells[np.isfinite(cells)])


def _labels(column: Column, cells: Floats) -> tuple[NDArray[Any], Indices]:
    counts = cells.searchsorted(column.codes, "right") - cells.searchsorted(column.codes)
    return np.array(column.labels, object)[counts > 0], counts[counts > 0]


def _measures(column: Column, cells: Floats, resolution: int, percentiles: list[float]) -> NDArray[Any]:
    points = distinct = np.unique(cells)
    if len(distinct) >= resolution and column.kind != "boolean":
        # Cunnane's plotting positions, which scikit-learn's grids use.
        ends = np.interp(np.multiply(percentiles, len(cells) + 0.2) - 0.6, np.arange(len(cells)), cells)
        low, high = ends if ends[0] < ends[1] else cells[[0, -1]]
        points = 2 * np.linspace(low / 2, high / 2, resolution)  # their difference may overflow
    if column.kind == "boolean":
        return np.unique(points > 0.5)
    if column.edges:
        # The trees know only which gap between training values a value is in. An edge stands for its gap.
        edges = [*column.edges, column.edges[-1] + 1]
        ticks, unit = np.array([edges[gap] for gap in np.unique(points.round().astype(int))], object), "ns"
    elif column.kind in ("instant", "duration"):
        unit = next((unit for unit, size in _UNITS.items() if _are_multiples(distinct, size)), "us")
        ticks = np.unique((points / _UNITS[unit]).round())
    if column.kind not in ("instant", "duration"):
        return ticks if column.edges else points
    if column.holds[0] != "zoned instant":
        return ticks.astype(np.int64).astype(f"{'m' if column.kind == 'duration' else 'M'}8[{unit}]")
    # datetime64 has no time zone.
    times = np.unique(ticks.astype(np.int64).astype(f"M8[{unit}]").astype("M8[us]"))
    return np.array([time.replace(tzinfo=dt.timezone.utc) for time in times.tolist()], object)


def _are_multiples(seconds: Floats, size: float) -> bool:
    return bool((np.abs(seconds - (seconds / size).round() * size) < 5e-7).all())

"""From the inputs to the matrix that the trees read: `Fitted.encode` as operators."""

from __future__ import annotations

import numpy as np

from rforest._model.calendar import DAY, FARTHEST, Calendar, Part
from rforest._onnx.graph import Graph, Tensor
from rforest._onnx.inputs import HIGHEST_WHOLE, MATRIX, MISSING_WHOLE, Inputs, Lookup

# The calendar repeats every 400 years, counted here from 1 March 0000, so that a leap day ends its year.
_DAYS_TO_1970, _DAYS_IN_ERA = 719_468, 146_097


def read_features(graph: Graph, inputs: Inputs, calendar: Calendar) -> Tensor:
    features = graph.join(_of_matrix(graph, inputs) if inputs.is_matrix else _of_columns(graph, inputs))
    derived = [_derive(features.columns(feature, feature + 1), part) for feature, part in calendar]
    return graph.join([features, *derived])


def _of_columns(graph: Graph, inputs: Inputs) -> list[Tensor]:
    def read(feature: int, name: str) -> Tensor:
        if feature in inputs.lookups:
            return _encode(graph.input(name, object, 1), inputs.lookups[feature])
        if feature in inputs.edges:
            return _rank(graph.input(name, np.int64, 1), inputs.edges[feature])
        return graph.input(name, np.float64, 1)

    return [read(*column) for column in enumerate(inputs.names)]


def _of_matrix(graph: Graph, inputs: Inputs) -> list[Tensor]:
    width, parts, done = inputs.schema.n_features, [], 0
    matrix = graph.input(MATRIX, np.float64, width)
    for feature, lookup in inputs.lookups.items():
        if done < feature:
            parts.append(matrix.columns(done, feature))
        parts.append(_encode(matrix.columns(feature, done := feature + 1), lookup))
    if done < width:
        parts.append(matrix.columns(done, width) if done else matrix)
    return parts


def _encode(labels: Tensor, lookup: Lookup) -> Tensor:
    keys, codes = lookup
    return labels.then("LabelEncoder", keys_tensor=keys, values_tensor=codes, default_tensor=codes[-2:-1])


def _rank(wholes: Tensor, edges: tuple[int, ...]) -> Tensor:
    """How many edges lie below each, by a binary search that settles one bit at a time."""
    bits = len(edges).bit_length()
    padded = np.full(2**bits, HIGHEST_WHOLE, np.int64)
    padded[1 : len(edges) + 1] = edges
    table, ranks = wholes.graph.constant(padded), wholes.graph.constant(0)
    for bit in reversed(range(bits)):
        higher = ranks + 2**bit
        ranks = table.then("Gather", higher).then("Less", wholes).then("Where", higher, ranks)
    return wholes.then("Equal", MISSING_WHOLE).then("Where", np.nan, ranks.cast(np.float64))


def _derive(seconds: Tensor, part: Part) -> Tensor:
    """As `calendar.derive`."""
    known = seconds.then("Abs").then("Less", FARTHEST)
    seconds = known.then("Where", seconds, 0.0)
    days = (seconds / DAY).then("Floor")
    if part == "time of day":
        found = seconds - days * DAY
    else:
        whole = days.cast(np.int64)
        found = ((whole + 3) % 7 if part == "day of week" else _day_of_year(whole)).cast(np.float64)
    return known.then("Where", found, np.nan)


def _day_of_year(days: Tensor) -> Tensor:
    # In quarters of a day, a century lasts as many as an era has days, and a year 1,461.
    of_century = ((days + _DAYS_TO_1970) % _DAYS_IN_ERA * 4 + 3) % _DAYS_IN_ERA // 4
    since_march = (of_century * 4 + 3) % 1461 // 4
    # From March on, every five months have 153 days.
    fifths = since_march * 5 + 2
    return (fifths // 153 + 2) % 12 * 31 + fifths % 153 // 5

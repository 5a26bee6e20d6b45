"""What a caller feeds an exported model."""

from __future__ import annotations

import itertools
import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest._data.table import Column, Schema
from rforest._data.table.arrays import EXACT_IN_FLOAT64, parse_numerals, to_dense
from rforest._data.table.cells import as_coded, drop_unused
from rforest._data.table.values import read_value
from rforest._onnx.text import as_texts, unused
from rforest._spec import Floats

MATRIX = "X"
MISSING_WHOLE, HIGHEST_WHOLE = -(2**63), 2**63 - 1


class Lookup(NamedTuple):
    """How a column's labels are fed, as strings or as doubles, and what the trees see of them."""

    keys: NDArray[Any]  # the labels, then one that is unseen, then the missing value
    codes: Floats  # those of the labels rise

    def spell(self, codes: NDArray[Any]) -> NDArray[Any]:
        """The keys that have these codes."""
        places = self.codes[:-2].searchsorted(codes)
        places[codes == self.codes[-2]] = -2
        places[np.isnan(codes)] = -1
        return self.keys[places]


class Inputs:
    """One matrix of doubles if that can hold a model's unnamed columns, and else one input for each."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        shown = schema.names or range(schema.n_features)
        # Whole numbers and nanoseconds that doubles would merge are fed as int64.
        self.edges = {feature: column.edges for feature, column in schema.special.items() if column.edges}
        for feature, edges in self.edges.items():
            if edges[0] <= MISSING_WHOLE or edges[-1] >= HIGHEST_WHOLE:
                raise ValueError(
                    f"Column {shown[feature]!r} holds values that doubles cannot tell apart and int64 cannot "
                    "hold, so ONNX has no type for it. Drop it or subtract an offset, and fit again."
                )
        labelled = {feature: own for feature, own in sorted(schema.special.items()) if own.has_labels}
        self.is_matrix = (
            schema.names is None and not self.edges and all(map(_fits_doubles, labelled.values()))
        )
        self.names = [MATRIX] if self.is_matrix else _input_names(schema)
        self.lookups = {
            feature: _lookup(column, self.is_matrix, f"The labels of column {shown[feature]!r}")
            for feature, column in labelled.items()
        }

    def feed(self, X: Any) -> dict[str, NDArray[Any]]:
        """X passes the same gate as in `predict`, and its labels come back as the model spells them."""
        matrix = to_dense(self.schema.encode(X))
        spelled = {feature: lookup.spell(matrix[:, feature]) for feature, lookup in self.lookups.items()}
        if self.is_matrix:
            matrix = np.ascontiguousarray(matrix, np.float64)
            for feature, labels in spelled.items():
                matrix[:, feature] = labels
            return {MATRIX: matrix}
        spelled |= {feature: self._wholes(X, feature) for feature in self.edges}
        return {
            name: (spelled[feature] if feature in spelled else matrix[:, feature].astype(np.float64))[:, None]
            for feature, name in enumerate(self.names)
        }

    def _wholes(self, X: Any, feature: int) -> NDArray[np.int64]:
        """The matrix has only their ranks, so they are read again."""
        cells = self.schema.special[feature].parse(drop_unused(self.schema.cells(X, feature)))
        values = [read_value(cell)[1] for cell in as_coded(parse_numerals(cells)).distinct]
        return np.array([*map(_whole, values), MISSING_WHOLE], np.int64).take(cells.codes)

    @cached_property
    def described(self) -> list[dict[str, Any]]:
        """For callers in other languages: each column that is not an ordinary number."""
        entries = []
        for feature, column in sorted(self.schema.special.items()):
            entry: dict[str, Any] = {"column": feature if self.is_matrix else self.names[feature]}
            entry["kind"] = column.kind
            if column.has_labels and not self.is_matrix:
                *entry["labels"], _, entry["missing"] = self.lookups[feature].keys.tolist()
            elif not column.has_labels and column.other is not None:
                entry["other"] = column.other
            entries.append(entry)
        return entries


def _fits_doubles(column: Column) -> bool:
    return "text" not in column.holds and all(
        isinstance(label, float) or (isinstance(label, int) and abs(label) < EXACT_IN_FLOAT64)
        for label in column.labels
    )


def _whole(value: float | None) -> int:
    """An int64 that lies above the same edges."""
    return MISSING_WHOLE if value is None else math.ceil(min(max(value, MISSING_WHOLE + 1), HIGHEST_WHOLE))


def _input_names(schema: Schema) -> list[str]:
    if schema.names is None:
        return [f"x{feature}" for feature in range(schema.n_features)]
    names = as_texts(schema.names, "The column names")
    if "" in names:
        raise ValueError(
            f"Column {names.index('')} has an empty name, which no ONNX input can. Name it and fit again."
        )
    return names


def _lookup(column: Column, as_doubles: bool, what: str) -> Lookup:
    codes = np.array([*column.codes, math.nan if column.other is None else column.other, math.nan])
    if as_doubles:
        numbers = set(column.labels)
        unseen = next(number for number in itertools.count(-1, -1) if number not in numbers)
        return Lookup(np.array([*column.labels, unseen, math.nan], np.float64), codes)
    labels = as_texts(column.labels, what)
    taken = set(labels)
    # As in `predict`, a blank is missing unless it was a label at fit.
    missing = "" if all(map(str.strip, labels)) else unused("<missing>", taken)
    return Lookup(np.array([*labels, unused("<unseen>", taken), missing], object), codes)

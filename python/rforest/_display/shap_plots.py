"""A table as shap's plots should be given it.

They place a row by its number in `data`, and name it by `display_data`. Where that is a string, a scatter
plot gives each different one a tick.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest._data.table import Column, Schema
from rforest._display.text import printable
from rforest._spec import Floats

_MOST_TICKS = 30
_YEAR = 365.2425 * 86400


class Captioned:
    """A number that a waterfall plot shows as text, and that gets no tick of its own."""

    def __init__(self, number: float, text: str) -> None:
        self.number, self.text = number, text

    def __float__(self) -> float:
        return self.number

    def __repr__(self) -> str:
        return self.text


class Shown(NamedTuple):
    data: Floats
    display_data: NDArray[np.object_] | None
    feature_names: list[str]


def for_shap_plots(matrix: Floats, schema: Schema, names: list[str]) -> Shown:
    """Overwrites the dates in `matrix` with years, such as 2024.5, which make a readable axis."""
    # A lone dollar sign starts no formula, and shap finds a column by its name as it stands.
    names = [_literal(name) if name.count("$") > 1 else name for name in names]
    if schema.is_plain:
        return Shown(matrix, None, names)
    shown = matrix.astype(object)
    for feature, column in schema.special.items():
        if column.kind == "number" and not column.edges:
            continue
        distinct, codes = np.unique(matrix[:, feature], return_inverse=True)
        numbers = _years(column, distinct) if column.kind == "instant" else distinct
        captions: list[Any] = [_caption(column, value) for value in distinct.tolist()]
        if not (column.has_labels or column.kind == "boolean") or len(distinct) > _MOST_TICKS:
            captions = list(map(Captioned, numbers.tolist(), captions))
        matrix[:, feature], shown[:, feature] = numbers[codes], np.array(captions, object)[codes]
    return Shown(matrix, shown, names)


def _caption(column: Column, value: float) -> str:
    # Of a column with edges, the trees keep only the gap between training values that a value falls in.
    return (
        "missing" if value != value else "≈ " * bool(column.edges) + _literal(printable(column.show(value)))
    )


def _years(column: Column, values: Floats) -> Floats:
    if column.edges:
        values = np.interp(values, np.arange(len(column.edges)), np.array(column.edges, np.float64) / 1e9)
    return 1970 + values / _YEAR


def _literal(text: str) -> str:
    return text.replace("$", r"\$")

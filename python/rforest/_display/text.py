"""Users' names and labels as text to show."""

from __future__ import annotations

import re

from rforest._data.table import Schema
from rforest._model.fitted import Fitted

# Control characters, line breaks, overrides of writing direction, and what no file can encode.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(value: object) -> str:
    """One line of text, with anything unprintable spelled as Python would escape it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(value))


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def feature_name(schema: Schema, feature: int, pattern: str = "x[{}]") -> str:
    return pattern.format(feature) if schema.names is None else str(schema.names[feature])


def feature_names(schema: Schema) -> list[str]:
    return [feature_name(schema, feature) for feature in range(schema.n_features)]


def derived_names(fitted: Fitted) -> list[str]:
    return [f"{feature_name(fitted.schema, feature)}: {part}" for feature, part in fitted.calendar]


def output_names(fitted: Fitted) -> list[str] | None:
    """One for each number of a value; None for a regressor with one output."""
    if fitted.classes is None:
        return [f"y[{output}]" for output in range(fitted.n_outputs)] if fitted.n_outputs > 1 else None
    pattern = "{1}" if fitted.n_outputs == 1 else "y[{0}] = {1}"
    return [pattern.format(at, label) for at, labels in enumerate(fitted.classes) for label in labels]

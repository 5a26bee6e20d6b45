"""Users' names, labels and classes as the text of an ONNX model."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from typing import Any

from rforest._data.table.values import spell

# Text is UTF-8, which has no surrogates, and runtimes pass it as C strings, which end at a NUL.
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")


def as_texts(values: Iterable[Any], what: str) -> list[str]:
    """Refuses values that ONNX cannot hold or tell apart. `what` names them in the plural."""
    found: dict[str, Any] = {}
    for value in values:
        text = value.decode(errors="surrogateescape") if isinstance(value, bytes) else spell(value)
        if _UNWRITABLE.search(text):
            raise ValueError(
                f"{what} include {value!a:.60}, but text in ONNX must be valid UTF-8 without NUL. "
                "Rename it and fit again."
            )
        if text in found:
            raise ValueError(
                f"{what} include {found[text]!r:.60} and {value!r:.60}, which are the same as text in ONNX. "
                "Rename one and fit again."
            )
        found[text] = value
    return list(found)


def unused(text: str, taken: Container[Any]) -> str:
    """The text, with as many underscores after it as set it apart."""
    while text in taken:
        text += "_"
    return text

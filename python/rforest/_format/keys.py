"""Reads an object of the description by its keys, which must be exactly the expected ones."""

from __future__ import annotations

from typing import Any


class UnknownKeyError(ValueError):
    """The file may be sound, but to skip the key could change what the model answers."""


def take(data: Any, where: str, required: str, optional: str = "") -> list[Any]:
    """The value of each of the keys, which spaces part, in order. An absent optional one gives None."""
    if not isinstance(data, dict):
        raise ValueError(f"{where} is {data!r:.80}")
    keys = f"{required} {optional}".split()
    if unknown := [key for key in data if key not in keys]:
        raise UnknownKeyError(
            f"{where} has the unknown key {unknown[0]!r:.80}. A newer rforest may have written it: upgrade."
        )
    if absent := [key for key in required.split() if key not in data]:
        raise ValueError(f"{where} lacks {absent[0]!r}")
    return [data.get(key) for key in keys]

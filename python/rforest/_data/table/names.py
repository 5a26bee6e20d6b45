"""Finds columns by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from rforest._data.table.values import fold


def plain_name(name: Any) -> Hashable:
    """A name in types that JSON can hold. A name of any other type is matched by its text."""
    if isinstance(name, tuple | list):
        return tuple(map(plain_name, name))
    if isinstance(name, np.number | np.bool_):
        name = name.item()
    return name if name is None or type(name) in (str, int, float, bool) else str(name)


def listing(names: Iterable[Hashable]) -> str:
    shown = [f"{name!r:.80}" for name in names]
    return ", ".join(shown[:10]) + (f" and {len(shown) - 10} more" if len(shown) > 10 else "")


def refuse_duplicates(names: Sequence[Hashable], wanted: Iterable[Hashable]) -> None:
    counts = Counter(names)
    if len(counts) < len(names) and (
        repeated := [name for name in dict.fromkeys(wanted) if counts[name] > 1]
    ):
        raise ValueError(f"X has duplicate columns named {listing(repeated)}. Give each its own name.")


def locate(wanted: list[Hashable], given: list[Hashable]) -> Sequence[int]:
    """Where each wanted name is. A name that went through a text file, 2024 as "2024", is the same name."""
    if given == wanted:
        return range(len(given))
    places = {str(name): place for place, name in enumerate(given)}
    exact = {name: place for place, name in enumerate(given)}
    found = [exact.get(name, places.get(str(name), -1)) for name in wanted]
    if -1 in found:
        missing = [name for name, place in zip(wanted, found, strict=True) if place < 0]
        folded = set(map(fold, missing))
        close = [name for name in given if fold(name) in folded]
        hint = (
            f"It has {listing(close)}, spelled differently."
            if close
            else f"It has {listing(given) or 'none'}."
        )
        raise ValueError(f"X is missing columns that the model was fitted on: {listing(missing)}. {hint}")
    refuse_duplicates(given, (given[place] for place in found))
    return found

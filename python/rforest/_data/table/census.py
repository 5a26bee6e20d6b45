"""Counts the values of a training column, and the levels that they make."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from rforest._data.table.cells import Cells, Coded, absent, code_objects, drop_unused
from rforest._data.table.labels import keys_of
from rforest._data.table.values import Family, Label, label_of, read_value, spell

# A column holds ids if so many of its labels, and this share, occur once.
FEWEST_IDS, _ID_SHARE = 20, 0.9


class Counts(NamedTuple):
    """What each row, value or level stands for."""

    rows: NDArray[Any]  # those that have any weight
    weights: NDArray[Any]
    repeats: NDArray[Any]  # the weights if all are whole numbers, and else the rows

    @classmethod
    def of(cls, weights: NDArray[Any] | None) -> Counts | None:
        if weights is None:
            return None
        rows = weights > 0
        return cls(rows, weights, rows if (weights % 1).any() else weights)


def add_up(codes: NDArray[Any], size: int, counts: Counts | None) -> Counts:
    """The totals of each code but -1. Without `counts`, each entry is one row."""
    shifted = np.add(codes, 1, dtype=np.intp)
    if counts is None:
        rows = np.bincount(shifted, minlength=size + 1)[1:]
        return Counts(rows, rows, rows)
    return Counts(*(np.bincount(shifted, part, size + 1)[1:] for part in counts))


def varies(cells: Cells, counts: Counts | None) -> bool:
    """Whether any two rows differ."""
    rows: Any = slice(None) if counts is None else counts.rows > 0
    if isinstance(cells, Coded):
        return bool(np.ptp(cells.codes[rows].astype(np.intp)))
    values, missing = cells.values[rows], absent(cells)[rows]
    return not missing.all() and bool(missing.any() or (values != values[0]).any())


class Census:
    """The values that are present, each once and in its plain form."""

    def __init__(self, cells: Coded, counts: Counts | None) -> None:
        self.cells = cells = cells if cells.declared == "ordered" else drop_unused(cells)
        self.counts = add_up(cells.codes, len(cells.distinct), counts)
        self.values: list[Any] = cells.distinct
        self.families: list[Family] = ["text"] * len(self.values)
        if set(map(type, self.values)) != {str}:
            read = list(map(read_value, self.values))
            present = [family is not None for family, _ in read]
            self.families = [family for family, _ in read if family]
            self.values = [plain for family, plain in read if family]
            self.counts = Counts(*(part[np.array(present, bool)] for part in self.counts))
        self.holds = tuple(sorted(set(self.families)))

    def is_empty(self) -> bool:
        return not self.values or self.cells.codes.max() < 0

    def example(self, family: Family) -> Label:
        return label_of(family, self.values[self.families.index(family)])

    @cached_property
    def texts(self) -> list[str]:
        if self.holds == ("text",):
            return self.values
        return [spell(label_of(*value)) for value in zip(self.families, self.values, strict=True)]

    @cached_property
    def levels(self) -> tuple[list[Any], Counts]:
        """The values as text, with one spelling for each key: 7 and " 7" are one label."""
        keys = keys_of(self.texts)
        tidy = keys if keys == self.texts else [normalize("NFC", text).strip() for text in self.texts]
        if len(set(keys)) == len(keys):
            return tidy, self.counts
        spellings: dict[str, str] = {}
        for key, text in zip(keys, tidy, strict=True):
            spellings[key] = min(text, spellings.get(key, text))
        return list(spellings.values()), add_up(code_objects(keys).codes, len(spellings), self.counts)

    def holds_ids(self) -> bool:
        repeats = self.levels[1].repeats
        alone = np.count_nonzero(repeats == 1)
        return bool(alone >= max(FEWEST_IDS, _ID_SHARE * np.count_nonzero(repeats)))

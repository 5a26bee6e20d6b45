"""When two spellings are one label."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from rforest._data.table.numerals import plain_number
from rforest._data.table.values import Label, fold, spell

_INTERVAL = re.compile(r"([(\[])([^,]+), ([^,]+)([)\]])")


def key_of(text: str) -> str:
    """Without surrounding spaces and Unicode form. The ends of an interval are numbers: 0.0 is 0."""
    text = (text if text.isascii() else unicodedata.normalize("NFKC", text)).strip()
    if text.startswith(("(", "[")) and (interval := _INTERVAL.fullmatch(text)):
        low, high = plain_number(interval[2]), plain_number(interval[3])
        if low is not None and high is not None:
            return f"{interval[1]}{spell(low)}, {spell(high)}{interval[4]}"
    return text


def keys_of(texts: list[str]) -> list[str]:
    """`key_of` each, with a quick way for ordinary text."""
    joined = "\n".join(["", *texts])
    ordinary = joined.isascii() and not re.search(r"\n\s*[(\[]", joined)
    return list(map(str.strip if ordinary else key_of, texts))


def _value_of(label: Label) -> int | float | None:
    return plain_number(label) if isinstance(label, str) else label


class Matcher:
    """Finds the code of the known label that a value is, or of the only one that it could be."""

    def __init__(self, labels: Sequence[Label], codes: Iterable[int], verbatim: bool) -> None:
        self.exact = dict(zip(labels, codes, strict=True))
        self._verbatim = verbatim

    def find(self, label: Label) -> int | None:
        if (code := self.exact.get(label)) is not None or not self.exact:
            return code
        if self._verbatim:
            return self._by_fold.get(fold(label))
        key = key_of(spell(label))
        if (code := self._by_key.get(key)) is None:
            code = self._by_fold.get(fold(key))
        if code is None and self._by_value:
            code = self._by_value.get(_value_of(key if isinstance(label, str) else label))
        return code

    def _index(self, keys: Iterable[Hashable]) -> dict[Hashable, int | None]:
        """None for a key that several labels have."""
        codes: dict[Hashable, int | None] = {}
        for key, code in zip(keys, self.exact.values(), strict=True):
            if key is not None:
                codes[key] = None if key in codes else code
        return codes

    @cached_property
    def _by_key(self) -> dict[Hashable, int | None]:
        return self._index(key_of(spell(label)) for label in self.exact)

    @cached_property
    def _by_fold(self) -> dict[Hashable, int | None]:
        return self._index(map(fold, self.exact))

    @cached_property
    def _by_value(self) -> dict[Hashable, int | None]:
        return self._index(map(_value_of, self.exact))

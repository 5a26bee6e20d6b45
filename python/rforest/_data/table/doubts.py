"""Warnings about columns that can be read, but perhaps not as they were meant."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence

import numpy as np

from rforest._data.ambiguity import warn_ambiguous
from rforest._data.table.census import FEWEST_IDS, Census
from rforest._data.table.numerals import is_padded
from rforest._data.table.reading import IF_LABELS, Reading, blame

_SAMPLE = 100
# Units, months and weekdays need no more words than this. Names, addresses and hashes have many.
_MOST_UNITS = 25
_WORD = re.compile(r"[^\W\d_]+")
_CODE = re.compile(
    r"(?![A-Za-z]{1,3}\d+[.,]\d+$)(?:#|[^\W\d_])[\w#/.@:+-]*"  # row17, a file or an email, but not USD1.50
    r"|(?!\d+$)[+(]*(?:\d[ ()-]{0,2}){8,11}\d"  # a telephone or an account
    r"|\d{1,3}(?:\.\d{1,3}){3}"  # an IP address
)
_NUMBERED = re.compile(r"(?:[^\W\d_]+[ #]+)*(\d{1,18})")


def doubt_labels(name: Hashable, census: Census, reading: Reading) -> None:
    if reading.meaning == "measures" or "text" not in census.holds or census.cells.declared == "ordered":
        return
    labels, counts = census.levels
    if reading.stray is not None:
        message = f"Column {name!r} is read as labels, which have no order, {blame(reading.stray)}"
        warn_ambiguous(("stray", name), message)
    elif len(labels) >= FEWEST_IDS:
        places = np.flatnonzero(counts.rows == 1).tolist()
        if len(places) >= max(FEWEST_IDS, len(labels) / 2):
            example = _find_measure([labels[place] for place in places], reading.meaning == "ids")
        else:
            example = _find_measure(labels, False) if all(map(_may_be_date, labels[:FEWEST_IDS])) else None
        if example:
            warn_ambiguous(
                ("ids", name),
                f"Column {name!r} has {len(labels):,} different texts such as {example!r:.60}. They are read "
                "as labels or ids, which say nothing about a new value. If they are amounts or dates, "
                f"convert them, for example with pandas.to_numeric or pandas.to_datetime. {IF_LABELS}",
            )
    if reading.meaning == "ids":
        labels = [labels[place] for place in np.flatnonzero(counts.repeats > 1).tolist()]
    _doubt_case(name, labels)


def _may_be_date(text: str) -> bool:
    """Whether it has a year and two more parts, in whatever spelling."""
    parts = re.findall(r"\d+|[^\W\d_]{3,}", text)
    return len(parts) >= 3 and any(len(part) == 4 and "1800" <= part < "2200" for part in parts)


def _find_measure(texts: Sequence[str], are_ids: bool) -> str | None:
    """An example, if the texts look like amounts or dates rather than names or codes."""
    sample = texts[:: -(-len(texts) // _SAMPLE)]
    measures = [text for text in sample if re.search(r"\d", text) and not _CODE.fullmatch(text)]
    if len(measures) < 0.9 * len(sample) or len(set(_WORD.findall(" ".join(sample)))) > _MOST_UNITS:
        return None
    bare = [text for text in sample if text.isdecimal()]
    if bare and sum(text[:1].isalpha() for text in sample) > 0.1 * len(sample):  # codes, some with a prefix
        return None
    if not are_ids and any(is_padded(text) and len(text) < 8 for text in bare):  # postcodes
        return None
    numbers = [int(numbered[1]) for text in sample if (numbered := _NUMBERED.fullmatch(text))]
    if len(numbers) == len(sample) and max(numbers) - min(numbers) < 4 * len(texts):  # customer 17
        return None
    return measures[0]


def _doubt_case(name: Hashable, labels: Sequence[str]) -> None:
    if len(set(map(str.casefold, labels))) == len(labels):
        return
    first: dict[str, str] = {}
    for label in labels:
        if (twin := first.setdefault(label.casefold(), label)) != label:
            warn_ambiguous(
                ("case", name),
                f"Column {name!r} has labels that differ only in case, such as {twin!r:.60} and "
                f"{label!r:.60}, and they stay apart. If they are the same, spell them alike, for example "
                "with .str.lower(). If not, list the column in categorical_features.",
            )
            return

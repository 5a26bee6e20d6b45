"""Decides whether a column of objects holds numbers, dates or labels.

Numbers or dates that were taken for labels would lose their order, so a column that is nearly one of those is
refused. The rules count different values and not shares of rows: fewer rows have no more of them, so a part
of a table is accepted with the whole.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from rforest._data.table.census import Census
from rforest._data.table.column import describe
from rforest._data.table.dates import DateColumn, Order
from rforest._data.table.names import listing
from rforest._data.table.numerals import is_formatted, is_marker, is_padded, plain_number
from rforest._data.table.values import Family, Misread

IF_LABELS = "If its values are labels, list it in categorical_features."
_STARTS_AS_NUMBER = re.compile(r"\n *[-+.]*\d.*")
# With more words than this, a column holds labels whatever else is in it.
_MOST_WORDS = 5
# Different numbers beside a word: these may be anything, surely are codes, and may be codes.
_HANDFUL, _SURELY_CODES, MOST_CODES = 9, 32, 100


class Reading(NamedTuple):
    """What a column's values mean. It takes no account of the targets."""

    meaning: Literal["measures", "labels", "ids"]
    holds: tuple[Family, ...]  # of measures, the first is what they all become
    order: Order | None = None
    stray: str | None = None  # the word that made labels of what may be measures


class _Sifted(NamedTuple):
    matches: list[int]  # places in the census
    markers: list[str]
    words: list[str]


def read_column(census: Census) -> Reading:
    holds, declared = census.holds, census.cells.declared
    if declared or "text" not in holds:
        _refuse_mixture(census)
        return _labels(census) if declared else Reading("measures", holds)
    if reading := _read_numbers(census) or _read_dates(census):
        return reading
    _refuse_mixture(census)
    return _labels(census)


def _refuse_mixture(census: Census) -> None:
    if len(census.holds) > 1 and census.holds != ("number", "text"):
        examples = listing(map(census.example, census.holds))
        raise Misread(f"mixes {describe(census.holds)}, such as {examples}. Convert it to one type.")


def _labels(census: Census, stray: str | None = None) -> Reading:
    holds = census.holds
    # A file reader makes numbers of a batch that has only such labels.
    if holds == ("text",) and _may_become_numbers(census.values):
        holds = "number", "text"
    ids = census.cells.declared != "ordered" and census.holds_ids()
    return Reading("ids" if ids else "labels", holds, stray=stray)


def _may_become_numbers(texts: list[str]) -> bool:
    suspects = _STARTS_AS_NUMBER.findall("\n".join(["", *texts]))
    return texts == [""] or any(plain_number(text) is not None for text in suspects)


def _sift(census: Census, fits: Callable[[str], bool]) -> _Sifted | None:
    """None unless some values fit, and the others are blank, markers or a few words."""
    sifted = _Sifted([], [], [])
    for place, text in enumerate(census.texts):
        if fits(text):
            sifted.matches.append(place)
        elif text.strip():
            (sifted.markers if is_marker(text) else sifted.words).append(text)
            if len(sifted.words) > _MOST_WORDS:
                return None
    return sifted if sifted.matches else None


def blame(stray: str) -> str:
    return (
        f"because of cells such as {stray!r:.60}. Mark those as missing, for example with "
        f"pandas.read_csv(..., na_values=[{stray!r:.60}]). {IF_LABELS}"
    )


def _read_numbers(census: Census) -> Reading | None:
    if not set(census.holds) <= {"number", "text"}:
        return None
    formatted = []

    def fits(text: str) -> bool:
        if text.isdecimal() or plain_number(text) is not None:
            return True
        if found := is_formatted(text):
            formatted.append(text)
        return found

    sifted = _sift(census, fits)
    if sifted is None:
        return None
    numerals = [census.texts[place] for place in sifted.matches]
    if all(text.strip("+- ").isalpha() for text in numerals):  # only "nan" and "inf"
        return None
    if not formatted and any(map(is_padded, numerals)):
        return _labels(census)
    if strays := sifted.markers + sifted.words:
        repeated = census.counts.repeats[sifted.matches].max() > 1
        if len(numerals) <= _HANDFUL:
            are_codes = repeated or bool(sifted.words)
        else:
            whole = not formatted and not any((plain_number(text) or 0) % 1 > 0 for text in numerals)
            are_codes = repeated and whole and not sifted.markers and len(numerals) <= MOST_CODES
        if are_codes:
            return _labels(census, strays[0] if len(numerals) > _SURELY_CODES else None)
        raise Misread(f"looks like numbers that were read as text, {blame(strays[0])}")
    if formatted:
        value = max(formatted, key=lambda text: "," in text)
        remedy = (
            "Read it with pandas.read_csv(..., decimal=',') or thousands=','"
            if "," in value
            else "Strip any symbols and convert it, for example with pandas.to_numeric"
        )
        raise Misread(
            f"looks like numbers that were read as text, because of how they are written, such as "
            f"{value!r:.60}. {remedy}. {IF_LABELS}"
        )
    return Reading("measures", ("number", "text"))


def _read_dates(census: Census) -> Reading | None:
    if not set(census.holds) <= {"instant", "zoned instant", "text"}:
        others = [family for family in census.holds if family != "text"]
        texts = (
            text for family, text in zip(census.families, census.values, strict=True) if family == "text"
        )
        only_blanks = len(others) == 1 and not any(map(str.strip, texts))
        return Reading("measures", (others[0], "text")) if only_blanks else None
    dates = DateColumn()
    sifted = _sift(census, dates.add)
    if sifted is None:
        return None
    if strays := sifted.markers + sifted.words:
        # A few dates beside a word are labels, but the 30th of February is no word.
        has_word = not all(re.search(r"\d{4}", word) for word in sifted.words)
        if not dates.has_days() or (has_word and len(sifted.matches) <= _HANDFUL):
            return None
        raise Misread(f"looks like dates that were read as text, {blame(strays[0])}")
    try:
        family, order = dates.settle()
    except Misread as error:
        raise Misread(f"{error} {IF_LABELS}") from None
    return Reading("measures", (family, "text"), order)

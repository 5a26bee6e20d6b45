"""Spots a column of numbers or dates that a file reader left as text.

As categories they would lose their order, and every new one would count as missing.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from rforest._input.dates import ANY_DATE, parse_date
from rforest._input.values import Misread, fold, parse_number

_SIGN = "[-+\u2212]?"
_CURRENCY = "[$\u20ac\u00a3\u00a5\u20b9\u20a9]"
_DIGITS = r"(?:\d{1,3}(?:[,.'\s]\d{3})+|\d+)(?:[.,]\d*)?|[.,]\d+"
_NUMERAL = re.compile(
    rf"\s*\(?{_SIGN}(?:{_CURRENCY}\s?)?{_SIGN}(?:{_DIGITS})(?:[eE][-+]\d+)?(?:\s?(?:%|{_CURRENCY}))?[-)]?\s*"
)
_MARKER = re.compile(
    r"[\W_]*(?:n\W?a|nan|n\W?d|null|none|nil|missing|unknown|inf|\\n)?[\W_]*|#\S+", re.IGNORECASE
)
# Strays of any other spelling are suspect if they are this few, among this many different numbers.
_MOST_STRAYS, _MOST_STRAY_SHARE, _FEWEST_NUMBERS = 5, 0.1, 10
_IF_LABELS = "If its values are labels, list it in categorical_features or give it a categorical type."


def _sift(
    pattern: re.Pattern[str], labels: Sequence[str], counts: Sequence[int]
) -> tuple[list[str], list[str]]:
    """The labels that match, and the odd ones out. Both are empty if too many do not match."""
    matches, markers, strays, stray_rows = [], [], [], 0
    for label, count in zip(labels, counts, strict=True):
        if pattern.fullmatch(fold(label)):
            matches.append(label)
        elif _MARKER.fullmatch(label):
            markers.append(label)
        else:
            strays.append(label)
            stray_rows += count
            if len(strays) > _MOST_STRAYS:
                return [], []
    few_strays = len(matches) >= _FEWEST_NUMBERS and stray_rows <= _MOST_STRAY_SHARE * sum(counts)
    return ([], []) if not matches or (strays and not few_strays) else (matches, markers + strays)


def _blame_cell(value: str) -> tuple[str, str]:
    remedy = f"Mark those as missing, for example with pandas.read_csv(..., na_values=[{value!r:.60}])"
    return f"cells such as {value!r:.60}", remedy


def refuse_dates(labels: Sequence[str], counts: Sequence[int]) -> None:
    """Raises if labels that cannot all be parsed, each in `counts` rows, are better explained as dates."""
    dates, odd = _sift(ANY_DATE, labels, counts)
    if not dates:
        return
    if odd:
        cause, remedy = _blame_cell(odd[0])
    else:
        value = next((date for date in dates if not parse_date(date)), dates[0])
        cause = f"how they are written, such as {value!r:.60}"
        remedy = "Convert it, for example with pandas.to_datetime(..., format=...)"
    raise Misread(f"looks like dates that were read as text, because of {cause}. {remedy}. {_IF_LABELS}")


def refuse_numerals(labels: Sequence[str], counts: Sequence[int]) -> None:
    """Raises if the labels, each in `counts` rows, are better explained as numbers."""
    numerals, odd = _sift(_NUMERAL, labels, counts)
    if odd:
        cause, remedy = _blame_cell(odd[0])
    elif unusual := [label for label in numerals if not label.isdigit()]:
        value = max(unusual, key=lambda label: ("," in label, parse_number(label) is label))
        cause = f"how they are written, such as {value!r:.60}"
        remedy = (
            "Read it with pandas.read_csv(..., decimal=',') or thousands=','"
            if "," in value
            else "Strip any symbols and convert it, for example with pandas.to_numeric"
        )
    else:
        return  # any reader takes bare digits for numbers, so these were made text on purpose: postcodes
    raise Misread(f"looks like numbers that were read as text, because of {cause}. {remedy}. {_IF_LABELS}")

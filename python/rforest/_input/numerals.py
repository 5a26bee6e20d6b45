"""Spots a column of numbers that a file reader left as text.

As categories such numbers would lose their order, and every new one would count as missing.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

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


def refuse_numerals(labels: Sequence[str], counts: Sequence[int]) -> None:
    """Raises if the labels, each in `counts` rows, are better explained as numbers."""
    numerals, markers, strays, stray_rows = [], [], [], 0
    for label, count in zip(labels, counts, strict=True):
        if _NUMERAL.fullmatch(fold(label)):
            numerals.append(label)
        elif _MARKER.fullmatch(label):
            markers.append(label)
        else:
            strays.append(label)
            stray_rows += count
            if len(strays) > _MOST_STRAYS:
                return
    few_strays = len(numerals) >= _FEWEST_NUMBERS and stray_rows <= _MOST_STRAY_SHARE * sum(counts)
    if not numerals or (strays and not few_strays):
        return
    if markers or strays:
        value = (markers or strays)[0]
        cause = f"cells such as {value!r:.60}"
        remedy = f"Mark those as missing, for example with pandas.read_csv(..., na_values=[{value!r:.60}])"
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
    raise Misread(
        f"looks like numbers that were read as text, because of {cause}. {remedy}. "
        "If its values are labels, list it in categorical_features or give it a categorical type."
    )

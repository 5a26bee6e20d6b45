"""Numbers that are written as text."""

from __future__ import annotations

import re

from rforest._data.table.values import parse_number

_PLAIN = re.compile(r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|infinity|nan)", re.IGNORECASE)
_PADDED = re.compile(r"[-+]?0\d")
# Full-width digits and signs, and the minus of typesetters. NFKC would also make 102 of ten squared.
_WIDE = {0xFEE0 + code: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}
_SIGN = "[-+\u2212]?"
_CURRENCY = "[$\u20ac\u00a3\u00a5\u20b9\u20a9]"
_DIGITS = r"(?:\d{1,3}(?:[,.'\u2019\s]\d{3})+|\d+)(?:[.,]\d*)?|[.,]\d+"
_FORMATTED = re.compile(
    rf"\(?{_SIGN}(?:{_CURRENCY}\s?)?{_SIGN}(?:{_DIGITS})(?:[eE][-+]?\d+)?(?:\s?(?:%|{_CURRENCY}))?[-)]?"
)
_MARKER = re.compile(r"[\W_]*(?:(?:n\W?a|na[nt]|n\W?d|null|\\n)[\W_]*)?|#\S+", re.IGNORECASE)


def _narrow(text: str) -> str:
    return (text if text.isascii() else text.translate(_WIDE)).strip()


def plain_number(text: str) -> int | float | None:
    """The number in text that any program would read as one."""
    text = _narrow(text)
    return parse_number(text) if _PLAIN.fullmatch(text) else None  # type: ignore[return-value]


def is_padded(text: str) -> bool:
    """Whether a plain number has leading zeros, as only codes do."""
    return bool(_PADDED.match(_narrow(text)))


def is_formatted(text: str) -> bool:
    """Whether it is a number as people write them: 1,5 or $1,200 or 5%."""
    return bool(_FORMATTED.fullmatch(text.strip()))


def is_marker(text: str) -> bool:
    """Whether it is what programs write in a gap: ?, -, n/a or #DIV/0!."""
    return bool(_MARKER.fullmatch(text.strip()))

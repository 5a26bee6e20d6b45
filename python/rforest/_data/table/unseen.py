"""Notices when new data has more unseen labels than it should.

A new row from the same source has an unseen label about as often as a training row was alone with its label
(Good and Turing). A likelihood-ratio test compares those two shares.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

from rforest._data.ambiguity import warn_ambiguous
from rforest._data.table.column import Column
from rforest._data.table.values import label_of, read_value

FEWEST_UNSEEN = 3
_LEAST_LOG_RATIO = math.log(10**5)
# With enough rows any drift is significant, so it must also be large.
_LEAST_RISE = 1.5


def is_surprising(unseen: int, present: int, one_offs: int, trained: int) -> bool:
    if unseen < FEWEST_UNSEEN or unseen * trained <= _LEAST_RISE * one_offs * present:
        return False
    apart = _log_likelihood(unseen, present) + _log_likelihood(one_offs, trained)
    return apart - _log_likelihood(unseen + one_offs, present + trained) > _LEAST_LOG_RATIO


def _log_likelihood(hits: int, rows: int) -> float:
    return sum(count * math.log(count / rows) for count in (hits, rows - hits) if count > 0)


def warn_unseen(name: Hashable, column: Column, example: Any, unseen: int, present: int) -> None:
    family, plain = read_value(example)
    shown = f"{label_of(family or 'text', plain)!r:.60}"
    if column.one_offs is not None:
        one_offs, trained = column.one_offs
        message = (
            f"has labels that fit did not see in {unseen:,} of {present:,} rows, such as {shown}, where the "
            f"training data suggests {one_offs / trained:.0%}. If labels were renamed, map them back; if "
            "they are new, fit again."
        )
    elif not column.has_labels and family == "text":
        message = (
            f"held whole numbers as text at fit, but now holds {shown}, which counts as a middling one. "
            "If it marks a gap, use None; if the values are labels, list the column in categorical_features."
        )
    else:
        return
    warn_ambiguous(("unseen", name), f"Column {name!r} {message}")

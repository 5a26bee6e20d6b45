"""Learns a column of labels."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._data.table.census import Census
from rforest._data.table.column import FREE_CODES, Column, beside
from rforest._data.table.reading import Reading
from rforest._data.table.values import Misread, fold, label_of

# The core's limit, less the codes that no label has.
MAX_LEVELS = _core.MAX_LEVELS - FREE_CODES


def learn_labels(census: Census, reading: Reading, keep_ids: bool = False) -> Column:
    """Unordered labels are sorted, so that the model depends on neither row order nor category codes."""
    is_text = "text" in reading.holds
    labels, counts = census.levels if is_text else (census.values, census.counts)
    ordered, ids = census.cells.declared == "ordered", reading.meaning == "ids"
    places = np.flatnonzero(ordered | (counts.repeats > (ids and not keep_ids))).tolist()
    if len(places) > MAX_LEVELS:
        raise Misread(f"has {len(places):,} categories, and the limit is {MAX_LEVELS:,}.")
    if not ordered:
        places.sort(key=labels.__getitem__)
        if ids and keep_ids:
            # Their order may follow the target, which helps out-of-bag rows but no new row.
            places.sort(key=lambda place: zlib.crc32(ascii(labels[place]).encode()))
        elif is_text:
            places.sort(key=lambda place: fold(labels[place]))
    kept = [labels[place] if is_text else label_of(reading.holds[0], labels[place]) for place in places]
    column = Column("ordered" if ordered else "category", reading.holds, tuple(kept))
    one_offs = int(np.count_nonzero(counts.rows == 1)), int(counts.rows.sum())
    return beside(column, median_place(counts.weights[places]), one_offs)


def median_place(weights: NDArray[Any]) -> int:
    totals = weights.cumsum()
    return int(totals.searchsorted(totals[-1] / 2)) if len(totals) else 0

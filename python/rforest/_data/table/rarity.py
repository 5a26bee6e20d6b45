"""Codes labels by how rare they are, for models that look for odd rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._data.table.census import Counts, add_up
from rforest._data.table.column import Column
from rforest._data.table.schema import Schema
from rforest._spec import Floats

# If more of the rows than this are alone with their label, a new label is the usual thing.
_ID_SHARE = 0.5


def by_rarity(
    matrix: NDArray[Any], schema: Schema, features: Iterable[int], weights: Floats | None
) -> Schema:
    """The schema with the labels of these features in falling frequency. Recodes the matrix in place.

    A label that occurs once was unseen by all the other rows, so it joins the unseen ones, which come last.
    Their share of the rows then tells the trees how usual a new label is. A column of ids keeps no label.
    """
    special, counts = dict(schema.special), Counts.of(weights)
    for feature in features:
        column = special[feature]
        old, codes = np.array(column.codes, np.intp), np.fmax(matrix[:, feature], -1).astype(np.intp)
        totals = add_up(codes, size := max(old.max(initial=0), codes.max()) + 1, counts)
        places = np.flatnonzero(totals.repeats[old] > 1)
        if totals.repeats[old[places]].sum() < (1 - _ID_SHARE) * totals.repeats.sum():
            places = places[:0]
        places = places[np.argsort(-totals.weights[old[places]], kind="stable")]
        labels = tuple(column.labels[place] for place in places.tolist())
        column = Column("category", column.holds, labels, other=0.0)
        special[feature] = column = replace(column, other=max(column.codes, default=-2) + 2.0)
        new = np.full(size + 1, column.other, matrix.dtype)
        new[old[places]], new[-1] = column.codes, np.nan
        matrix[:, feature] = new.take(codes)
    return replace(schema, special=special)

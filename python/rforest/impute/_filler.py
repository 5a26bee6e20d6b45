"""What fills the gaps of one column, and how several such columns are filled together.

All values here are those of the matrix: a label is its code, and a time its seconds.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._data.table import Column
from rforest._data.table.cells import Cells, Typed
from rforest._model.bagging import select_trees
from rforest._model.out_of_bag import is_scored
from rforest._spec import Bagging, Floats, Indices

# A column is filled from at most this many of its cells. That bounds the classes of its forest too.
MOST_EXAMPLES = 1024
# Times keep the coarsest of these grains that they all have: days, hours, minutes or seconds.
_TIME_STEPS = 86400.0, 3600.0, 60.0, 1.0
# The gaps of a row depend on each other, so each is predicted this many times in turn.
_SWEEPS = 3


def is_classified(column: Column) -> bool:
    return column.has_labels or column.kind == "boolean"


@dataclass(frozen=True, eq=False)
class Filler:
    feature: int
    classifies: bool
    start: float  # the median or the commonest label: the guess where there is no forest
    step: float = 0.0  # values are multiples of it, unless it is 0
    # For labels, and for what only a cell can spell, such as a date in text: the values that may be filled
    # in, rising, and a training cell for each.
    points: Floats | None = None
    examples: NDArray[Any] | None = None
    # The forests take all the features, and never read their own. Their classes are places in `points`.
    forest: _core.Forest | None = None
    # A few trees that grew on rows with gaps, for the first guess. They have the bags of the forest's first.
    opener: _core.Forest | None = None

    @property
    def forests(self) -> list[_core.Forest]:
        return [forest for forest in (self.forest, self.opener) if forest is not None]

    def predict(
        self, forest: _core.Forest | None, matrix: Floats, threads: int, out_of_bag: Bagging | None = None
    ) -> Floats:
        if forest is None:
            return np.full(len(matrix), self.start)
        if out_of_bag is None:
            return self._decode(
                (forest.predict_classes if self.classifies else forest.predict)(matrix, threads)[:, 0]
            )
        bagging = select_trees(out_of_bag, 0, len(forest))
        values = forest.predict_stages(matrix, [len(forest)], threads, False, bagging)[0]
        answers = values.argmax(axis=1) if self.classifies else np.nan_to_num(values[:, 0])
        return np.where(is_scored(values), self._decode(answers), self.start)

    def _decode(self, answers: NDArray[Any]) -> Floats:
        if self.points is not None:
            return self.points[answers if self.classifies else self.nearest(answers)]
        return np.rint(answers / self.step) * self.step + 0.0 if self.step else answers  # no -0.0

    def nearest(self, values: Floats) -> NDArray[np.intp]:
        """The place in `points` of each value."""
        assert self.points is not None
        return np.searchsorted(self.points[:-1] / 2 + self.points[1:] / 2, values)


def is_known(values: Floats) -> NDArray[np.bool_]:
    """Which values a forest can learn from: neither missing nor infinite."""
    return np.abs(values) <= _core.MAX_TARGET


def survey(feature: int, column: Column, values: Floats, cells: Cells, named: bool) -> Filler | None:
    """A column's filler without its forest. None if it has no values, or mostly ids, which no row shares."""
    known = is_known(values)
    rows = np.flatnonzero(known & (values != column.other) if column.has_labels else known)
    if 2 * len(rows) <= np.count_nonzero(known):
        return None
    classifies, present = is_classified(column), values[rows]
    median = float(np.quantile(present, 0.5, method="lower"))
    is_numeric = isinstance(cells, Typed) or set(map(type, cells.distinct)) <= {int, float, type(None)}
    if is_numeric and not classifies and not column.edges:
        # pandas holds whole numbers with gaps as floats. An array of floats is taken at its word.
        may_be_whole = named or not (isinstance(cells, Typed) and cells.values.dtype.kind == "f")
        steps = (1.0,) * may_be_whole if column.kind == "number" else _TIME_STEPS
        return Filler(
            feature, False, median, next((step for step in steps if not (present % step).any()), 0.0)
        )

    # A value may have several spellings. It takes the commonest.
    spellings = present if isinstance(cells, Typed) else cells.codes[rows]
    _, firsts, counts = np.unique(spellings, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    points, commonest, owners = np.unique(present[firsts[order]], return_index=True, return_inverse=True)
    donors, totals = rows[firsts[order[commonest]]], np.bincount(owners, counts[order])
    if classifies:
        kept = np.sort(np.argsort(-totals, kind="stable")[:MOST_EXAMPLES])
    else:
        kept = np.linspace(0, len(points) - 1, min(len(points), MOST_EXAMPLES)).round().astype(np.intp)
    if isinstance(cells, Typed):
        examples = cells.values[donors[kept]]
    else:
        examples = np.fromiter((cells.distinct[code] for code in cells.codes[donors[kept]]), object)
    start = points[totals.argmax()] if classifies else points[kept][np.abs(points[kept] - median).argmin()]
    return Filler(feature, classifies, float(start), 0.0, points[kept], examples)


def fill(
    matrix: Floats,
    fillers: Sequence[Filler],
    threads: int,
    probe: tuple[int, Bagging] | None = None,
    sweeps: int = _SWEEPS,
) -> None:
    """Fills the gaps in place. Each row is filled by itself, whatever the other rows hold.

    `probe` is a feature that all rows lack, and which of them each of its trees was grown on.
    """

    def predict(filler: Filler, forest: _core.Forest | None, rows: Indices) -> Floats:
        if probe is not None and filler.feature == probe[0]:
            return filler.predict(forest, matrix, threads, probe[1])[rows]
        return filler.predict(forest if len(rows) else None, matrix[rows], threads)

    gaps = np.isnan(matrix)
    gappy = set(np.flatnonzero(gaps.any(axis=0)).tolist())
    places = {
        filler: np.flatnonzero(gaps[:, filler.feature]) for filler in fillers if filler.feature in gappy
    }
    guesses = [predict(filler, filler.opener, rows) for filler, rows in places.items()]
    for (filler, rows), guess in zip(places.items(), guesses, strict=True):
        matrix[rows, filler.feature] = guess
    # A row is settled once all its gaps in turn have been predicted since the last change.
    n_gaps = gaps[:, [filler.feature for filler in places]].sum(axis=1)
    waiting = n_gaps.copy()
    for filler, own in [*places.items()] * sweeps:
        if len(rows := own[waiting[own] > 0]):
            values = predict(filler, filler.forest, rows)
            waiting[rows] = np.where(values == matrix[rows, filler.feature], waiting[rows], n_gaps[rows]) - 1
            matrix[rows, filler.feature] = values

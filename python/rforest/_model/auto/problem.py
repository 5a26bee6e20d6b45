"""What every stage of an auto fit works on."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._data.rows import take_rows
from rforest._model.calendar import choose_calendar, with_calendar
from rforest._model.calibration import has_kin, mean_one
from rforest._model.params import feature_count
from rforest._model.seeds import draw_seeds
from rforest._model.training import Training
from rforest._spec import Floats, Indices, Matrix, Seeds, Settings

if TYPE_CHECKING:
    from rforest._model.seeds import RandomState

# No tree draws more than this many times the features of a default tree.
_MOST_FEATURES = 8


class Problem:
    def __init__(
        self,
        data: Training,
        groups: NDArray[np.uint32] | None,
        effort: float,
        random_state: RandomState,
        threads: int,
        advance: Callable[[float], object],
    ) -> None:
        """`advance` gets each share of the work as it is done."""
        self._data = data
        self.targets, self.groups, self.effort = data.targets, groups, effort
        self.threads, self._advance, self._done = threads, advance, 0.0
        self.n_categorical = len(data.schema.categorical)
        self.calendar = choose_calendar(data.schema, data.matrix)
        matrix = with_calendar(data.matrix, self.calendar)
        self.table = data._replace(matrix=matrix).table(threads)
        self.matrix = matrix if self.calendar else data.by_row()
        self.n_rows, self.n_features = matrix.shape
        self.classifies = data.targets.classes is not None
        self.usual_features = feature_count("auto", data.schema.n_features, self.classifies)
        self._seed = int(draw_seeds(random_state, 1)[0])

        self.tree_weights = (
            mean_one(data.weights) if data.weights is not None and np.ptp(data.weights) else None
        )
        self.weights: Floats = np.ones(self.n_rows) if self.tree_weights is None else self.tree_weights
        self.judged = self.weights
        if self.classifies:
            self.judged = self.weights * has_kin(data.targets.values[:, 0], self.weights, groups)

        # Numbers are judged in a unit of their own, in which no square overflows and no offset costs
        # precision.
        self.centre, self.unit = 0.0, 1.0
        if self.classifies:
            self.truth = np.zeros((self.n_rows, (data.targets.n_classes or [])[0]))
            np.put_along_axis(self.truth, data.targets.values, 1.0, axis=1)
        else:
            counted = data.targets.values[self.weights > 0]
            self.centre, self.bounds = float(np.median(counted)), (float(counted.min()), float(counted.max()))
            self.unit = float(np.abs(counted - self.centre).max())
            self.truth = self.standard(np.where(self.weights[:, None] > 0, data.targets.values, self.centre))
        self.mean: Floats = np.einsum("r,rc->c", self.weights / self.weights.sum(), self.truth)
        self._variance = self.mean_square(self.truth - self.mean)

    def rows(self, rows: Indices) -> Matrix:
        """Some rows of `matrix`."""
        if isinstance(self.matrix, np.ndarray):
            return self.matrix[rows]
        return self._data.schema.encode(take_rows(self._data.X, rows))

    def standard(self, values: Floats) -> Floats:
        return values if self.classifies else (values - self.centre) / (self.unit or 1)

    def mean_square(self, errors: Floats) -> float:
        return float(np.einsum("rc,rc->", errors * self.weights[:, None], errors) / self.weights.sum())

    def loss(self, mean_square: float) -> float:
        """As a share of a constant model's."""
        return float(mean_square / self._variance) if self._variance else 0.0

    def seeds(self, stream: int, count: int) -> Seeds:
        return _core.draw_seeds(int(_core.draw_seeds(self._seed, stream + 1)[stream]), count)

    def settings(
        self, random_cuts: bool, share: float, leaf: int, depth: int | None = None, *, boosted: bool = False
    ) -> Settings:
        """A `share` of 0 draws the root of the number of features."""
        drawn = max(math.isqrt(self.n_features), round(share * self.n_features))
        drawn = min(drawn, _MOST_FEATURES * self.usual_features)
        criterion = "gini" if self.classifies and not boosted else "squared_error"
        return Settings(criterion, random_cuts, drawn, depth, None, 2 * leaf, leaf, 0.0, 0.0, 0.0, None)  # type: ignore[arg-type]

    def progress(self, up_to: float, n_trees: int) -> Callable[[int], object]:
        """Takes counts of grown trees, so that `n_trees` bring the fit from where it is to this share."""
        step = (up_to - self._done) / max(n_trees, 1)

        def advance(trees: int) -> None:
            self._done += trees * step
            self._advance(trees * step)

        return advance

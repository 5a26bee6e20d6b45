"""What an isolation forest keeps beside its trees, whose mean is a row's path length."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rforest import _core
from rforest._spec import Bagging, Floats

if TYPE_CHECKING:
    from rforest._model.seeds import RandomState

# Up to this many rows, numpy draws their numbers in less time than it takes to ask for its state.
_FEW_ROWS = 20_000
_ROUNDING = 1e-12


class Draws(NamedTuple):
    """Redraws each tree's columns and rows. Only the core's isolation functions read this bagging rightly."""

    bagging: Bagging
    max_features: int

    def join(self, later: Draws) -> Draws | None:
        """One record for the trees of both, if they draw in the same way."""
        first, second = self.bagging, later.bagging
        rules = {(own.kind, own.n_rows, own.size, count) for own, count in (self, later)}
        if len(rules) > 1 or not np.array_equal(np.asarray(first.weights), np.asarray(second.weights)):
            return None
        return later._replace(bagging=second._replace(seeds=np.concatenate([first.seeds, second.seeds])))


class Isolation(NamedTuple):
    """A row is an outlier if `-2 ** (-path length / typical_path)` is below `offset`."""

    max_samples: int
    typical_path: float  # the average among `max_samples` rows; 0 for one row, which scores -0.5
    offset: float
    draws: Draws | None = None

    def scores(self, paths: Floats) -> Floats:
        ratios = paths / self.typical_path if self.typical_path else np.ones_like(paths)
        # Where no tree has a split, the rounding of their mean must not make every row an outlier.
        ratios[np.abs(ratios - 1) < _ROUNDING] = 1
        return -np.exp2(-ratios)


def skip_targets(random_state: RandomState, n_rows: int) -> None:
    """scikit-learn draws a target for each row, which moves a shared generator on but changes no cut."""
    if isinstance(random_state, (int, np.integer)):
        return
    source = np.random if random_state is None else random_state
    state = source.get_state(legacy=False) if n_rows > _FEW_ROWS else None
    if not isinstance(state, dict) or state["bit_generator"] != "MT19937":
        source.uniform(size=n_rows)
        return
    key, position = _core.skip_words(state["state"]["key"], state["state"]["pos"], 2 * n_rows)
    source.set_state(("MT19937", key, position, state["has_gauss"], state["gauss"]))

"""From `random_state` to seeds, drawn as scikit-learn draws them."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from rforest import _core
from rforest._spec import Seeds

if TYPE_CHECKING:
    RandomState: TypeAlias = int | np.random.RandomState | None


def draw_seeds(random_state: RandomState, count: int) -> Seeds:
    """One seed for each tree. None draws from numpy's global generator, so `np.random.seed` applies."""
    if isinstance(random_state, (int, np.integer)):
        return _core.draw_seeds(int(random_state), count)
    source = np.random if random_state is None else random_state
    return source.randint(2**31 - 1, size=count).astype(np.uint32)

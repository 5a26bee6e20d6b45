"""What a tree costs to grow, worked out from its shape, so that a fit can keep to a budget without a clock.

The unit is about a nanosecond. The factors were fitted to timings of one thread, and are mostly within 30% of
them. Only ratios between the costs count.
"""

from __future__ import annotations

from rforest import _core
from rforest._model.auto.problem import Problem
from rforest._spec import Settings


def full_tree(problem: Problem, like: _core.Forest, max_features: int) -> float:
    """One with the shape of these trees, that draws so many features."""
    visits, splits = like.visits() / len(like), float(like.leaf_counts().mean()) - 1
    if problem.classifies:
        return _setup(problem, 3) + visits * (2.6 + 0.6 * max_features) + splits * (130 + 19 * max_features)
    return _setup(problem, 0) + visits * (3.8 + max_features) + splits * (116 + 8 * max_features)


def boosted_tree(problem: Problem, settings: Settings, rows: float) -> float:
    depth, features, width = settings.max_depth or 0, settings.max_features, problem.truth.shape[1]
    splits = min(1 << depth, problem.n_rows / 20)
    per_feature: float = 0.7 if width <= 2 else 0.3 + 0.4 * width
    return _setup(problem, 10) + rows * depth * (3.5 + per_feature * features) + splits * 65 * features


def _setup(problem: Problem, per_row: float) -> float:
    return float(16_000 + problem.n_rows * (per_row + 0.9 * problem.n_categorical))

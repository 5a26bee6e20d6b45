"""Whether a model can do without its fine splits, which compare in float64.

scikit-learn rounds its input to float32. That changes a row's path only at a fine split, and only if the
row's value rounds to the same number as the threshold. Ordinary float64 data has a few such splits, where
two of its values happen to meet. A column with many, or with a large offset, relies on them.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from rforest import _core
from rforest._data.ambiguity import warn_caller
from rforest._spec import Floats

# Of a column's splits, both by number and by the weight that they part. Chance gives about rows / 10**8.
_RARE = 0.01
# From here on float32 merges whole numbers.
_LARGE = 2.0**24


def check_precision(forest: _core.Forest, names: Sequence[Hashable]) -> None:
    """Warns of fine splits that are as rare as chance, and raises ValueError for others."""
    fields = "feature", "fine", "threshold", "weighted_n_node_samples"
    trees = [
        [nodes[field][nodes["feature"] >= 0] for field in fields]
        for nodes in map(forest.tree_arrays, range(len(forest)))
    ]
    features, fine, thresholds, weights = map(np.concatenate, zip(*trees, strict=True))
    fine = fine.astype(bool)
    columns = np.unique(features[fine]).tolist()
    for column in columns:
        own = features == column
        share = max(fine[own].mean(), np.average(fine[own], weights=weights[own]))
        if share > _RARE or _has_large_offset(thresholds[own]):
            raise ValueError(
                f"scikit-learn rounds input to float32, and column {names[column]!r} needs more: "
                f"{fine[own].sum():,} of its {own.sum():,} splits part values closer than that, as at "
                f"{thresholds[own & fine][0]}. Subtract any large offset, and fit on X.astype('float32')."
            )
    if columns:
        warn_caller(
            f"{fine.sum():,} of {len(fine):,} splits part values that meet in float32, to which scikit-learn "
            f"rounds its input, such as {thresholds[fine][0]} in column {names[features[fine][0]]!r}. "
            "A float64 row within that rounding of such a threshold can take the other branch. All other "
            "rows, and all float32 input, get the same predictions."
        )


def _has_large_offset(thresholds: Floats) -> bool:
    """Epoch seconds and serial numbers are like this. Their neighbours merge even where few rows show it."""
    ordered = np.sort(thresholds).tolist()
    low, middle, high = (ordered[len(ordered) * quarter // 4] for quarter in (1, 2, 3))
    return bool(abs(middle) >= _LARGE and high - low < abs(middle) / 2)

"""Warns of rows that look copied, as by oversampling, where a model learns from out-of-bag rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._data.ambiguity import warn_ambiguous
from rforest._spec import Matrix

# Copies are doubted beyond this share of the rows, if a column has a value for every other distinct row or
# more.
_MOST_COPIES = 0.25
_FEWEST_DISTINCT = 50
_CELLS_AT_ONCE = 1 << 18


def check_for_copies(matrix: Matrix, targets: NDArray[Any], user: str) -> None:
    """Where columns have few values, rows meet by chance, as new rows will too. That is no fault."""
    if not isinstance(matrix, np.ndarray):
        return
    n_rows, distinct = len(matrix), _count_distinct(matrix, targets)
    if not _FEWEST_DISTINCT <= distinct < (1 - _MOST_COPIES) * n_rows:
        return
    if any(2 * len(np.unique(column)) >= distinct for column in matrix.T):
        warn_ambiguous(
            "copied rows",
            f"{n_rows - distinct} of the {n_rows} rows are copies of other rows, in X and y. If new rows "
            f"will not be, {user} is misled: a tree that did not see a row has seen its copy. Drop the "
            'copies, and oversample with sample_weight or max_samples="balanced"; or pass groups.',
        )


def _count_distinct(matrix: NDArray[Any], targets: NDArray[Any]) -> int:
    """By a hash of each row: a sum with random factors that wraps around."""
    factors: NDArray[np.uint64] = np.random.default_rng(0).integers(
        2**64, size=(matrix.shape[1],), dtype=np.uint64
    )
    keys = targets[:, 0].view(f"u{targets.itemsize}").astype(np.uint64)
    for start in range(0, len(keys), step := 1 + _CELLS_AT_ONCE // len(factors)):
        rows = matrix[start : start + step]
        # Round floats differ only in their top bits, which a product would push out.
        bits = (rows.byteswap() if rows.dtype.kind == "f" else rows).view(f"u{rows.itemsize}")
        keys[start : start + step] += np.einsum("rc,c->r", bits, factors, dtype=np.uint64)
    return int(np.count_nonzero(np.diff(np.sort(keys)))) + 1

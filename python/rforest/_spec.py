"""Plain records that tell the Rust core what to grow. Every fraction and alias is already resolved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Seeds: TypeAlias = NDArray[np.uint32]


class Compressed(NamedTuple):
    """A sparse matrix without duplicate entries: CSC to fit on, CSR to predict."""

    data: Floats
    indices: Indices
    indptr: Indices
    shape: tuple[int, int]


# Dense matrices are 2-D, aligned and of native byte order, with any strides, and hold
# float32, float64, uint8, int32 or int64. A category is its level's number; missing is NaN.
Matrix: TypeAlias = NDArray[Any] | Compressed


class Settings(NamedTuple):
    """How one tree grows."""

    criterion: Literal["gini", "entropy", "squared_error", "absolute_error", "poisson", "log_rank"]
    random_cuts: bool
    max_features: int
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    ccp_alpha: float
    # -1, 0 or 1 for each feature: how the mean, or the share of the second class, may move.
    monotonic: Sequence[int] | None


Kind: TypeAlias = Literal["single", "all", "bootstrap", "subsample", "coin", "folds", "given"]


class Bagging(NamedTuple):
    """Which rows each tree sees. Rows are numbered as in the task's targets."""

    # "single": a tree on its own, on all rows; its one seed is the state of its feature draw.
    # "all": every row. "bootstrap": `size` draws with replacement, in proportion to `weights`.
    # "subsample": `size` draws without replacement from the rows of non-zero weight, or all of those.
    # With `parts`, which holds the classes, either makes `sizes[c]` such draws within class c.
    # "coin": each row, or each group in `parts`, with the chance `size / n_rows`.
    # "folds": tree i holds out fold i of those in `parts`, round and round, and takes other rows by coin.
    # "given": `train[i]` for tree i.
    kind: Kind
    n_rows: int
    seeds: Seeds  # one for each tree
    size: int = 0
    weights: Floats | None = None  # every kind but "bootstrap" hands them to the tree
    balance_classes: bool = False  # reweigh each bag so that its classes weigh the same
    train: Sequence[Indices] | None = None  # a repeated row counts again
    test: Sequence[Indices] | None = None  # out-of-bag rows of "given"; by default all the others
    parts: NDArray[np.uint32] | None = None
    sizes: tuple[int, ...] = ()


class Task(NamedTuple):
    """One forest to grow. A decision tree is a forest of one."""

    table: object  # a `_core.Table`
    # Rows x outputs: int32 class numbers when `n_classes` is set, else float64: for "log_rank", signed times.
    targets: NDArray[Any]
    n_classes: Sequence[int] | None
    settings: Settings
    bagging: Bagging
    rows: Indices | None = None  # the table's row for each row of `targets`; by default the same
    # Values of `max_leaf_nodes`, none above the settings' own: one growth gives a forest for each.
    leaf_budgets: Sequence[int] | None = None

"""Which rows each tree of a forest sees: a bootstrap, a subsample, all rows, or a sampler's choice."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._params import is_whole
from rforest._random import draw_seeds
from rforest._records import Training
from rforest._rows import as_indices
from rforest._spec import Bagging, Indices
from rforest._weights import apply_class_weight

if TYPE_CHECKING:
    from rforest.ensemble._base import BaseForest

_MOST_DRAWS = 2**29  # the core's limit on rows
_DRAWS_AT_ONCE = 1 << 22


def plan_bagging(model: BaseForest, data: Training) -> Bagging:
    n_rows = len(data.targets.values)
    leaves_rows_out = bool(model.bootstrap) or model.max_samples is not None or model.sampler is not None
    if model.oob_score and not leaves_rows_out:
        raise ValueError(
            "Out of bag estimation needs rows that a tree did not see: "
            "set bootstrap=True, max_samples or sampler."
        )
    balance_bags = leaves_rows_out and model.class_weight == "balanced_subsample"
    weights = data.weights
    if model.class_weight is not None and not balance_bags:
        weights = apply_class_weight(model.class_weight, data.targets, weights, by_weight=True)

    if model.sampler is not None:
        if model.max_samples is not None:
            raise ValueError(
                f"sampler chooses each tree's rows, so max_samples must be None, not {model.max_samples}."
            )
        train, test = _sample(model.sampler, data)
        seeds = draw_seeds(model.random_state, len(train))
        return Bagging("given", n_rows, seeds, 0, weights, balance_bags, train, test)
    if data.groups is not None:
        raise ValueError("groups has no effect without a sampler that uses it, such as GroupShuffleSplit.")
    size = _bag_size(model.max_samples, n_rows, bool(model.bootstrap))
    seeds = draw_seeds(model.random_state, int(model.n_estimators))
    if model.bootstrap:
        return Bagging("bootstrap", n_rows, seeds, size, weights, balance_bags)
    return Bagging("subsample" if leaves_rows_out else "all", n_rows, seeds, size, weights, balance_bags)


def draws_by_weight(bagging: Bagging) -> bool:
    """Whether redrawing the rows needs the weights: a bootstrap follows them, a subsample skips zeros."""
    if bagging.weights is None:
        return False
    return bagging.kind == "bootstrap" or (bagging.kind == "subsample" and not bagging.weights.all())


def select_trees(bagging: Bagging, start: int, stop: int | None = None) -> Bagging:
    """The bagging of trees `start:stop`."""
    train, test = bagging.train, bagging.test
    return bagging._replace(
        seeds=bagging.seeds[start:stop],
        train=None if train is None else train[start:stop],
        test=None if test is None else test[start:stop],
    )


def left_out(bagging: Bagging, threads: int) -> Iterator[NDArray[np.bool_]]:
    """For each tree, a mask of its out-of-bag rows."""
    step = max(threads, _DRAWS_AT_ONCE // max(bagging.n_rows, bagging.size))
    for start in range(0, len(bagging.seeds), step):
        part = select_trees(bagging, start, start + step)
        for rows in _core.bag_rows(part, threads) if part.test is None else part.test:
            listed = np.bincount(rows, minlength=bagging.n_rows) > 0
            yield ~listed if part.test is None else listed


def join_baggings(first: Bagging | None, second: Bagging) -> Bagging | None:
    """One bagging for the trees of both, if they draw from the same rows in the same way."""
    if first is None or (first.kind, first.n_rows, first.size) != (second.kind, second.n_rows, second.size):
        return None
    weights: list[Any] = [part.weights if draws_by_weight(part) else () for part in (first, second)]
    if not np.array_equal(*weights):
        return None
    joined = second._replace(seeds=np.concatenate([first.seeds, second.seeds]))
    if first.train is None or second.train is None:
        return joined
    train = [*first.train, *second.train]
    tests: list[Indices | None] = []
    for part in first, second:
        tests += [None] * len(part.seeds) if part.test is None else part.test
    return joined._replace(train=train, test=_spell_out(train, tests, second.n_rows))


def _bag_size(max_samples: Any, n_rows: int, with_replacement: bool) -> int:
    if max_samples is None:
        return n_rows
    if isinstance(max_samples, str):
        return math.isqrt(n_rows)
    size = max_samples if is_whole(max_samples) else max(1, max_samples * n_rows)
    if size > (_MOST_DRAWS if with_replacement else n_rows):
        limit = (
            f"the limit is {_MOST_DRAWS} draws" if with_replacement else f"X has {n_rows} and bootstrap=False"
        )
        raise ValueError(f"max_samples={max_samples} asks for {size:.0f} rows, but {limit}.")
    return int(size)


def _sample(sampler: Any, data: Training) -> tuple[Sequence[Indices], Sequence[Indices] | None]:
    """Each tree's training rows, and its out-of-bag rows unless those are always all the others."""
    n_rows = len(data.targets.values)
    # A splitter of ours may know its training sets without listing the far longer test sets.
    if hasattr(sampler, "_training_sets") and (sets := sampler._training_sets(n_rows)) is not None:
        return list(sets), None
    splits: Iterable[Any] = sampler
    if hasattr(sampler, "split"):
        X = np.empty((n_rows, 0)) if data.X is None else data.X
        splits = sampler.split(X, data.targets.decode(), data.groups)
    trains, tests = [], []
    for tree, split in enumerate(splits):
        is_pair = isinstance(split, (tuple, list)) and len(split) == 2 and np.ndim(split[0]) == 1
        train = as_indices(split[0] if is_pair else split, n_rows, "sampler").copy()
        if len(train) == 0:
            raise ValueError(f"sampler gives tree {tree} no training rows.")
        trains.append(train)
        tests.append(_out_of_bag(train, as_indices(split[1], n_rows, "sampler"), n_rows) if is_pair else None)
    if not trains:
        raise ValueError("sampler gives no training sets, so there are no trees to grow.")
    return trains, _spell_out(trains, tests, n_rows)


def _out_of_bag(train: Indices, test: Indices, n_rows: int) -> Indices | None:
    """The distinct rows of `test` that the tree does not train on, or None if no other row is unseen."""
    unseen = np.zeros(n_rows, dtype=bool)
    unseen[test] = True
    unseen[train] = True
    if unseen.all():
        return None
    unseen[train] = False
    return np.flatnonzero(unseen).astype(np.int64, copy=False)


def _spell_out(
    trains: Sequence[Indices], tests: Sequence[Indices | None], n_rows: int
) -> list[Indices] | None:
    """The core takes out-of-bag rows for every tree or for none."""
    if all(test is None for test in tests):
        return None
    everyone = np.arange(n_rows, dtype=np.int64)  # not numpy's default, which may have 32 bits
    return [
        np.delete(everyone, train) if test is None else test
        for train, test in zip(trains, tests, strict=True)
    ]

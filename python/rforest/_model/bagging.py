"""Which rows each tree of a forest sees: a bootstrap, a subsample, all rows, or a sampler's choice."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from rforest import _core
from rforest._data.rows import as_indices
from rforest._data.weights import apply_class_weight
from rforest._model.params import is_whole
from rforest._model.seeds import draw_seeds
from rforest._model.training import Training
from rforest._spec import Bagging, Floats, Indices, Kind

# The share of the rows that a bootstrap draws at least once.
IN_BAG = 1 - 1 / math.e


def plan_bagging(model: Any, data: Training, learner: str | None = None) -> Bagging:
    """Resolves the checked parameters of a forest. `learner` is one that learns from out-of-bag rows."""
    n_rows = len(data.targets.values)
    leaves_rows_out = bool(model.bootstrap) or model.max_samples is not None or model.sampler is not None
    if (user := learner or (model.oob_score and "oob_score")) and not leaves_rows_out:
        raise ValueError(
            f"Out of bag estimation needs rows that a tree did not see: for {user}, "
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
    seeds = draw_seeds(model.random_state, int(model.n_estimators))
    if draws_by_class(model.max_samples):
        sizes, codes = _class_sizes(model, data), data.targets.values[:, 0].astype(np.uint32)
        kind: Kind = "bootstrap" if model.bootstrap else "subsample"
        return Bagging(kind, n_rows, seeds, sum(sizes), weights, parts=codes, sizes=sizes)
    size = _bag_size(model.max_samples, n_rows, bool(model.bootstrap))
    if model.bootstrap and learner and weights is not None and _crowds_bags(weights):
        distinct = max(1, int(-math.expm1(-size / n_rows) * np.count_nonzero(weights)))
        return Bagging("subsample", n_rows, seeds, distinct, weights, balance_bags)
    if model.bootstrap:
        return Bagging("bootstrap", n_rows, seeds, size, weights, balance_bags)
    return Bagging("subsample" if leaves_rows_out else "all", n_rows, seeds, size, weights, balance_bags)


def _crowds_bags(weights: Floats) -> bool:
    """Whether a bootstrap by these weights would seldom leave out rows that matter."""
    loads = weights / weights.max()
    loads /= loads.mean()
    return bool(loads[loads >= 2].sum() > 0.1 * len(loads))


def draws_by_class(max_samples: Any) -> bool:
    return isinstance(max_samples, dict) or (isinstance(max_samples, str) and max_samples == "balanced")


def draws_by_weight(bagging: Bagging) -> bool:
    """Whether redrawing the rows needs the weights: a bootstrap follows them, a subsample skips zeros."""
    if bagging.weights is None:
        return False
    return bagging.kind == "bootstrap" or (
        bagging.kind in ("subsample", "coin") and not bagging.weights.all()
    )


def in_bag_share(bagging: Bagging) -> float:
    """About how many of the trees see a row."""
    size = bagging.size if bagging.train is None else sum(map(len, bagging.train)) / len(bagging.train)
    return (
        -math.expm1(-size / bagging.n_rows) if bagging.kind == "bootstrap" else min(size / bagging.n_rows, 1)
    )


def select_trees(bagging: Bagging, start: int, stop: int | None = None) -> Bagging:
    """The bagging of trees `start:stop`."""
    train, test = bagging.train, bagging.test
    return bagging._replace(
        seeds=bagging.seeds[start:stop],
        train=None if train is None else train[start:stop],
        test=None if test is None else test[start:stop],
    )


def join_baggings(first: Bagging | None, second: Bagging) -> Bagging | None:
    """One bagging for the trees of both, if they draw from the same rows in the same way."""
    if first is None or (first.kind, first.n_rows, first.size) != (second.kind, second.n_rows, second.size):
        return None
    weights: list[Any] = [part.weights if draws_by_weight(part) else () for part in (first, second)]
    classes: list[Any] = [() if part.parts is None else part.parts for part in (first, second)]
    if not (np.array_equal(*weights) and first.sizes == second.sizes and np.array_equal(*classes)):
        return None
    joined = second._replace(seeds=np.concatenate([first.seeds, second.seeds]))
    if first.train is None or second.train is None:
        return joined
    splits = (zip_longest(part.train or (), part.test or ()) for part in (first, second))
    train, test = _core.list_splits(chain(*splits), second.n_rows)
    return joined._replace(train=train, test=test)


def _bag_size(max_samples: Any, n_rows: int, with_replacement: bool) -> int:
    if max_samples is None:
        return n_rows
    if isinstance(max_samples, str):
        return math.isqrt(n_rows)
    size = max_samples if is_whole(max_samples) else max(1, max_samples * n_rows)
    if size > (_core.MAX_ROWS if with_replacement else n_rows):
        limit = (
            f"the limit is {_core.MAX_ROWS} draws"
            if with_replacement
            else f"X has {n_rows} and bootstrap=False"
        )
        raise ValueError(f"max_samples={max_samples} asks for {size:.0f} rows, but {limit}.")
    return int(size)


def _class_sizes(model: Any, data: Training) -> tuple[int, ...]:
    """How many rows of each class a tree draws."""
    asked, (codes, classes) = model.max_samples, data.targets
    assert classes is not None
    if len(classes) > 1:
        raise ValueError(f"max_samples={asked!r} needs one column of labels, but y has {len(classes)}.")
    if model.class_weight is not None:
        raise ValueError(
            f"max_samples={asked!r} already sets how much each class counts, so class_weight must be None, "
            f"not {model.class_weight!r}."
        )
    labels = classes[0].tolist()
    counts = np.bincount(codes[:, 0], None if data.weights is None else data.weights > 0, len(labels)).astype(
        int
    )
    # Without replacement, a bag takes as many distinct rows as a bootstrap would, and so leaves as many out.
    usual = counts if model.bootstrap else np.maximum(IN_BAG * counts, counts > 0).astype(int)
    if not isinstance(asked, dict):
        return tuple(np.minimum(usual, usual[usual > 0].min()).tolist())
    sizes = dict(zip(labels, usual.tolist(), strict=True))
    for label, size in asked.items():
        if label not in sizes and sizes.keys() <= asked.keys():
            continue  # as with class_weight, a fold may lack a class if all the others are named
        if label not in sizes:
            raise ValueError(f"max_samples names the class {label!r}, but y has only {reprlib.repr(labels)}.")
        most = _core.MAX_ROWS if model.bootstrap else counts[labels.index(label)]
        if not (is_whole(size) and 1 <= size <= most):
            why = "" if model.bootstrap else " (its rows, since bootstrap=False)"
            raise ValueError(
                f"max_samples must give class {label!r} an int from 1 to {most}{why}; got {size!r}."
            )
        sizes[label] = int(size)
    return tuple(sizes.values())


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

    def read(split: Any) -> tuple[Indices, Indices | None]:
        if isinstance(split, (tuple, list)) and len(split) == 2 and np.ndim(split[0]) == 1:
            return as_indices(split[0], n_rows, "sampler"), as_indices(split[1], n_rows, "sampler")
        return as_indices(split, n_rows, "sampler"), None

    return _core.list_splits(map(read, splits), n_rows)

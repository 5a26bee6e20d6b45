"""Splitters that test each row at most once."""

from __future__ import annotations

import heapq
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from rforest._data.targets import encode_labels
from rforest._spec import Indices
from rforest.model_selection._splitter import (
    Split,
    Splitter,
    Stratified,
    as_random_state,
    number_groups,
    rows_by_class,
    whole_number,
)


class _Folds(Splitter):
    def __init__(self, n_splits: int = 5, *, shuffle: bool = False, random_state: Any = None) -> None:
        if not isinstance(shuffle, bool | np.bool_):
            raise TypeError(f"shuffle must be True or False; got {shuffle!r}.")
        if random_state is not None and not shuffle:
            raise ValueError(f"random_state={random_state!r} has no effect unless shuffle=True.")
        self.n_splits = whole_number("n_splits", n_splits, 2)
        self.shuffle = shuffle
        self.random_state = random_state

    def _assign(self, n_rows: int, y: Any, groups: Any) -> Indices:
        """The fold that tests each row."""
        raise NotImplementedError

    def _split(self, n_rows: int, y: Any, groups: Any) -> Iterator[Split]:
        if self.n_splits > n_rows:
            raise ValueError(f"n_splits={self.n_splits} is more than the number of rows, n_samples={n_rows}.")
        folds = self._assign(n_rows, y, groups)
        for fold in range(self.n_splits):
            tested = folds == fold
            yield np.flatnonzero(~tested), np.flatnonzero(tested)

    def _deal(self, count: int) -> Indices:
        """Folds for `count` items: equal runs, of which the first ones take what is left over."""
        size, left_over = divmod(count, self.n_splits)
        folds = np.repeat(np.arange(self.n_splits), size + (np.arange(self.n_splits) < left_over))
        if self.shuffle:
            folds[as_random_state(self.random_state).permutation(count)] = folds.copy()
        return folds


class KFold(_Folds):
    """Cuts the rows into `n_splits` runs, and tests on each in turn.

    Set `shuffle=True` if the rows are sorted; `random_state` then makes the folds repeatable.
    """

    def _assign(self, n_rows: int, y: Any, groups: Any) -> Indices:
        return self._deal(n_rows)


class StratifiedKFold(Stratified, _Folds):
    """Like `KFold`, with each class in every fold in the proportion that it has in `y`."""

    def _assign(self, n_rows: int, y: Any, groups: Any) -> Indices:
        if y is None or (codes := encode_labels(y, n_rows).values).shape[1] > 1:
            raise ValueError("StratifiedKFold needs y, with one label a row.")
        # In order of first appearance, so that renaming the classes does not change the folds.
        classes = sorted(rows_by_class(codes[:, 0]), key=lambda rows: rows[0])
        sizes = [len(rows) for rows in classes]
        if max(sizes) < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} is more than the rows of the largest class, {max(sizes)}."
            )
        if min(sizes) < self.n_splits:
            message = f"The least populated class in y has {min(sizes)} rows, for n_splits={self.n_splits}."
            warnings.warn(message, stacklevel=3)
        random = as_random_state(self.random_state) if self.shuffle else None
        folds, dealt = np.empty(n_rows, np.int64), 0
        for rows in classes:
            # Dealing the classes one after another like cards evens out both the folds and each class.
            hand = np.sort(np.arange(dealt, dealt + len(rows)) % self.n_splits)
            folds[rows] = hand if random is None else random.permutation(hand)
            dealt += len(rows)
        return folds


class GroupKFold(_Folds):
    """Folds that never part the rows of one group, such as a patient or a customer.

    The folds get nearly equal numbers of rows, or with `shuffle=True`, of groups.
    """

    _uses_groups = True

    def _assign(self, n_rows: int, y: Any, groups: Any) -> Indices:
        n_groups, codes = number_groups(groups)
        if self.n_splits > n_groups:
            raise ValueError(f"n_splits={self.n_splits} is more than the number of groups, {n_groups}.")
        if self.shuffle:
            return self._deal(n_groups)[codes]
        sizes, folds = np.bincount(codes), np.empty(n_groups, np.int64)
        loads = [(0, fold) for fold in range(self.n_splits)]
        for group in np.argsort(sizes, kind="stable")[::-1].tolist():
            load, folds[group] = loads[0]
            heapq.heapreplace(loads, (load + int(sizes[group]), loads[0][1]))
        return folds[codes]


class TimeSeriesSplit(Splitter):
    """For rows in order of time: each split trains on the past and tests on what comes next.

    The last `n_splits` runs of `test_size` rows are tested, by default `n // (n_splits + 1)` each. Training
    stops `gap` rows before the test and looks back at most `max_train_size` rows.
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        max_train_size: int | None = None,
        test_size: int | None = None,
        gap: int = 0,
    ) -> None:
        self.n_splits = whole_number("n_splits", n_splits, 2)
        self.max_train_size = (
            None if max_train_size is None else whole_number("max_train_size", max_train_size, 1)
        )
        self.test_size = None if test_size is None else whole_number("test_size", test_size, 1)
        self.gap = whole_number("gap", gap, 0)

    def _split(self, n_rows: int, y: Any, groups: Any) -> Iterator[Split]:
        size = self.test_size or n_rows // (self.n_splits + 1)
        first = n_rows - self.n_splits * size
        if not size or first <= self.gap:
            raise ValueError(f"{n_rows} rows are too few for {self!r}.")
        for start in range(first, n_rows, size):
            stop = start - self.gap
            yield (
                np.arange(max(0, stop - (self.max_train_size or stop)), stop),
                np.arange(start, start + size),
            )

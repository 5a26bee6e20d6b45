"""Splitters that draw each split afresh, and `train_test_split`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from rforest import _core
from rforest._data.pairing import check_row_order
from rforest._data.rows import common_length, take_rows
from rforest._model.params import is_whole
from rforest._spec import Indices
from rforest.metrics._inputs import number_labels, read_keys
from rforest.model_selection._splitter import (
    Split,
    Splitter,
    Stratified,
    as_random_state,
    is_seed,
    number_groups,
    rows_by_class,
    whole_number,
)


def _side_sizes(count: int, train_size: Any, test_size: Any, default_test_size: float) -> tuple[int, int]:
    """How many of `count` items go to training and to testing."""

    def resolve(name: str, size: Any, rounding: Any) -> int:
        if is_whole(size) and 0 < size < count:
            return int(size)
        if isinstance(size, Real) and 0 < float(size) < 1:
            return int(rounding(size * count))
        raise ValueError(
            f"{name} must be a fraction in (0, 1) or a count from 1 to {count - 1}; got {size!r}."
        )

    if train_size is None:
        n_test = resolve("test_size", default_test_size if test_size is None else test_size, math.ceil)
        n_train = count - n_test
    else:
        n_train = resolve("train_size", train_size, math.floor)
        n_test = count - n_train if test_size is None else resolve("test_size", test_size, math.ceil)
    # Rounding can hide that two fractions overlap.
    overlap = (
        all(size is not None and size < 1 for size in (train_size, test_size)) and train_size + test_size > 1
    )
    if not n_train or n_train + n_test > count or overlap:
        problem = "ask for more than there are" if n_train else "leave nothing to train on"
        raise ValueError(
            f"Of n_samples={count}, train_size={train_size} and test_size={test_size} {problem}."
        )
    return n_train, n_test


class _Shuffles(Splitter):
    _default_test_size: ClassVar[float] = 0.1

    def __init__(
        self,
        n_splits: int = 10,
        *,
        test_size: float | None = None,
        train_size: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_splits = whole_number("n_splits", n_splits, 1)
        self.test_size = test_size
        self.train_size = train_size
        self.random_state = random_state

    def _sizes(self, count: int) -> tuple[int, int]:
        return _side_sizes(count, self.train_size, self.test_size, self._default_test_size)

    def _shuffler(self) -> _core.Shuffler | None:
        """The core's quicker copy of numpy's shuffle. A generator of the caller's has to advance itself."""
        return _core.Shuffler(int(self.random_state)) if is_seed(self.random_state) else None

    def _draw(self, count: int) -> Iterator[Split]:
        n_train, n_test = self._sizes(count)
        shuffler = self._shuffler()
        for _ in range(self.n_splits):
            if shuffler is None:
                order = as_random_state(self.random_state).permutation(count)
            else:
                order = shuffler.tails(count, count, 1)[0]
            yield order[n_test : n_test + n_train], order[:n_test]


class ShuffleSplit(_Shuffles):
    """`n_splits` independent random splits.

    `test_size` and `train_size` are fractions or counts of rows. Either one takes the rest by default, and
    with neither, a tenth is tested. As a forest's `sampler`, it gives each tree a small random sample.
    """

    def _split(self, n_rows: int, y: Any, groups: Any) -> Iterator[Split]:
        return self._draw(n_rows)

    def _training_sets(self, n_rows: int) -> Indices | None:
        """For a forest: splits x rows, if the test sets are all the other rows and so need no listing."""
        n_train, n_test = self._sizes(n_rows)
        shuffler = self._shuffler()
        if shuffler is None or n_train + n_test < n_rows or type(self) is not ShuffleSplit:
            return None
        return shuffler.tails(n_rows, n_train, self.n_splits)


class GroupShuffleSplit(_Shuffles):
    """Like `ShuffleSplit`, drawing whole groups: the sizes count groups, and by default a fifth is tested."""

    _default_test_size = 0.2
    _uses_groups = True

    def __init__(
        self,
        n_splits: int = 5,
        *,
        test_size: float | None = None,
        train_size: float | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(n_splits, test_size=test_size, train_size=train_size, random_state=random_state)

    def _split(self, n_rows: int, y: Any, groups: Any) -> Iterator[Split]:
        n_groups, codes = number_groups(groups)
        for train, test in self._draw(n_groups):
            sides = np.zeros(n_groups, np.int8)
            sides[train], sides[test] = 1, 2
            sides = sides[codes]
            yield np.flatnonzero(sides == 1), np.flatnonzero(sides == 2)


def _apportion(sizes: Indices, total: int, random: np.random.RandomState) -> Indices:
    """Shares out `total` in proportion to `sizes`, by largest remainder, with ties settled by lot."""
    exact = sizes / sizes.sum() * total
    shares: Indices = exact.astype(np.int64)
    remainders = exact - shares
    for remainder in np.unique(remainders)[::-1]:
        if (left := total - shares.sum()) <= 0:
            break
        shares[random.permutation(np.flatnonzero(remainders == remainder))[:left]] += 1
    return shares


class StratifiedShuffleSplit(Stratified, _Shuffles):
    """Like `ShuffleSplit`, with each class on both sides in the proportion that it has in `y`."""

    def _split(self, n_rows: int, y: Any, groups: Any) -> Iterator[Split]:
        if y is None:
            raise ValueError("StratifiedShuffleSplit needs y.")
        n_train, n_test = self._sizes(n_rows)
        labels = read_keys(y, "y")
        if labels.ndim == 2:
            labels = np.array([" ".join(row) for row in labels.astype(str).tolist()])
        names, codes = number_labels(labels, "y")
        sizes = np.bincount(codes)
        if sizes.min() < 2:
            raise ValueError(
                f"The least populated class in y, {names.item(sizes.argmin())!r}, has only 1 row."
            )
        if min(n_train, n_test) < len(names):
            raise ValueError(
                f"train_size={n_train} and test_size={n_test} must each hold all {len(names)} classes."
            )
        classes, random = rows_by_class(codes), as_random_state(self.random_state)
        for _ in range(self.n_splits):
            trained = _apportion(sizes, n_train, random)
            used = trained + _apportion(sizes - trained, n_test, random)
            parts = [
                np.split(random.permutation(rows)[:stop], [start])
                for rows, start, stop in zip(classes, trained, used, strict=True)
            ]
            train, test = (random.permutation(np.concatenate(side)) for side in zip(*parts, strict=True))
            yield train, test


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: Any = None,
) -> list[Any]:
    """Splits arrays, lists, sparse matrices or frames alike, into a training and a test part each.

    `X_train, X_test, y_train, y_test = train_test_split(X, y)` holds back a random quarter of the rows.
    `test_size` and `train_size` are fractions or counts. `stratify=y` keeps the proportions of the classes,
    and `shuffle=False` tests on the last rows. Each part has the type of what it came from.
    """
    if not arrays:
        raise ValueError("train_test_split needs at least one array.")
    if not isinstance(shuffle, bool | np.bool_):
        raise TypeError(f"shuffle must be True or False; got {shuffle!r}.")
    if stratify is not None and not shuffle:
        raise ValueError("stratify needs shuffle=True.")
    check_row_order(arrays[0], **{f"arrays[{place}]": array for place, array in enumerate(arrays[1:], 1)})
    n_rows = common_length(**{f"array {i}": array for i, array in enumerate(arrays, 1)}, stratify=stratify)
    n_train, n_test = _side_sizes(n_rows, train_size, test_size, 0.25)
    if shuffle:
        kind = ShuffleSplit if stratify is None else StratifiedShuffleSplit
        splitter = kind(1, test_size=n_test, train_size=n_train, random_state=random_state)
        sides = next(splitter._split(n_rows, stratify, None))
    else:
        sides = np.arange(n_train), np.arange(n_train, n_train + n_test)
    return [take_rows(array, rows) for array in arrays for rows in sides]

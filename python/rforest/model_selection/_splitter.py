"""What all splitters share: their interface, and the reading of labels and groups."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rforest._data.rows import common_length
from rforest._model.params import is_whole
from rforest._spec import Indices
from rforest.metrics._inputs import number_labels, read_keys

Split: TypeAlias = tuple[Indices, Indices]


class Splitter:
    """Yields training and test rows. Works with scikit-learn's tools too."""

    n_splits: int
    _uses_groups: ClassVar[bool] = False

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yields `(train, test)`, the positions of the rows on each side."""
        return self._checked_split(X, y, groups)

    def _checked_split(self, X: Any, y: Any, groups: Any) -> Iterator[Split]:
        if groups is not None and not self._uses_groups:
            warnings.warn(f"The groups parameter is ignored by {type(self).__name__}.", stacklevel=3)
        return self._split(common_length(X=X, y=y, groups=groups), y, groups)

    def _split(self, n_rows: int, y: Any, groups: Any) -> Iterator[Split]:
        raise NotImplementedError

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """How many pairs `split` yields."""
        return self.n_splits

    def get_metadata_routing(self) -> Any:
        """For scikit-learn's metadata routing: asks for `groups` if the split depends on them."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        if self._uses_groups:
            request.split.add_request(param="groups", alias=True)
        return request

    def __repr__(self) -> str:
        names = inspect.signature(type(self)).parameters
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


class Stratified(Splitter):
    """A splitter that cannot do without `y`."""

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[Split]:  # type: ignore[override]
        """Yields `(train, test)`, the positions of the rows on each side."""
        return self._checked_split(X, y, groups)


def whole_number(name: str, value: Any, least: int) -> int:
    if not is_whole(value) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}.")
    return int(value)


def as_random_state(random_state: Any) -> Any:
    """What to draw from. None is numpy's global generator, so `np.random.seed` applies."""
    if random_state is None or random_state is np.random:
        return np.random
    if isinstance(random_state, np.random.RandomState):
        return random_state
    if not is_seed(random_state):
        raise ValueError(
            f"random_state must be None, a RandomState or an int from 0 to 2**32 - 1; got {random_state!r}."
        )
    return np.random.RandomState(random_state)


def is_seed(random_state: Any) -> bool:
    return is_whole(random_state) and bool(0 <= random_state < 2**32)


def number_groups(groups: Any) -> tuple[int, Indices]:
    """How many groups there are, and each row's place among them in sorted order."""
    if groups is None:
        raise ValueError("The 'groups' parameter should not be None: this splitter keeps groups together.")
    column = read_keys(groups, "groups")
    if column.ndim > 1:
        raise ValueError(f"groups must hold one value a row; its shape is {column.shape}.")
    names, codes = number_labels(column, "groups")
    return len(names), codes


def rows_by_class(codes: NDArray[Any]) -> list[Indices]:
    """The rows of each class, in rising order."""
    # numpy sorts 16-bit keys in linear time.
    keys = codes.astype(np.uint16) if codes.max() < 2**16 else codes
    return np.split(np.argsort(keys, kind="stable"), np.bincount(codes).cumsum()[:-1])

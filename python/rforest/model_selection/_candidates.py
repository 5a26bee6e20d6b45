"""The settings that a search tries, in scikit-learn's order, and their check before any fitting."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from rforest._estimator import TreeModel
from rforest.base import clone
from rforest.exceptions import InvalidParameterError
from rforest.model_selection._splitter import as_random_state, whole_number

Candidate: TypeAlias = dict[str, Any]


def _read_spaces(spaces: Any, with_distributions: bool) -> list[dict[str, Any]]:
    """One dict or several, each with its names sorted."""
    listed = list(spaces) if isinstance(spaces, Iterable) and not isinstance(spaces, Mapping) else [spaces]
    if not listed or not all(isinstance(space, Mapping) for space in listed):
        raise TypeError(f"The parameters to search must be a dict or a list of dicts; got {spaces!r}.")
    for space in listed:
        for name, values in space.items():
            if with_distributions and hasattr(values, "rvs"):
                continue
            if isinstance(values, np.ndarray) and values.ndim > 1:
                raise InvalidParameterError(
                    f"The values of {name!r} must be a list, or a flat array; got shape {values.shape}."
                )
            if isinstance(values, str) or not (isinstance(values, Sequence) or np.ndim(values) == 1):
                raise TypeError(f"The values of {name!r} must be a list, even of one value; got {values!r}.")
            if not len(values):
                raise ValueError(f"The list of values of {name!r} is empty.")
    return [dict(sorted(space.items())) for space in listed]


def _size(grid: dict[str, Any]) -> int:
    return math.prod(map(len, grid.values()))


class ParameterGrid:
    """Every combination of the values in a dict of lists, or in each of several such dicts."""

    def __init__(self, param_grid: Any) -> None:
        self.param_grid = _read_spaces(param_grid, with_distributions=False)

    def __iter__(self) -> Iterator[Candidate]:
        for grid in self.param_grid:
            for values in product(*grid.values()):
                yield dict(zip(grid, values, strict=True))

    def __len__(self) -> int:
        return sum(map(_size, self.param_grid))

    def __getitem__(self, index: int) -> Candidate:
        place = int(index)
        for grid in self.param_grid:
            if 0 <= place < _size(grid):
                candidate = {}
                for name in reversed(grid):
                    place, choice = divmod(place, len(grid[name]))
                    candidate[name] = grid[name][choice]
                return candidate
            place -= _size(grid)
        raise IndexError(f"There is no candidate {index} in a grid of {len(self)}.")


class ParameterSampler:
    """`n_iter` random settings, from lists or from distributions with an `rvs` method, such as scipy's.

    If there are only lists, no setting is drawn twice.
    """

    def __init__(self, param_distributions: Any, n_iter: int, *, random_state: Any = None) -> None:
        self.param_distributions = _read_spaces(param_distributions, with_distributions=True)
        self.n_iter = whole_number("n_iter", n_iter, 1)
        self.random_state = random_state

    def _grid(self) -> ParameterGrid | None:
        spaces = self.param_distributions
        endless = any(hasattr(values, "rvs") for space in spaces for values in space.values())
        return None if endless else ParameterGrid(spaces)

    def __len__(self) -> int:
        grid = self._grid()
        return self.n_iter if grid is None else min(self.n_iter, len(grid))

    def __iter__(self) -> Iterator[Candidate]:
        random, grid, spaces = as_random_state(self.random_state), self._grid(), self.param_distributions
        if grid is not None:
            if len(grid) < self.n_iter:
                warnings.warn(
                    f"There are only {len(grid)} settings to try, not n_iter={self.n_iter}.", stacklevel=2
                )
            yield from map(grid.__getitem__, _draw_distinct(len(grid), len(self), random))
            return
        for _ in range(self.n_iter):
            yield {
                name: values.rvs(random_state=random)
                if hasattr(values, "rvs")
                else values[random.randint(len(values))]
                for name, values in spaces[random.randint(len(spaces))].items()
            }


def _draw_distinct(size: int, count: int, random: Any) -> Iterable[int]:
    """`count` different numbers below `size`. Each share takes the method that scikit-learn picks."""
    if count / size <= 0.01:
        drawn: dict[int, None] = {}
        while len(drawn) < count:
            drawn[random.randint(size, dtype=np.int64)] = None
        return drawn
    if count / size < 0.99:
        return list(random.permutation(size)[:count])
    reservoir = list(range(count))
    for newcomer in range(count, size):
        if (slot := random.randint(newcomer + 1)) < count:
            reservoir[slot] = newcomer
    return reservoir


def configure(estimator: Any, candidate: Candidate) -> Any:
    """A fresh estimator with the candidate's parameters, sharing no state with either."""
    twin = clone(estimator)
    return twin.set_params(**clone(candidate, safe=False)) if candidate else twin


def check_candidates(estimator: Any, candidates: Sequence[Candidate]) -> None:
    """Refuses unknown names, and bad values for rforest's estimators, also inside a pipeline."""
    # Candidates that set the same names and swap in the same steps have the same estimators to ask.
    owners_by_shape: dict[tuple[Any, ...], dict[str, Any]] = {}
    for candidate in candidates:
        shape = (*candidate, *[id(value) for value in candidate.values() if hasattr(value, "get_params")])
        if shape not in owners_by_shape:
            probe = configure(estimator, candidate)
            parts = {"": probe, **probe.get_params()}
            owners_by_shape[shape] = {
                path: part for path, part in parts.items() if isinstance(part, TreeModel)
            }
            # A wrapper such as a nested search may replace its estimator's values, so only ours are final.
            if isinstance(probe, TreeModel):
                probe._check_params()
        for key, value in candidate.items():
            path, _, name = key.rpartition("__")
            if (owner := owners_by_shape[shape].get(path)) is not None:
                owner._check_param(name, value)

"""Makes the rows that trees left out stand for all the rows.

A bootstrap draws in proportion to the weights, so a row with k times the mean weight is out of a bag with
chance exp(-k). A rare class that is weighted up is then scored seldom, or never, and a plain mean describes
the other classes alone. Each class, and each band of weight, is therefore scaled back to its share. Where
these groupings overlap, scaling them in turn converges; surveys call it raking.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rforest._data.targets import Targets
from rforest._model.bagging import draws_by_weight
from rforest._spec import Bagging, Floats

Grouping: TypeAlias = tuple[NDArray[Any], NDArray[Any]]  # each row's group, and each group's due total

# This many scored rows may stand for any group; fewer must be at least half of it.
_ENOUGH_ROWS = 20
# Rows of this many times the mean weight may go unscored if they hold no more than this share of it.
_HEAVY, _MOST_LOST = 2, 0.2
# A class's probabilities need this many trees a row, or this part of the trees that equal weights give.
_ENOUGH_TREES, _FAIR_PART = 10, 1 / 3
# A sampler favours a class if their counts differ from a fair draw's by this many standard errors.
_BEYOND_CHANCE = 4
_STRAY = 0.05
_MOST_ROUNDS, _CLOSE_ENOUGH = 20, 1e-4

_CAUSE = "A bootstrap draws rows by class_weight and sample_weight, so heavy ones are in nearly every bag."
_OTHER_REMEDIES = "or grow more trees, or score on folds (cv=5)."
_CLASS_REMEDY = (
    f'{_CAUSE} Balance classes with max_samples="balanced" or '
    f'class_weight="balanced_subsample"; {_OTHER_REMEDIES}'
)


class TooFewOutOfBag(ValueError):
    """The rows that were out of bag cannot stand for the others."""


class Shares:
    """The classes and weights of a forest's training rows."""

    def __init__(self, targets: Targets, bagging: Bagging) -> None:
        self.targets, self._bagging, self._by_sampler = targets, bagging, bagging.kind == "given"
        self._by_class, weights = bool(bagging.sizes), _weights_in_draw(bagging)
        # Each row's weight in the draw, as a multiple of the mean; None if all are the same.
        self._loads = weights / weights.mean() if weights is not None and np.ptp(weights) else None
        self._classes = [] if targets.classes is None else list(targets.values.T)

    @property
    def may_be_uneven(self) -> bool:
        """False if every row is known to have the same chance of being left out."""
        return self._loads is not None or (self._by_sampler and bool(self._classes))

    def restore(self, times: NDArray[Any], weights: Floats | None = None) -> Floats | None:
        """A factor for each row's `weights` in a score that counts it `times`; None if none is needed.

        Raises TooFewOutOfBag if no factors would give a fair score.
        """
        if not self.may_be_uneven or times.min() == times.max() > 0:
            return None
        if self._by_sampler and not any(_favours_some(codes, times) for codes in self._classes):
            return None
        weights = np.ones(len(times)) if weights is None else weights / weights.max()
        scored = (times > 0) & (weights > 0)
        self._check_classes(scored, weights > 0)
        counted = weights * times / max(1, times.max())
        groupings: list[Grouping] = [(codes, np.bincount(codes, weights)) for codes in self._classes]
        if self._loads is not None:
            groupings.insert(0, _group_by_load(self._loads, scored, weights))
        return _rake(counted, groupings)

    def highest_common(self, factors: Floats, counted: Floats) -> float:
        """The highest factor of any class, or of rows that together matter: not that of a stray heavy row."""
        restored, order = factors * counted, np.argsort(factors)
        running = restored[order].cumsum()
        highest = factors[order[running.searchsorted((1 - _STRAY) * running[-1])]]
        for codes in self._classes:
            found = np.bincount(codes, counted)
            highest = max(highest, (np.bincount(codes, restored)[found > 0] / found[found > 0]).max())
        return float(highest)

    def check_probabilities(self, n_trees: int) -> None:
        """The probabilities of a tree or two are far coarser than a forest's, and no weights mend that.

        If one class gets those and another the forest's, ROC AUC can read 0.4 where it is 0.8.
        """
        if self._loads is None or self._bagging.kind != "bootstrap":
            return
        draws = self._bagging.size / self._bagging.n_rows
        needed = min(_ENOUGH_TREES, _FAIR_PART * n_trees * np.exp(-draws))
        for output, codes in enumerate(self._classes):
            sizes = np.bincount(codes)
            trees = n_trees * np.bincount(codes, np.exp(-draws * self._loads)) / np.maximum(sizes, 1)
            for code in np.flatnonzero((trees < needed) & (sizes > 0))[:1]:
                raise TooFewOutOfBag(
                    f"A row of {self._name(output, code)} is out of bag for only {trees[code]:.2g} of the "
                    f"{n_trees} trees on average, too few to score probabilities. {self._remedy}"
                )

    @property
    def _remedy(self) -> str:
        if self._by_sampler:
            return "Give sampler more splits that test this class."
        return (
            "Let max_samples draw fewer rows of it, or grow more trees." if self._by_class else _CLASS_REMEDY
        )

    def _check_classes(self, scored: NDArray[np.bool_], wanted: NDArray[np.bool_]) -> None:
        for output, codes in enumerate(self._classes):
            found, sizes = np.bincount(codes, scored), np.bincount(codes, wanted)
            for code in np.flatnonzero(_too_few(found, sizes))[:1]:
                raise TooFewOutOfBag(
                    f"Only {found[code]:.0f} of the {sizes[code]:.0f} rows of {self._name(output, code)} "
                    f"were ever out of bag, too few to score it. {self._remedy}"
                )

    def _name(self, output: int, code: int) -> str:
        assert self.targets.classes is not None
        where = f" in column {output} of y" if len(self._classes) > 1 else ""
        return f"class {self.targets.classes[output].tolist()[code]!r}{where}"


def _weights_in_draw(bagging: Bagging) -> Floats | None:
    """In proportion to how often each row is drawn. A coin treats all rows alike."""
    weights = bagging.weights if draws_by_weight(bagging) and bagging.kind != "coin" else None
    if weights is not None and bagging.kind == "subsample":
        weights = np.sign(weights)
    if not bagging.sizes or bagging.parts is None:
        return weights
    weights = np.ones(bagging.n_rows) if weights is None else weights / weights.max()
    totals = np.bincount(bagging.parts, weights, len(bagging.sizes))
    return weights * (bagging.sizes / np.where(totals > 0, totals, 1))[bagging.parts]


def _group_by_load(loads: Floats, scored: NDArray[np.bool_], weights: Floats) -> Grouping:
    """Bands of like chance to be left out. Too few heavy rows stand only for themselves."""
    bands, wanted = (3 * np.log2(1 + loads)).astype(np.intp), weights > 0
    thin = _too_few(np.bincount(bands, scored), np.bincount(bands, wanted))[bands]
    lost = thin & wanted & ~scored & (loads >= _HEAVY)
    if (share := loads[lost].sum() / len(loads)) > _MOST_LOST:
        row = np.where(lost, loads, 0).argmax()
        raise TooFewOutOfBag(
            f"{lost.sum()} rows with {share:.0%} of the weight were never out of bag, such as row {row}, "
            f"which has {loads[row]:.3g} times the mean. {_CAUSE} Set bootstrap=False and max_samples=0.63, "
            f"which weighs rows without drawing them more often; {_OTHER_REMEDIES}"
        )
    return bands, np.bincount(bands, weights * ~lost)


def _too_few(found: NDArray[Any], sizes: NDArray[Any]) -> Any:
    return found < np.minimum(_ENOUGH_ROWS, sizes / 2)


def _favours_some(codes: NDArray[Any], times: NDArray[Any]) -> bool:
    sizes = np.bincount(codes)
    excess = np.bincount(codes, times) - sizes * times.mean()
    return bool((excess**2 > _BEYOND_CHANCE**2 * sizes * times.var()).any())


def _rake(counted: Floats, groupings: list[Grouping]) -> Floats:
    """Factors that give each group its total. Where the groupings conflict, the last has its way."""
    factors = np.ones(len(counted))
    for _ in range(_MOST_ROUNDS):
        settled = True
        for place, (codes, totals) in enumerate(groupings):
            found = np.bincount(codes, counted * factors)
            steps = np.divide(totals, found, out=np.ones(len(totals)), where=found > 0)
            factors *= steps[codes]
            settled &= place == 0 or np.ptp(steps[found > 0]) < _CLOSE_ENOUGH
        if settled:
            break
    return factors

"""All that an estimator learns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rforest import _core
from rforest._data.outcomes import Timeline
from rforest._data.table import Schema
from rforest._data.targets import Classes
from rforest._model.calendar import Calendar, with_calendar
from rforest._model.calibration import Calibration
from rforest._model.isolation import Isolation
from rforest._spec import Bagging, Floats, Matrix


class Errors(NamedTuple):
    """The sizes of the out-of-bag errors of the rows that have one, and weight."""

    sizes: Floats  # rows x outputs
    weights: Floats | None
    # If set, a size is in units that grow with the row's spread. For each output: a typical spread, and a
    # power.
    growth: Floats | None = None
    group_share: float | None = None  # of the weight, in a typical group; None if each row stands alone


class OutOfBag(NamedTuple):
    values: Floats  # rows x value; NaN for a row that no tree left out
    score: float
    errors: Errors | None = None  # of a regressor, for its intervals


class Ingredient(NamedTuple):
    """Trees of one setting in an auto forest, or a setting that it tried and left."""

    kind: str
    max_features: int
    min_samples_leaf: int
    max_depth: int | None
    trees: int
    share: float  # of the model
    loss: float  # the mean squared error of its own out-of-bag answers, over that of a constant


class Boosted(NamedTuple):
    forest: _core.Forest  # of regression trees, whose mean is a score
    bagging: Bagging


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """It is replaced whole, so a failed fit leaves the earlier model. Its parts are checked to agree."""

    forest: _core.Forest
    schema: Schema
    classes: Classes | None
    max_features: int
    n_outputs: int = field(init=False)
    timeline: Timeline | None = None  # of a survival forest

    # From the trees' mean to the answer. `threshold` is one that was tuned.
    calibration: Calibration | None = None
    calibrated_hard: bool = False  # whether it was learned from hard votes
    threshold: float | None = None
    # Of an auto forest: a second forest, which feeds the calibration; derived features; and what it chose.
    boosted: Boosted | None = None
    calendar: Calendar = ()
    recipe: tuple[Ingredient, ...] = ()

    # The rest ties the trees to their training rows. `bagging` redraws those, if it is known how.
    bagging: Bagging | None = None
    out_of_bag: OutOfBag | None = None
    fingerprint: tuple[int, int] | None = None  # of X and of y
    leaf_rows: _core.LeafRows | None = None
    isolation: Isolation | None = None

    def __post_init__(self) -> None:
        n_features, n_outputs, n_classes = self.forest.shape()
        object.__setattr__(self, "n_outputs", n_outputs)
        if (n_features, n_classes) != (
            self.schema.n_features + len(self.calendar),
            [len(labels) for labels in self.classes or ()],
        ):
            raise ValueError("the trees do not match the columns and classes")
        if self.bagging is not None and len(self.bagging.seeds) != len(self.forest):
            raise ValueError("the trees do not match their seeds")

    @property
    def forests(self) -> list[_core.Forest]:
        return [self.forest] if self.boosted is None else [self.forest, self.boosted.forest]

    def encode(self, X: Any) -> Matrix:
        """The user's X as the trees read it."""
        return with_calendar(self.schema.encode(X), self.calendar)

    def answer(self, *means: Floats) -> Floats:
        """Probabilities or numbers, from the mean value of each of `forests`."""
        return means[0] if self.calibration is None else self.calibration.apply(*means)

    def check_voting(self, hard: bool) -> None:
        if self.calibration is not None and hard != self.calibrated_hard:
            raise ValueError(
                "voting has changed since the calibration was learned from the votes: fit again."
            )

    def predict(self, matrix: Matrix, threads: int, hard: bool = False) -> Floats:
        if self.calibration is None:
            return self.forest.predict(matrix, threads, hard)
        self.check_voting(hard)
        return self.answer(*(forest.predict(matrix, threads, hard) for forest in self.forests))

    def importances(self) -> Floats:
        """Each column's share of the decrease in impurity."""
        if not (self.recipe or self.calendar):
            return self.forest.importances()
        boosting = sum(part.share for part in self.recipe if part.kind == "boosted")
        shares = (1 - boosting) * self.forest.importances() + boosting * self.forests[-1].importances()
        columns = [*range(self.schema.n_features), *(feature for feature, _ in self.calendar)]
        return np.bincount(columns, shares) / (shares.sum() or 1)

    def with_trees(self, forest: _core.Forest) -> Fitted:
        """Other trees for the same columns and classes, tied to no rows."""
        return Fitted(
            forest=forest,
            schema=self.schema,
            classes=self.classes,
            max_features=self.max_features,
            timeline=self.timeline,
        )

    def is_like(self, other: Fitted) -> bool:
        """Whether both read the same columns and predict the same classes."""
        labels = [[classes.tolist() for classes in fitted.classes or ()] for fitted in (self, other)]
        same_columns = self.schema is other.schema or self.schema == other.schema
        return same_columns and self.n_outputs == other.n_outputs and labels[0] == labels[1]

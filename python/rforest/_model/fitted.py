"""All that an estimator learns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from rforest import _core
from rforest._data.outcomes import Timeline
from rforest._data.table import Schema
from rforest._data.targets import Classes
from rforest._spec import Bagging, Floats


class OutOfBag(NamedTuple):
    values: Floats  # rows x value; NaN for a row that no tree left out
    score: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """It is replaced whole, so a failed fit leaves the earlier model. Its parts are checked to agree."""

    forest: _core.Forest
    schema: Schema
    classes: Classes | None
    max_features: int
    n_outputs: int = field(init=False)
    timeline: Timeline | None = None  # of a survival forest

    # The rest ties the trees to their training rows. `bagging` redraws those, if it is known how.
    bagging: Bagging | None = None
    out_of_bag: OutOfBag | None = None
    fingerprint: tuple[int, int] | None = None  # of X and of y
    leaf_rows: _core.LeafRows | None = None

    def __post_init__(self) -> None:
        n_features, n_outputs, n_classes = self.forest.shape()
        object.__setattr__(self, "n_outputs", n_outputs)
        if (n_features, n_classes) != (
            self.schema.n_features,
            [len(labels) for labels in self.classes or ()],
        ):
            raise ValueError("the trees do not match the columns and classes")
        if self.bagging is not None and len(self.bagging.seeds) != len(self.forest):
            raise ValueError("the trees do not match their seeds")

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

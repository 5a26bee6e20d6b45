"""The stages of a fit, as records: `Training` (checked data) -> `Plan` (what to grow) -> `Fitted`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from rforest._spec import Bagging, Compressed, Floats, Indices, LeafTargets, Matrix, Settings, Task
from rforest._targets import Classes, Targets

if TYPE_CHECKING:
    from rforest._core import Forest, Table
    from rforest._input import Schema


class Training(NamedTuple):
    """Checked training data. It depends on no parameter but `categorical_features` and `warm_start`."""

    matrix: Matrix
    schema: Schema
    targets: Targets
    weights: Floats | None = None  # `sample_weight` alone
    groups: Any = None  # for a sampler
    X: Any = None  # as the user gave it, for a sampler

    def by_row(self) -> Matrix:
        """The matrix to predict on."""
        return self.schema.encode(self.X) if isinstance(self.matrix, Compressed) else self.matrix


class Plan(NamedTuple):
    """The trees to grow, with every parameter resolved and every seed drawn."""

    targets: Targets
    settings: Settings
    bagging: Bagging

    def task(
        self, table: Table, rows: Indices | None = None, leaf_budgets: Sequence[int] | None = None
    ) -> Task:
        targets = self.targets
        return Task(table, targets.values, targets.n_classes, self.settings, self.bagging, rows, leaf_budgets)


class OutOfBag(NamedTuple):
    values: Floats  # rows x value; NaN for a row that no tree left out
    score: float


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that an estimator learns. It is replaced whole, so a failed fit leaves the earlier model."""

    forest: Forest
    schema: Schema
    classes: Classes | None
    n_outputs: int
    max_features: int
    # Redraws each tree's rows. None if the trees were not all drawn in one known way.
    bagging: Bagging | None = None
    out_of_bag: OutOfBag | None = None
    # Of X and of y, by which out-of-bag inspection knows the training data.
    fingerprint: tuple[int, int] | None = None
    leaf_targets: LeafTargets | None = None
    # Attributes that are built on first use, such as `tree_`. Never saved.
    views: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def with_trees(self, forest: Forest) -> Fitted:
        """Other trees for the same columns and classes. What tied the old ones to their rows is dropped."""
        return replace(
            self, forest=forest, bagging=None, out_of_bag=None, fingerprint=None, leaf_targets=None
        )

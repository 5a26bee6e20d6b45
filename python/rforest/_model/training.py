"""The checked data of a fit, and the plan of its trees."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rforest import _core
from rforest._data.table import Schema
from rforest._data.targets import Targets
from rforest._spec import Bagging, Compressed, Floats, Indices, Matrix, Settings, Task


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

    def table(self, threads: int) -> _core.Table:
        return _core.Table(self.matrix, self.schema.categorical, threads)

    def fingerprint(self, threads: int) -> tuple[int, int]:
        return _core.fingerprint(self.matrix, self.targets.fingerprinted(), threads, by_column=True)


class Plan(NamedTuple):
    """The trees to grow, with every parameter resolved and every seed drawn."""

    targets: Targets
    settings: Settings
    bagging: Bagging

    def task(
        self, table: _core.Table, rows: Indices | None = None, leaf_budgets: Sequence[int] | None = None
    ) -> Task:
        targets = self.targets
        return Task(table, targets.values, targets.n_classes, self.settings, self.bagging, rows, leaf_budgets)

    def grow(
        self, data: Training, threads: int, progress: Callable[[int], object] | None = None
    ) -> _core.Forest:
        return _core.grow([self.task(data.table(threads))], threads, progress)[0][0]

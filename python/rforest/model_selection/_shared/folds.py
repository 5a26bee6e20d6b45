"""The data of one split, prepared once for all candidates."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._data.rows import take_rows
from rforest._data.targets import Targets, encode_labels
from rforest._data.weights import check_sample_weight
from rforest._model.training import Training
from rforest._spec import Compressed, Floats, Indices, Matrix
from rforest.base import clone
from rforest.metrics._inputs import read_weights
from rforest.model_selection._study import Study


class Whole:
    """All the rows, checked."""

    def __init__(self, study: Study, threads: int) -> None:
        self.study, self.threads = study, threads
        self.data = self.prepare(study.X, study.y, study.fit_params.get("sample_weight"))
        # A split that lacks some labels numbers the others differently, and must not learn of the missing.
        columns = self.data.schema.special.values()
        self._numbered = any(column.has_labels or column.edges for column in columns)

    def prepare(self, X: Any, y: Any, weights: Any) -> Training:
        """By a copy, since the estimator may be fitted already and have a warm start."""
        with self.study.table.in_parts():
            data: Training = clone(self.study.estimator)._prepare(X, y, weights)
        return data

    def can_lend_table(self, rows: Indices) -> bool:
        """Whether trees on these rows of `table` are those of a table of their own."""
        if self._numbered or not len(rows):
            return False
        # A sparse column is read by its stored rows, each of which stands for one row of the sample.
        return not isinstance(self.data.matrix, Compressed) or bool(np.bincount(rows).max() == 1)

    @cached_property
    def table(self) -> _core.Table:
        return self.data.table(self.threads)


class Fold:
    """A split's training data. Trees grow on `table`, whose `rows` are those of `data.targets`."""

    def __init__(self, whole: Whole, index: int) -> None:
        self.whole, self.index, self.study = whole, index, whole.study
        self.train = self.study.splits[index][0]
        self.rows: Indices | None = None
        if self.study.out_of_bag:
            self.data, self.table = whole.data, whole.table
        elif whole.can_lend_table(self.train):
            weights = check_sample_weight(take_rows(whole.data.weights, self.train), len(self.train))
            # Without X, and with a matrix of other rows: good for a plan, but not for a sampler.
            self.data = whole.data._replace(targets=self._own_targets(), weights=weights, X=None)
            self.table, self.rows = whole.table, self.train
        else:
            self.data = self._prepare()
            self.table = self.data.table(whole.threads)

    def _own_targets(self) -> Targets:
        values, classes = self.whole.data.targets
        if classes is None:
            return self.whole.data.targets._replace(values=values[self.train])
        codes, present = encode_labels(values[self.train], len(self.train))
        return Targets(
            codes, tuple(labels[kept] for labels, kept in zip(classes, present or (), strict=True))
        )

    def _prepare(self) -> Training:
        X, y, weights = (
            take_rows(part, self.train) for part in (self.study.X, self.study.y, self.whole.data.weights)
        )
        return self.whole.prepare(X, y, weights)

    @cached_property
    def complete(self) -> Training:
        """What a separate fit prepares."""
        return self._prepare() if self.data.X is None else self.data

    @cached_property
    def sides(self) -> list[Side]:
        return [Side(self, name, rows) for name, rows in self.study.sides(self.index).items()]

    def renumber(self, labels: NDArray[Any]) -> NDArray[Any]:
        """From the fold's class numbers to those of all the rows, in the narrowest type. For one output."""
        return self._class_places.take(labels.astype(np.intp, copy=False))

    @cached_property
    def _class_places(self) -> NDArray[Any]:
        codes = self.whole.data.targets.values[:, 0]
        return np.flatnonzero(np.bincount(codes[self.train])).astype(np.min_scalar_type(codes.max()))


class Side:
    """Rows to score. It does not refer to its fold, so that the fold's table is freed promptly."""

    def __init__(self, fold: Fold, name: str, rows: Indices) -> None:
        study, whole = fold.study, fold.whole.data
        self.name, self._schema, self._table = name, fold.data.schema, study.table
        self.X, self.y = take_rows(study.X, rows), take_rows(study.y, rows)
        self.targets = whole.targets._replace(values=whole.targets.values[rows])
        self.given_weights = None if whole.weights is None else study.score_weights(rows)

    @cached_property
    def matrix(self) -> Matrix:
        with self._table.in_parts():
            return self._schema.encode(self.X)

    def matrix_of(self, rows: Indices) -> Matrix:
        if isinstance(self.matrix, Compressed):
            return self._schema.encode(take_rows(self.X, rows))
        return self.matrix[rows]

    @cached_property
    def weights(self) -> Floats | None:
        return read_weights(self.given_weights, len(self.targets.values))

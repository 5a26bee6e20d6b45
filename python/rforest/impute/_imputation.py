"""All that an imputer learns, to and from the values of a saved model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rforest import _core
from rforest._data.table import Schema
from rforest._data.table.cells import code_objects
from rforest._data.table.schema import naming
from rforest._format.keys import take
from rforest._format.learned import Learned, check_array
from rforest._spec import Floats
from rforest.impute._filler import Filler, is_classified, is_known


@dataclass(frozen=True, eq=False)
class Imputation:
    schema: Schema
    fillers: tuple[Filler, ...]  # in the order in which they fill
    errors: Floats  # for each feature
    curve: Floats  # for each round, the mean error of the features with gaps

    def to_learned(self) -> Learned:
        fillers = [
            {
                "feature": filler.feature,
                "start": filler.start,
                "step": filler.step,
                "points": filler.points,
                "examples": filler.examples,
                "forests": len(filler.forests),
            }
            for filler in self.fillers
        ]
        forests = tuple(forest for filler in self.fillers for forest in filler.forests)
        return Learned(self.schema, {"fillers": fillers, "errors": self.errors, "curve": self.curve}, forests)

    @classmethod
    def from_learned(cls, learned: Learned) -> Imputation:
        listed, errors, curve = take(learned.values, "values", "fillers errors curve")
        schema, forests = learned.schema, list(reversed(learned.forests))
        check_array(errors, "errors", np.float64, schema.n_features)
        check_array(curve, "curve", np.float64, None)
        fillers = tuple(_read_filler(data, schema, forests) for data in listed)
        if forests or len({filler.feature for filler in fillers}) < len(fillers):
            raise ValueError("the forests do not match the columns")
        return cls(schema, fillers, errors, curve)


def _read_filler(data: Any, schema: Schema, forests: list[_core.Forest]) -> Filler:
    feature, start, step, points, examples, n_forests = take(
        data, "a filler", "feature start step points examples forests"
    )
    column, own = schema.columns[feature], [forests.pop() for _ in range(n_forests)]
    classifies = is_classified(column)
    if classifies or column.edges or points is not None or examples is not None:
        check_array(examples, "examples", None, len(check_array(points, "points", np.float64, None)))
    if not (
        type(feature) is int
        and feature >= 0
        and column.kind != "empty"
        and is_known(np.array([float(start), float(step)])).all()
        and (points is None or (len(points) and is_known(points).all() and (np.diff(points) > 0).all()))
        and all(
            forest.shape() == (schema.n_features, 1, [len(points)] if classifies else []) for forest in own
        )
    ):
        raise ValueError(f"the filler of column {feature!r:.20} has parts that do not fit")
    if column.has_labels and examples.dtype == object:
        with naming(schema.names, feature):
            column.encode(code_objects(examples.tolist()))  # refuses what the column cannot have held
    return Filler(feature, classifies, float(start), float(step), points, examples, *own)

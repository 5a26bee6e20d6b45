"""What lies between a forest and its answers, to and from the keys of format 2."""

from __future__ import annotations

from typing import Any

import numpy as np

from rforest import _core
from rforest._data.table import Schema
from rforest._format.bagging import bagging_keys, read_bagging
from rforest._format.checks import is_array, is_count, is_number, require
from rforest._format.keys import take
from rforest._model.calibration import Calibration
from rforest._model.fitted import Boosted, Fitted, Ingredient
from rforest._model.threads import thread_count

_INGREDIENT = "kind max_features min_samples_leaf max_depth trees share loss"


def decision_keys(fitted: Fitted) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    if fitted.calibration is not None:
        slopes, intercepts, floor, bounds = fitted.calibration
        keys["calibration"] = {
            "slopes": slopes,
            "intercepts": intercepts,
            "floor": floor,
            "bounds": bounds,
            "hard": fitted.calibrated_hard,
        }
    if fitted.threshold is not None:
        keys["threshold"] = fitted.threshold
    if fitted.boosted is not None:
        trees = np.frombuffer(fitted.boosted.forest.to_bytes(thread_count(None)), np.uint8)
        keys["boosted"] = {"trees": trees, "bagging": bagging_keys(fitted.boosted.bagging)}
    if fitted.calendar:
        keys["calendar"] = fitted.calendar
    if fitted.recipe:
        keys["recipe"] = [dict(zip(_INGREDIENT.split(), part, strict=True)) for part in fitted.recipe]
    return keys


def read_decision(data: Any, forest: _core.Forest, schema: Schema) -> dict[str, Any]:
    """Fields of `Fitted`."""
    calibration, threshold, boosted, calendar, recipe = take(
        data, "decision", "", "calibration threshold boosted calendar recipe"
    )
    n_features, n_outputs, n_classes = forest.shape()
    width = sum(n_classes) or 1
    require(
        n_outputs == 1 and (threshold is None or (n_classes == [2] and is_number(threshold, 0, 1))),
        "decision",
    )
    fields = {
        "threshold": threshold,
        "calendar": _calendar(calendar or (), schema),
        "recipe": tuple(map(_ingredient, recipe or ())),
    }
    if boosted is not None:
        trees, bagging = take(boosted, "boosted", "trees bagging")
        require(is_array(trees, np.uint8, None) and calibration is not None, "boosted")
        scorer = _core.Forest.from_bytes(trees.tobytes(), thread_count(None))
        require(scorer.shape() == (n_features, 1 if width == 2 else width, []), "boosted")
        fields["boosted"] = Boosted(scorer, read_bagging(bagging, len(scorer)))
    if calibration is not None:
        slopes, intercepts, floor, bounds, hard = take(
            calibration, "calibration", "slopes intercepts floor bounds hard"
        )
        require(
            is_array(slopes, np.float64, 1 + bool(n_classes) + (boosted is not None))
            and is_array(intercepts, np.float64, width)
            and np.isfinite([*slopes, *intercepts]).all()
            and (is_number(floor, 1e-9, 1) if n_classes else floor is None)
            and (
                bounds is None
                or (len(bounds) == 2 and is_number(bounds[0]) and is_number(bounds[1], bounds[0]))
            )
            and isinstance(hard, bool),
            "calibration",
        )
        fields |= {
            "calibration": Calibration(
                slopes=slopes, intercepts=intercepts, floor=floor, bounds=bounds and tuple(bounds)
            ),
            "calibrated_hard": hard,
        }
    return fields


def _calendar(data: Any, schema: Schema) -> tuple[Any, ...]:
    for feature, part in data:
        is_date = is_count(feature) and schema.special[feature].kind == "instant"
        require(is_date and part in ("time of day", "day of week", "day of year"), "calendar")
    return tuple(map(tuple, data))


def _ingredient(data: Any) -> Ingredient:
    kind, max_features, leaf, depth, trees, share, loss = take(data, "recipe", _INGREDIENT)
    counts = max_features, leaf, 0 if depth is None else depth, trees
    require(
        isinstance(kind, str) and all(map(is_count, counts)) and is_number(share, 0, 1) and is_number(loss),
        "recipe",
    )
    return Ingredient(kind, max_features, leaf, depth, trees, share, loss)

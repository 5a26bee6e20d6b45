"""What each parameter may be, as one table, and what its fractions and aliases resolve to."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from rforest._data.table import Schema
from rforest._data.targets import Targets
from rforest._spec import Settings
from rforest.exceptions import InvalidParameterError
from rforest.metrics._scorers import is_scoring_name

# No count of rows, nodes or levels reaches this, so a larger limit means the same.
_UNREACHABLE = 2**31 - 1

CLASSIFICATION_CRITERIA = {"gini": "gini", "entropy": "entropy", "log_loss": "entropy"}
REGRESSION_CRITERIA = {
    "squared_error": "squared_error",
    "absolute_error": "absolute_error",
    "poisson": "poisson",
    "friedman_mse": "squared_error",
    "mse": "squared_error",
    "mae": "absolute_error",
}
CRITERIA: dict[str, Any] = CLASSIFICATION_CRITERIA | REGRESSION_CRITERIA


class Kind(NamedTuple):
    """A set of values. A parameter's rule is a list of kinds, any of which will do."""

    description: str
    holds: Callable[[Any], bool]


Rules = Mapping[str, list[Kind]]


def is_whole(value: object) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def _is_real(value: object) -> bool:
    return type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))


def whole(least: int, most: float = math.inf) -> Kind:
    description = f"an int >= {least}" if most == math.inf else f"an int from {least} to {most}"
    return Kind(description, lambda value: is_whole(value) and least <= value <= most)


def number(interval: str, holds: Callable[[Any], bool]) -> Kind:
    return Kind(f"a number in {interval}", lambda value: _is_real(value) and holds(value))


def fraction(interval: str, holds: Callable[[Any], bool]) -> Kind:
    return Kind(
        f"a float in {interval}", lambda value: _is_real(value) and not is_whole(value) and holds(value)
    )


def words(*allowed: str) -> Kind:
    return Kind(", ".join(map(repr, allowed)), lambda value: isinstance(value, str) and value in allowed)


def _is_collection(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, (str, bytes)) and getattr(value, "ndim", 1) > 0


def are_quantiles(value: Any) -> bool:
    levels = value if _is_collection(value) else [value[()] if isinstance(value, np.ndarray) else value]
    return len(levels) > 0 and all(_is_real(level) and 0 <= level <= 1 for level in levels)


_NONE = Kind("None", lambda value: value is None)
_BOOL = Kind("a bool", lambda value: isinstance(value, (bool, np.bool_)))
_UP_TO_ALL = fraction("(0, 1]", lambda value: 0 < value <= 1)
_NOT_NEGATIVE = number("[0, inf)", lambda value: 0 <= value < math.inf)
_CLASS_WEIGHTS = Kind("a dict, a list of dicts", lambda value: isinstance(value, (dict, list)))
_SPLITTER = Kind(
    "a splitter", lambda value: hasattr(value, "split") and not isinstance(value, (str, bytes, type))
)

_SCORING_NAME = Kind("a scoring name", is_scoring_name)

RULES: Rules = {
    "splitter": [words("best", "random")],
    "max_depth": [whole(1), _NONE],
    "min_samples_split": [whole(2), _UP_TO_ALL],
    "min_samples_leaf": [whole(1), fraction("(0, 1)", lambda value: 0 < value < 1)],
    "min_weight_fraction_leaf": [number("[0, 0.5]", lambda value: 0 <= value <= 0.5)],
    "max_features": [whole(1), _UP_TO_ALL, words("sqrt", "log2", "auto"), _NONE],
    "max_leaf_nodes": [whole(2), _NONE],
    "min_impurity_decrease": [_NOT_NEGATIVE],
    "ccp_alpha": [_NOT_NEGATIVE],
    "monotonic_cst": [Kind("a list or dict of -1, 0 and 1", _is_collection), _NONE],
    "categorical_features": [Kind("a list of columns, a mask", _is_collection), words("from_dtype"), _NONE],
    "class_weight": [_CLASS_WEIGHTS, words("balanced"), _NONE],
    "random_state": [
        whole(0, 2**32 - 1),
        _NONE,
        Kind("a numpy RandomState", lambda value: isinstance(value, np.random.RandomState)),
    ],
    "n_estimators": [whole(1, _UNREACHABLE)],
    "bootstrap": [_BOOL],
    "max_samples": [
        whole(1, _UNREACHABLE),
        fraction("(0, inf)", lambda value: 0 < value < math.inf),
        words("sqrt"),
        _NONE,
    ],
    "sampler": [_SPLITTER, Kind("a list of index arrays", _is_collection), _NONE],
    "oob_score": [_BOOL, _SCORING_NAME, Kind("a function of (y_true, y_pred)", callable)],
    "voting": [words("soft", "hard")],
    "calibrate": [_BOOL],
    "threshold": [
        number("[0, 1]", lambda value: 0 <= value <= 1),
        _SCORING_NAME,
        Kind("a scorer", callable),
        _NONE,
    ],
    "default_quantiles": [Kind("a number in [0, 1], a list of them", are_quantiles), words("mean")],
    "effort": [number("[0.1, 100]", lambda value: 0.1 <= value <= 100)],
    "n_jobs": [Kind("an int other than 0", lambda value: is_whole(value) and value != 0), _NONE],
    "verbose": [whole(0), _BOOL],
    "warm_start": [_BOOL],
    "sparse_output": [_BOOL],
    "low_memory": [_BOOL],
}
CLASSIFIER_RULES: Rules = {**RULES, "criterion": [words(*CLASSIFICATION_CRITERIA)]}
REGRESSOR_RULES: Rules = {**RULES, "criterion": [words(*REGRESSION_CRITERIA)]}
FOREST_CLASSIFIER_RULES: Rules = {
    **CLASSIFIER_RULES,
    "class_weight": [_CLASS_WEIGHTS, words("balanced", "balanced_subsample"), _NONE],
    "max_samples": [
        Kind("a dict", lambda value: isinstance(value, dict)),
        words("balanced"),
        *RULES["max_samples"],
    ],
}


def check_param(rules: Rules, owner: type, name: str, value: object) -> None:
    """Refuse a value that the estimator class `owner` cannot take. A subclass's own parameters pass."""
    kinds = rules.get(name)
    if kinds is None:
        return
    for kind in kinds:
        if kind.holds(value):
            return
    *others, last = (kind.description for kind in kinds)
    allowed = f"{', '.join(others)} or {last}" if others else last
    raise InvalidParameterError(
        f"The {name!r} parameter of {owner.__name__} must be {allowed}. Got {reprlib.repr(value)} instead."
    )


def check_count(name: str, value: Any, least: int = 0) -> None:
    """The same for a function's argument that counts something."""
    kind = whole(least, _UNREACHABLE)
    if not kind.holds(value):
        raise ValueError(f"{name} must be {kind.description}; got {reprlib.repr(value)}.")


def resolve_settings(model: Any, schema: Schema, targets: Targets) -> Settings:
    """How each tree of `model` grows on this data. The parameters have passed `check_param`."""
    n_rows = len(targets.values)
    criterion = CRITERIA[model.criterion]
    if criterion == "poisson":
        _check_counts(targets)
    least_in_leaf = _row_count(model.min_samples_leaf, n_rows)
    return Settings(
        criterion,
        model.splitter == "random",
        min(
            feature_count(model.max_features, schema.n_features, targets.classes is not None),
            schema.n_features,
        ),
        _limit(model.max_depth),
        _limit(model.max_leaf_nodes),
        min(max(_row_count(model.min_samples_split, n_rows), 2 * least_in_leaf), _UNREACHABLE),
        least_in_leaf,
        float(model.min_weight_fraction_leaf),
        float(model.min_impurity_decrease),
        float(model.ccp_alpha),
        None if model.monotonic_cst is None else _directions(model.monotonic_cst, schema, targets),
    )


def feature_count(max_features: Any, n_features: int, classifying: bool) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        if max_features == "log2":
            return max(1, n_features.bit_length() - 1)
        return math.isqrt(n_features) if max_features == "sqrt" or classifying else n_features
    return int(max_features) if is_whole(max_features) else max(1, int(max_features * n_features))


def _limit(count: int | None) -> int | None:
    return None if count is None else min(int(count), _UNREACHABLE)


def _row_count(count_or_fraction: Any, n_rows: int) -> int:
    if is_whole(count_or_fraction):
        return min(int(count_or_fraction), _UNREACHABLE)
    return int(math.ceil(count_or_fraction * n_rows))  # noqa: RUF046  (numpy's floats ceil to Any)


def _check_counts(targets: Targets) -> None:
    if (least := targets.values.min()) < 0:
        raise ValueError(
            f"Some value(s) of y are negative, such as {least}, which Poisson regression cannot fit."
        )
    if not targets.values.any():
        raise ValueError("Sum of y is not positive, which Poisson regression needs.")


def _directions(constraints: Any, schema: Schema, targets: Targets) -> list[int]:
    if targets.values.shape[1] > 1:
        raise ValueError("monotonic_cst is not supported with multiple outputs.")
    if targets.classes is not None and len(targets.classes[0]) > 2:
        raise ValueError(
            f"monotonic_cst is not supported with multiclass labels: y has {len(targets.classes[0])}."
        )
    names = schema.names or range(schema.n_features)
    given = np.asarray(constraints_by_position(constraints, schema), dtype=object)
    if given.shape != (schema.n_features,):
        raise ValueError(f"monotonic_cst has shape {given.shape}, but X has {schema.n_features} features.")
    for direction in given:
        if not isinstance(direction, (Real, np.bool_)) or direction not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must hold only -1, 0 or 1, but holds {direction!r}.")
    for column in schema.categorical:
        if given[column]:
            raise ValueError(
                f"monotonic_cst constrains column {names[column]!r}, whose categories have no order."
            )
    return [int(direction) for direction in given]


def constraints_by_position(constraints: Any, schema: Schema) -> Any:
    """`monotonic_cst` in column order, if it is a dict or a Series by column name."""
    names = schema.names or range(schema.n_features)
    if schema.names and hasattr(constraints, "iloc") and set(constraints.index) <= set(names):
        constraints = constraints.to_dict()
    if not isinstance(constraints, Mapping):
        return constraints
    if unknown := constraints.keys() - set(names):
        raise ValueError(f"monotonic_cst names columns that X does not have: {sorted(unknown, key=str)}.")
    return [constraints.get(name, 0) for name in names]

"""One weight for each row, from `sample_weight` and `class_weight`."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._data.targets import Classes, Targets
from rforest._spec import Floats

# Impurities multiply weights, so the largest is kept within 2**±100, where no product overflows.
_WIDEST_EXPONENT = 100


def check_sample_weight(sample_weight: Any, n_rows: int) -> Floats | None:
    """A private float64 copy, since a fitted forest redraws its samples from it."""
    if sample_weight is None:
        return None
    try:
        given = np.asanyarray(sample_weight)
        if given.dtype.kind in "cmM":
            raise TypeError(f"it holds {given.dtype}")
        weights: Floats = given.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"sample_weight must hold a real number for each row: {error}") from None
    if type(weights) is not np.ndarray:
        weights = np.asarray(np.ma.filled(weights, np.nan))
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {n_rows} rows: expected ({n_rows},)."
        )
    if not 0 <= weights.min() <= weights.max() < math.inf:
        row = np.flatnonzero(~((weights >= 0) & (weights < math.inf)))[0]
        raise ValueError(f"sample_weight must be finite and not negative, but row {row} is {weights[row]}.")
    return _in_safe_range(weights, "sample_weight")


def apply_class_weight(
    class_weight: Any, targets: Targets, weights: Floats | None, by_weight: bool
) -> Floats:
    """`weights` times each row's class weights. "balanced" evens out weights if `by_weight`, else rows."""
    assert targets.classes is not None
    n_outputs = len(targets.classes)
    if isinstance(class_weight, str) or (n_outputs == 1 and isinstance(class_weight, dict)):
        class_weight = [class_weight] * n_outputs
    elif isinstance(class_weight, dict) or len(class_weight) != n_outputs:
        raise ValueError(f"class_weight must be a list with a dict for each of the {n_outputs} outputs of y.")
    product = np.ones(len(targets.values))
    for wanted, labels, codes in zip(class_weight, targets.classes, targets.values.T, strict=True):
        if isinstance(wanted, str) and wanted in ("balanced", "balanced_subsample"):
            factors = _balanced(np.bincount(codes, weights if by_weight else None, len(labels)))
        else:
            factors = _looked_up(wanted, labels)
        product = _in_safe_range(product * factors.take(codes), "class_weight")
    return (
        product if weights is None else _in_safe_range(weights * product, "sample_weight times class_weight")
    )


def complete_class_weight(class_weight: Any, classes: Classes) -> Any:
    """The same weights with a key for every class, if no key is a stranger to `classes`."""
    dicts = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(dicts) != len(classes) or not all(isinstance(given, dict) for given in dicts):
        return class_weight
    completed = []
    for given, labels in zip(dicts, classes, strict=True):
        ones = {_key_for(label, given): 1 for label in labels}
        completed.append(ones | given if given.keys() <= ones.keys() else given)
    return completed if isinstance(class_weight, list) else completed[0]


def _balanced(totals: NDArray[Any]) -> Floats:
    factors = np.zeros(len(totals))
    np.divide(totals.sum(), len(totals) * totals, out=factors, where=totals > 0)
    return factors


def _looked_up(class_weight: Any, labels: NDArray[Any]) -> Floats:
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must map labels to weights, but holds {class_weight!r}.")
    for label, weight in class_weight.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise ValueError(f"class_weight must be finite and not negative, but gives {label!r} {weight!r}.")
    keys = [_key_for(label, class_weight) for label in labels]
    # A fold may lack a class and a dict may omit one, but both at once looks like a misspelt label.
    unweighted = [str(key) for key in keys if key not in class_weight]
    if unweighted and (unused := class_weight.keys() - set(keys)):
        raise ValueError(
            f"The classes [{', '.join(unweighted)}] are not in class_weight, and its keys "
            f"{sorted(unused, key=str)} are not classes of y. Correct the spelling; or, if these rows are "
            "a fold that lacks a class, give every class a weight."
        )
    return _in_safe_range(
        np.array([class_weight.get(key, 1) for key in keys], dtype=np.float64), "class_weight"
    )


def _key_for(label: Any, class_weight: dict[Any, Any]) -> Any:
    """As in scikit-learn, the key 1 also stands for the label "1"."""
    if (
        label not in class_weight
        and isinstance(label, str)
        and label.isdecimal()
        and int(label) in class_weight
    ):
        return int(label)
    return label


def _in_safe_range(weights: Floats, name: str) -> Floats:
    """Only ratios of weights shape a tree, and scaling by a power of two changes none."""
    largest = weights.max()
    if largest == 0:
        raise ValueError(f"{name} is zero for every row; at least one weight must be non-zero.")
    exponent = math.frexp(largest)[1]
    return weights if abs(exponent) <= _WIDEST_EXPONENT else np.ldexp(weights, -exponent)

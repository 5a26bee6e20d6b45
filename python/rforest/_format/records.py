"""The fitted record to and from the keys of format 2.

The keys here are the format. If a record changes, map it to and from these same keys.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rforest import _core
from rforest._data.outcomes import Timeline
from rforest._data.table import Schema
from rforest._format.keys import take
from rforest._model.fitted import Fitted, OutOfBag
from rforest._spec import Bagging


def to_keys(fitted: Fitted) -> dict[str, Any]:
    learned: dict[str, Any] = {
        "classes": fitted.classes,
        "n_outputs": fitted.n_outputs,
        "max_features": fitted.max_features,
    }
    if (bagging := fitted.bagging) is not None:
        learned["bagging"] = {
            "kind": bagging.kind,
            "n_rows": bagging.n_rows,
            "seeds": bagging.seeds,
            "size": bagging.size,
            "weights": bagging.weights,
            "balance_classes": bagging.balance_classes,
            "train": bagging.train,
            "test": bagging.test,
        }
    if fitted.out_of_bag is not None:
        learned["out_of_bag"] = {"values": fitted.out_of_bag.values, "score": fitted.out_of_bag.score}
    if fitted.fingerprint is not None:
        learned["fingerprint"] = fitted.fingerprint
    if fitted.leaf_rows is not None:
        targets, starts, ranks, shares = fitted.leaf_rows.arrays()
        learned["leaf_targets"] = {"targets": targets, "starts": starts, "ranks": ranks, "cumulative": shares}
    if fitted.timeline is not None:
        times, is_event, in_days = fitted.timeline
        learned["timeline"] = {"times": times, "is_event": is_event, "in_days": in_days}
    return learned


def from_keys(learned: Any, schema: Any, forest: _core.Forest) -> Fitted:
    classes, n_outputs, max_features, bagging, out_of_bag, fingerprint, leaves, timeline = take(
        learned,
        "fitted",
        "classes n_outputs max_features",
        "bagging out_of_bag fingerprint leaf_targets timeline",
    )
    _, outputs, n_classes = forest.shape()
    _require(_is_count(n_outputs) and n_outputs == outputs, "n_outputs")
    _require(_is_count(max_features), "max_features")
    _require(
        classes is None or (len(classes) and all(_is_array(own, None, None) for own in classes)), "classes"
    )
    _require(fingerprint is None or [*map(type, fingerprint)] == [int, int], "fingerprint")
    return Fitted(
        forest=forest,
        schema=_schema(schema),
        classes=classes,
        max_features=max_features,
        bagging=None if bagging is None else _bagging(bagging, len(forest)),
        out_of_bag=None if out_of_bag is None else _out_of_bag(out_of_bag, sum(n_classes) or outputs),
        fingerprint=fingerprint,
        leaf_rows=None if leaves is None else _leaf_rows(leaves, forest, outputs, timeline is not None),
        timeline=None if timeline is None else _timeline(timeline),
    )


def _schema(data: Any) -> Schema:
    *_, columns = take(data, "the schema", "n_features names gaps columns")
    for column in columns:
        take(column, "a column", "feature kind holds labels edges order other one_offs verbatim")
    return Schema.from_json(data)


def _bagging(data: Any, n_trees: int) -> Bagging:
    kind, n_rows, seeds, size, weights, balance_classes, train, test = take(
        data, "bagging", "kind n_rows seeds size weights balance_classes train test"
    )
    _require(
        kind in ("single", "all", "bootstrap", "subsample", "given")
        and _is_count(n_rows)
        and _is_count(size)
        and _is_array(seeds, np.uint32, n_trees)
        and (weights is None or _is_array(weights, np.float64, n_rows))
        and isinstance(balance_classes, bool | np.bool_)
        and all(
            sets is None or (len(sets) == n_trees and all(_is_array(rows, np.int64, None) for rows in sets))
            for sets in (train, test)
        ),
        "bagging",
    )
    return Bagging(
        kind=kind,
        n_rows=n_rows,
        seeds=seeds,
        size=size,
        weights=weights,
        balance_classes=balance_classes,
        train=train,
        test=test,
    )


def _out_of_bag(data: Any, width: int) -> OutOfBag:
    values, score = take(data, "out_of_bag", "values score")
    _require(_is_array(values, np.float64, None, width), "out_of_bag")
    return OutOfBag(values=values, score=score)


def _timeline(data: Any) -> Timeline:
    times, is_event, in_days = take(data, "timeline", "times is_event in_days")
    _require(
        _is_array(times, np.float64, None)
        and _is_array(is_event, bool, len(times))
        and is_event.any()
        and 0 <= times[0] <= times[-1] < np.inf
        and (times[:-1] < times[1:]).all()
        and isinstance(in_days, bool),
        "timeline",
    )
    return Timeline(times=times, is_event=is_event, in_days=in_days)


def _leaf_rows(data: Any, forest: _core.Forest, outputs: int, of_bags: bool) -> _core.LeafRows:
    """Prediction checks the numbers in the arrays, as it reads them."""
    targets, starts, ranks, cumulative = take(data, "leaf_targets", "targets starts ranks cumulative")
    _require(
        _is_array(targets, np.float64, outputs, None)
        and targets.size
        and _is_array(starts, np.uint32, forest.leaf_counts().sum() + len(forest))
        and _is_array(ranks, np.uint32, len(forest), outputs, None if of_bags else targets.shape[1])
        and _is_array(cumulative, np.float64, None)
        and len(cumulative) in (0, ranks.size),
        "leaf_targets",
    )
    return _core.LeafRows.from_arrays(
        forest, targets=targets, starts=starts, ranks=ranks, cumulative=cumulative
    )


def _require(sound: Any, key: str) -> None:
    if not sound:
        raise ValueError(f"the trees do not match its {key}")


def _is_count(value: Any) -> bool:
    return isinstance(value, int | np.integer) and 0 <= int(value) <= _core.MAX_ROWS


def _is_array(value: Any, dtype: Any, *shape: int | None) -> bool:
    """None stands for any type, or any length."""
    return (
        isinstance(value, np.ndarray)
        and (dtype is None or value.dtype == dtype)
        and value.ndim == len(shape)
        and all(wanted in (None, found) for wanted, found in zip(shape, value.shape, strict=True))
    )

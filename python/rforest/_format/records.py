"""The fitted record to and from the keys of format 2.

The keys here are the format. If a record changes, map it to and from these same keys.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rforest import _core
from rforest._data.outcomes import Timeline
from rforest._data.table import Schema
from rforest._format.bagging import bagging_keys, read_bagging
from rforest._format.checks import is_array, is_count, is_number, require
from rforest._format.decision import decision_keys, read_decision
from rforest._format.keys import take
from rforest._model.fitted import Errors, Fitted, OutOfBag
from rforest._model.isolation import Draws, Isolation


def to_keys(fitted: Fitted) -> dict[str, Any]:
    learned: dict[str, Any] = {
        "classes": fitted.classes,
        "n_outputs": fitted.n_outputs,
        "max_features": fitted.max_features,
    }
    if fitted.bagging is not None:
        learned["bagging"] = bagging_keys(fitted.bagging)
    if (out_of_bag := fitted.out_of_bag) is not None:
        learned["out_of_bag"] = {"values": out_of_bag.values, "score": out_of_bag.score}
        if (errors := out_of_bag.errors) is not None:
            learned["out_of_bag"]["errors"] = {
                "sizes": errors.sizes,
                "weights": errors.weights,
                "growth": errors.growth,
                "group_share": errors.group_share,
            }
    if decision := decision_keys(fitted):
        learned["decision"] = decision
    if fitted.fingerprint is not None:
        learned["fingerprint"] = fitted.fingerprint
    if fitted.leaf_rows is not None:
        targets, starts, ranks, shares = fitted.leaf_rows.arrays()
        learned["leaf_targets"] = {"targets": targets, "starts": starts, "ranks": ranks, "cumulative": shares}
    if (isolation := fitted.isolation) is not None:
        learned["isolation"] = {
            "max_samples": isolation.max_samples,
            "typical_path": isolation.typical_path,
            "offset": isolation.offset,
            "bagging": isolation.draws and bagging_keys(isolation.draws.bagging),
            "max_features": isolation.draws and isolation.draws.max_features,
        }
    if fitted.timeline is not None:
        times, is_event, in_days = fitted.timeline
        learned["timeline"] = {"times": times, "is_event": is_event, "in_days": in_days}
    return learned


def from_keys(learned: Any, schema: Any, forest: _core.Forest) -> Fitted:
    (
        classes,
        n_outputs,
        max_features,
        bagging,
        out_of_bag,
        fingerprint,
        leaves,
        decision,
        isolation,
        timeline,
    ) = take(
        learned,
        "fitted",
        "classes n_outputs max_features",
        "bagging out_of_bag fingerprint leaf_targets decision isolation timeline",
    )
    _, outputs, n_classes = forest.shape()
    require(is_count(n_outputs) and n_outputs == outputs, "n_outputs")
    require(is_count(max_features), "max_features")
    require(
        classes is None or (len(classes) and all(is_array(own, None, None) for own in classes)), "classes"
    )
    require(fingerprint is None or [*map(type, fingerprint)] == [int, int], "fingerprint")
    return Fitted(
        forest=forest,
        schema=(schema := read_schema(schema)),
        classes=classes,
        max_features=max_features,
        bagging=None if bagging is None else read_bagging(bagging, len(forest)),
        out_of_bag=None if out_of_bag is None else _out_of_bag(out_of_bag, sum(n_classes) or outputs),
        fingerprint=fingerprint,
        leaf_rows=None if leaves is None else _leaf_rows(leaves, forest, outputs, timeline is not None),
        timeline=None if timeline is None else _timeline(timeline),
        isolation=None if isolation is None else _isolation(isolation, forest),
        **({} if decision is None else read_decision(decision, forest, schema)),
    )


def read_schema(data: Any) -> Schema:
    *_, columns = take(data, "the schema", "n_features names gaps columns")
    for column in columns:
        take(column, "a column", "feature kind holds labels edges order other one_offs verbatim")
    return Schema.from_json(data)


def _out_of_bag(data: Any, width: int) -> OutOfBag:
    values, score, errors = take(data, "out_of_bag", "values score", "errors")
    require(
        is_array(values, np.float64, None, width) and (type(score) is not int or abs(score) < 2**63),
        "out_of_bag",
    )
    if errors is not None:
        sizes, weights, growth, share = take(errors, "errors", "sizes weights growth group_share")
        require(
            is_array(sizes, np.float64, None, width)
            and len(sizes)
            and (
                weights is None
                or (is_array(weights, np.float64, len(sizes)) and 0 < weights.min() <= weights.max() < np.inf)
            )
            and (growth is None or is_array(growth, np.float64, 2, width))
            and (share is None or is_number(share, 0, 1)),
            "errors",
        )
        errors = Errors(sizes=sizes, weights=weights, growth=growth, group_share=share)
    return OutOfBag(values=values, score=score, errors=errors)


def _timeline(data: Any) -> Timeline:
    times, is_event, in_days = take(data, "timeline", "times is_event in_days")
    require(
        is_array(times, np.float64, None)
        and is_array(is_event, bool, len(times))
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
    require(
        is_array(targets, np.float64, outputs, None)
        and targets.size
        and is_array(starts, np.uint32, forest.leaf_counts().sum() + len(forest))
        and is_array(ranks, np.uint32, len(forest), outputs, None if of_bags else targets.shape[1])
        and is_array(cumulative, np.float64, None)
        and len(cumulative) in (0, ranks.size),
        "leaf_targets",
    )
    return _core.LeafRows.from_arrays(
        forest, targets=targets, starts=starts, ranks=ranks, cumulative=cumulative
    )


def _isolation(data: Any, forest: _core.Forest) -> Isolation:
    max_samples, typical_path, offset, bagging, max_features = take(
        data, "isolation", "max_samples typical_path offset bagging max_features"
    )
    require(
        forest.shape()[1:] == (1, [])
        and is_count(max_samples)
        and type(typical_path) is type(offset) is float
        and 0 <= typical_path < np.inf
        and offset == offset
        and (bagging is None or is_count(max_features)),
        "isolation",
    )
    draws = None if bagging is None else Draws(read_bagging(bagging, len(forest)), max_features)
    return Isolation(int(max_samples), typical_path, offset, draws)

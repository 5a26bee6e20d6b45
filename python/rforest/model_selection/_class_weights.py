"""Lets a `class_weight` name a class that a split's training rows lack.

A fit takes a key that is no class, beside a class that has no key, for a misspelling. Only here are all the
classes known, so a dict whose keys are all real is given the other classes too.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from rforest._data.rows import count_rows
from rforest._data.targets import Classes, number_classes
from rforest._data.weights import complete_class_weight
from rforest._estimator import TreeModel
from rforest.model_selection._candidates import Candidate, configure
from rforest.model_selection._study import Study


def with_complete_class_weights(study: Study) -> Study:
    @cache
    def classes() -> Classes | None:
        return _classes_if_a_split_lacks_one(study)

    # Candidates that share a value must go on sharing it, since that is how they share work.
    completed: dict[int, Any] = {}

    def complete(name: str, value: Any) -> Any:
        if id(value) in completed:
            return completed[id(value)]
        if name.rpartition("__")[2] == "class_weight" and isinstance(value, dict | list):
            known = classes()
            completed[id(value)] = value if known is None else complete_class_weight(value, known)
        elif hasattr(value, "get_params") and not isinstance(value, type):
            given = _class_weights_in(value)
            changed = {key: new for key, old in given.items() if (new := complete(key, old)) is not old}
            completed[id(value)] = configure(value, changed) if changed else value
        return completed.get(id(value), value)

    candidates = [{name: complete(name, value) for name, value in each.items()} for each in study.candidates]
    return replace(study, estimator=complete("", study.estimator), candidates=candidates)


def _class_weights_in(estimator: Any) -> Candidate:
    """Those of rforest's models, also inside a pipeline, by their names for `set_params`."""
    parts = {"": estimator, **{f"{path}__": part for path, part in estimator.get_params().items()}}
    return {
        f"{path}class_weight": part.class_weight
        for path, part in parts.items()
        if isinstance(part, TreeModel)
    }


def _classes_if_a_split_lacks_one(study: Study) -> Classes | None:
    try:
        values, classes = number_classes(study.y, count_rows(study.X))
    except ValueError:
        return None  # the fits will say what is wrong
    for codes, labels in zip(values.T, classes or (), strict=True):
        if not all(np.bincount(codes[train], minlength=len(labels)).all() for train, _ in study.splits):
            return classes
    return None

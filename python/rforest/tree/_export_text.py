"""A tree as indented rules."""

from __future__ import annotations

from typing import Any

import numpy as np

from rforest._display.description import Description
from rforest._model.params import check_count
from rforest.tree._base import to_draw


class _Rules(Description):
    unnamed = "feature_{}"

    def outcome(self, node: int, show_weights: bool) -> str:
        numbers = ", ".join(map(self.number, np.concatenate(self.values(node, weighted=True))))
        if self.class_names is None:
            return f"value: [{numbers}]"
        return f"weights: [{numbers}] " * bool(show_weights) + f"class: {self.predicted_class(node)}"


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
    show_missing: bool | None = None,
) -> str:
    """The rules of a fitted tree, one line for each branch and each leaf.

    Parameters
    ----------
    decision_tree : a fitted tree, also one of a forest's `estimators_`
    feature_names, class_names : array-like or None
        By default the model's own columns and labels. `class_names` follows the order of `classes_`.
    max_depth : int or None
        The depth of the last splits to show; the root has depth 0.
    spacing : int
        How far each level is indented.
    decimals : int
        Places after the decimal point.
    show_weights : bool
        Whether each leaf of a classifier lists the weight of each class.
    show_missing : bool or None
        Whether to add "or missing" to the branch that takes missing values. By default, only for a column
        that had some at fit.
    """
    check_count("spacing", spacing, 1)
    check_count("decimals", decimals)
    if max_depth is not None:
        check_count("max_depth", max_depth)
    rules = _Rules(*to_draw(decision_tree), feature_names, class_names, decimals, show_missing)
    cut = None if max_depth is None else max_depth + 1
    lines = []

    def write(depth: int, text: str) -> None:
        lines.append(f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n")

    for place in rules.walk(cut):
        if place.parent is not None:
            subject, answers, missing_side = rules.question(place.parent)
            write(
                place.depth - 1,
                f"{subject} {answers[place.side]}" + " or missing" * (missing_side == place.side),
            )
        if rules.is_leaf(place.node):
            write(place.depth, rules.outcome(place.node, show_weights))
        elif place.depth == cut:
            write(place.depth, f"truncated branch of depth {rules.heights[place.node]}")
    return "".join(lines)

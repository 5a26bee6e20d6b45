"""A fitted tree in words, which the text, Graphviz and matplotlib exports all read."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest._data.table.values import spell
from rforest._display.text import feature_name, printable
from rforest._model.fitted import Fitted
from rforest._model.structure import LEAF, Tree
from rforest._spec import Floats


class Place(NamedTuple):
    """A node, and how a walk from the root got there."""

    node: int
    depth: int
    parent: Place | None = None
    side: int = 0  # 0 for a left child, 1 for a right child


class Question(NamedTuple):
    """What a split asks. A row goes left if `subject answers[0]` is true of it."""

    subject: str
    answers: tuple[str, str]
    missing_side: int | None  # None if there is nothing to add about missing values


class Description:
    """The nodes of one tree, with the names that the model or the caller gives."""

    unnamed = "x[{}]"
    at_most = "<="
    most_levels = 32

    def __init__(
        self,
        fitted: Fitted,
        criterion: str,
        feature_names: Any,
        class_names: Any,
        decimals: int,
        show_missing: bool | None,
    ) -> None:
        self.tree, self.schema, self.criterion, classes = (
            Tree(fitted),
            fitted.schema,
            criterion,
            fitted.classes,
        )
        self.decimals, self.show_missing = decimals, show_missing
        self.feature_names = None
        if feature_names is not None:
            self.feature_names = _read_names("feature_names", feature_names, self.schema.n_features)
        self.class_names: list[list[str]] | None = None
        if classes is not None:
            given: Any = classes
            if class_names is not None and not isinstance(class_names, bool):
                given = [class_names] if len(classes) == 1 else class_names
                if len(given) != len(classes):
                    raise ValueError(f"class_names needs a list for each of the {len(classes)} outputs.")
            self.class_names = [
                _read_names("class_names", names, len(labels))
                for names, labels in zip(given, classes, strict=True)
            ]

    def walk(self, max_depth: int | None) -> Iterator[Place]:
        """The nodes down to `max_depth`, each before its left and then its right subtree."""
        pending = [Place(0, 0)]
        while pending:
            yield (place := pending.pop())
            if not self.is_leaf(place.node) and place.depth != max_depth:
                for side, children in (1, self.tree.children_right), (0, self.tree.children_left):
                    pending.append(Place(int(children[place.node]), place.depth + 1, place, side))

    def is_leaf(self, node: int) -> bool:
        return bool(self.tree.children_left[node] == LEAF)

    def question(self, place: Place) -> Question:
        tree, node = self.tree, place.node
        feature, threshold = int(tree.feature[node]), float(tree.threshold[node])
        column = self.schema.columns[feature]
        if self.feature_names is None:
            subject = printable(feature_name(self.schema, feature, self.unnamed))
        else:
            subject = self.feature_names[feature]
        missing_side = int(not tree.missing_go_to_left[node])
        answers: tuple[str, str] | None
        if column.kind == "category":
            answers = self._level_answers(place, feature, missing_side)
        elif threshold == np.inf and missing_side == 1:
            answers = None
        elif column.kind == "boolean" and 0 <= threshold < 1:
            answers = "is False", "is True"
        else:
            if not column.is_plain:
                limit = printable(column.show(threshold))
            else:
                limit = repr(threshold) if tree.fine[node] else self.number(threshold)
            answers = f"{self.at_most} {limit}", f">  {limit}"
        if answers is None:
            answers = ("is not missing", "is missing") if missing_side else ("is missing", "is not missing")
            return Question(subject, answers, None)
        shown = feature in self._gaps if self.show_missing is None else self.show_missing
        return Question(subject, answers, missing_side if shown else None)

    @cached_property
    def _gaps(self) -> frozenset[int]:
        """The features that had missing values at fit.

        A converted or old model does not list them. But without any, a split sends them to its larger side.
        """
        if self.schema.gaps is not None:
            return self.schema.gaps
        tree, rows = self.tree, self.tree.n_node_samples
        unusual = (rows[tree.children_left] > rows[tree.children_right]) != tree.missing_go_to_left
        learned = (tree.children_left != LEAF) & (unusual | (tree.threshold == np.inf))
        return frozenset(tree.feature[learned].tolist())

    def _level_answers(self, place: Place, feature: int, missing_side: int) -> tuple[str, str] | None:
        """Names the side that unseen labels do not take, so that the rule is true of them too.

        Where none get here, it names the side with fewer levels. None if missing values go alone.
        """
        goes_right = self._levels_going_right(place.node, feature)
        possible = np.ones_like(goes_right)
        while place.parent is not None:
            if self.tree.feature[place.parent.node] == feature:
                possible &= self._levels_going_right(place.parent.node, feature) == place.side
            place = place.parent
        sides = np.flatnonzero(possible & ~goes_right), np.flatnonzero(possible & goes_right)
        if not len(sides[missing_side]):
            return None
        column = self.schema.columns[feature]
        others_get_here = column.other is not None and possible[-1]
        side = int(not goes_right[-1] if others_get_here else len(sides[1]) < len(sides[0]))
        levels = sides[side]
        labels = [self.level(spell(column.labels[level])) for level in levels[: self.most_levels]]
        if len(levels) > len(labels):
            labels.append(f"… {len(levels) - len(labels)} more")
        listed = "{" + ", ".join(labels) + "}"
        among, others = f"in {listed}", f"not in {listed}"
        return (others, among) if side else (among, others)

    def _levels_going_right(self, node: int, feature: int) -> NDArray[np.bool_]:
        """For each label, and last for all others. In format 1, a level without a place is missing."""
        column = self.schema.columns[feature]
        places = np.array(column.codes + ([] if column.other is None else [column.other]), np.float64)
        if (order := self.tree.level_orders.get(feature)) is not None:
            places = order.take(places.astype(np.intp), mode="clip")
        goes_right = places > self.tree.threshold[node]
        return np.where(np.isnan(places), not self.tree.missing_go_to_left[node], goes_right)

    def level(self, label: str) -> str:
        """Quoted where it could be misread in a list."""
        text = printable(label)
        return text if text and text == text.strip() and not set(text) & set(",{}") else f'"{text}"'

    def number(self, value: float) -> str:
        """With `decimals` places, or in scientific notation if those would hide or bury its digits."""
        ordinary = value == 0 or 10.0**-self.decimals <= abs(value) < 1e15
        return f"{value:.{self.decimals}{'f' if ordinary else 'e'}}"

    def values(self, node: int, weighted: bool = False) -> list[Floats]:
        """For each output, the predicted number, or the share or weight of each class."""
        scale = self.tree.weighted_n_node_samples[node] if weighted and self.class_names else 1
        outputs = zip(self.tree.value[node], self.tree.n_classes, strict=True)
        return [value[:count] * scale for value, count in outputs]

    def predicted_class(self, node: int) -> str:
        outputs = zip(self.class_names or (), self.values(node), strict=True)
        names = [names[value.argmax()] for names, value in outputs]
        return names[0] if len(names) == 1 else f"[{', '.join(names)}]"

    @cached_property
    def heights(self) -> list[int]:
        """The number of levels in each node's subtree."""
        left, right = self.tree.children_left.tolist(), self.tree.children_right.tolist()
        heights = [1] * len(left)
        for node in reversed(range(len(left))):
            if left[node] != LEAF:
                heights[node] += max(heights[left[node]], heights[right[node]])
        return heights


def _read_names(parameter: str, names: Any, count: int) -> list[str]:
    if isinstance(names, (str, bytes)) or not hasattr(names, "__iter__"):
        raise TypeError(f"{parameter} must be a list of names; got {names!r}.")
    texts = [printable(name) for name in names]
    if len(texts) != count:
        raise ValueError(f"{parameter} must contain {count} elements, got {len(texts)}.")
    return texts

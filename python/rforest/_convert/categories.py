"""scikit-learn's splits on sets of levels, as thresholds in one order of the levels.

A set is a threshold if its levels come before, or after, the other levels that can reach the node. The
order is the column's, so it has to suit every split on that column. Two levels always have such an order;
deep trees on many levels seldom do, and are refused.
"""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rforest._data.table import Schema
from rforest._data.table.column import EMPTY, Column
from rforest._data.table.values import Misread, label_of, read_value
from rforest._spec import Indices

Nodes: TypeAlias = dict[str, NDArray[Any]]


def convert_sets(model: Any, trees: Sequence[Any], arrays: list[Nodes], names: Any) -> dict[int, list[Any]]:
    """Rewrites the sets in `arrays`, the nodes of `trees`. Returns each column's levels in order."""
    if getattr(model, "is_categorical_", None) is None:
        return {}
    ordered = {}
    features = np.flatnonzero(model.is_categorical_).tolist()
    for feature, categories in zip(features, model._categorical_encoder.categories_, strict=True):
        levels = [level for level in categories.tolist() if level == level]
        order = _order_levels(trees, arrays, feature, len(levels))
        if order is None:
            _refuse(names[feature] if names else feature, "its sets of levels are not cuts in any one order")
        ordered[feature] = [levels[level] for level in order]
    for index, tree in enumerate(trees):
        if (arrays[index]["children_left"] != tree.children_left).any():
            arrays[index] = _in_preorder(arrays[index])
    return ordered


def _refuse(name: Hashable, reason: str) -> NoReturn:
    raise ValueError(
        f"rforest cannot represent this model's splits on the categorical column {name!r}: {reason}. Fit an "
        "rforest estimator on the same data, which reads categories itself, or encode the column as numbers "
        "before fitting in scikit-learn."
    )


def _order_levels(trees: Sequence[Any], arrays: list[Nodes], feature: int, count: int) -> Indices | None:
    """Finds the order and turns the splits into cuts in it. None if there is no such order.

    Levels share a rank until a split parts them. Either side may then come first: all later splits are on
    no more levels, so they lie within that rank or outside it, and a mirrored order suits them as well.
    """
    ranks, cuts = np.zeros(count, np.int64), []
    for tree, node, first, second in _widest_first(trees, feature, count):
        nodes = arrays[tree]
        if len(second) and not (len(first) and ranks[first].max() <= ranks[second].min()):
            first, second = second, first
            left, right = nodes["children_left"], nodes["children_right"]
            left[node], right[node] = right[node], left[node]
            nodes["missing_go_to_left"][node] ^= 1
        if len(second) and (overlap := ranks[first].max() - ranks[second].min()) >= 0:
            if overlap:
                return None
            ranks *= 2
            ranks[second] += 1
            ranks = np.unique(ranks, return_inverse=True)[1]
        cuts.append((nodes, node, second))
    order = np.argsort(ranks, kind="stable")
    places = np.argsort(order)
    for nodes, node, second in cuts:
        nodes["threshold"][node] = places[second].min() - 0.5 if len(second) else np.inf
    return order


def _widest_first(
    trees: Sequence[Any], feature: int, count: int
) -> Iterator[tuple[int, int, Indices, Indices]]:
    """Each split on the feature: its tree, its node, and the levels that reach its left and right child."""
    waiting = [(-count, tree, 0, np.arange(count)) for tree in range(len(trees))]
    states = [tree.__reduce__() for tree in trees]
    while waiting:
        _, tree, node, levels = heapq.heappop(waiting)
        record = states[tree][2]["nodes"][node]
        if record["left_child"] < 0:
            continue
        sides = levels, levels
        if record["feature"] == feature:
            goes_left = _goes_left(states[tree], node, levels)
            sides = levels[goes_left], levels[~goes_left]
            yield tree, node, *sides
        for child, side in zip((record["left_child"], record["right_child"]), sides, strict=True):
            heapq.heappush(waiting, (-len(side), tree, int(child), side))


def _goes_left(reduced: Any, node: int, levels: Indices) -> NDArray[np.bool_]:
    """Asks a stump made of that node, so that it does not matter how scikit-learn stores a set."""
    cls, (_, n_classes, n_outputs, n_levels), state = reduced
    nodes = state["nodes"][[node, -1, -1]]  # the last node is a leaf
    stump = cls(1, n_classes, n_outputs, n_levels[nodes["feature"][:1]])
    nodes["left_child"][0], nodes["right_child"][0], nodes["feature"][0] = 1, 2, 0
    stump.__setstate__({"max_depth": 1, "node_count": 3, "nodes": nodes, "values": state["values"][:3]})
    return np.asarray(stump.apply(levels[:, None].astype(np.float32)) == 1)


def _in_preorder(nodes: Nodes) -> Nodes:
    """The core numbers a left child first, so nodes whose children changed sides need new ids."""
    left, right = nodes["children_left"].tolist(), nodes["children_right"].tolist()
    order, waiting = [], [0]
    while waiting:
        order.append(node := waiting.pop())
        if left[node] >= 0:
            waiting += right[node], left[node]
    ids = np.append(np.argsort(order), -1)
    moved = {name: array[order] for name, array in nodes.items()}
    return moved | {name: ids[moved[name]] for name in ("children_left", "children_right")}


def schema_of(n_features: int, names: list[Hashable] | None, ordered: dict[int, list[Any]]) -> Schema:
    """Columns that read each level as its place, and any other value as missing, as scikit-learn does."""
    special = {}
    for feature, levels in ordered.items():
        name = names[feature] if names else feature
        try:
            special[feature] = column = _column_of(levels)
            strays = [level for place, level in enumerate(levels) if column.encode_value(level) != place]
        except Misread as error:
            _refuse(name, f"it {str(error).rstrip('.')}")
        if strays:
            _refuse(name, f"rforest reads its level {strays[0]!r} as missing or as another level")
    return Schema(n_features, names, special)


def _column_of(levels: list[Any]) -> Column:
    present = [(family, plain) for family, plain in map(read_value, levels) if family is not None]
    if not present:
        return EMPTY
    if len(present) < len(levels):
        raise Misread("has None as a level, which rforest reads as missing.")
    holds = tuple(sorted({family for family, _ in present}))
    return Column("ordered", holds, tuple(label_of(*value) for value in present))


def with_levels(rows: NDArray[Any], ordered: dict[int, list[Any]]) -> NDArray[Any]:
    """Probes as a user would give them: with the level at each cut, and again with any or an unseen one."""
    if not ordered:
        return rows
    table, random = np.concatenate([rows, rows]).astype(object), np.random.default_rng(0)
    for feature, levels in ordered.items():
        unseen = [max(levels) + "?"] if levels and isinstance(levels[0], str) else []
        choices = np.array([*levels, *unseen, np.nan], object)
        at_cut = np.nan_to_num(np.ceil(rows[:, feature] - 0.5), nan=-1).astype(np.intp)
        table[:, feature] = choices[np.append(at_cut, random.integers(len(choices), size=len(rows)))]
    return table

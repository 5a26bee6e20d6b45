"""The sum of a forest's leaves, with the same bits as in rforest.

A runtime's threads add trees in any order, which would round differently and so break ties differently.
`TreeEnsemble` therefore adds only whole votes. Otherwise it reports each tree's leaf, and an operator that
works from left to right adds those.

A split on labels compares their places in its tree's order, as in rforest. The places are looked up in a
table and appended to the features, so no split lists a set.

Both take memory for each row and tree, so the trees go in runs, one after the other.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._onnx.graph import Graph, Tensor

# A run has at most so many trees, and fewer if a row would hold more than so many numbers for them.
_RUN_TREES, _RUN_NUMBERS = 128, 512
# More than the names, attributes and small constants of a run take.
_RUN_BYTES = 4096

Arrays = dict[str, NDArray[Any]]


class Trees:
    def __init__(self, forest: _core.Forest, hard: bool) -> None:
        _, n_outputs, n_classes = forest.shape()
        self.count, self.width = len(forest), sum(n_classes) or n_outputs
        self._flattener = flattener = _core.Flattener(forest, hard)
        self.whole_votes, self._reordered = flattener.whole_votes, flattener.reordered
        # A leaf with a few of many classes lists just those.
        self._is_sparse = self.width > 4 * max(flattener.most_entries, 1)
        self._entries = max(flattener.most_entries, 1) if self._is_sparse else self.width
        numbers = len(self._reordered) + (0 if flattener.adds_in_any_order else self._entries)
        step = min(max(_RUN_NUMBERS // max(numbers, 1), 1), _RUN_TREES)
        self._runs = [(start, min(start + step, self.count)) for start in range(0, self.count, step)]

    def sizes(self) -> Iterator[int]:
        """For each run, a close upper bound of its bytes in the file. It takes the memory of one run."""
        levels = sum(length + 1 for _, length in self._reordered)
        for start, stop in self._runs:
            trees, table = self._flattener.flatten(start, stop)
            size = sum(map(_size, trees.values())) + len(trees["nodes_splits"])
            size += len(table["lengths"]) * self._entries * (12 if self._is_sparse else 8)
            yield size + 4 * levels * (stop - start) + _RUN_BYTES

    def add_up(self, features: Tensor) -> Tensor:
        """Rows x width."""
        levels, sums = self._levels(features) if self._reordered else None, None
        for start, stop in self._runs:
            if levels is None:
                matrix = _after(sums, features)
            else:
                places = features.graph.constant(
                    self._flattener.places(start, stop).reshape(-1, stop - start)
                )
                found = places.cast(np.float64).then("Gather", _after(sums, levels))
                matrix = features.graph.join([features, found.then("Flatten")])
            sums = self._add_run(sums, matrix, *self._flattener.flatten(start, stop))
        assert sums is not None
        return sums

    def _levels(self, features: Tensor) -> Tensor:
        """Rows x reordered features: where each level is in the table of places."""
        reordered, lengths = np.array(self._reordered).T
        codes, lengths = features.then("Gather", reordered, axis=1), lengths.astype(np.float64)
        known = codes.then("GreaterOrEqual", 0.0).then("Where", codes.then("Min", lengths - 1), lengths)
        return known.then("Add", np.cumsum(lengths + 1) - lengths - 1).cast(np.int64)

    def _add_run(self, sums: Tensor | None, matrix: Tensor, trees: Arrays, table: Arrays) -> Tensor:
        graph, at_once = matrix.graph, self._flattener.adds_in_any_order
        leaves = matrix.then(
            "TreeEnsemble",
            n_targets=self.width if at_once else len(trees["tree_roots"]),
            nodes_modes=np.zeros(len(trees["nodes_splits"]), np.uint8),  # all are "at most"
            **trees,
        )
        if at_once:
            return leaves if sums is None else sums + leaves
        if self.width == 1:
            return (
                graph.join([leaves] if sums is None else [sums, leaves]).then("CumSum", 1).columns(-1, 2**62)
            )
        if self._is_sparse:
            return self._scatter(graph, sums, leaves.cast(np.int64), table)
        rows = np.arange(len(table["lengths"])).repeat(table["lengths"])
        dense = np.zeros((len(table["lengths"]), self.width))
        dense[rows, table["indices"]] = table["numbers"]
        values = graph.add("Gather", dense, leaves.cast(np.int64))
        values = graph.join([values] if sums is None else [sums.then("Unsqueeze", [1]), values])
        return values.then("CumSum", 1).then("Gather", -1, axis=1)

    def _scatter(self, graph: Graph, sums: Tensor | None, rows: Tensor, table: Arrays) -> Tensor:
        """Short rows of the table are filled up with zeros for the first class."""
        listed = np.arange(max(table["lengths"].max(), 1)) < table["lengths"][:, None]
        indices, numbers = np.zeros(listed.shape, np.int32), np.zeros(listed.shape)
        indices[listed], numbers[listed] = table["indices"], table["numbers"]
        if sums is None:
            sums = graph.add("Expand", 0.0, rows.then("Shape", end=1).then("Concat", [self.width], axis=0))
        entries = (graph.add("Gather", part, rows).then("Flatten") for part in (indices, numbers))
        return sums.then("ScatterElements", *entries, axis=1, reduction="add")


def _after(sums: Tensor | None, tensor: Tensor) -> Tensor:
    """A copy that waits for `sums`. Otherwise onnxruntime may begin every run before it finishes one."""
    return tensor if sums is None else tensor.then("Slice", [0], sums.then("Shape", end=1), [0])


def _size(array: NDArray[Any]) -> int:
    """Protobuf writes a whole number as a tag, and then seven bits to a byte."""
    if array.dtype.kind == "f":
        return array.nbytes
    longer = (np.count_nonzero(array >> bits) for bits in range(7, 8 * array.itemsize, 7))
    return 2 * len(array) + int(sum(longer))

"""`to_onnx`: the whole model, and its answers from the sums of the trees."""

from __future__ import annotations

import math
from bisect import bisect_left
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from rforest._data.targets import Classes
from rforest._model.calibration import Calibration
from rforest._model.fitted import Fitted
from rforest._model.isolation import Isolation
from rforest._onnx.features import read_features
from rforest._onnx.graph import Graph, Tensor
from rforest._onnx.inputs import Inputs
from rforest._onnx.text import as_texts
from rforest._onnx.trees import Trees

MOST_BYTES = 2**31 - 1
# onnxruntime loads a tree by recursion, and overflows a stack of 8 MB between 11,000 and 15,000 levels.
MOST_DEPTH = 10_000
# More than the operators after the trees take, for each output.
_OUTPUT_BYTES = 4096
# A runtime's exp and log differ from numpy's in the last bits, and a calibrated probability by less than
# this share. One that equals the threshold must still reach it.
_ROUNDING = 1e-13


def to_onnx(name: str, fitted: Fitted, hard: bool, threshold: float | None) -> onnx.ModelProto:
    inputs = Inputs(fitted.schema)
    graph = Graph(name, inputs.names)
    graph.note("columns", inputs.described)
    features = read_features(graph, inputs, fitted.calendar)
    labels = None if fitted.classes is None else _Labels(graph, fitted.classes)
    forests = [Trees(forest, hard) for forest in fitted.forests]
    _check_size(graph, fitted, forests)

    sums = [trees.add_up(features) for trees in forests]
    if fitted.calibration is None:
        answer = sums[0] / float(forests[0].count)
    else:
        answer = _calibrate(fitted.calibration, sums, forests)
        if threshold is not None and threshold < 1:
            threshold *= 1 - _ROUNDING

    if labels is not None:
        labels.decide(answer, threshold)
    elif fitted.isolation is not None:
        _judge(answer.then("Squeeze", [1]), fitted.isolation)
    elif fitted.n_outputs == 1:
        graph.output("value", answer.then("Squeeze", [1]), np.float64)
    else:
        graph.output("value", answer, np.float64, fitted.n_outputs)
    return graph.model


def _check_size(graph: Graph, fitted: Fitted, forests: list[Trees]) -> None:
    """Before any tree is written."""
    if (depth := max(forest.depths().max() for forest in fitted.forests)) > MOST_DEPTH:
        raise ValueError(
            f"A tree is {depth:,} levels deep, and more than {MOST_DEPTH:,} can crash onnxruntime. "
            "Fit again with a lower max_depth."
        )
    others = graph.model.ByteSize() + _OUTPUT_BYTES * fitted.n_outputs + 8 * forests[0].count
    others += 8 * sum(map(len, fitted.classes or ()))
    sizes = accumulate(chain.from_iterable(trees.sizes() for trees in forests), initial=others)
    if any(size > MOST_BYTES for size in sizes):
        leaves = sum(int(forest.leaf_counts().sum()) for forest in fitted.forests)
        raise ValueError(
            f"With {leaves:,} leaves, the model would exceed the 2 GB that protobuf allows an ONNX model. "
            "Fit fewer or smaller trees, with n_estimators, min_samples_leaf or max_leaf_nodes."
        )


def _calibrate(calibration: Calibration, sums: list[Tensor], forests: list[Trees]) -> Tensor:
    """As `Calibration.apply`."""
    (slopes, intercepts, floor, bounds), graph, count = calibration, sums[0].graph, forests[0].count
    terms = [own / float(trees.count) for own, trees in zip(sums, forests, strict=True)]
    if floor is not None:
        if forests[0].whole_votes:
            # numpy's own logarithms, so that classes with as many votes tie as they do in rforest.
            logs = graph.add(
                "Gather", np.log(np.arange(count + 1) / count / floor + 1), sums[0].cast(np.int64)
            )
        else:
            logs = (terms[0] / floor + 1.0).then("Log")
        if len(terms) > 1 and forests[1].width == 1:
            terms[1] *= [0.0, 1.0]
        terms.insert(0, logs)
    scores = graph.constant(intercepts)
    # The signs are turned since onnxruntime drops a factor that is 1, or a summand that is 0, in float32.
    for slope, term in zip(slopes, terms, strict=True):
        scores -= term * -slope
    if bounds is not None:
        scores = scores.then("Max", bounds[0]).then("Min", bounds[1])
    return scores if floor is None else scores.then("Softmax", axis=1)


class _Labels:
    """The classes of all outputs, in one constant."""

    def __init__(self, graph: Graph, classes: Classes) -> None:
        self._counts = [len(own) for own in classes]
        labels = _typed(classes)
        self._labels, self._dtype = graph.constant(labels), labels.dtype
        self._starts = np.cumsum([0, *self._counts[:-1]], dtype=np.int64)
        listed = [own.tolist() for own in np.split(labels, self._starts[1:])]
        graph.note("classes", listed[0] if len(classes) == 1 else listed)

    def decide(self, probabilities: Tensor, threshold: float | None) -> None:
        graph, counts = probabilities.graph, self._counts
        if len(counts) == 1:
            if threshold is None:
                codes = probabilities.then("ArgMax", axis=1, keepdims=0)
            else:
                codes = (
                    probabilities.then("Gather", 1, axis=1).then("GreaterOrEqual", threshold).cast(np.int64)
                )
            graph.output("label", self._labels.then("Gather", codes), self._dtype)
            graph.output("probabilities", probabilities, np.float64, counts[0])
            return
        parts = [probabilities.columns(*ends) for ends in pairwise([0, *accumulate(counts)])]
        codes = graph.join([part.then("ArgMax", axis=1) for part in parts]) + self._starts
        graph.output("label", self._labels.then("Gather", codes), self._dtype, len(counts))
        for output, part in enumerate(parts):
            graph.output(f"probabilities_{output}", part, np.float64, counts[output])


def _typed(classes: Classes) -> NDArray[Any]:
    """As booleans, int64 or doubles if one of those holds them all exactly, and else as text."""
    lists = [list(map(_plain, own)) for own in classes]
    labels = list(chain.from_iterable(lists))
    if all(type(label) is bool for label in labels):
        return np.array(labels)
    if all(isinstance(label, int) and -(2**63) <= label < 2**63 for label in labels):
        return np.array(labels, np.int64)
    if all(isinstance(label, float) or (isinstance(label, int) and abs(label) <= 2**53) for label in labels):
        return np.array(labels, np.float64)
    return np.array([text for own in lists for text in as_texts(own, "The classes")], object)


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) and label.dtype.kind in "biuf" else label


def _judge(paths: Tensor, isolation: Isolation) -> None:
    """The label comes from the path length, whose bits are rforest's, since a score may equal the offset."""
    graph, typical = paths.graph, isolation.typical_path
    graph.note("offset", isolation.offset)
    graph.output("label", paths.then("Less", _shortest_usual_path(isolation)).then("Where", -1, 1), np.int64)
    exponents = paths * (-math.log(2) / typical) if typical else paths * 0.0 - math.log(2)
    graph.output("score", exponents.then("Exp").then("Neg"), np.float64)


def _shortest_usual_path(isolation: Isolation) -> float:
    """Positive doubles rise with their bits, so it is found by bisecting those."""

    def path(bits: int) -> NDArray[np.float64]:
        return np.array([bits], np.int64).view(np.float64)

    def is_usual(bits: int) -> bool:
        return bool(isolation.scores(path(bits))[0] >= isolation.offset)

    return float(path(bisect_left(range(np.float64(1e300).view(np.int64)), True, key=is_usual))[0])

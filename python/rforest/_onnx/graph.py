"""Writes operators straight into a model, since protobuf copies whatever it is handed whole."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from rforest import _core
from rforest._onnx.text import unused

_ML, _ML_OPERATORS = "ai.onnx.ml", ("LabelEncoder", "TreeEnsemble")
# The first with sums in `ScatterElements`, and the first whose trees give doubles.
_OPSETS = {"": 16, _ML: 5}
_IR_VERSION = 10


@dataclass(frozen=True)
class Tensor:
    """A value in the graph. The other operand must have its type: a float for doubles, an int for int64."""

    graph: Graph
    name: str

    def then(self, operator: str, *others: Any, **attributes: Any) -> Tensor:
        return self.graph.add(operator, self, *others, **attributes)

    def cast(self, dtype: DTypeLike) -> Tensor:
        return self.then("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def columns(self, start: int, stop: int) -> Tensor:
        return self.then("Slice", [start], [stop], [1])

    def __add__(self, other: Any) -> Tensor:
        return self.then("Add", other)

    def __sub__(self, other: Any) -> Tensor:
        return self.then("Sub", other)

    def __mul__(self, other: Any) -> Tensor:
        return self.then("Mul", other)

    def __truediv__(self, other: float) -> Tensor:
        return self.then("Div", other)

    def __floordiv__(self, other: int) -> Tensor:
        """Of whole numbers that are not negative."""
        return self.then("Div", other)

    def __mod__(self, other: int) -> Tensor:
        return self.then("Mod", other)


class Graph:
    """The inputs keep their names, and all other names give way to them."""

    def __init__(self, name: str, input_names: Iterable[str]) -> None:
        self.model = onnx.ModelProto(
            ir_version=_IR_VERSION,
            opset_import=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="rforest",
            producer_version=_core.__version__,
        )
        self.model.graph.name = name
        self._taken, self._numbers = set(input_names), itertools.count()

    def input(self, name: str, dtype: DTypeLike, width: int) -> Tensor:
        self.model.graph.input.append(_declare(name, dtype, width))
        return Tensor(self, name)

    def output(self, name: str, tensor: Tensor, dtype: DTypeLike, *width: int) -> None:
        name = unused(name, self._taken)
        self.model.graph.node.add(op_type="Identity", input=[tensor.name], output=[name])
        self.model.graph.output.append(_declare(name, dtype, *width))

    def note(self, key: str, value: Any) -> None:
        self.model.metadata_props.add(key=key, value=json.dumps(value))

    def constant(self, value: Any) -> Tensor:
        array = np.asarray(value)
        if not isinstance(value, np.ndarray) and array.dtype.kind == "i":
            array = array.astype(np.int64)  # numpy 1 takes int32 on Windows
        name = self._name("constant")
        self.model.graph.initializer.append(numpy_helper.from_array(array, name))
        return Tensor(self, name)

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        """An input that is no `Tensor` becomes a constant. An array is an attribute's list or tensor."""
        names = [(own if isinstance(own, Tensor) else self.constant(own)).name for own in inputs]
        name, domain = self._name(operator), _ML if operator in _ML_OPERATORS else ""
        node = self.model.graph.node.add(op_type=operator, domain=domain, input=names, output=[name])
        for key, value in attributes.items():
            if not isinstance(value, np.ndarray):
                node.attribute.append(helper.make_attribute(key, value))
            elif _takes_list(operator, domain, key):
                node.attribute.add(name=key, type=onnx.AttributeProto.INTS).ints.extend(value.tolist())
            else:
                node.attribute.add(
                    name=key, type=onnx.AttributeProto.TENSOR, t=numpy_helper.from_array(value)
                )
        return Tensor(self, name)

    def join(self, parts: list[Tensor]) -> Tensor:
        """Side by side."""
        return parts[0] if len(parts) == 1 else self.add("Concat", *parts, axis=1)

    def _name(self, stem: str) -> str:
        return unused(f"{stem}_{next(self._numbers)}", self._taken)


def _takes_list(operator: str, domain: str, attribute: str) -> bool:
    schema = onnx.defs.get_schema(operator, _OPSETS[domain], domain)
    return schema.attributes[attribute].type == onnx.defs.OpSchema.AttrType.INTS


def _declare(name: str, dtype: DTypeLike, *width: int) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["rows", *width])

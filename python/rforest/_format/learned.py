"""The record of an estimator that is not one forest: its columns, plain values and any number of forests."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from rforest import _core
from rforest._data.table import Schema
from rforest._format.checks import is_array
from rforest._format.keys import take
from rforest._format.records import read_schema
from rforest._format.values import Packer, Unpacker
from rforest._model.threads import thread_count


class Learned(NamedTuple):
    """The estimator names its values, and checks them when it is loaded."""

    schema: Schema
    values: dict[str, Any]
    forests: tuple[_core.Forest, ...] = ()


def pack_learned(learned: Learned, packer: Packer) -> tuple[dict[str, Any], bytes]:
    """The description's `learned`, and the trees section."""
    try:
        values = {name: packer.pack(value) for name, value in learned.values.items()}
    except TypeError as error:
        raise TypeError(f"Cannot save a cell that is {error}. Use strings, or pickle the model.") from None
    forests = [forest.to_bytes(thread_count(None)) for forest in learned.forests]
    return {"values": values, "forests": list(map(len, forests))}, b"".join(forests)


def unpack_learned(data: Any, schema: Any, trees: bytes, unpacker: Unpacker) -> Learned:
    values, lengths = take(data, "learned", "values forests")
    if sum(lengths) != len(trees):
        raise ValueError("the forests do not fill the trees section")
    forests = tuple(
        _core.Forest.from_bytes(trees[start:end], thread_count(None))
        for start, end in pairwise(accumulate(lengths, initial=0))
    )
    values = {name: unpacker.unpack(value) for name, value in values.items()}
    return Learned(read_schema(schema), values, forests)


def check_array(value: Any, key: str, dtype: Any, *shape: int | None) -> np.ndarray[Any, Any]:
    """A learned value that must be such an array. None stands for any type, or any length."""
    if not is_array(value, dtype, *shape):
        raise ValueError(f"its {key} has the wrong type or shape")
    return np.asarray(value)

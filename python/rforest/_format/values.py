"""Parameters, labels and arrays as JSON. Anything but null, booleans, numbers and strings is `[tag, ...]`.

Only the types listed here are ever built, so loading runs no code that a file names.
"""

from __future__ import annotations

import datetime as dt
import inspect
import math
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._format import pandas_values
from rforest._format.container import PIECE, Buffer

# Types that their text describes in full: how to write it, and how to read it.
_SPELLED: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),  # NaN and the infinities
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
}
_TAG_OF_TYPE = {kind: tag for tag, (kind, _, _) in _SPELLED.items()}
_RAW_KINDS = "biufmMSU"
_RAW_TYPE = re.compile(rf"[<|][{_RAW_KINDS}]\d+(\[\w+\])?")  # numpy itself would parse much more
# The splitters that a file may name. `rforest.model_selection` enters its own.
SPLITTERS: dict[str, Any] = {}
# The estimators that a file may name.
BUILTIN: dict[str, type[Any]] = {}


class Packer:
    """With a list for `foreign`, objects of other types go there, for pickle to take care of."""

    def __init__(self, foreign: list[Any] | None) -> None:
        self.arrays = bytearray()
        self._foreign = foreign

    def pack(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind in (list, tuple):
            return [kind.__name__, *map(self.pack, value)]
        if kind is dict:
            return ["dict", *([self.pack(key), self.pack(item)] for key, item in value.items())]
        if kind is dt.timedelta:
            return ["duration", value.days, value.seconds, value.microseconds]
        if kind in _TAG_OF_TYPE:
            return [_TAG_OF_TYPE[kind], _SPELLED[_TAG_OF_TYPE[kind]][1](value)]
        if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in _RAW_KINDS:
            return ["array" if kind is np.ndarray else "scalar", *self._store(np.asarray(value))]
        if kind is np.ndarray and value.dtype.kind in "OT":
            return ["objects", value.shape, *map(self.pack, value.flat)]
        if SPLITTERS.get(kind.__name__) is kind:
            return self._pack_splitter(value)
        if self._foreign is not None:
            self._foreign.append(value)
            return ["foreign", len(self._foreign) - 1]
        return self._pack_equivalent(value)

    def _pack_equivalent(self, value: Any) -> Any:
        """An object of another type that has the same effect."""
        kind = type(value)
        if (
            kind is np.random.RandomState
            and (state := value.get_state(legacy=False))["bit_generator"] == "MT19937"
        ):
            return ["random_state", self.pack(state)]
        if kind.__module__.startswith("sklearn.model_selection") and kind.__name__ in SPLITTERS:
            return self._pack_splitter(value)
        if BUILTIN.get(kind.__name__) is kind:  # as a parameter, it only says how to fit
            return ["estimator", kind.__name__, self.pack(value.get_params(deep=False))]
        if isinstance(value, str):  # such as a member of an enum, which equals its text
            return str.__str__(value)
        if (parts := pandas_values.take_apart(value)) is not None:
            return list(map(self.pack, parts))
        if isinstance(value, Mapping):
            return self.pack(dict(value))
        if isinstance(value, range | set | frozenset) or hasattr(value, "to_list"):
            return self.pack(list(value))
        raise TypeError(f"a {kind.__name__}, {value!r:.80}")

    def _pack_splitter(self, splitter: Any) -> Any:
        names = inspect.signature(type(splitter)).parameters
        return [
            "splitter",
            type(splitter).__name__,
            self.pack({name: getattr(splitter, name) for name in names}),
        ]

    def _store(self, array: NDArray[Any]) -> list[Any]:
        dtype, start = array.dtype.newbyteorder("<"), len(self.arrays)
        items, step = array.reshape(-1), max(1, PIECE // max(1, dtype.itemsize))
        for first in range(0, len(items), step):  # in pieces, for Ctrl-C
            self.arrays += items[first : first + step].astype(dtype, copy=False).tobytes()
        return [dtype.str, array.shape, start]


class Unpacker:
    def __init__(self, arrays: Buffer, foreign: Sequence[Any]) -> None:
        self._arrays, self._foreign = arrays, foreign

    def unpack(self, packed: Any) -> Any:
        if not isinstance(packed, list):
            return packed
        match packed:
            case ["list", *items]:
                return list(map(self.unpack, items))
            case ["tuple", *items]:
                return tuple(map(self.unpack, items))
            case ["dict", *pairs]:
                return {self.unpack(key): self.unpack(item) for key, item in pairs}
            case ["array" | "scalar" as tag, str(dtype), shape, start] if _RAW_TYPE.fullmatch(dtype):
                stored = np.frombuffer(self._arrays, dtype, math.prod(map(int, shape)), start).reshape(shape)
                array = stored.astype(stored.dtype.newbyteorder("="))
                if array.dtype.kind == "U" and array.ravel().view(np.uint32).max(initial=0) > sys.maxunicode:
                    raise ValueError("an array of text holds something other than characters")
                return array if tag == "array" else array[()]
            case ["objects", shape, *items]:
                return np.fromiter(map(self.unpack, items), object, len(items)).reshape(shape)
            case ["random_state", state]:
                generator = np.random.RandomState(0)
                generator.set_state(self.unpack(state))
                return generator
            case ["splitter", name, arguments] if splitter := SPLITTERS.get(name):
                return splitter(**self.unpack(arguments))
            case ["estimator", name, parameters] if estimator := BUILTIN.get(name):
                return estimator(**self.unpack(parameters))
            case ["duration", int(days), int(seconds), int(microseconds)]:
                return dt.timedelta(days, seconds, microseconds)
            case [tag, *parts] if tag in pandas_values.TAGS:
                return pandas_values.put_together(tag, list(map(self.unpack, parts)))
            case ["foreign", index]:
                return self._foreign[index]
            case [tag, str(text)] if tag in _SPELLED:
                return _SPELLED[tag][2](text)
        raise ValueError(f"unknown value {packed!r:.80}")

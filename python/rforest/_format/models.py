"""A model as bytes: its name, its parameters and its fitted record.

The keys written here are the format. If a record changes, map it to and from these same keys.
"""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Sequence
from typing import IO, Any, NamedTuple, TypeAlias, cast

from rforest import _core
from rforest._data.ambiguity import warn_caller
from rforest._data.table import Schema
from rforest._format import container
from rforest._format.values import Packer, Unpacker
from rforest._format.writing import replace_file, write_all
from rforest._model.fitted import Fitted, OutOfBag
from rforest._model.threads import thread_count
from rforest._spec import Bagging

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

_PLAIN_FIELDS = ("classes", "n_outputs", "max_features")
_LEAF_FIELDS = ("targets", "starts", "ranks", "cumulative")
_BAGGING_FIELDS = ("kind", "n_rows", "seeds", "size", "weights", "balance_classes", "train", "test")


class Saved(NamedTuple):
    estimator: str
    parameters: dict[str, Any]
    fitted: Fitted | None


def to_sections(saved: Saved, foreign: list[Any] | None = None) -> container.Sections:
    """With `foreign`, what the format cannot hold is appended to that list rather than refused."""
    packer, fitted = Packer(foreign), saved.fitted
    description = {
        "estimator": saved.estimator,
        "written_by": _core.__version__,
        "parameters": {
            name: _pack_parameter(packer, name, value, fitted) for name, value in saved.parameters.items()
        },
    }
    trees = b""
    if fitted is not None:
        description["schema"] = fitted.schema.to_json()
        try:
            description["fitted"] = {name: packer.pack(value) for name, value in _learned(fitted).items()}
        except TypeError as error:
            raise TypeError(
                f"Cannot save a class label that is {error}. Use strings, or pickle the model."
            ) from None
        trees = fitted.forest.to_bytes(thread_count(None))
    # Not escaped, since JSON would read two lone surrogates in a row as one character.
    text = json.dumps(description, separators=(",", ":"), ensure_ascii=False)
    return container.Sections(text.encode(errors="surrogatepass"), packer.arrays, trees)


def _pack_parameter(packer: Packer, name: str, value: Any, fitted: Fitted | None) -> Any:
    try:
        return packer.pack(value)
    except TypeError as error:
        # These only say how to fit, so the model is worth saving without them.
        stand_ins = {
            "oob_score": (True, "True"),
            "random_state": (None, "None"),
            "sampler": (_sampled_rows(fitted.bagging if fitted else None), "the rows that it gave each tree"),
        }
        if name not in stand_ins:
            raise TypeError(
                f"Cannot save {name}, which holds {error}. Use plain values, or pickle the model."
            ) from None
        stand_in, shown = stand_ins[name]
        message = f"{name} holds {error}, which a model file cannot hold: it is saved as {shown}."
        warn_caller(f"{message} Predictions are unchanged.")
        return packer.pack(stand_in)


def _sampled_rows(bagging: Bagging | None) -> list[Any] | None:
    """With the test sets, or a refit would score rows that the sampler had kept out."""
    if bagging is None or bagging.train is None:
        return None
    return list(bagging.train if bagging.test is None else zip(bagging.train, bagging.test, strict=True))


def _learned(fitted: Fitted) -> dict[str, Any]:
    learned = {name: getattr(fitted, name) for name in _PLAIN_FIELDS}
    if fitted.bagging is not None:
        learned["bagging"] = {name: getattr(fitted.bagging, name) for name in _BAGGING_FIELDS}
    if fitted.out_of_bag is not None:
        learned["out_of_bag"] = {"values": fitted.out_of_bag.values, "score": fitted.out_of_bag.score}
    if fitted.fingerprint is not None:
        learned["fingerprint"] = fitted.fingerprint
    if fitted.leaf_rows is not None:
        learned["leaf_targets"] = dict(zip(_LEAF_FIELDS, fitted.leaf_rows.arrays(), strict=True))
    return learned


def from_bytes(data: bytes, source: str, foreign: Sequence[Any] = ()) -> Saved:
    """`source` says in errors where the bytes came from."""
    try:
        sections = container.unpack(data)
    except (ValueError, zlib.error) as error:
        raise ValueError(f"Cannot load {source}: {error}") from None
    try:
        description, unpacker = json.loads(sections.description), Unpacker(sections.arrays, foreign)
        parameters = {name: unpacker.unpack(value) for name, value in description["parameters"].items()}
        fitted = None
        if "fitted" in description:
            learned = {name: unpacker.unpack(value) for name, value in description["fitted"].items()}
            fitted = _record(learned, Schema.from_json(description["schema"]), sections.trees)
        return Saved(str(description["estimator"]), parameters, fitted)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"Cannot load {source}: it is damaged: {error}") from error


def _record(learned: dict[str, Any], schema: Schema, trees: bytes) -> Fitted:
    forest = _core.Forest.from_bytes(trees, thread_count(None))
    bagging, out_of_bag, leaves = map(learned.get, ("bagging", "out_of_bag", "leaf_targets"))
    return Fitted(
        forest=forest,
        schema=schema,
        classes=learned["classes"],
        max_features=learned["max_features"],
        bagging=None if bagging is None else Bagging(**bagging),
        out_of_bag=None if out_of_bag is None else OutOfBag(**out_of_bag),
        fingerprint=learned.get("fingerprint"),
        leaf_rows=None if leaves is None else _core.LeafRows.from_arrays(forest, **leaves),
    )


def write(saved: Saved, file: File) -> None:
    pieces = container.pack_in_pieces(to_sections(saved))
    if hasattr(file, "write"):
        write_all(cast(IO[bytes], file), pieces)
    else:
        replace_file(os.fspath(file), pieces)

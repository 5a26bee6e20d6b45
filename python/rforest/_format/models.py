"""A model as bytes: its name, its parameters and its fitted record."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, TypeAlias, cast

from rforest import _core
from rforest._data.ambiguity import warn_caller
from rforest._format import container, format1, records
from rforest._format.keys import UnknownKeyError, take
from rforest._format.learned import Learned, pack_learned, unpack_learned
from rforest._format.values import Packer, Unpacker
from rforest._format.writing import replace_file, write_all
from rforest._model.fitted import Fitted
from rforest._model.threads import thread_count
from rforest._spec import Bagging

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


class Saved(NamedTuple):
    estimator: str
    parameters: dict[str, Any]
    fitted: Fitted | Learned | None


def to_sections(saved: Saved, foreign: list[Any] | None = None) -> container.Sections:
    """With `foreign`, what the format cannot hold is appended to that list rather than refused."""
    packer, fitted = Packer(foreign), saved.fitted
    forest = fitted if isinstance(fitted, Fitted) else None
    description = {
        "estimator": saved.estimator,
        "written_by": _core.__version__,
        "parameters": {
            name: _pack_parameter(packer, name, value, forest) for name, value in saved.parameters.items()
        },
    }
    trees = b""
    if fitted is not None:
        description["schema"] = fitted.schema.to_json()
    if isinstance(fitted, Learned):
        description["learned"], trees = pack_learned(fitted, packer)
    elif fitted is not None:
        try:
            description["fitted"] = {
                name: packer.pack(value) for name, value in records.to_keys(fitted).items()
            }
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
            "threshold": (fitted and fitted.threshold, "the threshold that it found"),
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


def from_bytes(data: bytes, source: str, foreign: Sequence[Any] = ()) -> Saved:
    """`source` says in errors where the bytes came from."""
    try:
        sections = container.unpack(data)
    except (ValueError, zlib.error) as error:
        raise ValueError(f"Cannot load {source}: {error}") from None
    with reading(source):
        description, unpacker = json.loads(sections.description), Unpacker(sections.arrays, foreign)
        if sections.version == 1:
            description = format1.upgrade(description)
        estimator, _, parameters, schema, fitted, learned = take(
            description, "the description", "estimator written_by parameters", "schema fitted learned"
        )
        parameters = {name: unpacker.unpack(value) for name, value in parameters.items()}
        if learned is not None:
            fitted = unpack_learned(learned, schema, sections.trees, unpacker)
        elif fitted is not None:
            keys = {name: unpacker.unpack(value) for name, value in fitted.items()}
            forest = _core.Forest.from_bytes(sections.trees, thread_count(None))
            fitted = records.from_keys(keys, schema, forest)
        return Saved(str(estimator), parameters, fitted)


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Whatever goes wrong with a description becomes a ValueError that names its source."""
    try:
        yield
    except UnknownKeyError as error:
        raise ValueError(f"Cannot load {source}: {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"Cannot load {source}: it is damaged: {error}") from error


def write(saved: Saved, file: File) -> None:
    pieces = container.pack_in_pieces(to_sections(saved))
    if hasattr(file, "write"):
        write_all(cast(IO[bytes], file), pieces)
    else:
        replace_file(os.fspath(file), pieces)

"""An estimator as bytes: its parameters and its fitted record.

The keys written here are the format. If a record changes, map it to and from these same keys.
"""

from __future__ import annotations

import json
import warnings
import zlib
from collections.abc import Sequence
from typing import Any

from rforest import _core
from rforest._input import Schema
from rforest._records import Fitted, OutOfBag
from rforest._saving import container
from rforest._saving.values import Packer, Unpacker
from rforest._spec import Bagging, LeafTargets
from rforest._threads import thread_count
from rforest.base import parameter_defaults

_PLAIN_FIELDS = ("classes", "n_outputs", "max_features")
_BAGGING_FIELDS = ("kind", "n_rows", "seeds", "size", "weights", "balance_classes", "train", "test")


def to_sections(model: Any, foreign: list[Any] | None = None) -> container.Sections:
    """With `foreign`, what the format cannot hold is appended to that list rather than refused."""
    attributes, packer = vars(model), Packer(foreign)
    fitted: Fitted | None = attributes.get("_fitted")
    names = [name for name in parameter_defaults(type(model)) if name in attributes]
    description = {
        "estimator": type(model).__name__,
        "written_by": _core.__version__,
        "parameters": {name: _pack_parameter(packer, name, attributes[name], fitted) for name in names},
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
        warnings.warn(f"{message} Predictions are unchanged.", stacklevel=2)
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
    if fitted.leaf_targets is not None:
        learned["leaf_targets"] = fitted.leaf_targets._asdict()
    return learned


def from_bytes(data: bytes, source: str, foreign: Sequence[Any] = ()) -> tuple[str, dict[str, Any]]:
    """The name of the estimator, and its attributes. `source` says in errors where the bytes came from."""
    try:
        sections = container.unpack(data)
    except (ValueError, zlib.error) as error:
        raise ValueError(f"Cannot load {source}: {error}") from None
    try:
        description, unpacker = json.loads(sections.description), Unpacker(sections.arrays, foreign)
        attributes = {name: unpacker.unpack(value) for name, value in description["parameters"].items()}
        if "fitted" in description:
            learned = {name: unpacker.unpack(value) for name, value in description["fitted"].items()}
            attributes["_fitted"] = _record(learned, Schema.from_json(description["schema"]), sections.trees)
        return str(description["estimator"]), attributes
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"Cannot load {source}: it is damaged: {error}") from error


def _record(learned: dict[str, Any], schema: Schema, trees: bytes) -> Fitted:
    forest = _core.Forest.from_bytes(trees, thread_count(None))
    bagging, out_of_bag = learned.get("bagging"), learned.get("out_of_bag")
    fitted = Fitted(
        forest=forest,
        schema=schema,
        bagging=bagging and Bagging(**bagging),
        out_of_bag=out_of_bag and OutOfBag(**out_of_bag),
        fingerprint=learned.get("fingerprint"),
        leaf_targets=LeafTargets(**learned["leaf_targets"]) if "leaf_targets" in learned else None,
        **{name: learned[name] for name in _PLAIN_FIELDS},
    )
    if forest.shape() != (
        schema.n_features,
        fitted.n_outputs,
        [len(labels) for labels in fitted.classes or ()],
    ):
        raise ValueError("the trees do not match the columns and classes")
    if fitted.bagging is not None and len(fitted.bagging.seeds) != len(forest):
        raise ValueError("the trees do not match their seeds")
    return fitted


def get_state(model: Any) -> dict[str, Any]:
    """What a pickle holds: the bytes of a saved model, and whatever those cannot hold."""
    foreign: list[Any] = []
    known = {"_fitted", *parameter_defaults(type(model))}
    others = {name: value for name, value in vars(model).items() if name not in known}
    return {"model": container.pack(to_sections(model, foreign)), "foreign": foreign, "attributes": others}


def set_state(model: Any, state: dict[str, Any]) -> None:
    _, attributes = from_bytes(state["model"], "the pickled model", state["foreign"])
    # A parameter that is younger than the pickle takes its default.
    vars(model).update({**parameter_defaults(type(model)), **attributes, **state["attributes"]})

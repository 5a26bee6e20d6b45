"""`save` and `load`."""

from __future__ import annotations

import os
from typing import IO, Any, TypeAlias, cast

from rforest import ensemble, tree
from rforest._model import TreeModel
from rforest._saving import container
from rforest._saving.models import from_bytes, to_sections
from rforest._saving.writing import replace_file, write_all
from rforest.base import parameter_defaults

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

_EXPORTS = [(module, getattr(module, name)) for module in (tree, ensemble) for name in module.__all__]
_ESTIMATORS: dict[str, Any] = {}
for _module, _export in _EXPORTS:
    if isinstance(_export, type) and issubclass(_export, TreeModel):
        _ESTIMATORS[_export.__name__] = _export
        # A pickle names its class by module, so that has to be a public one, which will never move.
        _export.__module__ = _module.__name__


def save(model: TreeModel, file: File) -> None:
    model._fitted  # noqa: B018 (raises if there is nothing to save)
    if _ESTIMATORS.get(type(model).__name__) is not type(model):
        raise TypeError(
            f"Cannot save a {type(model).__name__}: a model file holds no code, so it cannot bring back a "
            "subclass. Pickle the model."
        )
    pieces = container.pack_in_pieces(to_sections(model))
    if hasattr(file, "write"):
        write_all(cast(IO[bytes], file), pieces)
    else:
        replace_file(os.fspath(file), pieces)


def load(file: File) -> Any:
    """The model that `model.save` wrote to a path, or to a file that is open for reading bytes.

    Unlike unpickling, this runs no code from the file. The model predicts the same bits as the one that was
    saved. A file that is truncated, damaged or from a newer format raises ValueError.
    """
    if not hasattr(file, "read"):
        with open(os.fspath(file), "rb") as stream:
            return load(stream)
    source = repr(file.name) if hasattr(file, "name") else "the file"
    head = file.read(len(container.MAGIC))
    if isinstance(head, str):
        raise TypeError(f"Cannot load {source}: it is open for text. Open it with mode 'rb'.")
    name, attributes = from_bytes(head + file.read() if head == container.MAGIC else head, source)
    fitted, estimator = attributes.pop("_fitted", None), _ESTIMATORS.get(name)
    unknown = (
        [name] if estimator is None else sorted(attributes.keys() - parameter_defaults(estimator).keys())
    )
    if estimator is None or unknown:
        raise ValueError(
            f"Cannot load {source}: this version of rforest lacks {', '.join(unknown)}. Upgrade it."
        )
    if fitted is None or (fitted.classes is None) == (estimator._estimator_type == "classifier"):
        raise ValueError(f"Cannot load {source}: it is damaged: it holds no trees for a {name}.")
    model = estimator(**attributes)
    model._fitted = fitted
    return model

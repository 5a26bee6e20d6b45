"""Fitted estimators that come from elsewhere than `fit`: a file, or scikit-learn."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from rforest._convert.ingest import read_sklearn
from rforest._convert.probes import check_agreement
from rforest._estimator.model import TreeModel
from rforest._format import container
from rforest._format.models import File, from_bytes
from rforest._format.values import BUILTIN
from rforest._model.fitted import Fitted
from rforest.base import clone, parameter_defaults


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
    name, parameters, fitted = from_bytes(head + file.read() if head == container.MAGIC else head, source)
    estimator = BUILTIN.get(name)
    unknown = (
        [name] if estimator is None else sorted(parameters.keys() - parameter_defaults(estimator).keys())
    )
    if estimator is None or unknown:
        raise ValueError(
            f"Cannot load {source}: this version of rforest lacks {', '.join(unknown)}. Upgrade it."
        )
    if not issubclass(estimator, TreeModel):
        return estimator(**parameters)._restore(fitted, source)
    if not isinstance(fitted, Fitted) or (fitted.classes is None) == (
        estimator._estimator_type == "classifier"
    ):
        raise ValueError(f"Cannot load {source}: it is damaged: it holds no trees for a {name}.")
    return estimator(**parameters)._adopt(fitted)


def from_sklearn(model: Any) -> Any:
    """A fitted scikit-learn tree or forest as an rforest estimator that makes the same predictions.

    The result has the model's parameters, trees, classes and column names. What describes the training rows
    (`estimators_samples_` and out-of-bag results) stays behind.

    Raises TypeError for any other estimator, including a subclass, which may predict in its own way.
    Raises ValueError, with the reason, if rforest could not make the same predictions.
    """
    import sklearn.ensemble
    import sklearn.tree
    from sklearn.utils.validation import check_is_fitted

    name = type(model).__name__
    ours = BUILTIN.get(name)
    theirs = getattr(sklearn.tree, name, None) or getattr(sklearn.ensemble, name, None)
    if ours is None or type(model) is not theirs:
        raise TypeError(
            "from_sklearn takes scikit-learn's own decision trees, random forests, extra trees, isolation "
            f"forest and random trees embedding, not {type(model).__module__}.{name}."
        )
    check_is_fitted(model)
    converted = ours(**_shared_params(model, ours))
    converted._check_params()
    fitted, probes = read_sklearn(model)
    check_agreement(converted._adopt(fitted), model, probes)
    return converted


def _shared_params(model: Any, ours: type[TreeModel]) -> dict[str, Any]:
    """A parameter that only this version of scikit-learn has can be left out while it has its default."""
    known, defaults = parameter_defaults(ours), parameter_defaults(type(model))
    params = model.get_params(deep=False)
    for name, value in params.items():
        if name not in known and not np.array_equal(value, defaults[name]):
            raise ValueError(f"rforest's {ours.__name__} has no parameter like {name}={value!r}.")
    return {name: clone(value, safe=False) for name, value in params.items() if name in known}

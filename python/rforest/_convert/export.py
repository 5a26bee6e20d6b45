"""`to_sklearn`: a fitted model as the scikit-learn estimator of the same name."""

from __future__ import annotations

import inspect
import re
from typing import Any, NoReturn

import numpy as np
import sklearn.ensemble
import sklearn.tree
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import _tree

from rforest._convert.isolation import add_isolation
from rforest._convert.precision import check_precision
from rforest._convert.probes import check_agreement, probe_rows
from rforest._model.fitted import Fitted
from rforest._model.params import CRITERIA, constraints_by_position
from rforest.base import clone, parameter_defaults

_COPIED = ("n_features_in_", "feature_names_in_", "n_outputs_", "classes_", "n_classes_", "max_features_")
_OUT_OF_BAG = ("oob_score_", "oob_decision_function_", "oob_prediction_")
# Since 1.10, how a fitted model says that it has no categorical columns.
_NO_CATEGORIES = dict.fromkeys(
    ["is_categorical_", "_categorical_counts", "_categorical_encoder", "_preprocessor"]
)
_LEAF_KIND, _THRESHOLD_KIND = -1, 0
_VERSION = tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2]))


def to_sklearn(model: Any, fitted: Fitted) -> Any:
    """Of `model` it reads only the parameters and the public attributes, which it copies."""
    _check_representable(model, fitted)
    converted = (
        _export_forest(model, fitted) if hasattr(type(model), "estimators_") else _export_tree(model, fitted)
    )
    check_precision(fitted.forest, fitted.schema.names or range(fitted.schema.n_features))
    check_agreement(model, converted, probe_rows(fitted.forest))
    return converted


def _export_forest(model: Any, fitted: Fitted) -> Any:
    forest = _counterpart(model, fitted)
    forest.estimator_ = clone(forest.estimator) if fitted.isolation is None else forest._get_estimator()
    forest.estimators_ = [_export_tree(tree, fitted) for tree in model.estimators_]
    for tree in forest.estimators_:
        # scikit-learn's forests hand their trees bare arrays and class numbers.
        vars(tree).pop("feature_names_in_", None)
        if hasattr(tree, "classes_"):
            numbers = [np.arange(count, dtype=np.float64) for count in tree.tree_.n_classes]
            tree.classes_ = numbers[0] if len(numbers) == 1 else numbers
    bagging = fitted.bagging
    # What its `estimators_samples_` reads. Before 1.9 that would redraw the rows without their weights.
    if (
        bagging
        and bagging.kind in ("all", "bootstrap")
        and not bagging.sizes
        and (bagging.weights is None or _VERSION >= (1, 9))
    ):
        forest._n_samples, forest._n_samples_bootstrap = bagging.n_rows, bagging.size
        forest._sample_weight = bagging.weights
    if isinstance(forest, sklearn.ensemble.RandomTreesEmbedding):
        _add_encoder(forest)
    if isinstance(forest, sklearn.ensemble.IsolationForest) and fitted.isolation is not None:
        add_isolation(forest, fitted.isolation)
    return forest


def _check_representable(model: Any, fitted: Fitted) -> None:
    schema = fitted.schema
    names = schema.names or range(schema.n_features)
    if model.voting != "soft":
        _refuse('its forests average probabilities, and this one has voting="hard"')
    if fitted.calibration is not None or model.threshold is not None:
        _refuse("its forests have no calibration, boosting or threshold, and this one does")
    for feature, column in schema.special.items():
        if column.kind == "number" and not column.is_plain:
            _refuse(f"it rounds input to float32, and column {names[feature]!r} holds longer whole numbers")
        if not column.is_plain:
            _refuse(f"its trees read only numbers, and column {names[feature]!r} is of kind {column.kind!r}")


def _refuse(reason: str) -> NoReturn:
    raise ValueError(f"scikit-learn cannot represent this model exactly: {reason}.")


def _counterpart(model: Any, fitted: Fitted) -> Any:
    """scikit-learn's estimator with the model's parameters and fitted attributes, but no trees yet."""
    theirs = {**vars(sklearn.tree), **vars(sklearn.ensemble)}
    kin = [
        cls for cls in type(model).__mro__ if cls.__module__.startswith("rforest.") and cls.__name__ in theirs
    ]
    if not kin or inspect.isabstract(theirs[(ours := kin[0]).__name__]):
        _refuse(f"it has no estimator like {type(model).__name__}")
    for method in "predict", "predict_proba", "transform", "score_samples", "decision_function":
        if getattr(type(model), method, None) is not getattr(ours, method, None):
            _refuse(f"{type(model).__name__} has its own {method}")
    cls = theirs[ours.__name__]
    shared = parameter_defaults(cls).keys() & parameter_defaults(ours).keys()
    params = {name: clone(getattr(model, name), safe=False) for name in shared}
    counterpart = cls(**_in_their_words(params, fitted))
    if _VERSION >= (1, 10):
        vars(counterpart).update(_NO_CATEGORIES)
    for name in _COPIED + _OUT_OF_BAG:
        if hasattr(model, name):
            setattr(counterpart, name, clone(getattr(model, name), safe=False))
    return counterpart


def _in_their_words(params: dict[str, Any], fitted: Fitted) -> dict[str, Any]:
    """Replace the values that only rforest takes, so that the result can be cloned and fitted again."""
    if params.get("criterion", "log_loss") != "log_loss":
        params["criterion"] = CRITERIA[params["criterion"]]
    if params.get("max_features") == "auto":
        params["max_features"] = 1.0 if fitted.classes is None else "sqrt"
    if "monotonic_cst" in params:
        params["monotonic_cst"] = constraints_by_position(params["monotonic_cst"], fitted.schema)
    if not isinstance(params.get("categorical_features", ""), str):
        params["categorical_features"] = None  # a listed column that is not refused had no values
    if "n_estimators" in params:
        params["n_estimators"] = len(fitted.forest)
    if fitted.isolation is not None:
        return params
    if params.get("bootstrap") is not None and not params["bootstrap"]:
        params.update(max_samples=None, oob_score=False)
    elif isinstance(params.get("max_samples"), str | dict):
        params["max_samples"] = fitted.bagging and fitted.bagging.size
    if isinstance(params.get("oob_score"), str):
        params["oob_score"] = True
    return params


def _export_tree(model: Any, fitted: Fitted) -> Any:
    ours = model.tree_
    nodes = np.zeros(ours.node_count, dtype=_tree.NODE_DTYPE)
    renamed = {"left_child": "children_left", "right_child": "children_right"}
    for field in _tree.NODE_DTYPE.names:
        nodes[field] = getattr(ours, renamed.get(field, field), 0)
    shape = [ours.n_features, ours.n_classes, ours.n_outputs]
    if _VERSION >= (1, 10):
        nodes["split_kind"] = np.where(ours.children_left == _tree.TREE_LEAF, _LEAF_KIND, _THRESHOLD_KIND)
        shape.append(np.full(ours.n_features, -1, np.intp))  # no feature has levels
    tree = _counterpart(model, fitted)
    tree.tree_ = _tree.Tree(*shape)
    values = np.array(ours.value, order="C")
    if _VERSION < (1, 4) and hasattr(tree, "classes_"):
        values *= ours.weighted_n_node_samples[:, None, None]  # counts, not fractions
    tree.tree_.__setstate__(
        {"max_depth": ours.max_depth, "node_count": len(nodes), "nodes": nodes, "values": values}
    )
    if hasattr(tree, "n_classes_"):
        tree.n_classes_ = ours.n_classes[0] if ours.n_outputs == 1 else ours.n_classes.copy()
    return tree


def _add_encoder(embedding: Any) -> None:
    leaves = [np.flatnonzero(tree.tree_.children_left == _tree.TREE_LEAF) for tree in embedding.estimators_]
    encoder = OneHotEncoder(categories=leaves, sparse_output=embedding.sparse_output)
    embedding.one_hot_encoder_ = encoder.fit([[ids[0] for ids in leaves]])
    embedding._n_features_out = sum(map(len, leaves))

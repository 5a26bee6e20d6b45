"""Answers to scikit-learn's questions about an estimator, in scikit-learn's own types."""

from __future__ import annotations

import inspect
import sys
from typing import Any

_NOT_METADATA = {"X", "y", "y_true", "y_pred", "y_proba", "y_score", "check_input"}


def tags(estimator_type: str | None) -> Any:
    """The tags that follow from being a "classifier", a "regressor" or a "transformer"."""
    from sklearn import utils

    supervised = estimator_type in ("classifier", "regressor")
    return utils.Tags(
        estimator_type=estimator_type if supervised else None,
        target_tags=utils.TargetTags(required=supervised),
        classifier_tags=utils.ClassifierTags() if estimator_type == "classifier" else None,
        regressor_tags=utils.RegressorTags() if estimator_type == "regressor" else None,
        transformer_tags=utils.TransformerTags() if estimator_type == "transformer" else None,
    )


def output_container(transformer: Any) -> str:
    """What `set_output`, or else scikit-learn's global configuration, asks `transform` to return."""
    if hasattr(transformer, "_sklearn_output_config"):
        return str(transformer._sklearn_output_config["transform"])
    sklearn = sys.modules.get("sklearn")
    return "default" if sklearn is None else str(sklearn.get_config()["transform_output"])


def metadata_request(estimator: Any, **methods: Any) -> Any:
    """`methods` gives the function that takes the metadata of "fit" and of "score", or None."""
    from sklearn.utils.metadata_routing import MetadataRequest

    request = MetadataRequest(owner=type(estimator).__name__)
    for method, function in methods.items():
        chosen = getattr(estimator, "_requests", {}).get(method, {})
        for name in _metadata_names(function):
            if name != "groups" or name in chosen or _may_read_groups(estimator):
                getattr(request, method).add_request(param=name, alias=chosen.get(name))
    return request


def _may_read_groups(estimator: Any) -> bool:
    """A forest only hands `groups` to its sampler. Otherwise they are meant for an outer splitter."""
    if not hasattr(estimator, "sampler"):
        return True
    if not hasattr(estimator.sampler, "get_metadata_routing"):
        return hasattr(estimator.sampler, "split")
    return "groups" in estimator.sampler.get_metadata_routing().consumes("split", ["groups"])


def set_request(estimator: Any, method: str, function: Any, requests: dict[str, Any]) -> None:
    """Requests are kept as plain dicts, so that a pickle still loads without scikit-learn."""
    from sklearn import get_config
    from sklearn.utils.metadata_routing import UNCHANGED, MetadataRequest

    if not get_config()["enable_metadata_routing"]:
        raise RuntimeError(
            f"set_{method}_request needs metadata routing: sklearn.set_config(enable_metadata_routing=True)."
        )
    known = _metadata_names(function)
    if unknown := sorted(requests.keys() - known):
        raise TypeError(f"{type(estimator).__name__}.{method} takes the metadata {known}, not {unknown}.")
    changes = {name: alias for name, alias in requests.items() if alias != UNCHANGED}
    for name, alias in changes.items():
        # Raises now for a bad alias, rather than in the middle of a search.
        MetadataRequest(owner=type(estimator).__name__).fit.add_request(param=name, alias=alias)
    stored = getattr(estimator, "_requests", {})
    estimator._requests = {**stored, method: {**stored.get(method, {}), **changes}}


def _metadata_names(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values() if function else []
    return [p.name for p in parameters if p.name not in _NOT_METADATA and p.kind != p.VAR_KEYWORD]

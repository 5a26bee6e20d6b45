"""Scorers: `scorer(estimator, X, y)` gives a number, and greater is better."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from rforest.base import _hooks
from rforest.metrics import _labels, _probabilities, _regression
from rforest.metrics._classes import cover_labels, warn_if_none_is_a_class
from rforest.metrics._concordance import concordance_index

_SCORES = ("decision_function", "predict_proba")
_TAKING_LABELS = (_probabilities.log_loss, _probabilities.roc_auc_score)


@dataclass(eq=False)
class Scorer:
    """A metric, and the estimator's method that feeds it: the first that it has of `methods`."""

    metric: Callable[..., Any]
    methods: Sequence[str] = ("predict",)
    sign: int = 1
    options: dict[str, Any] = field(default_factory=dict)
    # The same metric for a batch of predictions: a kernel of `_labels` or of `_regression`.
    label_kernel: Callable[..., Any] | None = field(default=None, repr=False)
    number_kernel: _regression.Kernel | None = field(default=None, repr=False)

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None, **options: Any) -> Any:
        if (classes := getattr(estimator, "classes_", None)) is not None:
            if len(classes) == 1 and self.metric in _TAKING_LABELS:
                raise ValueError(
                    f"{self.metric.__name__} needs a model of two or more classes, not {classes}."
                )
            warn_if_none_is_a_class(y_true, classes)
        scorer = replace(self, options=self.options | options) if options else self
        return scorer.score_fold(estimator, X, y_true, sample_weight)

    def score_fold(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> Any:
        """For rows that were split off the training data, where either side may lack any class."""
        method = next((name for name in self.methods if hasattr(estimator, name)), None)
        if method is None:
            raise AttributeError(
                f"{type(estimator).__name__} has no {' or '.join(self.methods)} to score with."
            )
        classes = None if method == "predict" else estimator.classes_
        return self.rate(y_true, getattr(estimator, method)(X), classes, sample_weight, method)

    def rate(
        self, y_true: Any, response: Any, classes: Any, sample_weight: Any, method: str = "predict_proba"
    ) -> Any:
        """Scores predictions, or with `classes`, what `method` gives for each of them."""
        options = self.options if sample_weight is None else {**self.options, "sample_weight": sample_weight}
        if isinstance(response, list) and classes is not None:
            response = np.column_stack([output[:, -1] for output in response])
        elif classes is not None and np.shape(y_true)[1:] in ((), (1,)):
            # The rows at hand may hold a class that has no column, and lack one that has.
            takes_labels = self.metric in _TAKING_LABELS
            if method == "predict_proba":
                listed = options.get("labels") if takes_labels else None
                response, classes = cover_labels(y_true, np.asarray(response), np.asarray(classes), listed)
            if takes_labels:
                options = {**options, "labels": classes}
        if isinstance(classes, np.ndarray) and len(classes) == 2:
            first_is_positive = "pos_label" in options and options["pos_label"] == classes[0]
            if response.ndim == 2:
                response = response[:, 0 if first_is_positive else 1]
            elif first_is_positive:
                response = -response
        return self.sign * self.metric(y_true, response, **options)

    def get_metadata_routing(self) -> Any:
        """What the metric asks scikit-learn's metadata routing to pass to it."""
        return _hooks.metadata_request(self, score=self.metric)

    def set_score_request(self, **requests: bool | str | None) -> Scorer:
        """Tell scikit-learn's metadata routing what to pass to the metric, such as `sample_weight=True`."""
        _hooks.set_request(self, "score", self.metric, requests)
        return self

    def _accept_sample_weight(self) -> bool:
        """Searches, scikit-learn's too, ask this before they pass weights."""
        return takes_weights(self.metric)


def takes_weights(measure: Any) -> bool:
    """Whether a scorer or a metric has a `sample_weight`."""
    if hasattr(measure, "_accept_sample_weight"):
        return bool(measure._accept_sample_weight())
    try:
        return "sample_weight" in inspect.signature(measure).parameters
    except ValueError:  # compiled functions may have no signature
        return False


def make_scorer(
    score_func: Callable[..., Any],
    *,
    response_method: str | Sequence[str] = "predict",
    greater_is_better: bool = True,
    **kwargs: Any,
) -> Scorer:
    """Turns `score_func(y_true, response, **kwargs)` into something to pass as `scoring`.

    `response_method` names the estimator's method to call, or several in order of preference. With two
    classes, the metric gets the positive class's probability alone. A label that the model never saw
    gets a column of probability 0. A loss is negated.
    """
    methods = (response_method,) if isinstance(response_method, str) else tuple(response_method)
    return Scorer(score_func, methods, 1 if greater_is_better else -1, kwargs)


def _named_scorers() -> dict[str, Scorer]:
    named = {
        "accuracy": Scorer(_labels.accuracy_score, label_kernel=_labels.accuracy),
        "balanced_accuracy": Scorer(_labels.balanced_accuracy_score, label_kernel=_labels.balanced_accuracy),
        "concordance_index": Scorer(concordance_index),
        "neg_log_loss": Scorer(_probabilities.log_loss, ("predict_proba",), -1),
        "roc_auc": Scorer(_probabilities.roc_auc_score, _SCORES),
        "r2": Scorer(_regression.r2_score, number_kernel=_regression.r2),
    }
    for loss, kernel in (
        (_regression.mean_squared_error, _regression.squared_error),
        (_regression.root_mean_squared_error, _regression.root_squared_error),
        (_regression.mean_absolute_error, _regression.absolute_error),
    ):
        named[f"neg_{loss.__name__}"] = Scorer(loss, sign=-1, number_kernel=kernel)
    ratio: _labels.Ratio
    for ratio in "precision", "recall", "f1":
        for average in "binary", "micro", "macro", "weighted":
            named[f"{ratio}_{average}".removesuffix("_binary")] = Scorer(
                getattr(_labels, f"{ratio}_score"),
                options={"average": average},
                label_kernel=partial(_labels.hit_ratio, ratio=ratio, average=average),
            )
    for scheme in "ovr", "ovo":
        for average in "macro", "weighted":
            options = {"multi_class": scheme, "average": average}
            scorer = Scorer(_probabilities.roc_auc_score, ("predict_proba",), options=options)
            named[f"roc_auc_{scheme}_{average}".removesuffix("_macro")] = scorer
    return named


_NAMED = _named_scorers()


def get_scorer_names() -> list[str]:
    """The names that `scoring` accepts without scikit-learn."""
    return sorted(_NAMED)


def get_scorer(scoring: str | Callable[..., Any]) -> Callable[..., Any]:
    """The scorer of that name. scikit-learn's other names work when it is installed."""
    if callable(scoring):
        if getattr(scoring, "__module__", "").startswith(("rforest.metrics", "sklearn.metrics")) and (
            inspect.isfunction(scoring) and "y_true" in inspect.signature(scoring).parameters
        ):
            raise ValueError(f"scoring={scoring.__name__} is a metric, not a scorer: wrap it in make_scorer.")
        return scoring
    if isinstance(scoring, str) and scoring in _NAMED:
        return replace(_NAMED[scoring])  # a copy, since `set_score_request` changes it
    if isinstance(scoring, str) and find_spec("sklearn"):
        from sklearn import metrics

        if scoring in metrics.get_scorer_names():
            scorer: Callable[..., Any] = metrics.get_scorer(scoring)
            return scorer
    raise ValueError(
        f"scoring must be a callable or one of {', '.join(get_scorer_names())}; got {scoring!r}."
    )

"""Scorers: `scorer(estimator, X, y)` gives a number, and greater is better."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from rforest.base import _hooks
from rforest.metrics import _calibration, _labels, _probabilities, _ranking, _regression
from rforest.metrics._classes import cover_labels, warn_if_none_is_a_class
from rforest.metrics._concordance import concordance_index

_SCORES = ("decision_function", "predict_proba")
_TAKING_LABELS = (_probabilities.log_loss, _ranking.roc_auc_score, _calibration.brier_score_loss)
_OF_PROBABILITIES = {
    metric.__name__: metric for metric in (*_TAKING_LABELS, _ranking.average_precision_score)
}
_ONLY_IN_SKLEARN = (
    "coverage_error",
    "d2_brier_score",
    "d2_log_loss_score",
    "dcg_score",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "ndcg_score",
    "top_k_accuracy_score",
)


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
    # Which of `labels` and `pos_label` the metric gets from the model's classes.
    supplies: Sequence[str] = field(default=(), repr=False)

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None, **options: Any) -> Any:
        if (classes := getattr(estimator, "classes_", None)) is not None:
            if len(classes) == 1 and (self.supplies or self.metric in _TAKING_LABELS):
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
        classes = None if method == "predict" else getattr(estimator, "classes_", None)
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
            takes_labels = "labels" in self.supplies or self.metric in _TAKING_LABELS
            if method == "predict_proba":
                listed = options.get("labels") if takes_labels else None
                response, classes = cover_labels(y_true, np.asarray(response), np.asarray(classes), listed)
            if takes_labels:
                options = {**options, "labels": classes}
            if "pos_label" in self.supplies and len(classes) <= 2:
                options = {"pos_label": classes[positive_place(classes)], **options}
            elif self.supplies and self.metric is _ranking.average_precision_score:
                # It has no `labels`, so it gets a 0/1 column for each class that these rows hold.
                members = np.reshape(y_true, (-1, 1)) == classes
                held = members.any(axis=0)
                y_true, response = members[:, held], response[:, held]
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


class _QuantileScorer(Scorer):
    """Scores each quantile that the estimator predicts at its own level, and takes the mean."""

    def score_fold(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> Any:
        levels, predicted = _predicted_quantiles(estimator), np.asarray(estimator.predict(X))
        if not np.ndim(levels):
            levels, predicted = [levels], predicted[..., None]
        if predicted.ndim < 2 or predicted.shape[-1] != len(levels):
            raise ValueError(f"default_quantiles is {levels}, but predict gives the shape {predicted.shape}.")
        scorers = (replace(self, options={"alpha": level} | self.options) for level in levels)
        scores = [one.rate(y_true, predicted[..., at], None, sample_weight) for at, one in enumerate(scorers)]
        return sum(scores) / len(scores)


def _predicted_quantiles(estimator: Any) -> Any:
    """The `default_quantiles` of the model that answers for a pipeline or a search; else the median."""
    if hasattr(estimator, "steps"):
        return _predicted_quantiles(estimator.steps[-1][1])
    if hasattr(estimator, "best_estimator_"):
        return _predicted_quantiles(estimator.best_estimator_)
    levels = getattr(estimator, "default_quantiles", None)
    return 0.5 if levels is None or isinstance(levels, str) else levels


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


def unwrap_partial(function: Any) -> tuple[Any, dict[str, Any]]:
    """The function inside any `functools.partial` of keywords, and those keywords."""
    options: dict[str, Any] = {}
    while isinstance(function, partial) and not function.args:
        function, options = function.func, function.keywords | options
    return function, options


def as_ours(scorer: Any) -> Any:
    """scikit-learn's `make_scorer` as ours, from its private parts. Anything else stays as it is."""
    if not hasattr(scorer, "_score_func"):
        return scorer
    return Scorer(
        scorer._score_func, np.atleast_1d(scorer._response_method).tolist(), scorer._sign, scorer._kwargs
    )


def positive_place(classes: Any) -> int:
    """Of two classes, the positive one is the label 1, as in scikit-learn, or else the second."""
    return 0 if len(classes) == 1 or np.asarray(classes).tolist()[0] == 1 else 1


def with_positive(scorer: Scorer, classes: Any) -> Scorer:
    """Names the positive one of two classes to a metric that needs a `pos_label` and was given none."""
    metric, options = unwrap_partial(scorer.metric)
    options |= scorer.options
    if "pos_label" not in options and options.get("average", "binary") == "binary":
        with suppress(ValueError):  # compiled functions may have no signature
            given = inspect.signature(metric).parameters.get("pos_label")
            if given and given.default in (1, None):
                return replace(
                    scorer, options={**scorer.options, "pos_label": classes[positive_place(classes)]}
                )
    return scorer


def scorer_of_metric(function: Any) -> Scorer | None:
    """A scorer that feeds probabilities to a metric known to need them, and keeps its sign. Else None.

    The metric is ours or scikit-learn's, bare or in a `functools.partial`. Where we have one of that name it
    is used, since it has the same values and takes weights in more cases.
    """
    function, options = unwrap_partial(function)
    package = str(getattr(function, "__module__", "")).split(".")[:2]
    name = getattr(function, "__name__", "")
    is_known = name in _OF_PROBABILITIES or name in _ONLY_IN_SKLEARN
    if not is_known or package not in (["rforest", "metrics"], ["sklearn", "metrics"]):
        return None
    metric = _OF_PROBABILITIES.get(name, function)
    if metric is _ranking.roc_auc_score:
        options.setdefault("multi_class", "ovr")
    supplies = [key for key in ("labels", "pos_label") if key in inspect.signature(metric).parameters]
    return Scorer(metric, ("predict_proba",), options=options, supplies=supplies)


def _named_scorers() -> dict[str, Scorer]:
    named = {
        "accuracy": Scorer(_labels.accuracy_score, label_kernel=_labels.accuracy),
        "balanced_accuracy": Scorer(_labels.balanced_accuracy_score, label_kernel=_labels.balanced_accuracy),
        "neg_log_loss": Scorer(_probabilities.log_loss, ("predict_proba",), -1),
        "roc_auc": Scorer(_ranking.roc_auc_score, _SCORES),
        "average_precision": Scorer(_ranking.average_precision_score, _SCORES, supplies=("pos_label",)),
        "neg_brier_score": Scorer(
            _calibration.brier_score_loss, ("predict_proba",), -1, supplies=("pos_label",)
        ),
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
            scorer = Scorer(_ranking.roc_auc_score, ("predict_proba",), options=options)
            named[f"roc_auc_{scheme}_{average}".removesuffix("_macro")] = scorer
    return named


_OUR_NAMES = {
    "concordance_index": Scorer(concordance_index),
    "neg_mean_pinball_loss": _QuantileScorer(_regression.mean_pinball_loss, sign=-1),
}
_NAMED = _named_scorers() | _OUR_NAMES


def get_scorer_names() -> list[str]:
    """The names of scikit-learn's that `scoring` accepts without it, so that either library takes them all.

    `scoring` also accepts rforest's own `"concordance_index"` and `"neg_mean_pinball_loss"`.
    """
    return sorted(_NAMED.keys() - _OUR_NAMES.keys())


def is_scoring_name(name: object) -> bool:
    try:
        return isinstance(name, str) and bool(get_scorer(name))
    except ValueError:
        return False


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
    raise ValueError(f"scoring must be a callable or one of {', '.join(sorted(_NAMED))}; got {scoring!r}.")

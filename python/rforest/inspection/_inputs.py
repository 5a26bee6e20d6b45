"""Checks of the model and the data to inspect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rforest import _core
from rforest._data.outcomes import encode_outcomes
from rforest._data.targets import Targets, encode_labels, encode_numbers
from rforest._estimator import Classifier, Predictor, Regressor, own_method, predictor_of, require_mean
from rforest._model.out_of_bag import usual_scoring
from rforest._spec import Bagging, Matrix
from rforest.ensemble import IsolationForest


def check_model(model: Any, methods: Sequence[str] = ("predict", "predict_proba")) -> Predictor:
    """Inspection reads the trees, so `methods` must answer as those do."""
    if isinstance(model, IsolationForest):
        if "score_samples" not in methods:
            raise TypeError("An isolation forest has no target, and so no out-of-bag score. See shap_values.")
    elif not isinstance(model, (Classifier, Regressor)):
        raise TypeError(
            f"model must be an rforest classifier or regressor, not a {type(model).__name__}. Take it from a "
            "search with best_estimator_, from a pipeline with [-1], or use rforest.from_sklearn."
        )
    if method := own_method(model, *methods):
        raise ValueError(
            f"{type(model).__name__} has its own {method}, which its trees do not describe. "
            "Inspect a model of the class that it derives from."
        )
    require_mean(model, "inspect")
    return predictor_of(model)


def check_answers(model: Any) -> Predictor:
    """`check_model` for the method that gives the model's numbers."""
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    return check_model(model, ["score_samples" if isinstance(model, IsolationForest) else method])


def training_data(predictor: Predictor, X: Any, y: Any) -> tuple[Matrix, Targets, Bagging]:
    """X and y as the forest saw them, and each tree's rows. Any other data would give a wrong answer."""
    fitted, bagging = predictor.fitted, predictor.fitted.bagging
    if bagging is None or fitted.fingerprint is None:
        raise ValueError(
            "Out-of-bag inspection needs a forest whose trees rforest has all drawn from one table; "
            "this model is not one."
        )
    if bagging.kind == "all":
        raise ValueError(
            "Every tree saw every row, so none is out of bag: set bootstrap=True, max_samples or sampler."
        )
    wanted = "Out-of-bag inspection needs the training data, with its rows in the same order"
    matrix = fitted.schema.encode(X)
    if matrix.shape[0] != bagging.n_rows:
        raise ValueError(f"{wanted}, but X has {matrix.shape[0]} rows and fit saw {bagging.n_rows}.")
    encode = encode_numbers if fitted.classes is None else encode_labels
    targets = (encode if fitted.timeline is None else encode_outcomes)(y, bagging.n_rows)
    if targets.values.shape[1] != fitted.n_outputs:
        raise ValueError(
            f"{wanted}, but y has {targets.values.shape[1]} outputs and fit saw {fitted.n_outputs}."
        )
    if fitted.classes is not None:
        try:
            targets = targets.renumber(fitted.classes)
        except ValueError as error:
            raise ValueError(f"{wanted}, but {error}") from None
    found = _core.fingerprint(matrix, targets.fingerprinted(), predictor.threads)
    for name, given, seen in zip("Xy", found, fitted.fingerprint, strict=True):
        if given != seen:
            raise ValueError(f"{wanted}, but {name} is not what fit saw.")
    return matrix, targets, bagging


def measure_name(scoring: Any, targets: Targets) -> str:
    """For the title of a plot."""
    if isinstance(scoring, str) or callable(scoring):
        return scoring if isinstance(scoring, str) else "score"
    return {"r2": "R²", "concordance_index": "concordance"}.get(name := usual_scoring(targets), name)

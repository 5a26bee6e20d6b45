"""Makes the same estimator in each library."""

from __future__ import annotations

import importlib
import logging
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from tables import text_columns

# What to import for each library, and the package that it comes in.
LIBRARIES = {
    "rforest": ("rforest", "rforest"),
    "sklearn": ("sklearn.ensemble", "scikit-learn"),
    "intel": ("sklearnex.ensemble", "scikit-learn-intelex"),
    "amd": ("aoclda.decision_forest", "aoclda"),
    "ydf": ("ydf", "ydf"),
    "onnx": ("onnxruntime", "onnxruntime"),
    "shap": ("shap", "shap"),
    "quantile-forest": ("quantile_forest", "quantile-forest"),
    "boruta": ("boruta", "Boruta"),
    "sksurv": ("sksurv.ensemble", "scikit-survival"),
    "comprisk": ("comprisk", "comprisk"),
}


class Unsupported(Exception):
    """The library cannot do this job itself."""


class _RefuseFallback(logging.Handler):
    """Intel's extension hands what it cannot do to scikit-learn, and says so only in its log."""

    def emit(self, record: logging.LogRecord) -> None:
        if "fallback to original" in record.getMessage():
            raise Unsupported("falls back")


def estimator(library: str, family: str, classify: bool, threads: int, **params: Any) -> Any:
    """`family` is "RandomForest", "ExtraTrees" or "DecisionTree"."""
    if library == "ydf":
        return Yggdrasil(classify, threads, params["n_estimators"])
    if library == "amd":
        return Amd(family, classify, **params)
    if library == "intel":
        logger = logging.getLogger("sklearnex")
        logger.handlers, logger.propagate = [_RefuseFallback()], False
        logger.setLevel(logging.INFO)
    name = family + ("Classifier" if classify else "Regressor")
    if family == "DecisionTree":
        params.pop("n_estimators")
        return getattr(importlib.import_module(f"{library}.tree"), name)(random_state=0, **params)
    return getattr(importlib.import_module(LIBRARIES[library][0]), name)(
        random_state=0, n_jobs=threads, **params
    )


def encoded(model: Any, frame: Any, encoder: Any = None) -> Any:
    """scikit-learn's way to take a raw frame: an encoder for the text columns, by default an ordinal one."""
    encoder = encoder or OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    columns = make_column_transformer(
        (encoder, text_columns(frame)), remainder="passthrough", sparse_threshold=0
    )
    return make_pipeline(columns, model)


class Amd:
    """AMD's forest with histograms, set to grow trees as deep as it can. It takes its threads from OpenMP."""

    def __init__(self, family: str, classify: bool, n_estimators: int, **params: Any) -> None:
        if family != "RandomForest" or not classify or params:
            raise Unsupported("cannot")
        self.trees = n_estimators

    def fit(self, X: Any, y: Any) -> Amd:
        from aoclda.decision_forest import decision_forest

        if not isinstance(X, np.ndarray):
            raise Unsupported("no sparse input")
        self.model = decision_forest(self.trees, seed=0, histogram=True)
        self.model.fit(X, y.astype(np.int32))
        return self

    def predict(self, X: Any) -> Any:
        return self.model.predict(X)


class Yggdrasil:
    """YDF, set to do the work of scikit-learn's default forest."""

    def __init__(self, classify: bool, threads: int, trees: int) -> None:
        self.classify, self.threads, self.trees = classify, threads, trees

    def fit(self, X: Any, y: Any) -> Yggdrasil:
        import ydf

        if not isinstance(X, np.ndarray):
            raise Unsupported("no sparse input")
        learner = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.CLASSIFICATION if self.classify else ydf.Task.REGRESSION,
            num_trees=self.trees,
            max_depth=-1,
            min_examples=1,
            num_candidate_attributes=int(X.shape[1] ** 0.5) if self.classify else X.shape[1],
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=self.threads,
        )
        self.model = learner.train({"x": X, "y": y.astype(np.int64) if self.classify else y}, verbose=0)
        return self

    def predict(self, X: Any) -> Any:
        if self.classify:
            return self.model.predict_class({"x": X}, num_threads=self.threads).astype(np.int64)
        return self.model.predict({"x": X}, num_threads=self.threads)

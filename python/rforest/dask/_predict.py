"""Lazy predictions, partition by partition."""

from __future__ import annotations

from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rforest._estimator import TreeModel, predictor_of
from rforest.base import clone
from rforest.dask._partitions import whole_rows


def predict(model: Any, X: Any, **options: Any) -> Any:
    """`model.predict`, lazily: a Dask array for an array; for a frame, a Series or a frame with its index.

    The model is one key of the task graph, so a computation sends it to each worker once.
    """
    return _map_rows(model, "predict", X, options)


def predict_proba(model: Any, X: Any) -> Any:
    """`model.predict_proba`, lazily: a Dask array, or a frame with a column for each class.

    With several outputs, a list of those.
    """
    return _map_rows(model, "predict_proba", X, {})


def _map_rows(model: Any, method: str, X: Any, options: dict[str, Any]) -> Any:
    if not isinstance(model, TreeModel):
        raise TypeError(f"model must be a fitted rforest tree or forest; got {type(model).__name__}.")
    if not dask.is_dask_collection(X):
        raise TypeError(f"X must be a Dask DataFrame or array; for a {type(X).__name__}, use model.{method}.")
    X = whole_rows(X)
    # A copy, so that fitting the model again does not change what has been promised.
    fitted = predictor_of(model).fitted
    frozen = clone(model)._adopt(fitted)
    shared = dask.delayed(frozen, traverse=False)
    # A row of missing values suits any model, and shows the shape and type of the answer.
    example = getattr(frozen, method)(np.full((1, model.n_features_in_), np.nan), **options)
    classes = fitted.classes if method == "predict_proba" else None
    results = []
    for output, row in enumerate(example if isinstance(example, list) else [example]):
        question = _Question(method, options, output, row[:0], classes and classes[output])
        if isinstance(X, da.Array):
            axes = {"drop_axis": 1} if row.ndim == 1 else {"new_axis": list(range(2, row.ndim)) or None}
            chunks = (X.chunks[0], *row.shape[1:])
            results.append(da.map_blocks(question, X, shared, meta=question.nothing, chunks=chunks, **axes))
        else:
            results.append(X.map_partitions(question, shared, meta=question(X._meta, frozen)))
    return results if isinstance(example, list) else results[0]


class _Question:
    """What to ask of the model about each partition."""

    def __init__(
        self, method: str, options: dict[str, Any], output: int, nothing: NDArray[Any], columns: Any
    ) -> None:
        self.method, self.options, self.output = method, options, output
        self.nothing, self.columns = nothing, columns
        self.__name__ = method  # names the tasks

    def __call__(self, X: Any, model: TreeModel) -> Any:
        model.n_jobs = 1  # Dask runs a task for each core
        answer = getattr(model, self.method)(X, **self.options) if len(X) else self.nothing
        values = answer[self.output] if isinstance(answer, list) else answer
        if isinstance(X, np.ndarray):
            return values
        dtype = object if values.dtype.kind in "OSUT" else None
        if values.ndim == 1:
            return pd.Series(values, X.index, dtype, name="prediction")
        return pd.DataFrame(values, X.index, self.columns, dtype)

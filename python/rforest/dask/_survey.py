"""A first pass over the partitions, which agrees on the rows, the classes and the schema."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client

from rforest._input import Column, Schema, fit_input
from rforest._input.learn import marked_features
from rforest._input.names import plain_name, refuse_duplicates
from rforest._model import TreeModel
from rforest._rows import common_length, count_rows
from rforest._targets import Classes, encode_labels


class Survey(NamedTuple):
    sizes: list[int]  # the rows of each partition
    schema: Schema
    classes: Classes | None
    n_outputs: int


class _Summary(NamedTuple):
    n_rows: int
    witnesses: dict[int, Any]  # by column: enough values to tell what the column holds
    classes: Classes | None = None
    n_outputs: int = 0


def whole_rows(X: Any) -> Any:
    """X with all its columns in each chunk."""
    if X.ndim != 2:
        raise ValueError(f"X must be a Dask DataFrame or a 2D Dask array; it has {X.ndim} dimensions.")
    if isinstance(X, da.Array) and not isinstance(X._meta, np.ndarray):
        raise ValueError(f"The chunks of X must be numpy arrays, not {type(X._meta).__name__}.")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) else X


def list_partitions(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    """X, y and the weights of each partition, as delayed values."""
    X = whole_rows(X)
    columns: list[list[Any]] = []
    for name, part in ("X", X), ("y", y), ("sample_weight", sample_weight):
        if part is None and name == "sample_weight":
            columns.append([None] * len(columns[0]))
            continue
        if not dask.is_dask_collection(part):
            raise TypeError(f"X is a Dask collection, so {name} must be one too; got {type(part).__name__}.")
        if isinstance(part, da.Array):
            part = part.rechunk({1: -1}) if part.ndim == 2 else part
            if isinstance(X, da.Array) and part.shape[0] == X.shape[0]:  # never true of unknown sizes
                part = part.rechunk({0: X.chunks[0]})
        # Optimising each collection alone could merge its partitions unlike the others'.
        delayed = part.to_delayed(optimize_graph=False)
        columns.append(list(delayed.ravel()) if isinstance(delayed, np.ndarray) else delayed)
        if len(columns[-1]) != len(columns[0]):
            raise ValueError(f"X has {len(columns[0])} partitions and {name} has {len(columns[-1])}.")
    return list(zip(*columns, strict=True))


def survey(client: Client, model: TreeModel, X: Any, partitions: Sequence[tuple[Any, Any, Any]]) -> Survey:
    names = None if isinstance(X, da.Array) else list(map(plain_name, X.columns))
    n_features = X.shape[1]
    if names is not None:
        refuse_duplicates(names, names)
    marked = marked_features(model.categorical_features, names, n_features)
    shared = dask.delayed(model, traverse=False)
    calls = [dask.delayed(_summarise)(shared, marked, *partition) for partition in partitions]
    summaries: list[_Summary] = client.compute(calls, sync=True)
    filled = [summary for summary in summaries if summary.n_rows]
    if not filled or not n_features:
        raise ValueError("X is empty: it needs at least one row and one column.")
    special = {}
    for feature in filled[0].witnesses:
        witnesses = [summary.witnesses[feature] for summary in filled]
        column = _learn_column(witnesses, names[feature] if names else feature, feature in marked)
        if column != Column():
            special[feature] = column
    classes = None
    if filled[0].classes is not None:
        by_output = map(np.concatenate, zip(*(summary.classes or () for summary in filled), strict=True))
        classes = tuple((encode_labels(labels, len(labels)).classes or ())[0] for labels in by_output)
    sizes = [summary.n_rows for summary in summaries]
    return Survey(sizes, Schema(n_features, names, special), classes, filled[0].n_outputs)


def _summarise(model: TreeModel, marked: set[int], X: Any, y: Any, weights: Any) -> _Summary:
    if not common_length(X=X, y=y, sample_weight=weights):
        return _Summary(0, {})
    targets = model._encode_targets(y, count_rows(X))
    if isinstance(X, np.ndarray):
        columns = {feature: pd.Series(X[:, feature]) for feature in sorted(marked)}
    else:
        columns = {feature: X.iloc[:, feature] for feature in range(X.shape[1])}
    witnesses = {}
    for feature, column in columns.items():
        present = column.dropna()
        # One number or time stands for all; each label counts.
        measured = column.dtype.kind in "biufmM" and feature not in marked
        witnesses[feature] = (
            (present.iloc[:1] if measured else present.drop_duplicates()).reset_index(drop=True).copy()
        )
    return _Summary(count_rows(X), witnesses, targets.classes, targets.values.shape[1])


def _learn_column(witnesses: list[Any], name: Hashable, marked: bool) -> Column:
    values = pd.concat([part for part in witnesses if len(part)] or [pd.Series([np.nan])], ignore_index=True)
    # Categoricals whose partitions list different categories lose their type when joined.
    declared = marked or (values.dtype != "category" and any(part.dtype == "category" for part in witnesses))
    _, schema = fit_input(values.to_frame().set_axis([name], axis=1), [True] if declared else None)
    # Edges between a few witnesses would lump together all the values between them.
    return replace(schema.columns[0], edges=())

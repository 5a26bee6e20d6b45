"""Pairs each partition of X with its rows of y and of the weights."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client

from rforest._data.rows import count_rows, take_rows

# X, y and the weights, as delayed values.
Partition: TypeAlias = tuple[Any, Any, Any]


def whole_rows(X: Any) -> Any:
    """X with all its columns in each chunk."""
    if X.ndim != 2:
        raise ValueError(f"X must be a Dask DataFrame or a 2D Dask array; it has {X.ndim} dimensions.")
    if isinstance(X, da.Array) and not isinstance(X._meta, np.ndarray):
        raise ValueError(f"The chunks of X must be numpy arrays, not {type(X._meta).__name__}.")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) else X


def list_parts(X: Any, y: Any, sample_weight: Any) -> dict[str, list[Any]]:
    """The partitions of each argument that is given."""
    X, parts = whole_rows(X), {}
    for name, part in ("X", X), ("y", y), ("sample_weight", sample_weight):
        if part is None and name == "sample_weight":
            continue
        if not dask.is_dask_collection(part):
            raise TypeError(f"X is a Dask collection, so {name} must be one too; got {type(part).__name__}.")
        if isinstance(part, da.Array):
            part = part.rechunk({1: -1}) if part.ndim == 2 else part
            if isinstance(X, da.Array) and part.shape[0] == X.shape[0]:  # never true of unknown sizes
                part = part.rechunk({0: X.chunks[0]})
        # Optimising each collection alone could merge its partitions unlike the others'.
        delayed = part.to_delayed(optimize_graph=False)
        parts[name] = list(delayed.ravel()) if isinstance(delayed, np.ndarray) else delayed
    return parts


def pair_up(parts: dict[str, list[Any]]) -> list[Partition] | None:
    """None if their numbers differ."""
    if len(set(map(len, parts.values()))) > 1:
        return None
    return list(
        zip(parts["X"], parts["y"], parts.get("sample_weight", [None] * len(parts["X"])), strict=True)
    )


def cut_like_x(client: Client, parts: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Costs a pass, to count the rows."""
    calls = [list(map(dask.delayed(count_rows), pieces)) for pieces in parts.values()]
    sizes = client.compute(dask.delayed(calls), sync=True)
    ends = {name: np.cumsum([0, *counts]) for name, counts in zip(parts, sizes, strict=True)}
    recut = {"X": parts["X"]}
    for name in parts.keys() - {"X"}:
        own, recut[name] = ends[name], []
        if own[-1] != ends["X"][-1]:
            raise ValueError(f"The partitions of X have {ends['X'][-1]} rows, and those of {name} {own[-1]}.")
        for X, (start, stop) in zip(parts["X"], pairwise(ends["X"]), strict=True):
            first = min(own.searchsorted(start, "right"), len(own) - 1) - 1
            pieces = parts[name][first : max(own.searchsorted(stop), first + 1)]
            recut[name].append(dask.delayed(_cut)(name, X, pieces, int(start - own[first])))
    return recut


def _cut(name: str, X: Any, pieces: Sequence[Any], start: int) -> Any:
    joined = np.concatenate(pieces) if isinstance(pieces[0], np.ndarray) else pd.concat(pieces)
    rows = take_rows(joined, np.arange(start, start + count_rows(X)))
    # Other partitions may mean another order, as after a shuffle.
    if hasattr(X, "iloc") and hasattr(rows, "iloc") and len(X) and not X.index.equals(rows.index):
        raise ValueError(
            f"X and {name} have different partitions and different indexes, so their rows cannot be paired. "
            "Take both from one Dask DataFrame."
        )
    return rows

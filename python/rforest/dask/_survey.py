"""A first pass over the partitions, which agrees on the rows, the classes and the schema.

Each partition reports its different values and how often each occurs. That is all that a schema is learned
from, so the columns are read as a local fit reads them.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from distributed import Client
from numpy.typing import NDArray

from rforest._data.ambiguity import warn_ambiguous
from rforest._data.rows import count_rows
from rforest._data.table import Schema
from rforest._data.table.cells import Cells, Coded, Typed, absent, as_coded, code_objects
from rforest._data.table.census import Counts, add_up
from rforest._data.table.learn import find_gaps, learn_columns, marked_features
from rforest._data.table.measures import learn_typed
from rforest._data.table.names import plain_name, refuse_duplicates
from rforest._data.table.schema import naming, open_source
from rforest._data.table.values import Misread
from rforest._data.targets import Classes, encode_labels
from rforest._estimator import TreeModel
from rforest.dask._partitions import Partition


class Survey(NamedTuple):
    sizes: list[int]  # the rows of each partition
    schema: Schema
    classes: Classes | None


class _Tally(NamedTuple):
    """A column of one partition."""

    cells: Coded  # each value once
    counts: Counts
    is_rounded: bool = False  # float64 merges two of its values


class _Summary(NamedTuple):
    n_rows: int
    tallies: list[_Tally]
    whole_weights: bool = True
    classes: Classes | None = None


def survey(client: Client, model: TreeModel, X: Any, partitions: Sequence[Partition]) -> Survey | None:
    """None if the parts of some partition differ in their number of rows."""
    names = None if isinstance(X, da.Array) else list(map(plain_name, X.columns))
    n_features = X.shape[1]
    if names is not None:
        refuse_duplicates(names, names)
    marked = marked_features(model.categorical_features, names, n_features)
    shared = dask.delayed((model, names, marked), traverse=False)
    calls = [dask.delayed(_summarise)(shared, *partition) for partition in partitions]
    summaries: list[_Summary] = client.compute(calls, sync=True)
    if any(summary is None for summary in summaries):
        return None
    filled = [summary for summary in summaries if summary.n_rows]
    if not filled or not n_features:
        raise ValueError("X is empty: it needs at least one row and one column.")
    classes = None
    if filled[0].classes is not None:
        by_output = map(np.concatenate, zip(*(summary.classes or () for summary in filled), strict=True))
        classes = tuple((encode_labels(labels, len(labels)).classes or ())[0] for labels in by_output)
    sizes = [summary.n_rows for summary in summaries]
    return Survey(sizes, _agree(filled, names, marked), classes)


def _summarise(
    shared: tuple[TreeModel, list[Hashable] | None, set[int]], X: Any, y: Any, weights: Any
) -> _Summary | None:
    (model, names, marked), n_rows = shared, count_rows(X)
    if any(part is not None and count_rows(part) != n_rows for part in (y, weights)):
        return None
    if not n_rows or not X.shape[1]:
        return _Summary(0, [])
    targets, source = model._encode_targets(y, n_rows), open_source(X)
    weights = None if weights is None else np.asarray(weights, np.float64)
    counts, tallies = Counts.of(weights), []
    for feature in range(source.shape[1]):
        with naming(names, feature):
            cells = source.cells(feature)
            if isinstance(cells, Typed) and feature not in marked:
                tallies.append(_tally_measures(cells, counts))
            else:
                tallies.append(_tally(as_coded(cells), counts))
    whole_weights = counts is None or counts.repeats is counts.weights
    return _Summary(n_rows, tallies, whole_weights, targets.classes)


def _tally(cells: Coded, counts: Counts | None) -> _Tally:
    codes, rows = np.unique(cells.codes, return_inverse=True)
    return _Tally(cells._replace(codes=codes), add_up(rows, len(codes), counts))


def _tally_measures(cells: Typed, counts: Counts | None) -> _Tally:
    """A gap and two different values tell all there is to know."""
    values, missing = cells.values, absent(cells)
    usable = ~missing if counts is None else ~missing & (counts.rows > 0)
    first = usable.argmax()
    rows = np.unique(
        [first, missing.argmax(), missing.argmin(), (usable & (values != values[first])).argmax()]
    )
    few = None if counts is None else Counts(*(part[rows] for part in counts))
    tally = _tally(as_coded(Typed(values[rows], missing[rows], cells.zoned)), few)
    return tally._replace(is_rounded=bool(learn_typed(cells).edges))


def _agree(summaries: list[_Summary], names: list[Hashable] | None, marked: set[int]) -> Schema:
    whole_weights = all(summary.whole_weights for summary in summaries)
    columns: list[tuple[int, Cells, Counts]] = []
    rounded = set()
    for feature, tallies in enumerate(zip(*(summary.tallies for summary in summaries), strict=True)):
        counts = Counts(*map(np.concatenate, zip(*(tally.counts for tally in tallies), strict=True)))
        with naming(names, feature):
            joined = _join([tally.cells for tally in tallies])
        columns.append((feature, joined, counts if whole_weights else counts._replace(repeats=counts.rows)))
        if any(tally.is_rounded for tally in tallies):
            rounded.add(feature)
    special, gaps = {}, set()
    for feature, column, cells in learn_columns(columns, names, marked):
        if column.edges or feature in rounded:
            name = names[feature] if names else feature
            warn_ambiguous(
                ("rounded", name),
                f"Column {name!r} has different values, near {as_coded(cells).distinct[0]!r:.60}, that a fit "
                "on partitions rounds to one. Subtract an offset, or fit on data in memory.",
            )
        if find_gaps(column.encode(cells)[:, None]):
            gaps.add(feature)
        # Edges between a few values would lump together all those between them.
        if not (column := replace(column, edges=())).is_default and (names or not column.is_plain):
            special[feature] = column
    return Schema(len(columns), names, special, frozenset(gaps))


def _join(parts: list[Coded]) -> Coded:
    """One after another. Partitions may list different categories, or lose their type if they hold none."""
    declared = {part.declared for part in parts if part.codes.max() >= 0}
    ordered = sorted((part.distinct for part in parts if part.declared == "ordered"), key=len)[-1:]
    merged = code_objects(
        [value for values in ordered + [part.distinct for part in parts] for value in values]
    )
    start, codes = sum(map(len, ordered)), []
    for part in parts:
        places: NDArray[Any] = merged.codes[start : start + len(part.distinct)]
        if part.declared == "ordered" and ((places >= len(ordered[0])).any() or (np.diff(places) < 0).any()):
            raise Misread("has ordered categories that differ between partitions. Give all the same type.")
        codes.append(np.append(places, -1)[part.codes])
        start += len(part.distinct)
    kind = next((kind for kind in ("ordered", "category") if kind in declared), None)
    return Coded(merged.distinct, np.concatenate(codes), kind)

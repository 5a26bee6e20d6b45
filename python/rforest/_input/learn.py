"""Learns the schema of training data."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._input import arrays
from rforest._input.cells import Coded, Typed, absent, as_coded, as_typed, drop_unused
from rforest._input.column import BOOLEAN, EMPTY, NUMBER, Column, describe, family_of, seconds_of
from rforest._input.dates import parse_date
from rforest._input.names import listing, plain_name, refuse_duplicates
from rforest._input.numerals import refuse_dates, refuse_numerals
from rforest._input.schema import Schema, naming, open_source, stack
from rforest._input.values import Family, Label, Misread, fold, label_of, read_ticks, read_value, spell
from rforest._spec import Matrix

# The core holds the same limits; here they come before any copy.
MAX_ROWS, MAX_COLUMNS, MAX_LEVELS = 2**29, 2**28, 2**24


def fit_input(X: Any, categorical_features: Any = None) -> tuple[Matrix, Schema]:
    """The matrix to grow trees on, CSC if X is sparse, and the schema that reads new data the same way."""
    source = open_source(X)
    n_rows, n_features = source.shape
    for count, limit, what in (n_rows, MAX_ROWS, "rows"), (n_features, MAX_COLUMNS, "columns"):
        if count > limit:
            raise ValueError(f"X has {count:,} {what}, and the limit is {limit:,}.")
    names = None if source.names is None else list(map(plain_name, source.names))
    if names is not None:
        refuse_duplicates(names, names)
    marked = marked_features(categorical_features, names, n_features)

    block = None if marked else source.block(range(n_features))
    if arrays.is_sparse(block):
        _refuse_merged_ids(block)
        return arrays.compress(block, "csc"), Schema(n_features, names)
    if block is not None and not _has_long_integers(block):
        return arrays.for_core(block), Schema(n_features, names, _special_columns(block) if names else {})

    special, encoded = {}, []
    for feature in range(n_features):
        with naming(names, feature):
            cells = source.cells(feature)
            if feature in marked:
                cells = as_coded(cells)._replace(declared="category")
            elif names is None:
                cells = arrays.parse_numerals(cells)
            cells = as_typed(cells)
            column = (
                _learn_typed(cells) if isinstance(cells, Typed) else _learn_coded(cells, names is not None)
            )
            encoded.append(column.encode(cells))
        if column != NUMBER:
            special[feature] = column
    return stack(n_rows, encoded), Schema(n_features, names, special)


def marked_features(marks: Any, names: list[Hashable] | None, n_features: int) -> set[int]:
    """The features that `categorical_features` lists by name or position, or marks in a mask."""
    if marks is None:
        return set()
    if isinstance(marks, str) or not isinstance(marks, Iterable):
        raise ValueError(
            f"categorical_features must be a list of names or positions, or a mask; got {marks!r}."
        )
    marks = list(map(plain_name, marks))
    if marks and all(type(mark) is bool for mark in marks):
        if len(marks) != n_features:
            raise ValueError(
                f"categorical_features is a mask of length {len(marks)}, but X has {n_features} columns."
            )
        return set(np.flatnonzero(marks).tolist())
    places = {name: place for place, name in enumerate(names or ())}
    for mark in marks:
        if mark not in places and type(mark) is int and -n_features <= mark < n_features:
            places[mark] = mark % n_features
    if unknown := [mark for mark in marks if mark not in places]:
        has = f"the columns {listing(names)}" if names else f"{n_features} columns without names"
        raise ValueError(f"categorical_features lists {listing(unknown)}, but X has {has}.")
    return {places[mark] for mark in marks}


def _has_long_integers(values: NDArray[Any]) -> bool:
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return False
    return max(int(values.max()), -int(values.min())) > arrays.EXACT_IN_FLOAT64


def _refuse_merged_ids(sparse: Any) -> None:
    """A sparse matrix reaches the trees as float64, with no room for a column's own edges."""
    if sparse.dtype.kind not in "iu" or not sparse.nnz or not _has_long_integers(sparse.tocoo().data):
        return
    entries = sparse.tocoo()
    order = np.lexsort((entries.data, entries.col))
    values, features = entries.data[order], entries.col[order]
    merged = (np.diff(features) == 0) & (np.diff(values) != 0) & (np.diff(values.astype(np.float64)) == 0)
    if merged.any():
        at = merged.argmax()
        raise ValueError(
            f"Column {features[at]} of the sparse X holds {values[at]} and {values[at + 1]}, which float64 "
            "cannot tell apart. Pass an array or a frame, or subtract an offset."
        )


def _special_columns(block: NDArray[Any]) -> dict[int, Column]:
    if block.dtype.kind == "b":
        return dict.fromkeys(range(block.shape[1]), BOOLEAN)
    suspects = np.flatnonzero(np.isnan(block[0])).tolist()
    return {feature: EMPTY for feature in suspects if np.isnan(block[:, feature]).all()}


def _measured(family: Family, edges: tuple[int, ...] = ()) -> Column:
    return Column(
        "number" if family == "number" else "duration" if family == "duration" else "instant",
        (family,),
        edges=edges,
    )


def _edges(distinct: list[int]) -> tuple[int, ...]:
    return tuple((low + high) // 2 for low, high in pairwise(distinct))


def _learn_typed(cells: Typed) -> Column:
    values, family = cells.values, family_of(cells)
    starts_missing = values[0] != values[0] or (cells.missing is not None and cells.missing[0])
    if starts_missing and absent(cells).all():
        return EMPTY
    if values.dtype.kind == "b":
        return BOOLEAN
    if family == "number" and not _has_long_integers(values):
        return NUMBER
    whole, nanos = (values, 1) if family == "number" else read_ticks(values)
    whole = whole[~absent(cells)]
    # Seconds in float64 tell microseconds apart for 272 years either side of 1970.
    if (
        family != "number"
        and not (whole % max(1000 // nanos, 1)).any()
        and np.abs(whole).max() < 2**33 * 10**9 // nanos
    ):
        return _measured(family)
    whole = np.sort(whole)
    rounded = whole.astype(np.float64) if family == "number" else seconds_of(whole, nanos)
    rises = whole[1:] != whole[:-1]
    if not (rises & (rounded[1:] == rounded[:-1])).any():
        return _measured(family)
    return _measured(family, _edges([tick * nanos for tick in whole[np.append(True, rises)].tolist()]))


def _learn_coded(cells: Coded, named: bool) -> Column:
    if cells.declared != "ordered":
        cells = drop_unused(cells)
    if set(map(type, cells.distinct)) == {str}:
        read: list[tuple[Family | None, Any]] = [("text", label) for label in cells.distinct]
    else:
        read = list(map(read_value, cells.distinct))
    present = [(family, plain) for family, plain in read if family is not None]
    holds = tuple(sorted({family for family, _ in present}))
    if not present or cells.codes.max() < 0:
        return EMPTY
    if len(holds) > 1 and holds != ("number", "text"):
        examples = [next(label_of(*value) for value in present if value[0] == family) for family in holds]
        raise Misread(f"mixes {describe(holds)}, such as {listing(examples)}. Convert it to one type.")
    if not cells.declared and "text" not in holds:
        return _learn_measures(holds[0], [plain for _, plain in present])
    if not cells.declared:
        if not named:
            example = next(plain for family, plain in present if family == "text")
            raise Misread(
                f"holds text, such as {example!r:.60}. List it in categorical_features, or pass a frame."
            )
        texts = [spell(plain) for _, plain in present]
        if dates := _learn_written_dates(texts):
            return dates
        counts = np.bincount(cells.codes + 1, minlength=len(read) + 1)[1:][
            [family is not None for family, _ in read]
        ]
        refuse_dates(texts, counts.tolist())
        refuse_numerals(texts, counts.tolist())
    return Column(cells.declared or "category", holds, _labels(present, holds, cells.declared == "ordered"))


def _learn_written_dates(texts: list[str]) -> Column | None:
    """None unless all are dates, and either all or none of them have a time zone."""
    dates = list(takewhile(bool, map(parse_date, texts)))
    families = {date[0] for date in dates if date}
    if len(dates) < len(texts) or len(families) > 1:
        return None
    family = families.pop()
    return replace(_learn_measures(family, [date[1] for date in dates if date]), holds=(family, "text"))


def _learn_measures(family: Family, values: list[Any]) -> Column:
    if all(type(value) is bool for value in values):
        return BOOLEAN
    if all(isinstance(value, int) for value in values):
        distinct = sorted(set(values))
        to_float = NUMBER.encode_value if family == "number" else lambda nanos: seconds_of(nanos, 1)
        if len(set(map(to_float, distinct))) < len(distinct):
            return _measured(family, _edges(distinct))
    return _measured(family)


def _labels(values: list[tuple[Family, Any]], holds: tuple[Family, ...], ordered: bool) -> tuple[Label, ...]:
    """Unordered labels are sorted, so that the model depends on neither row order nor category codes."""
    if len(values) > MAX_LEVELS:
        raise Misread(f"has {len(values):,} categories, and the limit is {MAX_LEVELS:,}.")
    if "text" in holds:
        labels = list(dict.fromkeys(spell(plain) for _, plain in values))  # 7 and "7" are one label
        return tuple(labels if ordered else sorted(sorted(labels), key=fold))
    return tuple(dict.fromkeys(label_of(*value) for value in (values if ordered else sorted(values))))

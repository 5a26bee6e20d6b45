"""Learns the schema of training data."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._core import MAX_COLUMNS, MAX_ROWS
from rforest._data.table import arrays
from rforest._data.table.cells import Cells, Source, Typed, as_coded, as_typed
from rforest._data.table.census import Census, Counts, varies
from rforest._data.table.column import BOOLEAN, EMPTY, NUMBER, Column
from rforest._data.table.doubts import doubt_labels
from rforest._data.table.levels import learn_labels
from rforest._data.table.measures import has_long_integers, learn_objects, learn_typed
from rforest._data.table.names import listing, plain_name, refuse_duplicates
from rforest._data.table.reading import Reading, read_column
from rforest._data.table.schema import Schema, naming, open_source, stack
from rforest._data.table.values import Misread
from rforest._data.table.whole import borrow_reading, varies_in_whole
from rforest._data.weights import check_sample_weight
from rforest._spec import Compressed, Matrix

# The core holds the same limits; here they come before any copy.


def fit_input(
    X: Any,
    categorical_features: Any = None,
    sample_weight: Any = None,
    earlier: Schema | None = None,
    seek_gaps: bool = True,
) -> tuple[Matrix, Schema]:
    """The matrix to grow trees on, CSC if X is sparse, and the schema that reads new data the same way.

    With the `earlier` schema of a warm start, only the columns that were empty then are learned.
    Without `seek_gaps`, an array of floats is not read at all.
    """
    source = open_source(X)
    n_rows, n_features = source.shape
    for count, limit, what in (n_rows, MAX_ROWS, "rows"), (n_features, MAX_COLUMNS, "columns"):
        if count > limit:
            raise ValueError(f"X has {count:,} {what}, and the limit is {limit:,}.")
    names = None if source.names is None else list(map(plain_name, source.names))
    if earlier is not None:
        return _extend(earlier, X, source, categorical_features, sample_weight)
    if names is not None:
        refuse_duplicates(names, names)
    marked = marked_features(categorical_features, names, n_features)

    matrix: Matrix
    special: dict[int, Column] = {}
    block = None if marked else source.block(range(n_features))
    if arrays.is_sparse(block):
        _refuse_merged_ids(block)
        matrix = arrays.compress(block, "csc")
    elif block is not None and not has_long_integers(block):
        matrix, special = arrays.for_core(block), _special_columns(block) if names else {}
    else:
        counts, encoded = Counts.of(check_sample_weight(sample_weight, n_rows)), {}
        columns = _Columns(source, counts, names, {feature: feature for feature in range(n_features)})
        for feature, column, cells in learn_columns(columns, names, marked):
            with naming(names, feature):
                encoded[feature] = column.encode(cells)
            if not column.is_default:
                special[feature] = column
        matrix = stack(n_rows, [encoded[feature] for feature in range(n_features)])
    return matrix, Schema(n_features, names, special, find_gaps(matrix) if seek_gaps else None)


@dataclass(frozen=True)
class _Columns:
    """Reads some columns of a table, anew for each pass, so that only one is held at a time."""

    source: Source
    counts: Counts | None
    names: list[Hashable] | None
    positions: dict[int, int]  # by feature

    def __iter__(self) -> Iterator[tuple[int, Cells, Counts | None]]:
        for feature, position in self.positions.items():
            with naming(self.names, feature):
                cells = self.source.cells(position)
            yield feature, cells, self.counts


def learn_columns(
    columns: Iterable[tuple[int, Cells, Counts | None]],
    names: list[Hashable] | None,
    marked: set[int],
    others_vary: bool = False,
) -> Iterator[tuple[int, Column, Cells]]:
    """Each feature, its column and the cells to encode. `columns` may be read twice."""
    ids: dict[int, tuple[Census, Reading]] = {}
    for feature, cells, counts in columns:
        name = names[feature] if names else feature
        with naming(names, feature):
            if feature in marked:
                cells = as_coded(cells)._replace(declared="category")
            elif names is None:
                cells = arrays.parse_numerals(cells)
            found = _read(name, cells, counts, feature in marked, names is not None)
            if isinstance(found, Typed):
                column, cells = learn_typed(found), found
            elif found is None:
                column = EMPTY
            elif found[1].meaning == "ids":
                ids[feature] = found
                continue
            elif found[1].meaning == "labels":
                column = learn_labels(*found)
            else:
                column, cells = learn_objects(*found)
        yield feature, column, cells
    # Ids are set aside unless they are all that there is to learn from.
    keep = bool(ids) and not (
        others_vary
        or any(
            varies(cells, counts) or varies_in_whole(names[feature] if names else feature)
            for feature, cells, counts in columns
            if feature not in ids
        )
    )
    for feature, (census, reading) in ids.items():
        with naming(names, feature):
            column = learn_labels(census, reading, keep)
        yield feature, column, census.cells


def _read(
    name: Hashable, cells: Cells, counts: Counts | None, marked: bool, named: bool
) -> Typed | tuple[Census, Reading] | None:
    """An array if the cells can be one, and None if they are all missing."""
    if isinstance(cells, Typed):
        return cells
    census = None if cells.declared is None else Census(cells, counts)
    reading = borrow_reading(name, census.cells if census else cells, marked) if named or marked else None
    if (reading is None or reading.meaning == "measures") and isinstance(typed := as_typed(cells), Typed):
        return typed
    census = census or Census(cells, counts)
    if census.is_empty():
        return None
    if reading is None:
        reading = read_column(census)
        if reading.meaning != "measures" and not (named or cells.declared):
            raise Misread(
                f"holds text, such as {census.example('text')!r:.60}. "
                "List it in categorical_features, or pass a frame."
            )
        if not marked:
            doubt_labels(name, census, reading)
    return census, reading


def _extend(earlier: Schema, X: Any, source: Source, marks: Any, sample_weight: Any) -> tuple[Matrix, Schema]:
    n_features, names, special = earlier.n_features, earlier.names, dict(earlier.special)
    counts = Counts.of(check_sample_weight(sample_weight, source.shape[0]))
    positions = earlier.locate(source.names, source.shape[1])
    empty = {feature: positions[feature] for feature, column in special.items() if column == EMPTY}
    if arrays.is_sparse(block := source.block(positions)):
        special.update(dict.fromkeys(empty, NUMBER))
    else:
        columns, marked = _Columns(source, counts, names, empty), marked_features(marks, names, n_features)
        for feature, column, _ in learn_columns(columns, names, marked, len(empty) < n_features):
            special[feature] = column
    schema = Schema(n_features, names, {f: column for f, column in special.items() if not column.is_default})
    matrix = (
        arrays.compress(block, "csc") if arrays.is_sparse(block) and schema.is_plain else schema.encode(X)
    )
    gaps = None if earlier.gaps is None else earlier.gaps | find_gaps(matrix)
    return matrix, Schema(n_features, names, schema.special, gaps)


def find_gaps(matrix: Matrix) -> frozenset[int]:
    """The features that have a missing value."""
    values = matrix.data if isinstance(matrix, Compressed) else matrix
    if values.dtype.kind != "f" or not values.size or (least := values.min()) == least:
        return frozenset()
    if isinstance(matrix, Compressed):
        return frozenset((matrix.indptr.searchsorted(np.flatnonzero(np.isnan(values)), "right") - 1).tolist())
    return frozenset(np.flatnonzero(np.isnan(values.min(axis=0))).tolist())


def marked_features(marks: Any, names: list[Hashable] | None, n_features: int) -> set[int]:
    """The features that `categorical_features` lists by name or position, or marks in a mask."""
    if marks is None or (isinstance(marks, str) and marks == "from_dtype"):  # types always count
        return set()
    if isinstance(marks, str) or not isinstance(marks, Iterable):
        raise ValueError(
            f"categorical_features must list names or positions, or be a mask or 'from_dtype'; got {marks!r}."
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


def _refuse_merged_ids(sparse: Any) -> None:
    """A sparse matrix reaches the trees as float64, with no room for a column's own edges."""
    if sparse.dtype.kind not in "iu" or not sparse.nnz or not has_long_integers(sparse.tocoo().data):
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

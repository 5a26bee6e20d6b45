"""What a model knows of its columns, and how new data is held to that."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from rforest._data.table import arrays
from rforest._data.table.cells import Coded, Source, as_coded
from rforest._data.table.column import NUMBER, Column, Kind
from rforest._data.table.dates import ORDERS
from rforest._data.table.names import locate, plain_name
from rforest._data.table.unseen import FEWEST_UNSEEN, is_surprising, warn_unseen
from rforest._data.table.values import Family, Misread
from rforest._spec import Matrix

# Up to this many dicts are quicker read value by value than column by column.
_FEW_RECORDS = 32
_watching = ContextVar("watching", default=True)


@contextmanager
def unwatched() -> Iterator[None]:
    """Within, unseen labels are expected."""
    token = _watching.set(False)
    try:
        yield
    finally:
        _watching.reset(token)


def open_source(X: Any) -> Source:
    source: Source
    if arrays.is_frame(X):
        from rforest._data.table.frames import open_frame

        source = open_frame(X)
    elif arrays.is_sparse(X):
        source = arrays.SparseSource(X)
    else:
        source = arrays.RecordSource(X) if arrays.is_records(X) else arrays.ArraySource(X)
    arrays.check_shape(source.shape)
    return source


@contextmanager
def naming(names: list[Hashable] | None, feature: int) -> Iterator[None]:
    """Adds the column's name to a complaint about its values."""
    try:
        yield
    except Misread as error:
        raise error.public(f"Column {names[feature] if names else feature!r} {error}") from None


def stack(n_rows: int, columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Columns side by side, in float32 if that holds them all exactly."""
    with np.errstate(over="ignore"):
        # Few rows are not worth the look, and the first of many usually settle it.
        narrow = n_rows > 1000 and all(
            _fits_float32(column[:rows]) for rows in (100, None) for column in columns
        )
    matrix = np.empty((n_rows, len(columns)), np.float32 if narrow else np.float64, order="F")
    for feature, column in enumerate(columns):
        matrix[:, feature] = column
    return matrix


def _fits_float32(values: NDArray[Any]) -> bool:
    return np.can_cast(values.dtype, np.float32) or bool(
        ((values.astype(np.float32) == values) | (values != values)).all()
    )


@dataclass(frozen=True)
class Schema:
    """The columns of the training data."""

    n_features: int
    names: list[Hashable] | None = None
    # The columns that hold anything but ordinary numbers, so that a wide matrix costs nothing here.
    special: dict[int, Column] = field(default_factory=dict)
    gaps: frozenset[int] | None = field(default=None, compare=False)  # features with missing values, if known

    @cached_property
    def columns(self) -> list[Column]:
        return [self.special.get(feature, NUMBER) for feature in range(self.n_features)]

    @cached_property
    def categorical(self) -> list[int]:
        """The features whose levels have no order."""
        return sorted(feature for feature, column in self.special.items() if column.kind == "category")

    @cached_property
    def is_plain(self) -> bool:
        """Whether the trees see a numeric matrix as it is."""
        return all(column.is_plain for column in self.special.values())

    def encode(self, X: Any) -> Matrix:
        """The matrix to predict on: CSR if X is sparse."""
        if type(X) is np.ndarray:
            ready = X.dtype in arrays.CORE_DTYPES and X.ndim == 2 and X.flags.aligned
            if ready and X.shape[1] == self.n_features and len(X) and self.is_plain:
                return X
        matrix: Matrix
        if isinstance(X, Mapping) and not arrays.is_sparse(X):
            matrix = np.array([self._encode_record(X)], np.float64)
        elif arrays.is_records(X) and len(X) <= _FEW_RECORDS and all(isinstance(row, Mapping) for row in X):
            matrix = np.array([self._encode_record(row) for row in X], np.float64)
        elif hasattr(X, "iloc") and X.ndim == 1 and (self.names or len(X) == self.n_features):
            matrix = self._encode_row(X.index.tolist(), X.tolist())
        elif hasattr(X, "iloc") and X.ndim == 2 and len(X) == 1:
            matrix = self._encode_row(X.columns.tolist(), X.to_numpy(object)[0].tolist())
        else:
            matrix = self._encode_source(open_source(X))
        if len(matrix) >= self._fewest_to_watch and isinstance(matrix, np.ndarray) and _watching.get():
            self._watch(X, matrix)
        return matrix

    @cached_property
    def _fewest_to_watch(self) -> float:
        """Rows that can cause a warning."""
        watched = (column for column in self.special.values() if column.other is not None)
        return min((FEWEST_UNSEEN if column.has_labels else 1 for column in watched), default=np.inf)

    def _watch(self, X: Any, matrix: NDArray[Any]) -> None:
        for feature, column in self.special.items():
            is_watched = not column.has_labels or (column.one_offs and len(matrix) >= FEWEST_UNSEEN)
            if column.other is None or not is_watched:
                continue
            unseen = matrix[:, feature] == column.other
            if not (count := int(np.count_nonzero(unseen))):
                continue
            present = len(matrix) - int(np.count_nonzero(np.isnan(matrix[:, feature])))
            if column.one_offs is None or is_surprising(count, present, *column.one_offs):
                cells = self.cells(X, feature)
                example = cells.distinct[np.bincount(cells.codes[unseen]).argmax()]
                warn_unseen(self.names[feature] if self.names else feature, column, example, count, present)

    def cells(self, X: Any, feature: int) -> Coded:
        """One feature's own values, in an X that `encode` has accepted."""
        is_row = isinstance(X, Mapping) or getattr(X, "ndim", 2) == 1
        source = open_source([X] if is_row else X)
        return as_coded(source.cells(self.locate(source.names, source.shape[1])[feature]))

    def _encode_source(self, source: Source) -> Matrix:
        positions = self.locate(source.names, source.shape[1])
        block = source.block(positions) if self.is_plain else None
        if block is not None:
            return arrays.compress(block, "csr") if arrays.is_sparse(block) else arrays.for_core(block)
        encoded = []
        for feature, (column, position) in enumerate(zip(self.columns, positions, strict=True)):
            with naming(self.names or source.names, feature):
                cells = source.cells(position)
                if self.names is None and source.names is None and column.holds == ("number",):
                    cells = arrays.parse_numerals(cells)
                encoded.append(column.encode(cells))
        return stack(source.shape[0], encoded)

    def locate(self, names: list[Hashable] | None, count: int) -> Sequence[int]:
        """Where each feature is among `count` columns with these names."""
        if self.names is not None and names is not None:
            return locate(self.names, names)
        if count != self.n_features:
            raise ValueError(
                f"X has {count} features, but rforest is expecting {self.n_features} features as input."
            )
        return range(count)

    def _encode_row(self, names: list[Hashable], values: list[Any]) -> NDArray[Any]:
        return np.array(
            [self._encode_values([values[place] for place in self.locate(names, len(names))])], np.float64
        )

    def _encode_record(self, record: Mapping[Hashable, Any]) -> list[float]:
        if self.names is None:
            raise ValueError("X is a dict, but the model was fitted without column names: pass an array.")
        values = [record[name] for name in self.names if name in record]
        if len(values) < self.n_features:
            given = list(record.values())
            values = [given[place] for place in locate(self.names, list(record))]
        return self._encode_values(values)

    def _encode_values(self, values: list[Any]) -> list[float]:
        numbers: list[float] = []
        try:
            for encode, value in zip(self._encoders, values, strict=True):
                numbers.append(encode(value))
        except Misread:
            with naming(self.names, len(numbers)):
                raise
        return numbers

    @cached_property
    def _encoders(self) -> list[Callable[[Any], float]]:
        return [column.encode_value for column in self.columns]

    def to_json(self) -> dict[str, Any]:
        """The schema in lists, dicts, strings and numbers. Its keys are those of format 2."""
        columns = [_column_to_json(feature, column) for feature, column in sorted(self.special.items())]
        gaps = None if self.gaps is None else sorted(self.gaps)
        return {"n_features": self.n_features, "names": self.names, "columns": columns, "gaps": gaps}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Schema:
        n_features, names = data["n_features"], data["names"]
        special = {column["feature"]: _column_from_json(column) for column in data["columns"]}
        gaps = None if data["gaps"] is None else frozenset(data["gaps"])
        listed = names is None or (isinstance(names, list | tuple) and len(names) == n_features)
        features = all(
            isinstance(f, int | np.integer) and 0 <= f < n_features for f in (*special, *(gaps or ()))
        )
        if not (isinstance(n_features, int | np.integer) and listed and features):
            raise ValueError("the columns of the schema do not match its number of features")
        return cls(int(n_features), None if names is None else list(map(plain_name, names)), special, gaps)

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema.from_json, (self.to_json(),)


def _column_to_json(feature: int, column: Column) -> dict[str, Any]:
    return {
        "feature": feature,
        "kind": column.kind,
        "holds": column.holds,
        "labels": column.labels,
        "edges": column.edges,
        "order": column.order,
        "other": column.other,
        "one_offs": column.one_offs,
        "verbatim": column.verbatim,
    }


def _column_from_json(data: Mapping[str, Any]) -> Column:
    other, one_offs = data["other"], data["one_offs"]
    column = Column(
        kind=data["kind"],
        holds=tuple(data["holds"]),
        labels=tuple(data["labels"]),
        edges=tuple(data["edges"]),
        order=data["order"],
        other=None if other is None else float(other),
        one_offs=None if one_offs is None else (int(one_offs[0]), int(one_offs[1])),
        verbatim=bool(data["verbatim"]),
    )
    if not (
        column.kind in get_args(Kind)
        and (column.holds or column.kind == "empty")
        and (column.has_labels or column.holds[:1] != ("text",))
        and set(column.holds) <= set(get_args(Family))
        and all(isinstance(label, str | int | float) for label in column.labels)
        and all(isinstance(edge, int) for edge in column.edges)
        and list(column.edges) == sorted(column.edges)
        and column.order in (None, *ORDERS)
        and (column.one_offs is None or 0 <= column.one_offs[0] <= column.one_offs[1] < 2**63)
    ):
        raise ValueError(f"column {data['feature']!r:.20} has an unknown kind, or parts that do not fit")
    return column

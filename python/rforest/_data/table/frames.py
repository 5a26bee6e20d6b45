"""pandas, polars and pyarrow tables. Imported only when one arrives."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from rforest._data.arrow import without_views
from rforest._data.table.arrays import may_be_rounded
from rforest._data.table.cells import Cells, Coded, Typed, code_objects
from rforest._data.table.values import Misread, read_value

# Python numbers this many labels in less time than a query takes to start.
_FEW_ROWS = 1000


def open_frame(X: Any) -> PandasSource | FrameSource:
    return PandasSource(X) if nw.dependencies.is_pandas_like_dataframe(X) else FrameSource(X)


class FrameSource:
    def __init__(self, X: Any) -> None:
        names = getattr(X, "column_names", None)
        if names is not None:  # pyarrow allows the duplicate names that narwhals refuses, and has batches
            X = nw.dependencies.get_pyarrow().table(X.columns, names=list(map(str, range(len(names)))))
            X = without_views(X)
        elif nw.dependencies.is_polars_dataframe(X):  # polars takes the names "*" and "^a$" for patterns
            names, X = X.columns, X.clone()
            X.columns = list(map(str, range(len(names))))
        frame = nw.from_native(X, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise TypeError(
                f"X is a {type(X).__module__}.{type(X).__name__}, not a pandas, polars or pyarrow table in "
                "memory. Collect it first, or use rforest.dask for a Dask collection."
            )
        self._frame, self._keys, self._dtypes = frame, frame.columns, frame.schema.dtypes()
        self.names: list[Hashable] | None = list(self._keys if names is None else names)
        self.shape = frame.shape

    def cells(self, position: int) -> Cells:
        return _read_series(self._frame.get_column(self._keys[position]))

    def block(self, positions: Sequence[int]) -> Any:
        if {type(self._dtypes[position]) for position in positions} in ({nw.Float32}, {nw.Float64}):
            return self._frame.select([self._keys[position] for position in positions]).to_numpy()
        return None


class PandasSource:
    """pandas has what narwhals does not model: duplicate names, columns of mixed objects, sparse columns."""

    def __init__(self, X: Any) -> None:
        self._frame = X
        self.names: list[Hashable] | None = X.columns.tolist()
        self.shape = X.shape

    def cells(self, position: int) -> Cells:
        native = self._frame.iloc[:, position]
        if isinstance(native.dtype, np.dtype) and native.dtype.kind in "biufmM":
            return Typed(native.to_numpy())
        if native.dtype.name == "category":
            values = native.array
            return Coded(
                values.categories.tolist(), values.codes, "ordered" if values.ordered else "category"
            )
        if hasattr(native.dtype, "pyarrow_dtype"):
            return _read_series(
                nw.from_native(without_views(native.array.__arrow_array__()), series_only=True)
            )
        if hasattr(native.dtype, "fill_value") and native.dtype.kind in "biuf":
            return _read_sparse(native.array)
        if native.dtype.kind == "f":  # nullable
            return Typed(native.to_numpy(np.float64, na_value=np.nan))
        if hasattr(native.dtype, "numpy_dtype"):  # nullable integers and booleans
            dtype = native.dtype.numpy_dtype
            return Typed(native.to_numpy(dtype, na_value=dtype.type(0)), native.isna().to_numpy())
        if native.dtype.kind == "M":  # with a time zone
            return _read_series(nw.from_native(native, series_only=True))
        try:
            codes, distinct = native.factorize()
        except (TypeError, NotImplementedError):
            return code_objects(native.tolist())  # names the value that is at fault
        return Coded(distinct.tolist(), codes)

    def block(self, positions: Sequence[int]) -> Any:
        dtypes = set(self._frame.dtypes.to_numpy()[positions])
        dense = len(dtypes) == 1 and all(
            isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes
        )
        sparse = all(
            hasattr(dtype, "fill_value") and dtype.kind in "biuf" and read_value(dtype.fill_value)[1] == 0
            for dtype in dtypes
        )
        if not dense and not sparse:
            return None
        whole = list(positions) == list(range(self.shape[1]))
        frame = self._frame if whole else self._frame.iloc[:, positions]
        if dense:
            return frame.to_numpy()
        matrix = frame.sparse.to_coo()
        has_ids = any(dtype.kind in "iu" for dtype in dtypes) and may_be_rounded(matrix.data)
        return None if has_ids else matrix


def _read_sparse(array: Any) -> Typed:
    """The value that fills a sparse pandas column need not be of its type: it may be NaN or NA."""
    fill, stored = read_value(array.fill_value)[1], array.sp_index.to_int_index().indices
    values, missing = np.full(len(array), fill or 0, array.sp_values.dtype), np.full(len(array), fill is None)
    values[stored], missing[stored] = array.sp_values, False
    return Typed(values, missing)


def _read_series(series: nw.Series[Any]) -> Cells:
    return _read_typed(series) or _read_labels(series)


def _read_typed(series: nw.Series[Any]) -> Typed | None:
    """None unless the column holds numbers, booleans, instants or durations that numpy has a type for."""
    dtype = series.dtype
    if isinstance(dtype, nw.Decimal):
        return Typed(series.cast(nw.Float64).to_numpy()) if getattr(dtype, "scale", 1) else None
    if dtype.is_float():
        return Typed(series.to_numpy())
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        if not series.null_count():
            return Typed(series.to_numpy())
        return Typed(
            series.fill_null(False if dtype == nw.Boolean else 0).to_numpy(), series.is_null().to_numpy()
        )
    if dtype == nw.Date:
        return Typed(series.cast(nw.Datetime("ms")).to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return Typed(series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy(), zoned=True)
    return Typed(series.to_numpy()) if dtype in (nw.Datetime, nw.Duration) else None


def _read_labels(series: nw.Series[Any]) -> Coded:
    dtype = series.dtype
    if dtype.is_nested():
        raise Misread(f"has the nested type {dtype}. Spread it over several columns, or drop it.")
    declared: Literal["category", "ordered"] | None = None
    distinct = None
    if dtype in (nw.Categorical, nw.Enum):
        native = series.to_native()
        arrow = getattr(native, "type", None)  # an Arrow dictionary may be ordered, and need not hold text
        declared = "ordered" if dtype == nw.Enum or (arrow and arrow.ordered) else "category"
        if declared == "ordered":
            distinct = series.cat.get_categories().to_list()
        series = (
            nw.from_native(native.cast(arrow.value_type), series_only=True)
            if arrow
            else series.cast(nw.String)
        )
    if series.null_count() == len(series):
        return Coded(distinct or [], np.full(len(series), -1), declared)
    if distinct is None and (series.dtype != nw.String or len(series) <= _FEW_ROWS):
        return code_objects(series.to_list())._replace(declared=declared)
    distinct = distinct or series.drop_nulls().unique().to_list()
    places = list(range(len(distinct)))
    codes = series.fill_null(distinct[0]).replace_strict(distinct, places, return_dtype=nw.Int32).to_numpy()
    return Coded(distinct, np.where(series.is_null().to_numpy(), -1, codes), declared)

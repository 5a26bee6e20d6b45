"""Puts new cells into a table of any library. A column keeps its type if that can hold them."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest._data.arrow import without_views
from rforest._data.table.arrays import is_frame
from rforest._spec import Indices


class Patch(NamedTuple):
    position: int
    rows: Indices
    values: NDArray[Any]  # of the column's numpy type, with instants in UTC; or else objects
    fit: bool  # whether the column's type can hold them

    def order(self, n_rows: int) -> Indices:
        """Where each row's cell is, if the new cells follow the old."""
        order = np.arange(n_rows)
        order[self.rows] = n_rows + np.arange(len(self.rows))
        return order


def write(table: Any, patches: Sequence[Patch]) -> Any:
    """`table` is a copy, and may be changed."""
    if not patches:
        return table
    if isinstance(table, np.ndarray):
        return _write_array(table, patches)
    if not is_frame(table):
        return _write_records(table, patches)
    for patch in patches:
        position = patch.position
        if hasattr(table, "iloc"):
            column = _patch_pandas(table.iloc[:, position], patch)
            table.isetitem(position, type(table.iloc[:, position])(column, table.index, column.dtype))
        elif hasattr(table, "column_names"):
            column = _patch_arrow(table.column(position), patch)
            column = column if hasattr(table, "to_batches") else column.combine_chunks()
            table = table.set_column(position, table.field(position).with_type(column.type), column)
        else:
            table.replace_column(position, _patch_polars(table.to_series(position), patch))
    return table


def _write_array(array: NDArray[Any], patches: Sequence[Patch]) -> NDArray[Any]:
    def holds(dtype: np.dtype[Any], patch: Patch) -> bool:
        return patch.fit and dtype.kind not in "SU"  # text of a fixed width may be too short

    if (names := array.dtype.names) is None:
        array = array if all(holds(array.dtype, patch) for patch in patches) else array.astype(object)
    else:
        loose = {patch.position for patch in patches if not holds(array.dtype[patch.position], patch)}
        array = array.astype(
            [(name, object if at in loose else array.dtype[at]) for at, name in enumerate(names)]
        )
    for position, rows, values, _ in patches:
        if names is None:
            array[rows, position] = values
        else:
            array[names[position]][rows] = values
    return array


def _write_records(table: Any, patches: Sequence[Patch]) -> Any:
    if hasattr(table, "iloc"):  # one row as a pandas Series
        cells = _write_records(dict(enumerate(table.tolist())), patches)
        return type(table)(
            list(cells.values()), table.index, object if table.dtype == object else None, table.name
        )
    records: Any = [table] if isinstance(table, Mapping) else table
    names = list(records[0])
    for position, rows, values, _ in patches:
        for row, value in zip(rows.tolist(), values.tolist(), strict=True):
            records[row][names[position]] = value
    return table


def _patch_pandas(series: Any, patch: Patch) -> Any:
    pd, dtype, values = sys.modules["pandas"], series.dtype, patch.values
    if isinstance(dtype, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(_patch_arrow(series.array.__arrow_array__(), patch))
    if isinstance(dtype, pd.SparseDtype):
        dense = _patch_pandas(series.sparse.to_dense(), patch)
        return pd.arrays.SparseArray(dense, fill_value=dtype.fill_value)
    if isinstance(dtype, pd.CategoricalDtype):
        series = series.cat.add_categories(
            [new for new in dict.fromkeys(values) if new not in dtype.categories]
        )
    elif isinstance(dtype, pd.DatetimeTZDtype) and patch.fit:
        values = pd.DatetimeIndex(values).tz_localize("UTC").tz_convert(dtype.tz)
    if patch.fit:
        cells = (
            series.to_numpy(copy=True)
            if isinstance(dtype, np.dtype) and dtype.kind not in "mM"
            else series.array.copy()
        )
        try:
            cells[patch.rows] = values
            return cells
        except TypeError:  # an empty column of text, say, where fit saw numbers
            pass
    cells = series.to_numpy(object, copy=True)
    cells[patch.rows] = values
    return pd.Series(cells.tolist())._values if len(patch.rows) == len(cells) else cells


def _patch_arrow(column: Any, patch: Patch) -> Any:
    pa, kind = sys.modules["pyarrow"], column.type
    old = without_views(column if hasattr(column, "chunks") else pa.chunked_array([column]))
    new = pa.array(patch.values.tolist() if patch.values.dtype == object else patch.values)
    if pa.types.is_dictionary(kind):
        pc, old = import_module("pyarrow.compute"), old.combine_chunks()
        if pa.types.is_null(old.type.value_type):
            return pa.chunked_array([new.dictionary_encode()])
        new = new.cast(old.type.value_type)
        labels = pa.concat_arrays(
            [old.dictionary, new.filter(pc.invert(pc.is_in(new, old.dictionary))).unique()]
        )
        codes = pa.concat_arrays([old.indices.cast("int32"), pc.index_in(new, labels)]).take(
            patch.order(len(old))
        )
        if len(labels) <= np.iinfo(str(kind.index_type)).max:
            codes = codes.cast(kind.index_type)
        return pa.chunked_array(
            [pa.DictionaryArray.from_arrays(codes, labels.cast(kind.value_type), ordered=kind.ordered)]
        )
    is_text = {str(each).endswith("string") for each in (old.type, new.type)}
    if not patch.fit or pa.types.is_null(kind) or len(is_text) > 1:
        if len(new) == len(old):
            return pa.chunked_array([new])
        old = old if patch.fit else old.cast(kind := new.type)
    return (
        pa.chunked_array([*old.chunks, new.cast(old.type, safe=False)]).take(patch.order(len(old))).cast(kind)
    )


def _patch_polars(series: Any, patch: Patch) -> Any:
    pl, dtype = sys.modules["polars"], series.dtype
    is_object = patch.values.dtype == object
    new = pl.Series(
        series.name,
        patch.values.tolist() if is_object else patch.values,
        dtype if dtype == pl.Object else None,
        strict=False,
    )
    is_text = {each in (pl.String, pl.Categorical, pl.Enum) for each in (dtype, new.dtype)}
    if not patch.fit or dtype == pl.Null or len(is_text) > 1:
        if len(new) == len(series):
            return new
        dtype = dtype if patch.fit else new.dtype
    if dtype == pl.Enum:
        new = new.cast(pl.String)
        dtype = pl.Enum(list(dict.fromkeys([*dtype.categories, *new.unique(maintain_order=True)])))
    return pl.concat([series.cast(dtype), new.cast(dtype)]).gather(patch.order(len(series)))

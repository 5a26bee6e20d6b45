"""Arrow's string views, which polars makes and few of pyarrow's functions take."""

from __future__ import annotations

import sys
from typing import Any


def _plain_type(kind: Any) -> Any:
    pa = sys.modules["pyarrow"]
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain_type(kind.value_type), kind.ordered)
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(kind), kind)


def without_views(data: Any) -> Any:
    """A pyarrow array, table or batch with ordinary strings."""
    if hasattr(data, "schema"):
        schema = sys.modules["pyarrow"].schema(
            [field.with_type(_plain_type(field.type)) for field in data.schema], data.schema.metadata
        )
        if schema == data.schema:
            return data
        return type(data).from_arrays(list(map(without_views, data.columns)), schema=schema)
    plain = _plain_type(data.type)
    return data if plain == data.type else data.cast(plain)


def pandas_without_views(data: Any) -> Any:
    """The same for a pandas frame or series, whose columns may be Arrow's."""
    if data.ndim == 1:
        if not hasattr(data.dtype, "pyarrow_dtype"):
            return data
        return type(data)(
            type(data.array)(without_views(data.array.__arrow_array__())), data.index, name=data.name
        )
    data = data.copy(deep=False)
    for position, dtype in enumerate(data.dtypes):
        if hasattr(dtype, "pyarrow_dtype"):
            data.isetitem(position, pandas_without_views(data.iloc[:, position]).array)
    return data

"""What the transformers share: `set_output`, and the check of `input_features`."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from rforest.base._hooks import output_container

if TYPE_CHECKING:
    from typing_extensions import Self


class Transformer:
    """A mixin for an estimator with `n_features_in_` and `get_feature_names_out`."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" frame, or what it does by "default"."""
        if transform not in (None, "default", "pandas", "polars"):
            raise ValueError(f"transform must be 'default', 'pandas', 'polars' or None, not {transform!r}.")
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}
        return self

    def _as_configured(self: Any, result: Any, X: Any, if_sparse: str = "pass a dense X") -> Any:
        """The result of transforming X, in the container that `set_output` asks for."""
        library: Any = output_container(self)
        if library == "default":
            return result
        if hasattr(result, "tocsr"):
            raise ValueError(f"{library.capitalize()} output does not support sparse data: {if_sparse}.")
        frame = _as_frame(result, library)
        frame.columns = self.get_feature_names_out().tolist()
        if library == "pandas" and hasattr(X, "iloc") and X.ndim == 2:
            frame.index = X.index
        return frame

    def _check_input_features(self: Any, input_features: Any) -> None:
        n_features = self.n_features_in_
        if input_features is None:
            return
        if not np.array_equal(input_features, getattr(self, "feature_names_in_", input_features)):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(input_features) != n_features:
            raise ValueError(f"input_features should have length equal to the {n_features} features.")


def _as_frame(table: Any, library: str) -> Any:
    if hasattr(type(table), "columns"):
        import narwhals.stable.v2 as nw

        return getattr(nw.from_native(table), f"to_{library}")()
    if isinstance(table, Mapping) or (hasattr(table, "iloc") and table.ndim == 1):
        table = [dict(table)]
    elif isinstance(table, np.ndarray) and table.dtype == object:
        table = table.tolist()  # so that each column gets a type of its own
    options = {"orient": "row", "infer_schema_length": None} if library == "polars" else {"copy": False}
    return import_module(library).DataFrame(table, **options)

"""The base of the transformers that hand back X's own columns, in X's own kind of table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from rforest._data.columns import open_rows, take_columns
from rforest._data.table.arrays import is_frame
from rforest._estimator.saving import HasSchema, Savable
from rforest._format.learned import Learned
from rforest._format.models import reading
from rforest._format.values import BUILTIN
from rforest._model import params
from rforest.base._transformer import Transformer

if TYPE_CHECKING:
    from typing_extensions import Self


class ColumnRecord(HasSchema, Protocol):
    def to_learned(self) -> Learned: ...

    @classmethod
    def from_learned(cls, learned: Learned) -> Self:
        """Raises ValueError if the parts do not fit."""


Record = TypeVar("Record", bound=ColumnRecord)
Model = TypeVar("Model", bound="type[ColumnModel[Any]]")


class ColumnModel(Savable[Record], Transformer):
    _estimator_type = "transformer"
    _rules: ClassVar[params.Rules]
    _record_class: type[Record]

    @property
    def _record(self) -> Record:
        return self._fitted

    def _check_params(self) -> None:
        for name, value in vars(self).items():
            params.check_param(self._rules, type(self), name, value)

    def _export(self, fitted: Record) -> Learned:
        return fitted.to_learned()

    def _restore(self, stored: Any, source: str) -> Self:
        with reading(source):
            if not isinstance(stored, Learned):
                raise ValueError(f"it holds nothing that a {type(self).__name__} has learned")
            return self._adopt(self._record_class.from_learned(stored))

    def fit(self, X: Any, y: Any) -> Self:
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        raise NotImplementedError

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit`, then `transform` of the same rows."""
        return self.fit(X, y).transform(X)

    def _take(self, X: Any, features: Sequence[int]) -> Any:
        """These features of X, found by name if there are names."""
        schema, source = self._fitted.schema, open_rows(X)
        positions = schema.locate(source.names, source.shape[1])
        return take_columns(X, [positions[feature] for feature in features])

    def _deliver(self, result: Any, X: Any) -> Any:
        if self._fitted.schema.names is None and is_frame(result):
            result = np.asarray(result)  # as the steps after this one had at fit
        return self._as_configured(result, X)

    def _names_in(self, input_features: Any) -> NDArray[np.object_]:
        self._check_input_features(input_features)
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", None)
        if input_features is None:
            input_features = [f"x{feature}" for feature in range(self.n_features_in_)]
        return np.array(input_features, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """The tags as scikit-learn reads them up to 1.5."""
        return {"allow_nan": True}


def named_in_files(cls: Model) -> Model:
    """Lets files and pickles name the class, so never rename it."""
    BUILTIN[cls.__name__] = cls
    return cls

"""How an estimator holds what it has learned, and gets that into a file or a pickle."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, Protocol, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import NDArray

from rforest._data.table import Schema
from rforest._format import container
from rforest._format.models import File, Saved, from_bytes, to_sections, write
from rforest._format.values import BUILTIN
from rforest.base import BaseEstimator, parameter_defaults
from rforest.exceptions import NotFittedError

if TYPE_CHECKING:
    from typing_extensions import Self


class HasSchema(Protocol):
    @property
    def schema(self) -> Schema: ...


Record = TypeVar("Record", bound=HasSchema)


class _Unfitted:
    """Stands in for `_fitted` until `fit` sets it on the instance."""

    def __get__(self, model: object, owner: type) -> Any:
        raise NotFittedError(f"This {owner.__name__} instance is not fitted yet. Call 'fit' before using it.")


class Savable(BaseEstimator, Generic[Record]):
    """An estimator that is its parameters, and after `fit` one frozen record."""

    _fitted: Record = _Unfitted()  # type: ignore[assignment]

    def _adopt(self, fitted: Record) -> Self:
        """The one way to become fitted."""
        self._fitted = fitted
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen by `fit`."""
        return self._fitted.schema.n_features

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The column names seen by `fit`, if they were all strings."""
        names = self._fitted.schema.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError(
                "feature_names_in_ needs a model fitted on a frame whose columns have string names."
            )
        return np.array(names, dtype=object)

    def _export(self, fitted: Record) -> Any:
        """The record as the format takes it: a `Fitted` or a `Learned`."""
        return fitted

    def _restore(self, stored: Any, source: str) -> Self:
        """Adopt what `_export` gave. `source` says in errors where it came from."""
        return self._adopt(stored)

    def save(self, file: File) -> None:
        """Write the fitted model to a path, or to a file that is open for bytes. `rforest.load` reads it.

        A path is replaced in one step, so a failure leaves the earlier file whole.
        """
        saved = self._saved(self._fitted)
        if BUILTIN.get(saved.estimator) is not type(self):
            raise TypeError(
                f"Cannot save a {saved.estimator}: a model file holds no code, so it cannot bring back a "
                "subclass. Pickle the model."
            )
        write(saved, file)

    def _saved(self, fitted: Record | None) -> Saved:
        own = vars(self)
        parameters = {name: own[name] for name in parameter_defaults(type(self)) if name in own}
        return Saved(type(self).__name__, parameters, None if fitted is None else self._export(fitted))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if BUILTIN.get(name := type(self).__name__) is type(self):
            return _blank, (name,), self.__getstate__()
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        """The bytes of a saved model, and whatever those cannot hold."""
        saved, foreign = self._saved(vars(self).get("_fitted")), list[Any]()
        others = {
            name: value for name, value in vars(self).items() if name not in ("_fitted", *saved.parameters)
        }
        return {
            "model": container.pack(to_sections(saved, foreign)),
            "foreign": foreign,
            "attributes": others,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        source = "the pickled model"
        _, parameters, stored = from_bytes(state["model"], source, state["foreign"])
        # A parameter that is younger than the pickle takes its default.
        vars(self).update({**parameter_defaults(type(self)), **parameters, **state["attributes"]})
        if stored is not None:
            self._restore(stored, source)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in self.__dict__


def _blank(name: str) -> Any:
    return object.__new__(BUILTIN[name])


# Pickles call it by this name, which unlike the estimators' modules will never change.
_blank.__module__ = "rforest"

"""scikit-learn's estimator protocol, without scikit-learn: parameters, cloning and repr."""

from __future__ import annotations

import copy
import inspect
import reprlib
import textwrap
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from rforest.base import _hooks

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["BaseEstimator", "Bunch", "clone", "is_classifier", "is_regressor"]

T = TypeVar("T")

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = _WIDEST_VALUE = 160
_IMMUTABLE = frozenset({type(None), bool, int, float, str})
# Set by `set_fit_request` and `set_output`: not parameters, but a clone keeps them.
_CONFIGURATION = ("_requests", "_sklearn_output_config")


def parameter_defaults(cls: type[Any]) -> dict[str, Any]:
    """The default of each constructor parameter, in alphabetical order. Kept on the class once read."""
    defaults: dict[str, Any] | None = cls.__dict__.get("_defaults")
    if defaults is None:
        parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        defaults = cls._defaults = {p.name: p.default for p in sorted(named, key=lambda p: p.name)}
    return defaults


class BaseEstimator:
    """An object whose constructor only stores its parameters, under their own names."""

    _estimator_type: ClassVar[str | None] = None

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's `locals()` as attributes."""
        attributes = self.__dict__
        attributes.update(arguments)
        del attributes["self"]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name. With `deep`, also those of nested estimators, as `outer__inner`."""
        params = {name: getattr(self, name) for name in parameter_defaults(type(self))}
        if deep:
            for name, value in list(params.items()):
                if _is_estimator(value):
                    params.update({f"{name}__{key}": inner for key, inner in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, nested ones as `outer__inner`. Their values are checked by `fit`."""
        known = parameter_defaults(type(self))
        nested: dict[str, dict[str, Any]] = {}
        for key in params:
            if (name := key.partition("__")[0]) not in known:
                raise ValueError(
                    f"Invalid parameter {name!r} for estimator {self!r}. Valid parameters are: {list(known)}."
                )
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if inner:
                nested.setdefault(name, {})[inner] = value
            else:
                setattr(self, name, value)
        for name, inner_params in nested.items():
            getattr(self, name).set_params(**inner_params)
        return self

    def _changed_params(self) -> dict[str, Any]:
        """The parameters that differ from their defaults."""
        defaults = parameter_defaults(type(self))
        return {
            name: value
            for name, value in self.get_params(deep=False).items()
            if value is not (default := defaults[name])
            and (type(value) is not type(default) or value != default)
        }

    def __repr__(self) -> str:
        shown = (f"{name}={_brief(value)}" for name, value in self._changed_params().items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def __sklearn_clone__(self) -> Self:
        twin = _rebuild(self)
        for name in _CONFIGURATION:
            if name in self.__dict__:
                setattr(twin, name, copy.deepcopy(self.__dict__[name]))
        return twin

    def __sklearn_tags__(self) -> Any:
        return _hooks.tags(self._estimator_type)

    def get_metadata_routing(self) -> Any:
        """What each method asks scikit-learn's metadata routing to pass to it."""
        return _hooks.metadata_request(
            self, fit=getattr(self, "fit", None), score=getattr(self, "score", None)
        )

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Tell scikit-learn's metadata routing what to pass to `fit`, such as `sample_weight=True`."""
        _hooks.set_request(self, "fit", getattr(self, "fit", None), requests)
        return self

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Tell scikit-learn's metadata routing what to pass to `score`, such as `sample_weight=True`."""
        _hooks.set_request(self, "score", getattr(self, "score", None), requests)
        return self


class Bunch(dict[str, Any]):
    """A dict whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def clone(estimator: T, *, safe: bool = True) -> T:
    """An unfitted estimator with copies of the same parameters.

    Works on any scikit-learn-style estimator, and on lists, tuples, sets and dicts of them. Anything else
    is an error, or is deep-copied if `safe` is false.
    """
    original: Any = estimator
    kind = type(original)
    twin: T
    if hasattr(kind, "__sklearn_clone__"):
        twin = original.__sklearn_clone__()
    elif kind is dict:
        twin = cast(T, {key: clone(value, safe=safe) for key, value in original.items()})
    elif kind in (list, tuple, set, frozenset):
        twin = kind(clone(item, safe=safe) for item in original)
    elif _is_estimator(original):
        twin = _rebuild(original)
    elif safe:
        raise TypeError(
            f"Cannot clone {original!r}: it is not an estimator instance with a get_params method."
        )
    else:
        twin = copy.deepcopy(original)
    return twin


def is_classifier(estimator: object) -> bool:
    """Whether an estimator, ours or scikit-learn's, predicts classes."""
    return _estimator_type(estimator) == "classifier"


def is_regressor(estimator: object) -> bool:
    """Whether an estimator, ours or scikit-learn's, predicts numbers."""
    return _estimator_type(estimator) == "regressor"


def _estimator_type(estimator: Any) -> object:
    if isinstance(estimator, BaseEstimator) or not hasattr(estimator, "__sklearn_tags__"):
        return getattr(estimator, "_estimator_type", None)
    return estimator.__sklearn_tags__().estimator_type


def _is_estimator(value: object) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _brief(value: object) -> str:
    if _is_estimator(value):
        return repr(value)
    return textwrap.shorten(_BRIEF.repr(value), _WIDEST_VALUE, placeholder=" ...")


def _rebuild(estimator: T) -> T:
    params = estimator.get_params(deep=False)  # type: ignore[attr-defined]
    for name, value in params.items():
        if type(value) not in _IMMUTABLE:
            params[name] = clone(value, safe=False)
    return type(estimator)(**params)

"""Errors and warnings. Where scikit-learn has one of the same name, catching either class works."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any, cast

__all__ = [
    "AmbiguousDataWarning",
    "DataConversionWarning",
    "FitFailedWarning",
    "InvalidParameterError",
    "NotFittedError",
    "UndefinedMetricWarning",
]


class _AlsoScikitLearns(Exception):
    """Instances belong to scikit-learn's class of the same name too, if that is loaded.

    Nobody can be catching a class that is not loaded, so it never has to be imported.
    """

    def __new__(cls, *args: object) -> Any:
        theirs = getattr(sys.modules.get("sklearn.exceptions"), cls.__name__, None)
        if theirs is not None and not issubclass(cls, theirs):
            cls = _derive(cast(type, cls), theirs)
        return super().__new__(cls, *args)


@cache
def _derive(ours: type, theirs: type) -> Any:
    def reduce(error: Exception) -> tuple[type, tuple[object, ...]]:
        return ours, error.args

    return type(ours.__name__, (ours, theirs), {"__module__": __name__, "__reduce__": reduce})


class NotFittedError(_AlsoScikitLearns, ValueError, AttributeError):
    """An estimator was used before `fit`."""


class DataConversionWarning(_AlsoScikitLearns, UserWarning):
    """Input was read in another shape or type than it was given in."""


class AmbiguousDataWarning(UserWarning):
    """Data can be read as it is, but probably not as it was meant. The message names the remedy."""


class FitFailedWarning(_AlsoScikitLearns, RuntimeWarning):
    """Some fits or scores of a cross-validation failed."""


class UndefinedMetricWarning(_AlsoScikitLearns, UserWarning):
    """A score has no value on these rows, such as the precision of a class that is never predicted."""


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or is out of range."""

"""scikit-learn's decision trees and random forests, on a Rust core."""

from importlib import import_module

from rforest import base, ensemble, exceptions, inspection, metrics, model_selection, tree
from rforest._core import __version__
from rforest._estimator.model import _blank as _blank
from rforest._estimator.opening import from_sklearn, load
from rforest.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestQuantileRegressor,
    RandomForestRegressor,
    RandomSurvivalForest,
    RandomTreesEmbedding,
)
from rforest.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestQuantileRegressor",
    "RandomForestRegressor",
    "RandomSurvivalForest",
    "RandomTreesEmbedding",
    "__version__",
    "base",
    "ensemble",
    "exceptions",
    "from_sklearn",
    "inspection",
    "load",
    "metrics",
    "model_selection",
    "tree",
]


def __getattr__(name: str) -> object:
    """`rforest.dask` is imported on first use, since Dask is optional and slow to load."""
    if name == "dask":
        return import_module("rforest.dask")
    raise AttributeError(f"module 'rforest' has no attribute {name!r}")

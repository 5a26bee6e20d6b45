"""scikit-learn's decision trees and random forests, on a Rust core."""

from importlib import import_module

from rforest import (
    base,
    ensemble,
    exceptions,
    feature_selection,
    impute,
    inspection,
    metrics,
    model_selection,
    tree,
)
from rforest._core import __version__
from rforest._estimator.opening import from_sklearn, load
from rforest._estimator.saving import _blank as _blank
from rforest.ensemble import (
    AutoForestClassifier,
    AutoForestRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestQuantileRegressor,
    RandomForestRegressor,
    RandomSurvivalForest,
    RandomTreesEmbedding,
)
from rforest.feature_selection import Boruta
from rforest.impute import ForestImputer
from rforest.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

__all__ = [
    "AutoForestClassifier",
    "AutoForestRegressor",
    "Boruta",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "ForestImputer",
    "IsolationForest",
    "RandomForestClassifier",
    "RandomForestQuantileRegressor",
    "RandomForestRegressor",
    "RandomSurvivalForest",
    "RandomTreesEmbedding",
    "__version__",
    "base",
    "ensemble",
    "exceptions",
    "feature_selection",
    "from_sklearn",
    "impute",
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

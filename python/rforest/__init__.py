"""scikit-learn's decision trees and random forests, on a Rust core."""

from rforest import base, ensemble, exceptions, inspection, metrics, model_selection, tree
from rforest._core import __version__
from rforest._saving.files import load
from rforest._sklearn.ingest import from_sklearn
from rforest.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestQuantileRegressor,
    RandomForestRegressor,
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

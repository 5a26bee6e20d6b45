"""Forests: many randomised trees, averaged."""

from rforest.ensemble._auto import AutoForestClassifier, AutoForestRegressor
from rforest.ensemble._embedding import RandomTreesEmbedding
from rforest.ensemble._estimators import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from rforest.ensemble._isolation import IsolationForest
from rforest.ensemble._quantile import RandomForestQuantileRegressor
from rforest.ensemble._survival import RandomSurvivalForest

__all__ = [
    "AutoForestClassifier",
    "AutoForestRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "IsolationForest",
    "RandomForestClassifier",
    "RandomForestQuantileRegressor",
    "RandomForestRegressor",
    "RandomSurvivalForest",
    "RandomTreesEmbedding",
]

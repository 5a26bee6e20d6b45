"""Forests: many randomised trees, averaged."""

from rforest.ensemble._embedding import RandomTreesEmbedding
from rforest.ensemble._estimators import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from rforest.ensemble._quantile import RandomForestQuantileRegressor
from rforest.ensemble._survival import RandomSurvivalForest

__all__ = [
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestQuantileRegressor",
    "RandomForestRegressor",
    "RandomSurvivalForest",
    "RandomTreesEmbedding",
]

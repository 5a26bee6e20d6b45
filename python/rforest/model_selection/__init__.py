"""Splitting data, cross-validating and tuning, with scikit-learn's names and numbers.

Any scikit-learn-style estimator, splitter or scorer works. rforest's own estimators share work between fits.
"""

from rforest._format.values import SPLITTERS
from rforest.model_selection._candidates import ParameterGrid, ParameterSampler
from rforest.model_selection._folds import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit
from rforest.model_selection._search import GridSearchCV, RandomizedSearchCV
from rforest.model_selection._shuffles import (
    GroupShuffleSplit,
    ShuffleSplit,
    StratifiedShuffleSplit,
    train_test_split,
)
from rforest.model_selection._validation import cross_val_predict, cross_val_score, cross_validate

__all__ = [
    "GridSearchCV",
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "ParameterGrid",
    "ParameterSampler",
    "RandomizedSearchCV",
    "ShuffleSplit",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "train_test_split",
]

SPLITTERS.update({name: export for name in __all__ if hasattr(export := globals()[name], "split")})

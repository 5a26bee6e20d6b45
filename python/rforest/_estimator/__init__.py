"""What all the estimators share, and the only way from outside to a model's fitted record."""

from rforest._estimator.model import (
    Predictor,
    TreeModel,
    builtin,
    is_ordinary,
    own_method,
    predictor_of,
    require_mean,
)
from rforest._estimator.supervised import Classifier, Regressor

__all__ = [
    "Classifier",
    "Predictor",
    "Regressor",
    "TreeModel",
    "builtin",
    "is_ordinary",
    "own_method",
    "predictor_of",
    "require_mean",
]

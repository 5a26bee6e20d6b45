"""Scores for classifiers and regressors, with scikit-learn's names, arguments and values."""

from rforest.metrics._calibration import brier_score_loss, calibration_curve
from rforest.metrics._concordance import concordance_index
from rforest.metrics._labels import (
    accuracy_score,
    balanced_accuracy_score,
    confusion_matrix,
    f1_score,
    precision_score,
    recall_score,
)
from rforest.metrics._probabilities import log_loss
from rforest.metrics._ranking import average_precision_score, roc_auc_score
from rforest.metrics._regression import (
    mean_absolute_error,
    mean_pinball_loss,
    mean_squared_error,
    r2_score,
    root_mean_squared_error,
)
from rforest.metrics._scorers import get_scorer, get_scorer_names, make_scorer

__all__ = [
    "accuracy_score",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "calibration_curve",
    "concordance_index",
    "confusion_matrix",
    "f1_score",
    "get_scorer",
    "get_scorer_names",
    "log_loss",
    "make_scorer",
    "mean_absolute_error",
    "mean_pinball_loss",
    "mean_squared_error",
    "precision_score",
    "r2_score",
    "recall_score",
    "roc_auc_score",
    "root_mean_squared_error",
]

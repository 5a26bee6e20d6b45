"""What a fitted model has learned: which columns matter, why a row got its prediction, and when to stop."""

from rforest.inspection._curve import OutOfBagCurve, oob_curve
from rforest.inspection._permutation import PermutationImportance, oob_permutation_importance
from rforest.inspection._shap import ShapValues, shap_values

__all__ = [
    "OutOfBagCurve",
    "PermutationImportance",
    "ShapValues",
    "oob_curve",
    "oob_permutation_importance",
    "shap_values",
]

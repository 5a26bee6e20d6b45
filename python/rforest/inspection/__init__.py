"""What a model has learned: which columns matter and how, why a row got its prediction, and when to stop."""

from rforest.inspection._curve import OutOfBagCurve, oob_curve
from rforest.inspection._dependence import PartialDependence, partial_dependence
from rforest.inspection._permutation import PermutationImportance, oob_permutation_importance
from rforest.inspection._shap import ShapValues, shap_values
from rforest.inspection._similar import SimilarRows, similar_rows

__all__ = [
    "OutOfBagCurve",
    "PartialDependence",
    "PermutationImportance",
    "ShapValues",
    "SimilarRows",
    "oob_curve",
    "oob_permutation_importance",
    "partial_dependence",
    "shap_values",
    "similar_rows",
]

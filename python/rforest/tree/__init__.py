"""Single decision trees, and ways to show them."""

from rforest.tree._base import BaseDecisionTree
from rforest.tree._estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from rforest.tree._export_graphviz import export_graphviz
from rforest.tree._export_text import export_text
from rforest.tree._plot import plot_tree

__all__ = [
    "BaseDecisionTree",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "export_graphviz",
    "export_text",
    "plot_tree",
]

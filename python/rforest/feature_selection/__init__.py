"""Finds the columns that tell something about the target."""

from rforest.feature_selection._boruta import Boruta

__all__ = ["Boruta"]

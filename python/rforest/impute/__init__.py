"""Fills the gaps in a table."""

from rforest.impute._imputer import ForestImputer

__all__ = ["ForestImputer"]

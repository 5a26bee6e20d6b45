"""Fit and predict on a Dask cluster. Needs the `dask` extra."""

from rforest.dask._fit import fit
from rforest.dask._predict import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]

"""Exact SHAP values."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rforest import _core
from rforest._data.table import Schema
from rforest._data.table.arrays import to_dense
from rforest._display.bars import plot_bars
from rforest._display.shap_plots import for_shap_plots
from rforest._display.text import feature_names, output_names
from rforest._model.calendar import with_calendar
from rforest._spec import Floats, Matrix
from rforest.inspection._inputs import check_answers


@dataclass(frozen=True, eq=False)
class ShapValues:
    """Each row's prediction, shared out among its columns: `base_values + values.sum(axis=1)`.

    Attributes
    ----------
    values : rows x features for a regressor with one output. Otherwise a last axis lists the classes of
        `predict_proba` or the outputs; a classifier with several outputs lists the classes of each in turn.
    base_values : the mean prediction for the training rows, repeated for each row.
    feature_names, output_names : the names along the second axis, and along the third if there is one.
    """

    values: Floats
    base_values: Floats
    feature_names: list[str]
    output_names: list[str] | None
    _matrix: Matrix = field(repr=False)
    _schema: Schema = field(repr=False)

    def to_explanation(self) -> Any:
        """The same values as a `shap.Explanation`, for shap's plots, with categories and dates by name."""
        import shap

        data, shown, names = for_shap_plots(
            to_dense(self._matrix).astype(np.float64), self._schema, self.feature_names
        )
        explanation = shap.Explanation(
            self.values, self.base_values, data, display_data=shown, feature_names=names
        )
        if self.output_names is not None:
            explanation.output_names = self.output_names
        return explanation

    def plot(self, top: int | None = 20, ax: Any = None) -> Any:
        """Draw the `top` columns by mean absolute value, over rows and classes. Returns the axes."""
        sizes = np.abs(np.atleast_3d(self.values)).mean(axis=(0, 2))
        return plot_bars(self.feature_names, sizes, None, "Mean absolute SHAP value", top, ax)


def shap_values(model: Any, X: Any) -> ShapValues:
    """How much each column moves each row's prediction away from the average.

    These are the exact Shapley values of path-dependent TreeSHAP, in which an unknown feature follows both
    branches of a split in proportion to their training weight. They explain `predict_proba` of a classifier,
    with hard voting too, and `predict` of a regressor. For an isolation forest they explain the mean path
    length, so a negative value makes the row odder.

    With calibrated probabilities, as an auto forest has, they still add up to `predict_proba`. The trees'
    exact values are then scaled by the calibration's slope between the base value and the row's own.

    Parameters
    ----------
    model : a fitted tree or forest
    X : anything that `predict` takes
    """
    fitted, threads, hard = check_answers(model)
    matrix = fitted.schema.encode(X)
    features, sources = with_calendar(matrix, fitted.calendar), [feature for feature, _ in fitted.calendar]
    parts = [_core.shap_values(forest, features, threads, hard, sources) for forest in fitted.forests]
    values, base = parts[0] if fitted.calibration is None else fitted.calibration.carry(parts)
    base_values = np.tile(base, (len(values), 1))
    if (outputs := output_names(fitted)) is None:
        values, base_values = values[:, :, 0], base_values[:, 0]
    return ShapValues(values, base_values, feature_names(fitted.schema), outputs, matrix, fitted.schema)

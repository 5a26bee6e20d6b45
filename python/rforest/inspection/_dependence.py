"""Partial dependence: the prediction as one or two columns are set to each point of a grid."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._data.pairing import check_row_order
from rforest._data.weights import check_sample_weight
from rforest._display.dependence import Scale, plot_dependence
from rforest._display.text import output_names
from rforest._estimator import Predictor
from rforest._model.fitted import Fitted
from rforest._model.params import is_whole
from rforest._model.seeds import draw_seeds
from rforest._spec import Compressed, Floats, Indices, Matrix
from rforest.inspection._grid import Axis, read_axes
from rforest.inspection._inputs import check_answers

if TYPE_CHECKING:
    from rforest._model.seeds import RandomState

# What max_samples="auto" allows: rows, and numbers in `individual`.
_MOST_ROWS, _MOST_VALUES = 10_000, 2**25
# Where an average needs each row's answers, it holds about this many numbers at a time.
_VALUES_AT_ONCE = 2**21
# With more rows x points than this, the walk beats predicting at each point.
_MOST_COPIES = 2**13


@dataclass(frozen=True, eq=False)
class PartialDependence:
    """Predictions over a grid. As with scikit-learn's result, `result["average"]` works too.

    Attributes
    ----------
    grid_values : for each feature, its values: numbers, booleans, labels, dates or durations.
    average : outputs x values, or outputs x values x values. None if `kind` was "individual".
    individual : outputs x rows x values (x values). None if `kind` was "average".
    rows : the positions in X of the rows that were used, rising.
    feature_names : one or two.
    output_names : the names along the first axis; None for a regressor with one output. Of two classes, only
        the second is listed. A classifier with several outputs lists all the classes of each in turn.
    """

    grid_values: list[NDArray[Any]]
    average: Floats | None
    individual: Floats | None
    rows: Indices
    feature_names: list[str]
    output_names: list[str] | None
    _axes: list[Axis] = field(repr=False)
    _quantity: str = field(repr=False)

    def __getitem__(self, key: str) -> Any:
        if key not in ("grid_values", "average", "individual") or getattr(self, key) is None:
            raise KeyError(key)
        return getattr(self, key)

    def plot(self, top: int | None = 30, ax: Any = None, *, output: Any = None) -> Any:
        """Draw lines for numbers and dates, bars for labels, or a heat map of two features. Returns the axes.

        Of many labels, it draws the `top` commonest. `output` is a class or another of `output_names`, or a
        position among them. A heat map needs one if there are several, and so do individual rows.
        """
        names, shown = self.output_names or [""], slice(None)
        if output is not None:
            if str(output) not in names and not (is_whole(output) and 0 <= output < len(names)):
                raise ValueError(f"output must be one of {names!r:.200}, or its position; got {output!r}.")
            place = names.index(str(output)) if str(output) in names else int(output)
            shown = slice(place, place + 1)
        scales = [Scale(axis.name, axis.column, axis.values, axis.counts) for axis in self._axes]
        average, individual = (
            None if part is None else part[shown] for part in (self.average, self.individual)
        )
        return plot_dependence(scales, average, individual, names[shown], self._quantity, top, ax)


def partial_dependence(
    model: Any,
    X: Any,
    features: Any,
    kind: Literal["average", "individual", "both"] = "average",
    *,
    grid_resolution: int = 100,
    percentiles: tuple[float, float] = (0.05, 0.95),
    custom_values: Any = None,
    sample_weight: Any = None,
    max_samples: int | Literal["auto"] | None = "auto",
    random_state: RandomState = 0,
) -> PartialDependence:
    """What the model predicts for the rows of X when one or two columns are set to each point of a grid.

    The values are those of `predict_proba` for a classifier and of `predict` for a regressor, as with
    scikit-learn's `method="brute"`. A survival forest gives its risk score, and an isolation forest
    `score_samples`.

    Parameters
    ----------
    model : a fitted tree or forest
    X : anything that `predict` takes
    features : a column's name or its position at fit, or a list of one or two
    kind : {"average", "individual", "both"}
        Whether to give the mean over the rows, each row's own values, or both.
    grid_resolution : int
        Numbers, dates and durations get this many evenly spaced values, or their own if X has fewer.
        A column of labels gets all those in X that the model knows.
    percentiles : (float, float)
        The ends of an evenly spaced grid, as shares of the rows. If they meet, it spans all the values.
    custom_values : dict or None
        For any feature, the values to use instead. None among them stands for a missing value.
    sample_weight : array-like or None
        How much each row counts in the average.
    max_samples : int, "auto" or None
        Of more rows than this, a random sample is used; the grid still comes from all. "auto" is 10,000,
        or as many as keep `individual` within 256 MiB. None uses every row.
    random_state : int, RandomState or None
        Seeds that sample.
    """
    if not isinstance(kind, str) or kind not in ("average", "individual", "both"):
        raise ValueError(f"kind must be 'average', 'individual' or 'both'; got {kind!r}.")
    predictor = check_answers(model)
    fitted = predictor.fitted
    matrix = fitted.encode(X)
    check_row_order(X, sample_weight=sample_weight)
    weights = check_sample_weight(sample_weight, matrix.shape[0])
    axes = read_axes(fitted, matrix, features, grid_resolution, percentiles, custom_values)
    names = output_names(fitted)
    per_row = 1 if kind == "average" else len(names or [""]) * _n_points(axes)
    rows = _sample(matrix.shape[0], weights, max_samples, per_row, random_state)
    weights = None if weights is None else weights[rows]

    shown = slice(int([len(labels) for labels in fitted.classes or ()] == [2]), None)
    average = individual = None
    if kind == "average":
        average = _average(predictor, matrix, rows, axes, weights)[shown]
    else:
        individual = _individual(predictor, matrix, rows, axes).swapaxes(0, 1)[shown]
        if kind == "both":
            average = np.einsum("r,or...->o...", _shares(rows, weights), individual)
    return PartialDependence(
        [axis.values for axis in axes],
        average,
        individual,
        rows,
        [axis.name for axis in axes],
        names and names[shown],
        axes,
        _quantity(fitted),
    )


def _quantity(fitted: Fitted) -> str:
    if fitted.isolation is not None:
        return "Score (lower is odder)"
    if fitted.timeline is not None:
        return "Risk score"
    return "Prediction" if fitted.classes is None else "Probability"


def _individual(predictor: Predictor, matrix: Matrix, rows: Indices, axes: list[Axis]) -> Floats:
    """Rows x value x grid."""
    fitted = predictor.fitted
    if _is_small(fitted, matrix, rows, axes):
        answers = _predict_copies(predictor, np.asarray(matrix)[rows], axes)
    else:
        answers = fitted.answer(
            *(np.moveaxis(own, 1, -1) for own in _walk(predictor, matrix, rows, axes, True))
        )
    return np.moveaxis(answers if fitted.isolation is None else fitted.isolation.scores(answers), -1, 1)


def _average(
    predictor: Predictor, matrix: Matrix, rows: Indices, axes: list[Axis], weights: Floats | None
) -> Floats:
    """Value x grid."""
    fitted = predictor.fitted
    # Calibrations and isolation scores are curved, so they must come before the mean over the rows.
    if fitted.isolation is None and fitted.calibration is None and not _is_small(fitted, matrix, rows, axes):
        return _walk(predictor, matrix, rows, axes, False, weights)[0]
    per_row = len(output_names(fitted) or [""]) * _n_points(axes)
    step, shares, total = max(1, _VALUES_AT_ONCE // per_row), _shares(rows, weights), np.zeros(1)
    for part in (slice(start, start + step) for start in range(0, len(rows), step)):
        total = total + np.einsum(
            "r,r...->...", shares[part], _individual(predictor, matrix, rows[part], axes)
        )
    return total


def _n_points(axes: list[Axis]) -> int:
    return math.prod(len(axis.values) for axis in axes)


def _is_small(fitted: Fitted, matrix: Matrix, rows: Indices, axes: list[Axis]) -> bool:
    """Whether to predict at each point. A step of the walk is dearer, so rows and points must share it."""
    copies = len(rows) * (points := _n_points(axes))
    if isinstance(matrix, Compressed) or copies > min(_MOST_COPIES, _VALUES_AT_ONCE // matrix.shape[1]):
        return False
    # Both limits are measured. In large trees, few rows meet at a node.
    return points <= (8 if 2 * copies < fitted.forest.leaf_counts().mean() else 4)


def _predict_copies(predictor: Predictor, matrix: NDArray[Any], axes: list[Axis]) -> Floats:
    """Rows x grid x value. A row's copies lie together, and so find the same nodes in the cache."""
    (fitted, threads, hard), shape = predictor, (len(matrix), *(len(axis.values) for axis in axes))
    copies = matrix.astype(np.float64, copy=False).repeat(_n_points(axes), axis=0)
    for axis, places in zip(axes, np.indices(shape[1:]), strict=True):
        copies[:, axis.features] = np.tile(axis.encoded[places.ravel()], (len(matrix), 1))
    return fitted.predict(copies, threads, hard).reshape(*shape, -1)


def _shares(rows: Indices, weights: Floats | None) -> Floats:
    return np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()


def _walk(
    predictor: Predictor,
    matrix: Matrix,
    rows: Indices,
    axes: list[Axis],
    individual: bool,
    weights: Floats | None = None,
) -> list[Floats]:
    """Each forest's mean value for some rows of the matrix: rows x value x grid, or their average."""
    (fitted, threads, hard), grid = predictor, [(axis.features, axis.encoded) for axis in axes]
    shape = *[len(rows)] * individual, -1, *(len(axis.encoded) for axis in axes)
    return [
        _core.partial_dependence(forest, matrix, rows, grid, individual, weights, threads, hard).reshape(
            shape
        )
        for forest in fitted.forests
    ]


def _sample(
    n_rows: int, weights: Floats | None, max_samples: Any, per_row: int, random_state: RandomState
) -> Indices:
    """No place in a sample goes to a row of weight zero."""
    if isinstance(max_samples, str) and max_samples == "auto":
        max_samples = min(_MOST_ROWS, max(1, _MOST_VALUES // per_row))
    elif max_samples is not None and not (is_whole(max_samples) and max_samples >= 1):
        raise ValueError(f"max_samples must be an int >= 1, 'auto' or None; got {max_samples!r}.")
    if max_samples is None or n_rows <= max_samples:
        return np.arange(n_rows)
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    random = np.random.default_rng(draw_seeds(random_state, 1))
    return np.sort(random.choice(rows, min(max_samples, len(rows)), replace=False))

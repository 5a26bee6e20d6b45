"""How close predicted probabilities are to the rates at which things happen."""

from __future__ import annotations

from math import ceil
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._spec import Floats
from rforest.metrics._inputs import check_choice, mean_over_rows, read_column
from rforest.metrics._labels import Truth
from rforest.metrics._probabilities import mark_columns, mark_positives, read_probabilities, read_truth


def _outcomes(truth: Truth, pos_label: Any, guess: bool) -> NDArray[np.bool_]:
    """Which rows are positive. With `guess`, any numbers will do for labels, and the greater is positive."""
    classes = truth.classes.tolist()
    if truth.codes.ndim > 1 or len(classes) > 2:
        raise ValueError(
            "One probability a row needs one label a row, of two classes; "
            f"y_true has shape {truth.codes.shape} and {len(classes)} classes."
        )
    if pos_label is None:
        if set(classes) <= {0, 1} or set(classes) <= {-1, 1}:
            pos_label = 1
        elif guess and not isinstance(classes[0], str | bytes):
            pos_label = classes[-1]
        else:
            raise ValueError(f"y_true holds {classes}: pass the class of the probabilities as pos_label.")
    return mark_positives(truth, pos_label)


def brier_score_loss(
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared distance between a row's probabilities and 1 for its class, 0 for the others.

    `y_proba` is the probability of `pos_label`, by default the greater of two numbers. Or it has a column for
    each class in sorted order, and `labels` names them when `y_true` lacks some. `scale_by_half` brings the
    range from [0, 2] to [0, 1]; "auto" does so for two classes.
    """
    check_choice("scale_by_half", scale_by_half, "auto", True, False)
    given = read_column(y_proba, "y_proba")
    probabilities = read_probabilities(given, "y_proba")
    truth = read_truth(y_true, labels if given.ndim == 2 else None, sample_weight, len(given))
    if given.ndim == 1:
        losses = 2 * np.square(_outcomes(truth, pos_label, guess=True) - probabilities)
    else:
        losses = np.square(mark_columns(truth, probabilities, given, labels) - probabilities).sum(axis=1)
    halved = given.shape[1:] in ((), (2,)) if scale_by_half == "auto" else scale_by_half
    return float(mean_over_rows(losses, truth.weights)) / (2 if halved else 1)


def calibration_curve(
    y_true: Any, y_prob: Any, *, pos_label: Any = None, n_bins: int | str = 5, strategy: str = "uniform"
) -> tuple[Floats, Floats]:
    """The share of positive rows, and the mean probability, in each bin of probabilities that has rows.

    The two are close for a calibrated model. `y_prob` is the probability of `pos_label`, which labels other
    than 0 and 1, or -1 and 1, need. `n_bins` is a number, or "cube_root" for that of the number of rows.
    `strategy` gives the bins equal widths ("uniform") or equal numbers of rows ("quantile").
    """
    check_choice("strategy", strategy, "uniform", "quantile")
    if n_bins != "cube_root" and not (isinstance(n_bins, Integral) and int(n_bins) >= 1):
        raise ValueError(f"n_bins must be an int of 1 or more, or 'cube_root'; got {n_bins!r}.")
    probabilities = read_probabilities(y_prob, "y_prob")
    if probabilities.ndim > 1:
        raise ValueError(
            f"y_prob must be the positive class's column alone; got shape {probabilities.shape}."
        )
    positive = _outcomes(read_truth(y_true, None, None, len(probabilities)), pos_label, guess=False)
    edges = np.linspace(0, 1, 1 + (ceil(len(positive) ** (1 / 3)) if n_bins == "cube_root" else int(n_bins)))
    if strategy == "quantile":
        # As percentiles, which round as scikit-learn's edges do: a row on an edge joins the same bin.
        edges = np.percentile(probabilities, 100 * edges)
    bins = edges[1:-1].searchsorted(probabilities)
    sizes = np.bincount(bins)
    rates, means = (
        np.bincount(bins, part)[sizes > 0] / sizes[sizes > 0] for part in (positive, probabilities)
    )
    return rates, means

"""The concordance index against a count of all pairs, and against scikit-survival."""

import numpy as np
import pandas as pd
import pytest

from rforest.exceptions import UndefinedMetricWarning
from rforest.metrics import concordance_index


def sample(seed):
    """Times and risks that tie often, some risks only within the tolerance."""
    rng = np.random.default_rng(seed)
    n = rng.integers(20, 150)
    time = rng.integers(0, rng.choice([3, 20, 10_000]), n)
    risk = rng.integers(0, rng.choice([2, 10, 1000]), n) + rng.integers(0, 4, n) * 0.6e-8
    return rng.random(n) < 0.6, time, risk, rng.random(n) * (rng.random(n) < 0.9)


@pytest.mark.parametrize("seed", range(20))
def test_it_counts_every_pair(seed):
    event, time, risk, weights = sample(seed)
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    pairs, lead = event[:, None] & outlasts, risk[:, None] - risk
    y = pd.DataFrame({"time": time, "event": event})
    for tolerance in 0, 1e-8, 3:
        credit = np.where(abs(lead) <= tolerance, 0.5, lead > 0)
        assert concordance_index(y, risk, tied_tol=tolerance) == credit[pairs].mean()
        found = concordance_index(y, risk, sample_weight=weights * 1e300, tied_tol=tolerance)
        assert found == pytest.approx(np.average(credit, weights=pairs * np.outer(weights, weights)))


def test_it_is_scikit_survivals():
    theirs = pytest.importorskip("sksurv.metrics").concordance_index_censored
    for event, time, risk, _ in map(sample, range(10)):
        assert concordance_index(np.rec.fromarrays([event, time]), risk) == theirs(event, time, risk)[0]


@pytest.mark.parametrize("y", [[(0, 2), (0, 3)], [(0, 2), (1, 3)], [(1, 2), (1, 2)]])
def test_without_a_pair_it_is_undefined(y):
    with pytest.warns(UndefinedMetricWarning, match="no event that another row outlasts"):
        assert np.isnan(concordance_index(y, [1, 2]))


@pytest.mark.parametrize(
    ("risk", "options", "message"),
    [
        ([1, np.nan], {}, "y_pred contains NaN"),
        ([1, 2, 3], {}, "y_true has 2 rows"),
        ([1, 2], {"tied_tol": -1}, "tied_tol"),
        ([1, 2], {"sample_weight": [1, -1]}, "sample_weight"),
    ],
)
def test_bad_arguments_are_refused(risk, options, message):
    with pytest.raises(ValueError, match=message):
        concordance_index([(1, 2), (0, 3)], risk, **options)


def test_rows_enough_to_be_sorted_in_parts():
    """Only the two rows of a couple, the times 2i and 2i + 1, are in the wrong order."""
    time = np.random.default_rng(0).permutation(n := 600_000)
    pairs = n * (n - 1) // 2
    assert concordance_index(np.c_[np.ones(n), time], -(time ^ 1)) == (pairs - n // 2) / pairs

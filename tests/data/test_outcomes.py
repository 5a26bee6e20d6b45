"""The forms that a survival y may take, and those that are refused."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from rforest import RandomSurvivalForest
from rforest.exceptions import AmbiguousDataWarning

EVENT, TIME = np.array([0, 1, 1, 0, 1, 1]), np.array([0, 0, 2, 3, 3, 9])
X = np.array([[3], [1], [4], [1], [5], [9]])
DAYS = TIME.astype("m8[D]").astype("m8[ms]")


def fit(y, **options):
    return RandomSurvivalForest(1, bootstrap=False, max_depth=1, min_samples_leaf=6).fit(X, y, **options)


def frame(event=EVENT, time=TIME):
    return pd.DataFrame({"status": event, "days": time})


@pytest.mark.parametrize(
    "y",
    [
        np.rec.fromarrays([EVENT == 1, TIME]),
        np.rec.fromarrays([TIME.astype(">f4"), EVENT]),
        np.rec.fromarrays([EVENT, DAYS]),
        frame(),
        frame(time=np.where(TIME, TIME, -0.0))[["days", "status"]],
        frame(EVENT == 1, DAYS),
        frame().convert_dtypes(),
        frame(pd.Categorical(EVENT)),
        frame(EVENT == 1, DAYS).astype(object),
        pl.DataFrame({"days": DAYS, "status": EVENT == 1}),
        pa.table({"status": EVENT, "days": DAYS}),
        np.c_[TIME, EVENT],
        [(bool(event), dt.timedelta(int(time))) for event, time in zip(EVENT, TIME, strict=True)],
    ],
)
def test_every_form_reads_the_same(y):
    model = fit(y)
    assert_array_equal(model.unique_times_, [0, 2, 3, 9])
    assert_array_equal(model.is_event_time_, [True, True, True, True])
    hazard = model.predict_cumulative_hazard_function(X[:1], return_array=True)
    assert hazard[0] == pytest.approx(np.cumsum([1 / 6, 1 / 4, 1 / 3, 1]))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (frame(time=TIME - 2), "'days' of y holds -2 in row 0, but a time must be finite and not negative"),
        (frame(time=-DAYS), "holds -2 days in row 2"),
        (frame(time=np.where(TIME == 9, np.inf, TIME)), "holds inf in row 5"),
        (frame(EVENT * 0), "no events: all 6 rows are censored"),
        (frame(EVENT + 1), r"'status' of y holds 2, but an event must be 0 \(censored\) or 1"),
        (frame(EVENT / 2, DAYS), "'status' of y holds 0.5"),
        (frame(DAYS, DAYS), "holds durations, but an event"),
        (frame(np.where(EVENT, "dead", "alive")), "'status' of y holds 'alive'"),
        (frame(time=EVENT[::-1]), "either may be the event"),
        (frame(np.where(TIME == 2, np.nan, EVENT)), "'status' of y has NaN .* in row 2"),
        (frame(pd.array([True] * 5 + [None])), "missing value in row 5"),
        (frame(time=pd.to_timedelta([1, None, 2, 3, 4, 5])), "missing value in row 1"),
        (np.ma.masked_equal(np.c_[EVENT, TIME], 9), "missing value in row 5"),
        (frame(time=TIME.astype("M8[s]")), "holds dates. Subtract"),
        (np.rec.fromarrays([EVENT, TIME.astype("m8[M]")]), "no fixed number of days"),
        (np.c_[EVENT, TIME] * 1j, "holds 0j"),
        (frame().assign(third=1), r"two columns, but its shape is \(6, 3\)"),
        (TIME, r"its shape is \(6,\)"),
        (frame([{1}] * 6), "A column of y holds a set"),
        (None, "it is None"),
        (frame()[:5], "X has 6 rows and y has 5"),
    ],
)
def test_what_is_no_outcome_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        fit(y)


def test_the_type_bool_settles_which_column_is_the_event():
    assert_array_equal(fit(frame(TIME > 2, TIME // 3 % 2)).is_event_time_, [False, True])


def test_events_need_weight():
    with pytest.raises(ValueError, match="no events that count"):
        fit(frame(), sample_weight=1 - EVENT)


def test_durations_are_asked_only_of_a_model_that_knows_its_unit():
    in_days, wanted = fit(frame(time=DAYS)), pd.to_timedelta([47, 48], unit="h")
    found = in_days.predict_survival_function(X, times=wanted)
    assert_array_equal(found, in_days.predict_survival_function(X, times=[1, 2]))
    assert in_days.predict_survival_function(X)[0](pd.Timedelta(days=2)) == found[0, 1] < found[0, 0]
    with pytest.raises(ValueError, match="fit saw numbers of an unknown unit"):
        fit(frame()).predict_survival_function(X, times=wanted)


@pytest.mark.parametrize("y", [frame(), frame().to_records(index=False)])
def test_a_time_left_in_x_is_noticed(y):
    with pytest.warns(AmbiguousDataWarning, match="Column 'days' of X equals y"):
        RandomSurvivalForest(1).fit(pd.DataFrame({"age": X[:, 0], "days": TIME}), y)

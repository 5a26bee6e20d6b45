"""Fitting and predicting on a real cluster of worker processes, on the loopback address."""

import os
import signal
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_array_equal
from oracle import assert_identical_forests

import rforest.dask
from rforest import DecisionTreeClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from rforest.base import clone
from rforest.exceptions import AmbiguousDataWarning
from rforest.model_selection import GroupShuffleSplit

MEMORY_LIMIT = 600 * 2**20


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": MEMORY_LIMIT}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "age": rng.integers(0, 90, n_rows),
            "shop": rng.choice(["north", "east", "south", "west"], n_rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n_rows), "D"),
        }
    )
    signal = (
        frame["size"].fillna(0) + frame["age"] / 45 + (frame["shop"] == "east") + rng.normal(0, 0.3, n_rows)
    )
    return frame, signal, pd.Series(np.array(["low", "mid", "high"])[np.digitize(signal, [0.7, 1.8])])


FRAME, NUMBERS, LABELS = table(1200)
ARRAY = FRAME[["size", "age"]].to_numpy()


def partitioned(parts):
    """Exactly these partitions, with their own types."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0].iloc[:0], verify_meta=False)


def cut(data, *ends):
    return partitioned([data.iloc[start:stop] for start, stop in zip((0, *ends), (*ends, None), strict=True)])


@pytest.mark.parametrize(
    ("model", "X", "y", "params"),
    [
        (RandomForestClassifier(37, class_weight="balanced"), FRAME, LABELS, {}),
        (RandomForestRegressor(60), sp.csr_array(ARRAY), NUMBERS, {"sample_weight": np.arange(1200) % 4}),
        (
            ExtraTreesRegressor(sampler=GroupShuffleSplit(40, random_state=0)),
            ARRAY,
            NUMBERS,
            {"groups": FRAME["age"] % 5},
        ),
    ],
    ids=["frame", "sparse", "sampler"],
)
def test_data_in_memory_gives_the_local_forest(client, model, X, y, params):
    model.set_params(oob_score=True, random_state=3)
    remote = rforest.dask.fit(model, X, y, client, **params)
    assert not hasattr(model, "n_features_in_")
    local = model.fit(X, y, **params)
    assert_identical_forests(remote, local)
    assert remote.oob_score_ == local.oob_score_
    assert_array_equal(remote.predict(X), local.predict(X))
    assert_array_equal(remote.feature_importances_, local.feature_importances_)


def test_a_table_that_fits_the_sample_gives_the_local_forest(client):
    """The schema is agreed although partitions are empty, lack labels, or hold no value in a column."""
    frame = FRAME.assign(tier=FRAME["age"] // 30, note=np.where(FRAME.index < 700, None, FRAME["shop"]))
    frame, labels = frame.sort_values("shop"), LABELS[frame.sort_values("shop").index]
    ends = (0, 250, 250, 700)
    parts = [frame.iloc[start:stop] for start, stop in zip((0, *ends), (*ends, None), strict=True)]
    X = partitioned([part.astype({"shop": "category"}) for part in parts])
    weights = pd.Series(1.0 + np.arange(1200) % 3)
    model = RandomForestClassifier(6, categorical_features=["tier"], random_state=0)
    remote = rforest.dask.fit(model, X, cut(labels, *ends), sample_weight=cut(weights, *ends))
    assert_identical_forests(remote, model.fit(frame, labels, sample_weight=weights))
    assert remote._fitted.schema.to_json() == model._fitted.schema.to_json()
    assert_array_equal(remote.predict(frame), model.predict(frame))

    targets = np.c_[NUMBERS, -NUMBERS]
    model = RandomForestRegressor(4, categorical_features=[1], random_state=0)
    remote = rforest.dask.fit(model, da.from_array(ARRAY, (500, 1)), da.from_array(targets, (70, 1)))
    assert_identical_forests(remote, model.fit(ARRAY, targets))


def test_partitions_that_are_cut_differently(client):
    model, weights = RandomForestClassifier(3, random_state=0), pd.Series(1.0 + np.arange(1200) % 3)
    local = clone(model).fit(FRAME, LABELS, sample_weight=weights)
    for y in cut(LABELS, 10, 10, 1100), cut(LABELS, 7), da.from_array(LABELS.to_numpy(str), 130):
        remote = rforest.dask.fit(model, cut(FRAME, 0, 600, 1200), y, sample_weight=cut(weights, 1, 2, 900))
        assert_identical_forests(remote, local)


@pytest.mark.parametrize("weights", [None, np.ones(1200), np.arange(1200) % 3, np.r_[0.5, np.full(1199, 2)]])
def test_text_is_read_as_in_a_local_fit(client, weights):
    """No partition alone shows the word, the order of day and month, or that a label repeats."""
    row, days = np.arange(1200), FRAME["day"].sort_values(key=lambda day: day.dt.day, ignore_index=True)
    frame = pd.DataFrame(
        {
            "code": np.where(row == 1199, "3+", (row % 3).astype(str)),
            "amount": np.where(row < 300, "", (row * 7).astype(str)),
            "day": days.dt.strftime("%d/%m/%Y"),
            "id": [f"row{number}" for number in row],
            "pair": [f"pair{number % 600}" for number in row],
            "size": pd.Categorical.from_codes(row // 500, ["S", "M", "L"], ordered=True),
        }
    )
    model, parts = RandomForestRegressor(3, random_state=0), None
    if weights is not None:
        parts = cut(pd.Series(weights), 300, 600)
    remote = rforest.dask.fit(model, cut(frame, 300, 600), cut(NUMBERS, 300, 600), sample_weight=parts)
    assert_identical_forests(remote, model.fit(frame, NUMBERS, sample_weight=weights))
    assert remote._fitted.schema.to_json() == model._fitted.schema.to_json()


def test_what_a_sample_loses_is_pointed_out(client):
    X, y = (
        cut(pd.DataFrame({"id": 2**60 + np.arange(1200)}), 600),
        cut(pd.Series(np.arange(1200) // 1199), 600),
    )
    with pytest.warns(UserWarning, match="No sample has a row of the class 1"):  # noqa: SIM117
        with pytest.warns(AmbiguousDataWarning, match="'id' has different values"):
            rforest.dask.fit(RandomForestClassifier(2, random_state=0), X, y, sample_rows=2)


@pytest.mark.filterwarnings("ignore:No sample has a row of the class 'unique'")
def test_the_order_of_the_rows_does_not_matter(client):
    (frame, _, labels), (X_test, _, y_test) = table(12_000, 1), table(4000, 2)
    labels[0] = "unique"
    model, scores = RandomForestClassifier(30, min_samples_leaf=3, random_state=0), []
    for order in labels.index, labels.sort_values().index, frame.sort_values("day").index:
        ends = 0, 500, 4000, 4000, 7000, 9000
        fitted = rforest.dask.fit(
            model, cut(frame.loc[order], *ends), cut(labels[order], *ends), sample_rows=2000
        )
        assert fitted.classes_.tolist() == ["high", "low", "mid", "unique"]
        assert {tree.tree_.weighted_n_node_samples[0] for tree in fitted} == {2000}
        scores.append(fitted.score(X_test, y_test))
    local = model.fit(frame[:4000], labels[:4000]).score(X_test, y_test)
    assert scores == pytest.approx([local] * 3, abs=0.015)


def test_parquet_files(client, tmp_path):
    dd.from_pandas(FRAME.assign(label=LABELS), npartitions=6).to_parquet(tmp_path)
    data, model = dd.read_parquet(tmp_path), RandomForestClassifier(4, random_state=0)
    remote = rforest.dask.fit(model, data.drop(columns="label"), data["label"])
    assert_identical_forests(remote, model.fit(FRAME, LABELS))
    assert_array_equal(rforest.dask.predict(remote, data).compute(), model.predict(FRAME))


def test_a_table_larger_than_the_cluster(client):
    X = da.random.default_rng(0).random((3_200_000, 50), chunks=(40_000, 50))
    assert X.nbytes > 2 * MEMORY_LIMIT
    before = client.run(os.getpid)
    model = RandomForestClassifier(4, max_depth=4, max_features=0.5, random_state=0)
    fitted = rforest.dask.fit(model, X, X[:, 0] > 0.3)
    assert client.run(os.getpid) == before  # no worker was restarted for its memory
    rows = np.random.default_rng(1).random((1000, 50))
    assert fitted.score(rows, rows[:, 0] > 0.3) > 0.98


def test_the_table_travels_once(client):
    def arrivals(dask_worker):
        return [key for transfer in dask_worker.transfer_incoming_log for key in transfer["keys"]]

    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    rforest.dask.fit(RandomForestRegressor(300), ARRAY, NUMBERS)
    assert sum(map(len, client.run(arrivals).values())) <= 1  # one worker gets it from the scheduler


def test_predictions_are_lazy_and_hold_the_model_once(client):
    model = RandomForestClassifier(5, random_state=0).fit(FRAME, LABELS)
    expected, frame = clone(model).fit(FRAME, LABELS), FRAME.set_axis(FRAME.index * 2)
    X = cut(frame[frame.columns[::-1]], 0, 400, 400)
    labels, chances = rforest.dask.predict(model, X), rforest.dask.predict_proba(model, X)
    model.fit(FRAME, LABELS == "low")
    pd.testing.assert_series_equal(
        labels.compute(), pd.Series(expected.predict(FRAME), frame.index, labels.dtype, "prediction")
    )
    pd.testing.assert_frame_equal(
        chances.compute(), pd.DataFrame(expected.predict_proba(FRAME), frame.index, expected.classes_)
    )

    model.fit(ARRAY, np.c_[LABELS, NUMBERS > 1])
    X = da.from_array(ARRAY, ((0, 700, 500), (1, 1)))
    assert_array_equal(rforest.dask.predict(model, X).compute(), model.predict(ARRAY))
    for lazy, chances in zip(rforest.dask.predict_proba(model, X), model.predict_proba(ARRAY), strict=True):
        assert lazy.shape == chances.shape
        assert_array_equal(lazy.compute(), chances)
    regressor = RandomForestRegressor(3).fit(ARRAY, NUMBERS)
    lazy = rforest.dask.predict(regressor, X)
    assert_array_equal(lazy.compute(), regressor.predict(ARRAY))
    assert Counter(str(key).split("-")[0] for key in lazy.dask)["RandomForestRegressor"] == 1


def test_bad_input_is_named(client):
    forest, X, y = RandomForestClassifier(2), cut(FRAME, 600), cut(LABELS, 600)
    text_in_one = partitioned([FRAME[:600], FRAME[600:].assign(age="?")])
    for model, data, message in [
        (RandomForestClassifier(oob_score=True), (X, y), "oob_score needs all the rows"),
        (RandomForestClassifier(max_depth=0), (X, y), "max_depth"),
        (DecisionTreeClassifier(), (X, y), "needs X in memory"),
        (forest, (X, LABELS), "y must be one too"),
        (forest, (X, cut(LABELS[::-1], 300, 600)), "different partitions and different indexes"),
        (forest, (X, cut(LABELS[1:], 500)), "partitions of X have 1200 rows, and those of y 1199"),
        (forest, (X, cut(NUMBERS, 600)), "continuous"),
        (forest, (cut(FRAME[:0], 0), cut(LABELS[:0], 0)), "empty"),
        (forest, (text_in_one, y), "Column 'age'"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            rforest.dask.fit(model, *data)


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_worker_killed_mid_fit_changes_nothing(client, tmp_path, in_memory):
    class DieAfterSomeTrees(WorkerPlugin):
        """The first worker to start its third batch of trees kills itself."""

        started = 0

        def transition(self, key, start, finish, **kwargs):
            self.started += finish == "executing" and str(key).startswith("grow")
            if self.started == 3 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    model = RandomForestClassifier(64, random_state=0)
    data, options = (
        ((FRAME, LABELS), {}) if in_memory else ((cut(FRAME, 500), cut(LABELS, 500)), {"sample_rows": 400})
    )
    client.wait_for_workers(2)
    expected = rforest.dask.fit(model, *data, **options)
    client.register_plugin(DieAfterSomeTrees(), name="die")
    try:
        assert_identical_forests(rforest.dask.fit(model, *data, **options), expected)
    finally:
        client.wait_for_workers(2)
        client.unregister_worker_plugin("die")
    assert (tmp_path / "killed").exists()

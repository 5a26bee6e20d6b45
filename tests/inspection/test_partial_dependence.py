import datetime as dt
import itertools
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.inspection

import rforest
from rforest import RandomForestClassifier, RandomForestRegressor, _core
from rforest.inspection import _dependence, partial_dependence


def numbers(n=300, missing=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4))
    X[:, 2] = X[:, 2].round()
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=n) / 4
    return np.where(rng.random(X.shape) < missing, np.nan, X), y


def classes(y, count):
    return y.argsort().argsort() * count // len(y)


def values_of(model, X):
    """Outputs x rows, as partial dependence lists them."""
    if hasattr(model, "score_samples"):
        return model.score_samples(X)[None]
    if not hasattr(model, "predict_proba"):
        return model.predict(X).reshape(X.shape[0], -1).T
    proba = model.predict_proba(X)
    return np.hstack(proba).T if isinstance(proba, list) else proba.T[int(proba.shape[1] == 2) :]


def predicted(model, X, features, grid_values):
    points, found = list(itertools.product(*grid_values)), []
    for point in points:
        changed = X.copy()
        for feature, value in zip(features, point, strict=True):
            changed[feature if hasattr(X, "iloc") else (slice(None), feature)] = value
        found.append(values_of(model, changed))
    return np.stack(found, axis=-1).reshape(-1, len(X), *map(len, grid_values))


def check(model, X, features, **options):
    """By both methods, whichever the size of the grid would pick."""
    expected = None
    for is_small in True, False:
        with mock.patch.object(_dependence, "_is_small", return_value=is_small):
            both = partial_dependence(model, X, features, "both", **options)
            averages = both.average, partial_dependence(model, X, features, **options).average
        expected = predicted(model, X, features, both.grid_values) if expected is None else expected
        np.testing.assert_array_equal(both.individual, expected)
        mean = np.average(expected, axis=1, weights=options.get("sample_weight"))
        for average in averages:
            np.testing.assert_allclose(average, mean, rtol=0, atol=1e-12 * np.abs(expected).max())
    return both


MODELS = {
    "regressor": lambda X, y: RandomForestRegressor(5, random_state=0).fit(X, y),
    "two outputs": lambda X, y: rforest.ExtraTreesRegressor(4, random_state=0).fit(X, np.c_[y, y**2]),
    "two classes": lambda X, y: RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, y > 0),
    "many classes": lambda X, y: RandomForestClassifier(5, random_state=0).fit(X, classes(y, 30)),
    "hard votes": lambda X, y: RandomForestClassifier(5, max_depth=3, voting="hard", random_state=0).fit(
        X, np.c_[classes(y, 3), y > 1]
    ),
    "one tree": lambda X, y: rforest.DecisionTreeClassifier(max_leaf_nodes=30).fit(X, classes(y, 3)),
    "no split": lambda X, y: rforest.DecisionTreeRegressor(min_samples_split=999).fit(X, y),
    "isolation": lambda X, y: rforest.IsolationForest(n_estimators=5, random_state=0).fit(X),
    "survival": lambda X, y: rforest.RandomSurvivalForest(5, random_state=0).fit(
        X, np.c_[X[:, 3] > 0, abs(y)]
    ),
    "huge values": lambda X, y: RandomForestRegressor(3, random_state=0).fit(X, y * 1e299),
}


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("name", MODELS)
def test_equals_predicting_at_each_point(name, missing):
    X, y = numbers(missing=missing)
    model = MODELS[name](X, y)
    check(model, X, [0])
    check(model, X, [2, 1], grid_resolution=9, sample_weight=np.arange(300) % 4)
    check(model, X[:1], [1], custom_values={1: [2, np.nan, -np.inf, 0.5, 2, np.inf, -1]})


@pytest.mark.parametrize("instruction_set", _core.instruction_sets())
def test_many_rows_and_points_on_any_threads(instruction_set):
    X, y = numbers(2500, 0.05)
    model, found = RandomForestRegressor(35, max_depth=9, random_state=0).fit(X, y), []
    _core.force(instruction_set)
    try:
        check(model, X, [0], grid_resolution=11, sample_weight=np.abs(y))
        check(model, X[:20], [0, 1], custom_values={0: np.linspace(2, -2, 270), 1: [0, 1]})
        check(model, X[:20], [1], grid_resolution=2, custom_values={1: np.linspace(-2, 2, 530)})
        for threads in 1, 3:
            found.append(partial_dependence(model.set_params(n_jobs=threads), X, 0).average)
    finally:
        _core.force()
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("features", [[0], [2], [1, 2]])
@pytest.mark.parametrize("name", ["regressor", "two outputs", "two classes", "many classes"])
def test_shapes_and_grids_are_scikit_learns(name, features):
    X, y = numbers(120)
    model = MODELS[name](X, y)
    options = {"kind": "both", "grid_resolution": 8, "percentiles": (0.1, 1), "sample_weight": np.abs(y)}
    theirs = sklearn.inspection.partial_dependence(model.to_sklearn(), X, features, **options)
    ours = partial_dependence(model, X, features, **options)
    for key in "average", "individual":
        np.testing.assert_allclose(ours[key], theirs[key], atol=1e-12, strict=True)
    for mine, other in zip(ours["grid_values"], theirs["grid_values"], strict=True):
        np.testing.assert_allclose(mine, other, atol=1e-12, strict=True)


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 400
    draw = rng.integers(300, size=(10, n))
    start = pd.Timestamp("2024-01-01")
    frame = pd.DataFrame(
        {
            "label": np.where(draw[0] < 20, None, np.array(list("abcdefghijkl"))[draw[0] % 12]),
            "size": pd.Categorical.from_codes(draw[1] % 3, list("SML"), ordered=True),
            "flag": draw[2] < 100,
            "day": (start + pd.to_timedelta(draw[3], "D")).where(draw[3] > 10),
            "zoned": start.tz_localize("Asia/Tokyo") + pd.to_timedelta(draw[4], "h"),
            "wait": pd.to_timedelta(draw[5], "s"),
            "written": (start + pd.to_timedelta(draw[6], "D")).strftime("%d/%m/%Y"),
            "long": 2**60 + draw[7],
            "nanos": start.as_unit("ns") + pd.to_timedelta(draw[8], "ns"),
            "fine": 1 + draw[9] * 2.0**-40,
        }
    )
    y = np.sin(draw / 30).sum(axis=0) + draw[0] % 12 * 5 % 7 + draw[1] % 3
    model = RandomForestRegressor(4, random_state=0).fit(frame, y)
    assert any(tree.tree_.level_orders for tree in model) and any(tree.tree_.fine.any() for tree in model)
    return model, frame


@pytest.mark.parametrize(
    "features",
    [
        *(
            [name]
            for name in ("label", "size", "flag", "day", "zoned", "wait", "written", "long", "nanos", "fine")
        ),
        ["label", "day"],
        ["flag", "label"],
    ],
    ids="-".join,
)
def test_any_column_type(table, features):
    result = check(*table, features, grid_resolution=4)
    assert result.feature_names == features and np.ptp(result.average) > 0


def test_grids_are_in_the_users_terms(table):
    def grid(feature, **options):
        return partial_dependence(
            *table, feature, grid_resolution=2, percentiles=(0, 1), **options
        ).grid_values[0]

    frame = table[1]
    assert grid("label").tolist() == list("abcdefghijkl") and grid(1).tolist() == list("SML")
    assert grid("flag").tolist() == [False, True] and grid("flag").dtype == bool
    assert grid("day").tolist() == [frame["day"].min().date(), frame["day"].max().date()]
    for name in "zoned", "wait":
        assert grid(name).tolist() == [frame[name].min(), frame[name].max()]
    assert grid("long")[0] == frame["long"].min()
    custom = {"label": ["c", None, "unseen", "a"], 3: ["2024-03-01", dt.date(2024, 2, 1), None]}
    with pytest.warns(UserWarning, match="did not see"):
        check(*table, ["label", "day"], custom_values=custom)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_point_is_not_rounded_to_the_type_of_x(dtype):
    X = np.arange(40, dtype=dtype).reshape(20, 2)
    model = rforest.DecisionTreeRegressor().fit(X[:, :1], X[:, 0] > 11)
    found = partial_dependence(model, X[:, :1], 0, custom_values={0: [10.9, 11.1]})
    assert found.average.tolist() == [[0, pytest.approx(1)]]


def test_an_auto_forest_with_dates(table):
    model, frame = table
    auto = rforest.AutoForestRegressor(effort=0.1, random_state=0).fit(frame, model.predict(frame))
    assert "day: day of week" in auto.derived_features_
    check(auto, frame[:50], ["flag", "day"], grid_resolution=3)


@pytest.mark.parametrize(
    ("name", "title"),
    [("isolation", "Score (lower is odder)"), ("survival", "Risk score"), ("regressor", "Prediction")],
)
def test_the_plot_names_what_it_shows(name, title):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    X, y = numbers()
    assert partial_dependence(MODELS[name](X, y), X, 0).plot(ax=figure.subplots()).get_ylabel() == title


def test_a_mostly_constant_column_spans_its_values():
    X, y = numbers(3000)
    X[120:, 0] = 0
    (grid,) = partial_dependence(MODELS["regressor"](X, y), X, 0).grid_values
    assert (grid[0], grid[-1], len(grid)) == (X[:, 0].min(), X[:, 0].max(), 100)


def test_sparse_rows():
    X, y = numbers(missing=0.05)
    X[np.abs(X) < 0.8] = 0
    model = MODELS["regressor"](X, y)
    dense = check(model, X, [0, 2], grid_resolution=5)
    sparse = partial_dependence(model, scipy.sparse.csc_array(X), [0, 2], "individual", grid_resolution=5)
    np.testing.assert_array_equal(sparse.individual, dense.individual)
    assert sparse.average is None


def test_an_axis_may_set_several_features_in_any_order():
    X, y = numbers(missing=0.1)
    model, points = MODELS["regressor"](X, y), X[:70, [3, 0]]
    found = _core.partial_dependence(
        model._fitted.forest, X, np.array([7, 2]), [([3, 0], points)], True, None, 1, False
    )
    rows = X[[7, 2]].repeat(70, axis=0)
    rows[:, [3, 0]] = np.tile(points, (2, 1))
    np.testing.assert_array_equal(found, model.predict(rows))


def test_many_rows_are_sampled():
    X, y = numbers(10_500)
    model = MODELS["regressor"](X[:200], y[:200])
    assert len(partial_dependence(model, X, 2).rows) == 10_000
    assert len(partial_dependence(model, X, 2, max_samples=None).rows) == 10_500
    first, again, other = (
        partial_dependence(model, X, 2, "both", max_samples=50, random_state=seed, sample_weight=y.clip(0))
        for seed in (0, 0, 1)
    )
    assert first.rows.tolist() == again.rows.tolist() != other.rows.tolist() and (y[first.rows] > 0).all()
    assert first.grid_values[0].tolist() == np.unique(X[:, 2]).tolist()
    expected = predicted(model, X[first.rows], [2], first.grid_values)
    np.testing.assert_array_equal(first.individual, expected)
    np.testing.assert_allclose(first.average, np.average(expected, axis=1, weights=y[first.rows]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "lable"}, "'lable', which is no column.*'label'"),
        ({"features": -1}, "position from 0 to 9"),
        ({"features": [0, "label"]}, "two different"),
        ({"features": [0, 1, 2]}, "two different"),
        ({"features": []}, "one column"),
        ({"kind": "mean"}, "kind"),
        ({"grid_resolution": 1}, "grid_resolution"),
        ({"percentiles": (5, 95)}, "percentiles"),
        ({"max_samples": 0.5}, "max_samples"),
        ({"sample_weight": [1, 2]}, "sample_weight"),
        ({"custom_values": {"dya": [1]}}, "custom_values has 'dya'"),
        ({"custom_values": {"day": []}}, "must list values for 'day'"),
        ({"custom_values": {"day": [[1], [2, 3]]}}, "must list values for 'day'"),
        ({"custom_values": {"day": [3.5]}}, "Column 'day' held dates"),
    ],
)
def test_bad_arguments_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        partial_dependence(*table, **{"features": "day", **options})


def test_a_column_without_values_needs_custom_ones(table):
    model, frame = table
    with pytest.raises(ValueError, match=r"'label' has no label.*custom_values"):
        partial_dependence(model, frame.assign(label=None), "label")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX timers")
def test_ctrl_c_stops_it(run_script):
    code = """
        import signal, numpy as np, rforest
        from rforest.inspection import partial_dependence

        X = np.random.default_rng(0).normal(size=(100_000, 3))
        model = rforest.RandomForestRegressor(100).fit(X[:500], X[:500].sum(axis=1))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            partial_dependence(model, X, [0, 1], grid_resolution=2000, max_samples=None)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_script(code) == "stopped"

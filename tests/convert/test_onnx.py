"""onnxruntime answers as rforest does."""

import pickle
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rforest
from rforest._model.calendar import derive
from rforest._model.calibration import Calibration

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore:Column .* has labels that fit did not see")

SAVED = Path(__file__).parent.parent / "saving"
EXTREMES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e300, -1e300, 5e-324, 3.4028235e38, 3.4028236e38]


def open_session(exported, threads=1):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def answers(model, X):
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X)
        return [model.predict(X), *(probabilities if isinstance(probabilities, list) else [probabilities])]
    return [model.predict(X), *([model.score_samples(X)] if hasattr(model, "score_samples") else [])]


def assert_same(model, X, threads=(1, 3)):
    """In one batch and row by row. Only exp and log may change a bit."""
    exported, feed, expected = model.to_onnx(), model.onnx_inputs(X), answers(model, X)
    rounds = any(node.op_type in ("Exp", "Softmax") for node in exported.graph.node)
    for count in threads:
        session = open_session(exported, count)
        for rows in slice(None), *(slice(row, row + 1) for row in range(min(len(expected[0]), 12))):
            found = session.run(None, {name: values[rows] for name, values in feed.items()})
            assert [own.shape for own in found] == [own[rows].shape for own in expected]
            assert_array_equal(found[0], expected[0][rows])
            for own, wanted in zip(found[1:], expected[1:], strict=True):
                assert_allclose(own, wanted[rows], rtol=0, atol=1e-13 * rounds)


def messy_frame(rng, rows, new=False):
    """Every kind of column. A `new` one has unseen labels and extreme numbers."""
    seconds = rng.integers(-(10**8), 10**8, rows)
    frame = pd.DataFrame(
        {
            "number": rng.normal(size=rows),
            "close": 1 + rng.integers(0, 40, rows) * 2.0**-50,
            "huge": rng.choice(EXTREMES, rows),
            "few": rng.choice(["a", "b", "c", "é", ""][: 4 + rows % 2] + ["new"] * new, rows),
            "many": [f"N{level}" for level in rng.integers(0, 90 + 20 * new, rows)],
            "coded": pd.Categorical(rng.integers(0, 6 + new, rows) / 2),
            "size": pd.Categorical(rng.choice(list("SML" + "X" * new), rows), list("SML" + "X" * new), True),
            "flag": pd.array(rng.random(rows) < 0.5, "boolean"),
            "when": pd.to_datetime(seconds, unit="s"),
            "zoned": pd.to_datetime(seconds[::-1], unit="s", utc=True).tz_convert("Asia/Tokyo"),
            "wait": pd.to_timedelta(rng.integers(0, 10**6, rows), unit="ms"),
            "id": pd.array(2**60 + rng.integers(-5 * new, 50 + 5 * new, rows), "Int64"),
            "stamp": (2**60 + rng.integers(0, 70, rows)).view("M8[ns]"),
            "nothing": rng.normal(size=rows) if new else np.nan,
        }
    )
    if new:
        frame.loc[::5, "number"] = rng.choice(EXTREMES, len(frame[::5]))
    return frame.mask(rng.random(frame.shape) < 0.08)


def signal(frame, rng):
    weekend = frame["when"].dt.day_of_week > 4
    return (
        frame["number"].fillna(1) + 2 * (frame["few"] == "b") + 2 * weekend + rng.normal(size=len(frame))
    ).to_numpy()


def binned(values, classes):
    return values.argsort().argsort() * classes // len(values)


@pytest.mark.parametrize("seed", range(48))
def test_any_model_on_any_columns(seed):
    rng = np.random.default_rng(seed)
    X = messy_frame(rng, int(rng.integers(200, 300)))
    family = ["RandomForest", "ExtraTrees", "DecisionTree", "RandomForest", "ExtraTree", "RandomForest"][
        seed % 6
    ]
    classes, outputs = [0, 2, 3, 40][seed // 6 % 4], 1 + (seed % 5 == 0)
    y = np.column_stack([signal(X, rng) for _ in range(outputs)])
    y = np.apply_along_axis(binned, 0, y, classes) if classes else y * 10.0 ** rng.integers(-3, 14)
    options = [{}, {"min_samples_leaf": 3}, {"max_depth": 3}, {"max_leaf_nodes": 20}][rng.integers(4)]
    if family in ("RandomForest", "ExtraTrees"):
        options["n_estimators"] = int(rng.choice([2, 10, 140]))
        if classes:
            options["voting"] = str(rng.choice(["soft", "soft", "hard"]))
            options["calibrate"] = family == "RandomForest" and outputs == 1 and bool(rng.integers(2))
            options["n_estimators"] += 20 * options["calibrate"]
    kind = getattr(rforest, family + ("Classifier" if classes else "Regressor"))
    model = kind(random_state=seed, **options).fit(X, y.squeeze(), rng.choice([0.3, 1, 1], len(X)))
    assert_same(model, pd.concat([messy_frame(rng, 151, new=True), X[:60]]))


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_auto_forests(classes):
    rng = np.random.default_rng(classes)
    X = messy_frame(rng, 500)
    y = signal(X, rng)
    kind = rforest.AutoForestClassifier if classes else rforest.AutoForestRegressor
    model = kind(random_state=0).fit(X, binned(y, classes) if classes else y)
    assert len({part for _, part in model._fitted.calendar}) == 3
    assert_same(model, messy_frame(rng, 300, new=True), threads=[3])


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_boosted_auto_forests(classes):
    X = np.random.default_rng(0).normal(size=(900, 8))
    kind = rforest.AutoForestClassifier if classes else rforest.AutoForestRegressor
    model = kind(random_state=0).fit(X[:600], (binned(X.sum(1), classes) if classes else X.sum(1))[:600])
    assert model._fitted.boosted is not None
    assert_same(model, X[600:], threads=[3])


@pytest.mark.parametrize("part", ["time of day", "day of week", "day of year"])
def test_the_parts_of_every_date(part):
    from rforest._onnx.features import _derive
    from rforest._onnx.graph import Graph

    graph = Graph("dates", ["seconds"])
    graph.output("part", _derive(graph.input("seconds", float, 1), part), float, 1)
    far = np.random.default_rng(0).uniform(-2e15, 2e15, 5000)
    seconds = np.concatenate([np.arange(-80_000, 80_000) * 86_400.0, far, EXTREMES, [-1e-9, -0.5, 1e15]])
    (found,) = open_session(graph.model).run(None, {"seconds": seconds[:, None]})
    assert_array_equal(found[:, 0], derive(seconds, part))


@pytest.mark.parametrize("scale", [1e-44, 1e-3, 1, 2**24, 1e38, 1e300])
def test_doubles_on_both_sides_of_every_cut(scale):
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.uniform(-4, 4, 60), 1 + np.arange(9) * 2.0**-40]) * scale
    model = rforest.DecisionTreeRegressor().fit(values[:, None], rng.normal(size=len(values)))
    cuts = model.tree_.threshold[model.tree_.feature == 0]
    assert model.tree_.fine.any()
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = cuts.astype(np.float32)
        halves = [
            (np.nextafter(rounded, np.float32(end)).astype(float) + rounded) / 2 for end in ("inf", "-inf")
        ]
    near = np.concatenate([cuts, *halves, EXTREMES])
    assert_same(
        model, np.concatenate([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)])[:, None]
    )


def stumps(shares):
    """A forest of single leaves with these class weights."""
    X, y = np.zeros((shares.shape[1], 1)), np.arange(shares.shape[1])
    forest = rforest.RandomForestClassifier(1).fit(X, y)
    forest.estimators_ = [rforest.DecisionTreeClassifier().fit(X, y, own) for own in shares]
    return forest


@pytest.mark.parametrize("classes", [2, 12])
def test_fractions_that_tie_but_for_rounding(classes):
    winners = set()
    for seed in range(8):
        rng = np.random.default_rng(seed)
        half = rng.integers(1, 10, (70, 2))
        model = stumps(np.pad(rng.permutation(np.vstack([half, half[:, ::-1]])), ((0, 0), (0, classes - 2))))
        winners.add(model.predict([[0]])[0])
        assert_same(model, np.zeros((200, 1)))
    assert winners == {0, 1}


@pytest.mark.parametrize("options", [{}, {"voting": "hard", "max_depth": 4}, {"min_samples_leaf": 3}])
@pytest.mark.parametrize("calibrate", [False, True])
def test_tied_votes_and_probabilities_at_the_threshold(options, calibrate):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 3)), rng.integers(0, 2, 300)
    model = rforest.RandomForestClassifier(90, calibrate=calibrate, random_state=0, **options).fit(X[:300], y)
    probabilities = model.predict_proba(X)[:, 1]
    assert calibrate or "min_samples_leaf" in options or (probabilities == 0.5).any()
    for threshold in None, *probabilities[-5:]:
        assert_same(model.set_params(threshold=threshold), X, threads=[3])
    assert_same(model.set_params(threshold="f1").fit(X[:300], y), X)


@pytest.mark.parametrize("classes", [2, 3])
def test_calibrated_classes_that_are_alike_in_all_but_name(classes):
    y = np.arange(60) % classes
    model = rforest.ExtraTreesClassifier(20, bootstrap=True, calibrate=True, random_state=0)
    model.fit(np.eye(classes)[y], np.array(list("abc"))[y])
    assert_same(model, np.random.default_rng(0).random((999, classes)))


def test_a_slope_that_is_one_in_float32():
    X = np.arange(20.0)[:, None]
    model = rforest.RandomForestRegressor(3).fit(X, X[:, 0] * 1e-60)
    line = Calibration(np.array([1 + 1e-8]), np.array([1e-60]), None)
    assert_same(model._adopt(replace(model._fitted, calibration=line)), X)


def test_roots_that_link_to_a_leaf_and_a_split():
    X = np.arange(3.0)[:, None]
    assert_same(rforest.RandomForestRegressor(5, bootstrap=False).fit(X, [0, 10, 11]), X)


def test_single_leaves_among_other_trees():
    X, y = np.arange(6.0)[:, None], np.array([0, 0, 0, 0, 1, 2])
    for kind in rforest.RandomForestClassifier, rforest.RandomForestRegressor:
        model = kind(60, max_samples=3, random_state=0).fit(X, y)
        assert {tree.get_n_leaves() == 1 for tree in model.estimators_} == {True, False}
        assert_same(model, np.append(X, np.nan)[:, None])
        assert_same(kind(3).fit(X, y * 0), X)


@pytest.mark.parametrize("options", [{}, {"contamination": 0.1}, {"max_samples": 1}, {"max_features": 0.5}])
def test_isolation_forests(options):
    rng = np.random.default_rng(0)
    X = messy_frame(rng, 301)
    model = rforest.IsolationForest(random_state=0, **options).fit(X)
    X = pd.concat([X, messy_frame(rng, 100, new=True)])
    scores = model.score_samples(X)
    for offset in model.offset_, *scores[:3], np.nextafter(scores[0], 0), -np.inf, 0.5:
        model.offset_ = offset
        assert_same(model, X, threads=[3])


def test_the_mean_of_a_quantile_forest_and_the_risk_of_a_survival_forest():
    rng = np.random.default_rng(0)
    X, times = messy_frame(rng, 200), rng.exponential(size=200)
    assert_same(rforest.RandomForestQuantileRegressor(10).fit(X, times), X)
    outcomes = np.rec.fromarrays([rng.random(200) < 0.7, times], names=["event", "time"])
    assert_same(rforest.ensemble.RandomSurvivalForest(10).fit(X, outcomes), X)


def test_a_model_from_scikit_learn():
    from sklearn.ensemble import RandomForestClassifier

    rng = np.random.default_rng(0)
    X = np.where(rng.random((400, 4)) < 0.1, np.nan, rng.normal(size=(400, 4)))
    theirs = RandomForestClassifier(10, min_samples_leaf=2).fit(X[:200], rng.choice(list("abc"), 200))
    assert_same(rforest.from_sklearn(theirs), X)


@pytest.mark.parametrize("name", ["classifier", "best_first", "many_classes", "medians", "two_outputs"])
def test_models_of_format_1(name):
    X = runpy.run_path(str(SAVED / "format1" / "make.py"))["frame"]()
    model = rforest.load(SAVED / "format1" / f"{name}.rforest")
    assert_same(model, X)
    texts = [column for column in X if pd.api.types.is_string_dtype(X[column].dropna())]
    assert texts
    assert_same(pickle.loads(pickle.dumps(model)), X.assign(**dict.fromkeys(texts, "never seen")))


def test_the_file_grows_with_the_nodes_and_not_with_labels_or_classes_times_nodes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"tail": [f"N{level}" for level in rng.integers(0, 2000, 8000)], "x": rng.random(8000)})
    model = rforest.RandomForestClassifier(4, min_samples_leaf=2, max_features=None, random_state=0)
    model.fit(X, rng.integers(0, 500, len(X)))
    assert model.to_onnx().ByteSize() < 250 * sum(tree.get_n_leaves() for tree in model.estimators_)
    assert_same(model, X[:500])


@pytest.mark.parametrize(
    "name",
    [
        *("wine.csv", "titanic.csv", "h1n1", "adult", "bank_marketing", "higgs_7k", "covertype_2v4"),
        *("covertype_93k", "letter", "california_housing", "diamonds", "kc_house", "flights", "text_amazon"),
    ],
)
def test_real_tables(name, data_dir):
    if name.endswith(".csv"):
        X = pd.read_csv(data_dir / name).rename(columns={"quality": "target", "Survived": "target"})
    else:
        X = pd.read_parquet(data_dir / f"{name}.parquet")
    X = X.sample(min(len(X), 12_000), random_state=0)
    y, tested = X.pop("target"), min(len(X) // 4, 1000)
    if name == "text_amazon":
        from sklearn.feature_extraction.text import CountVectorizer

        X = CountVectorizer(min_df=5).fit_transform(X["text"])
    classifies = y.dtype.kind not in "iuf" or y.nunique() <= 30
    kind = rforest.RandomForestClassifier if classifies else rforest.RandomForestRegressor
    assert_same(kind(10, random_state=0).fit(X[tested:], y[tested:]), X[:tested], threads=[3])

"""The inputs, outputs and refusals of an exported model, as docs/onnx.md gives them."""

import datetime as dt
import json
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import rforest
from rforest.exceptions import NotFittedError

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def session_of(model):
    exported = model.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    return onnxruntime.InferenceSession(exported.SerializeToString())


def noted(session, key):
    return json.loads(session.get_modelmeta().custom_metadata_map[key])


def memorise(X, **options):
    y = np.random.default_rng(0).normal(size=len(X))
    return rforest.DecisionTreeRegressor(random_state=0, **options).fit(X, y)


def test_a_caller_can_feed_a_frames_model_by_hand():
    X = pd.DataFrame(
        {
            "plan": ["free", "pro", None, "team"] * 6,
            "zone": pd.Categorical([1.0, 2.5, 3.0] * 8),
            "joined": pd.date_range("2024-01-01", periods=24),
            "wait": pd.to_timedelta(np.arange(24) % 5, unit="m"),
            "paid": [True, False] * 12,
        }
    )
    session = session_of(model := memorise(X))
    rows = [
        dict(zip(X, row, strict=True))
        for row in [
            ("pro", 3, dt.date(2024, 1, 9), dt.timedelta(seconds=90), True),
            (None,) * 5,
            ("other", 2.5, dt.datetime(2024, 1, 2, 12), dt.timedelta(0), False),
        ]
    ]
    feed = {
        "plan": np.array([["pro"], [""], ["other"]], object),
        "zone": np.array([["3"], [""], ["2.5"]], object),
        "joined": np.array([[1704758400], [np.nan], [1704196800]]),
        "wait": np.array([[90], [np.nan], [0]]),
        "paid": np.array([[1], [np.nan], [0]]),
    }
    assert [(own.name, own.shape) for own in session.get_inputs()] == [(name, ["rows", 1]) for name in X]
    assert_array_equal(session.run(["value"], feed)[0], model.predict(rows))
    assert session.run(None, {name: values[:0] for name, values in feed.items()})[0].shape == (0,)
    feed["plan"][2] = "<unseen>"
    np.testing.assert_equal(model.onnx_inputs(rows), feed)
    assert model.onnx_inputs(rows[0] | {"plan": " PRO "})["plan"].tolist() == [["pro"]]
    assert noted(session, "columns")[0] == {
        "column": "plan",
        "kind": "category",
        "labels": ["free", "pro", "team"],
        "missing": "",
    }


def test_labels_that_look_like_our_markers():
    X = pd.DataFrame({"text": ["", "<missing>", "<unseen>", None, "a"] * 4})
    session = session_of(model := memorise(X))
    X.loc[0, "text"] = "new"
    assert noted(session, "columns")[0]["missing"] == "<missing>_"
    assert len(set(model.predict(X))) == 5
    assert_array_equal(session.run(None, model.onnx_inputs(X))[0], model.predict(X))


def test_whole_numbers_and_times_that_doubles_would_merge_are_int64():
    wholes = np.array([1, 2, 2**60, 2**60 + 1, 2**60 + 4])
    session = session_of(model := memorise(pd.DataFrame({"id": wholes, "at": wholes[::-1].view("M8[ns]")})))
    rows = [{"id": value, "at": "1970-01-02"} for value in (2**60 + 1, "2", 1.5, None, np.inf, -(2**70))]
    feed = model.onnx_inputs(rows)
    assert feed["id"][:, 0].tolist() == [2**60 + 1, 2, 2, -(2**63), 2**63 - 1, 1 - 2**63]
    assert set(feed["at"][:, 0]) == {86_400 * 10**9}
    assert_array_equal(session.run(None, feed)[0], model.predict(rows))


def test_a_word_among_whole_numbers():
    session = session_of(model := memorise(pd.DataFrame({"children": ["0", "1", "2"] * 5})))
    assert model.onnx_inputs({"children": "3+"})["children"] == noted(session, "columns")[0]["other"]


@pytest.mark.parametrize("marked", [None, [0], [1, 3], [0, 1, 2, 3]])
def test_an_arrays_model_takes_the_array(marked):
    rng = np.random.default_rng(0)
    values = [0.0, -1, 0.1, 7, 1e20, np.inf, np.nan]
    model = rforest.RandomForestRegressor(9, categorical_features=marked, random_state=0)
    session = session_of(model.fit(rng.choice(values, (200, 4)), rng.normal(size=200)))
    X = rng.choice([*values, -0.0, -np.nan, -2, 0.5], (200, 4))
    kept = X.copy()
    for feed in {"X": X}, model.onnx_inputs(X):
        assert_array_equal(session.run(None, feed)[0], model.predict(kept))
    assert_array_equal(X, kept)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [2**60, 2**60 + 1, 3]])
def test_an_array_that_doubles_cannot_hold_goes_by_columns(labels):
    X = np.array([[label, number] for label in labels for number in (0.5, 1.5)] * 2, object)
    feed = (model := memorise(X, categorical_features=[0])).onnx_inputs(X)
    assert list(feed) == ["x0", "x1"]
    assert_array_equal(session_of(model).run(None, feed)[0], model.predict(X))


def test_columns_keep_their_names_and_ours_give_way():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 6)))
    plain = rforest.DecisionTreeClassifier().fit(X, X[0] > 0).to_onnx()
    ours = [plain.graph.node[0].output[0], plain.graph.initializer[0].name]
    X.columns = pd.Index(["label", *ours, 2024, ("a", 1), "größe /\n"], tupleize_cols=False)
    model = rforest.DecisionTreeClassifier().fit(X, X["label"] > 0)
    session = session_of(model)
    assert [own.name for own in session.get_inputs()] == list(map(str, X))
    assert [own.name for own in session.get_outputs()] == ["label_", "probabilities"]
    assert_array_equal(session.run(None, model.onnx_inputs(X))[0], model.predict(X))


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([False, True], np.array([False, True])),
        (np.array([3, 200], np.uint8), np.array([3, 200])),
        ([1.0, 2.0], np.array([1.0, 2.0])),
        (["", "é"], np.array(["", "é"], object)),
        ([b"a", b"b"], np.array(["a", "b"], object)),
        (np.array([1, 2**63 + 1], np.uint64), np.array(["1", str(2**63 + 1)], object)),
        (np.array(["2024-01-01", "2025-01-01"], "M8[D]"), np.array(["2024-01-01", "2025-01-01"], object)),
        (np.array([1, 2], "m8[D]"), np.array(["1 days", "2 days"], object)),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), np.array([["1", "x"], ["2", "y"]], object)),
    ],
)
def test_the_type_of_the_label(y, expected):
    X = np.array([[0.0], [1.0]])
    session = session_of(rforest.DecisionTreeClassifier().fit(X, y))
    assert_array_equal(session.run(["label"], {"X": X})[0], expected, strict=True)
    assert noted(session, "classes") == expected.T.tolist()


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"": [0, 1]}, "Column 0 has an empty name"),
        ({1: [0, 1], "1": [0, 1]}, "names include 1 and '1', which are the same as text"),
        ({"a\0": [0, 1]}, r"names include 'a\\x00'"),
        ({"\ud800": [0, 1]}, r"names include '\\ud800'"),
        ({"a": ["x\0y", "z"]}, r"labels of column 'a' include 'x\\x00y'"),
        ({"a": ["\udc80", "z"]}, r"labels of column 'a' include '\\udc80'"),
        ({"id": [2**63, 2**63 + 1]}, "Column 'id' holds values that doubles cannot tell apart"),
    ],
)
def test_columns_that_onnx_cannot_hold(columns, reason):
    X = [{name: values[row % 2] for name, values in columns.items()} for row in range(6)]
    model = memorise(X)
    for call in model.to_onnx, lambda: model.onnx_inputs(X):
        with pytest.raises(ValueError, match=reason):
            call()


@pytest.mark.parametrize("label", ["a\0b", "\ud800", b"\xff"])
def test_classes_that_onnx_cannot_hold(label):
    model = rforest.DecisionTreeClassifier().fit([[0], [1]], np.array([label, label * 2], object))
    with pytest.raises(ValueError, match=r"The classes include .* valid UTF-8 without NUL"):
        model.to_onnx()


def test_models_that_are_more_than_their_trees():
    class Floored(rforest.RandomForestRegressor):
        def predict(self, X):
            return super().predict(X).clip(0)

    class Shifted(rforest.IsolationForest):
        def score_samples(self, X):
            return super().score_samples(X) + 1

    for model, reason in [
        (Floored(2), "Floored has its own predict"),
        (Shifted(), "Shifted has its own score_samples"),
        (rforest.RandomTreesEmbedding(2), "makes no predictions"),
        (rforest.RandomForestQuantileRegressor(2, default_quantiles=[0.1, 0.9]), "default_quantiles="),
    ]:
        with pytest.raises(NotFittedError):
            model.to_onnx()
        with pytest.raises(ValueError, match=reason):
            model.fit([[0], [1]], [0, 1]).to_onnx()


@pytest.mark.parametrize("classes", [0, 3, 60])
def test_the_limit_is_held_to_the_true_size(classes, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 300, (3000, 3))
    kind = rforest.RandomForestClassifier if classes else rforest.RandomForestRegressor
    model = kind(20, min_samples_leaf=2, categorical_features=[0], random_state=0)
    size = model.fit(X, rng.integers(0, classes or 100, len(X))).to_onnx().ByteSize()
    monkeypatch.setattr("rforest._onnx.export.MOST_BYTES", size * 1.05)
    assert model.to_onnx().ByteSize() == size
    monkeypatch.setattr("rforest._onnx.export.MOST_BYTES", size - 1)
    with pytest.raises(ValueError, match="2 GB"):
        model.to_onnx()


def test_a_tree_that_would_overflow_the_runtimes_stack():
    rows = np.arange(10_002)
    with pytest.raises(ValueError, match="10,001 levels deep"):
        rforest.DecisionTreeClassifier().fit(rows[:, None], rows % 2).to_onnx()


PEAK = """
        import re, numpy as np, onnx, onnxruntime, rforest
        def peak():
            return int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]) * 1024
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_2_gb_are_refused_before_they_are_spent(run_script):
    code = """
        X = np.arange(100_000.0).repeat(2)[:, None]
        model = rforest.RandomForestRegressor(1, max_depth=2, categorical_features=[0]).fit(X, X[:, 0] % 7)
        from rforest._core import Forest
        model._adopt(model._fitted.with_trees(Forest.join([model._fitted.forest] * 6000)))
        before = peak()
        try:
            model.to_onnx()
        except ValueError as error:
            print(peak() - before, error)
    """
    grown, message = run_script(PEAK + code).split(" ", 1)
    assert "exceed the 2 GB" in message
    assert int(grown) < 50e6


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_for_a_row_does_not_grow_with_the_trees(run_script):
    code = """
        X = np.random.default_rng(0).integers(0, 9, (2000, 4)) * 1.0
        model = rforest.RandomForestRegressor(3000, max_depth=2, categorical_features=[0, 1])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        exported = model.fit(X[:200], X[:200, 2]).to_onnx().SerializeToString()
        session = onnxruntime.InferenceSession(exported, options)
        before = peak()
        session.run(None, {"X": X})
        print(peak() - before)
    """
    assert int(run_script(PEAK + code)) < 2000 * 3000 * 4  # half a double for each row and tree


def test_the_inputs_need_no_onnx(run_script):
    printed = run_script("""
        import sys, rforest
        print(list(rforest.DecisionTreeRegressor().fit([[0]], [0]).onnx_inputs([[1]])), "onnx" in sys.modules)
    """)
    assert printed == "['X'] False"

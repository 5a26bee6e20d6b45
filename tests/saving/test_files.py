"""Saving, loading and pickling."""

import copy
import datetime as dt
import enum
import io
import json
import os
import pickle
import struct
import sys
import zlib
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import sklearn.model_selection
from numpy.testing import assert_array_equal

import rforest
from rforest import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor
from rforest._format import container
from rforest.exceptions import NotFittedError
from rforest.model_selection import ShuffleSplit

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": np.where(RNG.random(300) < 0.1, np.nan, RNG.normal(size=300)),
        "count": RNG.integers(0, 9, 300),
        "wood": RNG.choice(["oak", "ash", "yew", "elm", "fir", "\ub098\ubb34"], 300),
        "when": pd.to_datetime(1_700_000_000 + RNG.integers(0, 99, 300), unit="s", utc=True),
    }
)
NUMBERS = FRAME["count"] + 5 * FRAME["wood"].isin(["oak", "elm"]) + RNG.random(300)
LABELS = np.array(["low", "mid", "high"])[np.digitize(NUMBERS, [4, 9])]
TREE_ARRAYS = "children_left", "children_right", "feature", "threshold", "missing_go_to_left"
STATISTICS = "impurity", "value", "n_node_samples", "weighted_n_node_samples"
ESTIMATORS = [kind for name in rforest.__all__ if hasattr(kind := getattr(rforest, name), "n_outputs_")]


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


def loaded(data):
    return rforest.load(io.BytesIO(data))


def assert_same_model(first, second, X=FRAME):
    assert type(first) is type(second) and repr(first) == repr(second)
    for method in "predict", "predict_proba", "apply":
        if hasattr(first, method):
            np.testing.assert_equal(getattr(first, method)(X), getattr(second, method)(X))
    for name in (
        "classes_",
        "feature_importances_",
        "oob_score_",
        "oob_decision_function_",
        "estimators_samples_",
        "threshold_",
        "recipe_",
    ):
        np.testing.assert_equal(getattr(first, name, None), getattr(second, name, None), name)
    for one, other in zip(
        *(
            getattr(model, "estimators_", [] if hasattr(model, "recipe_") else [model])
            for model in (first, second)
        ),
        strict=True,
    ):
        for name in TREE_ARRAYS + STATISTICS:
            assert getattr(one.tree_, name).tobytes() == getattr(other.tree_, name).tobytes(), name


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(3, max_depth=3, random_state=0).fit(FRAME, LABELS)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_comes_back_the_same(estimator, tmp_path):
    model = estimator(random_state=0)
    if hasattr(model, "n_estimators"):
        model.n_estimators = 8
    y = np.c_[LABELS != "mid", NUMBERS] if estimator is rforest.RandomSurvivalForest else NUMBERS
    model.fit(FRAME, LABELS if hasattr(model, "predict_proba") else y)
    model.save(tmp_path / "model")
    assert_same_model(model, rforest.load(tmp_path / "model"))
    assert_same_model(model, pickle.loads(pickle.dumps(model)))
    assert saved(rforest.load(str(tmp_path / "model"))) == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (RandomForestClassifier(30, min_samples_leaf=7, oob_score=True), LABELS),
        (RandomForestClassifier(4, max_depth=5, criterion="entropy"), RNG.integers(0, 40, 300)),
        (RandomForestClassifier(4, min_samples_leaf=2, bootstrap=False, class_weight={"low": 0.3}), LABELS),
        (RandomForestClassifier(4, max_leaf_nodes=20), np.c_[FRAME["count"], NUMBERS > 6]),
        (RandomForestClassifier(4, monotonic_cst=np.array([0, 1, 0, 0])), NUMBERS > 6),
        (RandomForestClassifier(4), np.zeros(300)),
        (RandomForestRegressor(4, criterion="absolute_error", max_depth=4), NUMBERS),
        (RandomForestRegressor(4, criterion="poisson", ccp_alpha=0.01), NUMBERS),
        (RandomForestRegressor(4, max_samples=np.float32(0.5)), np.c_[NUMBERS * 1e250, -NUMBERS]),
        (
            RandomForestRegressor(sampler=ShuffleSplit(3, random_state=1), categorical_features=["count"]),
            NUMBERS,
        ),
    ],
)
def test_every_kind_of_tree_comes_back_the_same(model, y):
    model.set_params(random_state=0).fit(FRAME, y)
    assert_same_model(model, loaded(saved(model)))


def test_a_forest_of_many_chunks_has_the_same_bytes_for_any_threads():
    X = RNG.random((8000, 3))
    model = RandomForestRegressor(16, random_state=0).fit(X, RNG.random(8000))
    assert model._fitted.forest.to_bytes(1) == model._fitted.forest.to_bytes(4)
    assert_same_model(model, loaded(saved(model)), X[:100])


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([-3, 2**40]),
        np.array([b"a", b"b"]),
        np.array(["a", "\U0001f332"], object),
        np.array(["2024-01-01", "2025-01-01"], "M8[D]"),
        np.array([dt.date(2024, 1, 1), dt.date(2025, 1, 1)]),
        np.array([Decimal(1), Decimal(2)]),
        np.array([dt.time(9), dt.time(17, 30)]),
        np.array([dt.timedelta(-1, 5, 7), dt.timedelta(3)]),
        np.array(["\ud83c\udf32", "\U0001f332"], object),
        np.array(["a\udc80", "b"]),
    ],
)
def test_labels_keep_their_type(labels):
    predicted = loaded(saved(DecisionTreeClassifier().fit([[0], [1]], labels))).predict([[0], [1]])
    assert_array_equal(predicted, labels, strict=True)
    assert type(predicted[0]) is type(labels[0])


DAYS = pd.date_range("2024-03-30", periods=4, unit="ns") + pd.Timedelta(1, "ns")


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut(np.arange(4), 2),
        pd.cut([1, 2, 30, 40], [0, 10, np.inf], right=False),
        pd.interval_range(0, 4),
        pd.cut(DAYS.tz_localize("UTC"), 2),
        pd.cut(DAYS - DAYS[0], 2),
        pd.period_range("2024Q1", periods=4, freq="Q-MAR"),
        DAYS.tz_localize("Europe/Paris"),
        DAYS.tz_localize(dt.timezone(dt.timedelta(hours=-3.5))),
        DAYS.astype(object),
        (DAYS - DAYS[0]).astype(object),
    ],
)
def test_the_labels_that_pandas_makes_come_back_the_same(labels):
    X = np.arange(4)[:, None]
    model = DecisionTreeClassifier(class_weight={labels[0]: 2}).fit(X, labels)
    for twin in loaded(saved(model)), pickle.loads(pickle.dumps(model)):
        assert list(twin.predict(X)) == list(labels) and twin.class_weight == model.class_weight
        assert repr(twin.classes_) == repr(model.classes_)


def test_members_of_a_text_enum_are_saved_as_their_text():
    status = enum.Enum("Status", {"GOOD": "ok", "POOR": "bad"}, type=str)
    model = DecisionTreeClassifier(class_weight={status.POOR: 2}).fit(
        [[0], [1]], np.array(list(status), object)
    )
    twin = loaded(saved(model))
    assert (twin.predict([[0], [1]]).tolist(), twin.class_weight) == (["ok", "bad"], {"bad": 2})


def test_lone_surrogates_in_names_and_levels():
    odd = pd.Index(["\ud83c\udf32", "\U0001f332", "caf\udce9"], dtype=object)
    X, y = pd.DataFrame(np.tile(odd.repeat(4), (3, 1)).T, columns=odd, dtype=object), list(odd.repeat(4))
    model = DecisionTreeClassifier().fit(X, y)
    for twin in loaded(saved(model)), pickle.loads(pickle.dumps(model)):
        assert twin.feature_names_in_.tolist() == list(odd) and twin.predict(X).tolist() == y


class Grade(enum.IntEnum):
    FAIL = 0
    PASS = 1


class Tagged(DecisionTreeClassifier):
    def __init__(self, tag=None):
        super().__init__()
        self.tag = tag


def test_what_a_file_cannot_hold_is_refused_but_pickles():
    graded = DecisionTreeClassifier().fit([[0], [1]], np.array(list(Grade), object))
    with pytest.raises(TypeError, match=r"label that is a Grade.*pickle"):
        saved(graded)
    assert pickle.loads(pickle.dumps(graded)).predict([[1]])[0] is Grade.PASS
    tagged = Tagged(tag=len).fit([[0], [1]], [0, 1])
    tagged.note = "mine"
    with pytest.raises(TypeError, match="subclass"):
        saved(tagged)
    for twin in pickle.loads(pickle.dumps(tagged)), copy.deepcopy(tagged):
        assert (twin.tag, twin.note, twin.predict([[1]])[0]) == (len, "mine", 1)
    with pytest.raises(NotFittedError):
        saved(DecisionTreeClassifier())


def test_a_loaded_model_fits_as_the_saved_one_would():
    sampler = sklearn.model_selection.ShuffleSplit(3, random_state=1)
    model = RandomForestRegressor(sampler=sampler, random_state=np.random.RandomState(5)).fit(FRAME, NUMBERS)
    twin = loaded(saved(model))
    assert_array_equal(twin.fit(FRAME, NUMBERS).predict(FRAME), model.fit(FRAME, NUMBERS).predict(FRAME))


def test_a_function_for_oob_score_is_saved_as_true():
    model = RandomForestRegressor(30, oob_score=lambda y, predicted: 7.0, random_state=0).fit(FRAME, NUMBERS)
    with pytest.warns(UserWarning, match="oob_score holds a function"):
        twin = loaded(saved(model))
    assert (twin.oob_score, twin.oob_score_) == (True, 7.0)


def test_a_foreign_sampler_is_saved_with_its_test_sets():
    class Halves:
        def split(self, X, y, groups):
            yield np.arange(100), np.arange(200, 300)

    with pytest.warns(UserWarning, match="never out of bag|sampler holds a Halves"):
        model = RandomForestRegressor(sampler=Halves(), oob_score=True, random_state=0).fit(FRAME, NUMBERS)
        assert loaded(saved(model)).fit(FRAME, NUMBERS).oob_score_ == model.oob_score_


def test_pickles_name_no_module_that_may_move():
    named = []

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.append(f"{module}.{name}")
            return super().find_class(module, name)

    model = RandomForestClassifier(sampler=ShuffleSplit(2)).fit(FRAME, LABELS)
    Watcher(io.BytesIO(pickle.dumps(model))).load()
    assert named == ["rforest._blank"]


def test_a_failed_save_leaves_the_old_file(forest, tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*model"):
        forest.save(path)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]
    with pytest.raises(FileNotFoundError, match="nowhere"):
        forest.save(tmp_path / "nowhere" / "model")
    with pytest.raises(ValueError, match="not a regular file"):
        forest.save(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX links and modes")
def test_saving_again_keeps_links_and_permissions(forest, tmp_path):
    path, link = tmp_path / "model", tmp_path / "latest"
    path.touch(0o600)
    link.symlink_to(path)
    forest.save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert path.read_bytes() == saved(forest)


def test_every_truncation_and_changed_byte_is_found(forest):
    data = saved(forest)
    for at in range(len(data)):
        with pytest.raises(ValueError, match="truncated"):
            loaded(data[:at])
        with pytest.raises(ValueError, match=r"damaged|not an rforest model"):
            loaded(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :])
    with pytest.raises(ValueError, match="damaged"):
        loaded(data + b"\n")


def test_newer_and_foreign_files(forest):
    data = saved(forest)
    with pytest.raises(ValueError, match=r"format 3.*upgrade"):
        loaded(data[:8] + struct.pack("<I", 3) + data[12:])
    with pytest.raises(ValueError, match="looks like a pickle"):
        loaded(pickle.dumps(forest))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(estimator="load"), "lacks load"),
        (lambda d: d.update(estimator="RandomForestRegressor"), "lacks calibrate, class_weight"),
        (lambda d: d["parameters"].update(n_jobs=["splitter", "cross_validate", ["dict"]]), "unknown value"),
        (lambda d: d["parameters"].update(n_jobs=["array", "O", [1], 0]), "unknown value"),
        (lambda d: d["parameters"].update(n_jobs=["array", "<f8", [2**40], 0]), "damaged"),
        (lambda d: d["fitted"].update(classes=["tuple", ["list", 1]]), "do not match"),
        (lambda d: d["schema"].update(n_features=9, names=None), "do not match"),
        (lambda d: d.pop("fitted"), "no trees"),
    ],
)
def test_a_wrong_description_with_a_right_checksum(forest, change, message):
    sections = container.unpack(saved(forest))
    description = json.loads(sections.description)
    change(description)
    with pytest.raises(ValueError, match=message):
        loaded(container.pack(sections._replace(description=json.dumps(description).encode())))


def test_mutated_trees_with_a_right_checksum_are_refused_or_usable(forest):
    sections, rng, outcomes = container.unpack(saved(forest)), np.random.default_rng(0), set()
    for _ in range(1500):
        trees = bytearray(sections.trees[:-4])
        trees[rng.integers(8, len(trees))] = rng.choice([0, 1, 255, rng.integers(256)])
        trees += struct.pack("<I", zlib.crc32(trees))
        try:
            model = loaded(container.pack(sections._replace(trees=bytes(trees))))
        except ValueError:
            outcomes.add("refused")
        else:
            assert model.predict_proba(FRAME.iloc[0]).shape == (1, 3)
            assert model.estimators_[0].tree_.node_count > 0
            outcomes.add("usable")
    assert outcomes == {"refused", "usable"}


@pytest.mark.parametrize(
    ("name", "outputs", "params"),
    [
        ("RandomForestClassifier", 1, {}),
        ("RandomForestClassifier", 1, {"min_samples_leaf": 5}),
        ("RandomForestRegressor", 1, {}),
        ("RandomForestRegressor", 3, {}),
        ("ExtraTreesRegressor", 1, {}),
    ],
)
def test_a_file_is_an_eighth_of_scikit_learns_pickle(name, outputs, params):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 6))
    y = (X[:, :outputs] + rng.normal(size=(1500, outputs))).squeeze()
    y = y > 0 if "Classifier" in name else y
    ours, theirs = (
        getattr(lib, name)(20, random_state=0, **params).fit(X, y) for lib in (rforest, sklearn.ensemble)
    )
    assert len(saved(ours)) <= len(pickle.dumps(theirs)) / 8


def test_pure_leaves_take_no_room_for_absent_classes():
    X, sizes = np.random.default_rng(0).random((3000, 2)), []
    for classes in 20, 1000:
        model = RandomForestClassifier(4, random_state=0).fit(X, np.arange(3000) % classes)
        sizes.append(len(saved(model)) / sum(tree.get_n_leaves() for tree in model))
    assert sizes[1] < sizes[0] + 2  # bytes a leaf: a class number needs 6 more bits

"""Labels of any type, targets and weights of any scale, and clear errors for the rest."""

import datetime
import enum
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracle import STRUCTURE, assert_same_trees, make_classes, make_table, make_task, small, trees_of

from rforest import DecisionTreeClassifier, DecisionTreeRegressor

Colour = enum.Enum("Colour", "RED BLUE GREEN")
X = np.arange(6.0)[:, None]
CODES = [2, 0, 0, 1, 2, 1]


@pytest.mark.parametrize(
    "classes",
    [
        np.array([0, 1, 2], np.uint8),
        np.array([-128, 3, 127], np.int8),
        np.array([-(2**63), 0, 2**63 - 1]),
        np.array([2**64 - 3, 2**64 - 2, 2**64 - 1], np.uint64),
        np.array([5, 6, 10**7], ">i4"),
        np.array([-1, 0, 4], np.float32),
        np.array([-1e300, 0, 1e17]),
        np.array(["", "nan", "사과"]),
        np.array([b"a", b"b", b"c"]),
        np.array(["a", "b", "c"], object),
        np.array([1, 2, 10**30], object),
        np.array([Decimal(1), Decimal(2), Decimal(3)]),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "datetime64[ns]"),
        np.array([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
        np.array([Colour.BLUE, Colour.GREEN, Colour.RED]),
    ],
    ids=lambda classes: f"{classes.dtype}-{classes[0]}",
)
def test_labels_come_back_sorted_and_in_their_own_type(classes):
    model = DecisionTreeClassifier().fit(X, classes[CODES])
    assert_array_equal(model.classes_, classes)
    assert_array_equal(model.predict(X), classes[CODES])
    assert model.predict(X).dtype.type is classes.dtype.type
    assert_array_equal(model.predict_proba(X), np.eye(3)[CODES])
    assert model.score(X, classes[CODES]) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [list("caabcb"), CODES, [code == 1 for code in CODES]], ids=str)
@pytest.mark.parametrize(
    "container",
    [
        tuple,
        pd.Series,
        pd.Categorical,
        lambda labels: pd.Series(labels).convert_dtypes(),
        lambda labels: pd.DataFrame({"label": labels}),
        pl.Series,
        lambda labels: pl.DataFrame({"label": labels}),
        pa.array,
    ],
)
def test_containers_of_labels(container, labels):
    model = small("ExtraTreesClassifier").fit(X, container(labels))
    assert model.predict(X).tolist() == labels
    assert model.score(X, container(labels)) == 1


def test_a_label_that_one_row_in_many_has_is_found():
    labels = np.full(5000, "common")
    labels[[1, 4998]] = "a rare", "rarer"
    rows = np.arange(5000.0)[:, None]
    assert_array_equal(DecisionTreeClassifier().fit(rows, labels).predict(rows), labels)


def test_long_whole_numbers_in_a_list_stay_distinct():
    labels = [2**63 + 1, 2**63 + 2, -1] * 2
    assert DecisionTreeClassifier().fit(X, labels).predict(X).tolist() == labels


def test_outputs_of_different_types():
    labels = pd.DataFrame({"word": list("caabcb"), "count": CODES})
    assert DecisionTreeClassifier().fit(X, labels).predict(X).tolist() == labels.to_numpy().tolist()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "y is None"),
        ([[0], [0, 1]] * 3, "same number of values"),
        ([0, 1], "X has 6 rows and y has 2"),
        (np.zeros((6, 1, 1)), r"shape is \(6, 1, 1\)"),
        (np.zeros((6, 0)), r"shape is \(6, 0\)"),
        ([0, 1, 0.5, 0, 1, 1], r"continuous. y holds 0.5"),
        (np.array([0, 1, 0.5, 0, 1, 1], object), "continuous"),
        ([0, 1, np.nan, 0, 1, 1], "row 2 is nan"),
        ([0, 1, np.inf, 0, 1, 1], "infinity"),
        (["a", "b", "a", np.nan, "a", "b"], "row 3 is nan"),
        (["a", None, "a", "b", "a", "b"], "row 1 is None"),
        (pd.array(["a", "b", pd.NA, "b", "a", "b"], "string"), "row 2"),
        (pd.Categorical(["a", "b", None, "b", "a", "b"]), "row 2"),
        (np.array(["NaT"] + ["2020"] * 5, "datetime64[D]"), "row 0 is NaT"),
        (np.ma.masked_equal(CODES, 1), "row 3"),
        (["1", 1, "a", "b", "a", "b"], "mixes types"),
        (pd.Series([[1], [2]] * 3), "hashable"),
        (np.ones(6) * 1j, "Complex"),
        (sp.csr_array(np.eye(6)), "sparse y"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit(X, labels)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ([0, 1, np.nan, 0, 1, 1], "NaN in row 2"),
        ([0, 1, 2, None, 1, 1], "NaN in row 3"),
        ([0, 1, 2, 3, -np.inf, 1], "infinity in row 4"),
        ([0, 1, 2, 3, 4, 1e305], r"1e\+305, beyond"),
        (["1", "2", "3", "?", "5", "6"], r"\?"),
        (np.arange(6).astype("timedelta64[D]"), "timedelta64"),
    ],
)
def test_bad_regression_targets(target, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor().fit(X, target)


@pytest.mark.parametrize(
    ("target", "message"), [([1, 2, -3, 1, 1, 1], "negative, such as -3"), ([0] * 6, "not positive")]
)
def test_poisson_needs_counts(target, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor(criterion="poisson").fit(X, target)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "RandomForestRegressor"])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, -2, 1, 1, 1], "row 2 is -2"),
        ([1, np.nan, 1, 1, 1, 1], "row 1 is nan"),
        (np.ma.masked_equal(CODES, 1), "row 3 is nan"),
        ([1, 1, 1, np.inf, 1, 1], "row 3 is inf"),
        (np.zeros(6), "zero for every row"),
        (np.ones(5), r"shape \(5,\)"),
        (np.ones((6, 2)), r"shape \(6, 2\)"),
        (list("abcdef"), "real number"),
    ],
)
def test_bad_sample_weights(name, weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        small(name).fit(X, CODES, sample_weight=weights)


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ({0: -1}, "gives 0 -1"),
        ({0: "heavy"}, "heavy"),
        ({0: 0, 1: 0, 2: 0}, "zero for every row"),
        ({0: 1, 1: 2, "two": 5}, r"\[2\] are not in class_weight.*'two'"),
        ([{0: 1}, {0: 1}], "each of the 1 outputs"),
        ([3], "holds 3"),
    ],
)
def test_bad_class_weights(class_weight, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(class_weight=class_weight).fit(X, CODES)


@pytest.mark.parametrize("class_weight", [{"1": 3}, {1: 3}, {"0": 1, "1": 3, "absent": 9}], ids=str)
def test_class_weights_find_labels_that_look_like_numbers(class_weight):
    model = DecisionTreeClassifier(class_weight=class_weight).fit([[0], [0]], ["0", "1"])
    assert_array_equal(model.predict_proba([[0]]), [[0.25, 0.75]])


@pytest.mark.parametrize("container", [list, tuple, pd.Series, lambda y: np.array(y, object)])
def test_labels_that_subclass_str_are_told_apart_by_value(container):
    status = enum.Enum("Status", {"A": "on", "B": "off", "C": "idle"}, type=str)
    y = [list(status)[code] for code in CODES]
    model = DecisionTreeClassifier(class_weight={status.A: 2}).fit(X, container(y))
    assert model.classes_.tolist() == ["idle", "off", "on"]
    assert model.predict(X).tolist() == y and model.score(X, container(y)) == 1
    assert model.set_params(class_weight=None).fit(X, [[a, "x"] for a in y]).predict(X)[:, 0].tolist() == y


def test_balancing_a_class_of_zero_weight():
    model = small("ExtraTreesClassifier", class_weight="balanced")
    model.fit(np.zeros((6, 1)), CODES, sample_weight=[0, 1, 1, 5, 0, 9])
    assert_allclose(model.predict_proba([[0]]), [[0.5, 0.5, 0]])


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor", "ExtraTreesRegressor"])
def test_a_row_of_zero_weight_is_as_good_as_absent(name):
    features, target = make_task(name)
    kept = np.arange(len(target)) % 3 > 0
    if "Regressor" in name:
        target[~kept] = 1e200
    weighted = small(name, min_samples_leaf=4).fit(features, target, sample_weight=kept)
    without = small(name, min_samples_leaf=4).fit(features[kept], target[kept])
    assert_allclose(weighted.predict(features), without.predict(features), rtol=1e-12)


@pytest.mark.parametrize("params", [{}, *({"bootstrap": False, "max_samples": n} for n in (3, 50))], ids=str)
def test_small_samples_hold_only_rows_that_have_weight(params):
    features, target = make_table(100)
    target[5:] = 1000
    model = small("RandomForestRegressor", n_estimators=30, **params).fit(
        features, target, np.arange(100) < 5
    )
    assert target[:5].min() <= model.predict_trees(features).min()
    assert model.predict_trees(features).max() <= target[:5].max()
    assert set(np.concatenate(model.estimators_samples_)) == set(range(5))


@pytest.mark.parametrize("exponent", [-1070, -900, -90, 90, 900, 1020])
@pytest.mark.parametrize(
    "name", ["DecisionTreeClassifier", "DecisionTreeRegressor", "RandomForestClassifier"]
)
def test_the_scale_of_weights_changes_nothing(name, exponent):
    features, target = make_task(name)
    weights = 1.0 + np.arange(len(target)) % 4
    plain, scaled = (small(name).fit(features, target, np.ldexp(weights, e)) for e in (0, exponent))
    assert_array_equal(scaled.apply(features), plain.apply(features))
    assert_allclose(scaled.predict(features), plain.predict(features), rtol=1e-12)
    assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-7)


@pytest.mark.parametrize("heavy", [1e9, 1e18, 1e100])
@pytest.mark.parametrize("cls", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_light_rows_are_still_fitted_beside_a_heavy_one(cls, heavy):
    features, target = make_classes(150)
    weights = np.ones(150)
    weights[40] = heavy
    assert_allclose(cls(random_state=0).fit(features, target, weights).predict(features), target, atol=1e-9)


@pytest.mark.parametrize("exponent", [-950, -40, 40, 950])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_the_scale_of_targets_only_scales_predictions(criterion, exponent):
    features, target = make_table()
    target = np.abs(target)
    plain, scaled = (
        small("RandomForestRegressor", criterion=criterion, min_samples_leaf=10).fit(
            features, np.ldexp(target, e)
        )
        for e in (0, exponent)
    )
    assert_allclose(np.ldexp(scaled.predict(features), -exponent), plain.predict(features), rtol=1e-12)
    assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-6)
    assert scaled.score(features, np.ldexp(target, exponent)) == pytest.approx(plain.score(features, target))


@pytest.mark.parametrize("offset", [1e9, -(2.0**45)])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_an_offset_in_the_target_moves_no_split(criterion, offset):
    features, target = make_table()
    target = np.round(target * 64) / 64
    plain, moved = (
        trees_of(
            small("DecisionTreeRegressor", criterion=criterion, max_depth=3).fit(features, target + shift)
        )[0]
        for shift in (0, offset)
    )
    for name in STRUCTURE:
        assert_array_equal(getattr(moved, name), getattr(plain, name))
    # Impurities derive from the leaves' means, which are only as fine as floats near the offset.
    assert_allclose(moved.impurity, plain.impurity, atol=2 * np.spacing(abs(offset)))


def test_one_outlying_target_does_not_hide_the_rest():
    features, target = make_table()
    target[7] = 1e150
    assert_allclose(
        DecisionTreeRegressor(random_state=0).fit(features, target).predict(features), target, rtol=1e-12
    )


@pytest.mark.parametrize("value", [0.1, 1e-300, 4321.987, 1e300])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_a_constant_target_is_one_leaf(criterion, value):
    features, noise = make_table()
    model = DecisionTreeRegressor(criterion=criterion).fit(
        features, np.full(len(noise), value), np.abs(noise)
    )
    assert model.get_n_leaves() == 1
    assert_array_equal(model.predict(features[:1]), [value])
    assert_array_equal(model.feature_importances_, 0)


def test_a_scalar_weight_applies_to_every_row():
    features, labels = make_classes()
    scalar, listed = (
        small("DecisionTreeClassifier").fit(features, labels, w) for w in (2, [2] * len(labels))
    )
    assert_same_trees(scalar, listed)

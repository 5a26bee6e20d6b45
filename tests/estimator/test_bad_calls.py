"""A bad parameter or table is refused by name, and the earlier model stays whole."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import make_classes, small

FOREST = "RandomForestClassifier"
X, y = make_classes(60)


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "n_estimators": [0, 2.0, None, True, 2**40],
        "criterion": ["squared_error", None, ["gini"]],
        "max_depth": [0, 7.1, "3"],
        "min_samples_split": [1, 1.5, 0.0],
        "min_samples_leaf": [0, 1.0],
        "min_weight_fraction_leaf": [0.6, -0.1, float("nan")],
        "max_features": [0, 1.1, "all"],
        "max_leaf_nodes": [1, 5.0],
        "min_impurity_decrease": [-1, float("nan"), None],
        "ccp_alpha": [-0.1, float("inf")],
        "bootstrap": ["False", None],
        "oob_score": ["acuracy", 1],
        "n_jobs": [0, 1.5],
        "random_state": [-1, 2**32, 0.5],
        "verbose": [-1],
        "warm_start": ["yes"],
        "class_weight": ["even", 2],
        "max_samples": [0, 0.0, "half"],
        "monotonic_cst": [1, "up"],
        "sampler": [5, "kfold"],
        "voting": ["majority"],
        "categorical_features": [0],
    }.items(),
)
def test_values_out_of_range(name, values):
    for value in values:
        with pytest.raises(ValueError, match=f"'{name}' parameter of {FOREST} must be") as caught:
            small(FOREST, **{name: value}).fit(X, y)
        assert f"Got {value!r}" in str(caught.value)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"bootstrap": False, "oob_score": True}, "Out of bag"),
        ({"bootstrap": False, "max_samples": 61}, "61 rows, but X has 60"),
        ({"max_samples": 1e300}, "limit"),
        ({"sampler": [[0, 1]], "max_samples": 5}, "max_samples must be None"),
        ({"sampler": []}, "no training sets"),
        ({"sampler": [[0], []]}, "tree 1 no training rows"),
        ({"sampler": [[0, 60]]}, "row 60"),
        ({"sampler": [[0.5, 1.5]]}, "row numbers"),
        ({"sampler": [0, 1, 2]}, "row numbers"),
        ({"monotonic_cst": [1] * 8}, "multiclass"),
    ],
    ids=str,
)
def test_values_that_do_not_suit_the_data_or_each_other(params, message):
    with pytest.raises(ValueError, match=message):
        small(FOREST, **params).fit(X, y)


@pytest.mark.parametrize(
    ("constraints", "target", "message"),
    [
        ([1, 0], y, r"shape \(2,\), but X has 8"),
        ([2] + [0] * 7, y, "holds 2"),
        ({"age": 1}, y, "'age'"),
        ([0] * 8, np.column_stack([y, y]), "multiple outputs"),
    ],
)
def test_bad_monotonic_constraints(constraints, target, message):
    with pytest.raises(ValueError, match=message):
        small("DecisionTreeRegressor", monotonic_cst=constraints).fit(X, target)


def test_groups_without_a_sampler_are_not_silently_ignored():
    with pytest.raises(ValueError, match="groups has no effect"):
        small(FOREST).fit(X, y, groups=y)


@pytest.mark.parametrize(
    ("table", "message"),
    [(X[:, 0], "2D"), (X[:, :, None], r"shape \(60, 8, 1\)"), (X[:0], "0 sample"), (X[:, :0], "0 feature")],
)
def test_tables_of_the_wrong_shape(table, message):
    with pytest.raises(ValueError, match=message):
        small(FOREST).fit(table, y)


def test_the_wrong_number_of_columns_at_predict():
    model = small(FOREST).fit(X, y)
    for method in "predict", "predict_proba", "predict_trees", "apply", "decision_path":
        with pytest.raises(ValueError, match=r"X has 3 features.*expecting 8"):
            getattr(model, method)(X[:, :3])


@pytest.mark.filterwarnings("ignore:.*never out of bag")
@pytest.mark.parametrize("warm_start", [False, True])
def test_a_failed_refit_leaves_the_earlier_model(warm_start):
    model = small(FOREST, warm_start=warm_start).fit(X, y)
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X[:, :2], y + 10, sample_weight=-np.ones(len(y)))
    # The very last step of a fit fails.
    with pytest.raises(ZeroDivisionError):
        model.set_params(n_estimators=9, oob_score=lambda *_: 1 / 0).fit(X, y if warm_start else y + 10)
    assert (len(model), model.n_features_in_, model.classes_.tolist()) == (4, 8, [0, 1, 2])
    assert_array_equal(model.predict_proba(X), expected)

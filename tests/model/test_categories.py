"""Splits on sets of levels, and what keeps them from overfitting."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rforest import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)


@pytest.mark.parametrize("rows_a_level", [2, 5])
def test_one_split_finds_any_set_of_many_levels(rows_a_level):
    level = np.repeat(np.arange(300), rows_a_level)
    X, y = pd.DataFrame({"shop": pd.Categorical(level)}), np.random.default_rng(0).integers(0, 2, 300)[level]
    for seed in range(4):
        for model in DecisionTreeRegressor(), RandomForestRegressor(4, bootstrap=False):
            assert_allclose(model.set_params(max_depth=1, random_state=seed).fit(X, y).predict(X), y)


def test_many_classes_and_interactions_are_learned_in_full():
    a, b = np.indices((8, 8)).reshape(2, -1).repeat(3, axis=1)
    for y in a, (a + b) % 8:
        for model in DecisionTreeClassifier(), ExtraTreesClassifier(5):
            model.set_params(categorical_features=[0, 1], random_state=0).fit(np.c_[a, b], y)
            assert_array_equal(model.predict(np.c_[a, b]), y)
            assert model.feature_importances_.shape == (2,)


def test_unique_ids_are_never_split_on():
    """In a table sorted by class, the order of the ids gives the class away, but not for new rows."""
    rng, y = np.random.default_rng(0), np.arange(600) >= 300
    X = pd.DataFrame({"x": y + rng.normal(size=600), "id": [f"row{row:04}" for row in range(600)]})
    with_ids = RandomForestClassifier(50, oob_score=True, random_state=0).fit(X, y)
    without = RandomForestClassifier(50, oob_score=True, random_state=0).fit(X[["x"]], y)
    assert_array_equal(with_ids.feature_importances_, [1, 0])
    assert with_ids.oob_score_ == without.oob_score_


def test_out_of_bag_score_is_honest_with_many_small_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"customer": pd.Categorical(rng.integers(0, 500, 2000)), "x": rng.random(2000)})
    model = RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, rng.integers(0, 2, 2000))
    assert model.oob_score_ == pytest.approx(0.5, abs=0.045)  # 4 standard errors


def test_the_model_does_not_depend_on_category_codes():
    rng = np.random.default_rng(0)
    wood, y = rng.choice(["oak", "ash", "yew", "elm"], 200), rng.random(200)
    frames = [
        pd.DataFrame({"wood": column})
        for column in (wood, pd.Categorical(wood, ["yew", "fir", "oak", "elm", "ash"]))
    ]
    first, second = (
        RandomForestRegressor(5, max_depth=1, random_state=0).fit(X, y).predict(X) for X in frames
    )
    assert_array_equal(first, second)


def test_nodes_that_differ_only_in_their_ids_become_leaves():
    X, y = pd.DataFrame({"id": [f"row{row}" for row in range(60)], "pair": np.arange(60) // 2}), [0, 1] * 30
    for model in DecisionTreeClassifier(random_state=0), ExtraTreesClassifier(3, random_state=0):
        assert_allclose(model.fit(X, y).predict_proba(X), 0.5)

"""Shapes and scales that send a node down an unusual path of the search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rforest import DecisionTreeClassifier, DecisionTreeRegressor, _core


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_nodes_too_wide_to_keep_their_lines_find_the_same_cuts(criterion):
    rng = np.random.default_rng(0)
    X, y = rng.random((90, 20_000), np.float32), rng.integers(1, 4, 90)
    tree = DecisionTreeClassifier if criterion in ("gini", "entropy") else DecisionTreeRegressor
    model = tree(criterion=criterion, max_depth=3, random_state=0)
    screened = model.fit(X, y).tree_
    _core.force(strategy="sort")
    try:
        by_sorting = model.fit(X, y).tree_
    finally:
        _core.force()
    assert_array_equal(screened.feature, by_sorting.feature)
    assert_array_equal(screened.threshold, by_sorting.threshold)


@pytest.mark.parametrize("ratio", [1e9, 1e12, 1e40])
def test_a_small_output_keeps_its_mean_beside_a_huge_one(ratio):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 2, (50_000, 1)), rng.random((50_000, 2)) * [ratio, 1]
    predicted = DecisionTreeRegressor().fit(X, y).predict([[0], [1]])
    assert_allclose(predicted, [y[X[:, 0] == side].mean(axis=0) for side in (0, 1)], rtol=1e-12)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("step", [1.0, -1.0])
def test_a_split_among_very_light_rows_has_importance(criterion, step):
    X = np.arange(40.0)[:, None]
    is_light = X[:, 0] >= 13
    model = DecisionTreeRegressor(criterion=criterion)
    model.fit(X, 2 + step * is_light, sample_weight=np.where(is_light, 1e-30, 1e30))
    assert_array_equal(model.feature_importances_, [1.0])

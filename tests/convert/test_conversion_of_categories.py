"""`from_sklearn` on splits by sets of levels: the same predictions, or a refusal."""

import io
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import NAMES, needs_1_10, small

import rforest

pytestmark = [
    needs_1_10("has no categorical splits"),
    pytest.mark.filterwarnings("ignore::rforest.exceptions.AmbiguousDataWarning"),
    pytest.mark.filterwarnings("ignore:X does not have valid feature names"),
]


def make_shops(levels, seed=0):
    rng = np.random.default_rng(seed)
    shops = rng.integers(len(levels), size=200)
    X = pd.DataFrame({"price": rng.integers(5, size=200), "shop": pd.Series(levels).take(shops).to_numpy()})
    return X, rng.normal(size=(len(levels), 5))[shops, X["price"]] > 0


def assert_same_on_every_level(ours, theirs, levels):
    X = pd.DataFrame(product([*range(5), np.nan], levels), columns=["price", "shop"])
    method = "predict_proba" if hasattr(ours, "predict_proba") else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-14)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("params", [{}, {"max_leaf_nodes": 9}, {"ccp_alpha": 0.002}], ids=str)
@pytest.mark.parametrize(
    ("levels", "unseen"), [(["b", "a", np.nan], "z"), ([30, 7], 8), ([2.5, np.nan, -1], 0)]
)
@pytest.mark.parametrize("name", NAMES[:-1])
def test_two_levels_always_convert(name, levels, unseen, params):
    theirs = small(name, "sklearn", categorical_features=["shop"], **params).fit(*make_shops(levels))
    rforest.from_sklearn(theirs).save(file := io.BytesIO())
    ours = rforest.load(io.BytesIO(file.getvalue()))
    assert_same_on_every_level(ours, theirs, [*levels, unseen, np.nan])
    assert_array_equal(ours.is_categorical_, [False, True])


def test_alternating_levels_by_dtype():
    X = pd.DataFrame({"shop": pd.Categorical(list("abcdefgh") * 5)})
    y = np.arange(40) % 8 % 3
    theirs = small("DecisionTreeRegressor", "sklearn", categorical_features="from_dtype").fit(X, y)
    assert_array_equal(rforest.from_sklearn(theirs).predict(X), y)


def test_codes_in_an_array():
    X, y = np.arange(40.0)[:, None] % 8 * 10, np.arange(40) % 2
    theirs = small("DecisionTreeClassifier", "sklearn", categorical_features=[0]).fit(X, y)
    assert_array_equal(rforest.from_sklearn(theirs).predict(X), y)


def has_one_order(model, levels):
    """Tries every order against the levels that reach the children of each split on them."""
    grid = pd.DataFrame(product(range(5), levels), columns=["price", "shop"])
    tree, paths = model.tree_, model.decision_path(grid).toarray().T.astype(bool)
    splits = [
        [set(grid["shop"][paths[children[node]]]) for children in (tree.children_left, tree.children_right)]
        for node in np.flatnonzero(tree.feature == 1)
    ]

    def is_cut(order, left, right):
        sides = [level in left for level in order if level in left | right]
        return np.count_nonzero(np.diff(sides)) <= 1

    return any(all(is_cut(order, *split) for split in splits) for order in permutations(levels))


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "ExtraTreeClassifier"])
def test_a_tree_converts_exactly_if_one_order_suits_it(name):
    levels, outcomes = list("abcde"), set()
    for seed in range(30):
        theirs = small(name, "sklearn", categorical_features=[1], max_depth=2 + seed % 4, random_state=seed)
        theirs.fit(*make_shops(levels, seed))
        outcomes.add(fits := has_one_order(theirs, levels))
        if fits:
            assert_same_on_every_level(rforest.from_sklearn(theirs), theirs, [*levels, "new", np.nan])
        else:
            with pytest.raises(ValueError, match=r"column 'shop'.* one order.* Fit an rforest"):
                rforest.from_sklearn(theirs)
    assert outcomes == {True, False}


def test_none_as_a_level_is_refused():
    X, y = np.array([["a"], [None]] * 5, object), [0, 1] * 5
    theirs = small("DecisionTreeClassifier", "sklearn", categorical_features=[0]).fit(X, y)
    with pytest.raises(ValueError, match=r"column 0.* None"):
        rforest.from_sklearn(theirs)

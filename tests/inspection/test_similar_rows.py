import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import rforest
from rforest import RandomForestClassifier, RandomForestRegressor, _core
from rforest.inspection import similar_rows

X = np.random.default_rng(0).normal(size=(1500, 4)).round(1)
y = X[:, 0] * X[:, 1] + X[:, 2]


def check(model, training, new, k):
    old_leaves, new_leaves = (model.apply(rows).reshape(rows.shape[0], -1) for rows in (training, new))
    shares = (new_leaves[:, None] == old_leaves).mean(axis=2)
    expected = np.argsort(-shares, axis=1, kind="stable")[:, :k]
    indices, proximities = similar_rows(model, training, new, k)
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_array_equal(proximities, np.take_along_axis(shares, expected, axis=1))


@pytest.mark.parametrize("instruction_set", _core.instruction_sets())
@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(20, random_state=0),
        RandomForestRegressor(40, min_samples_leaf=5, random_state=0),
        RandomForestRegressor(300, max_depth=1, max_features=2, random_state=0),
        RandomForestClassifier(20, max_depth=7, n_jobs=3, random_state=0),
        rforest.RandomTreesEmbedding(10, random_state=0),
        rforest.DecisionTreeRegressor(random_state=0),
        rforest.DecisionTreeRegressor(min_samples_split=9999),
    ],
    ids=["deep", "small leaves", "stumps", "mixed", "embedding", "one tree", "no split"],
)
def test_equals_the_naive_count(model, instruction_set):
    model.fit(X[:1450], y[:1450] > 0 if hasattr(model, "predict_proba") else y[:1450])
    _core.force(instruction_set)
    try:
        for k in 1, 5, 200, 1450:
            check(model, X[:1450], X[1440:1475], k)
    finally:
        _core.force()


def test_sparse_and_missing_values():
    holes = np.where(X > 1.5, np.nan, np.where(X < 0, 0, X))
    model = RandomForestRegressor(10, random_state=0).fit(holes, y)
    check(model, scipy.sparse.csc_array(holes[:700]), scipy.sparse.csr_array(holes[-30:]), 8)


def test_rows_of_a_frame():
    frame = pd.DataFrame({"colour": ["red", "blue", "red", "green", "blue"]}, index=list("vwxyz"))
    price = pd.Series([1, 5, 1, 9, 5], index=frame.index)
    tree = rforest.DecisionTreeRegressor().fit(frame, price)
    found = similar_rows(tree, frame, [{"colour": "red"}, {"colour": "blue"}], k=3)
    assert found.indices.tolist() == [[0, 2, 1], [1, 4, 0]]
    assert found.proximities.tolist() == [[1, 1, 0], [1, 1, 0]]
    assert found.take(frame).index.tolist() == ["v", "x"]
    assert found.take(price, 1).to_dict() == {"w": 5, "z": 5}


def test_bad_arguments_are_named():
    tree = rforest.DecisionTreeRegressor()
    with pytest.raises(rforest.exceptions.NotFittedError):
        similar_rows(tree, X, X)
    with pytest.raises(TypeError, match="not a str"):
        similar_rows("model", X, X)
    for k in 0, 2.0, 11:
        with pytest.raises(ValueError, match=f"k must be .*; got {k}"):
            similar_rows(tree.fit(X, y), X[:10], X, k)
    with pytest.raises(ValueError, match="has 3 features"):
        similar_rows(tree, X[:, :3], X)

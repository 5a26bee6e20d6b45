import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.utils.estimator_checks import check_estimator

import rforest
from rforest import RandomForestQuantileRegressor, RandomForestRegressor, _core

QUANTILES = [0.5, 0.0, 0.05, 0.95, 1.0, 0.3141, 0.5]


def make_data(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n_rows, 4))
    return X, 4 * X[:, 0] + np.sin(6 * X[:, 1]) + (0.3 + X[:, 2]) * rng.normal(size=n_rows)


def naive_quantiles(model, X, y, weights, X_new, quantiles):
    """Equations 4 to 6 of Meinshausen's paper."""
    order, leaves, found = np.argsort(y), model.apply(X), []
    for reached in model.apply(X_new):
        together = (leaves == reached) * weights[:, None]
        votes = (together / together.sum(axis=0)).mean(axis=1)[order]
        targets, distribution = y[order][votes > 0], votes[votes > 0].cumsum()
        found.append([targets[np.argmax(distribution >= q - 1e-12)] for q in quantiles])
    return np.array(found)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"min_samples_leaf": 10},
        {"max_depth": 1},
        {"max_samples": 50, "bootstrap": False},
        {"max_leaf_nodes": 30},
    ],
)
def test_agrees_with_the_definition(params, weighted):
    (X, y), (X_new, _) = make_data(2000), make_data(40, seed=1)
    X[::7, 0], X_new[::3, 0], y[::2] = np.nan, np.nan, y[::2].round(1)
    weights = np.random.default_rng(2).choice([0, 0.3, 1, 7.5], len(y)) if weighted else np.ones(len(y))
    model = RandomForestQuantileRegressor(20, random_state=0, **params).fit(
        X, y, weights if weighted else None
    )
    expected = naive_quantiles(model, X, y, weights, X_new, QUANTILES)
    np.testing.assert_array_equal(model.predict(X_new, quantiles=QUANTILES), expected)
    for quantile, alone in zip(QUANTILES, expected.T, strict=True):
        np.testing.assert_array_equal(model.predict(X_new, quantiles=quantile), alone)


def test_a_90_percent_interval_covers_held_out_rows():
    (X, y), (X_new, y_new) = make_data(4000), make_data(3000, seed=1)
    model = RandomForestQuantileRegressor(min_samples_leaf=10, random_state=0).fit(X, y)
    low, high = model.predict(X_new, quantiles=[0.05, 0.95]).T
    assert 0.87 <= np.mean((low <= y_new) & (y_new <= high)) <= 0.95
    noisy = X_new[:, 2] > 0.5
    assert (high - low)[noisy].mean() > 1.3 * (high - low)[~noisy].mean()


def test_shapes_and_the_mean():
    X, y = make_data(200)
    model = RandomForestQuantileRegressor(5, random_state=0).fit(X, y)
    np.testing.assert_array_equal(
        model.predict(X), RandomForestRegressor(5, random_state=0).fit(X, y).predict(X)
    )
    np.testing.assert_array_equal(model.predict(X, quantiles=0.3), model.predict(X, quantiles=[0.3])[:, 0])

    both = np.c_[y, -(y**2)]
    found = model.fit(X, both).predict(X[:9], quantiles=QUANTILES)
    for output in 0, 1:
        expected = naive_quantiles(model, X, both[:, output], np.ones(200), X[:9], QUANTILES)
        np.testing.assert_array_equal(found[:, output], expected)


def test_same_for_sparse_input_threads_and_warm_start():
    X, y = make_data(1500)
    X[X < 0.4] = 0
    expected = RandomForestQuantileRegressor(8, random_state=0, n_jobs=1).fit(X, y).predict(X, QUANTILES)
    sparse = scipy.sparse.csr_array(X)
    model = RandomForestQuantileRegressor(3, random_state=0, n_jobs=4, warm_start=True).fit(sparse, y)
    model.set_params(n_estimators=8).fit(sparse, y)
    np.testing.assert_array_equal(model.predict(sparse, QUANTILES), expected)
    with pytest.raises(ValueError, match="X and y of its earlier fit"):
        model.set_params(n_estimators=9).fit(X, y + 1)
    np.testing.assert_array_equal(model.predict(X, QUANTILES), expected)


@pytest.mark.parametrize("weights", [None, np.arange(300.0)])
def test_saves_and_loads(tmp_path, weights):
    X, y = make_data(300)
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > 0.5, "a", "b")})
    model = RandomForestQuantileRegressor(5, min_samples_leaf=4, random_state=0).fit(frame, y, weights)
    model.save(tmp_path / "model")
    for copy in rforest.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert type(copy) is RandomForestQuantileRegressor
        np.testing.assert_array_equal(copy.predict(frame, QUANTILES), model.predict(frame, QUANTILES))


@pytest.mark.parametrize("quantiles", [95, -0.1, [0.5, np.nan], [], "median", [[0.5]], True])
def test_refuses_bad_quantiles(quantiles):
    X, y = make_data(20)
    with pytest.raises(ValueError, match="quantiles must be"):
        RandomForestQuantileRegressor(2).fit(X, y).predict(X, quantiles=quantiles)


def test_replaced_trees_have_no_quantiles():
    X, y = make_data(50)
    model = RandomForestQuantileRegressor(4).fit(X, y)
    model.estimators_ = model.estimators_[::-1]
    with pytest.raises(ValueError, match="estimators_ is assigned"):
        model.predict(X, quantiles=0.5)


def test_damaged_leaf_targets_are_an_error_or_a_training_target():
    X, y = make_data(200)
    model = RandomForestQuantileRegressor(4, min_samples_leaf=5, random_state=0).fit(X, y, np.arange(200.0))
    sound, rng, refused = model._fitted, np.random.default_rng(0), 0
    for which in [1, 2, 3] * 40:
        arrays = list(sound.leaf_rows.arrays())
        arrays[which].flat[rng.integers(arrays[which].size)] = rng.choice([0, 150, 2**32 - 1])
        if rng.random() < 0.1:
            arrays[which] = arrays[which][:-1]
        model._adopt(dataclasses.replace(sound, leaf_rows=_core.LeafRows.from_arrays(sound.forest, *arrays)))
        try:
            assert np.isin(model.predict(X, QUANTILES), y).all()
        except ValueError as error:
            refused += "do not fit its trees" in str(error)
    assert refused > 20


@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks():
    reason = "a bootstrap of weighted rows is not the same draw as one of repeated rows"
    failing = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    results = check_estimator(RandomForestQuantileRegressor(4), expected_failed_checks=failing)
    assert sum(result["status"] == "passed" for result in results) > 40

import itertools
import math
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import rforest
from rforest import _core
from rforest.inspection import shap_values


def make_data(n_rows=300, n_features=5, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)).astype(np.float32).astype(np.float64)
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + 0.3 * rng.normal(size=n_rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def classes(y, count):
    return np.searchsorted(np.quantile(y, np.arange(1, count) / count), y)


def mean_given(tree, row, known, leaf_value, node=0):
    left, right, feature = tree.children_left[node], tree.children_right[node], tree.feature[node]
    if left < 0:
        return leaf_value(tree.value[node].ravel())
    if feature not in known:
        weights = tree.weighted_n_node_samples
        return sum(
            weights[child] / weights[node] * mean_given(tree, row, known, leaf_value, child)
            for child in (left, right)
        )
    value = row[feature]
    if feature in tree.level_orders and not np.isnan(value):
        value = tree.level_orders[feature][int(value)]
    value = value if tree.fine[node] else float(np.float32(value))
    goes_left = tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
    return mean_given(tree, row, known, leaf_value, left if goes_left else right)


def brute_force(model, rows, leaf_value=lambda value: value):
    """Shapley's own formula, over every coalition."""
    trees = [estimator.tree_ for estimator in getattr(model, "estimators_", [model])]
    n = rows.shape[1]
    coalitions = [frozenset(c) for size in range(n + 1) for c in itertools.combinations(range(n), size)]
    values = []
    for row in rows:
        worth = {c: np.mean([mean_given(t, row, c, leaf_value) for t in trees], axis=0) for c in coalitions}
        values.append(
            [
                sum(
                    (worth[c | {i}] - worth[c]) / (n * math.comb(n - 1, len(c)))
                    for c in coalitions
                    if i not in c
                )
                for i in range(n)
            ]
        )
    return np.array(values), worth[frozenset()]


def assert_matches_brute_force(model, X, rows, **options):
    values, base = brute_force(model, rows, **options)
    result = shap_values(model, X)
    np.testing.assert_allclose(np.atleast_3d(result.values), values, rtol=0, atol=1e-12)
    np.testing.assert_allclose(result.base_values[-1], base.squeeze(), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "target", "params"),
    [
        ("DecisionTreeRegressor", lambda y: y, {}),
        ("DecisionTreeRegressor", lambda y: y, {"criterion": "absolute_error", "max_leaf_nodes": 20}),
        ("ExtraTreeRegressor", lambda y: np.c_[y, y**2], {}),
        ("DecisionTreeClassifier", lambda y: classes(y, 2), {"min_samples_leaf": 3}),
        ("ExtraTreeClassifier", lambda y: classes(y, 9), {}),
        ("DecisionTreeClassifier", lambda y: np.c_[classes(y, 2), classes(y**2, 2)], {"max_depth": 5}),
        ("RandomForestClassifier", lambda y: classes(y, 3), {"n_estimators": 3, "max_depth": 5}),
        ("ExtraTreesRegressor", lambda y: y, {"n_estimators": 2, "ccp_alpha": 0.005}),
    ],
)
def test_equals_brute_force(name, target, params):
    X, y = make_data(120, missing=0.15)
    weights = np.random.default_rng(1).uniform(0.1, 3, len(y))
    model = getattr(rforest, name)(random_state=0, **params).fit(X, target(y), sample_weight=weights)
    rows = make_data(4, seed=2, missing=0.2)[0]
    assert_matches_brute_force(model, rows, rows)


def test_hard_votes_equal_brute_force():
    X, y = make_data()
    model = rforest.RandomForestClassifier(4, max_depth=3, voting="hard", random_state=0).fit(
        X, classes(y, 3)
    )
    assert_matches_brute_force(model, X[:3], X[:3], leaf_value=lambda value: np.eye(3)[value.argmax()])


def test_categories_and_close_values_equal_brute_force():
    rng = np.random.default_rng(0)
    level, second, x = rng.integers(8, size=400), rng.integers(40, size=400), rng.normal(size=400)
    rows = np.c_[level, 1.7e9 + second, x]
    rows[::5, 0] = np.nan
    frame = pd.DataFrame(
        {"level": pd.Series(rows[:, 0]).map(dict(enumerate("abcdefgh"))), "time": rows[:, 1], "x": x}
    )
    y = 3 * (level % 2) + (second > 20) + x
    model = rforest.RandomForestRegressor(6, max_depth=5, random_state=0).fit(frame, y)
    trees = [estimator.tree_ for estimator in model]
    assert any(tree.level_orders for tree in trees) and any(tree.fine.any() for tree in trees)
    assert_matches_brute_force(model, frame[:11], rows[:11] * [2, 1, 1])  # the codes of labels are even

    explanation = shap_values(model, frame[:11]).to_explanation()
    assert explanation.feature_names == ["level", "time", "x"]
    assert explanation.display_data[1, 0] == frame["level"][1]


@pytest.mark.parametrize("n_classes", [None, 2, 4])
def test_matches_shap(n_classes):
    import shap

    X, y = make_data(800, 20, missing=0.05)
    forest = rforest.RandomForestClassifier if n_classes else rforest.RandomForestRegressor
    model = forest(5, random_state=0).fit(X, classes(y, n_classes) if n_classes else y)
    theirs = shap.TreeExplainer(model.to_sklearn())(X[:70])
    ours = shap_values(model, X[:70]).to_explanation()
    assert ours.shape == theirs.shape and ours.base_values.shape == theirs.base_values.shape
    np.testing.assert_allclose(ours.values, theirs.values, rtol=0, atol=1e-9)
    np.testing.assert_allclose(ours.base_values, theirs.base_values, rtol=0, atol=1e-9)


@pytest.mark.parametrize("distinct_features", [False, True])
def test_adds_up_on_very_deep_trees(distinct_features):
    n = 400
    if distinct_features:
        X, y = np.eye(n), np.random.default_rng(0).normal(size=n)
    else:
        X, y = np.arange(n)[:, None] * [1.0, -1.0], np.arange(n) % 2.0
    model = rforest.DecisionTreeRegressor(random_state=0).fit(X, y)
    assert model.get_depth() > 300
    result = shap_values(model, X)
    np.testing.assert_allclose(result.base_values + result.values.sum(axis=1), y, rtol=0, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-290, 1e290])
def test_extreme_targets_and_weights(scale):
    X, y = make_data()
    weights = 10.0 ** np.random.default_rng(0).integers(-6, 6, len(y))
    model = rforest.DecisionTreeRegressor(random_state=0).fit(X, y * scale, sample_weight=weights)
    result = shap_values(model, X)
    total = result.base_values + result.values.sum(axis=1)
    np.testing.assert_allclose(total / scale, model.predict(X) / scale, rtol=0, atol=1e-9)


def test_outputs_with_different_classes():
    X, y = make_data()
    model = rforest.RandomForestClassifier(5, random_state=0).fit(X, np.c_[classes(y, 3), y > 0, y * 0])
    result = shap_values(model, X)
    assert len(result.output_names) == 6
    np.testing.assert_allclose(
        result.base_values + result.values.sum(axis=1), np.hstack(model.predict_proba(X)), atol=1e-12
    )


def test_a_tree_without_splits_has_only_a_base():
    X, _ = make_data()
    result = shap_values(rforest.DecisionTreeRegressor().fit(X, np.full(len(X), 2.5)), X[:3])
    assert not result.values.any() and result.base_values.tolist() == [2.5] * 3


def test_same_bits_for_any_threads_instruction_set_batch_and_layout():
    X, y = make_data(600, 20)
    X[np.abs(X) < 0.5] = 0
    model = rforest.RandomForestRegressor(6, random_state=0, n_jobs=1).fit(X, y)
    expected = shap_values(model, X).values
    model.set_params(n_jobs=4)
    try:
        for instruction_set in _core.instruction_sets():
            _core.force(instruction_set)
            np.testing.assert_array_equal(shap_values(model, X).values, expected)
    finally:
        _core.force()
    np.testing.assert_array_equal(shap_values(model, X[333:334]).values, expected[333:334])
    sparse = shap_values(model, scipy.sparse.csc_array(X))
    np.testing.assert_array_equal(sparse.values, expected)
    np.testing.assert_array_equal(sparse.to_explanation().data, X)


def test_plots():
    import matplotlib.pyplot as plt
    import shap

    X, y = make_data()
    result = shap_values(
        rforest.RandomForestClassifier(5, random_state=0).fit(X, np.where(X[:, 3] > y / 9, "a", "b")), X
    )
    assert result.plot().get_yticklabels()[0].get_text() == "x[3]"
    explanation = result.to_explanation()
    for draw, part in (
        (shap.plots.waterfall, explanation[0, :, 1]),
        (shap.plots.beeswarm, explanation[:, :, "b"]),
    ):
        plt.close("all")
        assert any(
            "x[3]" in label.get_text() for label in [*draw(part, show=False).figure.axes[0].get_yticklabels()]
        )
    plt.close("all")


def test_refuses_what_it_cannot_explain():
    X, y = make_data()
    with pytest.raises(rforest.exceptions.NotFittedError):
        shap_values(rforest.RandomForestRegressor(), X)
    with pytest.raises(TypeError, match="not a RandomTreesEmbedding"):
        shap_values(rforest.RandomTreesEmbedding(2).fit(X), X)
    with pytest.raises(ValueError, match="X has 4 features"):
        shap_values(rforest.DecisionTreeRegressor().fit(X, y), X[:, :4])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX timers")
def test_ctrl_c_stops_it(run_script):
    code = """
        import signal, numpy as np, rforest

        X, y = np.random.default_rng(0).normal(size=(50_000, 8)), np.arange(5000)
        model = rforest.RandomForestRegressor(2).fit(X[:5000], y)
        model.estimators_ = model.estimators_ * 5000  # hours of work
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            rforest.inspection.shap_values(model, X)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_script(code) == "stopped"


@pytest.mark.parametrize("part", ["indices", "indptr"])
def test_a_damaged_sparse_matrix_is_refused_as_by_predict(part):
    X, y = make_data()
    model, damaged = rforest.RandomForestRegressor(2, max_depth=3).fit(X, y), scipy.sparse.csr_array(X[:3])
    assert damaged.has_canonical_format  # which scipy remembers, and so does not look again
    getattr(damaged, part)[-1] = 99
    with pytest.raises(ValueError) as by_predict:
        model.predict(damaged)
    with pytest.raises(ValueError) as by_shap:
        shap_values(model, damaged)
    assert str(by_shap.value) == str(by_predict.value)

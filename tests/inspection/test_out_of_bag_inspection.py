import pickle
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import rforest
from rforest import RandomForestClassifier, RandomForestRegressor, metrics
from rforest.inspection import oob_curve, oob_permutation_importance


def make_frame(n_rows=400):
    rng = np.random.default_rng(0)
    level, x, second = rng.integers(8, size=n_rows), rng.normal(size=n_rows), rng.integers(40, size=n_rows)
    frame = pd.DataFrame(
        {
            "level": np.where(rng.random(n_rows) < 0.1, None, np.array(list("abcdefgh"))[level]),
            "x": np.where(rng.random(n_rows) < 0.1, np.nan, x),
            "time": 1.7e9 + second,
            "id": rng.permutation(n_rows),
        }
    )
    return frame, 3 * (level % 2) + x + (second > 20) + rng.normal(size=n_rows)


def naive_importances(model, X, y, weights, seed, columns=None):
    """Predicts once for each tree and column. Each shuffled row takes the value of the next."""
    seeds = np.random.RandomState(seed).randint(2**31 - 1, size=len(model))
    falls = np.zeros((X.shape[1], len(model)))
    for index, (tree, bag) in enumerate(zip(model, model.estimators_samples_, strict=True)):
        rows = np.random.RandomState(seeds[index]).permutation(np.setdiff1d(np.arange(len(X)), bag))

        def loss(table, tree=tree, rows=rows):
            predicted = tree.predict(table)
            losses = (
                predicted != y[rows]
                if hasattr(tree, "classes_")
                else (predicted - y[rows]) ** 2 / y.var(axis=0)
            )
            return np.average(losses.reshape(len(rows), -1).mean(axis=1), weights=weights[rows])

        for column, name in enumerate(columns or X):
            shuffled = X.iloc[rows].assign(**{name: X[name].to_numpy()[np.roll(rows, -1)]})
            falls[column, index] = loss(shuffled) - loss(X.iloc[rows])
    return falls


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (RandomForestRegressor(6), lambda y: y),
        (RandomForestRegressor(4, max_leaf_nodes=20), lambda y: np.c_[y, 100 * y**2]),
        (RandomForestClassifier(6, min_samples_leaf=3), lambda y: np.where(y > 2, "high", "low")),
        (rforest.ExtraTreesClassifier(4, max_samples=0.2), lambda y: np.c_[y.round(), y > 1].astype(int)),
    ],
)
def test_importance_agrees_with_a_naive_implementation(model, target, plain):
    X, y = make_frame(1200)
    if plain:
        X = X.drop(columns="time").fillna({"level": "a", "x": 0})
    y, weights = target(y), np.random.default_rng(1).uniform(0, 2, len(y))
    model.set_params(random_state=0).fit(X, y)
    for given, used in (None, np.ones(len(y))), (weights, weights):
        result = oob_permutation_importance(model, X, y, random_state=5, sample_weight=given)
        expected = naive_importances(model, X, y, used, 5)
        np.testing.assert_allclose(result.importances, expected, atol=1e-12)
    np.testing.assert_allclose(result.importances_mean, expected.mean(axis=1), atol=1e-12)
    np.testing.assert_allclose(result.importances_std, expected.std(axis=1), atol=1e-12)


def test_importance_of_a_wide_table_agrees_with_a_naive_implementation():
    X, y = make_frame()
    model = RandomForestRegressor(3, max_depth=6, random_state=0)
    wide = pd.concat([X, pd.DataFrame(np.zeros((len(X), 600)))], axis=1)
    found = oob_permutation_importance(model.fit(wide, y), wide, y).importances
    expected = naive_importances(model, wide, y, np.ones(len(y)), 0, columns=list(X))
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_an_id_column_scores_about_zero():
    X, y = make_frame(2000)
    X["name"] = [f"row {number}" for number in np.random.default_rng(3).permutation(len(X))]
    model = RandomForestClassifier(random_state=0).fit(X, y > 2)
    result = oob_permutation_importance(model, X, y > 2, n_repeats=2)
    assert model.feature_importances_[3] > 0.05
    assert np.abs(result.importances_mean[3:]).max() < 0.005
    assert result.importances_mean[0] > 0.15
    ax = result.plot(top=3)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["level", "x", "time"]
    assert [bar.get_width() for bar in ax.patches] == result.importances_mean[:3].tolist()
    plt.close("all")


def test_importance_is_the_same_for_any_layout_threads_and_scale():
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(1000, 80)) * (rng.random((1000, 80)) < 0.3)
    y = X[:, 70] - X[:, 2] + rng.normal(size=1000)
    model = RandomForestRegressor(8, random_state=0, n_jobs=1).fit(scipy.sparse.csr_array(X), y)
    expected = oob_permutation_importance(model, X, y).importances
    model.set_params(n_jobs=4)
    for same in scipy.sparse.coo_array(X), np.asfortranarray(X, np.float32), X.tolist():
        np.testing.assert_array_equal(oob_permutation_importance(model, same, y).importances, expected)
    for scale in 2.0**-900, 2.0**900:
        found = oob_permutation_importance(model.fit(X, y * scale), X, y * scale).importances
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("inspect", [oob_permutation_importance, oob_curve])
def test_only_the_training_data_is_accepted(inspect, tmp_path):
    X, y = make_frame()
    RandomForestRegressor(5, random_state=0).fit(X, y).save(tmp_path / "model")
    model = pickle.loads(pickle.dumps(rforest.load(tmp_path / "model")))
    inspect(model, X[X.columns[::-1]].astype({"level": "category"}), y.tolist())

    one_cell, swapped = X.copy(), [1, 0, *range(2, len(X))]
    one_cell.loc[7, "id"] += 1
    for other_X, other_y, cause in (
        (X[:-1], y[:-1], "X has 399 rows"),
        (one_cell, y, "X is not"),
        (X.iloc[swapped], y[swapped], "X is not"),
        (X, y[swapped], "y is not"),
        (X, -y, "y is not"),
        (X, np.c_[y, y], "y has 2 outputs"),
    ):
        with pytest.raises(ValueError, match=f"training data.*{cause}"):
            inspect(model, other_X, other_y)
    with pytest.raises(ValueError, match=r"training data.*label 2"):
        inspect(RandomForestClassifier(2).fit(X, (y > 2) * 1), X, (y > 2) * 2)


@pytest.mark.parametrize("inspect", [oob_permutation_importance, oob_curve])
def test_needs_rows_out_of_bag(inspect):
    X, y = make_frame()
    with pytest.raises(ValueError, match="bootstrap=True"):
        inspect(rforest.ExtraTreesRegressor(2).fit(X, y), X, y)
    with pytest.raises(ValueError, match="needs a forest"):
        inspect(rforest.DecisionTreeRegressor().fit(X, y), X, y)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (RandomForestRegressor(), lambda y: y),
        (RandomForestClassifier(max_depth=3, voting="hard"), lambda y: np.where(y > 2, "high", "low")),
        (RandomForestRegressor(oob_score=metrics.mean_absolute_error), lambda y: y),
    ],
)
def test_curve_equals_the_scores_of_smaller_forests(model, target):
    X, y = make_frame()
    curve = oob_curve(model.set_params(n_estimators=30, random_state=0).fit(X, target(y)), X, target(y))
    assert curve.n_estimators.tolist() == list(range(1, 31))
    assert curve.n_rows[0] == len(X) - len(set(model.estimators_samples_[0]))
    for count in 1, 4, 30:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model.set_params(n_estimators=count, oob_score=model.oob_score or True).fit(X, target(y))
        assert curve.scores[count - 1] == model.oob_score_
    np.testing.assert_array_equal(curve.plot().lines[0].get_ydata(), curve.scores)
    plt.close("all")


def test_curve_with_other_scores_and_many_trees():
    X, y = make_frame()
    y = y > 2
    model = RandomForestClassifier(250, max_depth=4, oob_score=True, random_state=0).fit(X, y)
    proba = model.oob_decision_function_
    curve = oob_curve(model, X, y, scoring="roc_auc")
    assert len(set(curve.n_estimators)) == 100 and curve.n_estimators[[0, -1]].tolist() == [1, 250]
    assert curve.scores[-1] == metrics.roc_auc_score(y, proba[:, 1])
    curve = oob_curve(model, X, y, scoring="f1", n_estimators=[250, 3])
    assert curve.scores[1] == metrics.f1_score(y, proba.argmax(axis=1) == 1)
    with pytest.raises(ValueError, match="from 1 to 250"):
        oob_curve(model, X, y, n_estimators=[251])

"""Weights decide which rows are out of bag, and must not decide which rows a score describes."""

import warnings

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose

from rforest import RandomForestClassifier, RandomForestRegressor, metrics
from rforest.inspection import oob_curve, oob_permutation_importance
from rforest.model_selection import GridSearchCV, ShuffleSplit

pytestmark = pytest.mark.filterwarnings("ignore:.*rows were never out of bag")

ROWS = np.arange(2000)
NOISE = np.random.default_rng(0).random((2000, 3))
RARE = np.where(ROWS < 40, "fraud", "fine")
TENTH = ROWS < 200


def forest(**params):
    return RandomForestClassifier(**{"random_state": 0, "min_samples_leaf": 5} | params)


def assert_all_refuse(model, y, weights, cause):
    with pytest.warns(UserWarning, match=f"oob_score_ is NaN.*{cause}") as caught:
        model.set_params(oob_score=True).fit(NOISE, y, weights)
    assert np.isnan(model.oob_score_)
    assert [warning.filename for warning in caught] == [__file__]
    for inspect in oob_curve, oob_permutation_importance:
        with pytest.raises(ValueError, match=cause):
            inspect(model, NOISE, y)
    with pytest.raises(ValueError, match=f"cv='oob'.*{cause}"):
        GridSearchCV(model, {"max_depth": [2, 4]}, cv="oob").fit(NOISE, y, sample_weight=weights)


@pytest.mark.parametrize(
    ("params", "weights"),
    [
        ({"class_weight": "balanced"}, None),
        ({"class_weight": {"fraud": 50}}, None),
        ({}, np.where(ROWS < 40, 1e6, 2e4)),
        ({"class_weight": "balanced_subsample"}, np.where(ROWS < 40, 50, 1)),
    ],
)
def test_a_class_in_every_bag_has_no_score(params, weights):
    assert_all_refuse(
        forest(**params), RARE, weights, "0 of the 40 rows of class 'fraud'.*balanced_subsample"
    )


def test_a_class_of_one_of_several_outputs():
    y = np.c_[ROWS % 2, ROWS < 40]
    assert_all_refuse(forest(class_weight="balanced"), y, None, "class 1 in column 1 of y")


def test_a_sampler_that_always_trains_on_a_class():
    rng = np.random.default_rng(0)
    sampler = [np.r_[ROWS[:40], rng.choice(ROWS[40:], 40)] for _ in range(20)]
    assert_all_refuse(forest(sampler=sampler), RARE, None, "class 'fraud'.*sampler")


@pytest.mark.parametrize(
    ("model", "y"),
    [(forest(), ROWS % 2), (RandomForestRegressor(30, max_depth=4, random_state=0), NOISE.sum(1))],
)
def test_heavy_rows_in_every_bag_have_no_score(model, y):
    assert_all_refuse(model, y, np.where(ROWS < 40, 100, 1), "40 rows with 67% of the weight.*max_samples")


def test_one_candidate_that_cannot_be_scored_stops_the_search():
    with pytest.raises(ValueError, match=r"\{'class_weight': 'balanced'\}"):
        GridSearchCV(forest(), {"class_weight": [None, "balanced"]}, cv="oob").fit(NOISE, RARE)


@pytest.mark.parametrize(
    "params",
    [
        {"class_weight": "balanced_subsample"},
        {"class_weight": "balanced", "bootstrap": False, "max_samples": 0.63},
    ],
)
def test_the_remedies_score_every_row(params):
    search = GridSearchCV(forest(oob_score=True, **params), {}, cv="oob", scoring="balanced_accuracy")
    assert search.fit(NOISE, RARE).best_score_ == pytest.approx(0.5, abs=0.06)
    assert not np.isnan(search.best_estimator_.oob_decision_function_).any()


def test_each_class_keeps_its_share():
    model = forest(class_weight="balanced", oob_score=True).fit(NOISE, TENTH)
    scored = ~np.isnan(model.oob_decision_function_[:, 0])
    right = model.oob_decision_function_.argmax(axis=1) == TENTH
    expected = 0.1 * right[scored & TENTH].mean() + 0.9 * right[scored & ~TENTH].mean()
    assert right[scored].mean() > expected + 0.015
    assert model.oob_score_ == pytest.approx(expected)
    curve = oob_curve(model, NOISE, TENTH)
    assert np.isnan(curve.scores[0]) and curve.scores[-1] == model.oob_score_
    assert oob_curve(model, NOISE, TENTH, scoring="accuracy").scores[-1] == model.oob_score_
    assert GridSearchCV(model, {}, cv="oob").fit(NOISE, TENTH).best_score_ == model.oob_score_
    assert model.set_params(oob_score=metrics.accuracy_score).fit(NOISE, TENTH).oob_score_ == curve.scores[-1]


def test_a_measure_that_takes_no_weights_gets_repeated_rows():
    model = forest(class_weight="balanced", oob_score=lambda truth, predicted: truth.mean())
    assert model.fit(NOISE, TENTH).oob_score_ == 0.1
    search = GridSearchCV(model, {}, cv="oob", scoring=lambda model, X, y: y.sum() / len(model.predict(X)))
    assert search.fit(NOISE, TENTH).best_score_ == 0.1


def test_the_classes_of_several_outputs_keep_their_shares():
    def shares(truth, predicted, sample_weight):
        return np.average(truth, axis=0, weights=sample_weight)

    y = np.c_[ROWS % 5 == 0, ROWS % 7 < 2]
    model = forest(class_weight=[{True: 4}, {True: 2}], oob_score=shares).fit(NOISE, y)
    assert_allclose(model.oob_score_, y.mean(axis=0), rtol=1e-3)


def test_heavy_rows_keep_their_share_of_a_weighted_search():
    def share_of_heavy(model, X, y, sample_weight):
        return np.average(y, weights=sample_weight)

    search = GridSearchCV(
        RandomForestRegressor(max_depth=3, random_state=0), {}, cv="oob", scoring=share_of_heavy
    )
    search.fit(NOISE, 1.0 * TENTH, sample_weight=np.where(TENTH, 9, 1))
    assert search.best_score_ == pytest.approx(0.5)


def test_probabilities_of_a_tree_or_two_are_not_scored():
    model = forest(class_weight="balanced").fit(NOISE, TENTH)
    cause = "class True is out of bag for only 0.67 of the 100 trees.*balanced_subsample"
    with pytest.raises(ValueError, match=cause):
        oob_curve(model, NOISE, TENTH, scoring="roc_auc")
    with pytest.raises(ValueError, match=cause):
        GridSearchCV(model, {}, cv="oob", scoring="neg_log_loss").fit(NOISE, TENTH)
    search = GridSearchCV(model, {}, cv="oob", scoring="roc_auc").fit(NOISE, ROWS < 600)
    assert search.best_score_ == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("n_rare", [200, 300, 500])
def test_importance_does_not_follow_the_weights(n_rare):
    y = n_rare > ROWS
    X, share = np.c_[y + NOISE[:, 0] / 2, NOISE[:, 1]], n_rare / len(y)
    model = forest(class_weight="balanced", max_features=None).fit(X, y)
    found = oob_permutation_importance(model, X, y, n_repeats=3).importances_mean
    # A row is wrong when it takes the value of the other class.
    assert_allclose(found, [2 * share * (1 - share), 0], atol=0.03)


def test_importance_for_a_regressor_does_not_follow_the_weights():
    X, y = np.c_[TENTH, NOISE[:, 0]], 5.0 * TENTH
    model = RandomForestRegressor(random_state=0).fit(X, y, np.where(TENTH, 5, 1))
    # Shuffling the only cause doubles the variance of y.
    assert_allclose(oob_permutation_importance(model, X, y).importances_mean, [2, 0], atol=0.2)


def test_mild_weights_give_scikit_learns_score():
    y, weights = NOISE[:, 0] + NOISE[:, 1] > 1.2, 1 + ROWS % 3
    with warnings.catch_warnings(action="error"):
        ours, theirs = (
            kind(60, oob_score=True, random_state=0, class_weight={True: 1.5})
            .fit(NOISE, y, weights)
            .oob_score_
            for kind in (RandomForestClassifier, sklearn.ensemble.RandomForestClassifier)
        )
    assert ours == theirs


@pytest.mark.parametrize("params", [{"n_estimators": 2}, {"sampler": ShuffleSplit(3, random_state=0)}])
def test_a_fair_draw_is_scored_as_it_is(params):
    model = forest(oob_score=True, **params).fit(NOISE, TENTH, np.full(2000, 7))
    scored = ~np.isnan(model.oob_decision_function_[:, 0])
    assert model.oob_score_ == (model.oob_decision_function_.argmax(axis=1) == TENTH)[scored].mean()


def test_a_few_heavy_rows_are_left_out():
    model = RandomForestRegressor(40, max_depth=5, oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match="^2 of 2000 rows"):
        model.fit(NOISE, y := NOISE.sum(axis=1), np.where(ROWS < 2, 50, 1))
    assert model.oob_score_ == pytest.approx(metrics.r2_score(y[2:], model.oob_prediction_[2:]))

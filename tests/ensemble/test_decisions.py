"""Calibration, thresholds, draws by class and scoring names: all from one fit."""

import io
import pickle
import warnings

import numpy as np
import pytest
import scipy.optimize
import scipy.special
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification

import rforest
from rforest import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor, _core, metrics
from rforest.base import clone
from rforest.inspection import oob_curve, oob_permutation_importance, shap_values
from rforest.model_selection import GridSearchCV, StratifiedKFold


def table(n_rows, shares, **options):
    X, y = make_classification(
        3 * n_rows,
        10,
        n_informative=6,
        n_classes=len(shares),
        weights=shares,
        flip_y=0.01,
        random_state=0,
        **options,
    )
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


X, Y, X_TEST, Y_TEST = table(3000, [0.95, 0.05])
WORDS = np.array(["good", "poor"])


def forest(**params):
    return RandomForestClassifier(random_state=0, **params)


@pytest.mark.parametrize("seed", range(12))
def test_the_softmax_fit_finds_the_optimum(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_classes, n_terms = rng.choice([5, 300, 3000]), rng.choice([2, 3, 12]), rng.integers(1, 4)
    terms = rng.normal(size=(n_terms, n_rows, n_classes)) * (rng.random((n_rows, n_classes)) < 0.6)
    terms[:, 1::3] = terms[:, :1]
    noisy = (
        np.tensordot(rng.normal(1, 2, n_terms), terms, 1)
        + rng.normal(size=n_classes)
        + rng.gumbel(size=terms.shape[1:])
    )
    classes, weights = noisy.argmax(axis=1).astype(np.int32), rng.integers(0, 3, n_rows).astype(float)
    prior = np.r_[np.ones(n_terms), np.zeros(n_classes)]

    def loss(model):
        logs = scipy.special.log_softmax(np.tensordot(model[:n_terms], terms, 1) + model[n_terms:], axis=1)
        ridge = np.repeat([1.0, 0.5], [n_terms, n_classes]) @ (model - prior) ** 2 / 2
        return ridge - weights @ logs[np.arange(n_rows), classes]

    found = np.concatenate(
        _core.fit_softmax(list(terms), classes, weights, (prior[:n_terms], prior[n_terms:]), 2)
    )
    best = scipy.optimize.minimize(loss, found, bounds=[(0, None)] * n_terms + [(None, None)] * n_classes)
    assert found[:n_terms].min() >= 0 and loss(found) < 1.001 * best.fun


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.95, 0.05], [0.6, 0.2, 0.1, 0.1]])
def test_calibration_is_as_good_as_five_folds(shares):
    X, y, X_test, y_test = table(3000, shares)
    models = forest(calibrate=True), CalibratedClassifierCV(forest(), cv=5), forest()
    ours, theirs, plain = (
        metrics.log_loss(y_test, model.fit(X, y).predict_proba(X_test)) for model in models
    )
    assert ours < 1.01 * theirs and ours < plain


def test_calibration_keeps_the_trees_and_their_order():
    plain, model = forest().fit(X, Y), forest(calibrate=True, oob_score=True).fit(X, Y)
    assert_array_equal(model.apply(X_TEST), plain.apply(X_TEST))
    chances = model.predict_proba(X_TEST)
    assert (np.diff(chances[plain.predict_proba(X_TEST)[:, 1].argsort(), 1]) >= 0).all()
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(model.predict(X_TEST), chances.argmax(axis=1))
    assert model.oob_score_ == (model.oob_decision_function_.argmax(axis=1) == Y).mean()
    assert oob_curve(model, X, Y).scores[-1] == model.oob_score_


@pytest.mark.parametrize(
    "params",
    [
        {"max_samples": "balanced"},
        {"max_samples": "balanced", "bootstrap": False},
        {"max_samples": {0: 200, 1: 100}, "voting": "hard", "min_samples_leaf": 5},
        {"class_weight": "balanced", "min_samples_leaf": 20},
        {"class_weight": "balanced_subsample", "min_samples_leaf": 20},
    ],
)
@pytest.mark.parametrize("shares", [[0.95, 0.05], [0.85, 0.1, 0.05]])
def test_calibration_restores_the_base_rates(params, shares):
    X, y, X_test, _ = table(4000, shares, class_sep=0.5)
    shifted, restored = (
        forest(calibrate=flag, **params).fit(X, y).predict_proba(X_test).mean(axis=0)
        for flag in (False, True)
    )
    rates = np.bincount(y) / len(y)
    assert np.abs(shifted / rates - 1).max() > 1
    assert_allclose(restored, rates, rtol=0.15)


@pytest.mark.parametrize(
    "model", [forest(calibrate=True), rforest.AutoForestClassifier(random_state=0)], ids=repr
)
def test_classes_of_one_row_do_not_erase_the_model(model):
    rng = np.random.default_rng(0)
    centres, labels = 3 * rng.normal(size=(30, 20)), np.arange(30)
    for rows in labels, np.r_[labels, 0, 0, 1, 2]:
        fitted = clone(model).fit(centres[rows] + 0.3 * rng.normal(size=(len(rows), 20)), rows)
        assert fitted.score(centres + 0.3 * rng.normal(size=(30, 20)), labels) > 0.9


@pytest.mark.parametrize(
    "model", [forest(calibrate=True), rforest.AutoForestClassifier(effort=0.1)], ids=repr
)
def test_copied_rows_are_pointed_out(model):
    rows = np.r_[np.arange(1000), np.flatnonzero(Y[:1000]).repeat(10)]
    with pytest.warns(
        rforest.exceptions.AmbiguousDataWarning,
        match=f"{len(rows) - 1000} of the {len(rows)} rows are copies",
    ):
        clone(model).fit(X[rows], Y[rows])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        clone(model).fit(X[:, :4].round(), Y)  # columns of few values meet by chance


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, np.float32, np.float64])
def test_copies_are_counted_exactly_in_any_type(dtype):
    rows = np.random.default_rng(0).integers(0, 250, (120, 3)).repeat(17, axis=0)[:2000]
    copies = 2000 - len(np.unique(np.c_[rows, Y[:2000]], axis=0))
    with pytest.warns(rforest.exceptions.AmbiguousDataWarning, match=f"^{copies} of the 2000"):
        forest(calibrate=True).fit(rows.astype(dtype)[:, ::-1], Y[:2000])


def test_a_dict_of_draws_may_name_a_class_that_a_fold_lacks():
    assert len(forest(max_samples={0: 30, 1: 20, 2: 10}).fit(X, Y).estimators_samples_[0]) == 50


def test_calibration_follows_sample_weight():
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(4000, 3)), np.arange(2000) % 2
    model = forest(calibrate=True).fit(noise[:2000], y, 1 + 2 * y)
    assert_allclose(model.predict_proba(noise[2000:])[:, 1], 0.75, atol=0.06)


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.5, 0.3, 0.2]])
def test_shap_values_add_up_to_calibrated_probabilities(shares):
    X, y, _, _ = table(500, shares)
    model = forest(calibrate=True, max_samples="balanced").fit(np.c_[X, np.zeros(500)], y)
    shap = shap_values(model, rows := np.c_[X[:60], np.zeros(60)])
    assert_allclose(shap.base_values + shap.values.sum(axis=1), model.predict_proba(rows), atol=1e-12)
    assert_allclose(shap.values.sum(axis=2), 0, atol=1e-12)
    assert not shap.values[:, -1].any()


def test_a_threshold_decides_and_can_be_moved():
    model = forest(threshold=0.2).fit(X, WORDS[Y])
    chances = model.predict_proba(X_TEST)[:, 1]
    assert (chances == 0.2).any() and forest().fit(X, Y).threshold_ is None
    for threshold in 0.2, 0, 1, 0.7:
        assert model.set_params(threshold=threshold).threshold_ == threshold
        assert_array_equal(model.predict(X_TEST), WORDS.take(chances >= threshold))
    with pytest.raises(ValueError, match="set after fit"):
        model.set_params(threshold="f1").predict(X_TEST)


@pytest.mark.parametrize("labels", [np.array([0, 1]), WORDS, np.array([1, 2])])
@pytest.mark.parametrize("calibrate", [False, True])
def test_a_tuned_threshold_is_the_best_out_of_bag(labels, calibrate):
    model = forest(threshold="f1", oob_score="f1", calibrate=calibrate).fit(X, y := labels[Y])
    chances, positive = model.oob_decision_function_[:, 1], 1 if 1 in labels.tolist() else "poor"
    scores = [
        metrics.f1_score(y, labels.take(chances >= cut), pos_label=positive) for cut in np.unique(chances)
    ]
    assert model.oob_score_ == pytest.approx(max(scores))


def test_tuning_helps_on_new_rows():
    plain, tuned = (
        forest(threshold=asked).fit(X, Y).predict(X_TEST) for asked in (None, "balanced_accuracy")
    )
    assert (
        metrics.balanced_accuracy_score(Y_TEST, tuned) > metrics.balanced_accuracy_score(Y_TEST, plain) + 0.1
    )


def test_decisions_are_saved():
    model = forest(calibrate=True, threshold="f1", max_samples={"poor": 90, "good": 300}, oob_score="roc_auc")
    model.fit(X, WORDS[Y]).save(file := io.BytesIO())
    for twin in rforest.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model)):
        assert (twin.threshold_, twin.oob_score_, twin.get_params()) == (
            model.threshold_,
            model.oob_score_,
            model.get_params(),
        )
        assert_array_equal(twin.predict_proba(X_TEST), model.predict_proba(X_TEST))
        assert_array_equal(twin.predict(X_TEST), model.predict(X_TEST))
        assert_array_equal(twin.estimators_samples_, model.estimators_samples_)


def test_a_scorer_is_saved_as_the_threshold_that_it_found():
    model = forest(threshold=metrics.make_scorer(sklearn.metrics.fbeta_score, beta=2)).fit(X, Y)
    with pytest.warns(UserWarning, match="the threshold that it found"):
        model.save(file := io.BytesIO())
    assert rforest.load(io.BytesIO(file.getvalue())).threshold == model.threshold_ < 0.4


def test_a_warm_start_learns_them_again():
    params = {"calibrate": True, "threshold": "f1", "max_samples": "balanced"}
    whole, grown = forest(**params).fit(X, Y), forest(n_estimators=40, warm_start=True, **params).fit(X, Y)
    assert grown.set_params(n_estimators=100).fit(X, Y).threshold_ == whole.threshold_
    assert_array_equal(grown.predict_proba(X_TEST), whole.predict_proba(X_TEST))
    with pytest.raises(ValueError, match="calibrate=True needs to know"):
        grown.set_params(n_estimators=120).fit(X_TEST, Y_TEST)


def test_nothing_drops_a_calibration_silently():
    model = forest(calibrate=True).fit(X, Y)
    with pytest.raises(ValueError, match="calibration"):
        model.estimators_ = model.estimators_[:5]
    with pytest.raises(ValueError, match="calibration"):
        model.to_sklearn()
    with pytest.raises(ValueError, match="threshold"):
        forest(threshold=0.2).fit(X, Y).to_sklearn()
    for call in model.set_params(voting="hard").predict, lambda X: shap_values(model, X):
        with pytest.raises(ValueError, match="voting has changed"):
            call(X)


GRID = {
    "calibrate": [False, True],
    "threshold": [None, 0.2, "f1"],
    "n_estimators": [40, 50],
    "max_samples": ["balanced"],
}


@pytest.mark.parametrize("scoring", ["f1", "neg_log_loss"])
def test_searches_score_what_separate_fits_would(scoring):
    folds, (rows, y) = StratifiedKFold(2), (X[:1000], Y[:1000])
    by_folds, by_bags = (
        GridSearchCV(forest(), GRID, scoring=scoring, cv=cv).fit(rows, y).cv_results_ for cv in (folds, "oob")
    )
    train, test = next(folds.split(rows, y))
    for place, params in enumerate(by_folds["params"]):
        model = forest(**params)
        assert by_folds["split0_test_score"][place] == metrics.get_scorer(scoring)(
            model.fit(rows[train], y[train]), rows[test], y[test]
        )
        assert (
            by_bags["mean_test_score"][place] == model.set_params(oob_score=scoring).fit(rows, y).oob_score_
        )


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"max_samples": "balanced"}, [40, 40, 40]),
        ({"max_samples": "balanced", "bootstrap": False}, [25, 25, 25]),
        ({"max_samples": {"a": 7, "c": 60}}, [7, 160, 60]),
        ({"max_samples": {"a": 7}, "bootstrap": False}, [7, 101, 25]),
    ],
)
def test_trees_draw_by_class_and_leave_rows_of_each_out(params, expected):
    codes = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [800, 160, 40]))
    model = forest(oob_score=True, **params).fit(X[:1000], np.array(["a", "b", "c"])[codes])
    for rows, tree in zip(model.estimators_samples_, model.estimators_, strict=True):
        assert np.bincount(codes[rows]).tolist() == expected
        assert_allclose(tree.tree_.value[0, 0], np.divide(expected, sum(expected)))
        assert model.bootstrap == (len(set(rows)) < len(rows))
    assert not np.isnan(model.oob_decision_function_).any()


@pytest.mark.parametrize("bootstrap", [True, False])
def test_draws_by_class_respect_weights(bootstrap):
    y, weights = np.arange(400) % 4 == 0, np.repeat([0, 1, 1, 3], 100)
    model = forest(max_samples="balanced", bootstrap=bootstrap).fit(X[:400], y, weights)
    drawn = np.bincount(np.concatenate(model.estimators_samples_) // 100)
    assert_allclose(
        drawn / drawn.sum(), [0, 0.2, 0.2, 0.6] if bootstrap else [0, 1 / 3, 1 / 3, 1 / 3], atol=0.02
    )
    assert drawn[0] == 0 and {len(rows) for rows in model.estimators_samples_} == {150 if bootstrap else 94}


@pytest.mark.parametrize(
    ("measure", "metric"),
    [
        ("roc_auc", sklearn.metrics.roc_auc_score),
        (metrics.roc_auc_score, sklearn.metrics.roc_auc_score),
        (sklearn.metrics.roc_auc_score, sklearn.metrics.roc_auc_score),
        ("average_precision", sklearn.metrics.average_precision_score),
        (sklearn.metrics.log_loss, sklearn.metrics.log_loss),
        (sklearn.metrics.get_scorer("roc_auc"), sklearn.metrics.roc_auc_score),
        ("jaccard", lambda y, chances: sklearn.metrics.jaccard_score(y, chances > 0.5)),
        ("neg_brier_score", lambda *pair: -sklearn.metrics.brier_score_loss(*pair)),
        ("matthews_corrcoef", lambda y, chances: sklearn.metrics.matthews_corrcoef(y, chances > 0.5)),
    ],
)
def test_the_out_of_bag_score_gives_each_measure_what_it_needs(measure, metric):
    model = forest(n_estimators=40, oob_score=measure).fit(X, y := WORDS[Y])
    assert model.oob_score_ == pytest.approx(metric(Y, model.oob_decision_function_[:, 1]))
    assert oob_curve(model, X, y, n_estimators=[40]).scores[0] == model.oob_score_


def test_a_regressor_takes_a_scoring_name():
    model = RandomForestRegressor(40, oob_score="neg_mean_absolute_error", random_state=0).fit(
        X[:, 1:], X[:, 0]
    )
    assert model.oob_score_ == pytest.approx(-np.abs(model.oob_prediction_ - X[:, 0]).mean())
    with pytest.raises(ValueError, match="oob_score='roc_auc' needs probabilities"):
        model.set_params(oob_score="roc_auc").fit(X, Y)


@pytest.mark.parametrize(
    "params", [{}, {"calibrate": True, "max_samples": "balanced", "min_samples_leaf": 3}, {"voting": "hard"}]
)
def test_scored_importance_equals_shuffling_and_predicting(params, monkeypatch):
    monkeypatch.setattr("rforest.inspection._shuffled._MOST_VALUES", 20_000)
    rows = np.c_[np.where(X[:, :3] > 1.5, np.nan, X[:, :3]), np.floor(X[:, 3] * 3) % 9]
    model = forest(n_estimators=60, categorical_features=[3], **params).fit(rows, Y)
    fitted, ring = model._fitted, _core.Shuffler(int(_core.draw_seeds(5, 1)[0])).tails(3000, 3000, 1)[0]

    def loss(rows):
        votes = fitted.forest.predict_stages(
            fitted.encode(rows), [60], 1, model.voting == "hard", fitted.bagging
        )
        return metrics.brier_score_loss(Y, fitted.answer(votes[0])[:, 1])

    found = oob_permutation_importance(model, rows, Y, scoring="neg_brier_score", n_repeats=1, random_state=5)
    for column in range(4):
        shuffled = rows.copy()
        shuffled[ring, column] = rows[np.roll(ring, -1), column]
        assert found.importances[column, 0] == pytest.approx(loss(shuffled) - loss(rows), abs=1e-12)


def test_scored_importance_finds_what_makes_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 5))
    y = rng.random(10_000) < np.where(X[:, 2] > 1.5, 0.15, 0.001)
    found = oob_permutation_importance(forest(min_samples_leaf=10).fit(X, y), X, y, scoring="roc_auc")
    assert found.metric == "roc_auc" and found.importances.shape == (5, 5)
    assert found.importances_mean[2] > 0.3 and np.abs(np.delete(found.importances_mean, 2)).max() < 0.03


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (ExtraTreesClassifier(calibrate=True), Y, "for calibrate=True, set bootstrap=True"),
        (ExtraTreesClassifier(threshold="f1"), Y, "for threshold='f1', set bootstrap=True"),
        (forest(calibrate=True), np.c_[Y, Y], "calibrate needs one column of labels, but y has 2"),
        (forest(calibrate=True, max_samples={1: 5000}), Y, "class 1.*Let max_samples draw fewer"),
        (forest(threshold=0.3), np.arange(3000) % 3, "two classes, but y has 3"),
        (forest(threshold=30), Y, "'threshold' .* Got 30"),
        (forest(threshold="roc_auc"), Y, "cannot tune a threshold"),
        (forest(max_samples={2: 5}), Y, r"class 2, but y has only \[0, 1\]"),
        (forest(max_samples={1: 0.5}), Y, "class 1 an int from 1 .* got 0.5"),
        (forest(max_samples={1: 999}, bootstrap=False), Y, "bootstrap=False.*got 999"),
        (forest(max_samples="balanced", class_weight={0: 2}), Y, "class_weight must be None"),
        (RandomForestRegressor(max_samples="balanced"), Y, "'max_samples' .* Got 'balanced'"),
    ],
)
def test_bad_calls_name_their_cause(model, y, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(X, y)

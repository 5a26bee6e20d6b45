"""The auto forests: accurate, honest about it, and ordinary models in every other way."""

import io
import itertools
import math
import pickle
import signal
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification, make_friedman1
from sklearn.utils import estimator_checks

import rforest
from rforest import (
    AutoForestClassifier,
    AutoForestRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    _core,
)
from rforest._model.calendar import derive
from rforest.inspection import (
    oob_curve,
    oob_permutation_importance,
    partial_dependence,
    shap_values,
    similar_rows,
)
from rforest.metrics import log_loss, roc_auc_score, root_mean_squared_error
from rforest.model_selection import GridSearchCV

BOTH = [AutoForestClassifier, AutoForestRegressor]


def sales(n_rows, seed=0):
    """Demand that follows the hour, the weekday and the season."""
    rng = np.random.default_rng(seed)
    when = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 3 * 365 * 24, n_rows), unit="h")
    X = pd.DataFrame(
        {
            "when": when,
            "shop": rng.choice(["north", "south", "west"], n_rows),
            "price": np.where(rng.random(n_rows) < 0.1, np.nan, rng.random(n_rows)),
            "noise": rng.random(n_rows),
        }
    )
    cycles = 3 * np.sin(when.hour / 4) + 4 * (when.day_of_week >= 5) + 2 * (when.month == 12)
    return X, (
        cycles + 2 * (X["shop"] == "west") - 3 * X["price"].fillna(1) + rng.normal(size=n_rows) / 2
    ).to_numpy()


X, NUMBERS = sales(1500)
TASKS = {
    "numbers": NUMBERS,
    "two": np.where(NUMBERS > 1, "high", "low"),
    "three": np.digitize(NUMBERS, [-1, 2]),
}


@pytest.fixture(scope="module", params=TASKS)
def task(request):
    kind = AutoForestRegressor if request.param == "numbers" else AutoForestClassifier
    model = kind(random_state=0).fit(X, TASKS[request.param])
    assert {part["kind"] for part in model.recipe_ if part["trees"]} > {"boosted"}
    return model, TASKS[request.param]


def answers(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


def test_it_beats_the_default_forest():
    X, y = make_friedman1(4000, noise=1, random_state=0)
    auto, plain = (
        root_mean_squared_error(y[1500:], kind(random_state=0).fit(X[:1500], y[:1500]).predict(X[1500:]))
        for kind in (AutoForestRegressor, RandomForestRegressor)
    )
    assert auto < 0.75 * plain
    for n_classes in 2, 4, 30:
        X, y = make_classification(
            4000, n_informative=8, n_classes=n_classes, n_clusters_per_class=1, random_state=0
        )
        auto, plain = (
            log_loss(y[1500:], kind(random_state=0).fit(X[:1500], y[:1500]).predict_proba(X[1500:]))
            for kind in (AutoForestClassifier, RandomForestClassifier)
        )
        assert auto < 0.9 * plain


def test_dates_give_their_cycles_to_a_forecast():
    X, y = sales(3000)
    past = (X["when"] < "2023-06-01").to_numpy()
    auto, plain = (
        kind(random_state=0).fit(X[past], y[past]) for kind in (AutoForestRegressor, RandomForestRegressor)
    )
    assert auto.derived_features_ == ["when: time of day", "when: day of week", "when: day of year"]
    assert auto.score(X[~past], y[~past]) > 0.9 > 0.5 > plain.score(X[~past], y[~past])
    assert auto.n_features_in_ == len(auto.feature_importances_) == 4
    assert auto.feature_importances_.argmax() == 0 and auto.feature_importances_.sum() == pytest.approx(1)


def test_only_parts_that_recur_are_derived():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60).strftime("%Y-%m-%d")})
    assert AutoForestRegressor().fit(days, np.arange(60) % 7).derived_features_ == ["day: day of week"]


def test_the_parts_of_a_date_are_the_calendars():
    times = pd.to_datetime(np.random.default_rng(0).integers(-4e9, 4e9, 500), unit="s")
    seconds = times.as_unit("s").asi8.astype(float)
    assert_array_equal(derive(seconds, "time of day"), (times - times.normalize()).total_seconds())
    assert_array_equal(derive(seconds, "day of week"), times.day_of_week)
    assert_array_equal(derive(seconds, "day of year"), 31 * (times.month - 1) + times.day - 1)
    assert np.isnan(derive(np.array([np.nan, np.inf, -1e300]), "day of year")).all()


def test_the_out_of_bag_score_is_near_the_held_out_one(task):
    model, y = task
    new, numbers = sales(6000, seed=1)
    truth = (
        numbers
        if y is NUMBERS
        else np.where(numbers > 1, "high", "low")
        if y.dtype.kind == "U"
        else np.digitize(numbers, [-1, 2])
    )
    assert model.oob_score_ == pytest.approx(model.score(new, truth), abs=0.02)


def test_random_targets_score_at_chance():
    scores = []
    for rng in map(np.random.default_rng, range(6)):
        X, y = rng.normal(size=(600, 12)), rng.normal(size=600)
        classifier = AutoForestClassifier(random_state=0).fit(X, y > 0)
        assert np.abs(classifier.predict_proba(rng.normal(size=(500, 12))) - 0.5).mean() < 0.06
        auc = roc_auc_score(y > 0, classifier.oob_decision_function_[:, 1])
        scores.append([classifier.oob_score_, auc, AutoForestRegressor(random_state=0).fit(X, y).oob_score_])
    assert_allclose(np.mean(scores, axis=0), [0.5, 0.5, 0], atol=0.035)


@pytest.mark.parametrize("kind", BOTH)
def test_groups_keep_twins_from_scoring_each_other(kind):
    rng = np.random.default_rng(0)
    groups = np.arange(1200) // 6
    X, y = rng.normal(size=(200, 5))[groups], (rng.random(200) < 0.5)[groups]
    assert kind(random_state=0).fit(X, y).oob_score_ > 0.95
    model = kind(random_state=0).fit(X, y, groups=np.char.add("customer ", groups.astype(str)))
    assert model.oob_score_ < (0.62 if kind is AutoForestClassifier else 0.05)


def test_a_few_rows_or_groups_do_not_flatter_the_score():
    few, grouped = [], []
    for rng in map(np.random.default_rng, range(40)):
        few.append(
            AutoForestClassifier(effort=0.2, random_state=0)
            .fit(rng.normal(size=(20, 4)), rng.random(20) < 0.5)
            .oob_score_
        )
    for rng in map(np.random.default_rng, range(8)):
        groups = np.arange(400) % 8
        X, y = rng.normal(size=(8, 3))[groups] + rng.normal(size=(400, 3)) / 9, rng.normal(size=8)[groups]
        model = AutoForestRegressor(effort=0.2, random_state=0).fit(X, y, groups=groups)
        grouped.append(model.oob_score_)
    assert np.mean(few) == pytest.approx(0.5, abs=0.05) and np.mean(grouped) < 0
    with pytest.raises(ValueError, match="needs more training groups"):
        model.predict_interval(X, 0.9)


def test_what_the_default_forest_solves_gets_no_more_work():
    X = np.random.default_rng(0).integers(0, 4, (3000, 12))
    model = AutoForestRegressor(random_state=0).fit(X, y := 10 + 5 * X[:, 0] + 20 * (X[:, 1] > 2))
    assert [(part["max_features"], part["trees"]) for part in model.recipe_] == [(12, 100)]
    assert_allclose(model.predict(X), y, atol=1e-9)


def test_predictions_stay_within_the_targets():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 5))
    y = np.exp(X[:, 0] + X[:, 1] + rng.normal(size=4000) / 2)[:1000]
    model = AutoForestRegressor(random_state=0).fit(X[:1000], y)
    predicted = model.predict(X)
    assert predicted.min() == y.min()
    shap = shap_values(model, X[rows := predicted.argsort()[:20]])
    assert_allclose(shap.base_values + shap.values.sum(axis=1), predicted[rows], atol=1e-9)


def test_dates_that_differ_by_a_nanosecond_still_have_parts():
    when = X["when"].dt.as_unit("ns")
    when[1] = when[0] + pd.Timedelta(1, "ns")
    assert AutoForestRegressor(effort=0.2, random_state=0).fit(X.assign(when=when), NUMBERS).oob_score_ > 0.9


def test_threads_change_nothing(task):
    model, y = task
    for n_jobs in 1, 5:
        twin = type(model)(random_state=0, n_jobs=n_jobs).fit(X, y)
        assert_array_equal(answers(twin, X), answers(model, X))
        assert (twin.recipe_, twin.oob_score_) == (model.recipe_, model.oob_score_)


def test_effort_buys_trees():
    counts = [
        sum(part["trees"] for part in AutoForestRegressor(effort=e, random_state=0).fit(X, NUMBERS).recipe_)
        for e in (0.1, 1, 3)
    ]
    assert 3 * counts[0] < counts[1] < counts[2] / 1.5


def test_it_comes_back_whole_and_takes_one_dict(task):
    model, y = task
    model.save(file := io.BytesIO())
    for twin in rforest.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model)):
        assert_array_equal(answers(twin, X), answers(model, X))
        assert_array_equal(answers(twin, X.iloc[7].to_dict()), answers(model, X)[7:8])
        assert (twin.recipe_, twin.derived_features_) == (model.recipe_, model.derived_features_)
        first, second = (
            oob_permutation_importance(own, X, y, n_repeats=1).importances for own in (twin, model)
        )
        assert_array_equal(first, second)


def test_it_shows_what_it_chose(task):
    model, _ = task
    recipe = pd.DataFrame(model.recipe_)
    assert recipe["share"].sum() == pytest.approx(1) and recipe["share"].is_monotonic_decreasing
    assert ((recipe["trees"] > 0) == (recipe["share"] > 0)).all() and recipe["loss"].between(0, 1).all()
    card = model._repr_html_()
    assert "boosted" in card and "when: day of week" in card and f"{recipe['trees'].sum():,}" in card


def test_shap_values_add_up_to_the_answer(task):
    model, _ = task
    shap = shap_values(model, X[:80])
    assert shap.feature_names == list(X) and shap.values.shape[:2] == (80, 4)
    assert_allclose(shap.base_values + shap.values.sum(axis=1), answers(model, X[:80]), atol=1e-9)
    sizes = np.abs(np.atleast_3d(shap.values)).mean(axis=(0, 2))
    assert sizes.argmax() == 0 and sizes.argmin() == 3


def test_a_column_and_its_derived_features_are_one_player():
    rng = np.random.default_rng(0)
    X = rng.random((200, 5))
    tree = rforest.DecisionTreeRegressor(max_depth=6, random_state=0).fit(X, X.prod(axis=1))
    nodes, sources = tree.tree_, [0, 1, 2, 0, 2]

    def mean(row, known, node=0):
        children = [nodes.children_left[node], nodes.children_right[node]]
        if children[0] < 0:
            return nodes.value[node, 0, 0]
        if sources[feature := nodes.feature[node]] in known:
            return mean(row, known, children[int(row[feature] > nodes.threshold[node])])
        return np.average(
            [mean(row, known, child) for child in children], weights=nodes.n_node_samples[children]
        )

    expected = np.zeros((10, 3))
    for (row, values), order in itertools.product(enumerate(X[:10]), itertools.permutations(range(3))):
        expected[row, list(order)] += np.diff(
            [mean(values, order[:count]) for count in range(4)]
        ) / math.factorial(3)
    assert_allclose(
        _core.shap_values(tree._fitted.forest, X[:10], 1, False, [0, 2])[0][:, :, 0], expected, atol=1e-12
    )


@pytest.mark.parametrize("features", ["when", ["shop", "price"]])
def test_partial_dependence_equals_predicting(task, features):
    model, _ = task
    found = partial_dependence(model, X[:50], features, "both", grid_resolution=4)
    names = np.atleast_1d(features).tolist()
    grid = itertools.product(*found.grid_values)
    expected = np.stack(
        [answers(model, X[:50].assign(**dict(zip(names, point, strict=True)))) for point in grid], axis=-1
    )
    expected = expected.reshape(50, -1, *map(len, found.grid_values)).swapaxes(0, 1)[-len(found.average) :]
    assert_allclose(found.individual, expected, atol=1e-12)
    assert_allclose(
        partial_dependence(model, X[:50], features, grid_resolution=4).average,
        expected.mean(axis=1),
        atol=1e-12,
    )


def test_permutation_importance_scores_the_whole_model(task):
    model, y = task
    falls = oob_permutation_importance(model, X, y).importances_mean
    assert falls[0] > 0.2 and falls[1:3].min() > 0.03 and abs(falls[3]) < 0.01
    assert similar_rows(model, X, X[3:4]).indices[0, 0] == 3
    with pytest.raises(ValueError, match="effort"):
        oob_curve(model, X, y)
    with pytest.raises(ValueError, match="calibration, boosting"):
        model.to_sklearn()


@pytest.mark.parametrize("n_rows", [2, 3, 7, 20])
@pytest.mark.parametrize("kind", BOTH)
def test_a_few_rows_work(kind, n_rows):
    X, y = np.arange(n_rows)[:, None], np.arange(n_rows) >= n_rows / 2
    model = kind(random_state=0).fit(X, y)
    assert np.isfinite(answers(model, X)).all()
    assert n_rows < 20 or model.score(X, y) > 0.9


def test_a_class_of_one_row_works():
    y = TASKS["two"].copy()
    y[0] = "odd"
    model = AutoForestClassifier(random_state=0).fit(X, y)
    assert model.score(X[1:], y[1:]) > 0.9 and 0 < model.predict_proba(X)[:, 2].mean() < 0.01


def test_a_constant_target_is_predicted_exactly():
    model = AutoForestRegressor().fit(X, np.full(len(X), 0.1))
    assert (model.predict(X) == 0.1).all() and (model.predict_interval(X) == 0.1).all()
    assert (AutoForestClassifier().fit(X, ["same"] * len(X)).predict_proba(X) == 1).all()


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e290), (0, 1e-290)])
def test_the_targets_unit_does_not_matter(offset, unit):
    model = AutoForestRegressor(random_state=0).fit(X, offset + unit * NUMBERS)
    assert root_mean_squared_error(NUMBERS, (model.predict(X) - offset) / unit) < 0.55


@pytest.mark.parametrize("kind", BOTH)
def test_rows_count_by_their_weight(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 3)), rng.random(1500) < 0.5
    assert answers(kind(random_state=0).fit(X, y, np.where(y, 4e-9, 1e-9)), X + 0.1).T.reshape(-1, 1500)[
        -1
    ].mean() == pytest.approx(0.8, abs=0.03)
    # Rows without weight teach nothing, however wrong they are.
    trusted = np.arange(1500) % 2
    model = kind(random_state=0).fit(X, np.where(trusted, X[:, 0] > 0, X[:, 0] < 0), trusted)
    assert model.score(X, X[:, 0] > 0) > 0.95


def test_sparse_rows_and_searches_work():
    X = scipy.sparse.random(600, 30, 0.3, "csr", random_state=0)
    y = X[:, :2].sum(axis=1).A1 > 0.3
    search = GridSearchCV(AutoForestClassifier(random_state=0, threshold="f1"), {"effort": [0.2, 0.5]}, cv=2)
    assert search.fit(X, y).best_score_ > 0.93 and 0 < search.best_estimator_.threshold_ < 1


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"effort": 0}, {}, "'effort' .* Got 0"),
        ({"threshold": 0.3}, {"y": TASKS["three"]}, "two classes, but y has 3"),
        ({}, {"y": np.c_[TASKS["three"], TASKS["three"]]}, "one column of y, not 2"),
        ({}, {"groups": np.zeros(1500)}, "only one group"),
        ({}, {"groups": np.arange(9)}, "groups has 9 entries"),
        ({}, {"sample_weight": np.arange(1500) == 0}, "1 sample"),
    ],
)
def test_bad_calls_name_their_cause(params, arguments, message):
    with pytest.raises(ValueError, match=message):
        AutoForestClassifier(**params).fit(X, **{"y": TASKS["two"], **arguments})


def test_the_progress_bar_ends_full(capsys):
    AutoForestRegressor(verbose=1, effort=0.2).fit(X, NUMBERS)
    assert "100%" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_stops_the_boosting_and_keeps_the_earlier_model(monkeypatch):
    model = AutoForestRegressor(effort=0.1).fit(X, NUMBERS)
    before, boost, finished = model.predict(X), _core.boost, []

    def interrupted(task, X, later, pace, threads, _):
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        finished.append(boost(task, X, later, (*pace[:2], 10**6), threads))

    monkeypatch.setattr(_core, "boost", interrupted)
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.set_params(effort=100).fit(X, NUMBERS)
    finally:
        signal.signal(signal.SIGALRM, usual)
    assert not finished
    assert_array_equal(model.predict(X), before)


def expected_failures(_):
    reason = "a weight is not a repeated row, since a row is in or out of a bag as a whole"
    return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}


with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Estimator .* does not inherit from")
    every_check = estimator_checks.parametrize_with_checks(
        [kind(effort=0.2) for kind in BOTH], expected_failed_checks=expected_failures
    )


@pytest.mark.filterwarnings("ignore")
@every_check
def test_estimator_checks(estimator, check):
    check(estimator)

"""The survival forest against its definition, and against scikit-survival. Rust's tests hold its splits."""

import io
import pickle
import sys
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as theirs
from sklearn.inspection import permutation_importance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rforest
from rforest import RandomSurvivalForest, _core
from rforest import model_selection as ours
from rforest.base import clone
from rforest.inspection import oob_curve, shap_values
from rforest.metrics import concordance_index
from rforest.tree import export_text


def make_data(rows=200, step=0.05, seed=0):
    """Column 0 decides the hazard."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    event, end = (rng.exponential(scale, rows) // step * step for scale in (np.exp(-1.5 * X[:, 0]), 3))
    return X, np.rec.fromarrays([event <= end, np.minimum(event, end)], names="event,time").view(np.ndarray)


X, Y = make_data()
FRAME_Y = pd.DataFrame({"months": Y["time"], "died": Y["event"].astype(int)})
WEIGHTS = np.random.default_rng(1).random(len(X)) * (np.arange(len(X)) % 9 > 0)
either_y = pytest.mark.parametrize("y", [Y, FRAME_Y], ids=["structured", "frame"])


@pytest.fixture(scope="module")
def forest():
    return RandomSurvivalForest(30, oob_score=True, random_state=0).fit(X, Y)


def answers(model, X=X):
    curves = model.predict_survival_function, model.predict_cumulative_hazard_function
    return [model.predict(X), *(curve(X, return_array=True) for curve in curves)]


@pytest.mark.parametrize(
    ("params", "weights"),
    [
        ({}, None),
        ({}, WEIGHTS),
        ({"max_samples": 10, "min_samples_leaf": 1}, None),
        ({"max_samples": 3.0, "max_leaf_nodes": 5}, None),
        ({"bootstrap": False}, WEIGHTS),
        ({"bootstrap": False, "max_samples": 0.5}, WEIGHTS**20),
        ({"sampler": [np.arange(50), np.arange(300) % 170]}, WEIGHTS),
    ],
)
def test_curves_are_the_mean_of_each_bags_curves_in_the_leaf(params, weights):
    model = RandomSurvivalForest(4, random_state=0, **params).fit(X, Y, weights)
    leaves, times, hazards, survivals = model.apply(X), model.unique_times_, [], []
    at_risk, failed = Y["time"][:, None] >= times, (Y["time"][:, None] == times) & Y["event"][:, None]
    drawn_by_weight = weights is None or (model.bootstrap and model.sampler is None)
    for own, bag in zip(leaves.T, model.estimators_samples_, strict=True):
        mates = (
            (own[:, None] == own) * np.bincount(bag, minlength=len(X)) * (1 if drawn_by_weight else weights)
        )
        rates = (mates @ failed) / np.maximum(mates @ at_risk, 1e-300)
        hazards.append(rates.cumsum(axis=1))
        survivals.append((1 - rates).cumprod(axis=1))
    risk, survival, hazard = answers(model)
    assert_allclose(survival, np.mean(survivals, axis=0), atol=1e-12)
    assert_allclose(hazard, np.mean(hazards, axis=0), atol=1e-12)
    if weights is None or weights is WEIGHTS:  # growth rounds weights that are 2⁵¹ times lighter than others
        assert_allclose(risk, hazard[:, model.is_event_time_].sum(axis=1))


@pytest.mark.parametrize("weights", [None, 1 + WEIGHTS])
@pytest.mark.parametrize("limit", [{"max_depth": 2}, {"max_leaf_nodes": 6}])
def test_it_grows_scikit_survivals_trees(limit, weights):
    peer = pytest.importorskip("sksurv.ensemble").RandomSurvivalForest
    assert peer().get_params().items() <= RandomSurvivalForest().get_params().items()
    params = {"min_samples_leaf": 15, "max_features": None, "bootstrap": weights is None, **limit}
    pair = [kind(5, random_state=0, **params).fit(X, Y, weights) for kind in (RandomSurvivalForest, peer)]
    for found, expected in zip(*map(answers, pair), strict=True):
        assert_allclose(found, expected, atol=1e-12)
    assert_array_equal(*(model.unique_times_ for model in pair))
    assert_array_equal(*(model.is_event_time_ for model in pair))
    assert pair[0].score(X, Y) == pair[1].score(X, Y)


def test_a_seed_makes_scikit_survivals_draws_also_past_nodes_without_events():
    peer = pytest.importorskip("sksurv.ensemble").RandomSurvivalForest
    y = Y.copy()
    y["event"] &= X[:, 1] > 0
    # With one feature for each node, few cuts tie.
    pair = [kind(5, max_features=1, random_state=0).fit(X, y) for kind in (RandomSurvivalForest, peer)]
    assert_allclose(*(model.predict(X) for model in pair))


def test_whole_weights_are_repeated_rows_and_small_equal_ones_are_none():
    model = RandomSurvivalForest(1, bootstrap=False, min_samples_split=2, min_samples_leaf=1, random_state=0)
    # One column, since a node of one row draws no features, and a node of its repeats does.
    column, counts = X[:, :1], 1 + np.arange(len(X)) % 3
    repeated = clone(model).set_params(max_depth=5).fit(column.repeat(counts, axis=0), Y.repeat(counts))
    assert_array_equal(clone(repeated).fit(column, Y, counts).predict(column), repeated.predict(column))
    assert_array_equal(model.fit(X, Y, np.full(len(X), 2.0**-40)).predict(X), model.fit(X, Y).predict(X))


@pytest.mark.parametrize("method", ["predict_survival_function", "predict_cumulative_hazard_function"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_step_functions_and_chosen_times_read_the_full_array(method, form):
    predict = getattr(
        RandomSurvivalForest(5, random_state=0).fit(form(X), FRAME_Y + np.array([1, 0])), method
    )
    rows, times = form(X[:30]), np.unique(Y["time"] + 1)
    full, functions = predict(rows, return_array=True), predict(rows)
    wanted = [times[7], times[3] + 0.01, times[-1], 0.5, times[7]]
    expected = np.c_[full[:, [7, 3, -1]], np.full(30, "survival" in method), full[:, 7]]
    assert_allclose(predict(rows, times=wanted), expected, atol=1e-14)
    assert_allclose(predict(rows, times=times[7]), full[:, 7], atol=1e-14)
    rows *= 0
    assert functions.shape == (30,) and functions[0].domain == (0, times[-1])
    assert_array_equal(functions[4].x, times)
    assert_array_equal([function.y for function in functions], full)
    assert_array_equal([function(wanted) for function in functions], expected)
    assert functions[2](times[7]) == full[2, 7]
    assert pickle.loads(pickle.dumps(functions))[5] == functions[5] != functions[6]


@pytest.mark.parametrize(
    ("times", "message"),
    [(-1, "not negative"), (1e9, "curves end at"), ([np.nan], "NaN"), ([], "shape"), ("soon", "'soon'")],
)
def test_bad_times_are_refused(forest, times, message):
    with pytest.raises(ValueError, match=message):
        forest.predict_survival_function(X, times=times)
    with pytest.raises(ValueError, match=message):
        forest.predict_survival_function(X)[0](times)


def test_times_in_the_place_of_return_array_are_refused(forest):
    with pytest.raises(ValueError, match="Pass times as times="):
        forest.predict_survival_function(X, [1, 2])


def test_step_functions_do_not_hold_rows_by_times():
    X, y = make_data(3000, 1e-9)
    model = RandomSurvivalForest(2, random_state=0).fit(X, y)
    tracemalloc.start()
    curves = model.predict_survival_function(X)
    values = [weakref.ref(curve.y) for curve in curves]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 3000 * 8 / 20
    assert sum(value() is not None for value in values) == 1  # tracemalloc does not see the core's arrays


def test_curves_are_plotted_with_labels_as_text(forest):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("Agg")
    curves = forest.predict_survival_function(X)[:2]
    ax = curves.plot(["$\\nosuch$", "_b"])
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$\\nosuch$", "_b"]
    for line, curve in zip(ax.lines, curves, strict=True):
        x, y = line.get_data()
        assert_array_equal(y[x.searchsorted(curve.x, "right") - 1], curve.y)
    pyplot.close(ax.figure)


def test_a_raw_frame_gives_the_same_bits_on_any_threads_and_after_saving():
    X, y = make_data(1500)
    frame = pd.DataFrame(
        {"a": np.where(X[:, 1] > 1, np.nan, X[:, 0]), "b": (X[:, 2] * 3).round().astype(str)}
    )
    frame["b"] = "ward " + frame["b"]
    one, many = (RandomSurvivalForest(20, n_jobs=jobs, random_state=0).fit(frame, y) for jobs in (1, 3))
    one.save(file := io.BytesIO())
    for model in many, rforest.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(one)):
        np.testing.assert_equal(answers(model, frame), answers(one, frame))
    row = frame.iloc[7].to_dict()
    assert_array_equal(one.predict_survival_function(row)[0].y, answers(one, frame)[1][7])


def test_levels_are_ordered_by_their_hazard():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 26, 2000)
    frame = pd.DataFrame({"ward": [chr(65 + code) for code in level]})
    y = np.c_[rng.random(2000) < 0.8, rng.exponential(np.where(level % 2, 1, 20))]
    risks = RandomSurvivalForest(10, max_depth=1, random_state=0).fit(frame, y).predict_trees(frame)
    assert (risks[:, level % 2 == 1].min(axis=1) > risks[:, level % 2 == 0].max(axis=1)).all()


def test_out_of_bag_results_use_only_the_other_trees(forest):
    unseen = np.array([~np.isin(np.arange(len(X)), bag) for bag in forest.estimators_samples_])
    assert_allclose(forest.oob_prediction_, np.average(forest.predict_trees(X), axis=0, weights=unseen))
    assert forest.oob_score_ == concordance_index(Y, forest.oob_prediction_) > 0.7
    assert f"{forest.oob_score_:.4f}" in forest._repr_html_()
    for y, scoring in (Y, None), (FRAME_Y, "concordance_index"):
        assert oob_curve(forest, X, y, scoring=scoring).scores[-1] == forest.oob_score_
    with pytest.raises(ValueError, match="y is not what fit saw"):
        oob_curve(forest, X, FRAME_Y * [2, 1])
    own = clone(forest).set_params(oob_score=lambda y, risk: y["time"][y["event"]].sum()).fit(X, FRAME_Y)
    assert own.oob_score_ == Y["time"][Y["event"]].sum()


def test_trees_and_explanations_describe_the_risk_score(forest):
    risk, explained, tree = forest.predict(X), shap_values(forest, X), forest.estimators_[0]
    assert_allclose(explained.base_values + explained.values.sum(axis=1), risk)
    assert_allclose(np.mean([tree.predict(X) for tree in forest], axis=0), risk)
    assert tree.tree_.impurity[0] == pytest.approx(tree.predict(X[forest.estimators_samples_[0]]).var())
    assert forest.feature_importances_.argmax() == 0 and forest.feature_importances_.sum() == pytest.approx(1)
    assert "feature_0" in export_text(tree)
    with pytest.raises(ValueError, match="no estimator like RandomSurvivalForest"):
        forest.to_sklearn()


@either_y
def test_searches_score_as_separate_fits_do(y):
    model, grid = (
        RandomSurvivalForest(random_state=0),
        {"n_estimators": [3, 6], "max_leaf_nodes": [4, 9, None]},
    )
    found, expected = (module.GridSearchCV(model, grid, cv=3).fit(X, y) for module in (ours, theirs))
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (found, expected)))
    assert found.score(X, y) == expected.score(X, y)
    pipeline = make_pipeline(StandardScaler(), found.best_estimator_)
    assert_array_equal(*(module.cross_val_score(pipeline, X, y) for module in (ours, theirs)))
    with pytest.raises(ValueError, match="could not be scored"):
        ours.cross_val_score(found.best_estimator_, X, y, scoring="r2")


@either_y
def test_out_of_bag_search_and_permutation_importance(forest, y):
    search = ours.GridSearchCV(forest, {"n_estimators": [30]}, cv="oob").fit(X, y)
    assert search.best_score_ == forest.oob_score_
    assert permutation_importance(forest, X, y, n_repeats=1, random_state=0).importances_mean.argmax() == 0


def test_a_warm_start_is_one_longer_fit(forest):
    model = RandomSurvivalForest(10, warm_start=True, random_state=0).fit(X, Y)
    np.testing.assert_equal(answers(model.set_params(n_estimators=30).fit(X, FRAME_Y)), answers(forest))
    with pytest.raises(ValueError, match="can only warm-start on the X and y"):
        model.set_params(n_estimators=31).fit(X[1:], Y[1:])


def test_without_leaf_rows_there_are_risks_but_no_curves(forest):
    lean, cut = clone(forest).set_params(low_memory=True).fit(X, Y), clone(forest).fit(X, Y)
    assert_array_equal(lean.predict(X), forest.predict(X))
    with pytest.raises(NotImplementedError, match="low_memory=False"):
        lean.predict_survival_function(X)
    cut.estimators_ = cut.estimators_[:3]
    assert_array_equal(cut.unique_times_, lean.unique_times_)
    with pytest.raises(ValueError, match="estimators_ is assigned"):
        cut.predict_survival_function(X)


def test_damaged_leaf_rows_are_an_error_or_some_curve(forest):
    fitted, rng, refused = forest._fitted, np.random.default_rng(0), 0
    for turn in range(60):
        arrays = fitted.leaf_rows.arrays()
        damaged = arrays[turn % 3].reshape(-1)
        damaged[rng.integers(0, len(damaged), 3)] = rng.choice([0, 7, 2**32 - 1])
        rows = _core.LeafRows.from_arrays(fitted.forest, *arrays)
        try:
            assert np.isfinite(rows.curves(X, 1, np.uint32([9, 3, 0]), False)).all()
        except ValueError as error:
            assert "do not fit its trees" in str(error)
            refused += 1
    assert 0 < refused < 60


@pytest.mark.parametrize("times", [[], [2.0, 1.0], [-1.0, 1.0], [1.0, np.nan], [1.0, 2.0, 3.0]])
def test_a_damaged_timeline_is_refused(times):
    model = RandomSurvivalForest(1).fit([[0], [1]], [(True, 1), (True, 2)])
    object.__setattr__(model._fitted, "timeline", model._fitted.timeline._replace(times=np.array(times)))
    with pytest.raises(ValueError, match="do not match its timeline"):
        pickle.loads(pickle.dumps(model))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX signals")
def test_ctrl_c_stops_a_fit(run_script):
    # The fit would take far longer than the script is given.
    code = """
        import os, signal, threading
        import numpy as np
        import rforest

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((200_000, 2))
        y = np.c_[np.ones(len(X)), 2 + X[:, 0]]
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            rforest.RandomSurvivalForest(20_000).fit(X, y)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_script(code) == "stopped"

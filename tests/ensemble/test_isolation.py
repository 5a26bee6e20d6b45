"""Isolation forests: labels, attributes, saving, explaining and bad input."""

import io
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import make_table
from scipy import sparse

import rforest
from rforest import IsolationForest, _core
from rforest.exceptions import InvalidParameterError, NotFittedError
from rforest.inspection import shap_values
from rforest.model_selection import GridSearchCV
from rforest.tree import export_text

X = make_table(600, missing=0.1)[0]


def orders(n_rows=3000, seed=0):
    """Three colours that are equally common and a rare one, an id, and gaps."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    frame["colour"] = rng.choice(["blue", "green", "mauve", "red"], n_rows, p=[0.332, 0.332, 0.004, 0.332])
    frame["id"] = [f"order-{seed}-{row}" for row in range(n_rows)]
    frame.loc[::17, "b"] = np.nan
    frame.loc[::19, "colour"] = None
    return frame


@pytest.fixture(scope="module")
def model():
    return IsolationForest(random_state=0).fit(orders())


def reloaded(model):
    file = io.BytesIO()
    model.save(file)
    return rforest.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("dtype", [object, "category", pd.CategoricalDtype(ordered=True)])
@pytest.mark.filterwarnings("error")
def test_a_rare_label_is_odder_than_a_common_one_and_an_unseen_one_odder_still(dtype):
    model, new = IsolationForest(random_state=0).fit(orders().astype({"colour": dtype})), orders(200, 1)
    blue, green, red, rare, unseen = (
        model.score_samples(new.assign(colour=colour)) for colour in ("blue", "green", "red", "mauve", "teal")
    )
    assert (rare < np.min([blue, green, red], axis=0)).all()
    assert (unseen < rare).all() and (unseen < model.offset_).all()


def test_a_column_of_one_label_still_notices_another():
    frame = orders().assign(colour="red")
    model = IsolationForest(random_state=0).fit(frame)
    assert (model.score_samples(frame.assign(colour="teal")) < model.score_samples(frame)).all()


def test_ids_change_no_score_even_if_some_repeat():
    frame = orders()
    frame.loc[:99, "id"] = [f"twice-{row // 2}" for row in range(100)]
    model = IsolationForest(random_state=0).fit(frame)
    assert_array_equal(model.score_samples(frame.assign(id="new")), model.score_samples(frame))


def test_one_off_misspellings_are_not_taken_for_ids():
    frame = orders()
    frame.loc[:29, "colour"] = [f"r{'e' * (row + 2)}d" for row in range(30)]
    model = IsolationForest(random_state=0).fit(frame)
    assert (model.score_samples(frame[:30]) < model.score_samples(frame[:30].assign(colour="red"))).all()


def test_weights_decide_which_label_is_rare():
    frame = orders()
    model = IsolationForest(random_state=0).fit(
        frame, sample_weight=np.where(frame.colour == "red", 0.002, 1)
    )
    red, blue = (model.score_samples(frame[:100].assign(colour=colour)) for colour in ("red", "blue"))
    assert (red < blue).all()


def test_numbers_can_be_listed_as_labels():
    codes = np.random.default_rng(0).choice([1.0, 3.0], (1000, 1))
    model = IsolationForest(categorical_features=[0], random_state=0).fit(codes)
    scores = model.score_samples([[1], [2], [3]])
    assert scores[1] < scores[[0, 2]].min() - 0.2 and set(codes.flat) == {1, 3}


def test_a_warm_start_on_a_frame_gives_the_forest_of_one_fit(model):
    warm = IsolationForest(n_estimators=40, warm_start=True, random_state=0).fit(frame := orders())
    first = warm.estimators_[0]
    assert_array_equal(
        warm.set_params(n_estimators=100).fit(frame).score_samples(frame), model.score_samples(frame)
    )
    assert_array_equal(warm.estimators_samples_, model.estimators_samples_)
    assert warm.estimators_[0] is first and len(warm.estimators_) == 100
    with pytest.warns(UserWarning, match="does not fit new trees"):
        warm.fit(frame)
    with pytest.raises(ValueError, match="n_estimators=5 must be at least the 100"):
        warm.set_params(n_estimators=5).fit(frame)
    assert not hasattr(warm.set_params(n_estimators=101).fit(frame[:500]), "estimators_samples_")


def test_one_dict_scores_as_its_row(model):
    frame = orders(30, 1).assign(colour=["red", "teal", None] * 10)
    assert_array_equal(
        [model.score_samples(row)[0] for row in frame.to_dict("records")], model.score_samples(frame)
    )


def test_shap_values_add_up_to_the_path_length_and_blame_the_odd_column(model):
    rows = orders(20, 1).assign(a=0.0, b=0.0, c=0.0, colour="teal")
    shap = shap_values(model, rows)
    paths = shap.base_values + shap.values.sum(axis=1)
    assert_allclose(paths, np.mean([tree.predict(rows) for tree in model], axis=0))
    assert_allclose(-(2 ** (-paths / _core.average_path_length(256))), model.score_samples(rows))
    assert (shap.values.argmin(axis=1) == 3).all() and not shap.values[:, 4].any()


def test_trees_and_the_card_can_be_read(model):
    assert any("colour" in export_text(tree) for tree in model[:5])
    assert "IsolationForest" in model._repr_html_() and "importance" not in model._repr_html_()
    assert not hasattr(model, "feature_importances_")
    with pytest.raises(ValueError, match="sample size and offset"):
        model.estimators_ = model.estimators_[:2]


@pytest.mark.parametrize("copy", [reloaded, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_saved_model_is_the_same(copy):
    frame = orders(500)
    model = IsolationForest(n_estimators=20, contamination=0.1, max_features=3, random_state=0)
    again = copy(model.fit(frame, sample_weight=np.arange(500)))
    assert_array_equal(again.decision_function(orders(50, 1)), model.decision_function(orders(50, 1)))
    for name in "offset_", "max_samples_", "estimators_samples_", "estimators_features_":
        assert_array_equal(getattr(again, name), getattr(model, name))


@pytest.mark.parametrize(
    "damage", [{"offset": float("nan")}, {"typical_path": -1.0}, {"typical_path": "1"}, {"max_samples": -1}]
)
def test_a_damaged_record_is_refused(damage):
    model = IsolationForest(n_estimators=2).fit(X)
    object.__setattr__(model._fitted, "isolation", model._fitted.isolation._replace(**damage))
    with pytest.raises(ValueError, match="damaged"):
        reloaded(model)


def test_the_offset_can_be_moved():
    model = IsolationForest(random_state=0).fit(X)
    model.offset_ = np.quantile(model.score_samples(X), 0.25)
    assert (reloaded(model).predict(X) == -1).mean() == 0.25
    with pytest.raises(ValueError, match="offset_ must be a number; got 'low'"):
        model.offset_ = "low"


def test_threads_instructions_and_layout_change_no_bit():
    def scores(X, n_jobs=1):
        return IsolationForest(random_state=0, max_features=0.8, n_jobs=n_jobs).fit(X).score_samples(X)

    table = make_table(3000, missing=0.1, zeros=0.6)[0]
    expected = scores(table)
    for other in np.asfortranarray(table), sparse.csr_array(table), pd.DataFrame(table):
        assert_array_equal(scores(other, 3), expected)
    try:
        for name in _core.instruction_sets():
            _core.force(name)
            assert_array_equal(scores(table), expected)
    finally:
        _core.force()


@pytest.mark.parametrize(
    "values", [1e-12 * np.arange(100), 1.7e9 + np.arange(100) / 100, 1e300 * np.arange(100)]
)
def test_any_scale_and_offset_will_do(values):
    column = np.append(values, values[-1] + 5 * np.ptp(values))[:, None]
    assert IsolationForest(random_state=0).fit(column).score_samples(column).argmin() == 100


def test_infinities_are_odd():
    column = np.append(np.arange(100.0), [np.inf, -np.inf])[:, None]
    assert set(IsolationForest(random_state=0).fit(column).score_samples(column).argsort()[:2]) == {100, 101}


@pytest.mark.parametrize("n_rows", [1, 2, 3, 77, 256, 300])
def test_identical_rows_are_no_outliers(n_rows):
    for n_estimators in 7, 100, 333:
        model = IsolationForest(n_estimators=n_estimators).fit(np.ones((n_rows, 2)))
        assert model.predict([[1, 1], [5, 5]]).tolist() == [1, 1]


def test_a_fit_reads_only_the_samples():
    # Half a billion rows of a thousand columns, all in the same memory.
    table = np.broadcast_to(np.arange(1000.0), (500_000_000, 1000))
    assert IsolationForest(n_estimators=2, random_state=0).fit(table).predict(table[:1]) == 1


def test_a_sample_holds_no_row_without_weight():
    weights = np.arange(600) % 10 == 0
    model = IsolationForest(n_estimators=3, random_state=0).fit(X, sample_weight=weights)
    assert model.max_samples_ == 60
    assert_array_equal(np.sort(model.estimators_samples_), [np.flatnonzero(weights)] * 3)


@pytest.mark.parametrize(
    "params", [{"contamination": 0.6}, {"max_samples": 1.5}, {"max_samples": None}, {"max_features": "sqrt"}]
)
def test_bad_parameters_are_named(params):
    with pytest.raises(InvalidParameterError, match=next(iter(params))):
        IsolationForest(**params).fit(X)


def test_other_bad_calls():
    with pytest.raises(ValueError, match="max_features=9 is more than the 8"):
        IsolationForest(max_features=9).fit(X)
    with pytest.raises(ValueError, match="sample_weight"):
        IsolationForest().fit(X, sample_weight=np.zeros(600))
    with pytest.raises(NotFittedError):
        IsolationForest().predict(X)


def test_a_search_can_score_against_known_outliers():
    odd = np.arange(600) % 20 == 0
    search = GridSearchCV(IsolationForest(random_state=0), {"max_samples": [1, 100]}, scoring="roc_auc")
    search.fit(X + 5 * odd[:, None], np.where(odd, -1, 1))
    assert search.best_params_ == {"max_samples": 100} and search.best_score_ > 0.99


def test_verbose_counts_the_trees(capsys):
    IsolationForest(n_estimators=7, verbose=1).fit(X)
    assert "7/7" in capsys.readouterr().err


def test_dask_predicts_but_does_not_fit(model):
    dd = pytest.importorskip("dask.dataframe")
    frame = orders(100, 1)
    lazy = rforest.dask.predict(model, dd.from_pandas(frame, npartitions=3))
    assert_array_equal(lazy.compute(scheduler="synchronous"), model.predict(frame))
    with pytest.raises(ValueError, match="a cluster would gain nothing"):
        rforest.dask.fit(IsolationForest(), X, None, client=object())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX signals")
def test_ctrl_c_stops_a_fit_and_keeps_the_earlier_model(run_script):
    code = """
        import os, signal, threading
        import numpy as np
        import rforest

        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = rforest.IsolationForest(max_samples=1.0, n_estimators=2).fit([[0], [1]])
        X = np.broadcast_to(np.arange(10_000.0), (1_000_000, 10_000))
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.set_params(n_estimators=1000).fit(X)
        except KeyboardInterrupt:
            print(len(model), model.max_samples_)
    """
    assert run_script(code) == "2 2"


def test_there_is_nothing_out_of_bag(model):
    with pytest.raises(AttributeError, match="no target"):
        _ = model.oob_score_
    with pytest.raises(TypeError, match="no target"):
        rforest.inspection.oob_permutation_importance(model, None, None)

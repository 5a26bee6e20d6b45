"""Isolation forests give scikit-learn's scores for the same seed, and convert both ways."""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from oracle import make_table, needs_1_10
from scipy import sparse
from sklearn.base import is_outlier_detector
from sklearn.utils.estimator_checks import parametrize_with_checks

import rforest

KINDS = rforest.IsolationForest, sklearn.ensemble.IsolationForest
X, NEW = make_table(700)[0], make_table(200, seed=1, missing=0.1)[0]


def fit_both(X, sample_weight=None, **params):
    params = {"n_estimators": 8, "random_state": 0, **params}
    return [kind(**params).fit(X, sample_weight=sample_weight) for kind in KINDS]


def assert_same_scores(ours, theirs, X=NEW):
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=1e-13)
    assert_allclose(ours.offset_, theirs.offset_, rtol=1e-13)
    assert ours.max_samples_ == theirs.max_samples_


def assert_same_model(ours, theirs, X=NEW):
    assert_same_scores(ours, theirs, X)
    assert_array_equal(ours.estimators_samples_, theirs.estimators_samples_)
    assert_array_equal(ours.estimators_features_, theirs.estimators_features_)
    for mine, other in zip(ours, theirs, strict=True):
        assert (mine.random_state, mine.max_depth) == (other.random_state, other.max_depth)
        assert_array_equal(mine.tree_.threshold, other.tree_.threshold)


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("max_samples", ["auto", 1, 2, 7, 8, 0.3, 693, 699, 1.0])
def test_every_way_to_draw_rows(max_samples, bootstrap):
    assert_same_model(*fit_both(X, max_samples=max_samples, bootstrap=bootstrap, contamination=0.1))


@pytest.mark.parametrize("max_features", [1, 3, 0.5, 298, 1.0])
def test_every_way_to_draw_columns(max_features):
    wide = np.hstack([make_table(100, seed)[0] for seed in range(38)])[:, :300]
    assert_same_model(*fit_both(wide, max_features=max_features), wide)


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("max_samples", [20, 256, 466])
@pytest.mark.parametrize("weights", [np.arange(700) % 3, np.arange(700.0) ** 4, 0.7 ** np.arange(700.0)])
def test_weights(weights, max_samples, bootstrap):
    assert_same_model(*fit_both(X, weights, max_samples=max_samples, bootstrap=bootstrap, max_features=0.7))


@needs_1_10("draws the side of missing values last in random splits")
@pytest.mark.parametrize("missing", [0.05, 0.6, 1.0])
@pytest.mark.parametrize("params", [{}, {"bootstrap": True, "max_features": 3, "contamination": 0.2}])
def test_missing_values(missing, params):
    assert_same_model(*fit_both(make_table(700, missing=missing)[0], **params))


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("zeros", [0.3, 0.97])
def test_sparse_input(layout, zeros):
    table = layout(make_table(700, zeros=zeros)[0])
    assert_same_model(*fit_both(table, max_features=6, contamination=0.1), table)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.int16, np.uint8, bool])
def test_a_long_table_of_any_type(dtype):
    table = (np.random.default_rng(0).exponential(3, (30_000, 4))).astype(dtype)
    assert_same_model(*fit_both(table), table[:500])


@pytest.mark.parametrize("n_rows", [700, 30_000, 31_200])
@pytest.mark.parametrize("generator", [np.random.MT19937, np.random.PCG64])
def test_a_shared_generator_is_left_in_the_same_state(n_rows, generator):
    table, models, after = make_table(n_rows)[0], [], []
    for kind in KINDS:
        (random := np.random.RandomState(generator(1))).normal()
        models.append(kind(n_estimators=3, random_state=random).fit(table))
        after.append(random.normal(size=3))
    assert_same_model(*models)
    assert_array_equal(*after)


def test_numpys_global_seed():
    table, models = make_table(30_000)[0], []
    for kind in KINDS:
        np.random.seed(3)
        models.append(kind(n_estimators=3).fit(table))
    assert_same_model(*models)


@pytest.mark.parametrize("seed", [int, np.random.RandomState])
def test_warm_starts_on_other_rows(seed):
    models = [
        kind(n_estimators=3, warm_start=True, contamination=0.1, random_state=seed(4)) for kind in KINDS
    ]
    for model in models:
        model.fit(X).set_params(n_estimators=5).fit(X).set_params(n_estimators=9).fit(X[:150])
    assert_same_scores(*models)


@pytest.mark.parametrize("params", [{}, {"max_features": 3, "bootstrap": True, "contamination": 0.1}])
def test_conversion_both_ways(params):
    frame, new = (pd.DataFrame(table).add_prefix("x") for table in (X, NEW))
    ours, theirs = fit_both(frame, np.arange(700), **params)
    assert_same_model(rforest.from_sklearn(theirs), theirs, new)
    assert_same_scores(exported := ours.to_sklearn(), theirs, new)
    assert exported.get_params() == theirs.get_params()
    assert_same_model(ours, exported.fit(frame, sample_weight=np.arange(700)), new)


def test_shap_values_are_those_of_the_shap_package():
    shap = pytest.importorskip("shap")
    ours, theirs = fit_both(X := make_table(700)[0].astype(np.float32))
    expected = shap.TreeExplainer(theirs).shap_values(X[:20])
    for model in ours, rforest.from_sklearn(theirs):
        assert_allclose(rforest.inspection.shap_values(model, X[:20]).values, expected, atol=1e-9)


def test_labels_cannot_be_exported():
    model = rforest.IsolationForest(n_estimators=2).fit(pd.DataFrame({"town": ["a", "a", "b", "b"]}))
    with pytest.raises(ValueError, match="column 'town' is of kind 'category'"):
        model.to_sklearn()


def checks_that_scikit_learn_fails_too(estimator):
    names = (f"check_sample_weight_equivalence_on_{layout}_data" for layout in ("dense", "sparse"))
    return dict.fromkeys(names, "a weight is not the same random draw as a repeated row")


@parametrize_with_checks(
    [rforest.IsolationForest(n_estimators=5)], expected_failed_checks=checks_that_scikit_learn_fails_too
)
def test_scikit_learns_checks(estimator, check):
    assert is_outlier_detector(estimator)
    check(estimator)

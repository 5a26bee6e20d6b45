"""With whole-number weights, classification grows scikit-learn's trees node for node."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_same_trees, assert_same_up_to_ties, fit_both, make_classes, needs_1_10, small

TREES = ["DecisionTreeClassifier", "ExtraTreeClassifier"]
FORESTS = ["RandomForestClassifier", "ExtraTreesClassifier"]
OPTIONS = [
    {},
    {"criterion": "entropy"},
    {"criterion": "log_loss", "max_features": 3},
    {"max_depth": 4},
    {"min_samples_split": 11},
    {"min_samples_split": 0.07},
    {"min_samples_leaf": 6},
    {"min_samples_leaf": 0.021},
    {"min_weight_fraction_leaf": 0.03},
    {"max_features": None},
    {"max_features": 1},
    {"max_features": "log2"},
    {"max_features": 0.6},
    {"max_features": 50},
    {"max_leaf_nodes": 17},
    {"max_leaf_nodes": 1000},
    {"max_leaf_nodes": 25, "max_depth": 4, "min_samples_leaf": 3},
    {"min_impurity_decrease": 0.0041},
    {"ccp_alpha": 0.0061},
    {"ccp_alpha": 0.0043, "max_leaf_nodes": 30},
    {"class_weight": {0: 3, 2: 2}},
]


@pytest.mark.parametrize(("seed", "missing"), [(0, 0.0), (1, 0.2)])
@pytest.mark.parametrize("params", OPTIONS, ids=str)
@pytest.mark.parametrize("name", TREES + FORESTS)
def test_every_option(name, params, seed, missing):
    X, y = make_classes(seed=seed, missing=missing)
    assert_same_trees(*fit_both(name, X, y, random_state=seed, **params))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(2, 2), (9, 2), (70, 2), (4000, 2), (2500, 7), (1500, 90)])
@pytest.mark.parametrize("name", FORESTS)
def test_sizes_and_class_counts(name, n_rows, n_classes, criterion):
    X, y = make_classes(n_rows, n_classes=n_classes, missing=0.05)
    assert_same_trees(*fit_both(name, X, y, n_estimators=2, criterion=criterion))


@pytest.mark.parametrize("missing", [0.0, 0.1])
@pytest.mark.parametrize("name", TREES + FORESTS)
def test_whole_weights_with_zeros(name, missing):
    X, y = make_classes(missing=missing)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    assert_same_trees(*fit_both(name, X, y, weights, min_samples_leaf=2, min_weight_fraction_leaf=0.01))


@pytest.mark.parametrize(
    "params",
    [{"max_samples": 40}, {"max_samples": 0.37}, {"max_samples": 1.5}, {"class_weight": "balanced"}],
    ids=str,
)
@pytest.mark.parametrize("name", FORESTS)
def test_bootstrap_draws(name, params):
    ours, theirs = fit_both(name, *make_classes(), bootstrap=True, **params)
    assert_same_trees(ours, theirs)
    assert_array_equal(ours.estimators_samples_, theirs.estimators_samples_)
    assert [tree.random_state for tree in ours] == [tree.random_state for tree in theirs]


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.3, 1: 1.7}], ids=str)
def test_fractional_weights_only_steer_the_bootstrap(class_weight):
    X, y = make_classes()
    weights = np.random.default_rng(2).random(len(y))
    assert_same_trees(*fit_both("RandomForestClassifier", X, y, weights, class_weight=class_weight))


@pytest.mark.parametrize(
    ("name", "class_weight"),
    [
        ("DecisionTreeClassifier", None),
        ("DecisionTreeClassifier", "balanced"),
        ("ExtraTreesClassifier", "balanced"),
        ("ExtraTreesClassifier", "balanced_subsample"),
        ("RandomForestClassifier", "balanced_subsample"),
    ],
)
def test_fractional_tree_weights_agree_up_to_ties(name, class_weight):
    X, y = make_classes(600)
    weights = 0.1 + np.random.default_rng(2).random(len(y))
    models = fit_both(name, X, y, weights, class_weight=class_weight, min_samples_leaf=25, max_depth=3)
    assert assert_same_up_to_ties(*models) > 8


@pytest.mark.parametrize("container", [sp.csr_array, sp.csc_matrix, sp.coo_array])
@pytest.mark.parametrize("name", TREES + FORESTS)
def test_sparse_input(name, container):
    X, y = make_classes(zeros=0.7)
    ours, theirs = fit_both(name, container(X), y)
    assert_same_trees(ours, theirs)
    assert_array_equal(ours.apply(container(X)), theirs.apply(X))


@pytest.mark.parametrize(
    "params", [{}, {"criterion": "entropy"}, {"class_weight": [{0: 2}, {1: 3}]}], ids=str
)
@pytest.mark.parametrize("missing", [0.0, 0.1])
@pytest.mark.parametrize("name", TREES + FORESTS)
def test_several_outputs(name, missing, params):
    X, y = make_classes(missing=missing)
    Y = np.column_stack([y, X[:, 1] > 0.2])
    ours, theirs = fit_both(name, X, Y, **params)
    assert_same_trees(ours, theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for mine, other in zip(ours.predict_proba(X), theirs.predict_proba(X), strict=True):
        assert_allclose(mine, other, rtol=1e-14)


@pytest.mark.parametrize("params", [{}, {"max_leaf_nodes": 20}], ids=str)
@pytest.mark.parametrize("missing", [0.0, 0.15])
@pytest.mark.parametrize("name", TREES + FORESTS)
def test_monotonic_constraints(name, missing, params):
    X, y = make_classes(n_classes=2, missing=missing)
    assert_same_trees(*fit_both(name, X, y, monotonic_cst=[1, 0, 0, 1, -1, 0, -1, 0], **params))


@pytest.mark.parametrize("name", TREES + FORESTS)
def test_random_state_objects_and_the_global_generator(name):
    X, y = make_classes(80)
    sources = np.random.RandomState(5), np.random.RandomState(5)
    ours = small(name, random_state=sources[0]).fit(X, y)
    assert_same_trees(ours, small(name, "sklearn", random_state=sources[1]).fit(X, y))
    assert sources[0].rand() == sources[1].rand()
    np.random.seed(5)
    assert_same_trees(small(name, random_state=None).fit(X, y), ours)
    assert_same_trees(*fit_both(name, X, y, random_state=2**32 - 1))


@pytest.mark.parametrize("name", TREES + FORESTS)
def test_methods_and_attributes(name):
    X, y = make_classes()
    ours, theirs = fit_both(name, X, np.array(["low", "mid", "high"])[y], min_samples_leaf=3)
    # Two decimals more than the training data has: many rows fall exactly on a threshold.
    query = np.vstack([make_classes(seed=9, missing=0.2)[0], (X[1:] + X[:-1]) / 2])
    assert_array_equal(ours.apply(query), theirs.apply(query))
    assert_array_equal(ours.predict(query), theirs.predict(query))
    assert_array_equal(ours.predict_proba(query), theirs.predict_proba(query))
    with np.errstate(divide="ignore"):
        assert_array_equal(ours.predict_log_proba(query), theirs.predict_log_proba(query))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-7)
    for attribute in "classes_", "n_classes_", "n_features_in_", "n_outputs_":
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute))
    paths = ours.decision_path(query), theirs.decision_path(query)
    if name in FORESTS:
        assert_array_equal(paths[0][1], paths[1][1])
        paths = paths[0][0], paths[1][0]
    assert_array_equal(paths[0].toarray(), paths[1].toarray())


@needs_1_10("has no categorical columns")
@pytest.mark.parametrize("marks", [None, [3], [4, 3]], ids=str)
@pytest.mark.parametrize("name", TREES + FORESTS)
def test_is_categorical(name, marks):
    ours, theirs = fit_both(name, *make_classes(n_classes=2), categorical_features=marks)
    assert_array_equal(ours.is_categorical_, theirs.is_categorical_, strict=True)


def test_methods_of_the_tree_structure():
    X, y = make_classes()
    X = X.astype(np.float32)
    for target in y, np.column_stack([y, y == 0]):
        ours, theirs = (model.tree_ for model in fit_both(TREES[0], X, target, max_depth=4))
        assert_array_equal(ours.apply(X), theirs.apply(X))
        assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
        assert_array_equal(ours.decision_path(X).toarray(), theirs.decision_path(X).toarray())


@pytest.mark.parametrize("table", ["letter", "h1n1", "adult", "covertype_93k"])
def test_real_tables(data_dir, table):
    frame = pd.read_parquet(data_dir / f"{table}.parquet").sample(8000, random_state=0)
    y = frame.pop("target").to_numpy()
    assert_same_trees(*fit_both("RandomForestClassifier", frame.select_dtypes("number"), y, n_estimators=3))


def test_pruning_path():
    X, y = make_classes()
    ours, theirs = (
        small(TREES[0], library).cost_complexity_pruning_path(X, y) for library in (None, "sklearn")
    )
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    assert_allclose(ours["impurities"], theirs["impurities"], atol=1e-12)
    assert small(TREES[0], ccp_alpha=ours.ccp_alphas[-1]).fit(X, y).get_n_leaves() == 1


def test_out_of_bag():
    X, y = make_classes(120, n_classes=2, missing=0.1)
    for target in y, np.column_stack([y, X[:, 1] > 0]):
        ours, theirs = fit_both("RandomForestClassifier", X, target, n_estimators=25, oob_score=True)
        assert_allclose(ours.oob_decision_function_, theirs.oob_decision_function_, rtol=1e-14)
        assert ours.oob_score_ == theirs.oob_score_

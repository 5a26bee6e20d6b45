"""Regression grows scikit-learn's trees up to the first tie, and every split is a best one."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_same_up_to_ties, count_nodes, fit_both, make_table, small

NAMES = ["DecisionTreeRegressor", "ExtraTreeRegressor", "RandomForestRegressor", "ExtraTreesRegressor"]
CRITERIA = ["squared_error", "absolute_error", "poisson"]
OPTIONS = [
    {},
    {"max_features": "sqrt"},
    {"max_depth": 3},
    {"min_weight_fraction_leaf": 0.06},
    {"max_leaf_nodes": 12},
    {"min_impurity_decrease": 0.01},
    {"ccp_alpha": 0.01},
    {"monotonic_cst": [1, 0, 0, 1, -1, 0, -1, 0]},
]


def positive_table(n_rows=400, seed=0, **options):
    X, signal = make_table(n_rows, seed, **options)
    return X, signal - signal.min()


def least_share(name, criterion, params):
    """The share of scikit-learn's nodes that must agree before a tie ends the comparison of a tree."""
    if criterion != "absolute_error":
        return 1.0
    # Absolute error is flat between two middle targets, so neighbouring cuts often tie, even in large nodes.
    if name.startswith("Extra"):
        return 0.9
    return 0.4 if "monotonic_cst" in params else 0.6


@pytest.mark.parametrize("missing", [0.0, 0.15])
@pytest.mark.parametrize("params", OPTIONS, ids=str)
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("name", NAMES)
def test_every_option(name, criterion, params, missing):
    agreed = total = 0
    for seed, weighted in (0, False), (1, False), (2, True):
        X, y = positive_table(seed=seed, missing=missing)
        weights = 0.2 + np.random.default_rng(seed).random(len(y)) if weighted else None
        # Ties are rare in large nodes.
        models = fit_both(name, X, y, weights, criterion=criterion, min_samples_leaf=12, **params)
        agreed += assert_same_up_to_ties(*models)
        total += count_nodes(models[1])
    assert agreed > 3
    assert agreed / total >= least_share(name, criterion, params)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("name", NAMES)
def test_several_outputs_on_sparse_input(name, criterion):
    X, y = positive_table(zeros=0.5)
    Y = np.column_stack([y, np.abs(X[:, 1]) + np.random.default_rng(0).random(len(y))])
    ours, theirs = fit_both(name, sp.csr_array(X), Y, criterion=criterion, min_samples_leaf=15)
    assert assert_same_up_to_ties(ours, theirs) == count_nodes(theirs) > 3
    assert ours.predict(X).shape == Y.shape


def loss(criterion, y, weights):
    if criterion == "absolute_error":
        return (np.abs(y[:, None] - y) @ weights).min()
    mean = np.average(y, weights=weights)
    if criterion == "squared_error":
        return weights @ (y - mean) ** 2
    return weights @ (y * np.log(y / mean))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_split_is_a_best_one(criterion, weighted):
    X, y = positive_table(70, missing=0.15)
    X, y = X[:, :5], y + 0.5
    weights = 0.2 + np.random.default_rng(0).random(len(y)) if weighted else np.ones(len(y))
    model = small("DecisionTreeRegressor", criterion=criterion).fit(X, y, sample_weight=weights)
    tree, reached = model.tree_, model.decision_path(X).toarray().T.astype(bool)

    def total(*sides):
        return sum(loss(criterion, y[side], weights[side]) for side in sides)

    assert tree.n_leaves == len(y)
    for node in np.flatnonzero(tree.children_left >= 0):
        rows = reached[node]
        lefts = [
            rows & ((column <= cut) | (np.isnan(column) & missing_left))
            for column in X.T
            for cut in np.unique(column[rows])
            for missing_left in (False, True)
        ]
        best = min(total(left, rows & ~left) for left in lefts if 0 < left.sum() < rows.sum())
        chosen = total(reached[tree.children_left[node]], reached[tree.children_right[node]])
        assert chosen == pytest.approx(best, abs=1e-9)


def test_predictions_importances_and_out_of_bag():
    X, y = make_table(500)
    ours, theirs = fit_both(
        "RandomForestRegressor", X, y, n_estimators=25, min_samples_leaf=30, oob_score=True
    )
    query = make_table(seed=5, missing=0.2)[0]
    assert_allclose(ours.predict(query), theirs.predict(query), rtol=1e-11)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-7)
    assert_allclose(ours.oob_prediction_, theirs.oob_prediction_, rtol=1e-11)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_)
    assert ours.score(X, y, np.abs(y)) == pytest.approx(theirs.score(X, y, np.abs(y)))
    for normalize in True, False:
        mine, other = (model[0].tree_.compute_feature_importances(normalize) for model in (ours, theirs))
        assert_allclose(mine, other, atol=1e-12)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_pruning_path(criterion):
    X, y = positive_table()
    weights = 0.2 + np.random.default_rng(0).random(len(y))
    ours, theirs = (
        small(NAMES[0], library, criterion=criterion, min_samples_leaf=25).cost_complexity_pruning_path(
            X, y, weights
        )
        for library in (None, "sklearn")
    )
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-10)
    assert_allclose(ours.impurities, theirs.impurities, atol=1e-10)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("name", NAMES)
def test_constrained_predictions_are_monotonic(name, criterion):
    X, y = positive_table()
    model = small(name, criterion=criterion, monotonic_cst={0: 1, 2: -1}).fit(X, y)
    for column, direction in (0, 1), (2, -1):
        moved = X.copy()
        moved[:, column] += 0.5
        change = direction * (model.predict(moved) - model.predict(X))
        assert change.min() >= -1e-12
    assert model.score(X, y) > 0.2


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_constraints_by_name_ignore_their_order(container):
    X, y = make_table()
    frame = pd.DataFrame(X[:, :2], columns=["age", "dose"])
    named = small(NAMES[0], monotonic_cst=container({"dose": -1, "age": 1})).fit(frame, y)
    assert_array_equal(
        named.predict(frame), small(NAMES[0], monotonic_cst=[1, -1]).fit(frame, y).predict(frame)
    )


def test_embedding_of_missing_values():
    X, _ = make_table(missing=0.2)
    ours, theirs = fit_both("RandomTreesEmbedding", X, None)
    assert_array_equal(ours.transform(X).toarray(), theirs.transform(X).toarray())


@pytest.mark.parametrize("sparse_output", [True, False])
def test_embedding(sparse_output):
    X, _ = make_table()
    params = {"sparse_output": sparse_output, "max_depth": 4}
    ours, theirs = (small("RandomTreesEmbedding", library, **params) for library in (None, "sklearn"))
    mine, other = ours.fit_transform(X), theirs.fit_transform(X)
    assert type(mine) is type(other)
    assert_array_equal(sp.csr_array(mine).toarray(), sp.csr_array(other).toarray())
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())

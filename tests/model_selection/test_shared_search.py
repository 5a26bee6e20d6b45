"""A search that shares work gives, bit for bit, the scores of separate fits."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn import metrics as reference

from rforest import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    _core,
    metrics,
)
from rforest.base import clone, is_classifier
from rforest.model_selection import GridSearchCV, GroupKFold, GroupShuffleSplit, KFold, ShuffleSplit
from rforest.model_selection._shared import families, growth, scoring

N = 180
rng = np.random.default_rng(0)
X = rng.normal(size=(N, 5)).round(2)
NUMBERS = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=N)
LABELS = np.array(["low", "mid", "high"])[np.digitize(NUMBERS, [-0.5, 0.8])]
WEIGHTS = rng.random(N) * (rng.random(N) > 0.1)
HOLES = np.where(rng.random(X.shape) < 0.1, np.nan, X)
HOLES[60:, 4] = np.nan  # wholly missing in the first fold's training rows
FRAME = pd.DataFrame(HOLES).assign(shop=[f"s{row % 7 + row // 50}" for row in range(N)])

LEAVES = {"max_leaf_nodes": [9, 2, None, 3, 500, 3], "min_samples_leaf": [1, 0.03]}
TREES = {"n_estimators": [7, 1, 3], "max_leaf_nodes": [4, None, 11], "max_features": [1, 1.0]}
OF_LABELS = ["accuracy", "balanced_accuracy", "f1_macro", "recall_weighted"]
OF_NUMBERS = ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"]


def take(data, rows):
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]


def assert_equals_separate_fits(model, grid, X, y, names=None, cv=None, weights=None):
    names = names or (OF_LABELS if is_classifier(model) else OF_NUMBERS)
    splits = cv or list(KFold(3).split(X))
    search = GridSearchCV(model, grid, scoring=names, cv=splits, refit=False, error_score="raise")
    results = search.set_params(return_train_score=True).fit(X, y, sample_weight=weights).cv_results_
    for place, params in enumerate(results["params"]):
        for fold, (train, test) in enumerate(splits):
            train_weights = None if weights is None else weights[train]
            fitted = clone(clone(model).set_params(**params)).fit(take(X, train), y[train], train_weights)
            for side, rows in ("test", test), ("train", train):
                for name in names:
                    given = {} if weights is None else {"sample_weight": weights[rows]}
                    expected = metrics.get_scorer(name)(fitted, take(X, rows), y[rows], **given)
                    assert results[f"split{fold}_{side}_{name}"][place] == expected, (params, fold, name)


pytestmark = pytest.mark.filterwarnings("ignore:.*0/0 for a label")


@pytest.mark.parametrize(
    "data", [X, HOLES, sp.csr_array(np.maximum(X, 0)), FRAME], ids=["dense", "nan", "sparse", "frame"]
)
@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (DecisionTreeClassifier(random_state=0), LEAVES),
        (DecisionTreeRegressor(random_state=0), LEAVES),
        (RandomForestClassifier(random_state=0), TREES),
        (ExtraTreesRegressor(random_state=0), TREES),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_input(model, grid, data):
    assert_equals_separate_fits(model, grid, data, LABELS if is_classifier(model) else NUMBERS)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(ccp_alpha=0.01, class_weight="balanced", criterion="entropy"),
        DecisionTreeRegressor(criterion="absolute_error", min_impurity_decrease=0.005),
        DecisionTreeRegressor(monotonic_cst=[0, 0, 1, 0, 0], min_weight_fraction_leaf=0.02),
        ExtraTreeClassifier(max_depth=4),
        RandomForestClassifier(4, voting="hard", class_weight="balanced_subsample"),
        RandomForestClassifier(sampler=ShuffleSplit(5, train_size=40, random_state=0)),
        RandomForestRegressor(4, bootstrap=False, max_samples=0.5, ccp_alpha=0.02),
    ],
    ids=repr,
)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_any_option(model, weights):
    grid = {"max_leaf_nodes": [2, 5, 30], "random_state": [1, np.random.RandomState(2)]}
    assert_equals_separate_fits(model, grid, X, LABELS if is_classifier(model) else NUMBERS, weights=weights)


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(random_state=0), RandomForestClassifier(3, random_state=0)]
)
def test_any_scorer(model):
    names = ["accuracy", "neg_log_loss", "roc_auc", "f1", "matthews_corrcoef"]
    assert_equals_separate_fits(model, {"max_leaf_nodes": [3, 8]}, X, NUMBERS > 0, names, weights=WEIGHTS)


def test_several_outputs():
    targets = np.c_[NUMBERS, X[:, 3]]
    assert_equals_separate_fits(DecisionTreeRegressor(random_state=0), LEAVES, X, targets)
    assert_equals_separate_fits(RandomForestRegressor(random_state=0), {"n_estimators": [2, 3]}, X, targets)
    forest, names = RandomForestClassifier(random_state=0), ["accuracy", "f1_micro", "roc_auc"]
    assert_equals_separate_fits(forest, {"n_estimators": [2, 3]}, X, (targets > 0).astype(int), names)


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(random_state=0), RandomForestClassifier(3, random_state=0)]
)
@pytest.mark.parametrize("data", [X, sp.csr_array(np.maximum(X, 0))], ids=["dense", "sparse"])
def test_unusual_splits(model, data):
    """Shuffled and repeated training rows, and training rows that lack a class."""
    repeated, lacking = np.random.default_rng(1).integers(0, 120, 150), np.flatnonzero(LABELS[:120] != "high")
    splits = [(repeated, np.arange(120, N)), (lacking, np.arange(120, N))]
    assert_equals_separate_fits(
        clone(model).set_params(class_weight="balanced"), LEAVES, data, LABELS, cv=splits
    )


def test_small_batches(monkeypatch):
    monkeypatch.setattr(families, "LEAVES_AT_ONCE", 40)
    monkeypatch.setattr(growth, "LEAVES_AT_ONCE", 40)
    monkeypatch.setattr(scoring, "_VALUES_AT_ONCE", 2)
    assert_equals_separate_fits(RandomForestClassifier(random_state=0), TREES, X, LABELS, ["accuracy"])
    assert_equals_separate_fits(DecisionTreeRegressor(random_state=0), LEAVES, X, NUMBERS, ["r2"])


def test_columns_are_ranked_once_and_each_family_grows_once(monkeypatch):
    calls, grow = [], _core.grow
    monkeypatch.setattr(_core, "grow", lambda tasks, *rest: calls.append(tasks) or grow(tasks, *rest))
    grid = {"n_estimators": [2, 5], "max_leaf_nodes": range(2, 20), "max_depth": [3, 4]}
    GridSearchCV(RandomForestClassifier(), grid, cv=3, refit=False).fit(pd.DataFrame(X), LABELS)
    (tasks,) = calls
    assert [len(task.bagging.seeds) for task in tasks] == [5] * 6
    assert all(task.table is tasks[0].table for task in tasks)


def test_groups_reach_the_splitter_and_the_sampler():
    groups = np.arange(N) % 15
    model = RandomForestClassifier(sampler=GroupShuffleSplit(4, random_state=0), random_state=0)
    search = GridSearchCV(model, {}, cv=GroupKFold(3)).fit(X, LABELS, groups=groups)
    for fold, (train, test) in enumerate(GroupKFold(3).split(X, groups=groups)):
        expected = (
            clone(model).fit(X[train], LABELS[train], groups=groups[train]).score(X[test], LABELS[test])
        )
        assert search.cv_results_[f"split{fold}_test_score"][0] == expected
    assert_array_equal(search.predict_proba(X), model.fit(X, LABELS, groups=groups).predict_proba(X))


def test_a_subclass_keeps_its_own_predictions():
    class Contrary(DecisionTreeClassifier):
        def predict(self, X):
            return ~super().predict(X)

    assert GridSearchCV(Contrary(), {"max_depth": [1]}).fit(X, X[:, 0] > 0).best_score_ < 0.05


@pytest.mark.filterwarnings("ignore:.*never out of bag")
@pytest.mark.parametrize(
    "data", [HOLES, sp.csr_array(np.maximum(X, 0)), FRAME], ids=["dense", "sparse", "frame"]
)
@pytest.mark.parametrize(("kind", "y"), [(RandomForestClassifier, LABELS), (RandomForestRegressor, NUMBERS)])
def test_out_of_bag_scores_are_those_of_separate_fits(kind, y, data):
    grid = {"n_estimators": [3, 25], "max_leaf_nodes": [4, 12, None]}
    search = GridSearchCV(kind(random_state=0), grid, cv="oob").fit(data, y)
    expected = [
        kind(random_state=0, oob_score=True, **p).fit(data, y).oob_score_
        for p in search.cv_results_["params"]
    ]
    assert_array_equal(search.cv_results_["mean_test_score"], expected)
    assert (search.n_splits_, search.best_score_) == (1, max(expected))


def test_out_of_bag_with_other_scorers():
    model, y = RandomForestClassifier(40, random_state=0, oob_score=True), NUMBERS > 0
    names = {"auc": "roc_auc", "precision": reference.get_scorer("average_precision")}
    results = GridSearchCV(model, {}, cv="oob", scoring=names, refit=False).fit(X, y).cv_results_
    chances = model.fit(X, y).oob_decision_function_[:, 1]
    assert results["mean_test_auc"][0] == pytest.approx(reference.roc_auc_score(y, chances))
    assert results["mean_test_precision"][0] == reference.average_precision_score(y, chances)
    with pytest.raises(ValueError, match="only predict the X"):
        GridSearchCV(model, {}, cv="oob", scoring=lambda model, X, y: model.predict(X * 2).mean()).fit(X, y)
    with pytest.raises(ValueError, match="Out of bag estimation needs"):
        GridSearchCV(ExtraTreesRegressor(), {}, cv="oob").fit(X, NUMBERS)


def test_log_loss_of_a_class_that_a_fold_never_saw():
    y = np.array(["elm", "oak"] * 15 + ["ash"])
    codes = np.unique(y, return_inverse=True)[1][:, None]
    model = RandomForestClassifier(bootstrap=False)
    search = GridSearchCV(
        model, {"n_estimators": [1, 3]}, cv=KFold(3), error_score="raise", scoring="neg_log_loss"
    )
    scores = search.fit(codes, y).cv_results_["split2_test_score"]
    assert scores == pytest.approx([np.log(np.finfo(float).eps) / 10] * 2)

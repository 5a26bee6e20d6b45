"""Figures that well-known tutorials print with scikit-learn, reproduced with rforest alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

from rforest import DecisionTreeClassifier, RandomForestClassifier
from rforest.base import clone
from rforest.metrics import accuracy_score
from rforest.model_selection import (
    GridSearchCV,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_score,
    train_test_split,
)


def moons(n_rows):
    return train_test_split(*make_moons(n_rows, noise=0.4, random_state=42), test_size=0.2, random_state=42)


def hundred_rows_each(X_train):
    return ShuffleSplit(1000, test_size=len(X_train) - 100, random_state=42)


@pytest.mark.parametrize(
    ("n_rows", "unpruned", "leaves", "winner", "mini_trees", "vote"),
    [(10_000, 0.8145, 17, 0.8695, 0.805471, 0.872), (1_000, 0.78, 4, 0.855, 0.817115, 0.85)],
)
def test_moons(n_rows, unpruned, leaves, winner, mini_trees, vote):
    X_train, X_test, y_train, y_test = moons(n_rows)
    assert DecisionTreeClassifier(random_state=42).fit(X_train, y_train).score(X_test, y_test) == unpruned

    grid = {"max_leaf_nodes": range(2, 100), "min_samples_split": [2, 3, 4]}
    search = GridSearchCV(DecisionTreeClassifier(random_state=42), grid, cv=3).fit(X_train, y_train)
    assert search.best_params_ == {"max_leaf_nodes": leaves, "min_samples_split": 2}
    assert search.score(X_test, y_test) == winner
    if n_rows == 10_000:
        assert search.best_score_ == 0.8555001986342105

    votes = np.array(
        [
            clone(search.best_estimator_).fit(X_train[rows], y_train[rows]).predict(X_test)
            for rows, _ in hundred_rows_each(X_train).split(X_train)
        ]
    )
    assert (votes == y_test).mean() == pytest.approx(mini_trees, abs=5e-7)
    assert accuracy_score(y_test, votes.mean(axis=0) > 0.5) == vote


@pytest.mark.parametrize("seed", range(3))
def test_mini_trees_in_one_call(seed):
    X_train, X_test, y_train, y_test = moons(10_000)
    forest = RandomForestClassifier(
        sampler=hundred_rows_each(X_train),
        max_leaf_nodes=17,
        max_features=None,
        voting="hard",
        random_state=seed,
    )
    assert 0.868 <= forest.fit(X_train, y_train).score(X_test, y_test) <= 0.876


@pytest.mark.parametrize(
    ("cv", "mean"), [(KFold(5), 0.709578255462782), (StratifiedKFold(5), 0.6888004974240539)]
)
def test_wine(data_dir, cv, mean):
    wine = pd.read_csv(data_dir / "wine.csv", index_col=0)
    tree = DecisionTreeClassifier(max_depth=2, random_state=13)
    assert cross_val_score(tree, wine.drop(columns="quality"), wine["quality"] > 5, cv=cv).mean() == mean

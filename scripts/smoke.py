"""Checks that an installed rforest learns, searches and pickles, with only its own dependencies."""

import pickle
import platform

import numpy as np

import rforest
from rforest import _core
from rforest.model_selection import GridSearchCV, train_test_split

X = np.random.default_rng(0).random((1000, 4))
for model, y in (
    (rforest.RandomForestClassifier(10, random_state=0), X[:, 0] > X[:, 1]),
    (rforest.RandomForestRegressor(10, random_state=0), X[:, 0] * X[:, 1]),
):
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    search = GridSearchCV(model, {"max_leaf_nodes": [2, 100]}, cv=3).fit(X_train, y_train)
    assert search.best_params_ == {"max_leaf_nodes": 100}
    assert pickle.loads(pickle.dumps(search)).score(X_test, y_test) > 0.9

versions = f"rforest {_core.__version__}, Python {platform.python_version()}, numpy {np.__version__}"
print(versions, "on", ", ".join(_core.instruction_sets()))

"""The cost of each Python call: pytest benches"""

import pickle

import numpy as np
import pandas as pd
import pytest

from rforest import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor

RNG = np.random.default_rng(0)
X = RNG.standard_normal((10_000, 14), np.float32)
TARGET = X[:, 0] * X[:, 1] + X[:, 2] + RNG.standard_normal(len(X))
LABEL = TARGET > 0
FRAME = (
    pd.DataFrame(X[:, :7])
    .add_prefix("x")
    .assign(**{f"c{i}": RNG.choice(list("abcdefgh"), len(X)) for i in range(7)})
)


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(random_state=0).fit(X, LABEL)


def test_fit_small_tree(benchmark):
    benchmark(DecisionTreeClassifier(random_state=0).fit, X[:100], LABEL[:100])


def test_fit_classifier(benchmark):
    benchmark(RandomForestClassifier(20, random_state=0).fit, X, LABEL)


def test_fit_regressor(benchmark):
    benchmark(RandomForestRegressor(20, random_state=0).fit, X, TARGET)


def test_fit_frame(benchmark):
    benchmark(RandomForestClassifier(20, random_state=0).fit, FRAME, LABEL)


@pytest.mark.parametrize("rows", [1, 100, 10_000])
@pytest.mark.parametrize("method", ["predict", "predict_proba", "apply"])
def test_ask(benchmark, forest, method, rows):
    benchmark(getattr(forest, method), X[:rows])


@pytest.mark.parametrize(
    "row", [FRAME.iloc[0].to_dict(), FRAME.iloc[0], FRAME[:1]], ids=["dict", "Series", "frame"]
)
def test_predict_raw_row(benchmark, row):
    benchmark(RandomForestClassifier(random_state=0).fit(FRAME, LABEL).predict, row)


def test_pickle(benchmark, forest):
    benchmark(pickle.dumps, forest)


def test_unpickle(benchmark, forest):
    benchmark(pickle.loads, pickle.dumps(forest))

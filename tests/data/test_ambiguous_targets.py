"""A y that is probably not what was meant gets one warning, and a clean one gets none."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from rforest import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from rforest.exceptions import AmbiguousDataWarning
from rforest.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, cross_val_score

RNG = np.random.default_rng(0)
X = pd.DataFrame({"age": RNG.random(60), "visits": RNG.integers(5, size=60)})
Y = pd.Series(RNG.choice(["left", "stayed"], 60), name="status")
TREE = DecisionTreeClassifier()


class Subclass(DecisionTreeClassifier):
    """Is fitted fold by fold."""


def told(action, *args, **kwargs):
    with warnings.catch_warnings(record=True, action="always") as caught:
        action(*args, **kwargs)
    assert all(issubclass(w.category, AmbiguousDataWarning) and w.filename == __file__ for w in caught)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
@pytest.mark.parametrize(
    "pair", [("Pass", "pass"), ("pass", "pass\u00a0"), (" a", "a"), ("not  sure", "not sure"), ("a b", "ab")]
)
def test_labels_that_differ_in_case_or_spaces(pair, container):
    [message] = told(TREE.fit, X, container([*pair, "other"] * 20))
    assert all(repr(label) in message for label in pair) and "strip" in message
    assert len(TREE.classes_) == 3


def test_the_message_names_the_output_and_shows_unicode_forms():
    y = pd.DataFrame({"status": Y, "town": ["Besan\u00e7on", "Besanc\u0327on"] * 30})
    [message] = told(TREE.fit, X, y)
    assert "'town'" in message and r"c\u0327" in message
    assert "Column 1 of y" in told(TREE.fit, X, y.to_numpy())[0]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(60),
        pd.Index([f"r{row // 2}" for row in range(60)]),
        pd.Index([*range(58), "x", None]),
        pd.date_range("2024-01-01", periods=60, tz="UTC"),
        pd.MultiIndex.from_product([range(20), list("abc")]),
    ],
)
def test_an_index_in_another_order(index):
    features, y = X.set_axis(index), Y.set_axis(index)
    [message] = told(TREE.fit, features, y.iloc[::-1])
    assert "y.loc[X.index]" in message and repr(index.tolist()[-1]) in message
    [message] = told(TREE.fit, features, y, features["age"].iloc[::-1])
    assert message.startswith("sample_weight has the index of X")
    assert not told(TREE.fit, features.iloc[::-1], y.iloc[::-1])


@pytest.mark.parametrize("y", [Y, Y == "left", pd.Series(np.arange(60) == 37), Y.astype("category")])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_y_left_in_x(container, y):
    table = container(X.assign(never=False, outcome=y))
    for target in table["outcome"], y.to_numpy(), y.tolist():
        [message] = told(TREE.fit, table, target)
        assert "'outcome'" in message and "Drop" in message


def test_y_left_in_an_array_a_small_table_or_one_of_its_outputs():
    tree = DecisionTreeRegressor()
    assert "Column 1 of X" in told(tree.fit, X.to_numpy(), X["visits"].to_numpy())[0]
    assert "'age'" in told(tree.fit, X[:5], X["age"][:5])[0]
    assert "'age'" in told(tree.fit, X, np.c_[RNG.random(60), X["age"]])[0]


@pytest.mark.parametrize(
    ("features", "y"),
    [
        (X, Y),
        (X, ["1 23", "12 3"] * 30),
        (X.set_axis(range(100, 160)), Y),
        (X.sample(frac=1, random_state=0), Y.to_numpy()),
        (X, X["age"] > 0.5),
        (X, X["visits"].shift(-1, fill_value=0)),
        (X.assign(nearly=Y.where(Y.index != 31, "unknown")), Y),
        (X.assign(gaps=Y.astype("string").where(Y.index != 31)), Y),
        (X.assign(zero=0), np.zeros(60)),
        (np.eye(2), [0, 1]),
    ],
)
def test_clean_data_gets_no_warning(features, y):
    assert not told(TREE.fit, features, y)


@pytest.mark.parametrize(
    "model", [TREE, Subclass(), RandomForestClassifier(sampler=StratifiedKFold(2))], ids=repr
)
@pytest.mark.parametrize(
    ("features", "y"),
    [(X.assign(status=Y), Y), (X, Y[::-1]), (X, Y.where(Y.index % 3 > 0, "Left"))],
    ids=["left in X", "order", "spelling"],
)
def test_one_warning_for_a_whole_search(model, features, y):
    search = GridSearchCV(model, {"max_depth": [1, 2]}, cv=3)
    assert len(told(model.fit, features, y)) == len(told(search.fit, features, y)) == 1
    for validate in cross_val_score, cross_val_predict:
        assert len(told(validate, model, features, y, cv=3)) == 1


def test_a_pipeline_is_told_of_the_order_but_may_drop_y():
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["age"])), TREE)
    assert len(told(cross_val_score, pipeline, X, Y[::-1])) == 1
    assert not told(cross_val_score, pipeline, X.assign(status=Y), Y)

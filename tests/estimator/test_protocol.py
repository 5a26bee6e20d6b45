"""Parameters, cloning, repr and errors."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn.base
import sklearn.exceptions
from numpy.testing import assert_array_equal
from oracle import NAMES, assert_same_trees, make_classes, make_task, small, theirs_named
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rforest
from rforest import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor
from rforest.base import clone, is_classifier, is_regressor
from rforest.exceptions import DataConversionWarning, NotFittedError


@pytest.mark.parametrize("name", NAMES)
def test_signatures_extend_scikit_learns(name):
    ours, theirs = getattr(rforest, name), theirs_named(name)
    for method in (
        "__init__",
        "fit",
        "predict",
        "predict_proba",
        "apply",
        "decision_path",
        "score",
        "transform",
    ):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(theirs, method):
            mine, other = (
                [
                    (p.name, p.kind, p.default)
                    for p in inspect.signature(getattr(cls, method)).parameters.values()
                ]
                for cls in (ours, theirs)
            )
            assert mine[: len(other)] == other


def test_repr_shows_only_what_changed_and_stays_short():
    assert repr(RandomForestClassifier()) == "RandomForestClassifier()"
    assert (
        repr(RandomForestRegressor(5, max_features=1))
        == "RandomForestRegressor(max_features=1, n_estimators=5)"
    )
    assert (
        len(repr(RandomForestClassifier(sampler=[np.arange(500)] * 1000, monotonic_cst=np.ones(900)))) < 600
    )


@pytest.mark.parametrize("cloner", [clone, sklearn.base.clone])
def test_clone_copies_parameters_and_not_the_fit(cloner):
    model = small("RandomForestClassifier", class_weight={0: 2}).fit(*make_classes(50))
    twin = cloner(model)
    assert twin.get_params() == model.get_params()
    assert twin.class_weight is not model.class_weight
    assert not hasattr(twin, "classes_")


def test_clone_and_kind_of_other_objects():
    pipeline = make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=2)).fit(*make_classes(50))
    twin = clone([pipeline])[0]
    assert twin[-1].max_depth == 2
    assert not hasattr(twin[0], "mean_")
    assert is_classifier(twin)
    assert is_regressor(RandomForestRegressor())
    assert not is_classifier(RandomForestRegressor())
    with pytest.raises(TypeError, match="Cannot clone"):
        clone(DecisionTreeClassifier)


def test_set_params_refuses_an_unknown_name_and_changes_nothing():
    model = DecisionTreeClassifier()
    with pytest.raises(ValueError, match="'depth'"):
        model.set_params(max_depth=3, depth=2)
    assert model.max_depth is None


def test_a_subclass_may_add_parameters():
    class Shallow(RandomForestClassifier):
        def __init__(self, levels=1):
            super().__init__(3, max_depth=levels)
            self.levels = levels

    model = clone(Shallow(2)).fit(*make_classes())
    assert repr(model) == "Shallow(levels=2)"
    assert [tree.get_depth() for tree in model] == [2, 2, 2]


@pytest.mark.parametrize("name", NAMES)
def test_use_before_fit(name):
    model = small(name)
    assert model
    assert not hasattr(model, "feature_importances_")
    with pytest.raises(sklearn.exceptions.NotFittedError, match=f"{name} instance is not fitted") as caught:
        model.apply([[1.0]])
    restored = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(restored, NotFittedError)
    assert isinstance(restored, sklearn.exceptions.NotFittedError)
    assert restored.args == caught.value.args


@pytest.mark.parametrize("category", [DataConversionWarning, sklearn.exceptions.DataConversionWarning])
def test_a_column_vector_warns_in_either_class(category):
    X, y = make_classes(50)
    with pytest.warns(category, match="column-vector"):
        assert small("RandomForestClassifier").fit(X, y[:, None]).predict(X).shape == y.shape


@pytest.mark.parametrize("name", NAMES)
def test_pickle_keeps_the_trees_and_not_their_views(name):
    X, y = make_task(name)
    model = small(name).fit(X, y)
    before = pickle.dumps(model)
    assert_same_trees(pickle.loads(before), model)
    assert len(pickle.dumps(model)) == len(before)


def test_tree_arrays_are_read_only_and_follow_a_refit():
    model = DecisionTreeClassifier().fit([[0], [2]], [0, 1])
    with pytest.raises(ValueError, match="read-only"):
        model.tree_.threshold[0] = 5
    assert_array_equal(model.fit([[0], [4]], [0, 1]).tree_.threshold, [2, -2, -2])


@pytest.mark.parametrize(
    ("name", "alias", "meaning"),
    [
        ("RandomForestRegressor", {"criterion": "mse"}, {}),
        ("RandomForestRegressor", {"criterion": "friedman_mse"}, {}),
        ("DecisionTreeRegressor", {"criterion": "mae"}, {"criterion": "absolute_error"}),
        ("RandomForestRegressor", {"max_features": "auto"}, {"max_features": None}),
        ("DecisionTreeClassifier", {"max_features": "auto"}, {"max_features": "sqrt"}),
        ("DecisionTreeClassifier", {"max_depth": 10**30}, {}),
        ("DecisionTreeClassifier", {"max_leaf_nodes": 10**30}, {"max_leaf_nodes": 1000}),
        ("DecisionTreeClassifier", {"min_samples_leaf": 10**30}, {"min_samples_leaf": 1000}),
        ("RandomForestClassifier", {"n_estimators": np.int8(4), "random_state": np.int64(0)}, {}),
        ("RandomForestClassifier", {"bootstrap": np.True_, "max_features": np.float32(0.25)}, {}),
    ],
    ids=str,
)
def test_other_spellings_of_a_value(name, alias, meaning):
    X, y = make_task(name, 100)
    assert_same_trees(small(name, **alias).fit(X, y), small(name, **meaning).fit(X, y))

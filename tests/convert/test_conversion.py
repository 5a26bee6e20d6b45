"""To and from scikit-learn: the same predictions, or a refusal with the reason."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.exceptions
from numpy.testing import assert_allclose, assert_array_equal
from oracle import NAMES, assert_same_trees, make_classes, make_table, make_task, small, theirs_named
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.model_selection import KFold
from sklearn.preprocessing import normalize
from sklearn.tree import export_text

import rforest
from rforest._convert.probes import probe_rows
from rforest.base import parameter_defaults
from rforest.ensemble._base import ForestRegressor

QUERY = make_table(seed=7, missing=0.2)[0]
VARIANTS = [
    *((name, {}) for name in NAMES),
    ("RandomForestClassifier", {"max_leaf_nodes": 9, "class_weight": "balanced_subsample"}),
    ("DecisionTreeClassifier", {"max_leaf_nodes": 40, "ccp_alpha": 0.006, "criterion": "log_loss"}),
    ("RandomForestRegressor", {"criterion": "absolute_error", "max_depth": 5}),
    ("RandomForestRegressor", {"monotonic_cst": [1] + [0] * 7}),
]


def assert_same_answers(first, second, X=QUERY):
    assert_array_equal(first.apply(X), second.apply(X))
    assert_allclose(first.feature_importances_, second.feature_importances_, atol=1e-7)
    if hasattr(first, "transform"):
        assert_array_equal(first.transform(X).toarray(), second.transform(X).toarray())
    elif hasattr(first, "predict_proba"):
        assert_array_equal(first.predict(X), second.predict(X))
        assert_allclose(np.hstack(first.predict_proba(X)), np.hstack(second.predict_proba(X)), rtol=1e-14)
    else:
        assert_allclose(first.predict(X), second.predict(X), rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize(("name", "params"), VARIANTS, ids=str)
def test_to_sklearn(name, params):
    ours = small(name, **params).fit(*make_task(name, missing=0.1))
    theirs = pickle.loads(pickle.dumps(ours.to_sklearn()))
    assert type(theirs) is theirs_named(name)
    assert theirs.get_params().items() <= ours.get_params().items()
    assert_same_trees(ours, theirs)
    assert_same_answers(ours, theirs)


@pytest.mark.parametrize(("name", "params"), VARIANTS, ids=str)
def test_from_sklearn(name, params):
    theirs = small(name, "sklearn", **params).fit(*make_task(name, missing=0.1))
    ours = pickle.loads(pickle.dumps(rforest.from_sklearn(theirs)))
    assert type(ours) is getattr(rforest, name)
    assert_same_answers(ours, theirs)
    assert_same_answers(ours.to_sklearn(), theirs)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "RandomForestClassifier", "ExtraTreesRegressor"])
def test_names_labels_and_several_outputs_carry_over(name):
    X, y = make_classes()
    frame, Y = pd.DataFrame(X, columns=list("abcdefgh")), np.column_stack([y * 10, y == 1])
    ours, theirs = (small(name, library).fit(frame, Y) for library in (None, "sklearn"))
    assert_same_answers(ours, ours.to_sklearn(), frame)
    assert_same_answers(rforest.from_sklearn(theirs), theirs, frame)
    assert_array_equal(rforest.from_sklearn(theirs).predict(frame.iloc[:, ::-1]), theirs.predict(frame))


@pytest.mark.parametrize(
    "params",
    [
        {"criterion": "mae", "max_features": "auto", "max_samples": "sqrt"},
        {"bootstrap": False, "max_samples": 0.5, "oob_score": True, "n_estimators": 30},
        {"sampler": KFold(3), "monotonic_cst": {0: 1}},
    ],
    ids=str,
)
def test_our_own_options_become_parameters_that_scikit_learn_can_refit(params):
    X, y = make_table()
    ours = small("RandomForestRegressor", **params).fit(X, y)
    theirs = ours.to_sklearn()
    assert_same_answers(ours, theirs)
    assert len(clone(theirs).fit(X, y)) == len(ours)


def test_samples_and_out_of_bag_results_reach_scikit_learn():
    X, y = make_classes()
    ours = small("RandomForestClassifier", n_estimators=30, oob_score=True).fit(X, y, 1.0 + y / 4)
    theirs = ours.to_sklearn()
    assert_array_equal(theirs.estimators_samples_, ours.estimators_samples_)
    assert_array_equal(theirs.oob_decision_function_, ours.oob_decision_function_)
    assert export_text(theirs[0]) == export_text(clone(theirs).fit(X, y, 1.0 + y / 4)[0])


@pytest.mark.parametrize(
    ("column", "params", "reason"),
    [
        (1.7e9 + np.arange(4), {}, "float32.*'x'"),
        (2**60 + np.arange(4), {}, "float32.*'x'"),
        (list("abcd"), {}, "'x' is of kind 'category'"),
        (range(4), {"categorical_features": ["x"]}, "'x' is of kind 'category'"),
        (pd.date_range("2020", periods=4), {}, "'x' is of kind 'instant'"),
        (range(4), {"voting": "hard"}, 'voting="hard"'),
    ],
)
def test_what_scikit_learn_cannot_represent_is_refused(column, params, reason):
    model = small("RandomForestClassifier", bootstrap=False, **params).fit(
        pd.DataFrame({"x": column}), [0, 1, 0, 1]
    )
    with pytest.raises(ValueError, match=reason):
        model.to_sklearn()


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor"])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_values_that_meet_in_float32_by_chance(name, scale):
    rng = np.random.default_rng(0)
    X, y = rng.random((30_000, 1)) * scale, rng.random(30_000)
    ours = small(name).fit(X, y)
    with pytest.warns(UserWarning, match="meet in float32.* in column 0") as caught:
        theirs = ours.to_sklearn()
    assert caught[0].filename == __file__
    assert_same_answers(ours, theirs, X.astype(np.float32))
    assert 0 < (~np.isclose(ours.predict(X), theirs.predict(X))).mean() < 0.002


def tight_cluster(rng, n_rows):
    """Float32 merges half of the rows, and one split near the root parts them."""
    return np.where(rng.random(n_rows) < 0.5, rng.random(n_rows), 0.5 + 1e-12 * rng.integers(2, size=n_rows))


@pytest.mark.parametrize(
    "make",
    [
        lambda rng, n: 1.7e9 + rng.integers(86_400, size=n),
        lambda rng, n: 1.4e9 + rng.integers(10 * 365 * 86_400, size=n),
        lambda rng, n: 1.7e12 + 1000 * 365 * 86_400 * rng.random(n),
        lambda rng, n: 1e-50 * rng.random(n),
        lambda rng, n: 1e50 * rng.random(n),
        tight_cluster,
    ],
)
def test_columns_that_rely_on_float64_are_refused(make):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.random(30_000), "x": make(rng, 30_000)})
    model = small("RandomForestRegressor").fit(X, (X["x"] > 0.5 + 1e-13) + rng.random(len(X)))
    with pytest.raises(ValueError, match=r"float32.*'x'.*offset"):
        model.to_sklearn()


def test_a_listed_column_without_values_is_not_categorical_there():
    X, y = make_table()
    X[:, 5] = np.nan
    theirs = small("DecisionTreeRegressor", categorical_features=[5]).fit(X, y).to_sklearn()
    assert theirs.get_params().get("categorical_features") is None


def shift_thresholds(nodes):
    nodes["threshold"] = np.nextafter(nodes["threshold"].astype(np.float32), np.float32(np.inf))


def flip_missing_in_deep_nodes(nodes):
    nodes["missing_go_to_left"][nodes["n_node_samples"] < 6] ^= 1


def tampered(tree, fault):
    cls, shape, state = tree.__reduce__()
    fault(nodes := state["nodes"].copy())
    changed = cls(*shape)
    changed.__setstate__(state | {"nodes": nodes})
    return changed


@pytest.mark.parametrize("fault", [shift_thresholds, flip_missing_in_deep_nodes])
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "ExtraTreesRegressor", "RandomTreesEmbedding"])
def test_a_version_that_reads_nodes_otherwise_is_caught(name, fault, monkeypatch):
    X, y = make_task(name)
    ours, theirs = (small(name, library, max_depth=12).fit(X, y) for library in (None, "sklearn"))

    def answer_otherwise(method):
        def answer(self, *args, **options):
            other = copy.copy(self)
            other.tree_ = tampered(self.tree_, fault)
            return method(other, *args, **options)

        return answer

    cls = type(getattr(theirs, "estimators_", [theirs])[0])
    for method in {"apply", "predict", "predict_proba"} & set(dir(cls)):
        monkeypatch.setattr(cls, method, answer_otherwise(getattr(cls, method)))
    for convert in ours.to_sklearn, lambda: rforest.from_sklearn(theirs):
        with pytest.raises(ValueError, match=f"differs .* scikit-learn {sklearn.__version__}"):
            convert()


def test_probes_reach_both_sides_of_every_split():
    model = small("DecisionTreeClassifier").fit(*make_classes(missing=0.2))
    assert model.decision_path(probe_rows(model._fitted.forest)).toarray().any(axis=0).all()


def test_counts_in_the_nodes_become_fractions(monkeypatch):
    """As scikit-learn 1.3 stores them."""
    X, y = make_classes()
    theirs = small("DecisionTreeClassifier", "sklearn", max_depth=3).fit(X, y)
    expected, plain = theirs.predict_proba(QUERY), type(theirs).predict_proba
    theirs.tree_.value[...] *= theirs.tree_.weighted_n_node_samples[:, None, None]
    monkeypatch.setattr(type(theirs), "predict_proba", lambda self, X: normalize(plain(self, X), "l1"))
    assert_allclose(rforest.from_sklearn(theirs).predict_proba(QUERY), expected)


def test_a_parameter_that_rforest_lacks(monkeypatch):
    theirs = small("DecisionTreeRegressor", "sklearn").fit(*make_table())
    known = parameter_defaults(rforest.DecisionTreeRegressor)
    monkeypatch.delitem(known, "ccp_alpha")
    assert_same_answers(rforest.from_sklearn(theirs), theirs)
    with pytest.raises(ValueError, match=r"ccp_alpha=0\.5"):
        rforest.from_sklearn(theirs.set_params(ccp_alpha=0.5))


def test_subclasses_that_predict_in_their_own_way_are_refused():
    def doubling(base):
        return type(base.__name__, (base,), {"predict": lambda self, X: 2 * base.predict(self, X)})

    X, y = make_table(30)
    with pytest.raises(ValueError, match="its own predict"):
        doubling(rforest.DecisionTreeRegressor)().fit(X, y).to_sklearn()
    for model in doubling(theirs_named("DecisionTreeRegressor"))(), GradientBoostingRegressor(n_estimators=1):
        with pytest.raises(TypeError, match=type(model).__name__):
            rforest.from_sklearn(model.fit(X, y))


def test_unfitted_models_are_refused():
    with pytest.raises(sklearn.exceptions.NotFittedError):
        rforest.RandomForestClassifier().to_sklearn()
    with pytest.raises(sklearn.exceptions.NotFittedError):
        rforest.from_sklearn(small("RandomForestClassifier", "sklearn"))


@pytest.fixture(params=["RandomForestClassifier", "RandomForestRegressor"])
def exported(request):
    """A converted forest, rows in float32, and what our own forest predicts for them."""
    X, y = make_task(request.param)
    model = small(request.param, max_depth=6).fit(X, y)
    rows = make_table(40, seed=3)[0].astype(np.float32)
    return model.to_sklearn(), rows, getattr(model, "predict_proba", model.predict)(rows)


def test_shap(exported):
    model, rows, expected = exported
    explanation = pytest.importorskip("shap").TreeExplainer(model)(rows)
    assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, expected, atol=1e-9)


def test_treelite(exported):
    model, rows, expected = exported
    treelite = pytest.importorskip("treelite")
    assert_allclose(
        treelite.gtil.predict(treelite.sklearn.import_model(model), rows).squeeze(), expected, atol=1e-6
    )


def test_an_estimator_that_scikit_learn_lacks_is_refused():
    class Novel(ForestRegressor):
        __init__ = rforest.RandomForestRegressor.__init__
        splitter = "best"

    model = Novel(2).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="no estimator like Novel"):
        model.to_sklearn()

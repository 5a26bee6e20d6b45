"""Cross-validation and search give scikit-learn's results, for any estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import model_selection as reference
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from rforest import DecisionTreeClassifier, RandomForestClassifier, _core, model_selection
from rforest.base import clone, is_classifier
from rforest.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)

X, y = make_classification(150, 6, n_informative=4, n_classes=3, random_state=0)
GROUPS, WEIGHTS = np.arange(150) % 11, 1.0 + np.arange(150) % 3
TREE = DecisionTreeClassifier(max_depth=4, random_state=0)
PIPELINE = Pipeline([("scale", StandardScaler()), ("clf", TREE)])
F2 = make_scorer(fbeta_score, beta=2, average="macro")


def assert_same_results(ours, theirs):
    assert set(ours) == set(theirs)
    for key, values in ours.items():
        if key.startswith("param"):
            assert list(map(str, values)) == list(map(str, theirs[key]))
        elif key.endswith("_time"):
            assert np.shape(values) == np.shape(theirs[key])
        else:
            assert_allclose(values, theirs[key], rtol=1e-9, atol=1e-12, err_msg=key)


@pytest.mark.parametrize(
    "estimator", [TREE, PIPELINE, LogisticRegression()], ids=["tree", "pipeline", "linear"]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": ["f1_macro", "roc_auc_ovr", "neg_log_loss"], "return_train_score": True, "cv": 3},
        {
            "scoring": {"f2": F2, "hits": "accuracy"},
            "cv": reference.RepeatedKFold(n_repeats=1, random_state=0),
        },
        {
            "scoring": lambda model, X, y: {"one": model.score(X, y), "two": 2},
            "cv": GroupKFold(3),
            "groups": GROUPS,
        },
        {"cv": [(np.arange(150) < 100, np.arange(-50, 0))]},
    ],
)
def test_cross_validate(estimator, options):
    assert_same_results(
        cross_validate(estimator, X, y, **options), reference.cross_validate(estimator, X, y, **options)
    )


@pytest.mark.parametrize(
    ("estimator", "data", "options"),
    [
        (Ridge(), (X[:, 1:], X[:, 0]), {"scoring": "neg_root_mean_squared_error"}),
        (KMeans(2, random_state=0), (X,), {}),
        (SVC(kernel="precomputed"), (X @ X.T, y), {}),
        (TREE, (X.tolist(), y.tolist()), {"params": {"sample_weight": WEIGHTS.tolist()}}),
        (PIPELINE, (pd.DataFrame(X), pd.Series(y)), {"params": {"clf__sample_weight": WEIGHTS}}),
    ],
)
def test_cross_val_score(estimator, data, options):
    assert_allclose(
        cross_val_score(estimator, *data, **options), reference.cross_val_score(estimator, *data, **options)
    )


def test_worker_processes_keep_scikit_learns_settings():
    by_name = FunctionTransformer(lambda frame: frame[["x0", "x1"]])
    pipeline = Pipeline([("scale", StandardScaler()), ("pick", by_name), ("clf", TREE)])
    with sklearn.config_context(transform_output="pandas"):
        assert_array_equal(cross_val_score(pipeline, X, y, n_jobs=2), cross_val_score(pipeline, X, y))


@pytest.mark.parametrize("estimator", [TREE, PIPELINE], ids=["tree", "pipeline"])
def test_returned_estimators_are_the_fits_of_the_returned_indices(estimator):
    results = cross_validate(estimator, X, y, return_estimator=True, return_indices=True)
    for model, train in zip(results["estimator"], results["indices"]["train"], strict=True):
        assert_array_equal(model.predict_proba(X), clone(estimator).fit(X[train], y[train]).predict_proba(X))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("estimator", [TREE, PIPELINE], ids=["tree", "pipeline"])
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_cross_val_predict(estimator, method):
    words, lacking = np.array(["oak", "ash", "elm"])[y], np.where(np.arange(150) < 5, -1, y)
    for labels, cv in (
        (words, KFold(4, shuffle=True, random_state=0)),
        (lacking, KFold(3)),
        (np.c_[y, y > 0], 3),
    ):
        ours = cross_val_predict(estimator, X, labels, cv=cv, method=method)
        theirs = reference.cross_val_predict(estimator, X, labels, cv=cv, method=method)
        for one, other in zip(ours, theirs, strict=True):
            assert_array_equal(one, other)


@pytest.mark.parametrize(
    ("name", "estimator", "space", "options"),
    [
        (
            "Grid",
            TREE,
            [{"max_depth": [1, 3, None], "criterion": ["gini", "entropy"]}, {"max_leaf_nodes": [3, 9]}],
            {},
        ),
        (
            "Grid",
            TREE,
            {"max_leaf_nodes": range(2, 9)},
            {"scoring": ["accuracy", "f1_weighted"], "refit": "f1_weighted"},
        ),
        (
            "Grid",
            PIPELINE,
            {"clf__max_depth": np.arange(1, 4), "scale": [StandardScaler(), "passthrough"]},
            {"scoring": F2},
        ),
        (
            "Grid",
            LogisticRegression(),
            {"C": [0.01, 1]},
            {"return_train_score": True, "refit": lambda results: 0},
        ),
        (
            "Randomized",
            TREE,
            {"max_depth": stats.randint(1, 9), "max_features": [1, 1.0]},
            {"random_state": 0},
        ),
    ],
)
def test_search(name, estimator, space, options):
    params = {} if estimator is PIPELINE else {"sample_weight": WEIGHTS}
    ours, theirs = (
        getattr(library, f"{name}SearchCV")(estimator, space, cv=3, **options).fit(X, y, **params)
        for library in (model_selection, reference)
    )
    assert_same_results(ours.cv_results_, theirs.cv_results_)
    for attribute in "best_index_", "best_score_", "n_splits_", "multimetric_", "n_features_in_":
        assert getattr(ours, attribute, None) == pytest.approx(getattr(theirs, attribute, None))
    assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))
    assert len(pd.DataFrame(ours.cv_results_)) == len(theirs.cv_results_["params"])


@pytest.mark.filterwarnings("ignore:The total space", "ignore:There are only")
@pytest.mark.parametrize("n_iter", [3, 5, 6, 100, 494, 495, 499, 500, 600])
def test_random_candidates_are_scikit_learns(n_iter):
    lists = [{"b": range(20), "a": list("abcdefghijklmnopqrst")}, {"c": np.arange(99)}, {}]
    for space in lists, [*lists, {"d": stats.uniform(), "a": [1, 2]}]:
        ours, theirs = (
            m.ParameterSampler(space, n_iter, random_state=1) for m in (model_selection, reference)
        )
        assert list(ours) == list(theirs)


def test_a_search_is_an_estimator():
    search = GridSearchCV(TREE, {"max_depth": [1, 4]}, cv=3)
    assert repr(search) == f"GridSearchCV(cv=3, estimator={TREE}, param_grid={{'max_depth': [1, 4]}})"
    assert is_classifier(search) and sklearn.base.is_classifier(search)
    assert hasattr(search, "predict_proba") and not hasattr(search, "transform")
    with pytest.raises(NotFittedError):
        search.predict(X)
    nested = reference.cross_val_score(reference.GridSearchCV(TREE, {"max_depth": [1, 4]}, cv=3), X, y)
    assert_array_equal(cross_val_score(search, X, y), nested)
    assert_array_equal(reference.cross_val_score(search, X, y), nested)
    assert_array_equal(pickle.loads(pickle.dumps(search.fit(X, y))).predict(X), search.predict(X))
    assert search.score(X, y) == search.best_estimator_.score(X, y)

    assert search.best_score_ == clone(search).fit(X, y, sample_weight=2).best_score_

    earlier = search.best_estimator_
    with pytest.raises(ValueError, match="inconsistent"):
        search.fit(X, y[1:])
    assert search.best_estimator_ is earlier
    search.set_params(refit=False).fit(X, y)
    assert not hasattr(search, "best_estimator_") and not hasattr(search, "predict")


@pytest.mark.parametrize(
    ("estimator", "grid", "message"),
    [
        (TREE, {"max_depth": [2, 4, 7.10]}, "'max_depth' .* 7.1"),
        (PIPELINE, {"clf__max_depth": [2, 4, 7.10]}, "'max_depth' .* 7.1"),
        (
            PIPELINE,
            {"clf": [TREE, RandomForestClassifier()], "clf__max_leaf_nodes": [2, 1]},
            "'max_leaf_nodes'",
        ),
        (PIPELINE, {"clf": [RandomForestClassifier(), TREE], "clf__n_estimators": [2]}, "n_estimators"),
        (TREE, [{"max_depth": [2]}, {"depth": [2]}], "'depth'"),
        (TREE, {"max_depth": []}, "'max_depth' is empty"),
        (TREE, {"criterion": "gini"}, "'criterion' must be a list"),
    ],
)
def test_a_bad_grid_is_refused_before_any_fit(estimator, grid, message, monkeypatch):
    monkeypatch.setattr(_core, "grow", lambda *args: pytest.fail("a fit started"))
    with pytest.raises((ValueError, TypeError), match=message):
        GridSearchCV(estimator, grid).fit(X, y)


@pytest.mark.parametrize("prefix", ["", "clf__"])
def test_failed_fits_get_the_error_score(prefix):
    forest = RandomForestClassifier(30, oob_score=True, random_state=0)
    search = GridSearchCV(
        Pipeline([("clf", forest)]) if prefix else forest, {f"{prefix}bootstrap": [False, True]}, cv=2
    )
    with pytest.warns(FitFailedWarning, match="2 x fit: .*Out of bag"):
        search.fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"][0])
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]
    with pytest.raises(ValueError, match=r"^Out of bag"):
        search.set_params(error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match=r"(?s)All the 4 fits .*multiclass"):
        search.set_params(error_score=0, scoring="f1").fit(X, y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cross_val_score(TREE, X, y, cv="three"), "cv must be"),
        (lambda: cross_val_score(TREE, X, y, cv=iter([])), "no splits"),
        (lambda: cross_val_score(TREE, X, y, cv=[([0, 150], [1])]), "row 150"),
        (lambda: cross_val_score(TREE, X, y, scoring=["accuracy"]), "cross_validate"),
        (lambda: cross_val_score(TREE, X, y, n_jobs=0), "n_jobs"),
        (lambda: cross_val_predict(TREE, X, y, cv=ShuffleSplit()), "partitions"),
        (lambda: GridSearchCV(TREE, {}, scoring=["accuracy"]).fit(X, y), "refit"),
        (lambda: GridSearchCV(TREE, {}, cv="oob").fit(X, y), "forest"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("estimator", [TREE, PIPELINE], ids=["tree", "pipeline"])
def test_verbose_counts_the_fits(estimator, capsys):
    name = "max_leaf_nodes" if estimator is TREE else "clf__max_leaf_nodes"
    GridSearchCV(estimator, {name: [2, 3, 4, None]}, cv=3).fit(X, y)
    assert capsys.readouterr() == ("", "")
    GridSearchCV(estimator, {name: [2, 3, 4, None]}, cv=3, verbose=1).fit(X, y)
    assert "12/12" in capsys.readouterr().err


STATES = np.array(["idle", "busy"] * 25 + ["jam", "busy", "idle"] * 3 + ["jam"])
STATE_CODES = np.unique(STATES, return_inverse=True)[1][:, None]


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_weight_for_a_class_that_a_fold_lacks(n_jobs):
    options = {"cv": TimeSeriesSplit(3), "error_score": "raise", "n_jobs": n_jobs}
    tree, expected = DecisionTreeClassifier(class_weight={"jam": 8}), [1, 1, 11 / 15]
    for model in tree, Pipeline([("clf", tree)]):
        assert cross_val_score(model, STATE_CODES, STATES, **options) == pytest.approx(expected)
    for model, grid in (
        (TREE, {"class_weight": [{"jam": 8}]}),
        (PIPELINE, {"clf__class_weight": [{"jam": 8}]}),
        (PIPELINE, {"clf": [tree]}),
    ):
        search = GridSearchCV(model, grid, **options).fit(STATE_CODES, STATES)
        assert search.best_score_ == pytest.approx(np.mean(expected))
        assert search.best_params_ == {name: values[0] for name, values in grid.items()}
    assert tree.class_weight == {"jam": 8}
    both = DecisionTreeClassifier(class_weight=[{"jam": 8}, {"busy": 2}])
    assert cross_val_score(both, STATE_CODES, np.c_[STATES, STATES], **options) == pytest.approx(expected)


def test_a_misspelt_class_is_still_an_error_and_a_full_dict_suits_any_folds():
    tree, folds = DecisionTreeClassifier(class_weight={"jamm": 8}), TimeSeriesSplit(3)
    with pytest.raises(ValueError, match=r"'jamm'.*give every class a weight"):
        cross_val_score(tree, STATE_CODES, STATES, cv=folds)
    tree.set_params(class_weight={"idle": 1, "busy": 1, "jam": 8})
    assert reference.cross_val_score(tree, STATE_CODES, STATES, cv=folds) == pytest.approx([1, 1, 11 / 15])


def test_a_class_that_a_fold_lacks_gets_a_finite_log_probability():
    with pytest.warns(RuntimeWarning, match="lack a class"):
        found = cross_val_predict(TREE, STATE_CODES, STATES, cv=KFold(3), method="predict_log_proba")
    assert (found[40:, 2] == np.finfo(float).min).all()


def test_probabilities_of_multilabel_text_from_another_library():
    model, tags = OneVsRestClassifier(LogisticRegression()), np.c_[y == 0, y == 1]
    found, expected = (
        cross_val_predict(model, X, given, method="predict_proba")
        for given in (np.where(tags, "y", "n"), tags)
    )
    np.testing.assert_array_equal(found, expected)


def test_a_candidate_without_a_finite_score_is_pointed_out():
    search = GridSearchCV(TREE, {"max_depth": [1, 2]}, scoring=lambda m, X, y: [np.nan, 1][m.max_depth - 1])
    with pytest.warns(UserWarning, match=r"1 of 2 candidates: \{'max_depth': 1\} has nan") as caught:
        assert search.fit(X, y).best_params_ == {"max_depth": 2}
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match=r"'max_depth'.*shape \(2, 2\)"):
        GridSearchCV(TREE, {"max_depth": np.ones((2, 2), int)}).fit(X, y)

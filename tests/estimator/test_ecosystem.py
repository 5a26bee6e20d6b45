"""Inside scikit-learn's checks and meta-estimators, where ours must act as its own."""

import warnings

import category_encoders
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from oracle import NAMES, make_classes, make_table, small
from sklearn import ensemble, feature_selection, inspection, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

FOREST, TREE = "RandomForestClassifier", "DecisionTreeClassifier"
X, y = make_classes(150)


def expected_failures(estimator):
    """Only checks that scikit-learn's estimator of the same name fails too."""
    name = type(estimator).__name__
    if name.startswith("RandomForest"):
        reason = "a bootstrap of weighted rows is not the same draw as one of repeated rows"
    elif name == "RandomTreesEmbedding":
        reason = "repeating a row changes the random targets"
    else:
        return {}
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Estimator .* does not inherit from")
    every_check = estimator_checks.parametrize_with_checks(
        [small(name, random_state=None) for name in NAMES],
        expected_failed_checks=expected_failures,
        xfail_strict=True,
    )


@pytest.mark.filterwarnings("ignore")
@every_check
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
def test_embedding_names_and_frames_its_output(check):
    check("RandomTreesEmbedding", small("RandomTreesEmbedding", sparse_output=False))


def on_both(use, name=FOREST, **params):
    """Asserts that `use` gets the same numbers from our estimator as from scikit-learn's."""
    assert_allclose(use(small(name, **params)), use(small(name, "sklearn", **params)), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "wrap"),
    [
        (FOREST, lambda model: make_pipeline(StandardScaler(), model)),
        (FOREST, lambda model: CalibratedClassifierCV(model, cv=3)),
        (FOREST, lambda model: feature_selection.RFE(model, n_features_to_select=3)),
        (FOREST, lambda model: make_pipeline(feature_selection.SelectFromModel(model), LogisticRegression())),
        (FOREST, lambda model: ensemble.StackingClassifier([("forest", model)], cv=3)),
        (FOREST, lambda model: ensemble.VotingClassifier([("forest", model)], voting="soft")),
        (FOREST, OneVsRestClassifier),
        (TREE, lambda model: ensemble.BaggingClassifier(model, 4, max_features=0.8, random_state=0)),
        (
            TREE,
            lambda model: ensemble.AdaBoostClassifier(
                model.set_params(max_depth=1), n_estimators=6, random_state=0
            ),
        ),
        ("RandomTreesEmbedding", lambda model: make_pipeline(model, LogisticRegression())),
    ],
)
def test_meta_estimators(name, wrap):
    on_both(lambda model: wrap(model).fit(X, y).predict_proba(X), name)


def test_after_imputing_and_one_hot_encoding():
    frame = pd.DataFrame(make_classes(150, missing=0.2)[0], columns=list("abcdefgh"))
    frame["d"] = frame["d"].map("level {}".format).astype(object)

    def use(model):
        pipeline = make_pipeline(category_encoders.OneHotEncoder(use_cat_names=True), SimpleImputer(), model)
        return pipeline.fit(frame, y).predict_proba(frame)

    on_both(use)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_iterative_imputer():
    holes = make_table(300, missing=0.1)[0][:, :3]
    on_both(
        lambda model: IterativeImputer(model, max_iter=2).fit_transform(holes),
        "RandomForestRegressor",
        min_samples_leaf=25,
    )


def test_grid_search_in_worker_processes():
    def use(model):
        search = model_selection.GridSearchCV(
            model, {"max_depth": [1, 3, None]}, cv=3, n_jobs=2, scoring="roc_auc_ovr"
        )
        return search.fit(X, y).cv_results_["mean_test_score"]

    on_both(use)


@pytest.mark.parametrize("routing", [False, True])
def test_cross_validate_passes_weights(routing):
    def use(model):
        scaler, key = StandardScaler(), "randomforestclassifier__sample_weight"
        if routing:
            key = "sample_weight"
            scaler.set_fit_request(sample_weight=False)
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(scaler, model)
        return model_selection.cross_validate(pipeline, X, y, cv=3, params={key: 1.0 + y})["test_score"]

    with sklearn.config_context(enable_metadata_routing=routing):
        on_both(use)


def test_routing_reaches_groups_and_refuses_what_was_not_requested():
    model = small(FOREST, sampler=model_selection.GroupKFold(3))
    groups = np.arange(len(y)) // 5
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        model.set_fit_request(groups=True)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            make_pipeline(model).fit(X, y, groups=groups)
        with pytest.raises(TypeError, match="colour"):
            model.set_fit_request(colour=True)
        pipeline = sklearn.clone(make_pipeline(model.set_fit_request(groups="site"))).fit(X, y, site=groups)
        assert pipeline.score(X, y) > 0.8
    trains = [train for train, _ in model.sampler.split(X, y, groups)]
    assert_array_equal(pipeline[-1].estimators_samples_, trains)


@pytest.mark.parametrize("sampler", [None, model_selection.ShuffleSplit(3, random_state=0), [np.arange(90)]])
def test_routed_groups_pass_by_a_forest_that_cannot_use_them(sampler):
    model, groups = small(FOREST, sampler=sampler, max_depth=2), np.arange(len(y)) // 5
    folds = model_selection.GroupKFold(3)
    with sklearn.config_context(enable_metadata_routing=True):
        scores = model_selection.cross_val_score(model, X, y, cv=folds, params={"groups": groups})
        assert "groups" not in model.get_metadata_routing().fit.requests
        assert model.set_fit_request(groups=True).get_metadata_routing().fit.requests["groups"] is True
    assert len(scores) == 3
    assert scores.min() > 0.4


def test_inspection():
    on_both(
        lambda model: (
            inspection.permutation_importance(model.fit(X, y), X, y, n_repeats=2, random_state=0).importances
        )
    )
    on_both(lambda model: inspection.partial_dependence(model.fit(X, y), X, [0], grid_resolution=5).average)
    on_both(
        lambda model: (
            inspection.partial_dependence(
                model.fit(*make_table()), X, [0], grid_resolution=5, method="brute"
            ).average
        ),
        "RandomForestRegressor",
        min_samples_leaf=25,
    )


def test_scikit_learns_graphviz_export_reads_our_tree():
    ours, theirs = (
        sklearn.tree.export_graphviz(small(TREE, lib, max_depth=3).fit(X, y)) for lib in (None, "sklearn")
    )
    assert ours == theirs

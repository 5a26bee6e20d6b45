"""Average precision, Brier score, calibration and pinball loss, as functions and as scorers."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import calibration
from sklearn import metrics as reference
from sklearn.pipeline import Pipeline

from rforest import RandomForestClassifier, RandomForestRegressor, metrics
from rforest.metrics._scorers import scorer_of_metric
from rforest.model_selection import GridSearchCV, cross_val_score

N = 150
rng = np.random.default_rng(0)
X, WEIGHTS = rng.normal(size=(N, 3)), rng.random(N) * rng.integers(0, 3, N)
SIGNAL = X[:, 0] + rng.normal(size=N)
TWO, THREE = np.digitize(SIGNAL, [0.5]), np.digitize(SIGNAL, [-0.5, 0.7])
CHANCES, TABLE = rng.integers(0, 11, N) / 10, rng.dirichlet([1, 1, 1], N)
NAMES = np.array(["ash", "elm", "oak"])


def assert_agree(name, *args, **options):
    for weights in None, WEIGHTS:
        pair = (
            getattr(library, name)(*args, sample_weight=weights, **options)
            for library in (metrics, reference)
        )
        assert_allclose(*pair, 1e-12)


def forest():
    return RandomForestClassifier(30, min_samples_leaf=5, random_state=0)


def test_average_precision():
    assert_agree("average_precision_score", TWO, CHANCES)
    assert_agree("average_precision_score", NAMES[TWO], CHANCES, pos_label="ash")
    for y, average in product((NAMES[THREE], X > 0), ("macro", "micro", "weighted", "samples", None)):
        rows = np.ones((N, 3), bool) if y.ndim == 2 and average == "samples" else y
        assert_agree("average_precision_score", rows, TABLE.round(1), average=average)
    with pytest.warns(UserWarning, match="no positive"):
        assert metrics.average_precision_score([0, 0], [0.1, 0.2]) == 0


@pytest.mark.parametrize("half", ["auto", True, False])
def test_brier_score(half):
    agree = partial(assert_agree, "brier_score_loss", scale_by_half=half)
    for y in TWO, TWO > 0, 2 * TWO - 1, TWO + 1, TWO * 0, TWO * 0 + 2:
        agree(y, CHANCES)
    agree(NAMES[TWO], CHANCES, pos_label="ash")
    agree(NAMES[TWO], np.column_stack([1 - CHANCES, CHANCES]))
    agree(NAMES[THREE], TABLE)
    agree(NAMES[TWO], TABLE, labels=NAMES)
    agree(np.eye(3)[THREE], TABLE)


def test_pinball_loss():
    for alpha, multioutput in product((0, 0.1, 0.5, 1), ("uniform_average", "raw_values", [1, 2, 0])):
        assert_agree("mean_pinball_loss", X, TABLE, alpha=alpha, multioutput=multioutput)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration_curve(strategy):
    for chances, n_bins in product((CHANCES, TABLE[:, 0]), (1, 5, 10, 400, "cube_root")):
        options = {"pos_label": "ash", "strategy": strategy}
        count = 6 if n_bins == "cube_root" else n_bins
        assert_allclose(
            metrics.calibration_curve(NAMES[TWO], chances, n_bins=n_bins, **options),
            calibration.calibration_curve(NAMES[TWO], chances, n_bins=count, **options),
        )


@pytest.mark.parametrize(
    ("metric", "args", "options", "message"),
    [
        (metrics.average_precision_score, (NAMES[TWO], CHANCES), {}, "pos_label=1"),
        (metrics.average_precision_score, (THREE, CHANCES), {}, "3 classes"),
        (metrics.average_precision_score, (THREE, TABLE), {"pos_label": 2}, "pos_label=2"),
        (metrics.brier_score_loss, (NAMES[TWO], CHANCES), {}, "pos_label"),
        (metrics.brier_score_loss, (TWO, CHANCES + 1), {}, "y_proba must lie"),
        (metrics.brier_score_loss, (TWO, TABLE), {}, "labels"),
        (metrics.calibration_curve, (TWO + 1, CHANCES), {}, "pos_label"),
        (metrics.calibration_curve, (THREE, CHANCES), {}, "3 classes"),
        (metrics.calibration_curve, (TWO, TABLE), {}, "column alone"),
        (metrics.calibration_curve, (TWO, CHANCES), {"n_bins": 0}, "n_bins"),
        (metrics.mean_pinball_loss, (SIGNAL, SIGNAL), {"alpha": 90}, "alpha"),
    ],
)
def test_bad_input(metric, args, options, message):
    with pytest.raises(ValueError, match=message):
        metric(*args, **options)


@pytest.mark.parametrize("name", ["average_precision", "neg_brier_score"])
@pytest.mark.parametrize("cv", [3, "oob"])
@pytest.mark.parametrize("y", [TWO, THREE])
def test_searches_take_any_labels(name, cv, y):
    def scores(scoring, labels):
        search = GridSearchCV(forest(), {"max_depth": [2, 4]}, scoring=scoring, cv=cv, error_score="raise")
        return search.fit(X, labels).cv_results_["mean_test_score"]

    expected = scores(reference.get_scorer(name), y)
    for labels in y, y + 2, NAMES[y], NAMES[y].astype(object):
        assert_allclose(scores(name, labels), expected)
    # The label 1 is positive even where it comes first.
    assert_allclose(scores(name, y + 1), scores(reference.get_scorer(name), y + 1))


@pytest.mark.parametrize(("trained", "tested"), [([0, 1, 2], [0, 2]), ([0, 2], [0, 1, 2]), ([1], [0, 1])])
def test_folds_that_lack_a_class(trained, tested):
    train, test = (np.flatnonzero(np.isin(THREE, part)) for part in (trained, tested))
    chances = np.zeros((len(test), max(trained + tested) + 1))
    chances[:, trained] = forest().fit(X[train], THREE[train]).predict_proba(X[test])
    scored = tested if chances.shape[1] > 2 else [1]
    expected = {
        "average_precision": np.mean(
            [reference.average_precision_score(THREE[test] == c, chances[:, c]) for c in scored]
        ),
        "neg_brier_score": -reference.brier_score_loss(THREE[test], chances, labels=range(chances.shape[1])),
    }
    for name, score in expected.items():
        assert_allclose(cross_val_score(forest(), X, NAMES[THREE], scoring=name, cv=[(train, test)]), score)


class Quantiles:
    def __init__(self, default_quantiles):
        self.default_quantiles = default_quantiles

    def fit(self, X, y):
        raise NotImplementedError

    def predict(self, X):
        return np.add.outer(X[:, 0], 0.5 if self.default_quantiles == "mean" else self.default_quantiles)


@pytest.mark.parametrize("levels", ["mean", 0.9, [0.2], [0.1, 0.5, 0.8]])
def test_pinball_scorer_reads_the_quantiles(levels):
    losses = [
        reference.mean_pinball_loss(SIGNAL, X[:, 0] + level, alpha=level, sample_weight=WEIGHTS)
        for level in np.atleast_1d(0.5 if levels == "mean" else levels)
    ]
    piped = Pipeline([("model", Quantiles(levels))])
    piped.predict = piped.steps[-1][1].predict  # the stand-in has no tags to show that it is fitted
    for model in Quantiles(levels), piped:
        assert_allclose(
            metrics.get_scorer("neg_mean_pinball_loss")(model, X, SIGNAL, WEIGHTS), -np.mean(losses)
        )


@pytest.mark.parametrize("cv", [3, "oob"])
def test_pinball_scorer_takes_other_regressors_for_medians(cv):
    names = ["neg_mean_pinball_loss", "neg_mean_absolute_error"]
    search = GridSearchCV(RandomForestRegressor(30, random_state=0), {}, scoring=names, cv=cv, refit=False)
    pinball, absolute = (search.fit(X, SIGNAL).cv_results_[f"mean_test_{name}"] for name in names)
    assert_allclose(2 * pinball, absolute)


@pytest.mark.parametrize("y", [TWO, THREE])
def test_scorer_of_metric(y):
    model = forest().fit(X, NAMES[y])
    chances = model.predict_proba(X)[:, 1] if y is TWO else model.predict_proba(X)
    names = "average_precision_score", "log_loss", "brier_score_loss", "d2_log_loss_score", "d2_brier_score"
    known = [getattr(lib, name) for lib in (metrics, reference) for name in names if hasattr(lib, name)]
    known += [
        partial(reference.top_k_accuracy_score, k=1),
        partial(reference.roc_auc_score, multi_class="ovo"),
    ]
    for metric in known:
        assert_allclose(scorer_of_metric(metric)(model, X, NAMES[y]), metric(y, chances))
    expected = reference.roc_auc_score(y, chances, multi_class="ovr")
    assert_allclose(scorer_of_metric(reference.roc_auc_score)(model, X, NAMES[y]), expected)


def test_other_functions_have_no_scorer():
    def log_loss(y_true, y_pred):
        raise NotImplementedError

    for other in log_loss, metrics.f1_score, partial(reference.fbeta_score, beta=2), len, True:
        assert scorer_of_metric(other) is None

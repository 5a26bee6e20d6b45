"""Metrics and scorers give scikit-learn's values."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as reference
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LinearRegression, LogisticRegression

from rforest import metrics

N = 120
rng = np.random.default_rng(0)
WEIGHTS = [None, rng.random(N) * rng.integers(0, 3, N)]
NAMES = np.array(["ash", "elm", "oak", "yew"])


def assert_agree(name, *args, **options):
    assert_allclose(
        getattr(metrics, name)(*args, **options), getattr(reference, name)(*args, **options), 1e-12
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("spell", [lambda y: y, NAMES.take, lambda y: pd.Series(NAMES[y]), lambda y: y * 2.0])
def test_label_metrics(weights, spell):
    rng = np.random.default_rng(1)
    pair = spell(rng.integers(0, 3, N)), spell(rng.integers(1, 4, N))
    chosen = list(spell(np.array([3, 1])))
    for flag in True, False:
        assert_agree("accuracy_score", *pair, sample_weight=weights, normalize=flag)
        assert_agree("balanced_accuracy_score", *pair, sample_weight=weights, adjusted=flag)
    for labels in None, chosen:
        for normalize in None, "true", "pred", "all":
            assert_agree("confusion_matrix", *pair, sample_weight=weights, normalize=normalize, labels=labels)
        for name in "precision_score", "recall_score", "f1_score":
            for average in "micro", "macro", "weighted", None:
                for zero in "warn", 1, np.nan:
                    options = {"average": average, "labels": labels, "zero_division": zero}
                    assert_agree(name, *pair, sample_weight=weights, **options)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_binary_and_multilabel(weights):
    rng = np.random.default_rng(2)
    truth, predicted, scores = (
        rng.integers(0, 2, (N, 3)),
        rng.integers(0, 2, (N, 3)),
        rng.random((N, 3)).round(1),
    )
    assert_agree("f1_score", truth[:, 0], predicted[:, 0], sample_weight=weights)
    assert_agree("f1_score", truth[:, 0] > 0, predicted[:, 0] > 0, sample_weight=weights)
    assert_agree("recall_score", NAMES[truth[:, 0]], NAMES[predicted[:, 0]], pos_label="ash")
    assert_agree("roc_auc_score", NAMES[truth[:, 0]], scores[:, 0], sample_weight=weights)
    assert_agree("log_loss", truth[:, 0], scores[:, 0], sample_weight=weights)
    assert_agree("accuracy_score", truth, predicted, sample_weight=weights)
    for average in "micro", "macro", "weighted", None:
        assert_agree("f1_score", truth, predicted, average=average, sample_weight=weights)
        for max_fpr in None, 0.03, 0.5, 1:
            options = {"average": average, "sample_weight": weights, "max_fpr": max_fpr}
            assert_agree("roc_auc_score", truth, scores, **options)
            assert_agree("roc_auc_score", truth[:, 0], scores[:, 0], **options)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_average_over_rows(weights):
    rng = np.random.default_rng(2)
    truth, predicted = rng.integers(0, 2, (2, N, 4))
    options = {"average": "samples", "sample_weight": weights}
    for name, zero, labels in product(["precision", "recall", "f1"], [0, 1, np.nan], [None, [3, 0]]):
        assert_agree(f"{name}_score", truth, predicted, zero_division=zero, labels=labels, **options)
    truth[:, 0] = 1 - truth[:, 1]
    scores = rng.random((N, 4)).round(1)
    for max_fpr in None, 0.4:
        assert_agree("roc_auc_score", truth, scores, max_fpr=max_fpr, **options)
    assert_agree("log_loss", truth, rng.dirichlet([1] * 4, N), sample_weight=weights)


def test_log_loss_takes_either_name_for_the_probabilities():
    assert (
        metrics.log_loss([0, 1], y_pred=[0.5, 0.5])
        == metrics.log_loss([0, 1], y_proba=[0.5, 0.5])
        == np.log(2)
    )


def test_whole_weights_give_exact_counts():
    counts = metrics.confusion_matrix([0, 1, 1], [0, 1, 1], sample_weight=[1, 2**60, 1])
    assert counts.tolist() == [[1, 0], [0, 2**60 + 1]]


@pytest.mark.parametrize(
    ("call", "category", "message"),
    [
        (lambda: metrics.precision_score([0, 1], [0, 0]), UndefinedMetricWarning, "0/0"),
        (lambda: metrics.r2_score([1], [1]), UndefinedMetricWarning, "two or more rows"),
        (lambda: metrics.roc_auc_score([1, 1], [0, 1]), UndefinedMetricWarning, "one class"),
        (
            lambda: metrics.roc_auc_score([1, 1], np.eye(3)[:2], labels=[0, 1, 2], multi_class="ovo"),
            UndefinedMetricWarning,
            "one class",
        ),
        (lambda: metrics.balanced_accuracy_score([0, 1], [0, 7]), UserWarning, "holds 7"),
        (lambda: metrics.confusion_matrix([3], [3]), UserWarning, "only label is 3"),
        (lambda: metrics.log_loss([0, 1], [[1, 0], [0.5, 0.25]]), UserWarning, "Row 1 .* 0.75"),
        (lambda: metrics.log_loss([0, 1], np.eye(2), labels=[1, 0]), UserWarning, r"labels is \[1, 0\]"),
    ],
)
def test_doubtful_scores_warn(call, category, message):
    with pytest.warns(category, match=message):
        call()


@pytest.mark.parametrize("weights", WEIGHTS)
def test_multiclass_probabilities(weights):
    rng = np.random.default_rng(3)
    truth, probabilities = NAMES[rng.integers(0, 4, N)], rng.multinomial(8, [0.25] * 4, N) / 8
    assert_agree("log_loss", truth, probabilities, sample_weight=weights, normalize=False)
    assert_agree("log_loss", truth[:2], probabilities[:2], labels=NAMES)
    assert_agree("log_loss", (truth[:, None] == NAMES).astype(int), probabilities)
    for average in "macro", "weighted", "micro", None:
        assert_agree(
            "roc_auc_score", truth, probabilities, multi_class="ovr", average=average, sample_weight=weights
        )
    for average in "macro", "weighted":
        assert_agree("roc_auc_score", truth, probabilities, multi_class="ovo", average=average)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_regression_metrics(weights):
    truth, predicted = np.random.default_rng(4).normal(size=(2, N, 3)) * [1, 5, 50]
    for name in "r2_score", "mean_squared_error", "root_mean_squared_error", "mean_absolute_error":
        assert_agree(name, truth[:, 0], predicted[:, :1], sample_weight=weights)
        for multioutput in "uniform_average", "raw_values", [1, 2, 3]:
            assert_agree(name, truth, predicted, sample_weight=weights, multioutput=multioutput)
    assert_agree("r2_score", truth, predicted, sample_weight=weights, multioutput="variance_weighted")


@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1e170, 1e299])
def test_scores_do_not_depend_on_the_unit(scale):
    truth, predicted, weights = np.random.default_rng(5).random((3, N))
    assert metrics.r2_score(truth * scale, predicted * scale, sample_weight=weights * scale) == pytest.approx(
        reference.r2_score(truth, predicted, sample_weight=weights)
    )
    assert metrics.root_mean_squared_error(truth * scale, predicted * scale) / scale == pytest.approx(
        reference.root_mean_squared_error(truth, predicted)
    )
    assert metrics.roc_auc_score(truth > 0.5, predicted, sample_weight=weights * scale) == pytest.approx(
        reference.roc_auc_score(truth > 0.5, predicted, sample_weight=weights)
    )


def test_r2_of_a_constant_target():
    assert metrics.r2_score([0.1] * 7, [0.1] * 7) == 1
    assert metrics.r2_score([0.1] * 7, [0.2] * 7) == 0
    assert metrics.r2_score([0.1] * 7, [0.2] * 7, force_finite=False) == -np.inf


@pytest.mark.parametrize("name", metrics.get_scorer_names())
def test_named_scorers(name):
    X = np.random.default_rng(6).normal(size=(N, 3))
    if name == "r2" or name.endswith("error"):
        y, model = X[:, 0] + X[:, 1] ** 2, LinearRegression()
    else:
        cuts = [1] if name in ("f1", "precision", "recall", "roc_auc") else [0, 1.5]
        y, model = np.digitize(X[:, 0] + X[:, 1] ** 2, cuts), LogisticRegression()
    scorer = pickle.loads(pickle.dumps(metrics.get_scorer(name)))
    assert scorer(model.fit(X, y), X, y) == pytest.approx(reference.get_scorer(name)(model, X, y), rel=1e-12)


def test_made_scorers_and_other_names():
    X = np.random.default_rng(7).normal(size=(N, 2))
    y = NAMES[(X[:, 0] > X[:, 1] ** 2).astype(int)]
    model = LogisticRegression().fit(X, y)
    for method in "predict_proba", "decision_function":
        for label in NAMES[:2]:
            ours, theirs = (
                library.make_scorer(
                    reference.average_precision_score, response_method=method, pos_label=label
                )
                for library in (metrics, reference)
            )
            assert ours(model, X, y) == theirs(model, X, y)
    assert metrics.get_scorer("matthews_corrcoef")(model, X, y) == reference.matthews_corrcoef(
        y, model.predict(X)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.accuracy_score([0, 1], [0, 1, 1]), r"shape \(2,\)"),
        (lambda: metrics.accuracy_score([], []), "non-empty"),
        (lambda: metrics.accuracy_score([0, 1], ["0", "1"]), "mix text and numbers"),
        (lambda: metrics.accuracy_score([0, 1], [0.3, 1]), "y_pred holds continuous"),
        (lambda: metrics.accuracy_score([0, np.nan], [0, 1]), "y_true contains NaN"),
        (lambda: metrics.accuracy_score(["a", None], ["a", "b"]), "y_true .* none missing"),
        (lambda: metrics.accuracy_score(pd.Series(["a", pd.NA], dtype="string"), ["a", "b"]), "y_true"),
        (lambda: metrics.accuracy_score([0, 1], [0, 1], sample_weight=[0, 0]), "all zero"),
        (lambda: metrics.accuracy_score([0, 1], [0, 1], sample_weight=[1j, 1]), "Complex .* sample_weight"),
        (lambda: metrics.accuracy_score([0, np.inf], [0, 1]), "y_true contains infinity"),
        (lambda: metrics.f1_score([0, 1], np.array([0, -np.inf], object)), "y_pred contains infinity"),
        (lambda: metrics.roc_auc_score([0, np.inf], [0, 1]), "y_true contains infinity"),
        (lambda: metrics.confusion_matrix([0, 1], [0, 1], labels=[5]), r"labels=\[5\]"),
        (lambda: metrics.f1_score([0, 1], [0, 1], average="samples"), "average='samples'"),
        (lambda: metrics.f1_score(np.eye(2), np.eye(2), average="macro", labels=[-1]), "from 0 to 1"),
        (lambda: metrics.roc_auc_score([0, 1], [0, 1], max_fpr=0), "max_fpr .* got 0"),
        (lambda: metrics.roc_auc_score([0, 1, 2], np.eye(3), multi_class="ovr", max_fpr=0.5), "max_fpr=0.5"),
        (lambda: metrics.roc_auc_score([0, 1, 2], np.eye(3), multi_class="ovr", labels=[2, 1, 0]), "sorted"),
        (lambda: metrics.log_loss([0, 1], [0, 1], y_pred=[0, 1]), "once"),
        (lambda: metrics.f1_score([0, 1, 2], [0, 1, 2]), "multiclass"),
        (lambda: metrics.f1_score(["a", "b"], ["a", "b"]), "pos_label=1"),
        (lambda: metrics.roc_auc_score([0, 1], [[0.5, 0.5]] * 2), "one score for each"),
        (lambda: metrics.roc_auc_score([0, 1, 2], np.eye(3)), "multi_class"),
        (lambda: metrics.log_loss([0, 1], np.eye(3)[:2]), "2 classes"),
        (lambda: metrics.r2_score([1, 2], [1, np.inf]), "y_pred contains"),
        (lambda: metrics.get_scorer("acuracy"), "acuracy"),
        (lambda: metrics.get_scorer(metrics.f1_score), "make_scorer"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_score_takes_the_labels_that_fit_takes():
    from rforest import DecisionTreeClassifier

    X = np.arange(40.0)[:, None]
    is_high = X[:, 0] >= 13
    long_ids = [2**63 + 1 if high else -1 for high in is_high]
    mixed_outputs = np.array([[int(high), "xy"[int(high)]] for high in is_high], dtype=object)
    for y in long_ids, mixed_outputs:
        assert DecisionTreeClassifier().fit(X, y).score(X, y) == 1

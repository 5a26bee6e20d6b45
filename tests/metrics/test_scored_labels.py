"""Scoring rows whose labels are not all among the model's classes."""

import enum

import numpy as np
import pytest
import sklearn.metrics
import sklearn.model_selection
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression

from rforest import DecisionTreeClassifier, metrics
from rforest.exceptions import AmbiguousDataWarning
from rforest.model_selection import GroupKFold, KFold, cross_val_score

pytestmark = pytest.mark.filterwarnings("error")
LEAST = np.log(np.finfo(float).eps)


def fitted(y):
    X = np.arange(len(y))[:, None]
    return DecisionTreeClassifier().fit(X, y), X


@pytest.mark.parametrize("new", ["ash", "fir", "yew"])
@pytest.mark.parametrize("known", [["elm"], ["elm", "oak"], ["box", "elm", "oak"]], ids=str)
def test_log_loss_gives_an_unseen_class_no_probability(known, new):
    model, X = fitted(known * 4)
    y = [new, *(known * 4)[1:]]
    made = metrics.make_scorer(sklearn.metrics.log_loss, response_method="predict_proba")
    assert metrics.get_scorer("neg_log_loss").score_fold(model, X, y) == pytest.approx(LEAST / len(y))
    assert made(model, X, y) == pytest.approx(-LEAST / len(y))


def test_log_loss_of_a_model_and_rows_of_one_class():
    model, X = fitted([0, 0, 0])
    assert metrics.get_scorer("neg_log_loss").score_fold(model, X, [0, 0, 0]) == pytest.approx(0)
    with pytest.raises(ValueError, match=r"two or more classes, not \[0\]"):
        metrics.get_scorer("neg_log_loss")(model, X, [0, 0, 1])


def test_listed_labels_that_neither_the_model_nor_the_rows_have():
    model, X = fitted([1, 3])
    scorer = metrics.make_scorer(metrics.log_loss, response_method="predict_proba", labels=[3, 2, 1, 0])
    assert scorer(model, X, [1, 3]) == pytest.approx(0)


@pytest.mark.parametrize("scheme", ["ovr", "ovo"])
def test_auc_gives_an_unseen_class_no_probability(scheme):
    model, X = fitted([0, 0, 2, 2, 2])
    y, padded = [0, 0, 1, 2, 2], np.eye(3)[[0, 0, 2, 2, 2]]
    expected = sklearn.metrics.roc_auc_score(y, padded, multi_class=scheme)
    assert metrics.get_scorer(f"roc_auc_{scheme}")(model, X, y) == pytest.approx(expected)


def test_auc_of_a_model_that_saw_no_positive_row():
    assert metrics.get_scorer("roc_auc").score_fold(*fitted([0, 0, 0]), [0, 0, 1]) == 0.5


def test_a_fold_tests_a_class_that_it_never_saw():
    y = np.array([4, 9] * 6 + [6])
    scores = cross_val_score(DecisionTreeClassifier(), y[:, None], y, cv=KFold(3), scoring="neg_log_loss")
    assert_allclose(scores, [0, 0, LEAST / 4], atol=1e-9)


def test_a_metric_of_other_targets_gets_the_probabilities_as_they_are():
    profit = metrics.make_scorer(np.dot, response_method="predict_proba")
    assert profit(*fitted([0, 1]), [0.5, 2.5]) == 2.5


@pytest.mark.parametrize(
    ("classes", "y"),
    [
        (["dry", "wet"], ["dry;"]),
        (["dry", "wet"], ["WET", "WET"]),
        (["dry", "wet"], ["arid", "damp", "damp"]),
        ([0, 1], [7] * 10),
        ([0, 1, 2], [10, 11] * 10),
    ],
    ids=str,
)
@pytest.mark.parametrize("scoring", [None, "accuracy", "neg_log_loss"])
def test_labels_of_which_none_is_a_class(classes, y, scoring):
    score = metrics.get_scorer(scoring or DecisionTreeClassifier.score)
    with pytest.warns(AmbiguousDataWarning, match=f"{y[0]!r}, is among .*{classes[0]!r}") as caught:
        score(fitted(classes)[0], np.zeros((len(y), 1)), y)
    assert [warning.filename for warning in caught] == [__file__]


def test_one_output_of_unknown_labels():
    model, X = fitted([["a", "x"], ["b", "y"]])
    with pytest.warns(AmbiguousDataWarning, match="output 1, such as 'X'"):
        assert model.score(X, [["a", "X"], ["b", "Y"]]) == 0


def test_wrong_answers_and_tiny_folds_do_not_warn():
    model, X = fitted(["dry", "wet"] * 10)
    assert model.score(X, ["wet", "dry"] * 10) == 0
    assert model.score(X, ["icy"] * 19 + ["dry"]) == 0
    assert (
        model.score(X[:2], ["icy", "hot"]) == metrics.get_scorer("accuracy")(model, X[:3], ["icy"] * 3) == 0
    )


def test_members_of_a_string_enum_are_labels_and_groups():
    Mood = enum.Enum("Mood", {"up": "high", "down": "low"}, type=str)
    y, text = [Mood.up, Mood.down, Mood.down], ["high", "low", "high"]
    assert metrics.accuracy_score(y, text) == metrics.f1_score(y, text, pos_label=Mood.up) == 2 / 3
    assert_array_equal(metrics.confusion_matrix(y, text, labels=list(Mood)), [[1, 0], [1, 1]])
    assert metrics.roc_auc_score(y, [0, 1, 1]) == 1
    assert [test.tolist() for _, test in GroupKFold(2).split(y, groups=y)] == [[1, 2], [0]]


def test_scikit_learns_search_passes_weights_to_our_scorer():
    X, y, weights = np.arange(12.0)[:, None], np.arange(12) % 3 == 0, np.arange(1.0, 13)
    ours, theirs = (
        sklearn.model_selection.GridSearchCV(LogisticRegression(), {}, cv=2, scoring=scoring)
        .fit(X, y, sample_weight=weights)
        .best_score_
        for scoring in (metrics.get_scorer("accuracy"), "accuracy")
    )
    assert ours == pytest.approx(theirs)


def test_a_scorer_takes_part_in_metadata_routing():
    model, X = fitted([0, 1] * 6)
    y, params = np.arange(12) % 3 == 0, {"sample_weight": np.arange(1.0, 13)}

    def scores(scorer):
        return sklearn.model_selection.cross_val_score(model, X, y, cv=2, scoring=scorer, params=params)

    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=False)
        ours, theirs = (library.get_scorer("accuracy") for library in (metrics, sklearn.metrics))
        assert_allclose(*(scores(scorer.set_score_request(sample_weight=True)) for scorer in (ours, theirs)))
        with pytest.raises(UnsetMetadataPassedError):
            scores(metrics.get_scorer("accuracy"))

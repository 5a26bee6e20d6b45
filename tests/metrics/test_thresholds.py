"""The tuned threshold is the one that trying every cut finds."""

import numpy as np
import pytest
from sklearn import metrics as reference

from rforest import metrics
from rforest.metrics._thresholds import best_threshold, check_threshold_scorer

CLASSES = np.array(["no", "yes"])
OF_LABELS = [name for name in metrics.get_scorer_names() if metrics.get_scorer(name).label_kernel]


def draw(n, share, seed=0, digits=12):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(n) < share * n
    chances = 1 / (1 + np.exp(-rng.normal(2.5 * truth + np.log(share))))
    return truth.astype(int), chances.round(digits), rng.random(n) + 0.1


def every_threshold(chances):
    edges = np.r_[0, np.unique(chances), 1]
    return ((edges[1:] + edges[:-1]) / 2)[: -1 if chances.max() == 1 else None]


@pytest.mark.filterwarnings("ignore:precision is 0/0")
@pytest.mark.parametrize("name", OF_LABELS)
@pytest.mark.parametrize("seed", range(4))
def test_named_scorers_are_exact(name, seed):
    truth, chances, weights = draw(60, 0.3, seed, digits=1 + seed // 2)
    weights, scorer, cuts = weights if seed % 2 else None, metrics.get_scorer(name), every_threshold(chances)
    scores = np.array([scorer.rate(truth, (chances >= cut).astype(int), None, weights) for cut in cuts])
    expected = min(cuts[scores > scores.max() - 1e-13], key=lambda cut: abs(cut - 0.5))
    assert best_threshold(scorer, truth, chances, weights, CLASSES) == expected


def cost(y_true, y_pred):
    return np.sum((y_true != y_pred) * np.where(y_true == "yes", 40, 1))


OTHERS = [
    (
        "matthews_corrcoef",
        lambda tp, fp, fn, tn: (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tn + fn) + 1e-30),
    ),
    ("jaccard", lambda tp, fp, fn, tn: tp / (tp + fp + fn)),
    (
        reference.make_scorer(reference.fbeta_score, beta=2),
        lambda tp, fp, fn, tn: tp / (5 * tp + 4 * fn + fp),
    ),
    (metrics.make_scorer(cost, greater_is_better=False), lambda tp, fp, fn, tn: -40 * fn - fp),
    (
        lambda model, X, y: -abs(np.sum(model.predict(X) == "yes") - 123),
        lambda tp, fp, fn, tn: -abs(tp + fp - 123),
    ),
]


@pytest.mark.parametrize(("scorer", "formula"), OTHERS)
@pytest.mark.parametrize(("n", "share"), [(600, 0.3), (5000, 0.001)])
def test_other_scorers_find_the_best_cut(scorer, formula, n, share):
    truth, chances, _ = draw(n, share)

    def score(cuts):
        fn, tn = (np.sort(chances[truth == label]).searchsorted(cuts) for label in (1, 0))
        return formula(truth.sum() - fn, n - truth.sum() - tn, fn, tn)

    found = best_threshold(scorer, truth, chances, None, CLASSES)
    assert score(found) == pytest.approx(score(every_threshold(chances)).max())


@pytest.mark.parametrize("share", [0.001, 0.4])
def test_a_search_is_bounded_and_weighted(share):
    truth, chances, weights = draw(30_000, share)
    calls = []

    def f1(model, X, y, sample_weight):
        calls.append(X)
        return 2 * sample_weight @ (y * model.predict(X)) / (sample_weight @ (y + model.predict(X)))

    assert best_threshold(f1, truth, chances, weights, [0, 1]) == best_threshold(
        "f1", truth, chances, weights, [0, 1]
    )
    assert len(calls) < 200


@pytest.mark.parametrize("scorer", ["accuracy", metrics.make_scorer(metrics.accuracy_score)])
def test_edges(scorer):
    def best(truth, chances, weights=None):
        return best_threshold(scorer, truth, chances, weights, CLASSES)

    assert best([0, 1], [0.25, np.nextafter(0.25, 1)]) == np.nextafter(0.25, 1)
    assert best([1, 1], [0, 0]) == 0
    assert best([0, 0], [0.5, 0.5]) == 0.75
    assert best([0, 0], [1, 1]) == 0.5
    assert best([0, 1, 1], [0, 0.125, 1], [1, 0, 1]) == 0.5


def test_scorers_that_cannot_tune():
    truth, chances, weights = draw(20, 0.5)
    for scorer in "roc_auc", "neg_brier_score", "top_k_accuracy", reference.get_scorer("neg_log_loss"):
        with pytest.raises(ValueError, match="cannot tune a threshold"):
            check_threshold_scorer(scorer)
    with pytest.raises(ValueError, match="cannot tune a threshold"):
        best_threshold(lambda model, X, y: model.predict_proba(X), truth, chances, None, CLASSES)
    with pytest.warns(UserWarning, match="no sample_weight"), pytest.raises(ValueError, match="NaN at every"):
        best_threshold(lambda model, X, y: np.nan, truth, chances, weights, CLASSES)

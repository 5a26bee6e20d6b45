"""Boruta keeps the relevant columns, and little else."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import rforest
from rforest import Boruta, RandomForestClassifier, RandomForestRegressor, RandomSurvivalForest
from rforest._data.outcomes import encode_outcomes
from rforest.exceptions import AmbiguousDataWarning
from rforest.feature_selection._boruta import _holds_amounts, _usual_class

RELEVANT = ["a", "b", "twin", "sum", "flag", "group"]


def table(seed, n=300):
    """Relevant columns, two of them redundant, then noise of every kind; and the signal."""
    rng = np.random.default_rng(seed)
    (a, b), flag, group = rng.normal(size=(2, n)), rng.random(n) < 0.5, rng.integers(0, 6, n)
    relevant = a, np.where(rng.random(n) < 0.1, np.nan, b), a + rng.normal(size=n) / 10, a + b, flag
    X = pd.DataFrame(dict(zip(RELEVANT, [*relevant, np.array(list("uvwxyz"))[group]], strict=True)))
    X = X.assign(
        **{f"noise{i}": rng.normal(size=n) for i in range(4)},
        coin=rng.random(n) < 0.5,
        row=np.arange(n),
        uid=[f"id{i}" for i in rng.permutation(n)],
        many=[f"level{i}" for i in rng.integers(0, 80, n)],
        constant=1,
        empty=np.nan,
    )
    return X, a + b + 2 * flag + 2 * (group % 2) + rng.normal(size=n) / 3


@pytest.fixture(scope="module")
def fitted():
    return Boruta(random_state=0).fit(*table(0))


@pytest.mark.parametrize("classify", [False, True])
def test_relevant_columns_are_kept_and_noise_is_not(classify):
    tables = [table(seed) for seed in range(4)]
    kept = np.array(
        [Boruta(max_iter=30, random_state=0).fit(X, y > 2 if classify else y).support_ for X, y in tables]
    )
    assert kept[:, : len(RELEVANT)].all()
    assert kept[:, len(RELEVANT) :].mean() <= 0.05


def test_a_target_of_noise_keeps_next_to_nothing():
    noises = np.random.default_rng(0).random((8, 300))
    selector = Boruta(n_estimators=40, max_iter=20, random_state=0)
    assert np.mean([selector.fit(table(seed)[0], y < 0.5).support_ for seed, y in enumerate(noises)]) <= 0.05


def test_a_wide_table():
    X = np.random.default_rng(0).normal(size=(150, 1000))
    kept = Boruta(max_iter=25, random_state=0).fit(X, X[:, :3].sum(axis=1)).support_
    assert kept[:3].all() and kept[3:].sum() <= 10


def test_pvalues_are_corrected_binomial_tails(fitted):
    hits = (fitted.importance_history_ > np.maximum(fitted.shadow_history_, 0)[:, None]).cumsum(axis=0)
    rounds = np.arange(1, fitted.n_iter_ + 1)[:, None]
    tails = scipy.stats.binom.sf(hits - 1, rounds, 0.5) * np.maximum(fitted.n_features_in_, rounds)
    for feature in np.flatnonzero(fitted.support_):
        assert_allclose(fitted.pvalues_[feature], tails[:, feature][tails[:, feature] <= 0.05][0])
    assert_array_equal(fitted.pvalues_ <= 0.05, fitted.support_)


def test_ranks_follow_the_decisions(fitted):
    assert_array_equal(fitted.ranking_ == 1, fitted.support_)
    rejected = fitted.ranking_[~fitted.support_ & ~fitted.support_weak_]
    assert sorted(rejected) == list(range(3, 3 + len(rejected)))


def test_too_few_rounds_leave_columns_tentative():
    X, y = table(0)
    selector = Boruta(max_iter=3, random_state=0).fit(X, y)
    assert selector.support_weak_.all() and set(selector.ranking_) == {2}
    with pytest.warns(UserWarning, match="No column is selected: 16 are tentative"):
        assert selector.transform(X).shape == (300, 0)
    assert_frame_equal(selector.set_params(keep_tentative=True).transform(X), X)


def test_transform_keeps_the_kind_of_table(fitted):
    X = table(1)[0].set_axis(np.arange(300)[::-1]).astype({"group": "category"}).iloc[:, ::-1]
    assert_frame_equal(fitted.transform(X), X[RELEVANT])
    assert fitted.transform(pl.from_pandas(X)).equals(pl.from_pandas(X[RELEVANT]))
    assert fitted.transform(pa.table(X)).equals(pa.table(X).select(RELEVANT))
    row = X.dropna(subset="b").iloc[0]
    assert fitted.transform(row).equals(row[RELEVANT])
    assert fitted.transform(row.to_dict()) == row[RELEVANT].to_dict()
    with pytest.raises(ValueError, match=r"missing columns.*'coin'"):
        fitted.transform(X.drop(columns="coin"))


def test_a_sparse_matrix():
    X = scipy.sparse.random(400, 20, 0.3, "csr", random_state=0)
    selector = Boruta(max_iter=20, random_state=0).fit(X, X[:, [2, 7]].sum(axis=1).A1)
    assert selector.get_support(indices=True).tolist() == [2, 7]
    assert (selector.transform(X) != X[:, [2, 7]]).nnz == 0


@pytest.mark.parametrize(
    "forest",
    [
        RandomForestClassifier(class_weight="balanced"),
        RandomForestClassifier(bootstrap=False),
        RandomForestClassifier(bootstrap=False, calibrate=True, threshold="f1"),
        RandomForestRegressor(40, monotonic_cst=[1, 0, 0, 0], max_features=0.3),
    ],
    ids=repr,
)
def test_a_given_forest_finds_a_rare_class(forest):
    X = np.random.default_rng(0).normal(size=(600, 4))
    selector = Boruta(forest, max_iter=15, random_state=0).fit(X, X[:, 0] > 1.8)
    assert selector.get_support(indices=True).tolist() == [0]
    assert not hasattr(forest, "estimators_")


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "AutoForestClassifier", "IsolationForest"])
def test_only_a_plain_forest_will_do(name):
    with pytest.raises(ValueError, match=f"must be an rforest random forest or extra trees.*{name}"):
        Boruta(getattr(rforest, name)()).fit(*table(0))


@pytest.mark.parametrize("follow_up", [2, 1e9], ids=["censored", "complete"])
def test_survival_keeps_what_moves_the_hazard_and_not_what_moves_the_censoring(follow_up):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 6))
    event, end = rng.exponential(np.exp(X[:, 0] - X[:, 1])), rng.exponential(follow_up * np.exp(X[:, 2]))
    y = np.rec.fromarrays([event <= end, np.minimum(event, end)])
    selector = Boruta(max_iter=15, random_state=0)
    assert selector.fit(X, y).get_support(indices=True).tolist() == [0, 1]
    history, frame = selector.importance_history_, pd.DataFrame({"days": y.f1, "died": y.f0.astype(int)})
    with pytest.warns(AmbiguousDataWarning, match="read as an event and a time"):
        assert_array_equal(selector.fit(X, frame).importance_history_, history)
    selector.set_params(estimator=RandomSurvivalForest())
    assert_array_equal(selector.fit(X, frame).importance_history_, history)


def test_log_rank_scores_are_events_less_the_pooled_hazard():
    scores = encode_outcomes([(1, 5), (0, 2), (1, 2), (0, 1), (1, 2)]).log_rank_scores()
    assert scores.tolist() == [1 - 1.5, -0.5, 1 - 0.5, 0, 1 - 0.5]


def test_other_pairs_of_targets_are_no_outcomes():
    rows = np.arange(50)
    assert _usual_class(np.c_[rows % 2, rows % 3]) is RandomForestClassifier
    assert _usual_class(np.c_[rows % 2, rows - 9]) is RandomForestRegressor


@pytest.mark.parametrize(
    ("y", "amounts"),
    [
        ([0.5, 1.0], True),
        (np.arange(21), True),
        (np.arange(20.0), False),
        (["1.5", "2"], False),
        (pd.Series([0.5, 1.5], dtype=object), True),
        (pd.Series(np.arange(50), dtype="category"), False),
        (pl.Series(np.arange(50)), True),
        (pa.array([True, False]), False),
    ],
)
def test_the_task_follows_y(y, amounts):
    assert _holds_amounts(y) == amounts


def test_the_plot_lists_the_confirmed_first_and_shows_names_as_text():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("Agg")
    X, y = table(0)
    ax = Boruta(max_iter=12, random_state=0).fit(X.rename(columns={"a": r"$\a$"}), y).plot(top=8)
    ax.figure.canvas.draw()
    labels = [label.get_text() for label in ax.get_yticklabels()]
    pyplot.close(ax.figure)
    assert len(labels) == 8 and set(labels[:6]) == {r"$\a$", *RELEVANT[1:]}

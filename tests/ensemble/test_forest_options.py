"""What forests add: subsamples, samplers, voting, out-of-bag scores, warm starts and their trees."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_same_trees, make_classes, make_table, small
from sklearn import model_selection
from sklearn.metrics import f1_score

from rforest import RandomForestClassifier, RandomForestRegressor, _core
from rforest.model_selection import TimeSeriesSplit, cross_val_score

FOREST = "RandomForestClassifier"
X, y = make_classes(200)


def out_of_bag_by_hand(model, tests):
    seen = np.zeros((len(tests), len(X), 1))
    for tree, rows in enumerate(tests):
        seen[tree, rows] = 1
    with np.errstate(invalid="ignore"):
        return (seen * [tree.predict_proba(X) for tree in model]).sum(axis=0) / seen.sum(axis=0)


@pytest.mark.parametrize(("max_samples", "size"), [(30, 30), (0.25, 50), ("sqrt", 14), (1.0, 200), (1e-9, 1)])
def test_subsamples_have_no_repeats(max_samples, size):
    model = small(FOREST, bootstrap=False, max_samples=max_samples).fit(X, y)
    for tree, rows in zip(model, model.estimators_samples_, strict=True):
        assert len(rows) == len(set(rows)) == tree.tree_.n_node_samples[0] == size
        assert_array_equal(tree.predict(X[rows]), y[rows])


def test_subsamples_draw_every_row_equally_often():
    model = small(FOREST, n_estimators=1000, bootstrap=False, max_samples=5).fit(X[:20], y[:20])
    counts = np.bincount(np.concatenate(model.estimators_samples_))
    assert np.abs(counts - 250).max() < 55  # four standard deviations


def test_fractional_max_samples_ignores_the_scale_of_weights():
    model = small(FOREST, max_samples=0.5).fit(X, y, sample_weight=np.full(len(y), 1e-3))
    assert {len(rows) for rows in model.estimators_samples_} == {100}


@pytest.mark.filterwarnings("ignore:.*never out of bag")
@pytest.mark.parametrize(
    "sampler",
    [
        model_selection.ShuffleSplit(6, train_size=40, test_size=70, random_state=0),
        model_selection.StratifiedKFold(4),
        model_selection.TimeSeriesSplit(5),
    ],
    ids=lambda sampler: type(sampler).__name__,
)
def test_each_split_grows_a_tree_and_is_scored_on_its_test_set(sampler):
    trains, tests = zip(*sampler.split(X, y), strict=True)
    model = small(FOREST, sampler=sampler, oob_score=True).fit(X, y)
    for tree, rows, train in zip(model, model.estimators_samples_, trains, strict=True):
        assert_array_equal(rows, train)
        weights = np.bincount(train, minlength=len(y))
        assert_same_trees(
            tree,
            small(
                "DecisionTreeClassifier", "sklearn", max_features="sqrt", random_state=tree.random_state
            ).fit(X, y, weights),
        )
    assert_allclose(model.oob_decision_function_, out_of_bag_by_hand(model, tests))


@pytest.mark.filterwarnings("ignore:.*never out of bag")
def test_sampler_lists_hold_indices_masks_and_pairs():
    rows = np.arange(len(y))
    sampler = [[0, 0, 5, -1], rows % 2 == 0, (rows[:100], rows[90:120]), [3, 4]]
    model = small(FOREST, sampler=sampler, oob_score=True).fit(X, y)
    assert model[0].tree_.weighted_n_node_samples[0] == 4
    tests = [np.delete(rows, [0, 5, 199]), rows[1::2], rows[100:120], np.delete(rows, [3, 4])]
    assert_allclose(model.oob_decision_function_, out_of_bag_by_hand(model, tests))


@pytest.mark.filterwarnings("ignore:.*never out of bag")
def test_indices_of_32_bits_which_are_the_default_of_numpy_1_on_windows(monkeypatch):
    def outcome():
        rows = np.arange(len(y))
        model = small(FOREST, sampler=[rows[::2], (rows[:99], rows[150:])], oob_score=True, warm_start=True)
        model = pickle.loads(pickle.dumps(model.fit(X, y)))
        model.set_params(sampler=[*model.sampler, rows[50:]]).fit(X, y)
        return model.oob_decision_function_, cross_val_score(small(FOREST), X, y, cv=TimeSeriesSplit(2))

    expected, arange = outcome(), np.arange
    monkeypatch.setattr(np, "arange", lambda *args, dtype=np.int32: arange(*args, dtype=dtype))
    np.testing.assert_equal(outcome(), expected)


def test_the_rows_of_all_trees_are_listed_in_one_pass(monkeypatch):
    sampler, calls, bag_rows = np.arange(600, dtype=np.int32).reshape(200, 3) % 200, [], _core.bag_rows
    model = small(FOREST, sampler=sampler).fit(X, y)
    monkeypatch.setattr(_core, "bag_rows", lambda *args: calls.append(args) or bag_rows(*args))
    assert_array_equal(model.estimators_samples_, sampler)
    assert len(calls) == 1


def test_grouped_sampler_keeps_a_group_from_scoring_itself():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(150), 4)
    features, labels = rng.random((150, 3))[groups], rng.integers(0, 2, 150)[groups]
    sampler = model_selection.GroupShuffleSplit(30, test_size=0.4, random_state=0)
    grouped = small(FOREST, sampler=sampler, oob_score=True).fit(features, labels, groups=groups)
    assert grouped.oob_score_ < 0.65
    assert small(FOREST, n_estimators=30, oob_score=True).fit(features, labels).oob_score_ > 0.9


def test_hard_voting_is_the_majority_with_ties_to_the_first_class():
    labels = np.array(["c", "a", "b"])[y]
    model = small(FOREST, voting="hard", max_depth=3).fit(X, labels)
    votes = model.predict_trees(X)
    assert_array_equal(votes, [tree.predict(X) for tree in model])
    shares = (votes[:, :, None] == model.classes_).mean(axis=0)
    assert (np.sort(shares)[:, -2] == 0.5).any()
    assert_array_equal(model.predict_proba(X), shares)
    assert_array_equal(model.predict(X), model.classes_[shares.argmax(axis=1)])
    assert_allclose(
        model.set_params(voting="soft").predict_proba(X), np.mean([t.predict_proba(X) for t in model], 0)
    )
    with pytest.raises(ValueError, match=r"voting.*'Hard'"):
        model.set_params(voting="Hard").predict(X)


@pytest.mark.parametrize("name", [FOREST, "ExtraTreesRegressor"])
def test_predict_trees_with_several_outputs(name):
    model = small(name, max_depth=4).fit(X, np.column_stack([y, y == 1]))
    assert_array_equal(model.predict_trees(X), [tree.predict(X) for tree in model])
    assert model.predict_trees(X).shape == (4, len(X), 2)


def test_rows_never_out_of_bag_are_nan_counted_and_unscored():
    features, target = make_table(200)
    with pytest.warns(UserWarning, match="never out of bag") as caught:
        model = RandomForestRegressor(3, oob_score=True, random_state=0).fit(features, target + 100)
    always_in = np.all([np.isin(np.arange(200), rows) for rows in model.estimators_samples_], axis=0)
    assert str(caught[0].message).startswith(f"{always_in.sum()} of 200 rows")
    assert caught[0].filename == __file__
    assert_array_equal(np.isnan(model.oob_prediction_), always_in)
    errors = (model.oob_prediction_ - target - 100)[~always_in]
    assert model.oob_score_ == pytest.approx(1 - np.mean(errors**2) / target[~always_in].var())


def test_callable_oob_score_and_sparse_input():
    params = {"n_estimators": 40, "oob_score": f1_score}
    model = small(FOREST, **params).fit(sp.csc_array(X), y == 2)
    assert model.oob_score_ == small(FOREST, "sklearn", **params).fit(X, y == 2).oob_score_


def test_refit_without_oob_score_drops_the_old_one():
    model = small(FOREST, n_estimators=40, oob_score=True).fit(X, y).set_params(oob_score=False).fit(X, y)
    assert not hasattr(model, "oob_score_")
    assert not hasattr(model, "oob_decision_function_")


@pytest.mark.parametrize(
    ("params", "container"),
    [
        ({}, np.asarray),
        ({"class_weight": "balanced"}, sp.csr_array),
        ({"bootstrap": False, "max_samples": 80}, pd.DataFrame),
    ],
)
def test_warm_start_gives_the_forest_of_one_longer_fit(params, container):
    whole = small(FOREST, n_estimators=40, oob_score=True, **params).fit(container(X), y)
    model = small(FOREST, warm_start=True, **params).fit(container(X), y)
    model = pickle.loads(pickle.dumps(model)).set_params(n_estimators=40, oob_score=True).fit(container(X), y)
    assert_same_trees(model, whole)
    assert_array_equal(model.estimators_samples_, whole.estimators_samples_)
    assert_array_equal(model.oob_decision_function_, whole.oob_decision_function_)


def test_warm_start_with_a_longer_sampler():
    pairs = list(model_selection.ShuffleSplit(30, train_size=50, test_size=120, random_state=0).split(X))
    model = small(FOREST, sampler=pairs[:3], warm_start=True).fit(X, y)
    model.set_params(sampler=pairs, oob_score=True).fit(X, y)
    whole = small(FOREST, sampler=pairs, oob_score=True).fit(X, y)
    assert_array_equal(model.oob_decision_function_, whole.oob_decision_function_)


def test_warm_start_cannot_shrink_and_warns_if_it_adds_nothing():
    model = small(FOREST, warm_start=True).fit(X, y)
    with pytest.warns(UserWarning, match="does not fit new trees"):
        model.fit(X, y)
    with pytest.raises(ValueError, match=r"n_estimators=2 .* 4 fitted trees"):
        model.set_params(n_estimators=2).fit(X, y)


def test_warm_start_on_new_data_keeps_classes_and_columns():
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.array(["ash", "elm", "oak"])[y]})
    model = small(FOREST, warm_start=True, max_features=None).fit(frame, y)
    later = frame[y > 0][["kind", "size"]]
    model.set_params(n_estimators=6).fit(later, y[y > 0])
    assert_array_equal(model.classes_, [0, 1, 2])
    assert_array_equal(model.predict_trees(later), np.tile(y[y > 0], (6, 1)))
    assert not hasattr(model, "estimators_samples_")
    with pytest.raises(ValueError, match="label 3"):
        model.set_params(n_estimators=8).fit(frame, y + 1)
    with pytest.raises(ValueError, match="oob_score needs to know"):
        model.set_params(oob_score=True).fit(frame, y)
    assert len(model) == 6


def test_warm_start_on_reordered_rows_cannot_leak_into_the_out_of_bag_score():
    model = small(FOREST, n_estimators=40, warm_start=True, oob_score=True).fit(X, y)
    with pytest.raises(ValueError, match="grown on other data"):
        model.set_params(n_estimators=41).fit(X[::-1], y[::-1])


def test_trees_carry_the_forests_labels_and_names():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model = small(FOREST, max_depth=2).fit(frame, np.array(["x", "y", "z"])[y])
    assert model.estimators_ is model.estimators_
    for tree in model.estimators_:
        assert (tree.max_depth, tree.max_features_, tree.get_depth()) == (2, 2, 2)
        assert_array_equal(tree.classes_, ["x", "y", "z"])
        assert_array_equal(tree.feature_names_in_, frame.columns)


def test_assigning_estimators_merges_and_trims_forests():
    first, second = (small(FOREST, random_state=seed).fit(X, y) for seed in (0, 1))
    before = first.predict_proba(X)
    first.estimators_ += second.estimators_
    assert_allclose(first.predict_proba(X), (before + second.predict_proba(X)) / 2)
    first.estimators_ = first.estimators_[:4]
    assert_array_equal(first.predict_proba(X), before)
    with pytest.raises(ValueError, match="columns and classes"):
        first.estimators_ += small(FOREST).fit(X, y + 1).estimators_


def test_verbose_shows_a_bar_that_completes(capsys):
    RandomForestClassifier(7).fit(X, y)
    assert capsys.readouterr().err == ""
    RandomForestClassifier(7, verbose=1).fit(X, y)
    assert "7/7" in capsys.readouterr().err


def test_fitted_model_keeps_neither_the_data_nor_the_users_weights():
    features, labels = make_classes(20_000)
    weights = np.random.default_rng(0).random(len(labels))
    for name in "DecisionTreeClassifier", "ExtraTreesClassifier":
        assert len(pickle.dumps(small(name, max_depth=2).fit(features, labels, weights))) < 10_000
    model = small(FOREST, max_depth=2).fit(features, labels, weights)
    drawn = model.estimators_samples_
    weights[:100] = 50
    assert_array_equal(model.estimators_samples_, drawn)

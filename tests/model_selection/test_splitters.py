"""Splitters give scikit-learn's indices for the same seed."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_array_equal
from sklearn import model_selection as reference
from sklearn.linear_model import LogisticRegression

from rforest import _core, model_selection
from rforest.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
    TimeSeriesSplit,
    train_test_split,
)

FOLDS = [{}, {"n_splits": 3}, {"n_splits": 7, "shuffle": True}]
SIZES = [{}, {"test_size": 0.3}, {"train_size": 0.35}, {"train_size": 7, "test_size": 5}, {"test_size": 9}]
TIMES = [{}, {"gap": 3, "max_train_size": 20}, {"n_splits": 3, "test_size": 4}]
CASES = [
    *((name, options) for name in ("KFold", "StratifiedKFold", "GroupKFold") for options in FOLDS),
    *((f"{kind}ShuffleSplit", options) for kind in ("", "Stratified", "Group") for options in SIZES),
    *(("TimeSeriesSplit", options) for options in TIMES),
]


@pytest.mark.parametrize(("name", "options"), CASES)
def test_same_indices(name, options):
    seeded = "Shuffle" in name or "shuffle" in options
    for n_rows, make_seed in (96, lambda: 0), (257, lambda: np.random.RandomState(3)), (131, lambda: None):
        rng = np.random.default_rng(n_rows)
        y = np.array(list("dacb"))[
            rng.permutation(n_rows) % 4 if n_rows == 96 else rng.integers(0, 4, n_rows)
        ]
        groups = pd.Series(rng.integers(0, 30, n_rows)).astype(str) if "Group" in name else None
        splits = []
        for library in model_selection, reference:
            np.random.seed(5)
            splitter = getattr(library, name)(**options, **({"random_state": make_seed()} if seeded else {}))
            splits.append(
                [side for _ in range(2) for split in splitter.split(y, y, groups) for side in split]
            )
            assert len(splits[-1]) == 4 * splitter.get_n_splits()
        for ours, theirs in zip(*splits, strict=True):
            assert_array_equal(ours, theirs)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 64, 65, 1000, 140_000])
def test_the_cores_shuffle_is_numpys(n_rows):
    random, shuffler = np.random.RandomState(2**32 - 1), _core.Shuffler(2**32 - 1)
    for keep in n_rows, 1, (n_rows + 2) // 3:
        expected = [random.permutation(n_rows)[-keep:] for _ in range(3)]
        assert_array_equal(shuffler.tails(n_rows, keep, 3), expected)


def test_a_samplers_training_sets_are_those_of_split():
    splitter = ShuffleSplit(20, train_size=10, random_state=1)
    assert_array_equal(splitter._training_sets(300), [train for train, _ in splitter.split(np.empty(300))])
    assert ShuffleSplit(train_size=10, test_size=10, random_state=1)._training_sets(300) is None
    with pytest.raises(MemoryError):
        ShuffleSplit(2**50, train_size=10, random_state=1)._training_sets(300)


@pytest.mark.parametrize("options", [*SIZES, {"shuffle": False}, {"stratify": np.arange(60) % 3}])
def test_train_test_split_keeps_each_container(options):
    rows = np.arange(60)
    frame = pd.DataFrame({"row": rows, "word": rows.astype(str)}, index=rows[::-1])
    readers = [
        (rows, np.asarray),
        (rows.tolist(), np.asarray),
        (frame, lambda part: part["row"]),
        (frame["row"], np.asarray),
        (pl.DataFrame({"row": rows}), lambda part: part["row"]),
        (pl.Series(rows), np.asarray),
        (pa.table({"row": rows}), lambda part: part["row"]),
        (sp.csr_array(rows[:, None]), lambda part: part.toarray()[:, 0]),
    ]
    expected = reference.train_test_split(rows, random_state=4, **options)
    parts = iter(train_test_split(*(whole for whole, _ in readers), random_state=4, **options))
    for whole, read in readers:
        for side in expected:
            part = next(parts)
            assert type(part) is type(whole)
            assert_array_equal(read(part), side)


def test_stratifying_by_several_columns():
    labels = np.random.default_rng(0).integers(0, 2, (80, 2)) * [10, 9]
    ours, theirs = (
        m.train_test_split(np.arange(80), stratify=labels, random_state=0)
        for m in (model_selection, reference)
    )
    assert_array_equal(ours[0], theirs[0])


@pytest.mark.parametrize("routing", [False, True])
def test_splitters_work_inside_scikit_learn(routing):
    X, groups = np.random.default_rng(0).random((60, 2)), np.arange(60) % 7
    given = {"params": {"groups": groups}} if routing else {"groups": groups}
    with sklearn.config_context(enable_metadata_routing=routing):
        ours, theirs = (
            reference.cross_val_score(LogisticRegression(), X, X[:, 0] > 0.5, cv=kind(3), **given)
            for kind in (GroupKFold, reference.GroupKFold)
        )
    assert_array_equal(ours, theirs)


ROWS = np.arange(10)


@pytest.mark.parametrize("kind", [StratifiedKFold, StratifiedShuffleSplit])
def test_stratifying_needs_y(kind):
    with pytest.raises(TypeError, match="'y'"):
        kind().split(ROWS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KFold(1), "n_splits .* got 1"),
        (lambda: KFold(2.5), "n_splits .* got 2.5"),
        (lambda: KFold(random_state=0), "shuffle=True"),
        (lambda: list(KFold(11).split(ROWS)), "n_splits=11"),
        (lambda: list(StratifiedKFold(2).split(ROWS, ROWS / 7)), "continuous"),
        (lambda: list(StratifiedKFold(6).split(ROWS, ROWS % 2)), "largest class"),
        (lambda: list(GroupKFold().split(ROWS)), "groups"),
        (lambda: list(GroupKFold(2).split(ROWS, groups=[np.nan, 1] * 5)), "none missing"),
        (lambda: list(TimeSeriesSplit(3, gap=5).split(ROWS)), "too few"),
        (lambda: list(StratifiedShuffleSplit().split(ROWS, ["a"] * 9 + ["b"])), "'b', has only 1"),
        (lambda: train_test_split(ROWS, ROWS[1:]), "array 1 has 10, array 2 has 9"),
        (lambda: train_test_split(ROWS, test_size=1.0), "test_size .* got 1.0"),
        (lambda: train_test_split(ROWS, test_size=0.99), "nothing to train on"),
        (lambda: train_test_split(ROWS, test_size=0.6, train_size=0.6), "more than there are"),
        (lambda: train_test_split(ROWS, test_size=0.1, train_size=0.95), "more than there are"),
        (lambda: train_test_split(ROWS, random_state=-1), "random_state .* got -1"),
        (lambda: train_test_split(ROWS, stratify=ROWS % 2, shuffle=False), "shuffle=True"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

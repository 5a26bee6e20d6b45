"""How well ForestImputer fills gaps, and what it does with odd columns."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rforest import ForestImputer
from rforest.exceptions import AmbiguousDataWarning


def related(n, share=0.25, seed=0):
    """Columns that follow two hidden ones, and a copy with gaps."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2)) @ [[1, 1, 1, 0, 0], [0, 0, 1, 1, 1]] + rng.normal(size=(n, 5)) / 5
    return X, np.where(rng.random(X.shape) < share, np.nan, X)


def errors(X, gappy, filled):
    return np.sqrt(np.mean((filled - X) ** 2, axis=0, where=np.isnan(gappy))) / X.std(axis=0)


def size(model):
    model.save(file := io.BytesIO())
    return file.tell()


def test_the_reported_error_is_that_of_hidden_cells():
    X, gappy = related(9000, share=0.4)
    imputer = ForestImputer(40, random_state=0).fit(gappy[:1500])
    found = errors(X, gappy, imputer.transform(gappy))
    assert found.max() < 0.65
    assert_allclose(imputer.oob_errors_, found, rtol=0.12)
    assert_allclose(imputer.oob_errors_.mean(), found.mean(), rtol=0.05)


def test_it_stops_when_the_error_stops_falling_and_keeps_the_best_round():
    gappy = related(400)[1]
    imputer = ForestImputer(20, random_state=0).fit(gappy)
    curve = imputer.oob_curve_
    falls = 1 - curve[1:] / curve[:-1]
    assert 2 <= imputer.n_iter_ == len(curve) < 10
    assert (falls[:-1] > 0.01).all() and falls[-1] <= 0.01
    assert_allclose(imputer.oob_errors_.mean(), curve.min())
    assert ForestImputer(20, max_iter=1).fit(gappy).n_iter_ == 1


def test_each_row_is_filled_by_itself_and_x_is_unchanged():
    gappy = related(300)[1]
    before, imputer = gappy.copy(), ForestImputer(10, random_state=0)
    filled = imputer.fit_transform(gappy)
    assert_array_equal(gappy, before)
    assert_array_equal(filled[~np.isnan(gappy)], gappy[~np.isnan(gappy)])
    assert_array_equal(np.concatenate([imputer.transform(row[None]) for row in gappy[:40]]), filled[:40])
    assert np.isfinite(imputer.transform(np.full((1, 5), np.nan))).all()


@pytest.mark.parametrize("n_gaps", [0, 30])
def test_a_column_without_gaps_at_fit_is_filled_too(n_gaps):
    X, new = related(600)[0], related(300, seed=1)[0]
    X[:n_gaps, 4] = np.nan
    gappy = np.where([True, False, False, False, False], np.nan, new)
    full, skipping = (ForestImputer(40, skip_complete=skip, random_state=0).fit(X) for skip in (False, True))
    assert np.std(full.transform(gappy)[:, 0] - new[:, 0]) < 0.4 and full.oob_errors_[0] < 0.4
    assert_allclose(skipping.transform(gappy)[:, 0], np.median(X[:, 0]), atol=0.02)
    assert skipping.oob_errors_[0] > 0.99 and size(skipping) < 0.6 * size(full)


def test_constants_infinities_and_huge_numbers():
    x = np.linspace(0, 1, 100)
    X = np.c_[x, np.full(100, 0.1), x * 1e299, x]
    X[[0, 98, 99], 3], X[50, 1:] = [-np.inf, 1e308, np.inf], np.nan
    imputer = ForestImputer(20, random_state=0)
    filled = imputer.fit_transform(X)
    assert_array_equal(np.delete(filled, 50, axis=0), np.delete(X, 50, axis=0))
    assert filled[50, 1] == 0.1 and imputer.oob_errors_[1] == 0
    assert_allclose(filled[50, 2:], [0.5e299, 0.5], rtol=0.1)
    assert (imputer.oob_errors_ < 0.2).all()


def test_one_column_and_one_value():
    assert_allclose(ForestImputer(random_state=0).fit_transform([[1.0], [3.0], [np.nan]])[2], 2, atol=0.3)
    assert ForestImputer().fit_transform([[1.0, np.nan], [np.nan, 7.0]]).tolist() == [[1, 7], [1, 7]]


def test_ids_and_empty_columns_keep_their_gaps_with_a_warning():
    X = pd.DataFrame({"id": [f"user{i}" for i in range(60)], "x": np.arange(60.0), "empty": np.nan})
    X.loc[7, ["id", "x"]] = None
    with pytest.warns(AmbiguousDataWarning, match="'id', 'empty'"):
        imputer = ForestImputer(5).fit(X)
    assert imputer.transform(X).isna().sum().tolist() == [1, 0, 60]
    assert np.isnan(imputer.oob_errors_).tolist() == [True, False, True]


def test_pooled_labels_are_kept_and_never_filled_in():
    notes = pd.Series(["fine"] * 60 + ["late"] * 60 + [f"remark {i}" for i in range(40)] + [None] * 2)
    X = pd.DataFrame({"note": notes, "delay": [0] * 60 + [9] * 60 + [4] * 40 + [0, 9]})
    imputer = ForestImputer(10, random_state=0)
    assert imputer.fit_transform(X)["note"].tolist() == [*notes[:160], "fine", "late"]
    assert_allclose(imputer.oob_errors_[0], 40 / 160, atol=0.02)


def test_only_the_commonest_of_many_labels_are_filled_in():
    codes = np.r_[np.arange(1024).repeat(4), np.arange(1024, 3000).repeat(2)]
    X = pd.DataFrame({"label": [f"L{code}" for code in codes], "code": codes})
    imputer = ForestImputer(8, random_state=0).fit(X)
    filled = imputer.transform(X.assign(label=None))["label"].str[1:].astype(int)
    assert filled.max() < 1024 and np.mean(filled[:4096] == codes[:4096]) > 0.5


def test_a_real_table(data_dir):
    X = pd.read_parquet(data_dir / "adult.parquet").dropna().sample(1500, random_state=0)
    hidden = np.random.default_rng(0).random(X.shape) < 0.2
    imputer = ForestImputer(20, random_state=0)
    filled = imputer.fit_transform(X.mask(hidden))
    labels = np.array([dtype.kind not in "if" for dtype in X.dtypes])
    wrong = np.mean((filled != X).to_numpy()[:, labels], axis=0, where=hidden[:, labels])
    assert filled.notna().all(axis=None) and wrong.mean() < 0.3
    assert_allclose(imputer.oob_errors_[labels], wrong, atol=0.08)


def test_max_samples_beyond_the_cells_of_a_column_changes_nothing():
    X = np.random.default_rng(0).normal(size=(2000, 1)).repeat(2, axis=1)
    X[100:, 1] = np.nan
    usual, bounded = (ForestImputer(20, max_samples=size, random_state=0).fit(X) for size in (None, 1000))
    assert bounded.oob_errors_[1] == usual.oob_errors_[1] < 0.3

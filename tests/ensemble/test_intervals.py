"""Prediction intervals from out-of-bag errors, and quantiles as a model's default answer."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rforest
from rforest import (
    AutoForestRegressor,
    ExtraTreesRegressor,
    RandomForestQuantileRegressor,
    RandomForestRegressor,
)
from rforest.base import clone
from rforest.inspection import shap_values
from rforest.metrics import mean_pinball_loss
from rforest.model_selection import GridSearchCV

RNG = np.random.default_rng(0)
ALL = RNG.random((26_000, 4))
TARGETS = 5 * ALL[:, 0] + (0.1 + 2 * ALL[:, 1]) * RNG.normal(size=len(ALL))
X, Y, X_TEST, Y_TEST = ALL[:6000], TARGETS[:6000], ALL[6000:], TARGETS[6000:]
MODELS = [
    RandomForestRegressor(oob_score=True),
    RandomForestRegressor(25, oob_score=True),
    ExtraTreesRegressor(oob_score=True, max_samples=0.5),
    RandomForestQuantileRegressor(oob_score=True),
    RandomForestQuantileRegressor(oob_score=True, min_samples_leaf=20, criterion="absolute_error"),
    AutoForestRegressor(effort=0.3),
]


def held(bounds, y):
    return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_intervals_cover_as_asked(model):
    model = clone(model).set_params(random_state=0).fit(X, Y)
    for coverage in 0.5, 0.9, 0.99:
        assert held(model.predict_interval(X_TEST, coverage), Y_TEST).mean() == pytest.approx(
            coverage, abs=0.02
        )
    bounds = model.predict_interval(X_TEST)
    assert_allclose(bounds.mean(axis=1), model.predict(X_TEST), atol=1e-12)
    model.save(file := io.BytesIO())
    assert_array_equal(rforest.load(io.BytesIO(file.getvalue())).predict_interval(X_TEST), bounds)


@pytest.mark.parametrize("name", ["california_housing", "diamonds", "kc_house", "flights"])
@pytest.mark.parametrize("kind", [RandomForestRegressor, RandomForestQuantileRegressor])
def test_intervals_cover_on_real_tables(data_dir, name, kind):
    X = pd.read_parquet(data_dir / f"{name}.parquet").sample(20_000, random_state=0)
    y = X.pop("target").to_numpy()
    model = kind(50, oob_score=True, random_state=0).fit(X[:8000], y[:8000])
    assert held(model.predict_interval(X[8000:]), y[8000:]).mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("leaf", [1, 20])
def test_a_quantile_forests_width_follows_the_spread(leaf):
    model = RandomForestQuantileRegressor(oob_score=True, min_samples_leaf=leaf, random_state=0).fit(X, Y)
    bounds = model.predict_interval(X_TEST)
    calm, wild = X_TEST[:, 1] < 0.2, X_TEST[:, 1] > 0.8
    assert np.ptp(bounds[wild], axis=1).mean() > 3 * np.ptp(bounds[calm], axis=1).mean()
    assert held(bounds, Y_TEST)[wild].mean() > 0.85


@pytest.mark.parametrize("kind", [RandomForestRegressor, RandomForestQuantileRegressor])
def test_each_output_has_its_own_interval(kind):
    model = kind(oob_score=True, random_state=0).fit(X, np.c_[Y, 1000 * Y, 0 * Y])
    bounds = model.predict_interval(X_TEST)
    assert bounds.shape == (len(X_TEST), 3, 2)
    assert_allclose(
        held(bounds, np.c_[Y_TEST, 1000 * Y_TEST, 0 * Y_TEST]).mean(axis=0), [0.9, 0.9, 1], atol=0.02
    )


@pytest.mark.parametrize("model", [MODELS[0], MODELS[-1]], ids=repr)
def test_intervals_cover_by_weight(model):
    def weigh(X):
        return np.where(X[:, 1] > 0.7, 3, 1) * (X[:, 2] > 0.2)

    model = clone(model).set_params(random_state=0).fit(X, np.where(weigh(X), Y, 1e6), weigh(X))
    assert np.average(held(model.predict_interval(X_TEST), Y_TEST), weights=weigh(X_TEST)) == pytest.approx(
        0.9, abs=0.02
    )


def test_what_cannot_be_promised_is_refused():
    with pytest.raises(ValueError, match="oob_score=True"):
        RandomForestRegressor(3).fit(X, Y).predict_interval(X)
    model = RandomForestRegressor(oob_score=True).fit(X[:19], Y[:19])
    assert np.isfinite(model.predict_interval(X, 0.95)).all()
    with pytest.raises(ValueError, match=r"coverage=0.96 needs more training rows: the 19 .* 0.95 at most"):
        model.predict_interval(X, 0.96)
    for coverage in 0, 1, 90, np.nan, "0.9", [0.5]:
        with pytest.raises(ValueError, match="coverage must be a number between 0 and 1"):
            model.predict_interval(X, coverage)
    assert not hasattr(rforest.RandomSurvivalForest(), "predict_interval")


def test_default_quantiles_are_what_predict_gives():
    model = RandomForestQuantileRegressor(20, default_quantiles=[0.1, 0.9], random_state=0).fit(X, Y)
    plain = RandomForestRegressor(20, random_state=0).fit(X, Y)
    assert_array_equal(model.predict(X_TEST), model.predict(X_TEST, [0.1, 0.9]))
    assert_array_equal(model.predict(X_TEST, "mean"), plain.predict(X_TEST))
    assert model.score(X_TEST, Y_TEST) == plain.score(X_TEST, Y_TEST)
    assert_array_equal(model.set_params(default_quantiles=0.5).predict(X_TEST), model.predict(X_TEST, 0.5))
    with pytest.raises(ValueError, match=r"default_quantiles=0\.5"):
        shap_values(model, X[:2])
    with pytest.raises(ValueError, match="'default_quantiles'"):
        model.set_params(default_quantiles=90).predict(X)
    with pytest.raises(ValueError, match="no out-of-bag quantiles"):
        RandomForestQuantileRegressor(oob_score="neg_mean_pinball_loss").fit(X, Y)


def test_a_search_tunes_the_pinball_loss():
    model, split = (
        RandomForestQuantileRegressor(20, default_quantiles=0.9, random_state=0),
        (np.arange(3000), np.arange(3000, 6000)),
    )
    search = GridSearchCV(
        model, {"min_samples_leaf": [1, 30]}, scoring="neg_mean_pinball_loss", cv=[split]
    ).fit(X, Y)
    predicted = model.set_params(min_samples_leaf=30).fit(X[:3000], Y[:3000]).predict(X[3000:])
    assert search.best_params_ == {"min_samples_leaf": 30}
    assert search.best_score_ == -mean_pinball_loss(Y[3000:], predicted, alpha=0.9)

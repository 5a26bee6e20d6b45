"""A model that answers in its own way is not described by its trees."""

import numpy as np
import pytest

from rforest import RandomForestClassifier, RandomForestRegressor
from rforest.inspection import oob_curve, oob_permutation_importance, shap_values
from rforest.model_selection import cross_val_score

X = np.random.default_rng(0).random((80, 3))
y = X[:, 0] > 0.5


class Floored(RandomForestRegressor):
    _is_ordinary = True

    def predict(self, X):
        return super().predict(X).clip(min=5)


class Cautious(RandomForestClassifier):
    def predict(self, X):
        return self.predict_proba(X)[:, 1] > 0.9


def test_inspection_refuses_the_method_that_is_overridden():
    floored, cautious = Floored(5).fit(X, y), Cautious(5).fit(X, y)
    with pytest.raises(ValueError, match="Floored has its own predict"):
        shap_values(floored, X)
    for inspect in oob_curve, oob_permutation_importance:
        with pytest.raises(ValueError, match="Cautious has its own predict"):
            inspect(cautious, X, y)
    found = shap_values(cautious, X)
    np.testing.assert_allclose(
        found.base_values + found.values.sum(axis=1), cautious.predict_proba(X), atol=1e-12
    )


def test_a_search_asks_the_method_that_is_overridden():
    assert cross_val_score(Floored(5), X, y * 1.0, scoring="neg_mean_absolute_error").max() <= -4

"""Out-of-bag inspection of a survival forest takes its own outcomes, and scores that suit them."""

import numpy as np
import pytest

from rforest import RandomSurvivalForest
from rforest.inspection import oob_curve, oob_permutation_importance
from rforest.model_selection import cross_val_score

X = np.random.default_rng(0).random((60, 2))
Y = np.rec.fromarrays([np.arange(60) % 3 > 0, np.arange(60.0)], names="event,time")


def test_an_event_at_time_zero_is_not_censoring_at_time_zero():
    forest, other = RandomSurvivalForest(30, oob_score=True, random_state=0).fit(X, Y), Y.copy()
    assert oob_curve(forest, X, Y).scores[-1] == forest.oob_score_
    other.event[0] = True
    with pytest.raises(ValueError, match="y is not what fit saw"):
        oob_curve(forest, X, other)
    with pytest.raises(ValueError, match="can only warm-start on the X and y"):
        forest.set_params(n_estimators=31, warm_start=True).fit(X, other)


def test_a_score_of_plain_numbers_is_refused():
    forest = RandomSurvivalForest(5)
    with pytest.raises(ValueError, match="scoring='r2' cannot score censored times"):
        oob_permutation_importance(forest.fit(X, Y), X, Y, scoring="r2")
    with pytest.raises(ValueError, match="Score survival with concordance_index"):
        cross_val_score(forest, X, Y, scoring="r2")
    with pytest.raises(ValueError, match="oob_score='r2' cannot score censored times"):
        forest.set_params(oob_score="r2").fit(X, Y)

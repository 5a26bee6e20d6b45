"""Boruta's rounds and tests, and their outcome.

A column scores a *hit* in a round if it is more important than every shadow. It is confirmed once it has
clearly more hits than half the rounds, and rejected once it has clearly fewer.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rforest._data.table import Schema
from rforest._format.keys import take
from rforest._format.learned import Learned, check_array
from rforest._spec import Floats, Indices
from rforest.feature_selection._shadows import Contest

CONFIRMED, TENTATIVE, REJECTED = 1, 0, -1

# Some noise follows y by chance, and does so in every round. To beat n shadows half the time, it must be
# among the luckiest 0.7 / n of all noise. So the shadows must not dwindle with the rejected columns.
_FEWEST_SHADOWS = 30
_COLUMNS_PER_SHADOW = 20


@dataclass(frozen=True, eq=False)
class Selection:
    schema: Schema
    decisions: NDArray[np.int8]
    pvalues: Floats
    history: Floats  # rounds x features: the importances, NaN once a feature is rejected
    best_shadows: Floats  # for each round

    def medians(self) -> Floats:
        """Each feature's median importance."""
        rounds, ordered = np.count_nonzero(~np.isnan(self.history), axis=0), np.sort(self.history, axis=0)
        middle = np.take_along_axis(ordered, np.stack([(rounds - 1) // 2, rounds // 2]), axis=0)
        return np.asarray(middle.mean(axis=0))

    def order(self) -> Indices:
        """The features by decision, then by how long they lasted, then by importance."""
        return np.lexsort((-self.medians(), np.isnan(self.history).sum(axis=0), -self.decisions))

    def to_learned(self) -> Learned:
        values = {
            "decisions": self.decisions,
            "pvalues": self.pvalues,
            "history": self.history,
            "best_shadows": self.best_shadows,
        }
        return Learned(self.schema, values)

    @classmethod
    def from_learned(cls, learned: Learned) -> Selection:
        decisions, pvalues, history, best = take(
            learned.values, "values", "decisions pvalues history best_shadows"
        )
        width = learned.schema.n_features
        check_array(decisions, "decisions", np.int8, width)
        check_array(pvalues, "pvalues", np.float64, width)
        check_array(
            history, "history", np.float64, len(check_array(best, "best_shadows", np.float64, None)), width
        )
        if learned.forests or not len(best) or not np.isin(decisions, (CONFIRMED, TENTATIVE, REJECTED)).all():
            raise ValueError("it holds no selection of columns")
        return cls(learned.schema, decisions, pvalues, history, best)


def select(contest: Contest, schema: Schema, alpha: float, max_iter: int) -> Selection:
    width = schema.n_features
    decisions, hits, pvalues = np.zeros(width, np.int8), np.zeros(width, np.intp), np.ones(width)
    history: list[Any] = []
    best_shadows = []
    chances = np.ones(1)  # of each number of hits, were they the tosses of a coin
    while len(history) < max_iter and len(undecided := np.flatnonzero(decisions == TENTATIVE)):
        features = np.flatnonzero(decisions != REJECTED)
        n_shadows = max(len(features), _FEWEST_SHADOWS, width // _COLUMNS_PER_SHADOW)
        importances, best_shadow = contest.play(features, n_shadows)
        hits[features] += importances > max(best_shadow, 0)
        history.append(np.full(width, np.nan))
        history[-1][features] = importances
        best_shadows.append(best_shadow)

        rounds, chances = len(history), np.convolve(chances, [0.5, 0.5])
        at_most = chances.cumsum()
        # Bonferroni's correction: for the number of columns, or for testing again after each round.
        pvalues[undecided] = np.minimum(at_most[rounds - hits[undecided]] * max(width, rounds), 1)
        decisions[undecided[at_most[hits[undecided]] * rounds <= alpha]] = REJECTED
        decisions[undecided[pvalues[undecided] <= alpha]] = CONFIRMED
    return Selection(schema, decisions, pvalues, np.array(history), np.array(best_shadows))

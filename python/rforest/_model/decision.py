"""Learns a classifier's calibration and threshold from the votes of the trees that did not see each row."""

from __future__ import annotations

from numbers import Real
from typing import Any, NamedTuple

from rforest._data.copies import check_for_copies
from rforest._data.rows import take_rows
from rforest._data.targets import Targets
from rforest._model.calibration import Calibration, calibrate_classes, floor_for, has_kin
from rforest._model.out_of_bag import OutOfBagScorer
from rforest._model.shares import TooFewOutOfBag
from rforest._model.training import Training
from rforest._spec import Bagging, Floats
from rforest.metrics._thresholds import best_threshold, check_threshold_scorer


class Decision(NamedTuple):
    calibration: Calibration | None = None
    threshold: float | None = None

    def probabilities(self, votes: Floats) -> Floats:
        return votes if self.calibration is None else self.calibration.apply(votes)


class Deciding(NamedTuple):
    """A model's checked `calibrate` and `threshold`."""

    calibrate: bool = False
    threshold: Any = None

    @property
    def is_plain(self) -> bool:
        return not self.calibrate and self.threshold is None

    @property
    def tunes(self) -> bool:
        return not (self.threshold is None or isinstance(self.threshold, Real))

    @property
    def learner(self) -> str | None:
        """The parameter that needs out-of-bag rows, if one does."""
        return "calibrate=True" if self.calibrate else f"threshold={self.threshold!r}" if self.tunes else None

    def check(self, targets: Targets) -> None:
        """Refuses before the trees grow what would fail after."""
        if self.is_plain:
            return
        counts = targets.n_classes or []
        if len(counts) != 1:
            name = "calibrate" if self.calibrate else "threshold"
            raise ValueError(f"{name} needs one column of labels, but y has {len(counts)}.")
        if self.threshold is not None and counts != [2]:
            raise ValueError(f"threshold={self.threshold!r} needs two classes, but y has {counts[0]}.")
        if self.tunes:
            check_threshold_scorer(self.threshold)

    def learn(self, votes: Floats, data: Training, bagging: Bagging, threads: int) -> Decision:
        """Rows count as `sample_weight` says. `class_weight` and draws by class shape the trees alone."""
        if self.learner is None:
            return Decision(None, self.threshold)
        if bagging.kind != "given" and data.X is not None:
            check_for_copies(data.matrix, data.targets.values, self.learner)
        try:
            weights = OutOfBagScorer(data.targets, bagging).weigh(votes, data.weights, len(bagging.seeds))
        except TooFewOutOfBag as error:
            raise ValueError(f"{self.learner} cannot be learned. {error}") from None
        decision = Decision()
        if self.calibrate:
            codes, floor = data.targets.values[:, 0], floor_for(len(bagging.seeds))
            decision = Decision(
                calibrate_classes(votes, None, codes, weights, has_kin(codes, weights), floor, threads)
            )
        if self.tunes:
            return decision._replace(threshold=self.tune(decision.probabilities(votes), data, weights))
        return decision._replace(threshold=self.threshold)

    def tune(self, probabilities: Floats, data: Training, weights: Floats) -> float:
        rows, (codes, classes) = weights.nonzero()[0], data.targets
        assert classes is not None
        uneven = weights[rows] if weights[rows].min() < weights.max() else None
        X = data.X if len(rows) == len(weights) else take_rows(data.X, rows)
        return best_threshold(self.threshold, codes[rows, 0], probabilities[rows, 1], uneven, classes[0], X)

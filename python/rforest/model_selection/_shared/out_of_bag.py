"""Scores a family's forests on the training rows, each row by the trees that did not see it."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from rforest import _core
from rforest._model import split_outputs
from rforest._rows import take_rows
from rforest._sklearn import hooks
from rforest._spec import Floats
from rforest._targets import Classes, Targets
from rforest.model_selection._shared.scoring import Job, named_scorers, predict_stages
from rforest.model_selection._study import Scoreboard, call_scorer

_UNSCORED = "Some rows were never out of bag, so the scores of the smallest forests leave them out."


class _Predictions:
    """Stands in for the forest before a scorer, and answers with the out-of-bag values of `X`."""

    def __init__(self, X: Any, values: Floats, classes: Classes | None) -> None:
        self._X, self._values, self._classes = X, values, classes
        self._estimator_type = "regressor" if classes is None else "classifier"
        if classes is not None:
            self.classes_ = classes[0] if len(classes) == 1 else list(classes)

    def _answer(self, X: Any) -> Floats:
        if X is not self._X:
            raise ValueError("With cv='oob', a scorer can only predict the X that it is given.")
        return self._values

    def predict(self, X: Any) -> Any:
        values = self._answer(X)
        if self._classes is not None:
            values = np.stack([part.argmax(axis=1) for part in split_outputs(values, self._classes)], axis=1)
        return Targets(values, self._classes).decode()

    def predict_proba(self, X: Any) -> Any:
        if self._classes is None:
            raise AttributeError("A regressor has no predict_proba.")
        outputs = split_outputs(self._answer(X), self._classes)
        return outputs[0] if len(outputs) == 1 else outputs

    def __sklearn_tags__(self) -> Any:
        return hooks.tags(self._estimator_type)


def score_out_of_bag(job: Job, forests: list[_core.Forest], board: Scoreboard) -> None:
    study, classes = job.fold.study, job.plan.targets.classes
    scorers = named_scorers(study)
    for side in job.fold.sides:
        bagging = job.plan.bagging if side.name == "test" else None
        for members, batch in predict_stages(job, forests, side.matrix, bagging):
            for place, values in zip(members, batch, strict=True):
                parts: list[Any] = [side.X, side.y, side.given_weights, values]
                if (unscored := np.isnan(values[:, 0])).any():
                    warnings.warn(_UNSCORED, stacklevel=1)
                    parts = [take_rows(part, np.flatnonzero(~unscored)) for part in parts]
                X, y, weights, values = parts
                for name, scorer in scorers.items():
                    with board.attempt("scoring"):
                        score = call_scorer(scorer, _Predictions(X, values, classes), X, y, weights)
                        board.enter(side.name, name, (place, 0), score)

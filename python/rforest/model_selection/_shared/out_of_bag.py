"""Scores a family's forests on the training rows, each row by the trees that did not see it."""

from __future__ import annotations

import warnings

from rforest import _core
from rforest.ensemble._out_of_bag import is_scored, score_by_scorer
from rforest.ensemble._shares import Shares, TooFewOutOfBag
from rforest.model_selection._shared.scoring import Job, named_scorers, predict_stages
from rforest.model_selection._study import Scoreboard, takes_weights

_UNSCORED = "Some rows were never out of bag, so the scores of the smallest forests leave them out."


def score_out_of_bag(job: Job, forests: list[_core.Forest], board: Scoreboard) -> None:
    study, shares = job.fold.study, Shares(job.plan.targets, job.plan.bagging)
    scorers = {
        name: (scorer, takes_weights(scorer, study.estimator))
        for name, scorer in named_scorers(study).items()
    }
    sizes = {place: trees or job.n_trees for stages in job.family.stages for trees, place in stages}
    for side in job.fold.sides:
        bagging = job.plan.bagging if side.name == "test" else None
        for members, batch in predict_stages(job, forests, side.matrix, bagging):
            for place, values in zip(members, batch, strict=True):
                refusal = None
                for name, scorer in scorers.items():
                    with board.attempt("scoring"):
                        try:
                            score = score_by_scorer(
                                values, shares, sizes[place], *scorer, side.X, side.y, side.weights
                            )
                            board.enter(side.name, name, (place, 0), score)
                        except TooFewOutOfBag as error:
                            refusal = error
                # Not a failed fit: to drop this candidate would hand the choice to the others.
                if refusal is not None:
                    raise ValueError(
                        f"cv='oob' cannot score {study.candidates[place] or 'the forest'}. {refusal}"
                    )
                if not is_scored(values).all():
                    warnings.warn(_UNSCORED, stacklevel=1)

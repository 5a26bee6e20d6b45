"""Scores a family's forests on the training rows, each row by the trees that did not see it."""

from __future__ import annotations

import warnings

from rforest import _core
from rforest._model.bagging import select_trees
from rforest._model.decision import Decision
from rforest._model.out_of_bag import OutOfBagScorer, is_scored
from rforest._model.shares import TooFewOutOfBag
from rforest.model_selection._shared.scoring import Job, named_scorers, predict_members
from rforest.model_selection._study import Scoreboard

_UNSCORED = "Some rows were never out of bag, so the scores of the smallest forests leave them out."


def score_out_of_bag(job: Job, forests: list[_core.Forest], board: Scoreboard) -> None:
    study, decisions = job.fold.study, dict[int, Decision]()
    scorers = named_scorers(study, job.plan.targets)
    sizes = {place: trees or job.n_trees for stages in job.family.stages for trees, place in stages}
    # The out-of-bag side comes first, since it teaches the calibration and the threshold.
    for side in sorted(job.fold.sides, key=lambda side: side.name != "test"):
        bagging = job.plan.bagging if side.name == "test" else None
        for members, batch in predict_members(job, forests, side.matrix, bagging):
            for place, votes in zip(members, batch, strict=True):
                if bagging is not None:
                    own = select_trees(bagging, 0, sizes[place])
                    decisions[place] = job.deciding.learn(votes, job.fold.data, own, job.fold.whole.threads)
                out_of_bag = OutOfBagScorer(job.plan.targets, job.plan.bagging, decisions[place].threshold)
                values, refusal = decisions[place].probabilities(votes), None
                for name, scorer in scorers.items():
                    with board.attempt("scoring"):
                        try:
                            score = out_of_bag.by_scorer(
                                values, sizes[place], scorer, side.X, side.y, side.weights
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

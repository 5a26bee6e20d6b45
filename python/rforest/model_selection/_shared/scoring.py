"""Scores a family's forests on its fold, many candidates at a time where the scorer is one of ours."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._data.outcomes import Outcomes
from rforest._data.targets import Targets
from rforest._model.bagging import select_trees
from rforest._model.decision import Deciding
from rforest._model.out_of_bag import predict_stages, usual_scoring
from rforest._model.training import Plan
from rforest._spec import Bagging, Floats, Matrix
from rforest.metrics import get_scorer
from rforest.metrics._labels import Truth
from rforest.metrics._scorers import Scorer
from rforest.model_selection._candidates import configure
from rforest.model_selection._shared.families import Family
from rforest.model_selection._shared.folds import Fold, Side
from rforest.model_selection._study import Scoreboard, Scorers, Study, call_scorer, own_score

# Bounds the memory of a batch of predictions.
_VALUES_AT_ONCE = 1 << 19


class Job(NamedTuple):
    fold: Fold
    family: Family
    plan: Plan
    votes_hard: bool
    deciding: Deciding

    @property
    def n_trees(self) -> int:
        return len(self.plan.bagging.seeds)


class _Batch(NamedTuple):
    """The predictions of several candidates."""

    members: list[int]
    values: Any  # candidates x rows x value, unless the labels are enough
    labels: NDArray[Any] | None  # candidates x rows, numbered among the classes of all the rows


def named_scorers(study: Study, targets: Targets) -> Scorers:
    """The study's scorers, with the estimator's own `score` spelled out."""
    default = get_scorer(usual_scoring(targets))
    return {name: default if scorer is own_score else scorer for name, scorer in study.scorers.items()}


def score_job(job: Job, forests: list[_core.Forest], board: Scoreboard) -> None:
    study, targets = job.fold.study, job.plan.targets
    batched: dict[str, Scorer] = {}
    others: Scorers = {}
    for name, scorer in named_scorers(study, targets).items():
        if job.deciding.is_plain and isinstance(scorer, Scorer) and _reads_batches(scorer, targets):
            batched[name] = scorer
        else:
            others[name] = scorer
    for side in job.fold.sides if batched else ():
        with board.attempt("scoring", len(job.family.members)):
            _score_batches(job, forests, side, batched, board)
    if others or study.collect:
        with study.table.in_parts():
            _score_models(job, forests, others, board)


def _reads_batches(scorer: Scorer, targets: Targets) -> bool:
    if targets.classes is None:
        return scorer.number_kernel is not None and not isinstance(targets, Outcomes)
    return targets.values.shape[1] == 1 and (scorer.label_kernel is not None or _wants_probabilities(scorer))


def _wants_probabilities(scorer: Scorer) -> bool:
    return [method for method in scorer.methods if method != "decision_function"] == ["predict_proba"]


def _score_batches(
    job: Job, forests: list[_core.Forest], side: Side, scorers: dict[str, Scorer], board: Scoreboard
) -> None:
    classes = job.plan.targets.classes
    # Pruning each tree on its own need not leave them nested.
    nested = job.n_trees == 1 and len(forests) > 1 and not job.plan.settings.ccp_alpha
    if nested and not any(map(_wants_probabilities, scorers.values())):
        batches = _predict_nested_trees(job, forests, side)
    else:
        batches = (
            _Batch(members, values, None if classes is None else job.fold.renumber(values.argmax(axis=2)))
            for members, values in predict_members(job, forests, side.matrix)
        )
    for batch in batches:
        for name, scorer in scorers.items():
            with board.attempt("scoring", len(batch.members)):
                scores = _rate(scorer, side, batch, classes and classes[0])
                board.enter(side.name, name, (batch.members, job.fold.index), scores)


def _rate(scorer: Scorer, side: Side, batch: _Batch, classes: Any) -> Any:
    truth, every_class = side.targets
    if scorer.number_kernel is not None:
        return scorer.sign * scorer.number_kernel(
            truth.T, batch.values.transpose(0, 2, 1), side.weights
        ).mean(axis=1)
    if scorer.label_kernel is not None and every_class is not None:
        return scorer.label_kernel(Truth(truth[:, 0], every_class[0], side.weights), batch.labels)
    return [scorer.rate(side.y, probabilities, classes, side.weights) for probabilities in batch.values]


def _predict_nested_trees(job: Job, forests: list[_core.Forest], side: Side) -> Iterator[_Batch]:
    """Rows that share a leaf of the largest tree share one in all the others: one row speaks for them."""
    threads = job.fold.whole.threads
    leaves = forests[-1].apply(side.matrix, threads)[:, 0]
    speakers = np.full(leaves.max() + 1, -1)
    speakers[leaves] = np.arange(len(leaves))
    matrix, speaker_of_row = side.matrix_of(speakers[speakers >= 0]), ((speakers >= 0).cumsum() - 1)[leaves]
    trees = [
        (place, forest)
        for forest, stages in zip(forests, job.family.stages, strict=True)
        for _, place in stages
    ]
    step = max(1, _VALUES_AT_ONCE // side.targets.values.size)
    for start in range(0, len(trees), step):
        members, chosen = zip(*trees[start : start + step], strict=True)
        answers = _core.Forest.join(chosen).predict_trees(matrix, threads)
        if side.targets.classes is None:
            yield _Batch(list(members), answers.take(speaker_of_row, axis=1), None)
        else:
            yield _Batch(
                list(members), None, job.fold.renumber(answers[:, :, 0]).take(speaker_of_row, axis=1)
            )


def predict_members(
    job: Job, forests: list[_core.Forest], matrix: Matrix, out_of_bag: Bagging | None = None
) -> Iterator[tuple[list[int], Floats]]:
    """Candidates, and their values or probabilities as candidates x rows x value."""
    for forest, stages in zip(forests, job.family.stages, strict=True):
        counts, places = [trees or job.n_trees for trees, _ in stages], (place for _, place in stages)
        for values in predict_stages(
            forest, matrix, counts, job.fold.whole.threads, job.votes_hard, out_of_bag
        ):
            yield list(islice(places, len(values))), values


def _score_models(job: Job, forests: list[_core.Forest], scorers: Scorers, board: Scoreboard) -> None:
    """Makes a fitted estimator of each candidate, for scorers that may ask it anything."""
    fold, study = job.fold, job.fold.study
    for forest, stages in zip(forests, job.family.stages, strict=True):
        for trees, place in stages:
            with board.attempt("fit"):
                plan = job.plan._replace(bagging=select_trees(job.plan.bagging, 0, trees))
                model = configure(study.estimator, study.candidates[place])
                model._adopt(model._record(fold.complete, plan, forest.select(0, trees or job.n_trees)))
                for side in fold.sides:
                    for name, scorer in scorers.items():
                        with board.attempt("scoring"):
                            score = call_scorer(scorer, model, side.X, side.y, side.given_weights)
                            board.enter(side.name, name, (place, fold.index), score)
                if study.collect:
                    board.collected[fold.index] = study.collect(model, fold.sides[0].X)

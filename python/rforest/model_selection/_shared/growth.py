"""Plans a growth for each family and fold, and grows them in batches of bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from time import perf_counter

import numpy as np

from rforest import _core
from rforest._data.rows import take_rows
from rforest._estimator import is_ordinary
from rforest._model.threads import thread_count
from rforest.model_selection._candidates import configure
from rforest.model_selection._shared.families import LEAVES_AT_ONCE, Family, group_candidates
from rforest.model_selection._shared.folds import Fold, Whole
from rforest.model_selection._shared.out_of_bag import score_out_of_bag
from rforest.model_selection._shared.scoring import Job, score_job
from rforest.model_selection._study import Scoreboard, Study


def can_share(study: Study) -> bool:
    shareable = (
        is_ordinary(study.estimator)
        and study.fit_params.keys() <= {"sample_weight"}
        and not any("categorical_features" in candidate for candidate in study.candidates)
    )
    if study.out_of_bag and not (shareable and hasattr(study.estimator, "oob_score")):
        raise ValueError(
            "cv='oob' needs an rforest forest that is not a quantile or auto forest, a subclass or in a "
            "pipeline, with one value of categorical_features and no fit parameter but sample_weight; "
            f"got {study.estimator!r}."
        )
    return shareable


def run_shared(study: Study, board: Scoreboard, advance: Callable[[int], object]) -> None:
    asked = [n_jobs for n_jobs in (study.n_jobs, study.estimator.n_jobs) if n_jobs is not None]
    threads = max(map(thread_count, asked or [None]))
    batch: list[Job] = []
    n_trees = n_leaves = 0
    for job in _plan_jobs(Whole(study, threads), board, advance):
        batch.append(job)
        n_rows = job.plan.bagging.n_rows
        n_trees += job.n_trees
        # A job's weights and its fold's rows are held too, at about the cost of a leaf for every four rows.
        n_leaves += job.n_trees * job.family.leaves_per_tree(n_rows) + n_rows // 4
        if n_leaves >= LEAVES_AT_ONCE and n_trees >= threads:
            _grow_and_score(batch, board, advance)
            batch, n_trees, n_leaves = [], 0, 0
    if batch:
        _grow_and_score(batch, board, advance)


def _plan_jobs(whole: Whole, board: Scoreboard, advance: Callable[[int], object]) -> Iterator[Job]:
    study = whole.study
    most_rows = max(len(train) for train, _ in study.splits)
    families = list(group_candidates(study.estimator, study.candidates, max(most_rows, 1)))
    for index in range(len(study.splits)):
        fold = None
        with board.attempt("fit", len(study.candidates)):
            fold = Fold(whole, index)
        for family in families:
            job = None
            if fold is not None:
                with board.attempt("fit", len(family.members)):
                    job = _plan_job(fold, family)
            if job is None:
                advance(len(family.members))
            else:
                yield job


def _plan_job(fold: Fold, family: Family) -> Job:
    study, data = fold.study, fold.data
    model = configure(study.estimator, family.largest)
    if study.out_of_bag:
        model.oob_score = True  # so that the plan refuses a forest that leaves no row out
    if hasattr(getattr(model, "sampler", None), "split"):
        data = fold.complete._replace(groups=take_rows(study.groups, fold.train))
    return Job(fold, family, model._plan(data), model.voting == "hard", model._deciding)


def _grow_and_score(batch: list[Job], board: Scoreboard, advance: Callable[[int], object]) -> None:
    n_trees, n_fits = sum(job.n_trees for job in batch), sum(len(job.family.members) for job in batch)
    grown = shown = 0

    def progress(trees: int) -> None:
        nonlocal grown, shown
        grown += trees
        advance(grown * n_fits // n_trees - shown)
        shown = grown * n_fits // n_trees

    start, whole = perf_counter(), batch[0].fold.whole
    try:
        results = _grow(batch, progress if whole.study.verbose else None)
    except ValueError:
        # Find out which jobs are at fault, so that the others keep their scores.
        results = [[] for _ in batch]
        for job, forests in zip(batch, results, strict=True):
            with board.attempt("fit", len(job.family.members)):
                forests += _grow([job], None)[0]
    advance(n_fits - shown)
    seconds_per_tree = (perf_counter() - start) / n_trees
    for job, forests in zip(batch, results, strict=True):
        members, start = job.family.members, perf_counter()
        if forests:
            (score_out_of_bag if whole.study.out_of_bag else score_job)(job, forests, board)
        board.columns["score_time"][members, job.fold.index] = (perf_counter() - start) / len(members)
        board.columns["fit_time"][members, job.fold.index] = seconds_per_tree * job.n_trees / len(members)


def _grow(jobs: list[Job], progress: Callable[[int], object] | None) -> list[list[_core.Forest]]:
    tasks = []
    for job in jobs:
        # A splitter gives numpy's default integers, which may have 32 bits.
        rows = None if job.fold.rows is None else job.fold.rows.astype(np.int64, copy=False)
        tasks.append(job.plan.task(job.fold.table, rows, job.family.budgets))
    return _core.grow(tasks, jobs[0].fold.whole.threads, progress)

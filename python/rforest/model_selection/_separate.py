"""Runs a study fit by fit, which works for any estimator."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from itertools import product
from time import perf_counter
from typing import Any, TypeAlias

from rforest._data.ambiguity import holding_warnings, warn_ambiguous, warning_once
from rforest._data.rows import take_rows
from rforest._estimator import TreeModel
from rforest._spec import Indices
from rforest.model_selection._candidates import configure
from rforest.model_selection._study import Scoreboard, Study, call_scorer

# The scores of one fit, and its warnings by topic.
Result: TypeAlias = tuple[Scoreboard, dict[Hashable, str]]


def run_separately(study: Study, board: Scoreboard, advance: Callable[[int], object]) -> None:
    cells = list(product(range(board.shape[0]), range(board.shape[1])))
    # Our own models already use every core.
    if study.n_jobs in (None, 1) or isinstance(study.estimator, TreeModel):
        results = (_run_one(study.narrow(*cell)) for cell in cells)
    else:
        from joblib import Parallel, delayed

        config = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None
        calls = (delayed(_in_worker)(study.narrow(*cell), config) for cell in cells)
        results = Parallel(study.n_jobs, return_as="generator")(calls)
    with warning_once():
        for cell, (scores, doubts) in zip(cells, results, strict=True):
            board.absorb(*cell, scores)
            for doubt in doubts.items():
                warn_ambiguous(*doubt)
            advance(1)


def _in_worker(study: Study, config: dict[str, Any] | None) -> Result:
    """scikit-learn's settings, such as `transform_output`, do not reach another process by themselves."""
    if config is None:
        return _run_one(study)
    from sklearn import config_context

    with config_context(**config):
        return _run_one(study)


def _run_one(study: Study) -> Result:
    with holding_warnings() as doubts, study.table.in_parts():
        return _fit_and_score(study), doubts


def fit(model: Any, X: Any, y: Any, params: dict[str, Any]) -> None:
    model.fit(*([X] if y is None else [X, y]), **params)


def is_pairwise(estimator: Any) -> bool:
    """Whether X has a column for each training row, as a precomputed kernel does."""
    if isinstance(estimator, TreeModel) or "sklearn" not in sys.modules:
        return False
    return hasattr(estimator, "__sklearn_tags__") and estimator.__sklearn_tags__().input_tags.pairwise


def _fit_and_score(study: Study) -> Scoreboard:
    """The study has one candidate and one split."""
    board, (train, test) = Scoreboard((1, 1), study.error_score), study.splits[0]
    model = configure(study.estimator, study.candidates[0])

    def features(rows: Indices) -> Any:
        return take_rows(study.X, rows)[:, train] if is_pairwise(model) else take_rows(study.X, rows)

    with board.attempt("fit"):
        start = perf_counter()
        fit(model, features(train), take_rows(study.y, train), study.params_for(model, train))
        board.columns["fit_time"] += (fitted := perf_counter()) - start
        for side, rows in study.sides(0).items() if study.scorers else ():
            X, y, weights = features(rows), take_rows(study.y, rows), study.score_weights(rows)
            for name, scorer in study.scorers.items():
                with board.attempt("scoring"):
                    board.enter(side, name, (0, 0), call_scorer(scorer, model, X, y, weights))
        board.columns["score_time"] += perf_counter() - fitted
        if study.collect:
            board.collected[0] = study.collect(model, features(test))
    return board

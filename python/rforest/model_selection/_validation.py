"""Cross-validation of one estimator."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from rforest._data.ambiguity import warning_once
from rforest._data.pairing import check_row_order
from rforest._data.rows import count_rows
from rforest._data.targets import number_classes
from rforest._estimator import TreeModel
from rforest._spec import Floats
from rforest.base import is_classifier
from rforest.model_selection._candidates import check_candidates
from rforest.model_selection._class_weights import with_complete_class_weights
from rforest.model_selection._separate import run_separately
from rforest.model_selection._shared import can_share, run_shared
from rforest.model_selection._study import Scoreboard, Study, list_splits, read_scoring

_BY_CLASS = ("predict_proba", "predict_log_proba", "decision_function")


def run_study(study: Study) -> Scoreboard:
    check_candidates(study.estimator, study.candidates)
    # On all the rows, since the folds of tables that are out of step have different indexes.
    check_row_order(
        study.X, y=study.y, sample_weight=study.fit_params.get("sample_weight"), groups=study.groups
    )
    study = with_complete_class_weights(study)
    board = Scoreboard((len(study.candidates), len(study.splits)), study.error_score)
    run = run_shared if can_share(study) else run_separately
    if study.verbose:
        from tqdm.auto import tqdm

        with tqdm(
            total=board.shape[0] * board.shape[1], desc=type(study.estimator).__name__, unit="fit"
        ) as bar:
            run(study, board, bar.update)
    else:
        run(study, board, lambda fits: None)
    board.close(study)
    return board


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
) -> dict[str, Any]:
    """Fit a copy of `estimator` on each split, and score it on the rows that it did not see.

    Parameters
    ----------
    groups : array-like or None
        Each row's group, for a splitter such as `GroupKFold` and for a forest's `sampler`.
    scoring : str, callable, list, dict or None
        A name from `rforest.metrics.get_scorer_names()`, a `scorer(estimator, X, y)`, or several of them.
        By default, the estimator's own `score`.
    cv : int, splitter, iterable of (train, test) or None
        A number of folds, 5 by default. They are stratified for a classifier, and not shuffled.
    n_jobs : int or None
        For rforest's estimators, threads: by default as many as the estimator uses. For others, joblib's
        worker processes: by default none.
    verbose : int
        1 shows a progress bar.
    params : dict or None
        Passed to `fit`, such as `sample_weight`. Values with an entry for each row are split too.
    pre_dispatch
        Accepted for code written for scikit-learn; it has no effect.
    error_score : float or "raise"
        The score of a split on which fitting or scoring fails. If all fail, that is an error.

    Returns
    -------
    A dict of arrays with an entry for each split: `fit_time`, `score_time`, and `test_score` or a
    `test_<name>` for each of several scorers. On request also `train_...`, `estimator` and `indices`.
    """
    with warning_once():
        splits, scorers = list_splits(cv, estimator, X, y, groups), read_scoring(scoring, estimator)
        study = Study(
            estimator, [{}], X, y, groups, splits, scorers, params or {}, n_jobs, verbose, error_score
        )
        study.score_training = return_train_score
        study.collect = (lambda model, X_test: model) if return_estimator else None
        board = run_study(study)
    results: dict[str, Any] = {key: values[0] for key, values in board.columns.items()}
    if return_estimator:
        results["estimator"] = [board.collected.get(fold) for fold in range(len(splits))]
    if return_indices:
        results["indices"] = dict(zip(("train", "test"), zip(*splits, strict=True), strict=True))
    return results


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    error_score: float | str = np.nan,
) -> Floats:
    """The test score on each split. The arguments are those of `cross_validate`, with one scorer."""
    options = {"groups": groups, "cv": cv, "n_jobs": n_jobs, "verbose": verbose, "params": params}
    if not isinstance(scoring, Mapping | list | tuple | set):
        results = cross_validate(estimator, X, y, scoring=scoring, error_score=error_score, **options)
        if "test_score" in results:
            return np.asarray(results["test_score"])
    raise ValueError(f"cross_val_score takes one scorer; for scoring={scoring!r}, use cross_validate.")


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """For each row, the result of `method` from the copy of `estimator` that did not see it.

    `cv` must test every row once. Probabilities have a column for each class of `y`, in sorted order, even if
    a split's training rows lack one. The other arguments are those of `cross_validate`.
    """
    if not hasattr(estimator, method):
        raise ValueError(f"method={method!r} is not a method of {type(estimator).__name__}.")
    with warning_once():
        splits = list_splits(cv, estimator, X, y, groups)
        tested = np.concatenate([test for _, test in splits])
        if (np.bincount(tested, minlength=count_rows(X)) != 1).any():
            raise ValueError(
                "cross_val_predict only works for partitions: cv must test every row exactly once."
            )
        by_class = method in _BY_CLASS and y is not None
        y = _as_indicators(estimator, y) if by_class else y
        study = Study(estimator, [{}], X, y, groups, splits, {}, params or {}, n_jobs, verbose, "raise")
        study.collect = lambda model, X_test: (
            getattr(model, method)(X_test),
            getattr(model, "classes_", None),
        )
        collected = run_study(study).collected
    parts, known = zip(*(collected[fold] for fold in range(len(splits))), strict=True)
    order = np.argsort(tested)
    if hasattr(parts[0], "tocsr"):
        from scipy.sparse import vstack

        return vstack(parts, format="csr")[order]
    if not by_class or known[0] is None:
        return np.concatenate(parts)[order]
    classes = number_classes(y, len(tested)).classes or ()
    if isinstance(parts[0], list):
        outputs = zip(zip(*parts, strict=True), zip(*known, strict=True), classes, strict=True)
        return [_join_by_class(*output, method)[order] for output in outputs]
    return (_join_by_class(parts, known, classes[0], method) if len(classes) == 1 else np.concatenate(parts))[
        order
    ]


def _as_indicators(estimator: Any, y: Any) -> Any:
    """Several outputs of two labels each as 0 and 1, which other libraries' multilabel classifiers need."""
    if len(getattr(y, "shape", ())) != 2 or hasattr(y, "tocsr") or not is_classifier(estimator):
        return y
    # rforest's own take any labels, and their `class_weight` names them.
    if any(isinstance(part, TreeModel) for part in (estimator, *estimator.get_params().values())):
        return y
    codes, classes = number_classes(y, count_rows(y))
    return codes if classes and len(classes) > 1 and max(map(len, classes)) == 2 else y


def _join_by_class(parts: Any, known: Any, classes: Any, method: str) -> Any:
    """Stacks the folds' results, each with a column for each of its `known` classes."""
    if all(len(labels) == len(classes) for labels in known):
        return np.concatenate(parts)
    warnings.warn(
        "The training rows of a split lack a class, so it is never predicted there.", RuntimeWarning, 3
    )
    place, widened = {label: column for column, label in enumerate(classes)}, []
    for part, labels in zip(parts, known, strict=True):
        if part.shape[1:] != (len(labels),):
            raise ValueError(
                f"{method} gives shape {part.shape} for {len(labels)} of the {len(classes)} classes."
            )
        # What a model that has never seen a class says of it: finite, so that metrics accept it.
        unseen = 0 if method == "predict_proba" else np.finfo(part.dtype).min
        widened.append(np.full((len(part), len(classes)), unseen, part.dtype))
        widened[-1][:, [place[label] for label in labels]] = part
    return np.concatenate(widened)

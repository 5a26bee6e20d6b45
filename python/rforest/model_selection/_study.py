"""A study fits every candidate on every split. This is its description and its scoreboard."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from rforest._data.rows import as_indices, common_length, count_rows, take_rows
from rforest._data.table import WholeTable
from rforest._model.params import is_whole
from rforest._spec import Floats, Indices
from rforest.base import is_classifier
from rforest.exceptions import FitFailedWarning
from rforest.metrics import get_scorer
from rforest.metrics._inputs import read_labels
from rforest.metrics._scorers import Scorer, takes_weights
from rforest.model_selection._candidates import Candidate
from rforest.model_selection._folds import KFold, StratifiedKFold
from rforest.model_selection._splitter import Split

Scorers: TypeAlias = dict[str, Callable[..., Any]]


@dataclass
class Study:
    estimator: Any
    candidates: Sequence[Candidate]
    X: Any
    y: Any
    groups: Any
    splits: Sequence[Split]
    scorers: Scorers
    fit_params: Mapping[str, Any]
    n_jobs: int | None
    verbose: int
    error_score: float | str
    score_training: bool = False
    weigh_scores: bool = False  # by the `sample_weight` among the fit parameters
    out_of_bag: bool = False
    # Gets each fitted model and its test rows of X; the scoreboard keeps the answer.
    collect: Callable[[Any, Any], Any] | None = None
    table: WholeTable = None  # type: ignore[assignment]  # made here, and shared with narrowed studies

    def __post_init__(self) -> None:
        if self.error_score != "raise" and not isinstance(self.error_score, Real):
            raise ValueError(f"error_score must be 'raise' or a number; got {self.error_score!r}.")
        if self.n_jobs is not None and not (is_whole(self.n_jobs) and self.n_jobs):
            raise ValueError(f"n_jobs must be None or an int other than 0; got {self.n_jobs!r}.")
        if hasattr(self.X, "tocsr"):
            self.X = self.X.tocsr()
        # A pipeline takes the weights under the name of its step.
        weights = (value for name, value in self.fit_params.items() if name.endswith("sample_weight"))
        self.table = self.table or WholeTable(self.X, next(weights, None))

    def narrow(self, candidate: int, fold: int) -> Study:
        return replace(self, candidates=[self.candidates[candidate]], splits=[self.splits[fold]])

    def sides(self, fold: int) -> dict[str, Indices]:
        """The rows to score."""
        train, test = self.splits[fold]
        return {"test": test, "train": train} if self.score_training else {"test": test}

    def params_for(self, model: Any, rows: Indices | None) -> dict[str, Any]:
        """The fit parameters, with those that have an entry for each row cut down to `rows`."""
        params = dict(self.fit_params)
        if self.groups is not None and hasattr(getattr(model, "sampler", None), "split"):
            params.setdefault("groups", self.groups)
        for name, value in params.items():
            has_rows = isinstance(value, list | tuple | range) or getattr(value, "shape", None)
            if rows is not None and has_rows and count_rows(value) == count_rows(self.X):
                params[name] = take_rows(value, rows)
        return params

    def score_weights(self, rows: Indices) -> Any:
        weights: Any = self.params_for(None, rows).get("sample_weight") if self.weigh_scores else None
        return weights if np.ndim(weights) else None  # one number weighs all rows the same


def list_splits(cv: Any, estimator: Any, X: Any, y: Any, groups: Any) -> list[Split]:
    """Reads `cv`: a number of folds, a splitter, or pairs of training and test rows."""
    if isinstance(estimator, type):
        raise TypeError(
            f"estimator must be an instance, such as {estimator.__name__}(), not the class itself."
        )
    n_rows = common_length(X=X, y=y, groups=groups)
    if cv is None or is_whole(cv):
        kind = StratifiedKFold if is_classifier(estimator) and _holds_classes(y) else KFold
        return list(kind(5 if cv is None else cv).split(X, y, groups))
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f"cv must be a number of folds, a splitter or (train, test) pairs; got {cv!r}.")
    pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    # Copies, since a generator may refill one buffer.
    splits = [(as_indices(a, n_rows, "cv").copy(), as_indices(b, n_rows, "cv").copy()) for a, b in pairs]
    if not splits:
        raise ValueError("cv gives no splits. A generator can be used only once.")
    return splits


def _holds_classes(y: Any) -> bool:
    try:
        return y is not None and read_labels(y, "y").ndim == 1
    except ValueError:
        return False


def own_score(estimator: Any, X: Any, *y: Any, **params: Any) -> Any:
    """The scorer when `scoring` is None."""
    return estimator.score(X, *y, **params)


def read_scoring(scoring: Any, estimator: Any) -> Scorers:
    """Scorers by the name of their results, which is "score" for a single one."""
    if scoring is None:
        if not hasattr(estimator, "score"):
            raise TypeError(f"{type(estimator).__name__} has no score method, so scoring is needed.")
        return {"score": own_score}
    if not isinstance(scoring, Mapping | list | tuple | set):
        return {"score": get_scorer(scoring)}
    if not scoring or not all(isinstance(name, str) for name in scoring) or len(set(scoring)) < len(scoring):
        raise ValueError(f"scoring must list different names, or map names to scorers; got {scoring!r}.")
    return {name: get_scorer(scoring[name] if isinstance(scoring, Mapping) else name) for name in scoring}


def is_weighable(scorer: Any, estimator: Any) -> bool:
    return takes_weights(estimator.score if scorer is own_score else scorer)


def call_scorer(scorer: Any, model: Any, X: Any, y: Any, weights: Any) -> Any:
    params = {"sample_weight": weights} if weights is not None and is_weighable(scorer, model) else {}
    scorer = scorer.score_fold if isinstance(scorer, Scorer) else scorer
    return scorer(model, X, **params) if y is None else scorer(model, X, y, **params)


@dataclass
class Scoreboard:
    """Results as candidates x folds. `where` is a candidate or a list of them, and a fold."""

    shape: tuple[int, int]
    error_score: float | str
    columns: dict[str, Floats] = field(default_factory=dict)  # "test_score", "fit_time", ...
    collected: dict[int, Any] = field(default_factory=dict)  # by fold
    failures: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.columns.update(fit_time=np.zeros(self.shape), score_time=np.zeros(self.shape))

    def column(self, key: str) -> Floats:
        if key not in self.columns:
            blank = np.nan if isinstance(self.error_score, str) else self.error_score
            self.columns[key] = np.full(self.shape, blank, np.float64)
        return self.columns[key]

    def enter(self, side: str, name: str, where: tuple[Any, int], score: Any) -> None:
        """A scorer may give a dict of several scores."""
        for key, value in score.items() if isinstance(score, Mapping) else [(name, score)]:
            if np.asarray(value).dtype.kind not in "biuf":
                raise TypeError(f"scoring must return a number; {key} is {value!r}.")
            if np.size(value) != np.size(where[0]):
                raise ValueError(f"scoring must return one number; {key} is {value!r}.")
            self.column(f"{side}_{key}")[where] = value

    @contextmanager
    def attempt(self, step: str, count: int = 1) -> Iterator[None]:
        """Counts an error in the block as `count` failures, whose scores stay `error_score`."""
        try:
            yield
        except Exception as error:
            if self.error_score == "raise":
                raise
            self.failures[f"{step}: {type(error).__name__}: {error}"] += count

    def absorb(self, candidate: int, fold: int, single: Scoreboard) -> None:
        for key, values in single.columns.items():
            self.column(key)[candidate, fold] = values.item()
        self.collected.update((fold, answer) for answer in single.collected.values())
        self.failures += single.failures

    def close(self, study: Study) -> None:
        """Reports the failures: as an error if nothing worked."""
        if not self.failures:
            return
        causes = "".join(f"\n{count} x {cause}" for cause, count in self.failures.most_common(10))
        if not any(key.startswith("test_") for key in self.columns):
            raise ValueError(
                f"All the {self.shape[0] * self.shape[1]} fits failed or could not be scored.{causes}"
            )
        for side in study.sides(0) if len(study.scorers) > 1 else ():
            for name in study.scorers:
                self.column(f"{side}_{name}")
        message = (
            f"Some scores are {self.error_score} because of errors; error_score='raise' shows them.{causes}"
        )
        warnings.warn(FitFailedWarning(message), stacklevel=4)

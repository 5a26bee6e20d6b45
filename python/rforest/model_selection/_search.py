"""Searches for the parameters with the best cross-validated score."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from rforest._data.ambiguity import warning_once
from rforest._data.rows import common_length
from rforest._model.params import is_whole
from rforest._spec import Floats
from rforest.base import BaseEstimator, _estimator_type
from rforest.exceptions import NotFittedError
from rforest.model_selection._candidates import Candidate, ParameterGrid, ParameterSampler, configure
from rforest.model_selection._separate import fit
from rforest.model_selection._study import (
    Scoreboard,
    Study,
    is_weighable,
    list_splits,
    read_scoring,
)
from rforest.model_selection._validation import run_study

if TYPE_CHECKING:
    from typing_extensions import Self


class _OfBest:
    """An attribute of `best_estimator_`. A method exists before `fit` too, if the estimator has it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, search: BaseSearchCV | None, owner: type) -> Any:
        if search is None:
            return self
        if search.__sklearn_is_fitted__() or not search.refit or self.name.endswith("_"):
            return getattr(search._best, self.name)
        getattr(search.estimator, self.name)
        return lambda *args, **kwargs: getattr(search._best, self.name)(*args, **kwargs)


class BaseSearchCV(BaseEstimator):
    estimator: Any
    scoring: Any
    n_jobs: int | None
    refit: Any
    cv: Any
    verbose: int
    error_score: float | str
    return_train_score: bool

    best_estimator_: Any
    best_index_: int
    best_params_: Candidate
    best_score_: float
    cv_results_: dict[str, Any]
    multimetric_: bool
    n_splits_: int
    refit_time_: float
    scorer_: Any

    predict = _OfBest()
    predict_proba = _OfBest()
    predict_log_proba = _OfBest()
    decision_function = _OfBest()
    score_samples = _OfBest()
    transform = _OfBest()
    inverse_transform = _OfBest()
    classes_ = _OfBest()
    n_features_in_ = _OfBest()
    feature_names_in_ = _OfBest()

    def _candidates(self) -> Iterable[Candidate]:
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any = None, *, groups: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Score every candidate, then fit the best one on all the rows.

        `groups` goes to the splitter and to a forest's `sampler`. `sample_weight` weighs both the fits and
        the scores. Other `params` go to the estimator's `fit`.
        """
        with warning_once():
            study = self._study(
                X, y, groups, params if sample_weight is None else {**params, "sample_weight": sample_weight}
            )
            several = isinstance(self.scoring, Mapping | list | tuple | set)
            if several:
                self._check_refit(study.scorers)
            board = run_study(study)
            results = _tabulate(study.candidates, board)
            names = [key.removeprefix("rank_test_") for key in results if key.startswith("rank_test_")]
            multimetric = several or names != ["score"]
            learned = {"cv_results_": results, "n_splits_": len(study.splits), "multimetric_": multimetric}
            learned["scorer_"] = study.scorers if several else study.scorers["score"]
            if multimetric:
                self._check_refit(names)
            if self.refit or not multimetric:
                learned |= self._choose(results, self.refit if multimetric else "score")
            if not board.failures:  # which have had their own warning
                _warn_of_gaps(results)
            if self.refit:
                best, start = (
                    configure(self.estimator, results["params"][learned["best_index_"]]),
                    perf_counter(),
                )
                fit(best, X, y, study.params_for(best, None))
                learned |= {"best_estimator_": best, "refit_time_": perf_counter() - start}
        # Replaced whole, so that a failed search leaves the earlier one, and a new one leaves nothing stale.
        self.__dict__ = {
            name: value for name, value in vars(self).items() if not name.endswith("_")
        } | learned
        return self

    def _study(self, X: Any, y: Any, groups: Any, params: dict[str, Any]) -> Study:
        candidates, scorers = list(self._candidates()), read_scoring(self.scoring, self.estimator)
        out_of_bag = isinstance(self.cv, str) and self.cv == "oob"
        if out_of_bag:
            rows = np.arange(common_length(X=X, y=y, groups=groups))
            splits = [(rows, rows)]
        else:
            splits = list_splits(self.cv, self.estimator, X, y, groups)
        for name, scorer in scorers.items() if "sample_weight" in params else ():
            if not is_weighable(scorer, self.estimator):
                warnings.warn(
                    f"The scorer for {name!r} takes no sample_weight, so it is unweighted.", stacklevel=3
                )
        study = Study(
            self.estimator,
            candidates,
            X,
            y,
            groups,
            splits,
            scorers,
            params,
            self.n_jobs,
            self.verbose,
            self.error_score,
        )
        study.score_training, study.weigh_scores, study.out_of_bag = self.return_train_score, True, out_of_bag
        return study

    def _check_refit(self, names: Iterable[str]) -> None:
        if self.refit and not callable(self.refit) and self.refit not in names:
            raise ValueError(
                f"With several scorers, refit must be a function, False or in {list(names)}: {self.refit!r}."
            )

    def _choose(self, results: dict[str, Any], name: str) -> dict[str, Any]:
        if callable(self.refit):
            index = self.refit(results)
            if not (is_whole(index) and 0 <= index < len(results["params"])):
                raise ValueError(f"refit must return the position of a candidate; got {index!r}.")
            return {"best_index_": index, "best_params_": results["params"][index]}
        means, index = results[f"mean_test_{name}"], int(results[f"rank_test_{name}"].argmin())
        if np.isnan(means).all():
            raise ValueError(f"No candidate is best: each has a split on which its {name} is NaN.")
        return {"best_index_": index, "best_params_": results["params"][index], "best_score_": means[index]}

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """The best estimator's score, by the scorer that chose it."""
        best = self._best
        if self.multimetric_ and not isinstance(self.refit, str):
            raise ValueError("With several scorers, score needs refit to name one of them.")
        scorer = self.scorer_[self.refit] if isinstance(self.scorer_, dict) else self.scorer_
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        score = scorer(best, *([X] if y is None else [X, y]), **weights)
        return score[self.refit] if isinstance(score, Mapping) else score

    @property
    def _best(self) -> Any:
        if not self.refit:
            raise AttributeError("With refit=False, no model is kept. Fit one with best_params_.")
        if not hasattr(self, "best_estimator_"):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' before using it."
            )
        return self.best_estimator_

    @property
    def _estimator_type(self) -> Any:  # type: ignore[override]
        return _estimator_type(self.estimator)

    def __sklearn_is_fitted__(self) -> bool:
        return "cv_results_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        if hasattr(self.estimator, "__sklearn_tags__"):
            return copy.deepcopy(self.estimator.__sklearn_tags__())
        return super().__sklearn_tags__()


def _tabulate(candidates: Sequence[Candidate], board: Scoreboard) -> dict[str, Any]:
    """`cv_results_`: columns with an entry for each candidate."""
    times: dict[str, Any] = {}
    scores: dict[str, Any] = {}
    for key, values in board.columns.items():
        is_time = key in ("fit_time", "score_time")
        if not is_time:
            scores |= {f"split{fold}_{key}": column for fold, column in enumerate(values.T)}
        means = values.mean(axis=1)
        (times if is_time else scores).update({f"mean_{key}": means, f"std_{key}": values.std(axis=1)})
        if key.startswith("test_"):
            scores[f"rank_{key}"] = _ranks(means)
    names = dict.fromkeys(name for candidate in candidates for name in candidate)
    return (
        times
        | {f"param_{name}": _values_of(name, candidates) for name in names}
        | {"params": candidates}
        | scores
    )


def _warn_of_gaps(results: dict[str, Any]) -> None:
    for key, means in results.items():
        if key.startswith(("mean_test_", "mean_train_")) and len(gaps := np.flatnonzero(~np.isfinite(means))):
            # Programs filter this warning by its opening words.
            warnings.warn(
                f"One or more of the {key.split('_')[1]} scores are non-finite, for {len(gaps)} of "
                f"{len(means)} candidates: {results['params'][gaps[0]]} has {means[gaps[0]]} as {key}. "
                "NaN ranks last.",
                stacklevel=3,
            )


def _ranks(means: Floats) -> Any:
    """1 is best. Equal scores share the better rank, and NaN comes last."""
    return (np.sort(-means).searchsorted(-means) + 1).astype(np.int32)


def _values_of(name: str, candidates: Sequence[Candidate]) -> Any:
    """Masked where a candidate does not set the parameter."""
    places = [place for place, candidate in enumerate(candidates) if name in candidate]
    values = [candidates[place][name] for place in places]
    numeric = all(issubclass(kind, int | float | np.number | np.bool_) for kind in set(map(type, values)))
    given = np.array(values) if numeric else np.fromiter(values, object, len(values))
    column, unset = np.zeros(len(candidates), given.dtype), np.ones(len(candidates), bool)
    column[places], unset[places] = given, False
    return np.ma.MaskedArray(column, unset)


class GridSearchCV(BaseSearchCV):
    """Cross-validates every combination of parameters, and then acts as the best model.

    With an rforest estimator, one growth serves all values of `max_leaf_nodes` and of `n_estimators`, so long
    lists of those cost little. The scores are still those of separate fits.

    Parameters
    ----------
    param_grid : dict of lists, or a list of such dicts
        The values to try. For a step of a pipeline, the name is `step__parameter`.
    cv : int, splitter, iterable of (train, test), "oob" or None
        As in `cross_validate`. "oob" grows each forest once, on all the rows, and scores each row by the
        trees that did not see it. It refuses weights that keep a class in nearly every bag.
    refit : bool, str or callable
        Whether to fit the best candidate on all the rows. With several scorers, the name of the one that
        decides; or a function from `cv_results_` to the position of a candidate.
    scoring, n_jobs, verbose, pre_dispatch, error_score, return_train_score
        As in `cross_validate`.

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_
        The candidate with the best mean test score; of equals, the first.
    cv_results_ : dict of arrays
        Parameters, scores, ranks and times of every candidate, ready for `pandas.DataFrame`. Fits that share
        their work share its time.
    """

    param_grid: Any

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self._store(locals())

    def _candidates(self) -> Iterable[Candidate]:
        return ParameterGrid(self.param_grid)


class RandomizedSearchCV(BaseSearchCV):
    """Like `GridSearchCV`, for `n_iter` settings drawn at random.

    `param_distributions` gives each parameter a list, or a distribution such as `scipy.stats.randint(2, 50)`.
    `random_state` seeds the draw of the settings, not the estimator.
    """

    param_distributions: Any
    n_iter: int
    random_state: Any

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self._store(locals())

    def _candidates(self) -> Iterable[Candidate]:
        return ParameterSampler(self.param_distributions, self.n_iter, random_state=self.random_state)

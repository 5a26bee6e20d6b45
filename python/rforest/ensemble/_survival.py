"""Ishwaran's random survival forest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from rforest import _core, metrics
from rforest._data.outcomes import Outcomes, Timeline, encode_outcomes
from rforest._data.pairing import check_row_order
from rforest._estimator import builtin
from rforest._model.fitted import Fitted
from rforest._model.threads import thread_count
from rforest._model.training import Plan, Training
from rforest._spec import Floats
from rforest.ensemble._base import ForestRegressor
from rforest.ensemble._curves import CurveReader, read_only
from rforest.tree import DecisionTreeRegressor

if TYPE_CHECKING:
    from rforest._model.seeds import RandomState


@builtin
class RandomSurvivalForest(ForestRegressor):
    """A random forest for the time until an event, where some rows are only known to have lasted so long.

    `y` holds an event (1, or 0 if the row was censored) and a time for each row: as scikit-survival's
    structured array, or as two columns in either order. Durations are read as days. Each split has the
    highest log-rank statistic among all cuts of the drawn features.

    `predict` gives a risk score: the cumulative hazard, summed over the training rows' event times. Each of
    `estimators_` is a regression tree of that score, and `feature_importances_` shares out its variance.

    {parameters}

    Examples
    --------
    >>> X, y = [[0]] * 4 + [[1]] * 4, [(1, 1), (1, 2), (1, 3), (1, 4), (1, 5), (0, 6), (1, 7), (0, 9)]
    >>> forest = RandomSurvivalForest(bootstrap=False, min_samples_leaf=4).fit(X, y)
    >>> forest.predict_survival_function([[0], [1]], times=[2, 8])
    array([[0.5  , 0.   ],
           [1.   , 0.375]])
    """

    _tree_class = DecisionTreeRegressor
    _is_ordinary = True
    _keeps_leaf_rows = True
    _intervals = None
    splitter = "best"
    # That of the trees in `estimators_`. `_plan` has them grown by the log-rank test.
    criterion = "squared_error"
    min_impurity_decrease = ccp_alpha = 0.0
    monotonic_cst = None
    low_memory: bool

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_split: int | float = 6,
        min_samples_leaf: int | float = 3,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        bootstrap: bool = True,
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        max_samples: int | float | str | None = None,
        low_memory: bool = False,
        sampler: Any = None,
        categorical_features: Any = None,
    ) -> None:
        self._store(locals())

    def _encode_targets(self, y: Any, n_rows: int) -> Outcomes:
        return encode_outcomes(y, n_rows)

    def _plan(self, data: Training) -> Plan:
        events = _outcomes(data).events
        if not events.any():
            raise ValueError(
                f"y has no events: all {len(events)} rows are censored, so there is nothing to fit."
            )
        if data.weights is not None and not data.weights[events].any():
            raise ValueError("y has no events that count: sample_weight is zero for each of them.")
        plan = super()._plan(data)
        return plan._replace(settings=plan.settings._replace(criterion="log_rank"))

    def _record(self, data: Training, plan: Plan, forest: _core.Forest) -> Fitted:
        fitted = replace(super()._record(data, plan, forest), timeline=_outcomes(data).timeline())
        if self.low_memory:
            return fitted
        threads = thread_count(self.n_jobs)
        rows = _core.LeafRows.of_bags(forest, data.by_row(), data.targets.values, plan.bagging, threads)
        return replace(fitted, leaf_rows=rows)

    def _leaf_rows(self, data: Training, forest: _core.Forest) -> None:
        """They follow the bagging, so `_record` adds them."""

    @property
    def predict_interval(self) -> NoReturn:
        """Risk scores have none."""
        raise AttributeError("A survival forest has no predict_interval: see predict_survival_function.")

    @property
    def _timeline(self) -> Timeline:
        timeline = self._fitted.timeline
        if timeline is None:
            raise ValueError("This model is damaged: it has no training times. Call fit again.")
        return timeline

    @property
    def unique_times_(self) -> Floats:
        """The distinct times of the training rows, rising. They are days if `y` held durations."""
        return read_only(self._timeline.times)

    @property
    def is_event_time_(self) -> NDArray[np.bool_]:
        """Whether some training row has its event at each of `unique_times_`."""
        return read_only(self._timeline.is_event)

    def predict_survival_function(self, X: Any, return_array: bool = False, *, times: Any = None) -> Any:
        """The chance that each row lasts beyond a time: the mean of its leaves' Kaplan-Meier curves.

        Parameters
        ----------
        X : array, list, sparse matrix or data frame, rows x features
        return_array : bool
            Whether to give rows x `unique_times_`. If not, the result is an array of step functions with a
            `plot` method. Each has `x` and `y`, can be called with times, and is worked out when it is read.
        times : a time, a list of times or None
            From 0 to the last training time. With them, the result is rows x times, or a value for each row.
        """
        return self._curves(X, return_array, times, is_hazard=False)

    def predict_cumulative_hazard_function(
        self, X: Any, return_array: bool = False, *, times: Any = None
    ) -> Any:
        """The mean of the Nelson-Aalen curves of a row's leaves. See `predict_survival_function`."""
        return self._curves(X, return_array, times, is_hazard=True)

    def _curves(self, X: Any, return_array: Any, times: Any, is_hazard: bool) -> Any:
        fitted, threads = self._fitted, thread_count(self.n_jobs)
        if np.ndim(return_array) or return_array not in (True, False):
            raise ValueError(f"return_array must be a bool; got {return_array!r}. Pass times as times=.")
        if fitted.leaf_rows is None and self.low_memory:
            raise NotImplementedError("low_memory=True keeps no rows for curves. Fit with low_memory=False.")
        if (leaf_rows := fitted.leaf_rows) is None:
            raise ValueError(
                "Curves need the training rows in each leaf. Those are lost with low_memory=True, when "
                "estimators_ is assigned, and when a warm start changes how rows are drawn. Call fit again."
            )
        reader = self._view(
            f"curves {is_hazard}", lambda _: CurveReader(leaf_rows, self._timeline, is_hazard)
        )
        matrix = fitted.encode(X)
        if times is not None:
            return reader.at(matrix, threads, times)
        return reader.everywhere(matrix, threads) if return_array else reader.lazily(matrix)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's concordance index of the risk scores: 1 for a perfect order, 0.5 for chance."""
        check_row_order(X, y=y, sample_weight=sample_weight)
        return metrics.concordance_index(y, self.predict(X), sample_weight=sample_weight)


def _outcomes(data: Training) -> Outcomes:
    assert isinstance(data.targets, Outcomes)
    return data.targets

"""The forests: their parameters and defaults."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rforest._estimator import builtin
from rforest.ensemble._base import ForestClassifier, ForestRegressor
from rforest.tree._estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

if TYPE_CHECKING:
    from rforest._model.seeds import RandomState


@builtin
class RandomForestClassifier(ForestClassifier):
    """A random forest that predicts classes.

    Each tree grows on its own random draw of the rows, and chooses each split among a random few features.
    Their errors therefore differ, and largely cancel when their probabilities are averaged.

    {parameters}

    Examples
    --------
    >>> X, y = [[size] for size in range(40)], ["small"] * 20 + ["large"] * 20
    >>> RandomForestClassifier(random_state=0).fit(X, y).predict([[3], [35]]).tolist()
    ['small', 'large']
    """

    _is_ordinary = True
    _tree_class = DecisionTreeClassifier
    splitter = "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: int | float | str | dict[Any, int] | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        sampler: Any = None,
        voting: str = "soft",
        calibrate: bool = False,
        threshold: Any = None,
    ) -> None:
        self._store(locals())


@builtin
class RandomForestRegressor(ForestRegressor):
    """A random forest that predicts numbers.

    Each tree grows on its own random draw of the rows, and the forest predicts the mean of the trees. That
    smooths their steps, but never leaves the range of the training targets.

    {parameters}

    Examples
    --------
    >>> X, y = [[x] for x in range(100)], [2 * x for x in range(100)]
    >>> RandomForestRegressor(oob_score=True, random_state=0).fit(X, y).oob_score_ > 0.99
    True
    """

    _is_ordinary = True
    _tree_class = DecisionTreeRegressor
    splitter = "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: int | float | str | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        sampler: Any = None,
    ) -> None:
        self._store(locals())


@builtin
class ExtraTreesClassifier(ForestClassifier):
    """A forest of extremely randomised trees that predicts classes.

    The trees differ through random cuts rather than random rows: each sees every row by default, and tries
    one random cut for each drawn feature. The boundary is smoother than a random forest's.

    {parameters}
    """

    _is_ordinary = True
    _tree_class = ExtraTreeClassifier
    splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: int | float | str | dict[Any, int] | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        sampler: Any = None,
        voting: str = "soft",
        calibrate: bool = False,
        threshold: Any = None,
    ) -> None:
        self._store(locals())


@builtin
class ExtraTreesRegressor(ForestRegressor):
    """A forest of extremely randomised trees that predicts numbers.

    Each tree sees every row by default, and tries one random cut for each drawn feature. Averaged, random
    cuts interpolate between training rows, where a random forest steps halfway between them.

    {parameters}
    """

    _is_ordinary = True
    _tree_class = ExtraTreeRegressor
    splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: int | float | str | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        sampler: Any = None,
    ) -> None:
        self._store(locals())

"""The single-tree estimators: their parameters and defaults."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rforest._estimator import builtin
from rforest.tree._base import TreeClassifier, TreeRegressor

if TYPE_CHECKING:
    from rforest._model.seeds import RandomState


@builtin
class DecisionTreeClassifier(TreeClassifier):
    """A decision tree that predicts classes.

    Each node splits its rows at the cut that separates the classes best. Left alone, the tree grows until
    it has memorised the training set; limit it with `max_leaf_nodes`, `min_samples_leaf` or `ccp_alpha`.

    {parameters}

    Examples
    --------
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> tree.predict([[3], [7]]).tolist()
    ['low', 'high']
    """

    _is_ordinary = True

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
    ) -> None:
        self._store(locals())


@builtin
class DecisionTreeRegressor(TreeRegressor):
    """A decision tree that predicts numbers.

    Each node splits its rows at the cut that lowers the loss most, and each leaf predicts one number. The
    result is a step function, which stays flat beyond the range of the training data.

    {parameters}

    Examples
    --------
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [10, 20, 70, 80])
    >>> tree.predict([[3], [100]]).tolist()
    [15.0, 75.0]
    """

    _is_ordinary = True

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
    ) -> None:
        self._store(locals())


@builtin
class ExtraTreeClassifier(DecisionTreeClassifier):
    """An extremely randomised tree that predicts classes.

    Each node draws one random cut for each drawn feature, and keeps the best of those. One such tree is
    noisy; it is meant to be averaged, as in `ExtraTreesClassifier`.

    {parameters}
    """

    _is_ordinary = True

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "sqrt",
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
    ) -> None:
        self._store(locals())


@builtin
class ExtraTreeRegressor(DecisionTreeRegressor):
    """An extremely randomised tree that predicts numbers.

    Each node draws one random cut for each drawn feature, and keeps the best of those. One such tree is
    noisy; it is meant to be averaged, as in `ExtraTreesRegressor`.

    {parameters}
    """

    _is_ordinary = True

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = 1.0,
        random_state: RandomState = None,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
    ) -> None:
        self._store(locals())

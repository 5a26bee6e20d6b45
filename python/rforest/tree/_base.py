"""What the single-tree estimators share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from rforest import _core
from rforest._data.weights import apply_class_weight
from rforest._estimator import Classifier, Regressor, TreeModel
from rforest._model.fitted import Fitted
from rforest._model.seeds import draw_seeds
from rforest._model.structure import Tree, node_indicator
from rforest._model.threads import thread_count
from rforest._model.training import Training
from rforest._spec import Bagging, Floats, Indices
from rforest.base import Bunch, clone

if TYPE_CHECKING:
    from typing_extensions import Self


class BaseDecisionTree(TreeModel):
    """A single tree. `check_input` is taken wherever scikit-learn takes it, but input is always checked."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree on X, with one value or one row of outputs in `y` for each row.

        X is an array, list, sparse matrix or data frame. Missing values are allowed, and a frame may hold
        text, categories and dates. `sample_weight` says how much each row counts; zero leaves it out.
        """
        self._check_params()
        data = self._prepare(X, y, sample_weight)
        plan = self._plan(data)
        return self._adopt(self._record(data, plan, plan.grow(data, thread_count(self.n_jobs))))

    def _bagging(self, data: Training) -> Bagging:
        weights = data.weights
        if self.class_weight is not None:
            weights = apply_class_weight(self.class_weight, data.targets, weights, by_weight=False)
        return Bagging("single", len(data.targets.values), draw_seeds(self.random_state, 1), weights=weights)

    def apply(self, X: Any, check_input: bool = True) -> Indices:
        """The id in `tree_` of the leaf that each row reaches."""
        return self._ask(_core.Forest.apply, X)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Rows x nodes, as a scipy CSR matrix: 1 where the row passes through the node."""
        return self._ask(node_indicator, X)[0]

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The values of `ccp_alpha` at which the tree grown on this data loses another subtree.

        Returns rising `ccp_alphas`, and `impurities`: the total impurity of the leaves at each.
        """
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight=sample_weight)
        alphas, impurities = unpruned._fitted.forest.pruning_path(0)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return int(self._fitted.forest.depths()[0])

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return int(self._fitted.forest.leaf_counts()[0])

    @property
    def tree_(self) -> Tree:
        """The nodes as arrays, named and numbered as in scikit-learn."""
        return self._view("tree_", Tree)

    @property
    def max_features_(self) -> int:
        """The number of features that each split draws."""
        return self._fitted.max_features


class TreeClassifier(BaseDecisionTree, Classifier):
    _answers_as_its_trees = True

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The label with the most weight in each row's leaf; a tie goes to the first in `classes_`."""
        return Classifier.predict(self, X)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Rows x classes: each label's share of the row's leaf. A list of these for several outputs."""
        return Classifier.predict_proba(self, X)


class TreeRegressor(BaseDecisionTree, Regressor):
    _answers_as_its_trees = True

    def predict(self, X: Any, check_input: bool = True) -> Floats:
        """The value of each row's leaf; rows x outputs for several outputs."""
        return Regressor.predict(self, X)


def to_draw(model: Any) -> tuple[Fitted, str]:
    """A tree's record, and its criterion."""
    if not isinstance(model, BaseDecisionTree):
        raise TypeError(
            f"decision_tree must be an rforest tree, not a {type(model).__name__}. Take one from a "
            "forest with estimators_[0], from a search with best_estimator_, or use rforest.from_sklearn."
        )
    return model._fitted, model.criterion

"""What the forests share: fitting, warm starts, out-of-bag results, and their trees as estimators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._data.ambiguity import warn_caller, warning_once
from rforest._data.targets import Targets, warn_of_column_vector
from rforest._model import params
from rforest._model.bagging import draws_by_weight, join_baggings, plan_bagging, select_trees
from rforest._model.decision import Decision
from rforest._model.fitted import Fitted
from rforest._model.intervals import first_half, forest_errors
from rforest._model.out_of_bag import OutOfBagScorer, check_scoring
from rforest._model.structure import node_indicator
from rforest._model.threads import thread_count
from rforest._model.training import Plan, Training
from rforest._spec import Bagging, Floats, Indices
from rforest.base import parameter_defaults
from rforest.ensemble._out_of_bag import Bagged, BaggedClassifier, BaggedRegressor
from rforest.tree import BaseDecisionTree

if TYPE_CHECKING:
    from typing_extensions import Self

# Whether a forest has prediction intervals, and if their width follows the spread near each row.
Intervals: TypeAlias = Literal["even", "local", None]


class BaseForest(Bagged):
    """Many trees, each grown on its own draw of rows and features."""

    _tree_class: ClassVar[type[BaseDecisionTree]]
    _keeps_leaf_rows: ClassVar[bool] = False
    _intervals: ClassVar[Intervals] = None

    n_estimators: int
    bootstrap: bool
    max_samples: int | float | str | dict[Any, int] | None
    sampler: Any
    oob_score: bool | str | Callable[[Any, Any], float]
    verbose: int
    warm_start: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array, list, sparse matrix or data frame, rows x features
            Missing values are allowed, and a frame may hold text, categories and dates.
        y : array-like, with one value or one row of outputs for each row
        sample_weight : array-like or None
            How much each row counts. A bootstrap draws rows in proportion to it.
        groups : array-like or None
            Each row's group, for a `sampler` that keeps groups together.
        """
        self._check_params()
        with warning_once():  # a stratified sampler reads y too
            data = self._prepare(X, y, sample_weight, groups)
            warn_of_column_vector(y)
            if self.warm_start and self.__sklearn_is_fitted__():
                return self._adopt(self._add_trees(_conform(data, self._fitted)))
            plan = self._plan(data)
        return self._adopt(self._record(data, plan, self._grow(data, plan)))

    def _bagging(self, data: Training) -> Bagging:
        self._deciding.check(data.targets)
        if isinstance(self.oob_score, str):
            check_scoring("oob_score", self.oob_score, data.targets)
        return plan_bagging(self, data, self._deciding.learner)

    def _grow(self, data: Training, plan: Plan) -> _core.Forest:
        with self._progress(len(plan.bagging.seeds)) as advance:
            return plan.grow(data, thread_count(self.n_jobs), advance)

    @contextmanager
    def _progress(self, n_trees: int) -> Iterator[Callable[[int], object] | None]:
        if not self.verbose:
            yield None
            return
        from tqdm.auto import tqdm

        with tqdm(total=n_trees, desc=type(self).__name__, unit="tree") as bar:
            yield bar.update

    def _add_trees(self, data: Training) -> Fitted:
        same_data = self._fitted.fingerprint == data.fingerprint(thread_count(self.n_jobs))
        if self._keeps_leaf_rows and not same_data:
            raise ValueError(f"{type(self).__name__} can only warm-start on the X and y of its earlier fit.")
        earlier, plan = self._fitted, self._plan(data)
        kept, wanted = len(earlier.forest), len(plan.bagging.seeds)
        check_warm_start(kept, wanted)
        added = select_trees(plan.bagging, kept)
        bagging = join_baggings(earlier.bagging, added) if same_data else None
        if bagging is None and (user := self._deciding.learner or (self.oob_score and "oob_score")):
            raise ValueError(
                f"{user} needs to know which of these rows the earlier trees saw, but they were grown on "
                "other data or drawn in another way. Do without it, or set warm_start=False."
            )
        forest = earlier.forest
        if wanted > kept:
            forest = _core.Forest.join([forest, self._grow(data, plan._replace(bagging=added))])
        if bagging is not None:
            return self._record(data, plan._replace(bagging=bagging), forest)
        return replace(
            earlier.with_trees(forest), schema=data.schema, leaf_rows=self._leaf_rows(data, forest)
        )

    def _record(self, data: Training, plan: Plan, forest: _core.Forest) -> Fitted:
        bagging, threads, deciding = plan.bagging, thread_count(self.n_jobs), self._deciding
        decision, out_of_bag = Decision(), None
        if self.oob_score or deciding.learner:
            counts = [first_half(forest), len(forest)] if self._intervals else [len(forest)]
            stages = forest.predict_stages(data.by_row(), counts, threads, self._votes_hard, bagging)
            votes = np.ascontiguousarray(stages[-1])
            decision = deciding.learn(votes, data, bagging, threads)
            if self.oob_score:
                scorer = OutOfBagScorer(plan.targets, bagging, decision.threshold)
                out_of_bag = scorer.of_forest(decision.probabilities(votes), len(forest), self.oob_score)
                if self._intervals:
                    errors = forest_errors(forest, bagging, data, stages, self._intervals == "local", threads)
                    out_of_bag = out_of_bag._replace(errors=errors)
        return replace(
            super()._record(data, plan, forest),
            calibration=decision.calibration,
            threshold=decision.threshold if deciding.tunes else None,
            calibrated_hard=deciding.calibrate and self._votes_hard,
            bagging=bagging if draws_by_weight(bagging) else bagging._replace(weights=None),
            out_of_bag=out_of_bag,
            fingerprint=data.fingerprint(threads),
            leaf_rows=self._leaf_rows(data, forest),
        )

    def _leaf_rows(self, data: Training, forest: _core.Forest) -> _core.LeafRows | None:
        if not self._keeps_leaf_rows:
            return None
        return _core.LeafRows(
            forest, data.by_row(), data.targets.values, data.weights, thread_count(self.n_jobs)
        )

    def apply(self, X: Any) -> Indices:
        """Rows x trees: the id of the leaf that each row reaches in each tree."""
        return self._ask(_core.Forest.apply, X)

    def decision_path(self, X: Any) -> tuple[Any, Indices]:
        """The nodes that each row passes through.

        Returns a scipy CSR matrix of rows x the nodes of all trees, and offsets: tree `i` has the columns
        `offsets[i]:offsets[i + 1]`.
        """
        return self._ask(node_indicator, X)

    @property
    def estimator_(self) -> BaseDecisionTree:
        """An unfitted tree of the kind that this fitted forest is made of."""
        return self._view("estimator_", lambda _: self._tree_class())

    @property
    def estimators_(self) -> tuple[BaseDecisionTree, ...]:
        """The trees, as fitted estimators with this forest's columns and classes.

        Assign to it to drop trees, or to add those of a forest with the same columns and classes.
        """
        return self._view("estimators_", self._split_into_trees)

    @estimators_.setter
    def estimators_(self, trees: Iterable[BaseDecisionTree]) -> None:
        fitted, trees = self._fitted, tuple(trees)
        if fitted.calibration is not None or fitted.threshold is not None:
            raise ValueError(
                "estimators_ cannot be set: the calibration or tuned threshold fits these trees alone."
            )
        if not trees:
            raise ValueError("estimators_ needs at least one tree.")
        for position, tree in enumerate(trees):
            if not (isinstance(tree, BaseDecisionTree) and fitted.is_like(tree._fitted)):
                raise ValueError(
                    f"Item {position} is not an rforest tree with this forest's columns and classes."
                )
        self._adopt(fitted.with_trees(_core.Forest.join([tree._fitted.forest for tree in trees])))

    def _split_into_trees(self, fitted: Fitted) -> tuple[BaseDecisionTree, ...]:
        # Class weights have gone into the draw of each tree's rows.
        shared = parameter_defaults(self._tree_class).keys() - {"random_state", "class_weight"}
        given = {name: getattr(self, name) for name in shared}
        seeds = [None] * len(fitted.forest) if fitted.bagging is None else fitted.bagging.seeds.tolist()
        trees = tuple(self._tree_class(**given).set_params(random_state=seed) for seed in seeds)
        for index, tree in enumerate(trees):
            tree._adopt(fitted.with_trees(fitted.forest.select(index, index + 1)))
        return trees

    @property
    def estimators_samples_(self) -> list[Indices]:
        """The rows that each tree was grown on, with repeats. They are redrawn on each access."""
        bagging = self._fitted.bagging
        if bagging is None:
            raise AttributeError(
                "estimators_samples_ is unknown: these trees were not all drawn from one data set."
            )
        return _core.bag_rows(bagging, thread_count(self.n_jobs))

    def __len__(self) -> int:
        return len(self._fitted.forest)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[BaseDecisionTree]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True  # else `if model:` would ask an unfitted forest for its length


class ForestClassifier(BaseForest, BaggedClassifier):
    _rules = params.FOREST_CLASSIFIER_RULES

    def predict_trees(self, X: Any) -> NDArray[Any]:
        """Trees x rows: the label that each tree predicts. Several outputs add a last axis."""
        votes = self._ask(_core.Forest.predict_trees, X)
        labels = Targets(votes.reshape(-1, votes.shape[2]).astype(np.intp), self._classes).decode()
        return labels.reshape(votes.shape[:2] + labels.shape[1:])


class ForestRegressor(BaseForest, BaggedRegressor):
    _intervals: ClassVar[Intervals] = "even"

    def predict_trees(self, X: Any) -> Floats:
        """Trees x rows: the number that each tree predicts. Several outputs add a last axis."""
        values = self._ask(_core.Forest.predict_trees, X)
        return values[:, :, 0] if values.shape[2] == 1 else values


def check_warm_start(kept: int, wanted: int) -> None:
    if wanted < kept:
        raise ValueError(
            f"n_estimators={wanted} must be at least the {kept} fitted trees when warm_start=True."
        )
    if wanted == kept:
        warn_caller("Warm-start fitting without increasing n_estimators does not fit new trees.")


def _conform(data: Training, earlier: Fitted) -> Training:
    """New training data in the class numbers of the trees that a warm start keeps."""
    targets = data.targets
    if (n_outputs := targets.values.shape[1]) != earlier.n_outputs:
        raise ValueError(
            f"warm_start needs the {earlier.n_outputs} outputs of the earlier fit; y has {n_outputs}."
        )
    if earlier.classes is not None:
        targets = targets.renumber(earlier.classes)
    return data._replace(targets=targets)

"""Boruta as a transformer."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rforest._data.ambiguity import warn_ambiguous, warn_caller, warning_once
from rforest._data.outcomes import encode_outcomes
from rforest._display.ranges import plot_ranges
from rforest._display.text import feature_names
from rforest._estimator.columns import ColumnModel, named_in_files
from rforest._model import params
from rforest._model.seeds import draw_seeds
from rforest._model.threads import thread_count
from rforest._spec import Floats, Indices
from rforest.base import clone
from rforest.ensemble import RandomForestClassifier, RandomForestRegressor, RandomSurvivalForest
from rforest.ensemble._base import BaseForest, ForestClassifier, ForestRegressor
from rforest.feature_selection._selection import CONFIRMED, REJECTED, TENTATIVE, Selection, select
from rforest.feature_selection._shadows import Contest

if TYPE_CHECKING:
    from typing_extensions import Self

    from rforest._model.seeds import RandomState

# Whole numbers with more different values than this are amounts, not classes.
_MOST_CLASSES = 20


def _is_forest(value: object) -> bool:
    return value is None or isinstance(value, ForestClassifier | ForestRegressor)


@named_in_files
class Boruta(ColumnModel[Selection]):
    """Selects all the columns that tell something about y, redundant ones included.

    Each round grows a forest on the columns and on their *shadows*, which are shuffled copies. A column that
    beats the best shadow in clearly more than half the rounds is confirmed. One that does so in clearly fewer
    is rejected, and leaves the forest. The method is Kursa and Rudnicki's.

    Parameters
    ----------
    estimator : rforest forest or None, default=None
        The forest to grow, whose own `random_state` is not used. None is a random forest with
        `max_features="sqrt"`. It classifies labels and up to 20 different whole numbers, and else regresses.
        An event and a time get a survival forest, whose trees are grown on the rows' log-rank scores.
    n_estimators : int or "auto", default="auto"
        The trees of each round. "auto" is the forest's own number, or more if there are many columns.
    max_iter : int, default=100
        The most rounds. Columns that are undecided after them stay tentative.
    alpha : float, default=0.05
        The level of the tests that confirm and reject.
    keep_tentative : bool, default=False
        Whether `transform` keeps the tentative columns too. It can be changed after `fit`.
    categorical_features : list, "from_dtype" or None, default=None
        Columns whose numbers are labels, as for a forest. None leaves it to `estimator`.
    n_jobs : int or None, default=None
        Threads. None leaves it to `estimator`, and so by default is all cores. Results never depend on it.
    random_state : int, RandomState or None, default=None
        Seeds the shadows and the forests.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 5))
    >>> Boruta(random_state=0).fit(X, X[:, 1] + X[:, 3] > 0).get_support(indices=True).tolist()
    [1, 3]
    """

    _record_class = Selection
    _rules: ClassVar[params.Rules] = {
        **params.RULES,
        "estimator": [params.Kind("an rforest random forest or extra trees, or None", _is_forest)],
        "n_estimators": [*params.RULES["n_estimators"], params.words("auto")],
        "max_iter": [params.whole(1)],
        "alpha": [params.number("(0, 0.5)", lambda value: 0 < value < 0.5)],
        "keep_tentative": params.RULES["bootstrap"],
    }

    estimator: BaseForest | None
    n_estimators: int | str
    max_iter: int
    alpha: float
    keep_tentative: bool
    categorical_features: Any
    n_jobs: int | None
    random_state: RandomState

    def __init__(
        self,
        estimator: BaseForest | None = None,
        *,
        n_estimators: int | str = "auto",
        max_iter: int = 100,
        alpha: float = 0.05,
        keep_tentative: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Decide on each column. X and y are whatever a forest takes."""
        self._check_params()
        forest = self._forest_for(y)
        with warning_once():
            data = forest._prepare(X, y)
            seed, threads = int(draw_seeds(self.random_state, 1)[0]), thread_count(forest.n_jobs)
            contest = Contest(forest, data, self.n_estimators, seed, threads)
            return self._adopt(select(contest, data.schema, self.alpha, self.max_iter))

    def _forest_for(self, y: Any) -> BaseForest:
        forest = _usual_class(y)(max_features="sqrt") if self.estimator is None else clone(self.estimator)
        for name in "categorical_features", "n_jobs":
            if (value := getattr(self, name)) is not None:
                setattr(forest, name, value)
        # A round reads only the trees.
        forest.oob_score, forest.calibrate, forest.threshold = False, False, None
        forest._check_params()
        return forest

    def transform(self, X: Any) -> Any:
        """The selected columns of X, in the same kind of table and with their own types."""
        selected = self._take(X, features := self.get_support(indices=True).tolist())
        if not features:
            warn_caller(
                f"No column is selected: {self.support_weak_.sum()} are tentative, and the rest rejected."
            )
        return self._deliver(selected, X)

    def get_support(self, indices: bool = False) -> NDArray[Any]:
        """A mask of the columns that `transform` keeps, or with `indices` their positions."""
        params.check_param(self._rules, type(self), "keep_tentative", self.keep_tentative)
        kept = self._record.decisions >= (TENTATIVE if self.keep_tentative else CONFIRMED)
        return np.flatnonzero(kept) if indices else kept

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns that `transform` keeps."""
        return self._names_in(input_features).compress(self.get_support())

    def plot(self, top: int | None = 30, ax: Any = None) -> Any:
        """Draw the `top` columns' importances over the rounds, and the best shadow's. Returns the axes."""
        if top is not None:
            params.check_count("top", top, 1)
        record = self._record
        shown, names = record.order()[:top], feature_names(record.schema)
        words = {CONFIRMED: "confirmed", TENTATIVE: "tentative", REJECTED: "rejected"}
        decisions = [words[decision] for decision in record.decisions[shown]]
        labels = [names[feature] for feature in shown]
        return plot_ranges(labels, record.history[:, shown], decisions, record.best_shadows, ax)

    @property
    def support_(self) -> NDArray[np.bool_]:
        """Which columns are confirmed."""
        return np.equal(self._record.decisions, CONFIRMED)

    @property
    def support_weak_(self) -> NDArray[np.bool_]:
        """Which columns are tentative."""
        return np.equal(self._record.decisions, TENTATIVE)

    @property
    def ranking_(self) -> Indices:
        """1 if confirmed and 2 if tentative. Rejected columns count from 3, the last to go first."""
        decisions, order = self._record.decisions, self._record.order()
        ranking, rejected = 2 - decisions.astype(np.int64), order[decisions[order] == REJECTED]
        ranking[rejected] += np.arange(len(rejected))
        return ranking

    @property
    def pvalues_(self) -> Floats:
        """For each column, the corrected p-value of "it beats the best shadow in at most half of all rounds".

        It is that of the round that decided the column, which is confirmed if it is at most `alpha`.
        """
        return self._record.pvalues

    @property
    def importance_history_(self) -> Floats:
        """Rounds x columns: the z-score of the out-of-bag permutation importance; NaN after a rejection."""
        return self._record.history

    @property
    def shadow_history_(self) -> Floats:
        """The same for the best shadow of each round."""
        return self._record.best_shadows

    @property
    def n_iter_(self) -> int:
        """The number of rounds."""
        return len(self._record.history)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


def _usual_class(y: Any) -> Callable[..., BaseForest]:
    if isinstance(y, np.ndarray) and y.dtype.names:
        return RandomSurvivalForest
    try:
        times = np.abs(encode_outcomes(y).values)
    except ValueError:
        return RandomForestRegressor if _holds_amounts(y) else RandomForestClassifier
    if not _holds_amounts(times):
        return RandomForestClassifier
    warn_ambiguous(
        "outcomes",
        "y is read as an event and a time. Pass estimator=RandomSurvivalForest() to confirm that, or a "
        "RandomForestRegressor() if it holds two targets.",
    )
    return RandomSurvivalForest


def _holds_amounts(y: Any) -> bool:
    """Whether to regress on y. What is neither numbers nor labels is left for the forest to refuse."""
    kind = str(getattr(y, "dtype", getattr(y, "type", ""))).lower()
    if kind.startswith(("categor", "enum", "dictionary")):
        return False
    values = np.asarray(y, None if hasattr(y, "shape") else object)
    if values.dtype == object and all(isinstance(value, Real) for value in values.flat):
        values = values.astype(np.float64)
    if values.dtype.kind not in "iuf":
        return False
    distinct = np.unique(values)
    return len(distinct) > _MOST_CLASSES or bool((distinct != np.floor(distinct)).any())

"""A forest of random cuts that finds odd rows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from rforest import _core
from rforest._data.ambiguity import warn_caller, warning_once
from rforest._data.pairing import check_row_order
from rforest._data.table import Schema, fit_input
from rforest._data.table.rarity import by_rarity
from rforest._data.weights import check_sample_weight
from rforest._estimator import builtin
from rforest._model import params
from rforest._model.fitted import Fitted
from rforest._model.isolation import Draws, Isolation, skip_targets
from rforest._model.seeds import draw_seeds
from rforest._model.threads import thread_count
from rforest._spec import Bagging, Compressed, Floats, Indices, Matrix
from rforest.ensemble._base import BaseForest, check_warm_start
from rforest.tree import BaseDecisionTree, ExtraTreeRegressor

if TYPE_CHECKING:
    from typing_extensions import Self

    from rforest._model.seeds import RandomState

_AUTO_SAMPLES = 256
_AUTO_OFFSET = -0.5  # the score of a row whose path is of average length
_COUNT_OR_SHARE = [params.whole(1), params.fraction("(0, 1]", lambda value: 0 < value <= 1)]
_RULES: params.Rules = {
    **params.RULES,
    "max_samples": [params.words("auto"), *_COUNT_OR_SHARE],
    "max_features": _COUNT_OR_SHARE,
    "contamination": [params.words("auto"), params.number("(0, 0.5]", lambda value: 0 < value <= 0.5)],
}


@builtin
class IsolationForest(BaseForest):
    """Finds odd rows: random cuts leave them alone sooner than they do ordinary ones.

    Each tree cuts a small sample at random. A row's path length is the depth of its leaf, plus the cuts that
    the leaf's rows would still need, and its score follows from the mean over the trees. In a frame, a label
    that is rare or was never seen shortens the path, and a column of ids is ignored.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_samples : "auto", int or float, default='auto'
        How many rows each tree draws: up to 256, a count, or a fraction of the rows.
    contamination : "auto" or float, default='auto'
        The share of the training rows to call outliers, up to 0.5. With "auto", an outlier is any row whose
        path is shorter than the average in a random tree.
    max_features : int or float, default=1.0
        How many columns each tree draws: a count or a fraction.
    bootstrap : bool, default=False
        Whether each tree draws its rows with replacement.
    n_jobs : int or None, default=None
        Threads for fitting and scoring. None and -1 are all usable cores. Results never depend on it.
    random_state : int, RandomState or None, default=None
        Seeds every draw of rows, columns and cuts, which are the same as in scikit-learn.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar.
    warm_start : bool, default=False
        Whether `fit` keeps the fitted trees and adds more, up to `n_estimators`.
    categorical_features : list, "from_dtype" or None, default=None
        Columns, by position, name or mask, whose numbers are labels. A frame's text and categorical columns
        need no listing.

    Examples
    --------
    >>> model = IsolationForest(random_state=0).fit([[1.0], [1.1], [1.2], [1.3], [9.0]])
    >>> model.predict([[1.15], [20.0]]).tolist()
    [1, -1]
    """

    _estimator_type = "outlier_detector"
    _answers_as_its_trees = True
    _tree_class = ExtraTreeRegressor
    _rules = _RULES

    max_samples: int | float | str
    max_features: int | float
    contamination: float | str

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: int | float | str = "auto",
        contamination: float | str = "auto",
        max_features: int | float = 1.0,
        bootstrap: bool = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        categorical_features: Any = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Grow the trees on X. `y` is ignored, and rows are drawn in proportion to `sample_weight`."""
        self._check_params()
        earlier = self._fitted if self.warm_start and self.__sklearn_is_fitted__() else None
        kept = self.estimators_ if earlier else ()
        with warning_once():
            matrix, schema, weights = self._read(X, sample_weight, earlier.schema if earlier else None)
        draws = self._draws(matrix.shape, weights, len(kept))
        size, forests = draws.bagging.size, [earlier.forest] if earlier else []
        if len(draws.bagging.seeds):
            forests.append(self._isolate(matrix, schema, draws))
        forest, known = _core.Forest.join(forests), self._isolation.draws if earlier else draws
        if earlier and known and len(forests) > 1:
            known = known.join(draws)
        isolation = Isolation(size, _core.average_path_length(size), _AUTO_OFFSET, known)
        if not isinstance(self.contamination, str):
            by_row = schema.encode(X) if isinstance(matrix, Compressed) else matrix
            scores = isolation.scores(forest.predict(by_row, thread_count(self.n_jobs))[:, 0])
            isolation = isolation._replace(offset=float(np.percentile(scores, 100.0 * self.contamination)))
        self._adopt(Fitted(forest=forest, schema=schema, classes=None, max_features=1, isolation=isolation))
        if kept:
            self._view("estimators_", lambda fitted: kept + self._split_into_trees(fitted, len(kept)))
        return self

    def _read(
        self, X: Any, sample_weight: Any, earlier: Schema | None
    ) -> tuple[Matrix, Schema, Floats | None]:
        check_row_order(X, sample_weight=sample_weight)
        matrix, schema = fit_input(X, self.categorical_features, sample_weight, earlier, seek_gaps=False)
        weights = check_sample_weight(sample_weight, matrix.shape[0])
        labelled = {feature for feature, column in schema.special.items() if column.has_labels}
        new = labelled.difference(earlier.categorical if earlier else ())
        if new and not isinstance(matrix, Compressed):
            schema = by_rarity(matrix, schema, new, weights)
        return matrix, schema, weights

    def _draws(self, shape: tuple[int, ...], weights: Floats | None, kept: int) -> Draws:
        """Those of the trees that follow the `kept` ones."""
        (n_rows, n_features), wanted = shape, int(self.n_estimators)
        if (max_features := params.feature_count(self.max_features, n_features, False)) > n_features:
            raise ValueError(f"max_features={self.max_features} is more than the {n_features} features of X.")
        check_warm_start(kept, wanted)
        size = self._sample_size(n_rows)
        if weights is not None and not self.bootstrap:
            size = min(size, int(np.count_nonzero(weights)))
        skip_targets(self.random_state, n_rows)
        seeds = draw_seeds(self.random_state, wanted if wanted > kept else 0)[kept:]
        bagging = Bagging("bootstrap" if self.bootstrap else "subsample", n_rows, seeds, size, weights)
        return Draws(bagging, max_features)

    def _sample_size(self, n_rows: int) -> int:
        if isinstance(self.max_samples, str):
            return min(_AUTO_SAMPLES, n_rows)
        if not params.is_whole(self.max_samples):
            return max(1, int(self.max_samples * n_rows))
        if self.max_samples > n_rows:
            warn_caller(
                f"max_samples={self.max_samples} is more than the {n_rows} rows of X, so max_samples will be "
                "set to n_samples for estimation."
            )
        return min(int(self.max_samples), n_rows)

    def _isolate(self, matrix: Matrix, schema: Schema, draws: Draws) -> _core.Forest:
        labels = [(feature, schema.special[feature].other or 0.0) for feature in schema.categorical]
        with self._progress(len(draws.bagging.seeds)) as advance:
            return _core.isolate(matrix, *draws, labels, thread_count(self.n_jobs), advance)

    def _prepare(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> NoReturn:
        raise ValueError(
            f"{type(self).__name__} reads only its small samples, so a cluster would gain nothing: call its "
            "own fit. rforest.dask.predict takes the result."
        )

    def _adopt(self, fitted: Fitted) -> Self:
        if fitted.isolation is None:
            raise ValueError(
                f"{type(self).__name__} cannot take trees without the sample size and offset of their fit."
            )
        return super()._adopt(fitted)

    @property
    def _isolation(self) -> Isolation:
        assert self._fitted.isolation is not None
        return self._fitted.isolation

    @property
    def _out_of_bag(self) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} has no target, and so no out-of-bag score.")

    def score_samples(self, X: Any) -> Floats:
        """For each row, a score between -1 and 0. The lower, the odder; -0.5 is a path of average length."""
        return self._isolation.scores(self._ask(_core.Forest.predict, X)[:, 0])

    def decision_function(self, X: Any) -> Floats:
        """`score_samples` less `offset_`: negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Indices:
        """-1 for an outlier, and 1 for any other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: Any, y: Any = None, **fit_params: Any) -> Indices:
        """`fit`, then `predict` of the same rows."""
        return self.fit(X, y, **fit_params).predict(X)

    @property
    def offset_(self) -> float:
        """The score below which a row is an outlier. Assign to it to move that line without fitting again."""
        return self._isolation.offset

    @offset_.setter
    def offset_(self, offset: float) -> None:
        if not params.number("[-inf, inf]", lambda value: value == value).holds(offset):
            raise ValueError(f"offset_ must be a number; got {offset!r}.")
        self._adopt(replace(self._fitted, isolation=self._isolation._replace(offset=float(offset))))

    @property
    def max_samples_(self) -> int:
        """How many rows each tree drew."""
        return self._isolation.max_samples

    @property
    def estimators_features_(self) -> list[Indices]:
        """The columns that each tree drew. The tree itself takes all the columns of X."""
        return self._view("estimators_features_", lambda _: [columns for columns, _ in self._redraw()])

    @property
    def estimators_samples_(self) -> list[Indices]:
        """The rows that each tree was grown on, with repeats. They are redrawn on each access."""
        return [rows for _, rows in self._redraw()]

    def _redraw(self) -> list[list[Indices]]:
        if (draws := self._isolation.draws) is None:
            raise AttributeError("The trees' rows and columns are unknown: they were not all drawn alike.")
        threads = thread_count(self.n_jobs)
        return _core.isolation_draws(draws.bagging, self.n_features_in_, draws.max_features, threads)

    def _split_into_trees(self, fitted: Fitted, first: int = 0) -> tuple[BaseDecisionTree, ...]:
        """Each predicts a row's path length."""
        size, _, _, draws = self._isolation
        tree = partial(self._tree_class, max_features=1, max_depth=max(size - 1, 1).bit_length())
        return tuple(
            tree(random_state=draws and int(draw_seeds(draws.bagging.seeds[index], 1)[0]))._adopt(
                fitted.with_trees(fitted.forest.select(index, index + 1))
            )
            for index in range(first, len(fitted.forest))
        )

    @property
    def feature_importances_(self) -> NoReturn:
        """Random cuts favour no column, so there are none."""
        raise AttributeError(
            f"{type(self).__name__} has no feature_importances_, since its cuts are random. "
            "rforest.inspection.shap_values tells which columns make a row odd."
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.multi_output = self._estimator_type, False
        return tags

"""Forests that tune and calibrate themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from rforest._data.ambiguity import warning_once
from rforest._data.copies import check_for_copies
from rforest._data.targets import warn_of_column_vector
from rforest._display.text import derived_names
from rforest._estimator import builtin
from rforest._model.auto import Problem, fit_auto
from rforest._model.calendar import in_seconds
from rforest._model.threads import thread_count
from rforest._model.training import Training
from rforest.ensemble._out_of_bag import Bagged, BaggedClassifier, BaggedRegressor
from rforest.model_selection._splitter import number_groups

if TYPE_CHECKING:
    from typing_extensions import Self

    from rforest._model.seeds import RandomState


class AutoForest(Bagged):
    effort: float
    verbose: int

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the settings, grow the trees and calibrate them.

        Parameters
        ----------
        X : array, list, sparse matrix or data frame, rows x features
            Missing values are allowed, and a frame may hold text, categories and dates.
        y : array-like, with one value for each row
        sample_weight : array-like or None
            How much each row counts, in the trees and in every choice.
        groups : array-like or None
            Each row's group, such as its customer. A tree sees all of a group or none of it, so the choices,
            `oob_score_` and the intervals are for new groups.
        """
        self._check_params()
        with warning_once():
            data = in_seconds(self._prepare(X, y, sample_weight, groups))
            if groups is None:
                check_for_copies(data.matrix, data.targets.values, type(self).__name__)
            warn_of_column_vector(y)
        if (n_outputs := data.targets.values.shape[1]) > 1:
            raise ValueError(
                f"{type(self).__name__} takes one column of y, not {n_outputs}: fit a model for each."
            )
        self._deciding.check(data.targets)
        codes, threads = _read_groups(data), thread_count(self.n_jobs)
        with self._progress() as advance:
            problem = Problem(data, codes, float(self.effort), self.random_state, threads, advance)
            return self._adopt(fit_auto(data, problem, self._deciding))

    def _plan(self, data: Training) -> NoReturn:
        raise ValueError(
            f"{type(self).__name__} chooses each step from the one before, so a cluster cannot grow its "
            "trees: call its own fit. rforest.dask.predict takes the result."
        )

    @contextmanager
    def _progress(self) -> Iterator[Callable[[float], object]]:
        if not self.verbose:
            yield lambda _: None
            return
        from tqdm.auto import tqdm

        layout = "{l_bar}{bar}| [{elapsed}<{remaining}]"
        with tqdm(total=1.0, desc=type(self).__name__, bar_format=layout) as bar:
            yield lambda share: bar.update(min(0.98 * share, 0.99 - bar.n))
            bar.update(1.0 - bar.n)

    @property
    def recipe_(self) -> list[dict[str, Any]]:
        """A dict for each setting that it tried, the largest share first. `pandas.DataFrame` shows it well.

        `kind` is "random forest", "extra trees" or "boosted". `max_features`, `min_samples_leaf` and
        `max_depth` are the trees' settings, `trees` is their number, and `share` their part in the model.
        `loss` is their own out-of-bag mean squared error, of the probabilities or the numbers, over that of a
        constant.
        """
        return [part._asdict() for part in self._fitted.recipe]

    @property
    def derived_features_(self) -> list[str]:
        """The features that it made from date columns, such as "sold: day of week"."""
        return derived_names(self._fitted)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return {"allow_nan": True, "multioutput": False, "multilabel": False}


def _read_groups(data: Training) -> NDArray[np.uint32] | None:
    """Each row's group, if there are groups. Something must be left to hold out."""
    n_rows, codes = len(data.targets.values), None
    if data.groups is not None:
        codes = number_groups(data.groups)[1].astype(np.uint32)
        if len(codes) != n_rows:
            raise ValueError(f"groups has {len(codes)} entries for the {n_rows} rows of X.")
    units = np.arange(n_rows) if codes is None else codes
    if not np.ptp(units if data.weights is None else units[data.weights > 0]):
        found = "1 sample with weight" if codes is None else "only one group with weight in groups"
        raise ValueError(f"An auto forest tests itself on rows that it holds out, but there is {found}.")
    return codes


@builtin
class AutoForestClassifier(AutoForest, BaggedClassifier):
    """A forest that predicts classes, and tunes and calibrates itself.

    It tries a few settings of random forests and extra trees, and grows the mix that does best on out-of-bag
    rows. It adds rounds of small forests on residuals while they help, and weighs the two so that the
    probabilities are calibrated. `recipe_` shows what it chose.

    {parameters}

    Examples
    --------
    >>> X, y = [[size] for size in range(40)], ["small"] * 20 + ["large"] * 20
    >>> AutoForestClassifier(random_state=0).fit(X, y).predict([[3], [35]]).tolist()
    ['small', 'large']
    """

    def __init__(
        self,
        *,
        effort: float = 1.0,
        threshold: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@builtin
class AutoForestRegressor(AutoForest, BaggedRegressor):
    """A forest that predicts numbers, and tunes itself.

    It tries a few settings of random forests and extra trees, and grows the mix that does best on out-of-bag
    rows. It adds rounds of small forests on residuals while they help, and weighs the two by least squares.
    `recipe_` shows what it chose.

    {parameters}

    Examples
    --------
    >>> X, y = [[x] for x in range(100)], [2 * x for x in range(100)]
    >>> AutoForestRegressor(random_state=0).fit(X, y).oob_score_ > 0.99
    True
    """

    def __init__(
        self,
        *,
        effort: float = 1.0,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

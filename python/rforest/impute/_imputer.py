"""missForest as a transformer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rforest._data.ambiguity import warn_ambiguous
from rforest._data.columns import open_rows
from rforest._data.table import fit_input
from rforest._data.table.arrays import is_sparse
from rforest._data.table.names import listing
from rforest._data.table.schema import open_source
from rforest._estimator.columns import ColumnModel, named_in_files
from rforest._model import params
from rforest._model.seeds import draw_seeds
from rforest._model.threads import thread_count
from rforest._spec import Floats
from rforest.impute._cells import as_cells
from rforest.impute._filler import fill, survey
from rforest.impute._imputation import Imputation
from rforest.impute._rounds import Rounds
from rforest.impute._writing import Patch, write

if TYPE_CHECKING:
    from typing_extensions import Self

    from rforest._model.seeds import RandomState

_FOREST_PARAMETERS = "n_estimators", "max_features", "min_samples_leaf", "max_samples"


@named_in_files
class ForestImputer(ColumnModel[Imputation]):
    """Fills each gap with a forest's prediction from the rest of its row.

    Gaps start as the guesses of a few trees. Each round then grows a forest for every column that has
    gaps, and predicts them anew, until the out-of-bag error stops falling. The method is Stekhoven and
    Bühlmann's missForest. Numbers, labels and dates come back in the table's own types.

    Parameters
    ----------
    n_estimators : int, default=100
        The trees for each column.
    max_iter : int, default=10
        The most rounds.
    max_features : int, float, {"sqrt", "log2"} or None, default=0.6
        How many columns each split draws to choose from.
    min_samples_leaf : int or float, default=2
        The fewest distinct rows in a leaf. Raising it shrinks the model.
    max_samples : int, float, "sqrt" or None, default=None
        How many rows each tree draws, up to the number that have its column. A count bounds the size of
        the model on a long table.
    skip_complete : bool, default=False
        Whether to grow no forest for a column without gaps at `fit`. `transform` then fills it with its
        median or commonest label.
    categorical_features : list, "from_dtype" or None, default=None
        Columns whose numbers are labels, as for a forest.
    n_jobs : int or None, default=None
        Threads. None is all cores. Results never depend on it.
    random_state : int, RandomState or None, default=None
        Seeds the forests.

    Examples
    --------
    >>> rows = [{"legs": 2, "kind": "hen"}, {"legs": 4, "kind": "cow"}] * 10
    >>> ForestImputer(random_state=0).fit(rows).transform({"legs": 4, "kind": None})
    {'legs': 4, 'kind': 'cow'}
    """

    _record_class = Imputation
    _rules: ClassVar[params.Rules] = {
        **params.RULES,
        "max_iter": [params.whole(1)],
        "skip_complete": params.RULES["bootstrap"],
    }

    max_iter: int
    skip_complete: bool
    categorical_features: Any
    n_jobs: int | None
    random_state: RandomState

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_iter: int = 10,
        max_features: int | float | str | None = 0.6,
        min_samples_leaf: int | float = 2,
        max_samples: int | float | str | None = None,
        skip_complete: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn to predict each column of X from the others. `y` is ignored."""
        self._check_params()
        _refuse_sparse(X)
        encoded, schema = fit_input(X, self.categorical_features)
        matrix, source, named = np.ascontiguousarray(encoded, np.float64), open_source(X), bool(schema.names)
        fillers = [
            survey(feature, column, matrix[:, feature], source.cells(feature), named)
            for feature, column in enumerate(schema.columns)
        ]
        if left := [f for f, filler in enumerate(fillers) if not filler and np.isnan(matrix[:, f]).any()]:
            names = listing(schema.names[feature] if schema.names else feature for feature in left)
            warn_ambiguous(
                "unfilled",
                f"The gaps in these columns stay, since they hold ids or no value to learn from: {names}. "
                "Drop them, or fill them with a constant.",
            )
        options = {name: getattr(self, name) for name in _FOREST_PARAMETERS}
        seed = int(draw_seeds(self.random_state, 1)[0])
        rounds = Rounds(matrix, schema, options, seed, thread_count(self.n_jobs))
        return self._adopt(rounds.run(list(filter(None, fillers)), self.max_iter, self.skip_complete))

    def transform(self, X: Any) -> Any:
        """A copy of X with its gaps filled: the same kind of table, with the columns that `fit` saw."""
        schema, fillers = self._record.schema, self._record.fillers
        _refuse_sparse(X)
        table = self._take(X, range(schema.n_features))
        encoded = np.asarray(schema.encode(table))
        rows = np.flatnonzero(np.isnan(encoded).any(axis=1))
        matrix = np.ascontiguousarray(encoded[rows], np.float64)
        gaps, source, patches = np.isnan(matrix), open_rows(table), []
        fill(matrix, fillers, thread_count(self.n_jobs))
        for filler in fillers:
            if (own := gaps[:, feature := filler.feature]).any():
                values = as_cells(
                    matrix[own, feature], filler, schema.columns[feature], source.cells(feature)
                )
                patches.append(Patch(feature, rows[own], *values))
        return self._deliver(write(table, patches), X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns, which stay the same."""
        return self._names_in(input_features)

    @property
    def oob_errors_(self) -> Floats:
        """For each column, the out-of-bag error of a filled cell. NaN if the column is not filled.

        For labels and booleans it is the share that is wrong. For numbers and times it is the root mean
        squared error over the column's standard deviation, so that 1 is no better than the mean.
        """
        return self._record.errors

    @property
    def oob_curve_(self) -> Floats:
        """For each round, the mean error of the columns with gaps. The forests are those of the lowest."""
        return self._record.curve

    @property
    def n_iter_(self) -> int:
        """The number of rounds."""
        return len(self._record.curve)


def _refuse_sparse(X: Any) -> None:
    if is_sparse(X):
        raise TypeError("ForestImputer does not take a sparse X: pass X.toarray(), with NaN for the gaps.")

"""An explanation by example: the training rows that the trees treat most like a new one."""

from __future__ import annotations

from typing import Any, NamedTuple

from rforest import _core
from rforest._data.rows import take_rows
from rforest._data.table.schema import unwatched
from rforest._estimator import TreeModel, predictor_of
from rforest._model.params import check_count
from rforest._spec import Floats, Indices


class SimilarRows(NamedTuple):
    """For each row of X, `k` training rows: the most similar first, and the earlier of two that tie.

    Attributes
    ----------
    indices : rows x k. Positions in `X_train`, as `iloc` takes them.
    proximities : rows x k. The share of the trees in which the two rows reach the same leaf. If fewer than
        `k` training rows ever do, the first of the others fill the list, with proximity 0.
    """

    indices: Indices
    proximities: Floats

    def take(self, data: Any, row: int = 0) -> Any:
        """The rows of `data` that are similar to one row of X, without those of proximity 0.

        `data` is `X_train`, or anything with the same rows, such as `y_train`.
        """
        return take_rows(data, self.indices[row][self.proximities[row] > 0])


def similar_rows(model: Any, X_train: Any, X: Any, k: int = 5) -> SimilarRows:
    """The `k` rows of `X_train` that share most leaves with each row of `X`.

    This is Breiman's proximity. It counts every tree, whether or not that drew the row, so a row that is in
    both tables finds itself with proximity 1. Of an auto forest it counts the mix, and not the shallow
    boosted trees.

    Parameters
    ----------
    model : any fitted tree or forest
    X_train : the rows to choose from. They need not be those that the model was fitted on.
    X : anything that `predict` takes, such as one row as a dict
    k : int
        At most the number of rows of `X_train`.
    """
    if not isinstance(model, TreeModel):
        raise TypeError(
            f"model must be an rforest tree or forest, not a {type(model).__name__}. Take it from a search "
            "with best_estimator_, from a pipeline with [-1], or use rforest.from_sklearn."
        )
    check_count("k", k, 1)
    fitted, threads, _ = predictor_of(model)
    with unwatched():
        training = fitted.encode(X_train)
    return SimilarRows(*_core.similar_rows(fitted.forest, training, fitted.encode(X), k, threads))

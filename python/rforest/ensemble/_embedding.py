"""A forest of random cuts as an unsupervised feature map."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rforest import _core
from rforest._data.targets import Targets
from rforest._estimator import builtin
from rforest._model import params
from rforest.base._transformer import Transformer
from rforest.ensemble._base import BaseForest
from rforest.tree import ExtraTreeRegressor

if TYPE_CHECKING:
    from typing_extensions import Self

    from rforest._model.seeds import RandomState


@builtin
class RandomTreesEmbedding(BaseForest, Transformer):
    """Encodes each row by the leaves it reaches in trees of wholly random splits.

    The output has a column for each leaf, and in each row a 1 for each tree. Rows that are close share many
    leaves, so a linear model on this encoding can fit curved boundaries.

    {parameters}
    """

    _estimator_type = "transformer"
    _rules = params.RULES
    _tree_class = ExtraTreeRegressor

    criterion = "squared_error"
    splitter = "random"
    max_features = 1
    ccp_alpha = 0.0
    bootstrap = oob_score = False
    max_samples = monotonic_cst = sampler = categorical_features = None
    sparse_output: bool

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = 5,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        sparse_output: bool = True,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Grow the trees on X. `y` is ignored."""
        return super().fit(X, None, sample_weight)

    def _encode_targets(self, y: Any, n_rows: int) -> Targets:
        """Random targets keep every node impure, so that only the size limits stop a tree."""
        seed = self.random_state
        source = np.random.RandomState(seed) if isinstance(seed, (int, np.integer)) else seed or np.random
        return Targets(source.uniform(size=(n_rows, 1)))

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, then `transform` of the same rows."""
        return self.fit(X, y, sample_weight).transform(X)

    def transform(self, X: Any) -> Any:
        """Rows x leaves: 1 where the row reaches the leaf."""
        columns = self._ask(_core.Forest.leaf_columns, X)
        shape = len(columns), int(self._fitted.forest.leaf_counts().sum())
        if self.sparse_output:
            from scipy.sparse import csr_matrix

            indptr = np.arange(0, columns.size + 1, columns.shape[1])
            encoded = csr_matrix((np.ones(columns.size), columns.ravel(), indptr), shape=shape)
        else:
            encoded = np.zeros(shape)
            np.put_along_axis(encoded, columns, 1.0, axis=1)
        return self._as_configured(encoded, X, if_sparse="set sparse_output=False")

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The name of each output column: `randomtreesembedding_{tree}_{leaf id}`."""
        forest = self._fitted.forest
        self._check_input_features(input_features)
        trees = np.arange(len(forest)).repeat(forest.leaf_counts()).tolist()
        return np.array(
            list(map("randomtreesembedding_{}_{}".format, trees, forest.leaf_ids().tolist())), object
        )

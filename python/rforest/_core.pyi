"""The Rust core. Calls release the GIL, stop on Ctrl-C, and raise ValueError or MemoryError."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, final

from numpy.typing import NDArray

from rforest._spec import Bagging, Floats, Indices, Matrix, Seeds, Settings, Task

__all__ = [
    "MAX_COLUMNS",
    "MAX_LEVELS",
    "MAX_ROWS",
    "MAX_TARGET",
    "Flattener",
    "Forest",
    "LeafRows",
    "Shuffler",
    "Table",
    "__version__",
    "average_path_length",
    "bag_rows",
    "boost",
    "concordance",
    "draw_seeds",
    "fingerprint",
    "fit_softmax",
    "force",
    "grow",
    "instruction_sets",
    "isolate",
    "isolation_draws",
    "list_splits",
    "out_of_bag_rows",
    "partial_dependence",
    "permutation_importance",
    "predict_shuffled",
    "shap_values",
    "similar_rows",
    "skip_words",
    "usable_cores",
]

__version__: str
MAX_ROWS: int
MAX_COLUMNS: int
MAX_LEVELS: int
MAX_TARGET: float

def usable_cores() -> int:
    """Cores within the CPU affinity and the cgroup quota, which is rounded up."""

def draw_seeds(seed: int, count: int) -> Seeds:
    """`RandomState(seed).randint(2**31 - 1, size=count)`, without the cost of building one."""

def skip_words(key: Seeds, position: int, count: int) -> tuple[Seeds, int]:
    """The key and position that a `RandomState` has after `count` more words of 32 bits."""

def isolate(
    X: Matrix,
    bagging: Bagging,
    max_features: int,
    labels: Sequence[tuple[int, float]],
    threads: int,
    progress: Callable[[int], object] | None = None,
) -> Forest:
    """Isolation trees, each on `max_features` columns, that predict a row's path length.

    `labels` lists the columns whose codes rise with rarity, in order, each with the code of an unseen label.
    """

def isolation_draws(
    bagging: Bagging, n_features: int, max_features: int, threads: int
) -> list[list[Indices]]:
    """The columns and the rows of each tree of `isolate`, in the order drawn."""

def average_path_length(rows: float) -> float:
    """How many random cuts it takes on average to leave one of so many rows alone."""

def bag_rows(bagging: Bagging, threads: int) -> list[Indices]:
    """The rows drawn for each tree, in the order drawn."""

def out_of_bag_rows(bagging: Bagging, threads: int) -> list[Indices]:
    """The rows that are out of bag for each tree, rising."""

def list_splits(
    splits: Iterable[tuple[Indices, Indices | None]], n_rows: int
) -> tuple[list[Indices], list[Indices] | None]:
    """A sampler's splits as the `train` and `test` of a bagging. No row that a tree trains on tests it."""

def grow(
    tasks: Sequence[Task], threads: int, progress: Callable[[int], object] | None = None
) -> list[list[Forest]]:
    """For each task, a forest for each leaf budget, or just one.

    The trees of all tasks share the threads. `progress` gets the count of trees done since its last call.
    """

def boost(
    task: Task,
    X: Matrix,
    later: Sequence[Settings],
    pace: tuple[float, float, int],
    threads: int,
    progress: Callable[[int], object] | None = None,
) -> tuple[Forest, Floats] | None:
    """The boosted trees of a bagging by folds, and each row's held-out score. None if no round helps.

    The rounds take the task's settings and the `later` ones in turn. `pace` is the rate, the ridge and the
    patience.
    """

def fit_softmax(
    terms: Sequence[Floats],
    classes: NDArray[Any],
    weights: Floats,
    prior: tuple[Sequence[float], Sequence[float]],
    threads: int,
) -> tuple[list[float], list[float]]:
    """A slope for each of up to three terms, which are rows x classes, and an intercept for each class."""

def fingerprint(X: Matrix, targets: NDArray[Any], threads: int, by_column: bool = False) -> tuple[int, int]:
    """A hash of X and one of the targets, the same for any layout. A sparse X is CSC if `by_column`."""

def concordance(signed_times: Floats, risks: Floats, weights: Floats, tolerance: float) -> float:
    """Harrell's index, or NaN if no pair can be compared. A censored row's time is negative."""

def shap_values(
    forest: Forest, X: Matrix, threads: int, hard: bool, derived_from: Sequence[int] = ...
) -> tuple[Floats, Floats]:
    """Rows x features x value, and the mean value over the training rows.

    The last features of X stem from those that `derived_from` lists, and count as part of them.
    """

def predict_shuffled(
    forest: Forest,
    X: Matrix,
    threads: int,
    hard: bool,
    bagging: Bagging,
    ring: Indices,
    features: tuple[int, int],
) -> Floats:
    """Ring x a range of features x value: out of bag, with that feature from the ring's next row."""

def partial_dependence(
    forest: Forest,
    X: Matrix,
    rows: Indices,
    axes: Sequence[tuple[Sequence[int], Floats]],
    individual: bool,
    weights: Floats | None,
    threads: int,
    hard: bool,
) -> Floats:
    """Flat: rows x value x grid if `individual`, else the mean of that over `rows`, with a weight for each.

    Each of the one or two axes is some features, and points x features of their values.
    """

def similar_rows(forest: Forest, X_train: Matrix, X: Matrix, k: int, threads: int) -> tuple[Indices, Floats]:
    """Rows x k: rows of `X_train`, and the share of the trees in which each has the same leaf."""

def permutation_importance(
    forest: Forest,
    X: Matrix,
    targets: NDArray[Any],
    weights: Floats | None,
    bagging: Bagging,
    seeds: Seeds,
    repeats: int,
    threads: int,
) -> Floats:
    """Trees x features: the fall in accuracy or R², for the trees with two or more out-of-bag rows."""

def instruction_sets() -> list[str]:
    """The vector instruction sets that this CPU can run, best first."""

def force(instruction_set: str | None = None, strategy: str | None = None) -> None:
    """For tests: pin the instruction set and the strategy ("pairs", "buckets", "sort"). None is automatic."""

@final
class Shuffler:
    """The permutations of `RandomState(seed)`."""

    def __new__(cls, seed: int) -> Shuffler: ...
    def tails(self, n_rows: int, keep: int, count: int) -> Indices:
        """Count x keep: `permutation(n_rows)[-keep:]`, for the next `count` permutations."""

@final
class Table:
    """Ranked columns, shared by every tree that is grown on them."""

    def __new__(cls, X: Matrix, categorical: Sequence[int], threads: int) -> Table:
        """`categorical` lists the columns of a dense X that hold unordered levels 0, 1, 2, ..."""

@final
class Forest:
    """Fitted trees. Immutable. A value is one number for each class of each output, or for each output."""

    def __len__(self) -> int: ...
    def select(self, start: int, stop: int) -> Forest:
        """Trees `start:stop`, without copying them."""

    @staticmethod
    def join(forests: Sequence[Forest]) -> Forest: ...
    @staticmethod
    def from_arrays(
        trees: Sequence[dict[str, NDArray[Any]]],
        n_features: int,
        n_classes: Sequence[int] | None,
        criterion: str,
    ) -> Forest:
        """The inverse of `tree_arrays`, for trees without categories or fine splits."""

    @staticmethod
    def from_bytes(data: bytes, threads: int) -> Forest: ...
    def to_bytes(self, threads: int) -> bytes:
        """The trees section of a saved model."""

    def shape(self) -> tuple[int, int, list[int]]:
        """The number of features, of outputs, and of the classes of each output if it has any."""

    def predict(self, X: Matrix, threads: int, hard: bool = False) -> Floats:
        """Rows x value: the mean over the trees. With `hard`, a tree votes for one class of each output."""

    def predict_classes(self, X: Matrix, threads: int, hard: bool = False) -> Indices:
        """Rows x outputs: the first class with the highest mean."""

    def predict_stages(
        self,
        X: Matrix,
        stages: Sequence[int],
        threads: int,
        hard: bool = False,
        out_of_bag: Bagging | None = None,
    ) -> Floats:
        """Stages x rows x value: `predict` with the first `stage` trees, for rising `stages`.

        With `out_of_bag`, X is the training data, and a row that no tree left out is NaN.
        """

    def spreads(self, X: Matrix, threads: int, means: Floats, out_of_bag: Bagging | None = None) -> Floats:
        """Rows x outputs: how far the training targets in a row's leaves lie from its `means`."""

    def predict_trees(self, X: Matrix, threads: int) -> Floats:
        """Trees x rows x outputs: each tree's value or class number."""

    def apply(self, X: Matrix, threads: int) -> Indices:
        """Rows x trees: node ids of the leaves."""

    def leaf_columns(self, X: Matrix, threads: int) -> Indices:
        """Rows x trees: the places of the leaves in `leaf_ids`."""

    def leaf_ids(self) -> Indices:
        """The node ids of each tree's leaves in turn, rising."""

    def decision_path(self, X: Matrix, threads: int) -> tuple[Indices, Indices, Indices]:
        """CSR `indptr` and `indices` over all trees' nodes, and where each tree's nodes start and end."""

    def importances(self) -> Floats:
        """Impurity decrease by feature: shares within each tree, averaged over trees that gain anything."""

    def depths(self) -> Indices: ...
    def leaf_counts(self) -> Indices: ...
    def visits(self) -> float:
        """How often a training row passes a split, in all the trees."""

    def tree_arrays(self, tree: int) -> dict[str, NDArray[Any]]:
        """One entry a node, named and numbered as in scikit-learn's `tree_`.

        `children_left`, `children_right`, `feature`, `n_node_samples` (int64); `threshold`, `impurity`,
        `weighted_n_node_samples` (float64); `value` (nodes x value); `missing_go_to_left` (uint8);
        and `fine` (uint8): the split compares in float64, since float32 cannot separate its neighbours.
        """

    def level_orders(self, tree: int) -> dict[int, Floats]:
        """Features whose levels this tree reorders: a level goes left if `order[level] <= threshold`.

        The last entry of an order also stands for every later level.
        """

    def pruning_path(self, tree: int) -> tuple[Floats, Floats]:
        """Effective alphas of minimal cost-complexity pruning, and the total leaf impurity after each."""

@final
class Flattener:
    """Lists runs of a forest's trees for ONNX. `rust/core/src/flat.rs` describes the parts."""

    def __new__(cls, forest: Forest, hard: bool) -> Flattener: ...
    @property
    def most_entries(self) -> int: ...
    @property
    def whole_votes(self) -> bool: ...
    @property
    def adds_in_any_order(self) -> bool: ...
    @property
    def reordered(self) -> list[tuple[int, int]]: ...
    def flatten(self, start: int, stop: int) -> list[dict[str, NDArray[Any]]]:
        """The attributes of a `TreeEnsemble`, and the table of its leaves' values."""

    def places(self, start: int, stop: int) -> NDArray[Any]: ...

@final
class LeafRows:
    """The training rows in each leaf of a forest, by their targets. Rows of weight zero are left out."""

    def __new__(
        cls, forest: Forest, X: Matrix, targets: Floats, weights: Floats | None, threads: int
    ) -> LeafRows: ...
    @staticmethod
    def of_bags(forest: Forest, X: Matrix, signed_times: Floats, bagging: Bagging, threads: int) -> LeafRows:
        """For survival trees: only each tree's own bag, with a row as often as it was drawn."""

    def curves(self, X: Matrix, threads: int, times: NDArray[Any], hazard: bool) -> Floats:
        """Rows x rising times, each given as the number of training event times after it."""

    def quantiles(self, X: Matrix, threads: int, quantiles: Sequence[float]) -> Floats:
        """Rows x outputs x quantiles, which must be rising."""

    def arrays(self) -> tuple[Floats, NDArray[Any], NDArray[Any], Floats]:
        """Copies, as `from_arrays` takes them."""

    @staticmethod
    def from_arrays(
        forest: Forest, targets: Floats, starts: NDArray[Any], ranks: NDArray[Any], cumulative: Floats
    ) -> LeafRows:
        """`docs/format.md` describes the arrays."""

"""For every folder of tests: data on which scikit-learn merges no values, and comparisons of trees."""

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal

import rforest

NAMES = [
    *(
        kind + task
        for kind in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
        for task in ("Classifier", "Regressor")
    ),
    "RandomTreesEmbedding",
]
STRUCTURE = ("children_left", "children_right", "feature", "threshold", "n_node_samples")
VERSION = tuple(map(int, sklearn.__version__.split(".")[:2]))


def needs_1_10(what):
    return pytest.mark.skipif(VERSION < (1, 10), reason=_too_old(what))


def _too_old(what):
    return f"scikit-learn {sklearn.__version__} {what}; `make test-parity` runs this against 1.10"


def make_table(n_rows=300, seed=0, missing=0.0, zeros=0.0):
    """Continuous, few-valued, indicator and constant columns, and a noisy signal in them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 8)).round(3)
    X[:, 3] = rng.integers(-2, 5, n_rows)
    X[:, 4] = rng.random(n_rows) < 0.3
    X[:, 5] = 2.5
    X[:, 6] = X[:, 6].round(1)
    X[rng.random(X.shape) < zeros] = 0
    signal = X[:, 0] + X[:, 1] * X[:, 2] + 0.4 * X[:, 3] - X[:, 4] + rng.normal(size=n_rows) * 0.7
    X[:, ::2][rng.random((n_rows, 4)) < missing] = np.nan
    return X, signal


def make_classes(n_rows=300, seed=0, n_classes=3, **options):
    X, signal = make_table(n_rows, seed, **options)
    return X, np.digitize(signal, np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1] ** 1.5))


def make_task(name, n_rows=300, seed=0, **options):
    """Data for the estimator of this name."""
    return (make_classes if "Classifier" in name else make_table)(n_rows, seed, **options)


def theirs_named(name):
    return getattr(sklearn.tree, name, None) or getattr(sklearn.ensemble, name)


def small(name, library=None, **params):
    """A seeded estimator, with few trees if it is a forest."""
    cls = theirs_named(name) if library == "sklearn" else getattr(rforest, name)
    trees = {"n_estimators": 4} if hasattr(sklearn.ensemble, name) else {}
    return cls(**{"random_state": 0, **trees, **params})


def fit_both(name, X, y, sample_weight=None, **params):
    if VERSION < (1, 10) and name.startswith(("Extra", "RandomTrees")) and np.isnan(X.sum()):
        pytest.skip(_too_old("draws the side of missing values last in random splits"))
    return [
        small(name, library, **params).fit(X, y, sample_weight=sample_weight) for library in (None, "sklearn")
    ]


def trees_of(model):
    return [tree.tree_ for tree in getattr(model, "estimators_", [model])]


def assert_same_trees(ours, theirs):
    """Node for node, to the bit. Only impurities, which predict nothing, may round differently."""
    for mine, other in zip(trees_of(ours), trees_of(theirs), strict=True):
        for name in (*STRUCTURE, "weighted_n_node_samples", "value"):
            assert_array_equal(getattr(mine, name), getattr(other, name), err_msg=name)
        splits = mine.children_left >= 0
        assert_array_equal(mine.missing_go_to_left[splits], other.missing_go_to_left[splits])
        assert_allclose(mine.impurity, other.impurity, atol=1e-12)
        assert (mine.max_depth, mine.n_leaves) == (other.max_depth, other.n_leaves)


def assert_identical_forests(first, second):
    """Two of our forests hold the same bits, in impurities and sets of levels too."""
    assert len(first) == len(second)
    for tree in range(len(first)):
        for name, values in first._fitted.forest.tree_arrays(tree).items():
            assert_array_equal(values, second._fitted.forest.tree_arrays(tree)[name], name)


def count_nodes(model):
    return sum(tree.node_count for tree in trees_of(model))


def assert_same_up_to_ties(ours, theirs):
    """The trees agree until a node where both splits are equally good. Returns the nodes that agreed."""
    agreed = 0
    for mine, other in zip(trees_of(ours), trees_of(theirs), strict=True):
        for node in range(mine.node_count):
            assert mine.n_node_samples[node] == other.n_node_samples[node]
            assert_allclose(mine.value[node], other.value[node], rtol=1e-9, atol=1e-12)
            assert_allclose(mine.impurity[node], other.impurity[node], rtol=1e-7, atol=1e-9)
            if _split(mine, node) != _split(other, node):
                assert_allclose(_loss_after(mine, node), _loss_after(other, node), rtol=1e-9, atol=1e-9)
                break
            agreed += 1
        else:
            assert mine.node_count == other.node_count
    return agreed


def _split(tree, node):
    return tree.feature[node], tree.threshold[node], tree.feature[node] >= 0 and tree.missing_go_to_left[node]


def _loss_after(tree, node):
    parts = [node] if tree.children_left[node] < 0 else [tree.children_left[node], tree.children_right[node]]
    return tree.impurity[parts] @ tree.weighted_n_node_samples[parts]

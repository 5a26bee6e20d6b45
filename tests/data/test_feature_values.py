"""Features of any scale, type and memory layout."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from oracle import assert_same_trees, make_classes, make_table, small

from rforest import DecisionTreeClassifier

# These see every row and grow fully, so they must give back the label of each distinct row.
MEMORISERS = ["DecisionTreeClassifier", "ExtraTreeClassifier", "ExtraTreesClassifier"]
STEPS = np.arange(60)
LARGEST = np.finfo(np.float64).max


@pytest.mark.parametrize(
    "values",
    [
        1.7e9 + STEPS / 1000,
        10**15 + STEPS,
        2**62 + STEPS,
        (2**24 + STEPS).astype(np.int32),
        1 + STEPS * np.finfo(np.float64).eps,
        (1 + STEPS * np.finfo(np.float32).eps).astype(np.float32),
        (STEPS - 30) * 1e-12,
        (STEPS - 30) * 5e-324,
        ((STEPS - 30) * 1.5e-45).astype(np.float32),
        (STEPS - 30) * (LARGEST / 31),
        np.array([-np.inf, -LARGEST, -1e39, 0, 1e39, LARGEST, np.inf, np.nan]),
        np.array([-np.inf, np.inf]),
    ],
    ids=lambda values: f"{values.dtype}-{values[0]}-{values[1]}",
)
@pytest.mark.parametrize("name", MEMORISERS)
def test_distinct_values_stay_distinct(name, values):
    X, y = values[:, None], np.arange(len(values)) % 3
    model = small(name).fit(X, y)
    assert_array_equal(model.predict_proba(X).max(axis=1), 1)
    assert_array_equal(model.predict(X), y)
    assert [model.predict(row[None])[0] for row in X] == y.tolist()


@pytest.mark.parametrize("value", [np.float32(np.inf), -np.inf, LARGEST])
def test_the_best_split_parts_any_value_from_nan(value):
    X = np.array([[value], [np.nan]], np.result_type(value))
    assert_array_equal(DecisionTreeClassifier().fit(X, [0, 1]).predict(X), [0, 1])


def test_the_two_zeros_and_all_nans_are_one_value_each():
    for pair in [0.0, -0.0], [np.nan, -np.nan]:
        assert DecisionTreeClassifier().fit(np.array(pair)[:, None], [0, 1]).get_n_leaves() == 1


def test_infinity_at_predict_is_a_large_value_and_nan_follows_the_larger_child():
    model = DecisionTreeClassifier().fit(STEPS[:, None], np.digitize(STEPS, [5, 50]))
    assert_array_equal(model.predict([[-np.inf], [-1e300], [np.nan], [1e300], [np.inf]]), [0, 0, 1, 2, 2])


@pytest.mark.parametrize(
    "dtype", [bool, "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "g", object]
)
def test_every_numeric_type_gives_the_same_forest(dtype):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 100, (200, 6)) * (rng.random((200, 6)) < 0.6), rng.integers(0, 2, 200)
    X = X.astype(dtype)
    model, plain = (small("RandomForestClassifier").fit(table, y) for table in (X, X.astype(float).tolist()))
    assert_same_trees(model, plain)
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X.astype(float)))


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def in_a_record(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


@pytest.mark.parametrize(
    "layout",
    [
        read_only,
        in_a_record,
        np.asfortranarray,
        lambda array: np.flip(np.flip(array).copy()),
        lambda array: np.repeat(array, 3, axis=0)[::3],
        lambda array: array.astype(array.dtype.newbyteorder()),
        np.ma.masked_array,
    ],
)
@pytest.mark.parametrize("name", ["ExtraTreesRegressor", "RandomForestClassifier"])
def test_memory_layout_changes_nothing(name, layout):
    X, y = make_classes(missing=0.1)
    y, weights = np.column_stack([y, y == 1]).astype(float), 1.0 + y
    plain = small(name).fit(X, y, weights)
    model = small(name).fit(layout(X), layout(y), layout(weights))
    assert_same_trees(model, plain)
    assert_array_equal(model.predict(layout(X)), plain.predict(X))


def test_broadcast_and_memory_mapped_input(tmp_path):
    X, y = make_classes()
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = small("DecisionTreeClassifier").fit(mapped, y, np.broadcast_to(1.0, len(y)))
    assert_array_equal(model.predict(mapped), y)
    assert_array_equal(model.predict(np.broadcast_to(X[3], X.shape)), y[3])


@pytest.mark.parametrize("width", [np.int32, np.int64])
@pytest.mark.parametrize("container", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreesClassifier"])
def test_sparse_with_nan_and_stored_zeros_is_the_dense_table(name, container, width):
    matrix = container(make_table(zeros=0.6, missing=0.1)[0])
    matrix.data[::9] = 0
    matrix.indices, matrix.indptr = matrix.indices.astype(width), matrix.indptr.astype(width)
    dense, y = matrix.toarray(), make_classes()[1]
    model = small(name).fit(matrix, y)
    assert_same_trees(model, small(name).fit(dense, y))
    assert_array_equal(model.predict_proba(matrix), model.predict_proba(dense))


def test_a_sparse_table_is_never_made_dense():
    n_rows, n_columns = 100_000, 1_000_000
    rows = np.arange(0, n_rows, 500)
    X = sp.csr_array((np.ones(len(rows)), (rows, rows % 7 * 1000)), shape=(n_rows, n_columns))
    y = X.sum(axis=1) > 0
    assert_array_equal(DecisionTreeClassifier(random_state=0).fit(X, y).predict(X), y)


def test_marked_columns_split_on_sets_of_levels():
    levels = np.tile(np.arange(12), 20)
    y = np.isin(levels, [1, 4, 5, 10])
    X = np.column_stack([levels * 10, np.zeros(len(y))])
    assert_array_equal(DecisionTreeClassifier(max_depth=1, categorical_features=[0]).fit(X, y).predict(X), y)
    with pytest.raises(ValueError, match="column 0, whose categories have no order"):
        DecisionTreeClassifier(categorical_features=[0], monotonic_cst=[1, 0]).fit(X, y)

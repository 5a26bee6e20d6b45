"""Past a limit, or past the available memory, there is an exception and the interpreter lives."""

import sys

import numpy as np
import pytest
import scipy.sparse as sp

from rforest import DecisionTreeClassifier, DecisionTreeRegressor


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.broadcast_to(np.float32(0), (2**29 + 1, 1)), "536,870,913 rows"),
        (np.broadcast_to(np.float32(0), (1, 2**28 + 1)), "268,435,457 columns"),
        (sp.csr_array((1, 2**40)), "columns, and the limit"),
    ],
)
def test_too_many_rows_or_columns(X, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor().fit(X, np.broadcast_to(0.0, X.shape[0]))


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_too_many_classes():
    y = np.arange(2**20 + 1)
    with pytest.raises(ValueError, match="classes"):
        DecisionTreeClassifier().fit(np.zeros((len(y), 1), np.uint8), y)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize(
    "call",
    [
        "RandomForestRegressor(2).fit(np.broadcast_to(X[:, :1], (len(X), 10**5)), y)",
        "RandomForestRegressor(10**4, max_features=1).fit(X, y)",
        "RandomForestRegressor(2 * 10**9).fit(X, y)",
        "model.apply(np.broadcast_to(X[:1], (10**9, 2)))",
        "[pickle.loads(pickled) for _ in range(10**4)]",
        "[pickle.dumps(model) for _ in range(10**4)]",
    ],
)
def test_out_of_memory(run_script, call):
    script = f"""
        import pickle, resource
        import numpy as np
        from rforest import RandomForestRegressor

        X = np.random.default_rng(0).random((20_000, 2))
        y = X.sum(axis=1)
        model = RandomForestRegressor(8, max_features=1).fit(X, y)
        pickled, expected = pickle.dumps(model), model.predict(X[:9])
        with open("/proc/self/statm") as statm:
            used = int(statm.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**24, resource.RLIM_INFINITY))
        try:
            {call}
        except MemoryError:
            print("refused", (model.predict(X[:9]) == expected).all())
    """
    assert run_script(script, MALLOC_ARENA_MAX="1") == "refused True"

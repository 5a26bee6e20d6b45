"""The same bits on any threads and instructions; interrupts, forks, deep trees and a bare environment."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import STRUCTURE, make_classes, make_table, small, trees_of

from rforest import _core
from rforest._model.threads import thread_count

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork or POSIX signals")

CASES = [
    ("RandomForestClassifier", 2, {}),
    ("RandomForestClassifier", 6, {"criterion": "entropy"}),
    ("RandomForestClassifier", 3, {"class_weight": "balanced_subsample", "min_samples_leaf": 2}),
    ("ExtraTreesClassifier", 3, {}),
    ("RandomForestRegressor", None, {}),
    ("RandomForestRegressor", None, {"criterion": "poisson", "max_features": 3}),
    ("RandomForestRegressor", None, {"criterion": "absolute_error", "max_features": 3}),
    ("RandomForestRegressor", None, {"monotonic_cst": {0: 1}, "max_leaf_nodes": 200}),
    ("DecisionTreeRegressor", None, {}),
]


def outcome(name, n_classes, params):
    """Every number that a fit produces."""
    X, y = (
        make_classes(1500, n_classes=n_classes, missing=0.1) if n_classes else make_table(1500, missing=0.1)
    )
    weights = 0.1 + np.abs(X[:, 7]) if name.startswith("Decision") else None
    model = small(name, **params).fit(X, np.abs(y), weights)
    fields = (*STRUCTURE, "value", "impurity", "missing_go_to_left")
    predict = getattr(model, "predict_proba", model.predict)
    arrays = [getattr(tree, field).ravel() for tree in trees_of(model) for field in fields]
    return np.concatenate([*arrays, model.feature_importances_, predict(np.tile(X, (3, 1))).ravel()])


@pytest.mark.parametrize("case", CASES, ids=str)
def test_instruction_sets_and_strategies_give_the_same_bits(case):
    expected = outcome(*case)
    try:
        for instruction_set in _core.instruction_sets():
            for strategy in None, "pairs", "buckets", "sort":
                _core.force(instruction_set, strategy)
                assert_array_equal(outcome(*case), expected, err_msg=f"{instruction_set}, {strategy}")
    finally:
        _core.force()


@pytest.mark.parametrize("case", CASES, ids=str)
def test_thread_counts_give_the_same_bits(case, monkeypatch):
    name, n_classes, params = case
    expected = outcome(*case)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for threads in [{}] if name.startswith("Decision") else [{"n_jobs": 1}, {"n_jobs": 3}, {"n_jobs": 7}]:
        assert_array_equal(outcome(name, n_classes, params | threads), expected)


def test_a_row_predicts_the_same_in_any_batch_and_from_any_thread():
    X, y = make_table(1200, missing=0.1)
    model = small("RandomForestRegressor", n_estimators=21).fit(X, y)
    expected, sizes = model.predict(X), [1, 2, 7, 33, 257, 1200] * 3
    with ThreadPoolExecutor(4) as pool:
        for size, predicted in zip(
            sizes, pool.map(lambda size: model.predict(X[-size:]), sizes), strict=True
        ):
            assert_array_equal(predicted, expected[-size:])


def test_n_jobs_counts_within_the_usable_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = _core.usable_cores()
    assert [thread_count(n) for n in (None, -1, -2, -10_000, 3)] == [cores, cores, max(1, cores - 1), 1, 3]
    assert thread_count(10**9) == max(256, cores)
    for setting, expected in ("1", 1), ("1,4", 1), ("100000", cores), ("0", cores), ("many", cores):
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert [thread_count(n) for n in (None, -1, -2)] == [expected, cores, max(1, cores - 1)]


def test_joblib_workers_share_the_cores_unless_told_otherwise(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    shares = joblib.Parallel(2)(joblib.delayed(thread_count)(n_jobs) for n_jobs in (None, -1))
    assert shares[0] <= max(1, joblib.cpu_count() // 2) and shares[1] == _core.usable_cores()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no os.sched_setaffinity")
def test_cpu_affinity_limits_the_threads(run_script):
    code = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        from rforest._model.threads import thread_count
        print(thread_count(None))
    """
    assert run_script(code) == "1"


@posix_only
@pytest.mark.parametrize(
    "model", ["DecisionTreeClassifier()", "RandomForestClassifier(4, bootstrap=False, n_jobs=2)"]
)
def test_ctrl_c_stops_a_fit_inside_one_tree_and_keeps_the_earlier_model(run_script, model):
    # Each split peels off one row, so that one tree would take far longer than the script is given.
    code = f"""
        import os, signal, threading
        import numpy as np
        import rforest

        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = rforest.{model}.fit([[0], [1]], ["a", "b"])
        rows = np.arange(1_500_000)
        threading.Timer(0.7, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.fit(rows[:, None], rows % 2)
        except KeyboardInterrupt:
            print(*model.predict([[0], [1]]), *model.fit([[0], [1]], ["c", "d"]).predict([[1]]))
    """
    assert run_script(code) == "a b d"


@posix_only
def test_a_forked_child_fits_and_predicts_on_threads(run_script):
    code = """
        import os, signal
        import numpy as np
        import rforest

        X = np.random.default_rng(0).random((4000, 4))
        def predictions():
            return rforest.RandomForestRegressor(8, n_jobs=2, random_state=0).fit(X, X.sum(axis=1)).predict(X)

        expected = predictions()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(0 if np.array_equal(predictions(), expected) else 1)
        print(os.waitpid(child, 0)[1])
    """
    assert run_script(code) == "0"


def test_a_very_deep_tree_needs_no_stack(run_script):
    code = """
        import pickle, threading
        import numpy as np
        import rforest

        def work():
            X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
            tree = pickle.loads(pickle.dumps(rforest.DecisionTreeClassifier().fit(X, y)))
            pruned = tree.cost_complexity_pruning_path(X, y)
            print(tree.get_depth(), tree.tree_.node_count, tree.score(X, y), round(pruned.impurities[-1], 9))

        threading.stack_size(256 * 1024)
        threading.Thread(target=work).start()
    """
    assert run_script(code, RUST_MIN_STACK=str(256 * 1024)) == "2999 5999 1.0 0.5"


def test_import_fit_and_predict_load_only_numpy(run_script):
    code = """
        import sys
        before = set(sys.modules)
        import rforest
        rforest.RandomForestClassifier(3, random_state=0).fit([[0], [1]], [0, 1]).predict([[0]])
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*sorted(name for name in loaded - sys.stdlib_module_names if "cython" not in name))
    """
    assert run_script(code) == "numpy rforest"


def test_the_workflow_needs_neither_scikit_learn_nor_scipy(run_script):
    code = """
        import pickle, sys
        sys.modules["sklearn"] = sys.modules["scipy"] = None  # importing either now fails
        import numpy as np
        import rforest
        from rforest.model_selection import GridSearchCV

        X = np.random.default_rng(0).random((200, 2))
        y = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.5)
        forest = rforest.RandomForestClassifier(30, oob_score=True, random_state=0)
        try:
            forest.predict(X)
        except rforest.exceptions.NotFittedError:
            search = GridSearchCV(forest, {"max_depth": [1, None]}, cv=3).fit(X, y)
        best = pickle.loads(pickle.dumps(search)).best_estimator_
        embedded = rforest.RandomTreesEmbedding(3, sparse_output=False).fit_transform(X)
        print(best.max_depth, best.score(X, y), best.oob_score_ > 0.85, embedded.sum())
    """
    assert run_script(code) == "None 1.0 True 600.0"

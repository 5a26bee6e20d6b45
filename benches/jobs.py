"""What is measured. A job runs one library on one data set, in its own process, after a small warm-up."""

from __future__ import annotations

import importlib
import pickle
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from libraries import Unsupported, encoded, estimator
from measure import Figures, Setting, best_time, serial_share, time_and_memory
from sklearn.metrics import accuracy_score, r2_score
from tables import Data, classification, split

BATCH_SIZES = 1, 10, 100, 1000, 10_000
GRID = {"max_leaf_nodes": list(range(2, 100)), "min_samples_split": [2, 3, 4]}
MINI_TREES, MINI_ROWS, MINI_LEAVES = 1000, 100, 17


def _model(data: Data, setting: Setting, family: str = "RandomForest", **params: Any) -> Any:
    return estimator(
        setting.library, family, data.classify, setting.threads, n_estimators=setting.trees, **params
    )


def _score(data: Data, predicted: Any) -> float:
    return float((accuracy_score if data.classify else r2_score)(data.y_test, predicted))


def _fit(model: Any, data: Data, weighted: bool, rows: int | None = None) -> None:
    X, y = (data.X, data.y) if rows is None else (data.X[:rows], data.y[:rows])
    model.fit(X, y, **({"sample_weight": 0.5 + np.arange(len(y)) % 97 / 97} if weighted else {}))


def _warm_up(data: Data, setting: Setting, weighted: bool = False, **params: Any) -> None:
    model = _model(data, setting._replace(trees=min(setting.trees, 2 * setting.threads)), **params)
    shuffled = data._replace(X=data.X_test, y=data.y_test)
    _fit(model, shuffled, weighted, rows=500)
    model.predict(data.X_test[:500])


def fit_and_predict(data: Data, setting: Setting, weighted: bool = False, **params: Any) -> Figures:
    if setting.library == "amd" and isinstance(
        data.X, np.ndarray
    ):  # it wants columns, and gets them for free
        data = data._replace(X=np.asfortranarray(data.X), X_test=np.asfortranarray(data.X_test))
        # A column that is constant in so few rows can crash it.
        _warm_up(split(classification(500)), setting, weighted, **params)
    else:
        _warm_up(data, setting, weighted, **params)
    model = _model(data, setting, **params)
    figures = time_and_memory("fit", lambda: _fit(model, data, weighted), setting.repeats)
    figures["predict"] = best_time(lambda: model.predict(data.X_test), setting.repeats)
    return figures | {"score": _score(data, model.predict(data.X_test))}


def other_calls(data: Data, setting: Setting) -> Figures:
    model = _model(data, setting).fit(data.X, data.y)
    calls = {
        "predict_proba": lambda: model.predict_proba(data.X_test),
        "apply": lambda: model.apply(data.X_test),
        "feature_importances_": lambda: model.feature_importances_,
    }
    return {name: best_time(call, setting.repeats) for name, call in calls.items()}


def serial_shares(data: Data, setting: Setting) -> Figures:
    if setting.threads < 2:
        raise Unsupported("needs two threads")
    _warm_up(data, setting)
    model = _model(data, setting)
    return {
        "serial share of fit": serial_share(lambda: model.fit(data.X, data.y), setting),
        "serial share of predict": serial_share(lambda: model.predict(data.X), setting),
    }


def _workflow(setting: Setting) -> tuple[Any, Any]:
    """The library's `model_selection`, and its classification tree."""
    selection, tree = (
        importlib.import_module(f"{setting.library}.{name}") for name in ("model_selection", "tree")
    )
    return selection, tree.DecisionTreeClassifier


def grid_search(data: Data, setting: Setting) -> Figures:
    selection, tree = _workflow(setting)
    search = partial(selection.GridSearchCV, tree(random_state=42), cv=3, n_jobs=setting.threads)
    search({"max_depth": list(range(1, 30))}).fit(data.X[:100], data.y[:100])  # starts any worker processes
    full = search(GRID)
    seconds = best_time(lambda: full.fit(data.X, data.y), setting.repeats)
    return {"time": seconds, "score": _score(data, full.predict(data.X_test))}


def mini_trees(data: Data, setting: Setting, one_call: bool) -> Figures:
    """Many trees on small samples, and their vote. scikit-learn has only the loop."""
    selection, tree = _workflow(setting)
    clone = importlib.import_module(f"{setting.library}.base").clone
    sampler = selection.ShuffleSplit(MINI_TREES, test_size=len(data.y) - MINI_ROWS, random_state=42)

    def loop() -> Any:
        winner = tree(max_leaf_nodes=MINI_LEAVES, random_state=42)
        trees = [clone(winner).fit(data.X[rows], data.y[rows]) for rows, _ in sampler.split(data.X)]
        return np.mean([fitted.predict(data.X_test) for fitted in trees], axis=0) > 0.5

    def forest() -> Any:
        model = _model(
            data, setting, sampler=sampler, max_leaf_nodes=MINI_LEAVES, max_features=None, voting="hard"
        )
        return model.fit(data.X, data.y).predict(data.X_test)

    vote = forest if one_call and setting.library == "rforest" else loop
    return {"score": _score(data, vote()), "time": best_time(vote, setting.repeats)}


def cross_validation(data: Data, setting: Setting) -> Figures:
    _warm_up(data, setting)
    validate = partial(_workflow(setting)[0].cross_val_score, _model(data, setting), data.X, data.y)
    return {"time": best_time(validate, setting.repeats)}


def raw_frame(data: Data, setting: Setting) -> Figures:
    """Fit on a frame with text columns, then save the forest and load it."""

    def build(trees: int) -> tuple[Any, Any]:
        forest = _model(data, setting._replace(trees=trees))
        return forest, forest if setting.library == "rforest" else encoded(forest, data.X)

    build(2)[1].fit(data.X[:500], data.y[:500])
    forest, model = build(setting.trees)
    figures = {"fit": best_time(lambda: model.fit(data.X, data.y), setting.repeats)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        if setting.library == "rforest":
            forest.save(path)
            load = importlib.import_module("rforest").load
        else:
            with path.open("wb") as file:
                pickle.dump(forest, file, pickle.HIGHEST_PROTOCOL)
            load = _unpickle
        figures |= {"file size": path.stat().st_size, "load": best_time(lambda: load(path), setting.repeats)}
    return figures | {"score": _score(data, model.predict(data.X_test))}


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def batches(data: Data, setting: Setting) -> Figures:
    """`predict_proba` by batch size. Calls take the rows in turn, so no path stays in the cache."""
    predict = (
        _onnx(data, setting)
        if setting.library == "onnx"
        else _model(data, setting).fit(data.X, data.y).predict_proba
    )
    rows = np.resize(data.X_test, (max(BATCH_SIZES), data.X.shape[1]))
    figures = {}
    for size in BATCH_SIZES:
        parts = np.split(rows, len(rows) // size)[:100]
        predict(parts[0])
        seconds = best_time(lambda parts=parts: list(map(predict, parts)), setting.repeats)
        figures[f"batch of {size:,}"] = seconds / len(parts)
    return figures


def _onnx(data: Data, setting: Setting) -> Any:
    import onnxruntime
    from skl2onnx import to_onnx

    forest = _model(data, setting._replace(library="sklearn")).fit(data.X, data.y)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setting.threads
    graph = to_onnx(forest, data.X[:1], options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda X: session.run(["probabilities"], {"X": X})


def single_rows(data: Data, setting: Setting) -> Figures:
    """One raw row, in each form that a service may hold it."""
    model = _model(data, setting).fit(data.X, data.y)
    frames = [data.X_test.iloc[[row]] for row in range(min(100, len(data.y_test)))]
    series = [frame.iloc[0] for frame in frames]
    forms = {"dict": [row.to_dict() for row in series], "Series": series, "one-row frame": frames}
    return {
        name: best_time(lambda rows=rows: list(map(model.predict, rows)), setting.repeats) / len(rows)
        for name, rows in forms.items()
    }


def _shared_forest(data: Data, setting: Setting) -> Any:
    """rforest's forest, as scikit-learn's class for any other library, so that all explain the same trees."""
    model = _model(data, setting._replace(library="rforest")).fit(data.X, data.y)
    return model if setting.library == "rforest" else model.to_sklearn()


def shap_values(data: Data, setting: Setting, rows: int = 16) -> Figures:
    model = _shared_forest(data, setting)
    if setting.library == "rforest":
        explain = partial(importlib.import_module("rforest.inspection").shap_values, model)
    else:
        explain = partial(
            importlib.import_module("shap").TreeExplainer(model).shap_values, check_additivity=False
        )
    return {"SHAP, a row": best_time(lambda: explain(data.X_test[:rows]), setting.repeats) / rows}


def permutation_importance(data: Data, setting: Setting) -> Figures:
    model, inspection = (
        _shared_forest(data, setting),
        importlib.import_module(f"{setting.library}.inspection"),
    )
    if setting.library == "rforest":
        measure = inspection.oob_permutation_importance
    else:
        measure = partial(inspection.permutation_importance, n_repeats=1)
    return {"permutation importance": best_time(lambda: measure(model, data.X, data.y), setting.repeats)}


def quantiles(data: Data, setting: Setting) -> Figures:
    module = importlib.import_module(setting.library.replace("-", "_"))
    # By default quantile-forest keeps one target a leaf, where Meinshausen's forest keeps them all.
    options = {} if setting.library == "rforest" else {"max_samples_leaf": None}
    model = module.RandomForestQuantileRegressor(
        setting.trees, min_samples_leaf=10, n_jobs=setting.threads, random_state=0, **options
    )
    return {
        "fit": best_time(lambda: model.fit(data.X, data.y), setting.repeats),
        "predict": best_time(
            lambda: model.predict(data.X_test, quantiles=[0.05, 0.5, 0.95]), setting.repeats
        ),
    }

"""Survival forests: the tables, the job, and a comparison of accuracy.

python benches/survival.py          held-out concordance beside scikit-survival's, on its packaged data
"""

from __future__ import annotations

import importlib
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from libraries import LIBRARIES
from measure import Figures, Setting, best_time, time_and_memory
from tables import Data, Table, split, with_test_rows

from rforest.metrics import concordance_index

PACKAGED = "whas500", "gbsg2", "veterans_lung_cancer", "aids", "breast_cancer", "flchain"
SPLITS = 10
# scikit-survival's time grows with the square of the rows.
MOST_COMPARED_ROWS = 1500


def _outcomes(event: Any, time: Any) -> Any:
    return np.rec.fromarrays([event, time], names="event,time").view(np.ndarray)


def packaged(name: str, rows: int | None = None) -> Table:
    """One of scikit-survival's tables as numbers with none missing, or a sample with `rows` to train on."""
    frame, y = getattr(importlib.import_module("sksurv.datasets"), f"load_{name}")()
    # flchain gives the cause of death.
    frame = pd.get_dummies(frame.drop(columns="chapter", errors="ignore"), drop_first=True, dtype=float)
    kept = np.random.default_rng(0).permutation(len(y))[: rows and with_test_rows(rows)]
    X = frame.fillna(frame.median()).to_numpy(np.float32)
    return Table(X[kept], _outcomes(*(y[field] for field in y.dtype.names))[kept], False)


def distinct_times(rows: int, columns: int = 20) -> Table:
    """No two times tie, and about three rows in ten are censored."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((with_test_rows(rows), columns), np.float32)
    event = rng.exponential(np.exp(-X[:, 0] - X[:, 1] * X[:, 2] / 2 - X[:, 3] / 2))
    end = rng.exponential(3, len(X))
    return Table(X, _outcomes(event <= end, np.minimum(event, end)), False)


def _model(library: str, trees: int, threads: int, seed: int = 0) -> Any:
    name = "CompetingRiskForest" if library == "comprisk" else "RandomSurvivalForest"
    forest = getattr(importlib.import_module(LIBRARIES[library][0]), name)
    return forest(n_estimators=trees, n_jobs=threads, random_state=seed)


def fit_and_predict(data: Data, setting: Setting) -> Figures:
    is_comprisk = setting.library == "comprisk"  # it numbers its events, and predicts their incidence
    y = data.y.astype([("event", int), ("time", float)]) if is_comprisk else data.y
    method = "predict_risk" if is_comprisk else "predict"
    small = _model(setting.library, 2, setting.threads).fit(data.X[:300], y[:300])
    getattr(small, method)(data.X_test[:10])
    model = _model(setting.library, setting.trees, setting.threads)
    figures = time_and_memory("fit", lambda: model.fit(data.X, y), setting.repeats)
    predict = partial(getattr(model, method), data.X_test)
    figures["predict"] = best_time(predict, setting.repeats)
    return figures | {"score": concordance_index(data.y_test, predict())}


def compare_concordance(trees: int = 100) -> None:
    print("| table | rforest | scikit-survival | difference | its standard error |\n|---|--:|--:|--:|--:|")
    for name in PACKAGED:
        table, scores = packaged(name, MOST_COMPARED_ROWS), np.empty((2, SPLITS))
        for seed in range(SPLITS):
            data = split(table, seed=seed)
            for row, library in enumerate(("rforest", "sksurv")):
                model = _model(library, trees, 1, seed).set_params(low_memory=True).fit(data.X, data.y)
                scores[row, seed] = model.score(data.X_test, data.y_test)
        (ours, theirs), gaps = scores.mean(axis=1), scores[0] - scores[1]
        error = gaps.std(ddof=1) / SPLITS**0.5
        print(f"| {name} | {ours:.4f} | {theirs:.4f} | {ours - theirs:+.4f} | {error:.4f} |", flush=True)


if __name__ == "__main__":
    compare_concordance()

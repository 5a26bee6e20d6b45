"""The jobs that select columns and fill gaps, and their tables."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any

import numpy as np
from libraries import estimator
from measure import Figures, Setting, best_time
from sklearn.base import clone
from tables import Data, Table, classification, numeric, with_test_rows

RELEVANT = 10
HIDDEN = 0.2


def few_relevant(rows: int, columns: int) -> Table:
    """Five informative columns and five mixtures of them come first. The rest are noise."""
    return classification(
        rows, columns, n_informative=5, n_redundant=5, n_clusters_per_class=1, shuffle=False
    )


def boruta(data: Data, setting: Setting) -> Figures:
    """Both grow the same number of full trees a round, for up to 100 rounds."""
    is_ours = setting.library == "rforest"
    forest = estimator("rforest" if is_ours else "sklearn", "RandomForest", data.classify, setting.threads)
    selector = getattr(importlib.import_module(setting.library), "Boruta" if is_ours else "BorutaPy")
    kept = []

    def select(X: Any, **options: Any) -> None:
        kept[:] = (
            selector(forest, n_estimators=setting.trees, random_state=0, **options).fit(X, data.y).support_
        )

    select(data.X[:, :5], max_iter=2)
    return {
        "selection": best_time(lambda: select(data.X), setting.repeats),
        "share of the relevant kept": float(np.mean(kept[:RELEVANT])),
        "share of the noise kept": float(np.mean(kept[RELEVANT:])),
    }


def some_rows(folder: Path | None, name: str, rows: int = 2000) -> Table:
    X, y, classify = numeric(folder, name)
    chosen = np.random.default_rng(0).permutation(len(y))[: with_test_rows(rows)]
    return Table(X[chosen].astype(np.float64), y[chosen], classify)


def impute(data: Data, setting: Setting) -> Figures:
    """Each with its default rounds. The error is a column's RMSE over its standard deviation, on average."""
    if setting.library == "rforest":
        imputer = importlib.import_module("rforest").ForestImputer(
            setting.trees, n_jobs=setting.threads, random_state=0
        )
    else:
        importlib.import_module("sklearn.experimental.enable_iterative_imputer")
        forest = estimator("sklearn", "RandomForest", False, setting.threads, n_estimators=setting.trees)
        imputer = importlib.import_module("sklearn.impute").IterativeImputer(forest)
    hidden = np.random.default_rng(0).random(data.X.shape) < HIDDEN
    gappy, filled = np.where(hidden, np.nan, data.X), np.empty_like(data.X)
    clone(imputer).set_params(max_iter=1).fit(gappy[:100, :2])
    seconds = best_time(lambda: np.copyto(filled, imputer.fit_transform(gappy)), setting.repeats)
    errors = np.sqrt(np.mean((filled - data.X) ** 2, axis=0, where=hidden)) / data.X.std(axis=0)
    return {"imputation": seconds, "error, as a share of the spread": float(errors.mean())}

"""Accuracy on raw frames, beside scikit-learn's ordinal and one-hot pipelines.

    python benches/categories.py FOLDER

The score is ROC AUC or R², averaged over random 80/20 splits.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import joblib
import numpy as np
import tables
from libraries import encoded, estimator
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.preprocessing import OneHotEncoder
from suites import RAW_TABLES

# One-hot columns for thousands of levels would take hours; the rarest share one column.
MOST_ONE_HOT_LEVELS = 100
METHODS = "ordinal", "one-hot", "rforest"


def score(method: str, folder: Path, name: str, rows: int, trees: int, seed: int) -> float:
    table = tables.raw(folder, name)
    data = tables.split(table, rows / len(table.y), seed)
    model = estimator(
        "rforest" if method == "rforest" else "sklearn", "RandomForest", data.classify, -1, n_estimators=trees
    )
    if method == "ordinal":
        model = encoded(model, data.X)
    elif method == "one-hot":
        model = encoded(
            model, data.X, OneHotEncoder(handle_unknown="ignore", max_categories=MOST_ONE_HOT_LEVELS)
        )
    model.fit(data.X, data.y)
    if data.classify:
        return float(roc_auc_score(data.y_test, model.predict_proba(data.X_test)[:, 1]))
    return float(r2_score(data.y_test, model.predict(data.X_test)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", default=RAW_TABLES)
    parser.add_argument("--rows", type=int, default=20_000, help="at most, from each table")
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument(
        "--splits", type=int, default=3, help="five times as many for titanic, which is small"
    )
    parser.add_argument("--cache", type=Path, help="a folder that keeps scikit-learn's scores")
    arguments = parser.parse_args()
    cached = joblib.Memory(arguments.cache, verbose=0).cache(score)

    print("| table | ordinal | one-hot | rforest | lead over the better |\n|:--|--:|--:|--:|--:|")
    leads = []
    for name in arguments.tables:
        seeds = range(arguments.splits * (5 if name == "titanic" else 1))
        work = arguments.folder, name, arguments.rows, arguments.trees
        means = [
            np.mean([(score if method == "rforest" else cached)(method, *work, seed) for seed in seeds])
            for method in METHODS
        ]
        leads.append(means[2] - max(means[:2]))
        print(f"| {name} | {' | '.join(f'{mean:.4f}' for mean in means)} | {leads[-1]:+.4f} |", flush=True)
    print(f"| mean | | | | {np.mean(leads):+.4f} |")


if __name__ == "__main__":
    main()

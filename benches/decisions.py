"""Calibration beside scikit-learn's CalibratedClassifierCV, and the coverage of intervals, on real tables.

python benches/decisions.py --data FOLDER
"""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path

import numpy as np
import tables
from measure import best_time
from sklearn.calibration import CalibratedClassifierCV

import rforest
from rforest.metrics import log_loss

CLASSES = "titanic", "h1n1", "adult", "bank_marketing", "higgs_7k", "covertype_2v4", "covertype_93k", "letter"
NUMBERS = "california_housing", "diamonds", "kc_house", "flights"
COVERAGES = 0.5, 0.8, 0.9, 0.95


def calibration(name: str, folder: Path) -> str:
    """The wrapper gets rforest's forest, so that only the calibration differs."""
    table, losses, times = tables.raw(folder, name), [], []
    for seed in range(10 if len(table.y) < 2000 else 1):
        X, X_test, y, y_test, _ = tables.split(table, seed=seed)
        plain, ours = (
            rforest.RandomForestClassifier(calibrate=flag, random_state=0) for flag in (False, True)
        )
        runs = [
            [best_time(lambda m=model, X=X, y=y: m.fit(X, y), 1) for model in (plain, ours)] for _ in range(5)
        ]
        theirs = CalibratedClassifierCV(plain, cv=5).fit(X, y)
        losses.append([log_loss(y_test, model.predict_proba(X_test)) for model in (plain, ours, theirs)])
        times.append(np.min(runs, axis=0))
    (before, after, peer), (alone, calibrated) = np.mean(losses, axis=0), np.mean(times, axis=0)
    return f"| {name} | {before:.4f} | {after:.4f} | {after / peer:.3f} | {calibrated / alone:.2f}x |"


def coverage(name: str, folder: Path) -> str:
    X, X_test, y, y_test, _ = tables.split(tables.raw(folder, name), 0.25 if name == "flights" else 1)
    cells = []
    for model in (
        rforest.RandomForestRegressor(oob_score=True),
        rforest.RandomForestQuantileRegressor(oob_score=True),
        rforest.RandomForestQuantileRegressor(oob_score=True, min_samples_leaf=10),
        rforest.AutoForestRegressor(),
    ):
        model.set_params(random_state=0).fit(X, y)
        bounds = [model.predict_interval(X_test, asked).T for asked in COVERAGES]
        held = [np.mean((low <= y_test) & (y_test <= high)) for low, high in bounds]
        miss, width = max(np.subtract(held, COVERAGES), key=abs), np.ptp(bounds[2], axis=0).mean()
        cells.append(f"{miss:+.3f}, {width / y.std():.2f}")
    return f"| {name} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data
    warnings.simplefilter("ignore")
    print("| table | log loss | calibrated | over the wrapper's | fit time |\n|---|--:|--:|--:|--:|")
    for name in CLASSES:
        print(calibration(name, folder), flush=True)
    print(
        f"\nThe worst miss of the coverages {COVERAGES}, and the mean width at 0.9 in standard deviations.\n"
    )
    print("| table | random forest | quantile forest | with leaves of 10 | auto |\n|---|--:|--:|--:|--:|")
    for name in NUMBERS:
        print(coverage(name, folder), flush=True)


if __name__ == "__main__":
    main()

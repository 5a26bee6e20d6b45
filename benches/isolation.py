"""Isolation forests: the job that times them, and how well they notice planted labels.

python benches/isolation.py FOLDER
"""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tables
from measure import Figures, Setting, best_time
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest as TheirForest
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from tables import Data

LABELLED_TABLES = "adult", "bank_marketing", "diamonds", "h1n1", "flights"
MOST_ROWS, TEST_ROWS, RARE_SHARE = 20_000, 1000, 0.001


def fit_and_score(data: Data, setting: Setting) -> Figures:
    forest = importlib.import_module(f"{setting.library}.ensemble").IsolationForest
    model = forest(n_estimators=setting.trees, n_jobs=setting.threads, random_state=0)
    model.fit(data.X[:500]).score_samples(data.X[:500])
    return {
        "fit": best_time(lambda: model.fit(data.X), setting.repeats),
        "score_samples": best_time(lambda: model.score_samples(data.X), setting.repeats),
    }


def planted_labels(train: pd.DataFrame, test: pd.DataFrame, column: str, model: Any) -> list[float]:
    """How well scores part test rows from their copies with a rare label, and with an unseen one: two AUCs.

    Then the share of the untouched test rows that are called outliers.
    """
    # The planted label sorts among the others, as a real one would.
    rare = f"{sorted(train[column].dropna())[len(train) // 3]}*"
    model.fit(
        train.assign(**{column: train[column].mask(np.arange(len(train)) < RARE_SHARE * len(train), rare)})
    )
    usual, truth = model.decision_function(test), np.repeat([1, 0], len(test))
    planted = (model.decision_function(test.assign(**{column: label})) for label in (rare, "never seen"))
    return [*(roc_auc_score(truth, np.append(usual, scores)) for scores in planted), np.mean(usual < 0)]


def main(folder: Path) -> None:
    """Means over each table's text columns, beside scikit-learn after an ordinal encoder."""
    ours = importlib.import_module("rforest").IsolationForest(random_state=0)
    results = {}
    for name in LABELLED_TABLES:
        frame = tables.raw(folder, name).X.sample(frac=1, random_state=0)[: MOST_ROWS + TEST_ROWS]
        columns = tables.text_columns(frame)
        frame = frame.astype(dict.fromkeys(columns, object))
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        theirs = make_pipeline(
            make_column_transformer((encoder, columns), remainder="passthrough"), TheirForest(random_state=0)
        )
        for library, model in ("rforest", ours), ("sklearn", theirs):
            found = [
                planted_labels(frame[TEST_ROWS:], frame[:TEST_ROWS], column, model) for column in columns
            ]
            results[name, library] = np.mean(found, axis=0)
    print(pd.DataFrame(results, ["AUC, rare", "AUC, unseen", "called outliers"]).T.round(2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""The auto forests' held-out error and fit time, beside the default forest, LightGBM and CatBoost.

    python benches/accuracy.py --data FOLDER --out accuracy.json

The error is 1 - AUC for two classes, log loss for more, and RMSE for numbers. Every library has its defaults,
and gets text as categories and dates as numbers. With --out, the peers' errors are kept and not measured
again.
"""

from __future__ import annotations

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import accuracy_tables
import numpy as np
import pandas as pd
import tables

import rforest
from rforest import metrics

MOST_TRAINING_ROWS = MOST_TEST_ROWS = 50_000
PEERS = "LightGBM", "CatBoost"


def splits(n_rows: int) -> Iterator[tuple[Any, Any]]:
    """A quarter is held out. Small tables are noisy, so they are split three times."""
    for seed in range(3 if n_rows < 12_000 else 1):
        order, held_out = np.random.default_rng(seed).permutation(n_rows), n_rows // 4
        yield order[held_out:][:MOST_TRAINING_ROWS], order[:held_out][:MOST_TEST_ROWS]


def error(model: Any, X: Any, y: Any, classify: bool) -> float:
    if not classify:
        return float(metrics.root_mean_squared_error(y, model.predict(X)))
    chances = model.predict_proba(X)
    if chances.shape[1] == 2:
        return 1 - float(metrics.roc_auc_score(y, chances[:, 1]))
    return float(metrics.log_loss(y, chances, labels=model.classes_))


def for_boosters(X: pd.DataFrame) -> pd.DataFrame:
    X = X.set_axis([f"x{place}" for place in range(X.shape[1])], axis=1)
    for name in tables.text_columns(X):
        dates = pd.to_datetime(X[name], format="ISO8601", errors="coerce", utc=True)
        is_date = dates.notna().all()
        X[name] = (
            dates.astype("int64") / 1e6
            if is_date
            else X[name].astype(object).fillna("").astype(str).astype("category")
        )
    return X


def peer(name: str, X: pd.DataFrame, classify: bool) -> Any:
    kind = "Classifier" if classify else "Regressor"
    if name == "LightGBM":
        import lightgbm

        return getattr(lightgbm, f"LGBM{kind}")(verbose=-1)
    import catboost

    return getattr(catboost, f"CatBoost{kind}")(
        verbose=0, cat_features=tables.text_columns(X), allow_writing_files=False
    )


def measure_peer(name: str, table: tables.Table) -> list[float]:
    X, y, classify = for_boosters(table.X), table.y, table.classify
    return [
        error(peer(name, X, classify).fit(X.iloc[train], y[train]), X.iloc[test], y[test], classify)
        for train, test in splits(len(y))
    ]


def measure_ours(table: tables.Table) -> dict[str, Any]:
    """The two alternate, twice, and the quicker fit of each counts."""
    (X, y, classify), found = table, {"default": [], "auto": [], "time": [], "out of bag": [], "held out": []}
    kind = "Classifier" if classify else "Regressor"
    for train, test in splits(len(y)):
        models = [getattr(rforest, f"{name}Forest{kind}")(random_state=0) for name in ("Random", "Auto")]
        seconds, X_train = np.empty((2, 2)), X.iloc[train]
        for repeat, place in np.ndindex(2, 2):
            start = time.perf_counter()
            models[place].fit(X_train, y[train])
            seconds[repeat, place] = time.perf_counter() - start
        for name, model in zip(("default", "auto"), models, strict=True):
            found[name].append(error(model, X.iloc[test], y[test], classify))
        found["time"].append(seconds[:, 1].min() / seconds[:, 0].min())
        found["out of bag"].append(models[1].oob_score_)
        found["held out"].append(models[1].score(X.iloc[test], y[test]))
    return found


def report(results: dict[str, dict[str, Any]]) -> str:
    means = pd.DataFrame(
        {name: {key: np.mean(values) for key, values in found.items()} for name, found in results.items()}
    ).T
    errors = means[["auto", *PEERS]].div(means["default"], axis=0)
    lines = [
        "| table | auto | LightGBM | CatBoost | fit time | `oob_score_` | held-out score |",
        "|---|" + "--:|" * 6,
    ]
    for name, row in means.iterrows():
        cells = [*(f"{value:.3f}" for value in errors.loc[name]), f"{row['time']:.1f}x"]
        lines.append(f"| {name} | {' | '.join(cells)} | {row['out of bag']:.3f} | {row['held out']:.3f} |")
    typical, time_taken = np.exp(np.log(errors).mean()), np.exp(np.log(means["time"]).mean())
    wins = errors[list(PEERS)].gt(errors["auto"], axis=0).sum()
    return "\n".join(
        [
            "Errors and times are over the default forest's.\n",
            *lines,
            "\n| | target | measured |\n|---|---|---|",
            f"| error below LightGBM's | 4 of 5 tables | {wins['LightGBM']} of {len(errors)} |",
            f"| error below CatBoost's | | {wins['CatBoost']} of {len(errors)} |",
            f"| error over the default forest's | never above 1.01 | at most {errors['auto'].max():.3f} |",
            f"| geometric mean of the error | CatBoost's {typical['CatBoost']:.3f} at most | "
            f"{typical['auto']:.3f}; LightGBM {typical['LightGBM']:.3f} |",
            f"| fit time | 12x at most | {time_taken:.1f}x; at most {means['time'].max():.1f}x |",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--data", type=Path, help="a folder of the larger tables; without it they are left out"
    )
    parser.add_argument("--tuning", action="store_true", help="use the tables on which the recipe was chosen")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="only these")
    parser.add_argument("--out", type=Path, help="a JSON file that keeps the figures")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    out, results = arguments.out, {}
    kept = json.loads(out.read_text()) if out and out.exists() else {}
    for source in accuracy_tables.TUNING if arguments.tuning else accuracy_tables.JUDGING:
        name = accuracy_tables.name_of(source)
        if arguments.tables and name not in arguments.tables:
            continue
        try:
            table = accuracy_tables.load(source, arguments.data)
        except FileNotFoundError as absent:
            print(f"Left out: {absent}")
            continue
        peers = {
            library: kept.get(name, {}).get(library) or measure_peer(library, table) for library in PEERS
        }
        kept[name] = results[name] = peers | measure_ours(table)
        if out:
            out.write_text(json.dumps(kept))
    print(report(results))


if __name__ == "__main__":
    main()

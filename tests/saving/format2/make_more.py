"""Made the files of the models that learn more than trees. Add to them; never make them again."""

import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd

import rforest
from rforest.inspection import oob_permutation_importance

HERE = Path(__file__).parent
FIRST = runpy.run_path(str(HERE / "make.py"))
ROW = np.arange(120)
X = FIRST["frame"]().assign(sold=pd.Timestamp("2022-01-01") + pd.to_timedelta(ROW * 7919 % 20_000, unit="h"))
NUMBERS = FIRST["models"]()["regressor"][1].to_numpy() + 9 * (X["sold"].dt.day_of_week > 4).to_numpy()
GRADES = np.array(["low", "mid", "high"])[np.digitize(NUMBERS, [22, 31])]
WEIGHTS = 1.0 + ROW % 3
GAPPY = X[["x", "flag", "wood", "size", "when", "day"]].mask(np.add.outer(ROW, 3 * np.arange(6)) % 19 == 0)


def models():
    """Each with the arguments of its fit."""
    classifier, quantiles = rforest.RandomForestClassifier, rforest.RandomForestQuantileRegressor
    decisions = {"calibrate": True, "threshold": "f1", "oob_score": "roc_auc", "max_samples": "balanced"}
    return {
        "decisions": (classifier(30, max_depth=3, **decisions), X, GRADES == "high"),
        "hard_votes": (
            classifier(30, max_depth=2, calibrate=True, voting="hard", max_samples={"low": 9}),
            X,
            GRADES,
        ),
        "errors": (rforest.RandomForestRegressor(20, max_depth=3, oob_score=True), X, NUMBERS, WEIGHTS),
        "local_errors": (
            quantiles(20, max_depth=3, oob_score=True, default_quantiles=[0.1, 0.9]),
            X,
            NUMBERS,
        ),
        "auto_classes": (rforest.AutoForestClassifier(effort=0.1), X, GRADES),
        "auto_two": (rforest.AutoForestClassifier(effort=0.1, threshold="f1"), X, GRADES == "high"),
        "auto_numbers": (rforest.AutoForestRegressor(effort=0.1), X, NUMBERS, WEIGHTS, ROW // 2),
        "isolation": (rforest.IsolationForest(n_estimators=6, max_samples=32, contamination=0.1), X),
        "survival": (rforest.RandomSurvivalForest(5, max_depth=3), X, np.c_[ROW % 4 > 0, NUMBERS.round()]),
        "imputer": (rforest.ForestImputer(4, min_samples_leaf=8), GAPPY),
        "boruta": (rforest.Boruta(rforest.RandomForestRegressor(20), max_iter=12), X, NUMBERS),
    }


def answers(name, model):
    """Exponentials and logarithms may round otherwise on another system, so numbers are rounded."""
    rows, found = X[::6].copy(), {}
    rows.loc[[6, 42], ["town", "wood"]] = "unseen"
    if name in ("imputer", "boruta"):
        found["transform"] = model.transform(GAPPY if name == "imputer" else rows).astype(str).fillna("")
    for method in "predict", "predict_proba", "score_samples":
        if hasattr(model, method):
            found[method] = getattr(model, method)(rows)
    if name in ("errors", "local_errors", "auto_numbers"):
        found["interval"] = model.predict_interval(rows, 0.8)
    if name == "survival":
        found["curves"] = model.predict_survival_function(rows, times=[20, 30])
    if name in ("decisions", "auto_classes", "auto_two", "auto_numbers", "survival"):
        found["falls"] = oob_permutation_importance(model, *models()[name][1:3], n_repeats=1).importances_mean
    for attribute in (
        *("oob_score_", "threshold_", "recipe_", "derived_features_", "feature_importances_", "offset_"),
        *("unique_times_", "oob_errors_", "ranking_", "pvalues_"),
    ):
        if hasattr(model, attribute):
            found[attribute] = getattr(model, attribute)
    if hasattr(model, "estimators_samples_"):
        found["samples"] = model.estimators_samples_[-1]
    arrays = {key: np.asarray(value) for key, value in found.items()}
    return {key: (own.round(9) if own.dtype.kind == "f" else own).tolist() for key, own in arrays.items()}


if __name__ == "__main__":
    for name, (model, *data) in models().items():
        if not (path := HERE / f"{name}.rforest").exists():
            model.set_params(random_state=0).fit(*data).save(path)
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model, protocol=4))
            path.with_suffix(".json").write_text(json.dumps(answers(name, model)) + "\n")

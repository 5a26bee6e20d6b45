"""Made the files beside it, which every later version must load. Add to them; never make them again."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import rforest
from rforest.inspection import oob_curve
from rforest.model_selection import GridSearchCV, KFold, ShuffleSplit

HERE = Path(__file__).parent


def frame():
    """One column of each kind, from arithmetic alone, so that it is the same with any numpy."""
    row = np.arange(120)
    return pd.DataFrame(
        {
            "x": np.where(row % 11 == 0, np.nan, row * 37 % 101 / 7),
            "flag": row % 3 == 0,
            "wood": np.array(["oak", "ash", "yew", "elm", "fir"])[row * 7 % 5],
            "size": pd.Categorical.from_codes(row // 5 % 3, ["S", "M", "L"], ordered=True),
            "when": pd.to_datetime(1_700_000_000 + row * 13 % 50, unit="s", utc=True),
            "wait": pd.to_timedelta(row * 17 % 23, unit="h"),
            "id": 2**62 + row * 29 % 31,
            2024: np.nan,
        }
    )


def models():
    X = frame()
    y = X["x"].fillna(3) + 9 * X["wood"].isin(["oak", "elm"]) + X["id"] % 31 / 3 + X["when"].dt.second / 9
    grades = np.array(["low", "mid", "high"])[np.digitize(y, [14, 22])]
    sampler = ShuffleSplit(3, random_state=0)
    return {
        "classifier": (rforest.RandomForestClassifier(12, max_depth=3, oob_score=True), grades),
        "many_classes": (rforest.ExtraTreesClassifier(2, min_samples_split=4), y.astype(int)),
        "best_first": (rforest.DecisionTreeClassifier(max_leaf_nodes=12, class_weight="balanced"), grades),
        "two_outputs": (rforest.RandomForestRegressor(sampler=sampler), np.c_[y, -y]),
        "medians": (rforest.DecisionTreeRegressor(criterion="absolute_error", max_depth=4), y),
        "embedding": (rforest.RandomTreesEmbedding(2, max_depth=3), None),
        "quantiles": (rforest.RandomForestQuantileRegressor(3, min_samples_leaf=5), y),
    }


def answers(model):
    X = frame()[::6]
    methods = [name for name in ("predict", "predict_proba", "apply") if hasattr(model, name)]
    found = {name: getattr(model, name)(X).tolist() for name in methods}
    tree = getattr(model, "estimators_", [model])[0].tree_
    found |= {"impurity": tree.impurity.tolist(), "importances": model.feature_importances_.tolist()}
    return found | {"oob_score": getattr(model, "oob_score_", None)}


def row_answers(model, X, y):
    """What rests on the training rows. `oob_curve` refuses them unless they give the saved fingerprint."""
    found = {}
    if hasattr(model, "estimators_"):
        found["samples"] = [rows.tolist() for rows in model.estimators_samples_]
    if getattr(model, "bootstrap", False) or getattr(model, "sampler", None):
        found["oob_curve"] = np.round(oob_curve(model, X, y).scores, 9).tolist()
    if isinstance(model, rforest.RandomForestQuantileRegressor):
        found["quantiles"] = model.predict(X[::6], quantiles=[0, 0.1, 0.5, 0.9, 1]).tolist()
    return found


def search_answers(search):
    scores = search.cv_results_["mean_test_score"].tolist()
    folds = [test.tolist() for _, test in search.cv.split(frame())]
    score = search.score(frame()[::-1], models()["classifier"][1])
    return answers(search.best_estimator_) | {
        "search": [search.best_params_, scores, folds, round(score, 9), search.predict(frame()).tolist()]
    }


def make(folder, X, models, answers):
    for name, (model, y) in models.items():
        path = folder / f"{name}.rforest"
        if not path.exists():
            model.set_params(random_state=0).fit(X, y).save(path)
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
            (folder / f"{name}.json").write_text(json.dumps(answers(model)) + "\n")
        if not (rows := folder / f"{name}.rows.json").exists() and hasattr(model, "n_estimators"):
            rows.write_text(json.dumps(row_answers(rforest.load(path), X, y)) + "\n")


if __name__ == "__main__":  # with rforest 0.1.0
    make(HERE, frame(), models(), answers)
    if not (HERE / "search.pickle").exists():
        forest, folds = (
            rforest.RandomForestClassifier(3, random_state=0),
            KFold(3, shuffle=True, random_state=0),
        )
        search = GridSearchCV(forest, {"max_depth": [1, 3]}, cv=folds, scoring="f1_macro")
        search.fit(frame(), models()["classifier"][1])
        (HERE / "search.pickle").write_bytes(pickle.dumps(search, protocol=4))
        (HERE / "search.json").write_text(json.dumps(search_answers(search)) + "\n")

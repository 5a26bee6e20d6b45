"""Made the files beside it, which every later version must load. Add to them; never make them again."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import rforest
from rforest.model_selection import ShuffleSplit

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


if __name__ == "__main__":
    for name, (model, y) in models().items():
        if not (HERE / f"{name}.rforest").exists():
            model.set_params(random_state=0).fit(frame(), y).save(HERE / f"{name}.rforest")
            (HERE / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
            (HERE / f"{name}.json").write_text(json.dumps(answers(model)) + "\n")

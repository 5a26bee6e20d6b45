"""Made the files beside it, which every later version must load. Add to them; never make them again."""

import datetime as dt
import runpy
from pathlib import Path

import numpy as np
import pandas as pd

import rforest

HERE = Path(__file__).parent
FORMAT_1 = runpy.run_path(str(HERE.parent / "format1" / "make.py"))


def frame():
    """The columns of format 1, and one for each thing that format 2 adds."""
    row = np.arange(120)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(row * 7 % 90, unit="D")
    return FORMAT_1["frame"]().assign(
        town=[
            f"only {number}" if number % 17 == 0 else ["Köln", "東京", "Metz"][number % 3] for number in row
        ],
        day=days.strftime("%d/%m/%Y"),
        band=pd.cut(row * 11 % 40, [-np.inf, 10, 25, np.inf]).as_unordered(),
        month=pd.Categorical(days.to_period("M")),
        zoned=pd.Categorical(days.to_period("M").to_timestamp().tz_localize("Europe/Paris")),
        pause=pd.Categorical(pd.to_timedelta(row % 4, unit="min")),
        opens=pd.Categorical([dt.time(8 + number * 5 % 3) for number in row]),
    )


def models():
    X = frame()
    shift = 6 * (X["town"] == "Metz") + X["day"].str[3:5].astype(int) + 4 * X["band"].cat.codes
    y = X["x"].fillna(3) + 9 * X["wood"].isin(["oak", "elm"]) + shift + 3 * X["opens"].cat.codes
    grades = np.array(["low", "mid", "high"])[np.digitize(y, [20, 29])]
    return {
        "classifier": (rforest.RandomForestClassifier(12, max_depth=4, oob_score=True), grades),
        "regressor": (rforest.ExtraTreesRegressor(3, max_features=0.3), y),
        "intervals": (rforest.DecisionTreeClassifier(max_depth=3), pd.cut(y, [-np.inf, 20, 29, np.inf])),
        "periods": (rforest.DecisionTreeClassifier(max_depth=3), X["month"]),
        "timestamps": (rforest.DecisionTreeClassifier(max_depth=3), X["zoned"]),
        "times": (rforest.DecisionTreeClassifier(max_depth=3), X["opens"]),
        "best_first": (rforest.DecisionTreeRegressor(max_leaf_nodes=20), y),
        "quantiles": (rforest.RandomForestQuantileRegressor(3, min_samples_leaf=5), y),
    }


def answers(model):
    X = frame()[::5].copy()
    X.loc[[5, 40], ["town", "wood"]] = "unseen"
    methods = [name for name in ("predict", "predict_proba", "apply") if hasattr(model, name)]
    found = {name: getattr(model, name)(X).tolist() for name in methods}
    found["predict"] = [str(answer) for answer in found["predict"]]
    tree = getattr(model, "estimators_", [model])[0]
    found |= {"impurity": tree.tree_.impurity.tolist(), "importances": model.feature_importances_.tolist()}
    return found | {"oob_score": getattr(model, "oob_score_", None)}


if __name__ == "__main__":
    FORMAT_1["make"](HERE, frame(), models(), answers)

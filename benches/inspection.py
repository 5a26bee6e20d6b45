"""Jobs for partial dependence and similar rows, each beside the plain prediction that it stands for."""

from __future__ import annotations

from functools import partial

import numpy as np
from libraries import estimator
from measure import Figures, Setting, best_time
from tables import Data

from rforest.inspection import partial_dependence, similar_rows

DEPENDENCES = (
    ("adult", ["age"]),
    ("adult", ["occupation"]),
    ("adult", ["sex"]),
    ("california_housing", ["median_income"]),
    ("california_housing", ["longitude", "latitude"]),
    ("letter", ["x.ege"]),
)
ROWS = 10_000
# Predicting at each point is timed on about this many rows in one batch, and scaled.
BATCH = 200_000


def dependence(data: Data, setting: Setting, features: list[str]) -> Figures:
    """Beside the core's predictor on a matrix that already holds each row at each point."""
    model = estimator("rforest", "RandomForest", data.classify, setting.threads, n_estimators=setting.trees)
    fitted, X = model.fit(data.X, data.y)._fitted, data.X[:ROWS]
    call = partial(partial_dependence, model, X, features, grid_resolution=100 if len(features) == 1 else 20)
    axes = call()._axes
    points = np.stack(np.meshgrid(*(axis.encoded for axis in axes)), axis=-1).reshape(-1, len(axes))
    rows = fitted.schema.encode(X[: BATCH // len(points)])
    batch = np.asfortranarray(rows.repeat(len(points), axis=0), np.float32)
    batch[:, [axis.features[0] for axis in axes]] = np.tile(points, (len(rows), 1))
    plain = best_time(lambda: fitted.forest.predict(batch, setting.threads), setting.repeats)
    return {
        "predicting at each point": plain * len(X) / len(rows),
        "average": best_time(call, setting.repeats),
        "individual": best_time(partial(call, "individual", max_samples=None), setting.repeats),
    }


def similar(data: Data, setting: Setting, max_depth: int | None) -> Figures:
    model = estimator("rforest", "RandomForest", data.classify, setting.threads, n_estimators=setting.trees)
    model.set_params(max_depth=max_depth).fit(data.X, data.y)
    return {
        "apply to the training rows": best_time(lambda: model.apply(data.X), setting.repeats),
        "similar to 1 row": best_time(lambda: similar_rows(model, data.X, data.X_test[:1]), setting.repeats),
        "similar to 1,000 rows": best_time(
            lambda: similar_rows(model, data.X, data.X_test[:1000]), setting.repeats
        ),
    }

"""ONNX: `to_onnx` beside scikit-learn's forest through skl2onnx, both run by onnxruntime."""

from __future__ import annotations

import importlib
import time
from typing import Any

import numpy as np
from libraries import estimator
from measure import Figures, Setting, best_time
from tables import Data

BATCH_SIZES = 1, 1000


def _export(model: Any, data: Data, library: str) -> tuple[Any, dict[str, Any]]:
    """The call that exports, and the test rows as its model takes them."""
    if library == "rforest":
        importlib.import_module("onnx")  # so that the import is not timed

        return model.to_onnx, model.onnx_inputs(data.X_test)
    from skl2onnx import to_onnx

    rows, options = data.X_test.astype(np.float32), {"zipmap": False} if data.classify else None
    return lambda: to_onnx(model, rows[:1], options=options), {"X": rows}


def in_onnxruntime(data: Data, setting: Setting) -> Figures:
    """Calls take the rows in turn, so no path stays in the cache."""
    import onnxruntime

    model = estimator(
        setting.library, "RandomForest", data.classify, setting.threads, n_estimators=setting.trees
    )
    export, feed = _export(model.fit(data.X, data.y), data, setting.library)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setting.threads
    start = time.perf_counter()
    file = export().SerializeToString()
    exported = time.perf_counter()
    session = onnxruntime.InferenceSession(file, options)
    figures = {"export": exported - start, "session": time.perf_counter() - exported, "file size": len(file)}
    for size in BATCH_SIZES:
        starts = range(0, max(len(data.y_test) - size, 0) + 1, size)[:100]
        parts = [{name: rows[start : start + size] for name, rows in feed.items()} for start in starts]
        seconds = best_time(lambda parts=parts: [session.run(None, part) for part in parts], setting.repeats)
        figures[f"batch of {size:,}"] = seconds / len(parts)
    return figures

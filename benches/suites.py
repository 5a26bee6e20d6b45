"""The cases of each suite. Slow ones get fewer trees, which favours peers: rforest ranks once a fit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import columns
import exporting
import inspection
import isolation
import jobs
import numpy as np
import pandas as pd
import survival
import tables
from measure import Figures
from tables import Data, Table, classification, friedman, waves

FORESTS = "rforest", "sklearn", "intel"
PAIR = "rforest", "sklearn"
ALONE = ("rforest",)
RAW_TABLES = "titanic", "h1n1", "adult", "bank_marketing", "diamonds", "kc_house", "flights"


class Case(NamedTuple):
    name: str
    table: Callable[[], Table]
    trees: int = 100
    job: Callable[..., Figures] = jobs.fit_and_predict
    libraries: tuple[str, ...] = FORESTS
    arrange: Callable[[Data], Data] | None = None  # changes the data after it is shuffled and split
    threads: int | None = None
    versus: str | None = None  # the case whose figures this one's are divided by


def fit(**params: Any) -> Callable[..., Figures]:
    return partial(jobs.fit_and_predict, **params)


def features(change: Callable[[Any], Any]) -> Callable[[Data], Data]:
    return lambda data: data._replace(X=change(data.X), X_test=change(data.X_test))


def targets(change: Callable[[Any, Any], Any]) -> Callable[[Data], Data]:
    return lambda data: data._replace(y=change(data.X, data.y), y_test=change(data.X_test, data.y_test))


def default(folder: Path | None) -> Iterator[Case]:
    """Default parameters on generated sets, packaged sets and every parquet file in the folder."""
    case = partial(Case, libraries=(*FORESTS, "amd", "ydf"))
    yield case("classification 1k x 20", partial(classification, 1000))
    yield case("classification 100k x 28", partial(classification, 100_000, 28))
    yield case("friedman1 100k x 10", partial(friedman, 100_000))
    yield case("80% zeros", partial(tables.mostly_zeros, 20_000))
    yield case("few values", partial(tables.few_values, 100_000))
    yield case("digits", tables.digits)
    yield case("Fashion-MNIST", tables.fashion_mnist)
    for path in sorted(folder.glob("*.parquet")) if folder else ():
        yield case(path.stem, partial(tables.numeric, folder, path.stem))


def options(folder: Path | None) -> Iterator[Case]:
    """One option at a time."""
    classes, numbers = partial(classification, 20_000), partial(friedman, 20_000)
    holes = features(lambda X: np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X))
    yield Case("extra trees, classes", classes, 50, fit(family="ExtraTrees"))
    yield Case("extra trees, regression", numbers, 30, fit(family="ExtraTrees"))
    yield Case("entropy", classes, 30, fit(criterion="entropy"))
    yield Case("absolute_error", numbers, 8, fit(criterion="absolute_error"))
    yield Case(
        "poisson", numbers, 20, fit(criterion="poisson"), arrange=targets(lambda X, y: np.abs(y).round())
    )
    yield Case("fractional weights", classes, 30, fit(weighted=True))
    yield Case("fractional weights, no bootstrap", classes, 20, fit(weighted=True, bootstrap=False))
    yield Case("20% NaN", classes, 30, arrange=holes)
    yield Case(
        "3 outputs, regression", numbers, 20, arrange=targets(lambda X, y: np.c_[y, y * X[:, 5], X[:, 0] - y])
    )
    yield Case("2 outputs, classes", classes, 30, arrange=targets(lambda X, y: np.c_[y, X[:, 0] > X[:, 1]]))
    yield Case("monotonic_cst", numbers, 20, fit(monotonic_cst=[0, 0, 0, 1, 1, 0, 0, 0, 0, 0]))
    yield Case("ccp_alpha", classes, 30, fit(ccp_alpha=1e-4))
    yield Case("sparse text", partial(tables.numeric, folder, "text_amazon"), 30)
    yield Case("one tree, 1M x 10", partial(waves, 1_000_000, 10), 1, fit(family="DecisionTree"), PAIR)


def _by_first_column(data: Data) -> Data:
    order = np.argsort(data.X[:, 0])
    return data._replace(X=data.X[order], y=data.y[order])


def shapes(folder: Path | None) -> Iterator[Case]:
    """Unusual shapes, sizes, types and calls."""
    usual = partial(classification, 20_000)
    many = partial(classification, n_informative=14, n_clusters_per_class=1)
    yield Case("100 rows", partial(classification, 100))
    yield Case("2M x 10", partial(waves, 2_000_000, 10), 4)
    yield Case("200 x 20,000", partial(classification, 200, 20_000))
    yield Case(
        "indicators", partial(classification, 20_000, 100), 50, arrange=features(lambda X: np.float32(X > 1))
    )
    yield Case("100 classes", partial(many, 20_000, n_classes=100), 20)
    yield Case("1,000 classes", partial(many, 10_000, n_classes=1000), 6)
    yield Case("0.1% positives", partial(classification, 100_000, weights=[0.999], flip_y=0), 10)
    yield Case("sorted rows", usual, 30, arrange=_by_first_column)
    yield Case("max_depth=6", usual, 50, fit(max_depth=6))
    yield Case("min_samples_leaf=50", usual, 50, fit(min_samples_leaf=50))
    yield Case("max_features=None", usual, 10, fit(max_features=None))
    yield Case("1 tree", usual, 1)
    yield Case("2,000 trees", partial(classification, 1000), 2000)
    yield Case("uint8", usual, 30, arrange=features(lambda X: (X * 12 + 128).clip(0, 255).astype(np.uint8)))
    yield Case("int64", usual, 30, arrange=features(lambda X: (X * 1000).astype(np.int64)))
    yield Case("float64", usual, 30, arrange=features(lambda X: X.astype(np.float64) * 1.1))
    yield Case("F order", usual, 30, arrange=features(np.asfortranarray))
    yield Case("frame", usual, 30, arrange=features(lambda X: pd.DataFrame(X).add_prefix("x")))
    yield Case("oob_score=True", usual, 30, fit(oob_score=True))
    yield Case("other calls", usual, 30, jobs.other_calls)


def growth(folder: Path | None) -> Iterator[Case]:
    """How rforest's cost follows rows and threads."""
    case = partial(Case, libraries=ALONE)
    yield case("100k x 20", partial(waves, 100_000), 20)
    yield case("1M x 20", partial(waves, 1_000_000), 20, versus="100k x 20")
    yield case("10M x 20", partial(waves, 10_000_000), 4)
    yield case("two threads", partial(waves, 100_000), threads=2)
    yield case("one thread", partial(waves, 100_000), threads=1, versus="two threads")
    yield case("300k x 20", partial(waves, 300_000), job=jobs.serial_shares)


def workflow(folder: Path | None) -> Iterator[Case]:
    """Searching, cross-validating and voting."""
    case, moons = partial(Case, libraries=PAIR), partial(tables.moons, 10_000)
    yield case("grid of 882 fits", moons, 1, jobs.grid_search)
    yield case("mini-trees, one call", moons, jobs.MINI_TREES, partial(jobs.mini_trees, one_call=True))
    yield case("mini-trees, loop", moons, jobs.MINI_TREES, partial(jobs.mini_trees, one_call=False))
    yield case("cross_val_score", partial(classification, 5000), job=jobs.cross_validation)


def frames(folder: Path | None) -> Iterator[Case]:
    """Raw frames beside scikit-learn's ordinal pipeline, and saved models beside its pickles."""
    for name in RAW_TABLES:
        trees = {"flights": 10, "diamonds": 50, "kc_house": 50}.get(name, 100)
        yield Case(name, partial(tables.raw, folder, name), trees, jobs.raw_frame, PAIR)


def serving(folder: Path | None) -> Iterator[Case]:
    """Small batches and single rows."""
    yield Case(
        "5k x 20", partial(classification, 5000), job=jobs.batches, libraries=("rforest", "onnx", "intel")
    )
    yield Case("adult", partial(tables.raw, folder, "adult"), job=jobs.single_rows, libraries=ALONE)
    case = partial(Case, job=exporting.in_onnxruntime, libraries=PAIR)
    yield case("ONNX, 5k x 20", partial(classification, 5000))
    yield case("ONNX, friedman 5k", partial(friedman, 5000))
    yield case("ONNX, letter", partial(tables.numeric, folder, "letter"), 30)
    for name, trees in ("adult", 100), ("flights", 10):
        yield case(f"ONNX, {name}", partial(tables.raw, folder, name), trees, libraries=ALONE)


def explain(folder: Path | None) -> Iterator[Case]:
    """SHAP values, permutation importance, partial dependence, similar rows and quantiles."""
    for name in "adult", "california_housing":
        table = partial(tables.numeric, folder, name)
        yield Case(f"SHAP, {name}", table, job=jobs.shap_values, libraries=("rforest", "shap"))
        yield Case(f"permutation, {name}", table, job=jobs.permutation_importance, libraries=PAIR)
    for name, chosen in inspection.DEPENDENCES:
        job = partial(inspection.dependence, features=chosen)
        table = partial(tables.raw, folder, name)
        yield Case(f"dependence, {name}: {' x '.join(chosen)}", table, job=job, libraries=ALONE)
    for depth in None, 8, 3:
        job = partial(inspection.similar, max_depth=depth)
        yield Case(f"similar rows, max_depth={depth}", partial(waves, 300_000, 10), job=job, libraries=ALONE)
    yield Case(
        "quantiles", partial(friedman, 20_000), job=jobs.quantiles, libraries=("rforest", "quantile-forest")
    )


def others(folder: Path | None) -> Iterator[Case]:
    """Isolation, survival, selecting columns and filling gaps."""
    case = partial(Case, job=isolation.fit_and_score, libraries=PAIR)
    yield case("isolation 50k x 20", partial(classification, 50_000))
    yield case("isolation 1M x 20", partial(waves, 1_000_000), versus="isolation 50k x 20")
    case = partial(Case, job=survival.fit_and_predict, libraries=("rforest", "sksurv", "comprisk"))
    yield case("survival, flchain 5k", partial(survival.packaged, "flchain", 5000), 20)
    yield case("survival, distinct times 5k", partial(survival.distinct_times, 5000), 10)
    yield case("survival, distinct times 100k", partial(survival.distinct_times, 100_000), libraries=ALONE)
    for rows, width in (2000, 50), (200, 10_000):
        table = partial(columns.few_relevant, rows, width)
        yield Case(f"Boruta, {rows:,} x {width:,}", table, 100, columns.boruta, ("rforest", "boruta"))
    for name in "california_housing", "diamonds", "kc_house":
        yield Case(f"imputing, {name}", partial(columns.some_rows, folder, name), 20, columns.impute, PAIR)


SUITES = {
    suite.__name__: suite
    for suite in (default, options, shapes, growth, workflow, frames, serving, explain, others)
}

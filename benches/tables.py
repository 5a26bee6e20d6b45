"""The data of the benchmarks: generated, from installable packages, or from a folder of parquet files."""

from __future__ import annotations

import gzip
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import train_test_split

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
MOST_TEST_ROWS = 100_000


class Table(NamedTuple):
    X: Any
    y: Any
    classify: bool


class Data(NamedTuple):
    X: Any
    X_test: Any
    y: Any
    y_test: Any
    classify: bool


def split(table: Table, scale: float = 1.0, seed: int = 0) -> Data:
    """Shuffled, with a fifth of the rows held out. `scale` keeps only that share of them."""
    rows = len(table.y)
    kept = min(rows, max(int(rows * scale), 125))
    test = min(kept // 5, MOST_TEST_ROWS)
    parts = train_test_split(table.X, table.y, train_size=kept - test, test_size=test, random_state=seed)
    return Data(*parts, table.classify)


def with_test_rows(rows: int) -> int:
    """How many rows to generate, so that `split` leaves this many to train on."""
    return rows + min(rows // 4, MOST_TEST_ROWS)


def classification(rows: int, columns: int = 20, **options: Any) -> Table:
    options = {"n_informative": min(columns // 2, 20), "random_state": 0, **options}
    X, y = datasets.make_classification(with_test_rows(rows), columns, **options)
    return Table(X.astype(np.float32), y, True)


def friedman(rows: int) -> Table:
    X, y = datasets.make_friedman1(with_test_rows(rows), 10, noise=1.0, random_state=0)
    return Table(X.astype(np.float32), y, False)


def waves(rows: int, columns: int = 20) -> Table:
    """Two noisy classes. The problem is the same at any size, and millions of rows are quick to make."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((with_test_rows(rows), columns), np.float32)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:8].sum(axis=1) / 2
    return Table(X, (signal + rng.standard_normal(len(X), np.float32) / 2 > 0).astype(np.int64), True)


def mostly_zeros(rows: int, columns: int = 60) -> Table:
    """Dense, but four values in five are zero, as in word frequencies."""
    rng, shape = np.random.default_rng(0), (with_test_rows(rows), columns)
    X = (rng.lognormal(size=shape) * (rng.random(shape) < 0.2)).astype(np.float32)
    signal = np.log1p(X[:, :20]) @ rng.normal(size=20)
    return Table(X, (signal + rng.normal(size=len(X)) / 2 > np.median(signal)).astype(np.int64), True)


def few_values(rows: int) -> Table:
    """Columns of two to seven values, so that most rows have twins, often of the other class."""
    rng, count = np.random.default_rng(0), with_test_rows(rows)
    X = np.column_stack([rng.binomial(most, 0.3, count) for most in (1, 1, 1, 1, 2, 2, 3, 3, 4, 6)])
    signal = X @ rng.normal(size=10) + X[:, 0] * X[:, 8]
    return Table(
        X.astype(np.float32), (signal + rng.normal(size=count) > np.median(signal)).astype(np.int64), True
    )


def moons(rows: int) -> Table:
    return Table(*datasets.make_moons(rows, noise=0.4, random_state=42), True)


def digits() -> Table:
    X, y = datasets.load_digits(return_X_y=True)
    return Table(X.astype(np.float32), y, True)


def fashion_mnist() -> Table:
    def read(name: str, header: int) -> Any:
        return np.frombuffer(gzip.decompress((FASHION_MNIST / name).read_bytes()), np.uint8, offset=header)

    images = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return Table(images.astype(np.float32), read("train-labels-idx1-ubyte.gz", 8), True)


def raw(folder: Path | None, name: str) -> Table:
    """A table as pandas reads it. The label is the column `target`, and a few distinct ones are classes."""
    if folder is None:
        raise FileNotFoundError(f"{name} needs --data")
    if name == "titanic":
        frame = pd.read_csv(folder / "titanic.csv").rename(columns={"Survived": "target"})
    else:
        frame = pd.read_parquet(folder / f"{name}.parquet")
    y = frame.pop("target")
    classify = y.dtype.kind not in "iuf" or y.nunique() <= 30
    return Table(frame, pd.factorize(y, sort=True)[0] if classify else y.to_numpy(np.float64), classify)


def text_columns(frame: pd.DataFrame) -> list[Any]:
    return [name for name in frame if frame[name].dtype.kind not in "biuf"]


def numeric(folder: Path | None, name: str) -> Table:
    """A table as float32 with no missing value, which every library takes on its fast path.

    A table whose one feature is `text` becomes sparse word counts.
    """
    frame, y, classify = raw(folder, name)
    if list(frame) == ["text"]:
        return Table(CountVectorizer(min_df=2, dtype=np.float32).fit_transform(frame["text"]), y, classify)
    for column in text_columns(frame):
        frame[column] = pd.factorize(frame[column], sort=True)[0]
    return Table(np.ascontiguousarray(frame.fillna(frame.median()), np.float32), y, classify)

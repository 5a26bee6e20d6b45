"""The test score of forests fitted on Dask partitions, shuffled or sorted, beside a local fit.

Takes parquet files whose label is the column `target`; a label of floats means regression.
"""

import argparse
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import rforest.dask
from rforest import RandomForestClassifier, RandomForestRegressor
from rforest.model_selection import train_test_split


def scores(table, seed, trees, share):
    train, test = train_test_split(table, test_size=0.2, random_state=seed)
    kind = RandomForestRegressor if table["target"].dtype.kind == "f" else RandomForestClassifier
    model = kind(trees, random_state=seed)
    yield model.fit(train.drop(columns="target"), train["target"]).score(test, test["target"])
    for rows in train, train.sort_values("target"):
        parts = dd.from_pandas(rows.reset_index(drop=True), npartitions=16)
        X, y = parts.drop(columns="target"), parts["target"]
        yield rforest.dask.fit(model, X, y, sample_rows=int(share * len(train))).score(test, test["target"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--trees", type=int, default=50)
    parser.add_argument("--share", type=float, default=0.25, help="of the training rows, for each worker")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()

    warnings.filterwarnings("ignore", "Sending large graph")  # the table starts in this process
    print("| data | local | shuffled | sorted by label |\n|---|---|---|---|")
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as cluster, Client(cluster):
        for file in args.files:
            table = pd.read_parquet(file)
            means = np.mean(
                [list(scores(table, seed, args.trees, args.share)) for seed in range(args.seeds)], axis=0
            )
            print(f"| {file.stem} | {' | '.join(f'{mean:.3f}' for mean in means)} |")


if __name__ == "__main__":
    main()

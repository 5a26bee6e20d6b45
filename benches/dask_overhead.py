"""How much longer a fit takes on a local Dask cluster than in this process, on the same cores.

The table is generated, and the forest is sized so that the local fit takes about `--seconds`.
"""

import argparse
import pickle
from time import perf_counter

import numpy as np
from distributed import Client, LocalCluster
from sklearn.datasets import make_classification

import rforest.dask
from rforest import RandomForestClassifier, _core


def timed(fit):
    start = perf_counter()
    return fit(), perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--workers", type=int, default=_core.usable_cores())
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    X, y = make_classification(args.rows, 28, n_informative=14, random_state=0)
    model = RandomForestClassifier(8 * args.workers, n_jobs=args.workers, random_state=0)
    model.n_estimators = max(1, round(model.n_estimators * args.seconds / timed(lambda: model.fit(X, y))[1]))

    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=args.workers, threads_per_worker=1, **addresses) as cluster, Client(cluster):
        rforest.dask.fit(RandomForestClassifier(), X[:500], y[:500])  # the workers import rforest
        here, there = [], []
        for _ in range(args.repeats):
            here.append(timed(lambda: model.fit(X, y))[1])
            remote, seconds = timed(lambda: rforest.dask.fit(model, X, y))
            there.append(seconds)
    assert np.array_equal(remote.predict_proba(X[:1000]), model.predict_proba(X[:1000]))

    print(f"{args.rows:,} x 28, {model.n_estimators} trees, {args.workers} cores, best of {args.repeats}")
    print(f"table {X.nbytes / 1e6:.0f} MB, trees {len(pickle.dumps(model)) / 1e6:.0f} MB")
    print(f"local {min(here):.2f} s, Dask {min(there):.2f} s, overhead {min(there) / min(here) - 1:.0%}")


if __name__ == "__main__":
    main()

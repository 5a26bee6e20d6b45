"""Shares out the trees among tasks, each of which grows a few on a table that its worker holds."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof
from distributed import Client, Future, as_completed, get_worker
from tqdm.auto import tqdm

from rforest import _core
from rforest._model.bagging import select_trees
from rforest._model.training import Plan
from rforest._spec import Matrix

# Several tasks for each thread let Dask even out slow workers, and limit what a lost one costs.
_TASKS_PER_THREAD = 8


def _aligned(record: Any) -> Any:
    """Arrays arrive as views of a network buffer, at any offset, but the core reads only aligned ones."""
    if isinstance(record, np.ndarray):
        return np.require(record, requirements="A")
    if isinstance(record, list):
        return list(map(_aligned, record))
    return record._make(map(_aligned, record)) if hasattr(record, "_make") else record


class Ground:
    """Training rows and the plan for their trees. Each worker ranks its copy once, for all its tasks."""

    def __init__(self, matrix: Matrix, categorical: list[int], plan: Plan) -> None:
        self.matrix: Matrix = _aligned(matrix)
        self.plan: Plan = _aligned(plan)
        self.categorical = categorical
        self._table: _core.Table | None = None
        self._ranking = Lock()

    def grow(self, start: int, stop: int) -> _core.Forest:
        with self._ranking:
            if self._table is None:
                # The worker's other threads wait here, so their cores are free.
                self._table = _core.Table(self.matrix, self.categorical, get_worker().state.nthreads)
        plan = self.plan._replace(bagging=select_trees(self.plan.bagging, start, stop))
        # A worker runs a task for each of its cores.
        return _core.grow([plan.task(self._table)], 1)[0][0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Ground, (self.matrix, self.categorical, self.plan)

    def __sizeof__(self) -> int:
        """Dask decides by this what to move and what to spill."""
        arrays = list(self.matrix[:3]) if isinstance(self.matrix, tuple) else [self.matrix]
        return int(sizeof([*arrays, self.plan.targets.values]))


class Site(NamedTuple):
    """A `Ground` on the cluster, and the workers that should grow on it while they live; None for any."""

    ground: Future[Ground]
    workers: list[str] | None


def spans(count: int, parts: int) -> list[tuple[int, int]]:
    """`range(count)` in at most that many runs of nearly equal length."""
    parts = max(1, min(parts, count))
    return list(pairwise(count * part // parts for part in range(parts + 1)))


def grow_on_sites(client: Client, sites: Sequence[Site], n_trees: int, model: Any) -> _core.Forest:
    """The trees in order: the first site grows the first run of them, and so on."""
    tasks_per_site = _TASKS_PER_THREAD * max(sum(client.nthreads().values()) // len(sites), 1)
    futures = [
        client.submit(
            Ground.grow,
            site.ground,
            first + start,
            first + stop,
            workers=site.workers,
            allow_other_workers=site.workers is not None,
        )
        for site, (first, end) in zip(sites, spans(n_trees, len(sites)), strict=True)
        for start, stop in spans(end - first, tasks_per_site)
    ]
    forests: dict[Any, Any] = dict.fromkeys(future.key for future in futures)
    quiet = not getattr(model, "verbose", 0)
    try:
        with tqdm(total=n_trees, desc=type(model).__name__, unit="tree", disable=quiet) as bar:
            # Trees are fetched while others grow, and then freed on their worker.
            for future in as_completed(futures):
                forests[future.key] = forest = future.result()
                future.release()
                bar.update(len(forest))
    except BaseException:
        client.cancel(futures)
        raise
    return _core.Forest.join(list(forests.values()))

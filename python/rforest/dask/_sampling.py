"""A second pass over the partitions, which draws a sample of bounded size for each worker.

Every partition gives to every sample in proportion to its rows, so their order in the table does not matter.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
from distributed import Client
from numpy.typing import NDArray

from rforest._data.rows import count_rows, take_rows
from rforest._data.table.schema import unwatched
from rforest._data.targets import Targets
from rforest._data.weights import check_sample_weight
from rforest._estimator import TreeModel
from rforest._model.training import Training
from rforest._spec import Indices, Seeds
from rforest.dask._growth import Ground, Site
from rforest.dask._partitions import Partition
from rforest.dask._survey import Survey

MOST_ROWS = 2_000_000
# What a row costs a worker: each value as it arrives, joined and ranked; and each thread's scratch and trees.
_BYTES_PER_VALUE, _BYTES_PER_THREAD = 24, 200
_SHARE_OF_MEMORY = 0.25


class _Piece(NamedTuple):
    matrix: NDArray[Any]
    targets: NDArray[Any]
    weights: NDArray[Any] | None


def affordable_rows(workers: dict[str, Any], n_features: int) -> int:
    """The largest sample that fits every worker comfortably."""
    limits = [
        worker["memory_limit"] / (_BYTES_PER_VALUE * n_features + _BYTES_PER_THREAD * worker["nthreads"])
        for worker in workers.values()
        if worker["memory_limit"]
    ]
    return max(1, min([MOST_ROWS, *(int(limit * _SHARE_OF_MEMORY) for limit in limits)]))


def draw_samples(
    client: Client,
    model: TreeModel,
    partitions: Sequence[Partition],
    survey: Survey,
    seeds: Seeds,
    sample_rows: int,
    workers: list[str],
) -> list[Site]:
    total = sum(survey.sizes)
    homes: list[list[str] | None] = [[worker] for worker in workers[: len(seeds)]]
    if sample_rows >= total or len(homes) < 2:
        homes = [None]
    random = np.random.default_rng(seeds)
    # Rounding the running total, after a random shift, gives each partition its exact share on average.
    shifts = random.integers(total, size=len(homes)).tolist()
    ends = np.cumsum([0, *survey.sizes]).tolist()
    quotas = np.diff([[(end * min(sample_rows, total) + shift) // total for end in ends] for shift in shifts])

    agreed = dask.delayed((model, survey), traverse=False)
    draws = [
        dask.delayed(_draw, nout=len(homes))(agreed, *partition, size, quota, random.integers(2**63))
        for partition, size, quota in zip(partitions, survey.sizes, quotas.T, strict=True)
        if quota.any()
    ]
    pieces = client.compute([piece for draw in draws for piece in draw])
    return [
        Site(
            client.submit(
                _assemble,
                model,
                survey,
                seeds,
                *pieces[index :: len(homes)],
                pure=False,
                workers=home,
                allow_other_workers=home is not None,
            ),
            home,
        )
        for index, home in enumerate(homes)
    ]


def warn_of_unsampled(client: Client, sites: list[Site], survey: Survey) -> None:
    if survey.classes is None:
        return
    sampled = client.gather([client.submit(_sampled_classes, site.ground) for site in sites])
    for labels, codes in zip(survey.classes, zip(*sampled, strict=True), strict=True):
        if len(lacking := np.delete(labels, np.concatenate(codes))):
            message = f"No sample has a row of the class {lacking.tolist()[0]!r}, so it is never predicted."
            warnings.warn(f"{message} Raise sample_rows, or repeat its rows.", stacklevel=4)


def _sampled_classes(ground: Ground) -> list[NDArray[Any]]:
    return [np.unique(codes) for codes in ground.plan.targets.values.T]


def _draw(
    agreed: tuple[TreeModel, Survey], X: Any, y: Any, weights: Any, size: int, quotas: Indices, seed: int
) -> list[_Piece | None]:
    """This partition's piece of each sample. They share no row unless there are too few."""
    model, survey = agreed
    if count_rows(X) != size:
        raise ValueError(f"A partition of X had {size} rows and now has {count_rows(X)}: persist X first.")
    order = np.resize(np.random.default_rng(seed).permutation(size), quotas.sum())
    pieces: list[_Piece | None] = []
    for rows in map(np.sort, np.split(order, quotas.cumsum()[:-1])):
        if not len(rows):
            pieces.append(None)
            continue
        targets = model._encode_targets(take_rows(y, rows), len(rows))
        if survey.classes is not None:
            targets = targets.renumber(survey.classes)
        with unwatched():
            matrix = np.asarray(survey.schema.encode(take_rows(X, rows)))
        pieces.append(_Piece(matrix, targets.values, None if weights is None else np.asarray(weights)[rows]))
    return pieces


def _assemble(model: TreeModel, survey: Survey, seeds: Seeds, *pieces: _Piece | None) -> Ground:
    matrices, targets, weights = zip(*filter(None, pieces), strict=True)
    matrix = np.concatenate(matrices)
    checked = None if weights[0] is None else check_sample_weight(np.concatenate(weights), len(matrix))
    plan = model._plan(
        Training(matrix, survey.schema, Targets(np.concatenate(targets), survey.classes), checked)
    )
    return Ground(
        matrix, survey.schema.categorical, plan._replace(bagging=plan.bagging._replace(seeds=seeds))
    )

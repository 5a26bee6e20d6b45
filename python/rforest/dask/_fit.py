"""Fits a forest on a cluster, from data in memory or in partitions."""

from __future__ import annotations

from operator import attrgetter
from typing import Any, TypeVar

import dask
from distributed import Client, get_client

from rforest._estimator import TreeModel, is_ordinary
from rforest._model.bagging import draws_by_class
from rforest._model.fitted import Fitted
from rforest._model.params import is_whole
from rforest._model.seeds import draw_seeds
from rforest.base import clone
from rforest.dask._growth import Ground, Site, grow_on_sites
from rforest.dask._partitions import cut_like_x, list_parts, pair_up
from rforest.dask._sampling import affordable_rows, draw_samples, warn_of_unsampled
from rforest.dask._survey import survey

Model = TypeVar("Model", bound=TreeModel)


def fit(
    estimator: Model,
    X: Any,
    y: Any,
    client: Client | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    sample_rows: int | None = None,
) -> Model:
    """A fitted copy of `estimator`, whose trees were grown by the cluster.

    With data in memory, each worker gets the table once, and the result is bit for bit that of a local fit.
    With a Dask DataFrame or array, each worker grows its trees on a random sample of the whole table.

    Parameters
    ----------
    X, y, sample_weight
        As for `estimator.fit`, or all Dask collections with the same rows in the same order.
    client : distributed.Client or None
        By default, the current one.
    groups : array-like or None
        For the estimator's `sampler`, with data in memory.
    sample_rows : int or None
        For Dask collections: the most rows that a worker gets. By default, as many as take about a quarter of
        the smallest worker's memory, up to two million.
    """
    if not isinstance(estimator, TreeModel):
        raise TypeError(f"estimator must be an rforest tree or forest; got {type(estimator).__name__}.")
    if sample_rows is not None and not (is_whole(sample_rows) and sample_rows > 0):
        raise ValueError(f"sample_rows must be None or a positive int; got {sample_rows!r}.")
    model = clone(estimator)
    model._check_params()
    client = client or get_client()
    if dask.is_dask_collection(X):
        _refuse_what_needs_all_rows(model, groups)
        return model._adopt(_fit_partitions(client, model, X, y, sample_weight, sample_rows))
    if sample_rows is not None:
        raise ValueError(
            "sample_rows is for a Dask collection. With X in memory, set the forest's max_samples."
        )
    data = model._prepare(X, y, sample_weight, groups)
    plan = model._plan(data)
    # As a task, and not scattered: the scheduler can then restore the table if the workers that hold it die.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        ground = client.submit(_as_is, Ground(data.matrix, data.schema.categorical, plan), pure=False)
    forest = grow_on_sites(client, [Site(ground, None)], len(plan.bagging.seeds), model)
    return model._adopt(model._record(data, plan, forest))


def _as_is(ground: Ground) -> Ground:
    return ground


def _refuse_what_needs_all_rows(model: TreeModel, groups: Any) -> None:
    if not (is_ordinary(model) and hasattr(model, "n_estimators")) or getattr(
        model, "_keeps_leaf_rows", False
    ):
        raise ValueError(
            f"{type(model).__name__} needs X in memory. Dask collections suit random forests and extra trees."
        )
    needs = {
        "oob_score": getattr(model, "oob_score", False),
        "sampler": getattr(model, "sampler", None) is not None,
        "groups": groups is not None,
        f"{model._deciding.learner}": model._deciding.learner is not None,
        "max_samples by class": draws_by_class(getattr(model, "max_samples", None)),
    }
    for name, needed in needs.items():
        if needed:
            raise ValueError(f"{name} needs all the rows in one place, but X is a Dask collection.")


def _fit_partitions(
    client: Client, model: Any, X: Any, y: Any, sample_weight: Any, sample_rows: int | None
) -> Fitted:
    parts = list_parts(X, y, sample_weight)
    if not (partitions := pair_up(parts)) or not (agreed := survey(client, model, X, partitions)):
        partitions = pair_up(cut_like_x(client, parts)) or []
        if not (agreed := survey(client, model, X, partitions)):
            raise ValueError(
                "The partitions of X change their sizes when they are read again: persist X first."
            )
    workers = client.scheduler_info(n_workers=-1)["workers"]
    seeds = draw_seeds(model.random_state, model.n_estimators)
    sample_rows = int(sample_rows or affordable_rows(workers, agreed.schema.n_features))
    sites = draw_samples(client, model, partitions, agreed, seeds, sample_rows, sorted(workers))
    max_features = client.submit(attrgetter("plan.settings.max_features"), sites[0].ground)
    warn_of_unsampled(client, sites, agreed)
    forest = grow_on_sites(client, sites, len(seeds), model)
    return Fitted(
        forest=forest, schema=agreed.schema, classes=agreed.classes, max_features=max_features.result()
    )

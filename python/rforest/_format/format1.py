"""What a description of format 1 means, as one of format 2. It is frozen, and so imports no record."""

from __future__ import annotations

from typing import Any

from rforest._format.keys import take


def upgrade(description: Any) -> dict[str, Any]:
    estimator, written_by, parameters, schema, fitted = take(
        description, "the description", "estimator written_by parameters", "schema fitted"
    )
    upgraded = {"estimator": estimator, "written_by": written_by, "parameters": parameters}
    if fitted is None:
        return upgraded
    # Format 2 spells these, and the keys within them, the same way.
    take(fitted, "fitted", "classes n_outputs max_features", "bagging out_of_bag fingerprint leaf_targets")
    return upgraded | {"schema": upgrade_schema(schema), "fitted": fitted}


def upgrade_schema(schema: Any) -> dict[str, Any]:
    n_features, names, columns = take(schema, "the schema", "n_features names columns")
    return {"n_features": n_features, "names": names, "columns": list(map(_column, columns)), "gaps": None}


def _column(column: Any) -> dict[str, Any]:
    feature, kind, holds, labels, edges = take(column, "a column", "feature kind holds labels edges")
    return {
        "feature": feature,
        "kind": kind,
        "holds": holds,
        "labels": labels,
        "edges": edges,
        "order": None,
        "other": None,  # an unseen label is missing
        "one_offs": None,
        "verbatim": bool(labels),
    }

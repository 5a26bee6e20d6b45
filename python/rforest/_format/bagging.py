"""A bagging to and from the keys of format 2."""

from __future__ import annotations

from typing import Any

import numpy as np

from rforest._format.checks import is_array, is_count, require
from rforest._format.keys import take
from rforest._spec import Bagging


def bagging_keys(bagging: Bagging) -> dict[str, Any]:
    keys = {
        "kind": bagging.kind,
        "n_rows": bagging.n_rows,
        "seeds": bagging.seeds,
        "size": bagging.size,
        "weights": bagging.weights,
        "balance_classes": bagging.balance_classes,
        "train": bagging.train,
        "test": bagging.test,
    }
    return keys if bagging.parts is None else keys | {"parts": bagging.parts, "sizes": bagging.sizes}


def read_bagging(data: Any, n_trees: int) -> Bagging:
    kind, n_rows, seeds, size, weights, balance_classes, train, test, parts, sizes = take(
        data, "bagging", "kind n_rows seeds size weights balance_classes train test", "parts sizes"
    )
    require(
        kind in ("single", "all", "bootstrap", "subsample", "coin", "folds", "given")
        and is_count(n_rows)
        and is_count(size)
        and is_array(seeds, np.uint32, n_trees)
        and (weights is None or is_array(weights, np.float64, n_rows))
        and isinstance(balance_classes, bool | np.bool_)
        and all(
            sets is None or (len(sets) == n_trees and all(is_array(rows, np.int64, None) for rows in sets))
            for sets in (train, test)
        )
        and (parts is None or (is_array(parts, np.uint32, n_rows) and parts.max() < (len(sizes) or n_rows)))
        and all(map(is_count, sizes or ())),
        "bagging",
    )
    return Bagging(
        kind=kind,
        n_rows=n_rows,
        seeds=seeds,
        size=size,
        weights=weights,
        balance_classes=balance_classes,
        train=train,
        test=test,
        parts=parts,
        sizes=tuple(sizes or ()),
    )

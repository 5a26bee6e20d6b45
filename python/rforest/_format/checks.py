"""Tests of the values that a file holds."""

from __future__ import annotations

from typing import Any

import numpy as np

from rforest import _core


def require(sound: Any, key: str) -> None:
    if not sound:
        raise ValueError(f"the trees do not match its {key}")


def is_count(value: Any) -> bool:
    return isinstance(value, int | np.integer) and 0 <= int(value) <= _core.MAX_ROWS


def is_array(value: Any, dtype: Any, *shape: int | None) -> bool:
    """None stands for any type, or any length."""
    return (
        isinstance(value, np.ndarray)
        and (dtype is None or value.dtype == dtype)
        and value.ndim == len(shape)
        and all(wanted in (None, found) for wanted, found in zip(shape, value.shape, strict=True))
    )


def is_number(value: Any, least: float = -np.inf, most: float = np.inf) -> bool:
    return isinstance(value, float) and least <= value <= most

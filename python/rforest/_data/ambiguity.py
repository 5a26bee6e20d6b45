"""Warns of ambiguous data at the caller's line, and once in a call that fits many models."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

from rforest.exceptions import AmbiguousDataWarning

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_told: ContextVar[set[Hashable] | None] = ContextVar("told", default=None)
_held: ContextVar[dict[Hashable, str] | None] = ContextVar("held", default=None)


@contextmanager
def warning_once() -> Iterator[None]:
    """Within, each topic gets one warning."""
    outer = _told.get()
    token = _told.set(set() if outer is None else outer)
    try:
        yield
    finally:
        _told.reset(token)


@contextmanager
def holding_warnings() -> Iterator[dict[Hashable, str]]:
    """Within, messages are only collected, by topic, so that a worker can hand them to its caller."""
    held: dict[Hashable, str] = {}
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def warn_ambiguous(topic: Hashable, message: str) -> None:
    """`topic` is the kind of doubt with its column, such as `("ids", name)`: the same in every fold."""
    if (held := _held.get()) is not None:
        held.setdefault(topic, message)
        return
    if (told := _told.get()) is not None:
        if topic in told:
            return
        told.add(topic)
    warn_caller(AmbiguousDataWarning(message))


def warn_caller(warning: Warning | str) -> None:
    """Warns at the first line outside rforest, however deep the call."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)

"""Time and memory of one call."""

from __future__ import annotations

import ctypes
import gc
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

Figures = dict[str, float]
# A call is not repeated once its runs have taken this many seconds.
PATIENCE = 1.5
# Quicker calls are timed in batches of about this many seconds.
SHORTEST_BATCH = 0.02


class Setting(NamedTuple):
    """What one measurement is run with."""

    library: str
    trees: int
    threads: int
    repeats: int


def best_time(call: Callable[[], Any], repeats: int) -> float:
    """Seconds a call, in the quickest of up to `repeats` runs."""
    best, batch, deadline = float("inf"), 1, time.perf_counter() + PATIENCE
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(batch):
            call()
        end = time.perf_counter()
        best = min(best, (end - start) / batch)
        batch = max(1, int(SHORTEST_BATCH / best))
        if end > deadline:
            break
    return best


def time_and_memory(name: str, call: Callable[[], Any], repeats: int) -> Figures:
    """Also, on Linux, how far the first run raises the resident memory of the process."""
    if sys.platform != "linux":
        return {name: best_time(call, repeats)}
    gc.collect()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # else glibc hands out pages that already count
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status("VmRSS")
    seconds = best_time(call, 1)
    added = _status("VmHWM") - before
    if repeats > 1 and seconds < PATIENCE:
        seconds = min(seconds, best_time(call, repeats - 1))
    return {name: seconds, "peak memory": added}


def _status(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def serial_share(call: Callable[[], Any], setting: Setting) -> float:
    """The share of a call's CPU time that ran on one thread. Needs an idle core for each thread.

    From wall = serial + parallel / threads and cpu = serial + parallel. Waiting for the last job counts too,
    and so does any time that the machine takes a core away, so this is the least of the repeats.
    """
    shares = []
    for _ in range(setting.repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        shares.append((setting.threads * wall - cpu) / (setting.threads - 1) / cpu)
    return min(shares)

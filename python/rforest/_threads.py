"""How many threads `n_jobs` stands for."""

from __future__ import annotations

import os
import time
from functools import lru_cache

from rforest import _core

# More threads than cores only cost time, but are honoured up to this many.
_MOST_THREADS = 256


def thread_count(n_jobs: int | None) -> int:
    """None and -1 are all usable cores, -2 is all but one, and so on.

    joblib and Dask tell each worker process its share of the machine through `OMP_NUM_THREADS`.
    """
    if n_jobs is not None and 0 < n_jobs <= _MOST_THREADS:
        return int(n_jobs)
    cores = _usable_cores(os.environ.get("OMP_NUM_THREADS", ""), int(time.monotonic()))
    if n_jobs is None:
        return cores
    return max(1, cores + 1 + int(n_jobs)) if n_jobs < 0 else min(int(n_jobs), max(cores, _MOST_THREADS))


@lru_cache(maxsize=1)
def _usable_cores(omp_num_threads: str, second: int) -> int:
    """Reading the quota takes longer than predicting a row, so an answer is kept for its `second`."""
    outermost = omp_num_threads.partition(",")[0].strip()
    limit = int(outermost) if outermost.isdecimal() else 0
    cores = _core.usable_cores()
    return min(cores, limit) if limit else cores

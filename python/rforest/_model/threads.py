"""How many threads `n_jobs` stands for."""

from __future__ import annotations

import os
import time
from functools import lru_cache

from rforest import _core
from rforest._model.params import is_whole
from rforest.exceptions import InvalidParameterError

# More threads than cores only cost time, but are honoured up to this many.
_MOST_THREADS = 256


def thread_count(n_jobs: int | None) -> int:
    """-1 is all usable cores, -2 is all but one, and so on.

    None is all of them within `OMP_NUM_THREADS`, by which joblib and Dask tell a worker process its share.
    """
    if n_jobs is not None and not is_whole(n_jobs):  # it can be changed after `fit`
        raise InvalidParameterError(f"n_jobs must be an int or None; got {n_jobs!r}.")
    if n_jobs is not None and 0 < n_jobs <= _MOST_THREADS:
        return int(n_jobs)
    cores = _usable_cores(int(time.monotonic()))
    if n_jobs is None:
        outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(cores, int(outermost) or cores) if outermost.isdecimal() else cores
    return max(1, cores + 1 + int(n_jobs)) if n_jobs < 0 else min(int(n_jobs), max(cores, _MOST_THREADS))


@lru_cache(maxsize=1)
def _usable_cores(second: int) -> int:
    """Reading the quota takes longer than predicting a row, so an answer is kept for its `second`."""
    return _core.usable_cores()

"""joblib, with one job meaning this process under every backend."""

from typing import Any

from joblib import Parallel, effective_n_jobs

from recbandits._validation import validate_integer


def is_sequential(n_jobs: int | None) -> bool:
    """Return whether `n_jobs` runs tasks in this process. Dask's backend would ignore a 1."""
    if n_jobs is not None and validate_integer("n_jobs", n_jobs, minimum=-1024) == 0:
        raise ValueError("n_jobs must be a number of processes, or -1 for every core, not 0")
    return n_jobs == 1 or effective_n_jobs(n_jobs) == 1


def create_pool(n_jobs: int | None, **options: Any) -> Parallel:
    """Return a `Parallel` that yields the results in order."""
    backend = "sequential" if is_sequential(n_jobs) else None
    return Parallel(n_jobs, backend=backend, return_as="generator", **options)

"""Long work: shared among the cores, and cached."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib
from tqdm import tqdm

from edgeverify.base.disk import cache_folder, make_private_folder

CACHE_BYTES = "4G"

Result = TypeVar("Result")


def cache() -> joblib.Memory:
    """Holds registered faces, so it is private."""
    make_private_folder(cache_folder() / "features")
    return joblib.Memory(cache_folder() / "features", verbose=0)


def trim_cache() -> None:
    cache().reduce_size(CACHE_BYTES)


def in_parallel(function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], label: str) -> Iterator[Result]:
    """The results in order, with a progress bar."""
    workers = joblib.Parallel(-1 if len(jobs) > 1 else 1, return_as="generator", max_nbytes=None)
    results = workers(joblib.delayed(function)(*job) for job in jobs)
    return iter(tqdm(results, label, len(jobs), leave=False, disable=None))

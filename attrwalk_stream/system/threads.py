"""Work that runs side by side. No result depends on how many threads there are."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any

_limiting = threading.RLock()
"""Two threads that overlapped could each restore the other's limit, and leave the process with one thread."""


@contextmanager
def beside(work: Callable[[], None], *, is_worth_a_thread: bool) -> Iterator[None]:
    """`work` is done by the time that the body is. Neither may touch what the other changes."""
    if not is_worth_a_thread:
        work()
        yield
        return
    with ThreadPoolExecutor(1) as helper:
        done = helper.submit(copy_context().run, work)
        yield
        done.result()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread for a while, because sums that are split over threads round differently."""
    with _limiting, _thread_pools().limit(limits=1):
        yield


@cache
def _thread_pools() -> Any:
    import sklearn.cluster  # noqa: F401  (only pools that are loaded can be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

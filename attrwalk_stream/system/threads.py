"""Helpers for concurrent work. No result depends on the number of threads."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any

_limiting = threading.RLock()
"""Serialises `one_thread`. Overlapping calls could restore each other's limit, leaving the process one thread."""


@contextmanager
def beside(work: Callable[[], None], *, is_worth_a_thread: bool) -> Iterator[None]:
    """Run `work` concurrently with the body and wait for it, or run it first if it is not worth a thread.

    Neither may access what the other modifies.
    """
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


def one_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Yield the items, while another thread makes the next one. None of them may be None."""
    with ThreadPoolExecutor(1) as pool:
        item = next(items, None)
        while item is not None:
            following = pool.submit(next, items, None)
            yield item
            item = following.result()

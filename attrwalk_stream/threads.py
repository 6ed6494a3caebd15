"""Work that runs side by side. No result depends on how many threads there are."""

import gc
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context

SWITCH_SECONDS, OBJECTS_PER_COLLECTION = 0.0002, 100_000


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
def tuned_for_reading_ahead() -> Iterator[None]:
    """Beside a thread that decodes records, each return from a kernel would wait 5 ms for the interpreter.

    Those records would also set off collections that find nothing.
    """
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        gc.set_threshold(*thresholds)

"""Interpreter settings for a process that only ingests. They are process-wide, so no library call uses them."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

SWITCH_SECONDS, OBJECTS_PER_COLLECTION = 0.0002, 100_000


@contextmanager
def tuned_for_reading_ahead() -> Iterator[None]:
    """Switch threads sooner and collect garbage less often, while a thread decodes Kafka records.

    By default, each return from a kernel would wait 5 ms for the interpreter lock, and the records would set off
    collections that find nothing.
    """
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        gc.set_threshold(*thresholds)

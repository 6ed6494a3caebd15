"""Returns freed memory to the operating system, to lower the peak of a memory-intensive step that follows."""

import ctypes
import gc
import platform

import pyarrow as pa

WORTH_GIVING_BACK = 50_000
"""Up to this many events there is little to free, and collecting would take longer than the step."""


def give_memory_back(events: int) -> None:
    if events <= WORTH_GIVING_BACK:
        return
    gc.collect(1)  # young generations only; a full collection would take a fifth of a second
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

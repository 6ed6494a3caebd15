"""Python and the allocators keep what is no longer used. Before a step that needs much, that adds to the peak."""

import ctypes
import gc
import platform

import pyarrow as pa

WORTH_GIVING_BACK = 50_000
"""Events. Until then there is little to give, and collecting takes longer than the step."""


def give_memory_back(events: int) -> None:
    if events <= WORTH_GIVING_BACK:
        return
    gc.collect(1)  # the young objects; a look at all would take a fifth of a second
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

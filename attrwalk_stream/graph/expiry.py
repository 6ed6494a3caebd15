"""A binary heap of arcs by the time of their last add. A queue would not do: events can be late."""

import numpy as np

from attrwalk_stream.numeric.kernels import kernel

EXPIRY = np.dtype([("ts", np.int64), ("arc", np.int64)])


@kernel
def push(heap: np.ndarray, size: int, ts: int, arc: int) -> None:
    """Add an entry to a heap that holds `size` entries."""
    at = size
    while at and (ts, arc) < (heap[(at - 1) // 2].ts, heap[(at - 1) // 2].arc):
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at].ts, heap[at].arc = ts, arc


@kernel
def pop(heap: np.ndarray, size: int) -> tuple[int, int]:
    """Remove the oldest entry from a heap that holds `size` entries, and return its time and arc."""
    oldest = heap[0].ts, heap[0].arc
    size -= 1
    # Sink the hole to a leaf, then let the last entry, usually the newest, rise from there.
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and (heap[child + 1].ts, heap[child + 1].arc) < (heap[child].ts, heap[child].arc):
            child += 1
        heap[at] = heap[child]
        at = child
    push(heap, at, heap[size].ts, heap[size].arc)
    return oldest

"""The latest adds in a ring buffer, linked into a list of sent and a list of received events for each node."""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.numeric.kernels import kernel, wide

SENT, RECEIVED = range(2)
"""A node's two sides. They also index an event's `ends`, as its source and its destination."""
CAPACITY = 2**20
MOST_READ = 128
"""The most events that one read takes from a node's list, which bounds the cost at a hub."""
WINDOWS = {"1h": 3_600, "1d": 86_400, "30d": 30 * 86_400}
WINDOW_SECONDS = tuple(WINDOWS.values())

EVENT = np.dtype(
    [
        ("ts", np.int64),
        ("ends", np.int32, 2),
        ("back", np.int32, 2),  # by side: how many adds earlier that end's previous event is; 0 for none
        ("weight", np.float32),
        ("is_stranger", np.bool_),
        ("is_late", np.bool_),
    ],
    align=True,
)
HEAD = np.dtype([("latest", np.int64), ("earlier", np.int64)])
"""The serial numbers of a list's latest event, and of its latest with another timestamp. They start at 1."""


class Ring(NamedTuple):
    events: np.ndarray  # of EVENT; see `slot_of`
    heads: np.ndarray  # [node, side] of HEAD
    latest: np.ndarray  # [1]: the serial number of the latest event


@kernel
def slot_of(serial: int) -> int:
    return (serial - 1) & (CAPACITY - 1)


@kernel
def _is_kept(ring: Ring, serial: int) -> bool:
    return serial > max(ring.latest[0] - CAPACITY, 0)


@kernel
def link_next(ring: Ring) -> None:
    """Put the event that was just written to the next slot at the head of its ends' lists."""
    ring.latest[0] += 1
    serial = ring.latest[0]
    event = ring.events[slot_of(serial)]
    for side in range(2):
        head = ring.heads[event.ends[side], side]
        event.back[side] = min(serial - head.latest, CAPACITY) if head.latest else 0
        if not _is_kept(ring, head.latest) or ring.events[slot_of(head.latest)].ts != event.ts:
            head.earlier = head.latest
        head.latest = serial


@kernel
def window_of(age: int, per_second: int) -> int:
    """Return the index of the shortest window that holds an event of this age, or the number of windows."""
    window = 0
    while window < len(WINDOW_SECONDS) and age > WINDOW_SECONDS[window] * per_second:
        window += 1
    return window


@kernel
def read_list(ring: Ring, node: int, side: int, since: int, until: int, found: np.ndarray) -> tuple[int, int]:
    """Write the slots of a node's events with `since` ≤ ts < `until` to `found`, latest arrival first.

    Returns how many there are, and the time up to which events may be missing because a bound was reached. If none
    is missing, that is before `since`. A negative node is one that has no events.
    """
    serial = wide(0) if node < 0 else ring.heads[node, side].latest
    if _is_kept(ring, serial) and ring.events[slot_of(serial)].ts >= until:
        serial = ring.heads[node, side].earlier
    count = wide(0)
    for read in range(MOST_READ + 1):
        if not serial:
            break
        if not _is_kept(ring, serial):
            return count, ring.events[slot_of(ring.latest[0] + 1)].ts
        event = ring.events[slot_of(serial)]
        if event.ts < since and not event.is_late:
            break
        if read == MOST_READ:
            return count, event.ts
        if since <= event.ts < until:
            found[count], count = slot_of(serial), count + 1
        serial = serial - event.back[side] if event.back[side] else 0
    return count, since - 1

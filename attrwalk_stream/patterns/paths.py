"""The cycles and the scatter-gather patterns that an event would complete. Times strictly rise along each path."""

from typing import Any

import numpy as np

from attrwalk_stream.numeric.kernels import kernel, wide
from attrwalk_stream.patterns.flows import add_from
from attrwalk_stream.patterns.recent_events import RECEIVED, SENT, Ring, read_list, window_of

LONGEST_CYCLE, MOST_STEPS = 6, 512
"""One search extends at most `MOST_STEPS` paths, or reads at most about that many events."""
PATH = np.dtype([("node", np.int64), ("ts", np.int64), ("rest", np.int64), ("length", np.int64)])
"""A path that ends at the event's source: its first node, its first event's time, and the index of its remainder."""
MARK = np.dtype([(name, np.int64) for name in ("stamp", "payer_stamp", "paid_at")])
"""Scratch for each node. A field counts only while its stamp is current, which avoids clearing."""


@kernel
def _visits(paths: np.ndarray, path: int, node: int) -> bool:
    while path >= 0 and paths[path].node != node:
        path = paths[path].rest
    return path >= 0


@kernel
def count_cycles(
    ring: Ring,
    src: int,
    dst: int,
    since: int,
    ts: int,
    per_second: int,
    paths: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Count the simple paths from `dst` to `src` that start at `since` or later, by [events − 1, window].

    The search goes back from `src`, shortest paths first. Returns whether it reached a bound.
    """
    paths[0].node, paths[0].ts, paths[0].rest, paths[0].length = src, ts, -1, 0
    at, size, is_capped = wide(0), 1, False
    while at < size:
        path = paths[at]
        count, missing_until = read_list(ring, path.node, wide(RECEIVED), since, path.ts, found)
        is_capped |= missing_until >= since
        for slot in found[:count]:
            event = ring.events[slot]
            payer = wide(event.ends[SENT])
            if payer == dst:
                add_from(counts[path.length], window_of(ts - event.ts, per_second), 1.0)
            elif path.length + 2 < LONGEST_CYCLE and event.ts > since and not _visits(paths, at, payer):
                if size == len(paths):
                    is_capped = True
                else:
                    longer, size = paths[size], size + 1
                    longer.node, longer.ts, longer.rest, longer.length = payer, event.ts, at, path.length + 1
        at += 1
    return is_capped


@kernel
def count_scatter_gather(
    ring: Ring,
    src: int,
    dst: int,
    to_src: np.ndarray,
    to_dst: np.ndarray,
    since: int,
    ts: int,
    per_second: int,
    marks: np.ndarray,
    stamp: int,
    found: np.ndarray,
    counts: Any,
) -> bool:
    """Count by window the other nodes that sent to `dst` after they had received from a node that also sent to `src`.

    `to_src` and `to_dst` are the slots of what the two have received. Returns whether a bound was reached.
    """
    payers, steps, is_capped = 0, 0, False
    for slot in to_src:
        event = ring.events[slot]
        mark = marks[event.ends[SENT]]
        if event.ts >= since and mark.payer_stamp != stamp and event.ends[SENT] != src and event.ends[SENT] != dst:
            mark.payer_stamp, mark.paid_at, payers = stamp, event.ts, payers + 1
    for slot in to_dst[: len(to_dst) if payers else 0]:
        middle, until = wide(ring.events[slot].ends[SENT]), ring.events[slot].ts
        if until < since or marks[middle].stamp == stamp or middle in (src, dst):
            continue
        if steps >= MOST_STEPS:
            return True
        marks[middle].stamp, start = stamp, since - 1
        count, missing_until = read_list(ring, middle, wide(RECEIVED), since, until, found)
        steps, is_capped = steps + count, is_capped or missing_until >= since
        for earlier in found[:count]:
            event = ring.events[earlier]
            if marks[event.ends[SENT]].payer_stamp == stamp and event.ends[SENT] != middle:
                start = max(start, min(event.ts, marks[event.ends[SENT]].paid_at))
        add_from(counts, window_of(ts - start, per_second), 1.0)
    return is_capped

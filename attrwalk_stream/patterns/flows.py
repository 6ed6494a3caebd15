"""What a node has lately sent and received, and how much of it was passed on."""

import math
from typing import Any

import numpy as np

from attrwalk_stream.numeric.kernels import kernel
from attrwalk_stream.patterns.recent_events import WINDOWS, Ring, window_of

BY_WINDOW = (np.float32, len(WINDOWS))
FLOW = np.dtype(
    [
        *((name, *BY_WINDOW) for name in ("events", "partners", "strangers", "weight")),
        *((f"weight_{name}", np.float32) for name in ("last", "min", "max", "mean", "std", "negative")),
    ]
)
LEAST_FORWARDED = 0.9
"""An event forwards the one that its source received last if its weight is from this share to all of that one's."""


@kernel
def add_from(counts: np.ndarray, window: int, amount: float) -> None:
    """Add to a window and to all longer ones."""
    for longer in range(window, len(counts)):
        counts[longer] += amount


@kernel
def write_flow(
    ring: Ring, slots: np.ndarray, side: int, ts: int, per_second: int, marks: np.ndarray, stamp: int, out: Any
) -> None:
    """Summarise the events of one node's list. No node may have `stamp` in `marks` yet."""
    total, squares, negatives, least, most = 0.0, 0.0, 0, np.inf, -np.inf
    for slot in slots:
        event = ring.events[slot]
        weight, mark = np.float64(event.weight), marks[event.ends[1 - side]]
        is_first = mark.stamp != stamp
        mark.stamp = stamp
        for window in range(window_of(ts - event.ts, per_second), len(out.events)):
            out.events[window] += 1
            out.partners[window] += is_first
            out.strangers[window] += event.is_stranger
            out.weight[window] += weight
        total, squares, negatives = total + weight, squares + weight * weight, negatives + int(weight < 0)
        least, most = min(least, weight), max(most, weight)
    out.weight_last = out.weight_min = out.weight_max = out.weight_mean = out.weight_std = out.weight_negative = np.nan
    count = len(slots)
    if count:
        out.weight_last, out.weight_min, out.weight_max = ring.events[slots[0]].weight, least, most
        out.weight_mean, out.weight_negative = total / count, negatives / count
        out.weight_std = math.sqrt(max(squares / count - (total / count) ** 2, 0.0))


@kernel
def write_pair(ring: Ring, slots: np.ndarray, side: int, partner: int, ts: int, per_second: int, out: Any) -> None:
    """Count the events of one node's list that are with `partner`, by window."""
    for slot in slots:
        if ring.events[slot].ends[1 - side] == partner:
            add_from(out, window_of(ts - ring.events[slot].ts, per_second), 1.0)


@kernel
def write_passed_on(ring: Ring, sent: np.ndarray, received: np.ndarray, ts: int, per_second: int, out: Any) -> None:
    """Write by window how much of the received weight later sent events can have carried on, and the `forwards`."""
    unfunded, next_sent = 0.0, 0
    for slot in received:  # back in time, so that each is set against what was sent after it
        receipt = ring.events[slot]
        window = window_of(ts - receipt.ts, per_second)
        while next_sent < len(sent) and ring.events[sent[next_sent]].ts > receipt.ts:
            weight = np.float64(ring.events[sent[next_sent]].weight)
            unfunded, next_sent = unfunded + max(weight, 0.0), next_sent + 1
            if 0 < LEAST_FORWARDED * receipt.weight <= weight <= receipt.weight:
                add_from(out.forwards, window, 1.0)
        funded = min(unfunded, max(np.float64(receipt.weight), 0.0))
        unfunded -= funded
        add_from(out.passed_on, window, funded)

"""The row of pattern features of an event, from strictly earlier timestamps. It never reads the event's own weight."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.numeric.arrays import NEVER
from attrwalk_stream.numeric.kernels import kernel, wide
from attrwalk_stream.patterns.bursts import ALL, HALF_LIVES, STRANGERS, bits_with_one_more, count_before, seconds_since
from attrwalk_stream.patterns.flows import BY_WINDOW, FLOW, write_flow, write_pair, write_passed_on
from attrwalk_stream.patterns.paths import LONGEST_CYCLE, count_cycles, count_scatter_gather
from attrwalk_stream.patterns.recent_events import RECEIVED, SENT, WINDOW_SECONDS, WINDOWS, Ring, read_list

_SIDE = np.dtype([*FLOW.descr, ("events_ever", np.float32), ("strangers_ever", np.float32)])
_END = np.dtype(
    [
        ("sides", _SIDE, 2),
        ("passed_on", *BY_WINDOW),
        ("forwards", *BY_WINDOW),
        ("bursts", np.float32, (2, len(HALF_LIVES))),  # of what the source sends, and the destination receives
        ("capped", np.float32),
    ]
)
PATTERNS = np.dtype(
    [
        ("ends", _END, 2),
        ("pair", np.float32, (2, len(WINDOWS))),
        ("cycles", np.float32, (LONGEST_CYCLE - 1, len(WINDOWS))),
        ("cycles_capped", np.float32),
        ("scatter_gather", *BY_WINDOW),
        ("scatter_gather_capped", np.float32),
    ]
)
_AXES: dict[str, list[tuple[str, ...]]] = {
    "ends": [("src", "dst")],
    "sides": [("sent", "received")],
    "bursts": [("burst", "fan"), tuple(HALF_LIVES)],
    "pair": [("forward_events", "backward_events"), tuple(WINDOWS)],
    "cycles": [tuple(f"cycles_{length}" for length in range(2, LONGEST_CYCLE + 1)), tuple(WINDOWS)],
}
"""The names along each axis of a field, which replace the field's own. Any other array is by window."""
_LONG_AGO = NEVER + 1


def _names(dtype: np.dtype) -> Iterator[str]:
    for field in dtype.names or ():
        axes = _AXES.get(field) or [(field,), *[tuple(WINDOWS)] * len(dtype[field].shape)]
        inner = [tuple(_names(dtype[field].base))] if dtype[field].base.names else []
        yield from map("_".join, product(*axes, *inner))


PATTERN_FEATURES = list(_names(PATTERNS))


class State(NamedTuple):
    ring: Ring
    rates: np.ndarray  # [node, side] of RATE
    first_ts: int
    per_second: int


class Scratch(NamedTuple):
    marks: np.ndarray  # by node, of MARK
    stamp: np.ndarray  # [1]: the last that was used in `marks`
    lists: np.ndarray  # [end, side, MOST_READ]: slots
    sizes: np.ndarray  # [end, side]
    found: np.ndarray  # [MOST_READ]
    paths: np.ndarray  # [MOST_STEPS] of PATH
    no_rates: np.ndarray  # [side] of RATE, for a node that is not known


@kernel
def _write_end(state: State, node: int, end: int, since: int, ts: int, work: Scratch, out: Any) -> None:
    ring, per_second = state.ring, state.per_second
    rates = work.no_rates if node < 0 else state.rates[node]
    for side in range(2):
        size, missing_until = read_list(ring, node, side, wide(_LONG_AGO), ts, work.lists[end, side])
        work.sizes[end, side], flow = size, out.sides[side]
        work.stamp[0] += 1
        write_flow(ring, work.lists[end, side, :size], side, ts, per_second, work.marks, work.stamp[0], flow)
        flow.events_ever = count_before(rates[side], wide(ALL), ts)
        flow.strangers_ever = count_before(rates[side], wide(STRANGERS), ts)
        out.capped = max(out.capped, missing_until >= since)
    sent = work.lists[end, SENT, : work.sizes[end, SENT]]
    write_passed_on(ring, sent, work.lists[end, RECEIVED, : work.sizes[end, RECEIVED]], ts, per_second, out)
    age = seconds_since(ts if state.first_ts == NEVER else state.first_ts, ts, per_second)
    for series in range(2):
        for scale in range(out.bursts.shape[1]):
            out.bursts[series, scale] = bits_with_one_more(rates[end], series, scale, ts, per_second, age)


@kernel
def write_patterns(state: State, src: int, dst: int, ts: int, work: Scratch, out: Any) -> None:
    """Fill a zeroed row of `PATTERNS`. The state is not modified."""
    ring, per_second, lists, sizes = state.ring, state.per_second, work.lists, work.sizes
    since = max(ts, _LONG_AGO + WINDOW_SECONDS[-1] * per_second) - WINDOW_SECONDS[-1] * per_second
    for end, node in enumerate((src, dst)):
        _write_end(state, node, end, since, ts, work, out.ends[end])
    for side in range(2):
        write_pair(ring, lists[0, side, : sizes[0, side]], side, dst, ts, per_second, out.pair[side])
    if src == dst:
        return

    # A cycle starts with an event that the destination has sent, so none is older than the first of those.
    start = ts
    for slot in lists[1, SENT, : sizes[1, SENT]]:
        start = min(start, ring.events[slot].ts) if ring.events[slot].ts >= since else start
    start = since if out.ends[1].capped else start
    if start < ts:
        out.cycles_capped = count_cycles(ring, src, dst, start, ts, per_second, work.paths, work.found, out.cycles)

    work.stamp[0] += 1
    to_src, to_dst = lists[0, RECEIVED, : sizes[0, RECEIVED]], lists[1, RECEIVED, : sizes[1, RECEIVED]]
    is_capped = count_scatter_gather(
        ring, src, dst, to_src, to_dst, since, ts, per_second, work.marks, work.stamp[0], work.found, out.scatter_gather
    )
    out.scatter_gather_capped = is_capped or out.ends[0].capped or out.ends[1].capped

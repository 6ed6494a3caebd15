"""Which directions of which pairs are live, under adds, deletes and a window.

Every unordered pair that an event has named has a number. Its two directions, the *arcs*, are
numbered 2 × pair (from the lower node index to the higher) and 2 × pair + 1. An undirected
stream uses only the first.
"""

from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.graph.events import CHANGE, DELETE, SET, Events, Step
from attrwalk_stream.graph.expiry import EXPIRY, pop, push
from attrwalk_stream.graph.renumbering import Renumbering
from attrwalk_stream.numeric.arrays import NEVER, Rows
from attrwalk_stream.numeric.hash_index import ABSENT, KeyIndex, KeyTable, find, halves
from attrwalk_stream.numeric.kernels import borrowed, kernel
from attrwalk_stream.numeric.state import Stateful

ARC = np.dtype(
    [
        ("added_at", np.int64),
        ("weight", np.float64),
        ("live", np.bool_),
        ("queued", np.bool_),  # has an entry in the expiry heap
    ]
)
TOTALS = np.dtype([(name, np.int64) for name in ("newest", "edges", "late", "absent_deletes", "expired", "queued")])
NO_WINDOW = 0


class PairArrays(NamedTuple):
    keys: np.ndarray
    arcs: np.ndarray
    deleted_at: np.ndarray  # by arc, grown on demand: the time of its last delete, which overrides older late adds
    heap: np.ndarray
    totals: np.ndarray


@kernel
def pair_key(a: int, b: int) -> int:
    return (min(a, b) << 32) | max(a, b)


@kernel
def find_pair(table: KeyTable, a: int, b: int) -> int:
    return ABSENT if a == ABSENT or b == ABSENT else find(table, pair_key(a, b))


@kernel
def _pair_keys(src: np.ndarray, dst: np.ndarray, keys: np.ndarray) -> None:
    for i in range(len(keys)):
        keys[i] = pair_key(src[i], dst[i])


@kernel
def _flip(state: PairArrays, arc: int, event: int, change: Any) -> None:
    """Switch an arc on or off, and describe that in `change`."""
    record = state.arcs[arc]
    record.live = not record.live
    record.weight = 0.0
    low, high = state.keys[arc >> 1] >> 32, state.keys[arc >> 1] & 0xFFFFFFFF
    change.src, change.dst = (high, low) if arc & 1 else (low, high)
    change.event, change.pair = event, arc >> 1
    change.sign = 1 if record.live else -1
    change.flips_edge = not state.arcs[arc ^ 1].live
    if change.flips_edge:
        state.totals[0].edges += change.sign


@kernel
def _expire(state: PairArrays, cutoff: int, event: int, changes: np.ndarray, changed: int) -> int:
    totals = state.totals[0]
    while totals.queued and state.heap[0].ts <= cutoff:
        queued_at, arc = pop(state.heap, totals.queued)
        record = state.arcs[arc]
        if record.live and record.added_at != queued_at:
            # A repeated add does not update the heap, so the stale entry is requeued when it reaches the top.
            push(state.heap, totals.queued - 1, record.added_at, arc)
            continue
        totals.queued -= 1
        record.queued = False
        if record.live:
            _flip(state, arc, event, changes[changed])
            changed += 1
            totals.expired += 1
    return changed


@kernel
def _apply(state: PairArrays, step: Step, window: int, undirected: bool) -> int:
    """Apply the events and fill `step.changes`. Returns the number of changes."""
    state, step = borrowed((state, step))
    events, totals, changed = step.events, state.totals[0], 0
    for i in range(len(events.src)):
        ts = events.ts[i]
        totals.late += events.is_late[i]
        totals.newest = max(totals.newest, ts)
        cutoff = NEVER if window == NO_WINDOW else max(events.watermark[i], NEVER + window) - window
        changed = _expire(state, cutoff, i, step.changes, changed)

        arc = 2 * step.pairs[i] + (events.src[i] > events.dst[i] and not undirected)
        record = state.arcs[arc]
        if events.op[i] == SET:  # marking the node's self-loop keeps the node until the retention has passed
            state.deleted_at[arc] = max(state.deleted_at[arc], ts)
        elif events.op[i] == DELETE:
            state.deleted_at[arc] = max(state.deleted_at[arc], ts)
            totals.absent_deletes += not record.live
            if record.live and ts >= record.added_at:
                _flip(state, arc, i, step.changes[changed])
                changed += 1
        elif arc >= len(state.deleted_at) or ts >= state.deleted_at[arc]:
            step.same_time_repeats[i] = ts == record.added_at
            record.added_at = max(record.added_at, ts)
            if not record.live and ts > cutoff and events.src[i] != events.dst[i]:
                _flip(state, arc, i, step.changes[changed])
                changed += 1
            if record.live:
                record.weight += events.weight[i]
                if window != NO_WINDOW and not record.queued:
                    push(state.heap, totals.queued, record.added_at, arc)
                    totals.queued += 1
                    record.queued = True
    return changed


class Pairs(Stateful):
    SAVED = ("index", "arcs", "deleted_at", "heap", "totals")

    def __init__(self, undirected: bool) -> None:
        self.undirected = undirected
        self.index = KeyIndex()
        self.arcs = Rows(ARC, blank=(NEVER, 0.0, False, False))
        self.deleted_at = Rows(np.int64, blank=NEVER)
        self.heap = Rows(EXPIRY)
        self.totals = np.zeros(1, TOTALS)
        self.totals["newest"] = NEVER

    def __len__(self) -> int:
        return len(self.index)

    def total(self, name: str) -> int:
        return int(self.totals[name][0])

    def apply(self, events: Events, window: int) -> Step:
        """Apply events in order. An arc stays live for `window` ticks after its last add."""
        keys = np.empty(events.size, np.int64)
        _pair_keys(events.src, events.dst, keys)
        pairs = self.index.intern(keys)
        self.arcs.grow_to(2 * len(self))
        self.deleted_at.grow_to(2 * (1 + int(pairs[~events.is_add].max(initial=-1))))
        if window != NO_WINDOW:
            self.heap.grow_to(self.total("queued") + events.size)
        changes = np.empty(events.size + len(self.heap), CHANGE)  # only the pages that are written cost anything
        step = Step(events, pairs, np.zeros(events.size, bool), changes)
        state = PairArrays(self.index.keys.array, self.arcs.array, self.deleted_at.array, self.heap.array, self.totals)
        changed = _apply(state, step, window, self.undirected)
        self.heap.truncate(self.total("queued"))
        return step._replace(changes=step.changes[:changed])

    def last_named(self) -> np.ndarray:
        """Return the time of each pair's latest event."""
        latest, marked = self.arcs.array["added_at"].copy(), slice(len(self.deleted_at))
        latest[marked] = np.maximum(latest[marked], self.deleted_at.array)
        return latest.reshape(-1, 2).max(axis=1)

    def renumber(self, kept: Renumbering) -> None:
        low, high = (kept.nodes.new[end].astype(np.int64) for end in self.ends(2 * kept.pairs.old))
        self.index.replace(low << 32 | high)
        arcs = kept.arcs
        self.arcs.keep(arcs.old)
        self.deleted_at.keep(arcs.old)
        self.heap.array["arc"] = arcs.new[self.heap.array["arc"]]
        queued = self.heap.array[self.heap.array["arc"] != ABSENT]
        self.heap.replace(queued[np.lexsort([queued["arc"], queued["ts"]])])  # a sorted array is a valid heap
        self.totals["queued"] = len(queued)

    def ends(self, arcs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the source and destination of each arc."""
        low, high = halves(self.index.keys.array[arcs >> 1])
        return np.where(arcs & 1, high, low), np.where(arcs & 1, low, high)

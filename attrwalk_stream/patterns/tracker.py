"""Keeps the recent events and each node's rates current, and describes events from them on request."""

import numpy as np

from attrwalk_stream.graph.events import Step
from attrwalk_stream.graph.history import History
from attrwalk_stream.graph.renumbering import Kept
from attrwalk_stream.numeric.arrays import NEVER, Rows
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.kernels import borrowed, kernel, wide
from attrwalk_stream.numeric.state import Stateful
from attrwalk_stream.patterns.bursts import RATE, add_event
from attrwalk_stream.patterns.features import PATTERNS, Scratch, State, write_patterns
from attrwalk_stream.patterns.paths import MARK, MOST_STEPS, PATH
from attrwalk_stream.patterns.recent_events import (
    CAPACITY,
    EVENT,
    HEAD,
    MOST_READ,
    RECEIVED,
    SENT,
    Ring,
    link_next,
    slot_of,
)

LARGEST_WEIGHT = 1e30
"""Weights are clipped to this size, so that their sums fit single precision."""


@kernel
def _record(state: State, adds: np.ndarray, start: int, stop: int) -> None:
    state, adds = borrowed((state, adds))
    for i in range(start, stop):
        event = adds[i]
        state.ring.events[slot_of(state.ring.latest[0] + 1)] = event
        link_next(state.ring)
        for side in range(2):
            add_event(state.rates[event.ends[side], side], event.ts, event.is_stranger, state.per_second)


@kernel
def _describe(state: State, adds: np.ndarray, are_recorded: bool, work: Scratch, rows: np.ndarray) -> None:
    state, adds, work, rows = borrowed((state, adds, work, rows))
    for i in range(len(adds)):
        write_patterns(state, wide(adds[i].ends[SENT]), wide(adds[i].ends[RECEIVED]), adds[i].ts, work, rows[i])
        _record(state, adds, i, i + are_recorded)


@kernel
def _link_all(ring: Ring) -> None:
    ring = borrowed(ring)
    for _ in range(len(ring.events)):
        link_next(ring)


def _adds(src: np.ndarray, dst: np.ndarray, ts: np.ndarray) -> np.ndarray:
    adds = np.zeros(len(src), EVENT)
    adds["ends"][:, SENT], adds["ends"][:, RECEIVED], adds["ts"] = src, dst, ts
    return adds


class PatternTracker(Stateful):
    """It follows adds alone, in the direction that they were written in. Deletes and expiry take nothing back."""

    SAVED = ("events", "heads", "latest", "rates", "first_ts")

    def __init__(self) -> None:
        self.events, self.heads, self.rates = Rows(EVENT), Rows(np.dtype((HEAD, 2))), Rows(np.dtype((RATE, 2)))
        self.latest, self.first_ts = np.zeros(1, np.int64), NEVER
        self._marks, self._stamp = Rows(MARK), np.zeros(1, np.int64)

    def observe(self, history: History, step: Step, per_second: int, described: list[np.ndarray] | None) -> None:
        """Record a step's adds, before `history` does. Their `PATTERNS` rows are appended to `described`, if given."""
        rows = np.flatnonzero(step.events.is_add)
        if not len(rows):
            return
        adds = _adds(step.events.src[rows], step.events.dst[rows], step.events.ts[rows])
        adds["weight"] = step.events.weight[rows].clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)
        adds["is_late"], adds["is_stranger"] = step.events.is_late[rows], _are_first(history, step.pairs[rows])
        if self.first_ts == NEVER:
            self.first_ts = int(adds["ts"][0])
        self.events.grow_to(min(len(self.events) + len(adds), CAPACITY))
        self.heads.grow_to(len(history.nodes.records))
        self.rates.grow_to(len(history.nodes.records))
        if described is None:
            _record(self._state(per_second), adds, 0, len(adds))
        else:
            described.append(self._described(adds, per_second, are_recorded=True))

    def describe(self, src: np.ndarray, dst: np.ndarray, ts: np.ndarray, per_second: int) -> np.ndarray:
        """Return the `PATTERNS` row that each pair would have as the next event."""
        src, dst = (np.where(nodes < len(self.heads), nodes, ABSENT) for nodes in (src, dst))
        return self._described(_adds(src, dst, ts), per_second, are_recorded=False)

    def keep(self, nodes: Kept, after: int = NEVER) -> None:
        """Renumber the nodes. Drop the events of those that are gone, and the events that are not `after` a time."""
        events = np.roll(self.events.array, -int(self.latest[0]))
        events["ends"] = nodes.new[events["ends"]]
        self.events.replace(events[(events["ends"] != ABSENT).all(axis=1) & (events["ts"] > after)])
        self.rates.keep(nodes.old)
        self.heads.truncate(0)
        self.heads.grow_to(len(self.rates))
        self.latest[0] = 0
        _link_all(self._ring)

    @property
    def _ring(self) -> Ring:
        return Ring(self.events.array, self.heads.array, self.latest)

    def _state(self, per_second: int) -> State:
        return State(self._ring, self.rates.array, self.first_ts, per_second)

    def _described(self, adds: np.ndarray, per_second: int, are_recorded: bool) -> np.ndarray:
        self._marks.grow_to(len(self.heads))
        lists, sizes, found = (np.zeros(shape, np.int64) for shape in ((2, 2, MOST_READ), (2, 2), MOST_READ))
        paths, no_rates = np.zeros(MOST_STEPS, PATH), np.zeros(2, RATE)
        work, rows = (
            Scratch(self._marks.array, self._stamp, lists, sizes, found, paths, no_rates),
            np.zeros(len(adds), PATTERNS),
        )
        _describe(self._state(per_second), adds, are_recorded, work, rows)
        return rows


def _are_first(history: History, pairs: np.ndarray) -> np.ndarray:
    """Flag the adds that are the first of their pair, in either direction."""
    places, is_first = history.places.array[pairs], np.zeros(len(pairs), bool)
    is_first[np.unique(pairs, return_index=True)[1]] = True
    return is_first & ~((places != ABSENT) & (history.arcs.records.array["tally"]["count"][places] > 0)).any(axis=1)

"""Events as the numeric stages see them: nodes as integers, time in ticks."""

from typing import NamedTuple

import numpy as np


class Events(NamedTuple):
    src: np.ndarray  # int32
    dst: np.ndarray  # int32
    ts: np.ndarray  # int64
    is_delete: np.ndarray  # bool
    weight: np.ndarray  # float64

    @property
    def size(self) -> int:
        return len(self.src)

    def take(self, rows: np.ndarray | slice) -> "Events":
        return Events(*(column[rows] for column in self))

    def on_time(self, newest: int) -> np.ndarray:
        """Which of them no later timestamp has come before, here or until `newest`."""
        return self.ts >= np.maximum.accumulate(np.maximum(self.ts, newest))

    def between(self, start: int, stop: int) -> "Events":
        return self.take(slice(start, stop))


class Frame(NamedTuple):
    """What is needed to read a stream's events."""

    kinds: np.ndarray  # by node number
    window: int  # in ticks
    ticks_per_second: int
    retention: int = 0  # in ticks; 0 keeps everything


CHANGE = np.dtype(
    [
        ("event", np.int32),  # the event that caused it, directly or by moving the window
        ("src", np.int32),
        ("dst", np.int32),
        ("pair", np.int32),
        ("sign", np.int8),  # +1: src→dst became live; -1: it stopped being live
        ("flips_edge", np.bool_),  # the undirected edge came or went with it
    ],
    align=True,
)


class Step(NamedTuple):
    """Events with what they did to the graph."""

    events: Events
    pairs: np.ndarray  # each event's pair number
    echoes: np.ndarray  # by event: an add whose pair had one at this very time already
    changes: np.ndarray  # of CHANGE, in order

    @staticmethod
    def empty() -> "Step":
        events = Events._make(np.zeros(0, kind) for kind in (np.int32, np.int32, np.int64, bool, np.float64))
        return Step(events, np.zeros(0, np.int32), np.zeros(0, bool), np.zeros(0, CHANGE))

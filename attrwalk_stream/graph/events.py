"""Events as the numeric stages see them: nodes as integers, time in ticks."""

from typing import NamedTuple

import numpy as np

ADD, DELETE, SET = range(3)
"""What an event does: add an edge, delete one, or set a node's attributes. The log stores these numbers."""
UNTYPED_EVENT, TYPE_SLOTS = 0, 8
"""The stages know an event's type as a number below `TYPE_SLOTS`. Types that come too late share the last."""
SKETCH_COLUMNS = 16
TRAITS = np.dtype([("is_given", np.bool_), ("label", np.uint8), ("sketch", np.uint8, SKETCH_COLUMNS)])
"""All of a node's own attributes, as φ reads them."""


class Events(NamedTuple):
    """Columns of events. A node event has its node at both ends, and the node's new `traits`."""

    src: np.ndarray  # int32
    dst: np.ndarray  # int32
    ts: np.ndarray  # int64
    op: np.ndarray  # uint8: ADD, DELETE or SET
    weight: np.ndarray  # float64
    traits: np.ndarray  # TRAITS
    watermark: np.ndarray  # int64: the stream's time just after the event
    is_late: np.ndarray  # bool: far behind the watermark
    type: np.ndarray  # uint8

    @staticmethod
    def adding(src: np.ndarray, dst: np.ndarray, ts: np.ndarray | int = 0, weight: np.ndarray | float = 1) -> Events:
        given = (src, np.int32), (dst, np.int32), (ts, np.int64), (ADD, np.uint8), (weight, np.float64)
        columns = [np.full(len(src), values, kind) for values, kind in given]
        traits, is_late, types = (np.zeros(len(src), kind) for kind in (TRAITS, bool, np.uint8))
        return Events._make([*columns, traits, columns[2].copy(), is_late, types])

    @staticmethod
    def joined(parts: list[Events]) -> Events:
        return Events._make(map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.src)

    @property
    def is_add(self) -> np.ndarray:
        return self.op == ADD

    def take(self, rows: np.ndarray | slice) -> Events:
        return Events(*(column[rows] for column in self))

    def in_time_order(self) -> Events:
        """Return the events as a sorted stream, in which each moves the watermark and none is late."""
        events = self.take(np.argsort(self.ts, kind="stable"))
        return events._replace(watermark=events.ts.copy(), is_late=np.zeros(self.size, bool))

    def between(self, start: int, stop: int) -> Events:
        return self.take(slice(start, stop))


class Frame(NamedTuple):
    """The context needed to interpret a stream's events: node kinds, window, time scale and retention."""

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
        ("flips_edge", np.bool_),  # the undirected edge appeared or disappeared too
    ],
    align=True,
)


class Step(NamedTuple):
    """A run of events, with the changes that they made to the graph."""

    events: Events
    pairs: np.ndarray  # each event's pair number
    same_time_repeats: np.ndarray  # by event: it repeats an add of the same arc at the same timestamp
    changes: np.ndarray  # of CHANGE, in order

    @staticmethod
    def empty() -> Step:
        events = Events.adding(np.zeros(0), np.zeros(0))
        return Step(events, np.zeros(0, np.int32), np.zeros(0, bool), np.zeros(0, CHANGE))

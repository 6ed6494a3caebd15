"""Pools of nodes or arcs, by kind, from which negative samples are drawn."""

from collections import defaultdict
from functools import partial

import numpy as np

from attrwalk_stream.graph.renumbering import Kept
from attrwalk_stream.numeric.arrays import Rows, first_appearances
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.numeric.state import SavedState, Stateful


class Pool(Stateful):
    """Distinct items (nodes or arcs) in order of arrival. An event draws only from those that arrived before it."""

    SAVED = ("items", "kinds")

    def __init__(self) -> None:
        self.items = Rows(np.int32)
        self.kinds = Rows(np.int32)
        self._present = Rows(np.bool_)
        self._by_kind: dict[int, Rows] = defaultdict(partial(Rows, np.int32))
        self._latest_arrivals: dict[int, np.ndarray] = {}

    def of_kind(self, kind: int) -> np.ndarray:
        return self._by_kind[kind].array

    def add(self, items: np.ndarray, kinds: np.ndarray, events: np.ndarray) -> None:
        """Add the new items. `events` gives, in ascending order, the event of the step that named each item."""
        self._present.grow_to(items.max(initial=0) + 1)
        fresh = np.flatnonzero(~self._present.array[items])
        fresh = fresh[first_appearances(items[fresh])]
        self.items.append(items[fresh])
        self.kinds.append(kinds[fresh])
        self._file(items[fresh], kinds[fresh], events[fresh])

    def available(self, kinds: np.ndarray, events: np.ndarray) -> np.ndarray:
        """Return, for each of these events of the latest step, how many items of its kind had arrived before it."""
        counts = np.zeros(len(kinds), np.int32)
        for kind in np.unique(kinds).tolist():
            rows, arrivals = kinds == kind, self._latest_arrivals.get(kind, events[:0])
            counts[rows] = len(self.of_kind(kind)) - len(arrivals) + np.searchsorted(arrivals, events[rows])
        return counts

    def draw(self, kinds: np.ndarray, events: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Return an earlier item for each random number in `chances` [event, draw], or ABSENT if there is none."""
        drawn, available = np.full(chances.shape, ABSENT, np.int32), self.available(kinds, events)
        for kind in np.unique(kinds).tolist():
            rows = (kinds == kind) & (available > 0)
            drawn[rows] = self.of_kind(kind)[(chances[rows] * available[rows, None]).astype(np.int64)]
        return drawn

    def keep(self, kept: Kept) -> None:
        self.items.array[:] = kept.new[self.items.array]
        rows = np.flatnonzero(self.items.array != ABSENT)
        self.items.keep(rows)
        self.kinds.keep(rows)
        self._file_anew()

    def restore(self, saved: SavedState) -> None:
        super().restore(saved)
        self._file_anew()

    def _file_anew(self) -> None:
        self._present.truncate(0)
        self._present.grow_to(self.items.array.max(initial=0) + 1)
        self._by_kind.clear()
        self._file(self.items.array, self.kinds.array, np.zeros(len(self.items), np.int64))

    def _file(self, items: np.ndarray, kinds: np.ndarray, events: np.ndarray) -> None:
        self._present.array[items] = True
        self._latest_arrivals = {}
        for kind in np.unique(kinds).tolist():
            self._by_kind[kind].append(items[kinds == kind])
            self._latest_arrivals[kind] = events[kinds == kind]

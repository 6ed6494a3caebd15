"""Things to draw negatives from, by kind."""

from collections import defaultdict
from functools import partial

import numpy as np

from attrwalk_stream.arrays import Rows, Snapshot, Stateful
from attrwalk_stream.keys import ABSENT


class Pool(Stateful):
    """Distinct items (nodes or arcs) in order of arrival, from which each event can draw as of its moment."""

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
        """Take in the items that a step's `events`, in ascending order, have named."""
        self._present.grow_to(items.max(initial=0) + 1)
        fresh = np.flatnonzero(~self._present.array[items])
        fresh = np.sort(fresh[np.unique(items[fresh], return_index=True)[1]])
        self.items.append(items[fresh])
        self.kinds.append(kinds[fresh])
        self._file(items[fresh], kinds[fresh], events[fresh])

    def draw(self, kinds: np.ndarray, events: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """For events of the latest step, an item of each kind that had arrived earlier, or ABSENT."""
        drawn = np.full(len(kinds), ABSENT, np.int32)
        for kind in np.unique(kinds).tolist():
            rows, items = np.flatnonzero(kinds == kind), self.of_kind(kind)
            arrivals = self._latest_arrivals.get(kind, events[:0])
            available = len(items) - len(arrivals) + np.searchsorted(arrivals, events[rows])
            rows, available = rows[available > 0], available[available > 0]
            drawn[rows] = items[(chances[rows] * available).astype(np.int64)]
        return drawn

    def restore(self, arrays: Snapshot, prefix: str = "") -> None:
        super().restore(arrays, prefix)
        self._present.grow_to(self.items.array.max(initial=0) + 1)
        self._file(self.items.array, self.kinds.array, np.zeros(len(self.items), np.int64))

    def _file(self, items: np.ndarray, kinds: np.ndarray, events: np.ndarray) -> None:
        self._present.array[items] = True
        self._latest_arrivals = {}
        for kind in np.unique(kinds).tolist():
            self._by_kind[kind].append(items[kinds == kind])
            self._latest_arrivals[kind] = events[kinds == kind]

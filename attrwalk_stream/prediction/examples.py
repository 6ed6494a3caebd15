"""The most recent examples that the stream has labelled itself, each as it looked at the time."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from attrwalk_stream.arrays import Rows, Stateful
from attrwalk_stream.prediction.features import HISTORY_FEATURES, Described

CAPACITY = 160_000
RECENT = 64_000


class Ends(NamedTuple):
    src_bins: np.ndarray
    dst_bins: np.ndarray


class Origin(IntEnum):
    EVENT = 0
    OTHER_DESTINATION = 1  # the event's source, with a node drawn at random
    EARLIER_PAIR = 2


class Examples(Stateful):
    SAVED = ("history", "src_bins", "dst_bins", "origins", "added")

    def __init__(self, columns: int) -> None:
        self.history = Rows(np.dtype((np.float32, len(HISTORY_FEATURES))))
        self.src_bins, self.dst_bins = (Rows(np.dtype((np.uint8, columns))) for _ in range(2))
        self.origins = Rows(np.uint8)
        self.added = 0

    def __len__(self) -> int:
        return len(self.origins)

    @property
    def pairs(self) -> Described:
        return Described(self.history.array, self.src_bins.array, self.dst_bins.array)

    @property
    def events(self) -> int:
        return int((self.origins.array == Origin.EVENT).sum())

    def add(self, pairs: Described, origins: np.ndarray) -> None:
        """Add rows, in place of the oldest once there are `CAPACITY`."""
        places = (self.added + np.arange(len(origins))) % CAPACITY
        self.added += len(origins)
        tables = self.history, self.src_bins, self.dst_bins, self.origins
        for rows, values in zip(tables, (*pairs, origins), strict=True):
            rows.grow_to(min(self.added, CAPACITY))
            rows.array[places] = values

    def latest(self, count: int) -> np.ndarray:
        """The places of the newest `count` rows, oldest first."""
        return np.arange(self.added - min(count, len(self)), self.added) % CAPACITY

    def drawn(self, count: int, origin: Origin, rng: np.random.Generator) -> Ends:
        """The bins of recent examples of one origin, drawn with replacement."""
        places = self.latest(RECENT)
        places = places[self.origins.array[places] == origin]
        places = rng.choice(places, count if len(places) else 0)
        return Ends(self.src_bins.array[places], self.dst_bins.array[places])

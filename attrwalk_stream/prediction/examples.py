"""The most recent training examples sampled from the stream, with their point-in-time features.

An example is one event and four negative samples: pairs that did not happen at that moment.
"""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.state import Learned, SavedState
from attrwalk_stream.prediction.features import HISTORY_FEATURES, PairFeatures

CAPACITY, MEAN_AGE = 32_000, 6_000
SLOTS = 5
EVENT, OTHER, ANOTHER, PARTNER, EARLIER = range(SLOTS)
"""An example's pairs: the event; its source with two random nodes and with a recent partner; a random earlier pair."""


class Draws(NamedTuple):
    """How the pairs of some examples were drawn."""

    is_false: np.ndarray  # [example, SLOTS]: a valid negative sample, which exists and is not the event's own pair
    choices: np.ndarray  # by example: how many destinations there were to draw from


class Ends(NamedTuple):
    src_bins: np.ndarray
    dst_bins: np.ndarray


class Examples(Learned):
    SAVED = ("features", "history", "src_bins", "dst_bins", "is_false", "choices", "added")

    def __init__(self, columns: int) -> None:
        self.features = ",".join(HISTORY_FEATURES)
        """The names of `history`'s columns, by which saved examples are read."""
        self.history = Rows(np.dtype((np.float32, (SLOTS, len(HISTORY_FEATURES)))))
        self.src_bins, self.dst_bins = (Rows(np.dtype((np.uint8, (SLOTS, columns)))) for _ in range(2))
        self.is_false, self.choices = Rows(np.dtype((np.bool_, SLOTS))), Rows(np.int32)
        self.added = 0

    def __len__(self) -> int:
        return len(self.choices)

    @property
    def pairs(self) -> PairFeatures:
        """The features of all examples, in `SLOTS` rows per example."""
        tables = self.history.array, self.src_bins.array, self.dst_bins.array
        return PairFeatures(*(table.reshape(-1, table.shape[-1]) for table in tables))

    def _restore_fields(self, saved: SavedState) -> None:
        """Features that were added since the examples were saved start as NaN, which the trees read as missing."""
        current, names = self.features, saved.text("features").split(",")
        if names != HISTORY_FEATURES:
            history = saved.take("history", self.history.array)
            columns = np.full((*history.shape[:-1], len(HISTORY_FEATURES)), np.nan, np.float32)
            for column, name in enumerate(HISTORY_FEATURES):
                if name in names:
                    columns[..., column] = history[..., names.index(name)]
            saved.arrays[f"{saved.prefix}history"] = columns
        super()._restore_fields(saved)
        self.features = current

    def column(self, name: str) -> np.ndarray:
        return self.history.array[:, :, HISTORY_FEATURES.index(name)]

    def add(self, pairs: PairFeatures, draws: Draws) -> None:
        """Add examples, overwriting the oldest once there are `CAPACITY`."""
        places = (self.added + np.arange(len(draws.choices))) % CAPACITY
        self.added += len(places)
        tables = self.history, self.src_bins, self.dst_bins, self.is_false, self.choices
        for rows, values in zip(tables, (*pairs, *draws), strict=True):
            rows.grow_to(min(self.added, CAPACITY))
            rows.array[places] = values.reshape(len(places), *rows.array.shape[1:])

    def latest(self, count: int) -> np.ndarray:
        """Return the row indices of the newest `count` examples."""
        return np.arange(self.added - min(count, len(self)), self.added) % CAPACITY

    def drawn(self, count: int, slot: int, rng: np.random.Generator) -> Ends:
        """Sample `count` examples with replacement, favouring recent ones, and return their bins in `slot`."""
        ages = rng.exponential(MEAN_AGE, count if len(self) else 0).astype(np.int64) % max(len(self), 1)
        places = (self.added - 1 - ages) % CAPACITY
        return Ends(self.src_bins.array[places, slot], self.dst_bins.array[places, slot])

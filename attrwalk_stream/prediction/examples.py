"""The most recent training examples sampled from the stream, with their point-in-time features.

An example is one event and its negative samples: pairs that did not happen at that moment.
"""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.state import Learned, SavedState
from attrwalk_stream.prediction.features import HISTORY_FEATURES, PairFeatures
from attrwalk_stream.prediction.proposals import A_FOLLOWER, A_PARTNER, A_RECENT_DESTINATION

CAPACITY, MEAN_AGE = 20_000, 6_000
SLOTS = 9
EVENT, OTHER, ANOTHER, PARTNER, EARLIER = range(5)
"""An example's first pairs: the event; its source with two random nodes and with a partner; a random earlier pair."""
PROPOSED = {PARTNER: A_PARTNER, 5: A_RECENT_DESTINATION, 6: A_FOLLOWER, 7: A_PARTNER, 8: A_FOLLOWER}
"""The slots whose destinations resemble the candidates of a recommendation, with the way that each is drawn."""


class Draws(NamedTuple):
    """How the pairs of some examples were drawn."""

    is_false: np.ndarray  # [example, SLOTS]: a valid negative sample, which exists and is not the event's own pair
    choices: np.ndarray  # by example: how many destinations there were to draw from
    crowds: np.ndarray  # by example: a key that is shared by the events with the same destination and time


class Ends(NamedTuple):
    src_bins: np.ndarray
    dst_bins: np.ndarray


class Examples(Learned):
    SAVED = ("features", "history", "src_bins", "dst_bins", "is_false", "choices", "crowds", "added")
    VERSION = 2

    def __init__(self, columns: int) -> None:
        self.features = ",".join(HISTORY_FEATURES)
        """The names of `history`'s columns, by which saved examples are read."""
        self.history = Rows(np.dtype((np.float32, (SLOTS, len(HISTORY_FEATURES)))))
        self.src_bins, self.dst_bins = (Rows(np.dtype((np.uint8, (SLOTS, columns)))) for _ in range(2))
        self.is_false, self.choices = Rows(np.dtype((np.bool_, SLOTS))), Rows(np.int32)
        self.crowds, self.added = Rows(np.int64), 0

    def __len__(self) -> int:
        return len(self.choices)

    def pairs(self, rows: np.ndarray | slice = slice(None)) -> PairFeatures:
        """Return the features of these examples, in `SLOTS` rows per example."""
        tables = self.history.array[rows], self.src_bins.array[rows], self.dst_bins.array[rows]
        return PairFeatures(*(table.reshape(-1, table.shape[-1]) for table in tables))

    def draws(self, rows: np.ndarray | slice = slice(None)) -> Draws:
        return Draws(*(table.array[rows].copy() for table in (self.is_false, self.choices, self.crowds)))

    def _restore_fields(self, saved: SavedState) -> None:
        """Read examples by the names of their features, also if they were saved with other features, slots or capacity.

        New features start as NaN, which the trees read as missing. New slots start as not drawn.
        """
        current, names = self.features, saved.text("features").split(",")
        if names != HISTORY_FEATURES or not saved.has("crowds"):
            history, added = saved.take("history", self.history.array), int(saved.take("added", np.asarray(0)))
            rows = np.arange(added - min(len(history), CAPACITY), added) % max(len(history), 1)
            columns = np.full((len(rows), SLOTS, len(HISTORY_FEATURES)), np.nan, np.float32)
            for column, name in enumerate(HISTORY_FEATURES):
                if name in names:
                    columns[:, : history.shape[1], column] = history[rows, :, names.index(name)]
            fitted = {"history": columns, "added": np.asarray(len(rows)), "crowds": np.arange(len(rows))}
            for name in ("src_bins", "dst_bins", "is_false", "choices", "crowds"):
                if saved.has(name):
                    table = saved.take(name, getattr(self, name).array)[rows]
                    padding = [(0, SLOTS - size if axis == 1 else 0) for axis, size in enumerate(table.shape)]
                    fitted[name] = np.pad(table, padding)
            saved.arrays.update({saved.prefix + name: table for name, table in fitted.items()})
        super()._restore_fields(saved)
        self.features = current

    def add(self, pairs: PairFeatures, draws: Draws) -> None:
        """Add examples, overwriting the oldest once there are `CAPACITY`."""
        places = (self.added + np.arange(len(draws.choices))) % CAPACITY
        self.added += len(places)
        tables = self.history, self.src_bins, self.dst_bins, self.is_false, self.choices, self.crowds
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

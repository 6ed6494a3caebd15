"""The most recent training examples, with their features as they were at the time."""

import numpy as np

from attrwalk_stream.arrays import Rows, Stateful

CAPACITY = 160_000


class Examples(Stateful):
    SAVED = ("features", "happened", "weights", "added")

    def __init__(self, features: int) -> None:
        self.features = Rows(np.dtype((np.float32, features)))
        self.happened = Rows(np.bool_)
        self.weights = Rows(np.float32)
        self.added = 0

    def add(self, features: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> None:
        """Add rows, in place of the oldest once there are `CAPACITY`."""
        places = (self.added + np.arange(len(happened))) % CAPACITY
        self.added += len(happened)
        for rows, values in ((self.features, features), (self.happened, happened), (self.weights, weights)):
            rows.grow_to(min(self.added, CAPACITY))
            rows.array[places] = values

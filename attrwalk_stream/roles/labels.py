"""The `label` φ: a user-supplied category is the role. Using the node's id as the label gives `identity`."""

from typing import Self

import numpy as np

from attrwalk_stream.roles.phi import Phi, Sample

UNLABELLED = 0


class LabelPhi(Phi):
    """Reads one column, which numbers the labels from 1. That number is the role, so there is nothing to learn."""

    def __init__(self, roles: int) -> None:
        super().__init__(1)
        self.ids, self.prototypes = np.arange(roles, dtype=np.int32), np.arange(roles, dtype=float)[:, None]

    def refitted(
        self, rows: np.ndarray, roles: int, seed: int, emphasis: np.ndarray | float = 1.0
    ) -> tuple[Self, np.ndarray]:
        return self.fitted(rows, roles, seed), self.ids

    def _fit(self, sample: Sample, roles: int, seed: int) -> None:
        pass

    def _place_of(self, rows: np.ndarray) -> np.ndarray:
        return np.where(rows[:, 0] < len(self), rows[:, 0], UNLABELLED).astype(np.int32)

"""Renumbers nodes and pairs after some are dropped. The rest keep their order, so index comparisons still hold."""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.numeric.hash_index import ABSENT


class Kept(NamedTuple):
    old: np.ndarray  # by new index
    new: np.ndarray  # by old index; ABSENT for one that is dropped

    @staticmethod
    def where(kept: np.ndarray) -> Kept:
        return Kept(np.flatnonzero(kept), np.where(kept, np.cumsum(kept) - 1, ABSENT).astype(np.int32))

    def remaining(self, indices: np.ndarray) -> np.ndarray:
        """Return the new indices of those `indices` that are kept."""
        return self.new[indices][self.new[indices] != ABSENT]


class Renumbering(NamedTuple):
    nodes: Kept
    pairs: Kept

    @property
    def arcs(self) -> Kept:
        return Kept.where((self.pairs.new != ABSENT).repeat(2))

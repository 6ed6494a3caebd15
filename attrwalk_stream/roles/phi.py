"""The base class of φ, which maps rows of attributes to roles and keeps role ids stable across refits."""

from abc import ABC, abstractmethod
from copy import copy
from typing import ClassVar, NamedTuple, Self

import numpy as np

from attrwalk_stream.numeric.kernels import borrowed, kernel
from attrwalk_stream.numeric.state import Learned, Stateful
from attrwalk_stream.system.threads import one_thread


class Sample(NamedTuple):
    """What a φ is fitted to."""

    rows: np.ndarray  # distinct
    weights: np.ndarray  # how often each occurs
    emphasis: np.ndarray | float  # each column's weight after standardisation

    def means_by(self, groups: np.ndarray) -> np.ndarray:
        """Return the weighted mean row of each group. Groups must be numbered from 0, with none empty."""
        sums = np.zeros((groups.max() + 1, self.rows.shape[1]))
        np.add.at(sums, groups, self.rows * self.weights[:, None])
        return sums / np.bincount(groups, self.weights)[:, None]


class Phi(Learned, ABC):
    """An immutable map from attribute rows to roles. Fitting returns a new φ, and an unfitted φ has one role."""

    SAVED: ClassVar[tuple[str, ...]] = ("ids", "prototypes", "fits")

    def __init__(self, columns: int) -> None:
        self.ids = np.zeros(1, np.int32)
        self.prototypes = np.zeros((1, columns))
        """A typical row of each role, in the order of `ids`."""
        self.fits = 0

    def __len__(self) -> int:
        return len(self.ids)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The role of each row."""
        return self.ids[self._place_of(rows)]

    def fitted(self, rows: np.ndarray, roles: int, seed: int, emphasis: np.ndarray | float = 1.0) -> Self:
        """Return a new φ fitted to `rows`, with at most `roles` roles numbered from 0."""
        return self._fitted(Sample(*distinct_rows(rows)[::2], emphasis), roles, seed)

    def refitted(
        self, rows: np.ndarray, roles: int, seed: int, emphasis: np.ndarray | float = 1.0
    ) -> tuple[Self, np.ndarray]:
        """Like `fitted`, but assign role ids so that as many rows as possible keep theirs.

        Returns the new φ and, for each of its roles, the old role that most of its members came from.
        """
        sample = Sample(*distinct_rows(rows)[::2], emphasis)
        fitted = self._fitted(sample, roles, seed)
        overlap = np.zeros((len(fitted), len(self)))
        np.add.at(overlap, (fitted._place_of(sample.rows), self._place_of(sample.rows)), sample.weights)
        distance = np.linalg.norm(fitted.prototypes[:, None] - self.prototypes, axis=2)
        fitted.ids = _carried_ids(overlap + 0.1 / (1 + distance), self.ids, roles)  # distance breaks ties
        return fitted, self.ids[overlap.argmax(axis=1)]

    def _fitted(self, sample: Sample, roles: int, seed: int) -> Self:
        fitted = copy(self)
        with one_thread():
            fitted._fit(sample, roles, seed)
        fitted.ids, fitted.fits = np.arange(len(fitted.prototypes), dtype=np.int32), self.fits + 1
        return fitted

    @abstractmethod
    def _fit(self, sample: Sample, roles: int, seed: int) -> None:
        """Replace `prototypes`, and whatever `_place_of` needs, without changing an array in place."""

    @abstractmethod
    def _place_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the index of each row's prototype."""


class NearestCentre(Stateful):
    """Finds the nearest centre as the argmax of one affine map. Any linear preprocessing can be folded into the map."""

    SAVED = ("pulls", "offsets")

    def __init__(self, pulls: np.ndarray, offsets: np.ndarray) -> None:
        self.pulls, self.offsets = np.ascontiguousarray(pulls, np.float32), offsets.astype(np.float32)

    @staticmethod
    def among(centres: np.ndarray) -> NearestCentre:
        """Return a lookup of the nearest of `centres` by Euclidean distance."""
        return NearestCentre(centres.T, -(centres**2).sum(axis=1) / 2)

    @staticmethod
    def only(columns: int) -> NearestCentre:
        return NearestCentre(np.zeros((columns, 1)), np.zeros(1))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        nearest = np.empty(len(rows), np.int32)
        _nearest_centres(
            rows, self.pulls, self.offsets, np.empty_like(self.offsets), np.empty(rows.shape[1], np.uint32), nearest
        )
        return nearest


@kernel
def _nearest_centres(
    rows: np.ndarray,
    pulls: np.ndarray,
    offsets: np.ndarray,
    closeness: np.ndarray,
    nonzero: np.ndarray,
    nearest: np.ndarray,
) -> None:
    pulls, nonzero = borrowed((pulls, nonzero))
    # A loop, not BLAS, whose rounding depends on how many rows come at once.
    for row in range(rows.shape[0]):
        differences = 0
        for column in range(rows.shape[1]):
            differences += rows[row, column] != rows[max(row - 1, 0), column]
        if row and not differences:  # common: a source's row repeats for each of its candidates
            nearest[row] = nearest[row - 1]
            continue
        used = 0
        for column in range(rows.shape[1]):
            nonzero[used] = column
            used += rows[row, column] != 0
        for centre in range(len(offsets)):
            closeness[centre] = offsets[centre]
        # Four columns at a time, which saves loads and stores and keeps the order of the sums.
        for at in range(0, used - 3, 4):
            a, b, c, d = pulls[nonzero[at]], pulls[nonzero[at + 1]], pulls[nonzero[at + 2]], pulls[nonzero[at + 3]]
            w, x = np.float32(rows[row, nonzero[at]]), np.float32(rows[row, nonzero[at + 1]])
            y, z = np.float32(rows[row, nonzero[at + 2]]), np.float32(rows[row, nonzero[at + 3]])
            for centre in range(len(offsets)):
                closeness[centre] = closeness[centre] + w * a[centre] + x * b[centre] + y * c[centre] + z * d[centre]
        for column in nonzero[used - used % 4 : used]:
            a, w = pulls[column], np.float32(rows[row, column])
            for centre in range(len(offsets)):
                closeness[centre] += w * a[centre]
        best, closest = 0, closeness[0]
        for centre in range(len(offsets)):
            if closeness[centre] > closest:
                best, closest = centre, closeness[centre]
        nearest[row] = best


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct rows, each row's index among them, and how often each occurs."""
    whole = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    distinct, places, counts = np.unique(whole, return_inverse=True, return_counts=True)
    return distinct.view(rows.dtype).reshape(-1, rows.shape[1]), places, counts


def _carried_ids(overlap: np.ndarray, old_ids: np.ndarray, roles: int) -> np.ndarray:
    """Return ids for the new roles so that as many members as possible keep theirs. `overlap` is [new, old]."""
    from scipy.optimize import linear_sum_assignment

    by_id = np.zeros((len(overlap), max(roles, old_ids.max() + 1)))
    by_id[:, old_ids] = overlap
    lowest_first = np.linspace(0, 1e-6, by_id.shape[1])
    return linear_sum_assignment(by_id - lowest_first, maximize=True)[1].astype(np.int32)

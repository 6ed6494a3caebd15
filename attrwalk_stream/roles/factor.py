"""The `factor` φ: standardise the bins, keep their main factors, and take the nearest k-means centre."""

from functools import cache
from typing import Any

import numpy as np

from attrwalk_stream.arrays import Stateful
from attrwalk_stream.kernels import kernel

RANK = 12
KMEANS_ROUNDS = 10
WORTH_A_FRESH_START = 1.25
"""Roles are reshuffled only if keeping them would leave this many times the squared error."""


@kernel
def _nearest_centres(
    bins: np.ndarray, pulls: np.ndarray, offsets: np.ndarray, closeness: np.ndarray, nearest: np.ndarray
) -> None:
    # A loop, not BLAS, whose rounding depends on how many rows come at once.
    for row in range(bins.shape[0]):
        for centre in range(len(offsets)):
            closeness[centre] = offsets[centre]
        for column in range(bins.shape[1]):
            value = np.float32(bins[row, column])
            if value:
                for centre in range(len(offsets)):
                    closeness[centre] += value * pulls[column, centre]
        best = 0
        for centre in range(len(offsets)):
            if closeness[centre] > closeness[best]:
                best = centre
        nearest[row] = best


class FactorPhi(Stateful):
    """A fitted φ. It never changes: `refitted` returns another. Before any fit there is one role."""

    SAVED = ("ids", "prototypes", "pulls", "offsets", "fits")

    def __init__(self, columns: int) -> None:
        self.ids = np.zeros(1, np.int32)
        self.prototypes = np.zeros((1, columns))  # each centre, in bins
        # Every step up to the distance is linear, so the nearest centre is the argmax of one affine map.
        self.pulls = np.zeros((columns, 1), np.float32)
        self.offsets = np.zeros(1, np.float32)
        self.fits = 0

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def columns(self) -> int:
        return len(self.pulls)

    def __call__(self, bins: np.ndarray) -> np.ndarray:
        """The role of each row of bins."""
        return self.ids[self._nearest(bins)]

    def refitted(
        self, sample: np.ndarray, roles: int, seed: int, emphasis: np.ndarray | float = 1.0
    ) -> tuple["FactorPhi", np.ndarray]:
        """Fit at most `roles` roles to a sample of bins. A role keeps the id that its members had.

        `emphasis` weighs the standardised columns. Also returns, for each new role, the old role that most
        of its members came from.
        """
        rows, weights = np.unique(sample.view(f"V{self.columns}"), return_counts=True)
        distinct = rows.view(np.uint8).reshape(-1, self.columns)
        fitted = FactorPhi(self.columns)
        fitted.fits = self.fits + 1
        with _thread_pools().limit(limits=1):  # sums split over threads round differently
            fitted._fit(distinct, weights, roles, self.prototypes[: len(self) if self.fits else 0], seed, emphasis)
        overlap = np.zeros((len(fitted.offsets), len(self)))
        np.add.at(overlap, (fitted._nearest(distinct), self._nearest(distinct)), weights)
        distance = np.linalg.norm(fitted.prototypes[:, None] - self.prototypes, axis=2)
        fitted.ids = _carried_ids(overlap + 0.1 / (1 + distance), self.ids, roles)  # distance breaks ties
        return fitted, self.ids[overlap.argmax(axis=1)]

    def _nearest(self, bins: np.ndarray) -> np.ndarray:
        nearest = np.empty(len(bins), np.int32)
        _nearest_centres(bins, self.pulls, self.offsets, np.empty_like(self.offsets), nearest)
        return nearest

    def _fit(
        self,
        bins: np.ndarray,
        weights: np.ndarray,
        roles: int,
        earlier: np.ndarray,
        seed: int,
        emphasis: np.ndarray | float,
    ) -> None:
        mean = np.average(bins, axis=0, weights=weights)
        covariance = (bins - mean).T * (weights / weights.sum()) @ (bins - mean)
        # A column that barely varies must not be blown up into a factor of its own.
        spread = np.maximum(np.sqrt(covariance.diagonal()), 1.0) / emphasis
        _, directions = np.linalg.eigh(covariance / np.outer(spread, spread))
        factors = directions[:, -RANK:]
        projection = factors / spread[:, None]

        centres = _kmeans((bins - mean) @ projection, weights, roles, (earlier - mean) @ projection, seed)
        self.prototypes = centres @ factors.T * spread + mean
        pulls = projection @ centres.T
        self.pulls = np.ascontiguousarray(pulls, np.float32)
        self.offsets = (-mean @ pulls - (centres**2).sum(axis=1) / 2).astype(np.float32)


def _kmeans(points: np.ndarray, weights: np.ndarray, k: int, earlier: np.ndarray, seed: int) -> np.ndarray:
    """At most `k` centres. They start from the earlier ones, unless a fresh start fits clearly better."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist
    from sklearn.cluster import KMeans  # a second of start-up that reading commands never need

    different = np.unique(points.round(6), axis=0)
    if len(different) <= k:
        return different

    def fit(start: Any) -> Any:
        kmeans = KMeans(k, init=start, n_init=1, max_iter=KMEANS_ROUNDS, random_state=seed)
        return kmeans.fit(points, sample_weight=weights)

    fresh = fit("k-means++")
    if not len(earlier):
        return fresh.cluster_centers_
    # Where there are more centres than before, the fresh fit says where the further ones go.
    start = fresh.cluster_centers_.copy()
    replaced, by = linear_sum_assignment(cdist(start, earlier))
    start[replaced] = earlier[by]
    warm = fit(start)
    return (warm if warm.inertia_ < WORTH_A_FRESH_START * fresh.inertia_ else fresh).cluster_centers_


def _carried_ids(overlap: np.ndarray, old_ids: np.ndarray, roles: int) -> np.ndarray:
    """Ids for the new roles (rows) such that as many members as possible keep theirs (columns)."""
    from scipy.optimize import linear_sum_assignment

    by_id = np.zeros((len(overlap), max(roles, old_ids.max() + 1)))
    by_id[:, old_ids] = overlap
    lowest_first = np.linspace(0, 1e-6, by_id.shape[1])
    return linear_sum_assignment(by_id - lowest_first, maximize=True)[1].astype(np.int32)


@cache
def _thread_pools() -> Any:
    import sklearn.cluster  # noqa: F401  (only pools that are loaded can be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

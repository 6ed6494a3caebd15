"""The `factor` φ: standardise the attributes, keep their main factors, and take the nearest k-means centre."""

from typing import Any

import numpy as np

from attrwalk_stream.roles.phi import NearestCentre, Phi, Sample

RANK = 12
KMEANS_ROUNDS = 10
WORTH_A_FRESH_START = 1.25
"""A refit takes fresh centres only if the warm-started ones leave at least this many times their squared error."""


class FactorPhi(Phi):
    SAVED = (*Phi.SAVED, "nearest")

    def __init__(self, columns: int) -> None:
        super().__init__(columns)
        self.nearest = NearestCentre.only(columns)

    def _fit(self, sample: Sample, roles: int, seed: int) -> None:
        rows, weights, emphasis = sample
        mean = np.average(rows, axis=0, weights=weights)
        covariance = (rows - mean).T * (weights / weights.sum()) @ (rows - mean)
        # A column that barely varies must not be blown up into a factor of its own.
        spread = np.maximum(np.sqrt(covariance.diagonal()), 1.0) / emphasis
        _, directions = np.linalg.eigh(covariance / np.outer(spread, spread))
        factors = directions[:, -RANK:]
        projection = factors / spread[:, None]

        earlier = self.prototypes[: len(self) if self.fits else 0]
        centres = _kmeans((rows - mean) @ projection, weights, roles, (earlier - mean) @ projection, seed)
        self.prototypes = centres @ factors.T * spread + mean
        pulls = projection @ centres.T
        self.nearest = NearestCentre(pulls, -mean @ pulls - (centres**2).sum(axis=1) / 2)

    def _place_of(self, rows: np.ndarray) -> np.ndarray:
        return self.nearest(rows)


def _kmeans(points: np.ndarray, weights: np.ndarray, k: int, earlier: np.ndarray, seed: int) -> np.ndarray:
    """Return at most `k` centres, warm-started from `earlier` unless a fresh start fits clearly better."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist
    from sklearn.cluster import KMeans  # takes a second to import, and read-only commands do not need it

    different = np.unique(points.round(6), axis=0)
    if len(different) <= k:
        return different

    def fit(start: Any) -> Any:
        kmeans = KMeans(k, init=start, n_init=1, max_iter=KMEANS_ROUNDS, random_state=seed)
        return kmeans.fit(points, sample_weight=weights)

    fresh = fit("k-means++")
    if not len(earlier):
        return fresh.cluster_centers_
    # If there are more centres than before, the extra ones start where the fresh fit put them.
    start = fresh.cluster_centers_.copy()
    replaced, by = linear_sum_assignment(cdist(start, earlier))
    start[replaced] = earlier[by]
    warm = fit(start)
    return (warm if warm.inertia_ < WORTH_A_FRESH_START * fresh.inertia_ else fresh).cluster_centers_

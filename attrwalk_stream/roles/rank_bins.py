"""The `bins` φ of the role2vec paper: logarithmic binning by rank. A role is a tuple of bins."""

import numpy as np

from attrwalk_stream.roles.phi import NearestCentre, Phi, Sample, distinct_rows


class BinsPhi(Phi):
    """The smallest share `delta` of the nodes gets bin 0, the same share of the rest bin 1, and so on."""

    SAVED = (*Phi.SAVED, "cuts", "nearest")

    def __init__(self, columns: int, delta: float) -> None:
        super().__init__(columns)
        self.delta = delta
        self.cuts = np.zeros((columns, 0))  # the largest value of each bin but the last, then infinity
        self.nearest = NearestCentre.only(columns)

    def binned(self, rows: np.ndarray) -> np.ndarray:
        bins = [np.searchsorted(cuts, column) for cuts, column in zip(self.cuts, rows.T, strict=True)]
        return np.column_stack(bins).astype(np.float32)

    def _fit(self, sample: Sample, roles: int, seed: int) -> None:
        cuts = [_cuts(column, sample.weights, self.delta) for column in sample.rows.T]
        self.cuts = np.array([[*some, *[np.inf] * (max(map(len, cuts)) - len(some))] for some in cuts])
        tuples, places, _ = distinct_rows(self.binned(sample.rows))
        kept = np.argsort(-np.bincount(places, sample.weights), kind="stable")[:roles]
        self.prototypes, self.nearest = sample.means_by(places)[kept], NearestCentre.among(tuples[kept])

    def _place_of(self, rows: np.ndarray) -> np.ndarray:
        tuples, places, _ = distinct_rows(self.binned(rows))
        return self.nearest(tuples)[places]


def _cuts(column: np.ndarray, weights: np.ndarray, delta: float) -> list[float]:
    """Return the largest value of each bin except the last. Equal values share a bin."""
    values, places = np.unique(column, return_inverse=True)
    running = np.cumsum(np.bincount(places, weights))
    cuts, binned = [], 0.0
    while (last := np.searchsorted(running, binned + max(int(delta * (running[-1] - binned)), 1))) < len(values) - 1:
        cuts.append(float(values[last]))
        binned = running[last]
    return cuts

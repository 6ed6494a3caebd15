"""Metrics of how well scores separate true events from negative samples. Tests check them against scikit-learn."""

import numpy as np


def _require_finite(*scores: np.ndarray) -> None:
    if not all(np.isfinite(part).all() for part in scores):
        raise ValueError("a score is not finite, so it cannot be ranked")


def average_precision(true: np.ndarray, false: np.ndarray) -> float:
    _require_finite(true, false)
    true, false = np.sort(true), np.sort(false)
    hits, misses = (len(scores) - np.searchsorted(scores, true) for scores in (true, false))
    return float(np.mean(hits / (hits + misses)))


def auc(true: np.ndarray, false: np.ndarray) -> float:
    _require_finite(true, false)
    false = np.sort(false)
    below = np.searchsorted(false, true, "left") + np.searchsorted(false, true, "right")
    return float(below.mean() / (2 * len(false)))


def ranks(true: np.ndarray, rivals: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return the rank of each true score among its negative samples, from 1. Ties get the average rank.

    `owners[i]` is the index of the true score that `rivals[i]` competes with.
    """
    _require_finite(true, rivals)
    ahead = (rivals > true[owners]) + 0.5 * (rivals == true[owners])
    return 1 + np.bincount(owners, ahead, minlength=len(true))

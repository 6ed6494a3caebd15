"""How well scores tell what happened from what did not. Tests hold these equal to scikit-learn's."""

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
    """The rank of each true score among the rivals that it owns, from 1. Ties take the middle."""
    _require_finite(true, rivals)
    ahead = (rivals > true[owners]) + 0.5 * (rivals == true[owners])
    return 1 + np.bincount(owners, ahead, minlength=len(true))

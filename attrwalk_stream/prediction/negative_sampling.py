"""Draws negative samples (pairs that are not linked), even when few exist."""

import logging
from collections.abc import Callable

import numpy as np

log = logging.getLogger(__name__)


def draw_non_links(
    pairs: int, usable: Callable[[np.ndarray], np.ndarray], count: int, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw distinct numbers below `pairs`, and return those that the filter `usable` keeps.

    Starts with `draws` numbers and draws more until at least `count` are usable or all have been tried.
    """
    while len(found := usable(rng.choice(pairs, min(draws, pairs), replace=False))) < count and draws < pairs:
        draws *= 4
    if 0 < len(found) < count:
        log.warning("%d pairs without a link were wanted, and there are only %d", count, len(found))
    return found

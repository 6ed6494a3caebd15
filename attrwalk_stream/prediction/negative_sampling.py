"""Draws pairs that are no links, however few of them there are."""

import logging
from collections.abc import Callable

import numpy as np

log = logging.getLogger(__name__)


def draw_non_links(
    pairs: int, usable: Callable[[np.ndarray], np.ndarray], count: int, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """What `usable` leaves of ever more distinct numbers below `pairs`, once that is `count` or all there are."""
    while len(found := usable(rng.choice(pairs, min(draws, pairs), replace=False))) < count and draws < pairs:
        draws *= 4
    if 0 < len(found) < count:
        log.warning("%d pairs without a link were wanted, and there are only %d", count, len(found))
    return found

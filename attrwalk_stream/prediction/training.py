"""Trains a scorer on the examples, and lets it take over only if it is no worse on the newest of them."""

from collections.abc import Callable, Sequence

import numpy as np

from attrwalk_stream.prediction.examples import EVENT, SLOTS, Draws
from attrwalk_stream.prediction.losses import Loss, derivatives
from attrwalk_stream.prediction.scorer import FEATURES, Scorer

MIN_EXAMPLES = 200
HELD_OUT_SHARE, MOST_HELD_OUT = 0.08, 600
WITHOUT_OFFSETS_EVERY = 6
"""One example in so many hides its offsets, so that the trees also serve another network, which has none."""


def challenge(
    current: Scorer, features: np.ndarray, draws: Draws, seed: int, names: Sequence[str] = FEATURES
) -> Callable[[int], Scorer]:
    """Return a function that trains a new scorer, and returns the better of that and `current`.

    The function takes a number of threads, and can run in the background. `features` describes the pairs of examples,
    oldest first, in columns `names`. It becomes the function's own.
    """

    def winner(threads: int) -> Scorer:
        loss, count = Loss.of(features, draws), len(draws.choices)
        kept = count - min(int(HELD_OUT_SHARE * count), MOST_HELD_OUT)
        taught, (gradients, hessians) = Loss._make(terms[:kept] for terms in loss), np.empty((2, kept, SLOTS))
        offsets = [column for column, name in enumerate(names) if name.startswith("offset_")]
        features.reshape(count, SLOTS, -1)[:kept:WITHOUT_OFFSETS_EVERY, :, offsets] = np.nan

        def objective(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
            derivatives(taught, scores.reshape(-1, SLOTS), gradients, hessians)
            return gradients.ravel(), hessians.ravel()

        def held_out_loss(scorer: Scorer) -> float:
            return loss.of_ranking(scorer.choices(features[SLOTS * kept :]), slice(kept, None))

        happened, weights = np.tile(np.arange(SLOTS) == EVENT, kept), taught.timing_weights * taught.importance[:, None]
        challenger = Scorer.trained(
            features[: SLOTS * kept], names, objective, happened, weights.ravel(), seed, threads
        )
        return current if current.is_trained and held_out_loss(current) < held_out_loss(challenger) else challenger

    return winner

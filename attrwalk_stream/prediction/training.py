"""Trains a scorer on the examples, and lets it take over only if it is no worse on the newest of them."""

from collections.abc import Sequence

import numpy as np

from attrwalk_stream.prediction.examples import Examples, Origin
from attrwalk_stream.prediction.scorer import FEATURES, Scorer

MIN_EVENTS = 200
"""Events that must have become examples before trees are trained."""
HELD_OUT_SHARE = 0.05
EARLIER_PAIR_WEIGHTS = (0.0015, 0.08)
FEW_AND_MANY_PARTNERS = (2, 14)
"""Earlier pairs teach the scorer that links go stale. Where the source has few partners they would also
teach it, wrongly, that a quiet source prefers strangers to those, so there they weigh next to nothing."""


def example_weights(examples: Examples) -> np.ndarray:
    earlier = np.interp(examples.pairs.column("src_out_degree"), FEW_AND_MANY_PARTNERS, EARLIER_PAIR_WEIGHTS)
    return np.choose(examples.origins.array, [1.0, 0.5, earlier])


def challenged(
    current: Scorer | None, features: np.ndarray, examples: Examples, seed: int, names: Sequence[str] = FEATURES
) -> Scorer:
    """The better of `current` and a new scorer. `features` has a row for each example, and `names` as columns."""
    from sklearn.metrics import average_precision_score

    happened, weights = examples.origins.array == Origin.EVENT, example_weights(examples)
    newest = examples.latest(int(HELD_OUT_SHARE * len(examples)))
    for_training = weights.copy()
    for_training[newest] = 0  # leaves them out without a copy of the features
    challenger = Scorer.trained(features, happened, for_training, seed, names)
    if current is None:
        return challenger

    def precision(scorer: Scorer) -> float:
        return average_precision_score(happened[newest], scorer(features[newest]), sample_weight=weights[newest])

    return challenger if precision(challenger) >= precision(current) else current

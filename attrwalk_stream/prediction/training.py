"""Trains a scorer on the examples, and lets it take over only if it is no worse on the newest of them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from attrwalk_stream.numeric.kernels import kernel
from attrwalk_stream.prediction.examples import EARLIER, EVENT, PARTNER, SLOTS, Examples
from attrwalk_stream.prediction.scorer import FEATURES, Scorer

MIN_EXAMPLES = 200
HELD_OUT_SHARE = 0.04
RANKING_WEIGHT = 0.3
EARLIER_WEIGHTS, PARTNERS_PER_SOURCE, SHARES_OF_NEW_PAIRS = (0.0, 0.1), (3, 9), (0.4, 0.7)
"""Earlier pairs, as negative samples, teach the choice trees that links go stale. Their weight falls to zero where
sources keep to a few partners each, because there they would wrongly teach that a quiet source prefers new nodes."""
LEAST_EARLIER_WEIGHT_IN_TIMING = 0.01


class Loss(NamedTuple):
    """The terms of the training loss, each shaped [example, SLOTS]."""

    weights: np.ndarray  # in the logistic loss of whether a pair happened
    draw_odds: np.ndarray  # in the softmax over the source's destinations: how readily each is drawn, or infinity


@kernel
def _derivatives(loss: Loss, scores: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
    for example in range(len(scores)):
        total = 0.0
        for slot in range(SLOTS):
            gradients[example, slot] = math.exp(min(scores[example, slot], 50.0))
            total += gradients[example, slot] / loss.draw_odds[example, slot]
        for slot in range(SLOTS):
            odds, weight, happened = gradients[example, slot], loss.weights[example, slot], slot == EVENT
            chance, chosen = odds / (1 + odds), odds / loss.draw_odds[example, slot] / total
            ranking = RANKING_WEIGHT * loss.weights[example, EVENT]
            gradients[example, slot] = weight * (chance - happened) + ranking * (chosen - happened)
            hessians[example, slot] = weight * chance * (1 - chance) + ranking * chosen * (1 - chosen)


def _weights(examples: Examples, earlier: float) -> np.ndarray:
    weights = examples.is_false.array * np.array([0, 0.5, 0.5, 0, earlier])
    weights[:, EVENT] = 1
    return weights


def _draw_odds(examples: Examples) -> np.ndarray:
    """Return each pair's relative odds of being drawn.

    Dividing by them corrects the bias of drawing one negative sample from the source's own partners.
    """
    partners = examples.column("src_recent_partners")[:, [EVENT]]
    is_partner = ~np.isnan(examples.column("forward_partner_rank"))
    odds = 2 + is_partner * examples.choices.array[:, None] / np.maximum(partners, 1)
    odds[partners[:, 0] == 0, PARTNER] = odds[:, EARLIER] = np.inf
    return odds.astype(np.float64)


def _earlier_weight(examples: Examples) -> float:
    # Pairs were drawn, not sources, so the plain mean would favour sources with many partners.
    partners = 1 / np.mean(1 / np.maximum(examples.column("src_out_degree")[:, EARLIER], 1))
    new_pairs = np.mean(examples.column("forward_count")[:, EVENT] == 0)
    by_partners = np.interp(partners, PARTNERS_PER_SOURCE, EARLIER_WEIGHTS)
    return float(max(by_partners, np.interp(new_pairs, SHARES_OF_NEW_PAIRS, EARLIER_WEIGHTS)))


def challenge(
    current: Scorer, features: np.ndarray, examples: Examples, seed: int, names: Sequence[str] = FEATURES
) -> Callable[[int], Scorer]:
    """Return a function that trains a new scorer, and returns the better of that and `current`.

    The function takes a number of threads. It does not read `examples`, so it can run in the background. `features`
    describes `examples.pairs`, in columns `names`.
    """
    from sklearn.metrics import average_precision_score

    earlier = _earlier_weight(examples)
    loss = Loss(_weights(examples, earlier), _draw_odds(examples))
    timing_weights = _weights(examples, max(earlier, LEAST_EARLIER_WEIGHT_IN_TIMING))
    newest = examples.latest(int(HELD_OUT_SHARE * len(examples)))
    held_out_weights = timing_weights[newest].ravel()
    loss.weights[newest] = timing_weights[newest] = 0  # leaves them out without a copy of the features
    gradients, hessians = np.empty((2, len(examples), SLOTS))

    def objective(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        _derivatives(loss, scores.reshape(-1, SLOTS), gradients, hessians)
        return gradients.ravel(), hessians.ravel()

    happened = np.tile(np.arange(SLOTS) == EVENT, len(examples))

    def precision(scorer: Scorer) -> float:
        rows = (SLOTS * newest[:, None] + np.arange(SLOTS)).ravel()
        return average_precision_score(happened[rows], scorer(features[rows]), sample_weight=held_out_weights)

    def winner(threads: int) -> Scorer:
        challenger = Scorer.trained(features, names, objective, happened, timing_weights.ravel(), seed, threads)
        return current if current.is_trained and precision(current) > precision(challenger) else challenger

    return winner

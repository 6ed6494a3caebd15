"""What the scorer is trained to do: rank an event above its negative samples, and tell that it happened."""

import math
from typing import NamedTuple

import numpy as np

from attrwalk_stream.numeric.kernels import kernel
from attrwalk_stream.prediction.examples import EARLIER, EVENT, PROPOSED, SLOTS, Draws
from attrwalk_stream.prediction.features import HISTORY_FEATURES
from attrwalk_stream.prediction.proposals import A_FOLLOWER, A_PARTNER, A_RECENT_DESTINATION

RANKING_WEIGHT = 0.6
CROWD_DISCOUNT = 0.75
"""Each of n events with the same destination and time weighs n to the minus this power, since they teach the same."""
EARLIER_WEIGHTS, PARTNERS_PER_SOURCE, SHARES_OF_NEW_PAIRS = (0.0, 0.1), (3, 9), (0.4, 0.7)
"""Earlier pairs, as negative samples, teach the choice trees that links go stale. Their weight falls to zero where
sources keep to a few partners each, because there they would wrongly teach that a quiet source prefers new nodes."""
EARLIER_FACTOR_IN_TIMING, LEAST_EARLIER_WEIGHT_IN_TIMING = 3.5, 0.01


class Loss(NamedTuple):
    """The terms of the training loss."""

    importance: np.ndarray  # by example
    weights: np.ndarray  # [example, SLOTS]: in the logistic loss of whether a pair happened
    timing_weights: np.ndarray  # the same for the timing trees
    stands_for: np.ndarray  # [example, SLOTS]: how many of the source's destinations each stands for in the softmax

    @staticmethod
    def of(features: np.ndarray, draws: Draws) -> Loss:
        """`features` has `SLOTS` rows for each of the examples that `draws` describes."""
        features = features.reshape(len(draws.choices), SLOTS, -1)
        _, crowd, sizes = np.unique(draws.crowds, return_inverse=True, return_counts=True)
        earlier = _earlier_weight(features)
        in_timing = max(EARLIER_FACTOR_IN_TIMING * earlier, LEAST_EARLIER_WEIGHT_IN_TIMING)
        weights = _weights(draws, earlier), _weights(draws, in_timing)
        # An event's repeats at the same time are no examples, so it weighs more if its pair tends to have some.
        repeats = np.fmax(_column(features, "forward_burst")[:, EVENT], 1)
        return Loss(np.sqrt(repeats) * sizes[crowd] ** -CROWD_DISCOUNT, *weights, _stands_for(features, draws))

    def of_ranking(self, scores: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        """Return the mean of −log(the chance of the true destination), given the choice scores of these examples."""
        odds = np.exp(scores.reshape(-1, SLOTS).clip(-50, 50)) * self.stands_for[rows]
        return float(np.average(-np.log(odds[:, EVENT] / odds.sum(axis=1)), weights=self.importance[rows]))


@kernel
def derivatives(loss: Loss, scores: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
    for example in range(len(scores)):
        total = 0.0
        for slot in range(SLOTS):
            gradients[example, slot] = math.exp(min(scores[example, slot], 50.0))
            total += gradients[example, slot] * loss.stands_for[example, slot]
        ranking = RANKING_WEIGHT * loss.importance[example]
        for slot in range(SLOTS):
            odds, weight = gradients[example, slot], loss.weights[example, slot] * loss.importance[example]
            chance, chosen, happened = odds / (1 + odds), odds * loss.stands_for[example, slot] / total, slot == EVENT
            gradients[example, slot] = weight * (chance - happened) + ranking * (chosen - happened)
            hessians[example, slot] = weight * chance * (1 - chance) + ranking * chosen * (1 - chosen)


def _column(features: np.ndarray, name: str) -> np.ndarray:
    return features[:, :, HISTORY_FEATURES.index(name)]


def _weights(draws: Draws, earlier: float) -> np.ndarray:
    by_slot = np.full(SLOTS, 0.5)
    by_slot[list(PROPOSED)], by_slot[EARLIER] = 0, earlier
    weights = draws.is_false * by_slot
    weights[:, EVENT] = 1
    return weights


def _stands_for(features: np.ndarray, draws: Draws) -> np.ndarray:
    """Return the inverse of how often each pair's destination is drawn for its example, by all slots together.

    Weighing by it makes the softmax over the samples estimate the one over all destinations.
    """
    is_partner = ~np.isnan(_column(features, "forward_partner_rank"))
    chances = {
        A_PARTNER: is_partner / np.fmax(_column(features, "src_recent_partners"), 1),
        A_RECENT_DESTINATION: np.nan_to_num(_column(features, "dst_recent_share")),
        A_FOLLOWER: np.nan_to_num(_column(features, "sequence_chance")),
    }
    drawn = sum(draws.is_false[:, [slot]] * chances[way] for slot, way in PROPOSED.items())
    stands_for = 1 / (drawn + 2 / np.maximum(draws.choices[:, None], 1))
    stands_for[:, list(PROPOSED)] *= ~np.isnan(_column(features, "dst_age")[:, list(PROPOSED)])  # else none was found
    stands_for[:, EARLIER] = 0  # it has another source
    return stands_for


def _earlier_weight(features: np.ndarray) -> float:
    # Pairs were drawn, not sources, so the plain mean would favour sources with many partners.
    partners = 1 / np.mean(1 / np.maximum(_column(features, "src_out_degree")[:, EARLIER], 1))
    new_pairs = np.mean(_column(features, "forward_count")[:, EVENT] == 0)
    by_partners = np.interp(partners, PARTNERS_PER_SOURCE, EARLIER_WEIGHTS)
    return float(max(by_partners, np.interp(new_pairs, SHARES_OF_NEW_PAIRS, EARLIER_WEIGHTS)))

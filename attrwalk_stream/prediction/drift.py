"""Notices when the scorer has become worse on the newest examples than it has been."""

import math

from attrwalk_stream.numeric.state import Stateful
from attrwalk_stream.prediction.examples import Examples
from attrwalk_stream.prediction.losses import Loss
from attrwalk_stream.prediction.model import Model

EVENTS_BETWEEN_CHECKS, EXAMPLES_CHECKED = 16_384, 1_500
TOLERATED_RISE = 0.15
"""In nats of the ranking loss."""


class DriftWatch(Stateful):
    SAVED = ("lowest_loss", "next_check")

    def __init__(self) -> None:
        self.lowest_loss, self.next_check = math.inf, 0

    def start_anew(self, position: int) -> None:
        """Forget the earlier losses. The next check sets the level, once there are examples that no scorer has seen."""
        self.lowest_loss, self.next_check = math.inf, position + EVENTS_BETWEEN_CHECKS

    def has_drifted(self, model: Model, examples: Examples, position: int) -> bool:
        if position < self.next_check or not model.scorer.is_trained or len(examples) < EXAMPLES_CHECKED:
            return False
        features = model.features_of(examples, rows := examples.latest(EXAMPLES_CHECKED))
        loss = Loss.of(features, examples.draws(rows)).of_ranking(model.scorer.choices(features))
        self.lowest_loss, self.next_check = min(self.lowest_loss, loss), position + EVENTS_BETWEEN_CHECKS
        return loss > self.lowest_loss + TOLERATED_RISE

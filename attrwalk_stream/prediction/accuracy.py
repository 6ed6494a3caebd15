"""Live accuracy: a sample of events is scored by the model and by a baseline before the events are applied."""

from typing import Any

import numpy as np

from attrwalk_stream.numeric.state import Stateful
from attrwalk_stream.prediction.features import PairFeatures
from attrwalk_stream.prediction.metrics import average_precision, ranks
from attrwalk_stream.prediction.model import Model

RECENT_TESTS, ENOUGH_TESTS, KEPT_READINGS = 1_000, 20, 10_000
RECENT_READINGS = 100
JUDGES = ("", "baseline_")
TEST = np.dtype([(name, np.float64, len(JUDGES)) for name in ("true", "first_rival", "rank")])
MEASURES = [f"{judge}{metric}" for judge in JUDGES for metric in ("ap", "mrr")]
READING = np.dtype([("events", np.int64), ("ts", np.int64), *((name, np.float64) for name in MEASURES)])


def model_and_baseline(model: Model, pairs: PairFeatures) -> np.ndarray:
    """Return each pair's score from the model and from the baseline, as two columns.

    The baseline ranks by recency: the source's latest partners first, then the nodes that last received an event.
    """
    pair, node = (1 / (2 + pairs.column(f"{part}_events_since").astype(float)) for part in ("forward", "dst_received"))
    return np.column_stack([model.score(pairs), np.where(np.isnan(pair), np.nan_to_num(node), 1 + pair)])


class LiveAccuracy(Stateful):
    SAVED = ("tests", "readings")

    def __init__(self) -> None:
        self.tests = np.zeros(0, TEST)
        self.readings = np.zeros(0, READING)

    def add(self, scores: np.ndarray, is_false: np.ndarray) -> None:
        """Record test results. `scores` is shaped [query, JUDGES], with each event followed by its negative samples.

        Only the negative samples that are flagged in `is_false` count.
        """
        has_rival = is_false.any(axis=1)
        scores, is_false = scores.reshape(*is_false.shape, len(JUDGES))[has_rival], is_false[has_rival]
        tests = np.zeros(len(scores), TEST)
        tests["true"], tests["first_rival"] = scores[:, 0], scores[np.arange(len(scores)), is_false.argmax(axis=1)]
        for judge in range(len(JUDGES)):
            tests["rank"][:, judge] = ranks(scores[:, 0, judge], scores[is_false][:, judge], is_false.nonzero()[0])
        self.tests = np.concatenate([self.tests, tests])[-RECENT_TESTS:]

    def current(self) -> dict[str, Any] | None:
        if len(self.tests) < ENOUGH_TESTS:
            return None
        measures: dict[str, Any] = {}
        for column, judge in enumerate(JUDGES):
            true, first_rival, rank = (self.tests[name][:, column] for name in ("true", "first_rival", "rank"))
            measures |= {f"{judge}ap": average_precision(true, first_rival), f"{judge}mrr": float(np.mean(1 / rank))}
        measures["best_recent_ap"] = float(self.readings["ap"][-RECENT_READINGS:].max(initial=measures["ap"]))
        return measures | {"baseline": "recency", "sampled_events": len(self.tests)}

    def take_reading(self, events: int, ts: int) -> None:
        if measures := self.current():
            reading = np.array([(events, ts, *(measures[name] for name in MEASURES))], READING)
            self.readings = np.concatenate([self.readings, reading])[-KEPT_READINGS:]

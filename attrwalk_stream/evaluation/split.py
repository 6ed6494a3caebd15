"""Splits a stream by time into training, validation and test parts."""

from dataclasses import dataclass

import numpy as np

from attrwalk_stream.errors import InputError
from attrwalk_stream.runtime.event_stream import Stream

CUTS = (0.70, 0.85)
WITHHELD_SHARE = 0.1
MIN_EVENTS, MIN_TESTS = 400, 20


@dataclass(frozen=True)
class Split:
    """The boundaries of a split, as indices into the stream's events."""

    train_stop: int
    start: int  # of the evaluated part: the test or the validation part
    stop: int
    tests: np.ndarray  # the adds in it

    @staticmethod
    def of(stream: Stream, on_validation: bool) -> Split:
        times = stream.events.ts[stream.adds]
        if len(times) < MIN_EVENTS:
            raise InputError(f"{stream.name} has {len(times)} events, and an evaluation needs at least {MIN_EVENTS}")
        if times[0] == times[-1]:
            raise InputError(f"all events of {stream.name} have the same timestamp, so there is no future to predict")
        cuts = np.searchsorted(stream.events.ts, np.quantile(times, CUTS, method="lower"), "right").tolist()
        start, stop = cuts if on_validation else (cuts[1], stream.events.size)
        tests = stream.adds[(stream.adds >= start) & (stream.adds < stop)]
        if len(tests) < MIN_TESTS:
            raise InputError(
                f"{stream.name} has only {len(np.unique(times)):,} distinct timestamps, and a split at "
                f"{CUTS[0]:.0%} and {CUTS[1]:.0%} of them leaves {len(tests)} events to test; {MIN_TESTS} are needed"
            )
        return Split(cuts[0], start, stop, tests)

    def are_new_pairs(self, stream: Stream) -> np.ndarray:
        """Return a mask of the test events whose pair has no event with an earlier timestamp."""
        adds, tests = stream.events.take(stream.adds), stream.events.take(self.tests)
        keys, first = np.unique(stream.pair_keys(adds.src, adds.dst), return_index=True)
        return adds.ts[first[np.searchsorted(keys, stream.pair_keys(tests.src, tests.dst))]] == tests.ts

    def training(self, stream: Stream, rng: np.random.Generator) -> np.ndarray:
        """Return the indices of the training events: those before the first cut that involve no withheld node.

        The withheld nodes are a random sample of those that are active after the cut.
        """
        events = stream.events
        later = stream.adds[stream.adds >= self.train_stop]
        active = np.unique([events.src[later], events.dst[later]])
        withheld = rng.choice(active, min(int(WITHHELD_SHARE * len(stream.nodes)), len(active)), replace=False)
        early = events.between(0, self.train_stop)
        return np.flatnonzero(~np.isin(early.src, withheld) & ~np.isin(early.dst, withheld))

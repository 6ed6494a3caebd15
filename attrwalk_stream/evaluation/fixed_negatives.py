"""The Temporal Graph Benchmark's fixed negative samples: for each event, the destinations to rank it against."""

from pathlib import Path

import numpy as np

from attrwalk_stream.errors import InputError
from attrwalk_stream.evaluation.negatives import Pairs
from attrwalk_stream.evaluation.numeric_pickle import read_numeric_pickle
from attrwalk_stream.runtime.event_stream import Stream


class FixedRivals:
    """Reads a pickled dict from (src, dst, ts) to an array of destinations, which must cover the events `tests`."""

    def __init__(self, path: Path, stream: Stream, tests: np.ndarray) -> None:
        self._src, self._by_event = stream.events.src, dict[int, np.ndarray]()
        listed, ids, kinds = _read(path, stream.clock.ticks_per_number), stream.nodes.ids, stream.frame.kinds.tolist()
        numbers = {(ids[number], kinds[number]): number for number in stream.nodes.numbers.tolist()}
        events = stream.events.take(tests)
        for event, src, dst, ts in zip(*(c.tolist() for c in (tests, events.src, events.dst, events.ts)), strict=True):
            rivals = listed.get((ids[src], ids[dst], ts))
            if rivals is None or not len(rivals):
                raise InputError(
                    f"{path.name} has no negatives for the event {ids[src]} → {ids[dst]} at {stream.clock.text(ts)}; "
                    "it must be for this split, with the same ids and times as the events"
                )
            try:
                self._by_event[event] = np.array([numbers[str(node), kinds[dst]] for node in rivals.tolist()], np.int32)
            except KeyError as error:
                raise InputError(f"{path.name} names {error.args[0][0]}, which is not in {stream.name}") from None

    def of(self, tests: np.ndarray, rng: np.random.Generator) -> Pairs:
        found = [self._by_event[event] for event in tests.tolist()]
        owners = tests.repeat([len(nodes) for nodes in found])
        return Pairs(self._src[owners], np.concatenate(found), owners)


def _read(path: Path, ticks_per_number: int) -> dict[tuple[str, str, int], np.ndarray]:
    content = read_numeric_pickle(path)
    try:
        return {
            (str(int(src)), str(int(dst)), _ticks(ts, ticks_per_number)): np.asarray(rivals, np.int64).ravel()
            for (src, dst, ts), rivals in content.items()
        }
    except AttributeError, TypeError, ValueError, OverflowError:
        raise InputError(f"{path.name} must hold a dict from (src, dst, ts) to an array, all of numbers") from None


def _ticks(ts: float, ticks_per_number: int) -> int:
    """Convert a time as the clock does: its whole part exactly, and its fraction to six places."""
    whole, fraction = divmod(ts, 1)
    return int(whole) * ticks_per_number + round(round(fraction, 6) * ticks_per_number)

"""The Temporal Graph Benchmark's fixed negative samples: for each event, the destinations to rank it against."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from attrwalk_stream.errors import InputError
from attrwalk_stream.evaluation.negatives import Pairs
from attrwalk_stream.evaluation.numeric_pickle import read_numeric_pickle
from attrwalk_stream.runtime.event_stream import Stream

INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class FixedRivals:
    """Reads a pickled dict from (src, dst, ts) to an array of destinations, which must cover the events `tests`."""

    def __init__(self, path: Path, stream: Stream, tests: np.ndarray) -> None:
        self._src, self._by_event = stream.events.src, dict[int, np.ndarray]()
        listed, ids, kinds = _read(path, stream.clock.ticks_per_number), stream.nodes.ids, stream.frame.kinds
        events = stream.events.take(tests)
        by_kind = {kind: _numbered_nodes(stream, kind) for kind in np.unique(kinds[events.dst]).tolist()}
        for event, src, dst, ts in zip(*(c.tolist() for c in (tests, events.src, events.dst, events.ts)), strict=True):
            rivals = listed.get((ids[src], ids[dst], ts))
            if rivals is None or not len(rivals):
                raise InputError(
                    f"{path.name} has no negatives for the event {ids[src]} → {ids[dst]} at {stream.clock.text(ts)}; "
                    "it must be for this split, with the same ids and times as the events"
                )
            known, numbers = by_kind[kinds[dst]]
            places = known.get_indexer(rivals)
            if (places < 0).any():
                raise InputError(f"{path.name} names {rivals[places < 0][0]}, which is not in {stream.name}")
            self._by_event[event] = numbers[places]

    def of(self, tests: np.ndarray, rng: np.random.Generator) -> Pairs:
        found = [self._by_event[event] for event in tests.tolist()]
        owners = tests.repeat([len(nodes) for nodes in found])
        return Pairs(self._src[owners], np.concatenate(found), owners)


def _numbered_nodes(stream: Stream, kind: int) -> tuple[pd.Index, np.ndarray]:
    """Return the ids of one kind that are plain integers, and the numbers of their nodes."""
    ids, nodes = stream.nodes.ids, stream.nodes.numbers
    numbers = [node for node in nodes[stream.frame.kinds[nodes] == kind].tolist() if INTEGER.fullmatch(ids[node])]
    return pd.Index([int(ids[node]) for node in numbers], np.int64), np.array(numbers, np.int32)


def _read(path: Path, ticks_per_number: int) -> dict[tuple[str, str, int], np.ndarray]:
    content = read_numeric_pickle(path)
    try:
        return {
            (_id(src), _id(dst), _ticks(ts, ticks_per_number)): _integers(rivals)
            for (src, dst, ts), rivals in content.items()
        }
    except AttributeError, TypeError, ValueError, OverflowError:
        raise InputError(
            f"{path.name} must hold a dict from (src, dst, ts) to an array, with whole numbers as ids"
        ) from None


def _id(value: float) -> str:
    if value != int(value):
        raise ValueError(value)
    return str(int(value))


def _integers(values: object) -> np.ndarray:
    """Convert ids to int64. They may be whole floats, as the benchmark's loaders make them."""
    with np.errstate(invalid="ignore"):
        return np.asarray(values).ravel().astype(np.int64, casting="same_value", copy=False)


def _ticks(ts: float, ticks_per_number: int) -> int:
    """Convert a time as the clock does: its whole part exactly, and its fraction to six places."""
    whole, fraction = divmod(ts, 1)
    return int(whole) * ticks_per_number + round(round(fraction, 6) * ticks_per_number)

"""Negative samples: the pairs that each test event is compared with."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from attrwalk_stream.errors import InputError
from attrwalk_stream.evaluation.split import Split
from attrwalk_stream.numeric.arrays import first_appearances
from attrwalk_stream.numeric.hash_index import halves
from attrwalk_stream.prediction.negative_sampling import draw_non_links
from attrwalk_stream.runtime.event_stream import Stream

BATCH = 200
MOST_CANDIDATES = 1_000


class Pairs(NamedTuple):
    src: np.ndarray
    dst: np.ndarray
    events: np.ndarray  # the test event that each pair is compared with, which also gives its time


def batches(count: int) -> Iterator[slice]:
    return (slice(start, start + BATCH) for start in range(0, count, BATCH))


def _destinations_by_kind(stream: Stream, among: np.ndarray) -> dict[int, np.ndarray]:
    nodes = stream.ends_of(among, "dst")
    kinds = stream.frame.kinds[nodes]
    return {kind: nodes[kinds == kind] for kind in np.unique(kinds).tolist()}


def random_negatives(stream: Stream, tests: np.ndarray, among: np.ndarray, rng: np.random.Generator) -> Pairs:
    """Pair each test event's source with a random destination of the events `among`. The pair may be a true one."""
    dst = stream.events.dst[tests]
    kinds = stream.frame.kinds[dst]
    for kind, nodes in _destinations_by_kind(stream, among).items():
        dst[kinds == kind] = rng.choice(nodes, (kinds == kind).sum())
    return Pairs(stream.events.src[tests], dst, tests)


def non_links(
    stream: Stream,
    sources: np.ndarray,
    destinations: np.ndarray,
    present: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the keys of up to `count` distinct pairs that are neither self-loops nor in `present`."""

    def usable(drawn: np.ndarray) -> np.ndarray:
        src, dst = sources[drawn // len(destinations)], destinations[drawn % len(destinations)]
        return np.setdiff1d(stream.pair_keys(src, dst)[src != dst], present)

    found = draw_non_links(len(sources) * len(destinations), usable, count, max(4 * (count + len(present)), 1_000), rng)
    if not len(found):
        raise InputError(
            f"{stream.name} is so dense that all pairs occur in one batch, so there is no negative to draw"
        )
    return rng.permutation(found)[:count]


def earlier_negatives(stream: Stream, split: Split, rng: np.random.Generator, *, inductive: bool) -> Pairs:
    """Return historical negatives: pairs seen up to a batch's start that do not occur during it.

    If `inductive`, use only pairs first seen in the evaluated split. Random non-links make up any shortfall.
    """
    events, adds = stream.events, stream.adds
    keys, times = stream.pair_keys(events.src[adds], events.dst[adds]), events.ts[adds]
    first = first_appearances(keys)
    first = first[adds[first] >= split.start] if inductive else first
    ends, kinds = [stream.ends_of(adds, end) for end in ("src", "dst")], stream.frame.kinds
    drawn = []
    for batch in batches(len(split.tests)):
        batch_times = events.ts[split.tests[batch]]
        during = keys[np.searchsorted(times, batch_times[0]) : np.searchsorted(times, batch_times[-1], "right")]
        seen, wanted = np.searchsorted(times[first], batch_times[0], "right"), len(batch_times)
        some = keys[first[rng.choice(seen, min(seen, wanted + len(during)), replace=False)]]
        some = some[~np.isin(some, during)][:wanted]
        unmatched = split.tests[batch][len(some) :]
        links = np.column_stack([kinds[events.src[unmatched]], kinds[events.dst[unmatched]]])
        filled = np.zeros(len(unmatched), np.int64)
        for link in np.unique(links, axis=0):
            rows = (links == link).all(axis=1)
            sources, destinations = (nodes[kinds[nodes] == kind] for nodes, kind in zip(ends, link, strict=True))
            filled[rows] = np.resize(non_links(stream, sources, destinations, during, rows.sum(), rng), rows.sum())
        drawn += [some, filled]
    return Pairs(*halves(np.concatenate(drawn)), split.tests)


class Rivals:
    """Draws the candidate destinations that an event's true destination is ranked against."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._destinations = stream, _destinations_by_kind(stream, stream.adds)

    def of(self, tests: np.ndarray, rng: np.random.Generator) -> Pairs:
        events, found = self._stream.events, []
        for event in tests.tolist():
            nodes = self._destinations[self._stream.frame.kinds[events.dst[event]]]
            if len(nodes) > MOST_CANDIDATES:
                nodes = rng.choice(nodes, MOST_CANDIDATES, replace=False)
            ts, src = events.ts[event], events.src[event]
            same = events.between(np.searchsorted(events.ts, ts), np.searchsorted(events.ts, ts, "right"))
            true = same.dst[(same.src == src) & same.is_add]
            if self._stream.settings.undirected:
                true = np.append(true, same.src[(same.dst == src) & same.is_add])
            found.append(nodes[~np.isin(nodes, true)])
        owners = tests.repeat([len(nodes) for nodes in found])
        return Pairs(events.src[owners], np.concatenate(found), owners)

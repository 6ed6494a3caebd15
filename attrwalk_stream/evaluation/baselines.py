"""Predictors that learn nothing. They read only adds, and know nothing of deletes or windows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from attrwalk_stream.evaluation.negatives import BATCH, Pairs
from attrwalk_stream.evaluation.split import Split
from attrwalk_stream.numeric.kernels import kernel, wide
from attrwalk_stream.runtime.event_stream import Stream

EDGEBANK_MEMORIES = ("unlimited", "time window", "repeat interval", "repeat threshold")
HEURISTICS = ("recency", "popularity", "adamic_adar")
BASELINES = (*(f"edgebank ({memory})" for memory in EDGEBANK_MEMORIES), *HEURISTICS)
WINDOW_SHARE = 0.15


class Occurrences:
    """An index of the positions at which each key occurs in a sequence."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self.numbers = np.unique(keys, return_inverse=True)
        self._span = len(keys) + 1
        self._sorted = np.sort(self.numbers * self._span + np.arange(len(keys)))
        self._starts = np.searchsorted(self._sorted, np.arange(len(self.keys)) * self._span)

    def before(self, keys: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how often each key occurs before its stop, and its last position there, or -1."""
        numbers = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        ends = np.searchsorted(self._sorted, numbers * self._span + stops)
        counts = np.where(self.keys[numbers] == keys, ends - self._starts[numbers], 0)
        return counts, np.where(counts > 0, self._sorted[ends - 1] % self._span, -1)


class Neighbours(NamedTuple):
    """Each node's neighbours in the undirected graph, in the order in which they came."""

    starts: np.ndarray
    nodes: np.ndarray
    since: np.ndarray


@kernel
def _end_of(graph: Neighbours, node: int, stop: int) -> int:
    low, high = graph.starts[node], graph.starts[node + 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if graph.since[middle] < stop else (low, middle)
    return low


@kernel
def _weigh_neighbours(graph: Neighbours, node: int, stop: int, scale: float, weights: np.ndarray) -> None:
    for entry in range(graph.starts[node], _end_of(graph, node, stop)):
        degree = _end_of(graph, wide(graph.nodes[entry]), stop) - graph.starts[graph.nodes[entry]]
        weights[graph.nodes[entry]] = scale / math.log(degree) if degree > 1 else 0.0


@kernel
def _adamic_adar(graph: Neighbours, pairs: Pairs, stops: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    for i in range(len(stops)):
        src, dst = wide(pairs.src[i]), wide(pairs.dst[i])
        if i == 0 or pairs.src[i - 1] != src or stops[i - 1] != stops[i]:
            _weigh_neighbours(graph, src, stops[i], 1.0, weights)
        for entry in range(graph.starts[dst], _end_of(graph, dst, stops[i]) if dst != src else 0):
            scores[i] += weights[graph.nodes[entry]]
        if i + 1 == len(stops) or pairs.src[i + 1] != src or stops[i + 1] != stops[i]:
            _weigh_neighbours(graph, src, stops[i], 0.0, weights)


class EdgeBank:
    """The EdgeBank baseline as published: it never sees withheld events, and updates its memory once per test batch."""

    def __init__(self, stream: Stream, split: Split, training: np.ndarray) -> None:
        seen = np.intersect1d(np.append(training, np.arange(split.train_stop, split.stop)), stream.adds)
        events = stream.events.take(seen)
        self._stream, self._tests, self._first_test = stream, split.tests, int(np.searchsorted(seen, split.tests[0]))
        self._pairs = Occurrences(stream.pair_keys(events.src, events.dst))
        self._times = (events.ts - events.ts[0]).astype(float)
        self._thresholds = np.array(list(self._by_batch()))

    def score(self, pairs: Pairs) -> np.ndarray:
        """Return scores by [pair, EDGEBANK_MEMORIES]."""
        batch = np.searchsorted(self._tests, pairs.events) // BATCH
        count, last = self._pairs.before(self._stream.pair_keys(pairs.src, pairs.dst), self._first_test + batch * BATCH)
        window_start, interval_start, mean_count = self._thresholds[batch].T
        last_time = np.where(count > 0, self._times[last], -np.inf)
        return np.column_stack([count > 0, last_time >= window_start, last_time >= interval_start, count >= mean_count])

    def _by_batch(self) -> Iterator[tuple[float, float, float]]:
        numbers, times = self._pairs.numbers, self._times
        first = times[np.unique(numbers, return_index=True)[1]]
        counts, last = np.zeros(len(first)), first.copy()
        done, pairs, intervals = 0, 0, 0.0
        for stop in range(self._first_test, self._first_test + len(self._tests), BATCH):
            touched, more = np.unique(numbers[done:stop], return_counts=True)
            pairs += int((counts[touched] == 0).sum())
            intervals -= ((last[touched] - first[touched]) / np.maximum(counts[touched] - 1, 1)).sum()
            counts[touched] += more
            np.maximum.at(last, numbers[done:stop], times[done:stop])
            intervals += ((last[touched] - first[touched]) / np.maximum(counts[touched] - 1, 1)).sum()
            yield times[int((1 - WINDOW_SHARE) * stop)], times[stop - 1] - intervals / pairs, stop / pairs
            done = stop


class Heuristics:
    """The recency, popularity and Adamic-Adar baselines. Like the model, they see all strictly earlier events."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._adds = stream, stream.events.take(stream.adds)
        src, dst = self._adds.src, self._adds.dst
        self._pairs = Occurrences(stream.pair_keys(src, dst))
        self._ends_per_event = 2 if stream.settings.undirected else 1
        self._received = Occurrences(np.column_stack([dst, src][: self._ends_per_event]).ravel())
        self._graph = _neighbours(src, dst, len(stream.frame.kinds))
        self._time_ranks = np.searchsorted(self._adds.ts, self._adds.ts)

    def score(self, pairs: Pairs) -> np.ndarray:
        """Return scores by [pair, HEURISTICS]."""
        earlier = self._time_ranks[np.searchsorted(self._stream.adds, pairs.events)]
        received, last_received = self._received.before(pairs.dst, earlier * self._ends_per_event)
        count, last = self._pairs.before(self._stream.pair_keys(pairs.src, pairs.dst), earlier)
        latest = np.where(count > 0, last, last_received // self._ends_per_event)
        # Any earlier partner outranks any other node.
        recency = np.where(latest < 0, -1, self._time_ranks[latest]) + (count > 0) * len(self._time_ranks)
        adamic_adar = np.zeros(len(earlier))
        _adamic_adar(self._graph, pairs, earlier, np.zeros(len(self._stream.frame.kinds)), adamic_adar)
        return np.column_stack([recency, received, adamic_adar])


def _neighbours(src: np.ndarray, dst: np.ndarray, nodes: int) -> Neighbours:
    first = np.unique(np.minimum(src, dst).astype(np.int64) << 32 | np.maximum(src, dst), return_index=True)[1]
    first = first[src[first] != dst[first]]
    owners, others, since = np.append(src[first], dst[first]), np.append(dst[first], src[first]), np.tile(first, 2)
    order = np.lexsort([since, owners])
    return Neighbours(np.searchsorted(owners[order], np.arange(nodes + 1)), others[order], since[order])

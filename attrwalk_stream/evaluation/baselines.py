"""Predictors that learn nothing. They read only adds, and know nothing of deletes or windows."""

import math
from typing import NamedTuple

import numpy as np

from attrwalk_stream.evaluation.negatives import BATCH, Pairs
from attrwalk_stream.evaluation.stream import Split, Stream
from attrwalk_stream.kernels import kernel, wide

EDGEBANK_MEMORIES = ("unlimited", "time window", "repeat interval", "repeat threshold")
BASELINES = (*(f"edgebank ({memory})" for memory in EDGEBANK_MEMORIES), "recency", "popularity", "adamic_adar")
WINDOW_SHARE = 0.15


class Occurrences:
    """The places, in a sequence, at which each key occurs."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self.numbers = np.unique(keys, return_inverse=True)
        self._span = len(keys) + 1
        self._sorted = np.sort(self.numbers * self._span + np.arange(len(keys)))
        self._starts = np.searchsorted(self._sorted, np.arange(len(self.keys)) * self._span)

    def before(self, keys: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How often each key occurs before its stop, and where last, or -1."""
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
        for entry in range(graph.starts[dst], _end_of(graph, dst, stops[i])):
            scores[i] += weights[graph.nodes[entry]]
        if i + 1 == len(stops) or pairs.src[i + 1] != src or stops[i + 1] != stops[i]:
            _weigh_neighbours(graph, src, stops[i], 0.0, weights)


class Baselines:
    def __init__(self, stream: Stream, split: Split) -> None:
        self._stream, self._tests, self._adds = stream, split.tests, stream.events.take(stream.adds)
        src, dst = self._adds.src, self._adds.dst
        self._pairs = Occurrences(stream.pair_keys(src, dst))
        self._ends_per_event = 2 if stream.settings.undirected else 1
        self._received = Occurrences(np.column_stack([dst, src][: self._ends_per_event]).ravel())
        self._graph = _neighbours(src, dst, len(stream.nodes))
        self._first_test = int(np.searchsorted(stream.adds, split.tests[0]))
        self._thresholds = self._edgebank_thresholds()

    def score(self, pairs: Pairs) -> np.ndarray:
        """By [pair, BASELINES]."""
        keys, times = self._stream.pair_keys(pairs.src, pairs.dst), self._adds.ts
        earlier = np.searchsorted(times, self._stream.events.ts[pairs.events])
        received, last_received = self._received.before(pairs.dst, earlier * self._ends_per_event)
        count, last = self._pairs.before(keys, earlier)
        # Times as ranks, so that one timestamp is one value, and any earlier partner outranks any other node.
        latest = np.where(count > 0, last, last_received // self._ends_per_event)
        recency = np.where(latest < 0, -1, np.searchsorted(times, times[latest])) + (count > 0) * len(times)
        adamic_adar = np.zeros(len(keys))
        _adamic_adar(self._graph, pairs, earlier, np.zeros(len(self._stream.nodes)), adamic_adar)
        return np.column_stack([*self._edgebank(keys, pairs.events), recency, received, adamic_adar])

    def _edgebank(self, keys: np.ndarray, events: np.ndarray) -> list[np.ndarray]:
        """As published, its memory moves on once for each batch of test events."""
        batch = np.searchsorted(self._tests, events) // BATCH
        count, last = self._pairs.before(keys, self._first_test + batch * BATCH)
        window_start, interval_start, mean_count = self._thresholds[batch].T
        known, last_time = count > 0, self._adds.ts[last] - self._adds.ts[0]
        return [known, known & (last_time >= window_start), known & (last_time >= interval_start), count >= mean_count]

    def _edgebank_thresholds(self) -> np.ndarray:
        numbers, times = self._pairs.numbers, (self._adds.ts - self._adds.ts[0]).astype(float)
        first = times[np.unique(numbers, return_index=True)[1]]
        counts, last = np.zeros(len(first)), first.copy()
        rows, done, pairs, intervals = [], 0, 0, 0.0
        for stop in range(self._first_test, self._first_test + len(self._tests), BATCH):
            touched, more = np.unique(numbers[done:stop], return_counts=True)
            pairs += int((counts[touched] == 0).sum())
            intervals -= ((last - first)[touched] / np.maximum(counts[touched] - 1, 1)).sum()
            counts[touched] += more
            np.maximum.at(last, numbers[done:stop], times[done:stop])
            intervals += ((last - first)[touched] / np.maximum(counts[touched] - 1, 1)).sum()
            rows.append((times[int((1 - WINDOW_SHARE) * stop)], times[stop - 1] - intervals / pairs, stop / pairs))
            done = stop
        return np.array(rows)


def _neighbours(src: np.ndarray, dst: np.ndarray, nodes: int) -> Neighbours:
    first = np.unique(np.minimum(src, dst).astype(np.int64) << 32 | np.maximum(src, dst), return_index=True)[1]
    first = first[src[first] != dst[first]]
    owners, others, since = np.append(src[first], dst[first]), np.append(dst[first], src[first]), np.tile(first, 2)
    order = np.lexsort([since, owners])
    return Neighbours(np.searchsorted(owners[order], np.arange(nodes + 1)), others[order], since[order])

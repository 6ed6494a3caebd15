"""A stream's adds as recommender baselines read them: who linked to what, strictly before a given time."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from attrwalk_stream.runtime.event_stream import Stream

MOST_LINKS = 1_000_000
"""A baseline is fitted to at most this many of the latest links."""
NEGLIGIBLE_WEIGHT = 1e-6


class Request(NamedTuple):
    """What is known when a source asks for recommendations."""

    source: int
    before: int  # the number of links with an earlier timestamp
    history: np.ndarray  # the source's distinct destinations, latest first
    kinds: np.ndarray  # by kind: whether a node of the source's kind has linked to it


class Matrix(NamedTuple):
    """Which source has linked to which item."""

    items: np.ndarray  # each column's node, most popular first
    links: sparse.csr_matrix  # [source, item], 0 or 1

    def of_most_popular(self, count: int) -> Matrix:
        return Matrix(self.items[:count], self.links[:, :count])

    def histories(self, requests: list[Request], decay: float) -> sparse.csr_matrix:
        """Return the weights [request, item]: 1 for the latest destination, times `decay` for each step back."""
        sizes = [len(request.history) for request in requests]
        columns = pd.Index(self.items).get_indexer(np.concatenate([request.history for request in requests]))
        weights = decay ** np.concatenate([np.arange(size, dtype=np.float32) for size in sizes])
        rows, kept = np.arange(len(requests)).repeat(sizes), (columns >= 0) & (weights > NEGLIGIBLE_WEIGHT)
        return sparse.csr_matrix((weights[kept], (rows[kept], columns[kept])), (len(requests), len(self.items)))


class Interactions:
    """The adds of a stream as links, in order of time. An undirected add is a link in each direction."""

    def __init__(self, stream: Stream) -> None:
        adds, self._events, self._kinds = stream.events.take(stream.adds), stream.events, stream.frame.kinds
        src, self._dst, self._ts = adds.src, adds.dst, adds.ts
        if stream.settings.undirected:
            ends = np.column_stack([adds.src, adds.dst])
            src, self._dst, self._ts = ends.ravel(), ends[:, ::-1].ravel(), adds.ts.repeat(2)
        self._src, self._by_source = src, np.argsort(src, kind="stable")
        self._starts = np.append(0, np.bincount(src, minlength=len(self._kinds)).cumsum())
        count = int(self._kinds.max()) + 1
        self._first_between_kinds = np.full((count, count), len(src))
        np.minimum.at(self._first_between_kinds, (self._kinds[src], self._kinds[self._dst]), np.arange(len(src)))

    def request(self, event: int) -> Request:
        """Return the request that the event's source would make just before the event's timestamp."""
        source, before = int(self._events.src[event]), int(np.searchsorted(self._ts, self._events.ts[event]))
        own = self._by_source[self._starts[source] : self._starts[source + 1]]
        history = pd.unique(self._dst[own[: np.searchsorted(own, before)]][::-1])
        return Request(source, before, history, self._first_between_kinds[self._kinds[source]] < before)

    def allowed(self, request: Request, nodes: np.ndarray) -> np.ndarray:
        """Return a mask of the nodes that may be recommended: new to the source, and of a kind that it links to."""
        return request.kinds[self._kinds[nodes]] & (nodes != request.source) & ~np.isin(nodes, request.history)

    def most_popular(self, before: int, window: int) -> np.ndarray:
        """Return the destinations of the `window` links before `before`, most frequent first."""
        # Ties go to the latest. Node numbers follow the file's order, which may hint at the future.
        codes, nodes = pd.factorize(self._dst[max(before - window, 0) : before][::-1])
        return nodes[np.argsort(-np.bincount(codes), kind="stable")]

    def matrix(self, before: int) -> Matrix:
        latest, items = slice(max(before - MOST_LINKS, 0), before), self.most_popular(before, MOST_LINKS)
        rows, columns = pd.factorize(self._src[latest])[0], pd.Index(items).get_indexer(self._dst[latest])
        return Matrix(items, sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns))).sign())

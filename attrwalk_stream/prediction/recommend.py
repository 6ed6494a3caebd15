"""Recommends each node's most likely next links."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.prediction import candidates
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.prediction.predictor import Predictor
from attrwalk_stream.prediction.shortlist import Shortlist
from attrwalk_stream.roles.bins import cached_bins
from attrwalk_stream.system import cluster

SCORED_WHOLE = 1_000
"""With at most this many possible partners, all are scored, because selecting candidates would save no time."""
NODES_AT_ONCE = 32
USUAL_K = 10
SHARES_PER_CORE = 2


class Requester(NamedTuple):
    node: int  # may be ABSENT
    kind: int | None  # may be None if the node is ABSENT


class Recommended(NamedTuple):
    """One node's recommendations, best first."""

    nodes: np.ndarray
    scores: np.ndarray
    queries: Queries


class Recommender:
    """Ranks candidate links for nodes. An instance is valid until the graph next changes."""

    def __init__(self, graph: Graph, predictor: Predictor, shortlist: Shortlist, ticks_per_second: int) -> None:
        self._graph, self._predictor, self._shortlist, self._per_second = graph, predictor, shortlist, ticks_per_second

    def best(self, requesters: Sequence[Requester], k: int, new_only: bool) -> Iterator[Recommended]:
        for start in range(0, len(requesters), NODES_AT_ONCE):
            asked = [self._queries(requester, k, new_only) for requester in requesters[start : start + NODES_AT_ONCE]]
            together = Queries._make(map(np.concatenate, zip(*(queries for _, queries in asked), strict=True)))
            remaining = self._predictor.score(self._graph, together, self._per_second)
            for others, queries in asked:
                scores, remaining = np.split(remaining, [len(others)])
                best = np.argsort(-scores, kind="stable")[:k]
                yield Recommended(others[best], scores[best], queries.take(best))

    def best_for_many(self, requesters: Sequence[Requester], k: int, new_only: bool) -> Iterator[Recommended]:
        """Like `best`, but spread over the cluster if there is one."""
        if not cluster.cores():
            return self.best(requesters, k, new_only)
        size = 1 + len(requesters) // (SHARES_PER_CORE * cluster.cores())
        shares = [requesters[start : start + size] for start in range(0, len(requesters), size)]
        return chain.from_iterable(cluster.spread(Recommender._listed, (self, k, new_only), shares))

    def _listed(self, k: int, new_only: bool, requesters: Sequence[Requester]) -> list[Recommended]:
        return list(self.best(requesters, k, new_only))

    def _queries(self, requester: Requester, k: int, new_only: bool) -> tuple[np.ndarray, Queries]:
        sampler = self._predictor.sampler
        kinds, inward = sampler.kinds_linked_from(requester.kind), False
        if not kinds and requester.kind is not None:
            # A kind that only receives, such as items, gets its likeliest senders.
            kinds, inward = sampler.kinds_linked_to(requester.kind), True
        left_out = np.sort(np.append(self._linked(requester.node, inward) if new_only else [], requester.node)).astype(
            np.int32
        )
        others = self._candidates(requester.node, kinds, inward, left_out, k)
        own = np.full(len(others), requester.node, np.int32)
        src, dst = (others, own) if inward else (own, others)
        return others, Queries(src, dst, np.full(len(own), self._graph.history.present))

    def _candidates(self, node: int, kinds: list[int], inward: bool, left_out: np.ndarray, k: int) -> np.ndarray:
        everyone = [self._predictor.sampler.nodes.of_kind(kind) for kind in kinds]
        widening = max(k / USUAL_K, 1) ** 0.5
        if sum(map(len, everyone)) > SCORED_WHOLE * widening:
            found = []
            for nodes, count in candidates.sources(self._graph, node, self._leaders, self._affinities(node, inward)):
                found.append(candidates.first_allowed(self._graph, nodes, kinds, left_out, int(count * widening)))
            distinct = np.sort(np.concatenate(found))
            distinct = distinct[np.diff(distinct, prepend=ABSENT) != 0]  # np.unique would hash first, and then sort
            if len(distinct) >= 2 * k:
                return distinct
        return np.setdiff1d(np.concatenate([left_out, *everyone]), left_out)

    def _linked(self, node: int, inward: bool) -> np.ndarray:
        """Return the nodes that `node` already has a live link to, or from if `inward` is set."""
        if node == ABSENT:
            return np.zeros(0, np.int32)
        others, pairs = candidates.neighbours(self._graph, node)
        downward = ((node > others) != inward) & (not self._graph.pairs.undirected)
        return others[self._graph.pairs.arcs.array["live"][2 * pairs + downward]]

    def _affinities(self, node: int, inward: bool) -> np.ndarray:
        model = self._predictor.model
        [role] = model.phi(cached_bins(self._graph, np.array([node], np.int32)))
        return model.affinities[:, role] if inward else model.affinities[role]

    @cached_property
    def _leaders(self) -> candidates.Leaders:
        return candidates.Leaders.of(self._graph, self._shortlist, self._predictor.model)

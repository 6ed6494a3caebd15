"""Recommends each node's most likely next links."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from attrwalk_stream.graph.events import UNTYPED_EVENT
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.prediction import candidates
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.prediction.filters import NO_NODES, Allowed
from attrwalk_stream.prediction.predictor import Predictor
from attrwalk_stream.prediction.shortlist import Shortlist, leaders_among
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


class Matches:
    """The nodes that meet a condition on their attributes. An instance is valid until the graph next changes."""

    def __init__(self, graph: Graph, predictor: Predictor, nodes: np.ndarray) -> None:
        self._graph, self._predictor = graph, predictor
        self.nodes = np.sort(nodes)
        kinds = graph.kinds.array[self.nodes]
        self._by_kind = {kind: self.nodes[kinds == kind] for kind in np.unique(kinds).tolist()}

    def of_kind(self, kind: int) -> np.ndarray:
        return self._by_kind.get(kind, NO_NODES)

    @cached_property
    def leaders(self) -> candidates.Leaders:
        """The most active of the matches. Those of the whole graph may include none of them."""
        return candidates.Leaders.of(self._graph, leaders_among(self._graph, self.nodes), self._predictor)

    @cached_property
    def unlinked(self) -> np.ndarray:
        """The matches that have attributes but were in no add, newest first. No path or count leads to them."""
        records = self._graph.history.nodes.records.array
        adds = records["sent"]["count"][self.nodes] + records["received"]["count"][self.nodes]
        return self.nodes[adds == 0][::-1].copy()


class Filters(NamedTuple):
    new_only: bool
    excluded: np.ndarray  # sorted
    matches: Matches | None  # None where there is no condition on attributes
    type: int = UNTYPED_EVENT  # of the event that would make the link


class Recommended(NamedTuple):
    """One node's recommendations, best first."""

    nodes: np.ndarray
    scores: np.ndarray
    queries: Queries
    candidates: np.ndarray  # all the nodes that were scored


class Recommender:
    """Ranks candidate links for nodes. An instance is valid until the graph next changes."""

    def __init__(self, graph: Graph, predictor: Predictor, shortlist: Shortlist, ticks_per_second: int) -> None:
        self._graph, self._predictor, self._shortlist, self._per_second = graph, predictor, shortlist, ticks_per_second

    def best(self, requesters: Sequence[Requester], k: int, filters: Filters) -> Iterator[Recommended]:
        for start in range(0, len(requesters), NODES_AT_ONCE):
            asked = [self._queries(requester, k, filters) for requester in requesters[start : start + NODES_AT_ONCE]]
            together = Queries._make(map(np.concatenate, zip(*(queries for _, queries in asked), strict=True)))
            remaining = self._predictor.score(self._graph, together, self._per_second)
            for others, queries in asked:
                scores, remaining = np.split(remaining, [len(others)])
                best = np.argsort(-scores, kind="stable")[:k]
                yield Recommended(others[best], scores[best], queries.take(best), others)

    def best_for_many(self, requesters: Sequence[Requester], k: int, filters: Filters) -> Iterator[Recommended]:
        """Like `best`, but spread over the cluster if there is one."""
        if not cluster.cores():
            return self.best(requesters, k, filters)
        size = 1 + len(requesters) // (SHARES_PER_CORE * cluster.cores())
        shares = [requesters[start : start + size] for start in range(0, len(requesters), size)]
        return chain.from_iterable(cluster.spread(Recommender._listed, (self, k, filters), shares))

    def _listed(self, k: int, filters: Filters, requesters: Sequence[Requester]) -> list[Recommended]:
        return [best._replace(candidates=NO_NODES) for best in self.best(requesters, k, filters)]

    def _queries(self, requester: Requester, k: int, filters: Filters) -> tuple[np.ndarray, Queries]:
        sampler, matches = self._predictor.sampler, filters.matches
        kinds, inward = sampler.kinds_linked_from(requester.kind), False
        if not kinds and requester.kind is not None:
            # A kind that only receives, such as items, gets its likeliest senders.
            kinds, inward = sampler.kinds_linked_to(requester.kind), True
        allowed = Allowed(
            node=requester.node,
            inward=inward,
            new_only=filters.new_only,
            kinds=np.array(sorted(kinds), np.int32),
            excluded=filters.excluded,
            matching_only=matches is not None,
            matching=matches.nodes if matches else NO_NODES,
        )
        others = self._candidates(allowed, matches, k)
        own = np.full(len(others), requester.node, np.int32)
        src, dst = (others, own) if inward else (own, others)
        return others, Queries.of(src, dst, np.full(len(own), self._graph.history.present), filters.type)

    def _candidates(self, allowed: Allowed, matches: Matches | None, k: int) -> np.ndarray:
        """Return the nodes to score, in ascending order: at least `2 * k`, or else all that are allowed."""
        graph, pool = self._graph, matches or self._predictor.sampler.nodes
        everyone = [pool.of_kind(kind) for kind in allowed.kinds.tolist()]
        widening = max(k / USUAL_K, 1) ** 0.5
        if sum(map(len, everyone)) > SCORED_WHOLE * widening:
            leaders = matches.leaders if matches else self._leaders
            affinities = self._affinities(allowed.node, allowed.inward)
            lists = candidates.sources(graph, self._predictor.offsets, allowed.node, leaders, affinities)
            # A new item has no links yet, and only its attributes speak for it.
            lists += [(nodes[: -candidates.NEWEST - 1 : -1], candidates.NEWEST) for nodes in everyone]
            lists += [(matches.unlinked, candidates.UNLINKED)] if matches else []
            found = [allowed.first(graph, nodes, int(count * widening)) for nodes, count in lists]
            distinct = np.sort(np.concatenate(found))
            distinct = distinct[np.diff(distinct, prepend=ABSENT) != 0]  # np.unique would hash first, and then sort
            if len(distinct) >= 2 * k:
                return distinct
        nodes = np.sort(np.concatenate([NO_NODES, *everyone]))
        return allowed.first(graph, nodes, len(nodes))

    def _affinities(self, node: int, inward: bool) -> np.ndarray:
        model = self._predictor.model
        [role] = model.phi(cached_bins(self._graph, np.array([node], np.int32)))
        return model.affinities[:, role] if inward else model.affinities[role]

    @cached_property
    def _leaders(self) -> candidates.Leaders:
        nodes = self._shortlist.with_newcomers(self._graph, self._graph.affected.nodes)
        return candidates.Leaders.of(self._graph, nodes, self._predictor)

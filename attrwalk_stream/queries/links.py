"""Link scores and recommendations, as tables that use the users' node ids."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from attrwalk_stream.errors import InputError, require_some
from attrwalk_stream.ingest.event_types import asked_type
from attrwalk_stream.ingest.records import checked, refuse_bad
from attrwalk_stream.ingest.watermark import earliest_scored
from attrwalk_stream.numeric.hash_index import ABSENT, halves
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.prediction.reasons import reasons
from attrwalk_stream.prediction.recommend import Filters, Matches, Recommended, Requester
from attrwalk_stream.queries.conditions import Conditions
from attrwalk_stream.queries.json_values import Values
from attrwalk_stream.runtime.tables import named
from attrwalk_stream.runtime.view import View
from attrwalk_stream.settings import Settings
from attrwalk_stream.system.progress import progress

CONDITIONS_CACHED = 16
REASONS = pa.list_(pa.string())


class RecommendOptions(NamedTuple):
    k: int
    new_only: bool
    explain: bool
    exclude: Sequence[str]
    where: Conditions
    type: str | None = None


def newcomer_warning(answer: Values) -> str:
    """Return what to tell a user who asked about a node that is not `known`."""
    of_kind = f" of kind {answer['kind']!r}" if answer["kind"] else ""
    return f"Node {answer['node']!r}{of_kind} has no events yet, so these are the links of any newcomer"


class LinkPredictions:
    """Scores and recommends links for one view. It is valid until the pipeline next changes."""

    def __init__(self, view: View) -> None:
        self._pipeline, self._graph, self._nodes, self._clock = view.pipeline, view.graph, view.nodes, view.clock
        self._own, self._per_second = view.own, view.ticks_per_second
        self._watermark, self._types = view.store.head.watermark, view.store.head.types
        self._recommender = view.pipeline.recommender(self._per_second)
        self._recent_matches: dict[str, Matches] = {}

    def score(self, raw: pa.Table, place: str) -> np.ndarray:
        """Score a `RAW` table of pairs. `place` labels their positions in error messages, such as "row"."""
        return self._pipeline.score(self._queries(raw, place), self._per_second)

    def features(self, raw: pa.Table, place: str) -> pa.Table:
        """Return the features that each pair of a `RAW` table would have as the next event."""
        return self._pipeline.features(self._queries(raw, place), self._per_second)

    def _queries(self, raw: pa.Table, place: str) -> Queries:
        settings = self._pipeline.settings
        by_side = settings.bipartite and settings.kind_names[0] in self._nodes.kind_names  # unless events named kinds
        pairs, clock = checked(
            raw, Settings(bipartite=by_side, kinds=settings.kinds), self._clock, is_stream=False, is_query=True
        )
        refuse_bad(pairs, place)
        ts = pairs["ts"].fill_null(self._graph.history.present).to_numpy().copy()
        if clock and (is_past := ts < earliest_scored(self._watermark, self._graph.history.moment, clock)).any():
            row = int(np.argmax(is_past))
            raise InputError(
                f"{place} {pairs['position'][row]}: ts {clock.text(ts[row])} is before the newest event, "
                f"{clock.text(self._graph.history.present - 1)}, and the past cannot be scored"
            )
        src, dst = (
            self._nodes.look_up(pairs[end].combine_chunks(), pairs[f"{end}_kind"].combine_chunks())
            for end in ("src", "dst")
        )
        return Queries.of(src, dst, ts)

    def for_nodes(self, nodes: Sequence[str], kind: str | None, options: RecommendOptions) -> list[Values]:
        """Return for each node its `kind`, whether it is `known` from any event, and its `results`."""
        require_some(options.k)
        kinds, newcomers_kind = self._nodes.kind_names, kind or self._kind_of_users
        indices = self._graph.index_of(np.array([self._nodes.find(node, kind) for node in nodes], np.int32))
        newcomer = Requester(ABSENT, kinds.index(newcomers_kind) if newcomers_kind in kinds else None)
        requesters = [
            newcomer if index == ABSENT else Requester(index, int(self._graph.kinds.array[index]))
            for index in indices.tolist()
        ]
        lists = self._recommender.best(requesters, options.k, self._filters(options))
        return [
            {
                "node": node,
                "kind": None if requester.kind is None else kinds[requester.kind] or None,
                "known": requester.node != ABSENT,
                "results": self._results(best, node, options.explain),
            }
            for node, requester, best in zip(nodes, requesters, lists, strict=True)
        ]

    def for_all(self, kind: str | None, options: RecommendOptions) -> pa.Table:
        require_some(options.k)
        filters = self._filters(options)
        everyone, kinds = np.sort(self._pipeline.predictor.sampler.nodes.items.array), self._graph.kinds.array
        everyone = everyone[kinds[everyone] == self._nodes.kind_number(kind)] if kind else everyone
        requesters = list(map(Requester, everyone.tolist(), kinds[everyone].tolist(), strict=True))
        others, scores, said = [everyone[:0]], [np.zeros(0)], []
        with progress("Recommending", len(requesters), "nodes") as advance:
            for best in self._recommender.best_for_many(requesters, options.k, filters):
                others.append(best.nodes)
                scores.append(best.scores)
                said += self._reasons(best, "") if options.explain else []
                advance(1)
        columns = self._named(everyone.repeat([len(part) for part in others[1:]]), "node", "kind")
        columns["rank"] = np.concatenate([1 + np.arange(len(part)) for part in others])
        columns |= self._named(np.concatenate(others), "partner", "partner_kind") | {"score": np.concatenate(scores)}
        return pa.table(columns | ({"reasons": pa.array(said, REASONS)} if options.explain else {}))

    @cached_property
    def _kind_of_users(self) -> str | None:
        """The kind that sends all events, if there is one. An unknown id without a kind is taken to be of it."""
        kinds, side = self._nodes.kind_names, self._pipeline.settings.kind_names[0]
        senders = np.unique(halves(self._pipeline.predictor.sampler.kind_links)[0])
        if len(senders) == 1:
            return kinds[senders[0]] or None
        # In an undirected store both ends count as senders.
        return side if self._pipeline.settings.bipartite and side in kinds else None

    def _filters(self, options: RecommendOptions) -> Filters:
        numbers = [self._nodes.exactly(node, kind) for kind in self._nodes.kind_names for node in options.exclude]
        excluded = np.sort(self._graph.index_of(np.array(numbers, np.int32)))
        matches = self._matches(options.where) if options.where else None
        return Filters(
            bool(options.new_only),
            excluded,
            matches,
            asked_type(self._types, None if options.type is None else str(options.type)),
        )

    def _matches(self, where: Conditions) -> Matches:
        if (matches := self._recent_matches.pop(key := repr(where), None)) is None:
            nodes = self._graph.index_of(self._own.matching(where))
            nodes = nodes[nodes != ABSENT]
            matches = Matches(self._graph, self._pipeline.predictor, nodes[self._graph.history.is_shown(nodes)])
        self._recent_matches[key] = matches
        if len(self._recent_matches) > CONDITIONS_CACHED:
            del self._recent_matches[next(iter(self._recent_matches))]
        return matches

    def _results(self, best: Recommended, node: str, explain: bool) -> pa.Table:
        columns = self._named(best.nodes, "node", "kind") | {"score": best.scores}
        return pa.table(columns | ({"reasons": pa.array(self._reasons(best, node), REASONS)} if explain else {}))

    def _named(self, indices: np.ndarray, id_name: str, kind_name: str) -> dict[str, Any]:
        return named(self._pipeline, self._nodes, indices, id_name, kind_name)

    def _reasons(self, best: Recommended, stranger: str) -> list[list[str]]:
        if not len(best.nodes):  # LightGBM refuses to explain no rows
            return []
        pairs = self._pipeline.predictor.describe(self._graph, best.queries, self._per_second)
        sources, destinations = (
            [stranger if index == ABSENT else self._nodes.ids[self._graph.numbers.array[index]] for index in end]
            for end in (best.queries.src, best.queries.dst)
        )
        return reasons(self._pipeline.model, pairs, sources, destinations, self._graph.pairs.undirected)

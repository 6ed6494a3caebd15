"""Link scores and recommendations, as tables that use the users' node ids."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from attrwalk_stream.errors import InputError, require_some
from attrwalk_stream.ingest.records import checked, refuse_bad
from attrwalk_stream.ingest.watermark import earliest_scored
from attrwalk_stream.numeric.hash_index import ABSENT
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.prediction.reasons import reasons
from attrwalk_stream.prediction.recommend import Recommended, Requester
from attrwalk_stream.runtime.tables import named
from attrwalk_stream.runtime.view import View
from attrwalk_stream.settings import Settings
from attrwalk_stream.system.progress import progress

NEWCOMER = "Node %r has no events yet, so these are the links of any newcomer"
REASONS = pa.list_(pa.string())


class RecommendOptions(NamedTuple):
    k: int
    new_only: bool
    explain: bool


class LinkPredictions:
    """Scores and recommends links for one view. It is valid until the pipeline next changes."""

    def __init__(self, view: View) -> None:
        self._pipeline, self._graph, self._nodes, self._clock = view.pipeline, view.graph, view.nodes, view.clock
        self._per_second = view.ticks_per_second
        self._watermark = view.store.head.watermark
        self._recommender = view.pipeline.recommender(self._per_second)

    def score(self, raw: pa.Table, place: str) -> np.ndarray:
        """Score a `RAW` table of pairs. `place` labels their positions in error messages, such as "row"."""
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
        return self._pipeline.score(Queries(src, dst, ts), self._per_second)

    def for_node(self, node: str, kind: str | None, options: RecommendOptions) -> tuple[pa.Table, bool]:
        """Return a node's recommendations, and whether the node has any events."""
        require_some(options.k)
        [index] = self._graph.index_of(np.array([self._nodes.find(node, kind)])).tolist()
        if index == ABSENT:
            kinds = self._nodes.kind_names
            requester = Requester(ABSENT, kinds.index(kind) if kind in kinds else None)
        else:
            requester = Requester(index, int(self._graph.kinds.array[index]))
        [best] = self._recommender.best([requester], options.k, options.new_only)
        columns = self._named(best.nodes, "node", "kind") | {"score": best.scores}
        columns |= {"reasons": pa.array(self._reasons(best, node), REASONS)} if options.explain else {}
        return pa.table(columns), index != ABSENT

    def for_all(self, kind: str | None, options: RecommendOptions) -> pa.Table:
        require_some(options.k)
        everyone, kinds = np.sort(self._pipeline.predictor.sampler.nodes.items.array), self._graph.kinds.array
        everyone = everyone[kinds[everyone] == self._nodes.kind_number(kind)] if kind else everyone
        requesters = list(map(Requester, everyone.tolist(), kinds[everyone].tolist(), strict=True))
        others, scores, said = [everyone[:0]], [np.zeros(0)], []
        with progress("Recommending", len(requesters), "nodes") as advance:
            for best in self._recommender.best_for_many(requesters, options.k, options.new_only):
                others.append(best.nodes)
                scores.append(best.scores)
                said += self._reasons(best, "") if options.explain else []
                advance(1)
        columns = self._named(everyone.repeat([len(part) for part in others[1:]]), "node", "kind")
        columns["rank"] = np.concatenate([1 + np.arange(len(part)) for part in others])
        columns |= self._named(np.concatenate(others), "partner", "partner_kind") | {"score": np.concatenate(scores)}
        return pa.table(columns | ({"reasons": pa.array(said, REASONS)} if options.explain else {}))

    def _named(self, indices: np.ndarray, id_name: str, kind_name: str) -> dict[str, Any]:
        return named(self._pipeline, self._nodes, indices, id_name, kind_name)

    def _reasons(self, best: Recommended, stranger: str) -> list[list[str]]:
        pairs = self._pipeline.predictor.describe(self._graph, best.queries, self._per_second)
        sources, destinations = (
            [stranger if index == ABSENT else self._nodes.ids[self._graph.numbers.array[index]] for index in end]
            for end in (best.queries.src, best.queries.dst)
        )
        return reasons(self._pipeline.model, pairs, sources, destinations, self._graph.pairs.undirected)

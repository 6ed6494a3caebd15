"""Recommendations as tables, with users' ids."""

import logging
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from attrwalk_stream.errors import InputError
from attrwalk_stream.keys import ABSENT
from attrwalk_stream.node_index import NO_KIND, NodeIndex
from attrwalk_stream.pipeline import Pipeline
from attrwalk_stream.prediction.reasons import reasons
from attrwalk_stream.prediction.recommend import Asker, Recommended
from attrwalk_stream.progress import progress

log = logging.getLogger(__name__)

REASONS = pa.list_(pa.string())


class Wish(NamedTuple):
    k: int
    new_only: bool
    explain: bool


class Advisor:
    """Valid while the pipeline stays at `position`."""

    def __init__(self, pipeline: Pipeline, nodes: NodeIndex, ticks_per_second: int) -> None:
        self._pipeline, self._graph, self._nodes, self._per_second = pipeline, pipeline.graph, nodes, ticks_per_second
        self.position = pipeline.position
        self._recommender = pipeline.recommender(ticks_per_second)

    def for_node(self, node: str, kind: str | None, wish: Wish) -> pa.Table:
        _check(wish)
        [index] = self._graph.index_of(np.array([self._nodes.find(node, kind or NO_KIND)])).tolist()
        if index == ABSENT:
            log.warning("Node %r has no events yet, so these are the links of any newcomer", node)
            kinds = self._nodes.kind_names
            asker = Asker(ABSENT, kinds.index(kind) if kind in kinds else None)
        else:
            asker = Asker(index, int(self._graph.kinds.array[index]))
        [best] = self._recommender.best([asker], wish.k, wish.new_only)
        columns = self._named(best.nodes, "node", "kind") | {"score": best.scores}
        return pa.table(columns | ({"reasons": pa.array(self._reasons(best, node), REASONS)} if wish.explain else {}))

    def for_all(self, wish: Wish) -> pa.Table:
        """For every node of a kind that sends events."""
        _check(wish)
        sampler, kinds = self._pipeline.predictor.sampler, self._graph.kinds.array
        everyone = np.sort(sampler.nodes.items.array)
        everyone = everyone[np.isin(kinds[everyone], sampler.sending_kinds)]
        askers = list(map(Asker, everyone.tolist(), kinds[everyone].tolist()))
        others, scores, said = [everyone[:0]], [np.zeros(0)], []
        with progress("Recommending", len(askers), "nodes") as advance:
            for best in self._recommender.best(askers, wish.k, wish.new_only):
                others.append(best.nodes)
                scores.append(best.scores)
                said += self._reasons(best, "") if wish.explain else []
                advance(1)
        columns = self._named(everyone.repeat([len(part) for part in others[1:]]), "src", "src_kind")
        columns["rank"] = np.concatenate([1 + np.arange(len(part)) for part in others])
        columns |= self._named(np.concatenate(others), "dst", "dst_kind") | {"score": np.concatenate(scores)}
        return pa.table(columns | ({"reasons": pa.array(said, REASONS)} if wish.explain else {}))

    def _named(self, indices: np.ndarray, id_name: str, kind_name: str) -> dict[str, Any]:
        return self._nodes.columns(self._graph.numbers.array[indices], id_name, kind_name)

    def _reasons(self, best: Recommended, stranger: str) -> list[list[str]]:
        pairs = self._pipeline.predictor.describe(self._graph, best.queries, self._per_second)
        sources, destinations = (
            [stranger if index == ABSENT else self._nodes.ids[self._graph.numbers.array[index]] for index in end]
            for end in (best.queries.src, best.queries.dst)
        )
        return reasons(self._pipeline.model, pairs, sources, destinations, self._graph.pairs.undirected)


def _check(wish: Wish) -> None:
    if wish.k < 1:
        raise InputError(f"k must be at least 1, not {wish.k}")

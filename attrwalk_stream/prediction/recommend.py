"""A node's likeliest next links."""

import numpy as np

from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.prediction.features import Queries
from attrwalk_stream.prediction.predictor import Predictor


def recommend(
    graph: Graph, predictor: Predictor, node: int, kind: int | None, k: int, ticks_per_second: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `k` best other nodes and their scores, among the kinds that nodes of `kind` link with.

    `node` may be ABSENT, and then `kind` may be unknown.
    """
    sampler = predictor.sampler
    kinds, inward = sampler.kinds_linked_from(kind), False
    if not kinds and kind is not None:  # a kind that only receives, such as items, gets its likeliest senders
        kinds, inward = sampler.kinds_linked_to(kind), True
    candidates = np.concatenate([np.zeros(0, np.int32), *map(sampler.nodes.of_kind, kinds)])
    candidates = candidates[candidates != node]

    own = np.full(len(candidates), node, np.int32)
    src, dst = (candidates, own) if inward else (own, candidates)
    scores = predictor.score(graph, Queries(src, dst, np.full(len(own), graph.history.newest + 1)), ticks_per_second)
    best = np.argsort(-scores, kind="stable")[:k]
    return candidates[best], scores[best]

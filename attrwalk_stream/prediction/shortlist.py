"""The most active nodes of each kind, kept without ever scanning the graph."""

import numpy as np

from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.numeric.state import Stateful

LEADERS = 400
"""How many nodes are kept for each kind, series of events and half-life."""


def standings(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    """Return each node's best rank, from 0, within its kind by any of its decayed counts, capped at `LEADERS`."""
    activity, kinds = graph.history.activity(nodes).reshape(len(nodes), -1).T, graph.kinds.array[nodes]
    best = np.full(len(nodes), len(nodes))
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        for counts in activity[:, rows]:
            threshold = np.partition(counts, -LEADERS)[-LEADERS] if len(rows) > LEADERS else 0
            leaders = np.flatnonzero((counts >= threshold) & (counts > 0))
            leaders = rows[leaders[np.argsort(-counts[leaders], kind="stable")]]
            best[leaders] = np.minimum(best[leaders], np.arange(len(leaders)))
    return np.where(best < min(len(nodes), LEADERS), best, LEADERS)


def leaders_among(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    """Return those of `nodes` that rank among the first `LEADERS` of them, best first."""
    places = standings(graph, nodes) if len(nodes) else nodes
    return nodes[np.argsort(places, kind="stable")[: (places < LEADERS).sum()]]


class Shortlist(Stateful):
    """The most active nodes. All counts decay at the same rate, so a node needs a new event to overtake another."""

    SAVED = ("nodes",)

    def __init__(self) -> None:
        self.nodes = np.zeros(0, np.int32)

    def update(self, graph: Graph, affected: np.ndarray) -> None:
        self.nodes = self.with_newcomers(graph, affected)

    def with_newcomers(self, graph: Graph, affected: np.ndarray) -> np.ndarray:
        """Return the leaders among the listed and the affected nodes, best first."""
        return leaders_among(graph, np.union1d(self.nodes, affected))

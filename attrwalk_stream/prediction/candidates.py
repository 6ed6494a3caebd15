"""Finds the few hundred nodes worth scoring for a recommendation, at a cost independent of the graph's size."""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.history import RECENT_PARTNERS
from attrwalk_stream.numeric.hash_index import ABSENT, KeyTable, slot_of
from attrwalk_stream.numeric.kernels import borrowed, kernel, wide
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.roles.bins import cached_bins

PAST_PARTNERS, TWO_STEPS, THREE_STEPS, MOST_ACTIVE, BY_ROLE, UNLINKED = 200, 150, 200, 250, 200, 50
"""How many candidates are taken from each list."""
NEIGHBOURS_READ = 20_000


class Leaders(NamedTuple):
    """The most active nodes, best first, with their roles."""

    nodes: np.ndarray
    roles: np.ndarray

    @staticmethod
    def of(graph: Graph, nodes: np.ndarray, model: Model) -> Leaders:
        return Leaders(nodes, model.phi(cached_bins(graph, nodes)))


def neighbours(graph: Graph, node: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a node's neighbours, and the pair number of each."""
    lists = graph.graphlets.adjacency.lists
    entries = slice(lists.start[node], lists.start[node] + lists.degree[node])
    return lists.neighbours[entries].astype(np.int32), lists.edges[entries]


def past_partners(graph: Graph, node: int) -> np.ndarray:
    """Return a node's live neighbours, those with the most and the latest events first."""
    others, pairs = (column[-NEIGHBOURS_READ:] for column in neighbours(graph, node))
    return others[np.argsort(-graph.history.pair_activity(pairs), kind="stable")]


def further(graph: Graph, nodes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take one step from `nodes` to their recent partners.

    Returns the nodes reached and the total weight of the paths to each, largest first.
    """
    slots = np.full(1 << (2 * RECENT_PARTNERS * len(nodes)).bit_length(), ABSENT, np.int32)
    table, totals = KeyTable(np.empty(len(slots), np.int64), slots), np.zeros(len(slots))
    count = _add_paths(graph.history.nodes.records.array, nodes, weights, table, totals)
    order = np.argsort(-totals[:count], kind="stable")
    return table.keys[order], totals[order]


@kernel
def _add_paths(
    records: np.ndarray, nodes: np.ndarray, weights: np.ndarray, reached: KeyTable, totals: np.ndarray
) -> int:
    reached = borrowed(reached)
    count = 0
    for at in range(len(nodes)):
        node = records[nodes[at]]
        for rank in range(node.partner_count):
            slot = slot_of(reached, wide(node.partners[rank]))
            if reached.slots[slot] == ABSENT:
                reached.slots[slot], reached.keys[count], count = count, node.partners[rank], count + 1
            totals[reached.slots[slot]] += weights[at] / np.sqrt(1 + rank)
    return count


def sources(graph: Graph, node: int, leaders: Leaders, affinities: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Return lists of candidates, each best first, with how many to take from it. `affinities` is indexed by role."""
    places = np.argsort(np.argsort(-affinities, kind="stable")).astype(np.int16)  # small integers sort in linear time
    compatible = leaders.nodes[np.argsort(places[leaders.roles], kind="stable")]
    lists = [(leaders.nodes, MOST_ACTIVE), (compatible, BY_ROLE)]
    if node >= 0:
        one = further(graph, np.array([node]), np.ones(1))
        two = further(graph, *one)
        lists += [(one[0], len(one[0])), (past_partners(graph, node), PAST_PARTNERS)]
        lists += [(two[0], TWO_STEPS), (further(graph, *two)[0], THREE_STEPS)]
    return lists

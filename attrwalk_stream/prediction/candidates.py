"""Finds the few hundred nodes worth scoring for a recommendation, at a cost independent of the graph's size."""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.embedding.offsets import Offsets
from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.history import RECENT_PARTNERS
from attrwalk_stream.graph.sequences import BUCKETS, WAYS, Tables, bucket_of, head_of
from attrwalk_stream.numeric.hash_index import ABSENT, KeyTable, slot_of
from attrwalk_stream.numeric.kernels import borrowed, kernel, wide
from attrwalk_stream.prediction.predictor import Predictor
from attrwalk_stream.prediction.taste import BY_RANK, TASTE_PARTNERS
from attrwalk_stream.roles.bins import cached_bins

PAST_PARTNERS, TWO_STEPS, THREE_STEPS, MOST_ACTIVE, BY_ROLE = 200, 150, 150, 200, 100
FOLLOWERS, BY_OFFSET, NEWEST, UNLINKED = 200, 50, 30, 50
"""How many candidates are taken from each list."""
NEIGHBOURS_READ = 20_000


class Leaders(NamedTuple):
    """The most active nodes, best first, with their roles and the directions of their offsets."""

    nodes: np.ndarray
    roles: np.ndarray
    directions: np.ndarray

    @staticmethod
    def of(graph: Graph, nodes: np.ndarray, predictor: Predictor) -> Leaders:
        offsets = predictor.offsets.of(graph, nodes)
        directions = offsets / (np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-9)
        return Leaders(nodes, predictor.model.phi(cached_bins(graph, nodes)), directions)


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
    table, totals = _empty_table(RECENT_PARTNERS * len(nodes))
    return _heaviest_first(table, totals, _add_paths(graph.history.nodes.records.array, nodes, weights, table, totals))


def _empty_table(most: int) -> tuple[KeyTable, np.ndarray]:
    slots = np.full(1 << (2 * most).bit_length(), ABSENT, np.int32)
    return KeyTable(np.empty(len(slots), np.int64), slots), np.zeros(len(slots))


def _heaviest_first(table: KeyTable, totals: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-totals[:count], kind="stable")
    return table.keys[order], totals[order]


@kernel
def _add(reached: KeyTable, totals: np.ndarray, count: int, node: int, weight: float) -> int:
    """Add to a node's total. Returns how many nodes have one now."""
    slot = slot_of(reached, node)
    if reached.slots[slot] == ABSENT:
        reached.slots[slot], reached.keys[count], count = count, node, count + 1
    totals[reached.slots[slot]] += weight
    return count


@kernel
def _add_paths(
    records: np.ndarray, nodes: np.ndarray, weights: np.ndarray, reached: KeyTable, totals: np.ndarray
) -> int:
    reached, totals = borrowed((reached, totals))
    count = wide(0)
    for at in range(len(nodes)):
        node = records[nodes[at]]
        for rank in range(node.partner_count):
            count = _add(reached, totals, count, wide(node.partners[rank]), weights[at] / np.sqrt(1 + rank))
    return count


def followers(graph: Graph, partners: np.ndarray) -> np.ndarray:
    """Return the nodes that most often came before or after `partners`, which are given latest first."""
    weights = BY_RANK[: len(partners)] / np.sqrt(1 + graph.history.nodes.records.array["received"]["count"][partners])
    table, totals = _empty_table(BUCKETS * WAYS * len(partners))
    count = _add_followers(graph.history.sequences.tables, partners, weights, table, totals)
    return _heaviest_first(table, totals, count)[0]


@kernel
def _add_followers(
    tables: Tables, partners: np.ndarray, weights: np.ndarray, reached: KeyTable, totals: np.ndarray
) -> int:
    tables, reached, totals = borrowed((tables, reached, totals))
    count = wide(0)
    for at in range(len(partners)):
        table = wide(head_of(tables, wide(partners[at]), False).table)
        for number in range(BUCKETS if table else 0):
            bucket = tables.buckets.records[bucket_of(table, number)]
            for way in range(WAYS if bucket.owner == partners[at] else 0):
                if bucket.nodes[way] != ABSENT:
                    weight = weights[at] * (bucket.after[way] + bucket.before[way])
                    count = _add(reached, totals, count, wide(bucket.nodes[way]), weight)
    return count


def sources(
    graph: Graph, offsets: Offsets, node: int, leaders: Leaders, affinities: np.ndarray
) -> list[tuple[np.ndarray, int]]:
    """Return lists of candidates, each best first, with how many to take from it. `affinities` is indexed by role."""
    places = np.argsort(np.argsort(-affinities, kind="stable")).astype(np.int16)  # small integers sort in linear time
    compatible = leaders.nodes[np.argsort(places[leaders.roles], kind="stable")]
    lists = [(leaders.nodes, MOST_ACTIVE), (compatible, BY_ROLE)]
    if node >= 0:
        one = further(graph, np.array([node]), np.ones(1))
        two, latest = further(graph, *one), one[0][:TASTE_PARTNERS]
        lists += [(one[0], len(one[0])), (past_partners(graph, node), PAST_PARTNERS)]
        lists += [(two[0], TWO_STEPS), (further(graph, *two)[0], THREE_STEPS), (followers(graph, latest), FOLLOWERS)]
        taste = np.einsum("r,rd->d", BY_RANK[: len(latest)], offsets.of(graph, latest))
        nearness = np.einsum("nd,d->n", leaders.directions, taste)
        lists.append((leaders.nodes[np.argsort(-nearness, kind="stable")], BY_OFFSET))
    return lists

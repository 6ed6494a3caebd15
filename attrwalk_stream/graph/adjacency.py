"""Neighbour lists of the simple undirected graph, with constant-time insert and remove.

All lists share one pool. A list that outgrows its block moves to a larger one at the pool's end.
"""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.graph.pairs import find_pair
from attrwalk_stream.graph.renumbering import Renumbering
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.hash_index import ABSENT, KeyTable
from attrwalk_stream.numeric.kernels import borrowed, inlined, kernel, wide
from attrwalk_stream.numeric.state import Stateful


class Lists(NamedTuple):
    degree: np.ndarray  # by node
    start: np.ndarray  # by node: where its block begins in the pool
    capacity: np.ndarray  # by node
    neighbours: np.ndarray  # the pool
    edges: np.ndarray  # parallel to `neighbours`: the pair number of each entry
    rank: np.ndarray  # [pair, 2]: the edge's place in its lower and its higher node's list, or ABSENT
    used: np.ndarray  # [1]: the pool's end


@inlined
def neighbours_of(lists: Lists, node: int) -> np.ndarray:
    return lists.neighbours[lists.start[node] : lists.start[node] + lists.degree[node]]


@kernel
def are_linked(lists: Lists, table: KeyTable, a: int, b: int) -> bool:
    pair = find_pair(table, a, b)
    return pair != ABSENT and lists.rank[pair, 0] != ABSENT


@kernel
def has_room(lists: Lists, a: int, b: int) -> bool:
    """Return whether the pool has room to move both lists, in case linking `a` and `b` overflows them."""
    return lists.used[0] + 2 * (lists.degree[a] + lists.degree[b] + 2) <= len(lists.neighbours)


@kernel
def _copy_list(source: Lists, node: int, target: Lists, start: int) -> None:
    for i in range(source.degree[node]):
        target.neighbours[start + i] = source.neighbours[source.start[node] + i]
        target.edges[start + i] = source.edges[source.start[node] + i]


@kernel
def link(lists: Lists, a: int, b: int, pair: int) -> None:
    for node, other in ((a, b), (b, a)):
        degree = lists.degree[node]
        if degree == lists.capacity[node]:
            _copy_list(lists, node, lists, lists.used[0])
            lists.start[node], lists.capacity[node] = lists.used[0], 2 * degree + 2
            lists.used[0] += lists.capacity[node]
        lists.neighbours[lists.start[node] + degree] = other
        lists.edges[lists.start[node] + degree] = pair
        lists.rank[pair, int(node > other)] = degree
        lists.degree[node] += 1


@kernel
def unlink(lists: Lists, a: int, b: int, pair: int) -> None:
    for node, other in ((a, b), (b, a)):
        lists.degree[node] -= 1
        rank = lists.rank[pair, int(node > other)]
        hole, last = lists.start[node] + rank, lists.start[node] + lists.degree[node]
        lists.neighbours[hole], lists.edges[hole] = lists.neighbours[last], lists.edges[last]
        lists.rank[lists.edges[hole], int(node > lists.neighbours[hole])] = rank
        lists.rank[pair, int(node > other)] = ABSENT


@kernel
def _copy_lists(source: Lists, target: Lists) -> None:
    for node in range(len(source.degree)):
        _copy_list(source, node, target, target.start[node])


@kernel
def _link_all(lists: Lists, low: np.ndarray, high: np.ndarray, pairs: np.ndarray) -> None:
    lists = borrowed(lists)
    for at in range(len(pairs)):
        link(lists, wide(low[at]), wide(high[at]), pairs[at])


class Adjacency(Stateful):
    SAVED = ("degree", "start", "capacity", "neighbours", "edges", "rank", "used")

    def __init__(self) -> None:
        self.degree = Rows(np.int32)
        self.start = Rows(np.int64)
        self.capacity = Rows(np.int32)
        self.neighbours = np.zeros(0, np.uint32)  # unsigned, so that indexing by them needs no sign check
        self.edges = np.zeros(0, np.int32)
        self.rank = Rows(np.dtype((np.int32, 2)), blank=ABSENT)
        self.used = np.zeros(1, np.int64)

    @property
    def lists(self) -> Lists:
        by_node = self.degree.array, self.start.array, self.capacity.array
        return Lists(*by_node, self.neighbours, self.edges, self.rank.array, self.used)

    def grow_to(self, nodes: int, pairs: int) -> None:
        for rows in (self.degree, self.start, self.capacity):
            rows.grow_to(nodes)
        self.rank.grow_to(pairs)

    def fill(self, nodes: int, pair_count: int, low: np.ndarray, high: np.ndarray, pairs: np.ndarray) -> None:
        """Fill the empty lists with these edges, leaving no spare capacity."""
        self.grow_to(nodes, pair_count)
        self.capacity.array[:] = np.bincount(low, minlength=nodes) + np.bincount(high, minlength=nodes)
        self.start.array[:] = np.cumsum(self.capacity.array, dtype=np.int64) - self.capacity.array
        self.used[0] = 2 * len(pairs)
        self.neighbours, self.edges = np.zeros(self.used[0], np.uint32), np.zeros(self.used[0], np.int32)
        _link_all(self.lists, low, high, pairs)

    def renumber(self, kept: Renumbering) -> None:
        """Apply a renumbering. The dropped nodes and pairs must have no edges."""
        for rows in (self.degree, self.start, self.capacity):
            rows.keep(kept.nodes.old)
        self.rank.keep(kept.pairs.old)
        self.repack()
        used = slice(self.used[0])
        self.neighbours[used], self.edges[used] = (
            kept.nodes.new[self.neighbours[used]],
            kept.pairs.new[self.edges[used]],
        )

    def repack(self) -> None:
        """Drop abandoned blocks and make room in the pool. The order within each list is kept."""
        before = self.lists
        capacity = before.degree + before.degree // 2
        ends = np.cumsum(capacity, dtype=np.int64)
        self.capacity.replace(capacity)
        self.start.replace(ends - capacity)
        self.used[0] = capacity.sum()
        size = self.used[0] + self.used[0] // 3 + 4 * before.degree.max(initial=0) + len(capacity) + 64
        self.neighbours, self.edges = np.zeros(size, np.uint32), np.zeros(size, np.int32)
        _copy_lists(before, self.lists)

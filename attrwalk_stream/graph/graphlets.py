"""The few subgraph counts that are kept exactly as edges come and go.

`orbits.py` derives all 15 orbits from them. The counts here are not induced: a 4-clique also
counts as three 4-cycles. One scan of the neighbours' neighbours of one endpoint finds every
subgraph that an edge completes, and removing the edge runs the same scan with the sign reversed.
"""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.graph.adjacency import (
    Adjacency,
    Lists,
    are_linked,
    has_room,
    link,
    neighbours_of,
    unlink,
)
from attrwalk_stream.graph.node_set import Members, NodeSet, include
from attrwalk_stream.graph.pairs import find_pair
from attrwalk_stream.graph.renumbering import Renumbering
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.hash_index import KeyTable
from attrwalk_stream.numeric.kernels import borrowed, kernel, wide
from attrwalk_stream.numeric.state import Stateful

LOOKUP_COST = 24
"""A hash lookup takes about as long as scanning this many list entries."""


class Counts(NamedTuple):
    triangles: np.ndarray  # by node
    squares: np.ndarray  # by node: 4-cycles through it
    diamond_tips: np.ndarray  # by node: diamonds in which it has degree two
    cliques: np.ndarray  # by node: 4-cliques
    edge_triangles: np.ndarray  # by pair


BY_NODE = Counts._fields[:4]


class Scratch(NamedTuple):
    beside_far: np.ndarray  # by node: 1 if it is a neighbour of the far endpoint
    beside_both: np.ndarray  # by node: 1 if it is a neighbour of both endpoints
    common: np.ndarray
    hits: np.ndarray
    scanned: np.ndarray  # [1]: list entries read so far, the measure of work


@kernel
def _raise(counts: np.ndarray, node: int, amount: int, crossed: Members) -> None:
    before, after = counts[node], counts[node] + amount
    counts[node] = after
    # Roles read counts on a log scale, so only crossing a power of two makes a node affected.
    if before ^ after > min(before, after):
        include(crossed, node)


@kernel
def _shared_neighbours(
    lists: Lists, table: KeyTable, scratch: Scratch, node: int, far: int, marked: bool, out: np.ndarray
) -> int:
    """Write the common neighbours of `node` and `far` to `out`, the cheapest way. Returns how many."""
    found = 0
    if marked and lists.degree[node] <= LOOKUP_COST * lists.degree[far]:
        scratch.scanned[0] += lists.degree[node]
        for candidate in neighbours_of(lists, node):
            out[np.uint32(found)] = candidate  # kept only if marked: no branch to mispredict
            found += scratch.beside_far[candidate]
        return found
    smaller, larger = (node, far) if lists.degree[node] < lists.degree[far] else (far, node)
    scratch.scanned[0] += lists.degree[smaller]
    for candidate in neighbours_of(lists, smaller):
        out[found] = candidate
        found += are_linked(lists, table, candidate, larger)
    return found


@kernel
def _scan_cost(lists: Lists, near: int, far: int) -> int:
    cost = 0
    for node in neighbours_of(lists, near):
        cost += min(lists.degree[node], LOOKUP_COST * lists.degree[far])
    return cost


@kernel
def _plan_scan(lists: Lists, a: int, b: int) -> tuple[int, int, bool]:
    """Return the endpoint to scan from, the other one, and whether marking the other's neighbours saves work."""
    near, far = (a, b) if lists.degree[a] <= lists.degree[b] else (b, a)
    cost = _scan_cost(lists, near, far)
    if lists.degree[far] > LOOKUP_COST * cost:
        return near, far, False  # a leaf joins a hub: the hub's list is never read
    if cost > 4 * lists.degree[far] and _scan_cost(lists, far, near) < cost:
        return far, near, True
    return near, far, True


@kernel
def _count_edge(
    lists: Lists, table: KeyTable, counts: Counts, scratch: Scratch, crossed: Members, a: int, b: int, sign: int
) -> int:
    """Add (`sign` 1) or take away (-1) the subgraphs that use edge a-b, which is not in `lists`.

    Returns the number of triangles on that edge.
    """
    near, far, marked = _plan_scan(lists, a, b)
    if marked:
        scratch.scanned[0] += 2 * lists.degree[far]
        for node in neighbours_of(lists, far):
            scratch.beside_far[node] = 1

    triangles = _shared_neighbours(lists, table, scratch, near, far, marked, scratch.common)
    for apex in scratch.common[:triangles]:
        scratch.beside_both[apex] = 1
        _raise(counts.triangles, apex, sign, crossed)
        _raise(counts.diamond_tips, apex, sign * (triangles - 1), crossed)
        for end, tip in ((near, far), (far, near)):
            side = find_pair(table, end, apex)
            other_triangles = counts.edge_triangles[side] - (sign < 0)
            counts.diamond_tips[tip] += sign * other_triangles
            counts.edge_triangles[side] += sign

    squares = cliques_twice = 0
    for second in neighbours_of(lists, near):
        # Each hit closes a path near - second - third - far.
        paths = _shared_neighbours(lists, table, scratch, wide(second), far, marked, scratch.hits)
        if paths == 0:
            continue
        apexes = 0
        for third in scratch.hits[:paths]:
            _raise(counts.squares, third, sign, crossed)
            apexes += scratch.beside_both[third]
        squares += paths
        _raise(counts.squares, second, sign * paths, crossed)
        _raise(counts.diamond_tips, second, sign * apexes, crossed)
        if scratch.beside_both[second]:
            for third in scratch.hits[:paths]:
                _raise(counts.diamond_tips, third, sign, crossed)
            _raise(counts.cliques, second, sign * apexes, crossed)
            cliques_twice += apexes

    for end in (near, far):
        counts.triangles[end] += sign * triangles
        counts.squares[end] += sign * squares
        counts.cliques[end] += sign * (cliques_twice // 2)
    for apex in scratch.common[:triangles]:
        scratch.beside_both[apex] = 0
    if marked:
        for node in neighbours_of(lists, far):
            scratch.beside_far[node] = 0
    return triangles


@kernel
def _apply(
    lists: Lists,
    table: KeyTable,
    counts: Counts,
    scratch: Scratch,
    crossed: Members,
    changes: np.ndarray,
    counting: bool,
) -> int:
    """Apply changes until the pool of lists is full. Returns how many were applied."""
    lists, table, counts, scratch, crossed = borrowed((lists, table, counts, scratch, crossed))
    for i in range(len(changes)):
        change = changes[i]
        if not change.flips_edge:
            continue
        a, b, sign = wide(change.src), wide(change.dst), wide(change.sign)
        if sign < 0:
            unlink(lists, a, b, change.pair)
        elif not has_room(lists, a, b):
            return i
        if counting:
            triangles = _count_edge(lists, table, counts, scratch, crossed, a, b, sign)
            counts.edge_triangles[change.pair] += sign * triangles
        if sign > 0:
            link(lists, a, b, change.pair)
    return len(changes)


class Graphlets(Stateful):
    SAVED = ("adjacency", *Counts._fields, "octaves", "crossed")

    def __init__(self) -> None:
        self.adjacency = Adjacency()
        self.triangles = Rows(np.int64)
        self.squares = Rows(np.int64)
        self.diamond_tips = Rows(np.int64)
        self.cliques = Rows(np.int64)
        self.edge_triangles = Rows(np.int32)
        self.octaves = Rows(np.dtype((np.uint8, len(BY_NODE))))
        """The counts' lengths in bits, as last reported."""
        self.crossed = NodeSet()
        """Nodes whose octaves may have changed since the last report. False positives vary with the counting method."""
        self.scanned = np.zeros(1, np.int64)
        self._scratch = Rows(np.uint8), Rows(np.uint8), Rows(np.uint32), Rows(np.uint32)

    @property
    def counts(self) -> Counts:
        return Counts(*(getattr(self, name).array for name in Counts._fields))

    def take_counts(self, counts: Counts) -> None:
        """Replace the counts with those of a full recount, after changes were applied with `counting=False`."""
        for name, values in counts._asdict().items():
            getattr(self, name).replace(values)
        self.crossed.add(self._in_other_octaves(np.arange(len(self.octaves), dtype=np.int32))[0])

    def report_octaves(self, ends: np.ndarray) -> np.ndarray:
        """Return the nodes with a count whose octave (bit length) has changed since the last call.

        `ends` must hold the endpoints of every edge that has changed since then.
        """
        nodes, octaves = self._in_other_octaves(np.union1d(ends, self.crossed.drain()))
        self.octaves.array[nodes] = octaves
        return nodes

    def _in_other_octaves(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return those of the nodes whose octaves differ from the last report, and their current octaves."""
        now = np.column_stack([np.frexp(getattr(self, name).array[nodes])[1].astype(np.uint8) for name in BY_NODE])
        differs = (now != self.octaves.array[nodes]).any(axis=1)
        return nodes[differs], now[differs]

    def renumber(self, kept: Renumbering) -> None:
        self.adjacency.renumber(kept)
        self.edge_triangles.keep(kept.pairs.old)
        self.crossed.renumber(kept.nodes)
        for name in (*BY_NODE, "octaves"):
            getattr(self, name).keep(kept.nodes.old)

    def grow_to(self, nodes: int, pairs: int) -> None:
        self.adjacency.grow_to(nodes, pairs)
        self.edge_triangles.grow_to(pairs)
        for rows in (*(getattr(self, name) for name in BY_NODE), self.octaves, self.crossed, *self._scratch):
            rows.grow_to(nodes)

    def apply(self, changes: np.ndarray, table: KeyTable, *, counting: bool = True) -> int:
        """Apply edge changes. Returns the work that it took, in list entries."""
        scratch, before = Scratch._make([*(rows.array for rows in self._scratch), self.scanned]), int(self.scanned[0])
        while True:
            done = _apply(self.adjacency.lists, table, self.counts, scratch, self.crossed.members, changes, counting)
            if done == len(changes):
                return int(self.scanned[0]) - before
            changes = changes[done:]
            self.adjacency.repack()

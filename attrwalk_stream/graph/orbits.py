"""Induced counts of the 15 orbits of the graphlets up to four nodes, in ORCA's numbering.

Each is derived from the maintained counts of a node and its neighbours: count the subgraphs, induced or not, then
subtract those that lie inside denser graphlets.
"""

import numpy as np

from attrwalk_stream.graph.adjacency import Lists, neighbours_of
from attrwalk_stream.graph.graphlets import Counts, Graphlets
from attrwalk_stream.numeric.kernels import kernel, wide

ORBITS = 15
PATH_END = 4
"""The one orbit that depends on nodes two steps away, and so changes nearly everywhere at once."""
LOCAL_ORBITS = [orbit for orbit in range(ORBITS) if orbit != PATH_END]
MAX_EXACT_DEGREE = 3_800_000
"""Beyond this degree, the number of 3-stars at a node does not fit 64 bits."""


@kernel
def _choose_three(n: int) -> int:
    pairs = n * (n - 1) // 2
    return pairs // 3 * (n - 2) if pairs % 3 == 0 else pairs * ((n - 2) // 3)


@kernel
def _derive(lists: Lists, counts: Counts, nodes: np.ndarray, orbits: np.ndarray) -> None:
    """Fill `orbits` [len(nodes), 15]. Orbit 4 still lacks its sum over the neighbours."""
    for row in range(len(nodes)):
        node = nodes[row]
        degree, triangles = wide(lists.degree[node]), counts.triangles[node]
        wedge_ends = star_leaves = triangles_beside = paw_sides = diamond_spines = 0
        for entry in range(lists.start[node], lists.start[node] + degree):
            onward = wide(lists.degree[lists.neighbours[entry]]) - 1
            wedge_ends += onward
            star_leaves += onward * (onward - 1) // 2
            triangles_beside += counts.triangles[lists.neighbours[entry]]
            if triangles:
                on_edge = wide(counts.edge_triangles[lists.edges[entry]])
                paw_sides += on_edge * (onward - 1)
                diamond_spines += on_edge * (on_edge - 1) // 2

        o = orbits[row]
        o[14] = counts.cliques[node]
        o[13] = diamond_spines - 3 * o[14]
        o[12] = counts.diamond_tips[node] - 3 * o[14]
        o[11] = triangles * (degree - 2) - 2 * o[13] - 3 * o[14]
        o[10] = paw_sides - 2 * o[12] - 2 * o[13] - 6 * o[14]
        o[9] = triangles_beside - 2 * triangles - 2 * o[12] - 3 * o[14]
        o[8] = counts.squares[node] - o[12] - o[13] - 3 * o[14]
        o[7] = _choose_three(min(degree, MAX_EXACT_DEGREE)) - o[11] - o[13] - o[14]
        o[6] = star_leaves - o[9] - o[10] - 2 * o[12] - o[13] - 3 * o[14]
        o[5] = (degree - 1) * wedge_ends - 2 * triangles
        o[5] -= 2 * o[8] + o[10] + 2 * o[11] + 2 * o[12] + 4 * o[13] + 6 * o[14]
        o[4] = -degree * (degree - 1) - 2 * triangles
        o[4] -= 2 * o[8] + 2 * o[9] + o[10] + 4 * o[12] + 2 * o[13] + 6 * o[14]
        o[3] = triangles
        o[2] = degree * (degree - 1) // 2 - triangles
        o[1] = wedge_ends - 2 * triangles
        o[0] = degree


@kernel
def _add_paths_beyond(lists: Lists, nodes: np.ndarray, onward: np.ndarray, orbits: np.ndarray) -> None:
    """Add the sum over the neighbours that orbit 4 lacks after `_derive`.

    `onward` caches, by node, 1 + its number of non-backtracking two-step walks; 0 means not yet computed.
    """
    for row in range(len(nodes)):
        for neighbour in neighbours_of(lists, nodes[row]):
            if not onward[neighbour]:
                onward[neighbour] = 1
                for further in neighbours_of(lists, neighbour):
                    onward[neighbour] += lists.degree[further] - 1
            orbits[row, PATH_END] += onward[neighbour] - 1


def _partial_orbits(graphlets: Graphlets, nodes: np.ndarray) -> np.ndarray:
    orbits = np.empty((len(nodes), ORBITS), np.int64)
    _derive(graphlets.adjacency.lists, graphlets.counts, nodes, orbits)
    return orbits


def local_orbits(graphlets: Graphlets, nodes: np.ndarray) -> np.ndarray:
    """Return the `LOCAL_ORBITS` counts of `nodes`, in time linear in their degrees."""
    return _partial_orbits(graphlets, nodes).take(LOCAL_ORBITS, axis=1)


def all_orbits(graphlets: Graphlets, nodes: np.ndarray | None = None) -> np.ndarray:
    """Return every orbit count of `nodes` (default: all). Orbit 7 is -1 if the degree exceeds `MAX_EXACT_DEGREE`."""
    lists = graphlets.adjacency.lists
    nodes = np.arange(len(lists.degree), dtype=np.int32) if nodes is None else nodes
    orbits, onward = _partial_orbits(graphlets, nodes), np.zeros(len(lists.degree), np.int64)
    _add_paths_beyond(lists, nodes, onward, orbits)
    orbits[lists.degree[nodes] > MAX_EXACT_DEGREE, 7] = -1
    return orbits

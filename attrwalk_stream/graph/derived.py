"""Structural attributes derived from orbit counts, edge weights and neighbours."""

import numpy as np

from attrwalk_stream.graph.adjacency import Lists, neighbours_of
from attrwalk_stream.graph.orbits import all_orbits
from attrwalk_stream.graph.structure import Structure
from attrwalk_stream.numeric.kernels import kernel

MOTIFS = {
    "edge": (0,),
    "2_star": (1, 2),
    "triangle": (3,),
    "4_path": (4, 5),
    "3_star": (6, 7),
    "4_cycle": (8,),
    "tailed_triangle": (9, 10, 11),
    "diamond": (12, 13),
    "4_clique": (14,),
}
"""The role2vec paper's nine counts, each the sum of these orbits."""
BESIDE = np.dtype(
    [
        (name, np.float64)
        for name in ("weighted_in_degree", "weighted_out_degree", "neighbour_mean_degree", "neighbour_max_degree")
    ]
)


def structural_attributes(structure: Structure, nodes: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Return the attributes of `nodes` (default: all) by name. A count that does not fit 64 bits is -1."""
    nodes = np.arange(len(structure.lists.degree), dtype=np.int32) if nodes is None else nodes
    orbits, (beside, degrees) = all_orbits(structure.graphlets, nodes), look_beside(structure, nodes)
    columns = {f"orbit_{orbit}": counts for orbit, counts in enumerate(orbits.T)} | {"degree": orbits[:, 0]}
    columns |= {"in_degree": degrees[0], "out_degree": degrees[1]}
    both_ways = beside["weighted_out_degree"] + beside["weighted_in_degree"] * (not structure.pairs.undirected)
    return (
        columns | _motifs(orbits) | {"weighted_degree": both_ways} | {name: beside[name] for name in BESIDE.names or ()}
    )


def _motifs(orbits: np.ndarray) -> dict[str, np.ndarray]:
    parts = {f"motif_{name}": orbits[:, members] for name, members in MOTIFS.items()}
    return {
        name: np.where((part < 0).any(axis=1), -1, np.maximum(part.sum(axis=1), -1)) for name, part in parts.items()
    }


@kernel
def _look_beside(
    lists: Lists, arcs: np.ndarray, undirected: bool, nodes: np.ndarray, rows: np.ndarray, degrees: np.ndarray
) -> None:
    for at in range(len(nodes)):
        node, row = nodes[at], rows[at]
        for entry in range(lists.start[node], lists.start[node] + lists.degree[node]):
            other = lists.neighbours[entry]
            arc = 2 * lists.edges[entry] + (node > other and not undirected)
            outward, inward = arcs[arc], arcs[arc if undirected else arc ^ 1]
            degrees[0, at] += inward.live
            degrees[1, at] += outward.live
            row.weighted_in_degree += inward.weight
            row.weighted_out_degree += outward.weight
            row.neighbour_mean_degree += lists.degree[other]
            row.neighbour_max_degree = max(row.neighbour_max_degree, lists.degree[other])
        row.neighbour_mean_degree /= max(lists.degree[node], 1)


def look_beside(structure: Structure, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the `BESIDE` attributes of `nodes`, and their in- and out-degrees, in time linear in their degrees."""
    rows, degrees = np.zeros(len(nodes), BESIDE), np.zeros((2, len(nodes)), np.int64)
    _look_beside(structure.lists, structure.pairs.arcs.array, structure.pairs.undirected, nodes, rows, degrees)
    return rows, degrees


@kernel
def _add_neighbours_rows(lists: Lists, values: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(sums)):
        for other in neighbours_of(lists, node):
            for column in range(values.shape[1]):
                sums[node, column] += values[other, column]


def neighbour_means(lists: Lists, values: np.ndarray) -> np.ndarray:
    """Return the mean of `values` [node, column] over each node's neighbours, or its own row if it has none."""
    sums = np.zeros(values.shape)  # float64, so that the order of summation does not affect the float32 result
    _add_neighbours_rows(lists, np.ascontiguousarray(values, np.float32), sums)
    degrees = lists.degree[:, None]
    return np.where(degrees > 0, sums / np.maximum(degrees, 1), values).astype(np.float32)

"""Uniform random walks over the live edges."""

import numpy as np

from attrwalk_stream.graph.adjacency import Lists
from attrwalk_stream.kernels import kernel, uniform

SHARE_FROM_ANYWHERE = 0.2
"""Walks that start far from any change, so that quiet parts of the graph are not forgotten."""


@kernel
def _walk(lists: Lists, starts: np.ndarray, seed: int, walks: np.ndarray) -> None:
    length = walks.shape[1]
    for row in range(len(starts)):
        walks[row, 0] = starts[row]
    # All walks take each step together, so that their cache misses overlap.
    for step in range(1, length):
        for row in range(len(starts)):
            node = walks[row, step - 1]
            choice = int(uniform(seed, row * length + step) * lists.degree[node])
            walks[row, step] = lists.neighbours[lists.start[node] + choice]


def walks_from(lists: Lists, starts: np.ndarray, length: int, seed: int) -> np.ndarray:
    """Nodes by [walk, step]. A start without edges gives no walk, and no other walk can get stuck."""
    starts = starts[lists.degree[starts] > 0].astype(np.int32)
    walks = np.empty((len(starts), length), np.int32)
    _walk(lists, starts, seed, walks)
    return walks


def walks_around(lists: Lists, nodes: np.ndarray, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` walks, most of which start at `nodes`."""
    if not len(lists.degree):
        return np.zeros((0, length), np.int32)
    starts = rng.integers(len(lists.degree), size=count)
    nodes = nodes[lists.degree[nodes] > 0]
    if len(nodes):
        local = rng.random(count) >= SHARE_FROM_ANYWHERE
        starts[local] = rng.choice(nodes, local.sum())
    return walks_from(lists, starts, length, int(rng.integers(2**63)))

"""Structural features of node pairs in a static graph, which complement the roles of their ends."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from attrwalk_stream.graph.adjacency import Lists, neighbours_of
from attrwalk_stream.numeric.kernels import kernel
from attrwalk_stream.static.network import Network

PATHS = np.dtype([(name, np.float64) for name in ("shared", "two_steps", "three_steps")])
"""The number of common neighbours, and two- and three-step path counts discounted by the degrees along each path."""


class Reach(NamedTuple):
    """By node: the two-step paths to it from the current source."""

    source: np.ndarray
    paths: np.ndarray  # of PATHS


@kernel
def _count_paths(
    lists: Lists, src: np.ndarray, dst: np.ndarray, order: np.ndarray, reach: Reach, rows: np.ndarray
) -> None:
    source = -1
    for at in order:
        if src[at] != source:
            source = src[at]
            for middle in neighbours_of(lists, source):
                rarity = 1 / np.sqrt(lists.degree[middle])
                for end in neighbours_of(lists, middle):
                    paths = reach.paths[end]
                    if reach.source[end] != source:
                        reach.source[end], paths.shared, paths.two_steps, paths.three_steps = source, 0, 0, 0
                    paths.shared += 1
                    paths.two_steps += rarity**2
                    paths.three_steps += rarity
        if reach.source[dst[at]] == source:
            rows[at].shared, rows[at].two_steps = reach.paths[dst[at]].shared, reach.paths[dst[at]].two_steps
        for last in neighbours_of(lists, dst[at]):
            if reach.source[last] == source:
                rows[at].three_steps += reach.paths[last].three_steps / np.sqrt(lists.degree[last])


def pair_features(network: Network, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
    """Return features by [pair, feature]. They are symmetric in `src` and `dst`."""
    lists, edges, nodes = network.structure.lists, network.structure.edges, len(network)
    paths, reach = np.zeros(len(src), PATHS), Reach(np.full(nodes, -1), np.zeros(nodes, PATHS))
    _count_paths(lists, src.astype(np.int64), dst.astype(np.int64), np.argsort(src, kind="stable"), reach, paths)
    parts = connected_components(scipy.sparse.coo_array((edges.pairs + 1, edges[:2]), (nodes, nodes)), directed=False)[
        1
    ]
    smaller, larger = np.sort([lists.degree[src], lists.degree[dst]], axis=0).astype(float)
    both = np.sqrt(np.maximum(smaller * larger, 1))
    columns = [np.log1p(smaller), np.log1p(larger), smaller == 0, larger == 0, parts[src] == parts[dst]]
    columns += [np.log1p(paths["shared"]), np.sqrt(paths["two_steps"]), np.sqrt(paths["shared"] / both)]
    columns += [np.log1p(paths["three_steps"]), np.sqrt(paths["three_steps"] / both)]
    return np.column_stack(columns).astype(np.float32)

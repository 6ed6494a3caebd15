"""Random walks over the live edges: uniform, weighted, directed, and with node2vec's p and q."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from attrwalk_stream.graph.adjacency import Lists
from attrwalk_stream.graph.pairs import find_pair
from attrwalk_stream.graph.structure import Structure
from attrwalk_stream.numeric.hash_index import ABSENT, KeyTable
from attrwalk_stream.numeric.kernels import borrowed, kernel, uniform, wide

SHARE_FROM_ANYWHERE = 0.2
"""The share of walks that start at a uniformly random node, so that quiet parts of the graph are not forgotten."""


class Bias(NamedTuple):
    """How a step is chosen. By default all neighbours are alike."""

    p: float = 1.0  # a step back has weight 1/p
    q: float = 1.0  # a step away from the node before has weight 1/q
    weighted: bool = False
    directed: bool = False


class Ways(NamedTuple):
    lists: Lists
    table: KeyTable
    arcs: np.ndarray
    bias: Bias
    running: np.ndarray  # parallel to `lists.neighbours`: the cumulative weight within each list
    is_summed: np.ndarray  # by node: `running` is filled on a walk's first visit


@kernel
def _weight(ways: Ways, pair: int, src: int, dst: int) -> float:
    weight = 0.0
    for downward in range(2):
        arc = ways.arcs[2 * pair + downward]
        if arc.live and (not ways.bias.directed or downward == (src > dst)):
            weight = weight + arc.weight if ways.bias.weighted else 1.0
    return weight


@kernel
def _strength(ways: Ways, node: int) -> float:
    """The sum of the weights of the steps from a node."""
    lists, start = ways.lists, ways.lists.start[node]
    if not lists.degree[node] or not (ways.bias.weighted or ways.bias.directed):
        return float(lists.degree[node])
    if not ways.is_summed[node]:
        total, ways.is_summed[node] = 0.0, True
        for entry in range(start, start + lists.degree[node]):
            total += _weight(ways, wide(lists.edges[entry]), node, wide(lists.neighbours[entry]))
            ways.running[entry] = total
    return ways.running[start + lists.degree[node] - 1]


@kernel
def _neighbour_at(ways: Ways, node: int, point: float) -> int:
    """Return the neighbour whose interval of cumulative weight contains `point`."""
    low = ways.lists.start[node]
    if not (ways.bias.weighted or ways.bias.directed):
        return wide(ways.lists.neighbours[low + int(point)])
    high = low + ways.lists.degree[node] - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if ways.running[middle] > point else (middle + 1, high)
    return wide(ways.lists.neighbours[low])


@kernel
def _step(ways: Ways, before: int, node: int, seed: int, counter: int) -> int:
    """Return the next node, or ABSENT at a dead end. Rejection sampling applies p and q without a table per edge."""
    strength, p, q = _strength(ways, node), ways.bias.p, ways.bias.q
    while strength > 0:
        chosen = _neighbour_at(ways, node, uniform(seed, counter) * strength)
        if before == ABSENT or (p == 1 and q == 1) or ways.lists.degree[node] == 1:
            return chosen
        pair = ABSENT if chosen == before or q == 1 else find_pair(ways.table, before, chosen)
        is_near = pair != ABSENT and _weight(ways, pair, before, chosen) > 0
        factor = 1 / p if chosen == before else 1.0 if is_near else 1 / q
        if uniform(seed + 1, counter) * max(1 / p, 1.0, 1 / q) < factor:
            return chosen
        seed += 2
    return ABSENT


@kernel
def _walk(ways: Ways, seed: int, walks: np.ndarray) -> None:
    ways = borrowed(ways)
    length = walks.shape[1]
    # All walks take each step together, so that their cache misses overlap.
    for step in range(1, length):
        for row in range(len(walks)):
            before, node = wide(walks[row, step - 2]) if step > 1 else ABSENT, wide(walks[row, step - 1])
            if node != ABSENT:
                walks[row, step] = _step(ways, before, node, seed, row * length + step)


@kernel
def _fill_strengths(ways: Ways, nodes: np.ndarray, strengths: np.ndarray) -> None:
    for at in range(len(nodes)):
        strengths[at] = _strength(ways, wide(nodes[at]))


class Walker:
    """Generates random walks. It is valid only until the graph changes."""

    def __init__(self, structure: Structure, bias: Bias) -> None:
        lists, pairs = structure.lists, structure.pairs
        bias = Bias(float(bias.p), float(bias.q), bias.weighted, bias.directed and not pairs.undirected)
        self.edge_count = pairs.total("edges")
        running = np.empty(len(lists.neighbours) * (bias.weighted or bias.directed))
        self._ways = Ways(lists, pairs.index.table, pairs.arcs.array, bias, running, np.zeros(len(lists.degree), bool))

    def strengths(self, nodes: np.ndarray) -> np.ndarray:
        """The sum of the weights of the steps from each node."""
        strengths = np.empty(len(nodes))
        _fill_strengths(self._ways, nodes.astype(np.int32), strengths)
        return strengths

    @cached_property
    def all_strengths(self) -> np.ndarray:
        return self.strengths(np.arange(len(self._ways.lists.degree)))

    def walks_by_strength(self, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
        """Return walks with starts sampled by strength, so that each first step is an edge sampled by weight."""
        starts = rng.choice(len(self.all_strengths), count, p=self.all_strengths / self.all_strengths.sum())
        return self.walks_from(starts, length, int(rng.integers(2**63)))

    def walks_from(self, starts: np.ndarray, length: int, seed: int) -> np.ndarray:
        """Return nodes by [walk, step], with ABSENT after a dead end. A start that is a dead end gives no walk."""
        starts = starts[self.strengths(starts) > 0]
        walks = np.full((len(starts), length), ABSENT, np.int32)
        walks[:, 0] = starts
        _walk(self._ways, seed, walks)
        return walks

    def walks_around(self, nodes: np.ndarray, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
        """At most `count` walks, most of which start at `nodes`."""
        degrees = self._ways.lists.degree
        if not len(degrees):
            return np.zeros((0, length), np.int32)
        starts = rng.integers(len(degrees), size=count)
        nodes = nodes[degrees[nodes] > 0]
        if len(nodes):
            local = rng.random(count) >= SHARE_FROM_ANYWHERE
            starts[local] = rng.choice(nodes, local.sum())
        return self.walks_from(starts, length, int(rng.integers(2**63)))


def as_roles(walks: np.ndarray, roles: np.ndarray) -> np.ndarray:
    return np.where(walks == ABSENT, ABSENT, roles[walks])


def sentences(walks: np.ndarray) -> list[list[int]]:
    """Return the walks as lists, each cut off at its dead end."""
    rows = walks.tolist()
    for row in np.flatnonzero(walks[:, -1] == ABSENT).tolist():
        del rows[row][rows[row].index(ABSENT) :]
    return rows

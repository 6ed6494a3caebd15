"""Counts a whole graph's subgraphs at once, which is far quicker than edge by edge.

Nodes are ranked by degree, and each subgraph is found once, from its lowest or its highest node. The nodes are split
into shares whose counts are summed, so the result does not depend on the number of shares.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from attrwalk_stream.graph.adjacency import Lists, neighbours_of
from attrwalk_stream.graph.graphlets import Counts
from attrwalk_stream.numeric.kernels import borrowed, kernel, ones, thread_count, wide
from attrwalk_stream.system import cluster

EDGES_WORTH_THREADS, EDGES_WORTH_A_CLUSTER = 20_000, 250_000
ENTRIES_PER_EDGE = 250
BLOCK_BITS = 8
"""Threads write to blocks of nodes, so that they share no cache lines."""


class Ranked(NamedTuple):
    """Neighbour lists with nodes numbered by rising degree, and each list in that order."""

    start: np.ndarray  # by node, plus a final entry for the end
    higher: np.ndarray  # by node: where its neighbours of higher rank begin
    neighbours: np.ndarray
    shift: np.ndarray  # by node: add it to the index of a higher neighbour's entry to get the edge's number


class Share(NamedTuple):
    first: int
    stride: int


class Neighbourhood(NamedTuple):
    """Scratch for the graph among one node's higher neighbours."""

    place: np.ndarray  # by node: 1 + its place among them, or 0
    bits: np.ndarray  # their adjacency matrix, row after row
    links: np.ndarray  # [link, 2]: places


@kernel
def _count_lower(lists: Lists, rank: np.ndarray, lower: np.ndarray) -> None:
    for node in range(len(rank)):
        count = 0
        for other in neighbours_of(lists, node):
            count += rank[other] < rank[node]
        lower[rank[node]] = count


@kernel
def _fill_ranked(
    lists: Lists,
    order: np.ndarray,
    rank: np.ndarray,
    graph: Ranked,
    filled: np.ndarray,
    pairs: np.ndarray,
    share: Share,
) -> None:
    """Fill the ranked lists of one share's blocks of nodes, and write the pair number of each of their edges."""
    for node in range(len(order)):
        for entry in range(lists.start[order[node]], lists.start[order[node]] + lists.degree[order[node]]):
            other = rank[lists.neighbours[entry]]
            if np.uint32(other >> BLOCK_BITS) % np.uint32(share.stride) == share.first:
                graph.neighbours[filled[other]] = node
                if other < node:
                    pairs[filled[other] + graph.shift[other]] = lists.edges[entry]
                filled[other] += 1


@kernel
def _triangles_from(graph: Ranked, low: int, around: Neighbourhood) -> int:
    """Write the triangles whose lowest node is `low` to `around.links`, and return how many there are.

    Each is stored as two positions among the higher neighbours of `low`, and the edge between those two nodes.
    """
    first, stop, found = graph.higher[low], graph.start[low + 1], 0
    for entry in range(first, stop):
        around.place[graph.neighbours[entry]] = 1 + entry - first
    for entry in range(first, stop):
        middle = graph.neighbours[entry]
        shift = graph.shift[middle]
        for onward in range(graph.higher[middle], graph.start[middle + 1]):
            link, place = around.links[np.uint32(found)], around.place[graph.neighbours[np.uint64(onward)]]
            link.lower, link.upper, link.edge = entry - first, place - 1, onward + shift  # overwritten if place is 0
            found += place > 0
    for entry in range(first, stop):
        around.place[graph.neighbours[entry]] = 0
    return found


@kernel
def _count_dense(graph: Ranked, share: Share, around: Neighbourhood, on_edge: np.ndarray, sixfold: np.ndarray) -> None:
    """Add each edge's triangles to `on_edge`, and six times each node's 4-cliques to `sixfold`."""
    graph, around = borrowed((graph, around))
    for low in range(share.first, len(graph.higher), share.stride):
        first, size = graph.higher[low], graph.start[low + 1] - graph.higher[low]
        links, words = around.links[: _triangles_from(graph, low, around)], (size + 63) >> 6
        for word in range(size * words):
            around.bits[word] = 0
        for link in links:
            for edge in (first + graph.shift[low] + link.lower, first + graph.shift[low] + link.upper, wide(link.edge)):
                on_edge[edge] += 1
            for row, column in ((link.lower, link.upper), (link.upper, link.lower)):
                around.bits[row * words + (column >> 6)] |= np.uint64(1) << np.uint64(column & 63)
        for link in links:
            apexes = 0
            for word in range(words):
                apexes += ones(around.bits[link.lower * words + word] & around.bits[link.upper * words + word])
            # Each clique is found from three links, and each of its upper nodes is in two of them.
            sixfold[low] += 2 * apexes
            sixfold[graph.neighbours[first + link.lower]] += 3 * apexes
            sixfold[graph.neighbours[first + link.upper]] += 3 * apexes


@kernel
def _count_tips(graph: Ranked, share: Share, around: Neighbourhood, on_edge: np.ndarray, tips: np.ndarray) -> None:
    graph, around = borrowed((graph, around))
    for low in range(share.first, len(graph.higher), share.stride):
        for link in around.links[: _triangles_from(graph, low, around)]:
            lower, upper = graph.higher[low] + link.lower, graph.higher[low] + link.upper
            tips[low] += on_edge[link.edge] - 1
            tips[graph.neighbours[lower]] += on_edge[upper + graph.shift[low]] - 1
            tips[graph.neighbours[upper]] += on_edge[lower + graph.shift[low]] - 1


@kernel
def _count_squares(graph: Ranked, share: Share, paths: np.ndarray, reached: np.ndarray, squares: np.ndarray) -> None:
    """Count 4-cycles by node. Any two paths from a highest-ranked node to the same opposite node form one."""
    graph = borrowed(graph)
    for top in range(share.first, len(graph.higher), share.stride):
        sides, count = graph.neighbours[graph.start[top] : graph.higher[top]], 0
        for side in sides:
            for opposite in graph.neighbours[graph.start[side] :]:
                if opposite == top:
                    break
                reached[np.uint32(count)] = opposite
                count += paths[opposite] == 0
                paths[opposite] += 1
        for side in sides:
            through = 0
            for opposite in graph.neighbours[graph.start[side] :]:
                if opposite == top:
                    break
                through += paths[opposite] - 1
            squares[side] += through
        for opposite in reached[:count]:
            found = wide(paths[opposite]) * (paths[opposite] - 1) // 2
            squares[top] += found
            squares[opposite] += found
            paths[opposite] = 0


@kernel
def _sum_by_node(graph: Ranked, on_edge: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(sums)):
        for entry in range(graph.higher[node], graph.start[node + 1]):
            sums[node] += on_edge[entry + graph.shift[node]]
            sums[graph.neighbours[entry]] += on_edge[entry + graph.shift[node]]


def _neighbourhood(graph: Ranked) -> Neighbourhood:
    size = int((graph.start[1:] - graph.higher).max(initial=0))
    links = np.empty(size * size // 2 + 1, [("lower", np.int32), ("upper", np.int32), ("edge", np.int64)])
    return Neighbourhood(np.zeros(len(graph.higher), np.int32), np.empty(size * (size // 64 + 1), np.uint64), links)


def _first_pass(graph: Ranked, share: Share) -> tuple[np.ndarray, ...]:
    nodes, on_edge = len(graph.higher), np.zeros(len(graph.neighbours) // 2, np.int32)
    sixfold, squares = np.zeros((2, nodes), np.int64)
    _count_dense(graph, share, _neighbourhood(graph), on_edge, sixfold)
    _count_squares(graph, share, np.zeros(nodes, np.int32), np.empty(nodes + 1, np.uint32), squares)
    return on_edge, sixfold, squares


def _second_pass(graph: Ranked, given: tuple[np.ndarray, Share]) -> tuple[np.ndarray, ...]:
    (on_edge, share), tips = given, np.zeros(len(graph.higher), np.int64)
    _count_tips(graph, share, _neighbourhood(graph), on_edge, tips)
    return (tips,)


def _shares(count: int) -> list[Share]:
    return [Share(first, count) for first in range(count)]


def _on_threads(graph: Ranked, work: Callable[..., Any], items: list[Any]) -> list[Any]:
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(partial(work, graph), items))


def _ranked(lists: Lists, order: np.ndarray, rank: np.ndarray, shares: list[Share]) -> tuple[Ranked, np.ndarray]:
    """Return the graph with its nodes numbered by `rank`, and the pair number of each edge."""
    start, lower = np.append(0, np.cumsum(lists.degree[order], dtype=np.int64)), np.empty(len(order), np.int64)
    _count_lower(lists, rank, lower)
    graph = Ranked(start, start[:-1] + lower, np.empty(start[-1], np.uint32), -np.cumsum(lower))
    filled, pairs = start[:-1].copy(), np.empty(start[-1] // 2, np.int32)
    _on_threads(graph, lambda graph, share: _fill_ranked(lists, order, rank, graph, filled, pairs, share), shares)
    return graph, pairs


def _added(shares: Iterable[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    sums: list[np.ndarray] = []
    for parts in shares:
        sums = sums or [np.zeros_like(part) for part in parts]  # a cluster's arrays are read-only
        for total, part in zip(sums, parts, strict=True):
            total += part
    return sums


@kernel
def _lesser_degrees(lists: Lists) -> int:
    total = 0
    for node in range(len(lists.degree)):
        for other in neighbours_of(lists, node):
            total += min(lists.degree[node], lists.degree[other])
    return total


def takes_less(lists: Lists, edges: int, entries: float) -> bool:
    """Return whether `count_all` is likely to be at least as fast as scanning `entries` list entries."""
    left = entries - ENTRIES_PER_EDGE * (edges + len(lists.degree))
    return left > 0 and left > _lesser_degrees(lists)  # the cheap test first


def count_all(lists: Lists) -> Counts:
    """Count the subgraphs of the whole graph, on the cluster if there is one and the graph is large, else locally."""
    order, edges = np.argsort(lists.degree, kind="stable"), int(lists.degree.sum()) // 2
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    shares = _shares(min(thread_count(), 1 + edges // EDGES_WORTH_THREADS))
    graph, pairs = _ranked(lists, order, rank, shares)
    spread: Callable[..., Iterable[Any]] = partial(_on_threads, graph)
    if cluster.cores() and edges >= EDGES_WORTH_A_CLUSTER:
        spread, shares = cluster.sharing(graph, writes=False), _shares(cluster.cores())

    on_edge, sixfold, squares = _added(spread(_first_pass, shares))
    [tips] = _added(spread(_second_pass, [(on_edge, share) for share in shares]))
    twice, on_pair = np.zeros(len(order), np.int64), np.zeros(len(lists.rank), np.int32)
    _sum_by_node(graph, on_edge, twice)
    on_pair[pairs] = on_edge
    return Counts(twice[rank] // 2, squares[rank], tips[rank], sixfold[rank] // 6, on_pair)

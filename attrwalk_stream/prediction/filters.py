"""Decides which nodes may be recommended. It is applied to the candidates, before any of them is scored."""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.pairs import find_pair
from attrwalk_stream.numeric.hash_index import ABSENT, KeyTable
from attrwalk_stream.numeric.kernels import borrowed, kernel, wide

NO_NODES = np.zeros(0, np.int32)


class Allowed(NamedTuple):
    """The conditions on one node's recommendations. Lists of nodes are sorted."""

    node: int  # may be ABSENT
    inward: bool  # whether the recommended links lead to `node`
    new_only: bool
    kinds: np.ndarray
    excluded: np.ndarray
    matching_only: bool
    matching: np.ndarray

    def first(self, graph: Graph, nodes: np.ndarray, count: int) -> np.ndarray:
        """Return the first `count` of `nodes` that meet every condition."""
        nodes, first = np.ascontiguousarray(nodes, np.int32), np.empty(count, np.int32)
        found = _take_allowed(
            self, nodes, graph.kinds.array, graph.pairs.index.table, graph.history.places.array, first
        )
        return first[:found]


@kernel
def _holds(ascending: np.ndarray, value: int) -> bool:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low < len(ascending) and ascending[low] == value


@kernel
def _was_added(pairs: KeyTable, places: np.ndarray, src: int, dst: int) -> bool:
    """Whether the history has an add of src→dst, be that edge live, expired or deleted."""
    pair = find_pair(pairs, src, dst)
    return pair != ABSENT and places[pair, int(src > dst)] != ABSENT


@kernel
def _take_allowed(
    allowed: Allowed, nodes: np.ndarray, kind_of: np.ndarray, pairs: KeyTable, places: np.ndarray, first: np.ndarray
) -> int:
    kinds, excluded, matching, pairs, places = borrowed(
        (allowed.kinds, allowed.excluded, allowed.matching, pairs, places)
    )
    count = 0
    for at in range(len(nodes)):
        if count == len(first):
            break
        other = wide(nodes[at])
        if other == allowed.node or not _holds(kinds, wide(kind_of[other])) or _holds(excluded, other):
            continue
        if allowed.matching_only and not _holds(matching, other):
            continue
        src, dst = (other, allowed.node) if allowed.inward else (allowed.node, other)
        if not (allowed.new_only and _was_added(pairs, places, src, dst)):
            first[count], count = other, count + 1
    return count

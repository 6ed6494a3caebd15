"""A set of nodes whose operations take time in proportion to its own size, not the graph's."""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.graph.renumbering import Kept
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.kernels import kernel
from attrwalk_stream.numeric.state import Stateful


class Members(NamedTuple):
    present: np.ndarray  # by node
    listed: np.ndarray
    size: np.ndarray  # [1]


@kernel
def include(members: Members, node: int) -> None:
    if not members.present[node]:
        members.present[node] = True
        members.listed[members.size[0]] = node
        members.size[0] += 1


@kernel
def _include_all(members: Members, nodes: np.ndarray) -> None:
    for node in nodes:
        include(members, node)


class NodeSet(Stateful):
    SAVED = Members._fields

    def __init__(self) -> None:
        self.present = Rows(np.bool_)
        self.listed = Rows(np.int32)
        self.size = np.zeros(1, np.int64)

    @property
    def members(self) -> Members:
        return Members(self.present.array, self.listed.array, self.size)

    def grow_to(self, nodes: int) -> None:
        self.present.grow_to(nodes)
        self.listed.grow_to(nodes)

    def add(self, nodes: np.ndarray) -> None:
        _include_all(self.members, nodes)

    def renumber(self, kept: Kept) -> None:
        self.add(kept.remaining(self.drain()))

    @property
    def nodes(self) -> np.ndarray:
        return np.sort(self.listed.array[: self.size[0]])

    def drain(self) -> np.ndarray:
        """Empty the set, and return what it held."""
        nodes = self.nodes
        self.present.array[nodes] = False
        self.size[0] = 0
        return nodes

"""Caches each node's role for walks, and tracks which nodes need their role recomputed (re-typed)."""

import numpy as np

from attrwalk_stream.graph.graph import Graph
from attrwalk_stream.graph.renumbering import Kept
from attrwalk_stream.numeric.arrays import Rows
from attrwalk_stream.numeric.state import Stateful
from attrwalk_stream.roles.bins import cached_bins, exact_bins, slow_bins
from attrwalk_stream.roles.phi import Phi
from attrwalk_stream.roles.role_history import UNTYPED, RoleHistory

NODES_AT_ONCE = 2**16


class Assignment(Stateful):
    """A cache of φ: a node is typed again only when its bins or φ itself have changed."""

    SAVED = ("bins", "roles", "fits", "history", "sweep", "retyped")

    def __init__(self, columns: int, roles: int) -> None:
        self.bins = Rows(np.dtype((np.uint8, columns)))
        self.roles = Rows(np.int32, blank=UNTYPED)
        self.fits = Rows(np.int32, blank=UNTYPED)  # which fit of φ gave the role
        self.history = RoleHistory(roles)
        self.sweep = 0
        self.retyped = 0

    def next_in_sweep(self, nodes: int, count: int) -> np.ndarray:
        """Return the next `count` nodes of a round-robin sweep over all nodes.

        The sweep catches changes that none of a node's own events signal, such as a neighbour's growth.
        """
        nodes, count = max(nodes, 1), count * (nodes > 0)
        swept = (self.sweep + np.arange(min(count, nodes))) % nodes
        self.sweep = (self.sweep + count) % nodes
        return swept.astype(np.int32)

    def retype(self, graph: Graph, phi: Phi, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Recompute the orbits and roles of distinct nodes. Return those whose role changed, and their old roles."""
        graph.history.set_slow_bins(nodes, slow_bins(graph, nodes))
        nodes = nodes[graph.history.is_shown(nodes)]
        self._grow_to(len(graph))
        unchanged, refitted = self.roles.array[nodes], self.fits.array[nodes] != phi.fits
        unchanged[refitted] = phi(self.bins.array[nodes[refitted]])
        return self.history.note(nodes, self.of(graph, phi, nodes), unchanged, phi.fits, graph.history.watermark)

    def forget_fits(self) -> None:
        """Mark every cached role as stale."""
        self.fits.array[:] = UNTYPED

    def keep(self, nodes: Kept) -> None:
        self.sweep = int(np.searchsorted(nodes.old, self.sweep))
        for rows in self._by_node:
            rows.keep(nodes.old)
        self.history.keep(nodes.old)

    def of(self, graph: Graph, phi: Phi, nodes: np.ndarray) -> np.ndarray:
        """Return the roles of distinct nodes, using their orbit counts as of their last re-typing."""
        self._grow_to(len(graph))
        bins = cached_bins(graph, nodes)
        stale = (self.fits.array[nodes] != phi.fits) | (self.bins.array[nodes] != bins).any(axis=1)
        nodes_to_type, bins = nodes[stale], bins[stale]
        self.bins.array[nodes_to_type] = bins
        self.roles.array[nodes_to_type] = phi(bins)
        self.fits.array[nodes_to_type] = phi.fits
        self.retyped += len(nodes_to_type)
        return self.roles.array[nodes]

    @property
    def _by_node(self) -> tuple[Rows, ...]:
        return self.bins, self.roles, self.fits

    def _grow_to(self, nodes: int) -> None:
        for rows in self._by_node:
            rows.grow_to(nodes)


def exact_roles(graph: Graph, phi: Phi, nodes: np.ndarray) -> np.ndarray:
    """Return the roles that users see: φ of the current attributes. This neither reads nor updates the role cache."""
    parts = np.array_split(nodes, 1 + len(nodes) // NODES_AT_ONCE)
    return np.concatenate([phi(exact_bins(graph, some)) for some in parts])

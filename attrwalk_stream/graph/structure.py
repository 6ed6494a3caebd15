"""A graph's current state without its history, which is all that attributes and walks need."""

from typing import NamedTuple

import numpy as np

from attrwalk_stream.graph.adjacency import Lists
from attrwalk_stream.graph.bulk import count_all
from attrwalk_stream.graph.events import Events
from attrwalk_stream.graph.graphlets import Graphlets
from attrwalk_stream.graph.pairs import NO_WINDOW, Pairs


class Edges(NamedTuple):
    """Each live edge once, from its lower node to its higher."""

    low: np.ndarray
    high: np.ndarray
    pairs: np.ndarray


class Structure(NamedTuple):
    pairs: Pairs
    graphlets: Graphlets

    @staticmethod
    def after(events: Events, nodes: int, undirected: bool, window: int = NO_WINDOW) -> Structure:
        """Build the graph that results from these events, by the same rules as on a stream, but counted in bulk."""
        structure = Structure(Pairs(undirected), Graphlets())
        structure.pairs.apply(events, window)
        structure.graphlets.adjacency.fill(nodes, len(structure.pairs), *structure.edges)
        structure.graphlets.take_counts(count_all(structure.lists))
        return structure

    @property
    def lists(self) -> Lists:
        return self.graphlets.adjacency.lists

    @property
    def edges(self) -> Edges:
        live = self.pairs.arcs.array["live"]
        pairs = np.flatnonzero(live[::2] | live[1::2])
        return Edges(*self.pairs.ends(2 * pairs), pairs)

    def arcs(self, pairs: np.ndarray | None = None) -> Events:
        """Return add events that would recreate the live arcs of `pairs` (default: all)."""
        records = self.pairs.arcs.array
        arcs = np.arange(len(records)) if pairs is None else (2 * pairs[:, None] + [0, 1]).ravel()
        arcs = arcs[records["live"][arcs]]
        return Events.adding(*self.pairs.ends(arcs), records["added_at"][arcs], records["weight"][arcs])
